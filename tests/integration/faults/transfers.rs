//! Changesets under faults: they move amounts between accounts, so every list must show the same total.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, eventually, setting, until};
use fastrand::Rng;
use futures_util::future::join_all;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::rig::{Fault, Layout, REPLICAS, Rig};
use super::schedule;

const ACCOUNTS: &str = "/api/v1/namespaces/default/configmaps";
const RECEIPTS: &str = "/api/v1/namespaces/kube-public/configmaps";
const SELECTOR: (&str, &str) = ("labelSelector", "bank");
const COUNT: usize = 12;
const OPENING: i64 = 1000;

#[derive(Clone, Copy, Debug)]
enum Way {
    Latest,
    Cached,
    Paged,
    /// At a revision just before the latest, which is often inside a changeset.
    Exact,
    Past,
}

const WAYS: [Way; 5] = [Way::Latest, Way::Cached, Way::Paged, Way::Exact, Way::Past];

struct Bank {
    apis: Vec<Api>,
    /// For each replica, the receipts of the transfers that it has acknowledged.
    acknowledged: [RefCell<Vec<String>>; REPLICAS],
    /// How many lists of each way have been checked.
    checked: [Cell<usize>; WAYS.len()],
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn no_list_sees_a_part_of_a_changeset() {
    let seed = setting("SEED", 4);
    let mut random = Rng::with_seed(seed);
    let mut rig = Rig::start(Layout::Direct).await;
    let bank = Bank { apis: rig.apis(), acknowledged: Default::default(), checked: Default::default() };
    let opening = (0..COUNT).map(|number| json!({"operation": "create", "object": entry("default", &format!("a{number}"), json!({"amount": OPENING.to_string()}))}));
    bank.apis[0].post("/changesets", &json!({"items": Vec::from_iter(opening)})).await.ok();

    let writers = join_all((0..REPLICAS).map(|replica| bank.transfer_forever(replica, random.fork())));
    let readers = join_all((0..REPLICAS).map(|replica| bank.audit_forever(replica, random.fork())));
    let torment = async {
        for fault in schedule(setting("FAULTS", Fault::ALL.len()), &mut random) {
            bank.until_every_replica_transfers().await;
            rig.suffer(&[fault], &mut random).await;
        }
        bank.until_every_replica_transfers().await;
    };
    tokio::select! {
        () = torment => {}
        _ = writers => panic!("writers never stop"),
        _ = readers => panic!("readers never stop"),
    }

    // The receipts explain every balance, so no changeset has landed in part or twice, and none is lost.
    let everything = eventually("a list", async || {
        answer(bank.apis[0].request("GET", "/api/v1/configmaps").query(&[SELECTOR])).await
    })
    .await;
    let (accounts, receipts): (Vec<&Value>, Vec<_>) =
        everything.items_at(&["items"]).iter().partition(|entry| entry.namespace() == "default");
    for account in accounts {
        let moved: i64 = receipts
            .iter()
            .map(|receipt| receipt.str_at(&["data", account.name()]).parse().unwrap_or(0))
            .sum();
        assert_eq!(amount(account), OPENING + moved, "SEED={seed}: {}", account.name());
    }
    for name in bank.acknowledged.iter().flat_map(RefCell::take) {
        bank.apis[0].get(&format!("{RECEIPTS}/{name}")).await.ok();
    }
    rig.assert_no_replica_panicked();
    assert!(rig.compacted().await > 0);
    assert!(bank.checked.iter().all(|count| count.get() > 0), "{:?}", bank.checked);
    println!(
        "SEED={seed}: {} transfers, lists {WAYS:?}: {:?}",
        receipts.len(),
        bank.checked.map(Cell::into_inner)
    );
}

impl Bank {
    async fn transfer_forever(&self, replica: usize, mut random: Rng) {
        let api = &self.apis[replica];
        loop {
            tokio::time::sleep(Duration::from_millis(random.u64(5..30))).await;
            let Some(mut accounts) = list(api, Way::Latest, &mut random).await else { continue };
            random.shuffle(&mut accounts);
            let sum = random.i64(1..100);
            let mut items = Vec::new();
            let mut moved = HashMap::new();
            for (account, change) in accounts.iter_mut().zip([-2 * sum, sum, sum]) {
                account["data"]["amount"] = (amount(account) + change).to_string().into();
                account["apiVersion"] = "v1".into();
                account["kind"] = "ConfigMap".into();
                moved.insert(account.name().to_owned(), change.to_string());
                items.push(json!({"operation": "update", "object": account}));
            }
            let receipt = format!("r{}", random.u64(..));
            items
                .push(json!({"operation": "create", "object": entry("kube-public", &receipt, json!(moved))}));
            if answer(api.request("POST", "/changesets").json(&json!({"items": items}))).await.is_some() {
                self.acknowledged[replica].borrow_mut().push(receipt);
            }
        }
    }

