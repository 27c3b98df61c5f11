//! Who made a write, and the changeset that it belongs to.

use uuid::Uuid;

use crate::Revision;

/// The changeset of the entries that a history begins with. Nobody made those changes, so none can be undone.
pub const BASELINE: u64 = 0;

/// An odd number, and its inverse modulo 2⁶⁴. Multiplying by it makes the ids of neighbouring revisions look unalike, so
/// that a mistyped id does not name another change.
const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;
const UNSCRAMBLE: u64 = 0xf1de_83e1_9937_733d;

/// What the history says of a write besides its body.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Author {
    /// Who made it.
    pub user: String,
    /// Its changeset. With `None`, the write is a changeset of its own, whose id follows from its revision.
    pub changeset: Option<u64>,
    /// Why it was made.
    pub message: Option<String>,
    /// If the write records a change that was made elsewhere, the revision that it has there.
    pub origin: Option<Revision>,
}

impl Author {
    /// The author of lone writes.
    pub fn named(user: &str) -> Self {
        Self { user: user.to_owned(), ..Self::default() }
    }
}

/// The id of the changeset that consists of the lone write at a revision. It is stored nowhere, and must not change.
pub(crate) fn lone_changeset(cluster: Uuid, revision: Revision) -> u64 {
    revision.wrapping_mul(SCRAMBLE) ^ cluster.as_u64_pair().1
}

/// The revision of a lone write with this id. For any other id, it is one that no cluster reaches.
pub(crate) fn lone_revision(cluster: Uuid, changeset: u64) -> Revision {
    (changeset ^ cluster.as_u64_pair().1).wrapping_mul(UNSCRAMBLE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_write_is_found_by_its_id_in_its_own_cluster_alone() {
        let cluster = Uuid::from_u128(0x0123_4567_89ab_cdef_8123_4567_89ab_cdef);
        let other = Uuid::from_u128(0xfedc_ba98_7654_3210_bedc_ba98_7654_3210);
        for revision in [1, 2, 1 << 32, 1 << 51] {
            let id = lone_changeset(cluster, revision);
            assert_eq!(lone_revision(cluster, id), revision);
            assert!(lone_revision(other, id) > 1 << 53);
        }
    }
}
