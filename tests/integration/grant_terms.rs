//! Grants that expire, that name several namespaces or a pattern, and what their holders can list.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, Reference, Tool};
use serde_json::{Value, json};

const GRANTS: &str = "/apis/gateway.bcs.io/v1/grants";

fn names(list: &Value) -> Vec<&str> {
    list.items_at(&["items"]).iter().map(ValueExt::name).collect()
}

async fn add_namespace(cluster: &Api, name: &str) {
    cluster.post("/api/v1/namespaces", &json!({"metadata": {"name": name}})).await.ok();
    cluster
        .post(&format!("/api/v1/namespaces/{name}/configmaps"), &json!({"metadata": {"name": name}}))
        .await
        .ok();
}

async fn check_patterns(gateway: &Gateway, id: &str) {
    let admin = gateway.cluster(id);
    for name in ["crew-a", "crew-b", "crew", "my-crew-a", "plain"] {
        add_namespace(&admin, name).await;
    }
    let root = gateway.user("ann", &[]).await;
    gateway
        .client()
        .run(&format!("grant --user ann --role editor --clusterid {id} -ns crew-* -ns plain"))
        .await
        .ok();
    let ann = root.under(&format!("/clusters/{id}"));
    for (name, code) in [("crew-a", 200), ("plain", 200), ("crew", 403), ("my-crew-a", 403)] {
        ann.get(&format!("/api/v1/namespaces/{name}/configmaps")).await.expect(code);
    }
    let own = ["crew-a", "crew-b", "plain"];
    let listed = ann.get("/api/v1/namespaces?limit=1").await.ok();
    assert_eq!((names(&listed), listed.str_at(&["metadata", "continue"])), (own.to_vec(), ""));
    let table = Tool::client(&root).run(&format!("list -t namespaces --clusterid {id}")).await.ok();
    assert_eq!(Vec::from_iter(table.lines().skip(1).map(|row| row.split(' ').next().unwrap())), own);
    ann.get("/api/v1/namespaces?watch=true").await.expect(403);

    // A fleet narrows to the same namespaces, page by page, and its watch takes in one that is created later.
    let fleet = root.under("/fleets/all");
    for collection in ["namespaces", "configmaps"] {
        let mut all = Vec::new();
        let mut page = json!({});
        while all.is_empty() || !page.str_at(&["metadata", "continue"]).is_empty() {
            page = fleet
                .get(&format!(
                    "/api/v1/{collection}?limit=2&continue={}",
                    page.str_at(&["metadata", "continue"])
                ))
                .await
                .ok();
            all.extend(names(&page).into_iter().map(str::to_owned));
        }
        assert_eq!(all, own, "{collection}");
    }
    let mut watch = fleet.watch("/api/v1/configmaps?fieldSelector=metadata.name=crew-c").await;
    add_namespace(&admin, "crew-c").await;
    assert_eq!(watch.event().await["object"].namespace(), "crew-c");

    // A pattern makes no namespaces, which would have no quota.
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "a"}});
    let url = "/bcsapi/v4/scheduler/k8s/customresources/coordination.k8s.io/v1/namespaces/crew-new/leases";
    Answer::to(root.request("POST", url).header("BCS-ClusterID", id).json(&lease)).await.expect(404);
    admin.get("/api/v1/namespaces/crew-new").await.expect(404);
}

#[tokio::test]
async fn a_pattern_covers_and_lists_its_namespaces_on_a_mesos_cluster() {
    check_patterns(&Gateway::start().await, "local").await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_pattern_covers_and_lists_its_namespaces_on_a_kubernetes_cluster() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("real", &Reference::shared().await.api()).await;
    check_patterns(&gateway, "real").await;
}

#[tokio::test]
async fn a_revocation_takes_all_that_it_names_or_nothing() {
    let gateway = Gateway::start().await;
    let client = gateway.client();
    let run = async |verb: &str, namespaces: &str| {
        client.run(&format!("{verb} --user ann --role viewer --clusterid local {namespaces}")).await
    };
    run("grant", "-ns a -ns b -ns team-* -ns team-a").await.ok();
    assert!(run("grant", "-ns b -ns a").await.ok().contains("unchanged"));
    assert!(run("grant", "-ns a*b*").await.failed().contains("at most one *"));
    assert!(run("revoke", "-ns a -ns c").await.failed().contains("nothing was revoked"));
    assert!(run("revoke", "-ns team-a").await.failed().contains("by a pattern"));
    assert!(run("revoke", "-ns a -ns team-*").await.ok().contains("narrowed"));
    assert_eq!(gateway.api.get(GRANTS).await.ok()["items"][0]["spec"]["namespaces"], json!(["b", "team-a"]));
    assert!(
        client
            .run("list -t configmaps --clusterid local -ns a -ns b")
            .await
            .failed()
            .contains("multiple times")
    );
}

