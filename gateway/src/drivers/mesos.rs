//! A Mesos-style cluster, whose API the gateway serves from its own database.

use axum::extract::Request;
use axum::response::Response;
use bcs_mesos::{Draft, Objects, StorageUse};
use bcs_model::gateway::{ChangesetLabel, DriverKind};
use bcs_model::request::ApiRequest;
use bcs_model::user::User;
use bcs_store::Freshness;

use super::{Answer, Capabilities, Driver, History, OwnAuthoriser, Storage};

pub(crate) struct MesosDriver(pub(crate) History);

impl MesosDriver {
    pub(crate) fn new(cluster: bcs_mesos::Cluster) -> Self {
        Self(History { stored: cluster, recorded: None })
    }
}

impl Driver for MesosDriver {
    fn kind(&self) -> DriverKind {
        DriverKind::Mesos
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { reaches_workloads: false, issues_tokens: false, own_authoriser: OwnAuthoriser::None }
    }

    fn call<'a>(&'a self, api: &'a ApiRequest, user: &'a User, request: Request) -> Answer<'a, Response> {
        Box::pin(self.0.stored.call(api, user, request))
    }

    fn storage(&self) -> Option<&dyn Storage> {
        Some(self)
    }

    fn history(&self) -> Option<&History> {
        Some(&self.0)
    }
}

impl Storage for MesosDriver {
    fn objects(&self, freshness: Freshness) -> Answer<'_, Objects> {
        Box::pin(self.0.stored.objects(freshness))
    }

    fn holds_user_objects(&self) -> Answer<'_, bool> {
        Box::pin(self.0.stored.holds_user_objects())
    }

    fn usage(&self) -> Option<StorageUse> {
        self.0.stored.storage_use()
    }

    fn draft<'a>(&'a self, user: &'a User, label: &'a ChangesetLabel, is_plan: bool) -> Answer<'a, Draft> {
        Box::pin(self.0.stored.draft(user, label, is_plan))
    }
}
