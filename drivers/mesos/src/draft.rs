//! Many writes in one transaction, for a caller who decides on each from the answers to those before it.

use std::sync::Arc;

use bcs_model::gateway::ChangesetLabel;
use bcs_model::json::ValueExt;
use bcs_model::options::{DeleteOptions, ReadAt, WriteOptions};
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{AuditAnnotations, Qualified, Status};
use bcs_model::user::User;
use bcs_store::{Class, Entry, Error, Keep, Revision, Transaction};
use bytes::Bytes;
use serde_json::Value;

use crate::catalog::{DefinitionCache, Version};
use crate::open::InUse;
use crate::write::{
    Committed, Edit, Effect, Input, Operation, Request, Staged, Staging, Written, author_in, quota_refusal,
    settle_names,
};
use crate::{cost, failure, key, seed, stored};

/// Writes that nobody else sees until [`Draft::commit`], from [`crate::Cluster::draft`]. Dropping it drops them.
///
/// Each write is admitted as if it were sent alone, and sees the earlier ones. The `resourceVersion`s in its answers
/// are valid within the draft only.
pub struct Draft {
    cluster: InUse,
    /// `None` once a write has been given up halfway.
    transaction: Option<Transaction>,
    definitions: Arc<DefinitionCache>,
    is_plan: bool,
    /// Whether the cluster has got default objects that the draft does not see.
    is_stale: bool,
}

/// The answer to one write of a draft.
pub struct Drafted {
    /// The object after the write or, if that removed it, as it last was.
    pub object: Value,
    /// Whether the write made the object.
    pub is_new: bool,
    /// Its warnings.
    pub warnings: Vec<String>,
    /// What admission has noted for the audit log.
    pub annotations: AuditAnnotations,
}

/// The revisions that a draft's commit has given to its objects.
pub struct Revisions(Option<Committed>);

impl Revisions {
    /// `None` for an object that was not written.
    pub fn of(&self, target: &Target) -> Option<Revision> {
        self.0.as_ref()?.revision_of(&key::of_target(target))
    }
}

impl Draft {
    pub(crate) async fn begin(
        cluster: InUse,
        user: &User,
        label: &ChangesetLabel,
        is_plan: bool,
    ) -> Result<Self, Status> {
        let mut transaction = Transaction::new(cluster.snapshot(ReadAt::Latest).await?, "");
        transaction.set_author(author_in(user, Some(label)));
        transaction.make_indivisible();
        Ok(Self {
            cluster,
            transaction: Some(transaction),
            definitions: Arc::default(),
            is_plan,
            is_stale: false,
        })
    }

    /// Whether the caller must begin again before they trust a refusal.
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// Reads an object. The commit depends on what it finds.
    pub async fn get(&mut self, target: &Target) -> Result<Value, Status> {
        self.is_stale |= seed::create_for(&self.cluster, target).await?;
        let transaction = self.transaction.as_mut().ok_or_else(given_up)?;
        let version = Version::Served(&target.version);
        let kind =
            self.cluster.catalog.resolve_for_write(transaction, &self.definitions, target, version).await?;
        kind.part(target)?;
        let name = target.name.as_deref().unwrap_or_default();
        let entry = transaction.get(&key::under(&kind.prefix, target.namespace.as_deref(), name));
        let entry = entry.ok_or_else(|| Status::not_found(kind.info().plural(), name))?;
        cost::before_parsing(&entry.body).await?;
        kind.read(&entry).await
    }

