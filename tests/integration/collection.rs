//! Garbage collection and namespace deletion end in the right state through crashes and on several replicas.
//! The conformance cases show what that state is for each simple shape; these try tangled ones.

use std::collections::{BTreeMap, BTreeSet};

use axum::Router;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, HttpsServer, eventually};
use futures_util::future::join_all;
use serde_json::{Value, json};

const POLICIES: [&str; 3] = ["Background", "Foreground", "Orphan"];
const NAMESPACES: &str = "/api/v1/namespaces";

/// Each object's owners. Objects are ConfigMaps named by number.
type Owners = BTreeMap<usize, BTreeSet<usize>>;

fn maps(namespace: &str) -> String {
    format!("{NAMESPACES}/{namespace}/configmaps")
}

/// Makes a namespace that holds these objects. Every reference blocks its owner's deletion.
async fn build(cluster: &Api, namespace: &str, owners: &Owners) {
    cluster.post(NAMESPACES, &json!({"metadata": {"name": namespace}})).await.ok();
    let maps = maps(namespace);
    let create = async |id: &usize| {
        let map = cluster.post(&maps, &json!({"metadata": {"name": id.to_string()}})).await.ok();
        let reference = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "name": map.name(), "uid": map.uid(),
            "blockOwnerDeletion": true,
        });
        (*id, reference)
    };
    let references: BTreeMap<_, _> = join_all(owners.keys().map(create)).await.into_iter().collect();
    let link = async |(id, owners): (&usize, &BTreeSet<usize>)| {
        let owners: Value = owners.iter().map(|owner| references[owner].clone()).collect();
        cluster.merge(&format!("{maps}/{id}"), &json!({"metadata": {"ownerReferences": owners}})).await.ok();
    };
    join_all(owners.iter().map(link)).await;
}

async fn read(cluster: &Api, namespace: &str) -> Owners {
    let number = |name: &str| name.parse::<usize>().unwrap();
    let list = cluster.get(&maps(namespace)).await.ok();
    let entries = list.items_at(&["items"]).iter().map(|map| {
        let owners = map.items_at(&["metadata", "ownerReferences"]).iter();
        (number(map.name()), owners.map(|owner| number(owner.str_at(&["name"]))).collect())
    });
    entries.collect()
}

async fn becomes(cluster: &Api, namespace: &str, expected: &Owners) {
    let reached = async || (read(cluster, namespace).await == *expected).then_some(());
    eventually(&format!("{namespace} to hold {expected:?}"), reached).await;
}

async fn is_gone(cluster: &Api, path: &str) {
    let gone = async || (cluster.get(path).await.code == 404).then_some(());
    eventually(&format!("{path} to go"), gone).await;
}

/// An object may have been collected by the time that its own deletion arrives.
async fn delete(cluster: &Api, namespace: &str, id: usize, policy: &str) {
    let answer = cluster.delete(&format!("{}/{id}?propagationPolicy={policy}", maps(namespace))).await;
    assert!(matches!(answer.code, 200 | 404), "{}", answer.body);
}

/// What must be left: an object goes with its last owner, unless it is orphaned.
fn survivors(mut owners: Owners, deleted: &[usize], policy: &str) -> Owners {
    let mut going = deleted.to_vec();
    while let Some(gone) = going.pop() {
        owners.remove(&gone);
        for (id, remaining) in &mut owners {
            if remaining.remove(&gone) && remaining.is_empty() && policy != "Orphan" {
                going.push(*id);
            }
        }
    }
    owners
}

/// Mostly trees that hang from the first objects, with second owners and cycles thrown in.
fn tangle(random: &mut fastrand::Rng, size: usize) -> Owners {
    let mut owners_of = |id: usize| {
        let parent = (id >= 4).then(|| random.usize(..id));
        let any = (random.u8(..4) == 0).then(|| random.usize(..size));
        parent.into_iter().chain(any).collect()
    };
    (0..size).map(|id| (id, owners_of(id))).collect()
}

/// Each link takes a commit of its own to collect, so the work is long under way when a crash comes.
fn chain(length: usize) -> Owners {
    (0..length).map(|id| (id, id.checked_sub(1).into_iter().collect())).collect()
}

async fn resumes_after_a_crash(mut gateway: Gateway) {
    let cluster = gateway.add_mesos("a").await;
    let links = chain(100);
    for namespace in ["background", "foreground", "orphan", "doomed"] {
        build(&cluster, namespace, &links).await;
    }
    let doomed = format!("{NAMESPACES}/doomed");
    let held = format!("{}/7", maps("doomed"));
    cluster.merge(&held, &json!({"metadata": {"finalizers": ["example.com/held"]}})).await.ok();
    let deletions = ["Background", "Orphan"]
        .map(async |policy: &str| delete(&cluster, &policy.to_lowercase(), 0, policy).await);
    tokio::join!(join_all(deletions), async { cluster.delete(&doomed).await.ok() });
    // The longest job begins last, so that no slow answer to another gives it time to finish.
    delete(&cluster, "foreground", 0, "Foreground").await;
    gateway.kill();

    gateway.restart().await;
    let cluster = gateway.cluster("a");
    assert!(!read(&cluster, "foreground").await.is_empty(), "the crash interrupted nothing");
    for policy in POLICIES {
        becomes(&cluster, &policy.to_lowercase(), &survivors(links.clone(), &[0], policy)).await;
    }
    let only_held = async || read(&cluster, "doomed").await.into_keys().eq([7]).then_some(());
    eventually("the namespace to be emptied", only_held).await;
    assert_eq!(cluster.get(&doomed).await.ok()["status"]["phase"], "Terminating");
    cluster.merge(&held, &json!({"metadata": {"finalizers": null}})).await.ok();
    is_gone(&cluster, &doomed).await;
}

