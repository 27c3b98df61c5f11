//! Jobs: futures that run in a party's name, and that can leave the async workers for a while.
//!
//! A long computation on an async worker stalls every request behind it. A job that is about to start one says so, and
//! yields. [`Account::run`] then waits for a turn at the processor, moves the whole future to another thread, and polls
//! it there once. The code that asked therefore needs no `'static` closure, and goes on with all that it has borrowed.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_util::{pending, poll};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use crate::{Busy, Capacity, Limit, Party, Permit};

/// How long a loop that calls [`pace`] may keep an async worker.
const TIME_ON_WORKER: Duration = Duration::from_millis(2);
/// How long a job keeps its turn at the processor, if it asks again meanwhile.
const TIME_SLICE: Duration = Duration::from_millis(10);

/// How long a worker may take to go through its queue without counting as behind.
const USUAL_LAG: Duration = Duration::from_millis(4);
const PAUSE_PER_LAG: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

tokio::task_local! {
    static JOB: Arc<Mutex<Job>>;
}

/// In whose name a job runs, and how long it waits for its share of something.
#[derive(Clone)]
pub struct Account {
    /// What there is to share.
    pub capacity: Arc<Capacity>,
    /// Whose share the job uses.
    pub party: Party,
    /// How long it waits before it fails with [`Busy`]. With `None` it never does.
    pub patience: Option<Duration>,
}

struct Job {
    account: Account,
    place: Place,
    /// Whether some part of the job has asked to step aside, during its last poll.
    wants_turn: bool,
    /// The answer to that wish, during the next poll, if the job has waited in vain.
    refusal: Option<Busy>,
}

/// Where a job is being polled, and since when.
#[derive(Clone, Copy)]
enum Place {
    /// The time is that of this poll's first call to [`pace`], so that most polls never read the clock.
    Worker(Option<Instant>),
    Aside(Instant),
}

impl Account {
    /// The account of the job that calls this.
    pub fn current() -> Option<Self> {
        with_job(|job| job.account.clone())
    }

    /// The same account, for work that must not be refused, such as the rest of a response that has begun.
    pub fn patient(self) -> Self {
        Self { patience: None, ..self }
    }

    /// Waits until the party may do a fraction of a millisecond's work on an async worker.
    ///
    /// The workers take tasks in order, so hundreds of one party's would otherwise stand before every other request.
    pub fn worker_turn(&self) -> impl Future<Output = ()> + Send + use<> {
        let Self { capacity, party, .. } = self.clone();
        async move {
            let turn = capacity.worker.acquire(party, 1, None).await;
            let began = Instant::now();
            // The caller may never be polled again, as when its client stops reading, so it cannot end the turn itself.
            tokio::spawn(async move {
                tokio::task::yield_now().await;
                // If the workers are behind, the party stands back so that they catch up.
                let lag = began.elapsed();
                if lag > USUAL_LAG {
                    tokio::time::sleep((lag * PAUSE_PER_LAG).min(LONGEST_PAUSE)).await;
                }
                drop(turn);
            });
        }
    }

    /// Runs a future as a job.
    pub fn run<F>(self, future: F) -> impl Future<Output = F::Output> + use<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let job = Arc::new(Mutex::new(Job {
            account: self,
            place: Place::Worker(None),
            wants_turn: false,
            refusal: None,
        }));
        drive(job.clone(), Box::pin(JOB.scope(job, future)))
    }
}

/// A job is in one of three states, and this moves it between them:
///
/// - On a worker, where it is polled like any future, until a poll leaves `wants_turn` set.
/// - In the queue for the processor. If its patience runs out, it goes back with `refusal` set for one poll.
/// - Aside, for one poll. It then queues again if it wants to, or else waits to be [`Woken`] and goes back.
async fn drive<F>(job: Arc<Mutex<Job>>, mut future: Pin<Box<F>>) -> F::Output
where
    F: Future<Output: Send> + Send + 'static,
{
    let wants_turn = || std::mem::take(&mut job.lock().wants_turn);
    loop {
        // Poll on the async worker until the job ends or asks to leave.
        let on_worker = poll_fn(|context| {
            job.lock().place = Place::Worker(None);
            let polled = future.as_mut().poll(context);
            job.lock().refusal = None;
            if polled.is_pending() && wants_turn() { Poll::Ready(None) } else { polled.map(Some) }
        });
        if let Some(output) = on_worker.await {
            return output;
        }

        // The job waits for its turns as a whole. If each part did, a part that is not being polled could be given the
        // turn that another needs.
        loop {
            let Account { capacity, party, patience } = job.lock().account.clone();
            let turn = match Box::pin(capacity.processor.acquire(party, 1, patience)).await {
                Ok(turn) => turn,
                Err(busy) => {
                    job.lock().refusal = Some(busy);
                    break;
                }
            };
            let woken = Arc::new(Woken(Notify::new()));
            let polled;
            (polled, future) = poll_aside(&capacity, job.clone(), future, turn, woken.clone().into()).await;
            if let Poll::Ready(output) = polled {
                return output;
            }
            if !wants_turn() {
                woken.0.notified().await;
                break;
            }
        }
    }
}

