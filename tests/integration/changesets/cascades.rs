//! Undoing a deletion that took other objects with it.

use bcs_tests::{eventually, until};

use super::*;
use crate::widgets::{DEFINITION, gone, reference};

const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const NAMESPACES: &str = "/api/v1/namespaces";
const INNER: &str = "/api/v1/namespaces/inner";
const SETTINGS: &str = "/api/v1/namespaces/inner/configmaps/settings";

fn owned_by(owner: &Value, mut object: Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([reference(owner)]);
    object
}

/// Waits until the history has the end of a namespace, and returns the changeset that began its deletion.
async fn deletion_of(site: &Site, namespace: &str) -> String {
    eventually("the namespace's end to be in the history", async || {
        let mut deletes = site.changes("-t ns").await;
        deletes.retain(|change| change["name"] == namespace && change["operation"] == "delete");
        // A record names the author, and with that the changeset, a moment after it has the change.
        let lacks_author = deletes.first()?["direct"] == true && namespace != "direct";
        if lacks_author || deletes.last()?["pending"] == true {
            return None;
        }
        Some(deletes[0].str_at(&["changeset"]).to_owned())
    })
    .await
}

#[tokio::test]
async fn a_namespace_or_a_definition_that_went_with_its_owner_comes_back_with_its_contents() {
    let site = Site::mesos(Gateway::start().await).await;
    let tenant = site.api.post(ROLES, &json!({"metadata": {"name": "tenant"}})).await.ok();
    let inner = site.api.post(NAMESPACES, &owned_by(&tenant, namespace("inner"))).await.ok();
    site.apply(
        "",
        &[
            owned_by(&inner, namespace("innermost")),
            map("inner", "settings", "1"),
            secret("innermost", "key", "one"),
            owned_by(&tenant, definition()),
            namespace("team"),
            in_team(widget("a", 1)),
        ],
    )
    .await;

    let id = site.client.run("delete -t clusterrole -n tenant").await.committed();
    gone(&site.api, &format!("{NAMESPACES}/innermost")).await;
    gone(&site.api, DEFINITION).await;
    site.client.run(&format!("revert {id}")).await.ok();
    site.api.get(SETTINGS).await.ok();
    assert_eq!(
        site.api.get(&format!("{NAMESPACES}/innermost/secrets/key")).await.ok()["data"]["password"],
        "b25l"
    );
    assert_eq!(sizes(&site.api).await, "a=1");
    let tenant = site.api.get(&format!("{ROLES}/tenant")).await.ok();
    let inner = site.api.get(INNER).await.ok();
    assert_eq!(inner["metadata"]["ownerReferences"], json!([reference(&tenant)]));
}

#[tokio::test]
async fn what_a_namespace_owned_outside_itself_comes_back_with_it() {
    let site = Site::mesos(Gateway::start().await).await;
    let maps = format!("{NAMESPACES}/default/configmaps");
    let shop = site.api.post(NAMESPACES, &namespace("shop")).await.ok();
    let role = site.api.post(ROLES, &owned_by(&shop, json!({"metadata": {"name": "shop"}}))).await.ok();
    let mirror = site.api.post(&maps, &owned_by(&shop, map("default", "mirror", ""))).await.ok();
    let other = site.api.post(&maps, &map("default", "other", "")).await.ok();
    for (owner, name) in [(&role, "of-role"), (&mirror, "of-mirror"), (&other, "of-other")] {
        site.api.post(&maps, &owned_by(owner, map("default", name, ""))).await.ok();
    }

    site.api.delete(&format!("{NAMESPACES}/shop")).await.ok();
    site.api.delete(&format!("{maps}/other")).await.ok();
    for name in ["of-role", "of-mirror", "of-other"] {
        gone(&site.api, &format!("{maps}/{name}")).await;
    }
    site.client.run("rollback -t ns -n shop").await.ok();
    let back = site.api.get(&maps).await.ok();
    let names =
        back.items_at(&["items"]).iter().map(ValueExt::name).filter(|name| *name != "kube-root-ca.crt");
    assert_eq!(Vec::from_iter(names), ["mirror", "of-mirror", "of-role"]);
    let shop = site.api.get(&format!("{NAMESPACES}/shop")).await.ok();
    let role = site.api.get(&format!("{ROLES}/shop")).await.ok();
    assert_eq!(role["metadata"]["ownerReferences"], json!([reference(&shop)]));

    // What is deleted after that is deleted on purpose.
    site.api.delete(&format!("{maps}/mirror")).await.ok();
    gone(&site.api, &format!("{maps}/of-mirror")).await;
    let again = site.client.run("rollback -t ns -n shop").await;
    assert!(again.stderr.contains("configmap/mirror in default was deleted again"), "{again:?}");
    assert!(!again.ok().contains("created"));
}

