//! That a rollback brings back everything: field managers, changes behind many status writes, and Secrets.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Database, Gateway, GatewayBuilder, Tool, until};
use serde_json::{Value, json};

use crate::widgets::{
    DEFINITION, WIDGETS, add, at, definition, gone, let_garbage_go, reference, widget, with_widgets,
};

const TEAM: &str = "/api/v1/namespaces/team";
const SECRETS: &str = "/api/v1/namespaces/team/secrets";
const UNDO_TEAM: &str = "rollback -t namespace -n team";
/// "hunter2" in base64.
const PASSWORD: &str = "aHVudGVyMg==";

fn secret(name: &str) -> Value {
    json!({"metadata": {"name": name, "annotations": {"copy": PASSWORD}}, "data": {"password": PASSWORD}})
}

fn owned_secret(name: &str, owner: &Value) -> Value {
    let mut secret = secret(name);
    secret["metadata"]["ownerReferences"] = json!([reference(owner)]);
    secret
}

fn secret_at(name: &str) -> String {
    format!("{SECRETS}/{name}")
}

async fn secret_names(api: &Api) -> String {
    let list = api.get(SECRETS).await.ok();
    Vec::from_iter(list.items_at(&["items"]).iter().map(Value::name)).join(" ")
}

async fn delete_team(api: &Api) {
    api.delete(TEAM).await.ok();
    gone(api, TEAM).await;
}

