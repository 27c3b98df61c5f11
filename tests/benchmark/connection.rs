//! One HTTP/1.1 connection over TLS. It speaks the protocol itself, because a general client would take
//! processor time from the server that shares its cores.

use std::io::{self, Write};
use std::sync::Arc;

use bcs_tests::Api;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CipherSuite, ClientConfig, RootCertStore};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

const JSON: &str = "application/json";

pub(crate) struct Connection {
    stream: TlsStream<TcpStream>,
    /// The start of every path, such as `/clusters/local`.
    prefix: String,
    /// The header lines that every request has.
    headers: String,
    line: String,
    /// What is left of the answer's body, or of its current chunk.
    unread: usize,
    more_chunks: bool,
}

impl Connection {
    pub(crate) async fn open(api: &Api) -> Self {
        let url = api.url.trim_start_matches("https://").trim_end_matches('/');
        let (address, prefix) = url.split_at(url.find('/').unwrap_or(url.len()));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(api.ca.as_bytes()).flatten());
        // kube-apiserver picks this cipher, and the gateway leaves the choice to its client. Both should do the same work.
        let mut provider = rustls::crypto::aws_lc_rs::default_provider();
        provider.cipher_suites.retain(|cipher| cipher.suite() == CipherSuite::TLS13_AES_128_GCM_SHA256);
        let tls = ClientConfig::builder_with_provider(provider.into());
        let tls = tls.with_safe_default_protocol_versions().expect("TLS versions");
        let tls = tls.with_root_certificates(roots).with_no_client_auth();

        let socket = TcpStream::connect(address).await.expect("connect");
        socket.set_nodelay(true).expect("turn off Nagle's delay");
        let name = ServerName::try_from("127.0.0.1").expect("a server name");
        Self {
            stream: TlsConnector::from(Arc::new(tls)).connect(name, socket).await.expect("shake hands"),
            prefix: prefix.into(),
            headers: format!("Host: {address}\r\nAuthorization: Bearer {}\r\n", api.token),
            line: String::new(),
            unread: 0,
            more_chunks: false,
        }
    }

    /// Begins a get, whose body [`Self::read_more`] gives as it arrives.
    pub(crate) async fn stream(&mut self, path: &str) {
        self.send("GET", path, JSON, "").await.expect("an answer");
    }

    /// Asks for this media type in all later requests.
    pub(crate) fn accept(&mut self, media_type: &str) {
        self.headers += &format!("Accept: {media_type}\r\n");
    }

    /// Appends the next piece of the body, or returns false at its end.
    pub(crate) async fn read_more(&mut self, body: &mut Vec<u8>) -> io::Result<bool> {
        while self.unread == 0 && self.more_chunks {
            // Each chunk starts with its size and ends with an empty line. The last one has the size 0.
            match self.read_line().await? {
                "" => {}
                "0" => self.more_chunks = !self.read_line().await?.is_empty(),
                size => self.unread = usize::from_str_radix(size, 16).map_err(io::Error::other)?,
            }
        }
        if self.unread == 0 {
            return Ok(false);
        }
        let arrived = self.stream.fill_buf().await?;
        let taken = arrived.len().min(self.unread);
        body.extend_from_slice(&arrived[..taken]);
        self.stream.consume(taken);
        self.unread -= taken;
        if taken == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(true) }
    }

    pub(crate) async fn get(&mut self, path: &str) -> Vec<u8> {
        self.call("GET", path, JSON, "").await
    }

    pub(crate) async fn post(&mut self, path: &str, body: String) -> Vec<u8> {
        self.call("POST", path, JSON, &body).await
    }

    pub(crate) async fn put(&mut self, path: &str, body: String) -> Vec<u8> {
        self.call("PUT", path, JSON, &body).await
    }

    pub(crate) async fn delete(&mut self, path: &str) -> Vec<u8> {
        self.call("DELETE", path, JSON, "").await
    }

    pub(crate) async fn merge(&mut self, path: &str, patch: String) -> Vec<u8> {
        self.call("PATCH", path, "application/merge-patch+json", &patch).await
    }

    pub(crate) async fn apply(&mut self, path: &str, object: String) -> Vec<u8> {
        self.call("PATCH", &format!("{path}?fieldManager=benchmark"), "application/apply-patch+yaml", &object)
            .await
    }

    async fn call(&mut self, method: &str, path: &str, media_type: &str, body: &str) -> Vec<u8> {
        self.send(method, path, media_type, body).await.expect("an answer");
        self.read_rest().await.expect("the whole body")
    }

    /// Sends a request, and reads the head of its answer, which must be a success.
    async fn send(&mut self, method: &str, path: &str, media_type: &str, body: &str) -> io::Result<()> {
        let Self { prefix, headers, .. } = &*self;
        let length = body.len();
        let mut request = Vec::with_capacity(1024 + length);
        write!(request, "{method} {prefix}{path} HTTP/1.1\r\n{headers}")?;
        write!(request, "Content-Type: {media_type}\r\nContent-Length: {length}\r\n\r\n{body}")?;
        self.stream.write_all(&request).await?;
        self.stream.flush().await?;

        let succeeded = self.read_line().await?.starts_with("HTTP/1.1 2");
        while let Some((name, value)) = self.read_line().await?.split_once(':') {
            if name.eq_ignore_ascii_case("content-length") {
                self.unread = value.trim().parse().map_err(io::Error::other)?;
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                self.more_chunks = true;
            }
        }
        assert!(succeeded, "{method} {path}: {}", self.read_rest().await?.escape_ascii());
        Ok(())
    }

    async fn read_line(&mut self) -> io::Result<&str> {
        self.line.clear();
        self.stream.read_line(&mut self.line).await?;
        self.line.strip_suffix("\r\n").ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    async fn read_rest(&mut self) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        while self.read_more(&mut body).await? {}
        Ok(body)
    }
}
