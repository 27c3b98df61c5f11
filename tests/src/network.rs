//! A network namespace that takes no connection from outside, as a cluster behind NAT does.

use std::ffi::OsStr;
use std::net::Ipv4Addr;
use std::process::Command;

use tokio::net::{TcpStream, UnixListener};
use tokio::task::JoinSet;

use crate::process::{Process, Scratch, built};

/// It has only a loopback interface of its own, so nothing outside has a route into it.
#[derive(Debug)]
pub struct Network {
    holder: Process,
    folder: Scratch,
    ways_out: Vec<Process>,
    relays: JoinSet<()>,
}

impl Network {
    /// Makes it in a user namespace, which needs no root.
    pub async fn start() -> Self {
        let folder = Scratch::default();
        let script = "PATH=$PATH:/sbin; ip link set lo up && echo isolated && exec sleep infinity";
        let mut holder =
            Process::spawn(folder.command("unshare").args(["--map-root-user", "--net", "sh", "-c", script]));
        holder.until_it_prints("isolated").await;
        Self { holder, folder, ways_out: Vec::new(), relays: JoinSet::new() }
    }

    /// A command that runs inside, with this folder as its home.
    pub fn command(&self, folder: &Scratch, program: impl AsRef<OsStr>) -> Command {
        let mut command = folder.command("nsenter");
        command
            .args(["--user", "--net", "--preserve-credentials", "--target", &self.holder.id().to_string()])
            .arg(program);
        command
    }

    /// Lets programs inside connect to this loopback port of the machine.
    pub async fn allow_out(&mut self, port: u16) {
        let socket = self.folder.path().join(port.to_string());
        let listener = UnixListener::bind(&socket).expect("listen on a Unix socket");
        self.relays.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut inside, _)) = listener.accept().await {
                connections.spawn(async move {
                    let mut outside = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                    outside.set_nodelay(true)?;
                    tokio::io::copy_bidirectional(&mut inside, &mut outside).await
                });
            }
        });
        let mut way_out =
            Process::spawn(self.command(&self.folder, built("way-out")).arg(port.to_string()).arg(socket));
        way_out.until_it_prints("listening").await;
        self.ways_out.push(way_out);
    }
}
