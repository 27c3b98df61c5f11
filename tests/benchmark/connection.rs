//! One HTTP/1.1 connection over TLS, with nothing between the benchmark and the socket that it can spare.

use std::sync::Arc;

use bcs_tests::Api;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Method, Request, Uri};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

const JSON: &str = "application/json";

pub(crate) struct Connection {
    sender: SendRequest<Full<Bytes>>,
    host: HeaderValue,
    token: HeaderValue,
    /// Such as `/clusters/local`.
    prefix: String,
}

impl Connection {
    pub(crate) async fn open(api: &Api) -> Self {
        let url: Uri = api.url.parse().expect("a URL");
        let address = url.authority().expect("an address").as_str();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(api.ca.as_bytes()).flatten());
        let tls = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().expect("TLS versions");
        let tls = tls.with_root_certificates(roots).with_no_client_auth();

        let socket = TcpStream::connect(address).await.expect("connect");
        socket.set_nodelay(true).expect("turn off Nagle's delay");
        let name = ServerName::try_from("127.0.0.1").expect("a server name");
        let stream = TlsConnector::from(Arc::new(tls)).connect(name, socket).await.expect("shake hands");
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.expect("start HTTP");
        tokio::spawn(driver);
        Self {
            sender,
            host: address.parse().expect("a host header"),
            token: format!("Bearer {}", api.token).parse().expect("a token header"),
            prefix: url.path().trim_end_matches('/').into(),
        }
    }

    /// Returns the body of a success as it arrives.
    async fn send(&mut self, method: Method, path: &str, media_type: &'static str, body: String) -> Incoming {
        let request = Request::builder().method(&method).uri([&self.prefix, path].concat());
        let request = request.header(HOST, &self.host).header(AUTHORIZATION, &self.token);
        let request = request.header(CONTENT_TYPE, HeaderValue::from_static(media_type));
        self.sender.ready().await.expect("an open connection");
        let request = request.body(body.into()).expect("a request");
        let (head, body) = self.sender.send_request(request).await.expect("an answer").into_parts();
        assert!(head.status.is_success(), "{method} {path}: {:?}", whole(body).await);
        body
    }

    pub(crate) async fn stream(&mut self, path: &str) -> Incoming {
        self.send(Method::GET, path, JSON, String::new()).await
    }

    pub(crate) async fn get(&mut self, path: &str) -> Bytes {
        whole(self.stream(path).await).await
    }

    pub(crate) async fn post(&mut self, path: &str, body: String) -> Bytes {
        whole(self.send(Method::POST, path, JSON, body).await).await
    }

    pub(crate) async fn put(&mut self, path: &str, body: String) -> Bytes {
        whole(self.send(Method::PUT, path, JSON, body).await).await
    }

    pub(crate) async fn merge(&mut self, path: &str, patch: String) -> Bytes {
        whole(self.send(Method::PATCH, path, "application/merge-patch+json", patch).await).await
    }

    pub(crate) async fn apply(&mut self, path: &str, object: String) -> Bytes {
        let path = format!("{path}?fieldManager=benchmark");
        whole(self.send(Method::PATCH, &path, "application/apply-patch+yaml", object).await).await
    }
}

async fn whole(body: Incoming) -> Bytes {
    body.collect().await.expect("the whole body").to_bytes()
}
