//! What ends an open stream.
