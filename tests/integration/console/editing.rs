//! The pages that write: create, edit, delete, undo and revert.

use std::fs;

use bcs_model::json::ValueExt;
use bcs_tests::{Browser, until};
use serde_json::{Value, json};

use super::{MARKUP, PASSWORD, Site, fill};
use crate::widgets::{DEFINITION, WIDGETS};

async fn replace_in_editor(browser: &Browser, old: &str, new: &str) {
    let text = browser.value("text").await;
    assert!(text.contains(old), "{text}");
    browser.fill("text", &text.replace(old, new)).await;
}

async fn create(site: &Site) {
    let browser = &site.browser;
    site.open_in_cluster("/kinds/widgets.example.com?namespace=team").await;
    browser.click("Create").await;
    site.shows("create", &["New Widget"]).await;

    // An error names the field's line, and its button selects that.
    replace_in_editor(browser, "size: 1", "size: 0").await;
    browser.click("Review").await;
    site.shows("create-invalid", &["spec.size", "greater than or equal to 1"]).await;
    browser.click_at("[data-line]").await;
    let selected =
        "(text => text.value.slice(text.selectionStart, text.selectionEnd))(document.activeElement)";
    assert_eq!(browser.evaluate(selected).await, "  size: 0");
    replace_in_editor(browser, "size: 0", "size: 5\n  shape: round").await;
    browser.click("Review").await;
    browser.sees(&["spec.shape: the kind has no such field\nshape: round"]).await;
    replace_in_editor(browser, "\n  shape: round", "").await;
    browser.click("As JSON").await;
    browser.sees(&["As YAML"]).await;
    assert_eq!(serde_json::from_str::<Value>(&browser.value("text").await).unwrap()["spec"]["size"], 5);

    browser.fill("message", MARKUP).await;
    browser.click("Review").await;
    site.shows("create-plan", &["create widget.example.com/my-widget in team", "+  size: 5"]).await;
    assert_eq!(site.size_of("my-widget").await, Value::Null);
    browser.click("Save").await;
    site.shows("saved", &["Saved, as the changeset", "size: 5"]).await;
    assert_eq!(site.size_of("my-widget").await, 5);
}

/// The dependent comes first, and names an owner's uid from another cluster.
async fn paste_exported_objects(site: &Site) {
    let Site { browser, api, .. } = site;
    let maps = "/api/v1/namespaces/other/configmaps";
    let text = "kind: ConfigMap\napiVersion: v1\nmetadata:\n  name: child\n  resourceVersion: '7'\n  \
        ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: old}]\n---\n\
        kind: ConfigMap\napiVersion: v1\nmetadata: {name: parent, uid: old}\nimmutable: maybe";
    site.open_in_cluster("/kinds/configmaps/new?namespace=other").await;
    browser.fill("text", text).await;
    browser.click("Review").await;
    browser.sees(&["Line 11 immutable"]).await;
    replace_in_editor(browser, "immutable: maybe", "data: {a: one}").await;
    browser.click("Review").await;
    browser.click("Save").await;
    site.shows("saved-several", &["Saved 2 objects", "other/child"]).await;
    let parent = api.get(&format!("{maps}/parent")).await.ok();
    assert_eq!(
        api.get(&format!("{maps}/child")).await.ok()["metadata"]["ownerReferences"][0]["uid"],
        parent.uid()
    );

    site.open_in_cluster("/kinds/configmaps/new?namespace=other").await;
    browser.fill("text", "kind: ConfigMap\napiVersion: v1\nmetadata: {name: parent}\ndata: {a: two}").await;
    browser.click("Review").await;
    browser.sees(&["Line 3 metadata.name: it exists already"]).await;
    browser.click_at("[name=apply]").await;
    browser.click("Review").await;
    site.shows("create-apply", &["-  a: one", "+  a: two"]).await;
    browser.click("Save").await;
    browser.sees(&["Saved, as the changeset", "a: two"]).await;
}

