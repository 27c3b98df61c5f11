//! A connection pool in which every wait has a timeout.
//!
//! sqlx's own pool pings each connection when it is returned. That costs a round trip per commit, and if the server
//! has vanished, the ping keeps the connection's slot until TCP notices.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bcs_limits::{Limit, Permit, Resource};
use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sqlx::query::QueryAs;
use sqlx::{Connection, Database, Executor, FromRow, IntoArguments};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Error;

/// A connection idle for longer is tested first, so that a commit is not sent down a dead one.
const PING_AFTER_IDLE: Duration = Duration::from_millis(250);

/// How long a statement may run on after its connection was closed. Postgres looks for that every 100 ms.
const ABANDONED_STATEMENT_ENDS: Duration = Duration::from_millis(250);

/// How many connections read history. Two can serve one party, and one is then left for the others.
const QUERY_CONNECTIONS: u32 = 3;
/// How many connections load clusters.
pub(super) const LOAD_CONNECTIONS: u32 = 2;

/// Opens a pool's connections.
pub(super) trait Connect<DB: Database>: Send + Sync {
    fn connect(&self) -> BoxFuture<'_, Result<DB::Connection, Error>>;

    /// How long [`Connect::connect`] may take, if it has a limit of its own.
    fn connect_timeout(&self) -> Option<Duration> {
        None
    }
}

pub(super) struct Pool<DB: Database> {
    source: Arc<dyn Connect<DB>>,
    idle: Mutex<Vec<(DB::Connection, Instant)>>,
    slots: Semaphore,
    size: u32,
    timeout: Duration,
    /// The fair queue for the connections, in a pool whose statements callers can ask for at will.
    pub(super) turns: Option<Limit>,
}

/// A connection that was taken from a pool. Call [`PooledConnection::release`] to return it. If it is only dropped
/// it is closed, because it may be in the middle of a statement.
pub(super) struct PooledConnection<'p, DB: Database> {
    pub(super) connection: DB::Connection,
    pool: &'p Pool<DB>,
    _slot: SemaphorePermit<'p>,
    turn: TurnUntilStatementEnds,
}

/// Keeps a caller's turn for a while after they have left in the middle of a statement. The server would otherwise
/// have more connections than the pool, if callers came and went faster than it ended their statements.
struct TurnUntilStatementEnds(Option<Permit>);

impl Drop for TurnUntilStatementEnds {
    fn drop(&mut self) {
        if let Some(turn) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                tokio::time::sleep(ABANDONED_STATEMENT_ENDS).await;
                drop(turn);
            });
        }
    }
}

impl<DB: Database> Pool<DB> {
    pub(super) fn new(source: Arc<dyn Connect<DB>>, size: u32, timeout: Duration) -> Self {
        Self {
            source,
            idle: Mutex::default(),
            slots: Semaphore::new(size as usize),
            size,
            timeout,
            turns: None,
        }
    }

    /// The pool [`Pools::queries`].
    pub(super) fn for_queries(source: Arc<dyn Connect<DB>>, timeout: Duration) -> Self {
        let turns = Some(Limit::new(Resource::Database, QUERY_CONNECTIONS.into()));
        Self { turns, ..Self::new(source, QUERY_CONNECTIONS, timeout) }
    }

    pub(super) async fn acquire(&self) -> Result<PooledConnection<'_, DB>, Error> {
        // A wait for other callers says nothing about the database, so the pool's timeout does not cover it.
        let turn = match &self.turns {
            Some(turns) => Some(bcs_limits::acquire(turns).await?),
            None => None,
        };
        let acquire = async {
            let slot = self.slots.acquire().await.map_err(|_| Error::Closed)?;
            let connection = match self.reuse().await {
                Some(connection) => connection,
                None => self.source.connect().await?,
            };
            Ok(PooledConnection { connection, pool: self, _slot: slot, turn: TurnUntilStatementEnds(turn) })
        };
        let mut limit = self.timeout;
        if let Some(connect_timeout) = self.source.connect_timeout() {
            // The margin lets the source time out first, since its error names the hosts that it has tried.
            limit = limit.max(connect_timeout + Duration::from_millis(50));
        }
        tokio::time::timeout(limit, acquire).await.map_err(|_| Error::unavailable(timed_out(limit)))?
    }

    /// Takes an idle connection. If that one is dead the others probably are too, so they are all dropped.
    async fn reuse(&self) -> Option<DB::Connection> {
        let (mut connection, since) = self.idle.lock().pop()?;
        if since.elapsed() > PING_AFTER_IDLE
            && with_timeout(self.timeout / 2, connection.ping()).await.is_err()
        {
            self.idle.lock().clear();
            return None;
        }
        Some(connection)
    }

    /// Waits up to the timeout for the connections that are in use, and then closes the idle ones.
    pub(super) async fn close(&self) {
        let _slots = tokio::time::timeout(self.timeout, self.slots.acquire_many(self.size)).await;
        self.slots.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        for (connection, _) in idle {
            let _ = with_timeout(Duration::from_secs(1), connection.close()).await;
        }
    }
}

impl<DB: Database> PooledConnection<'_, DB> {
    pub(super) fn release(mut self) {
        self.pool.idle.lock().push((self.connection, Instant::now()));
        self.turn.0 = None;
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
        loop {
            match with_timeout(self.pool.timeout, stream.try_next()).await {
                Ok(Some(row)) => rows.push(row),
                Ok(None) => break,
                Err(error) => {
                    // What broke this connection has probably broken the idle ones too.
                    self.pool.idle.lock().clear();
                    return Err(error);
                }
            }
        }
        drop(stream);
        self.release();
        Ok(rows)
    }
}

pub(super) async fn with_timeout<T>(
    timeout: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    tokio::time::timeout(timeout, work).await.map_err(|_| timed_out(timeout))?
}

fn timed_out(length: Duration) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {length:.1?}"))
}

/// Separate pools, so that commits, barriers and views that catch up never wait for history or for a load.
pub(super) struct Pools<DB: Database> {
    pub(super) write: Pool<DB>,
    /// For barriers and the poll.
    pub(super) heads: Pool<DB>,
    /// For views that read other replicas' changes.
    pub(super) follow: Pool<DB>,
    /// For loads, and for watches that are far behind.
    pub(super) load: Pool<DB>,
    /// For history, for lists of earlier revisions, and for the reads of compaction.
    pub(super) queries: Pool<DB>,
}

impl<DB: Database> Pools<DB> {
    pub(super) async fn close(&self) {
        let pools = [&self.write, &self.heads, &self.follow, &self.load, &self.queries];
        futures_util::future::join_all(pools.map(Pool::close)).await;
    }
}
