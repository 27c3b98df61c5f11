//! How far back a caller may read, erasing what nobody should, and what a refusal says.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, eventually};
use serde_json::{Value, json};

use crate::widgets::{DEFINITION, WIDGETS, at, gone, widget, with_widgets};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const MAP: &str = "/api/v1/namespaces/default/configmaps/settings";
const OWN: &str = "/apis/gateway.bcs.io/v1";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

/// Writes the one ConfigMap, and returns its revision.
async fn set(api: &Api, value: &str) -> String {
    let map = json!({"metadata": {"name": "settings"}, "data": {"password": value}});
    let mut answer = api.put(MAP, &map).await;
    if answer.code == 404 {
        answer = api.post(MAPS, &map).await;
    }
    answer.ok().str_at(&["metadata", "resourceVersion"]).to_owned()
}

/// The values that a caller finds in its history.
async fn seen(caller: &Api) -> String {
    let history = caller.get(&format!("/history{MAP}")).await.ok();
    let values = history.items_at(&["items"]).iter().map(|item| item.str_at(&["object", "data", "password"]));
    Vec::from_iter(values).join(" ")
}

async fn grant(gateway: &Gateway, name: &str, mut spec: Value) {
    spec.make_object().entry("role").or_insert("viewer".into());
    gateway.create("Grant", name, spec).await.ok();
}

async fn user(gateway: &Gateway, name: &str, groups: &[&str]) -> Api {
    gateway.user(name, groups).await.under("/clusters/local")
}

async fn edit(gateway: &Gateway, path: &str, patch: Value) {
    gateway.api.merge(&format!("{OWN}/{path}"), &patch).await.ok();
}

async fn a_right_reaches_back_to_its_beginning(gateway: Gateway) {
    let api = gateway.cluster("local");
    gateway.add_mesos("other").await;
    let on_local = |user: &str| json!({"user": user, "cluster": "local"});
    let in_namespace = |user, namespace| json!({"user": user, "cluster": "local", "namespaces": [namespace]});
    for (name, spec) in [
        ("twice", in_namespace("twice", "default")),
        ("elsewhere", in_namespace("elsewhere", "kube-system")),
        ("widened", in_namespace("widened", "kube-system")),
        ("extended", in_namespace("extended", "default")),
        ("renamed", on_local("former")),
        ("moved", json!({"user": "moved", "cluster": "other"})),
        ("paused", on_local("paused")),
        ("regranted", on_local("regranted")),
        ("old-team", json!({"group": "old-team", "cluster": "local"})),
    ] {
        grant(&gateway, name, spec).await;
    }
    let veteran = user(&gateway, "veteran", &["old-team"]).await;
    let founder = user(&gateway, "founder", &["new-team"]).await;
    edit(&gateway, "grants/paused", json!({"spec": {"cluster": "other"}})).await;
    gateway.api.delete(&format!("{OWN}/grants/regranted")).await.ok();
    set(&api, "removed").await;
    set(&api, "then").await;

    for name in ["new", "twice", "elsewhere"] {
        grant(&gateway, &format!("{name}-again"), on_local(name)).await;
    }
    grant(&gateway, "regranted", on_local("regranted")).await;
    grant(&gateway, "new-team", json!({"group": "new-team", "cluster": "local"})).await;
    grant(&gateway, "boss", json!({"user": "boss", "cluster": "local", "role": "admin"})).await;
    let tenant = json!({"user": "tenant", "cluster": "local", "role": "admin", "namespaces": ["default"]});
    grant(&gateway, "tenant", tenant).await;
    edit(&gateway, "grants/widened", json!({"spec": {"namespaces": ["kube-system", "default"]}})).await;
    edit(&gateway, "grants/extended", json!({"spec": {"namespaces": null, "role": "editor"}})).await;
    edit(&gateway, "grants/renamed", json!({"spec": {"user": "renamed"}})).await;
    for name in ["moved", "paused"] {
        edit(&gateway, &format!("grants/{name}"), json!({"spec": {"cluster": "local"}})).await;
    }
    let recruit = user(&gateway, "recruit", &["old-team"]).await;
    set(&api, "now").await;

    for name in ["new", "elsewhere", "widened", "renamed", "moved", "paused", "regranted", "tenant"] {
        assert_eq!(seen(&user(&gateway, name, &[]).await).await, "then now", "{name}");
    }
    assert_eq!([seen(&recruit).await, seen(&founder).await], ["then now"; 2]);
    for name in ["twice", "extended", "boss"] {
        assert_eq!(seen(&user(&gateway, name, &[]).await).await, "removed then now", "{name}");
    }
    assert_eq!([seen(&veteran).await, seen(&api).await], ["removed then now"; 2]);
}