/// Returns once compaction has passed all that was written before.
async fn compaction(api: &Api) {
    let maps = "/api/v1/namespaces/default/configmaps";
    // The round that ends the second revision starts after the one that ended the first has finished.
    for _ in 0..2 {
        let map = json!({"metadata": {"generateName": "mark-"}});
        let mark = api.post(maps, &map).await.ok();
        api.post(maps, &map).await.ok();
        let revision = mark.str_at(&["metadata", "resourceVersion"]);
        let exact = format!("{maps}?resourceVersion={revision}&resourceVersionMatch=Exact");
        until("compaction", async || api.get(&exact).await.code == 410).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres and Helm"]
async fn helm_goes_on_after_a_rollback_and_after_its_namespace_is_undeleted() {
    let gateway = Gateway::on_postgres().await;
    let (api, client) = with_widgets(&gateway).await;
    let helm = Tool::helm(&api);
    helm.folder.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    helm.folder.write(
        "shop/templates/all.yaml",
        "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec: {size: {{ .Values.size }} }\n---\n\
         apiVersion: v1\nkind: Secret\nmetadata: {name: key}\ndata: {size: {{ .Values.size | toString | b64enc }} }\n",
    );
    let release = async |verb: &str, size: u32| {
        helm.run(&format!("-n team {verb} shop ./shop --set size={size}")).await.ok();
        assert_eq!(api.get(&at("a")).await.ok()["spec"]["size"], size);
    };
    release("install", 1).await;
    api.merge(&at("a"), &json!({"spec": {"size": 200}})).await.ok();
    client.run("rollback -t widget -n a").await.ok();
    release("upgrade", 2).await;

    delete_team(&api).await;
    client.run(UNDO_TEAM).await.ok();
    let releases = helm.run("-n team list -o json").await.json();
    assert_eq!(
        [&releases[0]["name"], &releases[0]["revision"], &releases[0]["status"]],
        ["shop", "2", "deployed"]
    );
    release("upgrade", 3).await;
    assert_eq!(api.get(&secret_at("key")).await.ok()["data"]["size"], "Mw==");
}

#[tokio::test]
async fn values_return_to_their_managers_and_what_stays_keeps_its_own() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    api.post(&format!("{WIDGETS}?fieldManager=author"), &widget("a", 1)).await.ok();
    let as_manager = async |part: &str, manager: &str, patch: Value| {
        api.merge(&format!("{}{part}?fieldManager={manager}", at("a")), &patch).await.ok();
    };
    as_manager("", "meddler", json!({"spec": {"size": 2, "colour": "red"}})).await;
    as_manager("", "operator", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
    as_manager("/status", "operator", json!({"status": {"phase": "Ready"}})).await;
    client.run("rollback -t widget -n a").await.ok();

    let object = api.get(&at("a")).await.ok();
    let holders = |path: &[&str]| {
        let entries = object.items_at(&["metadata", "managedFields"]).iter();
        Value::from_iter(
            entries
                .filter(|entry| entry["fieldsV1"].at(path).is_some())
                .map(|entry| entry["manager"].clone()),
        )
    };
    assert_eq!(holders(&["f:spec", "f:size"]), json!(["author"]));
    assert_eq!(holders(&["f:spec", "f:colour"]), json!([]));
    assert_eq!(holders(&["f:metadata", "f:finalizers"]), json!(["operator"]));
    assert_eq!(holders(&["f:status", "f:phase"]), json!(["operator"]));
}

async fn status_writes_leave_the_last_change_in_reach(builder: GatewayBuilder, has_subresource: bool) {
    let gateway = builder.flags(&["--keep-changes=1s"]).start().await;
    let (api, client) = with_widgets(&gateway).await;
    if !has_subresource {
        let mut plain = definition();
        plain["spec"]["versions"][0].remove_at(&["subresources"]);
        api.merge(DEFINITION, &plain).await.ok();
    }
    let status = format!("{}{}", at("a"), if has_subresource { "/status" } else { "" });
    let report = async |count| {
        for round in 0..count {
            // Each writer adds an entry to managedFields, with a time.
            let path = format!("{status}?fieldManager=controller-{}", round % 3);
            api.merge(&path, &json!({"status": {"phase": round.to_string()}})).await.ok();
        }
    };
    api.post(WIDGETS, &widget("a", 1)).await.ok();
    report(20).await;
    // The version that she will want was written, and has had status writes, before her right began.
    let ann = gateway.user_with_role("ann", "editor", "local").await;
    ann.merge(&at("a"), &json!({"spec": {"size": 200}})).await.ok();
    report(60).await;

    let sizes = async || {
        let history = api.get(&format!("/history{}", at("a"))).await.ok();
        Vec::from_iter(history.items_at(&["items"]).iter().map(|item| item["object"]["spec"]["size"].clone()))
    };
    let kept = [vec![1; 2], vec![200; 11]].concat();
    assert_eq!(sizes().await, kept);
    compaction(&api).await;
    assert_eq!(sizes().await, kept);
    client.run(&format!("rollback -t widget -n a --token {}", ann.token)).await.ok();
    assert_eq!(api.get(&at("a")).await.ok()["spec"]["size"], 1);
}

#[tokio::test]
async fn status_writes_do_not_push_out_a_change_on_sqlite() {
    status_writes_leave_the_last_change_in_reach(Gateway::builder(), true).await;
}

#[tokio::test]
async fn status_writes_do_not_push_out_a_change_without_the_subresource() {
    status_writes_leave_the_last_change_in_reach(Gateway::builder(), false).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn status_writes_do_not_push_out_a_change_on_postgres() {
    status_writes_leave_the_last_change_in_reach(Gateway::builder().database(&Database::fresh().await), true)
        .await;
}

async fn a_namespace_comes_back_with_the_secrets_that_it_took(builder: GatewayBuilder) {
    let gateway = builder.flags(&["--keep-changes=1s"]).start().await;
    let (api, client) = with_widgets(&gateway).await;
    let parent = add(&api, "parent", &[]).await;
    let owned = api.post(SECRETS, &owned_secret("owned", &parent)).await.ok();
    add(&api, "below-a-secret", &[&owned]).await;
    let account =
        api.post(&format!("{TEAM}/serviceaccounts"), &json!({"metadata": {"name": "robot"}})).await.ok();
    let mut token = secret("token");
    token["type"] = "kubernetes.io/service-account-token".into();
    token["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": "robot", "kubernetes.io/service-account.uid": account.uid()});
    api.post(SECRETS, &token).await.ok();
    for name in ["plain", "deleted", "held", "held-and-deleted"] {
        api.post(SECRETS, &secret(name)).await.ok();
    }
    let hold = async |finalizers: Value| {
        for name in ["held", "held-and-deleted"] {
            api.merge(&secret_at(name), &json!({"metadata": {"finalizers": finalizers}})).await.ok();
        }
    };
    hold(json!(["example.com/hold"])).await;
    for name in ["deleted", "held-and-deleted"] {
        api.delete(&secret_at(name)).await.ok();
    }
    api.delete(TEAM).await.ok();
    until("the sweep", async || api.get(&secret_at("held")).await.ok().is_terminating()).await;
    hold(Value::Null).await;
    gone(&api, TEAM).await;
    compaction(&api).await;

    for path in [
        SECRETS,
        &secret_at("plain"),
        &format!("{SECRETS}?deletedAfter=0"),
        "/api/v9/namespaces/team/secrets/plain",
    ] {
        let text = api.get(&format!("/history{path}")).await.ok().to_string();
        assert!(
            text.contains("\"plain\"") && !text.contains(PASSWORD) && !text.contains("deleted\""),
            "{text}"
        );
    }
    assert!(
        client
            .run(&format!("{UNDO_TEAM} --dry-run"))
            .await
            .ok()
            .contains("secret/plain in team created (dry run)")
    );
    api.get(TEAM).await.expect(404);
    let output = client.run(UNDO_TEAM).await;
    assert_eq!(output.stderr, "");
    assert!(!output.ok().contains(PASSWORD));
    let_garbage_go(&api).await;

    assert_eq!(secret_names(&api).await, "held owned plain token");
    let read = async |path: String| api.get(&path).await.ok();
    let owned = read(secret_at("owned")).await;
    assert_eq!(owned["data"]["password"], PASSWORD);
    assert_eq!(owned["metadata"]["ownerReferences"], json!([reference(&read(at("parent")).await)]));
    assert_eq!(read(at("below-a-secret")).await["metadata"]["ownerReferences"], json!([reference(&owned)]));
    let account = read(format!("{TEAM}/serviceaccounts/robot")).await;
    let token = read(secret_at("token")).await;
    assert_eq!(token["metadata"]["annotations"]["kubernetes.io/service-account.uid"], account.uid());

    // Once a Secret is back, overwriting or deleting it is final.
    for name in ["plain", "owned"] {
        api.delete(&secret_at(name)).await.ok();
    }
    client.run(&format!("{UNDO_TEAM} --partial")).await.ok();
    assert_eq!(secret_names(&api).await, "held token");
}

#[tokio::test]
async fn secrets_come_back_with_their_namespace_on_sqlite() {
    a_namespace_comes_back_with_the_secrets_that_it_took(Gateway::builder()).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn secrets_come_back_with_their_namespace_on_postgres() {
    a_namespace_comes_back_with_the_secrets_that_it_took(
        Gateway::builder().database(&Database::fresh().await),
    )
    .await;
}

#[tokio::test]
async fn secrets_come_back_with_their_owner_or_its_definition() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let ann = gateway.user_with_role("ann", "editor", "local").await;
    api.post(SECRETS, &owned_secret("owned", &add(&api, "parent", &[]).await)).await.ok();
    let is_whole = async || {
        let_garbage_go(&api).await;
        let owner = reference(&api.get(&at("parent")).await.ok());
        assert_eq!(api.get(&secret_at("owned")).await.ok()["metadata"]["ownerReferences"], json!([owner]));
    };

    api.delete(DEFINITION).await.ok();
    gone(&api, DEFINITION).await;
    gone(&api, &secret_at("owned")).await;
    client.run("rollback -t crd -n widgets.example.com").await.ok();
    is_whole().await;

    api.delete(&at("parent")).await.ok();
    gone(&api, &secret_at("owned")).await;
    let by_ann = format!("rollback -t widget -n parent --token {}", ann.token);
    assert!(client.run(&by_ann).await.failed().contains("you may not list secrets"));
    api.get(&at("parent")).await.expect(404);
    client.run(&format!("{by_ann} --partial")).await.ok();
    client.run("rollback -t widget -n parent").await.ok();
    is_whole().await;

    api.delete(&at("parent")).await.ok();
    gone(&api, &secret_at("owned")).await;
    let alone = client.run("rollback -t secret -n owned").await;
    assert!(alone.stderr.contains("loses its owner widget.example.com/parent"), "{alone:?}");
    assert_eq!(alone.ok(), "secret/owned in team created\n");
}

#[tokio::test]
async fn a_rollback_that_cannot_be_whole_writes_nothing_unless_partial() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    let ann = gateway.user_with_role("ann", "editor", "local").await;
    add(&api, "a", &[]).await;
    api.post(&format!("{TEAM}/serviceaccounts"), &json!({"metadata": {"name": "robot"}})).await.ok();
    for name in ["lost", "remade"] {
        api.post(SECRETS, &secret(name)).await.ok();
    }
    delete_team(&api).await;
    api.post("/api/v1/namespaces", &json!({"metadata": {"name": "team"}})).await.ok();

    let by_ann = format!("{UNDO_TEAM} --token {}", ann.token);
    let refusal = client.run(&by_ann).await.failed();
    for words in ["you may not list secrets", "serviceaccount/robot in team", "--partial"] {
        assert!(refusal.contains(words), "{refusal}");
    }
    api.get(&at("a")).await.expect(404);
    let partly = client.run(&format!("{by_ann} --partial")).await;
    assert!(partly.stderr.contains("you may not list secrets"), "{partly:?}");
    assert!(partly.ok().contains("widget.example.com/a in team created"));
    ann.post(&format!("/history{}", secret_at("lost")), &json!({})).await.expect(403);

    // The next tenant of the name gets nothing of the last one's.
    let grant = json!({"user": "next", "role": "admin", "cluster": "local", "namespaces": ["team"]});
    gateway.create("Grant", "next", grant).await.ok();
    let next = gateway.user("next", &[]).await.under("/clusters/local");
    next.post(&format!("/history{}", secret_at("lost")), &json!({})).await.expect(404);

    api.post(SECRETS, &json!({"metadata": {"name": "remade"}, "stringData": {"password": "new"}})).await.ok();
    assert!(
        client.run(UNDO_TEAM).await.failed().contains("secret/remade in team: it exists again and differs")
    );
    assert_eq!(secret_names(&api).await, "remade");
    api.delete(&secret_at("remade")).await.ok();
    client.run(UNDO_TEAM).await.ok();
    assert_eq!(secret_names(&api).await, "lost remade");
    assert_eq!(api.get(&secret_at("remade")).await.ok()["data"]["password"], PASSWORD);
    api.get(&format!("{TEAM}/serviceaccounts/robot")).await.ok();
}

#[tokio::test]
async fn a_service_account_must_both_read_and_create_secrets_to_bring_one_back() {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    let accounts = "/api/v1/namespaces/default/serviceaccounts";
    let mut callers = Vec::new();
    for verbs in [&["get"][..], &["create"], &["get", "create"]] {
        let name = verbs.join("-");
        let rbac = "/apis/rbac.authorization.k8s.io/v1";
        let rules = json!([{"verbs": verbs, "apiGroups": [""], "resources": ["secrets"]}]);
        api.post(&format!("{rbac}/clusterroles"), &json!({"metadata": {"name": name}, "rules": rules}))
            .await
            .ok();
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
        });
        api.post(&format!("{rbac}/clusterrolebindings"), &binding).await.ok();
        api.post(accounts, &json!({"metadata": {"name": name}})).await.ok();
        let token = api.post(&format!("{accounts}/{name}/token"), &json!({"spec": {}})).await.ok();
        callers.push(api.with_token(token.str_at(&["status", "token"])));
    }
    api.post(SECRETS, &owned_secret("owned", &add(&api, "parent", &[]).await)).await.ok();
    api.delete(&at("parent")).await.ok();
    gone(&api, &secret_at("owned")).await;
    for (caller, code) in callers.iter().zip([403, 403, 200]) {
        caller.post(&format!("/history{}", secret_at("owned")), &json!({})).await.expect(code);
    }
    assert_eq!(secret_names(&api).await, "owned");
}

