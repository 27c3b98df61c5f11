//! One custom-resource API over Kubernetes and Mesos-style clusters.
