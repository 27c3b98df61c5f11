//! A changed definition is checked against the stored objects, and refused if they would lose fields.

use bcs_tests::Gateway;
use serde_json::{Value, json};

use crate::site::{Site, on_both_drivers};
use crate::widgets::{DEFINITION, at, definition, spec_fields, widget, with_widgets};

/// Tests share the reference, so this one has a group of its own.
fn in_own_group(value: &Value) -> String {
    value.to_string().replace("example.com", "changes.test")
}

async fn harmed_objects_are_named(_: &Gateway, Site { client, .. }: Site) -> Value {
    let mut painted = widget("painted", 1);
    painted["spec"]["colour"] = json!("red");
    let stored = json!([definition(), widget("fine", 1), widget("large", 50), widget("odd", 7), painted]);
    client.feed("apply", in_own_group(&stored)).await.ok();
    let findings = async |changed: &Value| {
        let output = client.feed("apply --dry-run --force", in_own_group(changed)).await.ok();
        Vec::from_iter(output.lines().skip(1).map(|line| line.replace("widget.changes.test/", "")))
    };
    assert!(findings(&definition()).await.is_empty());

    let mut stricter = definition();
    let rules = json!([{"rule": "self != 7", "message": "unlucky"}, {"rule": "self > oldSelf"}]);
    *spec_fields(&mut stricter) =
        json!({"size": {"type": "integer", "maximum": 10, "x-kubernetes-validations": rules}});
    let harmed = findings(&stricter).await;
    let [large, odd, painted] = harmed.as_slice() else { panic!("{harmed:?}") };
    assert!(large.starts_with("large in changes would become invalid in v1: spec.size: "), "{large}");
    assert!(odd.starts_with("odd in changes would become invalid") && odd.ends_with("unlucky"), "{odd}");
    assert_eq!(painted, "painted in changes would lose a field in v1: spec.colour");
    // The refusal comes before any write, so the file's other objects are not written either.
    let file = in_own_group(&json!([stricter, widget("new", 1)]));
    for command in ["apply", "apply --dry-run", "update -f -"] {
        let refusal = client.feed(command, &file).await.failed();
        let loss = "drop stored fields: spec.colour of widget.changes.test/painted in changes;";
        assert!(refusal.contains(loss) && refusal.contains("--force"), "{refusal}");
    }
    client.run("inspect -t widgets.changes.test -n new").await.failed();
    assert_eq!(
        client.run("inspect -t widgets.changes.test -n painted").await.json()["spec"]["colour"],
        "red"
    );

    // A version that only hides a field loses it on becoming the storage version. Old faults are no news.
    let mut two = definition();
    let mut second = stricter["spec"]["versions"][0].clone();
    (second["name"], second["storage"]) = (json!("v2"), json!(false));
    two["spec"]["versions"].as_array_mut().unwrap().push(second);
    assert_eq!(findings(&two).await.len(), 3);
    client.feed("apply --force", in_own_group(&two)).await.ok();
    for (version, is_storage) in [(0, false), (1, true)] {
        two["spec"]["versions"][version]["storage"] = json!(is_storage);
    }
    assert_eq!(findings(&two).await, ["painted in changes would lose a field in v2: spec.colour"]);
    json!(harmed)
}

#[tokio::test]
async fn a_dry_run_names_harmed_objects() {
    let gateway = Gateway::start().await;
    harmed_objects_are_named(&gateway, Site::new(&gateway, "local", "changes").await).await;

    let mut changed =
        gateway.client().run("inspect -t crd -n widgets.changes.test --clusterid local").await.json();
    spec_fields(&mut changed)["size"]["minimum"] = json!(7);
    let output = gateway.client().feed("apply --dry-run --fleet all", changed.to_string()).await.ok();
    assert!(output.contains("\nlocal: widget.changes.test/fine in changes would become invalid"), "{output}");
}

#[tokio::test]
#[ignore = "needs Postgres and kube-apiserver"]
async fn both_drivers_name_the_same_objects() {
    on_both_drivers("changes", harmed_objects_are_named).await;
}

#[tokio::test]
async fn no_command_narrows_a_definition_over_stored_fields_unless_forced() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let mut narrow = definition();
    *spec_fields(&mut narrow) = json!({"size": {"type": "integer"}});
    gateway.add_mesos("other").await;
    client.feed("apply --clusterid other", narrow.to_string()).await.ok();
    client.feed("apply", narrow.to_string()).await.ok();
    let mut painted = widget("painted", 1);
    painted["spec"]["colour"] = json!("red");

    for command in [
        "apply",
        "update -f -",
        "apply --fleet all",
        "copy --from other --to local -t crd --overwrite",
        "rollback -t crd -n widgets.example.com",
    ] {
        client.feed("apply", json!([definition(), painted]).to_string()).await.ok();
        let refusal = client.feed(command, narrow.to_string()).await.failed();
        assert!(refusal.contains("spec.colour of widget.example.com/painted"), "{command}: {refusal}");
        assert_eq!(api.get(&at("painted")).await.ok()["spec"]["colour"], "red");
        client.feed(&format!("{command} --force"), narrow.to_string()).await.ok();
        assert_eq!(spec_fields(&mut api.get(DEFINITION).await.ok()), spec_fields(&mut narrow), "{command}");
    }
}
