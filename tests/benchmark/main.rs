//! The benchmark: one workload on kube-apiserver and on the gateway in turn, then the gateway at scale.
//!
//! `cargo bench -p bcs-tests --bench benchmark -- --help` lists its parts. docs/performance.md has the method and the figures.

#![expect(clippy::expect_used, reason = "a wrong answer ends the benchmark")]

mod agents;
mod caller;
mod changes;
mod chart;
mod connection;
mod console;
mod endurance;
mod envtest;
mod fleet;
mod forwarding;
mod informer;
mod lists;
mod load;
mod marks;
mod million;
mod neighbours;
mod objects;
mod report;
mod resume;
mod scale;
mod side_by_side;
mod watchers;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Arguments {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// How many times each server runs the side-by-side workload
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Only these servers run it
    #[arg(long, value_delimiter = ',')]
    servers: Vec<side_by_side::Server>,
    /// The Gateway API's HTTPRoute definition. Without it that row is not run
    #[arg(long, value_name = "FILE")]
    httproute: Option<PathBuf>,
    /// Where to draw the ratios
    #[arg(long, value_name = "SVG")]
    chart: Option<PathBuf>,
    /// How long the steady updates last
    #[arg(long, default_value_t = 10)]
    minutes: u64,
    /// Only these loads run in `neighbours`
    #[arg(long, value_delimiter = ',')]
    loads: Vec<neighbours::Load>,
    /// How many objects `million` stores
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = million::parse_objects)]
    objects: usize,
    /// How many objects `console` stores in all
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    fleet_objects: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    SideBySide,
    Forwarding,
    Tunnel,
    Agents,
    Envtest,
    Clusters,
    Fleet,
    Changes,
    Console,
    Definitions,
    Growth,
    Million,
    Neighbours,
    Replicas,
    Steady,
}

// One thread, so that the load takes as little as it can from the server that shares its cores.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments = Arguments::parse();
    let parts = if arguments.parts.is_empty() { Part::value_variants() } else { &arguments.parts };
    for part in parts {
        match part {
            Part::SideBySide => side_by_side::run(&arguments).await,
            Part::Forwarding => forwarding::run().await,
            Part::Tunnel => agents::tunnel().await,
            Part::Agents => agents::many().await,
            Part::Envtest => envtest::run().await,
            Part::Clusters => scale::clusters().await,
            Part::Fleet => fleet::run().await,
            Part::Changes => changes::run().await,
            Part::Console => console::run(arguments.fleet_objects).await,
            Part::Definitions => scale::definitions().await,
            Part::Growth => scale::growth().await,
            Part::Million => million::run(arguments.objects).await,
            Part::Neighbours => neighbours::run(&arguments.loads).await,
            Part::Replicas => endurance::replicas().await,
            Part::Steady => endurance::steady(arguments.minutes).await,
        }
    }
}
