//! `doctor`.

use std::fmt::Write;

use console::style;
use kapell_ops::{Env, Error};

use super::output::{Exit, Output, plain};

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
            let _ = writeln!(text, "{mark} {:<9} {}", check.name, plain(&check.detail));
            for limit in &check.limits {
                let _ = writeln!(text, "{:12}not stopped: {limit}", "");
            }
        }
        match &diagnosis.backend {
            Some(backend) => format!("{text}\nAgents run on {backend}. --backend chooses another."),
            None => format!("{text}\nAgents cannot run until a back end is ready."),
        }
    })?;
    Ok(if diagnosis.ok { Exit::Done } else { Exit::Failed })
}
