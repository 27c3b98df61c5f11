use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

/// Whose share some work counts against: one user's, in one cluster.
///
/// It holds keyed hashes of their names, which spares each request a copy of those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Party {
    pub(crate) user: u64,
    pub(crate) cluster: u64,
}

impl Party {
    /// The gateway itself, at work that belongs to no cluster.
    pub const GATEWAY: Self = Self { user: 0, cluster: 0 };

    /// A user in a cluster.
    pub fn new(user: impl Hash, cluster: &str) -> Self {
        Self { user: hash(user), cluster: hash(cluster) }
    }

    /// A cluster's background work. That of all clusters together gets the share of one user.
    pub fn background(cluster: &str) -> Self {
        Self { cluster: hash(cluster), ..Self::GATEWAY }
    }
}

fn hash(name: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(name)
}
