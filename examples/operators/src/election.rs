//! Leader election through a Lease. Every write carries the version that was read, so only one can win.

use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout};

const LEASE_SECONDS: u8 = 15;
/// A leader that cannot renew stops this soon, well before another may take over.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(9);
const PAUSE: Duration = Duration::from_secs(1);

/// One of the processes that compete for a Lease.
pub(crate) struct Candidate {
    leases: Api<Lease>,
    name: &'static str,
    identity: String,
    /// The Lease as last seen, and since when by this machine's clock: the holder's clock may differ.
    seen: (LeaseSpec, Instant),
}

impl Candidate {
    pub(crate) fn new(client: Client, name: &'static str) -> Self {
        let identity = uuid::Uuid::new_v4().to_string();
        Self {
            leases: Api::default_namespaced(client),
            name,
            identity,
            seen: (LeaseSpec::default(), Instant::now()),
        }
    }

    /// Waits for the Lease, then does the work for as long as it can keep it.
    pub(crate) async fn lead(&mut self, work: impl Future<Output = ()>) -> Result<()> {
        eprintln!("{} is waiting for the lease", self.identity);
        self.obtain().await;
        eprintln!("{} is the leader", self.identity);
        let keep = async {
            while timeout(RENEWAL_DEADLINE, self.obtain()).await.is_ok() {
                sleep(PAUSE).await;
            }
        };
        tokio::select! {
            () = work => Ok(()),
            () = keep => bail!("the lease is lost"),
        }
    }

    /// Lets the next candidate start without waiting for the Lease to run out.
    pub(crate) async fn resign(&self) -> Result<()> {
        let Some(mut lease) = self.leases.get_opt(self.name).await? else { return Ok(()) };
        let holder = &mut lease.spec.get_or_insert_default().holder_identity;
        if holder.take().is_some_and(|holder| holder == self.identity) {
            self.leases.replace(self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }

    async fn obtain(&mut self) {
        while !self
            .claim()
            .await
            .inspect_err(|error| eprintln!("cannot claim the lease: {error}"))
            .unwrap_or(false)
        {
            sleep(PAUSE).await;
        }
    }

    async fn claim(&mut self) -> kube::Result<bool> {
        let stored = self.leases.get_opt(self.name).await?;
        let spec = stored.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        if spec != self.seen.0 {
            self.seen = (spec.clone(), Instant::now());
        }
        let is_anothers = spec.holder_identity.is_some_and(|holder| holder != self.identity);
        if is_anothers && self.seen.1.elapsed().as_secs() < LEASE_SECONDS.into() {
            return Ok(false);
        }
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            renew_time: Some(MicroTime(jiff::Timestamp::now())),
            ..LeaseSpec::default()
        });
        let options = PostParams::default();
        match stored {
            Some(lease) => self.leases.replace(self.name, &options, &Lease { spec, ..lease }).await?,
            None => {
                let metadata = ObjectMeta { name: Some(self.name.into()), ..ObjectMeta::default() };
                self.leases.create(&options, &Lease { metadata, spec }).await?
            }
        };
        Ok(true)
    }
}
