//! Headless Chromium, which reaches nothing but loopback.

use std::path::PathBuf;
use std::{env, fs};

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};

use crate::process::{Process, Scratch, free_port, installed};
use crate::wait::{PATIENCE, eventually, within};

/// Each window's name and width.
const WINDOWS: [(&str, u32); 2] = [("narrow", 390), ("wide", 1360)];
const HEIGHT: u32 = 850;

/// One person's browser.
pub struct Browser {
    client: Client,
    /// The session's URL at chromedriver, for the commands that only Chromium has.
    session: String,
    _driver: Process,
    folder: Scratch,
}

impl Browser {
    /// Starts one with no cookies.
    pub async fn start() -> Self {
        let folder = Scratch::default();
        let port = free_port();
        let mut driver = Process::spawn(
            folder
                .command(installed("chromedriver"))
                .env("TMPDIR", folder.path())
                .arg(format!("--port={port}")),
        );
        driver.until_it_prints("started successfully").await;
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            // The browser ends when this pipe closes, so it cannot outlive its driver.
            "--remote-debugging-pipe",
        ];
        if is_root(&folder) {
            arguments.push("--no-sandbox");
        }
        let capabilities = json!({
            "acceptInsecureCerts": true,
            "goog:loggingPrefs": {"browser": "ALL"},
            "goog:chromeOptions": {"args": arguments},
        });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(capabilities).expect("a map"));
        let client = builder.connect(&format!("http://127.0.0.1:{port}")).await.expect("start Chromium");
        let id = client.session_id().await.expect("ask for the session").expect("a session");
        let browser = Self {
            client,
            session: format!("http://127.0.0.1:{port}/session/{id}"),
            _driver: driver,
            folder,
        };
        let downloads = json!({"behavior": "allow", "downloadPath": browser.folder.path()});
        browser
            .command("goog/cdp/execute", json!({"cmd": "Browser.setDownloadBehavior", "params": downloads}))
            .await;
        browser.resize(WINDOWS[1].1, HEIGHT).await;
        browser
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        let client =
            reqwest::Client::builder().tls_certs_only([]).no_proxy().build().expect("build an HTTP client");
        let response = client.post(format!("{}/{path}", self.session)).json(&body).send().await;
        let mut answer: Value =
            response.and_then(reqwest::Response::error_for_status).expect(path).json().await.expect("JSON");
        answer["value"].take()
    }

    async fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.command(
            "goog/cdp/execute",
            json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics}),
        )
        .await;
    }

    /// Loads a URL.
    pub async fn open(&self, url: &str) {
        self.client.goto(url).await.expect("load a page");
    }

    /// Presses the back button.
    pub async fn back(&self) {
        self.client.back().await.expect("go back");
    }

    /// The value of a JavaScript expression in the page. It is null while the page is being replaced.
    pub async fn evaluate(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), Vec::new()).await.unwrap_or_default()
    }

    /// All the text that the page shows.
    pub async fn text(&self) -> String {
        let text = async || {
            self.evaluate("document.readyState == 'complete' ? document.body.innerText : null")
                .await
                .as_str()
                .map(str::to_owned)
        };
        eventually("the page to load", text).await
    }

    /// Waits until the page shows all these texts, and returns all that it shows.
    pub async fn sees(&self, wanted: &[&str]) -> String {
        let check = async || {
            let text = self.text().await;
            if wanted.iter().all(|part| text.contains(part)) { Some(text) } else { None }
        };
        match within(PATIENCE, check).await {
            Some(text) => text,
            None => panic!("the page lacks some of {wanted:?}:\n{}", self.text().await),
        }
    }

    /// Clicks the last link or button with exactly this text, once there is one.
    pub async fn click(&self, text: &str) {
        self.click_on(Locator::XPath(&format!(
            "(//*[self::a or self::button][normalize-space() = '{text}'])[last()]"
        )))
        .await;
    }

    /// Clicks the first element that a CSS selector matches.
    pub async fn click_at(&self, selector: &str) {
        self.click_on(Locator::Css(selector)).await;
    }

    /// A live update can replace the element between finding and clicking it, so both are tried again.
    async fn click_on(&self, locator: Locator<'_>) {
        let click = async || self.client.find(locator).await.ok()?.click().await.ok();
        if within(PATIENCE, click).await.is_none() {
            panic!("cannot click {locator:?} in:\n{}", self.text().await);
        }
    }

    /// Gives the last field of this name a value, as pasting or choosing does.
    pub async fn fill(&self, name: &str, value: &str) {
        let script = format!(
            "(field => (field.value = {}, field.dispatchEvent(new Event('input', {{bubbles: true}}))))(Array.from(document.getElementsByName('{name}')).pop())",
            json!(value)
        );
        eventually(&format!("the field {name}"), async || self.evaluate(&script).await.as_bool()).await;
    }

    /// The value of the first field of this name.
    pub async fn value(&self, name: &str) -> String {
        let script = format!("document.getElementsByName('{name}')[0].value");
        eventually(&format!("the field {name}"), async || {
            self.evaluate(&script).await.as_str().map(str::to_owned)
        })
        .await
    }

    /// Presses keys, wherever the focus is. A line break is Enter.
    pub async fn press(&self, keys: &str) {
        for key in keys.chars() {
            let focused = self.client.active_element().await.expect("a focused element");
            focused.send_keys(&key.to_string()).await.expect("press a key");
        }
    }

    /// The content of a file that the browser has saved, once it has.
    pub async fn downloaded(&self, name: &str) -> String {
        let read =
            async || fs::read_to_string(self.folder.path().join(name)).ok().filter(|text| !text.is_empty());
        eventually(&format!("the download of {name}"), read).await
    }

    /// Checks what must hold on every page: no element came from an object's text, the script has not failed, nothing
    /// broke the content security policy, and the page needs no sideways scrolling, wide or narrow.
    ///
    /// If `BCS_SCREENSHOTS` names a folder, it also saves a picture of each width there.
    pub async fn check(&self, name: &str) {
        assert_eq!(self.evaluate("document.querySelectorAll('.injected').length").await, 0, "{name}");
        let log = self.command("se/log", json!({"type": "browser"})).await;
        // The source `network` only repeats the codes of refusals.
        let is_fault = |entry: &&Value| entry["level"] == "SEVERE" && entry["source"] != "network";
        assert_eq!(log.as_array().expect("a log").iter().find(is_fault), None, "{name}");

        for (window, width) in WINDOWS {
            self.resize(width, HEIGHT).await;
            if let Some(folder) = env::var_os("BCS_SCREENSHOTS").map(PathBuf::from) {
                let height =
                    self.evaluate("document.documentElement.scrollHeight").await.as_u64().unwrap_or(0);
                self.resize(width, (height as u32).clamp(HEIGHT, 2 * HEIGHT)).await;
                let picture = self.client.screenshot().await.expect("take a screenshot");
                fs::write(folder.join(format!("{name}-{window}.png")), picture).expect("save a screenshot");
                self.resize(width, HEIGHT).await;
            }
            let excess = self
                .evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
                .await;
            assert_eq!(excess, 0, "{name} is too wide for a {window} window");
        }
    }
}

/// Chromium refuses to run its sandbox as root.
fn is_root(own_folder: &Scratch) -> bool {
    std::os::unix::fs::MetadataExt::uid(&own_folder.path().metadata().expect("a folder")) == 0
}
