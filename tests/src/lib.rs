//! Drives the real programs: integration tests, conformance and the benchmark.
