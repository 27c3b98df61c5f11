//! Who is calling.

/// An authenticated caller.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    /// The name that grants, audit records and history use.
    pub name: String,
    /// The groups that the caller's credential vouches for.
    pub groups: Vec<String>,
}
