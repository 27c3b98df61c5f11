//! `diff` and `copy` cover all that users made, and nothing that a cluster makes for itself.
