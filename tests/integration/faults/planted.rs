//! The checker must fail a history that is wrong.

use super::checker::{Violation, check};
use super::history::{Call, Change, Effect, History, Object, Reply, Request, Seen};

/// Spoils a real history that passes, in each of two ways and at several places.
pub(super) fn assert_caught_in(history: &History, order: &[Change]) {
    let updates = history.calls.iter().filter_map(|call| match (call.request, &call.reply) {
        (Request::Update { expected, .. }, Reply::Object(_)) => Some((call, expected)),
        _ => None,
    });
    let stale_reads = updates.filter_map(|(update, replaced)| {
        let follows = |call: &Call| {
            call.request == Request::Get && call.name == update.name && call.started > update.ended
        };
        let earlier = order.iter().find(|change| change.object.revision == replaced)?;
        Some((history.calls.iter().position(follows)?, earlier.object))
    });
    let stale_reads: Vec<_> = stale_reads.take(5).collect();
    assert!(!stale_reads.is_empty());
    for (call, stale) in stale_reads {
        let mut spoiled = history.clone();
        spoiled.calls[call].reply = Reply::Object(stale);
        assert_eq!(check(&spoiled, order), Err(Violation::Misplaced { call }));
    }

    for (watcher, seen) in history.watchers.iter().enumerate() {
        let at = seen.windows(2).rposition(|pair| matches!(pair, [Seen::Event(_), Seen::Event(_)])).unwrap();
        let mut spoiled = history.clone();
        spoiled.watchers[watcher].remove(at);
        assert_eq!(check(&spoiled, order), Err(Violation::Watch { watcher, at }));
    }
}

const FIRST: Object = Object { revision: 10, generation: 1, value: 1 };
const SECOND: Object = Object { revision: 11, generation: 2, value: 2 };
const THIRD: Object = Object { revision: 12, generation: 3, value: 3 };

/// A create, an update, and a patch whose answer was lost and which landed after a read had missed it.
fn sound() -> (History, Vec<Change>) {
    let calls = [
        (1, 2, Request::Create { value: 1 }, Reply::Object(FIRST)),
        (3, 6, Request::Update { value: 2, expected: 10 }, Reply::Object(SECOND)),
        (4, 5, Request::Get, Reply::Object(FIRST)),
        (7, 8, Request::Patch { value: 3 }, Reply::Unknown),
        (9, 10, Request::Get, Reply::Object(SECOND)),
        (11, 12, Request::Get, Reply::Object(THIRD)),
        (13, 14, Request::List, Reply::List(12, [("a".into(), THIRD)].into())),
        (15, 16, Request::Delete { expected: 11 }, Reply::Conflict),
        (17, 18, Request::Delete { expected: 12 }, Reply::Unknown),
    ];
    let calls = calls.map(|(started, ended, request, reply)| Call {
        name: "a".into(),
        request,
        reply,
        started,
        ended,
    });
    let order = [(Effect::Added, FIRST), (Effect::Modified, SECOND), (Effect::Modified, THIRD)]
        .map(|(effect, object)| Change { name: "a".into(), effect, object });
    let mut seen = vec![Seen::Listed(9)];
    seen.extend(order.clone().map(Seen::Event));
    (History { calls: calls.into(), watchers: vec![seen] }, order.into())
}

fn verdict(spoil: impl FnOnce(&mut History, &mut Vec<Change>)) -> Violation {
    let (mut history, mut order) = sound();
    assert_eq!(check(&history, &order), Ok(()));
    spoil(&mut history, &mut order);
    check(&history, &order).unwrap_err()
}

#[test]
fn a_stale_or_impossible_read_is_caught() {
    for (call, reply) in [
        (4, Reply::Object(FIRST)),
        (4, Reply::NotFound),
        // Stale only because an earlier read saw the patch.
        (6, Reply::List(11, [("a".into(), SECOND)].into())),
        (6, Reply::List(11, [("a".into(), THIRD)].into())),
        (8, Reply::Conflict),
    ] {
        assert_eq!(verdict(|history, _| history.calls[call].reply = reply), Violation::Misplaced { call });
    }
    let read_from_the_future = verdict(|history, _| history.calls[2].reply = Reply::Object(THIRD));
    assert_eq!(read_from_the_future, Violation::Misplaced { call: 3 });
}

#[test]
fn a_write_that_is_lost_refused_replayed_or_unguarded_is_caught() {
    assert_eq!(verdict(|history, _| history.calls[8].reply = Reply::Deleted), Violation::Lost { call: 8 });
    assert_eq!(verdict(|history, _| history.calls[3].reply = Reply::Refused), Violation::Unexplained(12));
    let again = Object { revision: 13, generation: 4, ..THIRD };
    let replayed = verdict(|_, order| order.push(Change { object: again, ..order[2].clone() }));
    assert_eq!(replayed, Violation::Unexplained(13));
    let unguarded =
        verdict(|history, _| history.calls[3].request = Request::Update { value: 3, expected: 10 });
    assert_eq!(unguarded, Violation::Illegal(12));
    assert_eq!(verdict(|_, order| order[2].object.generation = 2), Violation::Illegal(12));
}

#[test]
fn a_dropped_repeated_or_misordered_event_is_caught() {
    let of_watcher = |spoil: fn(&mut Vec<Seen>)| verdict(|history, _| spoil(&mut history.watchers[0]));
    let at = |at| Violation::Watch { watcher: 0, at };
    assert_eq!(of_watcher(|seen| drop(seen.remove(2))), at(2));
    assert_eq!(of_watcher(|seen| seen.truncate(3)), at(3));
    assert_eq!(of_watcher(|seen| seen.insert(2, seen[1].clone())), at(2));
    assert_eq!(of_watcher(|seen| seen.swap(2, 3)), at(2));
    assert_eq!(of_watcher(|seen| seen.insert(2, Seen::Bookmark(11))), at(2));
}
