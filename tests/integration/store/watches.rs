use futures_util::FutureExt;

use super::*;

on_both!(
    memory_and_the_log_tell_the_same_past,
    watchers_share_changes_and_a_quiet_one_keeps_up,
    a_slow_watcher_gets_everything_or_is_closed,
    large_changes_come_in_bounded_batches,
    closing_the_store_ends_watches,
    a_watch_stops_waiting_at_a_revision_that_is_not_its_own,
);

/// Plays random writes, then asks for every snapshot and watch that they allow, with windows of three sizes.
async fn memory_and_the_log_tell_the_same_past(site: Site) {
    let mut random = fastrand::Rng::with_seed(7);
    for window in [0, 10, 1000] {
        let (store, view) = site.open_with(|options| options.window_changes = window).await;
        let mut snapshots = vec![view.current()];
        for n in 0..40 {
            let key = ["a/1", "a/2", "a_3", "é/1"][random.usize(..4)];
            let class = if key == "a/2" { SECRET } else { PLAIN };
            if view.current().get(key).is_some() && random.u8(..3) == 0 {
                delete(&view, key, class).await;
            } else {
                put_as(&view, key, &n.to_string(), class).await;
            }
            snapshots.push(view.current());
        }
        for (start, snapshot) in snapshots.iter().enumerate() {
            let past = view.snapshot_at(snapshot.revision()).await.unwrap();
            assert_eq!(past.revision(), snapshot.revision());
            assert!(past.range("", None).eq(snapshot.range("", None)), "{window} {start}");

            let prefix = ["", "a/", "a_", "é"][start % 4];
            let differs = |pair: &&[Snapshot]| pair[0].range(prefix, None).ne(pair[1].range(prefix, None));
            let steps: Vec<_> = snapshots[start..].windows(2).filter(differs).collect();
            let mut watch = view.watch(prefix, snapshot.revision()).await.unwrap();
            for (change, step) in take(&mut watch, steps.len()).await.iter().zip(steps) {
                let Change { entry, previous, deleted, .. } = &**change;
                assert_eq!(entry.revision, step[1].revision());
                assert_eq!(previous.as_ref(), step[0].get(&entry.key));
                assert_eq!(if *deleted { None } else { Some(entry) }, step[1].get(&entry.key));
                assert_eq!(*deleted, entry.body == "last");
            }
        }
        assert!(matches!(view.watch("", view.current().revision() + 1).await, Err(Error::TooNew { .. })));
        store.close().await;
    }
}

async fn watchers_share_changes_and_a_quiet_one_keeps_up(site: Site) {
    let (store, view) = site.open_with(|options| options.window_changes = 4).await;
    let start = view.current().revision();
    let watch = async |prefix| view.watch(prefix, start).await.unwrap();
    let mut one = watch("busy").await;
    let mut other = watch("").await;
    let mut quiet = watch("quiet").await;
    assert!(one.next().now_or_never().is_none());
    put(&view, "busy", "").await;
    assert_eq!((one.position(), store.statistics().watch_lag), (start, 1));
    assert!(Arc::ptr_eq(&take(&mut one, 1).await[0], &take(&mut other, 1).await[0]));

    for _ in 0..10 {
        put(&view, "busy", "").await;
    }
    assert_eq!(quiet.position(), start + 11);
    // With the log compacted, only memory can serve it.
    site.age(NEVER).await;
    store.compact().await.unwrap();
    let revision = put(&view, "quiet", "").await;
    assert_eq!(take(&mut quiet, 1).await[0].entry.revision, revision);
}

async fn a_slow_watcher_gets_everything_or_is_closed(site: Site) {
    let (store, view) = site.open_with(|options| options.window_changes = 4).await;
    let start = view.current().revision();
    let mut watch = view.watch("", start).await.unwrap();
    let flood = async || {
        let mut transaction = begin(&view);
        (0..2500).for_each(|n| transaction.put(&n.to_string(), bytes(""), PLAIN));
        view.commit(transaction).await.unwrap();
    };
    flood().await;
    assert_eq!(store.statistics().watch_lag, 2500);
    assert!(
        take(&mut watch, 2500).await.iter().map(|change| change.entry.revision).eq(start + 1..=start + 2500)
    );

    flood().await;
    site.age(NEVER).await;
    store.compact().await.unwrap();
    assert!(matches!(next(&mut watch).await, Err(Error::Lagged)));
    assert_eq!(watch.position(), start + 2500);
}

async fn large_changes_come_in_bounded_batches(site: Site) {
    // Six changes come from the log, and then three from memory.
    for (size, expected) in [(100 << 10, vec![3, 3, 3]), (1 << 20, vec![1; 9])] {
        let (store, view) = site.open_with(|options| options.window_bytes = 3 * size).await;
        let start = view.current().revision();
        for n in 0..9 {
            put(&view, &format!("{size}/{n}"), &"x".repeat(size)).await;
        }
        let mut watch = view.watch("", start).await.unwrap();
        let mut sizes = Vec::new();
        while watch.position() < start + 9 {
            sizes.push(next(&mut watch).await.unwrap().len());
        }
        assert_eq!(sizes, expected);
        store.close().await;
    }
}

async fn closing_the_store_ends_watches(site: Site) {
    let (store, view) = site.open().await;
    let mut watch = view.watch("", view.current().revision()).await.unwrap();
    assert!(matches!(tokio::join!(next(&mut watch), store.close()).0, Err(Error::Closed)));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_watch_follows_and_resumes_across_replicas() {
    let site = Site::postgres().await;
    let (_writer, writer) = site.open().await;
    let (_polling, polling) =
        site.open_with(|options| options.poll_interval = Duration::from_millis(10)).await;
    let (_idle, idle) = site.open().await;
    let mut watch = polling.watch("", polling.current().revision()).await.unwrap();
    let first = put_as(&writer, "key", "1", SECRET).await;
    put_as(&writer, "key", "2", SECRET).await;
    let seen = take(&mut watch, 2).await;
    assert_eq!((text(&seen[1].entry.body), seen[1].previous.as_ref()), ("2".into(), Some(&seen[0].entry)));
    assert_eq!(take(&mut idle.watch("", first).await.unwrap(), 1).await, seen[1..]);
}

async fn a_watch_stops_waiting_at_a_revision_that_is_not_its_own(site: Site) {
    let (_store, view) = site.open_with(|options| options.window_changes = 0).await;
    let own = put(&view, "a", "1").await;
    let other = put(&view, "b", "1").await;
    let mut watch = view.watch("a", own).await.unwrap();
    let changes = tokio::time::timeout(PATIENCE, watch.next_until(other)).await.expect("it still waits");
    assert_eq!((changes.unwrap().len(), watch.position()), (0, other));
}