#[tokio::test]
async fn kept_secrets_are_encrypted_follow_a_new_key_and_a_backup_and_can_be_erased() {
    let mut gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    for name in ["kept", "erased"] {
        api.post(SECRETS, &secret(name)).await.ok();
    }
    delete_team(&api).await;
    assert!(client.run("history -t secret -an --erase").await.failed().contains("cannot be used with"));
    client.run("history -t secret -n erased --erase").await.ok();

    gateway.stop().await;
    let operator = gateway.operator();
    for command in
        ["keys rotate-encryption", "keys retire-encryption", "backup all.db", "restore all.db --replace"]
    {
        operator.run(command).await.ok();
    }
    let backup = std::fs::read(operator.folder.path().join("all.db")).unwrap();
    assert!(memchr::memmem::find(&backup, b"//secrets/team/kept").is_some());
    assert!(memchr::memmem::find(&backup, b"//secrets/team/erased").is_none());
    assert!(memchr::memmem::find(&backup, PASSWORD.as_bytes()).is_none());
    gateway.restart().await;
    client.run(UNDO_TEAM).await.ok();
    assert_eq!(secret_names(&api).await, "kept");
    assert_eq!(api.get(&secret_at("kept")).await.ok()["data"]["password"], PASSWORD);
}

#[tokio::test]
async fn what_was_deleted_on_purpose_after_an_undeletion_stays_deleted() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    client.feed("apply", json!([widget("stays", 1), widget("leaves", 1)]).to_string()).await.ok();
    delete_team(&api).await;
    client.run(UNDO_TEAM).await.ok();
    api.delete(&at("leaves")).await.ok();

    let again = client.run(UNDO_TEAM).await;
    assert!(again.stderr.contains("leaves in team was deleted again"), "{again:?}");
    assert!(!again.ok().contains("created"));
    api.get(&at("leaves")).await.expect(404);
}

