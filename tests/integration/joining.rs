//! `cluster add` and `cluster update`, with the kubeconfigs that people have.

use bcs_model::json::ValueExt;
use bcs_model::jwt;
use bcs_tests::{Agent, Api, Gateway, Reference, Tool, free_port, installed, until};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::cluster_status::until_status;

const PROD: &str = "/apis/gateway.bcs.io/v1/clusters/prod";
const ACCOUNT: &str = "/api/v1/namespaces/bcs-system/serviceaccounts/bcs-gateway";

fn with_user(api: &Api, user: Value) -> String {
    let mut config: Value = serde_json::from_str(&api.kubeconfig()).unwrap();
    config["users"][0]["user"] = user;
    config.to_string()
}

/// A kubeconfig as a cloud hands it out: a plugin prints the token.
pub(crate) fn cloud_kubeconfig(api: &Api) -> String {
    let api_version = "client.authentication.k8s.io/v1beta1";
    let printed =
        json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": api.token}});
    with_user(
        api,
        json!({"exec": {"apiVersion": api_version, "command": "echo", "args": [printed.to_string()]}}),
    )
}

fn time_left(status: &Value) -> SignedDuration {
    status.str_at(&["credentialExpires"]).parse::<Timestamp>().unwrap().duration_since(Timestamp::now())
}

#[tokio::test]
async fn nothing_is_stored_that_the_gateway_cannot_use_and_an_update_keeps_the_grants() {
    let (gateway, upstream) = tokio::join!(Gateway::start(), Gateway::start());
    let target = upstream.cluster("local");
    let client = gateway.client();
    client.folder.write("wrong", target.with_token("wrong").kubeconfig());
    client.folder.write(
        "closed",
        Api::new(&format!("https://127.0.0.1:{}", free_port()), "a", &target.ca).kubeconfig(),
    );
    client.folder.write("good", target.kubeconfig());
    let add = async |flags: &str| client.run(&format!("cluster add prod --driver kubernetes {flags}")).await;
    assert!(add("").await.failed().contains("there is no kubeconfig"));
    for (file, cause) in [("wrong", "refuses the credentials"), ("closed", "--agent")] {
        let refusal = add(&format!("--kubeconfig {file}")).await.failed();
        assert!(refusal.contains(cause) && refusal.contains("nothing was stored"), "{refusal}");
        gateway.api.get(PROD).await.expect(404);
    }
    add("--kubeconfig wrong --no-check --impersonate --label a=1 --label b=2").await.ok();
    assert!(add("--kubeconfig closed").await.failed().contains("already exists"));
    let ann = gateway.user_with_role("ann", "viewer", "prod").await;
    ann.get("/version").await.expect(503);

    let update = async |flags: &str| client.run(&format!("cluster update PROD {flags}")).await;
    update("--kubeconfig good --impersonate=false --label a- --label c=3").await.ok();
    let cluster = gateway.api.get(PROD).await.ok();
    assert_eq!(cluster["metadata"]["labels"], json!({"b": "2", "c": "3"}));
    assert_eq!(cluster["status"]["conditions"][0]["reason"], "Ready");
    update("--kubeconfig wrong --label d=4").await.failed();
    assert_eq!(update("--label b=2").await.ok(), "cluster/prod unchanged\n");
    assert_eq!(update("--label b-").await.ok(), "cluster/prod updated\n");
    assert_eq!(gateway.api.get(PROD).await.ok()["metadata"]["labels"], json!({"c": "3"}));
    ann.get("/version").await.ok();

    // The current context may be any cluster's, so it does not move this one's grants elsewhere.
    client.folder.write(".kube/config", gateway.cluster("local").kubeconfig());
    assert!(update("--service-account").await.failed().contains("--context"));
    gateway.cluster("local").get("/api/v1/namespaces/bcs-system").await.expect(404);

    // The direct way stays until an agent can take over.
    assert!(update("--agent").await.failed().contains("once an agent has connected"));
    ann.get("/version").await.ok();
    let _agent = Agent::connect(&client.run("cluster agent prod -o config").await.ok(), &target).await;
    update("--agent").await.ok();
    ann.get("/version").await.ok();
    assert_eq!(gateway.api.get(PROD).await.ok()["spec"]["kubernetes"], json!({"agent": true}));
    assert!(update("--kubeconfig good").await.stderr.contains("to remove its agents"));
    assert!(client.run("cluster update local --kubeconfig good").await.failed().contains("only its labels"));
}

