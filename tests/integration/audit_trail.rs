//! The audit log misses no change, and no run of refusals displaces one.
