//! All of one turn's requests to its model: paced, retried, counted and held to the budget.
//! A client's requests and those of its shell take this same way as kapell's own.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kapell_sandbox::Cancel;
use serde_json::Value;
use ureq::http::response::Parts;
use ureq::http::{HeaderMap, Response};

use super::trouble::{Trouble, classify, retry_after};
use super::{Headers, Service};
use crate::json::list;
use crate::limits::{ANSWER, STREAM, TRANSCRIPT};
use crate::wire::{Frames, Reply, Stop};
use crate::{Cause, Event, Failure, Next, Price, Settings, Stage, Usage, Watcher};

/// Riding out a blip here keeps the turn's work. After these the caller starts the turn again.
const MOST_TRIES: u32 = 4;
/// How long a request is held for a rate limit. Clients give up at five minutes.
const LONGEST_HOLD: Duration = Duration::from_secs(240);
/// A reply is weighed each time that this much more of it has come.
const WEIGHED_EVERY: usize = 1 << 20;
const LARGEST_ERROR: u64 = 1 << 20;
const BYTES_IN_A_TOKEN: usize = 4;

pub struct Request {
    /// A path, and perhaps a query.
    pub target: String,
    pub headers: Headers,
    pub body: Vec<u8>,
    pub model: String,
    /// It asks a model to write. A count of tokens, or a search, has no reply to read.
    pub generates: bool,
    pub has_tools: bool,
}

impl Request {
    pub fn has_tools(body: &Value) -> bool {
        list(&body["input"]).chain([body]).any(|holder| list(&holder["tools"]).next().is_some())
    }
}

pub enum Opened {
    Reply(Response<ureq::Body>),
    /// With the service's own words, for a client that can act on them.
    Rejected(Parts, String, Failure),
}

pub struct Line {
    /// Cancelled when the turn is, or is given up. It ends the client.
    pub stop: Cancel,
    cancel: Cancel,
    watcher: Arc<dyn Watcher>,
    prices: BTreeMap<String, Price>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    given_up: Option<Failure>,
    /// How the conversation's last request ended.
    last: Option<Result<Stop, Failure>>,
    /// The last reply's text, after the pieces before it that hit the output limit.
    said: String,
    /// Once a request has had tools, one without is a client's own errand, such as a title.
    saw_tools: bool,
    breaks: u32,
    counted: Usage,
    has_users_price: bool,
    /// The weight of the turn's events.
    kept: usize,
}

impl Line {
    pub fn new(stage: &Stage, settings: &Settings) -> Arc<Self> {
        Arc::new(Self {
            stop: stage.cancel.child(),
            cancel: stage.cancel.clone(),
            watcher: stage.watcher.clone(),
            prices: settings.choices.prices.clone(),
            state: Mutex::default(),
        })
    }

    pub fn report(&self, event: Event) {
        match &event {
            Event::Usage(usage) => self.state().counted += *usage,
            event if !self.keep(event.weight()) => return,
            _ => {}
        }
        self.watcher.report(event);
    }

    /// Whether the turn has room for this much more. If not, it is given up.
    pub fn keep(&self, weight: usize) -> bool {
        let mut state = self.state();
        state.kept += weight;
        let room = TRANSCRIPT.check(state.kept);
        drop(state);
        room.map_err(|failure| self.give_up(failure)).is_ok()
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.report(Event::Notice { text: text.into() });
    }

    /// Sends the request until the service answers it, or else gives the turn up.
    pub fn open(&self, service: &Service, request: &Request) -> Result<Opened, Failure> {
        self.persist(service, request).map_err(|failure| {
            service.note.take(&failure, &request.model);
            self.give_up(failure)
        })
    }

