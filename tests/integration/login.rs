//! `bcs-client login`, against a real OpenID Connect provider, and kubectl with the client as its plugin.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::{HeaderMap, Uri};
use axum::routing::post;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_model::jwt;
use bcs_tests::{Gateway, HttpsServer, Provider, Reference, Tool, installed, repository, until};
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::joining::cloud_kubeconfig;

const CLIENT: &str = env!("CARGO_BIN_EXE_client-under-test");

/// A client that has no settings, with a browser that only leaves a mark.
fn newcomer(gateway: &Gateway) -> Tool {
    let client = Tool::new(CLIENT.into());
    client.folder.write("ca.crt", &gateway.api.ca);
    let browser = client.folder.write("browser", "#!/bin/sh\ntouch browser-opened\n");
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    client.env("BROWSER", &browser)
}

/// kubectl with the kubeconfig that the client writes, which must hold no token.
async fn kubectl_of(client: &Tool, program: &str) -> Tool {
    let kubeconfig = client.run("kubeconfig").await.ok();
    assert!(!kubeconfig.contains("token") && !kubeconfig.contains("eyJ"), "{kubeconfig}");
    let kubectl = Tool::new(installed(program));
    kubectl.folder.write(".kube/config", kubeconfig);
    kubectl
}

async fn current_token(client: &Tool) -> String {
    client.run("credential").await.json().str_at(&["status", "token"]).to_owned()
}

async fn check_flow(flags: &str) {
    let provider = Provider::start(8).await;
    let gateway = provider.gateway().start().await;
    gateway.client().run("grant --group oidc:shop-team --role viewer --clusterid local").await.ok();
    let client = newcomer(&gateway);
    let mut login = client.spawn(&format!("login {} --ca-file ca.crt {flags}", gateway.api.url));
    provider.sign_in(&login, "ann").await;
    assert!(login.wait().await.success() && login.log().contains("as oidc:ann"), "{}", login.log());
    assert!(!client.folder.path().join("browser-opened").exists());
    let file = client.folder.path().join(".bcs/bcs.conf.login");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let identity = client.run("whoami").await.ok();
    assert!(identity.contains("oidc:shop-team") && identity.contains("and then renewed"), "{identity}");

    // One kubectl runs all the while, and makes a request for each that it is sent.
    let kubectl = kubectl_of(&client, "kubectl").await;
    let port = bcs_tests::free_port();
    let proxy = kubectl.spawn(&format!("proxy --port {port} --append-server-path"));
    proxy.prints("Starting to serve").await;
    let curl = Tool::new("curl".into());
    let through_proxy = format!("--silent --fail-with-body http://127.0.0.1:{port}/api/v1/namespaces");
    curl.run(&through_proxy).await.ok();

    // The provider ends the session if a refresh token comes twice, so calls that did not share would fail here.
    let first = current_token(&client).await;
    until("the token to expire", async || {
        gateway.cluster("local").with_token(&first).get("/version").await.code == 401
    })
    .await;
    let refreshes = || provider.process.log().matches("granted by refresh_token").count();
    let before = refreshes();
    let mut tokens = join_all((0..8).map(|_| current_token(&client))).await;
    tokens.sort();
    tokens.dedup();
    assert!(
        refreshes() - before == tokens.len() && tokens.len() < 8 && !tokens.contains(&first),
        "{}",
        provider.process.log()
    );
    curl.run(&through_proxy).await.ok();
    kubectl.run("get namespaces").await.ok();
    kubectl_of(&client, "kubectl-1.20").await.run("get namespaces").await.ok();

    // A copy of the login cannot be renewed after the logout, and nothing asks the user to sign in meanwhile.
    let copy = fs::read(&file).unwrap();
    assert_eq!(client.run("logout").await.ok(), "logged out\n");
    assert!(kubectl.run("get namespaces").await.failed().contains("you are not logged in"));
    fs::write(&file, &copy).unwrap();
    let saved: Value = serde_json::from_slice(&copy).unwrap();
    let expires = saved.str_at(&["expires"]).parse::<Timestamp>().unwrap();
    until("the copy to expire", async || Timestamp::now() > expires).await;
    let refusal = client.run("whoami").await.failed();
    assert!(refusal.contains("invalid_grant") && refusal.contains("bcs-client login"), "{refusal}");
    assert!(!client.folder.path().join("browser-opened").exists());
}

#[tokio::test]
#[ignore = "needs oidc-provider and kubectl"]
async fn a_login_by_browser_carries_kubectl_across_its_tokens_expiry() {
    check_flow("").await;
}

#[tokio::test]
#[ignore = "needs oidc-provider and kubectl"]
async fn a_login_by_device_code_does_too() {
    check_flow("--device").await;
}

#[tokio::test]
#[ignore = "needs oidc-provider"]
async fn only_the_browser_that_the_login_sent_out_can_end_it() {
    let provider = Provider::start(600).await;
    let gateway = provider.gateway().start().await;
    let client = newcomer(&gateway);
    let port = bcs_tests::free_port();
    let mut login = client.spawn(&format!("login {} --ca-file ca.crt --port {port}", gateway.api.url));
    login.prints("code_challenge_method=S256").await;
    let _unused = tokio::net::TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let stray = format!("--silent --fail http://127.0.0.1:{port}/callback?code=planted&state=guess");
    Tool::new("curl".into()).run(&stray).await.failed();
    provider.sign_in(&login, "ann").await;
    assert!(login.wait().await.success());
    assert_eq!(jwt::unverified_claims(&current_token(&client).await)["sub"], "ann");
}

