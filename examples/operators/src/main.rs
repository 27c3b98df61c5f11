//! The `example-operators` program.

fn main() -> anyhow::Result<()> {
    example_operators::main()
}
