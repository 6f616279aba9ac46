use std::fmt::Write;

use console::style;
use kapell_ops::knowledge::{self, Routing};
use kapell_ops::{Env, Error};

use crate::cli::input;
use crate::cli::layout::prose;
use crate::cli::output::{Exit, Output, plain};

/// Candidates less likely than this get a name and no more.
const SHOWN_FROM: f64 = 0.05;

#[derive(clap::Args)]
pub struct Route {
    /// The ticket or stack trace, a .txt, .log or .md file, or - for standard input
    #[arg(required = true)]
    text: Vec<String>,
}

impl Route {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let routing = knowledge::route(env, &input::ticket(env, &self.text)?)?;
        output.show(&routing, |routing| prose(&render(routing)))?;
        super::warn(output, &routing.warnings);
        Ok(Exit::Done)
    }
}

fn render(routing: &Routing) -> String {
    let mut text = String::new();
    let likely = routing.candidates.iter().filter(|candidate| candidate.probability >= SHOWN_FROM);
    let (shown, rest) =
        routing.candidates.split_at(likely.count().clamp(1, 5).min(routing.candidates.len()));
    for (rank, candidate) in (1..).zip(shown) {
        let name = style(plain(&candidate.repo)).bold();
        let _ = writeln!(text, "{rank}. {name}  {:.0}%", candidate.probability * 100.0);
        for reason in &candidate.reasons {
            let _ = writeln!(text, "   - {}", plain(reason));
        }
        for lead in &candidate.files {
            let place = style(plain(&format!("{}:{}", lead.path, lead.line))).cyan();
            let _ = writeln!(text, "   {place}  {}", style(plain(&lead.text)).dim());
        }
        text.push('\n');
    }
    if !rest.is_empty() {
        let names =
            kapell_base::text::first_few(rest.iter().map(|candidate| plain(&candidate.repo)), 5);
        let _ = writeln!(text, "Less likely: {}", names.join(", "));
    }
    if !routing.keywords.is_empty() {
        let _ = writeln!(text, "Keywords: {}", plain(&routing.keywords.join(", ")));
    }
    text
}
