//! What one tenant's costly but legal requests do to a quiet tenant, and to the process.

mod blobs;
mod fleet;
mod garbage;
mod history;
mod large_objects;
mod loads;
mod observer;
mod openapi;
mod tenant;
mod validation;

use std::time::{Duration, Instant};

use bcs_tests::{Database, Gateway, Postgres};
use clap::ValueEnum;

use self::garbage::SilentWebhook;
pub(crate) use self::loads::Load;
use self::observer::{Observations, Observer};
use self::tenant::{Tenant, Turn};
use crate::caller::Refusals;
use crate::load;

/// How long a load lasts, unless it has a natural end.
const ALONE: Duration = Duration::from_secs(3);
const TOGETHER: Duration = Duration::from_secs(10);

/// The servers that all the loads share.
struct Site {
    gateway: Gateway,
    database: Database,
    webhook: SilentWebhook,
    observer: Observer,
}

/// The figures of one row.
struct Row {
    seconds: f64,
    observed: Observations,
    /// The loads' own refusals. Those of the quiet tenant are in `observed`.
    refusals: Refusals,
    memory_before: f64,
    outcomes: Vec<(Load, String)>,
}

pub(crate) async fn run(chosen: &[Load]) {
    let loads = if chosen.is_empty() { Load::value_variants() } else { chosen };
    let postgres = Postgres::start(&[]).await;
    let database = postgres.database().await;
    let gateway = Gateway::builder().database(&database).flags(&["--memory-budget", "1GiB"]).start().await;
    let observer = Observer::prepare(&gateway, &database).await;
    let mut site = Site { gateway, database, webhook: SilentWebhook::start().await, observer };

    println!(
        "| Load | Lasted | Quiet get: 99th, worst | /livez: 99th, worst | 503s: quiet, load | 429s: quiet, load \
         | Memory added | Connections | Revocation | The load's result |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|---|"
    );
    let mut tenants = Vec::new();
    for &load in loads {
        let tenant = site.prepare(load, &load.name()).await;
        let row = site.measure(std::slice::from_ref(&tenant), ALONE).await;
        row.print(&load.name(), &row.outcomes[0].1);
        tenants.push(tenant);
    }
    if tenants.len() > 1 {
        site.run_together(tenants).await;
    }
}

impl Site {
    async fn prepare(&self, load: Load, name: &str) -> Tenant {
        eprintln!("preparing {name}");
        let tenant = load.add_tenant(&self.gateway, name).await;
        load.store_data(&self.gateway, name, &self.webhook).await;
        tenant
    }

    async fn run_together(&mut self, mut tenants: Vec<Tenant>) {
        for tenant in &mut tenants {
            if tenant.load.uses_up_its_data() {
                *tenant = self.prepare(tenant.load, &format!("{}-again", tenant.name)).await;
            }
        }
        let stored_before = self.stored_mebibytes(&tenants).await;
        let row = self.measure(&tenants, TOGETHER).await;
        let stored_after = self.stored_mebibytes(&tenants).await;
        row.print("all together", "See below");
        println!(
            "\nAll together, resident memory rose from {:.0} MiB to a peak of {:.0} MiB. The stored objects came to \
             {stored_before:.0} MiB before, and {stored_after:.0} MiB after.\n",
            row.memory_before, row.observed.peak_memory
        );
        for (load, outcome) in &row.outcomes {
            println!("- {}: {outcome}", load.name());
        }
    }

    /// Runs these tenants' loads at once, on a new process that holds only their objects.
    async fn measure(&mut self, tenants: &[Tenant], duration: Duration) -> Row {
        self.gateway.restart().await;
        for cluster in tenants.iter().flat_map(|tenant| &tenant.clusters) {
            self.gateway.cluster(cluster).get("/api/v1/namespaces/default").await.ok();
        }
        let observing = self.observer.start(&self.gateway).await;
        let memory_before = load::memory(&self.gateway.process);

        let refusals = Refusals::default();
        let run = async |tenant: &Tenant| {
            let admin = self.gateway.cluster(&tenant.name);
            let turn = Turn { user: &tenant.user, admin, refusals: &refusals, duration };
            (tenant.load, tenant.load.run(&turn, &self.webhook).await)
        };
        let start = Instant::now();
        let outcomes = futures_util::future::join_all(tenants.iter().map(run)).await;
        let seconds = start.elapsed().as_secs_f64();
        Row { seconds, observed: observing.finish().await, refusals, memory_before, outcomes }
    }

    /// The size of the current objects in these tenants' clusters, without their history.
    async fn stored_mebibytes(&self, tenants: &[Tenant]) -> f64 {
        let names: Vec<_> = tenants.iter().flat_map(|tenant| tenant.clusters.clone()).collect();
        let query = format!(
            "SELECT sum(length(body)) FROM live JOIN log USING (cluster, revision) JOIN clusters ON uid = cluster \
             WHERE name = ANY ('{{{}}}')",
            names.join(",")
        );
        self.database.sql(&query).await.parse::<f64>().expect("a number of bytes") / 1024.0 / 1024.0
    }
}

impl Row {
    fn print(&self, name: &str, outcome: &str) {
        let Self { seconds, observed, refusals, memory_before, .. } = self;
        let revocation = match observed.slowest_revocation {
            Some(time) => format!("{} ms", time.as_millis()),
            None => "never".into(),
        };
        let cells = [
            format!("{seconds:.1} s"),
            tail(&observed.gets),
            tail(&observed.health_checks),
            format!("{}, {}", observed.refusals.unavailable.get(), refusals.unavailable.get()),
            format!("{}, {}", observed.refusals.too_many.get(), refusals.too_many.get()),
            format!("{:.0} MiB", (observed.peak_memory - memory_before).max(0.0)),
            observed.most_connections.to_string(),
            revocation,
        ];
        println!("| {name} | {} | {outcome} |", cells.join(" | "));
    }
}

/// The 99th percentile and the worst of sorted times.
fn tail(sorted: &[f64]) -> String {
    format!("{:.1}, {:.1} ms", load::percentile_99(sorted), sorted[sorted.len() - 1])
}
