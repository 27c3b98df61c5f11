//! A connection pool that gives up on silence. sqlx's own pings each connection as it comes back, which costs a
//! round trip per commit and, when the peer has vanished, keeps the connection's slot until TCP notices.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sqlx::query::QueryAs;
use sqlx::{Connection, Database, Executor, FromRow, IntoArguments};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Error;

/// A connection idle for longer is tested first, so that a commit is not sent down a dead one.
const TRUSTED_FOR: Duration = Duration::from_millis(250);

/// Opens a pool's connections.
pub(super) trait Connect<DB: Database>: Send + Sync {
    fn connect(&self) -> BoxFuture<'_, Result<DB::Connection, Error>>;

    /// How long connecting may take, if the user has allowed it more than a statement.
    fn longest_wait(&self) -> Duration {
        Duration::ZERO
    }
}

pub(super) struct Pool<DB: Database> {
    source: Arc<dyn Connect<DB>>,
    idle: Mutex<Vec<(DB::Connection, Instant)>>,
    slots: Semaphore,
    size: u32,
    patience: Duration,
}

/// A connection on loan. Unless it is released it is closed, since it may be in the middle of a statement.
pub(super) struct Lease<'p, DB: Database> {
    pub(super) connection: DB::Connection,
    pool: &'p Pool<DB>,
    _slot: SemaphorePermit<'p>,
}

impl<DB: Database> Pool<DB> {
    pub(super) fn new(source: Arc<dyn Connect<DB>>, size: u32, patience: Duration) -> Self {
        Self { source, idle: Mutex::default(), slots: Semaphore::new(size as usize), size, patience }
    }

    pub(super) async fn acquire(&self) -> Result<Lease<'_, DB>, Error> {
        let lease = async {
            let slot = self.slots.acquire().await.map_err(|_| Error::Closed)?;
            let connection = match self.reuse().await {
                Some(connection) => connection,
                None => self.source.connect().await?,
            };
            Ok(Lease { connection, pool: self, _slot: slot })
        };
        // The margin lets the source give up first, and say which hosts it has tried.
        let limit = self.patience.max(self.source.longest_wait() + Duration::from_millis(50));
        tokio::time::timeout(limit, lease).await.map_err(|_| Error::unavailable(silence(limit)))?
    }

    async fn reuse(&self) -> Option<DB::Connection> {
        let (mut connection, since) = self.idle.lock().pop()?;
        if since.elapsed() > TRUSTED_FOR && within(self.patience / 2, connection.ping()).await.is_err() {
            self.idle.lock().clear();
            return None;
        }
        Some(connection)
    }

    /// Waits for the connections on loan, within reason, and closes all.
    pub(super) async fn close(&self) {
        let _slots = tokio::time::timeout(self.patience, self.slots.acquire_many(self.size)).await;
        self.slots.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        for (connection, _) in idle {
            let _ = within(Duration::from_secs(1), connection.close()).await;
        }
    }
}

impl<DB: Database> Lease<'_, DB> {
    pub(super) fn release(self) {
        self.pool.idle.lock().push((self.connection, Instant::now()));
    }

    /// Runs a statement to its end, which is where an implicit transaction commits. A long answer may take any
    /// time, as long as rows keep coming.
    pub(super) async fn fetch<T>(mut self, query: QueryAs<'_, DB, T, DB::Arguments>) -> sqlx::Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, DB::Row> + Send + Unpin,
        DB::Arguments: IntoArguments<DB>,
        for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    {
        let mut rows = Vec::new();
        let mut stream = query.fetch(&mut self.connection);
        // What broke this connection has probably broken the idle ones.
        while let Some(row) = within(self.pool.patience, stream.try_next())
            .await
            .inspect_err(|_| self.pool.idle.lock().clear())?
        {
            rows.push(row);
        }
        drop(stream);
        self.release();
        Ok(rows)
    }
}

pub(super) async fn within<T>(
    patience: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    tokio::time::timeout(patience, work).await.map_err(|_| silence(patience))?
}

fn silence(length: Duration) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {length:.1?}"))
}

/// Separate pools, so that neither commits nor long reads can keep a barrier waiting.
pub(super) struct Pools<DB: Database> {
    pub(super) write: Pool<DB>,
    pub(super) read: Pool<DB>,
    pub(super) heads: Pool<DB>,
}

impl<DB: Database> Pools<DB> {
    pub(super) async fn close(&self) {
        tokio::join!(self.heads.close(), self.read.close(), self.write.close());
    }
}
