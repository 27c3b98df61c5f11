//! Files, keys, backups and formats.

use std::os::unix::fs::PermissionsExt;

use bcs_store::{Copied, IfUsed, backup, restore};

use super::*;

on_both!(
    secrets_are_encrypted_and_move_to_a_new_key,
    a_database_belongs_to_its_first_keys,
    a_newer_format_is_refused,
    a_backup_restores_whole_and_above_every_revision_seen,
    raising_revisions_ends_watches_and_keeps_data,
);

async fn secrets_are_encrypted_and_move_to_a_new_key(site: Site) {
    let (store, view) = site.open().await;
    let remembered = Class { encrypted: true, keep: Keep::Version };
    put_as(&view, "secret", "hunter1", remembered).await;
    put_as(&view, "secret", "hunter2", remembered).await;
    put(&view, "plain", "hunter3").await;
    let readable = match site.location {
        Location::Postgres(_) => "SELECT count(*) FROM log WHERE position('hunter' IN body) > 0",
        Location::Sqlite(_) => "SELECT count(*) FROM log WHERE instr(body, CAST('hunter' AS BLOB)) > 0",
    };
    assert_eq!(site.sql(readable).await, [1]);
    store.close().await;

    let store = Store::open(Options { keys: keys(&[2]), ..site.options() }).await.unwrap();
    assert!(matches!(store.view(&site.cluster).await, Err(Error::UnknownKey(id)) if id == "1"));
    store.close().await;

    let (store, view) = site.open_with(|options| options.keys = keys(&[2, 1])).await;
    put_as(&view, "other", "hunter4", SECRET).await;
    let keys_in_use = "SELECT DISTINCT CAST(key_id AS bigint) FROM log WHERE key_id IS NOT NULL ORDER BY 1";
    assert_eq!(site.sql(keys_in_use).await, [1, 2]);
    assert_eq!((store.reencrypt().await.unwrap(), store.reencrypt().await.unwrap()), (2, 0));
    assert_eq!(site.sql(keys_in_use).await, [2]);
    store.close().await;

    let (_store, view) = site.open_with(|options| options.keys = keys(&[2])).await;
    assert_eq!(latest(&view).await, ["other=hunter4", "plain=hunter3", "secret=hunter2"]);
    assert_eq!(versions(&view, "secret").await[0], "hunter1");
}

async fn a_database_belongs_to_its_first_keys(site: Site) {
    let (store, _view) = site.open().await;
    store.bind_keys("first").await.unwrap();
    assert!(matches!(store.bind_keys("second").await, Err(Error::ForeignKeys)));
    store.bind_keys("first").await.unwrap();
}

async fn a_newer_format_is_refused(site: Site) {
    site.open().await.0.close().await;
    site.sql("UPDATE _sqlx_migrations SET version = 999 WHERE version = 1").await;
    let refusal = Store::open(site.options()).await.err().unwrap().to_string();
    assert!(refusal.contains("a newer release"), "{refusal}");
    let file = site.folder.path().join("backup");
    assert!(backup(&site.location, &file).await.unwrap_err().to_string().contains("format 999"));
    assert!(!file.exists());
}

