//! Stored policies and classes take effect, or say that they have none. The conformance cases named `admission_*` hold
//! what can be compared in a cluster that other cases share.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, Reference, Tool, eventually, until};
use serde_json::{Value, json};

use crate::audit_trail::records;
use crate::service_accounts::{RBAC, account};
use crate::widgets::gone;

const CORE: &str = "/api/v1/namespaces/default";
const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
const STORAGE_CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

fn pod(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "a", "image": "a"}]}})
}

async fn default_classes_are_given_to_new_objects(api: &Api) {
    let default = |mark: &str| json!({"name": "usual", "annotations": {format!("{mark}.kubernetes.io/is-default-class"): "true"}});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let backend = json!({"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}});
    let ingresses = "/apis/networking.k8s.io/v1/namespaces/default/ingresses".to_owned();
    for (classes, class, collection, spec, field) in [
        (
            STORAGE_CLASSES,
            json!({"metadata": default("storageclass"), "provisioner": "example.com/disks"}),
            format!("{CORE}/persistentvolumeclaims"),
            claim,
            "storageClassName",
        ),
        (
            "/apis/networking.k8s.io/v1/ingressclasses",
            json!({"metadata": default("ingressclass"), "spec": {"controller": "example.com/proxy"}}),
            ingresses,
            backend,
            "ingressClassName",
        ),
        (
            "/apis/scheduling.k8s.io/v1/priorityclasses",
            json!({"metadata": {"name": "usual"}, "value": 7, "globalDefault": true}),
            format!("{CORE}/pods"),
            pod("a")["spec"].take(),
            "priorityClassName",
        ),
    ] {
        let object = json!({"metadata": {"name": "a"}, "spec": spec});
        let given =
            async || api.post(&format!("{collection}?dryRun=All"), &object).await.ok()["spec"][field].take();
        assert_eq!(given().await, Value::Null, "{field}");
        api.post(classes, &class).await.ok();
        until(field, async || given().await == "usual").await;
        api.delete(&format!("{classes}/usual")).await.ok();
        until(field, async || given().await.is_null()).await;
    }
}

#[tokio::test]
async fn default_classes_apply() {
    let gateway = Gateway::start().await;
    default_classes_are_given_to_new_objects(&gateway.cluster("local")).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn default_classes_apply_in_kubernetes_too() {
    let reference = Reference::start(&[]).await;
    default_classes_are_given_to_new_objects(&reference.api()).await;
}

#[tokio::test]
async fn what_can_have_no_effect_is_stored_with_a_warning() {
    let gateway = Gateway::start().await;
    let parent = json!({"resource": "services", "name": "a"});
    for (collection, name, spec) in [
        (
            "flowcontrol.apiserver.k8s.io/v1/flowschemas",
            "a",
            json!({"priorityLevelConfiguration": {"name": "a"}}),
        ),
        (
            "flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations",
            "a",
            json!({"type": "Limited", "limited": {"limitResponse": {"type": "Reject"}}}),
        ),
        ("networking.k8s.io/v1/servicecidrs", "a", json!({"cidrs": ["10.200.0.0/24"]})),
        ("networking.k8s.io/v1/ipaddresses", "10.200.0.1", json!({"parentRef": parent})),
    ] {
        let object = json!({"metadata": {"name": name}, "spec": spec});
        let answer = gateway.cluster("local").post(&format!("/apis/{collection}"), &object).await;
        assert!(
            answer.header("warning").concat().contains("has no effect in a Mesos-style cluster"),
            "{collection}"
        );
        answer.expect(201);
    }
}

#[tokio::test]
#[ignore = "needs kubectl"]
async fn an_api_service_says_that_it_is_not_served_and_harms_neither_discovery_nor_namespace_deletion() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let spec = json!({
        "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "kube-system", "name": "metrics-server"},
    });
    let service = json!({"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": spec});
    local.post("/apis/apiregistration.k8s.io/v1/apiservices", &service).await.ok();

    let kubectl = Tool::kubectl(&local);
    assert!(
        kubectl.run("get apiservice v1beta1.metrics.k8s.io").await.ok().contains("False (NotAggregated)")
    );
    let resources = kubectl.run("api-resources").await;
    assert_eq!(resources.stderr, "");
    assert!(!resources.ok().contains("metrics.k8s.io"));
    kubectl.run("create namespace brief").await.ok();
    kubectl.run("delete namespace brief").await.ok();
}

#[tokio::test]
async fn what_needs_a_kubelet_says_so() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    local.post(&format!("{CORE}/pods"), &pod("a")).await.ok();
    let of_pod =
        ["log", "exec", "attach", "portforward", "proxy/metrics"].map(|part| format!("{CORE}/pods/a/{part}"));
    for path in of_pod
        .into_iter()
        .chain([format!("{CORE}/services/kubernetes/proxy"), "/api/v1/nodes/a/proxy".into()])
    {
        let refusal = local.get(&path).await.expect(405);
        assert!(refusal.str_at(&["message"]).contains("is not available in a Mesos-style cluster"), "{path}");
    }
}

/// A policy on new ConfigMaps, with these fields in its spec.
fn policy(mut spec: Value) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    spec["matchConstraints"] = json!({"resourceRules": [rule]});
    json!({"metadata": {"name": "owned"}, "spec": spec})
}

