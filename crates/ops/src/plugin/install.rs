//! Putting the plugin where Claude Code and opencode find it. The binary carries its files.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use include_dir::{Dir, DirEntry, include_dir};
use serde_json::json;

use super::settings::SettingsFile;
use crate::files::replace;
use crate::project::Project;
use crate::{Env, Error};

static PLUGIN: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugin");
const MARKETPLACE: &str = include_str!("../../marketplace.json");
const ID: &str = "kapell@kapell";
const OPENCODE_HEADER: &str = "// Written by `kapell setup`.";

/// The unpacked files, laid out as in kapell's repository.
fn folder(env: &Env) -> PathBuf {
    env.config.join("marketplace")
}

fn is_unpacked(env: &Env) -> bool {
    fn holds(folder: &Path, dir: &Dir) -> bool {
        dir.entries().iter().all(|entry| match entry {
            DirEntry::Dir(inner) => holds(folder, inner),
            DirEntry::File(file) => {
                std::fs::read(folder.join(file.path())).is_ok_and(|found| found == file.contents())
            }
        })
    }
    holds(&folder(env).join("plugin"), &PLUGIN)
}

fn unpack(env: &Env) -> Result<(), Error> {
    let plugin = folder(env).join("plugin");
    replace(&folder(env).join(".claude-plugin/marketplace.json"), MARKETPLACE)?;
    // A command that an earlier release had must not linger.
    let _ = std::fs::remove_dir_all(&plugin);
    std::fs::create_dir(&plugin)
        .and_then(|()| PLUGIN.extract(&plugin))
        .map_err(|error| Error::failed(format!("cannot write {}: {error}", plugin.display())))
}

/// A client's program, as a run would find it.
pub fn client(env: &Env, name: &str) -> Result<Option<PathBuf>, Error> {
    Ok(Project::open(env)?.machine.agent_settings().program(name, "").ok())
}

pub fn claude_settings(env: &Env) -> PathBuf {
    let folder = env.var("CLAUDE_CONFIG_DIR").map_or(env.user_home.join(".claude"), PathBuf::from);
    folder.join("settings.json")
}

/// A plugin that was installed from a clone is the clone's to keep up to date.
pub fn is_in_claude(env: &Env, settings: &SettingsFile) -> bool {
    let source = &settings.value["extraKnownMarketplaces"]["kapell"]["source"]["path"];
    settings.value["enabledPlugins"][ID] == true
        && (*source != json!(folder(env)) || is_unpacked(env))
}

pub fn add_to_claude(env: &Env) -> Result<(), Error> {
    // Claude Code is about to write both of its files.
    let state =
        env.var("CLAUDE_CONFIG_DIR").map_or(&*env.user_home, Path::new).join(".claude.json");
    SettingsFile::read(&claude_settings(env)).and_then(|_| SettingsFile::read(&state))?;
    let claude =
        client(env, "claude")?.ok_or_else(|| Error::usage("Claude Code is not installed"))?;
    unpack(env)?;
    let folder = folder(env);
    for args in [&["marketplace", "add", &folder.to_string_lossy()][..], &["install", ID]] {
        let mut command = Command::new(&claude);
        // In this folder no project's settings apply.
        command.arg("plugin").args(args).current_dir(&folder).stdin(Stdio::null());
        let failed = |why: &str| {
            Error::failed(format!("`claude plugin {}` failed: {}", args.join(" "), why.trim()))
                .hint("update Claude Code, and run `kapell setup` again")
        };
        let output = command.output().map_err(|error| failed(&error.to_string()))?;
        if !output.status.success() {
            return Err(failed(&String::from_utf8_lossy(&output.stderr)));
        }
    }
    Ok(())
}

pub fn opencode_file(env: &Env) -> PathBuf {
    env.config.with_file_name("opencode").join("plugins/kapell.js")
}

fn opencode_text(env: &Env) -> String {
    let module = json!(folder(env).join("plugin/opencode/kapell.js"));
    format!("{OPENCODE_HEADER}\nexport {{ Kapell }} from {module};\n")
}

pub fn is_in_opencode(env: &Env) -> bool {
    is_unpacked(env)
        && std::fs::read_to_string(opencode_file(env)).is_ok_and(|text| text == opencode_text(env))
}

pub fn add_to_opencode(env: &Env) -> Result<(), Error> {
    let file = opencode_file(env);
    if std::fs::read(&file).is_ok_and(|text| !text.starts_with(OPENCODE_HEADER.as_bytes())) {
        return Err(Error::failed(format!(
            "{} is not kapell's, and was left as it is",
            file.display()
        ))
        .hint("move it away, and run `kapell setup` again"));
    }
    unpack(env)?;
    replace(&file, &opencode_text(env))
}
