//! The table of built-in kinds. Each file beside this one describes a kind, or a few related ones.

mod admission_policy;
mod api_service;
mod apps;
mod autoscaler;
mod batch;
pub(crate) mod certificate;
pub(crate) mod classes;
mod conditions;
mod config;
mod device;
mod disruption;
mod endpoint_slice;
mod endpoints;
mod event;
mod flow_control;
mod ingress;
mod lease;
mod limit_range;
mod namespace;
mod network_policy;
mod node;
pub(crate) mod pod;
mod quota;
mod rbac;
mod replication;
pub(crate) mod resources;
pub(super) mod scale;
mod selector;
pub(super) mod service;
pub(crate) mod storage;
pub(crate) mod volume;
mod webhook;

use super::defaults::Defaults;
use super::kind::Kind;

/// Every kind that is stored. A group's preferred version comes first.
pub(super) const ALL: &[&Kind] = &[
    &config::CONFIG_MAP,
    &endpoints::ENDPOINTS,
    &event::CORE_EVENT,
    &limit_range::LIMIT_RANGE,
    &namespace::NAMESPACE,
    &node::NODE,
    &volume::claim::PERSISTENT_VOLUME_CLAIM,
    &volume::PERSISTENT_VOLUME,
    &pod::POD,
    &replication::POD_TEMPLATE,
    &replication::REPLICATION_CONTROLLER,
    &quota::RESOURCE_QUOTA,
    &config::SECRET,
    &config::SERVICE_ACCOUNT,
    &service::SERVICE,
    &api_service::API_SERVICE,
    &replication::CONTROLLER_REVISION,
    &apps::DAEMON_SET,
    &apps::DEPLOYMENT,
    &apps::REPLICA_SET,
    &apps::STATEFUL_SET,
    &event::EVENT,
    &autoscaler::V2,
    &autoscaler::V1,
    &batch::CRON_JOB,
    &batch::JOB,
    &certificate::CERTIFICATE_SIGNING_REQUEST,
    &classes::INGRESS_CLASS,
    &ingress::INGRESS,
    &service::addresses::IP_ADDRESS,
    &network_policy::NETWORK_POLICY,
    &service::addresses::SERVICE_CIDR,
    &disruption::POD_DISRUPTION_BUDGET,
    &rbac::CLUSTER_ROLE_BINDING,
    &rbac::CLUSTER_ROLE,
    &rbac::ROLE_BINDING,
    &rbac::ROLE,
    &storage::CSI_DRIVER,
    &storage::CSI_NODE,
    &storage::CSI_STORAGE_CAPACITY,
    &storage::STORAGE_CLASS,
    &storage::VOLUME_ATTACHMENT,
    &storage::VOLUME_ATTRIBUTES_CLASS,
    &webhook::MUTATING,
    &admission_policy::POLICY,
    &admission_policy::BINDING,
    &webhook::VALIDATING,
    &classes::PRIORITY_CLASS,
    &lease::LEASE,
    &classes::RUNTIME_CLASS,
    &endpoint_slice::ENDPOINT_SLICE,
    &device::DEVICE_CLASS,
    &device::RESOURCE_CLAIM,
    &device::RESOURCE_CLAIM_TEMPLATE,
    &device::RESOURCE_SLICE,
    &flow_control::FLOW_SCHEMA,
    &flow_control::PRIORITY_LEVEL,
];

/// The defaults of each file that has any.
pub(super) const DEFAULTS: &[Defaults] = &[
    admission_policy::DEFAULTS,
    api_service::DEFAULTS,
    apps::DEFAULTS,
    autoscaler::DEFAULTS,
    batch::DEFAULTS,
    classes::DEFAULTS,
    config::DEFAULTS,
    device::DEFAULTS,
    endpoint_slice::DEFAULTS,
    endpoints::DEFAULTS,
    flow_control::DEFAULTS,
    limit_range::DEFAULTS,
    namespace::DEFAULTS,
    network_policy::DEFAULTS,
    node::DEFAULTS,
    pod::DEFAULTS,
    rbac::DEFAULTS,
    replication::DEFAULTS,
    service::DEFAULTS,
    storage::DEFAULTS,
    volume::DEFAULTS,
    volume::claim::DEFAULTS,
    webhook::DEFAULTS,
];
