//! Values that follow files.
//!
//! Comparing contents once a second works wherever files are replaced by renames or symbolic links, as
//! they are in a mounted Secret, and on network file systems.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use arc_swap::ArcSwap;

const INTERVAL: Duration = Duration::from_secs(1);

/// Builds a value from what `read` returns, and again whenever that changes. A later failure is logged
/// once and keeps the last good value.
pub(crate) fn follow<S, T>(
    what: &'static str,
    read: impl Fn() -> Result<S> + Send + 'static,
    build: impl Fn(&S) -> Result<T> + Send + 'static,
) -> Result<Arc<ArcSwap<T>>>
where
    S: PartialEq + Send + 'static,
    T: Send + Sync + 'static,
{
    let source = read()?;
    let value = Arc::new(ArcSwap::from_pointee(build(&source)?));
    let follower = Arc::downgrade(&value);
    // What was last read, or `None` if the last read failed.
    let mut seen = Some(source);
    std::thread::Builder::new().name("reload".into()).spawn(move || {
        while let Some(value) = follower.upgrade() {
            std::thread::sleep(INTERVAL);
            let source = read();
            if source.as_ref().ok() == seen.as_ref() {
                continue;
            }
            let built = match source {
                Ok(source) => build(seen.insert(source)),
                Err(error) => {
                    seen = None;
                    Err(error)
                }
            };
            match built {
                Ok(built) => {
                    value.store(Arc::new(built));
                    tracing::info!("reloaded {what}");
                }
                Err(error) => tracing::error!("cannot reload {what}, so nothing changes: {error:#}"),
            }
        }
    })?;
    Ok(value)
}
