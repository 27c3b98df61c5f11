//! A grant means the same on both drivers and on every route, and `can-i` agrees with it.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, Reference, Tool, Wire, eventually, until};
use serde_json::{Value, json};

const GROUP: &str = "access.example.com";
const MINE: &str = "access-mine";
const OTHER: &str = "access-other";
const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Role {
    Nobody,
    Viewer,
    Editor,
    Developer,
    Admin,
    /// What no grant that names namespaces gives, not even with the role `admin`.
    Owner,
}
use Role::{Admin, Developer, Editor, Nobody, Owner, Viewer};

/// A resource's group and plural, any subresource, its namespace, and the least roles that read and write it.
type Row = (&'static str, &'static str, &'static str, Option<&'static str>, Role, Role);

const RESOURCES: [Row; 29] = [
    (GROUP, "widgets", "", Some(MINE), Viewer, Editor),
    (GROUP, "widgets", "status", Some(MINE), Viewer, Editor),
    (GROUP, "widgets", "", Some(OTHER), Viewer, Editor),
    (GROUP, "regions", "", None, Viewer, Editor),
    ("aggregated.example.com", "things", "", Some(MINE), Viewer, Owner),
    ("", "configmaps", "", Some(MINE), Viewer, Editor),
    ("", "services", "", Some(MINE), Viewer, Editor),
    ("", "services", "proxy", Some(MINE), Admin, Admin),
    ("", "events", "", Some(MINE), Viewer, Editor),
    ("coordination.k8s.io", "leases", "", Some(MINE), Viewer, Editor),
    ("", "secrets", "", Some(MINE), Admin, Admin),
    ("", "secrets", "", Some(OTHER), Admin, Admin),
    ("", "pods", "", Some(MINE), Viewer, Developer),
    ("", "pods", "status", Some(MINE), Viewer, Owner),
    ("", "resourcequotas", "", Some(MINE), Viewer, Owner),
    ("", "limitranges", "", Some(MINE), Viewer, Owner),
    ("", "serviceaccounts", "", Some(MINE), Viewer, Admin),
    ("apps", "deployments", "", Some(MINE), Viewer, Developer),
    ("batch", "cronjobs", "", Some(OTHER), Viewer, Developer),
    ("networking.k8s.io", "networkpolicies", "", Some(MINE), Viewer, Admin),
    ("", "pods", "log", Some(MINE), Viewer, Owner),
    ("", "pods", "exec", Some(MINE), Admin, Admin),
    ("", "serviceaccounts", "token", Some(MINE), Owner, Admin),
    ("", "namespaces", "", None, Viewer, Admin),
    ("", "nodes", "proxy", None, Admin, Admin),
    ("apps", "deployments", "scale", Some(MINE), Viewer, Developer),
    ("rbac.authorization.k8s.io", "rolebindings", "", Some(MINE), Viewer, Admin),
    ("rbac.authorization.k8s.io", "clusterroles", "", None, Viewer, Admin),
    ("apiextensions.k8s.io", "customresourcedefinitions", "", None, Viewer, Admin),
];

/// A verb, its method, and whether it names an object. No request here matches or stores anything.
const VERBS: [(&str, &str, bool); 8] = [
    ("get", "GET", true),
    ("list", "GET", false),
    ("watch", "GET", false),
    ("create", "POST", false),
    ("update", "PUT", true),
    ("patch", "PATCH", true),
    ("delete", "DELETE", true),
    ("deletecollection", "DELETE", false),
];

struct Caller {
    root: Api,
    role: Role,
    only_mine: bool,
    /// Whether the grant names the AccessRole `tester`, and not the role of that rank.
    is_tester: bool,
}

/// The rules of the AccessRole `tester`, as verbs, a group and resources.
const TESTER: [(&[&str], &str, &[&str]); 4] = [
    (&["get", "list"], "", &["secrets", "pods/log"]),
    (&["*"], "apps", &["*/scale"]),
    (&["create", "delete"], "*", &["things", "regions"]),
    (&["watch", "deletecollection"], GROUP, &["*"]),
];