/// Remembers that a job was woken after a poll on another thread.
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// Polls a job once on a thread for long work. Returns the outcome, and hands the job's future back.
async fn poll_aside<F>(
    capacity: &Capacity,
    job: Arc<Mutex<Job>>,
    mut future: Pin<Box<F>>,
    turn: Permit,
    waker: Waker,
) -> (Poll<F::Output>, Pin<Box<F>>)
where
    F: Future<Output: Send> + Send + 'static,
{
    // The job's timers, sockets and tasks belong to the runtime that it came from.
    let runtime = Handle::current();
    let is_open = capacity.is_open.clone();
    let polling = capacity.spawn(move || {
        let is_open = is_open.read();
        if !*is_open {
            // Nothing wakes the job again, and it is dropped with its runtime.
            return (Poll::Pending, future);
        }
        let _entered = runtime.enter();
        job.lock().place = Place::Aside(Instant::now());
        let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
        drop(turn);
        (polled, future)
    });
    match polling.await {
        Ok(outcome) => outcome,
        Err(failure) => std::panic::resume_unwind(failure.into_panic()),
    }
}

fn with_job<T>(action: impl FnOnce(&mut Job) -> T) -> Option<T> {
    JOB.try_with(|job| action(&mut job.lock())).ok()
}

/// Names the party of the running job, once that is known.
pub fn charge_to(party: Party, patience: Option<Duration>) {
    with_job(|job| {
        job.account.party = party;
        job.account.patience = patience;
    });
}

/// Makes the running job wait however long it takes. Call it before the job changes anything, because [`Busy`]
/// promises that nothing was done.
pub fn stop_refusing() {
    with_job(|job| job.account.patience = None);
}

/// Waits for a turn at the processor. The code that follows runs off the async workers, up to the next time that it
/// has to wait.
pub async fn step_aside() -> Result<(), Busy> {
    poll_fn(|context| {
        let polled = with_job(Job::poll_turn).unwrap_or(Poll::Ready(Ok(())));
        if polled.is_pending() {
            // A combinator between here and `drive` polls only the futures that have been woken.
            context.waker().wake_by_ref();
        }
        polled
    })
    .await
}

impl Job {
    fn poll_turn(&mut self) -> Poll<Result<(), Busy>> {
        if let Place::Aside(since) = self.place
            && since.elapsed() < TIME_SLICE
        {
            return Poll::Ready(Ok(()));
        }
        if let Some(busy) = self.refusal
            && self.account.patience.is_some()
        {
            return Poll::Ready(Err(busy));
        }
        self.wants_turn = true;
        Poll::Pending
    }
}

/// Call this now and then in a loop that may be long. It costs next to nothing until the loop has kept its thread
/// for a while, and then steps aside.
pub async fn pace() -> Result<(), Busy> {
    let is_due = |job: &mut Job| match &mut job.place {
        Place::Worker(since) => since.get_or_insert_with(Instant::now).elapsed() > TIME_ON_WORKER,
        Place::Aside(_) => true,
    };
    if with_job(is_due) == Some(true) { step_aside().await } else { Ok(()) }
}

/// Runs a future off the async workers, also after each of its waits.
pub async fn aside<T>(future: impl Future<Output = T>) -> Result<T, Busy> {
    let mut future = pin!(future);
    loop {
        step_aside().await?;
        if let Poll::Ready(output) = poll!(&mut future) {
            return Ok(output);
        }
        pending!();
    }
}

/// Waits for one unit of a resource, in the running job's name or else the gateway's.
pub async fn acquire(limit: &Limit) -> Result<Permit, Busy> {
    let (party, patience) =
        with_job(|job| (job.account.party, job.account.patience)).unwrap_or((Party::GATEWAY, None));
    limit.acquire(party, 1, patience).await
}

