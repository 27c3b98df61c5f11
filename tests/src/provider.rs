//! A real OpenID Connect provider, and a person who signs in at it.

use regex::Regex;

use crate::gateway::{Gateway, GatewayBuilder};
use crate::process::{Process, Scratch, free_port, installed, repository};
use crate::tls::Authority;
use crate::tool::Tool;

/// npm's oidc-provider on loopback. It has one public client, `bcs`, and puts everybody in the group `shop-team`.
#[derive(Debug)]
pub struct Provider {
    /// Its log has a line for each token that it grants.
    pub process: Process,
    url: String,
    ca_file: String,
    _folder: Scratch,
}

impl Provider {
    /// Starts one whose ID tokens last this many seconds.
    pub async fn start(token_seconds: u32) -> Self {
        let folder = Scratch::default();
        let authority = Authority::default();
        let identity = authority.server(&["127.0.0.1"]);
        folder.write("server.crt", identity.certificate);
        folder.write("server.key", identity.key);
        let port = free_port();
        let mut command = folder.command(installed("node-with-oidc-provider"));
        command
            .arg(repository().join("tests/oidc-provider/provider.mjs"))
            .args([port.to_string(), token_seconds.to_string()]);
        let mut process = Process::spawn(&mut command);
        process.until_it_prints("listening").await;
        Self {
            process,
            url: format!("https://127.0.0.1:{port}"),
            ca_file: folder.write("ca.crt", authority.pem()),
            _folder: folder,
        }
    }

    /// A gateway that trusts it.
    pub fn gateway(&self) -> GatewayBuilder {
        Gateway::builder().flags(&[
            "--oidc-issuer-url",
            &self.url,
            "--oidc-audience",
            "bcs",
            "--oidc-ca-file",
            &self.ca_file,
        ])
    }

    /// Does what a person does who is shown a URL by `bcs-client login`: opens it, and submits each page's form.
    pub async fn sign_in(&self, login: &Process, name: &str) {
        login.prints("open https://").await;
        let find = |pattern: &str, text: &str| {
            let pattern = Regex::new(pattern).expect("a pattern");
            let found = pattern.captures_iter(text).map(|found| found.extract::<2>().1);
            Vec::from_iter(found.map(|parts| parts.map(str::to_owned)))
        };
        let mut request = find(r"open (https://\S+)( )", &login.log())[0][0].clone();
        let browser = Tool::new("curl".into());
        for _page in 0..10 {
            let options = format!(
                "--silent --show-error --fail-with-body --location --cacert {} -b jar -c jar",
                self.ca_file
            );
            let page = browser.run(&format!("{options} {request}")).await.ok();
            let Some([_, action]) = find(r#"(<form[^>]*) action="([^"]+)""#, &page).pop() else { return };
            request = action;
            for [field, value] in find(r#"type="hidden" name="([^"]+)" value="([^"]*)""#, &page) {
                request += &format!(" --data-urlencode {field}={value}");
            }
            if page.contains(r#"name="password""#) {
                request += &format!(" --data-urlencode login={name} --data password=any");
            }
        }
        panic!("the provider's pages do not end");
    }
}
