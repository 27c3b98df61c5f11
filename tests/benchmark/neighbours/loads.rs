//! The list of loads. Each has a tenant, data that is stored beforehand, and requests.

use bcs_tests::Gateway;
use clap::ValueEnum;
use serde_json::json;

use super::garbage::{self, SilentWebhook};
use super::tenant::{Tenant, Turn};
use super::{blobs, fleet, history, large_objects, openapi, validation};
use crate::{objects, resume};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Load {
    /// Gets of the history of a 3 MB object with 20 versions
    History,
    /// 16 paged lists and an unlimited one, over 100 clusters of 500 objects of 10 KB
    Fleet,
    /// 100 creates of 3 MB at once
    LargeCreates,
    /// 600 watchers that do not read their objects of 3 MB
    StalledWatchers,
    /// The first create under a schema with 100 large patterns
    ManyPatterns,
    /// OpenAPI v2 of 150 definitions of 300 KB
    Openapi,
    /// A Table of 100 objects of 1 MB
    Table,
    /// A costly CEL rule, from 32 clients
    CostlyRule,
    /// A costly pattern, from 16 clients
    CostlyPattern,
    /// 8 clients that list the history of 50,000 deletions, and soon give up
    AbandonedHistory,
    /// Small patches to a 3 MB object, until the cluster's quota refuses them
    Quota,
    /// The deletion of a namespace with 50,000 objects
    Deletion,
    /// Garbage that a webhook never answers for
    SilentWebhook,
    /// 2,000 watches that resume 30,000 changes behind
    Resume,
}

impl Load {
    pub(super) fn name(self) -> String {
        self.to_possible_value().expect("no load is hidden").get_name().into()
    }

    /// Whether a second run needs a new cluster.
    pub(super) fn uses_up_its_data(self) -> bool {
        match self {
            Self::LargeCreates
            | Self::StalledWatchers
            | Self::Quota
            | Self::Deletion
            | Self::SilentWebhook => true,
            // Compaction may have dropped its changes by then.
            Self::Resume => true,
            _ => false,
        }
    }

    /// This comes before [`Self::store_data`], because a user cannot read the past from before their grant.
    pub(super) async fn add_tenant(self, gateway: &Gateway, name: &str) -> Tenant {
        let mut spec = json!({"driver": "mesos"});
        if self == Self::Quota {
            spec["quota"] = json!({"bytes": "200Mi"});
        }
        let role = match self {
            Self::Fleet => return fleet::add_tenant(gateway, name).await,
            Self::History | Self::Openapi | Self::Table | Self::AbandonedHistory | Self::Resume => "viewer",
            _ => "editor",
        };
        gateway.create("Cluster", name, spec).await.ok();
        let user = gateway.user_with_role(name, role, name).await;
        Tenant { load: self, name: name.into(), user, clusters: vec![name.into()] }
    }

    pub(super) async fn store_data(self, gateway: &Gateway, name: &str, webhook: &SilentWebhook) {
        let admin = &gateway.cluster(name);
        match self {
            Self::History => history::store_versions(admin).await,
            Self::Fleet => fleet::store_objects(gateway, name).await,
            Self::LargeCreates | Self::StalledWatchers => blobs::define(admin).await,
            Self::ManyPatterns => validation::define_many_patterns(admin).await,
            Self::Openapi => openapi::store_definitions(admin).await,
            Self::Table => large_objects::store_rows(admin).await,
            Self::CostlyRule => validation::define_costly_rule(admin).await,
            Self::CostlyPattern => validation::define_costly_pattern(admin).await,
            Self::AbandonedHistory => history::store_deletions(admin).await,
            Self::Quota => blobs::store(admin, 1, blobs::LARGE).await,
            Self::Deletion => garbage::fill_namespace(admin).await,
            Self::SilentWebhook => garbage::store_guarded_dependents(admin, webhook).await,
            Self::Resume => {
                objects::define_widgets(admin).await;
                objects::create_widgets(admin, 0..resume::WATCHES).await;
                resume::make_changes(admin).await;
            }
        }
    }

    /// Makes the requests, and says how they fared.
    pub(super) async fn run(self, turn: &Turn<'_>, webhook: &SilentWebhook) -> String {
        match self {
            Self::History => history::get_versions(turn).await,
            Self::Fleet => fleet::list(turn).await,
            Self::LargeCreates => large_objects::create_at_once(turn).await,
            Self::StalledWatchers => large_objects::stall_watchers(turn).await,
            Self::ManyPatterns => validation::create_under_many_patterns(turn).await,
            Self::Openapi => openapi::get(turn).await,
            Self::Table => large_objects::list_as_table(turn).await,
            Self::CostlyRule => validation::create_under_costly_rule(turn).await,
            Self::CostlyPattern => validation::create_under_costly_pattern(turn).await,
            Self::AbandonedHistory => history::list_and_give_up(turn).await,
            Self::Quota => large_objects::patch_until_refused(turn).await,
            Self::Deletion => garbage::delete_namespace(turn).await,
            Self::SilentWebhook => garbage::delete_guarded_dependents(turn, webhook).await,
            Self::Resume => resume::catch_up(turn.user, turn.refusals).await,
        }
    }
}
