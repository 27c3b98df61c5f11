//! The admin of a namespace cannot give themselves, or a service account, more than they hold. Both drivers agree.

use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, HttpsServer, Reference, Tool};
use serde_json::{Value, json};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const NAMESPACE: &str = "escalation";

fn rule(verb: &str, group: &str, resource: &str) -> Value {
    json!({"verbs": [verb], "apiGroups": [group], "resources": [resource]})
}

fn role(name: &str, rule: Value) -> Value {
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": name}, "rules": [rule]})
}

fn binding(kind: &str, role: &str) -> Value {
    let subject = json!({"kind": "ServiceAccount", "name": "robot", "namespace": NAMESPACE});
    json!({"metadata": {"generateName": "bound-"}, "roleRef": {"kind": kind, "name": role}, "subjects": [subject]})
}

#[track_caller]
fn assert_escalation(answer: Answer) {
    let refusal = answer.expect(403);
    assert!(refusal.str_at(&["message"]).contains("not currently held"), "{refusal}");
}

async fn patch(api: &Api, path: &str, media_type: &str, body: &Value) -> Answer {
    let request = api
        .request("PATCH", &format!("{path}?fieldManager=test"))
        .header("content-type", format!("application/{media_type}"));
    Answer::to(request.body(body.to_string())).await
}

async fn check(gateway: &Gateway, id: &str) {
    let admin = gateway.cluster(id);
    admin.post("/api/v1/namespaces", &json!({"metadata": {"name": NAMESPACE}})).await.ok();
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": "escalation.example.com", "scope": "Namespaced", "names": {"kind": "Lamp", "plural": "lamps"}, "versions": [version]});
    let definition = json!({"metadata": {"name": "lamps.escalation.example.com"}, "spec": spec});
    admin.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition).await.ok();
    let client = gateway.client();
    client.run(&format!("grant --user ann --role admin --clusterid {id} -ns {NAMESPACE}")).await.ok();
    let ann = gateway.user("ann", &[]).await.under(&format!("/clusters/{id}"));
    let roles = format!("{RBAC}/namespaces/{NAMESPACE}/roles");
    let bindings = format!("{RBAC}/namespaces/{NAMESPACE}/rolebindings");

    let quota = format!("/api/v1/namespaces/{NAMESPACE}/resourcequotas/cap");
    let refusal = ann.delete(&quota).await.expect(403);
    assert!(refusal.str_at(&["message"]).ends_with("just this with an AccessRole"), "{refusal}");

    // What they hold, they may pass on.
    for (number, held) in [
        rule("delete", "", "secrets"),
        rule("create", "", "pods/exec"),
        rule("list", "metrics.k8s.io", "pods"),
        rule("update", "escalation.example.com", "lamps/status"),
        rule("update", "escalation.example.com", "lamps/finalizers"),
    ]
    .into_iter()
    .enumerate()
    {
        ann.post(&roles, &role(&format!("held-{number}"), held)).await.expect(201);
    }
    for (kind, name) in
        [("Role", "held-0"), ("ClusterRole", "admin"), ("ClusterRole", "system:aggregate-to-edit")]
    {
        ann.post(&bindings, &binding(kind, name)).await.expect(201);
    }

    // Nothing else, by any verb or route.
    let lifts_quota = rule("delete", "", "resourcequotas");
    for more in [
        lifts_quota.clone(),
        rule("*", "", "secrets"),
        rule("get", "*", "pods"),
        rule("get", "apps", "*"),
        rule("update", "", "namespaces"),
        rule("escalate", "rbac.authorization.k8s.io", "roles"),
        rule("create", "aggregated.example.com", "things"),
    ] {
        assert_escalation(ann.post(&roles, &role("more", more)).await);
    }
    assert_escalation(ann.post(&bindings, &binding("ClusterRole", "cluster-admin")).await);
    ann.post(&bindings, &binding("Role", "to-come")).await.expect(404);
    let held = format!("{roles}/held-0");
    let wider = role("held-0", lifts_quota.clone());
    assert_escalation(ann.put(&held, &wider).await);
    for media_type in ["merge-patch+json", "strategic-merge-patch+json"] {
        assert_escalation(patch(&ann, &held, media_type, &wider).await);
    }
    assert_escalation(
        patch(&ann, &format!("{roles}/more"), "apply-patch+yaml", &role("more", lifts_quota.clone())).await,
    );
    let add = |resource: &str| json!([{"op": "add", "path": "/rules/0/resources/-", "value": resource}]);
    assert_escalation(patch(&ann, &held, "json-patch+json", &add("resourcequotas")).await);
    patch(&ann, &held, "json-patch+json", &add("configmaps")).await.ok();
    let bcs_route = format!("/bcsapi/v4/scheduler/k8s/customresources{}", &roles["/apis".len()..]);
    let root = gateway.api.with_token(&ann.token);
    assert_escalation(
        Answer::to(
            root.request("POST", &bcs_route)
                .header("BCS-ClusterID", id)
                .body(wider.to_string().replace("held-0", "more")),
        )
        .await,
    );
    let in_protobuf = Tool::kubectl(&ann)
        .run(&format!("create rolebinding more --clusterrole cluster-admin --user x -n {NAMESPACE}"))
        .await;
    assert!(in_protobuf.failed().contains("not currently held"));
    admin.get(&format!("{roles}/more")).await.expect(404);
    assert_eq!(admin.get(&held).await.ok()["rules"][0]["resources"], json!(["secrets", "configmaps"]));

    // An administrator's binding can be tidied, but not given to somebody else.
    let mighty = admin.post(&bindings, &binding("ClusterRole", "cluster-admin")).await.ok();
    let mighty = format!("{bindings}/{}", mighty.name());
    assert_escalation(
        ann.merge(&mighty, &json!({"subjects": [{"kind": "ServiceAccount", "name": "mine"}]})).await,
    );
    ann.merge(&mighty, &json!({"metadata": {"finalizers": null}})).await.ok();
    ann.delete(&mighty).await.ok();

    // An AccessRole that may write bindings is held to the same rule, and has `bind` as in Kubernetes.
    let may_bind = json!({"verbs": ["bind"], "apiGroups": ["rbac.authorization.k8s.io"], "resources": ["clusterroles"], "resourceNames": ["view"]});
    let rules = json!([rule("create", "rbac.authorization.k8s.io", "rolebindings"), may_bind]);
    gateway.create("AccessRole", "binder", json!({"rules": rules})).await.ok();
    let bob = gateway.user_with_role("bob", "binder", id).await;
    bob.post(&bindings, &binding("ClusterRole", "view")).await.ok();
    assert_escalation(bob.post(&bindings, &binding("Role", "held-0")).await);

    // A binding that names a person is stored, with a warning.
    let mut for_a_person = binding("Role", "held-0");
    for_a_person["subjects"] =
        json!([{"kind": "Group", "name": "system:authenticated"}, {"kind": "User", "name": "bob"}]);
    let warned = ann.post(&bindings, &for_a_person).await;
    let command = format!("bcs-client grant --user bob --role ROLE --clusterid {id} -ns {NAMESPACE}");
    assert!(warned.code == 201 && warned.header("warning").concat().contains(&command), "{warned:?}");
    assert!(ann.post(&bindings, &binding("Role", "held-0")).await.header("warning").is_empty());
}

