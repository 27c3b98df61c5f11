//! `bcs-client` writing what files say.

use std::fs::File;

use bcs_tests::{Gateway, Tool, until};
use serde_json::{Value, json};

use crate::site::{Site, on_both_drivers};
use crate::widgets;

const NOTES: &str = "/apis/example.com/v1/namespaces/team/notes";

/// In BCS's own form, with no schema.
pub(crate) fn notes_definition(group: &str) -> Value {
    let names = json!({"plural": "notes", "kind": "Note", "shortNames": ["nt"]});
    let columns = json!([{"name": "Text", "type": "string", "JSONPath": ".spec.text"}]);
    let spec = json!({"group": group, "version": "v1", "names": names, "additionalPrinterColumns": columns});
    let metadata = json!({"name": format!("notes.{group}")});
    json!({"apiVersion": "v4", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
}

pub(crate) fn note(name: &str, text: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Note", "metadata": {"name": name}, "spec": {"text": text}})
}

pub(crate) async fn with_notes() -> (Gateway, Site) {
    let gateway = Gateway::start().await;
    let site = Site::new(&gateway, "local", "team").await;
    site.client.feed("create -t crd -f -", notes_definition("example.com").to_string()).await.ok();
    (gateway, site)
}

fn many_notes(count: usize) -> String {
    Value::from_iter((0..count).map(|index| note(&format!("n{index:03}"), "x"))).to_string()
}

#[tokio::test]
async fn a_folder_is_applied_with_definitions_first_and_cleaned_in_reverse() {
    let gateway = Gateway::start().await;
    let Site { client, api, .. } = Site::new(&gateway, "local", "team").await;
    client.folder.write("all/a.json", format!("\u{feff}{:#}\r\n---\r\n", note("a", "日志")));
    client.folder.write("all/z.json", notes_definition("example.com").to_string());
    let definition = "customresourcedefinition.apiextensions.k8s.io/notes.example.com";
    let lines = |outcome| format!("{definition} {outcome}\nnote.example.com/a {outcome}\n");

    assert_eq!(client.run("apply -f all --dry-run").await.ok(), lines("created (dry run)"));
    api.get(NOTES).await.expect(404);
    assert_eq!(client.run("apply -f all").await.ok(), lines("created"));
    assert_eq!(api.get(&format!("{NOTES}/a")).await.ok()["spec"]["text"], "日志");
    assert_eq!(client.run("apply -f all").await.ok(), lines("unchanged"));
    assert_eq!(
        client.run("clean -f all").await.ok(),
        format!("note.example.com/a deleted\n{definition} deleted\n")
    );
    assert_eq!(client.run("clean -f all").await.ok().matches("already absent").count(), 2);
    assert!(client.run("delete -f all").await.failed().contains("2 of 2 objects failed"));
    assert!(client.run("clean -f all --clusterid typo").await.failed().contains("typo"));
}

#[tokio::test]
async fn a_broken_file_stops_the_whole_run() {
    let (_gateway, site) = with_notes().await;
    let Site { client, api, .. } = &site;
    client.folder.write("all/a.json", note("a", "fine").to_string());
    client.folder.write("all/b.yaml", "kind: Note\nspec: {}\nkind: Other\n");
    let errors = client.run("apply -f all").await.failed();
    assert_eq!(
        errors,
        "error: all/b.yaml:3:1: the key \"kind\" is given twice, with different values\nerror: nothing was changed\n"
    );

    let mut elsewhere = note("b", "fine");
    elsewhere["metadata"]["namespace"] = json!("other");
    let two = json!([note("a", "fine"), elsewhere]).to_string();
    assert!(
        client.feed("apply -ns team", &two).await.failed().contains("(item 2): the object's namespace is")
    );
    assert!(client.feed("apply -t crd", &two).await.failed().contains("is a Note.example.com, but -t says"));
    assert!(client.feed("apply", "---\n").await.failed().contains("no objects found"));
    api.get("/api/v1/namespaces/team").await.expect(404);
}

#[tokio::test]
async fn a_definition_in_bcs_form_is_the_same_object_as_one_in_kubernetes_form() {
    let gateway = Gateway::start().await;
    let Site { client, api, .. } = Site::new(&gateway, "local", "team").await;
    // Templates put a namespace on every object, even on a cluster-scoped one.
    let mut bcs_form = notes_definition("example.com");
    bcs_form["metadata"]["namespace"] = json!("other");
    let mut kubernetes_form = notes_definition("example.com");
    kubernetes_form["apiVersion"] = json!("apiextensions.k8s.io/v1beta1");
    kubernetes_form["spec"]["names"]["shortNames"] = json!(["memo"]);

    let errors = client.feed("apply", json!([bcs_form, kubernetes_form]).to_string()).await.failed();
    assert!(errors.contains("\"notes.example.com\" is also given at <stdin>:1 (item 1)"), "{errors}");
    api.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/notes.example.com").await.expect(404);
}

#[tokio::test]
async fn each_refused_object_is_reported_and_the_others_are_written() {
    let (_gateway, site) = with_notes().await;
    let mut misnamed = notes_definition("example.org");
    misnamed["metadata"]["name"] = json!("note.example.org");
    let unknown = json!({"apiVersion": "example.net/v1", "kind": "Note", "metadata": {"name": "u"}});
    site.client.feed("create -f -", note("taken", "first").to_string()).await.ok();
    let objects =
        [note("a", ""), note("Bad_Name", ""), note("taken", "again"), unknown, misnamed, note("b", "")];
    let output = site.client.feed("create -f -", objects.map(|object| format!("{object}\n")).concat()).await;

    assert_eq!(output.stdout, "note.example.com/a created\nnote.example.com/b created\n");
    let errors = output.failed();
    let expected = [
        ("<stdin>:5:", "must be \"notes.example.org\""),
        ("<stdin>:2:", "metadata.name: Invalid value"),
        ("<stdin>:3:", "already exists"),
        ("<stdin>:4:", "has no type \"Note in example.net/v1\""),
        ("error:", "4 of 6 objects failed"),
    ];
    assert_eq!(errors.lines().count(), expected.len(), "{errors}");
    for (line, (place, cause)) in errors.lines().zip(expected) {
        assert!(line.contains(place) && line.contains(cause), "{errors}");
    }
    assert_eq!(site.api.get(&format!("{NOTES}/taken")).await.ok()["spec"]["text"], "first");
}

#[tokio::test]
async fn an_update_follows_the_file_and_keeps_what_controllers_added() {
    let (_gateway, site) = with_notes().await;
    let Site { client, api, .. } = &site;
    let path = format!("{NOTES}/a");
    assert!(client.feed("update -f -", note("a", "").to_string()).await.failed().contains("not found"));
    client.feed("apply", json!([note("a", "old"), note("owner", "")]).to_string()).await.ok();
    let uid = &api.get(&format!("{NOTES}/owner")).await.ok()["metadata"]["uid"];
    let owners = json!([{"apiVersion": "example.com/v1", "kind": "Note", "name": "owner", "uid": uid}]);
    let metadata =
        json!({"labels": {"old": "x"}, "finalizers": ["example.com/hold"], "ownerReferences": owners});
    let before = api.merge(&path, &json!({"metadata": metadata, "status": {"seen": true}})).await.ok();

    let mut file = note("a", "new");
    file["metadata"]["labels"] = json!({"new": "y"});
    let output = client.feed("update -t nt -f -", file.to_string()).await.ok();
    assert_eq!(output, "note.example.com/a updated\n  removed metadata.labels.old\n");
    let after = api.get(&path).await.ok();
    assert_eq!((&after["spec"], &after["metadata"]["labels"]), (&file["spec"], &file["metadata"]["labels"]));
    for kept in ["/metadata/finalizers", "/metadata/ownerReferences", "/status"] {
        assert_eq!(after.pointer(kept), before.pointer(kept));
    }
    assert!(client.feed("update -f -", before.to_string()).await.failed().contains("has been modified"));

    assert_eq!(client.run("delete -t note -n a").await.ok(), "note.example.com/a terminating\n");
    file["metadata"]["finalizers"] = json!([]);
    client.feed("update -f -", file.to_string()).await.ok();
    site.gone(&path).await;
    assert_eq!(client.feed("create -f -", after.to_string()).await.ok(), "note.example.com/a created\n");
}

#[tokio::test]
async fn a_dry_run_checks_objects_of_a_missing_namespace_and_stores_nothing() {
    let (_gateway, site) = with_notes().await;
    let output = site.client.feed("apply --dry-run", json!([note("a", ""), note("B", "")]).to_string()).await;
    assert_eq!(output.stdout, "note.example.com/a created (dry run)\n");
    assert!(output.failed().contains("metadata.name: Invalid value"));
    site.api.get("/api/v1/namespaces/team").await.expect(404);
    assert_eq!(site.names("/apis/example.com/v1/notes").await, [""; 0]);
}

#[tokio::test]
async fn a_name_cannot_reach_another_path() {
    let (_gateway, site) = with_notes().await;
    site.client.feed("apply", note("a", "").to_string()).await.ok();
    for name in ["", ".", "..", "a/status", "a?dryRun=None", "a#"] {
        site.client.run(&format!("delete -t note --name={name}")).await.failed();
    }
    assert_eq!(site.names(NOTES).await, ["a"]);
}

#[tokio::test]
async fn a_closed_pipe_neither_panics_nor_cuts_a_batch_short() {
    let (_gateway, site) = with_notes().await;
    site.client.folder.write("many.json", many_notes(510));
    for arguments in
        ["create -f many.json", "list -t notes -o json", "list -t notes --watch", "completion bash"]
    {
        let output = site.client.run_unread(arguments);
        assert!(output.code == Some(0) && output.stderr.is_empty(), "{output:?}");
    }
    let full =
        site.client.command("list -t notes").stdout(File::create("/dev/full").unwrap()).output().unwrap();
    assert!(full.status.code() == Some(1) && full.stderr.starts_with(b"error: cannot write the results"));
    // More than one page.
    assert_eq!(site.client.run("list -t notes -o name").await.ok().lines().count(), 510);
    assert_eq!(site.client.run("list -t notes").await.ok().lines().count(), 511);
}

#[tokio::test]
async fn a_batch_stops_when_the_cluster_is_unknown_or_the_gateway_is_down() {
    let (mut gateway, site) = with_notes().await;
    let errors = site.client.feed("apply --clusterid typo", many_notes(100)).await.failed();
    assert!(errors.contains("\"typo\" not found") && errors.contains("more were not tried"), "{errors}");
    gateway.stop().await;
    let errors = site.client.feed("apply", many_notes(100)).await.failed();
    assert!(
        errors.contains("cannot connect to the gateway") && errors.contains("more were not tried"),
        "{errors}"
    );
}

#[tokio::test]
#[ignore = "needs util-linux's script for a terminal"]
async fn a_long_batch_shows_progress_on_a_terminal_only() {
    let (_gateway, site) = with_notes().await;
    let file = site.client.folder.write("many.json", many_notes(30));
    let program = site.client.command("").get_program().display().to_string();
    let settings = site.client.folder.path().join(".bcs/bcs.conf").display().to_string();
    let terminal = Tool::new("script".into()).env("TERM", "xterm").env("BCS_CONFIG", &settings);
    let shown = terminal.run(&format!("-qec '\"{program}\" create -f \"{file}\"' /dev/null")).await.ok();
    assert!(shown.contains("/30 objects"), "{shown}");
    assert_eq!(site.client.run("apply -f many.json").await.stderr, "");
}

#[tokio::test]
async fn an_object_is_deleted_though_its_file_names_a_version_that_is_gone() {
    let (_gateway, site) = with_notes().await;
    let client = &site.client;
    client.feed("apply", json!([note("a", ""), note("b", "")]).to_string()).await.ok();
    let old = |name, api_version| note(name, "").to_string().replace("example.com/v1", api_version);
    for other_group in ["v1", "example.org/v1"] {
        assert!(client.feed("clean -t note", old("a", other_group)).await.ok().ends_with("already absent\n"));
    }
    client.feed("apply", old("a", "example.com/v1alpha1")).await.failed();
    client.feed("clean -t note", old("a", "example.com/v1alpha1")).await.ok();
    assert_eq!(site.names(NOTES).await, ["b"]);
}

#[tokio::test]
async fn an_editor_of_a_missing_namespace_gets_it_created() {
    let (gateway, site) = with_notes().await;
    let token = gateway.user("ann", &[]).await.token;
    site.client.run("grant --user ann --role editor --clusterid local -ns team").await.ok();
    let apply = async |flags| {
        site.client.feed(&format!("apply --token {token} {flags}"), note("a", "").to_string()).await
    };
    apply("-ns other").await.failed();
    assert_eq!(apply("--dry-run").await.ok(), "note.example.com/a created (dry run)\n");
    site.api.get("/api/v1/namespaces/team").await.expect(404);
    assert_eq!(apply("").await.ok(), "note.example.com/a created\n");
    site.api.get("/api/v1/namespaces/other").await.expect(404);
}

#[tokio::test]
#[ignore = "needs Postgres and kube-apiserver"]
async fn a_job_and_a_bound_claim_can_be_applied_again() {
    on_both_drivers("again", async |_, site| {
        let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}});
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let file = json!([
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"template": pod}},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "a"}, "spec": claim},
        ]);
        site.client.feed("apply", file.to_string()).await.ok();
        let binding = json!({"spec": {"volumeName": "v", "storageClassName": "fast"}});
        site.api.merge(&site.path("api/v1", "persistentvolumeclaims/a"), &binding).await.ok();
        let again = site.client.feed("apply", file.to_string()).await.ok();
        assert_eq!(again, "job.batch/a unchanged\npersistentvolumeclaim/a unchanged\n");
        again.into()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres and kube-apiserver"]
