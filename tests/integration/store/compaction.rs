use bcs_store::Operation;
use bcs_tests::until;

use super::*;

const HOUR: Duration = Duration::from_hours(1);
const DAYS_4: Duration = Duration::from_hours(4 * 24);

on_both!(
    compaction_raises_the_floor_and_spares_live_and_recent_rows,
    history_keeps_fifty_versions,
    without_a_limit_on_versions_only_age_removes_them,
    minor_versions_have_a_bound_of_their_own,
    a_kept_deletion_outlives_later_values_until_it_expires,
    a_version_is_kept_for_a_week_after_it_was_replaced,
    a_whole_cascade_outlives_compaction,
    compaction_runs_unasked_and_finishes_an_interrupted_removal,
);

async fn compaction_raises_the_floor_and_spares_live_and_recent_rows(site: Site) {
    let (store, view) = site.open().await;
    for (key, body) in [("live", "1"), ("live", "2"), ("changed", "1"), ("gone", "1")] {
        put_as(&view, key, body, SECRET).await;
    }
    let floor = delete(&view, "gone", SECRET).await;
    store.compact().await.unwrap();
    assert_eq!(site.log_rows().await, 5);

    site.age(HOUR).await;
    put_as(&view, "changed", "2", SECRET).await;
    store.compact().await.unwrap();
    assert_eq!((site.log_rows().await, store.statistics().compaction_backlog), (3, 0));
    assert_expired(view.watch("", floor - 1).await);
    assert_expired(view.snapshot_at(floor - 1).await);
    assert!(versions(&view, "live").await.is_empty());
    store.close().await;

    let (_store, view) = site.open().await;
    assert_eq!(latest(&view).await, ["changed=2", "live=2"]);
    assert_eq!(contents(&view.snapshot_at(floor).await.unwrap()), ["changed=1", "live=2"]);
    let change = take(&mut view.watch("", floor).await.unwrap(), 1).await.remove(0);
    assert_eq!(change.previous.as_ref().unwrap().body, "1");
}

async fn history_keeps_fifty_versions(site: Site) {
    let (store, view) = site.open().await;
    for _ in 0..60 {
        increment(&view, "key").await;
    }
    let newest: Vec<_> = (11..=60).map(|n| n.to_string()).collect();
    assert_eq!(versions(&view, "key").await, newest);
    site.age(HOUR).await;
    store.compact().await.unwrap();
    assert_eq!((versions(&view, "key").await, site.log_rows().await), (newest, 50));

    // One change at a time, the rows stay within 15 of the history.
    for _ in 0..20 {
        increment(&view, "key").await;
        site.age(HOUR).await;
        store.compact().await.unwrap();
        assert_eq!(versions(&view, "key").await.len(), 50);
        assert!(site.log_rows().await <= 65);
    }
}

async fn without_a_limit_on_versions_only_age_removes_them(site: Site) {
    let (store, view) = site.open_with(|options| options.retention.versions = None).await;
    for _ in 0..60 {
        increment(&view, "key").await;
    }
    put_as(&view, "secret", "1", SECRET).await;
    put_as(&view, "secret", "2", SECRET).await;
    site.age(HOUR).await;
    store.compact().await.unwrap();
    assert_eq!((versions(&view, "key").await.len(), site.log_rows().await), (60, 61));

    site.age(DAYS_4 * 2).await;
    store.compact().await.unwrap();
    assert_eq!(versions(&view, "key").await, ["60"]);
}

async fn minor_versions_have_a_bound_of_their_own(site: Site) {
    let (store, view) = site
        .open_with(|options| {
            options.retention.versions = Some(2);
            options.retention.minor_versions = 2;
        })
        .await;
    for version in ["a", "b", "c"] {
        put(&view, "key", version).await;
        for minor in 1..=5 {
            put_as(&view, "key", &format!("{version}{minor}"), Class { keep: Keep::MinorVersion, ..PLAIN })
                .await;
        }
    }
    let kept = ["b", "b5", "c", "c4", "c5"];
    assert_eq!(versions(&view, "key").await, kept);
    site.age(HOUR).await;
    store.compact().await.unwrap();
    assert_eq!(versions(&view, "key").await, kept);
    assert_eq!(site.log_rows().await, 5);

    // What replaced "b" is gone, so "b" is not taken to have lasted until "b5".
    let history = view.history("key").await.unwrap();
    assert_eq!(history[0].current_until, Some(history[0].time));
    assert_eq!(history[1].current_until, Some(history[2].time));
    assert_eq!(history[4].current_until, None);
}