/// Waits for room for bytes that pass through the gateway. Hold the permit for as long as the bytes.
pub async fn reserve_transit(bytes: usize) -> Result<Option<Permit>, Busy> {
    Box::pin(reserve(|capacity| &capacity.transit, bytes)).await
}

/// Like [`reserve_transit`], for bytes that have arrived already. It refuses at once, since to wait would be to hold them.
pub fn take_transit(bytes: usize) -> Result<Option<Permit>, Busy> {
    let Some(Account { capacity, party, .. }) = Account::current() else { return Ok(None) };
    capacity.transit.try_acquire(party, bytes as u64).map(Some)
}

/// Waits for room to parse or rewrite an object. Hold the permit for as long as what is made of the object.
pub async fn reserve_working(bytes: usize) -> Result<Option<Permit>, Busy> {
    Box::pin(reserve(|capacity| &capacity.working, bytes)).await
}

async fn reserve(limit: fn(&Capacity) -> &Limit, bytes: usize) -> Result<Option<Permit>, Busy> {
    let Some(Account { capacity, party, patience }) = Account::current() else { return Ok(None) };
    limit(&capacity).acquire(party, bytes as u64, patience).await.map(Some)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::{StreamExt, stream};

    use super::*;

    fn account() -> Account {
        Account { capacity: Arc::new(Capacity::new(1 << 30).unwrap()), party: Party::GATEWAY, patience: None }
    }

    fn is_aside() -> bool {
        std::thread::current().name() == Some("bcs-long-work")
    }

    /// The test's runtime has one thread, which a computation would block for ever if it stayed there.
    #[tokio::test]
    async fn other_tasks_run_while_a_job_computes() {
        let (began, has_begun) = tokio::sync::oneshot::channel();
        let (finish, may_finish) = mpsc::channel();
        let job = tokio::spawn(account().run(async move {
            step_aside().await.unwrap();
            began.send(()).unwrap();
            may_finish.recv().unwrap()
        }));
        has_begun.await.unwrap();
        finish.send(7).unwrap();
        assert_eq!(job.await.unwrap(), 7);
    }

    #[tokio::test]
    async fn closing_waits_for_a_job_that_is_aside_and_lets_no_other_go_there() {
        let account = account();
        let closing = account.capacity.close_on_drop();
        let (began, has_begun) = tokio::sync::oneshot::channel();
        let (end, ended) = mpsc::channel();
        tokio::spawn(account.clone().run(async move {
            step_aside().await.unwrap();
            began.send(()).unwrap();
            std::thread::sleep(Duration::from_millis(100));
            end.send(()).unwrap();
        }));
        has_begun.await.unwrap();
        drop(closing);
        assert!(ended.try_recv().is_ok());
        assert!(tokio::time::timeout(Duration::from_millis(100), account.run(step_aside())).await.is_err());
    }

    #[tokio::test]
    async fn a_job_returns_to_the_workers_after_a_wait_unless_it_is_kept_aside() {
        let wait = || tokio::time::sleep(Duration::from_millis(50));
        let places = account().run(async move {
            let first = is_aside();
            step_aside().await.unwrap();
            let second = is_aside();
            wait().await;
            let third = is_aside();
            let kept = aside(async {
                wait().await;
                is_aside()
            });
            [first, second, third, kept.await.unwrap()]
        });
        assert_eq!(places.await, [false, true, false, true]);
    }

    #[tokio::test]
    async fn many_parts_of_one_job_can_step_aside_and_give_all_turns_back() {
        let account = account();
        let part = async |_| {
            step_aside().await.unwrap();
            tokio::task::yield_now().await;
            aside(async { is_aside() }).await.unwrap()
        };
        let parts = stream::iter(0..200).map(part).buffer_unordered(64).collect::<Vec<_>>();
        assert_eq!(account.clone().run(parts).await, [true; 200]);
        assert_eq!(account.capacity.processor.usage().used, 0);
    }

    #[tokio::test]
    async fn a_job_is_refused_only_until_it_stops_refusing() {
        let account = Account { patience: Some(Duration::ZERO), ..account() };
        let taken = account.capacity.processor.try_acquire(account.party, 1000).unwrap();
        let job = account.run(async move {
            assert!(step_aside().await.is_err());
            stop_refusing();
            tokio::spawn(async {
                tokio::time::sleep(Duration::from_millis(20)).await;
                drop(taken);
            });
            step_aside().await
        });
        assert!(job.await.is_ok());
    }
}
