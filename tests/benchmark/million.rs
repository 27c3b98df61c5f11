//! One cluster on Postgres with a million objects: writes, pages, and coming back from a restart.

use std::time::{Duration, Instant};

use bcs_tests::{Answer, Api, Gateway, PATIENCE, Postgres};
use memchr::memmem;

use crate::caller::Refusals;
use crate::connection::Connection;
use crate::lists::{self, PAGE};
use crate::load::{self, Call, Until, median};
use crate::objects::{self, WIDGETS};
use crate::{marks, resume};

/// The size of the cluster that the large one is compared with.
const FEW: usize = 10_000;

pub(crate) fn parse_objects(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(count) if count >= FEW => Ok(count),
        _ => Err(format!("give a whole number of at least {FEW}")),
    }
}

pub(crate) async fn run(count: usize) {
    let postgres = Postgres::start(&[]).await;
    let mut gateway = Gateway::builder().database(&postgres.database().await).start().await;
    let viewer = gateway.user_with_role("viewer", "viewer", "local").await;
    let api = gateway.cluster("local");
    objects::define_widgets(&api).await;

    // Compare patches before and after the cluster has grown.
    objects::create_widgets(&api, 0..FEW).await;
    let among_few = patch_rate(&api, FEW, 100_000_000).await;
    eprintln!("creating {count} objects");
    let creates = objects::create_widgets(&api, FEW..count).await;
    let among_all = patch_rate(&api, count, 200_000_000).await;
    let share = 100.0 * among_all / among_few;
    println!(
        "{count} objects, created at {creates:.0} a second, take {:.0} MiB.",
        load::memory(&gateway.process)
    );
    println!("Patches: {among_few:.0} a second among {FEW}, and {among_all:.0} among {count} ({share:.0}%).");

    let first = lists::first_page(&api).await;
    let later = later_page(&api, count).await;
    println!("A page of {PAGE}: {first:.2} ms for the first, and {later:.2} ms for a later one.");

    let outage = restart(&mut gateway, &viewer).await;
    println!("After a restart: {outage}, with {:.0} MiB resident.", load::memory(&gateway.process));

    // A restart empties the recent changes in memory, so these watches must be served from the database.
    resume::make_changes(&gateway.cluster("local")).await;
    println!("After another restart: {}.", restart(&mut gateway, &viewer).await);
    let refusals = Refusals::default();
    let outcome = resume::catch_up(&viewer, &refusals).await;
    let too_many = refusals.too_many.get();
    let unavailable = refusals.unavailable.get();
    println!("Then {outcome}, with {unavailable} 503s and {too_many} 429s.");
}

/// Patches a second, spread over `count` widgets. Their counters must never have been as high as `first_counter`.
async fn patch_rate(api: &Api, count: usize, first_counter: usize) -> f64 {
    // A large prime puts consecutive patches far apart, in memory and in the database.
    const STRIDE: usize = 15_485_863;
    let patch = async |connection: &mut Connection, Call { number, .. }| {
        objects::patch_widget(connection, number * STRIDE % count, first_counter + number).await;
    };
    // After a checkpoint, Postgres logs each page whole at its first change. This is long enough to include the next.
    load::rate(api, Until::Elapsed(Duration::from_secs(30)), patch).await
}

/// The median milliseconds of the pages that follow the first, up to the 200th.
async fn later_page(api: &Api, count: usize) -> f64 {
    let first = format!("{WIDGETS}?limit={PAGE}");
    let mut page = api.get(&first).await.bytes.to_vec();
    let next_page = async |connection: &mut Connection, _| {
        let token = continue_token(&page).expect("a continue token");
        page = connection.get(&format!("{first}&continue={token}")).await;
        assert_eq!(memmem::find_iter(&page, marks::OBJECT).count(), PAGE, "objects in a page");
    };
    median(&load::latencies(api, (count / PAGE).min(200) - 1, next_page).await)
}

/// The token is in Base64, whose `+` a query would read as a space.
fn continue_token(page: &[u8]) -> Option<String> {
    const KEY: &[u8] = br#""continue":""#;
    let token = page[memmem::find(page, KEY)? + KEY.len()..].split(|byte| *byte == b'"').next()?;
    Some(str::from_utf8(token).ok()?.replace('+', "%2B"))
}

/// Restarts the gateway, and says how long after the new process's start a get first succeeded.
async fn restart(gateway: &mut Gateway, viewer: &Api) -> String {
    gateway.stop().await;
    let viewer = Api::new(&viewer.url, &viewer.token, &viewer.ca);
    let start = Instant::now();
    let first_get = async {
        let mut unavailable = 0;
        while start.elapsed() < PATIENCE {
            match Answer::try_to(viewer.request("GET", &format!("{WIDGETS}/w0"))).await {
                // The process is not listening yet.
                Err(_) => {}
                Ok(answer) if answer.code == 503 => unavailable += 1,
                Ok(answer) => {
                    let seconds = start.elapsed().as_secs_f64();
                    assert_eq!(answer.ok()["metadata"]["name"], "w0");
                    return format!("the first get succeeded in {seconds:.2} s, after {unavailable} 503s");
                }
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        format!("no get succeeded in {PATIENCE:?}, and {unavailable} got 503")
    };
    tokio::join!(gateway.restart(), first_get).1
}
