//! A plain POST from any program, and a POST of the plan back.

use kapell_engine::Hash;
use serde::Deserialize;
use serde_json::{Value, json};

use super::secret::{PLAIN_SECRET, Secret};
use super::service::{Incoming, Plan, Service, Ticket, Unwanted, ignore, listed, parse};
use crate::http::{Client, Trouble};
use crate::{Env, Error};

const SIGNATURE: &str = "X-Kapell-Signature";
const LONGEST_ID: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    reply_to: Option<String>,
    /// With neither list, to hold the secret is to be allowed.
    authors: Vec<String>,
    labels: Vec<String>,
}

pub struct Plain {
    settings: Settings,
    secret: Secret,
    client: Option<Client>,
}

#[derive(Default, Deserialize)]
struct Payload {
    text: String,
    #[serde(default)]
    id: Value,
    author: Option<String>,
    labels: Option<Vec<String>>,
}

impl Plain {
    pub fn new(env: &Env, settings: Settings) -> Result<Self, Error> {
        let client =
            settings.reply_to.as_ref().map(|address| Client::new(env, address, Vec::new()));
        Ok(Self { secret: Secret::of(env, PLAIN_SECRET)?, client: client.transpose()?, settings })
    }
}

impl Service for Plain {
    fn secret(&self) -> &Secret {
        &self.secret
    }

    fn signature_header(&self) -> &'static str {
        SIGNATURE
    }

    fn read(&self, incoming: &Incoming) -> Result<Ticket, Unwanted> {
        let Payload { text, id, author, labels } = match std::str::from_utf8(incoming.content()) {
            Ok(json) if json.starts_with('{') => parse(json.as_bytes())?,
            Ok(text) => Payload { text: text.to_owned(), ..Payload::default() },
            Err(_) => return Err(Unwanted::Malformed("the body is not UTF-8".to_owned())),
        };
        let Settings { authors: people, labels: wanted, .. } = &self.settings;
        let is_allowed = people.is_empty() && wanted.is_empty()
            || author.is_some_and(|author| listed(people, &author).is_some())
            || labels.iter().flatten().any(|label| listed(wanted, label).is_some());
        if !is_allowed {
            return ignore("its `author` is not among `authors`, and it has none of `labels`");
        }
        let mut ticket = Ticket::new(String::new(), &text, "");
        ticket.name = match id {
            Value::Null => format!("{:.12}", Hash::of(&ticket.text)),
            Value::Number(id) => id.to_string(),
            Value::String(id) if (1..=LONGEST_ID).contains(&id.len()) => id,
            _ => {
                let fault =
                    format!("`id` must be a number, or a string of 1 to {LONGEST_ID} bytes");
                return Err(Unwanted::Malformed(fault));
            }
        };
        Ok(ticket)
    }

    fn post(&self, plan: &Plan) -> Result<(), Trouble> {
        let Some(client) = &self.client else { return Ok(()) };
        let Plan { ticket, run, markdown, result } = plan;
        // It has no `text`, so that nobody can send this signed body back as a ticket.
        let body =
            json!({ "id": ticket, "run": run, "report": markdown, "result": result }).to_string();
        let headers = [
            (SIGNATURE, self.secret.sign(body.as_bytes())),
            ("Idempotency-Key", (*run).to_owned()),
        ];
        client.call("POST", "", &headers, &body).map(drop)
    }

    fn is_polled(&self) -> bool {
        true
    }
}
