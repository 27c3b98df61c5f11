//! `console`.

use anyhow::Result;
use bcs_model::gateway::ConsoleLink;
use clap::Args;
use reqwest::Method;

use super::Session;
use super::login::open_browser;

#[derive(Args)]
pub(super) struct Open {
    /// Only print the link, which works once and for a minute
    #[arg(long)]
    print: bool,
}

impl Open {
    pub(super) async fn run(self, session: &Session) -> Result<()> {
        let api = session.gateway()?.own();
        let link: ConsoleLink = api.call(api.request(Method::POST, &["console", "links"])?).await?;
        let url = format!("{}{}", api.url(), link.path);
        session.console.line(&url);
        if !self.print {
            session
                .console
                .note("if no browser opens, open this link yourself: it works once, and for a minute");
            open_browser(&url);
        }
        Ok(())
    }
}
