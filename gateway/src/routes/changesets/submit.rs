//! `POST /clusters/{id}/changesets`: a caller's list of writes.

use std::collections::HashSet;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::Request;
use axum::response::Response;
use bcs_mesos::{MAX_BODY_BYTES, too_busy};
use bcs_model::codec;
use bcs_model::gateway::{ItemOperation, ItemOutcome, ItemResult, MAX_CHANGESET_ITEMS, check_message};
use bcs_model::json::ValueExt;
use bcs_model::object::{Identity, OWNERS};
use bcs_model::options::WriteOptions;
use bcs_model::request::{Query, Target, Verb};
use bcs_model::status::{Reason, Status};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Context, Item, Method, Script, Settings, Writer};
use crate::drivers::{Answer, collection_of};
use crate::protocol::json;

/// How many refused items a failure's `causes` name. Its `items` have them all.
const MOST_CAUSES: usize = 100;

struct Submitted {
    items: Vec<SubmittedItem>,
    manager: String,
    validation: String,
    creates_namespaces: bool,
}

struct SubmittedItem {
    method: Method,
    if_exists: bool,
    head: Head,
    object: Bytes,
}

/// The parts of an object that say where it goes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    metadata: HeadMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeadMetadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    owner_references: Option<Vec<OwnerHead>>,
}

#[derive(Deserialize)]
struct OwnerHead {
    uid: Option<String>,
}

pub(crate) async fn submit(
    mut context: Context,
    query: &Query,
    mut request: Request,
) -> Result<Response, Status> {
    let body = json::peek(&mut request).await?;
    let (message, items) = parse(&body).await?;
    if !message.is_empty() {
        context.label.message = message;
    }
    let user_agent = request
        .headers()
        .get(http::header::USER_AGENT)
        .and_then(|agent| agent.to_str().ok())
        .unwrap_or_default();
    let manager = WriteOptions::parse(Verb::Create, false, query, user_agent)?.manager;
    let script = Submitted {
        items,
        manager: if manager.is_empty() { "unknown" } else { manager }.to_owned(),
        validation: query.text("fieldValidation").to_owned(),
        creates_namespaces: query.flag("createNamespaces"),
    };
    let executed = context.execute(Arc::new(script)).await?;
    let failure = failure_of(&executed.result.items);
    executed.respond(&context, failure)
}

/// The changeset's message and its items.
async fn parse(body: &Bytes) -> Result<(String, Vec<SubmittedItem>), Status> {
    #[derive(Deserialize)]
    struct Counted {
        items: Vec<IgnoredAny>,
    }
    let unreadable = |error| Status::bad_request(format!("the body is not a changeset in JSON: {error}"));
    json::before_parsing(body).await?;
    let count = serde_json::from_slice::<Counted>(body).map_err(unreadable)?.items.len();
    if count > MAX_CHANGESET_ITEMS {
        let message =
            format!("a changeset may have {MAX_CHANGESET_ITEMS} items, and this one has {count}: split it");
        return Err(Status::new(Reason::RequestEntityTooLarge, message));
    }
    let changeset: bcs_model::gateway::Changeset = serde_json::from_slice(body).map_err(unreadable)?;
    check_message(&changeset.message)?;

    let mut items = Vec::with_capacity(count);
    for (index, item) in changeset.items.into_iter().enumerate() {
        bcs_limits::pace().await.map_err(too_busy)?;
        let object = Bytes::from(String::from(Box::<str>::from(item.object)));
        if object.len() > MAX_BODY_BYTES {
            return Err(Status::new(
                Reason::RequestEntityTooLarge,
                format!("items[{index}] is too large: limit is {MAX_BODY_BYTES}"),
            ));
        }
        let refuse = |why: String| Status::bad_request(format!("items[{index}].object {why}"));
        let head: Head =
            serde_json::from_slice(&object).map_err(|error| refuse(format!("cannot be read: {error}")))?;
        if item.operation != ItemOperation::Create && head.metadata.name.as_deref().is_none_or(str::is_empty)
        {
            return Err(refuse("has no metadata.name".into()));
        }
        let method = match item.operation {
            ItemOperation::Create => Method::Create,
            ItemOperation::Apply => Method::Apply { force: item.force },
            ItemOperation::Update => Method::Update,
            ItemOperation::Patch => Method::MergePatch,
            ItemOperation::Delete => Method::Delete,
        };
        items.push(SubmittedItem { method, if_exists: item.if_exists, head, object });
    }
    Ok((changeset.message, items))
}

