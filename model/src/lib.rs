//! What a Kubernetes request means, with no I/O, no async and no clock.
