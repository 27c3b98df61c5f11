//! Fleets that hold more than the gateway keeps in memory for one request.

use super::stand_in::{KIB, Member, StandIn, register};
use super::*;

/// Follows the continue tokens. All pages must have the same version, and all but the last must be full.
async fn pages(fleet: &Api, query: &str, limit: usize, accept: &str) -> Vec<Value> {
    let mut pages: Vec<Value> = Vec::new();
    loop {
        let token = pages.last().map_or("", |page| page.str_at(&["metadata", "continue"]));
        let page =
            get_as(fleet, &format!("{SHIPS}?{query}&limit={limit}&continue={token}"), accept).await.ok();
        assert_eq!(version(&page), version(pages.first().unwrap_or(&page)));
        assert_eq!(page["metadata"]["missingClusters"], Value::Null);
        let count = page.items_at(&["items"]).len() + page.items_at(&["rows"]).len();
        let is_last = page.str_at(&["metadata", "continue"]).is_empty();
        pages.push(page);
        if is_last {
            return pages;
        }
        assert_eq!(count, limit);
    }
}

async fn paged_titles(fleet: &Api, query: &str, limit: usize) -> Vec<String> {
    pages(fleet, query, limit, "application/json").await.iter().flat_map(titles).collect()
}

fn titles_of(members: &[Member], step: usize) -> Vec<String> {
    members.iter().flat_map(|member| member.titles(step)).collect()
}

fn is_streamed(answer: &Answer) -> bool {
    !answer.bytes.ends_with(b"]}\n")
}

#[tokio::test]
async fn uneven_members_are_listed_in_order_with_any_limit_or_selector() {
    let gateway = Gateway::start().await;
    let counts = [3, 0, 620, 1, 8, 9, 140, 0, 0, 33, 2, 75];
    let members = register(&gateway, counts.map(|count| StandIn::of(count, 10))).await;
    let all = gateway.api.under("/fleets/all");
    for limit in [0, 12, 50, 500, 891, 1_000_000] {
        assert_eq!(paged_titles(&all, "", limit).await, titles_of(&members, 1), "in pages of {limit}");
        assert_eq!(paged_titles(&all, "labelSelector=a", limit).await, titles_of(&members, 3), "in {limit}s");
    }
}

#[tokio::test]
async fn large_objects_are_streamed_in_order_even_from_a_member_that_ignores_limits() {
    let gateway = Gateway::start().await;
    let uneven = [vec![10; 20], vec![3000 * KIB; 2], vec![10; 5]].concat();
    let stand_ins = [
        StandIn::of(12, 200 * KIB),
        StandIn { sizes: uneven, ..StandIn::default() },
        StandIn { ignores_limit: true, ..StandIn::of(15, 100 * KIB) },
        StandIn::of(1, 3000 * KIB),
        StandIn::of(30, 10),
    ];
    let members = register(&gateway, stand_ins).await;
    let all = gateway.api.under("/fleets/all");

    let whole = all.get(SHIPS).await;
    assert!(is_streamed(&whole));
    let sizes = whole.body.items_at(&["items"]).iter().map(|ship| ship.str_at(&["spec", "cargo"]).len());
    assert!(sizes.eq(members.iter().flat_map(|member| member.state.sizes.clone())));
    assert_eq!((titles(&whole.body), &whole.body["kind"]), (titles_of(&members, 1), &json!("ShipList")));
    assert_eq!(paged_titles(&all, "", 45).await, titles_of(&members, 1));
    assert_eq!(paged_titles(&all, "labelSelector=a", 0).await, titles_of(&members, 3));
}

#[tokio::test]
async fn a_streamed_list_of_mesos_style_members_can_be_watched_from() {
    let gateway = Gateway::start().await;
    let mut expected = Vec::new();
    for id in ["east", "west"] {
        let cluster = harbour(&gateway, id, &[]).await;
        for number in 0..6 {
            let mut ship = ship(&format!("s{number}"));
            ship["spec"]["cargo"] = "x".repeat(800 * KIB).into();
            expected.push(format!("{id}/{}", cluster.post(SHIPS, &ship).await.ok().name()));
        }
    }
    let all = gateway.api.under("/fleets/all");
    let whole = all.get(SHIPS).await;
    assert!(is_streamed(&whole));
    assert_eq!(titles(&whole.body), expected);
    assert_eq!(paged_titles(&all, "", 7).await, expected);
    gateway.client().run("list -t ships --fleet all -o json").await.ok();

    gateway.cluster("west").post(SHIPS, &ship("late")).await.ok();
    let mut watch = all.watch(&format!("{SHIPS}?resourceVersion={}", version(&whole.body))).await;
    assert_eq!(summary(&watch.event().await), "ADDED west/late");
}

