//! The `bcs-gateway` program.

fn main() -> std::process::ExitCode {
    bcs_gateway::main()
}
