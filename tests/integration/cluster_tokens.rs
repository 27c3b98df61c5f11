//! A token that belongs to one cluster reaches it without the path prefix, and reaches nothing else.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, Reference, Tool, free_port, until};
use serde_json::json;

use crate::revocation::bind;
use crate::service_accounts::account;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const OWN: &str = "/apis/gateway.bcs.io/v1";
const REVIEWS: &str = "/apis/authentication.k8s.io/v1/tokenreviews";

/// An administrator of everything, at the gateway's root, whose token is for one cluster.
pub(crate) async fn admin_of_only(gateway: &Gateway, cluster: &str) -> Api {
    let spec = json!({"user": "root", "groups": ["bcs:admins"], "cluster": cluster});
    gateway.api.with_token(gateway.create("Token", "", spec).await.ok().str_at(&["status", "token"]))
}

#[tokio::test]
async fn a_token_for_one_cluster_needs_no_prefix_and_reaches_no_other() {
    let gateway = Gateway::start().await;
    let shop = gateway.add_mesos("shop").await;
    let bound = admin_of_only(&gateway, "shop").await;
    let created = bound.post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    assert_eq!(shop.get(&format!("{MAPS}/a")).await.ok(), created);
    assert_eq!(bound.get(&format!("/clusters/shop{MAPS}/a")).await.ok(), created);
    assert_eq!(bound.get("/version").await.ok()["platform"], "linux/amd64");
    assert!(bound.get("/").await.ok().items_at(&["paths"]).contains(&json!("/apis/apps/v1")));

    bound.get(&format!("/clusters/local{MAPS}")).await.expect(401);
    gateway.cluster("local").post(MAPS, &json!({"metadata": {"name": "hidden"}})).await.ok();
    let through_fleet = bound.get(&format!("/fleets/all{MAPS}")).await;
    assert!(!through_fleet.body.to_string().contains("hidden"), "{}", through_fleet.body);
    let wider = json!({"apiVersion": "gateway.bcs.io/v1", "kind": "Token", "metadata": {"name": "a"}, "spec": {"user": "root"}});
    bound.post(&format!("{OWN}/tokens"), &wider).await.expect(401);
}

#[tokio::test]
async fn a_token_does_not_pass_to_a_later_cluster_of_the_same_name() {
    let gateway = Gateway::start().await;
    gateway.add_mesos("shop").await;
    let bound = admin_of_only(&gateway, "shop").await;
    gateway.api.delete(&format!("{OWN}/clusters/shop")).await.ok();
    until("the cluster to go", async || gateway.api.get(&format!("{OWN}/clusters/shop")).await.code == 404)
        .await;
    gateway.add_mesos("shop").await;
    bound.get(MAPS).await.expect(401);
}

#[tokio::test]
async fn a_service_account_reaches_its_cluster_with_only_a_host_and_a_port() {
    let gateway = Gateway::start().await;
    let shop = gateway.add_mesos("shop").await;
    bind(&shop, "robot", "view").await;
    let created = shop.post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    let robot = gateway.api.with_token(&account(&shop, "default", "robot", json!({})).await.token);
    assert_eq!(robot.get(&format!("{MAPS}/a")).await.ok(), created);
    robot.delete(&format!("{MAPS}/a")).await.expect(403);
}

#[tokio::test]
async fn a_token_review_names_the_holder_of_a_token_that_is_valid_in_its_cluster() {
    let gateway = Gateway::start().await;
    let (local, shop) = (gateway.cluster("local"), gateway.add_mesos("shop").await);
    let review = async |cluster: &Api, holder: &Api, audiences: &[&str]| {
        let asked = json!({"spec": {"token": holder.token, "audiences": audiences}});
        cluster.post(REVIEWS, &asked).await.expect(201)["status"].take()
    };
    let robot = account(&shop, "default", "robot", json!({})).await;
    let for_vault = account(&shop, "default", "robot", json!({"audiences": ["vault"]})).await;
    assert_eq!(review(&shop, &robot, &[]).await["user"]["username"], "system:serviceaccount:default:robot");
    assert_eq!(review(&shop, &for_vault, &["vault"]).await["audiences"], json!(["vault"]));

    let mut refusals = vec![
        review(&local, &robot, &[]).await,
        review(&local, &admin_of_only(&gateway, "shop").await, &[]).await,
        review(&shop, &for_vault, &[]).await,
        review(&shop, &robot, &["vault"]).await,
        review(&shop, &shop.with_token("made-up"), &[]).await,
    ];
    shop.delete("/api/v1/namespaces/default/serviceaccounts/robot").await.ok();
    refusals.push(review(&shop, &robot, &[]).await);
    for status in refusals {
        assert!(status["authenticated"] != true && status["user"] == json!({}), "{status}");
    }

    let viewer = gateway.user_with_role("ann", "viewer", "shop").await;
    let refusal = viewer.post(REVIEWS, &json!({"spec": {"token": shop.token}})).await.expect(403);
    assert!(refusal.str_at(&["message"]).contains("the role admin would"), "{refusal}");
    for path in [REVIEWS, "/apis/authentication.k8s.io/v1/selfsubjectreviews"] {
        let as_table =
            shop.request("POST", path).header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
        Answer::to(as_table.json(&json!({}))).await.expect(406);
    }
}

#[tokio::test]
async fn the_client_issues_such_a_token_and_prints_its_kubeconfig() {
    let gateway = Gateway::start().await;
    gateway.add_mesos("shop").await;
    let client = gateway.client();
    client.run("grant --user ann --role viewer --fleet all").await.ok();
    let token = client.run("token create --user ann --clusterid shop").await.ok();
    let kubeconfig = client.run(&format!("--token {token} kubeconfig --clusterid shop")).await.ok();
    assert!(kubeconfig.contains("current-context: shop") && !kubeconfig.contains("local"), "{kubeconfig}");
    let refusal = client.run(&format!("--token {token} kubeconfig --clusterid local")).await.failed();
    assert!(refusal.contains(r#"valid only in the cluster "shop""#), "{refusal}");
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn kubectl_proxy_serves_either_kind_of_cluster() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("k8s", &Reference::shared().await.api()).await;
    for id in ["local", "k8s"] {
        let kubectl = Tool::kubectl(&admin_of_only(&gateway, id).await);
        let port = free_port();
        let proxy = kubectl.spawn(&format!("proxy --port {port}"));
        proxy.prints("Starting to serve").await;
        let path = "/api/v1/namespaces/default";
        let namespace =
            Tool::new("curl".into()).run(&format!("-s http://127.0.0.1:{port}{path}")).await.json();
        assert_eq!(namespace.uid(), gateway.cluster(id).get(path).await.ok().uid());
    }
}
