//! Tidying deletes data for good, so these tests check what it spares as well as what it deletes.

use std::pin::pin;

use bcs_mesos::Mesos;
use bcs_model::gateway::CLUSTERS;
use bcs_model::json::ValueExt;
use bcs_store::{Class, Error, Keep, Keyring, Location, Store, Transaction};
use futures_util::poll;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::registry::Timers;

/// Only a broken test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
const NEVER: Duration = Duration::from_hours(24);
const DATA_KEY: &str = "data";

/// A database, on which any number of registries can be opened as replicas would.
struct Site {
    store: Store,
    mesos: Mesos,
    _folder: TempDir,
}

impl Site {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(folder.path().join("store.db"));
        let options = bcs_store::Options::new(location, Keyring::new([("key", [1; 32])]).unwrap());
        let store = Store::open(options).await.unwrap();
        let capacity = Arc::new(bcs_limits::Capacity::new(1 << 30).unwrap());
        Self { mesos: Mesos::new(store.clone(), Default::default(), capacity), store, _folder: folder }
    }

    /// A registry that learns of other replicas' writes only when it asks.
    async fn replica(&self, upkeep_interval: Duration) -> Arc<Registry> {
        let timers = Timers {
            confirm_interval: NEVER,
            confirm_timeout: PATIENCE,
            database_grace: NEVER,
            upkeep_interval,
        };
        Registry::open(
            self.store.clone(),
            self.mesos.clone(),
            Vec::new(),
            bcs_net::Trust::System.client_config(None),
            timers,
        )
        .await
        .unwrap()
    }

    async fn register_with_data(&self, registry: &Registry, name: &str) -> ClusterId {
        create(registry, name, &ClusterSpec::MESOS).await.unwrap();
        let id = registry.confirm().await.unwrap().cluster(name).unwrap().unwrap().id.clone();
        self.put(&id, DATA_KEY, "precious".into()).await;
        id
    }

    /// What a crash leaves if it comes between the deletion of a cluster's record and that of its data.
    async fn unregister(&self, registry: &Registry, id: &ClusterId) {
        let url = ClusterSpec::object_path(&id.name);
        registry.driver().ask(Method::DELETE, &url, None).await.unwrap();
    }

    async fn put(&self, id: &ClusterId, key: &str, body: String) {
        let view = self.store.view(id).await.unwrap();
        let mut transaction = Transaction::new(view.current(), "test");
        transaction.put(key, body.into(), Class { encrypted: false, keep: Keep::Nothing });
        view.commit(transaction).await.unwrap();
    }

    /// Writes a cluster's record without any check, as a later version or a fault might.
    async fn overwrite_record(&self, id: &ClusterId, body: String) {
        let key = format!("/{}/{}/{}", CLUSTERS.group, CLUSTERS.name, id.name);
        assert!(self.store.view(&reserved_id()).await.unwrap().current().get(&key).is_some());
        self.put(&reserved_id(), &key, body).await;
    }

    async fn has_data(&self, id: &ClusterId) -> bool {
        if !self.store.clusters().await.unwrap().contains(id) {
            return false;
        }
        match self.store.view(id).await {
            Ok(view) => view.current().get(DATA_KEY).is_some(),
            Err(Error::Removed) => false,
            Err(error) => panic!("{error}"),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_data_of_unregistered_clusters_is_deleted() {
    let site = Site::new().await;
    let registry = site.replica(NEVER).await;
    let administrator = seed(&registry).await.unwrap();
    let registered = site.register_with_data(&registry, "registered").await;
    let removed = site.register_with_data(&registry, "removed").await;
    site.unregister(&registry, &removed).await;
    let predecessor = site.register_with_data(&registry, "reused").await;
    site.unregister(&registry, &predecessor).await;
    let successor = site.register_with_data(&registry, "reused").await;
    assert!(site.has_data(&removed).await && site.has_data(&predecessor).await);

    tidy(&registry).await.unwrap();

    assert!(!site.has_data(&removed).await);
    assert!(!site.has_data(&predecessor).await);
    assert!(site.has_data(&registered).await);
    assert!(site.has_data(&successor).await);
    // The registry's own cluster has no record either.
    assert!(site.store.clusters().await.unwrap().contains(&reserved_id()));
    assert!(site.store.clusters().await.unwrap().contains(&heartbeats_id()));
    let reopened = site.replica(NEVER).await.records().unwrap();
    assert_eq!(reopened.token(ADMIN).unwrap().metadata.uid, administrator.metadata.uid);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_whose_record_cannot_be_read_keeps_its_data() {
    let site = Site::new().await;
    let registry = site.replica(NEVER).await;
    let later_driver = site.register_with_data(&registry, "later-driver").await;
    let no_uid = site.register_with_data(&registry, "no-uid").await;
    let not_json = site.register_with_data(&registry, "not-json").await;
    let record = async |id: &ClusterId| -> Value {
        registry.driver().ask(Method::GET, &ClusterSpec::object_path(&id.name), None).await.unwrap()
    };

    let mut changed = record(&later_driver).await;
    changed.set_at(&["spec"], json!({"driver": "nomad"}));
    site.overwrite_record(&later_driver, changed.to_string()).await;
    let mut changed = record(&no_uid).await;
    changed.remove_at(&["metadata", "uid"]);
    site.overwrite_record(&no_uid, changed.to_string()).await;
    site.overwrite_record(&not_json, "{\"apiVersion".into()).await;

    tidy(&registry).await.unwrap();

    let records = registry.confirm().await.unwrap();
    for id in [later_driver, no_uid, not_json] {
        assert!(records.cluster(&id.name).unwrap().is_none(), "{} can be read", id.name);
        assert!(site.has_data(&id).await, "{} lost its data", id.name);
    }
}

/// Another replica registers a cluster before the round, and one more each time that the round waits.
#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_that_another_replica_has_just_registered_keeps_its_data() {
    let site = Site::new().await;
    let tidying = site.replica(NEVER).await;
    let other = site.replica(NEVER).await;
    let mut fresh = vec![site.register_with_data(&other, "before").await];
    assert!(tidying.records().unwrap().cluster("before").unwrap().is_none());

    let mut round = pin!(tidy(&tidying));
    let outcome = loop {
        if let std::task::Poll::Ready(outcome) = poll!(&mut round) {
            break outcome;
        }
        let name = format!("during-{}", fresh.len());
        fresh.push(timeout(PATIENCE, site.register_with_data(&other, &name)).await.unwrap());
    };

    outcome.unwrap();
    assert!(fresh.len() > 1, "the round never waited");
    for id in fresh {
        assert!(site.has_data(&id).await, "{} lost its data", id.name);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tidying_is_repeated_in_the_background() {
    let site = Site::new().await;
    let registry = site.replica(Duration::from_millis(10)).await;
    let closing = CancellationToken::new();
    registry.start_following(&closing);

    // The second leftover appears only after a round has dealt with the first, so it takes another round.
    for name in ["first", "second"] {
        let id = site.register_with_data(&registry, name).await;
        site.unregister(&registry, &id).await;
        let deletion = async {
            while site.has_data(&id).await {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(PATIENCE, deletion).await.unwrap();
    }
    closing.cancel();
}
