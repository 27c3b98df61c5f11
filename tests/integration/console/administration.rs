//! From a first start to a team: clusters, an agent, a fleet, a token and a grant, all through the console.

use bcs_model::json::ValueExt;
use bcs_tests::{Agent, Gateway, Reference, Visitor, until};
use serde_json::json;

use super::Site;

const CLUSTERS: &str = "/apis/gateway.bcs.io/v1/clusters";

async fn add_clusters(site: &Site) {
    let Site { browser, gateway, .. } = site;
    let upstream = Reference::shared().await.api();
    browser.click("Add a cluster").await;
    browser.fill("id", "East").await;
    browser.fill("labels", "env=prod, region=east").await;
    browser.click_at("[value=kubeconfig]").await;
    browser.click_at("[name=record]").await;
    browser.fill("kubeconfig", &upstream.with_token("wrong").kubeconfig()).await;
    browser.click("Add").await;
    site.shows("admin-add-cluster", &["is unavailable"]).await;
    browser.fill("kubeconfig", &upstream.kubeconfig()).await;
    browser.click("Add").await;
    browser.sees(&["Built-in kinds", "region=east"]).await;
    site.open("/clusters/east/timeline").await;
    site.shows("admin-unrecorded", &["No timeline"]).await;

    // A label that somebody else adds meanwhile stays.
    browser.click("Open its settings").await;
    site.shows("admin-cluster", &[&upstream.url]).await;
    browser.click_at("[value=agent]").await;
    browser.click("Save").await;
    browser.sees(&["nothing was stored", "Install an agent"]).await;
    gateway.client().run("cluster update east --label tier=gold").await.ok();
    browser.fill("labels", "env=prod").await;
    browser.click_at("[value=kubeconfig]").await;
    browser.fill("kubeconfig", &upstream.kubeconfig()).await;
    browser.click("Save").await;
    site.shows("admin-clusters", &["tier=gold", "not recorded"]).await;
    assert_eq!(
        gateway.api.get(&format!("{CLUSTERS}/east")).await.ok()["metadata"]["labels"],
        json!({"env": "prod", "tier": "gold"})
    );

    browser.click("Add a cluster").await;
    browser.fill("id", "edge").await;
    browser.click_at("[value=agent]").await;
    browser.click_at("[name=record]").await;
    browser.click("Add").await;
    site.shows("admin-agent", &["kubectl --context CONTEXT apply", "NoAgent"]).await;
    browser.click("Download the manifests").await;
    assert!(browser.downloaded("bcs-agent.yaml").await.contains("kind: Deployment"));
    browser.click("Only the settings").await;
    let _agent = Agent::connect(&browser.downloaded("agent.yaml").await, &upstream).await;
    browser.sees(&["Ready Browse it"]).await;

    site.open("/admin/clusters/edge/remove").await;
    site.shows("admin-remove-cluster", &["Nothing in Kubernetes is deleted", "These go with it"]).await;
    browser.fill("name", "edge").await;
    browser.click("Remove").await;
    browser.sees(&["Administration"]).await;
    assert_eq!(gateway.api.get(&format!("{CLUSTERS}/edge")).await.code, 404);
}