#[tokio::test]
async fn an_expiry_ends_a_grant_with_its_streams_and_no_restore_or_extension_hides_the_gap() {
    const MAP: &str = "/api/v1/namespaces/default/configmaps/a";
    let mut gateway = Gateway::start().await;
    let admin = gateway.cluster("local");
    let ann = gateway.user("ann", &[]).await.under("/clusters/local");
    let client = gateway.client();
    let grant = async |ttl: &str| {
        client.run(&format!("grant --user ann --role viewer --clusterid local --ttl {ttl}")).await
    };
    assert!(grant("1h").await.ok().contains("created, until"));
    assert!(grant("8h").await.ok().contains("extended, until"));
    assert!(grant("1h").await.failed().contains("revoke it first"));
    let path = format!("{GRANTS}/{}", gateway.api.get(GRANTS).await.ok()["items"][0].name());
    let backup = format!("{}/backup.db", gateway.data_dir().display());
    gateway.operator().run(&format!("backup {backup}")).await.ok();

    let mut watch = ann.watch("/api/v1/pods").await;
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(1);
    gateway.api.merge(&path, &json!({"spec": {"expires": soon}})).await.ok();
    assert_eq!(watch.event().await["object"]["code"], 403);
    admin.post("/api/v1/namespaces/default/configmaps", &json!({"metadata": {"name": "a"}})).await.ok();
    admin.merge(MAP, &json!({"data": {"a": "b"}})).await.ok();
    ann.get(MAP).await.expect(403);
    gateway.api.merge(&path, &json!({"spec": {"expires": null}})).await.ok();
    assert_eq!(ann.get(&format!("/history{MAP}")).await.ok().items_at(&["items"]).len(), 1);

    gateway.api.merge(&path, &json!({"spec": {"expires": soon}})).await.ok();
    gateway.stop().await;
    assert!(
        gateway.operator().run(&format!("restore {backup} --replace")).await.ok().contains("stays narrowed")
    );
    gateway.restart().await;
    ann.get("/version").await.expect(403);
    bcs_tests::until("the expired grant to go", async || gateway.api.get(&path).await.code == 404).await;
}

#[tokio::test]
async fn people_list_their_own_grants_and_roles_and_no_others() {
    let gateway = Gateway::start().await;
    let rules = json!({"rules": [{"verbs": ["get"], "apiGroups": [""], "resources": ["pods"]}]});
    for (name, subject) in [("own", "user"), ("ours", "group"), ("theirs", "user")] {
        gateway.create("AccessRole", name, rules.clone()).await.ok();
        let holder = if name == "theirs" { "bob" } else { "ann" };
        gateway.create("Grant", name, json!({subject: holder, "role": name, "cluster": "local"})).await.ok();
    }
    let ann = gateway.user("ann", &["ann"]).await;
    for collection in [GRANTS, "/apis/gateway.bcs.io/v1/accessroles"] {
        assert_eq!(names(&ann.get(&format!("{collection}?limit=1")).await.ok()), ["ours", "own"]);
        ann.get(&format!("{collection}/own")).await.ok();
        ann.get(&format!("{collection}/theirs")).await.expect(404);
        ann.get(&format!("{collection}?watch=true")).await.expect(403);
        ann.get(&format!("/history{collection}/own")).await.expect(403);
        ann.delete(&format!("{collection}/own")).await.expect(403);
    }
    let client = Tool::client(&ann);
    assert_eq!(client.run("grants").await.ok().lines().count(), 3);
    client.run("grant --user ann --role own --clusterid local").await.failed();
}

#[tokio::test]
async fn a_grant_that_can_match_nobody_or_reaches_too_far_draws_a_warning() {
    let gateway = Gateway::start().await;
    gateway.user("ann", &["shop"]).await;
    for (subject, cause) in [
        ("--user ann", ""),
        ("--group shop", ""),
        ("--user shop", "no valid token names it"),
        ("--group oidc:shop", "no OIDC issuer"),
        ("--user system:serviceaccount:a:b", "RoleBindings"),
    ] {
        let run = gateway.client().run(&format!("grant {subject} --role viewer --fleet all")).await;
        assert!(run.stderr.contains(cause) && run.stderr.is_empty() == cause.is_empty(), "{run:?}");
        run.ok();
    }
    let run = gateway.client().run("grant --user ann --role developer --fleet all -ns *-system").await;
    assert!(run.stderr.contains("covers kube-system"), "{run:?}");
}

#[tokio::test]
async fn a_patterns_fleet_watch_outlasts_a_members_outage() {
    let (gateway, mut upstream) = tokio::join!(Gateway::start(), Gateway::start());
    let far = gateway.add_kubernetes("far", &upstream.cluster("local")).await;
    add_namespace(&far, "crew-far").await;
    gateway.client().run("grant --user ann --role viewer --fleet all -ns crew-*").await.ok();
    let mut watch = gateway.user("ann", &[]).await.watch("/fleets/all/api/v1/configmaps").await;
    assert_eq!(watch.event().await["object"].name(), "crew-far");

    // The new namespace shows that the sources have been worked out again during the outage.
    upstream.kill();
    add_namespace(&gateway.cluster("local"), "crew-near").await;
    assert_eq!(watch.event().await["object"].name(), "crew-near");
    upstream.restart().await;
    far.post("/api/v1/namespaces/crew-far/configmaps", &json!({"metadata": {"name": "later"}})).await.ok();
    assert_eq!(watch.event().await["object"].name(), "later");
}

#[tokio::test]
async fn a_fleets_watch_of_each_namespace_counts_against_the_callers_limit_on_that_cluster() {
    let gateway = Gateway::builder().flags(&["--max-watches-per-user", "2"]).start().await;
    for name in ["crew-a", "crew-b", "crew-c"] {
        add_namespace(&gateway.cluster("local"), name).await;
    }
    gateway.client().run("grant --user ann --role viewer --fleet all -ns crew-*").await.ok();
    let ann = gateway.user("ann", &[]).await;
    let mut watch = ann.watch("/fleets/all/api/v1/pods?allowWatchBookmarks=true").await;
    let bookmark = watch.event().await;
    assert_eq!(bookmark["object"]["metadata"]["annotations"]["gateway.bcs.io/unavailable"], "local");
    ann.get("/clusters/local/api/v1/namespaces/crew-a/pods?watch=true").await.expect(429);
}
