//! HTTP/1.1 by hand, for what a client library would tidy up or refuse to send.

use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::api::Api;
use crate::wait::PATIENCE;

/// One TLS connection to an [`Api`].
#[derive(Debug)]
pub struct Wire {
    stream: BufReader<TlsStream<TcpStream>>,
    prefix: String,
    /// The bearer token of each request. An empty one is not sent.
    pub token: String,
}

impl Wire {
    /// Connects to an API on 127.0.0.1.
    pub async fn open(api: &Api) -> Self {
        Self::try_open(api, "127.0.0.1").await.expect("connect")
    }

    /// The same, expecting a certificate for `name`.
    pub async fn try_open(api: &Api, name: &'static str) -> std::io::Result<Self> {
        let rest = api.url.trim_start_matches("https://");
        let (address, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(api.ca.as_bytes()).flatten());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config =
            rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.expect("TLS versions").with_root_certificates(roots).with_no_client_auth();
        let name = name.try_into().expect("a host name");
        let socket = TcpStream::connect(address).await?;
        let stream = TlsConnector::from(Arc::new(config)).connect(name, socket).await?;
        Ok(Self { stream: BufReader::new(stream), prefix: prefix.into(), token: api.token.clone() })
    }

    /// Sends a request's line and headers, with the path exactly as given.
    pub async fn begin(&mut self, method: &str, path: &str, headers: &[&str]) {
        let mut head = format!("{method} {}{path} HTTP/1.1\r\nHost: test\r\n", self.prefix);
        for header in headers {
            head += &format!("{header}\r\n");
        }
        if !self.token.is_empty() {
            head += &format!("Authorization: Bearer {}\r\n", self.token);
        }
        head += "\r\n";
        self.send(&head).await;
    }

    /// Sends anything.
    pub async fn send(&mut self, text: &str) {
        self.stream.write_all(text.as_bytes()).await.expect("send");
        self.stream.flush().await.expect("flush");
    }

    /// Reads a response's code, and its body if it states a length.
    pub async fn answer(&mut self) -> (u16, String) {
        let first = self.line().await.expect("a status line");
        let mut length = 0;
        while let Some(header) = self.line().await
            && !header.is_empty()
        {
            if let Some(stated) = header.to_lowercase().strip_prefix("content-length: ") {
                length = stated.parse().expect("a length");
            }
        }
        let mut body = vec![0; length];
        self.stream.read_exact(&mut body).await.expect("the whole body");
        let code = first.split(' ').nth(1).and_then(|code| code.parse().ok());
        (code.expect("a status code"), String::from_utf8_lossy(&body).into())
    }

    /// Asks for a path over WebSocket. A refusal is returned as its code.
    pub async fn into_websocket(
        mut self,
        path: &str,
    ) -> Result<WebSocketStream<impl AsyncRead + AsyncWrite + use<>>, u16> {
        let handshake = [
            "Connection: Upgrade",
            "Upgrade: websocket",
            "Origin: https://test",
            "Sec-WebSocket-Version: 13",
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
        ];
        self.begin("GET", path, &handshake).await;
        match self.answer().await.0 {
            101 => Ok(WebSocketStream::from_raw_socket(self.stream, Role::Client, None).await),
            code => Err(code),
        }
    }

    /// The next line, or `None` once the connection has ended. Endless silence fails the test.
    pub async fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        let read = timeout(PATIENCE, self.stream.read_line(&mut line)).await.expect("a line or the end");
        match read {
            Ok(0) | Err(_) => None,
            Ok(_) => Some(line.trim_end().to_owned()),
        }
    }
}
