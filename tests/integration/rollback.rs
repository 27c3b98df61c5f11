//! `bcs-client rollback`.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, until};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::widgets::{
    DEFINITION, WIDGETS, add, add_family, at, contents, definition, gone, let_garbage_go, reference,
    spec_fields, widget, with_widgets,
};

const UNDO_DEFINITION: &str = "rollback -t crd -n widgets.example.com";

async fn hold(api: &Api, name: &str, finalizers: &[&str]) -> Value {
    api.merge(&at(name), &json!({"metadata": {"finalizers": finalizers}})).await.ok()
}

fn revision(object: &Value) -> &str {
    object.str_at(&["metadata", "resourceVersion"])
}

#[tokio::test]
async fn a_change_is_undone_and_what_controllers_wrote_stays() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let first = add(&api, "a", &[]).await;
    assert!(client.run("rollback -t widget -n a").await.failed().contains("no earlier version"));
    let second = api.merge(&at("a"), &json!({"spec": {"size": 2}})).await.ok();
    let mistake = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"size": 3, "colour": "red"}});
    api.merge(&at("a"), &mistake).await.ok();
    api.merge(&format!("{}/status", at("a")), &json!({"status": {"phase": "Later"}})).await.ok();
    let latest = hold(&api, "a", &["example.com/hold"]).await;

    let line = format!("widget.example.com/a in team rolled back to revision {}", revision(&second));
    assert_eq!(client.run("rollback -t widget -n a --dry-run").await.ok(), format!("{line} (dry run)\n"));
    assert_eq!(api.get(&at("a")).await.ok(), latest);
    assert_eq!(client.run("rollback -t widget -n a").await.ok(), format!("{line}\n"));
    let undone = api.get(&at("a")).await.ok();
    assert_eq!((&undone["spec"], undone.at(&["metadata", "labels"])), (&second["spec"], None));
    for kept in [&["status"][..], &["metadata", "finalizers"], &["metadata", "uid"]] {
        assert_eq!(undone.at(kept), latest.at(kept));
    }

    let to_first = format!("rollback -t widget -n a --to {}", revision(&first));
    client.run(&to_first).await.ok();
    assert_eq!(api.get(&at("a")).await.ok()["spec"], first["spec"]);
    assert!(client.run(&to_first).await.ok().ends_with(" unchanged\n"));
}

#[tokio::test]
async fn a_rollback_is_checked_as_any_write_of_its_caller() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let viewer = gateway.user_with_role("viewer", "viewer", "local").await;
    let editor = gateway.user_with_role("editor", "editor", "local").await;
    api.post(WIDGETS, &widget("a", 50)).await.ok();
    api.merge(&at("a"), &json!({"spec": {"size": 5}})).await.ok();
    let as_a =
        async |caller: &Api| client.run(&format!("rollback -t widget -n a --token {}", caller.token)).await;
    assert!(as_a(&viewer).await.failed().contains("cannot update"));
    let mut stricter = definition();
    spec_fields(&mut stricter)["size"]["maximum"] = json!(10);
    client.feed("apply", stricter.to_string()).await.ok();
    assert!(client.run("rollback -t widget -n a").await.failed().contains("less than or equal to 10"));
    assert_eq!(api.get(&at("a")).await.ok()["spec"]["size"], 5);

    assert!(client.run(UNDO_DEFINITION).await.ok().contains("rolled back"));
    as_a(&editor).await.ok();
    let last = client.run("history -t widget -n a -o json").await.json()[2].clone();
    assert_eq!((&last["user"], &last["object"]["spec"]["size"]), (&json!("editor"), &json!(50)));
}

