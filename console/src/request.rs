//! What a browser sends: a URL, a form, and where the request comes from.

use std::time::Duration;

use axum::body::Body;
use bcs_model::status::{Reason, Status};
use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::links::{Link, ROOT};

const FORM_TIMEOUT: Duration = Duration::from_secs(30);
/// No page has more. Each is looked up by a walk over all.
const MOST_PARAMETERS: usize = 64;

/// The parameters of a query or of a form.
#[derive(Default)]
pub(crate) struct Parameters(Vec<(String, String)>);

impl Parameters {
    fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().take(MOST_PARAMETERS).collect())
    }

    /// Reads a form of up to `limit` bytes.
    pub(crate) async fn read(body: Body, limit: usize) -> Result<Self, Status> {
        match tokio::time::timeout(FORM_TIMEOUT, axum::body::to_bytes(body, limit)).await {
            Ok(Ok(bytes)) => Ok(Self::parse(&bytes)),
            Ok(Err(_)) => Err(Status::new(
                Reason::RequestEntityTooLarge,
                format!(
                    "the form has more than {} KiB, or broke off; `bcs-client apply` takes larger files",
                    limit >> 10
                ),
            )),
            Err(_) => Err(Status::bad_request("the form did not arrive in time: send it again")),
        }
    }

    /// A value without the white space around it, or nothing.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.verbatim(name).trim()
    }

    pub(crate) fn verbatim(&self, name: &str) -> &str {
        self.0.iter().find(|(other, _)| other == name).map_or("", |(_, value)| value)
    }

    /// A value, unless it is empty.
    pub(crate) fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.given(name).is_some()
    }

    /// A time or an age in the API's form. People also type `2h ago`, and paste times as the console shows them.
    pub(crate) fn moment(&self, name: &str) -> Option<String> {
        Some(self.given(name)?.trim_end_matches(" ago").replace(" UTC", "Z"))
    }

    /// A value that lists words, with commas or white space between them.
    pub(crate) fn words(&self, name: &str) -> Vec<String> {
        let words = self.get(name).split(|letter: char| letter == ',' || letter.is_whitespace());
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().cloned()
    }
}

impl<const N: usize> From<[(&str, String); N]> for Parameters {
    fn from(pairs: [(&str, String); N]) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }
}

/// A request without its body.
pub(crate) struct Head {
    pub(crate) method: Method,
    /// The decoded segments of the path below the console's root.
    segments: Vec<String>,
    pub(crate) query: Parameters,
    pub(crate) headers: HeaderMap,
    /// The host and port that the browser has asked for.
    authority: String,
}

impl Head {
    pub(crate) fn new(Parts { method, uri, headers, .. }: Parts) -> Self {
        let in_header = headers.get(HOST).and_then(|host| host.to_str().ok());
        let authority =
            uri.authority().map(|authority| authority.as_str()).or(in_header).unwrap_or_default().into();
        let query = Parameters::parse(uri.query().unwrap_or_default().as_bytes());
        Self { method, segments: segments_of(uri.path()), query, headers, authority }
    }

    pub(crate) fn segments(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    pub(crate) fn is_post(&self) -> bool {
        self.method == Method::POST
    }

    /// The request's own URL.
    pub(crate) fn link(&self) -> Link {
        link_of(&self.segments, &self.query)
    }

    /// The gateway's URL as this visitor reaches it, which may not be the one that the gateway advertises.
    pub(crate) fn gateway_url(&self) -> Result<Url, Status> {
        Url::parse(&format!("https://{}", self.authority))
            .map_err(|_| Status::bad_request("the request names no host"))
    }

    /// Whether the browser says that another site's page caused the request. A sibling domain or another port counts as
    /// another site. A program that is no browser says nothing, and has no cookie to be tricked out of.
    pub(crate) fn is_from_another_site(&self) -> bool {
        if let Some(site) = self.headers.get("sec-fetch-site") {
            return site != "same-origin" && site != "none";
        }
        self.headers.get(ORIGIN).is_some_and(|origin| *origin != format!("https://{}", self.authority))
    }
}

/// The console's page that a text names. Whatever the text, the result does not lead to another site.
pub(crate) fn own_link(text: &str) -> Link {
    let (path, query) = text.split_once('?').unwrap_or((text, ""));
    link_of(&segments_of(path), &Parameters::parse(query.as_bytes()))
}

fn link_of(segments: &[String], query: &Parameters) -> Link {
    let path = segments.iter().fold(Link::to(&[]), |link, segment| link.join(segment));
    query.pairs().fold(path, |link, (name, value)| link.with(&name, value))
}

fn segments_of(path: &str) -> Vec<String> {
    let segments = path.strip_prefix(ROOT).unwrap_or_default().split('/');
    let decoded = segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned());
    decoded.filter(|segment| !["", ".", ".."].contains(&segment.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_to_return_to_is_always_one_of_the_console() {
        for (text, link) in [
            ("/console/clusters/a?q=b+c", "/console/clusters/a?q=b+c"),
            ("https://example.com/console", "/console"),
            ("//example.com", "/console"),
            ("/console/../%2e%2e//example.com", "/console/example.com"),
            ("/console/\\example.com\r\n", "/console/%5Cexample.com%0D%0A"),
        ] {
            assert_eq!(own_link(text).to_string(), link);
        }
    }
}
