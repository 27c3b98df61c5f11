//! Reading objects' earlier versions, over REST and with `bcs-client history`.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Database, Gateway, GatewayBuilder, until};
use serde_json::{Value, json};

use crate::widgets::{DEFINITION, DEFINITIONS, WIDGETS, at, gone, widget, with_widgets};

async fn history(api: &Api, path: &str) -> Vec<Value> {
    api.get(&format!("/history{path}")).await.ok().items_at(&["items"]).to_vec()
}

fn each(versions: &[Value], path: &[&str]) -> Value {
    versions.iter().map(|version| version.at(path).cloned()).collect()
}

#[tokio::test]
async fn history_says_who_changed_what_and_when() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let (ann, bob) = tokio::join!(
        gateway.user_with_role("ann", "editor", "local"),
        gateway.user_with_role("bob", "editor", "local")
    );
    let started = jiff::Timestamp::now();
    let created = ann.post(WIDGETS, &widget("a", 1)).await.ok();
    let updated = bob.merge(&at("a"), &json!({"spec": {"size": 2, "colour": "\u{1b}[2J"}})).await.ok();
    ann.delete(&at("a")).await.ok();

    let versions = history(&api, &at("a")).await;
    assert_eq!(each(&versions, &["user"]), json!(["ann", "bob", "ann"]));
    assert_eq!(each(&versions, &["operation"]), json!(["create", "update", "delete"]));
    assert_eq!([&versions[0]["object"], &versions[1]["object"]], [&created, &updated]);
    assert_eq!(versions[1]["revision"].to_string(), updated.str_at(&["metadata", "resourceVersion"]));
    assert!(versions[0].str_at(&["time"]).parse::<jiff::Timestamp>().unwrap() >= started);
    let printed = client.run("history -t widget -n a -o json").await.json();
    assert_eq!(each(printed.items_at(&[]), &["object"]), each(&versions, &["object"]));

    let text = client.run("history -t widget -n a").await.ok();
    for line in
        ["by ann: created\n", "by bob: updated\n", "\n-  size: 1\n", "\n+  size: 2\n", "by ann: deleted\n"]
    {
        assert!(text.contains(line), "{line:?} in {text}");
    }
    assert!(!text.contains("managedFields") && !text.contains('\u{1b}'), "{text}");
    assert!(client.run("history -t widget -n never").await.failed().contains("\"never\" has no history"));
}

#[tokio::test]
async fn history_is_for_whoever_may_read_the_object() {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    api.post(WIDGETS, &widget("a", 1)).await.ok();
    for (user, namespace) in [("inside", "team"), ("outside", "default")] {
        let grant = json!({"user": user, "role": "viewer", "cluster": "local", "namespaces": [namespace]});
        gateway.create("Grant", user, grant).await.ok();
    }
    let inside = gateway.user("inside", &[]).await;
    let outside = gateway.user("outside", &[]).await;
    let everywhere = "/apis/example.com/v1/widgets";
    for prefix in ["/clusters/local", "/tunnels/clusters/LOCAL"] {
        for (caller, path, code) in [
            (&inside, at("a").as_str(), 200),
            (&inside, WIDGETS, 200),
            (&inside, everywhere, 403),
            (&inside, DEFINITION, 403),
            (&inside, "/api/v1/namespaces/team/secrets/a", 403),
            (&outside, &at("a"), 403),
            (&outside, WIDGETS, 403),
            (&outside.with_token(""), &at("a"), 401),
        ] {
            caller.get(&format!("{prefix}{path}")).await.expect(code);
            caller.get(&format!("{prefix}/history{path}")).await.expect(code);
        }
    }
    let grant = "/history/apis/gateway.bcs.io/v1/grants/inside";
    assert_eq!(gateway.api.get(grant).await.ok()["items"][0]["object"]["spec"]["role"], "viewer");
    inside.get(grant).await.expect(403);
    inside.get("/history/apis/gateway.bcs.io/v1/clusters").await.expect(403);

    let object = format!("/history{}", at("a"));
    api.delete(&format!("/history{WIDGETS}")).await.expect(405);
    api.post(&format!("/history{WIDGETS}"), &widget("a", 2)).await.expect(405);
    gateway.api.delete(grant).await.expect(405);
    api.put(&object, &widget("a", 2)).await.expect(405);
    api.get(&format!("/history{WIDGETS}?watch=true")).await.expect(405);
    for query in ["deletedWith=x", "deletedAfter=x", "fieldSelector=metadata.name=a", "labelSelector=a"] {
        api.get(&format!("/history{WIDGETS}?{query}")).await.expect(400);
    }
    for path in ["/history", "/history/apis", &format!("{object}/status"), &format!("{object}%00")] {
        api.get(path).await.expect(404);
    }
    assert_eq!(history(&api, &at("a")).await.len(), 1);
}

