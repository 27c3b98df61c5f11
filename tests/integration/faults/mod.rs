//! Replicas under faults, with every answer and event checked. `SEED` fixes the faults and each client's dice,
//! but not the timing. `FAULTS` makes a run longer.

mod agents;
mod checker;
mod clients;
mod history;
mod planted;
mod rig;
mod transfers;

use bcs_tests::{eventually, setting, until};
use fastrand::Rng;
use futures_util::future::join_all;

use self::checker::Violation;
use self::clients::Clients;
use self::history::{Call, Change, History, Reply, Request, Seen};
use self::rig::{Fault, Layout, REPLICAS, Rig};

const WRITERS: usize = 2 * REPLICAS;
const WATCHERS: usize = 3;

#[tokio::test]
#[ignore = "needs Postgres"]
async fn faults_lose_nothing() {
    run(Layout::Direct, setting("SEED", 1)).await;
}

#[tokio::test]
#[ignore = "needs Postgres and PgBouncer"]
async fn faults_lose_nothing_behind_pgbouncer() {
    run(Layout::Pooled, setting("SEED", 2)).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_failover_to_a_synchronous_standby_loses_nothing() {
    run(Layout::WithStandby, setting("SEED", 3)).await;
}

async fn run(layout: Layout, seed: u64) {
    let mut rig = Rig::start(layout).await;
    let mut random = Rng::with_seed(seed);
    let faults = match layout {
        Layout::WithStandby => [vec![Fault::FailOver], schedule(setting("FAULTS", 2), &mut random)].concat(),
        _ => schedule(setting("FAULTS", Fault::ALL.len()), &mut random),
    };
    let clients = Clients::new(rig.apis(), WATCHERS).await;
    let watchers = join_all((0..WATCHERS).map(|watcher| clients.watch_forever(watcher, random.fork())));
    let writers = join_all((0..WRITERS).map(|n| clients.write_forever(n % REPLICAS, random.fork())));
    let readers = join_all((0..REPLICAS).map(|replica| clients.read_forever(replica, random.fork())));

    let torment = async {
        let mut rest = &faults[..];
        while !rest.is_empty() {
            until_every_replica_writes(&clients).await;
            let together;
            // A failover comes alone, since a fault on the server needs one that is running.
            let count = if rest[0] == Fault::FailOver { 1 } else { random.usize(1..=2) };
            (together, rest) = rest.split_at(count.min(rest.len()));
            rig.suffer(together, &mut random).await;
        }
        until_every_replica_writes(&clients).await;
        rig
    };
    let whole_run = async {
        let rig = tokio::select! {
            rig = torment => rig,
            _ = writers => panic!("writers never stop"),
            _ = readers => panic!("readers never stop"),
        };
        (until_all_is_seen(&rig, &clients).await, rig)
    };
    let (order, rig) = tokio::select! {
        outcome = whole_run => outcome,
        _ = watchers => panic!("watchers never stop"),
    };

    rig.assert_no_replica_panicked();
    let history = clients.into_history();
    if let Err(violation) = checker::check(&history, &order) {
        panic!("SEED={seed}: {violation:?}\n{}", evidence(&violation, &history, &order));
    }
    planted::assert_caught_in(&history, &order);
    let compacted = rig.compacted().await;
    assert!(compacted > 0);
    println!(
        "SEED={seed}: {} faults, {compacted} changes compacted, {}",
        faults.len(),
        summary(&history, &order)
    );
}

/// Every kind of fault comes once before any comes again.
fn schedule(count: usize, random: &mut Rng) -> Vec<Fault> {
    let decks = std::iter::repeat_with(|| {
        let mut deck = Fault::ALL;
        random.shuffle(&mut deck);
        deck
    });
    decks.flatten().take(count).collect()
}

/// So each fault meets a system at work, and each replica has to recover unaided.
async fn until_every_replica_writes(clients: &Clients) {
    let before = clients.acknowledged();
    let have_written = || clients.acknowledged().iter().zip(&before).all(|(now, before)| *now >= before + 5);
    until("every replica to take writes", async || have_written()).await;
}

/// Waits until every replica and watcher has the last change, and returns all the changes.
async fn until_all_is_seen(rig: &Rig, clients: &Clients) -> Vec<Change> {
    eventually("everybody to catch up", async || {
        let mut revisions = Vec::new();
        for replica in 0..REPLICAS {
            let Reply::List(revision, _) = clients.call(replica, "", Request::List).await else {
                return None;
            };
            revisions.push(revision);
        }
        let order = rig.order().await;
        let last = order.last()?.object.revision;
        (clients.all_watchers_are_at(last) && revisions.iter().all(|revision| *revision == last))
            .then_some(order)
    })
    .await
}

fn evidence(violation: &Violation, history: &History, order: &[Change]) -> String {
    fn around<T: std::fmt::Debug>(items: &[T], at: usize) -> String {
        let near = items.iter().enumerate().take(at + 3).skip(at.saturating_sub(20));
        near.map(|(index, item)| format!("{index}: {item:?}\n")).collect()
    }
    match *violation {
        Violation::Lost { call } | Violation::Misplaced { call } => around(&history.calls, call),
        Violation::Watch { watcher, at } => around(&history.watchers[watcher], at),
        Violation::Unexplained(revision) | Violation::Illegal(revision) => {
            around(order, order.partition_point(|change| change.object.revision < revision))
        }
    }
}

fn summary(history: &History, order: &[Change]) -> String {
    let calls = |is: fn(&Call) -> bool| history.calls.iter().filter(|call| is(call)).count();
    let seen = |is: fn(&Seen) -> bool| history.watchers.iter().flatten().filter(|seen| is(seen)).count();
    let acknowledged = calls(Call::is_acknowledged_write);
    format!(
        "{} calls, {} refused, {acknowledged} acknowledged writes, {} of unknown outcome of which {} landed, \
        {} events, {} lists after a 410",
        history.calls.len(),
        calls(|call| call.reply == Reply::Refused),
        calls(|call| call.is_write() && call.reply == Reply::Unknown),
        order.len() - acknowledged,
        seen(|seen| matches!(seen, Seen::Event(_))),
        seen(|seen| matches!(seen, Seen::Listed(_))) - WATCHERS,
    )
}
