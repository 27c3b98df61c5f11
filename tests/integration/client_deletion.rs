//! What `clean` and `delete` say and refuse when a definition or a namespace holds other objects.

use bcs_tests::{Gateway, Tool};
use serde_json::{Value, json};

use crate::site::{Site, on_both_drivers};
use crate::widgets::{add, at, definition, gone, widget, with_widgets};

/// Tests share the reference, so this one has a group of its own.
fn in_own_group(value: &Value) -> String {
    value.to_string().replace("example.com", "purge.test")
}

async fn others_objects_stop_a_deletion(_: &Gateway, site: Site) -> Value {
    let client = &site.client;
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": site.namespace}});
    let with_definition = in_own_group(&json!([definition(), widget("mine", 1)]));
    let with_namespace = in_own_group(&json!([namespace, widget("mine", 1)]));
    client.feed("apply", &with_definition).await.ok();
    let theirs = Value::from_iter((1..=7).map(|number| widget(&format!("theirs-{number}"), 1)));
    client.feed("apply", in_own_group(&theirs)).await.ok();
    let secret = json!({"metadata": {"name": "password"}});
    site.api.post(&site.path("api/v1", "secrets"), &secret).await.ok();
    // What a cluster makes in every namespace is nobody's loss.
    site.api
        .post(&site.path("api/v1", "serviceaccounts"), &json!({"metadata": {"name": "default"}}))
        .await
        .ok();

    let mut said = Vec::new();
    for (file, count) in [(&with_definition, 7), (&with_namespace, 8)] {
        for command in ["clean", "delete -f -"] {
            let output = client.feed(command, file).await;
            assert_eq!(output.stdout, "");
            let refusal = output.failed();
            for part in [&format!("also delete {count} objects"), "/theirs-1 in", " more; give --purge"] {
                assert!(refusal.contains(part), "{part} in {refusal}");
            }
            said.push(refusal);

            let rehearsal = client.feed(&format!("{command} --dry-run"), file).await;
            assert_eq!(rehearsal.stdout.matches("\n    ").count(), count, "{rehearsal:?}");
            rehearsal.failed();
            let purge = client.feed(&format!("{command} --dry-run --purge"), file).await.ok();
            assert!(purge.contains("\n    widget.purge.test/theirs-7 in "), "{purge}");
        }
    }
    assert_eq!(site.names(&site.path("apis/purge.test/v1", "widgets")).await.len(), 8);

    let purged = client.feed("clean --purge", &with_definition).await.ok();
    assert!(purged.contains("it takes 7 objects with it"), "{purged}");
    site.gone("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.purge.test").await;
    said.into()
}

#[tokio::test]
async fn files_take_no_objects_that_they_do_not_name() {
    let gateway = Gateway::start().await;
    others_objects_stop_a_deletion(&gateway, Site::new(&gateway, "local", "purge").await).await;
}

#[tokio::test]
#[ignore = "needs Postgres and kube-apiserver"]
async fn both_drivers_refuse_the_same_deletions() {
    on_both_drivers("purge", others_objects_stop_a_deletion).await;
}

#[tokio::test]
async fn a_deletion_by_name_goes_ahead_and_says_what_it_takes() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    for (arguments, path) in
        [("-t namespace -n team", "/api/v1/namespaces/team"), ("-t crd -n widgets.example.com", &at("a"))]
    {
        client.feed("apply", json!([widget("a", 1), widget("b", 1)]).to_string()).await.ok();
        let rehearsed = client.run(&format!("delete {arguments} --dry-run")).await.ok();
        assert!(rehearsed.ends_with("\n    widget.example.com/b in team\n"), "{rehearsed}");
        let output = client.run(&format!("delete {arguments}")).await.ok();
        let taken =
            "\n  it takes 2 objects with it: widget.example.com/a in team, widget.example.com/b in team\n";
        assert!(output.ends_with(taken), "{output}");
        gone(&api, path).await;
    }
}

#[tokio::test]
async fn the_dependents_of_named_objects_need_no_purge_and_a_strangers_object_does() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let parent = add(&api, "parent", &[]).await;
    add(&api, "grandchild", &[&add(&api, "child", &[&parent]).await]).await;
    add(&api, "shared", &[&parent, &add(&api, "stranger", &[]).await]).await;
    let file = json!([definition(), widget("parent", 1)]).to_string();
    let refusal = client.feed("clean", &file).await.failed();
    let named = "2 objects that the files do not name: widget.example.com/shared in team, widget.example.com/stranger";
    assert!(refusal.contains(named), "{refusal}");

    api.delete(&at("shared")).await.ok();
    api.delete(&at("stranger")).await.ok();
    client.feed("clean", &file).await.ok();
    gone(&api, &at("grandchild")).await;
}

#[tokio::test]
async fn a_caller_who_cannot_see_what_would_go_is_refused() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    add(&api, "unseen", &[]).await;
    let rule = json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "delete"]});
    let rbac = "rbac.authorization.k8s.io/v1";
    let rights = json!([
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "sweeper"}},
        {"apiVersion": rbac, "kind": "ClusterRole", "metadata": {"name": "sweeper"}, "rules": [rule]},
        {
            "apiVersion": rbac, "kind": "ClusterRoleBinding", "metadata": {"name": "sweeper"},
            "roleRef": {"kind": "ClusterRole", "name": "sweeper"},
            "subjects": [{"kind": "ServiceAccount", "name": "sweeper", "namespace": "team"}],
        },
    ]);
    client.feed("apply", rights.to_string()).await.ok();
    let issued =
        api.post("/api/v1/namespaces/team/serviceaccounts/sweeper/token", &json!({"spec": {}})).await.ok();
    let sweeper = Tool::client(&gateway.api.with_token(issued["status"]["token"].as_str().unwrap()));

    let file = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}}).to_string();
    let refusal = sweeper.feed("clean --clusterid local", &file).await.failed();
    assert!(refusal.contains("cannot check what it would do") && refusal.contains("--purge"), "{refusal}");
    api.get(&at("unseen")).await.ok();
}