    fn persist(&self, service: &Service, request: &Request) -> Result<Opened, Failure> {
        let (began, mut tries, mut turned_down) = (Instant::now(), 0, false);
        loop {
            self.wait_for_pace(service, began)?;
            let unpriced = request.generates && self.price(request, None, 0).is_none();
            let allowed = self.watcher.may_spend(unpriced.then_some(&request.model));
            allowed.map_err(|reason| Failure::new(Cause::Budget, reason))?;
            let (secret, sent) = match service.sign(request, turned_down) {
                // A slow renewal must not cost the turn its work.
                Err(failure) if failure.cause == Cause::Unavailable => {
                    tries += 1;
                    self.back_off(failure, tries, None)?;
                    continue;
                }
                secret => (secret?, Timestamp::now()),
            };
            let quota = service.quota(&secret, &request.model);
            if let Some(wait) = quota.wait(sent).filter(|wait| *wait > LONGEST_HOLD / 8) {
                return Err(limited_for(wait));
            }
            let (failure, asked_wait) = match service.post(request, &secret) {
                Ok(response) if is_web_page(&response) => {
                    let page = format!("a web page (status {})", response.status().as_u16());
                    return Err(no_api(service, &page));
                }
                Ok(response) if response.status().is_success() => {
                    service.pace.ease(sent, Timestamp::now());
                    service.note.lift(&request.model);
                    return Ok(Opened::Reply(response));
                }
                Ok(response) => {
                    let (parts, body) = response.into_parts();
                    let body = error_text(body, &secret);
                    match classify(parts.status.as_u16(), &parts.headers, &body, &service.remedy) {
                        Trouble::Limited(Some(wait)) if wait > LONGEST_HOLD => {
                            let _ = quota.strike(sent, Timestamp::now(), Some(wait));
                            return Err(limited_for(wait));
                        }
                        Trouble::Limited(after) => {
                            self.strike(service, sent, after)?;
                            continue;
                        }
                        // The user's own client may have renewed the login a moment ago.
                        Trouble::Lasting(it) if it.cause == Cause::Login && !turned_down => {
                            turned_down = true;
                            continue;
                        }
                        Trouble::Lasting(failure) => return Err(failure),
                        Trouble::Rejected(failure) => {
                            self.note(request, Err(failure.clone()), "");
                            return Ok(Opened::Rejected(parts, body, failure));
                        }
                        Trouble::Passing(failure) => (failure, retry_after(&parts.headers)),
                    }
                }
                Err(ureq::Error::Timeout(ureq::Timeout::PerRead)) => return Err(silent(service)),
                Err(error) => {
                    let message = format!(
                        "cannot reach {} ({error}): check the address and the network",
                        service.origin()
                    );
                    (Failure::new(Cause::Unavailable, message), None)
                }
            };
            tries += 1;
            self.back_off(failure, tries, asked_wait)?;
        }
    }

    /// Reads a reply, and hands each piece on once it is counted. If another request would fare no
    /// better than this one, the turn is given up.
    pub fn read(
        &self,
        service: &Service,
        request: &Request,
        response: Response<ureq::Body>,
        pass: &mut dyn FnMut(&[u8]),
    ) -> Result<Reply, Failure> {
        let kind = response.headers().get("content-type").and_then(|it| it.to_str().ok());
        let mut frames = Frames::new(kind.unwrap_or_default());
        let (mut body, mut buffer) = (response.into_body().into_reader(), [0; 16 * 1024]);
        let (mut reply, mut counted, mut size) = (Reply::default(), Usage::default(), 0);
        let fault = loop {
            let count = match body.read(&mut buffer).map_err(ureq::Error::from) {
                Ok(count) => count,
                Err(ureq::Error::Timeout(_)) if reply.stop.is_none() => {
                    return Err(self.give_up(silent(service)));
                }
                Err(error) => break error.to_string(),
            };
            size += count;
            let was_whole = reply.stop.is_some();
            let taken = STREAM.check(size).and_then(|()| {
                frames.push(&buffer[..count])?.iter().for_each(|frame| reply.take(frame));
                if count == 0 || size % WEIGHED_EVERY < count { reply.check() } else { Ok(()) }
            });
            if count == 0 && reply.stop.is_some() && reply.usage.tokens() == 0 {
                self.notice("the service counts no tokens, so they are estimated");
                reply.usage = estimate(request, &reply);
            }
            self.count(request, &reply, &mut counted);
            taken.map_err(|failure| self.give_up(failure))?;
            if let Some(stop) = reply.stop.filter(|_| !was_whole) {
                self.note(request, Ok(stop), &reply.text);
            }
            if self.stop.is_cancelled() {
                return Err(Failure::cancelled());
            }
            if count == 0 || reply.error.is_some() {
                let judged = self.judge(service, request, &reply, "it ended early");
                pass(&buffer[..count]);
                return judged.map(|()| reply);
            }
            pass(&buffer[..count]);
        };
        reply.check().map_err(|failure| self.give_up(failure))?;
        self.judge(service, request, &reply, &fault).map(|()| reply)
    }

