//! `bcs-client` with `--fleet`.

use bcs_tests::{Gateway, Tool};
use serde_json::{Value, json};

use crate::client_files::{note, notes_definition};
use crate::fleets::{add_dead, label};

const NOTES: &str = "/apis/example.com/v1/namespaces/team/notes";

/// The fleet `prod`, of the clusters `a` and `b`.
async fn with_prod() -> (Gateway, Tool) {
    let gateway = Gateway::start().await;
    let client = gateway.client();
    client.run("export -ns team").await.ok();
    for id in ["a", "b"] {
        client.run(&format!("cluster add {id} --driver mesos --label env=prod")).await.ok();
    }
    assert_eq!(client.run("fleet add prod --selector env=prod").await.ok(), "fleet/prod added\n");
    (gateway, client)
}

/// A file that brings its namespace and its definition, in which a note's text has a longest length.
fn bundle(longest: usize, text: &str) -> String {
    let mut definition = notes_definition("example.com");
    let spec = json!({"type": "object", "properties": {"text": {"type": "string", "maxLength": longest}}});
    definition["spec"]["validation"] = json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}});
    json!([note("n", text), definition, namespace]).to_string()
}

#[tokio::test]
async fn fleets_are_added_listed_and_removed() {
    let (gateway, client) = with_prod().await;
    label(&gateway, "b", json!({"canary": "yes"})).await;
    client.run("fleet add stable -l 'env in (prod,test)' -l !canary").await.ok();
    assert_eq!(client.run("fleet members prod").await.ok(), "a\nb\n");
    assert_eq!(client.run("fleet members stable").await.ok(), "a\n");
    assert!(client.run("fleet add odd --selector size>1").await.failed().contains("< or >"));
    client.run("grant --user ann --role viewer --fleet stable").await.ok();
    let removed = client.run("fleet remove stable").await.ok();
    assert!(removed.starts_with("fleet/stable removed\ngrant/") && removed.contains("ann"), "{removed}");
    let names = "fleet.gateway.bcs.io/all\nfleet.gateway.bcs.io/prod\n";
    assert_eq!(client.run("fleet list -o name").await.ok(), names);
    assert!(client.run("list -t crd --fleet stable").await.failed().contains("\"stable\" not found"));
    assert!(client.run("list -t crd --fleet prod --clusterid a").await.failed().contains("not both"));
    client.run("fleet remove all").await.failed();
}

#[tokio::test]
async fn an_apply_is_checked_in_every_cluster_before_it_writes_in_any() {
    let (gateway, client) = with_prod().await;
    let errors = client.feed("apply --fleet prod", bundle(3, "long")).await.failed();
    assert!(
        errors.contains("error: b: <stdin>:1 (item 1): note.example.com/n") && errors.contains("spec.text"),
        "{errors}"
    );
    assert!(
        errors.ends_with("the dry run failed in 2 of 2 clusters: a, b; nothing was changed\n"),
        "{errors}"
    );
    gateway.cluster("a").get("/api/v1/namespaces/team").await.expect(404);

    let definition = "customresourcedefinition.apiextensions.k8s.io/notes.example.com";
    let lines = |id| {
        format!(
            "{id}: namespace/team created\n{id}: {definition} created\n{id}: note.example.com/n created\n"
        )
    };
    assert_eq!(client.feed("apply --fleet prod", bundle(3, "one")).await.ok(), lines("a") + &lines("b"));
    gateway.cluster("local").get("/api/v1/namespaces/team").await.expect(404);

    // Objects are judged by the definition that they come with, not by the stored one.
    client.feed("apply --fleet prod", bundle(2, "two")).await.failed();
    assert!(
        client
            .feed("apply --fleet prod --dry-run", bundle(9, "one"))
            .await
            .ok()
            .contains("n unchanged (dry run)")
    );
    assert!(
        client
            .feed("apply --fleet prod", bundle(9, "longer"))
            .await
            .ok()
            .ends_with("b: note.example.com/n updated\n")
    );

    client.feed("apply --clusterid b", bundle(6, "longer")).await.ok();
    let errors = client.feed("apply --fleet prod", note("n", "longest").to_string()).await.failed();
    assert!(errors.contains("1 of 2 clusters: b"), "{errors}");
    add_dead(&gateway, "dead").await;
    label(&gateway, "dead", json!({"env": "prod"})).await;
    let errors = client.feed("apply --fleet prod", note("n", "new").to_string()).await.failed();
    assert!(errors.contains("1 of 3 clusters: dead"), "{errors}");
    assert_eq!(gateway.cluster("a").get(&format!("{NOTES}/n")).await.ok()["spec"]["text"], "longer");
}

