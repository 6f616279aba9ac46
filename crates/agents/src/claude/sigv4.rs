//! Amazon's Signature Version 4, for a `POST` to Bedrock. Amazon's own crate for it brings an
//! async runtime.

use aws_lc_rs::hmac;
use jiff::Timestamp;
use url::Url;

use crate::files::sha256;
use crate::service::Headers;

pub struct Keys {
    pub id: String,
    pub secret: String,
    pub session: Option<String>,
}

pub fn sign(keys: &Keys, region: &str, url: &Url, body: &[u8], now: Timestamp) -> Headers {
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
    let mut headers =
        vec![("host".to_owned(), host.to_owned()), ("x-amz-date".into(), time.clone())];
    headers.extend(keys.session.clone().map(|token| ("x-amz-security-token".to_owned(), token)));
    let names = headers.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(";");
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let path = url.path().split('/').map(escape).collect::<Vec<_>>().join("/");
    let mut query: Vec<_> = url
        .query_pairs()
        .map(|(name, value)| format!("{}={}", escape(&name), escape(&value)))
        .collect();
    query.sort();
    let request = format!("POST\n{path}\n{}\n{lines}\n{names}\n{}", query.join("&"), sha256(body));

    let scope = [&time[..8], region, "bedrock", "aws4_request"];
    let statement = format!("AWS4-HMAC-SHA256\n{time}\n{}\n{}", scope.join("/"), sha256(request));
    let first = format!("AWS4{}", keys.secret).into_bytes();
    let signature = scope.into_iter().chain([&*statement]).fold(first, |key, part| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    });
    let (id, scope, signature) = (&keys.id, scope.join("/"), hex::encode(signature));
    let proof = format!("Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
    headers.push(("authorization".into(), format!("AWS4-HMAC-SHA256 {proof}")));
    headers
}

fn escape(part: &str) -> String {
    let escaped = part.bytes().map(|byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    });
    escaped.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value is what botocore gives for the same request.
    #[test]
    fn a_signature_is_amazons() {
        let keys =
            Keys { id: "ID".into(), secret: "SECRET".into(), session: Some("SESSION".into()) };
        let url = "https://bedrock.example.com/model/arn%3Aa%2Fclaude-v1:0/invoke?b=1&a=x%20y";
        let now = "2027-01-02T03:04:05Z".parse().unwrap();
        let headers = sign(&keys, "eu-west-1", &url.parse().unwrap(), b"{}", now);
        let signature = "73437f3df457d4e3c8388d82cf8843691d7ad5d9d09b442a8756edb74fbd16d9";
        assert!(headers[3].1.ends_with(signature), "{headers:?}");
    }
}
