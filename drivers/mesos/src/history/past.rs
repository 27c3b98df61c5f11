//! The cluster as it was. Each request takes back only the definitions and the objects that it can show.

use axum::body::Body;
use bcs_model::gateway::Gap;
use bcs_model::options::ListOptions;
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::text::a_few;
use bcs_model::user::User;
use bcs_store::{Lack, Past};
use http::{Request, Response};
use jiff::Timestamp;

use super::Feed;
use crate::catalog::Catalog;
use crate::key::{self, Key};
use crate::objects::Objects;
use crate::open::{InUse, LoadedCluster};
use crate::recording::Recording;
use crate::{failure, serve};

/// A cluster on its way back to one time.
struct Rewinding<'a> {
    cluster: &'a LoadedCluster,
    time: Timestamp,
    past: Past,
    recording: Option<Recording>,
}

pub(crate) async fn answer(
    cluster: InUse,
    feed: &Feed,
    time: Timestamp,
    api: &ApiRequest,
    user: &User,
    request: Request<Body>,
) -> Result<Response<Body>, Status> {
    if !matches!(api.verb, Verb::Get | Verb::List) {
        return Err(Status::new(
            Reason::MethodNotAllowed,
            "the past cannot be changed or watched: leave out the @ and the time",
        ));
    }
    let mut rewinding = Rewinding::begin(&cluster, feed, time).await?;
    let catalog = cluster.catalog.detached();
    let mut gaps = Vec::new();
    match &api.target {
        Some(target) => gaps = rewinding.take_back_objects(&catalog, api, target).await?,
        None if describes_definitions(api) => rewinding.take_back(key::DEFINITIONS, |_| true).await?,
        None => {}
    }

    let mut warnings = rewinding.lacks();
    warnings.extend(gaps.iter().map(Gap::to_string));
    let stand_in = cluster.in_the_past(rewinding.past.snapshot().clone(), catalog);
    match serve::answer(stand_in, api, user, request).await {
        Ok(response) => Ok(serve::with_warnings(response, &warnings)),
        Err(refusal) => Err(Status { warnings, ..refusal }),
    }
}

/// Every object that has a history, and what is not known of that time.
pub(crate) async fn all_objects(
    cluster: &LoadedCluster,
    feed: &Feed,
    time: Timestamp,
) -> Result<(Objects, Vec<String>), Status> {
    let mut rewinding = Rewinding::begin(cluster, feed, time).await?;
    rewinding.take_back(key::OBJECTS, key::has_history).await?;
    let mut lacks = Vec::from_iter(rewinding.lacking(Lack::Everything));
    if let Some(recording) = &rewinding.recording {
        lacks.extend(
            recording.gaps(&cluster.view.id().name, feed.now().await?, time, time).iter().map(Gap::to_string),
        );
    }
    Ok((Objects(rewinding.past.snapshot().clone()), lacks))
}

fn describes_definitions(api: &ApiRequest) -> bool {
    api.segments.first().is_none_or(|first| first == "apis" || first == "openapi")
}

impl<'a> Rewinding<'a> {
    async fn begin(cluster: &'a LoadedCluster, feed: &Feed, time: Timestamp) -> Result<Self, Status> {
        let recording = feed.recording().await?;
        if let Some(recording) = &recording {
            match recording.began() {
                Some(began) if began <= time => {}
                Some(began) => {
                    return Err(gone(format!("this cluster has been recorded only since {began:.3}")));
                }
                None => return Err(gone("the recording of this cluster has not begun yet".into())),
            }
        }
        let located = feed.locate(time).await?;
        if !located.is_kept {
            let kept = jiff::SignedDuration::try_from(feed.retention()).unwrap_or_default();
            return Err(gone(format!(
                "the history does not reach back to {time:.0}: it begins with the cluster's first use, and is kept for {kept:#}"
            )));
        }
        let past = cluster.view.past(located.revision).await.map_err(failure::from_store)?;
        Ok(Self { cluster, time, past, recording })
    }