#[tokio::test]
async fn collection_resumes_after_a_crash_on_sqlite() {
    resumes_after_a_crash(Gateway::start().await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn collection_resumes_after_a_crash_on_postgres() {
    resumes_after_a_crash(Gateway::on_postgres().await).await;
}

#[tokio::test]
async fn a_cycle_goes_though_every_member_waits_for_the_next() {
    let gateway = Gateway::start().await;
    let cluster = gateway.cluster("local");
    let ring: Owners = (0..3).map(|id| (id, [(id + 1) % 3].into())).collect();
    build(&cluster, "ring", &ring).await;
    cluster.delete(&format!("{}?propagationPolicy=Foreground", maps("ring"))).await.ok();
    becomes(&cluster, "ring", &Owners::new()).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn replicas_collect_the_same_tangles_together_and_outlive_each_other() {
    let mut first = Gateway::on_postgres().await;
    let (second, third) = tokio::join!(first.replica(), first.replica());
    let replicas = [&first, &second, &third].map(|gateway| gateway.cluster("local"));
    let mut random = fastrand::Rng::with_seed(1);
    let mut trials = Vec::new();
    for (number, policy) in POLICIES.into_iter().cycle().take(9).enumerate() {
        let namespace = format!("tangle-{number}");
        let owners = tangle(&mut random, 30);
        build(&replicas[number / 3], &namespace, &owners).await;
        trials.push((namespace, owners, policy, [0, 1, random.usize(2..30)]));
    }

    let deletions = trials.iter().flat_map(|(namespace, _, policy, deleted)| {
        replicas.iter().zip(deleted).map(move |(replica, id)| delete(replica, namespace, *id, policy))
    });
    join_all(deletions).await;
    first.kill();
    for (namespace, owners, policy, deleted) in trials {
        becomes(&replicas[1], &namespace, &survivors(owners, &deleted, policy)).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn nothing_created_on_one_replica_outlives_a_namespace_deleted_on_another() {
    let first = Gateway::on_postgres().await;
    let second = first.replica().await;
    let deleter = first.cluster("local");
    let creator = second.cluster("local");
    let namespace = format!("{NAMESPACES}/busy");
    for _ in 0..3 {
        // The name is taken again at once, and the last round's sweeps must leave the new objects alone.
        build(&creator, "busy", &chain(20)).await;
        assert_eq!(read(&deleter, "busy").await, chain(20));
        let create_until_refused = async |writer: usize| {
            for id in (100 + writer..).step_by(8) {
                let answer =
                    creator.post(&maps("busy"), &json!({"metadata": {"name": id.to_string()}})).await;
                if answer.code != 201 {
                    return assert!(matches!(answer.code, 403 | 404), "{}", answer.body);
                }
            }
        };
        let creators = join_all((0..8).map(create_until_refused));
        tokio::join!(creators, async { deleter.delete(&namespace).await.ok() });
        is_gone(&creator, &namespace).await;
        assert_eq!(read(&deleter, "busy").await, Owners::new());
    }
}

#[tokio::test]
async fn garbage_behind_a_silent_webhook_holds_up_no_other() {
    let (asked, mut questions) = tokio::sync::mpsc::channel(1);
    let hang = async move || {
        _ = asked.try_send(());
        std::future::pending::<()>().await
    };
    let server = HttpsServer::start(Router::new().fallback(hang), &[]).await;
    let webhook = json!({
        "name": "silent.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 30, "objectSelector": {"matchLabels": {"guarded": "yes"}},
        "clientConfig": {"url": server.url, "caBundle": BASE64_STANDARD.encode(&server.ca)},
        "rules": [{"operations": ["DELETE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    });
    let gateway = Gateway::start().await;
    let cluster = gateway.cluster("local");
    let configurations = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    cluster.post(configurations, &json!({"metadata": {"name": "silent"}, "webhooks": [webhook]})).await.ok();
    let add_garbage = async |name: String, guarded: &str| {
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
        let metadata = json!({"name": name, "labels": {"guarded": guarded}, "ownerReferences": [owner]});
        cluster.post(&maps("default"), &json!({"metadata": metadata})).await.ok();
    };
    join_all((0..100).map(|number| add_garbage(number.to_string(), "yes"))).await;
    questions.recv().await.unwrap();

    add_garbage("other".into(), "no").await;
    is_gone(&cluster, &format!("{}/other", maps("default"))).await;
    assert!(!gateway.log().contains("background work failed"), "it waited for the webhook's timeout");
}

#[tokio::test]
async fn an_owner_that_outlives_its_foreground_deletion_still_loses_every_dependent() {
    let gateway = Gateway::start().await;
    let cluster = gateway.cluster("local");
    let maps = maps("default");
    let owner = json!({"metadata": {"name": "0", "finalizers": ["example.com/hold"]}});
    let owner = cluster.post(&maps, &owner).await.ok();
    // None of them blocks it, and they are more than the janitor reviews at once.
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "0", "uid": owner.uid()});
    let create = async |id: usize| {
        let metadata = json!({"name": id.to_string(), "ownerReferences": [reference]});
        cluster.post(&maps, &json!({"metadata": metadata})).await.ok();
    };
    join_all((1..400).map(create)).await;

    delete(&cluster, "default", 0, "Foreground").await;
    let is_released = async || {
        let owner = cluster.get(&format!("{maps}/0")).await.ok();
        (owner["metadata"]["finalizers"] == json!(["example.com/hold"])).then_some(())
    };
    eventually("the foreground deletion to end", is_released).await;
    assert_eq!(read(&cluster, "default").await, Owners::from([(0, BTreeSet::new())]));
}
