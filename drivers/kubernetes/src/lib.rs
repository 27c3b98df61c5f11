//! Forwards requests to a real Kubernetes API server.
