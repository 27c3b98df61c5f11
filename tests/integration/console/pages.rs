//! Each page that reads, as an administrator and as a viewer of one namespace.

use bcs_tests::{Tool, until};
use serde_json::json;

use super::{LONG_NAME, MARKUP, PASSWORD, Site, fill};
use crate::fleets::add_dead;
use crate::widgets::{WIDGETS, widget};

/// Makes the fleet `prod` of the site's cluster, a twin that has drifted, and a cluster that is down.
async fn add_fleet(site: &Site) {
    let gateway = &site.gateway;
    let twin = gateway.add_mesos("twin").await;
    fill(gateway, "twin").await;
    twin.merge(&format!("{WIDGETS}/small"), &json!({"spec": {"size": 77}})).await.ok();
    twin.delete(&format!("{WIDGETS}/{LONG_NAME}")).await.ok();
    add_dead(gateway, "unplugged").await;
    for id in [site.id, "twin", "unplugged"] {
        gateway.client().run(&format!("cluster update {id} --label env=prod")).await.ok();
    }
    gateway.client().run("fleet add prod --selector env=prod").await.ok();
    let is_down = async || gateway.client().run("cluster list").await.ok().contains("Unreachable");
    until("the gateway to find the cluster down", is_down).await;
}

async fn as_administrator(site: &Site) {
    let Site { browser, api, id, .. } = site;
    browser.open(site.gateway.client().run("console --print").await.ok().trim()).await;
    site.shows("overview", &["Overview", "Unreachable", "1 down", "env=prod", "created", "v1.34"]).await;
    browser.click(id).await;
    site.shows("cluster", &["Custom kinds", "example.com", "Secret"]).await;

    // A list has the kind's own columns, filters, and updates by itself.
    browser.click("Widget").await;
    site.shows("list", &["<i class=injected>", MARKUP, LONG_NAME, "small-but-private", "Live"]).await;
    browser.fill("namespace", "team").await;
    browser.fill("labels", "app=web").await;
    browser.click("Filter").await;
    assert!(!browser.sees(&["1 object"]).await.contains(LONG_NAME));
    browser.evaluate("window.wasNotReloaded = true").await;
    let mut late = widget("latecomer", 3);
    late["metadata"]["labels"] = json!({"app": "web"});
    api.post(WIDGETS, &late).await.ok();
    browser.sees(&["latecomer", "2 objects"]).await;
    assert_eq!(browser.evaluate("window.wasNotReloaded").await, true);
    browser.fill("labels", MARKUP).await;
    browser.click("Filter").await;
    site.shows("list-refused", &["are no selector"]).await;
    browser.back().await;
    browser.sees(&["latecomer"]).await;

    // The keyboard alone reaches an object.
    site.open_in_cluster("/kinds/widgets.example.com?namespace=team&labels=app%3Dweb").await;
    browser.press("jj\n").await;
    site.shows(
        "object",
        &[&format!("condition {MARKUP}"), &format!("event {MARKUP}"), "app=web", "size: 1", "Edit"],
    )
    .await;
    api.merge(&format!("{WIDGETS}/small"), &json!({"spec": {"size": 2}})).await.ok();
    browser.sees(&["size: 2"]).await;
    browser.click("Owners and dependents").await;
    site.shows("related", &["ConfigMap team/owned"]).await;
    browser.click("team/owned").await;
    browser.sees(&["Owner\n"]).await;
    browser.click("Owners and dependents").await;
    browser.sees(&["Widget team/small\nConfigMap owned"]).await;
    browser.click("team/small").await;
    browser.sees(&["Conditions"]).await;
    browser.click("History").await;
    site.shows("history", &["-  size: 1", "+  size: 2", "by admin", MARKUP]).await;

    // A name with markup survives the way through a link.
    browser.press("/INJECTED\n").await;
    site.shows("search", &[MARKUP, "2 objects", "unplugged was not searched"]).await;
    browser.click_at("td.name a").await;
    site.shows("object-with-markup", &["rbac.authorization.k8s.io/v1", MARKUP]).await;

    // A Secret's values are in no page until they are asked for.
    for (page, text) in [("/edit", "is kept"), ("/delete", "cannot be undone"), ("", "Show the values")] {
        site.open_in_cluster(&format!("/kinds/secrets/team/small-password{page}")).await;
        browser.sees(&[text]).await;
        let html = browser.evaluate("document.documentElement.outerHTML").await.to_string();
        assert!(!html.contains(PASSWORD) && !html.contains("aHVudGVy"), "{html}");
    }
    site.shows("secret", &["(hidden)"]).await;
    browser.click("Show the values").await;
    site.shows("secret-shown", &[PASSWORD, MARKUP]).await;

    timeline_and_past(site).await;
    fleet_and_drift(site, "admin").await;
    paging(site).await;
}

