//! The commands that look before they write, or only look: `diff -f`, `--atomic`, `diff --fleet`, `find` and `dump`.

use super::*;
use crate::widgets::{DEFINITION, at, contents, let_garbage_go, spec_fields};

async fn a_plan_shows_what_the_apply_then_does(site: Site) {
    let diff = async |objects: &[Value]| site.client.feed("diff -f -", json!(objects).to_string()).await;
    let mut objects = bundle(&[("a", 1)]);
    spec_fields(&mut objects[0])["colour"]["default"] = "teal".into();
    objects.push(secret("team", "key", "correct-horse"));

    let plan = diff(&objects).await;
    assert_eq!(plan.code, Some(1), "{}", plan.stderr);
    assert!(
        plan.stdout.contains("--- missing: widget.example.com/a in team\n")
            && plan.stdout.contains("+  colour: teal\n"),
        "{}",
        plan.stdout
    );
    assert!(
        !plan.stdout.contains("Y29ycmVjdC1ob3JzZQ") && !plan.stdout.contains("correct-horse"),
        "{}",
        plan.stdout
    );
    site.api.get(DEFINITION).await.expect(404);

    let mut wrong = objects.clone();
    wrong[2]["spec"]["size"] = "large".into();
    let refusal = diff(&wrong).await;
    assert_eq!(refusal.code, Some(2));
    assert!(refusal.stderr.contains("<stdin>:1 (item 3): widget.example.com/a: "), "{}", refusal.stderr);
    assert!(
        site.client
            .feed("apply --atomic", json!(wrong).to_string())
            .await
            .failed()
            .ends_with("nothing was changed\n")
    );
    site.api.get(DEFINITION).await.expect(404);

    // What `create` has set is removed by an apply that leaves it out.
    objects[2]["metadata"]["labels"] = json!({"tier": "gold"});
    site.client.feed("create -f - --atomic", json!(objects).to_string()).await.ok();
    assert_eq!(diff(&objects).await.ok(), "");
    objects[2] = in_team(widget("a", 2));
    objects[3] = secret("team", "key", "battery");
    let plan = diff(&objects).await.stdout;
    for line in ["-    tier: gold\n", "-  size: 1\n+  size: 2\n", "+  password: (hidden, changed)\n"] {
        assert!(plan.contains(line), "{plan}");
    }
    site.apply("--atomic", &objects).await;
    assert_eq!(site.api.get(&at("a")).await.ok()["metadata"]["labels"], Value::Null);
    assert_eq!(diff(&objects).await.ok(), "");

    // A file that was saved before somebody else's change is refused, as it is without --atomic.
    let mut saved = site.api.get(&at("a")).await.ok();
    saved["spec"]["size"] = 3.into();
    site.api.merge(&at("a"), &json!({"spec": {"colour": "red"}})).await.ok();
    for verb in ["apply", "update"] {
        let refusal = site
            .client
            .feed(&format!("{verb} -f - --atomic"), json!([in_team(widget("b", 1)), saved]).to_string())
            .await
            .failed();
        assert!(refusal.contains("has been modified since"), "{refusal}");
    }
    assert_eq!(sizes(&site.api).await, "a=2");
    a_dump_is_taken_back_unchanged(&site).await;
}

async fn a_dump_is_taken_back_unchanged(site: &Site) {
    let client = &site.client;
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": ".Odd:name"}});
    site.apply(
        "",
        &[in_team(service), role, in_team(widget("b", 1)), map("team", "texts", "no\n  0644\t\n")],
    )
    .await;
    let storage = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": storage});
    let filled_in = [job("once"), in_team(claim)];
    site.apply("", &filled_in).await;
    client.folder.write("saved/team/widgets.example.com/notes.txt", "mine");

    client.run("dump --to saved").await.ok();
    let file = client.folder.path().join("saved/team/widgets.example.com/b.yaml");
    let text = std::fs::read_to_string(&file).unwrap();
    assert!(
        ["uid", "resourceVersion", "managedFields", "status"].iter().all(|noise| !text.contains(noise)),
        "{text}"
    );
    assert!(!client.folder.path().join("saved/team/secrets").exists());
    let applied = client.run("apply -f saved").await;
    assert_eq!(applied.changeset, None);
    let applied = applied.ok();
    assert!(
        applied.contains(".Odd:name") && applied.lines().all(|line| line.ends_with(" unchanged")),
        "{applied}"
    );
    assert!(client.run("dump --to saved").await.ok().ends_with("files written: 0, removed: 0\n"));

    client.feed("diff -f -", json!(filled_in).to_string()).await.ok();

    site.gateway.add_mesos("empty").await;
    client.run("apply -f saved --clusterid empty --atomic").await.ok();
    assert_eq!(sizes(&site.gateway.cluster("empty")).await, "a=2 b=1");

    site.api.delete(&at("b")).await.ok();
    assert!(client.run("dump --to saved -t configmap").await.ok().ends_with("removed: 0\n"));
    assert!(client.run("dump --to saved").await.ok().ends_with("removed: 1\n"));
    assert!(!file.exists() && file.with_file_name("notes.txt").exists());
    client.folder.write("saved/team/widgets.example.com/a.yaml", "mine");
    assert!(client.run("dump --to saved").await.failed().contains("a.yaml was not saved by dump"));
    assert!(client.run("dump --to other -t secret").await.failed().contains("--with-secrets"));

    let found = client.run("find TEXT --fleet all -ns team -o json").await.json();
    let clusters = Vec::from_iter(
        found.items_at(&[]).iter().map(|found| (found.str_at(&["cluster"]), found.str_at(&["name"]))),
    );
    assert_eq!(clusters, [("empty", "texts"), (site.id, "texts")]);
}

