//! The API server of Mesos-style clusters.
