//! `POST /clusters/{id}/forks`: a new Mesos-style cluster with the objects of this one, now or at a time.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_limits::Account;
use bcs_mesos::{Filling, Objects, too_busy};
use bcs_model::builtin;
use bcs_model::gateway::{ForkRequest, Forked, Moment};
use bcs_model::json::ValueExt;
use bcs_model::request::ApiRequest;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use bcs_store::Freshness;
use http::StatusCode;
use jiff::SignedDuration;

use crate::access::no_history;
use crate::drivers::{Pages, StoredKinds};
use crate::protocol::json;
use crate::registry::{Cluster, NewFork, Registry};

/// One request for a fork, from a member of `bcs:admins`.
struct Forking {
    registry: Arc<Registry>,
    original: Arc<Cluster>,
    user: Arc<User>,
    asked: ForkRequest,
    warnings: Vec<String>,
}

pub(crate) async fn create(
    registry: &Arc<Registry>,
    original: &Arc<Cluster>,
    user: &Arc<User>,
    api: &ApiRequest,
    mut request: Request,
) -> Result<Response, Status> {
    if api.query.get("dryRun").is_some() {
        return Err(Status::bad_request(
            "a fork has no dry run: it changes nothing in the original, and can be removed",
        ));
    }
    let asked = serde_json::from_slice(&json::peek(&mut request).await?);
    let asked: ForkRequest =
        asked.map_err(|error| Status::bad_request(format!("the body does not ask for a fork: {error}")))?;
    if asked.ttl_seconds == Some(0) {
        return Err(Status::bad_request("a fork must last at least a second"));
    }

    // This is a task of its own, so that no half-filled fork stays behind if the caller leaves.
    let forking = Forking {
        registry: registry.clone(),
        original: original.clone(),
        user: user.clone(),
        asked,
        warnings: Vec::new(),
    };
    let task = match Account::current() {
        Some(account) => tokio::spawn(account.patient().run(forking.run())),
        None => tokio::spawn(forking.run()),
    };
    let forked = task.await.map_err(|_| Status::new(Reason::Timeout, "the fork was interrupted"))??;
    Ok((StatusCode::CREATED, Json(forked)).into_response())
}

impl Forking {
    async fn run(mut self) -> Result<Forked, Status> {
        let registry = self.registry.clone();
        let user = self.user.clone();
        let original = self.original.clone();
        let mut time = registry.history().stored.feed().now().await?;
        let mut stored = None;
        if let Some(moment) = &self.asked.at {
            let history = original.driver.history().ok_or_else(|| no_history(&original))?;
            time = moment.parse::<Moment>()?.resolve(time)?;
            history.catch_up().await;
            let (objects, lacks) = history.stored.objects_at(time).await?;
            self.allow_lack_of(lacks)?;
            stored = Some(objects);
            if history.recorded.is_some() {
                self.warnings.push("it lacks the kinds that are not recorded, such as Pods".into());
            }
            if self.asked.with_secrets {
                self.warnings.push("its Secrets are as they are now, since they have no history".into());
            }
        } else if let Some(storage) = original.driver.storage() {
            stored = Some(storage.objects(Freshness::Latest).await?);
        }

        let name = self.asked.name.to_ascii_lowercase();
        let new = NewFork::register(&registry, &user, &name, &original.id.name, time).await?;
        let lifetime = self.asked.ttl_seconds.map(|seconds| SignedDuration::from_secs(seconds.into()));
        let outcome = async { Ok((self.fill(&new, stored).await?, new.open(lifetime).await?)) }.await;
        match outcome {
            Ok((objects, fork)) => Ok(Forked { name, fork, objects, warnings: self.warnings }),
            Err(failure) => {
                new.discard().await;
                Err(failure)
            }
        }
    }

    /// Copies the stored objects, and from a cluster with an API server of its own whatever is not stored.
    async fn fill(&mut self, new: &NewFork<'_>, stored: Option<Objects>) -> Result<u64, Status> {
        let mut filling = new.storage().fill(&self.user).await?;
        filling.takes_secrets = self.asked.with_secrets;
        filling.is_from_kubernetes = self.original.driver.storage().is_none();
        if let Some(stored) = &stored {
            filling.add_all(stored).await?;
        }
        if filling.is_from_kubernetes && (stored.is_none() || filling.takes_secrets) {
            self.copy_listed(&mut filling, stored.is_some()).await?;
        }
        let copied = filling.finish().await?;
        if !copied.webhooks_left_out.is_empty() {
            let names = copied.webhooks_left_out.join(", ");
            self.warnings.push(format!(
                "it lacks the webhooks that have side effects or that the gateway cannot reach: {names}"
            ));
        }
        Ok(copied.objects)
    }

    async fn copy_listed(&mut self, filling: &mut Filling, only_secrets: bool) -> Result<(), Status> {
        let original = self.original.clone();
        let StoredKinds { mut kinds, unavailable } = StoredKinds::of(&*original.driver).await?;
        let is_definitions = |kind: &ResourceInfo| kind.group == "apiextensions.k8s.io";
        let is_secrets = |kind: &ResourceInfo| kind.plural().to_string() == "secrets";
        let is_short_lived = |kind: &ResourceInfo| {
            builtin::is_reserved(kind.plural()) && matches!(kind.names.plural.as_str(), "events" | "leases")
        };
        kinds.retain(|kind| {
            if is_secrets(kind) { filling.takes_secrets } else { !only_secrets && !is_short_lived(kind) }
        });
        kinds.sort_by_key(|kind| (!is_definitions(kind), is_secrets(kind)));
        if !only_secrets {
            self.allow_lack_of(
                unavailable.iter().map(|group| format!("the API group {group} does not answer")).collect(),
            )?;
        }

        let mut defined = HashSet::new();
        for kind in &kinds {
            let name = kind.plural().to_string();
            let is_built_in = builtin::resource(&kind.group, &kind.version, &kind.names.plural).is_some();
            if !is_built_in && !is_definitions(kind) && !defined.contains(&name) {
                self.warnings.push(format!("it lacks {name}, which a Mesos-style cluster does not serve"));
                continue;
            }
            let mut pages = Pages::new(&*original.driver, kind, None);
            loop {
                let page = match pages.next().await {
                    Ok(Some(page)) => page,
                    Ok(None) => break,
                    Err(failure) => {
                        self.allow_lack_of(vec![format!("{name} cannot be listed: {failure}")])?;
                        break;
                    }
                };
                for object in page.objects(kind) {
                    bcs_limits::pace().await.map_err(too_busy)?;
                    let object = object?;
                    if is_definitions(kind) {
                        defined.insert(object.name().to_owned());
                    }
                    filling.add(kind.plural(), &object).await?;
                }
            }
        }
        Ok(())
    }

    fn allow_lack_of(&mut self, lacks: Vec<String>) -> Result<(), Status> {
        if !lacks.is_empty() && !self.asked.partial {
            let message = format!(
                "the fork would not be exact, so none was made: {}; --partial makes it all the same",
                lacks.join("; ")
            );
            return Err(Status::new(Reason::Conflict, message));
        }
        self.warnings.extend(lacks);
        Ok(())
    }
}
