//! The calls that we make, across proxies, firewalls, load balancers and busy servers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::conformance::webhook;
use bcs_tests::{
    Answer, Api, Authority, ForwardProxy, Gateway, HttpsServer, Reference, Scratch, Tool, Wire, eventually,
    free_port, passing_health_checks,
};
use serde_json::{Value, json};

use crate::certificates::{Kubeconfig, refusal_by_webhook};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
/// A name that only the tests' proxy resolves.
const HIDDEN: &str = "hidden.invalid";
/// An address that is reserved for documentation, to which only that proxy has a route.
const HIDDEN_ADDRESS: &str = "192.0.2.1";

/// A server that is a webhook, answers `{}` to all else, and notes what reaches it.
struct Witness {
    server: HttpsServer,
    seen: Arc<Mutex<Vec<(Instant, HeaderMap)>>>,
    mishaps: Arc<Mutex<Vec<Mishap>>>,
}

/// What becomes of one request in place of its answer.
#[derive(Clone, Copy)]
enum Mishap {
    HangUp,
    /// This code, with `Retry-After` unless that is empty.
    Refusal(u16, &'static str),
}

impl Witness {
    async fn start() -> Self {
        let seen = Arc::<Mutex<Vec<_>>>::default();
        let mishaps = Arc::<Mutex<Vec<Mishap>>>::default();
        let shared = (seen.clone(), mishaps.clone());
        let watch = from_fn(move |request: Request, next: Next| {
            shared.0.lock().unwrap().push((Instant::now(), request.headers().clone()));
            let mishap = shared.1.lock().unwrap().pop();
            async move {
                match mishap {
                    Some(mishap) => {
                        // hyper may close a connection whose request was not read, and the next call would fail.
                        axum::body::to_bytes(request.into_body(), 1 << 20).await.unwrap();
                        mishap.happen()
                    }
                    None => next.run(request).await,
                }
            }
        });
        let routes = passing_health_checks(webhook::routes().fallback(async || Json(json!({}))).layer(watch));
        Self { server: HttpsServer::start(routes, &[HIDDEN, HIDDEN_ADDRESS, "0.0.0.0"]).await, seen, mishaps }
    }

    fn api(&self) -> Api {
        Api::new(&self.server.url, "any", &self.server.ca)
    }

    fn url_at(&self, host: &str) -> String {
        format!("https://{host}:{}", self.server.port)
    }

    fn ca_data(&self) -> String {
        BASE64_STANDARD.encode(&self.server.ca)
    }

    fn suffer(&self, mishap: Mishap, times: usize) {
        *self.mishaps.lock().unwrap() = vec![mishap; times];
    }