fn tester_may(verb: &str, group: &str, plural: &str, subresource: &str) -> bool {
    match (group, plural, subresource) {
        ("", "secrets", "") | ("", "pods", "log") => ["get", "list"].contains(&verb),
        ("apps", _, "scale") => true,
        (GROUP, _, _) if ["watch", "deletecollection"].contains(&verb) => true,
        (_, "things" | "regions", "") => ["create", "delete"].contains(&verb),
        _ => false,
    }
}

async fn prepare(gateway: &Gateway) -> Vec<Caller> {
    let cluster = gateway.cluster("tested");
    for name in [MINE, OTHER] {
        cluster.post("/api/v1/namespaces", &json!({"metadata": {"name": name}})).await.ok();
    }
    for (kind, plural, scope) in [("Widget", "widgets", "Namespaced"), ("Region", "regions", "Cluster")] {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
        let spec = json!({"group": GROUP, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]});
        let definition = json!({"metadata": {"name": format!("{plural}.{GROUP}")}, "spec": spec});
        cluster.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition).await.ok();
        let served =
            async || (cluster.get(&format!("/apis/{GROUP}/v1/{plural}")).await.code == 200).then_some(());
        eventually("the kind to be served", served).await;
    }
    // All the power in the world, somewhere else.
    let elsewhere = gateway.user_with_role("elsewhere", "admin", "local").await;
    let mut callers = vec![Caller {
        root: gateway.api.with_token(&elsewhere.token),
        role: Nobody,
        only_mine: false,
        is_tester: false,
    }];
    let rules = TESTER.map(
        |(verbs, group, resources)| json!({"verbs": verbs, "apiGroups": [group], "resources": resources}),
    );
    gateway.create("AccessRole", "tester", json!({"rules": rules})).await.ok();
    for (name, role) in [
        ("viewer", Viewer),
        ("editor", Editor),
        ("developer", Developer),
        ("admin", Admin),
        ("tester", Nobody),
    ] {
        for only_mine in [false, true] {
            let user = format!("{name}-{only_mine}");
            let mut grant = json!({"user": user, "role": name, "cluster": "tested"});
            grant.put_at(
                &["namespaces"],
                only_mine.then_some(&json!([if role == Developer { "access-m*" } else { MINE }])),
            );
            gateway.create("Grant", "", grant).await.ok();
            callers.push(Caller {
                root: gateway.user(&user, &[]).await,
                role,
                only_mine,
                is_tester: name == "tester",
            });
        }
    }
    callers
}

/// The URLs that lead to a Kubernetes path of the tested cluster.
fn routes(path: &str) -> Vec<String> {
    let bcs = "/bcsapi/v4/scheduler/mesos";
    let definitions = path.strip_prefix("/apis/apiextensions.k8s.io/v1").map(|rest| format!("{bcs}{rest}"));
    let objects = path.strip_prefix("/apis").map(|rest| format!("{bcs}/customresources{rest}"));
    let prefixed = ["/clusters/tested", "/tunnels/clusters/TESTED"].map(|prefix| format!("{prefix}{path}"));
    prefixed.into_iter().chain(definitions).chain(objects).collect()
}

async fn code(caller: &Api, method: &str, url: &str) -> u16 {
    caller.request(method, url).header("BCS-ClusterID", "tested").send().await.unwrap().status().as_u16()
}

impl Caller {
    fn should_pass(&self, needed: Role, namespace: Option<&str>) -> bool {
        let rank = if self.role == Admin && !self.only_mine { Owner } else { self.role };
        rank >= needed && self.covers(namespace)
    }

    fn covers(&self, namespace: Option<&str>) -> bool {
        !self.only_mine || namespace == Some(MINE)
    }

    /// Checks a Kubernetes path on every route that leads to it.
    async fn check(&self, method: &str, path: &str, expected: bool) {
        for url in routes(path) {
            let code = code(&self.root, method, &url).await;
            assert!(code != 401 && code < 500, "{method} {url} got {code}");
            assert_eq!(
                code != 403,
                expected,
                "{:?} only_mine={}: {method} {url} got {code}",
                self.role,
                self.only_mine
            );
        }
    }

    async fn can_i(&self, attributes: Value) -> bool {
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let answer = self.root.post(&format!("/clusters/tested{REVIEWS}"), &review).await;
        answer.code != 403 && answer.expect(201)["status"]["allowed"] == true
    }