async fn an_editor_gets_the_same_templates_and_numbers_from_both_drivers() {
    on_both_drivers("authors", async |gateway, Site { id, client, .. }| {
        // Tests share the reference, so this one has a group of its own.
        let mut large = note("large", "");
        large["spec"]["limit"] = json!(1e19);
        let file = json!([widgets::definition(), notes_definition("example.com"), large]);
        client.feed("apply", file.to_string().replace("example.com", "authors.test")).await.ok();
        let token = gateway.user(id, &[]).await.token;
        client.run(&format!("grant --user {id} --role editor --clusterid {id} -ns authors")).await.ok();

        let template = "template -t widget.authors.test --all-fields";
        let wanted = client.run(template).await.ok();
        let as_editor = format!("{template} --token {token}");
        until("the schema to be published", async || client.run(&as_editor).await.stdout == wanted).await;
        client.run(&format!("template -t configmap --token {token}")).await.ok();
        client.run("inspect -t note.authors.test -n large").await.json()["spec"].take()
    })
    .await;
}

#[tokio::test]
async fn the_templates_of_common_built_in_kinds_are_valid() {
    let gateway = Gateway::start().await;
    let client = gateway.client();
    client.run("export --clusterid local").await.ok();
    let starters =
        bcs_model::codec::yaml(include_bytes!("../../client/src/template/built_in.yaml")).unwrap().value;
    for (kind, starter) in starters.as_object().unwrap() {
        let template = client.run(&format!("template -t {kind}")).await.ok();
        assert!(starter.as_object().unwrap().keys().all(|field| template.contains(field)), "{template}");
        client.feed("create -f -", template).await.ok();
    }
}
