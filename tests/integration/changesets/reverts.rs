//! Finding a bad change and undoing it.

use bcs_tests::{installed, until};
use jiff::Timestamp;

use super::*;
use crate::widgets::{DEFINITION, add, at, gone, let_garbage_go};

async fn a_bad_apply_is_found_rehearsed_and_reverted(site: Site) {
    let client = &site.client;
    let mut first = bundle(&[("a", 1), ("b", 2)]);
    first.push(map("team", "settings", "good"));
    site.apply("-m 'first release'", &first).await;
    site.api.merge(&format!("{}/status", at("a")), &json!({"status": {"phase": "Running"}})).await.ok();
    assert_eq!(site.changes("-t widget").await.len(), 2);
    assert_eq!(site.changes("-t widget --status").await.len(), 3);
    let before = Timestamp::now();

    let second = [
        in_team(widget("a", 100)),
        in_team(widget("b", 2)),
        in_team(widget("c", 3)),
        map("team", "settings", "bad"),
    ];
    let bad = site.apply("-m 'größer: 100%'", &second).await;
    let mut changes = site.changes("--since 1h -ns team --user admin").await;
    changes.retain(|change| change["message"] == "größer: 100%");
    assert_eq!(summary(&changes), ["create Widget c", "update ConfigMap settings", "update Widget a"]);
    assert!(
        changes.iter().all(|change| change["changeset"] == bad && change["cluster"] == site.id),
        "{changes:?}"
    );

    let past = Tool::kubectl(&site.api.under(&format!("@{before}")));
    assert_eq!(past.run("get widgets -n team -o jsonpath={.items[*].spec.size}").await.ok(), "1 2");
    assert!(past.run("get wg,cm -n team").await.ok().contains("configmap/settings"));
    for (time, cause) in [
        ("@30d", "only since|reach back"),
        ("@yesterday", "neither an age"),
        ("@2999-01-01T00:00:00Z", "future"),
    ] {
        let refusal = Tool::kubectl(&site.api.under(time)).run("get widgets").await.failed();
        assert!(cause.split('|').any(|words| refusal.contains(words)), "{refusal}");
    }
    assert!(past.run("delete widget a -n team").await.failed().contains("the past cannot be changed"));

    // The fix is tried on a fork, which leaves the original alone.
    client.run(&format!("cluster fork {} trial --ttl 1h", site.id)).await.ok();
    let trial = site.gateway.cluster("trial");
    assert_eq!(sizes(&trial).await, "a=100 b=2 c=3");
    site.apply("--clusterid trial --atomic", &first).await;
    assert_eq!(sizes(&trial).await, "a=1 b=2 c=3");
    client.run(&format!("cluster fork {} then --at {before}", site.id)).await.ok();
    assert_eq!(sizes(&site.gateway.cluster("then")).await, "a=1 b=2");

    assert!(
        client
            .run(&format!("revert {bad} --dry-run"))
            .await
            .ok()
            .contains("widget.example.com/c in team deleted (dry run)")
    );
    assert_eq!(sizes(&site.api).await, "a=100 b=2 c=3");
    let undoing = client.run(&format!("revert {bad}")).await.committed();
    assert_eq!(sizes(&site.api).await, "a=1 b=2");
    assert_eq!(site.api.get(&at("a")).await.ok()["status"]["phase"], "Running");
    client.feed("diff -f -", json!(first).to_string()).await.ok();
    client.run(&format!("diff --from {} --to then -ns team", site.id)).await.ok();

    client.run(&format!("revert {undoing}")).await.ok();
    assert_eq!(sizes(&site.api).await, "a=100 b=2 c=3");
    client.run("rollback -t widget -n a -ns team").await.ok();
    let deletion = client.run("delete -t widget -n b -ns team").await.committed();
    client.run(&format!("revert {deletion}")).await.ok();
    assert_eq!(sizes(&site.api).await, "a=1 b=2 c=3");
    a_revert_refuses_what_would_do_harm(&site).await;
}

