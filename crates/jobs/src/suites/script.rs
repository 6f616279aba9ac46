//! The scripts behind `npm test` or `make test`, and whether their exit status is that of the tests.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::shell::{self, Options, is_among};
use crate::files::small_text;

const MANAGERS: &str = "bun npm pnpm yarn";
/// Where a package manager can be given another program to run scripts with.
pub const MANAGER_SETTINGS: [&str; 3] = [".npmrc", ".yarnrc", "pnpm-workspace.yaml"];
/// With one of these, the script or target is in another file.
const ELSEWHERE: &str = "-C -f -r -w -ws --cwd --dir --directory --file --filter --prefix --recursive \
                         --workspace --workspaces";
const DEEPEST: usize = 32;

/// A script's name and text, if `command` can pass in `dir` when its tests fail. `top` is the workspace's root.
pub fn masking(dir: &Path, top: &Path, command: &str) -> Option<(String, String)> {
    let work = work_of(dir, command);
    let lost = tests(&work).into_iter().find_map(|it| it.lost_in.clone());
    lost.or_else(|| false_shell(dir, top).filter(|_| is_among(MANAGERS, shell::program(command))))
}

/// The test run that `command` made in the folder `before`, if in `after` nothing has taken its place.
pub fn dropped(before: &Path, after: &Path, command: &str) -> Option<String> {
    let (before, after) = (work_of(before, command), work_of(after, command));
    let has = |work: &[Work], wanted: &Work| work.iter().any(|it| it.command == wanted.command);
    let gone = tests(&before).into_iter().find(|it| !has(&after, it))?;
    let is_replaced = after.iter().any(|it| !has(&before, it) || shell::is_runner(&it.command));
    (!is_replaced).then(|| gone.command.clone())
}

/// Whether a script runs nothing that could be a test, as the one that `npm init` writes.
pub fn is_idle(script: &str) -> bool {
    shell::commands(script).iter().all(|(command, _)| shell::is_chore(command))
}

/// A command that is no chore.
struct Work {
    command: String,
    /// The name and text of the script that would lose its failure.
    lost_in: Option<(String, String)>,
}

/// The known test runners, or else the last command that does not tidy up.
fn tests(work: &[Work]) -> Vec<&Work> {
    let runners: Vec<&Work> = work.iter().filter(|it| shell::is_runner(&it.command)).collect();
    let last = work.iter().rfind(|it| !shell::tidies(&it.command));
    if runners.is_empty() { Vec::from_iter(last) } else { runners }
}

/// What `command` comes to, through every script and target that it names.
fn work_of(dir: &Path, command: &str) -> Vec<Work> {
    let text = |name: &str| small_text(&dir.join(name)).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&text("package.json")).unwrap_or_default();
    let makefile = text("Makefile").replace('\r', "").replace("\\\n", " ");
    let (scripts, makefile) = (&manifest["scripts"], &*makefile);
    let mut walk = Walk { dir, scripts, makefile, seen: BTreeSet::new(), work: Vec::new() };
    walk.script("the command", command, Place::default());
    walk.work
}

struct Walk<'a> {
    dir: &'a Path,
    scripts: &'a Value,
    makefile: &'a str,
    seen: BTreeSet<(String, bool)>,
    work: Vec<Work>,
}

/// What a command takes from those around it.
#[derive(Clone, Default)]
struct Place {
    lost_in: Option<(String, String)>,
    options: Options,
    /// After a `cd`, names are those of another folder.
    has_moved: bool,
    depth: usize,
}

impl Place {
    fn losing(&self, is_lost: bool, name: &str, text: &str) -> Self {
        let here = || is_lost.then(|| (name.to_owned(), text.to_owned()));
        Self { lost_in: self.lost_in.clone().or_else(here), depth: self.depth + 1, ..*self }
    }
}