    async fn check_resources(&self) {
        for (group, plural, subresource, namespace, reader, writer) in RESOURCES {
            let root = if group.is_empty() { "/api/v1".to_owned() } else { format!("/apis/{group}/v1") };
            let scope = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
            for (verb, method, named) in VERBS {
                let rest = match (subresource, named, verb) {
                    ("", true, _) => "/absent".to_owned(),
                    ("", false, _) => format!("?labelSelector=absent&watch={}", verb == "watch"),
                    (_, true, _) | (_, _, "create") => format!("/absent/{subresource}"),
                    _ => continue,
                };
                let expected = match (plural, subresource, verb) {
                    ("namespaces", _, "list") if self.only_mine => true,
                    _ if self.is_tester => {
                        tester_may(verb, group, plural, subresource) && self.covers(namespace)
                    }
                    // A token is only ever created.
                    (_, "token", "update" | "patch" | "delete") => self.should_pass(Owner, namespace),
                    _ => self.should_pass(if method == "GET" { reader } else { writer }, namespace),
                };
                self.check(method, &format!("{root}{scope}/{plural}{rest}"), expected).await;
                // kubectl names a namespace even for a kind that has none.
                let asked = json!({
                    "verb": verb, "group": group, "resource": plural, "subresource": subresource,
                    "namespace": namespace.unwrap_or(MINE),
                });
                assert_eq!(
                    self.can_i(asked.clone()).await,
                    expected,
                    "{:?} {}: {asked}",
                    self.role,
                    self.only_mine
                );
            }
        }
    }

    async fn check_other_paths(&self) {
        for (method, path, needed, namespace) in [
            ("GET", "/apis", Viewer, Some(MINE)),
            ("GET", "/api/v1", Viewer, Some(MINE)),
            ("GET", "/version", Viewer, Some(MINE)),
            ("GET", "/openapi/v3", Viewer, Some(MINE)),
            ("POST", "/apis", Admin, None),
            ("GET", "/logs/absent", Admin, None),
            ("GET", "/healthz", Admin, None),
            ("GET", "/api/v1/configmaps", Viewer, None),
            ("GET", "/api/v1/secrets", Admin, None),
            ("GET", "/api/v1/namespaces/access-mine", Viewer, Some(MINE)),
            ("PATCH", "/api/v1/namespaces/access-mine", Admin, None),
            ("PUT", "/api/v1/namespaces/access-mine/finalize", Admin, None),
            ("GET", "/api/v1/namespaces/access-mine/%73ecrets", Admin, Some(MINE)),
            ("GET", "/api/v1/namespaces/access-mine/secrets/", Admin, Some(MINE)),
            ("HEAD", "/api/v1/namespaces/access-mine/secrets/absent", Admin, Some(MINE)),
            ("GET", "/api/v1/watch/namespaces/access-mine/secrets", Admin, Some(MINE)),
            ("GET", "/api/v1/proxy/namespaces/access-mine/services/absent", Owner, Some(MINE)),
            ("OPTIONS", "/api/v1/namespaces/access-mine/configmaps", Owner, Some(MINE)),
        ] {
            self.check(method, path, self.should_pass(needed, namespace)).await;
        }
        let everything = json!({"verb": "get", "group": "*", "resource": "*", "namespace": MINE});
        assert_eq!(self.can_i(everything).await, self.should_pass(Owner, None));

        let mut wire = Wire::open(&self.root.under("/clusters/tested")).await;
        for path in
            ["configmaps/../secrets", "configmaps/%2e%2e/secrets", "configmaps/..%2Fsecrets", "/secrets"]
        {
            wire.begin("GET", &format!("/api/v1/namespaces/{MINE}/{path}"), &[]).await;
            assert_eq!(wire.answer().await.0, 400, "{path}");
        }
        for header in
            ["Impersonate-User: admin", "impersonate-group: system:masters", "Impersonate-Extra-A: b"]
        {
            wire.begin("GET", "/version", &[header]).await;
            assert_eq!(wire.answer().await.0, 403, "{header}");
        }
    }