async fn timeline_and_past(site: &Site) {
    let browser = &site.browser;
    site.open_in_cluster("/timeline").await;
    site.shows("timeline", &[MARKUP, "created Widget team/latecomer", "updated Widget team/small"]).await;
    browser.fill("user", "nobody").await;
    browser.click("Filter").await;
    site.shows("timeline-empty", &["No such changes"]).await;
    for (name, value) in
        [("user", "admin"), ("kind", "widgets.example.com"), ("namespace", "team"), ("since", "1h")]
    {
        browser.fill(name, value).await;
    }
    browser.click("Filter").await;
    assert!(!browser.sees(&["team/latecomer"]).await.contains("team/owned"));
    browser.click_at("a.row").await;
    site.shows("changeset", &["-  size: 1", "+  size: 2", "Revert"]).await;
    browser.click(&format!("{} just before", site.id)).await;
    site.shows("past", &["as it was at", "Custom kinds"]).await;
    browser.fill("at", "2001-02-03 04:05:06 UTC").await;
    browser.click("Browse the past").await;
    until("the refusal", async || {
        browser.evaluate("document.querySelectorAll('.notice.bad').length").await == 1
    })
    .await;
    assert!(!site.shows("past-out-of-reach", &["Browse the past"]).await.contains("neither an age"));
    browser.back().await;
    browser.click("Widget").await;
    assert!(!site.shows("past-list", &["as it was at", "latecomer"]).await.contains("Create"));
    browser.click("small").await;
    assert!(!site.shows("past-object", &["size: 1", "As it is now"]).await.contains("Edit"));
}

async fn fleet_and_drift(site: &Site, who: &str) {
    let browser = &site.browser;
    site.open("/fleets/prod").await;
    site.shows(&format!("{who}-fleet"), &["twin", "Unreachable", "Custom kinds"]).await;
    browser.click("Widget").await;
    site.shows(&format!("{who}-fleet-list"), &["\"unplugged\" is missing from this answer", "77", "twin"])
        .await;
    browser.click_at(".views a[href$=drift]").await;
    site.shows(&format!("{who}-drift"), &["Not compared: unplugged", "missing", LONG_NAME, "team/small"])
        .await;
    browser.click_at("a.differs[href*='/team/small?']").await;
    site.shows(&format!("{who}-drift-diff"), &["-  size: 2", "+  size: 77"]).await;
}

async fn paging(site: &Site) {
    let browser = &site.browser;
    for number in 0..120 {
        site.api
            .post(
                "/api/v1/namespaces/other/configmaps",
                &json!({"metadata": {"name": format!("map-{number:03}")}}),
            )
            .await
            .ok();
    }
    site.open_in_cluster("/kinds/configmaps?namespace=other").await;
    assert!(!browser.sees(&["map-099", "100 objects"]).await.contains("map-100"));
    browser.click("Next page").await;
    assert!(!browser.sees(&["map-100", "map-119", "20 objects"]).await.contains("map-099"));
    site.open_in_cluster("/kinds/cronjobs.batch").await;
    site.shows("list-empty", &["No cronjobs", "Create one"]).await;
}