    async fn audit_forever(&self, replica: usize, mut random: Rng) {
        loop {
            tokio::time::sleep(Duration::from_millis(5)).await;
            let way = WAYS[random.usize(..WAYS.len())];
            if let Some(accounts) = list(&self.apis[replica], way, &mut random).await
                // A list from before the opening has no account at all.
                && !(accounts.is_empty() && matches!(way, Way::Exact | Way::Cached))
            {
                assert_eq!(
                    accounts.iter().map(amount).sum::<i64>(),
                    OPENING * COUNT as i64,
                    "{way:?} on replica {replica}: {accounts:?}"
                );
                self.checked[way as usize].update(|count| count + 1);
            }
        }
    }

    async fn until_every_replica_transfers(&self) {
        let counts = || self.acknowledged.each_ref().map(|receipts| receipts.borrow().len());
        let before = counts();
        until("every replica to take transfers", async || {
            counts().iter().zip(before).all(|(now, before)| *now >= before + 5)
        })
        .await;
    }
}

/// The accounts, unless the list fails.
async fn list(api: &Api, way: Way, random: &mut Rng) -> Option<Vec<Value>> {
    let request = |api: &Api| api.request("GET", ACCOUNTS).query(&[SELECTOR]);
    let mut page = match way {
        Way::Latest => answer(request(api)).await?,
        Way::Cached => answer(request(api).query(&[("resourceVersion", "0")])).await?,
        Way::Paged => answer(request(api).query(&[("limit", "5")])).await?,
        Way::Past => answer(request(&api.under("@0s"))).await?,
        Way::Exact => {
            let latest: u64 =
                answer(request(api)).await?.str_at(&["metadata", "resourceVersion"]).parse().unwrap();
            answer(
                request(api)
                    .query(&[("resourceVersion", latest - random.u64(1..4))])
                    .query(&[("resourceVersionMatch", "Exact")]),
            )
            .await?
        }
    };
    let mut accounts = page.items_at(&["items"]).to_vec();
    while let Some(token) = page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()) {
        page = answer(request(api).query(&[("limit", "5"), ("continue", token)])).await?;
        accounts.extend_from_slice(page.items_at(&["items"]));
    }
    Some(accounts)
}

/// The body of a success. The past warns if compaction has taken a version that it needs, and that is no success here.
async fn answer(request: RequestBuilder) -> Option<Value> {
    let answer = tokio::time::timeout(Duration::from_secs(10), Answer::try_to(request)).await.ok()?.ok()?;
    assert_ne!(answer.code, 500, "{}", answer.body);
    if answer.code == 200 && answer.header("warning").is_empty() { Some(answer.body) } else { None }
}

fn entry(namespace: &str, name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name, "labels": {"bank": ""}}, "data": data})
}

fn amount(account: &Value) -> i64 {
    account.str_at(&["data", "amount"]).parse().unwrap()
}
