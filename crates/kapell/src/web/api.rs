//! What the page asks for. Runs that it starts or takes up are detached, and outlive the server.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use kapell_ops::runs::{
    self, Cursor, Listing, Options, Reply, Resume, Resumed, RunStatus, Verdict,
};
use kapell_ops::webhooks::Webhooks;
use kapell_ops::{Env, Error, changes, contracts, knowledge, source, triage};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::followers::Followers;
use super::{markdown, reply, room};
use crate::pace::Pace;

/// As for a ticket on standard input.
const LARGEST_BODY: usize = 8 << 20;
const DELIVERIES: u32 = 500;

struct App {
    env: Env,
    followers: Followers,
    pace: Pace,
    webhooks: Option<Arc<Webhooks>>,
    hook_urls: BTreeMap<&'static str, String>,
}

type Shared = State<Arc<App>>;

pub fn routes(
    env: Env,
    webhooks: Option<Arc<Webhooks>>,
    hook_urls: BTreeMap<&'static str, String>,
) -> Router {
    let app =
        App { env, followers: Followers::default(), pace: Pace::default(), webhooks, hook_urls };
    let routes = Router::new()
        .route("/api/workspace", get(workspace))
        .route("/api/map", get(map))
        .route("/api/route", post(route))
        .route("/api/source", get(excerpt))
        .route("/api/triage", post(start))
        .route("/api/runs", get(list))
        .route("/api/runs/{run}", get(news))
        .route("/api/runs/{run}/log", get(log))
        .route("/api/runs/{run}/diff", get(diff))
        .route("/api/runs/{run}/files", get(files))
        .route("/api/runs/{run}/answer", post(answer))
        .route("/api/runs/{run}/cancel", post(cancel))
        .route("/api/runs/{run}/resume", post(resume))
        .route("/api/deliveries", get(deliveries))
        .route("/api/deliveries/{id}/retry", post(retry))
        .with_state(Arc::new(app));
    room::around(routes, LARGEST_BODY)
}

async fn call<T: Serialize>(
    State(app): Shared,
    operation: impl FnOnce(&App) -> Result<T, Error> + Send + 'static,
) -> Response {
    reply::blocking(move || reply::of(operation(&app))).await
}

async fn workspace(app: Shared) -> Response {
    call(app, |app| {
        Ok(json!({ "root": source::root(&app.env).to_string_lossy(), "webhooks": app.hook_urls }))
    })
    .await
}

async fn map(app: Shared) -> Response {
    call(app, |app| contracts::map(&app.env, None)).await
}

#[derive(Deserialize)]
struct Ticket {
    text: String,
    #[serde(default)]
    no_model: bool,
}

async fn route(app: Shared, Json(ticket): Json<Ticket>) -> Response {
    call(app, move |app| knowledge::route(&app.env, &ticket.text)).await
}

async fn start(app: Shared, Json(ticket): Json<Ticket>) -> Response {
    call(app, move |App { env, pace, .. }| {
        pace.admit()?;
        let agents = !ticket.no_model && runs::has_backend(env, &Options::default())?;
        let run = runs::prepare(env, triage::triage(env, ticket.text, agents)?)?.begin()?;
        Ok(json!({ "run": runs::detach(env, run)? }))
    })
    .await
}

#[derive(Deserialize)]
struct Place {
    repo: Option<String>,
    path: String,
    line: usize,
}

async fn excerpt(app: Shared, Query(at): Query<Place>) -> Response {
    call(app, move |app| source::excerpt(&app.env, at.repo.as_deref(), &at.path, at.line)).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    limit: Option<usize>,
    /// With commas between them.
    status: String,
    words: String,
}

async fn list(app: Shared, Query(Filter { limit, status, words }): Query<Filter>) -> Response {
    call(app, move |app| {
        let names = status.split_terminator(',');
        let statuses = names.map(|name| RunStatus::deserialize(name.into_deserializer()));
        let statuses =
            statuses.collect::<Result<_, serde::de::value::Error>>().map_err(Error::usage)?;
        runs::list(&app.env, &Listing { everywhere: false, limit, statuses, words })
    })
    .await
}

async fn news(app: Shared, Path(run): Path<String>, Query(seen): Query<Cursor>) -> Response {
    #[derive(Serialize)]
    struct Rendered {
        #[serde(flatten)]
        news: runs::News,
        report: Option<Vec<markdown::Piece>>,
    }
    call(app, move |app| {
        let news = app.followers.with(&app.env, &run, |follower| follower.news(seen))?;
        let report = news.run.as_ref().and_then(|run| run.conclusion.report.as_deref());
        Ok(Rendered { report: report.map(markdown::pieces), news })
    })
    .await
}

#[derive(Deserialize)]
struct Transcript {
    step: Option<String>,
    #[serde(default)]
    from: usize,
}

async fn log(app: Shared, Path(run): Path<String>, Query(wanted): Query<Transcript>) -> Response {
    call(app, move |app| {
        app.followers
            .with(&app.env, &run, |follower| follower.log(wanted.step.as_deref(), wanted.from))
    })
    .await
}

async fn diff(app: Shared, Path(run): Path<String>) -> Response {
    call(app, move |app| changes::diff(&app.env, Some(&run), false)).await
}

#[derive(Deserialize)]
struct Asked {
    step: String,
    sha256: String,
}

async fn files(app: Shared, Path(run): Path<String>, Query(asked): Query<Asked>) -> Response {
    call(app, move |app| runs::review_texts(&app.env, &run, &asked.step, &asked.sha256)).await
}

#[derive(Deserialize)]
struct Answer {
    #[serde(flatten)]
    asked: Asked,
    verdict: Verdict,
    #[serde(default)]
    comment: String,
}

async fn answer(app: Shared, Path(run): Path<String>, Json(answer): Json<Answer>) -> Response {
    let Answer { asked: Asked { step, sha256 }, verdict, comment } = answer;
    let reply = Reply {
        step: Some(step),
        sha256: Some(sha256),
        verdict,
        comment,
        options: Options::default(),
    };
    call(app, move |App { env, .. }| {
        Ok(json!({ "run": runs::answer(env, Some(&run), reply)?.detach(env)? }))
    })
    .await
}

async fn cancel(app: Shared, Path(run): Path<String>) -> Response {
    call(app, move |App { env, .. }| {
        Ok(json!({ "run": runs::cancel(env, Some(&run))?.detach(env)? }))
    })
    .await
}

/// The page cannot lift a limit other than the budget.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Changes {
    budget: Option<String>,
}

async fn resume(app: Shared, Path(run): Path<String>, Json(changes): Json<Changes>) -> Response {
    call(app, move |App { env, .. }| {
        let budget =
            changes.budget.map(|budget| budget.parse()).transpose().map_err(Error::usage)?;
        let options = Options { budget, ..Options::default() };
        let run = match runs::resume(
            env,
            Some(&run),
            Resume { options, retry: true, ..Resume::default() },
        )? {
            Resumed::Run(run) => runs::detach(env, *run)?,
            Resumed::Done(conclusion) => conclusion.run,
        };
        Ok(json!({ "run": run }))
    })
    .await
}

impl App {
    fn webhooks(&self) -> Result<&Webhooks, Error> {
        self.webhooks.as_deref().ok_or_else(|| {
            Error::usage("this server takes no webhooks").hint("start it with --webhooks FILE")
        })
    }
}

async fn deliveries(app: Shared) -> Response {
    call(app, |app| app.webhooks()?.deliveries(DELIVERIES)).await
}

async fn retry(app: Shared, Path(id): Path<i64>) -> Response {
    call(app, move |app| app.webhooks()?.retry(id)).await
}
