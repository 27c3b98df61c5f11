//! A file means to `bcs-client` what it means to kubectl. `conformance/request_yaml.yaml` covers request bodies.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Tool};
use serde_json::{Value, json};

use crate::client_files::with_notes;
use crate::site::Site;

/// What follows `spec:` in files that kubectl takes.
const SPECS: &[&str] = &[
    // Blocks, and how their files end.
    " |\n  key",
    " >\n  one\n  two",
    " |-\n  key",
    " |+\n  key\n\n",
    " |+\n  key\n  ",
    " |\n  key\n---",
    " |+\n  key\n\n--- # next\n",
    " |\n  key\n...\n",
    " |\r\n  one\r\n  two",
    " |\r\r\n  one\r\r\n  two\r\r\n",
    " |\n  all:\n  \techo done\n  \t\tdeeper\n",
    " |2\n  \tfirst\n    second\n",
    " >\n  one\n\n    indented\n  two\n",
    " |# note\n  text\n",
    " |\n  # text\n# comment\n",
    " |\n  ---\n  ...\n",
    " |",
    // Flow collections.
    " [cat, -]",
    " [-, -1, --, -x]",
    " {a: -}",
    " [a:b, http://host:80/path, a#b]",
    " {a:b}",
    " {\"a\":b, c}",
    " [?x]",
    " [a: b, c, ]",
    "\n  list: [a,\nb\n]\n",
    " [a,# note\n  b]# note",
    " [wow!, 'so !very, odd']",
    // Quotes, plain text and separators.
    " \"x\"# note",
    " 'x'# note",
    "\n  text: \"one\ntwo\"\n",
    "\n  text: 'one\n\n\ttwo'\n",
    " \"one\\\n  two\"",
    r#" "\x41\u65e5\U0001F600\e\0\_\N\ \t""#,
    " one\n  two\n\n  three",
    " \"a\u{85}b\u{2028}c\"",
    "\tvalue\t# note",
    "\n  a:\t[1,\t2]\n",
    "\n- - a\n  - b\n-\n- ? c\n  : d\n",
    // Anchors, merges and repeats.
    "\n  a: &a {p: 1, q: 1}\n  b: {<<: *a, q: 2}\n  c: {q: 2, <<: *a}\n",
    "\n  a: &a {p: 1}\n  b: &b {p: 2, q: 2}\n  c: {<<: [*a, *b]}\n  d: {!!merge <<: *a}\n  e: {'<<': *a}\n",
    " [&a [&a inner], *a]",
    "\n  a: &key name\n  *key: value\n",
    "\n  app: web\n  app: web\n",
    "\n  a: {b: [1]}\n  a:\n    b: [1]\n",
    // The scalars and keys of YAML 1.1.
    " [yes, No, on, OFF, y, n, yEs, ~, Null, '', =]",
    " [0644, 0o17, 089, 0x1F, 0b11, 0b-11, 1_000, +1, 1e3, 1., .5, ._5, .5_5, 1:30, 1.10, 9223372036854775808]",
    " [2001-01-01, 2001-01-01T10:00:00Z, 2001-01-01 10:00:00]",
    " [!!str 1, !!int '2', !!float 3, !!binary aGk=, !mine 4, ! 5]",
    " {1: a, 0x10: b, on: c, 1.10: d, 2.0: e, 1e6: f, 3.14159265358: g, 0.00001: h}",
];

/// Whole files that kubectl takes. `$note` stands for an object's type and name.
const FILES: &[&str] = &[
    "{$note, spec: 1}",
    "{\"spec\": 1, $note,}",
    "{\"spec\": \"http://host\", # note\n$note}",
    "\u{feff}---\n# note\n---\n{$note, spec: 1}\n---\n",
    "{apiVersion: v1, kind: List, metadata: {name: bundle}, items: [{$note, spec: 1}]}",
    "{apiVersion: example.com/v1, kind: NoteList, items: [{$note, spec: 1}]}",
];

/// What follows `spec:` in files that kubectl refuses, and the line and cause that `bcs-client` gives.
const REFUSED: &[(&str, &str)] = &[
    ("\n\tMakefile: |\n\t\tall:\n\t\t\techo done\n", "5:1: this line is indented with a tab"),
    ("\n  a: 1\n\tb: 2\n", "6:1: this line is indented with a tab"),
    (" |\n\tall:\n", "5:1: this line is indented with a tab"),
    ("\n-\ta\n", "5:2: YAML allows no tab here"),
    (" [-1, - ]", "4:12: "),
    (" [:x]", "4:8: "),
    (" @here", "4:7: a value cannot start with '@'"),
    (" *.example.com", "4:8: "),
    (" *missing", "4:7: no finished value has this alias's anchor"),
    (" \"C:\\dir\"", "4:10: this is not an escape"),
    (" \"open\nmore: 1\n", "4:7: this quote is never closed"),
    (" a\u{1b}b", "4:8: YAML allows U+001B only as an escape"),
    (" a: b", "4:8: mapping values are not allowed"),
    (" {~: a}", "4:8: a key must be text"),
    (" .inf", "4:7: JSON has no number"),
];

