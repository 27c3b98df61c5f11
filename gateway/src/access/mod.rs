//! Who may do what. Nothing is allowed without a role, and a role means the same on every driver and route.
//!
//! There is one [`Authoriser`]. It gathers the rules that a caller holds and asks them about an action. Requests,
//! `kubectl auth can-i`, fleets and history all go through it.

mod authoriser;
mod for_admission;
mod listable;
mod past_rights;
mod refusal;
mod request;
mod roles;
mod since;

pub(crate) use self::authoriser::{Authoriser, Place};
pub(crate) use self::for_admission::RegisteredGrants;
pub(crate) use self::past_rights::{PastRights, Sight};
pub(crate) use self::request::{Destination, authorise, is_privileged, lists_own_namespaces};
pub(crate) use self::since::{PastAccess, check_revision, no_history, past_revision};
