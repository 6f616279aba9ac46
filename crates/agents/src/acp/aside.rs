//! Some agents run a project's hooks or plugins and have no switch against it. In a project that
//! has any, such an agent starts in an empty folder instead, and is told where the project is.
//!
//! Hiding the files would not do: Landlock cannot hide one in a writable folder, and an agent may
//! have to edit them.

use std::path::Path;

use kapell_sandbox::Launch;

use crate::process::strings;
use crate::{Failure, Turn, files, instructions};

/// Bash reads this before each command.
const STEP_ACROSS: &str = r#"if [ "$PWD" -ef "$KAPELL_ASIDE" ]; then cd "$KAPELL_PROJECT"; fi"#;

/// Moves the launch aside if any folder of the project `has_code`, and gives the agent's directions.
pub fn stand(
    launch: &mut Launch,
    turn: &Turn,
    has_code: impl Fn(&Path) -> bool,
) -> Result<Option<String>, Failure> {
    if !instructions::project_folders(&turn.cwd).into_iter().any(has_code) {
        return Ok(None);
    }
    // It is read-only, so that a file which is written there by mistake is not lost in silence.
    let place = turn.part("aside")?;
    let (script, empty) = (place.join("across.sh"), files::make_folder(place.join("empty"))?);
    files::write(&script, STEP_ACROSS)?;
    let [script, aside, project] = [&script, &empty, &turn.cwd].map(|it| it.display().to_string());
    launch.env.extend(strings([
        ("SHELL", "/bin/bash"),
        ("BASH_ENV", &script),
        // A first Bash whose input is a socket takes itself for a remote one, and skips that file.
        ("SHLVL", "2"),
        ("KAPELL_ASIDE", &aside),
        ("KAPELL_PROJECT", &project),
    ]));
    launch.policy.read.push(place);
    launch.cwd = empty;
    Ok(Some(format!(
        "The project is in {project}, and that is what \"the working folder\" means here. You were \
         started in an empty folder beside it. Give every file and search tool an absolute path in \
         the project. Shell commands start in the project."
    )))
}