async fn as_viewer(site: &Site) {
    let Site { browser, gateway, id, .. } = site;
    let viewer = gateway.user("ann", &["<b class=injected>"]).await;
    browser.click("Sign out").await;
    site.shows("sign-in", &["Paste a token"]).await;
    browser.fill("token", &viewer.token).await;
    browser.click("Sign in").await;
    site.shows("viewer-nothing", &["No clusters", "Ask an administrator"]).await;
    gateway.client().run("grant --user ann --role viewer --fleet prod -ns team").await.ok();
    site.api.merge(&format!("{WIDGETS}/latecomer"), &json!({"spec": {"size": 4}})).await.ok();

    // No page offers a write, names a Secret, or shows what is in the other namespace.
    let cluster = format!("/clusters/{id}");
    let small = format!("{cluster}/kinds/widget.example.com/team/small");
    for (name, path, texts) in [
        ("overview", "", &["prod", "Unreachable", "Widget latecomer"][..]),
        ("cluster", &cluster, &["Widget", "Deployment"]),
        ("list", &format!("{cluster}/kinds/widgets.example.com"), &[MARKUP, "3 objects"]),
        ("object", &small, &["size: 2", &format!("event {MARKUP}")]),
        ("related", &format!("{small}/related"), &["team/owned"]),
        ("history", &format!("{small}/history"), &["size: 2", "before your right"]),
        ("search", "/search?q=small", &["2 objects"]),
        ("account", "/account", &["<b class=injected>", "viewer", "team"]),
        ("fleet-list", "/fleets/all/kinds/widgets.example.com", &["77"]),
        ("timeline", "/fleets/prod/timeline", &["updated Widget team/latecomer"]),
    ] {
        site.open(path).await;
        site.shows(&format!("viewer-{name}"), texts).await;
        let html = browser.evaluate("document.documentElement.outerHTML").await.to_string();
        for hidden in [
            "/new",
            "/edit",
            "/delete\\",
            "/undo",
            "/admin",
            "kinds/secrets",
            "kinds/nodes",
            "small-password",
            "private",
        ] {
            assert!(!html.contains(hidden), "{name} has {hidden}: {html}");
        }
    }
    browser.click_at("a.row").await;
    assert!(!site.shows("viewer-changeset", &["+  size: 4"]).await.contains("Revert"));
    fleet_and_drift(site, "viewer").await;

    // What is not offered is refused too.
    for path in [
        "/admin/tokens",
        &format!("{small}/delete"),
        &format!("{small}/edit"),
        &format!("{cluster}/kinds/secrets/team/small-password"),
    ] {
        site.open(path).await;
        site.shows("viewer-refused", &["Not allowed"]).await;
    }
    site.open("/account").await;
    browser.click("Download the kubeconfig").await;
    let kubectl = Tool::kubectl(&viewer);
    kubectl.folder.write("own", browser.downloaded("bcs.kubeconfig").await);
    assert!(
        kubectl
            .run(&format!("--kubeconfig own --context {id} get widgets -n team"))
            .await
            .ok()
            .contains("small")
    );

    // An open page ends with its token.
    site.open(&small).await;
    browser.click_at("#theme").await;
    assert_eq!(browser.evaluate("getComputedStyle(document.documentElement).colorScheme").await, "dark");
    site.shows("viewer-dark", &["Live"]).await;
    gateway.client().run("token revoke ann").await.ok();
    assert!(!browser.sees(&["Paste a token"]).await.contains("small"));
}

async fn check_pages(site: Site) {
    fill(&site.gateway, site.id).await;
    add_fleet(&site).await;
    as_administrator(&site).await;
    as_viewer(&site).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Postgres and kubectl"]
async fn every_page_reads_a_mesos_style_cluster() {
    check_pages(Site::mesos().await).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Postgres, kube-apiserver and kubectl"]
async fn every_page_reads_kubernetes() {
    check_pages(Site::kubernetes().await).await;
}
