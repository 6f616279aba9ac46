//! What a service's error means.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use ureq::http::HeaderMap;

use crate::json::text;
use crate::{Cause, Failure, parse};

const LONGEST_MESSAGE: usize = 400;

const NO_CREDIT: &[&str] =
    &["credit balance", "insufficient_quota", "billing_error", "usage_not_included"];

#[rustfmt::skip]
const TOO_LONG: &[&str] = &[
    "prompt is too long", "context_length_exceeded", "context size", "context window",
    "context length", "input is too long", "request too large",
];

#[rustfmt::skip]
const BAD_KEY: &[&str] = &[
    "authentication_error", "invalid_api_key", "api_key_invalid", "api key not valid",
    "incorrect api key", "invalid api key",
];

pub enum Trouble {
    /// Every request to the service must wait.
    Limited(Option<Duration>),
    /// It may pass in a moment.
    Passing(Failure),
    /// Nothing will work until a person or the clock acts.
    Lasting(Failure),
    /// It is about this one request, and a client may know what to do.
    Rejected(Failure),
}

/// An error inside a stream has the status 200.
pub fn classify(status: u16, headers: &HeaderMap, body: &str, remedy: &str) -> Trouble {
    let parsed = parse::one(body.as_bytes()).ok().flatten().unwrap_or_default();
    let parsed = parsed.get(0).unwrap_or(&parsed);
    let error = parsed.get("error").unwrap_or(parsed);
    let places = [&error["message"], &error["Message"], &error["detail"], error];
    let said = places.into_iter().map(text).find(|said| !said.is_empty());
    // A proxy's error page would fill the message with markup.
    let is_page = body.trim_start().starts_with('<');
    let said = said.unwrap_or(if is_page { "a web page" } else { body });
    let said: String = said.trim().chars().take(LONGEST_MESSAGE).collect();
    let lower = body.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let lasting = |cause, message: String| Trouble::Lasting(Failure::new(cause, message));
    let rejected = |message: String| Trouble::Rejected(Failure::new(Cause::Rejected, message));

    let plan_is_spent =
        status == 429 && header("anthropic-ratelimit-unified-status") == Some("rejected");
    if plan_is_spent || mentions(&["usage_limit_reached", "api usage limits"]) {
        let second = header("anthropic-ratelimit-unified-reset").and_then(|it| it.parse().ok());
        let resets = reset_time(second, error, &said);
        let resets = resets.or_else(|| Timestamp::now().checked_add(retry_after(headers)?).ok());
        let window = match header("anthropic-ratelimit-unified-representative-claim") {
            Some("five_hour") => "five-hour ",
            Some(claim) if claim.starts_with("seven_day") => "weekly ",
            _ => "",
        };
        return lasting(
            Cause::UsageLimit { resets },
            format!("the {window}usage limit is reached"),
        );
    }
    match status {
        _ if status == 402 || mentions(NO_CREDIT) => {
            lasting(Cause::NoCredit, format!("add credit to the account; the service says: {said}"))
        }
        300..400 => rejected(format!(
            "the service has moved to {}, and no key is sent on: correct its address",
            header("location").unwrap_or("another address")
        )),
        _ if status == 404 || mentions(&["model_not_found"]) => rejected(format!(
            "the service has no such model ({said}): choose one with --model, and check the address"
        )),
        _ if [401, 403].contains(&status) || mentions(BAD_KEY) => lasting(
            Cause::Login,
            format!("the model's service turned the login down ({said}): {remedy}"),
        ),
        _ if status == 413 || mentions(TOO_LONG) => {
            let message = format!(
                "the prompt is too long for the model ({said}): shorten it, or choose a larger model with --model"
            );
            Trouble::Rejected(Failure::new(Cause::TooLong, message))
        }
        _ if status == 429 || status == 200 && mentions(&["rate_limit", "too many"]) => {
            Trouble::Limited(retry_after(headers))
        }
        200 if mentions(&["invalid_prompt", "_policy"]) => Trouble::Rejected(Failure::refused()),
        200 | 408 | 409 | 500.. => {
            let status = if status == 200 { String::new() } else { format!("{status} ") };
            let message = format!("the model's service is failing ({status}{said})");
            Trouble::Passing(Failure::new(Cause::Unavailable, message))
        }
        _ => rejected(format!("the service turned the request down ({status} {said})")),
    }
}

