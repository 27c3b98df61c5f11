//! The quiet tenant's requests, and samples of the process. They run on a thread of their own, so that the load
//! generator's work does not count as the gateway's delay.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Database, Gateway, PATIENCE, Watch};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use tokio::sync::oneshot;
use tokio::time::{interval, sleep};

use crate::caller::{Caller, Refusals};
use crate::load::{self, sorted};
use crate::objects::{self, WIDGETS};

const QUIET: &str = "quiet";
/// The user of the quiet cluster whose token is revoked again and again.
const LEAVER: &str = "leaver";
const TOKENS: &str = "/apis/gateway.bcs.io/v1/tokens";
const PROBE_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(super) struct Observer {
    /// The quiet user, at the quiet cluster.
    quiet: Api,
    database: Database,
}

/// An observer at work.
pub(super) struct Observing {
    stop: Arc<AtomicBool>,
    observations: oneshot::Receiver<Observations>,
}

pub(super) struct Observations {
    /// The milliseconds of each of the quiet user's gets, in rising order.
    pub gets: Vec<f64>,
    /// The same for `/livez`.
    pub health_checks: Vec<f64>,
    pub refusals: Refusals,
    /// In MiB.
    pub peak_memory: f64,
    pub most_connections: i64,
    /// `None` if a watch outlived its token.
    pub slowest_revocation: Option<Duration>,
}

impl Observer {
    pub(super) async fn prepare(gateway: &Gateway, database: &Database) -> Self {
        let admin = gateway.add_mesos(QUIET).await;
        objects::define_widgets(&admin).await;
        objects::create_widgets(&admin, 0..1).await;
        gateway
            .create("Grant", LEAVER, json!({"user": LEAVER, "role": "viewer", "cluster": QUIET}))
            .await
            .ok();
        Self { quiet: gateway.user_with_role(QUIET, "viewer", QUIET).await, database: database.clone() }
    }

    /// Returns once the observer's connections are open.
    pub(super) async fn start(&self, gateway: &Gateway) -> Observing {
        let stop = Arc::new(AtomicBool::new(false));
        let (ready, is_ready) = oneshot::channel();
        let (report, observations) = oneshot::channel();
        let probes = Probes {
            observer: self.clone(),
            admin: gateway.api.clone(),
            process: gateway.process.id(),
            stop: stop.clone(),
        };
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            _ = report.send(runtime.expect("a runtime").block_on(probes.run(ready)));
        });
        is_ready.await.expect("the observer starts");
        Observing { stop, observations }
    }
}

impl Observing {
    pub(super) async fn finish(self) -> Observations {
        self.stop.store(true, Ordering::Relaxed);
        self.observations.await.expect("the observer's answers are right")
    }
}

/// What the observer's thread works with.
struct Probes {
    observer: Observer,
    admin: Api,
    process: u32,
    stop: Arc<AtomicBool>,
}

impl Probes {
    async fn run(self, ready: oneshot::Sender<()>) -> Observations {
        let refusals = Refusals::default();
        let quiet = Caller::new(&self.observer.quiet, &refusals);
        let anonymous = Caller::new(&self.admin.with_token(""), &refusals);
        let admin = Caller::new(&self.admin, &refusals);
        let leaver = Caller::new(&self.observer.quiet, &refusals);
        // A request that is never answered shows in the figures by its time.
        let get = async || {
            if let Some(widget) = quiet.get(&format!("{WIDGETS}/w0")).await {
                objects::check_counter(&widget, 0);
            }
        };
        let check_health = async || {
            if let Some(health) = anonymous.get("/livez").await {
                assert_eq!(health.trim_ascii(), b"ok");
            }
        };

        // Open the connections and load the quiet cluster before anything is timed.
        get().await;
        check_health().await;
        let database = PgConnection::connect(&self.observer.database.url).await.expect("connect to Postgres");
        _ = ready.send(());

        let (gets, health_checks, peak_memory, most_connections, slowest_revocation) = tokio::join!(
            self.time_each_interval(get),
            self.time_each_interval(check_health),
            self.peak_memory(),
            self.most_connections(database),
            self.slowest_revocation(&admin, &leaver),
        );
        let refusals = refusals.clone();
        Observations { gets, health_checks, refusals, peak_memory, most_connections, slowest_revocation }
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Starts a request at each interval, even if earlier ones are still waiting. Otherwise a long freeze would delay
    /// only one request, and the 99th percentile would miss it.
    async fn time_each_interval(&self, request: impl AsyncFn()) -> Vec<f64> {
        let ticks = stream::unfold(interval(PROBE_INTERVAL), async |mut ticks| {
            ticks.tick().await;
            if self.is_stopped() { None } else { Some(((), ticks)) }
        });
        // The first request does not wait for a tick, so that even the shortest load has a figure.
        let starts = stream::once(async {}).chain(ticks);
        let times = starts.map(|()| load::milliseconds(request())).buffer_unordered(usize::MAX);
        sorted(times.collect::<Vec<_>>().await)
    }

    async fn peak_memory(&self) -> f64 {
        let mut peak = load::memory_by_id(self.process);
        while !self.is_stopped() {
            sleep(PROBE_INTERVAL).await;
            peak = peak.max(load::memory_by_id(self.process));
        }
        peak
    }

    async fn most_connections(&self, mut database: PgConnection) -> i64 {
        const COUNT: &str = "SELECT count(*) FROM pg_stat_activity \
                             WHERE application_name = 'bcs-gateway' AND backend_type = 'client backend'";
        let mut most = 0;
        loop {
            most = most.max(sqlx::query_scalar(COUNT).fetch_one(&mut database).await.expect("a count"));
            if self.is_stopped() {
                return most;
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Revokes one token after another, each with an open watch, for as long as the load lasts.
    async fn slowest_revocation(&self, admin: &Caller<'_>, leaver: &Caller<'_>) -> Option<Duration> {
        let mut slowest = Duration::ZERO;
        loop {
            slowest = slowest.max(revoke(admin, leaver).await?);
            if self.is_stopped() {
                return Some(slowest);
            }
        }
    }
}

/// The time from asking for a new token's deletion until its watch has ended.
async fn revoke(admin: &Caller<'_>, leaver: &Caller<'_>) -> Option<Duration> {
    let metadata = json!({"generateName": "leaver-"});
    let token = json!({"apiVersion": "gateway.bcs.io/v1", "kind": "Token", "metadata": metadata, "spec": {"user": LEAVER}});
    let token: Value =
        serde_json::from_slice(&admin.post(TOKENS, token.to_string()).await?).expect("a token");
    let holder = leaver.api.with_token(token.str_at(&["status", "token"]));
    let mut watch = Watch::from(leaver.open(holder.request("GET", &format!("{WIDGETS}?watch=1"))).await?);
    assert_eq!(watch.event().await["type"], "ADDED");
    sleep(Duration::from_millis(250)).await;

    let start = Instant::now();
    let end = async {
        let last = watch.event().await;
        assert_eq!(last["object"]["code"], 401, "{last}");
        assert_eq!(watch.next().await, None);
        start.elapsed()
    };
    let path = format!("{TOKENS}/{}", token.name());
    // The watch itself would panic after `PATIENCE`, and a late end is only a figure.
    tokio::join!(admin.delete(&path), tokio::time::timeout(PATIENCE / 2, end)).1.ok()
}
