//! What `apply`, `create` and `update` leave of others' changes, beside kubectl.
