//! Changesets: several writes that are made together or not at all.
//!
//! A [`Script`] says what to write, and decides on each write from the answers to the earlier ones. A caller's list of
//! items is one, and so are a revert and a rollback. It makes its writes through a [`Writer`], which authorises and
//! audits each as if it had been sent alone. What lies below the writer depends on the cluster:
//!
//! - If the gateway stores the cluster, the writes are staged and then commit as one. See `atomic`.
//! - Otherwise the script runs twice. First `remote_plan` checks all that can be checked. Then the writes are made one
//!   by one, and after a failure `put_back` undoes them.

mod atomic;
mod established;
mod kinds;
mod put_back;
mod remote_plan;
pub(super) mod restore;
mod submit;
mod writer;

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bcs_limits::{Account, Permit};
use bcs_model::gateway::{
    CHANGESET_HEADER, ChangesetId, ChangesetLabel, ChangesetResult, ItemOutcome, ItemResult,
};
use bcs_model::request::{Query, Target};
use bcs_model::status::{Reason, Status};
use http::{StatusCode, header};
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::remote_plan::RemotePlan;
pub(crate) use self::submit::submit;
pub(crate) use self::writer::{AuditedWrite, Auditor};
pub(super) use self::writer::{Method, Settings, Writer, Written};
use self::writer::{Mode, Tally};
use crate::drivers::Answer;
use crate::identity::Caller;
use crate::protocol::json;
use crate::registry::{Cluster, Records, Registry};

/// Who makes a changeset, where, and how.
#[derive(Clone)]
pub(crate) struct Context {
    pub(super) registry: Arc<Registry>,
    /// The grants as they were when it began. Writes that have begun must not stop for lack of newer ones.
    records: Arc<Records>,
    pub(super) cluster: Arc<Cluster>,
    pub(super) caller: Arc<Caller>,
    label: ChangesetLabel,
    pub(super) is_dry_run: bool,
    /// Whether the answer has each object before and after.
    pub(super) includes_objects: bool,
    auditor: Auditor,
}

/// What to write. It may be run several times, and must have no effect but through its writer.
pub(super) trait Script: Send + Sync {
    /// It goes on after a refusal, so that all are reported, until [`Writer::has_stopped`].
    fn run<'a>(&'a self, writer: &'a Writer<'a>) -> Answer<'a, Vec<Item>>;
}

/// What became of one object.
#[derive(Default)]
pub(super) struct Item {
    /// `None` if its kind is not known.
    pub(super) target: Option<Target>,
    pub(super) result: ItemResult,
}

/// The end of a changeset that was committed, refused or only planned.
#[derive(Default)]
pub(super) struct Executed {
    pub(super) result: ChangesetResult,
    /// What a failure has left changed in a cluster without atomic commits. `None` if no write was attempted there.
    pub(super) not_put_back: Option<Vec<String>>,
    /// The caller's share of memory that the result takes.
    pub(super) room: Vec<Permit>,
}

impl Context {
    pub(crate) fn new(
        registry: Arc<Registry>,
        cluster: Arc<Cluster>,
        caller: Arc<Caller>,
        label: ChangesetLabel,
        query: &Query,
        auditor: Auditor,
    ) -> Result<Self, Status> {
        if let Some(other) = query.all("dryRun").find(|value| *value != "All") {
            return Err(Status::bad_request(format!("dryRun must be All, not {other:?}")));
        }
        let is_dry_run = query.get("dryRun").is_some();
        let includes_objects = query.boolean("includeObjects").unwrap_or(is_dry_run);
        Ok(Self {
            records: registry.records()?,
            registry,
            cluster,
            caller,
            label,
            is_dry_run,
            includes_objects,
            auditor,
        })
    }

    /// The same, with this message unless the caller has given one.
    pub(super) fn with_default_message(mut self, message: String) -> Self {
        if self.label.message.is_empty() {
            self.label.message = message;
        }
        self
    }

    /// Whether the cluster commits a script's writes as one.
    pub(super) fn is_atomic(&self) -> bool {
        self.cluster.driver.storage().is_some()
    }

    /// Runs a script. Once it has begun to write, it is finished and audited even if the caller leaves.
    pub(super) async fn execute(&self, script: Arc<dyn Script>) -> Result<Executed, Status> {
        let abandoned = CancellationToken::new();
        let _until_answered = abandoned.clone().drop_guard();
        let context = self.clone();
        let work = async move {
            match context.cluster.driver.storage() {
                Some(storage) => atomic::execute(&context, storage, &*script, &abandoned).await,
                None => context.execute_in_order(&*script, &abandoned).await,
            }
        };
        let task = match Account::current() {
            Some(account) => tokio::spawn(account.run(work)),
            None => tokio::spawn(work),
        };
        task.await.map_err(|_| {
            Status::new(Reason::Timeout, "the changeset was interrupted, and may have been made")
        })?
    }

