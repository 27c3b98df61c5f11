//! The ways in which a log on Postgres goes wrong, as docs/storage.md lists them.

use bcs_tests::{PgBouncer, Postgres, Relay, Toward};
use futures_util::FutureExt;
use futures_util::future::join_all;

use super::*;

/// In every statement's answer, and not in a ping's.
const ANSWER: &str = "SELECT ";

async fn relayed() -> (Site, Relay) {
    let database = Database::fresh().await;
    (Site::on(&database), Relay::start(&database).await)
}

async fn session(database: &Database, statements: &'static str) -> PgConnection {
    let mut connection = PgConnection::connect(&database.url).await.unwrap();
    sqlx::raw_sql(statements).execute(&mut connection).await.unwrap();
    connection
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_replica_frozen_in_a_commit_blocks_no_other() {
    let (site, relay) = relayed().await;
    let (_a, frozen) = site.open_through(&relay.database).await;
    let (_b, other) = site.open().await;
    relay.hold(Toward::Client, ANSWER);
    let (first, second) = tokio::join!(put(&frozen, "a", ""), async {
        relay.holds().await;
        let revision = put(&other, "b", "").await;
        relay.release();
        revision
    });
    assert_eq!(second, first + 1);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_reader_does_not_join_a_barrier_in_flight() {
    let (site, relay) = relayed().await;
    let (store, reader) = site.open_through(&relay.database).await;
    let (_b, writer) = site.open().await;
    relay.hold(Toward::Client, ANSWER);
    let (early, late) = tokio::join!(latest(&reader), async {
        relay.holds().await;
        put(&writer, "key", "").await;
        let mut late = Box::pin(join_all((0..20).map(|_| latest(&reader))));
        assert!((&mut late).now_or_never().is_none());
        relay.release();
        late.await
    });
    assert!(early.is_empty());
    assert!(late.iter().all(|contents| contents == &["key="]), "{late:?}");
    assert_eq!(store.statistics().barriers, 2);
}

/// As after a restored disk image: the same server and timeline, and other content at the same revisions.
#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_view_notices_a_rewritten_past_in_commits_barriers_and_log_reads() {
    for (meets_it_in, rewritten) in
        ["commit", "barrier", "log"].into_iter().flat_map(|m| [0, 1, 2].map(|n| (m, n)))
    {
        let database = Database::fresh().await;
        let site = Site::on(&database);
        let (_a, stale) = site.open_with(|options| options.window_changes = 0).await;
        let start = put(&stale, "kept", "").await;
        database.sql("CREATE TABLE saved AS TABLE clusters").await;
        let lost = put(&stale, "lost", "").await;
        let mut watch = stale.watch("", lost).await.unwrap();
        let rewind = "DELETE FROM clusters; INSERT INTO clusters TABLE saved;
            DELETE FROM log WHERE key = 'lost'; DELETE FROM live WHERE key = 'lost'";
        database.sql(rewind).await;
        let (_b, fresh) = site.open().await;
        for _ in 0..rewritten {
            put(&fresh, "rewritten", "").await;
        }

        match meets_it_in {
            "commit" => {
                assert!(matches!(stale.commit(putting(&stale, "new", "")).await, Err(Error::Conflict)))
            }
            "barrier" => assert!(!latest(&stale).await.contains(&"lost=".into())),
            _ => assert_expired(next(&mut stale.watch("", start).await.unwrap()).await),
        }
        assert_expired(next(&mut watch).await);
        assert_eq!(latest(&stale).await, ["kept=", "rewritten="][..1 + rewritten.min(1)]);
        assert!(stale.current().revision() >= lost + (1 << 32));
        assert_expired(stale.watch("", lost).await);
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_standby_is_refused_and_its_promotion_raises_revisions() {
    let primary = Postgres::start(&["fsync=off"]).await;
    let database = primary.database().await;
    let site = Site::on(&database);
    let relay = Relay::start(&database).await;
    // This view is exactly where the standby stops, so no token can give the failover away.
    let (store, view) = site.open_through(&relay.database).await;
    put(&view, "kept", "").await;
    let standby = primary.stalled_standby().await;
    let lost = put(&site.open().await.1, "lost", "").await;

    let copy = database.at_port(standby.port());
    let refusal = Store::open(Site::on(&copy).options()).await.err().unwrap();
    assert!(
        matches!(&refusal, Error::Unavailable(cause) if cause.to_string().contains("standby")),
        "{refusal:?}"
    );
    relay.redirect(standby.port());
    relay.hang_up();
    for _ in 0..3 {
        assert!(matches!(view.snapshot(Freshness::Latest).await, Err(Error::Unavailable(_))));
        assert!(store.write_obstacle().await.is_err());
        assert!(view.commit(putting(&view, "refused", "")).await.is_err());
    }

    copy.sql("SELECT pg_promote()").await;
    let revision =
        bcs_tests::eventually("a commit", async || view.commit(putting(&view, "new", "")).await.ok()).await;
    assert!(revision > lost + (1 << 32) - 2);
    assert_eq!(latest(&view).await, ["kept=", "new="]);
    assert_expired(view.watch("", lost).await);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_replica_that_compaction_has_passed_reloads_and_cannot_commit() {
    let site = Site::postgres().await;
    let (store, view) = site.open().await;
    let start = put_as(&view, "deleted", "", SECRET).await;
    let (_a, writer) = site.open().await;
    let (_b, reader) = site.open().await;
    let mut watch = reader.watch("", start).await.unwrap();
    delete(&view, "deleted", SECRET).await;
    site.age(NEVER).await;
    store.compact().await.unwrap();
    assert_eq!(site.log_rows().await, 0);

    assert!(matches!(writer.commit(putting(&writer, "deleted", "revived")).await, Err(Error::Conflict)));
    assert!(contents(&writer.current()).is_empty() && latest(&reader).await.is_empty());
    assert_expired(next(&mut watch).await);
    assert_eq!(latest(&view).await, [""; 0]);
    assert_eq!(store.statistics().reloads, 0, "a view at the floor is still good");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_load_is_never_torn_by_writes_and_compaction() {
    let site = Site::postgres().await;
    let (store, view) = site.open_with(|options| options.retention.changes = Duration::ZERO).await;
    let loader = Store::open(site.options()).await.unwrap();
    // One key at a time exists, and is named for the revision that wrote it.
    let step = async || {
        let mut transaction = begin(&view);
        let revision = view.current().revision();
        transaction.delete(&revision.to_string(), bytes(""), SECRET);
        let next = revision + 1 + u64::from(view.current().get(&revision.to_string()).is_some());
        transaction.put(&next.to_string(), bytes(""), SECRET);
        view.commit(transaction).await.unwrap();
    };
    step().await;
    tokio::select! {
        () = async { loop { step().await } } => {}
        () = async { loop { store.compact().await.unwrap() } } => {}
        () = async {
            for _ in 0..100 {
                let snapshot = loader.view(&site.cluster).await.unwrap().current();
                assert_eq!(contents(&snapshot), [format!("{}=", snapshot.revision())]);
            }
        } => {}
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_commit_cut_off_is_of_unknown_outcome_and_never_replayed() {
    let (site, relay) = relayed().await;
    let (_a, view) = site.open_through(&relay.database).await;
    let (_b, other) = site.open().await;
    let start = view.current().revision();
    relay.hold(Toward::Server, "straggler");
    let (outcome, ()) = tokio::join!(view.commit(putting(&view, "straggler", "")), async {
        relay.holds().await;
        relay.hang_up();
    });
    assert!(matches!(outcome, Err(Error::OutcomeUnknown(_))), "{outcome:?}");
    assert!(latest(&other).await.is_empty());

    relay.release();
    bcs_tests::eventually("the commit to land", async || latest(&other).await.pop()).await;
    let seen =
        bcs_tests::eventually("a connection", async || view.snapshot(Freshness::Latest).await.ok()).await;
    assert_eq!((contents(&seen), seen.revision()), (vec!["straggler=".into()], start + 1));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_commit_takes_no_lock_beyond_its_cluster() {
    let database = Database::fresh().await;
    let site = Site::on(&database);
    let (store, blocked) = site.open().await;
    // NOTIFY would queue every commit behind one lock, which shows only as lost throughput.
    let notifying =
        "SELECT count(*) FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND prosrc ~* 'notify'";
    assert_eq!(site.sql(notifying).await, [0]);

    let holder = session(&database, "BEGIN; SELECT FROM clusters FOR UPDATE").await;
    let (outcome, ()) = tokio::join!(blocked.commit(putting(&blocked, "key", "")), async {
        put(&store.view(&cluster("other")).await.unwrap(), "key", "").await;
    });
    assert!(matches!(outcome, Err(Error::Unavailable(_))), "{outcome:?}");
    holder.close().await.unwrap();
    assert!(latest(&blocked).await.is_empty());
    put(&blocked, "key", "").await;
}

#[tokio::test]
#[ignore = "needs Postgres and PgBouncer"]
async fn replicas_migrate_and_work_through_a_pooler_that_tracks_statements() {
    let database = Database::fresh().await;
    let unfit = PgBouncer::start(&database, "max_prepared_statements = 0\ndefault_pool_size = 1").await;
    let refusal = Store::open(Site::on(&unfit.database).options()).await.err().unwrap().to_string();
    assert!(refusal.contains("max_prepared_statements"), "{refusal}");

    let pooler = PgBouncer::start(&database, "").await;
    let site = Site::on(&pooler.database);
    let replicas = join_all((0..3).map(|_| site.open())).await;
    let work = replicas.iter().cycle().take(60).enumerate().map(async |(n, (store, view))| {
        let key = (n % 4).to_string();
        let revision = increment(view, &key).await;
        assert!(replicas[0].1.snapshot(Freshness::Latest).await.unwrap().revision() >= revision);
        assert!(view.history(&key).await.unwrap().iter().any(|version| version.revision == revision));
        store.compact().await.unwrap();
    });
    join_all(work).await;
    assert_eq!(latest(&replicas[1].1).await, ["0=15", "1=15", "2=15", "3=15"]);
    let locks = "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
        WHERE locktype = 'advisory' AND datname = current_database()";
    assert_eq!(database.sql(locks).await, "0");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn an_old_snapshot_is_reported_and_commits_add_nothing_to_the_clusters_indexes() {
    let database = Database::fresh().await;
    let site = Site::on(&database);
    let (store, view) = site.open().await;
    let _old = session(&database, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM clusters").await;
    let since = std::time::Instant::now();
    put(&view, "key", "").await;
    let indexed = "SELECT string_agg(attname, ' ' ORDER BY attname) FROM pg_index
        JOIN pg_attribute ON attrelid = indexrelid WHERE indrelid = 'clusters'::regclass";
    assert_eq!(database.sql(indexed).await, "name uid");
    let age = since.elapsed();
    store.compact().await.unwrap();
    assert!(store.statistics().oldest_snapshot_age + Duration::from_millis(1) >= age);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_step_of_compaction_reads_its_own_part_of_a_long_log() {
    let database = Database::fresh().await;
    Site::on(&database).open().await.0.close().await;
    let fill = "INSERT INTO log (revision, version, token, written_at, operation, retention, cluster, key, author, body)
        SELECT n + 1, n / 100 + 1, 0, 0, 1, 0, uid, n % 100, '', '' FROM clusters, generate_series(0, 49999) n;
        UPDATE clusters SET revision = 50000, floor = 50000; ANALYZE";
    database.sql(fill).await;
    let step = "BEGIN; DO $$ BEGIN PERFORM delete_replaced(uid, 0, 1000, 0, 0) FROM clusters; END $$;
        SELECT n_tup_del, seq_tup_read + idx_tup_fetch < 5000 FROM pg_stat_xact_user_tables WHERE relname = 'log'";
    assert_eq!(database.sql(step).await, "900|t");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_commit_is_flushed_even_where_the_server_would_not() {
    let database = Database::fresh().await;
    Site::on(&database).open().await;
    let commit = "SET synchronous_commit = off; BEGIN;
        SELECT appended_after FROM clusters, commit_batch(uid, revision, token, 1, '{}', '{}',
            '{key}', '{0}', '{body}', '{user}', '{NULL}', '{0}', '{NULL}');
        SHOW synchronous_commit";
    assert_eq!(database.sql(commit).await, "1\non");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_silent_database_fails_operations_and_the_store_recovers_unaided() {
    let (site, relay) = relayed().await;
    site.open().await;
    let location = Location::Postgres(relay.database.url.clone());
    let options = Options { location, timeout: Duration::from_secs(1), ..site.options() };
    let store = bcs_tests::eventually("a store", async || Store::open(options.clone()).await.ok()).await;
    let view = bcs_tests::eventually("a view", async || store.view(&site.cluster).await.ok()).await;

    relay.vanish();
    relay.hold(Toward::Server, "");
    let writes = join_all((0..50).map(|_| view.commit(putting(&view, "never", ""))));
    let reads = join_all((0..50).map(|_| view.snapshot(Freshness::Latest)));
    let unloaded = cluster("other");
    let (writes, reads, load, obstacle) =
        tokio::join!(writes, reads, store.view(&unloaded), store.write_obstacle());
    assert!(matches!(writes[0], Err(Error::OutcomeUnknown(_) | Error::Unavailable(_))));
    assert!(writes[1..].iter().all(|write| matches!(write, Err(Error::Unavailable(_)))));
    assert!(reads.iter().all(Result::is_err) && load.is_err() && obstacle.is_err());
    view.snapshot(Freshness::Cached).await.unwrap();

    relay.release();
    bcs_tests::eventually("a commit", async || view.commit(putting(&view, "key", "")).await.ok()).await;
    assert_eq!(contents(&view.current()), ["key="]);
}