    fn judge(
        &self,
        service: &Service,
        request: &Request,
        reply: &Reply,
        fault: &str,
    ) -> Result<(), Failure> {
        let broke = |fault: &str| {
            Failure::new(Cause::Unavailable, format!("the model's reply broke off: {fault}"))
        };
        let error = reply.error.as_ref().map(Value::to_string);
        let failure = match error.map(|it| classify(200, &HeaderMap::new(), &it, &service.remedy)) {
            None if reply.stop.is_some() || !request.generates => return Ok(()),
            None if reply.is_foreign == Some(true) => no_api(service, "JSON that is no model's"),
            None => broke(fault),
            Some(Trouble::Limited(after)) => {
                self.strike(service, Timestamp::now(), after)?;
                broke("a rate limit")
            }
            Some(Trouble::Passing(it) | Trouble::Lasting(it) | Trouble::Rejected(it)) => it,
        };
        self.note(request, Err(failure.clone()), "");
        let mut state = self.state();
        state.breaks += 1;
        let may_go_on = !matches!(failure.next(), Next::Pause { .. });
        if !may_go_on || state.breaks >= MOST_TRIES {
            drop(state);
            self.give_up(failure.clone());
        }
        Err(failure)
    }

    /// Waits before the next try, or gives the failure back if there is to be none.
    pub fn back_off(
        &self,
        failure: Failure,
        tries: u32,
        asked: Option<Duration>,
    ) -> Result<(), Failure> {
        if tries >= MOST_TRIES || self.stop.is_cancelled() {
            return Err(failure);
        }
        // The jitter keeps agents that failed together from coming back together.
        let jitter = Timestamp::now().subsec_nanosecond().unsigned_abs() % 250;
        let wait = Duration::from_millis((250 << tries) + u64::from(jitter));
        let wait = wait.max(asked.unwrap_or_default().min(LONGEST_HOLD / MOST_TRIES));
        self.notice(format!("{failure}: trying again in {:.0} s", wait.as_secs_f64()));
        self.sleep(wait)
    }

    fn strike(
        &self,
        service: &Service,
        sent: Timestamp,
        after: Option<Duration>,
    ) -> Result<(), Failure> {
        service.pace.strike(sent, Timestamp::now(), after).map_err(|error| {
            let message = format!("the service limits the rate, and that cannot be noted: {error}");
            Failure::new(Cause::RateLimit { until: Timestamp::now() }, message)
        })
    }

    fn wait_for_pace(&self, service: &Service, began: Instant) -> Result<(), Failure> {
        let mut told = false;
        while let Some(wait) = service.pace.wait(Timestamp::now()) {
            if began.elapsed() + wait > LONGEST_HOLD {
                return Err(limited_for(wait));
            }
            if !std::mem::replace(&mut told, true) && wait.as_millis() >= 500 {
                self.notice(format!("rate limit: waiting {:.0} s", wait.as_secs_f64()));
            }
            self.sleep(wait)?;
        }
        self.sleep(Duration::ZERO)
    }

    fn sleep(&self, wait: Duration) -> Result<(), Failure> {
        if self.stop.sleep(wait) { Err(Failure::cancelled()) } else { Ok(()) }
    }

    /// The model that answers may not be the one that was asked for: a local server has only one.
    fn price(&self, request: &Request, answering: Option<&str>, prompt: u64) -> Option<Price> {
        let model = answering.unwrap_or(&request.model);
        let users = self.prices.get(&request.model).or(self.prices.get(model));
        self.state().has_users_price |= users.is_some();
        users.copied().or_else(|| Price::listed(model, prompt))
    }

