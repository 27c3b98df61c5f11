//! The real `bcs-gateway agent`.

use std::process::Command;

use crate::api::Api;
use crate::gateway::Gateway;
use crate::network::Network;
use crate::process::{Process, Scratch, built};

/// A running agent.
#[derive(Debug)]
pub struct Agent {
    /// The process, for its log and signals.
    pub process: Process,
    /// Holds `agent.yaml`, `kubeconfig`, and while the agent is connected `ready`.
    pub folder: Scratch,
    command: Command,
}

impl Gateway {
    /// Adds a cluster with `--agent` and any further flags, and returns an agent's settings for it.
    pub async fn add_for_agents(&self, id: &str, flags: &str) -> String {
        let client = self.client();
        client.run(&format!("cluster add {id} --driver kubernetes --agent {flags}")).await.ok();
        client.run(&format!("cluster agent {id} -o config")).await.ok()
    }
}

impl Agent {
    /// Starts an agent for the API server `upstream`, and waits until it is connected.
    pub async fn connect(config: &str, upstream: &Api) -> Self {
        let agent = Self::spawn(config, upstream, None);
        agent.until_connected().await;
        agent
    }

    /// Starts one, inside a network namespace if there is one, and does not wait.
    pub fn spawn(config: &str, upstream: &Api, network: Option<&Network>) -> Self {
        let folder = Scratch::default();
        folder.write("agent.yaml", config);
        folder.write("kubeconfig", upstream.kubeconfig());
        let program = built("gateway-under-test");
        let mut command = match network {
            Some(network) => network.command(&folder, program),
            None => folder.command(program),
        };
        command.args([
            "agent",
            "--config",
            "agent.yaml",
            "--kubeconfig",
            "kubeconfig",
            "--ready-file",
            "ready",
        ]);
        Self { process: Process::spawn(&mut command), folder, command }
    }

    /// Waits until it has opened its first tunnel.
    pub async fn until_connected(&self) {
        self.process.prints("connected to the gateway").await;
    }

    /// Starts it again, after killing it if it is still running.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command);
    }
}
