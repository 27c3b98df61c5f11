//! A real kube-apiserver that takes no connection from outside, used from a replica that does not hold its tunnel.

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::routing::{any, get};
use bcs_tests::{Agent, Gateway, HttpsServer, Network, Reference, Tool, Wire, installed, repository, until};
use serde_json::json;
use tokio::net::TcpStream;

use crate::cluster_status::until_status;
use crate::forwarding::{container_log, echo_after_upgrade};
use crate::observability::metric;

const STREAM_BYTES: u64 = 500_000_000;

/// Plays a kubelet that runs `cat`. Each message starts with its channel.
async fn cat(mut socket: WebSocket) {
    const STDIN: u8 = 0;
    const STDOUT: u8 = 1;
    const STATUS: u8 = 3;
    while let Some(Ok(message)) = socket.recv().await {
        // The library answers kubectl's pings.
        let Message::Binary(message) = message else { continue };
        // The only other message says that standard input has ended.
        let [STDIN, input @ ..] = &message[..] else { break };
        socket.send(Message::binary([&[STDOUT], input].concat())).await.unwrap();
    }
    socket.send(Message::binary([&[STATUS][..], br#"{"status":"Success"}"#].concat())).await.unwrap();
    socket.send(Message::Close(None)).await.unwrap();
    while let Some(Ok(_)) = socket.recv().await {}
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres, kube-apiserver, kubectl, Helm and network namespaces"]
async fn kubectl_helm_and_a_large_exec_work_through_a_hop_and_a_tunnel() {
    let exec = async |upgrade: WebSocketUpgrade| upgrade.protocols(["v5.channel.k8s.io"]).on_upgrade(cat);
    let routes = Router::new()
        .route("/containerLogs/default/shell/main", get(container_log))
        .route("/portForward/default/shell", any(echo_after_upgrade))
        .route("/exec/default/shell/main", any(exec));
    let (kubelet, holder, mut network) =
        tokio::join!(HttpsServer::start(routes, &[]), Gateway::on_postgres(), Network::start());
    network.allow_out(holder.api.port()).await;
    network.allow_out(kubelet.port).await;
    // Without this gate the server passes kubectl's WebSocket on as it is, so the stand-in need not speak SPDY.
    let reference =
        Reference::start_in(&network, &["--feature-gates=TranslateStreamCloseWebsocketRequests=false"]);
    let _agent = Agent::spawn(
        &holder.add_for_agents("edge", "--label site=far").await,
        &reference.api(),
        Some(&network),
    );

    let other = holder.replica().await;
    let cluster = other.cluster("edge");
    until("the cluster", async || cluster.get("/api/v1/namespaces/default").await.code == 200).await;
    assert_eq!(until_status(&other, "edge", "Ready").await["version"], "v1.34.3");
    TcpStream::connect(("127.0.0.1", reference.api().port())).await.unwrap_err();
    assert_eq!(metric(&other.api, r#"bcs_cluster_agents{cluster="edge"}"#).await, 0.0);

    // Helm, a watch, a fleet and impersonation.
    let kubectl = Tool::kubectl(&cluster);
    let watch = kubectl.spawn("get configmaps --watch -o name");
    let helm = Tool::helm(&cluster);
    helm.run(&format!("install shop '{}/examples/doris'", repository().display())).await.ok();
    watch.prints("configmap/shop").await;
    assert!(other.client().run("list -t doriscluster --fleet all --partial").await.ok().contains("edge"));
    helm.run("uninstall shop").await.ok();
    let refusal = kubectl.run("get secrets --as system:serviceaccount:default:nobody").await.failed();
    assert!(refusal.contains(r#"User "system:serviceaccount:default:nobody" cannot list"#), "{refusal}");

    // Logs, port forwarding and exec, which the API server relays to the kubelet.
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}},
    });
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "stand-in"}, "status": status})).await.ok();
    let spec = json!({"nodeName": "stand-in", "containers": [{"name": "main", "image": "none"}]});
    let pods = "/api/v1/namespaces/default/pods";
    cluster.post(pods, &json!({"metadata": {"name": "shell"}, "spec": spec})).await.ok();
    kubectl.spawn("logs --follow shell").prints("a line").await;

    let mut wire = Wire::open(&cluster).await;
    wire.begin("POST", &format!("{pods}/shell/portforward"), &["Connection: Upgrade", "Upgrade: SPDY/3.1"])
        .await;
    assert_eq!(wire.answer().await.0, 101);
    wire.send("ping\n").await;
    assert_eq!(wire.line().await.unwrap(), "ping");

    // No two lines are the same, so a piece that is lost, repeated or out of order changes the sum.
    let input = format!("seq 1000000000 | head -c {STREAM_BYTES}");
    let script = format!(
        "{input} | cksum\n{input} | '{}' exec -i shell -- cat | cksum",
        installed("kubectl").display()
    );
    let sums = Tool::with_kubeconfig("sh".into(), &cluster).with_patience(5).feed("-e", script).await.ok();
    let [sent, received] = &Vec::from_iter(sums.lines())[..] else { panic!("{sums}") };
    assert!(sent == received && received.ends_with(&format!(" {STREAM_BYTES}")), "{sums}");
}