async fn edit_beside_a_colleague(site: &Site) {
    let Site { browser, api, .. } = site;
    let small = format!("{WIDGETS}/small");
    site.open_in_cluster("/kinds/widgets.example.com/team/small/edit").await;
    replace_in_editor(browser, "size: 1", "size: 6 # my comment").await;
    browser.click("Review").await;
    browser.sees(&["+  size: 6"]).await;

    // A change after the plan stops the save, and neither side loses anything.
    api.merge(&small, &json!({"spec": {"size": 3, "colour": "blue"}})).await.ok();
    browser.click("Save").await;
    site.shows(
        "edit-conflict",
        &["Nothing was saved", "replaces what they wrote in spec.size", "-  size: 3"],
    )
    .await;
    assert!(browser.value("text").await.contains("size: 6 # my comment"));
    assert_eq!(site.size_of("small").await, 3);

    // A change of the status does not.
    api.merge(&format!("{small}/status"), &json!({"status": {"phase": "Busy"}})).await.ok();
    browser.click("Save").await;
    browser.sees(&["Saved, as the changeset"]).await;
    let saved = api.get(&small).await.ok();
    assert_eq!(
        [&saved["spec"]["size"], &saved["spec"]["colour"], &saved["status"]["phase"]],
        [&json!(6), &json!("blue"), &json!("Busy")]
    );
    assert_eq!(saved["metadata"]["annotations"]["note"], format!("</textarea></pre>{MARKUP}"));

    browser.click("History").await;
    browser.click("Undo the last change").await;
    site.shows("undo", &["Roll back small", "+  size: 3"]).await;
    assert_eq!(site.size_of("small").await, 6);
    browser.click("Roll back").await;
    site.shows("undone", &["It has been undone"]).await;
    assert_eq!(site.size_of("small").await, 3);
}

async fn edit_a_secret_and_a_definition(site: &Site) {
    let browser = &site.browser;
    site.open_in_cluster("/kinds/secrets/team/small-password/edit").await;
    replace_in_editor(browser, "note: (hidden", "renamed: (hidden").await;
    browser.click("Review").await;
    browser.sees(&["data[renamed]: this only stands for a value"]).await;
    replace_in_editor(browser, "renamed: (hidden", "note: bmV3 #").await;
    let secret = "/api/v1/namespaces/team/secrets/small-password";
    site.api.merge(secret, &json!({"stringData": {"note": "a colleague's"}})).await.ok();
    browser.click("Review").await;
    browser.sees(&["replaces what they wrote in data.note,"]).await;
    assert!(!site.shows("edit-secret", &["+  note: (hidden, changed)"]).await.contains("aHVudGVy"));
    browser.click("Save").await;
    browser.click("Show the values").await;
    browser.sees(&[PASSWORD, "new"]).await;

    // A schema that would drop stored fields is saved only with consent.
    site.open_in_cluster("/kinds/customresourcedefinitions.apiextensions.k8s.io/-/widgets.example.com/edit")
        .await;
    replace_in_editor(browser, " colour:", " shade:").await;
    browser.click("Review").await;
    site.shows("edit-definition", &["would lose a field in v1: spec.colour"]).await;
    browser.click("Save").await;
    browser.sees(&["Nothing was saved"]).await;
    assert!(!site.api.get(DEFINITION).await.ok().to_string().contains("shade"));
    browser.click_at("[name=force]").await;
    browser.click("Save").await;
    browser.sees(&["Saved, as the changeset", "shade"]).await;
}

