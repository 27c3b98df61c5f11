//! From a cluster's settings to its driver.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bcs_kubernetes::ApiServer;
use bcs_mesos::Mesos;
use bcs_model::gateway::{ClusterSpec, Credentials, DriverKind, Endpoint, Quota};
use bcs_model::status::{Reason, Status};
use bcs_store::{ClusterId, View};
use parking_lot::Mutex;

use super::kubernetes::{KubernetesDriver, Route};
use super::{Agents, AuthorNotes, Driver, History, MesosDriver, Recorded, TokenFiles};

/// Opens drivers. It keeps a Kubernetes cluster's connections for as long as that cluster's settings stay the same.
pub(crate) struct Drivers {
    mesos: Mesos,
    /// The log that holds the notes on who wrote to recorded clusters.
    heartbeats: View,
    pub(crate) token_files: TokenFiles,
    pub(crate) agents: Arc<Agents>,
    /// By cluster id.
    connected: Mutex<HashMap<String, Connected>>,
}

struct Connected {
    endpoint: Endpoint,
    credentials: Credentials,
    token_file: Option<PathBuf>,
    server: Arc<ApiServer>,
}

impl Drivers {
    pub(crate) fn new(mesos: Mesos, heartbeats: View, token_files: TokenFiles, agents: Agents) -> Self {
        Self { mesos, heartbeats, token_files, agents: Arc::new(agents), connected: Mutex::default() }
    }

    pub(crate) fn open(&self, id: &ClusterId, spec: ClusterSpec) -> Result<Box<dyn Driver>, Status> {
        Ok(match spec.driver {
            DriverKind::Mesos => {
                Box::new(MesosDriver::new(self.mesos.cluster(id.clone(), &spec.quota.unwrap_or_default())))
            }
            DriverKind::Kubernetes => Box::new(self.open_kubernetes(id, spec)?),
        })
    }

    fn open_kubernetes(&self, id: &ClusterId, spec: ClusterSpec) -> Result<KubernetesDriver, Status> {
        let endpoint = spec.kubernetes.unwrap_or_default();
        let impersonates = endpoint.impersonate;
        let route = if endpoint.agent {
            Route::Agents(self.agents.clone(), id.clone())
        } else {
            Route::Direct(self.connect(&id.name, endpoint, spec.credentials.unwrap_or_default())?)
        };
        let history = spec.record.map(|kinds| History {
            stored: self.mesos.record(id.clone(), &spec.quota.unwrap_or_default()),
            recorded: Some(Recorded { kinds, notes: AuthorNotes::new(self.heartbeats.clone(), id.uid) }),
        });
        Ok(KubernetesDriver { route, impersonates, history })
    }

    /// The storage of a Mesos-style cluster, whatever its record says.
    pub(crate) fn stored(&self, id: &ClusterId, quota: &Quota) -> bcs_mesos::Cluster {
        self.mesos.cluster(id.clone(), quota)
    }

    /// A driver for settings that are not stored yet. It leaves the connections of the stored ones alone.
    pub(crate) fn on_trial(
        &self,
        id: &str,
        endpoint: &Endpoint,
        credentials: &Credentials,
    ) -> Result<Box<dyn Driver>, Status> {
        let server = api_server(id, endpoint, credentials, self.token_files.get(id, endpoint))?;
        Ok(Box::new(KubernetesDriver { route: Route::Direct(server), impersonates: false, history: None }))
    }

    fn connect(
        &self,
        id: &str,
        endpoint: Endpoint,
        credentials: Credentials,
    ) -> Result<Arc<ApiServer>, Status> {
        let token_file = self.token_files.get(id, &endpoint).map(Path::to_owned);
        if let Some(known) = self.connected.lock().get(id)
            && known.endpoint == endpoint
            && known.credentials == credentials
            && known.token_file == token_file
        {
            return Ok(known.server.clone());
        }
        let server = api_server(id, &endpoint, &credentials, token_file.as_deref())?;
        let connected = Connected { endpoint, credentials, token_file, server: server.clone() };
        self.connected.lock().insert(id.to_owned(), connected);
        Ok(server)
    }

    /// Lets go of the connections and credentials of clusters that no longer exist.
    pub(crate) fn retain(&self, exists: impl Fn(&str) -> bool) {
        self.connected.lock().retain(|id, _| exists(id));
    }

    /// Deletes all that the gateway stores for a cluster, for good.
    pub(crate) async fn delete_data(&self, id: &ClusterId) -> Result<(), Status> {
        self.mesos.remove(id).await
    }
}

/// A Mesos-style cluster that is never written to. Its plans check objects that a Kubernetes cluster cannot check yet.
pub(crate) fn scratch_id() -> ClusterId {
    ClusterId { uid: uuid::Uuid::from_u128(2), name: "(scratch)".into() }
}

fn api_server(
    id: &str,
    endpoint: &Endpoint,
    credentials: &Credentials,
    token_file: Option<&Path>,
) -> Result<Arc<ApiServer>, Status> {
    ApiServer::new(id, endpoint, credentials, token_file).map(Arc::new).map_err(|error| {
        Status::new(Reason::ServiceUnavailable, format!("cluster {id:?} has a setting that {error}"))
    })
}
