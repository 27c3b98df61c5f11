//! The example operators, for the tests.

fn main() -> anyhow::Result<()> {
    example_operators::main()
}
