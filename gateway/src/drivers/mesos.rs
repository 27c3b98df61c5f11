//! A Mesos-style cluster, whose API the gateway serves from its own database.

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bcs_mesos::{Objects, StorageUse, Undeleted};
use bcs_model::gateway::DriverKind;
use bcs_model::request::ApiRequest;
use bcs_model::status::Qualified;
use bcs_model::user::User;
use bcs_store::{Freshness, Revision};
use jiff::Timestamp;

use super::{Answer, Capabilities, Driver, History, ObjectTest, OwnAuthoriser, Since, Storage};

pub(crate) struct MesosDriver(pub(crate) bcs_mesos::Cluster);

impl Driver for MesosDriver {
    fn kind(&self) -> DriverKind {
        DriverKind::Mesos
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { reaches_workloads: false, issues_tokens: false, own_authoriser: OwnAuthoriser::None }
    }

    fn call<'a>(&'a self, api: &'a ApiRequest, user: &'a User, request: Request) -> Answer<'a, Response> {
        Box::pin(self.0.call(api, user, request))
    }

    fn storage(&self) -> Option<&dyn Storage> {
        Some(self)
    }

    fn history(&self) -> Option<&dyn History> {
        Some(self)
    }
}

impl Storage for MesosDriver {
    fn objects(&self, freshness: Freshness) -> Answer<'_, Objects> {
        Box::pin(self.0.objects(freshness))
    }

    fn holds_user_objects(&self) -> Answer<'_, bool> {
        Box::pin(self.0.holds_user_objects())
    }

    fn usage(&self) -> Option<StorageUse> {
        self.0.storage_use()
    }
}

impl History for MesosDriver {
    fn versions<'a>(&'a self, api: &'a ApiRequest, since: Since) -> Answer<'a, Body> {
        Box::pin(self.0.history(api, earliest_time(since)))
    }

    fn erase<'a>(&'a self, api: &'a ApiRequest, dry_run: bool) -> Answer<'a, u64> {
        Box::pin(self.0.erase_history(api, dry_run))
    }

    fn undelete_secret<'a>(
        &'a self,
        api: &'a ApiRequest,
        user: &'a User,
        since: Since,
    ) -> Answer<'a, Undeleted> {
        Box::pin(self.0.undelete_secret(api, user, earliest_time(since)))
    }

    fn passes_since<'a>(
        &'a self,
        resource: Qualified<'a>,
        namespace: Option<&'a str>,
        name: &'a str,
        test: ObjectTest<'a>,
    ) -> Answer<'a, Since> {
        Box::pin(async move {
            let time = self.0.passes_since(resource, namespace, name, test).await?;
            Ok(time.map_or(Since::Never, Since::Time))
        })
    }

    fn may_serve_since(&self, revision: Revision, since: Since) -> Answer<'_, bool> {
        Box::pin(self.0.may_serve_since(revision, earliest_time(since)))
    }
}

/// The lower bound of the range of times that the database is asked for.
fn earliest_time(since: Since) -> Timestamp {
    match since {
        Since::Always => Timestamp::MIN,
        Since::Time(time) => time,
        Since::Never => Timestamp::MAX,
    }
}