#[tokio::test]
async fn a_deleted_object_comes_back_as_it_was_and_finds_its_owners() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let parent = add(&api, "parent", &[]).await;
    add(&api, "child", &[&parent]).await;
    hold(&api, "parent", &["example.com/one", "example.com/two"]).await;
    let before = contents(&api).await;

    api.delete(&at("parent")).await.ok();
    api.merge(&format!("{}/status", at("parent")), &json!({"status": {"phase": "Ending"}})).await.ok();
    hold(&api, "parent", &["example.com/two"]).await;
    assert!(client.run("rollback -t widget -n parent").await.failed().contains("still being deleted"));
    hold(&api, "parent", &[]).await;
    gone(&api, &at("child")).await;
    for name in ["parent", "child"] {
        let undo = format!("rollback -t widget -n {name}");
        assert_eq!(client.run(&undo).await.ok(), format!("widget.example.com/{name} in team created\n"));
        assert!(client.run(&undo).await.ok().ends_with(" unchanged\n"));
    }
    let_garbage_go(&api).await;
    assert_eq!(contents(&api).await, before);

    hold(&api, "parent", &[]).await;
    api.delete("/api/v1/namespaces/team").await.ok();
    gone(&api, "/api/v1/namespaces/team").await;
    let alone = client.run("rollback -t widget -n child").await;
    assert!(alone.stderr.contains("loses its owner widget.example.com/parent"), "{alone:?}");
    let_garbage_go(&api).await;
    assert_eq!(api.get(&at("child")).await.ok().at(&["metadata", "ownerReferences"]), None);
}

#[tokio::test]
async fn a_definition_brings_back_what_it_took_and_nothing_else() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    add_family(&api).await;
    add(&api, "held", &[]).await;
    hold(&api, "held", &["example.com/one", "example.com/two"]).await;
    let before = contents(&api).await;
    for (name, finalizers) in [("deleted", &[][..]), ("leaving", &["example.com/one"])] {
        add(&api, name, &[]).await;
        hold(&api, name, finalizers).await;
        api.delete(&at(name)).await.ok();
    }

    api.delete(DEFINITION).await.ok();
    until("the sweep", async || api.get(&at("held")).await.ok().is_terminating()).await;
    assert!(client.run(UNDO_DEFINITION).await.failed().contains("still being deleted"));
    hold(&api, "held", &["example.com/two"]).await;
    hold(&api, "held", &[]).await;
    hold(&api, "leaving", &[]).await;
    gone(&api, DEFINITION).await;

    let rehearsal = client.run(&format!("{UNDO_DEFINITION} --dry-run")).await.ok();
    assert_eq!(rehearsal.matches("(dry run)").count(), before.len() + 1, "{rehearsal}");
    api.get(DEFINITION).await.expect(404);
    client.run(UNDO_DEFINITION).await.ok();
    let_garbage_go(&api).await;
    assert_eq!(contents(&api).await, before);
    assert_eq!(api.get(DEFINITION).await.ok().at(&["metadata", "finalizers"]), None);
}

async fn dependents_and_contents_come_back(gateway: Gateway, count: usize) {
    let (api, client) = with_widgets(&gateway).await;
    let maps = "/api/v1/namespaces/team/configmaps";
    let jobs = "/apis/batch/v1/namespaces/team/jobs";
    let owned = |name: &str, owner: &Value| json!({"metadata": {"name": name, "ownerReferences": [reference(owner)]}});
    let widget = add(&api, "parent", &[]).await;
    let mut job = owned("job", &widget);
    job["spec"] = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    let job = api.post(jobs, &job).await.ok();
    let add_map = async |index| drop(api.post(maps, &owned(&format!("m{index}"), &job)).await.ok());
    stream::iter(0..count).for_each_concurrent(32, add_map).await;
    api.post(maps, &json!({"metadata": {"name": "unrelated"}})).await.ok();
    let all_maps = async || api.get(maps).await.ok().items_at(&["items"]).to_vec();
    let is_whole = async || {
        let_garbage_go(&api).await;
        let widget = api.get(&at("parent")).await.ok();
        let job = api.get(&format!("{jobs}/job")).await.ok();
        assert_eq!(job["metadata"]["ownerReferences"], json!([reference(&widget)]));
        let owners =
            Vec::from_iter(all_maps().await.iter().map(|map| map["metadata"]["ownerReferences"].clone()));
        assert_eq!(owners, vec![json!([reference(&job)]); count]);
    };

    api.delete(DEFINITION).await.ok();
    api.delete(&format!("{maps}/unrelated")).await.ok();
    gone(&api, DEFINITION).await;
    until("the collector", async || all_maps().await.is_empty()).await;
    client.run(UNDO_DEFINITION).await.ok();
    is_whole().await;
    assert_eq!(client.run(UNDO_DEFINITION).await.ok().matches(" unchanged\n").count(), count + 3);

    api.delete("/api/v1/namespaces/team").await.ok();
    gone(&api, "/api/v1/namespaces/team").await;
    client.run("rollback -t namespace -n team").await.ok();
    is_whole().await;
}