/// An agent that goes around the gateway reports its service's errors only in prose.
pub fn from_prose(failure: Failure, remedy: &str) -> Failure {
    let lower = failure.message.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let cause = match failure.cause {
        Cause::Rejected if mentions(NO_CREDIT) => Cause::NoCredit,
        Cause::Rejected if mentions(&["usage limit", "usage_limit", "hit your limit"]) => {
            Cause::UsageLimit { resets: None }
        }
        Cause::Rejected
            if mentions(BAD_KEY) || mentions(&["unauthorized", "invalid x-api-key"]) =>
        {
            Cause::Login
        }
        Cause::Rejected if mentions(&["rate limit", "rate_limit", "overloaded"]) => {
            Cause::Unavailable
        }
        cause => cause,
    };
    match cause {
        Cause::Login => Failure::new(cause, format!("{failure}: {remedy}")),
        cause => Failure { cause, ..failure },
    }
}

fn reset_time(second: Option<i64>, error: &Value, said: &str) -> Option<Timestamp> {
    if let Some(second) = second.or(error["resets_at"].as_i64()) {
        return Timestamp::from_second(second).ok();
    }
    if let Some(seconds) = error["resets_in_seconds"].as_i64() {
        return Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok();
    }
    let prose = said.split("regain access on ").nth(1)?.split(" UTC").next()?;
    TimeZone::UTC.to_timestamp(DateTime::strptime("%F at %H:%M", prose).ok()?).ok()
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| header(name)?.parse::<f64>().ok();
    let date = || {
        let date = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?;
        Some(date.timestamp().duration_since(Timestamp::now()).as_secs_f64())
    };
    let seconds = number("retry-after-ms").map(|ms| ms / 1e3).or(number("retry-after"));
    // No limit lasts over a month, and a sum with this cannot overflow.
    Duration::try_from_secs_f64(seconds.or_else(date)?.clamp(0.0, 2.7e6)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_providers_wording_gets_its_cause() {
        let resets = |time: &str| Cause::UsageLimit { resets: time.parse().ok() };
        for (status, body, cause) in [
            (
                429,
                r#"{"error":{"type":"usage_limit_reached","resets_at":60}}"#,
                resets("1970-01-01T00:01Z"),
            ),
            (
                400,
                r#"{"error":{"message":"You have reached your specified API usage limits. You will regain access on 2027-02-01 at 00:00 UTC."}}"#,
                resets("2027-02-01T00:00Z"),
            ),
            (429, r#"{"error":{"code":"insufficient_quota"}}"#, Cause::NoCredit),
            (429, r#"{"error":{"message":"Request too large for gpt-5"}}"#, Cause::TooLong),
            (400, r#"[{"error":{"message":"API key not valid."}}]"#, Cause::Login),
            (200, r#"{"type":"error","error":{"type":"overloaded_error"}}"#, Cause::Unavailable),
            (502, "<html>é</html>", Cause::Unavailable),
            (301, "", Cause::Rejected),
        ] {
            let (Trouble::Passing(failure)
            | Trouble::Lasting(failure)
            | Trouble::Rejected(failure)) = classify(status, &HeaderMap::new(), body, "")
            else {
                panic!("{body} is no rate limit");
            };
            assert_eq!(failure.cause, cause, "{body}");
        }
    }

    #[test]
    fn an_agents_prose_gets_its_cause() {
        for (said, cause) in [
            ("Internal error: Unauthorized", Cause::Login),
            ("Your credit balance is too low", Cause::NoCredit),
            ("The usage limit has been reached", Cause::UsageLimit { resets: None }),
            ("Incorrect API key provided", Cause::Login),
            ("Overloaded", Cause::Unavailable),
            ("Invalid params", Cause::Rejected),
        ] {
            assert_eq!(from_prose(Failure::new(Cause::Rejected, said), "").cause, cause);
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        for (value, seconds) in [
            ("1.5", Some(1.5)),
            ("Wed, 21 Oct 2015 07:28:00 GMT", Some(0.0)),
            ("1e99", Some(2.7e6)),
            ("NaN", None),
            ("soon", None),
        ] {
            let headers = [("retry-after".parse().unwrap(), value.parse().unwrap())];
            let after = retry_after(&headers.into_iter().collect());
            assert_eq!(after.map(|after| after.as_secs_f64()), seconds, "{value}");
        }
    }
}
