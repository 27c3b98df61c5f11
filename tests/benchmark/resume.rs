//! Many watches that resume far behind, as after a rolling restart.

use std::time::{Duration, Instant};

use bcs_tests::{Api, PATIENCE};
use memchr::memmem;
use reqwest::Version;
use serde_json::json;

use crate::caller::{Caller, Refusals};
use crate::connection::Connection;
use crate::load::{self, Call, Until};
use crate::objects::{self, CONFIG_MAPS, WIDGETS};

/// Each watch selects one widget by its name, so the cluster must have this many.
pub(crate) const WATCHES: usize = 2000;
const CHANGES: usize = 30_000;
const CONNECTIONS: usize = 4;
/// The ConfigMap at whose revision the watches resume.
const START: &str = "before-the-changes";
/// No widget has had a counter this high, so every patch is a change.
const FIRST_COUNTER: usize = 2_000_000_000;

/// Makes the changes that the watches will have missed, an equal number for each.
pub(crate) async fn make_changes(api: &Api) {
    api.post(CONFIG_MAPS, &json!({"metadata": {"name": START}})).await.ok();
    let patch = async |connection: &mut Connection, Call { number, .. }| {
        objects::patch_widget(connection, number % WATCHES, FIRST_COUNTER + number).await;
    };
    load::rate(api, Until::Count(CHANGES), patch).await;
}

/// Resumes all the watches at once, and says how long it took until they had their events.
pub(crate) async fn catch_up(api: &Api, refusals: &Refusals) -> String {
    // Each caller connects first. Otherwise every watch would open a connection of its own.
    let callers: Vec<_> = (0..CONNECTIONS).map(|_| Caller::new(api, refusals)).collect();
    let mut version = 0;
    for caller in &callers {
        let Some(start) = caller.get(&format!("{CONFIG_MAPS}/{START}")).await else {
            return "the cluster did not answer".into();
        };
        version = objects::resource_version(&start);
    }

    let start = Instant::now();
    let watch = async |number: usize| {
        tokio::time::timeout(PATIENCE, follow(&callers[number % CONNECTIONS], number, version)).await.ok()?
    };
    let caught_up = load::all((0..WATCHES).map(watch)).await.into_iter().flatten().count();
    let seconds = start.elapsed().as_secs_f64();
    format!("{caught_up} of {WATCHES} watches caught up with {CHANGES} changes in {seconds:.2} s")
}

/// Watches the widget `w{number}` until it has seen each of its changes, in order.
async fn follow(caller: &Caller<'_>, number: usize, mut version: u64) -> Option<()> {
    let name = format!("w{number}");
    let mut due = CHANGES / WATCHES;
    loop {
        let path =
            format!("{WIDGETS}?watch=1&fieldSelector=metadata.name%3D{name}&resourceVersion={version}");
        let mut response = caller.open(caller.api.request("GET", &path)).await?;
        assert_eq!(response.version(), Version::HTTP_2);
        let mut unread = Vec::new();
        while let Ok(Some(piece)) = response.chunk().await {
            unread.extend_from_slice(&piece);
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', &unread) {
                let event = &unread[start..end];
                start = end + 1;
                if is_refusal(event, caller.refusals) {
                    continue;
                }
                version = check_event(event, &name, version);
                due -= 1;
                if due == 0 {
                    return Some(());
                }
            }
            unread.drain(..start);
        }
        // The watch has ended early. An informer would pause, and then resume it.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// A watch that has begun can be refused only with an event. This counts such an event like any other refusal.
fn is_refusal(event: &[u8], refusals: &Refusals) -> bool {
    if !event.starts_with(br#"{"type":"ERROR""#) {
        return false;
    }
    for (code, counter) in [(br#""code":429"#, &refusals.too_many), (br#""code":503"#, &refusals.unavailable)]
    {
        if memmem::find(event, code).is_some() {
            counter.update(|count| count + 1);
            return true;
        }
    }
    false
}

/// Returns the event's version, which must be later than `previous`.
fn check_event(event: &[u8], name: &str, previous: u64) -> u64 {
    assert!(event.starts_with(br#"{"type":"MODIFIED""#), "{}", event.escape_ascii());
    objects::check_name(event, name);
    assert!(objects::counter(event) >= Some(FIRST_COUNTER), "{}", event.escape_ascii());
    let version = objects::resource_version(event);
    assert!(version > previous, "event {version} came after {previous}");
    version
}