#[tokio::test]
async fn a_plan_shows_what_the_apply_then_does_in_a_mesos_style_cluster() {
    a_plan_shows_what_the_apply_then_does(Site::mesos(Gateway::start().await).await).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_plan_shows_what_the_apply_then_does_in_kubernetes() {
    a_plan_shows_what_the_apply_then_does(Site::kubernetes(Gateway::start().await, &[]).await).await;
}

#[tokio::test]
async fn an_atomic_apply_gives_objects_their_owners_even_in_a_cycle() {
    let site = Site::mesos(Gateway::start().await).await;
    let owned_by = |name: &str, owner: &str| {
        let mut object = in_team(widget(name, 1));
        object["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "example.com/v1", "kind": "Widget", "name": owner, "uid": "elsewhere"}]);
        object
    };
    let objects = [
        vec![owned_by("child", "parent"), owned_by("yin", "yang"), owned_by("yang", "yin")],
        bundle(&[("parent", 1)]),
    ]
    .concat();
    site.apply("--atomic", &objects).await;
    let_garbage_go(&site.api).await;
    let owners = contents(&site.api)
        .await
        .into_iter()
        .map(|widget| widget["metadata"]["ownerReferences"][0]["name"].clone());
    assert_eq!(Value::from_iter(owners), json!(["parent", null, "yin", "yang"]));
    site.client.feed("diff -f -", json!(objects).to_string()).await.ok();
}

#[tokio::test]
async fn a_dry_run_of_any_size_sees_its_own_definition() {
    let site = Site::mesos(Gateway::start().await).await;
    let mut objects = bundle(&[]);
    objects.extend((0..3000).map(|number| in_team(widget(&format!("w{number}"), number))));
    objects[2999]["spec"]["size"] = "large".into();
    let output = site.client.feed("create -f - --dry-run", json!(objects).to_string()).await;
    assert_eq!(output.stdout.matches("created (dry run)").count(), 3001);
    assert!(output.failed().contains("widget.example.com/w2997: "));
}

#[tokio::test]
async fn the_members_of_a_fleet_are_grouped_by_what_they_have_or_would_get() {
    let site = Site::mesos(Gateway::start().await).await;
    for id in ["one", "two", "three"] {
        site.gateway.add_mesos(id).await;
    }
    let objects = bundle(&[("a", 1)]);
    site.apply("--fleet all", &objects).await;
    assert_eq!(site.client.run("diff --fleet all").await.ok(), "these agree: local, one, three, two\n");

    site.gateway.cluster("local").merge(&at("a"), &json!({"spec": {"size": 2}})).await.ok();
    site.gateway.cluster("two").delete(&at("a")).await.ok();
    let drift = site.client.run("diff --fleet all -t widget").await;
    assert_eq!(drift.code, Some(1));
    for part in [
        "these agree: one, three\n",
        "this differs: local\n",
        "-  size: 1\n+  size: 2\n",
        "this differs: two\nonly in one: widget.example.com/a in team\n",
    ] {
        assert!(drift.stdout.contains(part), "{}", drift.stdout);
    }

    let plan = site.client.feed("diff -f - --fleet all", json!(objects).to_string()).await;
    assert_eq!(plan.code, Some(1));
    for part in [
        "changes in local\n",
        "-  size: 2\n+  size: 1\n",
        "no change in one, three\n",
        "changes in two\n--- missing",
    ] {
        assert!(plan.stdout.contains(part), "{}", plan.stdout);
    }
}
