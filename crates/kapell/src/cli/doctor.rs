//! `doctor`.

use std::fmt::Write;

use console::style;
use kapell_ops::{Env, Error};

use super::layout::{hanging, prose};
use super::output::{Exit, Output, plain};
use super::runs::until;

const NO_AGENT: &str = "\nAgents cannot run until a back end is ready; any one of them will do. \
    `triage --no-model`, `route`, `map` and `impact` work now.";

pub fn run(env: &Env, output: &Output) -> Result<Exit, Error> {
    let diagnosis = kapell_ops::doctor::doctor(env)?;
    output.show(&diagnosis, |diagnosis| {
        let mut text = String::new();
        for check in &diagnosis.checks {
            let mark = match (check.absent, check.ok) {
                (true, _) => style("-").dim(),
                (_, true) if check.hold.is_some() => style("!").yellow(),
                (_, true) => style("✓").green(),
                (_, false) => style("✗").red(),
            };
            let label = format!("{mark} {:<9} ", check.name);
            let _ = writeln!(text, "{}", hanging(&label, &plain(&check.detail)));
            if let Some(hold) = &check.hold {
                let model = if hold.model.is_empty() { "" } else { " for " };
                let said = format!("{}{model}{}, {}", hold.reason, hold.model, until(hold.until));
                let _ = writeln!(text, "{}", hanging(&" ".repeat(12), &plain(&said)));
            }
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