#[tokio::test]
async fn the_files_of_kubeconfig_are_merged_and_a_failing_plugin_is_named() {
    let (gateway, upstream) = tokio::join!(Gateway::start(), Gateway::start());
    let target = upstream.cluster("local");
    let client = gateway.client().env("KUBECONFIG", "absent:first/config:second");
    let mut second: Value = serde_json::from_str(&target.with_token("shadowed").kubeconfig()).unwrap();
    second["current-context"] = "shadowed".into();
    client.folder.write("second", second.to_string());
    let first = |user: Value| {
        json!({"current-context": "test", "users": [{"name": "test", "user": user}]}).to_string()
    };

    for (exec, cause) in [
        (
            json!({"command": "absent-plugin", "installHint": "get it from the cloud"}),
            "get it from the cloud",
        ),
        (json!({"command": "sh", "args": ["-c", "echo sign in first >&2; exit 3"]}), "sign in first"),
        (json!({"command": "echo", "args": ["hunter2"]}), "printed no ExecCredential"),
    ] {
        client.folder.write("first/config", first(json!({"exec": exec})));
        let refusal = client.run("cluster add prod --driver kubernetes").await.failed();
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
    }
    client.folder.write("first/token", &target.token);
    client.folder.write("first/config", first(json!({"tokenFile": "token"})));
    client.run("cluster add prod --driver kubernetes --service-account=false").await.ok();
    gateway.cluster("prod").get("/version").await.ok();
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn a_credential_that_cannot_be_handed_over_makes_an_account_that_the_gateway_keeps_fresh() {
    let (mut gateway, reference) = tokio::join!(Gateway::start(), Reference::start(&[]));
    let real = reference.api();
    let kubectl = Tool::kubectl(&real);
    let client = gateway.client().env("KUBECONFIG", "config");

    // Somebody who may not make the account is told so, and a gateway that would refuse the cluster leaves it alone.
    kubectl.run("create serviceaccount weak").await.ok();
    client
        .folder
        .write("config", real.with_token(kubectl.run("create token weak").await.ok().trim()).kubeconfig());
    let refusal = client.run("cluster add prod --driver kubernetes").await.failed();
    assert!(refusal.contains("lasts only until") && refusal.contains("cluster-admin"), "{refusal}");
    let refusal = client.run("cluster add prod --driver kubernetes --service-account=false").await.failed();
    assert!(refusal.contains("bind it to a ClusterRole"), "{refusal}");
    client.folder.write("config", cloud_kubeconfig(&real));
    assert!(client.run("cluster add local --driver kubernetes").await.failed().contains("already exists"));
    real.get("/api/v1/namespaces/bcs-system").await.expect(404);

    let said = client.run("cluster add prod --driver kubernetes").await.ok();
    let expected = "namespace/bcs-system created in cluster prod\nserviceaccount/bcs-system/bcs-gateway created in cluster prod\n\
        clusterrolebinding/bcs-gateway (to cluster-admin) created in cluster prod\ncluster/prod added\n";
    assert_eq!(said, expected);
    assert!(time_left(&gateway.api.get(PROD).await.ok()["status"]) > SignedDuration::from_hours(29 * 24));
    Tool::kubectl(&gateway.cluster("prod")).run("create namespace shop").await.ok();

    client.folder.write("token", &real.token);
    for user in [
        json!({"tokenFile": "token"}),
        json!({"token": real.token, "as": "root", "as-groups": ["system:masters"]}),
    ] {
        client.folder.write("config", with_user(&real, user));
        assert!(
            client.run("cluster update prod --kubeconfig config").await.ok().contains("bcs-gateway kept")
        );
    }

    // The gateway is down while its token comes due, and renews it with that very token when it is back.
    let brief = kubectl.run("create token bcs-gateway -n bcs-system --duration 10m").await.ok();
    gateway.api.merge(PROD, &json!({"spec": {"credentials": {"token": brief.trim()}}})).await.ok();
    gateway.stop().await;
    let due = jwt::time(&jwt::unverified_claims(&brief), "iat").unwrap() + SignedDuration::from_secs(20);
    until("the token to be due", async || Timestamp::now() > due).await;
    gateway.restart().await;
    let is_renewed = async || {
        let cluster = gateway.api.get(PROD).await.ok();
        cluster["status"]["conditions"][0]["observedGeneration"] == cluster["metadata"]["generation"]
            && time_left(&cluster["status"]) > SignedDuration::from_hours(29 * 24)
    };
    gateway.process.prints("renewed the token").await;
    until("the status of the new token", is_renewed).await;
    gateway.cluster("prod").get("/api/v1/namespaces/shop").await.ok();
    assert!(!gateway.log().contains("eyJ"));

    // The command for cleaning up comes only with the last cluster that uses the account, and it works.
    client.run("cluster add twin --driver kubernetes").await.ok();
    assert!(client.run("cluster remove twin").await.stderr.contains("cluster/prod has the same server"));
    kubectl.run("delete clusterrolebinding bcs-gateway").await.ok();
    until_status(&gateway, "prod", "Forbidden").await;
    let note = client.run("cluster remove prod").await.stderr;
    kubectl.run(note.split_once("--context CONTEXT").unwrap().1.trim()).await.ok();
    real.get(ACCOUNT).await.expect(404);
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kube-controller-manager"]
async fn a_cluster_that_caps_tokens_at_a_day_gives_one_that_outlasts_a_weekend_or_is_refused() {
    let (gateway, reference) =
        tokio::join!(Gateway::start(), Reference::start(&["--service-account-max-token-expiration=24h"]));
    let real = reference.api();
    let client = gateway.client();
    client.folder.write(".kube/config", cloud_kubeconfig(&real));
    let refusal = client.run("cluster add prod --driver kubernetes").await.failed();
    assert!(
        refusal.contains("--agent") && refusal.contains("Left in the cluster: namespace/bcs-system\n"),
        "{refusal}"
    );
    real.get(ACCOUNT).await.expect(404);
    gateway.api.get(PROD).await.expect(404);

    let controllers = Tool::with_kubeconfig(installed("kube-controller-manager"), &real);
    let running = controllers.spawn(&format!(
        "--kubeconfig=.kube/config --controllers=serviceaccount-token,serviceaccount --leader-elect=false --secure-port=0 \
         --service-account-private-key-file={}",
        reference.signing_key().display()
    ));
    until("the controllers", async || {
        real.get("/api/v1/namespaces/default/serviceaccounts/default").await.code == 200
    })
    .await;
    assert!(
        client
            .run("cluster add prod --driver kubernetes")
            .await
            .ok()
            .contains("secret/bcs-system/bcs-gateway created")
    );
    assert_eq!(until_status(&gateway, "prod", "Ready").await["credentialExpires"], Value::Null);
    drop(running);
    gateway.cluster("prod").get(ACCOUNT).await.ok();
}
