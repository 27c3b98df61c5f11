//! Clusters that are larger than one page of a load or of a replay, and the count of what a cluster stores.

use bcs_store::{IfUsed, backup, restore};
use futures_util::FutureExt;
use futures_util::future::join_all;

use super::*;

on_both!(
    a_load_of_many_pages_is_one_state_while_others_write,
    watchers_far_behind_each_get_their_own_changes,
    the_count_of_bytes_follows_every_change_of_the_log,
);

async fn put_many(view: &View, keys: impl Iterator<Item = String>, body: &str) {
    let mut transaction = begin(view);
    keys.for_each(|key| transaction.put(&key, bytes(body), PLAIN));
    view.commit(transaction).await.unwrap();
}

async fn a_load_of_many_pages_is_one_state_while_others_write(site: Site) {
    let (store, view) = site.open().await;
    for thousand in 0..25 {
        put_many(&view, (0..1000).map(|number| format!("{number:03}/{thousand}")), "small").await;
    }
    put_many(&view, (0..20).map(|number| format!("500/large{number}")), &"x".repeat(1 << 20)).await;
    let expected = latest(&view).await;
    drop(view);
    store.close().await;

    let store = Store::open(site.options()).await.unwrap();
    assert!(store.view(&site.cluster).now_or_never().is_none(), "a first caller leaves during the load");
    let view = store.view(&site.cluster).await.unwrap();
    assert!(latest(&view).await == expected);
    if matches!(site.location, Location::Sqlite(_)) {
        return;
    }

    // Each commit gives the first key and the last one the same body.
    let writing = async {
        for count in 0.. {
            put_many(&view, ["000/0", "999/9"].into_iter().map(String::from), &count.to_string()).await;
        }
    };
    let (_other, loaded) = tokio::select! {
        () = writing => panic!("the writer has stopped"),
        opened = site.open() => opened,
    };
    let state = loaded.current();
    assert_eq!(state.get("000/0").unwrap().body, state.get("999/9").unwrap().body);
    put(&view, "last", "1").await;
    assert!(latest(&loaded).await == latest(&view).await);
}

async fn watchers_far_behind_each_get_their_own_changes(site: Site) {
    let (_store, view) = site.open_with(|options| options.window_changes = 10).await;
    let start = view.current().revision();
    for round in 0..10 {
        put_many(&view, (0..1000).map(|number| format!("{}/{number}", number % 50)), &round.to_string())
            .await;
    }
    let resume = async |group: usize| {
        let mut watch = view.watch(&format!("{group}/"), start).await.unwrap();
        let changes = take(&mut watch, 200).await;
        assert!(changes.is_sorted_by(|a, b| a.entry.revision < b.entry.revision));
        for (index, change) in changes.iter().enumerate() {
            let round = index / 20;
            assert!(change.entry.key.starts_with(&format!("{group}/")));
            assert_eq!(text(&change.entry.body), round.to_string());
            let previous = change.previous.as_ref().map(|previous| text(&previous.body));
            assert_eq!(previous, round.checked_sub(1).map(|round| round.to_string()));
        }
    };
    join_all((0..100).map(|number| resume(number % 50))).await;
}

async fn the_count_of_bytes_follows_every_change_of_the_log(site: Site) {
    let counted = async || {
        let count = site.sql("SELECT bytes FROM clusters").await;
        assert_eq!(count, site.sql("SELECT CAST(sum(length(body)) AS bigint) FROM log").await);
        count[0]
    };
    let (store, view) = site.open().await;
    for count in 0..80 {
        put(&view, "plain", &count.to_string()).await;
        put_as(&view, "secret", &count.to_string(), SECRET).await;
    }
    put(&view, "gone", "body").await;
    delete(&view, "gone", PLAIN).await;
    let mut before = counted().await;
    let mut assert_less = |now: i64| assert!(now < std::mem::replace(&mut before, now));

    site.age(Duration::from_hours(1)).await;
    store.compact().await.unwrap();
    assert_less(counted().await);
    view.erase("gone", false).await.unwrap();
    assert_less(counted().await);
    site.age(Duration::from_hours(24 * 8)).await;
    store.compact().await.unwrap();
    assert_less(counted().await);
    drop(view);
    store.close().await;

    let file = site.folder.path().join("backup.db");
    backup(&site.location, &file).await.unwrap();
    restore(&file, &site.location, "ours", &keys(&[1]), IfUsed::Replace).await.unwrap();
    assert_eq!(counted().await, before);
    assert_eq!(site.open().await.1.logged_bytes(), before as u64);
}
