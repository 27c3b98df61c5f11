//! Loads that read history.

use std::cell::Cell;
use std::time::Duration;

use bcs_tests::Api;

use super::blobs::{self, BLOBS, LARGE};
use super::tenant::Turn;
use crate::caller::{Caller, Refusals, count_marks};
use crate::marks;
use crate::objects::{self, WIDGETS};

const VERSIONS: usize = 20;
const DELETIONS: usize = 50_000;

pub(super) async fn store_versions(admin: &Api) {
    blobs::store(admin, 1, LARGE).await;
    let refusals = Refusals::default();
    let caller = Caller::new(admin, &refusals);
    for counter in 1..VERSIONS {
        let blob = caller.call(blobs::patch(&caller.api, counter)).await.expect("a patch in time");
        objects::check_counter(&blob, counter);
    }
}

pub(super) async fn get_versions(turn: &Turn<'_>) -> String {
    const CLIENTS: usize = 4;
    let get = async |caller: &Caller| {
        let history = caller.open(caller.api.request("GET", &format!("/history{BLOBS}/b0"))).await?;
        assert_eq!(count_marks(history, marks::OBJECT).await?, VERSIONS, "versions in the history");
        Some(())
    };
    turn.repeat(CLIENTS, get).await
}

pub(super) async fn store_deletions(admin: &Api) {
    objects::define_widgets(admin).await;
    objects::create_widgets(admin, 0..DELETIONS).await;
    objects::delete_widgets(admin, "w", DELETIONS).await;
}

pub(super) async fn list_and_give_up(turn: &Turn<'_>) -> String {
    const CLIENTS: usize = 8;
    const GIVE_UP_AFTER: Duration = Duration::from_millis(200);
    /// A collection's history shows only this many of the latest deletions.
    const SHOWN: usize = 200;
    let begun = Cell::new(0);
    let list = async |caller: &Caller| {
        begun.update(|count| count + 1);
        let request = caller.api.request("GET", &format!("/history{WIDGETS}")).timeout(GIVE_UP_AFTER);
        let deletions = count_marks(caller.open(request).await?, r#""operation":"delete""#).await?;
        assert_eq!(deletions, SHOWN, "deletions in the history");
        Some(())
    };
    let answered = turn.repeat(CLIENTS, list).await;
    format!("of {} lists that wait {GIVE_UP_AFTER:?}, {answered}", begun.get())
}