async fn a_revert_refuses_what_would_do_harm(site: &Site) {
    let revert = async |id: &str, flags: &str| site.client.run(&format!("revert {id} {flags}")).await;

    let id = site.apply("", &[in_team(widget("a", 10)), in_team(widget("b", 20))]).await;
    site.api.merge(&at("b"), &json!({"spec": {"size": 21}})).await.ok();
    let refusal = revert(&id, "").await.failed();
    assert!(
        refusal.contains("widget.example.com/b in team") && refusal.contains("nothing was changed"),
        "{refusal}"
    );
    assert_eq!(sizes(&site.api).await, "a=10 b=21 c=3");
    revert(&id, "--partial").await.ok();
    assert_eq!(sizes(&site.api).await, "a=1 b=21 c=3");
    revert(&id, "--force").await.ok();
    assert_eq!(sizes(&site.api).await, "a=1 b=2 c=3");

    // An apply that only becomes an object's manager has not changed it.
    site.api.post("/api/v1/namespaces/team/configmaps", &map("team", "passed", "1")).await.ok();
    let id = site.apply("", &[map("team", "passed", "1"), in_team(widget("a", 12))]).await;
    site.apply("", &[map("team", "passed", "2")]).await;
    revert(&id, "").await.ok();
    assert_eq!(site.api.get("/api/v1/namespaces/team/configmaps/passed").await.ok()["data"]["value"], "2");

    let id = site.apply("", &[namespace("shared"), map("shared", "ours", "")]).await;
    site.apply("", &[map("shared", "theirs", "")]).await;
    let refusal = revert(&id, "").await.failed();
    assert!(refusal.contains("configmap/theirs") && refusal.contains("--purge"), "{refusal}");
    site.api.get("/api/v1/namespaces/shared/configmaps/ours").await.ok();

    let created = site.apply("", &[secret("team", "new", "one")]).await;
    revert(&created, "").await.ok();
    site.api.get("/api/v1/namespaces/team/secrets/new").await.expect(404);
    site.apply("", &[secret("team", "key", "one")]).await;
    let id = site.apply("", &[secret("team", "key", "two"), in_team(widget("a", 11))]).await;
    let refusal = revert(&id, "").await.failed();
    assert!(refusal.contains(r#"secrets "key" in team was overwritten"#), "{refusal}");
    assert_eq!(sizes(&site.api).await, "a=11 b=2 c=3");

    assert!(revert("0123456789abcdef", "").await.failed().contains("has no changeset"));
}

#[tokio::test]
#[ignore = "needs kubectl"]
async fn a_bad_apply_is_found_rehearsed_and_reverted_on_sqlite() {
    a_bad_apply_is_found_rehearsed_and_reverted(Site::mesos(Gateway::start().await).await).await;
}

#[tokio::test]
#[ignore = "needs Postgres and kubectl"]
async fn a_bad_apply_is_found_rehearsed_and_reverted_on_postgres() {
    a_bad_apply_is_found_rehearsed_and_reverted(Site::mesos(Gateway::on_postgres().await).await).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn a_bad_apply_is_found_rehearsed_and_reverted_on_kubernetes() {
    a_bad_apply_is_found_rehearsed_and_reverted(Site::kubernetes(Gateway::start().await, &[]).await).await;
}

#[tokio::test]
async fn an_install_and_an_uninstall_are_reverted_in_a_whole_fleet() {
    let site = Site::mesos(Gateway::start().await).await;
    let members = [site.api.clone(), site.gateway.add_mesos("second").await];
    let objects = bundle(&[("a", 1), ("b", 2)]);
    let install = site.apply("--fleet all --atomic -m install", &objects).await;
    let changes = site.changes("--fleet all -t widget").await;
    assert_eq!(changes.len(), 4);
    assert!(changes.iter().all(|change| change["changeset"] == install), "{changes:?}");

    let uninstall = site.client.feed("clean --fleet all", json!(objects).to_string()).await.committed();
    for member in &members {
        gone(member, "/api/v1/namespaces/team").await;
    }
    site.gateway.add_mesos("later").await;
    site.client.run(&format!("revert {uninstall} --fleet all")).await.ok();
    for member in &members {
        assert_eq!(sizes(member).await, "a=1 b=2");
    }

    // One member's refusal holds back the others.
    members[1].merge(&at("a"), &json!({"spec": {"size": 9}})).await.ok();
    site.client.run(&format!("revert {install} --fleet all")).await.failed();
    assert_eq!(sizes(&members[0]).await, "a=1 b=2");
    site.client.run(&format!("revert {install} --fleet all --force")).await.ok();
    for member in &members {
        gone(member, DEFINITION).await;
    }
}

#[tokio::test]
async fn a_lone_write_is_a_changeset_and_the_feed_comes_in_pages() {
    let site = Site::mesos(Gateway::start().await).await;
    let members = [site.api.clone(), site.gateway.add_mesos("second").await];
    for number in 0..12 {
        members[number % 2]
            .post("/api/v1/namespaces/default/configmaps", &map("default", &format!("m{number}"), ""))
            .await
            .ok();
    }

    let mut names = Vec::new();
    let mut token = String::new();
    loop {
        let page = site
            .gateway
            .api
            .get(&format!("/fleets/all/changes?resource=configmaps&user=admin&limit=5&continue={token}"))
            .await
            .ok();
        names.extend(page.items_at(&["items"]).iter().map(|change| change.str_at(&["name"]).to_owned()));
        let Some(next) = page["continue"].as_str() else { break };
        token = next.to_owned();
    }
    assert_eq!(names, Vec::from_iter((0..12).rev().map(|number| format!("m{number}"))));

    let changes = site.changes("-t configmap --user admin").await;
    assert_eq!(changes[0]["name"], "m0");
    let printed = site.client.run(&format!("revert {}", changes[0].str_at(&["changeset"]))).await.ok();
    assert_eq!(printed, "configmap/m0 in default deleted\n");
}

#[tokio::test]
async fn a_partial_revert_spares_whatever_holds_or_owns_an_object_that_stays() {
    let site = Site::mesos(Gateway::start().await).await;
    let partly =
        async |id: &str, flags: &str| site.client.run(&format!("revert {id} --partial {flags}")).await.ok();

    // Both the definition and the namespace would take the newcomer, and then the object that has changed.
    let id = site.apply("", &bundle(&[("a", 1), ("b", 1)])).await;
    site.api.post(WIDGETS, &widget("newcomer", 1)).await.ok();
    site.api.merge(&at("b"), &json!({"spec": {"size": 2}})).await.ok();
    assert_eq!(partly(&id, "").await, "widget.example.com/a in team deleted\n");
    partly(&id, "--purge").await;
    let_garbage_go(&site.api).await;
    assert_eq!(sizes(&site.api).await, "b=2 newcomer=1");

    let mut child = in_team(widget("child", 1));
    child["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "example.com/v1", "kind": "Widget", "name": "parent"}]);
    let id = site.apply("", &[in_team(widget("parent", 1)), child]).await;
    add(&site.api, "grandchild", &[&site.api.get(&at("child")).await.ok()]).await;
    partly(&id, "").await;
    let_garbage_go(&site.api).await;
    assert_eq!(sizes(&site.api).await, "b=2 child=1 grandchild=1 newcomer=1 parent=1");
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kube-controller-manager"]
async fn a_revert_works_beside_the_controllers_of_kubernetes() {
    let site = Site::kubernetes(Gateway::start().await, &[]).await;
    let manager = Tool::with_kubeconfig(installed("kube-controller-manager"), &site.direct());
    let _controllers = manager.spawn("--kubeconfig=.kube/config --controllers=job,deployment,namespace --leader-elect=false --secure-port=0 --kube-api-qps=1000 --kube-api-burst=1000");
    let web = "/apis/apps/v1/namespaces/team/deployments/web";
    let deployment = |image: &str| {
        let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "c", "image": image}]}});
        let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
        in_team(
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}),
        )
    };
    let jobs = ["one", "two", "three"].map(job);
    site.apply(
        "",
        &[&[namespace("team"), deployment("old"), secret("team", "key", "one")], &jobs[..]].concat(),
    )
    .await;
    let has_started = async || {
        site.api.get("/apis/batch/v1/namespaces/team/jobs/three").await.ok()["status"]["startTime"]
            .is_string()
    };
    until("the Jobs to start", has_started).await;

    let id = site.apply("", &[deployment("new")]).await;
    assert_eq!(site.client.run(&format!("revert {id}")).await.ok(), "deployment.apps/web in team updated\n");
    assert!(!site.api.get(web).await.ok().to_string().contains("bcs-undo"));

    let id = site.client.run("delete -t ns -n team").await.committed();
    until("the namespace's end to be recorded", async || {
        site.changes("-t ns")
            .await
            .iter()
            .any(|change| change["operation"] == "delete" && change["pending"] != true)
    })
    .await;
    assert!(
        site.client
            .run(&format!("revert {id}"))
            .await
            .failed()
            .contains("namespace/team may have held Secrets")
    );
    assert_eq!(
        site.client.run(&format!("revert {id} --partial")).await.ok().matches("job.batch/").count(),
        3
    );
    site.api.get(web).await.ok();
}