    /// After an upgrade that fails, the connection is still the gateway's, and each request is judged.
    async fn check_failed_upgrades(&self) {
        let mut wire = Wire::open(&self.root.under("/clusters/tested")).await;
        for (path, needed) in
            [("configmaps/absent", Viewer), ("pods/absent/exec", Admin), ("secrets/absent", Admin)]
        {
            let upgrade = ["Connection: Upgrade", "Upgrade: SPDY/3.1"];
            wire.begin("GET", &format!("/api/v1/namespaces/{MINE}/{path}"), &upgrade).await;
            // A Mesos-style cluster has no exec, for any Pod.
            let failures: &[u16] = if self.role < needed {
                &[403]
            } else if path.ends_with("exec") {
                &[404, 405]
            } else {
                &[404]
            };
            let code = wire.answer().await.0;
            assert!(failures.contains(&code), "{path}: {code}");
        }
    }

    /// A missing namespace appears only for a caller who may write in it.
    async fn check_new_namespace(&self, admin: &Api) {
        let namespace = format!("access-{:?}-{}", self.role, self.only_mine).to_lowercase();
        let url =
            format!("/bcsapi/v4/scheduler/k8s/customresources/{GROUP}/v1/namespaces/{namespace}/widgets");
        let widget =
            json!({"apiVersion": format!("{GROUP}/v1"), "kind": "Widget", "metadata": {"name": "a"}});
        let created =
            Answer::to(self.root.request("POST", &url).header("BCS-ClusterID", "tested").json(&widget)).await;
        let exists = admin.get(&format!("/api/v1/namespaces/{namespace}")).await;
        assert_eq!(
            (created.code, exists.code),
            if self.should_pass(Editor, None) { (201, 200) } else { (403, 404) }
        );
    }
}

/// Tokens that would be an administrator's, if they were whole and current.
async fn check_bad_tokens(gateway: &Gateway) {
    let brief = json!({"user": "brief", "groups": ["bcs:admins"], "expirationSeconds": 1});
    let expired = gateway.create("Token", "", brief).await.ok().str_at(&["status", "token"]).to_owned();
    let has_expired =
        async || (gateway.api.with_token(&expired).get("/apis").await.code == 401).then_some(());
    eventually("the token to expire", has_expired).await;
    let (signed, _) = gateway.api.token.rsplit_once('.').unwrap();
    let forged = format!("{signed}.{}", expired.rsplit_once('.').unwrap().1);
    let header = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#);
    let unsigned = format!("{header}.{}.", signed.split_once('.').unwrap().1);

    for url in routes("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/absent") {
        assert_eq!(code(&gateway.api, "GET", &url).await, 404);
        for token in [&expired, &forged, &unsigned, ""] {
            assert_eq!(code(&gateway.api.with_token(token), "GET", &url).await, 401, "{url} with {token}");
        }
    }
}

async fn check_the_table(gateway: &Gateway) {
    let callers = prepare(gateway).await;
    let admin = gateway.cluster("tested");
    let check = async |caller: &Caller| {
        caller.check_resources().await;
        if caller.is_tester {
            return;
        }
        caller.check_other_paths().await;
        caller.check_failed_upgrades().await;
        caller.check_new_namespace(&admin).await;
    };
    futures_util::future::join_all(callers.iter().map(check)).await;
    check_bad_tokens(gateway).await;
}

#[tokio::test]
async fn roles_hold_on_a_mesos_cluster() {
    let gateway = Gateway::start().await;
    gateway.add_mesos("tested").await;
    check_the_table(&gateway).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn roles_hold_on_a_kubernetes_cluster() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("tested", &Reference::shared().await.api()).await;
    check_the_table(&gateway).await;
}

#[tokio::test]
async fn a_review_with_a_name_is_no_review() {
    let gateway = Gateway::start().await;
    let viewer = gateway.user_with_role("ann", "viewer", "local").await;
    for api in [&viewer, &gateway.api.with_token(&viewer.token)] {
        api.post(&format!("{REVIEWS}/local"), &json!({})).await.expect(403);
    }
}

