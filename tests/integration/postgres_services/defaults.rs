//! Servers whose defaults and functions are not those of a plain Postgres.

use bcs_tests::{PgBouncer, Postgres};
use futures_util::future::join_all;

use super::*;

/// Starts three replicas at once on an empty database, and has each create objects at the same time.
async fn three_replicas_create(database: &Database) {
    let keys = Scratch::default();
    let builder = Gateway::builder().database(database).env("BCS_KEYS_DIR", keys.path().to_str().unwrap());
    let replicas = join_all((0..3).map(|_| builder.clone().start())).await;
    join_all(replicas.iter().cycle().take(9).enumerate().map(async |(writer, replica)| {
        for n in 0..20 {
            create(replica, &format!("w{writer}-{n}")).await.expect(201);
        }
    }))
    .await;
    let list = replicas[0].cluster("local").get(CONFIG_MAPS).await.ok();
    assert_eq!(list.items_at(&["items"]).iter().filter(|item| item.name().starts_with('w')).count(), 180);
}

async fn database_at(level: &str) -> Database {
    let database = Database::fresh().await;
    let name = name_of(&database);
    database.sql(&format!("ALTER DATABASE {name} SET default_transaction_isolation = '{level}'")).await;
    database
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn every_create_succeeds_whatever_the_default_isolation() {
    for level in ["repeatable read", "serializable"] {
        three_replicas_create(&database_at(level).await).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres and PgBouncer"]
async fn every_create_succeeds_behind_a_pooler_that_forgets_settings() {
    let forgetful = "server_reset_query = RESET ALL\nserver_reset_query_always = 1";
    for (level, settings) in [("serializable", ""), ("repeatable read", forgetful)] {
        let pooler = PgBouncer::start(&database_at(level).await, settings).await;
        three_replicas_create(&pooler.database).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn no_statement_is_compiled_just_in_time() {
    let database = Database::fresh().await;
    database.sql(&format!("ALTER DATABASE {} SET jit = on", name_of(&database))).await;
    let gateway = Gateway::builder().database(&database).start().await;
    // A new cluster's row is inserted by a plain statement, so it shows what the session has.
    database.sql("ALTER TABLE clusters ADD COLUMN jit text DEFAULT current_setting('jit')").await;
    gateway.add_mesos("new").await.get(CONFIG_MAPS).await.ok();
    assert_eq!(database.sql("SELECT jit FROM clusters WHERE name = 'new'").await, "off");
}

/// What Aurora is reported to answer unless logical replication is on.
const REFUSE_WAL_POSITION: &str = "ALTER FUNCTION pg_current_wal_lsn RENAME TO hidden_wal_lsn;
    CREATE FUNCTION pg_catalog.pg_current_wal_lsn() RETURNS pg_lsn LANGUAGE plpgsql AS $$ BEGIN
        RAISE 'wal_level must be set to ''logical''' USING ERRCODE = 'object_not_in_prerequisite_state';
    END $$";

#[tokio::test]
#[ignore = "needs Postgres"]
async fn without_the_wal_position_it_starts_and_a_failover_reuses_no_revision() {
    let mut primary = Postgres::start(&["fsync=off"]).await;
    let database = primary.database().await;
    database.sql(REFUSE_WAL_POSITION).await;
    let mut first = Gateway::builder().database(&database).start().await;
    let kept = create_eventually(&first, "kept").await;
    first.restart().await;
    assert_eq!(create_eventually(&first, "kept").await, kept + 1, "a new session is no new server");

    let standby = primary.stalled_standby().await;
    let lost = create_eventually(&first, "lost").await;
    first.stop().await;
    primary.crash();
    let promoted = database.at_port(standby.port());
    promoted.sql("SELECT pg_promote()").await;
    // This process has seen nothing, so only the database can tell that revisions were lost.
    let keys = first.data_dir().join("keys");
    let second =
        Gateway::builder().database(&promoted).env("BCS_KEYS_DIR", keys.to_str().unwrap()).start().await;
    assert!(create_eventually(&second, "new").await > lost + (1 << 31));
    let since_lost = format!("{CONFIG_MAPS}?resourceVersionMatch=Exact&resourceVersion={lost}");
    second.cluster("local").get(&since_lost).await.expect(410);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn sessions_with_and_without_the_wal_position_agree_on_the_server() {
    let database = Database::fresh().await;
    let early = Gateway::builder().database(&database).start().await;
    create_eventually(&early, "a").await;
    database.sql(REFUSE_WAL_POSITION).await;
    let late = early.replica().await;
    let mut revisions = Vec::new();
    for replica in [&late, &early, &late, &early] {
        revisions.push(create_eventually(replica, "a").await);
    }
    assert!(revisions[3] - revisions[0] < 100, "{revisions:?}");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_released_migration_keeps_its_checksum_and_its_revisions() {
    use sqlx::Connection;

    let released = Database::fresh().await;
    let new = Database::fresh().await;
    let mut connection = sqlx::PgConnection::connect(&released.url).await.unwrap();
    sqlx::migrate!("../migrations/postgres").run_to(1, &mut connection).await.unwrap();
    let checksum = "SELECT encode(checksum, 'hex') FROM _sqlx_migrations WHERE version = 1";
    let as_released =
        "22249fad79c2f07670062d9303ee6b16e600ab56d9f9033e50d8ec06ce8fb1a4d29dca23d08c13ef097698602348f161";
    for database in [&released, &new] {
        operator(database).run("migrate").await.ok();
        assert_eq!(database.sql(checksum).await.trim(), as_released);
        assert_eq!(database.sql("SELECT check_lineage(); SELECT first_revision FROM meta").await.trim(), "1");
    }
}