#[tokio::test]
async fn a_grant_reaches_back_to_its_beginning_on_sqlite() {
    a_right_reaches_back_to_its_beginning(Gateway::start().await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_grant_reaches_back_to_its_beginning_on_postgres() {
    a_right_reaches_back_to_its_beginning(Gateway::on_postgres().await).await;
}

#[tokio::test]
async fn a_fleet_grant_reaches_back_to_when_the_cluster_joined() {
    let gateway = Gateway::start().await;
    let api = gateway.cluster("local");
    let label =
        async |labels| edit(&gateway, "clusters/local", json!({"metadata": {"labels": labels}})).await;
    label(json!({"zone": "a"})).await;
    for (name, labels) in [("by-selector", json!({"zone": "b"})), ("by-label", json!({"tier": "gold"}))] {
        gateway.create("Fleet", name, json!({"selector": {"matchLabels": labels}})).await.ok();
    }
    for name in ["by-selector", "by-label", "all"] {
        grant(&gateway, name, json!({"user": name, "fleet": name})).await;
    }
    set(&api, "1").await;
    set(&api, "2").await;
    edit(&gateway, "fleets/by-selector", json!({"spec": {"selector": {"matchLabels": {"zone": "a"}}}})).await;
    set(&api, "3").await;
    assert_eq!(seen(&user(&gateway, "by-selector", &[]).await).await, "2 3");
    label(json!({"tier": "gold"})).await;
    set(&api, "4").await;
    assert_eq!(seen(&user(&gateway, "by-label", &[]).await).await, "3 4");
    assert_eq!(seen(&user(&gateway, "all", &[]).await).await, "1 2 3 4");
}

#[tokio::test]
async fn a_service_account_reaches_back_to_its_binding_its_role_and_itself() {
    let gateway = Gateway::start().await;
    let api = gateway.cluster("local");
    let accounts = "/api/v1/namespaces/default/serviceaccounts";
    let rules = |resource| json!([{"verbs": ["get", "watch"], "apiGroups": [""], "resources": [resource]}]);
    let subjects = |names: &[&str]| {
        Value::from_iter(
            names.iter().map(|name| json!({"kind": "ServiceAccount", "name": name, "namespace": "default"})),
        )
    };
    let bind = async |name: &str, role: &str, names: &[&str]| {
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
        let binding = json!({"metadata": {"name": name}, "roleRef": role, "subjects": subjects(names)});
        api.post(&format!("{RBAC}/namespaces/default/rolebindings"), &binding).await.ok();
    };
    for (name, resource) in [("maps", "configmaps"), ("pods", "pods")] {
        let role = json!({"metadata": {"name": name}, "rules": rules(resource)});
        api.post(&format!("{RBAC}/clusterroles"), &role).await.ok();
    }
    for name in ["old", "bound", "added", "by-role"] {
        api.post(accounts, &json!({"metadata": {"name": name}})).await.ok();
    }
    bind("maps", "maps", &["old", "young"]).await;
    bind("pods", "pods", &["by-role"]).await;
    let first = set(&api, "removed").await;
    set(&api, "then").await;

    bind("later", "maps", &["old", "bound"]).await;
    let more = json!({"subjects": subjects(&["old", "young", "added"])});
    api.merge(&format!("{RBAC}/namespaces/default/rolebindings/maps"), &more).await.ok();
    api.merge(&format!("{RBAC}/clusterroles/pods"), &json!({"rules": rules("configmaps")})).await.ok();
    api.post(accounts, &json!({"metadata": {"name": "young"}})).await.ok();
    set(&api, "now").await;

    let before_first = first.parse::<u64>().unwrap() - 1;
    for name in ["old", "bound", "added", "by-role", "young"] {
        let token = api.post(&format!("{accounts}/{name}/token"), &json!({"spec": {}})).await.ok();
        let account = api.with_token(token.str_at(&["status", "token"]));
        let event =
            account.watch(&format!("{MAPS}?watch=1&resourceVersion={before_first}")).await.event().await;
        let expected = if name == "old" { ("removed then now", "ADDED") } else { ("then now", "ERROR") };
        assert_eq!((&*seen(&account).await, event.str_at(&["type"])), expected, "{name}");
        account.delete(&format!("/history{MAP}")).await.expect(403);
    }
}

#[tokio::test]
async fn what_was_deleted_before_a_right_is_in_no_list_and_no_rollback() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let definition = api.get(DEFINITION).await.ok();
    api.post(WIDGETS, &widget("early", 1)).await.ok();
    api.post(WIDGETS, &widget("changed", 1)).await.ok();
    api.merge(&at("changed"), &json!({"spec": {"size": 2}})).await.ok();
    let mut held = widget("held", 1);
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    api.post(WIDGETS, &held).await.ok();
    for name in ["early", "held"] {
        api.delete(&at(name)).await.ok();
    }
    api.merge(&at("held"), &json!({"spec": {"size": 2}})).await.ok();

    let ann = gateway.user_with_role("ann", "editor", "local").await;
    let refusal = client.run(&format!("rollback -t widget -n changed --token {}", ann.token)).await.failed();
    assert!(refusal.contains("since your right to read it began"), "{refusal}");
    client.run(&format!("rollback -t widget -n early --token {}", ann.token)).await.failed();
    api.merge(&at("held"), &json!({"metadata": {"finalizers": null}})).await.ok();
    api.delete(DEFINITION).await.ok();
    gone(&api, DEFINITION).await;
    let bob = gateway.user_with_role("bob", "viewer", "local").await;

    let listed = async |caller: &Api, query: &str| {
        let answer = caller.get(&format!("/history{WIDGETS}?{query}")).await.ok();
        let objects = answer.items_at(&["items"]).iter().map(|item| &item["object"]);
        let sizes =
            Vec::from_iter(objects.map(|object| format!("{}={}", object.name(), object["spec"]["size"])));
        (sizes.join(" "), answer["withheld"] == true)
    };
    let with_definition = format!("deletedWith={}", definition.uid());
    assert_eq!(listed(&ann, "").await, ("held=2 changed=2".into(), true));
    assert_eq!(listed(&ann, "deletedAfter=0").await, ("changed=2".into(), true));
    assert_eq!(listed(&ann, &with_definition).await, ("changed=2".into(), false));
    assert_eq!(listed(&api, "deletedAfter=0").await, ("early=1 held=1 changed=2".into(), false));
    for query in ["", "deletedAfter=0", &with_definition] {
        assert_eq!(listed(&bob, query).await, (String::new(), true), "{query}");
    }
    bob.get(&format!("/history{}", at("changed"))).await.expect(404);
}

/// The codes of a watch, an exact list and a next page, all at the revision of a list's first page.
async fn codes_at(caller: &Api, page: &Value) -> [u16; 3] {
    let revision = page.str_at(&["metadata", "resourceVersion"]);
    let event = caller.watch(&format!("{MAPS}?watch=1&resourceVersion={revision}")).await.event().await;
    let exact = caller.get(&format!("{MAPS}?resourceVersion={revision}&resourceVersionMatch=Exact")).await;
    let next = caller.request("GET", MAPS).query(&[("continue", page.str_at(&["metadata", "continue"]))]);
    let watched =
        if event["type"] == "ERROR" { event["object"]["code"].as_u64().unwrap() as u16 } else { 200 };
    [watched, exact.code, Answer::to(next).await.code]
}

/// A first page that leaves the ConfigMap with a password for the next.
async fn page_before_a_password(api: &Api) -> Value {
    api.post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    set(api, "leaked").await;
    api.get(&format!("{MAPS}?limit=1")).await.ok()
}

#[tokio::test]
async fn old_revisions_are_served_only_to_those_who_could_read_them_then() {
    let gateway = Gateway::start().await;
    let api = gateway.cluster("local");
    let early = gateway.user_with_role("early", "viewer", "local").await;
    let page = page_before_a_password(&api).await;
    set(&api, "removed").await;
    let late = gateway.user_with_role("late", "viewer", "local").await;
    assert_eq!(codes_at(&late, &page).await, [410; 3]);
    assert_eq!(codes_at(&early, &page).await, [200; 3]);

    let revision = page.str_at(&["metadata", "resourceVersion"]);
    let editor = gateway.user_with_role("editor", "editor", "local").await;
    let as_it_was = format!("{MAPS}?resourceVersion={revision}&resourceVersionMatch=Exact&dryRun=All");
    editor.delete(&as_it_was).await.expect(410);

    let own_page = late.get(&format!("{MAPS}?limit=1")).await.ok();
    set(&api, "later").await;
    assert_eq!(codes_at(&late, &own_page).await, [200; 3]);
}

/// `reader` may be another replica.
async fn erased_versions_are_gone_by_every_way(gateway: &Gateway, reader: &Gateway) {
    let api = gateway.cluster("local");
    let other = reader.cluster("local");
    let editor = gateway.user_with_role("editor", "editor", "local").await;
    let boss = gateway.user_with_role("boss", "admin", "local").await;
    let tenant = json!({"user": "tenant", "cluster": "local", "role": "admin", "namespaces": ["default"]});
    grant(gateway, "tenant", tenant).await;
    let page = page_before_a_password(&api).await;
    let revision = page.str_at(&["metadata", "resourceVersion"]);
    let mut watcher = other.watch(&format!("{MAPS}?watch=1&resourceVersion={revision}")).await;
    let clean = set(&api, "clean").await;
    assert_eq!(codes_at(&other, &page).await, [200; 3]);

    for caller in [editor, user(gateway, "tenant", &[]).await] {
        let refusal = caller.delete(&format!("/history{MAP}")).await.expect(403);
        assert!(refusal.str_at(&["message"]).contains("admin on the whole cluster"), "{refusal}");
    }
    let client = gateway.client();
    let erase = format!("history -t configmap -n settings --erase --clusterid local --token {}", boss.token);
    client.run(&format!("{erase} --dry-run")).await.ok();
    assert_eq!(seen(&other).await, "leaked clean");
    assert_eq!(client.run(&erase).await.ok(), "erased 1 earlier version of configmaps \"settings\"\n");
    assert_eq!(codes_at(&other, &page).await, [410; 3]);
    assert_eq!(codes_at(&api, &page).await, [410; 3]);
    assert_eq!(seen(&other).await, "clean");

    // A watcher that was there goes on, and one that had seen the last change resumes.
    set(&other, "next").await;
    let mut resumed = other.watch(&format!("{MAPS}?watch=1&resourceVersion={clean}")).await;
    for value in ["clean", "next"] {
        assert_eq!(watcher.event().await["object"]["data"]["password"], value);
    }
    assert_eq!(resumed.event().await["object"]["data"]["password"], "next");

    api.delete(MAP).await.ok();
    assert_eq!(api.delete(&format!("/history{MAP}")).await.ok()["versions"], 3);
    other.get(&format!("/history{MAP}")).await.expect(404);
    assert_eq!(other.get(&format!("/history{MAPS}")).await.ok()["items"], json!([]));
    assert!(client.run(&erase).await.failed().contains("has no history"));
    set(&other, "again").await;
    assert_eq!(watcher.event().await["type"], "DELETED");
    assert_eq!(watcher.event().await["type"], "ADDED");
    assert_eq!(seen(&api).await, "again");
}

#[tokio::test]
async fn erased_versions_are_gone_on_sqlite() {
    let gateway = Gateway::start().await;
    erased_versions_are_gone_by_every_way(&gateway, &gateway).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn erased_versions_are_gone_on_every_replica() {
    let gateway = Gateway::on_postgres().await;
    erased_versions_are_gone_by_every_way(&gateway, &gateway.replica().await).await;
}

#[tokio::test]
async fn reads_of_history_are_audited() {
    let gateway = Gateway::start().await;
    let ann = gateway.user_with_role("ann", "viewer", "local").await;
    set(&gateway.cluster("local"), "1").await;
    ann.get(MAP).await.ok();
    seen(&ann).await;
    let of_ann = async || {
        let log = std::fs::read_to_string(gateway.data_dir().join("audit.log")).ok()?;
        let records = log.lines().flat_map(serde_json::from_str::<Value>);
        let records = Vec::from_iter(records.filter(|record| record["user"] == "ann"));
        records.first().cloned()
    };
    let record = eventually("the record", of_ann).await;
    assert_eq!(record["path"], format!("/clusters/local/history{MAP}"));
}

#[tokio::test]
async fn a_refusal_names_the_role_that_would_allow_it() {
    let gateway = Gateway::start().await;
    let (_, client) = with_widgets(&gateway).await;
    let token = gateway.create("Token", "ann", json!({"user": "ann o'neil"})).await.ok();
    let ann = gateway.cluster("local").with_token(token.str_at(&["status", "token"]));
    let message = |answer: Answer| answer.expect(403).str_at(&["message"]).to_owned();
    let deployments = "/apis/apps/v1/namespaces/team/deployments";
    for (refusal, role, reach) in [
        (ann.get(WIDGETS).await, "viewer", "--clusterid local -ns team"),
        (ann.get("/api/v1/nodes").await, "viewer", "--clusterid local"),
        (ann.post(WIDGETS, &widget("a", 1)).await, "editor", "--clusterid local -ns team"),
        (ann.post(deployments, &json!({})).await, "developer", "--clusterid local -ns team"),
        (ann.get("/api/v1/secrets").await, "admin", "--clusterid local"),
    ] {
        let message = message(refusal);
        let command = format!(r"bcs-client grant --user 'ann o'\''neil' --role {role} {reach}");
        assert!(
            message.contains(&format!("the role {role} would")) && message.ends_with(&command),
            "{message}"
        );
    }

    let bob = gateway.user("bob", &[]).await;
    let refusal = message(bob.post(&format!("/clusters/local{WIDGETS}"), &widget("a", 1)).await);
    let absent = message(bob.post(&format!("/clusters/absent{WIDGETS}"), &widget("a", 1)).await);
    assert_eq!(absent.replace("absent", "local"), refusal);
    assert!(
        message(bob.get(&format!("/fleets/all{WIDGETS}")).await)
            .ends_with("--role viewer --fleet all -ns team")
    );
    client.run(refusal.split_once("bcs-client ").unwrap().1).await.ok();
    bob.post(&format!("/clusters/local{WIDGETS}"), &widget("a", 1)).await.ok();
}