/// The first refusal, with a cause for each.
fn failure_of(items: &[ItemResult]) -> Option<Status> {
    let refusals = Vec::from_iter(
        items.iter().enumerate().filter_map(|(index, item)| Some((index, item, item.refusal()?))),
    );
    let (index, item, first) = refusals.first()?;
    let mut message = format!("items[{index}], {}: {first}", item.identity());
    if refusals.len() > 1 {
        message += &format!("; {} more items are refused", refusals.len() - 1);
    }
    let mut failure = Status { code: first.code, ..Status::new(first.reason, message) };
    for (index, _, refusal) in refusals.iter().take(MOST_CAUSES) {
        failure =
            failure.because(json!(refusal.reason).str_at(&[]), &format!("items[{index}]"), &refusal.message);
    }
    Some(match first.pause() {
        Some(pause) => failure.retry_after(pause.as_secs().try_into().unwrap_or(1)),
        None => failure,
    })
}

/// What has become of an item that is not refused.
enum Turn {
    Taken,
    /// It needs an item that has failed, and stays unchecked.
    Skipped,
}

/// What one run has found out about its objects.
#[derive(Default)]
struct Progress {
    /// The objects whose items were refused or not checked.
    failed: HashSet<Identity>,
    /// The groups of the definitions among them.
    failed_groups: HashSet<String>,
    deleted: HashSet<Identity>,
}

impl Script for Submitted {
    fn run<'a>(&'a self, writer: &'a Writer<'a>) -> Answer<'a, Vec<Item>> {
        Box::pin(async move {
            let mut results = Vec::from_iter(self.items.iter().map(SubmittedItem::untried));
            let mut order = Vec::from_iter(0..self.items.len());
            if !writer.is_atomic() {
                let is_delete = |index: &usize| self.items[*index].method == Method::Delete;
                order.sort_by_key(|index| {
                    (
                        is_delete(index),
                        is_delete(index) && results[*index].result.identity().is_definition_or_namespace(),
                    )
                });
            }

            let mut progress = Progress::default();
            let mut refusals = self.writes_after_deletes(writer, &mut results, &mut progress).await?;
            for index in order {
                if writer.has_stopped() {
                    break;
                }
                let item = &mut results[index];
                let outcome = match refusals[index].take() {
                    Some(refusal) => Err(refusal),
                    None => self.write(writer, &self.items[index], item, &progress).await,
                };
                let has_failed = !matches!(outcome, Ok(Turn::Taken));
                if let Err(refusal) = outcome {
                    writer.note_refusal(&refusal);
                    item.refuse(refusal);
                }
                if has_failed {
                    let identity = item.result.identity();
                    if identity.is_definition()
                        && let Some((_, group)) = identity.name.split_once('.')
                    {
                        progress.failed_groups.insert(group.to_owned());
                    }
                    progress.failed.insert(identity);
                }
            }
            Ok(results)
        })
    }
}

impl Submitted {
    /// Refuses each write to an object that an earlier item deletes. Watchers would see one object turn into another.
    async fn writes_after_deletes(
        &self,
        writer: &Writer<'_>,
        results: &mut [Item],
        progress: &mut Progress,
    ) -> Result<Vec<Option<Status>>, Status> {
        let mut refusals = Vec::with_capacity(results.len());
        for (submitted, Item { result, .. }) in self.items.iter().zip(results) {
            let mut refusal = None;
            if submitted.method == Method::Delete || !progress.deleted.is_empty() {
                let kind = writer.kind(&result.api_version, &result.kind, true).await?;
                let mut identity = result.identity();
                identity.namespace = kind
                    .and_then(|kind| collection_of(&kind, Some(submitted.namespace())).namespace)
                    .unwrap_or_default();
                if submitted.method == Method::Delete {
                    progress.deleted.insert(identity);
                } else if progress.deleted.contains(&identity) {
                    refusal = Some(Status::bad_request(
                        "an earlier item deletes this object: write it in the next changeset",
                    ));
                }
            }
            refusals.push(refusal);
        }
        Ok(refusals)
    }