    /// The requests since it was last asked.
    fn seen(&self) -> Vec<(Instant, HeaderMap)> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

impl Mishap {
    fn happen(self) -> Response {
        match self {
            // Unwinding ends the connection's task, and prints nothing.
            Self::HangUp => std::panic::resume_unwind(Box::new(())),
            Self::Refusal(code, "") => StatusCode::from_u16(code).unwrap().into_response(),
            Self::Refusal(code, pause) => {
                (StatusCode::from_u16(code).unwrap(), [("retry-after", pause)]).into_response()
            }
        }
    }
}

#[tokio::test]
async fn every_call_names_its_caller_and_goes_through_the_environments_proxy() {
    let (witness, proxy) = tokio::join!(Witness::start(), ForwardProxy::start(None));
    let url = witness.url_at(HIDDEN_ADDRESS);
    let folder = Scratch::default();
    let ca_file = folder.write("ca.crt", &witness.server.ca);
    let came_from = async |program: &str| {
        let seen = eventually("a call", async || witness.seen().pop()).await;
        let agent = seen.1["user-agent"].to_str().unwrap();
        assert!(agent.starts_with(program), "{agent}");
        let tunnel = proxy.tunnels().pop().unwrap();
        assert_eq!((format!("https://{}", tunnel.target), &*tunnel.login), (url.clone(), "ann:p@ss"));
        assert!(tunnel.user_agent.starts_with(program), "{tunnel:?}");
    };

    // Go takes a bare address for an HTTP proxy's.
    let proxy_url = format!("ann:p%40ss@{}", proxy.address);
    let flags = ["--oidc-issuer-url", &url, "--oidc-audience", "us", "--oidc-ca-file", &ca_file];
    let gateway = Gateway::builder().flags(&flags).env("https_proxy", &proxy_url).start().await;
    came_from("bcs-gateway/").await;

    let hidden = Api::new(&url, "any", &witness.server.ca);
    let mut wire = Wire::open(&gateway.add_kubernetes("far", &hidden).await).await;
    wire.begin("GET", "/api", &[]).await;
    assert_eq!(wire.answer().await.0, 200);
    came_from("bcs-gateway/").await;

    let refusal =
        refusal_by_webhook(&gateway.cluster("local"), "a", &format!("{url}/deny"), &witness.ca_data()).await;
    assert!(refusal.contains("not today"), "{refusal}");
    came_from("bcs-gateway/").await;

    let named = Api::new(&witness.url_at(HIDDEN), "any", &witness.server.ca);
    for scheme in ["http", "socks5"] {
        let client = Tool::client(&named).env("HTTPS_PROXY", &format!("{scheme}://{proxy_url}"));
        client.run("cluster list").await.ok();
        assert_eq!(proxy.tunnels()[0].login, "ann:p@ss");
        assert!(witness.seen()[0].1["user-agent"].as_bytes().starts_with(b"bcs-client/"));
    }
    let closed = format!("127.0.0.1:{}", free_port());
    let refusal = Tool::client(&hidden)
        .env("HTTPS_PROXY", &format!("ann:secret@{closed}"))
        .run("cluster list")
        .await
        .failed();
    assert!(
        refusal.contains(&format!("through the proxy http://{closed}")) && !refusal.contains("secret"),
        "{refusal}"
    );
    let mistake = "ftp://ann:secret@proxy";
    for refusal in [
        Tool::client(&hidden).env("HTTPS_PROXY", mistake).run("cluster list").await.failed(),
        Gateway::builder().env("HTTPS_PROXY", mistake).try_start().await.unwrap_err(),
    ] {
        assert!(refusal.contains("HTTPS_PROXY must be") && !refusal.contains("secret"), "{refusal}");
    }
}

#[tokio::test]
async fn a_proxy_is_no_way_round_the_limits_on_webhooks() {
    let (witness, proxy) = tokio::join!(Witness::start(), ForwardProxy::start(None));
    let builder = Gateway::builder().env("HTTPS_PROXY", &proxy.address);
    let gateway = builder.flags(&["--webhook-deny", "192.0.2.0/24"]).start().await;
    // This name is too long to be looked up, so the direct call fails without leaving the machine.
    for (host, why) in [(HIDDEN_ADDRESS.to_owned(), "does not allow"), ("x".repeat(70), "failed calling")] {
        let refusal = refusal_by_webhook(&gateway.cluster("local"), "a", &witness.url_at(&host), "").await;
        assert!(refusal.contains(why), "{refusal}");
    }
    assert_eq!(proxy.tunnels(), []);
}

/// `0.0.0.0` leads to this machine, and is still not a loopback address, which is never proxied.
#[tokio::test]
#[ignore = "needs kubectl"]
async fn no_proxy_exempts_what_it_does_for_kubectl() {
    let (witness, proxy) = tokio::join!(Witness::start(), ForwardProxy::start(None));
    let with_port = format!("0.0.0.0:{}", witness.server.port);
    for (host, no_proxy, is_proxied) in [
        ("127.0.0.1", "", false),
        ("0.0.0.0", "", true),
        ("0.0.0.0", "*", false),
        ("0.0.0.0", "a.invalid, 0.0.0.0/8", false),
        ("0.0.0.0", &with_port, false),
        ("0.0.0.0", "0.0.0.0:1", true),
        (HIDDEN, ".hidden.invalid,*.hidden.invalid,den.invalid,hidden.invalid:1", true),
    ] {
        let api = Api::new(&witness.url_at(host), "any", &witness.server.ca);
        for (tool, command) in [(Tool::kubectl(&api), "get --raw /"), (Tool::client(&api), "cluster list")] {
            tool.env("HTTPS_PROXY", &proxy.address).env("NO_PROXY", no_proxy).run(command).await.ok();
            assert_eq!(!proxy.tunnels().is_empty(), is_proxied, "{command} on {host} with {no_proxy:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn a_clusters_proxy_url_is_used_and_its_password_is_not_shown() {
    let (gateway, reference) = tokio::join!(Gateway::start(), Reference::shared());
    let real = reference.api();
    let plain = ForwardProxy::start(None).await;
    let secure = ForwardProxy::start(Some(&reference.authority.server(&["127.0.0.1", "localhost"]))).await;
    let kubeconfig = |proxy_url: &str| {
        let cluster = json!({
            "server": real.url.replace("127.0.0.1", HIDDEN), "tls-server-name": "localhost",
            "certificate-authority-data": BASE64_STANDARD.encode(&real.ca), "proxy-url": proxy_url,
        });
        Kubeconfig::new(&gateway, &cluster, &json!({"token": real.token}))
    };
    for (scheme, proxy) in [("http", &plain), ("socks5", &plain), ("https", &secure)] {
        let kubeconfig = kubeconfig(&format!("{scheme}://ann:s%3Acret@{}", proxy.address));
        let version = kubeconfig.kubectl.run("get --raw /version").await.json();
        let kubectls = proxy.tunnels().remove(0);
        kubeconfig.register(scheme).await.ok();
        assert_eq!(gateway.cluster(scheme).get("/version").await.ok(), version);
        let ours = proxy.tunnels().remove(0);
        assert_eq!((ours.target, ours.login), (kubectls.target, kubectls.login));
    }
    let clusters = gateway.api.get("/apis/gateway.bcs.io/v1/clusters").await.ok().to_string();
    assert!(clusters.contains(&plain.address) && !clusters.contains("cret"), "{clusters}");

    let untrusted = ForwardProxy::start(Some(&Authority::default().server(&["127.0.0.1"]))).await;
    for (id, proxy_url, why) in [
        ("closed", format!("http://127.0.0.1:{}", free_port()), "its proxy cannot be reached"),
        ("untrusted", format!("https://{}", untrusted.address), "its proxy's certificate"),
    ] {
        let kubeconfig = kubeconfig(&proxy_url);
        kubeconfig.kubectl.run("get --raw /version").await.failed();
        kubeconfig.register(id).await.ok();
        let refusal = gateway.cluster(id).get("/version").await.expect(503);
        assert!(refusal.str_at(&["message"]).contains(why), "{refusal}");
    }
    let unknown = kubeconfig("ftp://127.0.0.1");
    unknown.kubectl.run("get --raw /version").await.failed();
    assert!(unknown.register("ftp").await.failed().contains("proxy-url must be"));

    let exposed =
        json!({"driver": "kubernetes", "kubernetes": {"server": real.url, "proxyURL": "http://a:secret@b"}});
    let refusal = gateway.create("Cluster", "exposed", exposed).await.expect(422).to_string();
    assert!(refusal.contains("proxyPassword") && !refusal.contains("secret"), "{refusal}");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_busy_webhook_is_called_again_as_kubernetes_calls_it() {
    let (gateway, witness) = tokio::join!(Gateway::start(), Witness::start());
    let url = format!("{}/deny", witness.server.url);
    for api in [Reference::shared().await.api(), gateway.cluster("local")] {
        for (number, (code, pause, times, calls, is_heard)) in [
            (429, "1", 1, 2, true),
            (503, "0", 10, 11, true),
            (503, "0", 11, 11, false),
            (429, "8", 1, 1, false),
            (429, "", 1, 1, false),
            (403, "0", 1, 1, false),
        ]
        .into_iter()
        .enumerate()
        {
            witness.suffer(Mishap::Refusal(code, pause), times);
            let refusal = refusal_by_webhook(&api, &format!("busy-{number}"), &url, &witness.ca_data()).await;
            let seen = witness.seen();
            let case = format!("{code} with Retry-After {pause:?} at {}: {refusal}", api.url);
            assert_eq!((seen.len(), refusal.contains("not today")), (calls, is_heard), "{case}");
            let asked = Duration::from_secs(pause.parse().unwrap_or(0));
            assert!(seen.windows(2).all(|pair| pair[1].0 - pair[0].0 >= asked), "{case}");
        }
    }
}

#[tokio::test]
async fn a_read_whose_connection_closes_is_sent_again_and_nothing_else_is() {
    let (gateway, witness) = tokio::join!(Gateway::start(), Witness::start());
    let far = gateway.add_kubernetes("far", &witness.api()).await;
    let exec = "/api/v1/namespaces/default/pods/a/exec?command=reboot";
    for (method, path, code, calls) in
        [("GET", MAPS, 200, 2), ("DELETE", MAPS, 504, 1), ("GET", exec, 504, 1)]
    {
        far.get(MAPS).await.ok();
        witness.seen();
        witness.suffer(Mishap::HangUp, 1);
        Answer::to(far.request(method, path)).await.expect(code);
        assert_eq!(witness.seen().len(), calls, "{method} {path}");
    }

    let client = Tool::client(&witness.api());
    witness.suffer(Mishap::HangUp, 1);
    client.run("cluster list").await.ok();
    assert_eq!(witness.seen().len(), 2);
    witness.suffer(Mishap::HangUp, 1);
    assert!(client.run("cluster add a --driver mesos").await.failed().contains("may or may not"));
    assert_eq!(witness.seen().len(), 1);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_redirect_stays_in_its_cluster() {
    let gateway = Gateway::start().await;
    let real = Reference::shared().await.api();
    let far = gateway.add_kubernetes("far", &real).await;
    let stale = "/openapi/v3/api/v1?hash=stale";
    let direct = eventually("the document", async || real.get(stale).await.header("location").pop()).await;
    let location = far.get(stale).await.header("location").concat();
    assert_eq!(location, format!("/clusters/far{direct}"));
    assert!(gateway.api.get(&location).await.ok()["paths"].is_object());
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_write_without_a_user_agent_has_the_manager_that_it_has_on_kubernetes() {
    let gateway = Gateway::start().await;
    let real = Reference::shared().await.api();
    let mut managers = Vec::new();
    for api in [gateway.add_kubernetes("far", &real).await, gateway.cluster("local"), real] {
        let body = json!({"metadata": {"name": "nameless"}, "data": {"a": "b"}}).to_string();
        let mut wire = Wire::open(&api).await;
        let length = format!("Content-Length: {}", body.len());
        wire.begin("POST", &format!("{MAPS}?dryRun=All"), &[&length, "Content-Type: application/json"]).await;
        wire.send(&body).await;
        let map: Value = serde_json::from_str(&wire.answer().await.1).unwrap();
        managers.push(map["metadata"]["managedFields"][0]["manager"].clone());
    }
    assert_eq!(managers, ["unknown"; 3]);
}

#[tokio::test]
#[ignore = "takes over a minute"]
async fn only_long_running_requests_may_take_over_a_minute_to_answer() {
    let slow = Router::new().fallback(async || tokio::time::sleep(Duration::from_secs(70)).await);
    let (gateway, server) = tokio::join!(Gateway::start(), HttpsServer::start(slow, &[]));
    let far = gateway.add_kubernetes("far", &Api::new(&server.url, "any", &server.ca)).await;
    let pods = "/api/v1/namespaces/default/pods";
    let paths = ["/a/proxy/report", "/a/log", "/a/exec", "/a/attach", "/a/portforward", "?watch=true", "/a"];
    let answers = paths.map(|path| far.request("GET", &format!("{pods}{path}")).send());
    let answers = futures_util::future::try_join_all(answers).await.unwrap();
    let codes = Vec::from_iter(answers.iter().map(|answer| answer.status().as_u16()));
    assert_eq!(codes, [200, 200, 200, 200, 200, 200, 503]);
}
