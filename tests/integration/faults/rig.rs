//! Three replicas on one Postgres, and the ways to hurt them.

use std::time::Duration;

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Database, Gateway, PgBouncer, Postgres, Relay, Toward, eventually};
use fastrand::Rng;
use serde_json::Value;

use super::history::{Change, Effect, Object};

pub(super) const REPLICAS: usize = 3;
/// Compaction then runs twice a second, and passes replicas and watchers that a fault holds up.
const RETENTION: [&str; 4] = ["--keep-changes", "1s", "--keep-history", "1s"];

/// Keeps the log out of compaction's reach, as part of each commit.
const WITNESS: &str = "CREATE TABLE witness AS SELECT revision, operation, body FROM log WHERE false;
    CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO witness VALUES (NEW.revision, NEW.operation, NEW.body);
        RETURN NULL;
    END $$;
    CREATE TRIGGER witness AFTER INSERT ON log FOR EACH ROW EXECUTE FUNCTION witness()";

/// How the replicas reach Postgres.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Direct,
    /// Through PgBouncer.
    Pooled,
    /// By a URL that names a primary and its synchronous standby.
    WithStandby,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    // These two come first because they are healed first: no replica starts without its database.
    CrashPostgres,
    RestartPostgres,
    KillReplica,
    FreezeReplica,
    StopReplica,
    /// The replica's connections close.
    HangUp,
    /// They go silent for good.
    Vanish,
    /// Its statements run, and their answers are lost.
    LoseAnswers,
    /// Its statements arrive after it has lost their connections.
    DelayStatements,
    /// The primary loses touch with its standby and then dies, and the standby is promoted. It can happen once.
    FailOver,
}

impl Fault {
    /// Those that need no standby.
    pub(super) const ALL: [Self; 9] = [
        Self::CrashPostgres,
        Self::RestartPostgres,
        Self::KillReplica,
        Self::FreezeReplica,
        Self::StopReplica,
        Self::HangUp,
        Self::Vanish,
        Self::LoseAnswers,
        Self::DelayStatements,
    ];

    fn duration(self, random: &mut Rng) -> Duration {
        Duration::from_millis(if self == Self::FreezeReplica {
            random.u64(1000..3000)
        } else {
            random.u64(100..600)
        })
    }
}

pub(super) struct Rig {
    /// Each with its own way to the database.
    replicas: Vec<(Gateway, Relay)>,
    _pooler: Option<PgBouncer>,
    database: Database,
    postgres: Postgres,
    /// With the relay that it follows the primary through.
    standby: Option<(Postgres, Relay)>,
}

impl Rig {
    pub(super) async fn start(layout: Layout) -> Self {
        // Left at this default, the server would wait neither for its disk nor for a standby.
        let postgres = Postgres::start(&["synchronous_commit=off"]).await;
        let database = postgres.database().await;
        let pooler =
            if layout == Layout::Pooled { Some(PgBouncer::start(&database, "").await) } else { None };
        let mut standby = None;
        if layout == Layout::WithStandby {
            let replication = Relay::start(&database).await;
            standby = Some((postgres.synchronous_standby(&replication.database).await, replication));
        }
        let mut replicas: Vec<(Gateway, Relay)> = Vec::new();
        for _ in 0..REPLICAS {
            let relay = Relay::start(pooler.as_ref().map_or(&database, |pooler| &pooler.database)).await;
            let mut url = relay.database.url.clone();
            if let Some((standby, _)) = &standby {
                url = url.replace('@', &format!("@127.0.0.1:{},", standby.port()))
                    + "?target_session_attrs=read-write";
            }
            let mut builder = Gateway::builder().flags(&["--database-url", &url]).flags(&RETENTION);
            if let Some((first, _)) = replicas.first() {
                builder = builder.env("BCS_KEYS_DIR", first.data_dir().join("keys").to_str().unwrap());
            }
            replicas.push((builder.start().await, relay));
        }
        database.sql(&format!("SET synchronous_commit = on; {WITNESS}")).await;
        Self { replicas, _pooler: pooler, database, postgres, standby }
    }