#[tokio::test]
async fn dependents_of_other_kinds_and_a_namespaces_contents_come_back() {
    dependents_and_contents_come_back(Gateway::start().await, 2).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn more_dependents_than_a_page_holds_come_back() {
    dependents_and_contents_come_back(Gateway::on_postgres().await, 201).await;
}

#[tokio::test]
async fn objects_come_back_under_a_definition_that_was_installed_again() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    for name in ["lost", "remade"] {
        add(&api, name, &[]).await;
    }
    client.run("delete -t crd -n widgets.example.com").await.ok();
    gone(&api, DEFINITION).await;
    client.feed("apply", json!([definition(), widget("remade", 7)]).to_string()).await.ok();

    assert!(
        client.run(UNDO_DEFINITION).await.failed().contains("remade in team: it exists again and differs")
    );
    api.get(&at("lost")).await.expect(404);
    let output = client.run(&format!("{UNDO_DEFINITION} --partial")).await;
    assert!(output.stderr.contains("remade in team: it exists again and differs"), "{output:?}");
    assert!(output.ok().contains("lost in team created"));
    assert_eq!(api.get(&at("remade")).await.ok()["spec"]["size"], 7);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_definition_with_a_thousand_objects_comes_back_whole() {
    let gateway = Gateway::on_postgres().await;
    let (api, client) = with_widgets(&gateway).await;
    add_family(&api).await;
    let add_branch = async |branch| {
        let owner = add(&api, &format!("w{branch}"), &[]).await;
        // With two owners, an object outlives one of them for a moment, and must not lose its reference to that one.
        let other = add(&api, &format!("w{branch}-other"), &[&owner]).await;
        for leaf in 0..3 {
            add(&api, &format!("w{branch}-{leaf}"), &[&owner, &other]).await;
        }
    };
    stream::iter(0..199).for_each_concurrent(32, add_branch).await;
    let before = contents(&api).await;
    assert_eq!(before.len(), 1000);
    api.delete(DEFINITION).await.ok();
    gone(&api, DEFINITION).await;
    let latest = client.run("history -t widget -o json").await;
    assert!(latest.stderr.contains("only the 200 widgets.example.com"), "{}", latest.stderr);

    assert_eq!(client.run(UNDO_DEFINITION).await.ok().matches("in team created").count(), 1000);
    let_garbage_go(&api).await;
    assert_eq!(contents(&api).await, before);
}

#[tokio::test]
async fn a_namespace_that_took_long_to_empty_comes_back_whole() {
    const TEAM: &str = "/api/v1/namespaces/team";
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    add(&api, "quick", &[]).await;
    add(&api, "slow", &[]).await;
    hold(&api, "slow", &["example.com/hold"]).await;
    let before = contents(&api).await;
    api.delete(TEAM).await.ok();
    gone(&api, &at("quick")).await;
    for round in 0..55 {
        api.merge(TEAM, &json!({"metadata": {"annotations": {"round": format!("{round}")}}})).await.ok();
    }
    hold(&api, "slow", &[]).await;
    gone(&api, TEAM).await;
    client.run("rollback -t namespace -n team").await.ok();
    assert_eq!(contents(&api).await, before);
}
