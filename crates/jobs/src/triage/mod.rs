//! `triage`, `deliberate` and `ask`: their types, and the functions that their workflows call.
//!
//! Specialists read code and judge it. Everything else happens here, with no model: choosing them,
//! carrying their mail, checking what they cite, and putting the plan in order.

mod access;
mod ask;
mod atlas;
mod citations;
mod confidence;
mod deliberate;
mod desk;
mod mail;
mod order;
mod plan;
mod report;
mod review;
mod steps;
mod tags;
mod team;
#[cfg(test)]
pub(crate) mod testing;
mod work;

use std::sync::Arc;

use kapell_runtime::library::{CallError, Context, Library, Review};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::known::{Known, Lazy};
pub use access::Allowed;
pub use citations::Evidence;
pub(crate) use citations::{Checker, proven};
use deliberate::assessment::Assessment;
use deliberate::debate::{self, Debate};
use deliberate::statement::{self, Statement};
use desk::Turn;
use mail::Mail;
pub use order::{Link, Order};
pub use plan::Plan;
pub use report::Citation;
use report::Message;
pub use steps::Step;
use team::Route;
pub use work::{Changed, Work};

#[derive(Deserialize, JsonSchema)]
struct Everyone {
    text: String,
    /// One repository instead of all.
    only: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Routed {
    route: Route,
}

#[derive(Deserialize, JsonSchema)]
struct Recruit {
    route: Route,
    reports: Vec<Turn<Message>>,
    most: usize,
}

/// A conversation so far: its opening turns, whole rounds, and the first half of another.
#[derive(Deserialize, JsonSchema)]
struct History<Said, Round> {
    route: Route,
    reports: Vec<Turn<Said>>,
    rounds: Vec<Round>,
    latest: Option<Vec<Turn<Said>>>,
}

type Consultation = History<Message, mail::Round>;
type Hearing = History<Statement, debate::Round>;

#[derive(Deserialize, JsonSchema)]
struct Replied {
    repo: String,
    reply: ask::Replied,
}

pub(crate) fn register(library: &mut Library, known: &Arc<Lazy>) {
    library.add_tool(access::TOOL, access::DESCRIPTION, access::read);
    let mut job = Job { library, known };

    job.function("triage.route", |known, _, choose| team::route(known, choose));
    job.function("triage.everyone", |known, _, Everyone { text, only }| {
        team::everyone(known, text, only.as_deref())
    });
    job.function("triage.brief", |known, _, Routed { route }| team::brief(known, &route));
    job.function("triage.recruit", |known, _, Recruit { route, reports, most }| {
        team::recruit(known, &route, &reports, most)
    });
    job.answer("triage.Message", review::message);
    job.function("triage.questions", |_, checker, so_far: Consultation| {
        Ok(Mail::replay(checker, &so_far.reports, &so_far.rounds).deliver())
    });
    job.function("triage.replies", |_, checker, so_far: Consultation| {
        let mut mail = Mail::replay(checker, &so_far.reports, &so_far.rounds);
        mail.deliver();
        mail.take(&so_far.latest.unwrap_or_default());
        Ok(mail.replies())
    });
    job.function("triage.plan", |known, checker, all: Consultation| {
        Ok(Plan::assemble(checker, &team::atlas(known)?, all.route, &all.reports, &all.rounds))
    });

    job.answer("triage.Statement", statement::review);
    job.function(
        "triage.board",
        |_, checker, so_far: Hearing| Ok(debate(checker, &so_far).board()),
    );
    job.function("triage.challenged", |_, checker, so_far: Hearing| {
        Ok(debate(checker, &so_far).challenge(&so_far.latest.unwrap_or_default()))
    });
    job.function("triage.assess", |known, checker, all: Hearing| {
        let last_change = |repo: &str, path: &str| {
            known.index.recent_commits(repo, &[path], 1).first().map(|commit| commit.time)
        };
        let debate = debate(checker, &all);
        Ok(Assessment::new(checker, &team::atlas(known)?, all.route, debate, last_change))
    });

    job.answer("triage.Reply", ask::review);
    job.function("triage.answer", |_, checker, Replied { repo, reply }| {
        Ok(ask::Answer::new(checker, repo, &reply))
    });
}

fn debate<'a>(checker: &'a Checker, so_far: &Hearing) -> Debate<'a> {
    Debate::replay(checker, &so_far.route.text, &so_far.reports, &so_far.rounds)
}

/// Registers functions and types that need the workspace, and a checker for it.
struct Job<'a> {
    library: &'a mut Library,
    known: &'a Arc<Lazy>,
}

impl Job<'_> {
    fn function<A: DeserializeOwned + JsonSchema + 'static, R: Serialize + JsonSchema + 'static>(
        &mut self,
        name: &'static str,
        function: fn(&Known, &Checker, A) -> Result<R, CallError>,
    ) {
        let known = self.known.clone();
        self.library.add_function(name, move |context, arguments| {
            let known = known.get(context)?;
            function(known, &checker(known, context), arguments)
        });
    }

    fn answer<T: DeserializeOwned + JsonSchema + 'static>(
        &mut self,
        name: &'static str,
        review: fn(&Checker, &str, &T) -> Review,
    ) {
        let known = self.known.clone();
        self.library.add_type(name, move |context, answer| {
            Ok(review(
                &checker(known.get(context)?, context),
                context.repo().unwrap_or_default(),
                answer,
            ))
        });
    }
}

fn checker<'a>(known: &Known, context: &'a dyn Context) -> Checker<'a> {
    Checker::new(context, known.workspace.all().map(|repo| repo.name.clone()).collect())
}