/// Reverts as soon as the gateway lets it, which on a slow machine may take more than one wait.
async fn revert_when_possible(site: &Site, id: &str) -> String {
    eventually("the deletion to finish", async || {
        let run = site.client.run(&format!("revert {id}")).await;
        if run.stderr.contains("still taking other objects") { None } else { Some(run.ok()) }
    })
    .await
}

/// A ClusterRole that owns the namespace `inner`, which holds the ConfigMap `settings`.
async fn add_tenant(site: &Site) -> Value {
    let tenant = site.api.post(ROLES, &json!({"metadata": {"name": "tenant"}})).await.ok();
    site.apply("", &[owned_by(&tenant, namespace("inner")), map("inner", "settings", "1")]).await;
    tenant
}

#[tokio::test]
async fn a_revert_does_not_overtake_a_deletion_that_is_under_way() {
    let site = Site::mesos(Gateway::start().await).await;
    add_tenant(&site).await;
    let hold = async |finalizers: &[&str]| {
        site.api.merge(SETTINGS, &json!({"metadata": {"finalizers": finalizers}})).await.ok()
    };
    hold(&["example.com/hold"]).await;
    let id = site.client.run("delete -t clusterrole -n tenant").await.committed();
    until("the sweep", async || site.api.get(SETTINGS).await.ok().is_terminating()).await;
    let refusal = site.client.run(&format!("revert {id}")).await.failed();
    assert!(refusal.contains("still taking other objects with it: namespace/inner"), "{refusal}");
    site.api.get(&format!("{ROLES}/tenant")).await.expect(404);

    hold(&[]).await;
    revert_when_possible(&site, &id).await;
    assert!(!site.api.get(SETTINGS).await.ok().is_terminating());
    assert!(!site.api.get(INNER).await.ok().is_terminating());
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kube-controller-manager"]
async fn a_revert_keeps_step_with_the_garbage_collector_of_kubernetes() {
    let site = Site::kubernetes(Gateway::start().await, &[]).await;
    let _controllers = Reference::collect_garbage(&site.direct()).await;
    let maps = format!("{NAMESPACES}/default/configmaps");
    let owner = site.api.post(&maps, &map("default", "owner", "")).await.ok();
    let mut held = owned_by(&owner, map("default", "held", ""));
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    site.apply("", &[held, owned_by(&owner, map("default", "dropped", ""))]).await;
    site.api.delete(&format!("{maps}/dropped")).await.ok();

    let id = site.client.run("delete -t cm -n owner").await.committed();
    let held = format!("{maps}/held");
    until("the collector", async || site.api.get(&held).await.ok().is_terminating()).await;
    let refusal = site.client.run(&format!("revert {id}")).await.failed();
    assert!(refusal.contains("still taking other objects with it: configmap/held"), "{refusal}");

    site.api.merge(&held, &json!({"metadata": {"finalizers": []}})).await.ok();
    assert_eq!(
        revert_when_possible(&site, &id).await,
        "configmap/owner in default created\nconfigmap/held in default created\n"
    );
}

#[tokio::test]
async fn a_dependent_whose_deletion_began_before_its_owners_stays_deleted() {
    let site = Site::mesos(Gateway::start().await).await;
    let tenant = add_tenant(&site).await;
    let mut leaving = owned_by(&tenant, map("default", "leaving", ""));
    leaving["metadata"]["finalizers"] = json!(["example.com/hold"]);
    site.apply("", &[leaving, owned_by(&tenant, map("default", "taken", ""))]).await;
    let leaving = format!("{NAMESPACES}/default/configmaps/leaving");
    site.api.delete(&leaving).await.ok();
    site.api.delete(INNER).await.ok();
    gone(&site.api, INNER).await;

    let id = site.client.run("delete -t clusterrole -n tenant").await.committed();
    site.api.merge(&leaving, &json!({"metadata": {"finalizers": []}})).await.ok();
    assert_eq!(
        revert_when_possible(&site, &id).await,
        "clusterrole.rbac.authorization.k8s.io/tenant created\nconfigmap/taken in default created\n"
    );
}

#[tokio::test]
async fn what_happened_in_a_namespace_while_its_owner_waited_for_a_finalizer_stays() {
    let site = Site::mesos(Gateway::start().await).await;
    add_tenant(&site).await;
    site.apply("", &[map("inner", "dropped", "")]).await;
    let tenant = format!("{ROLES}/tenant");
    site.api.merge(&tenant, &json!({"metadata": {"finalizers": ["example.com/hold"]}})).await.ok();
    let id = site.client.run("delete -t clusterrole -n tenant").await.committed();
    site.api.delete(&format!("{INNER}/configmaps/dropped")).await.ok();
    site.api.delete(SETTINGS).await.ok();
    site.apply("", &[map("inner", "settings", "2")]).await;
    site.api.merge(&tenant, &json!({"metadata": {"finalizers": []}})).await.ok();

    revert_when_possible(&site, &id).await;
    assert_eq!(site.api.get(SETTINGS).await.ok()["data"]["value"], "2");
    site.api.get(&format!("{INNER}/configmaps/dropped")).await.expect(404);
}

#[tokio::test]
async fn a_namespace_brings_back_what_controllers_made_in_it_and_waits_for_no_object_that_stays() {
    let site = Site::mesos(Gateway::start().await).await;
    site.apply("", &[namespace("team"), job("backup")]).await;
    let owner = site.api.get("/apis/batch/v1/namespaces/team/jobs/backup").await.ok();
    let mut pod =
        owned_by(&owner, json!({"metadata": {"name": "run"}, "spec": owner["spec"]["template"]["spec"]}));
    pod["metadata"]["ownerReferences"][0]["controller"] = true.into();
    site.api.post(&format!("{NAMESPACES}/team/pods"), &pod).await.ok();
    site.api.post(ROLES, &owned_by(&owner, json!({"metadata": {"name": "never-collected"}}))).await.ok();

    let items = [owner, namespace("team")].map(|object| json!({"operation": "delete", "object": object}));
    let changeset = site.api.post("/changesets", &json!({"items": items})).await.ok();
    gone(&site.api, &format!("{NAMESPACES}/team")).await;
    site.client.run(&format!("revert {}", changeset.str_at(&["changeset"]))).await.ok();
    site.api.get(&format!("{NAMESPACES}/team/pods/run")).await.ok();
}

#[tokio::test]
async fn a_namespace_that_the_changeset_changed_before_it_went_comes_back_with_its_contents() {
    let site = Site::mesos(Gateway::start().await).await;
    let tenant = add_tenant(&site).await;
    let mut labelled = namespace("inner");
    labelled["metadata"]["labels"] = json!({"leaving": "yes"});
    let items =
        json!([{"operation": "patch", "object": labelled}, {"operation": "delete", "object": tenant}]);
    let changeset = site.api.post("/changesets", &json!({"items": items})).await.ok();
    gone(&site.api, INNER).await;

    site.client.run(&format!("revert {} --force", changeset.str_at(&["changeset"]))).await.ok();
    site.api.get(SETTINGS).await.ok();
    assert_eq!(site.api.get(INNER).await.ok().at(&["metadata", "labels", "leaving"]), None);
}

#[tokio::test]
async fn an_undo_says_what_becomes_of_a_namespace_that_is_missing_or_has_been_made_again() {
    let site = Site::mesos(Gateway::start().await).await;
    let mut labelled = namespace("inner");
    labelled["metadata"]["labels"] = json!({"tier": "gold"});
    site.apply("", &[labelled, map("inner", "settings", "1")]).await;
    site.api.delete(INNER).await.ok();
    let id = deletion_of(&site, "inner").await;

    let alone = site.client.run("rollback -t cm -n settings -ns inner").await;
    assert!(
        alone.stderr.contains("namespace/inner is missing, so it is created without its labels"),
        "{alone:?}"
    );
    for place in ["", "--fleet all"] {
        let refusal = site.client.run(&format!("revert {id} {place}")).await.failed();
        assert!(
            refusal.contains("a rollback of it brings") && refusal.contains("--partial undoes"),
            "{refusal}"
        );
    }
    site.client.run("rollback -t ns -n inner").await.ok();
    assert_eq!(site.api.get(INNER).await.ok()["metadata"]["labels"]["tier"], "gold");
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kube-controller-manager"]
async fn a_recorded_namespace_needs_partial_unless_the_record_is_known_to_have_all_it_held() {
    let site = Site::kubernetes(Gateway::start().await, &[]).await;
    let _controllers = Reference::collect_garbage(&site.direct()).await;
    let plain = ["plain-by-client", "plain-by-rest"];
    let doubtful = ["keys-by-client", "keys-by-rest", "pod-by-rest", "direct"];
    for name in plain.iter().chain(&doubtful) {
        site.apply("", &[namespace(name), map(name, "settings", "1")]).await;
    }
    site.apply("", &[secret("keys-by-client", "key", "one"), secret("keys-by-rest", "key", "one")]).await;
    for kind in ["plain", "keys"] {
        site.client.run(&format!("delete -t ns -n {kind}-by-client")).await.ok();
        site.api.delete(&format!("{NAMESPACES}/{kind}-by-rest")).await.ok();
    }
    let pod = json!({"metadata": {"name": "bare"}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    site.api.post(&format!("{NAMESPACES}/pod-by-rest/pods"), &pod).await.ok();
    site.api.delete(&format!("{NAMESPACES}/pod-by-rest")).await.ok();
    site.direct().delete(&format!("{NAMESPACES}/direct")).await.ok();

    let settings = async |name: &str| site.api.get(&format!("{NAMESPACES}/{name}/configmaps/settings")).await;
    for name in doubtful {
        let id = deletion_of(&site, name).await;
        for command in [format!("revert {id}"), format!("rollback -t ns -n {name}")] {
            let refusal = site.client.run(&command).await.failed();
            assert!(refusal.contains("Secrets") && refusal.contains("--partial"), "{refusal}");
            settings(name).await.expect(404);
        }
        let run = site.client.run(&format!("revert {id} --partial")).await;
        assert!(run.stderr.contains("left out") && run.stderr.contains("Secrets"), "{}", run.stderr);
        run.ok();
        settings(name).await.ok();
    }
    for name in plain {
        let id = deletion_of(&site, name).await;
        site.client.run(&format!("rollback -t ns -n {name} --dry-run")).await.ok();
        let run = site.client.run(&format!("revert {id}")).await;
        assert!(!run.stderr.contains("Secrets"), "{}", run.stderr);
        run.ok();
        settings(name).await.ok();
    }

    // What is known of one namespace says nothing of the next one of that name.
    let recorded = site.api.under("@0s");
    until("its return to be recorded", async || {
        recorded.get(&format!("{NAMESPACES}/plain-by-rest")).await.code == 200
    })
    .await;
    site.apply("", &[secret("plain-by-rest", "key", "one")]).await;
    site.direct().delete(&format!("{NAMESPACES}/plain-by-rest")).await.ok();
    gone(&recorded, &format!("{NAMESPACES}/plain-by-rest")).await;
    assert!(site.client.run("rollback -t ns -n plain-by-rest").await.failed().contains("Secrets"));
}

#[tokio::test]
async fn a_revert_in_several_portions_keeps_owners_and_says_why_it_is_not_atomic() {
    let site = Site::mesos(Gateway::start().await).await;
    // The namespace is in the first portion, and its owner comes after the ConfigMaps, in the second.
    let tenant = add_tenant(&site).await;
    let last = site.api.post(ROLES, &owned_by(&tenant, json!({"metadata": {"name": "last"}}))).await.ok();
    site.api.merge(INNER, &owned_by(&last, namespace("inner"))).await.ok();
    let large = "x".repeat(1_000_000);
    for number in 0..15 {
        site.api
            .post(&format!("{INNER}/configmaps"), &map("inner", &format!("m{number}"), &large))
            .await
            .ok();
    }
    let id = site.client.run("delete -t clusterrole -n tenant").await.committed();
    gone(&site.api, INNER).await;

    let result = site.api.post(&format!("/changesets/{id}/revert"), &json!({})).await.ok();
    assert_eq!(result["atomic"], false);
    assert_eq!(
        result["warnings"],
        json!([
            "this is too large for one changeset and is written in 2 portions, so others can see the cluster with only some of them"
        ])
    );
    let items = result.items_at(&["items"]);
    assert_eq!((items[0].str_at(&["name"]), items[items.len() - 1].str_at(&["name"])), ("inner", "last"));
    assert!(items.iter().all(|item| item.items_at(&["warnings"]).is_empty()), "{items:?}");
    let last = site.api.get(&format!("{ROLES}/last")).await.ok();
    assert_eq!(site.api.get(INNER).await.ok()["metadata"]["ownerReferences"], json!([reference(&last)]));
    site.api.get(&format!("{INNER}/configmaps/m9")).await.ok();
}
