//! Fair shares of what is scarce, so that no user and no cluster can starve another.
//!
//! A [`Limit`] hands out one resource, with a queue for each [`Party`]. Each request and each janitor runs as a *job*
//! under an [`Account`], which names its party. Code in a job asks for what it is about to spend:
//!
//! | Before it | It calls |
//! |---|---|
//! | Computes for long | [`step_aside`], or [`pace`] in a loop |
//! | Does work that is seldom long, and cannot tell when | [`Probation::run`] |
//! | Does one of very many short things, such as sending a piece | [`Account::worker_turn`] |
//! | Holds many bytes that pass through the gateway | [`reserve_transit`] or [`take_transit`] |
//! | Parses or rewrites a large object | [`reserve_working`] |
//! | Uses another resource, such as a database connection | [`acquire`] |
//!
//! A job must take them in this order: transit, working memory, and then the others. It must not wait for memory of a
//! sort that it already holds. Either could leave all of a party's jobs waiting for each other.
//!
//! A response waits for [`Capacity::unsent`] and a worker's turn only between two of its pieces, when the job that
//! makes them is not waiting for anything. Those waits have no end, so no lock or turn may be held across them.
//!
//! Outside a job these functions limit nothing but [`acquire`]'s resource.

mod capacity;
mod held;
mod job;
mod limit;
pub mod memory;
mod party;
mod probation;

pub use capacity::{Capacity, CloseOnDrop};
pub use held::holding;
pub use job::{
    Account, acquire, aside, charge_to, pace, reserve_transit, reserve_working, step_aside, stop_refusing,
    take_transit,
};
pub use limit::{Busy, Limit, Permit, Resource, Usage};
pub use party::Party;
pub use probation::Probation;
