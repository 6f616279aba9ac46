//! The `anthropic` and `openai` back ends: kapell calls the API itself, and runs the tools.

mod history;
mod request;
mod talk;

use url::Url;

use crate::service::{Headers, Line, Service, address, bearer, fixed, sendable};
use crate::{
    Account, Answer, Api, Backend, Billing, Cause, Failure, Settings, Stage, Turn, claude, models,
};
use request::Dialect;

/// A server with one model answers to any name, and others say that there is no such model.
const ANY_MODEL: &str = "default";

pub struct Direct(pub Provider, pub Settings);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
}

struct Access {
    base: Url,
    headers: Headers,
    billing: Billing,
    remedy: &'static str,
    dialect: Dialect,
    /// For a turn that names none.
    model: String,
}

impl Direct {
    fn access(&self) -> Result<Access, Failure> {
        let mut access = match self.0 {
            Provider::Anthropic => self.anthropic()?,
            Provider::OpenAi => self.openai()?,
        };
        sendable(&access.headers, access.remedy)?;
        access.model = self.1.model(self.name(), None).unwrap_or(access.model);
        Ok(access)
    }

    fn anthropic(&self) -> Result<Access, Failure> {
        let var = |name| self.1.var(name);
        let (key, billing, remedy) = match (var("ANTHROPIC_AUTH_TOKEN"), var("ANTHROPIC_API_KEY")) {
            (Some(token), _) => (bearer(token), Billing::Gateway, "check ANTHROPIC_AUTH_TOKEN"),
            (_, Some(key)) => {
                (("x-api-key".into(), key.into()), Billing::ApiKey, "check ANTHROPIC_API_KEY")
            }
            _ => {
                let advice =
                    "no key: set ANTHROPIC_API_KEY (to anything, for a server that needs no key)";
                return Err(Failure::new(Cause::NotInstalled, advice));
            }
        };
        let base = var("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com");
        // People copy the address from other tools, with or without its version.
        let base = base.trim_end_matches('/').trim_end_matches("/v1");
        Ok(Access {
            base: address(base, "ANTHROPIC_BASE_URL")?,
            headers: [vec![key], claude::custom_headers(&self.1.host)?].concat(),
            billing,
            remedy,
            dialect: Dialect::Messages,
            model: var("ANTHROPIC_MODEL").unwrap_or("sonnet").to_owned(),
        })
    }

    fn openai(&self) -> Result<Access, Failure> {
        let var = |name| self.1.var(name);
        let (key, base) = (var("OPENAI_API_KEY"), var("OPENAI_BASE_URL"));
        if key.or(base).is_none() {
            let advice = "no key: set OPENAI_API_KEY, or OPENAI_BASE_URL for a compatible server";
            return Err(Failure::new(Cause::NotInstalled, advice));
        }
        let mut base = address(base.unwrap_or("https://api.openai.com"), "OPENAI_BASE_URL")?;
        if base.path() == "/" {
            base.set_path("/v1");
        }
        let is_openais = base.host_str().is_some_and(|host| host.ends_with("api.openai.com"));
        let scopes =
            [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")];
        let scopes = scopes
            .into_iter()
            .filter_map(|(header, name)| Some((header.into(), var(name)?.into())));
        let usual = if is_openais { "gpt-6.1-sol" } else { ANY_MODEL };
        Ok(Access {
            base,
            headers: key.map(bearer).into_iter().chain(scopes).collect(),
            billing: if key.is_some() { Billing::ApiKey } else { Billing::Keyless },
            remedy: "check OPENAI_API_KEY",
            dialect: match self.1.tuning(self.name()).api {
                Some(Api::Responses) => Dialect::Responses,
                None if is_openais => Dialect::Responses,
                _ => Dialect::Chat,
            },
            model: var("OPENAI_MODEL").unwrap_or(usual).to_owned(),
        })
    }

    fn api_name<'a>(&self, model: &'a str) -> &'a str {
        if self.0 == Provider::Anthropic { models::unaliased(model) } else { model }
    }
}

impl Backend for Direct {
    fn name(&self) -> &'static str {
        match self.0 {
            Provider::Anthropic => "anthropic",
            Provider::OpenAi => "openai",
        }
    }

    fn verify(&self) -> Result<Account, Failure> {
        let Access { billing, model, .. } = self.access()?;
        let model = (model != ANY_MODEL).then(|| self.api_name(&model).to_owned());
        Ok(Account { billing, model })
    }

    fn turn(&self, turn: &Turn, stage: &Stage) -> Result<Answer, Failure> {
        let Access { base, headers, remedy, dialect, model, .. } = self.access()?;
        let line = Line::new(stage, &self.1);
        let talk = talk::Talk {
            service: Service::new(self.name(), &self.1, base, remedy, fixed(headers))?.into(),
            line: &line,
            turn,
            dialect,
            model: self.api_name(turn.model.as_deref().unwrap_or(&model)),
            max_tokens: self.1.tuning(self.name()).max_tokens,
        };
        line.conclude(talk.run(stage.launcher, &self.1.host))
    }
}
