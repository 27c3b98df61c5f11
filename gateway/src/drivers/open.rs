//! From a cluster's settings to its driver.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bcs_kubernetes::Kubernetes;
use bcs_mesos::Mesos;
use bcs_model::gateway::{ClusterSpec, Credentials, DriverKind, Endpoint};
use bcs_model::status::{Reason, Status};
use bcs_store::ClusterId;
use parking_lot::Mutex;

use super::kubernetes::KubernetesDriver;
use super::{Driver, MesosDriver, TokenFiles};

/// Opens drivers. It keeps a Kubernetes cluster's connections for as long as that cluster's settings stay the same.
pub(crate) struct Drivers {
    mesos: Mesos,
    pub(crate) token_files: TokenFiles,
    /// By cluster id.
    connected: Mutex<HashMap<String, Connected>>,
}

struct Connected {
    endpoint: Endpoint,
    credentials: Credentials,
    token_file: Option<PathBuf>,
    cluster: Kubernetes,
}

impl Drivers {
    pub(crate) fn new(mesos: Mesos, token_files: TokenFiles) -> Self {
        Self { mesos, token_files, connected: Mutex::default() }
    }

    pub(crate) fn open(&self, id: &ClusterId, spec: ClusterSpec) -> Result<Box<dyn Driver>, Status> {
        Ok(match spec.driver {
            DriverKind::Mesos => {
                Box::new(MesosDriver(self.mesos.cluster(id.clone(), &spec.quota.unwrap_or_default())))
            }
            DriverKind::Kubernetes => Box::new(KubernetesDriver(self.connect(&id.name, spec)?)),
        })
    }

    fn connect(&self, id: &str, spec: ClusterSpec) -> Result<Kubernetes, Status> {
        let endpoint = spec.kubernetes.unwrap_or_default();
        let token_file = self.token_files.get(id, &endpoint).map(Path::to_owned);
        let credentials = spec.credentials.unwrap_or_default();
        if let Some(known) = self.connected.lock().get(id)
            && known.endpoint == endpoint
            && known.credentials == credentials
            && known.token_file == token_file
        {
            return Ok(known.cluster.clone());
        }
        let cluster =
            Kubernetes::new(id, &endpoint, &credentials, token_file.as_deref()).map_err(|error| {
                Status::new(Reason::ServiceUnavailable, format!("cluster {id:?} has a setting that {error}"))
            })?;
        let connected = Connected { endpoint, credentials, token_file, cluster: cluster.clone() };
        self.connected.lock().insert(id.to_owned(), connected);
        Ok(cluster)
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
