//! Ordered, durable, watchable bytes on Postgres or SQLite.