#[tokio::test]
async fn a_pasted_token_is_checked_and_goes_to_no_other_gateway() {
    let (gateway, earlier) = tokio::join!(Gateway::start(), Gateway::start());
    let token = gateway.user_with_role("ann", "viewer", "local").await.token;
    let client = earlier.client();
    client.folder.write("new.crt", &gateway.api.ca);
    let login = format!("login {} --ca-file new.crt", gateway.api.url);
    assert!(client.run(&login).await.failed().contains("--with-token"));
    for (input, cause) in [("", "is empty"), ("Bearer x", "more than one word"), ("wrong", "not valid")] {
        assert!(
            client.feed(&format!("{login} --with-token"), input).await.failed().contains(cause),
            "{input}"
        );
    }
    assert!(client.run("whoami").await.ok().contains("admin"));

    let done =
        client.feed(&format!("{login} --with-token --clusterid local"), format!("\u{feff}{token}\r\n")).await;
    assert!(done.stderr.contains("bcs.conf.before-login-0"), "{done:?}");
    let read = |name: &str| fs::read_to_string(client.folder.path().join(".bcs").join(name)).unwrap();
    assert!(
        read("bcs.conf.before-login-0").contains(&earlier.api.token) && !read("bcs.conf").contains("eyJ")
    );
    client.run("list -t namespaces").await.ok();
    assert_eq!(client.run("credential").await.json()["status"], json!({"token": token}));
    assert!(client.run(&format!("whoami --token {}", gateway.api.token)).await.ok().contains("bcs:admins"));
    for command in ["credential", "whoami"] {
        let elsewhere = client.run(&format!("{command} --apiserver {}", earlier.api.url)).await;
        assert!(elsewhere.failed().contains("bcs-client login"), "{command}");
    }
    assert_eq!(
        [client.run("logout").await.ok(), client.run("logout").await.ok()],
        ["logged out\n", "not logged in\n"]
    );
}

#[tokio::test]
#[ignore = "needs oidc-provider, kube-apiserver and kubectl"]
async fn the_guide_leads_from_a_cloud_kubeconfig_to_a_teammates_kubectl_in_five_commands() {
    let (provider, reference) = tokio::join!(Provider::start(600), Reference::start(&[]));
    let gateway = provider.gateway().start().await;
    let real = Tool::kubectl(&reference.api());
    real.run("create namespace shop").await.ok();
    real.run("create deployment web --image web -n shop").await.ok();

    let guide = fs::read_to_string(repository().join("docs/team.md")).unwrap();
    let (five_commands, _) = guide.split_once("\n## ").unwrap();
    let blocks = five_commands.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0);
    let commands = Vec::from_iter(
        blocks.flat_map(str::lines).map(|line| line.replace("https://gateway.example.com", &gateway.api.url)),
    );
    let [add, grant, login, kubeconfig, get] = &commands[..] else { panic!("{commands:?}") };

    // Both people have the programs, and trust the gateway's certificate as they would a public one.
    let shell = || {
        let shell = Tool::new("sh".into());
        symlink(CLIENT, shell.folder.path().join("bcs-client")).unwrap();
        symlink(installed("kubectl"), shell.folder.path().join("kubectl")).unwrap();
        let path = format!("{}:{}", shell.folder.path().display(), std::env::var("PATH").unwrap());
        let roots = shell.folder.write("roots", &gateway.api.ca);
        shell.env("PATH", &path).env("SSL_CERT_FILE", &roots)
    };
    let administrator = shell().env("BCS_CONFIG", &gateway.data_dir().join("bcs.conf").to_string_lossy());
    administrator.folder.write(".kube/config", cloud_kubeconfig(&reference.api()));
    administrator.feed("-e", add).await.ok();
    assert_eq!(administrator.feed("-e", grant).await.stderr, "");

    let teammate = shell();
    let mut signing_in = teammate.spawn(&format!("-c 'exec {login}'"));
    provider.sign_in(&signing_in, "ann").await;
    assert!(signing_in.wait().await.success());
    teammate.feed("-e", kubeconfig).await.ok();
    assert!(teammate.feed("-e", get).await.ok().contains("web"));
}

/// The real provider always sends an ID token, so a stand-in plays an issuer that does not.
#[tokio::test]
async fn a_renewal_without_an_id_token_keeps_the_new_refresh_token_and_is_not_repeated_at_once() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let discover = async |uri: Uri, headers: HeaderMap| {
        let host = uri.authority().map_or_else(|| headers["host"].to_str().unwrap(), |host| host.as_str());
        json!({"issuer": format!("https://{host}"), "token_endpoint": format!("https://{host}/token")})
            .to_string()
    };
    let renew = async move || {
        json!({"refresh_token": format!("r{}", counted.fetch_add(1, Ordering::Relaxed) + 1)}).to_string()
    };
    let issuer = HttpsServer::start(Router::new().route("/token", post(renew)).fallback(discover), &[]).await;

    let client = Tool::new(CLIENT.into());
    client.folder.write(".bcs/bcs.conf", json!({"apiserver": "https://127.0.0.1:1"}).to_string());
    let login = json!({
        "gateway": "https://127.0.0.1:1", "token": "good", "refreshToken": "r0",
        "renewAt": "2000-01-01T00:00:00Z", "expires": "3000-01-01T00:00:00Z",
        "issuer": {"name": "oidc", "url": issuer.url, "clientId": "bcs", "certificateAuthorityData": BASE64_STANDARD.encode(&issuer.ca)},
    });
    let file = client.folder.write(".bcs/bcs.conf.login", login.to_string());
    assert_eq!([current_token(&client).await, current_token(&client).await], ["good", "good"]);
    assert_eq!(calls.load(Ordering::Relaxed), 1);
    assert_eq!(serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap()["refreshToken"], "r1");
}
