//! Stands in for etcd. It stores nothing: envtest only waits for it to say that it is healthy.

use std::convert::Infallible;

use anyhow::{Context, Result};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use url::Url;

use super::apiserver::loopback;
use super::flags::Flags;

pub(super) fn run(mut flags: Flags) -> Result<()> {
    let urls = flags.take("listen-client-urls").context("--listen-client-urls is missing")?;
    let url =
        Url::parse(urls.split(',').next().unwrap_or_default()).context("--listen-client-urls is no URL")?;
    let address = (
        loopback(url.host_str().unwrap_or_default())?,
        url.port().context("--listen-client-urls has no port")?,
    );
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen at {url}"))?;
        loop {
            let (socket, _) = tokio::select! {
                accepted = listener.accept() => accepted?,
                _ = terminate.recv() => return Ok(()),
            };
            let healthy = service_fn(async |_| {
                Ok::<_, Infallible>(http::Response::new(r#"{"health":"true"}"#.to_owned()))
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), healthy));
        }
    })
}