#[tokio::test]
async fn the_admin_of_a_namespace_is_listed_no_path_that_they_are_refused() {
    let gateway = Gateway::start().await;
    let ann = gateway.user_with_role("ann", "viewer", "local").await;
    let spec = json!({"user": "ann", "role": "admin", "cluster": "local", "namespaces": [MINE]});
    let grant = json!({"apiVersion": "gateway.bcs.io/v1", "kind": "Grant", "metadata": {"name": "mine"}, "spec": spec});
    gateway.api.post("/apis/gateway.bcs.io/v1/grants", &grant).await.ok();

    let review = json!({"spec": {"namespace": MINE}});
    let listed = ann.post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", &review).await.ok();
    let resources = listed["status"]["resourceRules"].to_string();
    assert!(resources.contains("pods/exec") && !resources.contains('*'), "{resources}");
    let rules = listed.items_at(&["status", "nonResourceRules"]);
    let paths = Vec::from_iter(rules.iter().flat_map(|rule| rule.items_at(&["nonResourceURLs"])));
    assert!(paths.contains(&&json!("/version")) && !paths.contains(&&json!("*")), "{paths:?}");
    ann.get("/healthz").await.expect(403);
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn kubectl_is_told_the_truth_on_both_drivers() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("real", &Reference::shared().await.api()).await;
    for id in ["local", "real"] {
        let kubectl = Tool::kubectl(&gateway.user_with_role(id, "editor", id).await);
        assert_eq!(kubectl.run("auth whoami -o json").await.json()["status"]["userInfo"]["username"], id);
        assert_eq!(kubectl.run("auth can-i create configmaps").await.ok(), "yes\n");
        assert_eq!(kubectl.run("auth can-i get /version").await.ok(), "yes\n");
        assert_eq!(kubectl.run("auth can-i get secrets").await.stdout, "no\n");
        assert_eq!(kubectl.run("auth can-i impersonate users").await.stdout, "no\n");
        assert!(kubectl.run("auth can-i --list").await.ok().contains("configmaps"));
        assert!(kubectl.run("get secrets").await.failed().contains("cannot list resource \"secrets\""));
        assert!(kubectl.run("get configmaps --as admin").await.failed().contains("cannot impersonate"));
        let resources = kubectl.run("api-resources --verbs create -o name").await.ok();
        assert!(resources.contains("selfsubjectaccessreviews.") && resources.contains("selfsubjectreviews."));
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn an_impersonated_cluster_applies_its_own_rbac_too() {
    let gateway = Gateway::start().await;
    let real = Reference::shared().await.api();
    let endpoint = json!({"server": real.url, "certificateAuthorityData": BASE64_STANDARD.encode(&real.ca), "impersonate": true});
    let spec = json!({"driver": "kubernetes", "kubernetes": endpoint, "credentials": {"token": real.token}});
    gateway.create("Cluster", "real", spec).await.ok();
    gateway.create("Grant", "", json!({"group": "testers", "role": "viewer", "cluster": "real"})).await.ok();
    let kubectl = Tool::kubectl(&gateway.user("ann", &["testers"]).await.under("/clusters/real"));
    let identity = kubectl.run("auth whoami -o json").await.json()["status"]["userInfo"].take();
    assert_eq!(identity, json!({"username": "ann", "groups": ["testers", "system:authenticated"]}));
    assert_eq!(kubectl.run("auth can-i list configmaps").await.stdout, "no\n");
    assert!(kubectl.run("auth can-i --list").await.stderr.contains("incomplete"));
    kubectl.run("get configmaps").await.failed();

    Tool::kubectl(&real)
        .run("create rolebinding testers --clusterrole cluster-admin --group testers")
        .await
        .ok();
    until("the binding", async || kubectl.run("auth can-i list configmaps").await.code == Some(0)).await;
    kubectl.run("get configmaps").await.ok();
    assert_eq!(kubectl.run("auth can-i list secrets").await.stdout, "no\n");
    kubectl.run("get secrets").await.failed();
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn can_i_knows_the_scope_of_kinds_that_only_kubernetes_serves() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("tested", &Reference::shared().await.api()).await;
    let grant = json!({"user": "ann", "role": "admin", "cluster": "tested", "namespaces": [MINE]});
    gateway.create("Grant", "", grant).await.ok();
    let ann = Caller { root: gateway.user("ann", &[]).await, role: Admin, only_mine: true, is_tester: false };
    for (group, resource, allowed) in [
        ("", "persistentvolumes", false),
        ("storage.k8s.io", "storageclasses", false),
        ("", "persistentvolumeclaims", true),
    ] {
        let asked = json!({"verb": "delete", "group": group, "resource": resource, "namespace": MINE});
        assert_eq!(ann.can_i(asked).await, allowed, "{resource}");
    }
}
