//! An object's versions in outline, and where among them its deletion began.

use bcs_mesos::Archive;
use bcs_model::json::ValueExt;
use bcs_model::object::system::is_system_object;
use bcs_model::object::{Identity, OWNERS};
use bcs_model::status::Status;
use bcs_store::{Operation, Version};
use jiff::Timestamp;
use serde_json::Value;

/// As much of a version as planning needs. Its object is read again when it is written.
#[derive(Clone)]
pub(super) struct Outline {
    pub(super) version: Version,
    pub(super) identity: Identity,
    pub(super) uid: String,
    /// The uids of its owners.
    pub(super) owners: Vec<String>,
    /// Its `deletionTimestamp`.
    pub(super) deleted_at: Option<Timestamp>,
    /// Whether the cluster makes such an object by itself.
    pub(super) is_system: bool,
}

/// The versions of all the objects that have had one name, oldest first.
pub(super) struct Lifeline(pub(super) Vec<Outline>);

/// One object's deletion, as far as the history has it.
#[derive(Clone)]
pub(super) struct Deletion {
    /// The last version before it began. If the object went at once or the history lacks that version, this is `began`.
    pub(super) intact: Outline,
    /// The first version that is part of it.
    pub(super) began: Outline,
    /// The version that created the next object of this name.
    pub(super) successor: Option<Version>,
    /// The version that created the present object of this name, if that is a later one.
    pub(super) came_back: Option<Version>,
}

impl Outline {
    pub(super) fn of(version: Version, object: &Value) -> Self {
        Self {
            version,
            identity: Identity::of(object),
            uid: object.uid().to_owned(),
            owners: object.items_at(OWNERS).iter().map(|owner| owner.str_at(&["uid"]).to_owned()).collect(),
            deleted_at: object.str_at(&["metadata", "deletionTimestamp"]).parse().ok(),
            is_system: is_system_object(object, Timestamp::now()),
        }
    }

    /// The outlines of those of these versions that the history still has.
    pub(super) async fn read_all(archive: &Archive, versions: Vec<Version>) -> Result<Vec<Self>, Status> {
        let mut outlines = Vec::with_capacity(versions.len());
        let mut objects = archive.read(versions);
        while let Some((version, object)) = objects.next().await? {
            outlines.push(Self::of(version, &object));
        }
        Ok(outlines)
    }

    /// Whether its object exists, and its deletion has not begun.
    pub(super) fn is_intact(&self) -> bool {
        self.version.operation != Operation::Delete && self.deleted_at.is_none()
    }

    /// Whether this removal shows the object as it was before its deletion, so that its lifeline need not be read. For a
    /// definition or a namespace the lifeline is always needed, because it tells when the name was taken again.
    pub(super) fn went_at_once(&self) -> bool {
        self.deleted_at.is_none() && !self.identity.is_definition_or_namespace()
    }
}

impl Deletion {
    /// The deletion that consists of this one removal.
    pub(super) fn at_once(removed: &Outline) -> Self {
        Self { intact: removed.clone(), began: removed.clone(), successor: None, came_back: None }
    }
}

impl Lifeline {
    /// The lifeline that a version is part of.
    pub(super) async fn of(archive: &Archive, version: &Version) -> Result<Self, Status> {
        Ok(Self(Outline::read_all(archive, archive.siblings_of(version).await?).await?))
    }

    /// The deletion of the object with this uid, if that has begun.
    pub(super) fn deletion_of(&self, uid: &str) -> Option<Deletion> {
        let start = self.0.iter().position(|outline| outline.uid == uid && !outline.is_intact())?;
        let began = &self.0[start];
        let intact = self.0[..start].iter().rfind(|outline| outline.uid == uid).unwrap_or(began);
        let successor = self.0[start..].iter().find(|outline| outline.uid != uid);
        let present =
            self.0.last().filter(|last| last.uid != uid && last.version.operation != Operation::Delete);
        let came_back = present.and_then(|present| self.0.iter().find(|outline| outline.uid == present.uid));
        Some(Deletion {
            intact: intact.clone(),
            began: began.clone(),
            successor: successor.map(|outline| outline.version.clone()),
            came_back: came_back.map(|outline| outline.version.clone()),
        })
    }
}