async fn delete_and_revert(site: &Site) {
    let browser = &site.browser;
    site.open_in_cluster("/kinds/namespaces/-/team/delete").await;
    let text = site.shows("delete-namespace", &["3 Widget", "1 Secret", "Role team/"]).await;
    assert!(!text.contains("private"));
    assert_eq!(text.contains("Secrets are not recorded"), site.id == "real");
    browser.click("Delete").await;
    browser.sees(&["type the name team to confirm"]).await;
    assert!(!site.api.get("/api/v1/namespaces/team").await.ok().is_terminating());
    site.open_in_cluster("/kinds/widgets.example.com/team/small/delete").await;
    site.shows("delete", &["It takes 1 object with it", "ConfigMap team/owned"]).await;

    site.open_in_cluster("/kinds/widgets.example.com/team/my-widget/delete").await;
    browser.sees(&["Nothing else goes with it"]).await;
    browser.click("Delete").await;
    site.shows("deleted", &["Bring it back", "-  size: 5"]).await;
    assert_eq!(site.size_of("my-widget").await, Value::Null);
    site.open_in_cluster("/kinds/widgets.example.com/team/my-widget").await;
    site.shows("missing", &["There is no widget"]).await;
    site.open_in_cluster("/kinds/widgets.example.com/deleted").await;
    site.shows("deletions", &["my-widget", "bob"]).await;

    site.open("/fleets/all/timeline").await;
    browser.click_at("a.row").await;
    browser.click("Revert").await;
    site.shows("revert", &["create widget.example.com/my-widget", "+  size: 5"]).await;
    browser.click_at("form.panel[method=post] .primary").await;
    browser.sees(&["It has been undone"]).await;
    assert_eq!(site.size_of("my-widget").await, 5);

    // The revert of a change that has been overtaken is refused, until it is forced.
    site.open_in_cluster("/timeline?kind=widgets.example.com").await;
    browser.click_at("a.row").await;
    browser.sees(&["Revert"]).await;
    site.api.merge(&format!("{WIDGETS}/my-widget"), &json!({"spec": {"size": 8}})).await.ok();
    browser.click("Revert").await;
    site.shows("revert-refused", &["To go on all the same"]).await;
    browser.click_at("[name=force]").await;
    browser.click("Plan again").await;
    browser.sees(&["-  size: 8"]).await;
    site.api.merge(&format!("{WIDGETS}/my-widget"), &json!({"spec": {"size": 9}})).await.ok();
    browser.click_at("form.panel[method=post] .primary").await;
    browser.sees(&["Nothing was written", "-  size: 9"]).await;
    browser.click_at("form.panel[method=post] .primary").await;
    browser.sees(&["It has been undone"]).await;
    assert_eq!(site.size_of("my-widget").await, Value::Null);
}

async fn check_writes(site: Site) {
    let Site { gateway, browser, id, .. } = &site;
    fill(gateway, id).await;
    let bob = gateway.user("bob", &["bcs:admins"]).await;
    browser.open(bcs_tests::Tool::client(&bob).run("console --print").await.ok().trim()).await;
    create(&site).await;
    paste_exported_objects(&site).await;
    edit_beside_a_colleague(&site).await;
    delete_and_revert(&site).await;
    edit_a_secret_and_a_definition(&site).await;

    let is_audited = |line: &str| {
        let record: Value = serde_json::from_str(line).unwrap();
        ["user", "verb", "name", "class"].map(|field| record.str_at(&[field]))
            == ["bob", "delete", "my-widget", "action"]
    };
    let log = gateway.data_dir().join("audit.log");
    until("the audit record", async || fs::read_to_string(&log).unwrap().lines().any(is_audited)).await;

    // Not even the end of the session loses what was typed.
    site.open_in_cluster("/kinds/widgets.example.com/team/small/edit").await;
    replace_in_editor(browser, "size: 3", "size: 44").await;
    gateway.client().run("token revoke bob").await.ok();
    browser.click("Review").await;
    site.shows("edit-signed-out", &["You are signed out"]).await;
    assert!(browser.value("text").await.contains("size: 44"));
    let link = gateway.client().run("console --print").await.ok();
    assert_eq!(browser.evaluate(&format!("fetch('{}').then(page => page.ok)", link.trim())).await, true);
    browser.click("Review").await;
    browser.sees(&["send it again to act as admin"]).await;
    browser.click("Review").await;
    browser.click("Save").await;
    browser.sees(&["Saved, as the changeset", "size: 44"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Postgres"]
async fn every_write_is_planned_and_can_be_undone_in_a_mesos_style_cluster() {
    check_writes(Site::mesos().await).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Postgres and kube-apiserver"]
async fn every_write_is_planned_and_can_be_undone_in_kubernetes() {
    check_writes(Site::kubernetes().await).await;
}
