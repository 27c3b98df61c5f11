//! Records a real kube-apiserver's answers to the case files whose names contain any argument, or to all.

use std::process::ExitCode;

use bcs_tests::conformance::{Suite, record};

#[tokio::main]
async fn main() -> ExitCode {
    let filters: Vec<String> = std::env::args().skip(1).collect();
    let problems = record(&Suite::load(&filters)).await;
    problems.iter().for_each(|problem| eprintln!("{problem}"));
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
