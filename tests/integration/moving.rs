//! `bcs-client diff` and `copy`.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, Reference};
use serde_json::{Value, json};

use crate::widgets::{
    DEFINITION, DEFINITIONS, WIDGETS, add, add_family, at, contents, definition, let_garbage_go, reference,
    spec_fields, widget, with_widgets,
};

const COPY: &str = "copy --from local --to other";
const DIFF: &str = "diff --from local --to other";
const MAPS: &str = "/api/v1/namespaces/team/configmaps";

async fn apply_as_helm(api: &Api, object: &Value) -> Answer {
    let request = api.request("PATCH", &format!("{}?fieldManager=helm", at(object.name())));
    Answer::to(request.header("content-type", "application/apply-patch+yaml").json(object)).await
}

#[tokio::test]
async fn diff_shows_drift_and_says_so_in_its_exit_code() {
    let gateway = Gateway::start().await;
    let ((api, client), other) = tokio::join!(with_widgets(&gateway), gateway.add_mesos("other"));
    add_family(&api).await;
    let empty = client.run(&format!("{DIFF} -t widget")).await;
    assert_eq!((empty.code, empty.stdout.matches("only in local: widget").count()), (Some(1), 5));
    assert!(client.run(&format!("{COPY} -t crd -ns team")).await.failed().contains("leave out -ns"));
    assert!(client.run(&format!("{COPY} -ns typo")).await.failed().contains("no namespace \"typo\""));
    client.run(COPY).await.ok();
    assert_eq!(client.run(&format!("{DIFF} --status")).await.ok(), "");

    other.merge(&format!("{}/status", at("yin")), &json!({"status": {"phase": "Other"}})).await.ok();
    client.run(DIFF).await.ok();
    assert!(client.run(&format!("{DIFF} --status")).await.stdout.contains("+  phase: Other\n"));
    other.merge(&at("parent"), &json!({"spec": {"size": 2}})).await.ok();
    other.post(WIDGETS, &widget("extra", 1)).await.ok();
    let drift = client.run(DIFF).await;
    assert_eq!((drift.code, drift.stderr.lines().last()), (Some(1), Some("2 of 8 objects differ")));
    let start =
        "only in other: widget.example.com/extra in team\n--- local: widget.example.com/parent in team\n";
    assert!(
        drift.stdout.starts_with(start) && drift.stdout.ends_with("-  size: 1\n+  size: 2\n"),
        "{drift:?}"
    );
    for narrower in ["-t crd", "-ns default"] {
        client.run(&format!("{DIFF} {narrower}")).await.ok();
    }

    for (cluster, text) in [(&api, "b25l"), (&other, "dHdv")] {
        let secret = json!({"metadata": {"name": "a"}, "data": {"key": text}});
        cluster.post("/api/v1/namespaces/team/secrets", &secret).await.ok();
    }
    let secrets = client.run(&format!("{DIFF} -t secret")).await;
    assert_eq!(secrets.stdout, "differs, and is not shown: secret/a in team\n");
    for wrong in [
        "--to typo",
        "--to typo -t widget",
        "--to other -t gadget",
        "--to other --config none",
        "--to other -ns typo",
        "",
    ] {
        assert_eq!(client.run(&format!("diff --from local {wrong}")).await.code, Some(2), "{wrong}");
    }

    let service = json!({"metadata": {"name": "a"}, "spec": {"ports": [{"port": 80}]}});
    api.post("/api/v1/namespaces/team/services", &service).await.ok();
    client.run(&format!("{COPY} -t service -ns team")).await.ok();
    assert!(client.run(&format!("{COPY} -t service -ns team")).await.ok().contains(" unchanged\n"));
}

#[tokio::test]
async fn copy_overwrites_nothing_unless_told_to() {
    let gateway = Gateway::start().await;
    let ((api, client), other) = tokio::join!(with_widgets(&gateway), gateway.add_mesos("other"));
    add_family(&api).await;
    assert_eq!(client.run(&format!("{COPY} --dry-run")).await.ok().matches("(dry run)").count(), 7);
    other.get(DEFINITION).await.expect(404);
    assert!(client.run(COPY).await.ok().ends_with("verified 7 objects in cluster \"other\"\n"));
    assert_eq!(client.run(COPY).await.ok().matches(" unchanged\n").count(), 7);

    other.merge(&at("parent"), &json!({"spec": {"size": 2}})).await.ok();
    other.merge(&format!("{}/status", at("yin")), &json!({"status": {"phase": "Other"}})).await.ok();
    other.delete(&at("a-grandchild")).await.ok();
    let changed = other.get(WIDGETS).await.ok();
    let rehearsal = client.run(&format!("{COPY} --overwrite --dry-run")).await.ok();
    assert_eq!((rehearsal.matches(" replaced ").count(), rehearsal.matches(" created ").count()), (2, 1));
    assert_eq!(other.get(WIDGETS).await.ok(), changed);
    assert!(client.run(COPY).await.failed().contains("2 of 7 objects differ"));
    assert_eq!(other.get(WIDGETS).await.ok().items_at(&["items"])[1..], *changed.items_at(&["items"]));

    client.run(&format!("{COPY} --overwrite")).await.ok();
    let_garbage_go(&other).await;
    assert_eq!(contents(&other).await, contents(&api).await);
    assert!(client.run("copy --from local --to LOCAL").await.failed().contains("the same cluster"));
    assert!(client.run("copy --from local --to typo -ns empty").await.failed().contains("typo"));
}

