//! The store as a library, without a gateway.

/// Runs each `async fn(Site)` on both databases.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Site::sqlite()).await;
            })*
        }
        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs Postgres"]
            async fn $test() {
                super::$test(super::Site::postgres().await).await;
            })*
        }
    };
}

mod commits;
mod compaction;
mod deletions;
mod formats;
mod keeping;
mod sizes;
mod traps;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use bcs_store::{
    Change, Class, ClusterId, Error, Freshness, Keep, Keyring, Location, Options, Revision, Snapshot, Store,
    Transaction, Version, View, Watch,
};
use bcs_tests::{Database, PATIENCE, Scratch};
use bytes::Bytes;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use uuid::Uuid;

const PLAIN: Class = Class { encrypted: false, keep: Keep::Version };
const SECRET: Class = Class { encrypted: true, keep: Keep::Nothing };
const NEVER: Duration = Duration::from_hours(24);

/// An empty database, and a cluster to use in it.
struct Site {
    location: Location,
    cluster: ClusterId,
    folder: Scratch,
}

impl Site {
    fn sqlite() -> Self {
        let folder = Scratch::default();
        Self { location: Location::Sqlite(folder.path().join("store.db")), cluster: cluster("test"), folder }
    }

    async fn postgres() -> Self {
        Self::on(&Database::fresh().await)
    }

    fn on(database: &Database) -> Self {
        Self { location: Location::Postgres(database.url.clone()), ..Self::sqlite() }
    }

    /// Nothing happens in the background, and a busy machine is not taken for a dead database.
    fn options(&self) -> Options {
        let defaults = Options::new(self.location.clone(), keys(&[1]));
        Options { poll_interval: NEVER, compaction_interval: None, timeout: PATIENCE, ..defaults }
    }

    async fn open(&self) -> (Store, View) {
        self.open_with(|_| {}).await
    }

    async fn open_with(&self, adjust: impl FnOnce(&mut Options)) -> (Store, View) {
        let mut options = self.options();
        adjust(&mut options);
        let store = Store::open(options).await.unwrap();
        let view = store.view(&self.cluster).await.unwrap();
        (store, view)
    }

    /// A replica that reaches the database by another way.
    async fn open_through(&self, database: &Database) -> (Store, View) {
        self.open_with(|options| options.location = Location::Postgres(database.url.clone())).await
    }

    /// Runs SQL behind the store's back, and returns the numbers in the first column.
    async fn sql(&self, sql: &str) -> Vec<i64> {
        let sql = AssertSqlSafe(sql);
        match &self.location {
            Location::Postgres(url) => {
                sqlx::query_scalar(sql).fetch_all(&mut PgConnection::connect(url).await.unwrap()).await
            }
            Location::Sqlite(path) => {
                let mut connection = SqliteConnection::connect(path.to_str().unwrap()).await.unwrap();
                let rows = sqlx::query_scalar(sql).fetch_all(&mut connection).await;
                connection.close().await.and(rows)
            }
        }
        .unwrap()
    }

    async fn log_rows(&self) -> i64 {
        self.sql("SELECT count(*) FROM log").await[0]
    }

    /// Makes all that was written so far older.
    async fn age(&self, by: Duration) {
        self.sql(&format!("UPDATE log SET written_at = written_at - {}", by.as_micros())).await;
    }
}

fn cluster(name: &str) -> ClusterId {
    ClusterId { uid: Uuid::new_v4(), name: name.into() }
}

fn keys(ids: &[u8]) -> Keyring {
    Keyring::new(ids.iter().map(|&id| (id, [id; 32]))).unwrap()
}

fn begin(view: &View) -> Transaction {
    Transaction::new(view.current(), "tester")
}

fn bytes(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

fn text(body: &Bytes) -> String {
    String::from_utf8_lossy(body).into_owned()
}

fn putting(view: &View, key: &str, body: &str) -> Transaction {
    let mut transaction = begin(view);
    transaction.put(key, bytes(body), PLAIN);
    transaction
}

async fn put(view: &View, key: &str, body: &str) -> Revision {
    view.commit(putting(view, key, body)).await.unwrap()
}

async fn put_as(view: &View, key: &str, body: &str, class: Class) -> Revision {
    let mut transaction = begin(view);
    transaction.put(key, bytes(body), class);
    view.commit(transaction).await.unwrap()
}

async fn delete(view: &View, key: &str, class: Class) -> Revision {
    let mut transaction = begin(view);
    transaction.delete(key, bytes("last"), class);
    view.commit(transaction).await.unwrap()
}

/// Adds one to a number, recomputing after each lost race.
async fn increment(view: &View, key: &str) -> Revision {
    let _turn = view.turn(key).await;
    loop {
        let mut transaction = begin(view);
        let count: u32 = transaction.get(key).map_or(0, |entry| text(&entry.body).parse().unwrap());
        transaction.put(key, bytes(&(count + 1).to_string()), PLAIN);
        match view.commit(transaction).await {
            Err(Error::Conflict) => {}
            outcome => return outcome.unwrap(),
        }
    }
}

/// As `key=body`, in order.
fn contents(snapshot: &Snapshot) -> Vec<String> {
    snapshot.range("", None).map(|entry| format!("{}={}", entry.key, text(&entry.body))).collect()
}

async fn latest(view: &View) -> Vec<String> {
    contents(&view.snapshot(Freshness::Latest).await.unwrap())
}

/// The bodies of versions, in their order.
async fn bodies(view: &View, versions: Result<Vec<Version>, Error>) -> Vec<String> {
    let mut unread = view.bodies(versions.unwrap());
    let mut bodies = Vec::new();
    while let Some((_, entry)) = unread.next().await.unwrap() {
        bodies.push(text(&entry.body));
    }
    bodies
}

/// The bodies that a key has held, oldest first.
async fn versions(view: &View, key: &str) -> Vec<String> {
    bodies(view, view.history(key).await).await
}

async fn next(watch: &mut Watch) -> Result<Vec<Arc<Change>>, Error> {
    tokio::time::timeout(PATIENCE, watch.next()).await.expect("the watch stayed silent")
}

async fn take(watch: &mut Watch, count: usize) -> Vec<Arc<Change>> {
    let mut changes = Vec::new();
    while changes.len() < count {
        changes.extend(next(watch).await.unwrap());
    }
    assert_eq!(changes.len(), count);
    changes
}

#[track_caller]
fn assert_expired<T>(outcome: Result<T, Error>) {
    let error = outcome.err();
    assert!(matches!(error, Some(Error::Expired { .. })), "{error:?}");
}