#[tokio::test]
async fn secrets_and_short_lived_objects_have_no_history() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let secrets = "/api/v1/namespaces/team/secrets";
    api.post(secrets, &json!({"metadata": {"name": "a"}, "stringData": {"key": "value"}})).await.ok();
    api.delete(&format!("{secrets}/a")).await.ok();
    for arguments in ["history -t secret -n a", "rollback -t secret -n a"] {
        assert!(client.run(arguments).await.failed().contains("no history is kept of secrets"));
    }
    assert_eq!(client.run("history -t secret -o json").await.json(), json!([]));
    for kind in ["lease", "event"] {
        assert!(client.run(&format!("history -t {kind} -n a")).await.failed().contains("short-lived"));
    }
    // A version that is not served names no kind, and so reaches the store.
    api.get("/history/api/v9/namespaces/team/secrets/a").await.expect(404);
    assert!(history(&api, "/api/v9/namespaces/team/secrets").await.is_empty());
    let refusal = gateway.api.get("/history/apis/gateway.bcs.io/v1/clusters/local").await.expect(404);
    assert!(refusal.str_at(&["message"]).contains("they hold secrets"), "{refusal}");
}

async fn deleted_objects_are_found_without_their_definition(gateway: Gateway) {
    let (api, client) = with_widgets(&gateway).await;
    let grant = json!({"user": "ann", "role": "viewer", "cluster": "local", "namespaces": ["team"]});
    gateway.create("Grant", "ann", grant).await.ok();
    for name in ["kept", "back", "lost"] {
        api.post(WIDGETS, &widget(name, 1)).await.ok();
    }
    for name in ["back", "lost"] {
        api.delete(&at(name)).await.ok();
    }
    api.post(WIDGETS, &widget("back", 2)).await.ok();
    let table = client.run("history -t widget").await.ok();
    assert_eq!(Vec::from_iter(table.lines().flat_map(|line| line.split(' ').next())), ["NAME", "lost"]);
    assert_eq!(client.run("history -t widget -ns default").await.ok(), "");

    api.delete(DEFINITION).await.ok();
    gone(&api, DEFINITION).await;
    assert_eq!(each(&history(&api, DEFINITIONS).await, &["object", "spec", "group"]), json!(["example.com"]));
    assert_eq!(client.run("history -t wg -an").await.ok().matches("\nteam ").count(), 3);
    let versions = client.run("history -t widget -n back -o json").await.json();
    assert_eq!(each(versions.items_at(&[]), &["object", "spec", "size"]), json!([1, 1, 2, 2]));
    assert!(
        client.run("history -t crd -n widgets.example.com").await.ok().contains(": marked for deletion\n")
    );
    assert!(client.run("history -t gadget -n a").await.failed().contains("has no type \"gadget\""));
    assert!(
        client.run("rollback -t widget -n kept").await.failed().contains("-t crd -n widgets.example.com")
    );

    let token = gateway.user("ann", &[]).await.token;
    let text = client.run(&format!("history -t widgets.example.com -n kept --token {token}")).await.ok();
    assert!(text.contains("by system:apiserver: deleted"), "{text}");
}

#[tokio::test]
async fn deleted_objects_are_found_on_sqlite() {
    deleted_objects_are_found_without_their_definition(Gateway::start().await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn deleted_objects_are_found_on_postgres() {
    deleted_objects_are_found_without_their_definition(Gateway::on_postgres().await).await;
}

async fn retention_bounds_the_versions_and_their_age(builder: GatewayBuilder) {
    let gateway =
        builder.flags(&["--keep-versions=3", "--keep-changes=1s", "--keep-history=10s"]).start().await;
    let (api, client) = with_widgets(&gateway).await;
    api.post(WIDGETS, &widget("deleted", 1)).await.ok();
    api.delete(&at("deleted")).await.ok();
    let first = api.post(WIDGETS, &widget("a", 1)).await.ok();
    for size in 2..=5 {
        api.merge(&at("a"), &json!({"spec": {"size": size}})).await.ok();
    }
    let sizes = async || each(&history(&api, &at("a")).await, &["object", "spec", "size"]);
    assert_eq!(sizes().await, json!([3, 4, 5]));

    until("replaced versions to expire", async || sizes().await == json!([5])).await;
    api.get(&format!("/history{}", at("deleted"))).await.expect(404);
    assert!(
        client.run("history -t widget -n a").await.ok().contains("the version before it is not available")
    );
    let revision = first.str_at(&["metadata", "resourceVersion"]);
    assert!(
        client
            .run(&format!("rollback -t widget -n a --to {revision}"))
            .await
            .failed()
            .contains("no revision")
    );
    assert_eq!(api.get(&at("a")).await.ok()["spec"]["size"], 5);
}

#[tokio::test]
async fn retention_holds_on_sqlite() {
    retention_bounds_the_versions_and_their_age(Gateway::builder()).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn retention_holds_on_postgres() {
    retention_bounds_the_versions_and_their_age(Gateway::builder().database(&Database::fresh().await)).await;
}
