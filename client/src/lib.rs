//! The command line and library for the gateway.
