//! What the console does with objects and fleets that are out of the ordinary, over plain HTTP.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, Visitor, until};
use serde_json::json;

use crate::fleets::add_dead;

#[tokio::test]
async fn text_that_would_grow_a_hundredfold_when_indented_is_not_rewritten() {
    let gateway = Gateway::start().await;
    let viewer = gateway.user_with_role("ann", "viewer", "local").await;
    let visitor = Visitor::sign_in(&gateway.api.with_token(&viewer.token)).await;
    let nested = format!("{}{}0{}", "[".repeat(90), "0,".repeat(100_000), "]".repeat(90));
    let text = format!(
        r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "a"}}, "data": {nested}}}"#
    );
    let answer =
        visitor.post("/clusters/local/kinds/configmaps/new", &[("text", &text), ("action", "json")]).await;
    assert!(answer.body.str_at(&[]).contains("nests too much") && answer.bytes.len() < 2 * text.len());
}

#[tokio::test]
async fn a_revert_in_a_fleet_needs_every_member_or_says_what_it_left_out() {
    let gateway = Gateway::start().await;
    let members = [gateway.cluster("local"), gateway.add_mesos("second").await];
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let id = gateway.client().feed("apply --fleet all", map.to_string()).await.committed();
    add_dead(&gateway, "unplugged").await;
    let visitor = Visitor::sign_in(&gateway.api).await;
    let code_in = async |member: &Api| member.get("/api/v1/namespaces/default/configmaps/a").await.code;

    let revert = format!("/fleets/all/changesets/{id}/revert");
    assert!(visitor.page(&format!("/fleets/all/changesets/{id}")).await.contains(&revert));
    assert!(
        visitor.page(&format!("/clusters/local/changesets/{id}")).await.contains("It also changed second")
    );
    assert_eq!(visitor.post(&revert, &[]).await.code, 409);
    assert_eq!([code_in(&members[0]).await, code_in(&members[1]).await], [200, 200]);

    let revert = format!("{revert}?partial=true");
    let reviewed = Visitor::field(&visitor.page(&revert).await, "reviewed");
    let result = visitor.post(&revert, &[("reviewed", &reviewed)]).await.ok().to_string();
    assert!(result.contains("A part has been undone") && result.contains("unplugged"), "{result}");
    assert_eq!([code_in(&members[0]).await, code_in(&members[1]).await], [404, 404]);
}

#[tokio::test]
async fn a_viewer_who_sends_a_form_that_was_not_offered_writes_nothing() {
    let gateway = Gateway::start().await;
    let viewer = gateway.user_with_role("ann", "viewer", "local").await;
    let visitor = Visitor::sign_in(&gateway.api.with_token(&viewer.token)).await;
    let path = "/clusters/local/kinds/configmaps/new";
    let text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    let plan = Visitor::sign_in(&gateway.api).await.post(path, &[("text", text)]).await.ok();
    let reviewed = Visitor::field(plan.str_at(&[]), "reviewed");
    let answer = visitor.post(path, &[("text", text), ("action", "save"), ("reviewed", &reviewed)]).await;
    assert!(answer.body.str_at(&[]).contains("is forbidden"), "{}", answer.body);
    assert_eq!(viewer.get("/api/v1/namespaces/default/configmaps/a").await.code, 404);
}

#[tokio::test]
async fn a_page_that_waits_for_a_change_does_not_hold_up_a_shutdown() {
    let mut gateway = Gateway::start().await;
    let visitor = Visitor::sign_in(&gateway.api).await;
    let metrics = gateway.api.clone();
    let wait = visitor.get("/clusters/local/live?version=v1&plural=pods");
    let stop = async {
        until("the watch to open", async || {
            metrics.get("/metrics").await.ok().str_at(&[]).contains("open_streams 1")
        })
        .await;
        gateway.stop().await
    };
    let (answer, exit) = tokio::join!(wait, stop);
    assert!(
        answer.code == 503 && exit.success() && !gateway.log().contains("still busy"),
        "{}",
        gateway.log()
    );
}
