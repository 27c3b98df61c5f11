use bcs_model::json::ValueExt;
use bcs_model::options::{DeleteOptions, WriteOptions};
use bcs_model::request::Target;
use bcs_model::status::Reason;
use bcs_model::user::User;
use bcs_store::{ClusterId, Keyring, Location, Store};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::*;
use crate::catalog::{Catalog, Compiled};
use crate::memory::ObjectMemory;
use crate::options::Options;
use crate::stored;
use crate::webhook::{Caller, Clients};
use crate::write::{Edit, Input, settle_names};

const NAMESPACE_KEY: &str = "//namespaces/shop";
const DEFINITION_KEY: &str = "/apiextensions.k8s.io/customresourcedefinitions/widgets.example.com";
const WIDGET_KEY: &str = "/example.com/widgets/shop/first";

/// An empty cluster in SQLite. It has no janitor, so it holds only what a test writes.
struct Site {
    cluster: LoadedCluster,
    user: User,
    _store: Store,
    _folder: TempDir,
}

impl Site {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let keys = Keyring::new([("test", [7; 32])]).unwrap();
        let location = Location::Sqlite(folder.path().join("store.db"));
        let store = Store::open(bcs_store::Options::new(location, keys)).await.unwrap();
        let view = store.view(&ClusterId { name: "test".into(), uid: Uuid::new_v4() }).await.unwrap();

        let options = Options::default();
        let clients = Arc::new(Clients::new(options.webhook_addresses.clone()));
        let catalog = Catalog::new(None, Compiled::default(), Caller { view: view.clone(), clients });
        let memory = Arc::new(ObjectMemory::new(u64::MAX));
        let cluster = LoadedCluster::new(view, catalog, Arc::new(options), memory, CancellationToken::new());
        let user = User { name: "alice".into(), ..User::default() };
        Self { cluster, user, _store: store, _folder: folder }
    }

    fn begin(&self) -> Staging<'_> {
        Staging::new(&self.cluster, bcs_store::Author::named("ann"))
    }

    async fn stage(
        &self,
        staging: &mut Staging<'_>,
        target: &Target,
        operation: Operation<'_>,
    ) -> Result<Staged, Status> {
        staging
            .stage(&Request::new(&self.cluster, target, &self.user, WriteOptions::default()), operation)
            .await
    }

    async fn create(
        &self,
        staging: &mut Staging<'_>,
        target: Target,
        object: Value,
    ) -> Result<Staged, Status> {
        self.stage(staging, &target, Operation::Create(&Input::json(&object))).await
    }

    async fn create_namespace(&self, staging: &mut Staging<'_>) -> Staged {
        self.create(staging, collection("", "namespaces"), named("shop")).await.unwrap()
    }

    /// Stages a namespace, an established definition, and an object that needs both. Returns the object.
    async fn create_bundle(&self, staging: &mut Staging<'_>) -> Staged {
        self.create_namespace(staging).await;

        let size = json!({"type": "integer", "default": 3});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"size": size}}});
        let mut definition = named("widgets.example.com");
        definition["spec"] = json!({
            "group": "example.com", "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        let definitions = collection("apiextensions.k8s.io", "customresourcedefinitions");
        self.create(staging, definitions.clone(), definition).await.unwrap();

        let name = Some("widgets.example.com".into());
        let status = Target { name, subresource: Some("status".into()), ..definitions };
        let settle: &Edit = &|definition, transaction| {
            settle_names(&self.cluster, &Default::default(), definition, transaction)
        };
        staging.stage(&Request::internal(&self.cluster, &status), Operation::Edit(settle)).await.unwrap();

        self.create(staging, in_shop("example.com", "widgets"), widget()).await.unwrap()
    }

    fn stored_keys(&self) -> Vec<String> {
        self.cluster.view.current().range("", None).map(|entry| entry.key.to_string()).collect()
    }

    fn stored(&self, key: &str) -> Value {
        stored::decode(self.cluster.view.current().get(key).unwrap()).unwrap()
    }
}

fn collection(group: &str, plural: &str) -> Target {
    Target { group: group.into(), version: "v1".into(), plural: plural.into(), ..Target::default() }
}

fn in_shop(group: &str, plural: &str) -> Target {
    Target { namespace: Some("shop".into()), ..collection(group, plural) }
}

fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

fn widget() -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "first"}})
}

