//! A run as an OpenTelemetry trace, made from its journal and sent whenever a driver leaves.
//!
//! Nothing is sent unless the standard variables ask for it. The SDK reads most of them itself.

mod send;
mod spans;

use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, Write};

use kapell_runtime::folder::RunFolder;
use kapell_runtime::journal::Reader;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{Config, SamplingDecision};
use serde::{Deserialize, Serialize};

use crate::runs::{Wanted, find};
use crate::{Env, Error};
use spans::Trace;

/// `trace.json` in a run's folder. Without it, spans are only sent again, under the same ids.
#[derive(Serialize, Deserialize)]
struct Sent {
    version: u32,
    /// The `TRACEPARENT` of the first export. A resume stays in that trace, wherever it is given.
    parent: String,
    sittings: usize,
}

/// Sends what has not been sent of this run, including the work of a driver that was killed.
pub fn export(env: &Env, run: &str) -> Result<(), Error> {
    if !send::is_wanted(env) {
        return Ok(());
    }
    let folder = find(env, Some(run), Wanted::Latest)?;
    // Its worker does, whether or not anyone follows the run.
    if crate::cluster::is_for_workers(&folder) { Ok(()) } else { export_folder(env, &folder) }
}

pub(crate) fn export_folder(env: &Env, folder: &RunFolder) -> Result<(), Error> {
    if !send::is_wanted(env) {
        return Ok(());
    }
    let path = folder.path.join("trace.json");
    let cannot = |error| Error::failed(format!("cannot use {}: {error}", path.display()));
    let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
    let mut file = file.map_err(cannot)?;
    file.lock().map_err(cannot)?;
    let mut sent = serde_json::from_reader(&file).unwrap_or_else(|_| {
        let parent = env.var("TRACEPARENT").unwrap_or_default().to_owned();
        Sent { version: 1, parent, sittings: 0 }
    });

    let carrier = HashMap::from([("traceparent".to_owned(), sent.parent.clone())]);
    let parent = TraceContextPropagator::new().extract(&carrier);
    let mut trace = Trace::new(&folder.id, parent.span().span_context());
    let mut reader = Reader::open(&folder.path).map_err(Error::failed)?;
    reader.read(|logged| trace.add(&logged)).map_err(Error::failed)?;
    let sampler = Config::default().sampler;
    let sampled = sampler.should_sample(Some(&parent), trace.id, "", &SpanKind::Internal, &[], &[]);

    let count = trace.sittings.len();
    let outcome = match sampled.decision {
        SamplingDecision::RecordAndSample => {
            send::send(env, trace.sittings.into_iter().skip(sent.sittings).flatten().collect())
        }
        SamplingDecision::Drop | SamplingDecision::RecordOnly => Ok(()),
    };
    if outcome.is_ok() {
        sent.sittings = count;
    }
    let text = serde_json::to_vec(&sent).map_err(Error::failed)?;
    file.rewind()
        .and_then(|()| file.set_len(0))
        .and_then(|()| file.write_all(&text))
        .map_err(cannot)?;
    outcome
}