#[tokio::test]
#[ignore = "needs kubectl"]
async fn on_a_mesos_cluster() {
    let gateway = Gateway::start().await;
    check(&gateway, "local").await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn on_a_kubernetes_cluster() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("real", &Reference::shared().await.api()).await;
    check(&gateway, "real").await;
}

/// Writing a binding as it is needs no rights. The stand-in withdraws it right after the gateway's check.
#[tokio::test]
async fn a_write_that_was_checked_does_not_bring_back_a_binding_that_has_gone_since() {
    let (gateway, upstream) = tokio::join!(Gateway::start(), Gateway::start());
    let real = upstream.cluster("local");
    let bindings = format!("{RBAC}/namespaces/default/rolebindings");
    let path = format!("{bindings}/mighty");
    let mut mighty = binding("ClusterRole", "cluster-admin");
    mighty["apiVersion"] = "rbac.authorization.k8s.io/v1".into();
    mighty["roleRef"]["apiGroup"] = "rbac.authorization.k8s.io".into();
    mighty["kind"] = "RoleBinding".into();
    mighty["metadata"] = json!({"name": "mighty"});

    let behind = real.clone();
    let withdraw = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
        if method != Method::GET && !uri.to_string().contains("dryRun") {
            behind.delete(uri.path()).await.ok();
        }
        let mut request = behind.request(method.as_str(), &uri.to_string()).body(body);
        if let Some(media_type) = headers.get("content-type") {
            request = request.header("content-type", media_type);
        }
        let answer = Answer::to(request).await;
        (StatusCode::from_u16(answer.code).unwrap(), answer.body.to_string())
    };
    let server = HttpsServer::start(Router::new().fallback(withdraw), &[]).await;
    gateway.add_kubernetes("far", &crate::forwarding::at(&server, "")).await;
    gateway.client().run("grant --user ann --role admin --clusterid far -ns default").await.ok();
    let ann = gateway.user("ann", &[]).await.under("/clusters/far");

    real.post(&bindings, &mighty).await.ok();
    patch(&ann, &path, "apply-patch+yaml", &mighty).await.expect(409);
    real.get(&path).await.expect(404);
    real.post(&bindings, &mighty).await.ok();
    ann.put(&path, &mighty).await.expect(409);
    real.get(&path).await.expect(404);
}
