use std::sync::Arc;

use bcs_limits::{Limit, Usage};
use tokio_util::sync::CancellationToken;

use crate::view::{self, Replica};
use crate::{ClusterId, Error, Log, Options, Statistics, View, WriteObstacle, compaction};

/// One replica's handle on the database. Clones share everything. Call [`Store::close`] before the process ends.
#[derive(Clone)]
pub struct Store {
    replica: Arc<Replica>,
    /// Ends the background tasks.
    closed: CancellationToken,
}

impl Store {
    /// Connects, migrates, and starts following and compacting the log.
    pub async fn open(options: Options) -> Result<Self, Error> {
        let replica = Arc::new(Replica::open(options).await?);
        let closed = CancellationToken::new();

        // The tasks hold weak references, so they also end when the store is dropped without being closed.
        if let Some(interval) = replica.options.compaction_interval {
            let compact = compaction::run(Arc::downgrade(&replica), interval);
            tokio::spawn(closed.clone().run_until_cancelled_owned(compact));
        }
        if replica.database.is_shared() {
            let poll = view::poll(Arc::downgrade(&replica));
            tokio::spawn(closed.clone().run_until_cancelled_owned(poll));
        }
        Ok(Self { replica, closed })
    }

    /// Ties the database to a keys folder on first use, and refuses any other afterwards.
    /// The fingerprint should outlast rotations, and is stored in the clear.
    pub async fn bind_keys(&self, fingerprint: &str) -> Result<(), Error> {
        self.replica.database.bind_keys(fingerprint).await
    }

    /// A cluster's view, which lives as long as any handle or watch on it. Creates the cluster on first use.
    pub async fn view(&self, id: &ClusterId) -> Result<View, Error> {
        let view = self.replica.view(id);
        view.ensure_loaded().await?;
        Ok(view)
    }

    /// A cluster's log, for reads that need no view.
    pub fn log(&self, id: &ClusterId) -> Log {
        Log { replica: self.replica.clone(), cluster: id.uid }
    }

    /// Whether other processes may use the database at the same time.
    pub fn is_shared(&self) -> bool {
        self.replica.database.is_shared()
    }

    /// Removes a cluster, even one never used, with its history. Its uid answers [`Error::Removed`] from then on.
    pub async fn remove_cluster(&self, id: &ClusterId) -> Result<(), Error> {
        let replica = self.replica.clone();
        let id = id.clone();
        // This runs in a task of its own. Otherwise a cancelled caller could leave the row marked as removed
        // while this replica's view goes on serving.
        let removal = tokio::spawn(async move {
            replica.database.mark_removed(&id).await?;
            replica.refresh(id.uid).await?;
            replica.database.purge(id.uid).await
        });
        removal.await.map_err(Error::unavailable)?
    }

    /// The clusters that have been used and not removed.
    pub async fn clusters(&self) -> Result<Vec<ClusterId>, Error> {
        self.replica.database.clusters().await
    }

    /// What keeps the database from taking writes, if anything.
    ///
    /// This asks the database whether it is read-only. A full disk shows only when a commit fails, and is reported
    /// from then until a commit succeeds.
    pub async fn write_obstacle(&self) -> Result<Option<WriteObstacle>, Error> {
        self.replica.database.write_obstacle().await
    }

    /// Returns the space that compaction has freed in a SQLite file to the file system. This needs room for a
    /// copy of the remaining data. On Postgres it does nothing, because autovacuum frees the space.
    pub async fn shrink(&self) -> Result<(), Error> {
        self.replica.database.shrink().await
    }

    /// Runs a round of compaction now.
    pub async fn compact(&self) -> Result<(), Error> {
        compaction::round(&self.replica).await
    }

    /// To be run after a restore: moves every cluster past any revision that a client may have seen, so that
    /// every client lists again.
    pub async fn raise_revisions(&self) -> Result<(), Error> {
        self.replica.database.raise_all().await?;
        for view in self.replica.open_views() {
            self.replica.refresh(view.id().uid).await?;
        }
        Ok(())
    }

    /// Rewrites every body that is encrypted under another key than the active one, history included, and
    /// returns how many. It can be interrupted, and run while replicas serve.
    pub async fn reencrypt(&self) -> Result<u64, Error> {
        self.replica.database.reencrypt().await
    }

    /// Figures for metrics. Does no I/O.
    pub fn statistics(&self) -> Statistics {
        let mut statistics = *self.replica.statistics.lock();
        for view in self.replica.open_views() {
            let watchers = view.watcher_statistics();
            statistics.views += 1;
            statistics.watchers += watchers.count;
            statistics.watch_lag = statistics.watch_lag.max(watchers.longest_lag);
        }
        statistics
    }

    /// How much of the connections for history is in use. Does no I/O.
    pub fn connection_usage(&self) -> Option<Usage> {
        self.replica.database.query_turns().map(Limit::usage)
    }

    /// Lets the commits under way finish, ends the watches and disconnects from the database.
    pub async fn close(&self) {
        self.closed.cancel();
        self.replica.database.close().await;
        for view in self.replica.open_views() {
            view.close();
        }
    }
}