#[tokio::test]
async fn a_streamed_table_has_the_columns_of_members_that_come_later() {
    let gateway = Gateway::start().await;
    let stand_ins = [
        StandIn { column: "cargo", ..StandIn::of(13, 1000 * KIB) },
        StandIn { column: "flag", ..StandIn::of(1, 10) },
    ];
    let members = register(&gateway, stand_ins).await;
    let all = gateway.api.under("/fleets/all");
    for limit in [0, 7] {
        let tables = pages(&all, "includeObject=Object", limit, TABLE).await;
        let rows = tables.iter().flat_map(|table| table.items_at(&["rows"]));
        assert_eq!(Vec::from_iter(rows.map(|row| title(&row["object"]))), titles_of(&members, 1));

        let last = tables.last().unwrap();
        let names = last.items_at(&["columnDefinitions"]).iter().map(|column| column["name"].clone());
        assert_eq!(Value::from_iter(names), json!(["Cluster", "Name", "cargo", "flag"]));
        let [.., before, after] = last.items_at(&["rows"]) else { panic!("too few rows") };
        assert_eq!(before["cells"], json!(["m00", "s0012", "cargo", null]));
        assert_eq!(after["cells"], json!(["m01", "s0000", null, "flag"]));
    }
}

#[tokio::test]
async fn a_page_asks_for_little_beyond_its_end() {
    let gateway = Gateway::start().await;
    let members = register(&gateway, (0..20).map(|_| StandIn::of(300, 10))).await;
    let all = gateway.api.under("/fleets/all");
    let first = all.get(&format!("{SHIPS}?limit=100")).await.ok();
    assert_eq!(titles(&first), members[0].titles(1)[..100]);
    // The first source is `local`, which has no ships.
    assert_eq!(members[0].take_limits(), [9, 91]);
    for member in &members[1..] {
        assert_eq!(member.take_limits(), [9]);
    }

    all.get(&format!("{SHIPS}?limit=100&continue={}", first.str_at(&["metadata", "continue"]))).await.ok();
    assert_eq!(Vec::from_iter(members.iter().flat_map(Member::take_limits)), [100]);
}

#[tokio::test]
async fn small_members_are_asked_once() {
    let gateway = Gateway::start().await;
    let members = register(&gateway, (0..12).map(|count| StandIn::of(3 * count, KIB))).await;
    for limit in [0, 500] {
        assert_eq!(paged_titles(&gateway.api.under("/fleets/all"), "", limit).await, titles_of(&members, 1));
        assert!(members.iter().all(|member| member.take_limits().len() == 1));
    }
}

#[tokio::test]
async fn a_member_that_fails_before_the_headers_is_left_out_whole() {
    let gateway = Gateway::start().await;
    let members = register(&gateway, [StandIn::of(600, 10).failing_from(1), StandIn::of(2, 10)]).await;
    let all = gateway.api.under("/fleets/all");
    let list = all.get(SHIPS).await.ok();
    assert_eq!(
        (titles(&list), &list["metadata"]["missingClusters"]),
        (members[1].titles(1), &json!(["m00"]))
    );

    *members[1].state.fails_from.lock().unwrap() = Some(0);
    all.get(SHIPS).await.expect(503);
}

#[tokio::test]
async fn a_member_that_fails_after_the_headers_breaks_the_list_off() {
    let gateway = Gateway::start().await;
    let stand_ins = [StandIn::of(12, 1000 * KIB).failing_from(8), StandIn::of(1, 10).failing_from(0)];
    let members = register(&gateway, stand_ins).await;
    let all = gateway.api.under("/fleets/all");
    let response = all.request("GET", SHIPS).send().await.unwrap();
    assert_eq!(response.status(), 200);
    assert!(response.bytes().await.is_err());

    // A failure that is known in time is only a warning.
    *members[0].state.fails_from.lock().unwrap() = None;
    let list = all.get(SHIPS).await;
    assert!(is_streamed(&list) && list.header("warning")[0].contains("m01"));
    assert_eq!(titles(&list.body), members[0].titles(1));
    assert_eq!(list.body["metadata"]["missingClusters"], json!(["m01"]));
}

#[tokio::test]
async fn a_watch_adds_a_large_member_in_pages_and_goes_on_after_a_failure() {
    let gateway = Gateway::start().await;
    let members = register(&gateway, [StandIn::of(60, 40 * KIB).failing_from(20)]).await;
    let all = gateway.api.under("/fleets/all");
    let mut watch = all.watch(SHIPS).await;
    let mut events = vec![watch.event().await];
    let member = &members[0];
    until("a page to be asked for again", async || member.state.limits.lock().unwrap().len() > 6).await;
    *member.state.fails_from.lock().unwrap() = None;
    while events.len() < 60 {
        events.push(watch.event().await);
    }
    assert_eq!(Vec::from_iter(events.iter().map(|event| title(&event["object"]))), member.titles(1));
    assert!(!member.take_limits().contains(&0));

    // Only the last of the events has a version to resume from.
    assert_eq!(version(&events[59]["object"]), version(&all.get(SHIPS).await.ok()));
    assert_expired(all.watch(&format!("{SHIPS}?resourceVersion={}", version(&events[58]["object"]))).await)
        .await;
}