#[tokio::test]
async fn lists_watches_and_deletes_go_by_cluster() {
    let (gateway, client) = with_prod().await;
    client.feed("apply --fleet prod", bundle(9, "one")).await.ok();
    let mut reordered = notes_definition("example.com");
    let first = json!({"name": "Owner", "type": "string", "JSONPath": ".spec.owner"});
    reordered["spec"]["additionalPrinterColumns"].as_array_mut().unwrap().insert(0, first);
    client.feed("apply --clusterid b", Value::from(vec![reordered, note("m", "two")]).to_string()).await.ok();

    let table =
        "CLUSTER   NAME   TEXT   OWNER\na         n      one\nb         m      two\nb         n      one\n";
    assert_eq!(client.run("list -t note --fleet prod").await.ok(), table);
    let named = client.run("list -t note --fleet all --field-selector metadata.name=n -o name").await.ok();
    assert_eq!(named, "a: note.example.com/n\nb: note.example.com/n\n");

    let watch = client.spawn("list -t note --fleet prod --watch");
    watch.prints("two").await;
    let deleted = client.run("delete -t note -n m --fleet prod").await.ok();
    assert_eq!(deleted, "a: m already absent\nb: note.example.com/m deleted\n");
    watch.prints("DELETED    b         m      two\n").await;
    assert!(
        client.run("delete -t note -n m --fleet prod").await.failed().contains("no cluster of the fleet has")
    );

    add_dead(&gateway, "dead").await;
    label(&gateway, "dead", json!({"env": "prod"})).await;
    watch.prints("warning: cluster \"dead\" is unavailable").await;
    let listed = client.run("list -t note --fleet prod -o name").await;
    assert_eq!(listed.stdout, named);
    let complaint = listed.failed();
    assert!(complaint.contains("warning: cluster \"dead\" is missing"), "{complaint}");
    assert!(complaint.contains("it lacks dead; give --partial"), "{complaint}");
    assert_eq!(client.run("list -t note --fleet prod -o name --partial").await.ok(), named);
    let refusal = client.feed("delete -f - --fleet prod", note("n", "").to_string()).await.failed();
    assert!(refusal.ends_with("failed in 1 of 3 clusters: dead; nothing was changed\n"), "{refusal}");
    let output = client.feed("delete -f - --fleet prod --partial", note("n", "").to_string()).await;
    assert_eq!(output.ok(), "a: note.example.com/n deleted\nb: note.example.com/n deleted\n");
}

#[tokio::test]
async fn a_type_means_one_kind_in_all_clusters() {
    let (_gateway, client) = with_prod().await;
    for (id, group) in [("a", "example.com"), ("b", "example.org")] {
        let file = json!([notes_definition("example.com"), note("n", "")]).to_string();
        client.feed(&format!("apply --clusterid {id}"), file.replace("example.com", group)).await.ok();
    }
    assert!(client.run("delete -t note -n n --fleet prod").await.failed().contains("ambiguous"));
    let rehearsed = client.run("copy --from a --to b -t note --dry-run").await.ok();
    assert!(rehearsed.ends_with("not checked: what it needs is not written yet (dry run)\n"), "{rehearsed}");
    assert!(client.run("copy --from a --to b -t note").await.ok().contains("verified 1 objects"));
}

#[tokio::test]
async fn a_write_reaches_the_whole_of_a_named_fleet_or_says_partial() {
    let (gateway, client) = with_prod().await;
    client.run("cluster add hidden --driver mesos --label env=prod").await.ok();
    client.feed("apply --fleet prod", bundle(9, "old")).await.ok();
    gateway.user_with_role("ann", "editor", "a").await;
    gateway.create("Grant", "", json!({"user": "ann", "role": "viewer", "cluster": "b"})).await.ok();
    let token = client.run("token create --user ann").await.ok();
    let ann = Tool::client(&gateway.api.with_token(token.trim()));
    let text = async |id| gateway.cluster(id).get(&format!("{NOTES}/n")).await.body["spec"]["text"].take();
    let file = note("n", "new").to_string();

    for command in ["apply", "apply --dry-run", "update -f -", "clean", "delete -t note -n n"] {
        let output = ann.feed(&format!("{command} --fleet prod -ns team"), &file).await;
        assert_eq!(output.stdout, "");
        let refusal = output.failed();
        assert!(refusal.contains("no grant") && refusal.contains("--partial"), "{refusal}");
        assert!(!refusal.contains("hidden"), "{refusal}");
    }
    assert_eq!(text("a").await, "old");

    add_dead(&gateway, "dead").await;
    label(&gateway, "dead", json!({"env": "prod"})).await;
    gateway.create("Grant", "", json!({"user": "ann", "role": "editor", "cluster": "dead"})).await.ok();
    let output = ann.feed("apply --fleet prod -ns team --partial", &file).await;
    for passed_over in ["b is passed over", "dead is passed over", "no grant; they are passed over"] {
        assert!(output.stderr.contains(passed_over) && !output.stderr.contains("hidden"), "{output:?}");
    }
    assert_eq!(output.ok(), "a: note.example.com/n updated\n");
    assert_eq!([text("a").await, text("b").await, text("hidden").await], ["new", "old", "old"]);

    // A member that refuses the file itself is not passed over.
    ann.feed("apply --fleet prod -ns team --partial", note("n", "far too long").to_string()).await.failed();
    let bob = Tool::client(&gateway.user("bob", &[]).await);
    gateway.create("Grant", "", json!({"user": "bob", "role": "editor", "cluster": "b"})).await.ok();
    assert_eq!(bob.feed("apply --fleet all -ns team", &file).await.ok(), "b: note.example.com/n updated\n");
}

#[tokio::test]
async fn a_deletion_that_one_member_refuses_happens_in_none() {
    let (gateway, client) = with_prod().await;
    client.feed("apply --fleet prod", bundle(9, "one")).await.ok();
    client.feed("apply --clusterid b", note("theirs", "").to_string()).await.ok();
    let refusal = client.feed("clean --fleet prod", bundle(9, "one")).await.failed();
    assert!(
        refusal.contains("note.example.com/theirs") && refusal.contains("1 of 2 clusters: b"),
        "{refusal}"
    );

    gateway.user_with_role("ann", "editor", "a").await;
    gateway.create("Grant", "", json!({"user": "ann", "role": "viewer", "cluster": "b"})).await.ok();
    let token = client.run("token create --user ann").await.ok();
    client.run(&format!("delete -t note -n n --fleet prod --token {token}")).await.failed();
    gateway.cluster("a").get(&format!("{NOTES}/n")).await.ok();
}