    async fn write(
        &self,
        writer: &Writer<'_>,
        submitted: &SubmittedItem,
        item: &mut Item,
        progress: &Progress,
    ) -> Result<Turn, Status> {
        let SubmittedItem { method, if_exists, head, .. } = submitted;
        let deletes = *method == Method::Delete;
        let result = &mut item.result;
        let Some(kind) = writer.kind(&head.api_version, &head.kind, deletes).await? else {
            if deletes && *if_exists {
                result.outcome = ItemOutcome::Absent;
                return Ok(Turn::Taken);
            }
            if !progress.failed_groups.contains(&result.identity().group) {
                let refusal = Status::new(
                    Reason::NotFound,
                    format!("the cluster has no kind {:?} in {}", head.kind, head.api_version),
                );
                return Err(refusal.because("UnknownKind", "kind", &head.kind));
            }
            return Ok(Turn::Skipped);
        };
        let target =
            Target { name: Some(result.name.clone()), ..collection_of(&kind, Some(submitted.namespace())) };
        result.namespace = target.namespace.clone().unwrap_or_default();
        writer.authorise(*method, &target).await?;
        let namespace = Identity {
            group: String::new(),
            kind: "Namespace".into(),
            namespace: String::new(),
            name: result.namespace.clone(),
        };
        let body = if deletes {
            Some(submitted.delete_options())
        } else {
            with_owners(writer, submitted, &target, progress).await?
        };
        let Some(body) = body else { return Ok(Turn::Skipped) };

        let before = if *method == Method::Create { None } else { writer.peek(&target).await? };
        let has_lost_namespace = progress.failed.contains(&namespace);
        let creates_namespace = self.creates_namespaces
            && !has_lost_namespace
            && matches!(method, Method::Create | Method::Apply { .. });
        let settings = Settings { manager: &self.manager, validation: &self.validation, creates_namespace };
        match writer.write(*method, &target, body, settings, before.as_ref()).await {
            Err(refusal) if deletes && *if_exists && refusal.code == 404 => {
                result.outcome = ItemOutcome::Absent
            }
            Err(refusal) if has_lost_namespace && refusal.code == 404 => return Ok(Turn::Skipped),
            written => writer.report(result, &target, before.as_ref(), written?).await?,
        }
        // A deletion that had begun already changes nothing, and still is not finished.
        if deletes && result.outcome == ItemOutcome::Unchanged {
            result.outcome = ItemOutcome::Terminating;
        }
        item.target = Some(Target { name: Some(result.name.clone()), ..target });
        Ok(Turn::Taken)
    }
}

impl SubmittedItem {
    fn untried(&self) -> Item {
        let Head { api_version, kind, metadata } = &self.head;
        let result = ItemResult {
            api_version: api_version.clone(),
            kind: kind.clone(),
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            ..ItemResult::default()
        };
        Item { target: None, result }
    }

    fn namespace(&self) -> &str {
        self.head.metadata.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default")
    }

    fn delete_options(&self) -> Bytes {
        let HeadMetadata { uid, resource_version, .. } = &self.head.metadata;
        let preconditions = json!({"uid": uid, "resourceVersion": resource_version});
        json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background", "preconditions": preconditions}).to_string().into()
    }
}

/// The item's object, with a uid in each reference to an owner. `None` if an owner's own item has failed.
async fn with_owners(
    writer: &Writer<'_>,
    submitted: &SubmittedItem,
    target: &Target,
    progress: &Progress,
) -> Result<Option<Bytes>, Status> {
    let mut owners = submitted.head.metadata.owner_references.iter().flatten();
    if owners.all(|owner| owner.uid.as_deref().is_some_and(|uid| !uid.is_empty())) {
        return Ok(Some(submitted.object.clone()));
    }
    json::before_parsing(&submitted.object).await?;
    let mut object =
        codec::json(&submitted.object).map_err(|error| Status::bad_request(error.to_string()))?.value;
    let mut references = object.items_at(OWNERS).to_vec();
    for reference in references.iter_mut().filter(|reference| reference.str_at(&["uid"]).is_empty()) {
        let owner = Identity::of_owner(reference);
        if progress.failed.contains(&owner)
            || progress.failed.contains(&owner.clone().in_namespace(submitted.namespace()))
        {
            return Ok(None);
        }
        let missing = || {
            Status::new(
                Reason::Invalid,
                format!("its owner {owner} is neither an earlier item nor an object that you may read"),
            )
        };
        let kind =
            writer.kind(reference.str_at(&["apiVersion"]), &owner.kind, true).await?.ok_or_else(missing)?;
        let place =
            Target { name: Some(owner.name.clone()), ..collection_of(&kind, target.namespace.as_deref()) };
        let mut uid = writer.uid_of_written(&place);
        if uid.is_none() && !owner.name.is_empty() && writer.may("get", &place).await? {
            uid = writer.peek(&place).await?.map(|found| found.uid().to_owned());
        }
        reference.set_at(&["uid"], uid.ok_or_else(missing)?);
    }
    object.set_at(OWNERS, references);
    Ok(Some(object.to_string().into()))
}