    async fn execute_in_order(
        &self,
        script: &dyn Script,
        abandoned: &CancellationToken,
    ) -> Result<Executed, Status> {
        let plan = RemotePlan::new(self);
        let writer = Writer::new(self, &plan, Mode::Planning, abandoned);
        let items = script.run(&writer).await?;
        let tally = writer.finish();
        if self.is_dry_run || items.iter().any(Item::is_refused) {
            return Ok(self.conclude_unwritten(items, tally));
        }
        if abandoned.is_cancelled() {
            return Err(writer::abandoned());
        }
        drop((items, tally, plan));

        bcs_limits::stop_refusing();
        let never = CancellationToken::new();
        let writer = Writer::new(self, &*self.cluster.driver, Mode::InOrder, &never);
        let outcome = script.run(&writer).await;
        let mut tally = writer.finish();
        let mut not_put_back = None;
        if !outcome.as_ref().is_ok_and(|items| !items.iter().any(Item::is_refused)) {
            not_put_back = Some(put_back::run(self, std::mem::take(&mut tally.journal)).await);
        }
        let items = outcome.map_err(|failure| with_aftermath(failure, not_put_back.as_deref()))?;
        let mut executed = self.conclude(items, tally);
        executed.result.changeset = Some(self.label.id);
        executed.not_put_back = not_put_back;
        Ok(executed)
    }

    /// The end of a dry run, or of a run in which nothing was written because an item was refused.
    fn conclude_unwritten(&self, items: Vec<Item>, mut tally: Tally) -> Executed {
        for mut write in std::mem::take(&mut tally.audited) {
            write.is_dry_run = self.is_dry_run;
            if self.is_dry_run || write.code >= 400 {
                (self.auditor)(&write);
            }
        }
        let mut executed = self.conclude(items, tally);
        for item in &mut executed.result.items {
            item.resource_version.clear();
        }
        executed
    }

    fn conclude(&self, items: Vec<Item>, tally: Tally) -> Executed {
        let result = ChangesetResult {
            atomic: self.is_atomic(),
            items: items.into_iter().map(|item| item.result).collect(),
            created_namespaces: tally.created_namespaces,
            ..ChangesetResult::default()
        };
        Executed { result, not_put_back: None, room: tally.room }
    }
}

impl Item {
    pub(super) fn is_refused(&self) -> bool {
        self.result.outcome == ItemOutcome::Refused
    }

    pub(super) fn refuse(&mut self, refusal: Status) {
        self.result.outcome = ItemOutcome::Refused;
        self.result.error = Some(refusal.to_json());
        self.result.warnings.extend(refusal.warnings);
    }
}

impl Executed {
    /// The answer. With a failure it is that Status, and has the items too.
    pub(super) fn respond(mut self, context: &Context, failure: Option<Status>) -> Result<Response, Status> {
        #[derive(Serialize)]
        struct Failed<'a> {
            #[serde(flatten)]
            status: Value,
            /// Only set if writes were made, and then put back.
            #[serde(skip_serializing_if = "Option::is_none")]
            changeset: Option<ChangesetId>,
            atomic: bool,
            items: &'a [ItemResult],
        }
        let mut response = match failure.map(|failure| with_aftermath(failure, self.not_put_back.as_deref()))
        {
            Some(failure) if failure.reason == Reason::TooManyRequests => return Err(failure),
            Some(failure) => {
                let failed = Failed {
                    status: failure.to_json(),
                    changeset: self.result.changeset,
                    atomic: self.result.atomic,
                    items: &self.result.items,
                };
                let body = json::holding(serde_json::to_vec(&failed).map_err(json::unreadable)?, self.room);
                (StatusCode::from_u16(failure.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), body)
                    .into_response()
            }
            None => {
                if !context.is_atomic() && self.result.items.len() > 1 {
                    self.result.warnings.push(NOT_ATOMIC.into());
                }
                json::holding(serde_json::to_vec(&self.result).map_err(json::unreadable)?, self.room)
                    .into_response()
            }
        };
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, header::HeaderValue::from_static(json::MEDIA_TYPE));
        if let Some(id) = self.result.changeset
            && let Ok(id) = id.to_string().try_into()
        {
            response.headers_mut().insert(CHANGESET_HEADER, id);
        }
        Ok(response)
    }
}

const NOT_ATOMIC: &str =
    "a Kubernetes cluster takes the writes one by one, so others can see it with only some of them";

/// Adds to a failure what it has left behind.
pub(super) fn with_aftermath(mut failure: Status, not_put_back: Option<&[String]>) -> Status {
    match not_put_back {
        None => failure.message += "; nothing was changed",
        Some([]) => {
            failure.message += "; the writes before it have been put back, though others may have seen them"
        }
        Some(left) => {
            // Clients repeat a request after a 429, and take a 503 to mean that nothing was written.
            if matches!(failure.code, 429 | 503) {
                failure = Status::new(Reason::Timeout, failure.message);
            }
            failure.message += &format!(
                "; {} of the writes could NOT be put back: {}",
                left.len(),
                left[..left.len().min(5)].join("; ")
            );
            for why in left {
                failure = failure.because("NotPutBack", "", why);
            }
        }
    }
    failure
}
