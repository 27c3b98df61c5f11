//! A deletion that took other objects with it is undone whole, or not at all.

use bcs_tests::{eventually, installed};

use super::*;
use crate::widgets::{DEFINITION, gone, reference};

const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const NAMESPACES: &str = "/api/v1/namespaces";

fn owned_by(owner: &Value, mut object: Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([reference(owner)]);
    object
}

/// Waits until the history has the end of a namespace, and returns the changeset that began its deletion.
async fn deletion_of(site: &Site, namespace: &str) -> String {
    eventually("the namespace's end to be in the history", async || {
        let mut deletes = site.changes("-t ns").await;
        deletes.retain(|change| change["name"] == namespace && change["operation"] == "delete");
        if deletes.last()?["pending"] == true {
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
    site.api.get(&format!("{NAMESPACES}/inner/configmaps/settings")).await.ok();
    assert_eq!(
        site.api.get(&format!("{NAMESPACES}/innermost/secrets/key")).await.ok()["data"]["password"],
        "b25l"
    );
    assert_eq!(sizes(&site.api).await, "a=1");
    let tenant = site.api.get(&format!("{ROLES}/tenant")).await.ok();
    let inner = site.api.get(&format!("{NAMESPACES}/inner")).await.ok();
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
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kube-controller-manager"]
async fn a_recorded_namespace_needs_partial_unless_it_is_known_to_have_held_no_secrets() {
    let site = Site::kubernetes(Gateway::start().await, &[]).await;
    let manager = Tool::with_kubeconfig(installed("kube-controller-manager"), &site.direct());
    let _controllers = manager.spawn("--kubeconfig=.kube/config --controllers=namespace --leader-elect=false --secure-port=0 --kube-api-qps=1000 --kube-api-burst=1000");
    let plain = ["plain-by-client", "plain-by-rest"];
    let doubtful = ["keys-by-client", "keys-by-rest", "direct"];
    for name in plain.iter().chain(&doubtful) {
        site.apply("", &[namespace(name), map(name, "settings", "1")]).await;
    }
    site.apply("", &[secret("keys-by-client", "key", "one"), secret("keys-by-rest", "key", "one")]).await;
    for kind in ["plain", "keys"] {
        site.client.run(&format!("delete -t ns -n {kind}-by-client")).await.ok();
        site.api.delete(&format!("{NAMESPACES}/{kind}-by-rest")).await.ok();
    }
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
    site.apply("", &[secret("plain-by-rest", "key", "one")]).await;
    site.direct().delete(&format!("{NAMESPACES}/plain-by-rest")).await.ok();
    gone(&site.api.under("@0s"), &format!("{NAMESPACES}/plain-by-rest")).await;
    assert!(site.client.run("rollback -t ns -n plain-by-rest").await.failed().contains("Secrets"));
}

#[tokio::test]
async fn a_revert_in_several_portions_says_why_it_is_not_atomic() {
    let site = Site::mesos(Gateway::start().await).await;
    site.apply("", &[namespace("team")]).await;
    let large = "x".repeat(1_000_000);
    for number in 0..15 {
        site.api
            .post(&format!("{NAMESPACES}/team/configmaps"), &map("team", &format!("m{number}"), &large))
            .await
            .ok();
    }
    site.api.delete(&format!("{NAMESPACES}/team")).await.ok();
    let id = deletion_of(&site, "team").await;

    let result = site.api.post(&format!("/changesets/{id}/revert"), &json!({})).await.ok();
    assert_eq!(result["atomic"], false);
    assert_eq!(
        result["warnings"],
        json!([
            "this is too large for one changeset and is written in 2 portions, so others can see the cluster with only some of them"
        ])
    );
    site.api.get(&format!("{NAMESPACES}/team/configmaps/m9")).await.ok();
}
