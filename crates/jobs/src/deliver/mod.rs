//! `deliver`: its types, and the functions that its workflows call.
//!
//! Roles write and judge. Scopes, gates and verdicts are worked out here, with no model.

mod audit;
pub mod backlog;
mod dispatch;
mod document;
mod from;
mod item;
mod markdown;
mod plan;
pub mod snap;

use kapell_runtime::library::{Library, Review};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::patch;
pub use from::Triaged;
pub use item::{Wanted, slug, work_on};

#[derive(Deserialize, JsonSchema)]
struct Except {
    except: Vec<String>,
}

pub(crate) fn register(library: &mut Library) {
    library.add_type("deliver.Report", |_, report: &dispatch::Report| Ok(report.review()));
    library.add_type("deliver.Critique", |_, critique: &document::Critique| Ok(critique.review()));
    library.add_type("deliver.Audit", |context, audit: &audit::Audit| Ok(audit.review(context)));
    library.add_type::<item::Work>("deliver.Work", |_, _| Ok(Review::default()));
    library.add_type::<plan::Task>("deliver.Task", |_, _| Ok(Review::default()));
    library.add_type::<dispatch::Handback>("deliver.Handback", |_, _| Ok(Review::default()));
    library.add_type::<Triaged>("deliver.Triaged", |_, _| Ok(Review::default()));

    library.add_function("deliver.open", item::open);
    library.add_function("deliver.envelope", |_, dispatch| dispatch::envelope(dispatch));
    library.add_function("deliver.handback", |_, returned| dispatch::handback(returned));
    library.add_function("deliver.read", document::read);
    library.add_function("deliver.review", |_, pass| document::stand(pass));
    library.add_function("deliver.weigh", |context, round| Ok(audit::weigh(context, round)));
    library.add_function("deliver.changes", |context, Except { except }| {
        let diff = context.diff()?;
        let kept = patch::files(&diff).into_iter().filter(|file| !except.contains(&file.path));
        Ok(kept.map(|file| file.text).collect::<String>())
    });
}
