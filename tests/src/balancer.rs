//! A load balancer for TCP, in front of a gateway's replicas.

use std::net::Ipv4Addr;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::gateway::Gateway;

/// Listens on loopback until dropped.
#[derive(Debug)]
pub struct Balancer {
    /// Such as `https://127.0.0.1:4321`.
    pub url: String,
    _task: JoinSet<()>,
}

impl Balancer {
    /// Gives each connection to the next replica that takes it.
    pub async fn start(replicas: &[Gateway]) -> Self {
        let mut ports = Vec::from_iter(replicas.iter().map(|replica| replica.api.port()));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("listen on loopback");
        let url = format!("https://{}", listener.local_addr().expect("a bound address"));
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(pass_on(client, ports.clone()));
                ports.rotate_left(1);
            }
        });
        Self { url, _task: task }
    }
}

async fn pass_on(mut client: TcpStream, ports: Vec<u16>) -> std::io::Result<()> {
    for port in ports {
        if let Ok(mut replica) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
            client.set_nodelay(true)?;
            replica.set_nodelay(true)?;
            return tokio::io::copy_bidirectional(&mut client, &mut replica).await.map(drop);
        }
    }
    Ok(())
}
