//! Postgres services as they really come.