impl Walk<'_> {
    fn script(&mut self, name: &str, text: &str, mut around: Place) {
        for (command, is_lost) in shell::fates(text, &mut around.options) {
            let mut place = around.losing(is_lost, name, text);
            around.has_moved |= shell::program(command) == "cd";
            if let Some(inner) = shell::inner(command).filter(|_| place.depth < DEEPEST) {
                place.options = place.options.with(command.split(inner).next().unwrap_or_default());
                self.script(name, inner, place);
            } else if self.follow(command, &place).is_none() && !shell::is_chore(command) {
                self.work.push(Work { command: command.to_owned(), lost_in: place.lost_in });
            }
        }
    }

    /// None if `command` runs nothing that can be read here.
    fn follow(&mut self, command: &str, place: &Place) -> Option<()> {
        let mut words = shell::words(command);
        let is_elsewhere =
            |word: &&str| is_among(ELSEWHERE, word.split('=').next().unwrap_or(word));
        if place.has_moved || place.depth >= DEEPEST || words.iter().any(is_elsewhere) {
            return None;
        }
        words.retain(|word| !word.contains('=') && !word.starts_with('-'));
        let place = Place { options: Options::default(), ..place.clone() };
        match words[..] {
            ["make" | "MAKE", ref targets @ ..] if !targets.is_empty() => {
                targets.iter().for_each(|target| self.target(target, &place));
                Some(())
            }
            ["run-s" | "run-p" | "npm-run-all", ref patterns @ ..] => {
                let names = self.scripts.as_object()?.keys();
                let fits = |name: &str, pattern: &str| match pattern.split_once('*') {
                    Some((start, _)) => name.starts_with(start),
                    None => name == pattern,
                };
                names
                    .filter(|name| patterns.iter().any(|pattern| fits(name, pattern)))
                    .try_for_each(|name| self.package_script(name, &place))
            }
            ["bun", "test", ..] => None,
            // With `if-present`, npm passes when there is no such script.
            ["npm", "t" | "test", ..] if self.scripts.is_object() => {
                self.package_script("test", &place).or(Some(()))
            }
            ["pnpm", "t", ..] => self.package_script("test", &place),
            [manager, "run" | "run-script", name, ..] | [manager, name, ..]
                if is_among(MANAGERS, manager) =>
            {
                self.package_script(name, &place)
            }
            // A file of its own may chain commands as it likes, but must run something.
            ["sh" | "bash", file, ..] => self.idle_file(file),
            [file, ..] if file.contains('/') => self.idle_file(file),
            _ => None,
        }
    }

    fn idle_file(&self, file: &str) -> Option<()> {
        is_idle(&small_text(&self.dir.join(file))?).then_some(())
    }

    fn is_new(&mut self, name: &str, place: &Place) -> bool {
        self.seen.insert((name.to_owned(), place.lost_in.is_some())) && place.depth < DEEPEST
    }

    fn package_script(&mut self, name: &str, place: &Place) -> Option<()> {
        let text = self.scripts[name].as_str()?;
        let name = format!("the script `{name}` of package.json");
        if self.is_new(&name, place) {
            self.script(&name, text, place.clone());
        }
        Some(())
    }

    fn target(&mut self, target: &str, place: &Place) {
        let (makefile, name) = (self.makefile, format!("the Makefile's target `{target}`"));
        if !self.is_new(&name, place) {
            return;
        }
        let starting = |start| makefile.lines().filter(move |line| line.starts_with(start));
        let (needs, mut recipe) = rule(makefile, target);
        let is_unread = target.contains('$') || starting("include ").next().is_some();
        if is_unread && needs.is_empty() && recipe.is_empty() {
            let command = format!("make {target}");
            return self.work.push(Work { command, lost_in: place.lost_in.clone() });
        }
        let mut place = place.losing(
            starting(".IGNORE:").any(|it| it.trim() == ".IGNORE:"),
            "a line of the Makefile",
            ".IGNORE:",
        );
        needs.iter().for_each(|need| self.target(need, &place));
        let settings = starting("SHELL").chain(starting(".SHELLFLAGS"));
        place.options = settings.fold(Options::default(), Options::with);
        let whole = recipe.join("\n").replace("\n@", "\n");
        if starting(".ONESHELL").next().is_some() {
            recipe = vec![&whole];
        }
        for line in recipe {
            let text = line.trim_start_matches(['@', '-', '+', ' ']);
            let is_ignored = line[..line.len() - text.len()].contains('-');
            self.script(&name, text, place.losing(is_ignored, &name, line));
        }
    }
}

/// A target's prerequisites, and the lines of its recipe.
fn rule<'a>(makefile: &'a str, target: &str) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut needs, mut recipe, mut is_within) = (Vec::new(), Vec::new(), false);
    for line in makefile.lines() {
        if line.starts_with('\t') {
            recipe.extend(is_within.then_some(line.trim()));
        } else if let Some((targets, rest)) =
            line.split('#').next().and_then(|it| it.split_once(':'))
        {
            let (rest, first) = rest.split_once(';').unwrap_or((rest, ""));
            is_within = targets.split_whitespace().any(|it| it == target) && !rest.contains('=');
            if is_within {
                needs.extend(rest.split_whitespace());
                recipe.extend(Some(first.trim()).filter(|first| !first.is_empty()));
            }
        }
    }
    (needs, recipe)
}

/// The setting that hands a package's scripts to a program that is no shell.
fn false_shell(dir: &Path, top: &Path) -> Option<(String, String)> {
    let is_false = |line: &&str| {
        let words = line.split([' ', '\t', '=', ':', '"', '\'']).filter(|word| !word.is_empty());
        matches!(Vec::from_iter(words)[..], ["script-shell" | "scriptShell", program, ..]
            if !is_among("ash bash dash ksh sh zsh", shell::file_name(program)))
    };
    let around = dir.ancestors().take_while(|above| above.starts_with(top));
    around.flat_map(|dir| MANAGER_SETTINGS.map(|name| (dir, name))).find_map(|(dir, name)| {
        let text = small_text(&dir.join(name))?;
        Some((format!("a line of {name}"), text.lines().find(is_false)?.to_owned()))
    })
}
