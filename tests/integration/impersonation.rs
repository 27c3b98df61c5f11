//! `kubectl --as`, for the gateway's administrators.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Gateway, Reference, Tool, eventually, until};
use serde_json::json;

use crate::audit_trail::records;

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn an_administrator_acts_with_the_others_rights_and_the_log_names_both() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("real", &Reference::shared().await.api()).await;
    gateway.client().run("grant --group shop --role editor --fleet all -ns acted").await.ok();
    for id in ["local", "real"] {
        let kubectl = Tool::kubectl(&gateway.cluster(id));
        kubectl.run("create namespace acted").await.ok();
        assert_eq!(kubectl.run("auth can-i impersonate users").await.ok(), "yes\n");
        let as_ann =
            async |command: &str| kubectl.run(&format!("{command} -n acted --as ann --as-group shop")).await;
        assert_eq!(
            as_ann("auth whoami -o json").await.json()["status"]["userInfo"],
            json!({"username": "ann", "groups": ["shop"]})
        );
        as_ann("create configmap a").await.ok();
        assert!(as_ann("get secrets").await.failed().contains(r#"User "ann" cannot list"#));
        kubectl.run("get configmaps -n acted --as ann").await.failed();
        assert_eq!(kubectl.run("auth can-i get configmaps -n acted --as ann").await.stdout, "no\n");

        // A service account has what the cluster's own RBAC gives it.
        let as_robot = async |command: &str| {
            kubectl.run(&format!("{command} -n acted --as system:serviceaccount:acted:robot")).await
        };
        assert_eq!(as_robot("auth can-i list configmaps").await.stdout, "no\n");
        kubectl.run("create role reader --verb list --resource configmaps -n acted").await.ok();
        kubectl
            .run("create rolebinding reader --role reader --serviceaccount acted:robot -n acted")
            .await
            .ok();
        until("the binding", async || as_robot("get configmaps").await.code == Some(0)).await;
        assert!(as_robot("auth can-i --list").await.ok().contains("configmaps"));
        as_robot("get secrets").await.failed();

        for verb in ["create", "list"] {
            let is_it = |record: &serde_json::Value| {
                record["cluster"] == id
                    && record["resource"] == "configmaps"
                    && record["verb"] == verb
                    && record["code"] != 403
            };
            let record =
                eventually("the record", async || records(&gateway, "audit.log").into_iter().find(is_it))
                    .await;
            assert_eq!((&record["user"], &record["groups"]), (&json!("admin"), &json!(["bcs:admins"])));
            let acted_as = if verb == "create" { "ann" } else { "system:serviceaccount:acted:robot" };
            assert_eq!(record["impersonatedUser"]["username"], acted_as);
        }
    }
    let history = gateway.cluster("local").get("/history/api/v1/namespaces/acted/configmaps/a").await.ok();
    assert_eq!(history["items"][0]["user"], "admin as ann");
}

#[tokio::test]
async fn nobody_else_may_and_the_administrators_token_still_bounds_it() {
    let gateway = Gateway::start().await;
    gateway.add_mesos("other").await;
    let cluster_admin = gateway.user_with_role("ann", "admin", "local").await;
    let spec = json!({"user": "root", "groups": ["bcs:admins"], "cluster": "local"});
    let root =
        gateway.api.with_token(gateway.create("Token", "root", spec).await.ok().str_at(&["status", "token"]));
    let acting = |api: &bcs_tests::Api, path: &str, headers: &[(&str, &str)]| {
        headers.iter().fold(api.request("GET", path), |request, (name, value)| request.header(*name, *value))
    };
    let as_admin = [("Impersonate-User", "admin"), ("Impersonate-Group", "bcs:admins")];
    Answer::to(acting(&cluster_admin, "/version", &as_admin)).await.expect(403);
    Answer::to(acting(&root, "/clusters/other/version", &as_admin)).await.expect(401);
    Answer::to(acting(&root, "/version", &as_admin[1..])).await.expect(400);
    Answer::to(acting(&root, "/version", &[as_admin[0], ("Impersonate-Uid", "1")])).await.expect(403);

    let watch =
        acting(&root, "/api/v1/secrets?watch=true", &[("Impersonate-User", "ann")]).send().await.unwrap();
    gateway.api.delete("/apis/gateway.bcs.io/v1/tokens/root").await.ok();
    assert_eq!(bcs_tests::Watch::from(watch).event().await["object"]["code"], 401);
}
