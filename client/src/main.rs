//! The `bcs-client` program.

fn main() -> std::process::ExitCode {
    bcs_client::main()
}
