//! How views learn of other replicas' writes: the barrier for readers who wait, the poll for everyone else.
//! Both only ask where the clusters stand. A view that is behind reads the log itself, and delays no other.

use std::collections::HashMap;
use std::sync::Weak;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use crate::database::Standing;
use crate::store::Core;
use crate::view::Goal;
use crate::{Error, View};

const QUEUE: usize = 4096;

struct Waiter {
    view: View,
    reply: oneshot::Sender<Result<Option<Goal>, Error>>,
}

/// Shares one query between all readers that arrived before it was sent. A query already in flight may have
/// missed a write acknowledged since, so nobody joins one.
pub(crate) struct Barrier {
    waiters: mpsc::Sender<Waiter>,
}

impl Barrier {
    pub(crate) fn start() -> Self {
        let (waiters, queue) = mpsc::channel(QUEUE);
        tokio::spawn(serve(queue));
        Self { waiters }
    }

    /// What the view must do, if anything, to hold every write acknowledged before this call.
    pub(crate) async fn pass(&self, view: &View) -> Result<Option<Goal>, Error> {
        let (reply, answer) = oneshot::channel();
        self.waiters.send(Waiter { view: view.clone(), reply }).await.map_err(|_| Error::Closed)?;
        answer.await.map_err(|_| Error::Closed)?
    }
}

async fn serve(mut queue: mpsc::Receiver<Waiter>) {
    let mut waiters = Vec::new();
    while queue.recv_many(&mut waiters, QUEUE).await > 0 {
        // Requests that have reached their sockets get as far as the queue, and share this query.
        tokio::task::yield_now().await;
        waiters.extend(arrived(&mut queue));
        let mut places = HashMap::new();
        let mut views = Vec::new();
        for Waiter { view, .. } in &waiters {
            places.entry(view.id().uid).or_insert_with(|| {
                views.push(view.clone());
                views.len() - 1
            });
        }
        let core = views[0].core();
        core.statistics.lock().barriers += 1;
        match goals(core, &views).await {
            Ok(goals) => {
                for Waiter { view, reply } in waiters.drain(..) {
                    let _ = reply.send(Ok(goals[places[&view.id().uid]]));
                }
            }
            Err(error) => {
                // Those who came meanwhile would only wait as long again.
                waiters.extend(arrived(&mut queue));
                for waiter in waiters.drain(..) {
                    let _ = waiter.reply.send(Err(error.clone()));
                }
            }
        }
    }
}

fn arrived(queue: &mut mpsc::Receiver<Waiter>) -> impl Iterator<Item = Waiter> {
    std::iter::from_fn(|| queue.try_recv().ok()).take(QUEUE)
}

async fn goals(core: &Core, views: &[View]) -> Result<Vec<Option<Goal>>, Error> {
    let probes: Vec<_> = views.iter().map(View::probe).collect();
    let mut goals = vec![None; views.len()];
    for (place, head) in core.database.heads(&probes).await? {
        let (Some(goal), Some(probe)) = (goals.get_mut(place), probes.get(place)) else { continue };
        *goal = match head.standing(probe.position) {
            Standing::Valid => views[place].note(probe, &head),
            _ => Some(Goal::Verify),
        };
    }
    Ok(goals)
}

/// Follows the log for all of a replica's views with one query.
pub(crate) async fn poll(core: Weak<Core>) {
    let mut reachable = true;
    while let Some(core) = core.upgrade() {
        let started = Instant::now();
        let mut views = core.open_views();
        views.retain(View::is_loaded);
        if !views.is_empty() {
            let outcome = goals(&core, &views).await;
            match &outcome {
                Err(error) if reachable => tracing::warn!(?error, "cannot follow the database"),
                Ok(_) if !reachable => tracing::info!("following the database again"),
                _ => {}
            }
            reachable = outcome.is_ok();
            for (view, goal) in views.iter().zip(outcome.unwrap_or_default()) {
                if let Some(goal) = goal {
                    view.nudge(goal);
                }
            }
        }
        // With thousands of views the query is no longer free, so it gets a bounded share of the time.
        let share = (started.elapsed() * 10).min(Duration::from_millis(500));
        let pause = core.options.poll_interval.max(share);
        drop((views, core));
        tokio::time::sleep(pause).await;
    }
}
