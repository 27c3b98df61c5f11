//! `bcs-client`, as the tests start it.

fn main() -> std::process::ExitCode {
    bcs_client::main()
}