fn refusal(staged: Result<Staged, Status>) -> Status {
    staged.err().expect("the write is refused")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_namespace_a_definition_and_its_object_commit_together() {
    let site = Site::new().await;
    let mut staging = site.begin();
    let staged = site.create_bundle(&mut staging).await;
    assert!(site.stored_keys().is_empty());

    let written = staging.commit().await.unwrap().answer(staged);
    assert_eq!(site.stored_keys(), [NAMESPACE_KEY, DEFINITION_KEY, WIDGET_KEY]);
    let widget = site.stored(WIDGET_KEY);
    assert_eq!(widget["size"], 3);
    assert_eq!(widget["metadata"]["resourceVersion"], written.revision.unwrap().to_string());
    assert_eq!(site.stored(DEFINITION_KEY)["status"]["acceptedNames"]["kind"], "Widget");
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_that_are_staged_and_dropped_leave_nothing() {
    let site = Site::new().await;
    let revision = site.cluster.view.current().revision();
    let mut staging = site.begin();
    site.create_bundle(&mut staging).await;
    drop(staging);

    let mut staging = site.begin();
    let no_kind = refusal(site.create(&mut staging, in_shop("example.com", "widgets"), widget()).await);
    assert_eq!(no_kind.message, Status::no_such_path().message);
    let no_namespace = refusal(site.create(&mut staging, in_shop("", "configmaps"), named("a")).await);
    assert_eq!(no_namespace.message, r#"namespaces "shop" not found"#);
    staging.commit().await.unwrap();
    assert!(site.stored_keys().is_empty());
    assert_eq!(site.cluster.view.current().revision(), revision);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_is_refused_for_what_was_staged_before_it_and_leaves_that_staged() {
    let site = Site::new().await;
    let mut staging = site.begin();
    site.create_namespace(&mut staging).await;
    let services = || in_shop("", "services");
    let service = |name| json!({"metadata": {"name": name}, "spec": {"clusterIP": "10.96.0.9", "ports": [{"port": 80}]}});
    site.create(&mut staging, services(), service("a")).await.unwrap();

    let same_name = refusal(site.create(&mut staging, services(), service("a")).await);
    assert_eq!(same_name.reason, Reason::AlreadyExists);
    let same_address = refusal(site.create(&mut staging, services(), service("b")).await);
    assert!(same_address.message.ends_with("already allocated"), "{same_address}");

    let shop = Target { name: Some("shop".into()), ..collection("", "namespaces") };
    site.stage(&mut staging, &shop, Operation::Delete(&DeleteOptions::default())).await.unwrap();
    let too_late = refusal(site.create(&mut staging, in_shop("", "configmaps"), named("a")).await);
    assert!(too_late.message.ends_with("because it is being terminated"), "{too_late}");

    staging.commit().await.unwrap();
    assert_eq!(site.stored_keys(), [NAMESPACE_KEY, "//services/shop/a", "held/addresses/10.96.0.9"]);
    assert!(site.stored(NAMESPACE_KEY).is_terminating());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_staged_webhook_applies_to_the_writes_that_follow_it() {
    let site = Site::new().await;
    let mut staging = site.begin();
    site.create_namespace(&mut staging).await;

    // The webhook's Service does not exist, so a write that it matches fails without any call being made.
    let mut configuration = named("guard");
    configuration["webhooks"] = json!([{
        "name": "guard.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "shop", "name": "absent"}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    }]);
    let configurations = collection("admissionregistration.k8s.io", "validatingwebhookconfigurations");
    site.create(&mut staging, configurations, configuration).await.unwrap();
    let refused = refusal(site.create(&mut staging, in_shop("", "configmaps"), named("a")).await);
    assert!(refused.message.contains(r#"failed calling webhook "guard.example.com""#), "{refused}");

    // Another transaction is not affected.
    let mut other = site.begin();
    site.create_namespace(&mut other).await;
    site.create(&mut other, in_shop("", "configmaps"), named("a")).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conflict_over_one_write_commits_none() {
    let site = Site::new().await;
    let mut staging = site.begin();
    site.create_bundle(&mut staging).await;

    let mut rival = site.begin();
    site.create_namespace(&mut rival).await;
    rival.commit().await.unwrap();

    assert!(matches!(staging.commit().await, Err(Error::Conflict)));
    assert_eq!(site.stored_keys(), [NAMESPACE_KEY]);
}
