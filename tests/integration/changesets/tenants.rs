//! A grant on one namespace sees nothing else through the routes that read many objects at once.

use jiff::Timestamp;

use super::*;

const HIDDEN: &str = "hidden";

async fn a_tenant_sees_only_their_namespace(site: Site) {
    let id = site.id;
    site.apply("", &bundle(&[("early", 1)])).await;
    site.changes("").await;
    let before_grant = Timestamp::now();
    site.client.run(&format!("grant --user ann --role admin --clusterid {id} -ns team")).await.ok();
    let root = site.gateway.user("ann", &[]).await;
    let ann = root.under(&format!("/clusters/{id}"));
    let client = Tool::client(&root);
    client.run(&format!("export --clusterid {id}")).await.ok();

    let theirs = site
        .apply(
            "-m hidden-reason",
            &[namespace("hidden-space"), map("hidden-space", "hidden-name", "hidden-value")],
        )
        .await;
    let both =
        site.apply("", &[map("team", "own", "1"), map("hidden-space", "hidden-name", "hidden-too")]).await;
    assert_eq!(site.changes("-t configmap -ns hidden-space").await.len(), 2);

    let feed = ann.get("/changes?status=true").await.ok();
    assert_eq!(summary(feed.items_at(&["items"])), ["create ConfigMap own"]);
    let past = ann.under("@0s");
    past.get("/api/v1/namespaces/team/configmaps/own").await.ok();
    past.get("/api/v1/namespaces/hidden-space/configmaps").await.expect(403);
    past.get("/api/v1/configmaps").await.expect(403);
    ann.under(&format!("@{before_grant}")).get(WIDGETS).await.expect(403);
    ann.post("/forks", &json!({"name": "mine"})).await.expect(403);
    ann.post("/history/api/v1/namespaces/hidden-space/configmaps/hidden-name", &json!({})).await.expect(403);

    // A refusal is the same whether the object exists or not.
    let probe = async |name: &str| {
        let item = json!({"operation": "patch", "object": map("hidden-space", name, "")});
        ann.post("/changesets?dryRun=All", &json!({"items": [item]}))
            .await
            .expect(403)
            .to_string()
            .replace(name, "NAME")
    };
    assert_eq!(probe("hidden-name").await, probe("absent-name").await);

    let answers = [
        feed,
        root.get("/fleets/all/changes").await.ok(),
        ann.get("/changes?namespace=hidden-space").await.ok(),
        past.get("/api/v1/namespaces").await.body,
        ann.post(&format!("/changesets/{theirs}/revert?dryRun=All"), &json!({})).await.expect(404),
        ann.post(&format!("/changesets/{both}/revert"), &json!({})).await.expect(403),
        ann.post(&format!("/changesets/{both}/revert?partial=true&force=true&purge=true"), &json!({}))
            .await
            .ok(),
        client.run("find n -o json").await.json(),
    ];
    for answer in answers {
        assert!(!answer.to_string().contains(HIDDEN), "{answer}");
    }
    assert_eq!(client.run("find EARL -o json").await.json()[0]["name"], "early");
    assert_eq!(
        site.api.get("/api/v1/namespaces/hidden-space/configmaps/hidden-name").await.ok()["data"]["value"],
        "hidden-too"
    );

    client.run("dump --to own -ns team --partial").await.ok();
    assert!(client.folder.path().join("own/team/widgets.example.com/early.yaml").exists());

    // A plan for a namespace that is missing shows nothing of `default`, where an administrator's would be checked.
    let limits = json!({"limits": [{"type": "Container", "default": {"cpu": "777m"}}]});
    site.api
        .post("/api/v1/namespaces/default/limitranges", &json!({"metadata": {"name": "l"}, "spec": limits}))
        .await
        .ok();
    site.client.run(&format!("grant --user ann --role admin --clusterid {id} -ns missing")).await.ok();
    let mut first = widget("w", 1);
    first["metadata"]["namespace"] = "missing".into();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "missing"}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    let plan = client.feed("diff -f -", json!([first, pod]).to_string()).await;
    assert!(
        plan.stdout.contains("--- missing: pod/p in missing") && !plan.stdout.contains("777m"),
        "{plan:?}"
    );

    let stranger = site.gateway.user("bob", &[]).await.under(&format!("/clusters/{id}"));
    stranger.get("/changes").await.expect(403);
    stranger.post("/changesets", &json!({"items": []})).await.expect(403);
}

#[tokio::test]
async fn a_tenant_sees_only_their_namespace_in_a_mesos_style_cluster() {
    a_tenant_sees_only_their_namespace(Site::mesos(Gateway::start().await).await).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_tenant_sees_only_their_namespace_in_kubernetes() {
    a_tenant_sees_only_their_namespace(Site::kubernetes(Gateway::start().await, &[]).await).await;
}