fn with_spec(name: &str, spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Note\nmetadata: {{name: {name}}}\nspec:{spec}")
}

/// The spec of the note that a program stores from a file, or its complaint.
async fn stored_by(tool: &Tool, api: &Api, name: &str, file: &str) -> Result<Value, String> {
    tool.folder.write("note.yaml", file);
    let output = tool.run("create -f note.yaml").await;
    if output.code != Some(0) {
        return Err(output.stderr);
    }
    let path = format!("/apis/example.com/v1/namespaces/default/notes/{name}");
    let spec = api.get(&path).await.ok()["spec"].take();
    api.delete(&path).await.ok();
    Ok(spec)
}

#[tokio::test]
#[ignore = "needs kubectl"]
async fn the_client_and_kubectl_store_the_same_from_awkward_files() {
    let (gateway, _) = with_notes().await;
    let Site { client, api, .. } = Site::new(&gateway, "local", "default").await;
    let kubectl = Tool::kubectl(&api);
    let note = "apiVersion: example.com/v1, kind: Note, metadata: {name: a}";
    let mut files = Vec::from_iter(SPECS.iter().map(|spec| with_spec("a", spec)));
    files.extend(FILES.iter().map(|file| file.replace("$note", note)));

    let mut differences = Vec::new();
    for file in files {
        let expected = stored_by(&kubectl, &api, "a", &file).await;
        let actual = stored_by(&client, &api, "a", &file).await;
        if expected.is_err() || actual != expected {
            differences.push(format!("{file:?}\n  kubectl: {expected:?}\n  bcs-client: {actual:?}"));
        }
    }
    for (spec, cause) in REFUSED {
        let file = with_spec("a", spec);
        let expected = stored_by(&kubectl, &api, "a", &file).await;
        let actual = stored_by(&client, &api, "a", &file).await;
        if expected.is_ok()
            || !actual.as_ref().is_err_and(|error| error.contains(&format!("note.yaml:{cause}")))
        {
            differences.push(format!("{file:?}\n  kubectl: {expected:?}\n  bcs-client: {actual:?}"));
        }
    }
    assert!(differences.is_empty(), "{} files differ:\n{}", differences.len(), differences.join("\n"));
}

#[tokio::test]
async fn a_file_indented_with_tabs_is_refused_and_a_last_newline_is_kept() {
    let (gateway, _) = with_notes().await;
    let Site { client, api, .. } = Site::new(&gateway, "local", "default").await;
    let tabs = with_spec("a", "\n\tscript: |\n\t\tall:\n\t\t\ttrue\n");
    let error = stored_by(&client, &api, "a", &tabs).await.unwrap_err();
    assert!(error.contains("note.yaml:5:1: this line is indented with a tab"), "{error}");
    let unended = with_spec("a", " |\n  all:\n  \ttrue");
    assert_eq!(stored_by(&client, &api, "a", &unended).await, Ok(json!("all:\n\ttrue\n")));
}

#[tokio::test]
async fn an_object_that_is_given_twice_must_be_the_same() {
    let (_gateway, site) = with_notes().await;
    let notes = site.path("apis/example.com/v1", "notes");
    site.client.folder.write("app/base.yaml", with_spec("a", " {host: db, level: debug}"));
    site.client.folder.write("app/other.yaml", with_spec("b", " {}"));
    site.client
        .folder
        .write("app/prod/patch.yaml", format!("# A patch.\n{}", with_spec("a", " {level: warn}")));
    for command in ["create", "update", "apply"] {
        let error = site.client.run(&format!("{command} -f app")).await.failed();
        assert!(
            error.contains("app/prod/patch.yaml:2: Note \"a\" is also given at app/base.yaml:1"),
            "{error}"
        );
    }
    assert_eq!(site.names(&notes).await, [""; 0]);

    site.client
        .folder
        .write("app/prod/patch.yaml", with_spec("a, namespace: team", " {level: debug, host: db}"));
    assert_eq!(site.client.run("create -f app").await.ok().lines().count(), 2);
    assert_eq!(site.names(&notes).await, ["a", "b"]);
}

#[tokio::test]
async fn a_kustomization_is_named_and_nothing_is_written() {
    for name in ["kustomization.yaml", "kustomization.yml", "Kustomization"] {
        let (_gateway, site) = with_notes().await;
        site.client.folder.write("app/a.yaml", with_spec("a", " {}"));
        site.client.folder.write(&format!("app/{name}"), "namePrefix: prod-\nresources: [a.yaml]\n");
        let error = site.client.run("apply -f app").await.failed();
        assert!(error.contains(&format!("app/{name}:1: this is a kustomization")), "{error}");
        assert!(error.contains("kubectl kustomize app | bcs-client apply"), "{error}");
        assert_eq!(site.api.get("/apis/example.com/v1/notes").await.ok().items_at(&["items"]).len(), 0);
    }
}
