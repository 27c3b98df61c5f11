//! Parsers that are private to other crates: a fleet's versions and cursors, a stream's framing, the Postgres URL and
//! a proxy's URL. Their files are included here, so that those crates need not be built. Each gets the same input.

#![no_main]
#![allow(dead_code, reason = "only the parsers in the included files are called")]

#[path = "../../gateway/src/pipeline/stream/framing.rs"]
mod framing;
#[path = "../../drivers/store/src/database/postgres/parameters.rs"]
mod parameters;
#[path = "../../net/src/proxy.rs"]
mod proxy;
#[path = "../../gateway/src/routes/fleet/version.rs"]
mod version;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, HeaderValue, header};

use self::framing::Framing;
use self::parameters::Parameters;
use self::proxy::Proxy;
use self::version::{Cursor, Version};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    fleet(&format!("f1.{}", BASE64_URL_SAFE_NO_PAD.encode(input)));
    for media_type in [protocol::json::MEDIA_TYPE, bcs_model::protobuf::MEDIA_TYPE] {
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(media_type))]);
        frames(input, || Framing::of_watch(&headers).unwrap());
    }
    let headers = HeaderMap::from_iter([(header::UPGRADE, HeaderValue::from_static("websocket"))]);
    frames(input, || Framing::of_upgrade(&headers).unwrap());

    let Ok(text) = str::from_utf8(input) else { return };
    fleet(text);
    _ = Parameters::read(text, |_| None).map(|parameters| parameters.list("host").len());
    if let Ok(proxy) = Proxy::parse(text) {
        _ = (proxy.address(), proxy.login());
        if let Ok(proxy) = proxy.with_login("ann", text) {
            assert_eq!(proxy.login(), Some(("ann".into(), text.into())));
        }
    }
});

fn fleet(text: &str) {
    if let Some(version) = Version::parse(text) {
        assert_eq!(Version::parse(&version.to_string()), Some(version));
    }
    if let Some(cursor) = Cursor::parse(text) {
        assert_eq!(Cursor::parse(&cursor.to_string()), Some(cursor));
    }
}

/// Messages end in the same places whether the stream comes whole or a byte at a time.
fn frames(stream: &[u8], start: impl Fn() -> Framing) {
    let mut whole = start();
    let mut by_byte = start();
    let mut rest = stream;
    while !rest.is_empty() {
        let (message, after) = rest.split_at(whole.pass_one(rest));
        for (index, byte) in message.iter().enumerate() {
            assert!(index == 0 || !by_byte.is_between_messages());
            by_byte.pass(&[*byte]);
        }
        assert_eq!(by_byte.is_between_messages(), whole.is_between_messages());
        rest = after;
    }
}

// The rest stands in for what the included files import. None of it takes part in parsing.

#[derive(Debug)]
enum Error {
    Unsuitable(String),
}

mod protocol {
    pub mod json {
        pub const MEDIA_TYPE: &str = "application/json";

        pub fn media_type(headers: &http::HeaderMap) -> String {
            headers[http::header::CONTENT_TYPE].to_str().unwrap().into()
        }
    }
}

extern crate self as aws_lc_rs;

mod digest {
    pub const SHA256: () = ();

    pub fn digest(_algorithm: &(), bytes: &[u8]) -> impl AsRef<[u8]> {
        bytes
    }
}
