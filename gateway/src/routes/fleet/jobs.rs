//! Work that leaves a request's own future, and still counts towards its caller's share.

use bcs_limits::Account;
use bcs_model::status::{Reason, Status};
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use tokio_util::task::AbortOnDropHandle;

const MAX_PARALLEL_CALLS: usize = 256;
/// Parsing more than this would hold up the other requests on an async worker.
const LONG_JSON: usize = 16 << 10;

/// The caller's account, for the rest of an answer that has begun and so can no longer be refused.
pub(super) fn patient_account() -> Option<Account> {
    Account::current().map(Account::patient)
}

/// Runs a future as a job of this account, if there is one.
pub(super) fn run_as<F>(account: Option<Account>, future: F) -> impl Future<Output = F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    match account {
        Some(account) => account.run(future).left_future(),
        None => future.right_future(),
    }
}

/// Runs calls on all cores, and gives their results in order. Dropping the stream ends them.
pub(super) fn in_parallel<T, F>(calls: Vec<F>) -> BoxStream<'static, Result<T, Status>>
where
    T: Send + 'static,
    F: Future<Output = Result<T, Status>> + Send + 'static,
{
    spawned(calls).buffered(MAX_PARALLEL_CALLS).boxed()
}

/// Like [`in_parallel`], but gives each result as soon as it is there, with the index of its call. No results then
/// pile up behind a slow call.
pub(super) fn as_they_finish<T, F>(calls: Vec<F>) -> BoxStream<'static, (usize, Result<T, Status>)>
where
    T: Send + 'static,
    F: Future<Output = Result<T, Status>> + Send + 'static,
{
    let numbered = spawned(calls).enumerate().map(|(index, task)| task.map(move |result| (index, result)));
    numbered.buffer_unordered(MAX_PARALLEL_CALLS).boxed()
}

/// Starts each call when it is taken from the stream.
fn spawned<T, F>(calls: Vec<F>) -> impl Stream<Item = impl Future<Output = Result<T, Status>> + Send> + Send
where
    T: Send + 'static,
    F: Future<Output = Result<T, Status>> + Send + 'static,
{
    let account = Account::current();
    stream::iter(calls).map(move |call| {
        let turn = OptionFuture::from(account.as_ref().map(Account::worker_turn));
        let task = AbortOnDropHandle::new(tokio::spawn(run_as(account.clone(), turn.then(|_| call))));
        let broken = |_| Err(Status::new(Reason::InternalError, "the gateway failed while asking it"));
        task.map(move |outcome| outcome.unwrap_or_else(broken))
    })
}

/// Leaves the async workers if this JSON is long. Call it only in a job that asks one member.
pub(super) async fn before_parsing(json: &[u8]) -> Result<(), Status> {
    if json.len() <= LONG_JSON {
        return Ok(());
    }
    // A refusal here would leave out a member that has answered.
    bcs_limits::stop_refusing();
    bcs_limits::step_aside().await.map_err(bcs_mesos::too_busy)
}
