//! Ways to put load on a server, and to measure it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use bcs_tests::{Api, Process};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::connection::Connection;

pub(crate) const CONNECTIONS: usize = 64;

/// When a load ends.
#[derive(Clone, Copy)]
pub(crate) enum Until {
    Count(usize),
    Elapsed(Duration),
}

/// A load that lasts long enough to reach a steady rate.
pub(crate) const UNTIL_STEADY: Until = Until::Elapsed(Duration::from_secs(3));

/// One request of a load.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// Which connection makes it.
    pub client: usize,
    /// Its place among all the requests.
    pub number: usize,
}

/// Requests a second over [`CONNECTIONS`] connections, each of which waits for its answer.
pub(crate) async fn rate(api: &Api, until: Until, request: impl AsyncFn(&mut Connection, Call)) -> f64 {
    rate_over(CONNECTIONS, api, until, request).await
}

/// Like [`rate`], over another number of connections.
pub(crate) async fn rate_over(
    connections: usize,
    api: &Api,
    until: Until,
    request: impl AsyncFn(&mut Connection, Call),
) -> f64 {
    let connections = all((0..connections).map(|_| Connection::open(api))).await;
    let made = Cell::new(0);
    let start = Instant::now();
    let goes_on = || match until {
        Until::Count(count) => made.get() < count,
        Until::Elapsed(time) => start.elapsed() < time,
    };
    let work = async |(client, mut connection)| {
        while goes_on() {
            let number = made.get();
            made.set(number + 1);
            request(&mut connection, Call { client, number }).await;
        }
    };
    all(connections.into_iter().enumerate().map(work)).await;
    made.get() as f64 / start.elapsed().as_secs_f64()
}

/// The milliseconds that each of `count` requests took, one after another, in rising order.
pub(crate) async fn latencies(
    api: &Api,
    count: usize,
    mut request: impl AsyncFnMut(&mut Connection, usize),
) -> Vec<f64> {
    let mut connection = Connection::open(api).await;
    let mut times = Vec::new();
    for number in 0..count {
        times.push(milliseconds(request(&mut connection, number)).await);
    }
    sorted(times)
}

/// The median milliseconds of a request. A quick one is noisier, and is repeated more often.
pub(crate) async fn median_time(mut request: impl AsyncFnMut(usize)) -> f64 {
    const FEWEST: usize = 7;
    const MOST: usize = 201;
    const ENOUGH: Duration = Duration::from_secs(1);
    let start = Instant::now();
    let mut times = Vec::new();
    while times.len() < FEWEST || (times.len() < MOST && start.elapsed() < ENOUGH) {
        times.push(milliseconds(request(times.len())).await);
    }
    median(&sorted(times))
}

pub(crate) async fn milliseconds(work: impl Future<Output = ()>) -> f64 {
    let start = Instant::now();
    work.await;
    start.elapsed().as_secs_f64() * 1e3
}

pub(crate) fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

pub(crate) fn median(sorted: &[f64]) -> f64 {
    sorted[sorted.len() / 2]
}

pub(crate) fn percentile_99(sorted: &[f64]) -> f64 {
    sorted[sorted.len() * 99 / 100]
}

/// Runs futures together, waking only those that can go on.
pub(crate) async fn all<T>(futures: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
    futures.collect::<FuturesUnordered<_>>().collect().await
}

/// Resident memory, in MiB.
pub(crate) fn memory(process: &Process) -> f64 {
    memory_by_id(process.id())
}

pub(crate) fn memory_by_id(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).expect("the process's status");
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("its resident size");
    let kib: f64 = resident.trim_end_matches("kB").trim().parse().expect("a number");
    kib / 1024.0
}
