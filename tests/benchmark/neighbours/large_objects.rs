//! Loads that write, watch and list objects of megabytes.

use std::time::{Duration, Instant};

use bcs_tests::Api;
use reqwest::header::ACCEPT;
use reqwest::{Certificate, Client, RequestBuilder, Response, StatusCode};

use super::blobs::{self, BLOBS, Content, LARGE};
use super::tenant::Turn;
use crate::caller::{Caller, count_marks};
use crate::lists::PAGE;
use crate::objects::{self, TABLE};
use crate::{load, marks};

const ROWS: usize = 100;

pub(super) async fn create_at_once(turn: &Turn<'_>) -> String {
    const CREATES: usize = 100;
    let content = Content::of_size(LARGE);
    let start = Instant::now();
    let create = async |number| content.create(&turn.caller(), number).await;
    let created = load::all((0..CREATES).map(create)).await.into_iter().flatten().count();
    format!("{created} of {CREATES} created in {:.1} s", start.elapsed().as_secs_f64())
}

pub(super) async fn stall_watchers(turn: &Turn<'_>) -> String {
    const WATCHERS: usize = 600;
    /// This is many times what the kernel's buffers take for each watcher.
    const MOST_OBJECTS: usize = 10;
    let opener = turn.caller();
    let http = http1_client(turn.user);
    let open = async |_| {
        let request = turn.user.request("GET", &format!("{BLOBS}?watch=1")).build().expect("a request");
        opener.open(RequestBuilder::from_parts(http.clone(), request)).await
    };
    let mut watchers: Vec<_> = load::all((0..WATCHERS).map(open)).await.into_iter().flatten().collect();
    let opened = watchers.len();

    // Write while nobody reads.
    let content = Content::of_size(LARGE);
    let writer = turn.caller().lasting(turn.duration);
    let mut written = 0;
    while written < MOST_OBJECTS && writer.has_time() && content.create(&writer, written).await.is_some() {
        written += 1;
    }
    tokio::time::sleep_until(writer.deadline.into()).await;

    // All but one leave. That one shows whether the gateway had an event for them.
    watchers.truncate(1);
    let mut fate = "got no event";
    if let Some(watcher) = watchers.pop()
        && let Ok(Some(event)) = tokio::time::timeout(Duration::from_secs(5), first_event(watcher)).await
    {
        content.check(&event, 0);
        fate = "got its first event";
    }
    format!("{opened} watchers stalled on {written} objects; one that read on {fate}")
}

/// Over HTTP/2 this process would itself buffer megabytes for each watcher, and so relieve the gateway.
fn http1_client(api: &Api) -> Client {
    let roots = Certificate::from_pem_bundle(api.ca.as_bytes()).expect("a PEM certificate");
    Client::builder().tls_certs_only(roots).no_proxy().http1_only().build().expect("an HTTP client")
}

/// `None` means that the gateway has ended the watch instead, as it may do to a client that does not read.
async fn first_event(mut watch: Response) -> Option<Vec<u8>> {
    let mut event = Vec::new();
    loop {
        let piece = watch.chunk().await.ok()??;
        event.extend_from_slice(&piece);
        if piece.contains(&b'\n') {
            return if event.starts_with(br#"{"type":"ERROR""#) { None } else { Some(event) };
        }
    }
}

pub(super) async fn store_rows(admin: &Api) {
    blobs::store(admin, ROWS, 1_000_000).await;
}

/// Repeats the request that `kubectl get` makes.
pub(super) async fn list_as_table(turn: &Turn<'_>) -> String {
    let list = async |caller: &Caller| {
        let request = caller.api.request("GET", &format!("{BLOBS}?limit={PAGE}")).header(ACCEPT, TABLE);
        assert_eq!(count_marks(caller.open(request).await?, marks::ROW).await?, ROWS, "rows in the Table");
        Some(())
    };
    turn.repeat(1, list).await
}

pub(super) async fn patch_until_refused(turn: &Turn<'_>) -> String {
    /// These would store half as much again as the quota allows.
    const MOST_PATCHES: usize = 105;
    let caller = turn.caller();
    let start = Instant::now();
    for patched in 0..MOST_PATCHES {
        let Some(response) = caller.send(blobs::patch(&caller.api, patched + 1)).await else {
            return format!("given up after {patched} patches");
        };
        let status = response.status();
        let body = response.bytes().await.expect("the whole body");
        if status == StatusCode::FORBIDDEN {
            assert!(String::from_utf8_lossy(&body).contains("quota"), "{}", body.escape_ascii());
            return format!("403 after {patched} patches, in {:.1} s", start.elapsed().as_secs_f64());
        }
        objects::check_counter(&body, patched + 1);
    }
    format!("no 403 in {MOST_PATCHES} patches")
}