#[tokio::test]
async fn what_a_policy_only_audits_is_in_the_audit_log() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let policy = policy(json!({
        "validations": [{"expression": "has(object.metadata.labels)", "message": "it has no owner"}],
        "auditAnnotations": [{"key": "name", "valueExpression": "string(object.metadata.name)"}],
    }));
    local.post(&format!("{ADMISSION}/validatingadmissionpolicies"), &policy).await.ok();
    let binding =
        json!({"metadata": {"name": "a"}, "spec": {"policyName": "owned", "validationActions": ["Audit"]}});
    local.post(&format!("{ADMISSION}/validatingadmissionpolicybindings"), &binding).await.ok();
    local
        .merge(CORE, &json!({"metadata": {"labels": {"pod-security.kubernetes.io/audit": "restricted"}}}))
        .await
        .ok();
    local.post(&format!("{CORE}/configmaps"), &json!({"metadata": {"name": "stray"}})).await.ok();
    local.post(&format!("{CORE}/pods"), &pod("a")).await.ok();

    let noted = async |key: &str| {
        let find = async || {
            records(&gateway, "audit.log").iter().find_map(|record| record["annotations"].get(key).cloned())
        };
        eventually(key, find).await.to_string()
    };
    assert_eq!(noted("owned/name").await, r#""stray""#);
    assert!(noted("validation.policy.admission.k8s.io/validation_failure").await.contains("it has no owner"));
    assert!(noted("pod-security.kubernetes.io/audit-violations").await.contains("runAsNonRoot"));
}

/// The account `robot`, with these rules in the whole cluster.
async fn robot_with(cluster: &Api, rules: Value) -> Api {
    cluster
        .post(&format!("{RBAC}/clusterroles"), &json!({"metadata": {"name": "robot"}, "rules": rules}))
        .await
        .ok();
    let subject = json!({"kind": "ServiceAccount", "namespace": "default", "name": "robot"});
    let role = json!({"kind": "ClusterRole", "name": "robot"});
    let binding = json!({"metadata": {"name": "robot"}, "roleRef": role, "subjects": [subject]});
    cluster.post(&format!("{RBAC}/clusterrolebindings"), &binding).await.ok();
    account(cluster, "default", "robot", json!({})).await
}

#[tokio::test]
async fn a_policy_cannot_be_used_to_read_what_its_author_may_not() {
    let gateway = Gateway::start().await;
    let group = "admissionregistration.k8s.io";
    let robot = robot_with(
        &gateway.cluster("local"),
        json!([{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]}]),
    )
    .await;
    let prying = policy(json!({
        "paramKind": {"apiVersion": "v1", "kind": "Secret"},
        "validations": [{"expression": "false", "messageExpression": "string(params.data.password)"}],
    }));
    let refusal = robot.post(&format!("{ADMISSION}/validatingadmissionpolicies"), &prying).await.expect(422);
    assert!(refusal.str_at(&["message"]).contains("paramKind"), "{refusal}");
}