async fn a_backup_restores_whole_and_above_every_revision_seen(site: Site) {
    let (store, view) = site.open().await;
    store.bind_keys("ours").await.unwrap();
    let removed = cluster("removed");
    store.remove_cluster(&removed).await.unwrap();
    put(&view, "plain", "1").await;
    put(&view, "plain", "2").await;
    put_as(&view, "secret", "3", SECRET).await;
    let file = site.folder.path().join("backup");
    assert_eq!(backup(&site.location, &file).await.unwrap(), Copied { entries: 2, changes: 3 });
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(matches!(backup(&site.location, &file).await, Err(Error::File { .. })));
    let mut seen = put(&view, "lost", "").await;
    store.close().await;

    assert!(matches!(
        restore(&file, &site.location, "ours", &keys(&[1]), IfUsed::Refuse).await,
        Err(Error::NotEmpty)
    ));
    assert!(matches!(
        restore(&file, &site.location, "theirs", &keys(&[1]), IfUsed::Replace).await,
        Err(Error::ForeignKeys)
    ));
    let damaged = site.folder.write("damaged", &std::fs::read(&file).unwrap()[..20_000]);
    restore(damaged.as_ref(), &site.location, "ours", &keys(&[1]), IfUsed::Replace).await.unwrap_err();
    assert_eq!(site.log_rows().await, 4);

    for _ in 0..2 {
        restore(&file, &site.location, "ours", &keys(&[1]), IfUsed::Replace).await.unwrap();
        let (store, view) = site.open().await;
        assert_eq!(latest(&view).await, ["plain=2", "secret=3"]);
        assert_eq!(view.history("plain").await.unwrap().len(), 2);
        assert_expired(view.watch("", seen).await);
        assert!(matches!(store.view(&removed).await, Err(Error::Removed)));
        assert!(matches!(store.bind_keys("theirs").await, Err(Error::ForeignKeys)));
        seen = put(&view, "lost", "").await;
        store.close().await;
    }
}

async fn raising_revisions_ends_watches_and_keeps_data(site: Site) {
    let (store, view) = site.open().await;
    put_as(&view, "key", "1", SECRET).await;
    let seen = put_as(&view, "key", "2", SECRET).await;
    let mut watch = view.watch("", seen).await.unwrap();
    let stale = putting(&view, "key", "stale");
    store.raise_revisions().await.unwrap();
    assert_expired(next(&mut watch).await);
    assert!(matches!(view.commit(stale).await, Err(Error::Conflict)));
    assert!(put(&view, "new", "3").await > seen + (1 << 32));
    assert!(store.view(&cluster("new")).await.unwrap().current().revision() > 1 << 32);
    store.compact().await.unwrap();
    assert_eq!((latest(&view).await, site.log_rows().await), (vec!["key=2".into(), "new=3".into()], 2));
}

#[tokio::test]
async fn the_file_of_a_closed_sqlite_store_is_whole_without_its_log() {
    let site = Site::sqlite();
    let (store, view) = site.open().await;
    put(&view, "key", "1").await;
    // This stands for a connection of the store's that is slow to close. SQLite leaves its log while there is one.
    let file = site.folder.path().join("store.db");
    let mut lingering = SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
    sqlx::query("SELECT count(*) FROM log").execute(&mut lingering).await.unwrap();
    store.close().await;

    // A log that remained would also be replayed over an older copy that is put back.
    assert_eq!(file.with_extension("db-wal").metadata().unwrap().len(), 0);
    let copy = Site { cluster: site.cluster.clone(), ..Site::sqlite() };
    std::fs::copy(file, copy.folder.path().join("store.db")).unwrap();
    let (_store, view) = copy.open().await;
    assert_eq!(latest(&view).await, ["key=1"]);
}

#[tokio::test]
async fn sqlite_is_private_and_for_one_process() {
    let site = Site::sqlite();
    let (store, view) = site.open().await;
    put(&view, "key", "").await;
    let files: Vec<_> = site.folder.path().read_dir().unwrap().map(Result::unwrap).collect();
    assert!(files.iter().any(|file| file.file_name() == "store.db-wal"));
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
    let refusal = Store::open(site.options()).await.err().unwrap().to_string();
    assert!(refusal.contains("store.db is in use by another process"), "{refusal}");
    let file = site.folder.path().join("store.db");
    let elsewhere = Site::sqlite();
    assert!(matches!(
        restore(&file, &elsewhere.location, "", &keys(&[1]), IfUsed::Refuse).await,
        Err(Error::Locked(_))
    ));
    store.close().await;
    assert_eq!(latest(&site.open().await.1).await, ["key="]);
}

#[tokio::test]
async fn a_file_that_is_no_database_is_named_and_left_alone() {
    let site = Site::sqlite();
    let path = site.folder.write("store.db", "notes ".repeat(100));
    let refusal = Store::open(site.options()).await.err().unwrap().to_string();
    assert!(refusal.contains(&path) && refusal.contains("not a database"), "{refusal}");
    assert_eq!(std::fs::read_to_string(path).unwrap(), "notes ".repeat(100));
}
