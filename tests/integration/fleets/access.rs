//! Grants and limits.

use super::*;
use crate::open_streams::assert_refused;

async fn grant(gateway: &Gateway, name: &str, cluster: &str, namespaces: Option<&[&str]>) {
    let mut spec = json!({"user": "ann", "role": "viewer", "cluster": cluster});
    spec.put_at(&["namespaces"], namespaces.map(|names| json!(names)).as_ref());
    gateway.create("Grant", name, spec).await.ok();
}

#[tokio::test]
async fn a_caller_sees_what_their_grants_allow_until_one_is_revoked() {
    let gateway = Gateway::start().await;
    harbour(&gateway, "east", &["argo"]).await;
    harbour(&gateway, "hidden", &["secret"]).await;
    add_dead(&gateway, "hidden-dead").await;
    let west = harbour(&gateway, "west", &["other-team"]).await;
    let team_ships = "/apis/fleet.example.com/v1/namespaces/team/ships";
    west.post("/api/v1/namespaces", &json!({"metadata": {"name": "team"}})).await.ok();
    west.post(team_ships, &ship("bounty")).await.ok();

    let ann = gateway.user("ann", &[]).await;
    let all = ann.under("/fleets/all");
    all.get(ALL_SHIPS).await.expect(403);
    grant(&gateway, "east", "east", None).await;
    grant(&gateway, "west", "west", Some(&["team", "unused"])).await;
    ann.get(&format!("/fleets/typo{ALL_SHIPS}")).await.expect(403);
    assert_eq!(all.get("/members").await.ok(), json!({"clusters": ["east", "west"]}));

    let list = all.get(ALL_SHIPS).await;
    assert_eq!(
        (titles(&list.body), list.header("warning")),
        (vec!["east/argo".into(), "west/bounty".into()], vec![])
    );
    let in_default = all.get(SHIPS).await;
    assert_eq!(titles(&in_default.body), ["east/argo"]);
    assert!(matches!(&in_default.header("warning")[..], [only] if only.contains("west")));
    all.get(&format!("{SHIPS}/secret")).await.expect(403);
    all.get("/api/v1/secrets").await.expect(403);

    let mut watch = all.watch(&format!("{ALL_SHIPS}?resourceVersion={}", version(&list.body))).await;
    gateway.cluster("hidden").post(SHIPS, &ship("unseen")).await.ok();
    west.post(SHIPS, &ship("unseen")).await.ok();
    west.post(team_ships, &ship("seen")).await.ok();
    assert_eq!(summary(&watch.event().await), "ADDED west/seen");
    gateway.api.delete("/apis/gateway.bcs.io/v1/grants/west").await.ok();
    assert_expired(watch).await;

    // An administrator's version gives no more than one's own grants do.
    let theirs = gateway.api.under("/fleets/all").get(ALL_SHIPS).await.ok();
    assert_expired(all.watch(&format!("{ALL_SHIPS}?resourceVersion={}", version(&theirs))).await).await;

    let mut watch = all.watch(ALL_SHIPS).await;
    assert_eq!(summary(&watch.event().await), "ADDED east/argo");
    gateway.api.delete("/apis/gateway.bcs.io/v1/tokens/ann").await.ok();
    assert_refused(watch, 401, "revoked").await;
}

#[tokio::test]
async fn a_request_to_a_fleet_counts_once_against_the_limits() {
    let flags = ["--max-requests-per-user", "2", "--max-watches-per-user", "1"];
    let gateway = Gateway::builder().flags(&flags).start().await;
    for id in ["a", "b", "c"] {
        harbour(&gateway, id, &["argo"]).await;
    }
    let all = gateway.api.under("/fleets/all");
    assert_eq!(titles(&all.get(SHIPS).await.ok()).len(), 3);
    let mut watch = all.watch(SHIPS).await;
    for _ in 0..3 {
        watch.event().await;
    }
    gateway.cluster("c").delete(&format!("{SHIPS}/argo")).await.ok();
    assert_eq!(summary(&watch.event().await), "DELETED c/argo");
    all.get(&format!("{SHIPS}?watch=true")).await.expect(429);
}