#[tokio::test]
async fn approving_a_certificate_takes_a_right_to_its_signer() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let rules = json!([
        {"apiGroups": ["certificates.k8s.io"], "resources": ["certificatesigningrequests", "certificatesigningrequests/approval"], "verbs": ["*"]},
        {"apiGroups": ["certificates.k8s.io"], "resources": ["signers"], "resourceNames": ["example.com/*"], "verbs": ["approve"]},
    ]);
    let robot = robot_with(&local, rules).await;
    let key = rcgen::KeyPair::generate().unwrap();
    let pem = rcgen::CertificateParams::default().serialize_request(&key).unwrap().pem().unwrap();
    let requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
    for (name, signer, code) in [("ours", "example.com/web", 200), ("theirs", "example.org/web", 403)] {
        let spec = json!({"request": STANDARD.encode(&pem), "signerName": signer, "usages": ["client auth"], "username": "root"});
        let request = robot.post(requests, &json!({"metadata": {"name": name}, "spec": spec})).await.ok();
        assert_eq!(request["spec"]["username"], "system:serviceaccount:default:robot");
        let approved = json!({"status": {"conditions": [{"type": "Approved", "status": "True"}]}});
        robot.merge(&format!("{requests}/{name}/approval"), &approved).await.expect(code);
    }
}

#[tokio::test]
async fn a_volume_stays_while_it_is_bound_and_needs_no_controller_manager_to_go() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let path = |name: &str| format!("/api/v1/persistentvolumes/{name}");
    for (name, phase) in [("bound", "Bound"), ("free", "Available")] {
        let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/a"}});
        local
            .post("/api/v1/persistentvolumes", &json!({"metadata": {"name": name}, "spec": spec}))
            .await
            .ok();
        local.merge(&format!("{}/status", path(name)), &json!({"status": {"phase": phase}})).await.ok();
        local.delete(&path(name)).await.ok();
    }
    gone(&local, &path("free")).await;
    local.merge(&format!("{}/status", path("bound")), &json!({"status": {"phase": "Released"}})).await.ok();
    gone(&local, &path("bound")).await;
}

#[tokio::test]
async fn the_deletion_of_a_collection_is_warned_of_and_audited_too() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let mut policy =
        policy(json!({"validations": [{"expression": "false", "message": "it is still needed"}]}));
    policy["spec"]["matchConstraints"]["resourceRules"][0]["operations"] = json!(["DELETE"]);
    local.post(&format!("{ADMISSION}/validatingadmissionpolicies"), &policy).await.ok();
    let binding = json!({"metadata": {"name": "a"}, "spec": {"policyName": "owned", "validationActions": ["Audit", "Warn"]}});
    local.post(&format!("{ADMISSION}/validatingadmissionpolicybindings"), &binding).await.ok();
    for name in ["a", "b"] {
        local.post(&format!("{CORE}/configmaps"), &json!({"metadata": {"name": name}})).await.ok();
    }
    let warnings = local.delete(&format!("{CORE}/configmaps")).await.header("warning");
    assert!(matches!(&warnings[..], [only] if only.contains("it is still needed")), "{warnings:?}");
    let record = records(&gateway, "audit.log").pop().unwrap();
    assert!(record["annotations"].to_string().contains("it is still needed"), "{record}");
}

#[tokio::test]
async fn neither_a_resize_nor_a_binding_smuggles_anything_into_a_pod() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let path = format!("{CORE}/pods/a");
    let mut pod = pod("a");
    pod["spec"]["resources"] = json!({"limits": {"cpu": "1"}});
    pod["spec"]["initContainers"] = json!([{"name": "setup", "image": "setup"}]);
    let stored = local.post(&format!("{CORE}/pods"), &pod).await.ok();

    let privileged = |name| json!({"name": name, "image": name, "securityContext": {"privileged": true}});
    let spec = json!({"initContainers": null, "containers": [privileged("setup"), privileged("a")]});
    local.merge(&format!("{path}/resize"), &json!({"spec": spec})).await.expect(422);
    let binding =
        json!({"metadata": {"name": "a", "annotations": {"no key": "a"}}, "target": {"name": "node"}});
    local.post(&format!("{path}/binding"), &binding).await.expect(422);
    assert_eq!(local.get(&path).await.ok(), stored);
}
