//! The console over plain HTTP, for what needs no browser.

use regex::Regex;
use reqwest::RequestBuilder;

use crate::api::{Answer, Api};

/// Somebody who is signed in to the console.
#[derive(Clone, Debug)]
pub struct Visitor {
    /// The console's root, without any token.
    pub console: Api,
    /// The `name=value` of the session's cookie.
    pub cookie: String,
}

impl Visitor {
    /// Signs in with the token of a caller at the gateway's root.
    pub async fn sign_in(caller: &Api) -> Self {
        let console = caller.with_token("").under("/console");
        let answer =
            Answer::to(console.request("POST", "/sign-in").body(format!("token={}", caller.token))).await;
        Self::after(&console, &answer)
    }

    /// The visitor whom an answer has signed in.
    pub fn after(console: &Api, answer: &Answer) -> Self {
        assert_eq!(answer.code, 303, "{}", answer.body);
        let cookie = answer.header("set-cookie")[0].split(';').next().expect("a cookie").to_owned();
        Self { console: console.clone(), cookie }
    }

    /// Begins a request with the cookie.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.console.request(method, path).header("cookie", &self.cookie)
    }

    /// Asks for a page.
    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path)).await
    }

    /// The HTML of a page that must be served.
    pub async fn page(&self, path: &str) -> String {
        self.get(path).await.ok().as_str().expect("HTML").to_owned()
    }

    /// Begins to send a form, with the session's form token.
    pub async fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let token = Self::field(&self.page("/account").await, "form-token");
        let mut url = reqwest::Url::parse("form:").expect("a URL");
        url.query_pairs_mut().extend_pairs(fields).append_pair("form-token", &token);
        self.request("POST", path).body(url.query().unwrap_or_default().to_owned())
    }

    /// Sends that form.
    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        Answer::to(self.form(path, fields).await).await
    }

    /// The value of a page's hidden field.
    pub fn field(page: &str, name: &str) -> String {
        let pattern = Regex::new(&format!(r#"name="{name}" value="([^"]*)""#)).expect("a pattern");
        let value = &pattern.captures(page).unwrap_or_else(|| panic!("no field {name} in {page}"))[1];
        value.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    }
}
