//! `bcs-gateway`, as the tests start it.

fn main() -> std::process::ExitCode {
    bcs_gateway::main()
}