    fn count(&self, request: &Request, reply: &Reply, counted: &mut Usage) {
        let new = reply.usage.beyond(*counted);
        if new.tokens() > 0 {
            *counted += new;
            let prompt = reply.usage.tokens() - reply.usage.output;
            let price = self.price(request, reply.model.as_deref(), prompt);
            self.report(Event::Usage(new.costing(price.map(|price| price.of(new)))));
        }
    }

    fn note(&self, request: &Request, ending: Result<Stop, Failure>, text: &str) {
        let mut state = self.state();
        state.saw_tools |= request.has_tools;
        if !request.generates || state.saw_tools && !request.has_tools {
            return;
        }
        if ending.is_ok() {
            if !matches!(state.last, Some(Ok(Stop::Length))) || state.said.len() > ANSWER.bytes {
                state.said.clear();
            }
            state.said += text;
            state.breaks = 0;
        }
        state.last = Some(ending);
    }

    /// Takes the client's own figure for the cost of all that was counted, unless the user set one.
    pub fn settle(&self, cost: f64) {
        let counted = self.counted();
        let more = cost - counted.cost_usd.unwrap_or(0.0);
        if more.abs() > 1e-9 && !self.state().has_users_price {
            let unpriced_tokens = -counted.unpriced_tokens;
            self.report(Event::Usage(Usage {
                cost_usd: Some(more),
                unpriced_tokens,
                ..Usage::default()
            }));
        }
    }

    pub fn counted(&self) -> Usage {
        self.state().counted
    }

    /// The model's last words, as they were on the wire.
    pub fn said(&self) -> Option<String> {
        let state = self.state();
        state.last.as_ref().map(|_| state.said.clone())
    }

    pub fn give_up(&self, failure: Failure) -> Failure {
        if !self.stop.is_cancelled() {
            self.state().given_up.get_or_insert(failure.clone());
        }
        self.stop.cancel();
        failure
    }

    /// What the wire showed outranks what a client says: clients report success after all of these.
    pub fn conclude<T>(&self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        self.stop.cancel();
        let state = self.state();
        match (&state.given_up, &state.last) {
            _ if self.cancel.is_cancelled() => Err(Failure::cancelled()),
            (Some(failure), _) | (None, Some(Err(failure))) => Err(failure.clone()),
            (None, Some(Ok(Stop::Length))) => Err(Failure::truncated()),
            (None, Some(Ok(Stop::Refusal))) => Err(Failure::refused()),
            _ => outcome,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        kapell_base::lock(&self.state)
    }
}

fn limited_for(wait: Duration) -> Failure {
    let until = Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX);
    Failure::new(Cause::RateLimit { until }, "a rate limit is reached")
}

/// A proxy gives pages for trouble that has its own meaning, too.
fn is_web_page(response: &Response<ureq::Body>) -> bool {
    let kind = response.headers().get("content-type");
    matches!(response.status().as_u16(), 200..300 | 403..=405)
        && kind.is_some_and(|it| it.as_bytes().starts_with(b"text/html"))
}

fn no_api(service: &Service, what: &str) -> Failure {
    let remedy = "check the model's address and its path, and any proxy or sign-in on the way";
    Failure::new(Cause::Address, format!("{} answers with {what}: {remedy}", service.origin()))
}

fn silent(service: &Service) -> Failure {
    let message = format!("the model said nothing for {} s", service.silence.as_secs());
    Failure::new(Cause::Silent, message)
}

/// A service may quote the key that it was sent, and this text goes to the journal and the sandbox.
fn error_text(body: ureq::Body, secret: &Headers) -> String {
    let mut bytes = Vec::new();
    let _ = body.into_reader().take(LARGEST_ERROR).read_to_end(&mut bytes);
    let keys = secret.iter().filter_map(|(_, value)| value.rsplit(' ').next());
    let keys = keys.filter(|key| key.len() >= 12);
    keys.fold(String::from_utf8_lossy(&bytes).into_owned(), |text, key| text.replace(key, "***"))
}

fn estimate(request: &Request, reply: &Reply) -> Usage {
    let said = reply.text.len() + reply.calls.iter().map(|it| it.arguments.len()).sum::<usize>();
    let [input, output] = [request.body.len(), said].map(|it| it.div_ceil(BYTES_IN_A_TOKEN) as u64);
    Usage { input, output, ..Usage::default() }
}
