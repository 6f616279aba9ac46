use std::path::Path;
use std::process::Command;

use kapell_ops::knowledge::{self, Change};
use kapell_ops::{Env, Error};

use super::sync::differences;
use crate::cli::input;
use crate::cli::output::{Exit, Output, plain};

/// With no change given, it opens the context file in your editor, or prints it if there is no terminal.
#[derive(clap::Args)]
pub struct Edit {
    /// As `kapell status` names it. With no flag, its context file opens in your editor
    repo: String,
    /// Add an item to a list, as in owns=refunds
    #[arg(long, value_name = "FIELD=ITEM", value_parser = assignment)]
    add: Vec<(String, String)>,
    /// Remove an item from a list
    #[arg(long, value_name = "FIELD=ITEM", value_parser = assignment)]
    remove: Vec<(String, String)>,
    /// Replace a field, as in owner.team=payments or owns=cards,refunds
    #[arg(long, value_name = "FIELD=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (field, value) = text.split_once('=').ok_or("write it like owns=refunds")?;
    Ok((field.trim().to_owned(), value.trim().to_owned()))
}

impl Edit {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let changes: Vec<Change> =
            (self.set.into_iter().map(|(field, value)| Change::Set { field, value }))
                .chain(self.remove.into_iter().map(|(field, item)| Change::Remove { field, item }))
                .chain(self.add.into_iter().map(|(field, item)| Change::Add { field, item }))
                .collect();
        let mut shown = String::new();
        if changes.is_empty() && !output.json {
            let file = knowledge::context_file(env, &self.repo)?;
            if input::at_terminal() {
                open_editor(env, &file)?;
            } else {
                shown = plain(&kapell_base::text::read(&file).map_err(Error::failed)?) + "\n";
            }
        }
        let edited = knowledge::edit(env, &self.repo, &changes)?;
        output.show(&edited, |edited| {
            let outcome =
                if edited.differences.is_empty() { "no field changed" } else { "updated" };
            let file = plain(&edited.file.to_string_lossy());
            format!("{shown}{file}: {outcome}\n{}", differences(&edited.differences))
        })?;
        super::warn(output, &edited.warnings);
        Ok(Exit::Done)
    }
}

fn open_editor(env: &Env, file: &Path) -> Result<(), Error> {
    let editor = env.var("VISUAL").or(env.var("EDITOR")).unwrap_or("vi");
    // The variable may hold arguments, as in `code --wait`. The path is never part of the script.
    let status =
        Command::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file).status();
    if status.is_ok_and(|status| status.success()) {
        return Ok(());
    }
    Err(Error::failed(format!("the editor `{editor}` failed"))
        .hint("set EDITOR, or use --add, --remove and --set"))
}