async fn add_a_colleague(site: &Site) {
    let Site { browser, gateway, .. } = site;
    site.open("/admin/fleets").await;
    browser.click("Add a fleet").await;
    browser.fill("name", "prod").await;
    browser.fill("selector", "env=test").await;
    site.shows("admin-add-fleet", &["Selector"]).await;
    browser.click("Save").await;
    browser.sees(&["env=test", "none"]).await;
    site.open("/fleets/prod").await;
    site.shows("admin-empty-fleet", &["no members"]).await;
    site.open("/admin/fleets/prod").await;
    browser.fill("selector", "env in (prod,test)").await;
    browser.click("Save").await;
    site.shows("admin-fleets", &["env in (prod,test)\teast"]).await;
    browser.click("Grants").await;
    site.shows("admin-no-grants", &["No grants"]).await;

    browser.click("Tokens").await;
    browser.click("Issue a token").await;
    browser.fill("user", "<b class=injected>cy").await;
    site.shows("admin-add-token", &["Valid for"]).await;
    browser.click("Issue").await;
    site.shows("admin-token", &["cannot be shown again"]).await;
    let token = browser.evaluate("document.getElementById('token').textContent").await;
    let colleague = gateway.cluster("east").with_token(token.str_at(&[]));
    let code_in = async |namespace: &str| {
        colleague.get(&format!("/api/v1/namespaces/{namespace}/configmaps")).await.code
    };
    assert_eq!(code_in("default").await, 403);

    browser.click("Give this user a role").await;
    for (name, value) in [("target", "fleet/prod"), ("namespaces", "default"), ("expires", "8h")] {
        browser.fill(name, value).await;
    }
    site.shows("admin-add-grant", &["Only in the namespaces"]).await;
    browser.click("Save").await;
    site.shows("admin-grants", &["<b class=injected>cy", "Fleet prod"]).await;
    assert_eq!([code_in("default").await, code_in("kube-public").await], [200, 403]);
    browser.click("Edit").await;
    browser.fill("namespaces", "kube-*").await;
    browser.click("Save").await;
    browser.sees(&["kube-*", "Revoke"]).await;
    assert_eq!([code_in("default").await, code_in("kube-public").await], [403, 200]);
    browser.click("Revoke").await;
    site.shows("admin-revoke-grant", &["This ends the grant"]).await;
    browser.click("Revoke").await;
    browser.sees(&["No grants"]).await;
    assert_eq!(code_in("kube-public").await, 403);

    browser.click("Tokens").await;
    site.shows("admin-tokens", &["<b class=injected>cy", "bcs:admins"]).await;
    browser.click_at("td.links a").await;
    browser.sees(&["stops working"]).await;
    browser.click("Revoke").await;
    until("the token to end", async || code_in("default").await == 401).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Postgres and kube-apiserver"]
async fn an_administrator_sets_up_a_team() {
    let site = Site::mesos().await;
    assert!(site.gateway.log().contains("bcs-client console") && site.gateway.log().contains("/console,"));
    site.browser.open(site.gateway.client().run("console --print").await.ok().trim()).await;
    site.shows("first-overview", &["Overview", "local", "Ready"]).await;
    for (name, path, text) in [
        ("cluster", "/clusters/local", "No custom kinds"),
        ("timeline", "/fleets/all/timeline", "No changes yet"),
        ("defaults", "/clusters/local/timeline?routine=true", "created Namespace default"),
        ("drift", "/fleets/all/drift", "Nothing to compare"),
        ("search", "/search?q=nothing", "Nothing has such a name"),
        ("account", "/account", "You are an administrator"),
    ] {
        site.open(path).await;
        site.shows(&format!("first-{name}"), &[text]).await;
    }
    site.gateway.client().run("cluster fork local trial --ttl 4h").await.ok();
    site.open("").await;
    site.browser.sees(&["A fork of local, which is deleted at"]).await;
    add_clusters(&site).await;
    add_a_colleague(&site).await;
}

#[tokio::test]
async fn a_pasted_kubeconfig_opens_no_file_and_runs_no_plugin() {
    let gateway = Gateway::start().await;
    let visitor = Visitor::sign_in(&gateway.api).await;
    let mark = gateway.data_dir().join("plugin-ran");
    let own_file = gateway.data_dir().join("bcs.conf");
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [mark]});
    for (user, cause) in [
        (json!({"exec": plugin}), "signs in by a plugin"),
        (json!({"tokenFile": own_file}), "names the file"),
        (json!({"client-certificate": own_file, "client-key": own_file}), "names the file"),
    ] {
        let kubeconfig = json!({
            "clusters": [{"name": "c", "cluster": {"server": gateway.api.url}}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        });
        let fields = [("id", "new"), ("way", "kubeconfig"), ("kubeconfig", &kubeconfig.to_string())];
        let answer = visitor.post("/admin/clusters/-", &fields).await;
        assert!(answer.code == 400 && answer.body.to_string().contains(cause), "{}", answer.body);
    }
    assert!(!mark.exists());
}