async fn a_changeset_outlasts_a_backup_and_knows_when_it_has_lost_a_version(mut site: Site, flags: &str) {
    let id = site.apply("-m kept", &bundle(&[("a", 1), ("b", 1)])).await;
    site.api.merge(&at("a"), &json!({"spec": {"colour": "red"}})).await.ok();
    let before = site.changes("").await;
    site.gateway.stop().await;
    let operator = site.gateway.operator();
    operator.run(&format!("backup all.db {flags}")).await.ok();
    operator.run(&format!("restore all.db --replace {flags}")).await.ok();
    site.gateway.restart().await;
    let site = Site::mesos(site.gateway).await;
    assert_eq!(site.changes("").await, before);

    site.client.run(&format!("revert {id} --force --dry-run")).await.ok();
    site.client.run("history -t widget -n a -ns team --erase").await.ok();
    let refusal = site.client.run(&format!("revert {id} --force --purge")).await.failed();
    assert!(refusal.contains("versions have left the history"), "{refusal}");
    assert_eq!(sizes(&site.api).await, "a=1 b=1");
}

#[tokio::test]
async fn a_changeset_outlasts_a_backup_and_knows_when_it_has_lost_a_version_on_sqlite() {
    a_changeset_outlasts_a_backup_and_knows_when_it_has_lost_a_version(
        Site::mesos(Gateway::start().await).await,
        "",
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_changeset_outlasts_a_backup_and_knows_when_it_has_lost_a_version_on_postgres() {
    let database = bcs_tests::Database::fresh().await;
    let site = Site::mesos(Gateway::builder().database(&database).start().await).await;
    a_changeset_outlasts_a_backup_and_knows_when_it_has_lost_a_version(
        site,
        &format!("--database-url {}", database.url),
    )
    .await;
}
