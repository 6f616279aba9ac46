//! `doctor`.

use std::fmt::Write;

use console::style;
use kapell_ops::{Env, Error};

use super::layout::{hanging, prose};
use super::output::{Exit, Output, plain};

const NO_AGENT: &str = "\nAgents cannot run until a back end is ready; any one of them will do. \
    `triage --no-model`, `route`, `map` and `impact` work now.";

pub fn run(env: &Env, output: &Output) -> Result<Exit, Error> {
    let diagnosis = kapell_ops::doctor::doctor(env)?;
    output.show(&diagnosis, |diagnosis| {
        let mut text = String::new();
        for check in &diagnosis.checks {
            let mark = match (check.absent, check.ok) {
                (true, _) => style("-").dim(),
                (_, true) => style("✓").green(),
                (_, false) => style("✗").red(),
            };
            let label = format!("{mark} {:<9} ", check.name);
            let _ = writeln!(text, "{}", hanging(&label, &plain(&check.detail)));
            for limit in &check.limits {
                let _ = writeln!(text, "{}", hanging(&format!("{:12}caveat: ", ""), limit));
            }
        }
        match &diagnosis.backend {
            Some(backend) => format!("{text}\nAgents run on {backend}. --backend chooses another."),
            None => text + &prose(NO_AGENT),
        }
    })?;
    Ok(if diagnosis.ok { Exit::Done } else { Exit::Failed })
}
