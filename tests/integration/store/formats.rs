//! Databases and backups in other formats than the current one. `released_data.rs` has those of real releases.

use bcs_store::{IfUsed, Operation, backup, restore};

use super::*;

on_both!(
    a_database_of_format_1_opens_whole,
    a_backup_before_the_upgrade_stays_in_format_1_and_restores_whole,
    a_backup_of_format_1_restores_whole,
    a_backup_of_a_later_format_is_refused,
);

/// Applies the first migration alone, and stores a key with two versions and a deleted one.
async fn fill_in_format_1(site: &Site) {
    let uid = site.cluster.uid.simple().to_string();
    let blob = |hex: &str| match site.location {
        Location::Postgres(_) => format!("decode('{hex}', 'hex')"),
        Location::Sqlite(_) => format!("x'{hex}'"),
    };
    match &site.location {
        Location::Postgres(url) => {
            let mut connection = PgConnection::connect(url).await.unwrap();
            sqlx::migrate!("../migrations/postgres").run_to(1, &mut connection).await.unwrap();
        }
        Location::Sqlite(path) => {
            let mut connection =
                SqliteConnection::connect(&format!("{}?mode=rwc", path.display())).await.unwrap();
            sqlx::migrate!("../migrations/sqlite").run_to(1, &mut connection).await.unwrap();
            connection.close().await.unwrap();
        }
    }
    assert_eq!(site.sql("SELECT version FROM _sqlx_migrations").await, [1]);
    let uid = blob(&uid);
    let now = jiff::Timestamp::now().as_microsecond();
    site.sql(&format!(
        "INSERT INTO clusters (uid, name, revision, token, floor, floor_token, swept, expired)
        VALUES ({uid}, 'test', 5, 7, 1, 7, 1, 1)"
    ))
    .await;
    for (revision, key, version, operation, body) in
        [(2, "live", 1, 0, "31"), (3, "live", 2, 1, "32"), (4, "gone", 1, 0, "33"), (5, "gone", 2, 2, "33")]
    {
        let body = blob(body);
        site.sql(&format!(
            "INSERT INTO log (revision, version, token, written_at, operation, retention, cluster, key, author, body)
            VALUES ({revision}, {version}, 7, {now}, {operation}, 1, {uid}, '{key}', 'ann', {body})"
        ))
        .await;
    }
    site.sql(&format!("INSERT INTO live (revision, cluster, key) VALUES (3, {uid}, 'live')")).await;
}

async fn assert_whole(site: &Site) {
    let (store, view) = site.open().await;
    assert_eq!(site.sql("SELECT max(version) FROM _sqlx_migrations").await, [4]);
    assert_eq!(latest(&view).await, ["live=2"]);
    let logged = site.sql("SELECT CAST(sum(length(body)) AS bigint) FROM log").await;
    assert_eq!([view.logged_bytes() as i64], *logged);
    put(&view, "live", "3").await;
    site.age(Duration::from_hours(1)).await;
    store.compact().await.unwrap();
    assert_eq!(versions(&view, "live").await, ["1", "2", "3"]);
    let deleted = view.deleted("", 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(deleted.iter().map(|last| (&*last.key, last.operation))),
        [("gone", Operation::Delete)]
    );
}

async fn a_database_of_format_1_opens_whole(site: Site) {
    fill_in_format_1(&site).await;
    assert_whole(&site).await;
}

/// The backup before an upgrade may be taken with the new program, and the earlier one must be able to restore it.
async fn a_backup_before_the_upgrade_stays_in_format_1_and_restores_whole(site: Site) {
    fill_in_format_1(&site).await;
    let saved = Site::sqlite();
    let file = saved.folder.path().join("store.db");
    backup(&site.location, &file).await.unwrap();
    assert_eq!(site.sql("SELECT version FROM _sqlx_migrations").await, [1]);

    restore(&file, &site.location, "ours", &keys(&[1]), IfUsed::Replace).await.unwrap();
    assert_whole(&site).await;
    assert_eq!(saved.sql("SELECT version FROM _sqlx_migrations").await, [1]);
}

async fn a_backup_of_a_later_format_is_refused(site: Site) {
    let later = Site::sqlite();
    later.open().await.0.close().await;
    later.sql("UPDATE _sqlx_migrations SET version = 999 WHERE version = 1").await;
    later.sql("ALTER TABLE meta DROP COLUMN keys_fingerprint").await;
    let (store, view) = site.open().await;
    put(&view, "kept", "1").await;
    store.close().await;

    let file = later.folder.path().join("store.db");
    let refusal = restore(&file, &site.location, "ours", &keys(&[1]), IfUsed::Replace).await.unwrap_err();
    assert!(
        refusal.to_string().contains("store.db: a newer release has written it in format 999"),
        "{refusal}"
    );
    assert_eq!(latest(&site.open().await.1).await, ["kept=1"]);
}

async fn a_backup_of_format_1_restores_whole(site: Site) {
    // A backup is a SQLite store.
    let old = Site { cluster: site.cluster.clone(), ..Site::sqlite() };
    fill_in_format_1(&old).await;
    let file = old.folder.path().join("store.db");
    restore(&file, &site.location, "ours", &keys(&[1]), IfUsed::Refuse).await.unwrap();
    assert_whole(&site).await;
}