#[tokio::test]
async fn copy_takes_up_half_written_objects_and_holds_back_what_a_refusal_would_break() {
    let gateway = Gateway::start().await;
    let ((api, client), other) = tokio::join!(with_widgets(&gateway), gateway.add_mesos("other"));
    add_family(&api).await;
    api.merge(&at("parent"), &json!({"spec": {"colour": "red"}})).await.ok();
    api.merge(&at("yang"), &json!({"spec": {"size": 50}})).await.ok();
    let mut narrower = definition();
    *spec_fields(&mut narrower) = json!({"size": {"type": "integer", "maximum": 10}});
    other.post(DEFINITIONS, &narrower).await.ok();

    let errors = client.run(&format!("{COPY} -t widget")).await.failed();
    for error in
        ["unknown field \"spec.colour\"", "child in team: it needs its owner", "5 of 6 objects failed"]
    {
        assert!(errors.contains(error), "{error} in {errors}");
    }
    assert_eq!(Vec::from_iter(contents(&other).await.iter().map(Value::name)), ["yin"]);

    client.run(&format!("{COPY} -t crd --overwrite")).await.ok();
    // As an interruption leaves an object between its two writes.
    let mut parent = widget("parent", 1);
    parent["spec"]["colour"] = json!("red");
    other.post(WIDGETS, &parent).await.ok();
    assert_eq!(client.run(COPY).await.ok().matches(" completed\n").count(), 2);
    let_garbage_go(&other).await;
    assert_eq!(contents(&other).await, contents(&api).await);
}

#[tokio::test]
async fn owners_that_are_not_copied_are_found_by_name_or_reported() {
    let gateway = Gateway::start().await;
    let ((api, client), other) = tokio::join!(with_widgets(&gateway), gateway.add_mesos("other"));
    let map = async |name| api.post(MAPS, &json!({"metadata": {"name": name}})).await.ok();
    let shared = map("shared").await;
    client.run(&format!("{COPY} -t configmap -ns team")).await.ok();
    add(&api, "a", &[&shared, &map("local-only").await]).await;
    add(&api, "leaving", &[]).await;
    api.merge(&at("leaving"), &json!({"metadata": {"finalizers": ["example.com/hold"]}})).await.ok();
    api.delete(&at("leaving")).await.ok();
    api.post("/apis/example.com/v1/namespaces/default/widgets", &widget("elsewhere", 1)).await.ok();

    let output = client.run(&format!("{COPY} -t widget -ns team")).await;
    for warning in ["a in team loses its owner configmap/local-only", "leaving in team is being deleted"] {
        assert!(output.stderr.contains(warning), "{warning} in {output:?}");
    }
    output.ok();
    let_garbage_go(&other).await;
    let copied = other.get("/apis/example.com/v1/widgets").await.ok();
    let [only] = copied.items_at(&["items"]) else { panic!("{copied}") };
    let owner = other.get(&format!("{MAPS}/shared")).await.ok();
    assert_eq!(only["metadata"]["ownerReferences"], json!([reference(&owner)]));
    client.run(&format!("{COPY} -t widget -ns team")).await.ok();
}

#[tokio::test]
#[ignore = "needs Postgres, kube-apiserver and kube-controller-manager"]
async fn objects_move_to_kubernetes_and_back_and_its_collector_takes_none() {
    let (gateway, server) = tokio::join!(Gateway::on_postgres(), Reference::start(&[]));
    let (api, client) = with_widgets(&gateway).await;
    let kubernetes = gateway.add_kubernetes("k8s", &server.api()).await;
    let back = gateway.add_mesos("back").await;
    add_family(&api).await;
    let namespace = api.get("/api/v1/namespaces/team").await.ok();
    add(&api, "of-namespace", &[&namespace, &api.get(DEFINITION).await.ok()]).await;
    apply_as_helm(&api, &widget("applied", 1)).await.ok();

    // The collector knows the kind from its start, and watches the objects arrive.
    client.run("copy --from local --to k8s -t crd").await.ok();
    let _collector = Reference::collect_garbage(&server.api()).await;
    client.run("copy --from local --to k8s --dry-run").await.ok();
    client.run("copy --from local --to k8s").await.ok();
    let_garbage_go(&kubernetes).await;
    client.run("copy --from k8s --to back").await.ok();
    let_garbage_go(&back).await;
    for (id, cluster) in [("k8s", &kubernetes), ("back", &back)] {
        let same = client.run(&format!("diff --from local --to {id} --status")).await;
        assert_eq!(
            (same.code, same.stderr.lines().last()),
            (Some(0), Some("0 of 9 objects differ")),
            "{}",
            same.stdout
        );
        assert_eq!(contents(cluster).await.len(), 7);
        apply_as_helm(cluster, &widget("applied", 2)).await.ok();
    }

    for command in ["history -t widget -n parent", "rollback -t widget -n parent", "history -t gadget"] {
        let refusal = client.run(&format!("{command} --clusterid k8s")).await.failed();
        assert!(refusal.contains("cluster update k8s --record"), "{refusal}");
    }
}