    pub(super) fn apis(&self) -> Vec<Api> {
        self.replicas.iter().map(|(gateway, _)| gateway.cluster("local")).collect()
    }

    /// Lets faults overlap, each on a replica of its own, and then undoes them.
    pub(super) async fn suffer(&mut self, faults: &[Fault], random: &mut Rng) {
        let first = random.usize(..REPLICAS);
        let mut struck: Vec<_> =
            faults.iter().zip(first..).map(|(fault, n)| (*fault, n % REPLICAS)).collect();
        for (fault, replica) in &struck {
            self.inject(*fault, *replica).await;
            tokio::time::sleep(fault.duration(random)).await;
        }
        struck.sort();
        for (fault, replica) in struck {
            self.heal(fault, replica).await;
        }
    }

    async fn inject(&mut self, fault: Fault, replica: usize) {
        let (gateway, relay) = &mut self.replicas[replica];
        match fault {
            Fault::CrashPostgres => self.postgres.crash(),
            Fault::RestartPostgres => self.postgres.restart().await,
            Fault::KillReplica => gateway.kill(),
            Fault::FreezeReplica => gateway.freeze(),
            Fault::StopReplica => gateway.process.signal("TERM"),
            Fault::HangUp => relay.hang_up(),
            Fault::Vanish => relay.vanish(),
            Fault::LoseAnswers => relay.hold(Toward::Client, ""),
            Fault::DelayStatements => relay.hold(Toward::Server, ""),
            // A write that is acknowledged from now on would be lost.
            Fault::FailOver => self.standby.as_ref().unwrap().1.hold(Toward::Client, ""),
        }
    }

    async fn heal(&mut self, fault: Fault, replica: usize) {
        let (gateway, relay) = &mut self.replicas[replica];
        match fault {
            Fault::CrashPostgres => self.postgres.restart().await,
            Fault::KillReplica | Fault::StopReplica => {
                assert_no_panic(gateway);
                eventually("the replica to start", async || gateway.try_restart().await.ok()).await;
            }
            Fault::FreezeReplica => gateway.thaw(),
            Fault::LoseAnswers | Fault::DelayStatements => {
                relay.hang_up();
                // Time for the replica to report the loss and for others to write, before the stragglers land.
                tokio::time::sleep(Duration::from_millis(100)).await;
                relay.release();
            }
            Fault::FailOver => {
                let (standby, replication) = self.standby.take().unwrap();
                replication.holds().await;
                self.postgres.crash();
                drop(replication);
                self.database = self.database.at_port(standby.port());
                self.postgres = standby;
                assert_eq!(self.database.sql("SELECT pg_promote()").await, "t");
            }
            Fault::RestartPostgres | Fault::HangUp | Fault::Vanish => {}
        }
    }

    /// Every change to the clients' objects, in the order of the log.
    pub(super) async fn order(&self) -> Vec<Change> {
        let sql = "SELECT json_build_array(revision, operation, convert_from(body, 'UTF8')::json) FROM witness ORDER BY revision";
        let rows = self.database.sql(sql).await;
        let rows = rows.lines().map(|row| serde_json::from_str::<(u64, usize, Value)>(row).unwrap());
        let change = |(revision, operation, body): (u64, usize, Value)| Change {
            name: body.name().into(),
            effect: [Effect::Added, Effect::Modified, Effect::Deleted][operation],
            object: Object::at(revision, &body),
        };
        rows.filter(|(.., body)| body["spec"].get("value").is_some()).map(change).collect()
    }

    /// How many rows compaction has deleted.
    pub(super) async fn compacted(&self) -> usize {
        let sql = "SELECT count(*) FROM witness WHERE revision NOT IN (SELECT revision FROM log)";
        self.database.sql(sql).await.parse().unwrap()
    }

    pub(super) fn assert_no_replica_panicked(&self) {
        self.replicas.iter().for_each(|(gateway, _)| assert_no_panic(gateway));
    }
}

fn assert_no_panic(gateway: &Gateway) {
    let log = gateway.log();
    assert!(!log.contains("panicked"), "{log}");
}
