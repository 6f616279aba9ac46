//! The first line and headers of an HTTP request.

use std::io::{self, BufRead, Read};

pub(super) const LONGEST: u64 = 64 * 1024;

pub struct Head {
    pub method: String,
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
}

impl Head {
    pub(super) fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut from = from.take(LONGEST);
        let mut bytes = Vec::new();
        while !bytes.ends_with(b"\r\n\r\n") {
            if from.read_until(b'\n', &mut bytes)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&bytes).map_err(io::Error::other)?;
        let headers = request.headers.iter().map(|header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        });
        Ok(Self {
            method: request.method.unwrap_or_default().to_owned(),
            target: request.path.unwrap_or_default().to_owned(),
            headers: headers.collect(),
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The length of the body.
    pub fn length(&self) -> u64 {
        self.header("content-length").and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// The headers meant for the far end, without those about this one connection.
    pub fn end_to_end(&self) -> impl Iterator<Item = &(String, String)> {
        const HOP: [&str; 6] =
            ["host", "connection", "keep-alive", "content-length", "te", "upgrade"];
        (self.headers.iter())
            .filter(|(name, _)| !name.starts_with("proxy-") && !HOP.contains(&name.as_str()))
    }
}