    async fn take_back(&mut self, prefix: &str, is_wanted: impl Fn(&str) -> bool) -> Result<(), Status> {
        self.cluster.view.take_back(&mut self.past, prefix, is_wanted).await.map_err(failure::from_store)
    }

    /// Takes back what a get or a list reads, and returns the gaps in the record of its kind at that time.
    async fn take_back_objects(
        &mut self,
        catalog: &Catalog,
        api: &ApiRequest,
        target: &Target,
    ) -> Result<Vec<Gap>, Status> {
        let definition = key::of_definition(&target.group, &target.plural);
        self.take_back_one(&definition).await?;
        let kind = catalog.resolve_in(self.past.snapshot(), target).await?;
        if !key::has_history(&kind.prefix) {
            return Err(gone(format!(
                "no history is kept of {}, so only their present can be read",
                target.qualified()
            )));
        }
        let gaps = self.gaps_of(kind.storage.info.plural())?;

        // A role may allow a list for one name only, and then no warning may name another object.
        let mut name = target.name.clone();
        if api.verb == Verb::List {
            let options = ListOptions::parse(&api.query, false)?;
            if options.resume.is_some() {
                return Err(Status::bad_request(
                    "a list of the past comes in one piece, and takes no continue token",
                ));
            }
            name = options.fields.exact("metadata.name").map(String::from);
        }
        let prefix = key::under(&kind.prefix, target.namespace.as_deref(), "");
        match name {
            Some(name) if api.verb == Verb::Get => self.take_back_one(&[prefix, name].concat()).await?,
            Some(name) => {
                self.take_back(&prefix, |key| Key::parse(key).is_some_and(|key| key.name == name)).await?
            }
            None => self.take_back(&prefix, |_| true).await?,
        }
        Ok(gaps)
    }

    /// Takes back one object. It is an error if the history cannot tell whether that existed.
    async fn take_back_one(&mut self, wanted: &str) -> Result<(), Status> {
        self.take_back(wanted, |key| key == wanted).await?;
        match self.lacking(Lack::Everything) {
            Some(why) => Err(gone(why)),
            None => Ok(()),
        }
    }

    fn gaps_of(&self, resource: Qualified) -> Result<Vec<Gap>, Status> {
        let Some(recording) = &self.recording else { return Ok(Vec::new()) };
        let name = resource.to_string();
        if recording.recorded_since(&name).is_none_or(|since| since > self.time) {
            return Err(gone(format!("{name} were not being recorded at {:.0}", self.time)));
        }
        let mut gaps = recording.gaps(&self.cluster.view.id().name, Timestamp::now(), self.time, self.time);
        gaps.retain(|gap| gap.resources.contains(&name));
        Ok(gaps)
    }

    fn lacks(&self) -> Vec<String> {
        [Lack::Everything, Lack::MinorVersions].into_iter().filter_map(|lack| self.lacking(lack)).collect()
    }

    /// Says which objects lack this, if any does.
    fn lacking(&self, wanted: Lack) -> Option<String> {
        let keys = self.past.lacks().iter().filter(|(_, lack)| *lack == wanted);
        let keys = Vec::from_iter(keys.filter_map(|(key, _)| Key::parse(key)));
        let name = |key: &Key| match key.namespace {
            Some(namespace) => format!("{} {:?} in {namespace}", key.resource(), key.name),
            None => format!("{} {:?}", key.resource(), key.name),
        };
        let names = a_few(keys.iter().map(name));
        let time = self.time;
        match wanted {
            _ if keys.is_empty() => None,
            Lack::Everything => Some(format!("the history has no version as old as {time:.0} of {names}")),
            Lack::MinorVersions => Some(format!("the status may be from before {time:.0} for {names}")),
        }
    }
}

fn gone(message: String) -> Status {
    Status::new(Reason::Expired, message)
}
