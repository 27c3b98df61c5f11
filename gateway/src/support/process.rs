//! Signals and limits of the process, for the gateway and for an agent.

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Ends at the first SIGTERM or SIGINT after this call.
pub(crate) fn until_asked_to_stop() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// logrotate and certificate renewers send SIGHUP to make a server read its files again. By default it would kill us.
pub(crate) fn survive_hangups() -> Result<()> {
    let mut hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            tracing::info!(
                "SIGHUP changes nothing: renewed certificates and token files and a moved audit log are \
                 noticed without it"
            );
        }
    });
    Ok(())
}

/// Each forwarded watch takes two sockets, and a pod cannot be given more than its runtime's 1,024 from outside.
pub(crate) fn allow_all_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