async fn a_kept_deletion_outlives_later_values_until_it_expires(site: Site) {
    let (store, view) = site.open().await;
    put_as(&view, "key", "1", SECRET).await;
    delete(&view, "key", Class { keep: Keep::Version, ..SECRET }).await;
    put_as(&view, "key", "2", SECRET).await;
    delete(&view, "key", SECRET).await;
    site.age(DAYS_4).await;
    store.compact().await.unwrap();
    assert_eq!((versions(&view, "key").await, site.log_rows().await), (vec!["last".into()], 1));
    site.age(DAYS_4).await;
    store.compact().await.unwrap();
    assert_eq!(site.log_rows().await, 0);
}

async fn a_version_is_kept_for_a_week_after_it_was_replaced(site: Site) {
    let (store, view) = site.open().await;
    let pass = async |time| {
        site.age(time).await;
        store.compact().await.unwrap();
    };
    put(&view, "kept", "old").await;
    put(&view, "gone", "old").await;
    pass(DAYS_4 * 10).await;
    put(&view, "kept", "new").await;
    delete(&view, "gone", PLAIN).await;
    pass(DAYS_4).await;
    assert_eq!(versions(&view, "kept").await, ["old", "new"]);
    let history = view.history("gone").await.unwrap();
    let story: Vec<_> = history.iter().map(|version| (version.operation, version.user.as_str())).collect();
    assert_eq!(story, [(Operation::Create, "tester"), (Operation::Delete, "tester")]);
    assert_eq!(versions(&view, "gone").await, ["old", "last"]);
    assert_eq!(jiff::Timestamp::now().duration_since(history[1].time).as_hours(), 96);

    pass(DAYS_4).await;
    assert_eq!((versions(&view, "kept").await, site.log_rows().await), (vec!["new".into()], 1));
    put(&view, "gone", "again").await;
    assert_eq!(versions(&view, "gone").await, ["again"]);
}

async fn a_whole_cascade_outlives_compaction(site: Site) {
    let (store, view) = site.open().await;
    let keys: Vec<_> = (0..1200).map(|n| format!("{n:04}")).collect();
    let mut creation = begin(&view);
    keys.iter().for_each(|key| creation.put(key, bytes(key), PLAIN));
    view.commit(creation).await.unwrap();
    let cascade = Uuid::new_v4();
    for part in keys.chunks(500) {
        let mut deletion = begin(&view);
        deletion.set_cascade(cascade);
        part.iter().for_each(|key| deletion.delete(key, bytes(key), PLAIN));
        view.commit(deletion).await.unwrap();
    }
    site.age(DAYS_4).await;
    store.compact().await.unwrap();
    assert_eq!(view.history("0007").await.unwrap()[1].cascade, Some(cascade));
    assert_eq!(bodies(&view, view.cascade(cascade, "", 0, 2000).await).await, keys);
    assert!(
        store.view(&cluster("other")).await.unwrap().cascade(cascade, "", 0, 100).await.unwrap().is_empty()
    );

    site.age(DAYS_4).await;
    store.compact().await.unwrap();
    assert_eq!(site.log_rows().await, 0);
    put(&view, "still", "writable").await;
    assert_eq!(store.statistics().reloads, 0);
}

async fn compaction_runs_unasked_and_finishes_an_interrupted_removal(site: Site) {
    let (_store, view) =
        site.open_with(|options| options.compaction_interval = Some(Duration::from_millis(20))).await;
    put(&view, "key", "").await;
    site.sql("UPDATE clusters SET removed = true, swept = 0").await;
    until("the purge", async || site.log_rows().await == 0).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_replica_whose_clock_is_ahead_compacts_nothing_early() {
    let site = Site::postgres().await;
    let (store, view) = site.open().await;
    site.sql(
        "CREATE OR REPLACE FUNCTION now_micros() RETURNS bigint LANGUAGE sql AS 'SELECT 1000000::bigint'",
    )
    .await;
    let first = put(&view, "a", "1").await;
    put(&view, "a", "2").await;
    store.compact().await.unwrap();
    assert_eq!(versions(&view, "a").await, ["1", "2"]);
    view.watch("", first).await.unwrap();
}