#[tokio::test]
async fn a_rollback_of_a_later_edit_names_the_way_to_the_earlier_deletion() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    client.feed("apply", widget("a", 1).to_string()).await.ok();
    delete_team(&api).await;
    api.post("/api/v1/namespaces", &json!({"metadata": {"name": "team"}})).await.ok();
    api.merge(TEAM, &json!({"metadata": {"labels": {"edited": "yes"}}})).await.ok();

    let advice = client.run(UNDO_TEAM).await.stderr;
    client.run(&format!("{UNDO_TEAM} {}", advice.split('`').nth(1).unwrap())).await.ok();
    api.get(&at("a")).await.ok();
}

#[tokio::test]
async fn nothing_comes_back_if_one_object_would_be_invalid() {
    let gateway = Gateway::start().await;
    let (api, client) = with_widgets(&gateway).await;
    client.feed("apply", widget("a", 1).to_string()).await.ok();
    let spec = json!({"type": "NodePort", "ports": [{"port": 53, "nodePort": 30099}]});
    let service = json!({"metadata": {"name": "dns"}, "spec": spec});
    api.post(&format!("{TEAM}/services"), &service).await.ok();
    delete_team(&api).await;
    let rival = json!({"metadata": {"name": "rival"}, "spec": spec});
    api.post("/api/v1/namespaces/default/services", &rival).await.ok();

    let refusal = client.run(UNDO_TEAM).await.failed();
    assert!(refusal.contains("already allocated") && refusal.contains("nothing was changed"), "{refusal}");
    api.get(TEAM).await.expect(404);
    client.run(&format!("{UNDO_TEAM} --partial")).await.ok();
    api.get(&at("a")).await.ok();
}
