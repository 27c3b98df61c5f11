//! What a write is given, and what it answers.

use std::sync::{Arc, LazyLock};

use bcs_model::gateway::ChangesetLabel;
use bcs_model::options::{DeleteOptions, WriteOptions};
use bcs_model::request::{Target, Verb};
use bcs_model::resource::Part;
use bcs_model::status::{AuditAnnotations, Status};
use bcs_model::user::{MASTERS, User};
use bcs_store::{Revision, Transaction};
use bytes::Bytes;
use serde_json::Value;

use super::input::Input;
use crate::catalog::Version;
use crate::kind::Kind;
use crate::open::LoadedCluster;

/// The user that the history and webhooks are told of for the server's own writes.
pub(crate) static SERVER: LazyLock<User> = LazyLock::new(|| User {
    name: bcs_model::user::API_SERVER.into(),
    groups: vec![MASTERS.into()],
    ..User::default()
});

/// A change that the server makes to a stored object. It may read more through the transaction.
pub(crate) type Edit<'a> = dyn Fn(&mut Value, &mut Transaction) -> Result<(), Status> + Sync + 'a;

/// What to do to the target.
#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    Create(&'a Input),
    Replace(&'a Input),
    Patch(&'a Input),
    /// Updates the object with a function. It is called again whenever the write is retried.
    Edit(&'a Edit<'a>),
    Delete(&'a DeleteOptions),
}

impl<'a> Operation<'a> {
    /// The request's body, if the operation has one.
    pub(super) fn input(self) -> Option<&'a Input> {
        match self {
            Self::Create(input) | Self::Replace(input) | Self::Patch(input) => Some(input),
            Self::Edit(_) | Self::Delete(_) => None,
        }
    }

    /// The verb that the target must take for this operation.
    pub(super) fn verb(self) -> Verb {
        match self {
            Self::Create(_) => Verb::Create,
            Self::Replace(_) | Self::Edit(_) => Verb::Update,
            Self::Patch(_) => Verb::Patch,
            Self::Delete(_) => Verb::Delete,
        }
    }
}

/// Who makes a write.
#[derive(Clone, Copy)]
pub(super) enum Author<'a> {
    /// The caller of a request.
    User(&'a User),
    /// The server, doing what kube-apiserver does itself. No webhook, policy or quota can refuse these writes.
    ApiServer,
    /// The server, doing what Kubernetes leaves to kube-controller-manager. Webhooks see these writes.
    Controller,
}

/// Who writes where, and with which options. [`Request::run`] makes the write.
pub(crate) struct Request<'a> {
    pub(crate) cluster: &'a LoadedCluster,
    pub target: &'a Target,
    pub(super) author: Author<'a>,
    pub(super) options: WriteOptions<'a>,
    changeset: Option<&'a ChangesetLabel>,
    /// Whether it is part of a plan. That is a dry run whose writes are staged all the same, for later ones to see.
    is_planned: bool,
}

impl<'a> Request<'a> {
    /// A write by a caller who has been authorised.
    pub(crate) fn new(
        cluster: &'a LoadedCluster,
        target: &'a Target,
        user: &'a User,
        options: WriteOptions<'a>,
    ) -> Self {
        Self { cluster, target, author: Author::User(user), options, changeset: None, is_planned: false }
    }

    /// A write that kube-apiserver would make itself. It is made at the kind's storage version.
    pub(crate) fn internal(cluster: &'a LoadedCluster, target: &'a Target) -> Self {
        let options = WriteOptions { manager: "kube-apiserver", ..WriteOptions::default() };
        Self { cluster, target, author: Author::ApiServer, options, changeset: None, is_planned: false }
    }

    /// A write that one of Kubernetes' controllers would make. It is made at the kind's storage version.
    pub(crate) fn controller(cluster: &'a LoadedCluster, target: &'a Target) -> Self {
        let options = WriteOptions { manager: "kube-controller-manager", ..WriteOptions::default() };
        Self { cluster, target, author: Author::Controller, options, changeset: None, is_planned: false }
    }

    /// The same write as part of a changeset.
    pub(crate) fn in_changeset(self, changeset: Option<&'a ChangesetLabel>) -> Self {
        Self { changeset, ..self }
    }

    /// The same write as part of a plan, in a transaction that will not be committed.
    pub(crate) fn planned(self) -> Self {
        Self { is_planned: true, options: WriteOptions { dry_run: true, ..self.options }, ..self }
    }

    /// Whether its outcome goes into the transaction.
    pub(super) fn is_staged(&self) -> bool {
        self.is_planned || !self.options.dry_run
    }

    /// Whom the history names for it.
    pub(super) fn history_author(&self) -> bcs_store::Author {
        author_in(self.user(), self.changeset)
    }

    pub(super) fn user(&self) -> &'a User {
        match self.author {
            Author::User(user) => user,
            Author::ApiServer | Author::Controller => &SERVER,
        }
    }

    /// Whether the server makes this write of its own accord.
    pub(super) fn is_by_server(&self) -> bool {
        !matches!(self.author, Author::User(_))
    }

    /// The version of the kind at which the object is read and written.
    pub(super) fn version(&self) -> Version<'a> {
        if self.is_by_server() { Version::Storage } else { Version::Served(&self.target.version) }
    }
}

pub(crate) fn author_in(user: &User, changeset: Option<&ChangesetLabel>) -> bcs_store::Author {
    bcs_store::Author {
        user: user.author().into_owned(),
        changeset: changeset.map(|label| label.id.0),
        message: changeset.map(|label| label.message.clone()).filter(|message| !message.is_empty()),
        origin: None,
    }
}

/// What a write did to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Created,
    /// The object still exists, changed or not.
    Kept,
    /// A delete removed it.
    Deleted,
    /// An update removed it, by taking away the last finalizer that its deletion was waiting for.
    Finalized,
    /// A binding or an eviction was carried out. The caller is told only that.
    CarriedOut,
}

/// The answer to a write.
pub(crate) struct Written {
    pub kind: Arc<Kind>,
    pub part: Part,
    pub key: Arc<str>,
    /// The object in its stored form.
    pub body: Bytes,
    /// Its `resourceVersion`. An object that only a dry run has created has none.
    pub revision: Option<Revision>,
    pub effect: Effect,
    pub warnings: Vec<String>,
    pub annotations: AuditAnnotations,
}