    /// Stages a write that has been authorised. One that is refused, or is a dry run, stages nothing.
    pub async fn write(
        &mut self,
        api: &ApiRequest,
        user: &User,
        media_type: String,
        bytes: Bytes,
    ) -> Result<Drafted, Status> {
        let target = api.target.as_ref().ok_or_else(Status::no_such_path)?;
        self.is_stale |= seed::create_for(&self.cluster, target).await?;
        let input = Input { media_type, bytes };
        let mut deletion;
        let (operation, options) = if api.verb == Verb::Delete {
            deletion = DeleteOptions::parse(Some(&input.object(true)?.value), &api.query)?;
            let options = WriteOptions { dry_run: deletion.dry_run, ..WriteOptions::default() };
            deletion.dry_run |= self.is_plan;
            (Operation::Delete(&deletion), options)
        } else {
            let operation = match api.verb {
                Verb::Create => Operation::Create(&input),
                Verb::Update => Operation::Replace(&input),
                Verb::Patch => Operation::Patch(&input),
                _ => return Err(failure::method_not_allowed()),
            };
            (operation, WriteOptions::parse(api.verb, input.is_apply(), &api.query, "")?)
        };

        let cluster = self.cluster.clone();
        let mut request = Request::new(&cluster, target, user, options);
        if self.is_plan && !options.dry_run {
            request = request.planned();
        }
        let Written { kind, key, body, effect, warnings, annotations, .. } =
            self.stage(&request, operation).await?;

        // The answer is the staged object, with the version that the next write must name.
        let mut staged = None;
        if !options.dry_run {
            self.establish(&key).await?;
            staged = self.staged(&key);
        }
        cost::before_parsing(&body).await?;
        let object = match staged {
            Some(entry) => kind.read(&entry).await?,
            None => {
                let mut object = kind.to_served(stored::decode_body(&body)?).await?;
                if let Some(entry) = self.staged(&key) {
                    object.set_at(&["metadata", "resourceVersion"], entry.revision.to_string());
                }
                object
            }
        };
        Ok(Drafted { object, is_new: effect == Effect::Created, warnings, annotations })
    }

    /// Puts an object of another cluster into a plan as it is, so that writes can be tried out against it.
    pub async fn assume(&mut self, resource: Qualified<'_>, object: &Value) -> Result<(), Status> {
        if !self.is_plan {
            return Err(failure::internal("only a plan may hold objects that have not been admitted"));
        }
        let key = key::of_value(resource, object);
        let transaction = self.transaction.as_mut().ok_or_else(given_up)?;
        transaction.put(&key, stored::encode(object)?, Class { encrypted: false, keep: Keep::Version });
        transaction.savepoint();
        self.establish(&key).await
    }

    /// Commits all that is staged. A plan only asks whether the quota has room for it.
    ///
    /// `None` means that something which the draft read has changed, and that nothing was written.
    pub async fn commit(self) -> Result<Option<Revisions>, Status> {
        let transaction = self.transaction.ok_or_else(given_up)?;
        if self.is_stale {
            return Ok(None);
        }
        let outcome = if self.is_plan {
            self.cluster.view.commit(transaction.only_claim()).await.map(|_| None)
        } else {
            Staging::with(&self.cluster, transaction).commit().await.map(Some)
        };
        match outcome {
            Ok(committed) => Ok(Some(Revisions(committed))),
            Err(Error::Conflict) => Ok(None),
            Err(Error::OverQuota(excess)) => {
                Err(quota_refusal(Qualified { group: "", name: "the changeset" }, "", excess))
            }
            Err(error) => Err(failure::from_store(error)),
        }
    }

    async fn stage(&mut self, request: &Request<'_>, operation: Operation<'_>) -> Result<Written, Status> {
        let transaction = self.transaction.take().ok_or_else(given_up)?;
        let mut staging = Staging::resume(request.cluster, transaction, self.definitions.clone());
        let staged = staging.stage(request, operation).await;
        self.transaction = Some(staging.suspend());
        staged.map(|Staged(written)| written)
    }

    fn staged(&self, key: &str) -> Option<Arc<Entry>> {
        self.transaction.as_ref()?.snapshot().get(key).cloned()
    }

    /// If the key is a definition's, accepts its names, so that the next write finds its kind.
    async fn establish(&mut self, key: &str) -> Result<(), Status> {
        let Some(parsed) = key::Key::parse(key) else { return Ok(()) };
        if !key.starts_with(key::DEFINITIONS) || self.staged(key).is_none() {
            return Ok(());
        }
        let cluster = self.cluster.clone();
        let definitions = self.definitions.clone();
        let settle: &Edit =
            &|definition, transaction| settle_names(&cluster, &definitions, definition, transaction);
        let target = Target { subresource: Some("status".into()), ..parsed.target() };
        self.stage(&Request::internal(&cluster, &target), Operation::Edit(settle)).await.map(drop)
    }
}

fn given_up() -> Status {
    failure::internal("a draft was used after one of its writes was given up")
}
