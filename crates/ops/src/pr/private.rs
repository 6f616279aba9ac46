//! What the user has not published, so that no step's copy or quote of it is published for them.
//!
//! Steps read a snapshot with uncommitted and unpushed work in it. Its lines are looked for in
//! whatever leaves: the commits of every repository, the title and the description.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use kapell_runtime::trees::Snapshot;
use regex::Regex;
use serde_json::Value;

use crate::gh::Checkout;
use crate::{Env, Error};

/// In letters and digits: the least that makes a whole line, and a part of a line, someone's own.
const LEAST_OF_A_LINE: usize = 6;
const LEAST_OF_A_PART: usize = 12;
/// A key or a token, which is copied without the rest of its line.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9+/_-]{16,}").expect("a valid pattern"));
/// The frame of a document, which two specs or plans share.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(#+ .*|\*\*.*\*\*|[-*] (Create|Modify|Test|Delete): .*)$")
        .expect("a valid pattern")
});

const LEFT_OUT: &str = "(A line is left out here, because it quotes work that is not published.)";

/// What one commit has in a file, and another has not.
pub struct Added {
    pub path: String,
    lines: Vec<String>,
    /// The object of a file that is not text.
    binary: Option<String>,
}

pub struct Private<'a> {
    env: &'a Env,
    /// Each with the file that has it.
    texts: Vec<(String, PathBuf)>,
    binaries: BTreeMap<String, PathBuf>,
    finder: AhoCorasick,
    /// The checkouts, each with a commit that a remote has.
    published: Vec<(PathBuf, String)>,
}

impl<'a> Private<'a> {
    /// What the user gave the run as its `inputs` is theirs to publish.
    pub fn of(env: &'a Env, snapshots: &[Snapshot], inputs: &Value) -> Result<Self, Error> {
        let (mut texts, mut binaries, mut published) =
            (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for snapshot in snapshots {
            let (git, dir) = (Checkout { env, dir: &snapshot.dir }, &snapshot.dir);
            let base = snapshot.taken_on.as_deref().map(|commit| last_published(git, commit));
            // It may have been pushed since the run began.
            let since = snapshot.taken_on.as_ref().map(|_| last_published(git, "HEAD"));
            let since = since.filter(|_| git.git(&["remote"]).is_ok_and(|all| !all.is_empty()));
            published.extend(base.iter().chain(&since).map(|it| (dir.clone(), it.clone())));
            let base =
                base.map_or_else(|| git.git(&["hash-object", "-t", "tree", "--stdin"]), Ok)?;
            let files = unpublished(git, &base, snapshot)?.into_iter();
            let mut files: Vec<_> =
                files.map(|it| (dir.join(&it.path), it.lines, it.binary)).collect();
            let is_small = |file: &&PathBuf| file.metadata().is_ok_and(|it| it.len() < 1 << 20);
            for file in snapshot.copied.iter().filter(is_small) {
                let text = std::fs::read_to_string(file).unwrap_or_default();
                files.push((file.clone(), text.lines().map(str::to_owned).collect(), None));
            }
            for (file, lines, binary) in files {
                binaries.extend(binary.map(|id| (id, file.clone())));
                let is_prose = file.extension().is_some_and(|it| it == "md");
                for line in
                    lines.iter().map(|it| it.trim()).filter(|it| !(is_prose && FRAME.is_match(it)))
                {
                    let own = tokens(line).chain((weight(line) >= LEAST_OF_A_LINE).then_some(line));
                    texts.extend(own.map(|text| (text.to_owned(), file.clone())));
                }
            }
        }
        published.dedup();
        let given =
            inputs.as_object().into_iter().flat_map(|it| it.values()).filter_map(Value::as_str);
        let given: BTreeSet<&str> = given.flat_map(str::lines).map(str::trim).collect();
        texts.retain(|text, _| !given.contains(&**text));
        let finder =
            AhoCorasick::new(texts.keys().map(|text| bare(text))).map_err(Error::failed)?;
        Ok(Self { env, texts: texts.into_iter().collect(), binaries, finder, published })
    }

    /// Each file that `commit` would publish such work in, with the file that it is from.
    pub fn copies(&self, git: Checkout, commit: &str) -> Result<Vec<String>, Error> {
        let files = added(git, git.command(&[]), &format!("{commit}^"), commit)?;
        let found = self.found(files.iter().flat_map(|file| &file.lines).map(String::as_str))?;
        let describe = |file: &Added| {
            let path = git.dir.join(&file.path);
            let quoted = file.lines.iter().find_map(|line| found.get(&**line));
            let quoted = quoted.map(|(text, from)| (format!("`{text:.80}`"), from));
            let whole =
                || Some(("the content".to_owned(), self.binaries.get(file.binary.as_ref()?)?));
            let (what, from) = quoted.or_else(whole)?;
            let [path, from] =
                [&path, from].map(|it| it.strip_prefix(&self.env.dir).unwrap_or(it).display());
            Some(format!("{path} has {what} from {from}"))
        };
        Ok(files.iter().filter_map(describe).collect())
    }

    pub fn is_quoted_in(&self, text: &str) -> Result<bool, Error> {
        Ok(!self.found(text.lines())?.is_empty())
    }

    pub fn without_quotes(&self, text: &str) -> Result<String, Error> {
        let found = self.found(text.lines())?;
        let lines = text.lines().map(|line| if found.contains_key(line) { LEFT_OUT } else { line });
        Ok(lines.collect::<Vec<_>>().join("\n"))
    }

    /// Those of `lines` that hold a private text which no published file has too.
    fn found<'l>(
        &self,
        lines: impl Iterator<Item = &'l str>,
    ) -> Result<BTreeMap<&'l str, &(String, PathBuf)>, Error> {
        let mut found = Vec::new();
        for line in lines {
            let bare = bare(line);
            for hit in self.finder.find_overlapping_iter(&bare) {
                let (entry, part) = (&self.texts[hit.pattern().as_usize()], &bare[hit.range()]);
                let is_quote = ['`', '"'].iter().any(|&mark| {
                    bare[..hit.start()].ends_with(mark) && bare[hit.end()..].starts_with(mark)
                });
                if part == bare || is_quote || weight(part) >= LEAST_OF_A_PART {
                    found.push((line, entry));
                }
            }
        }
        for (dir, commit) in &self.published {
            let wanted: BTreeSet<&str> = found.iter().map(|(_, (text, _))| &**text).collect();
            if wanted.is_empty() {
                break;
            }
            let git = Checkout { env: self.env, dir };
            let grep = git.command(&["grep", "--no-color", "-hIF", "-f", "-", commit, "--"]);
            // It fails when there is no such line.
            let public =
                git.line(grep, Vec::from_iter(wanted).join("\n").as_bytes()).unwrap_or_default();
            found.retain(|(_, (text, _))| !public.contains(text));
        }
        Ok(found.into_iter().collect())
    }
}

/// The files in which the snapshot differs from `base`, but for kapell's own notes.
pub fn unpublished(git: Checkout, base: &str, snapshot: &Snapshot) -> Result<Vec<Added>, Error> {
    if base == snapshot.commit {
        return Ok(Vec::new());
    }
    let mut command = git.command(&[]);
    command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("{:?}", snapshot.objects));
    let mut files = added(git, command, base, &snapshot.commit)?;
    files.retain(|file| !file.path.starts_with(".repo-orchestrator/"));
    Ok(files)
}

/// The nearest commit, from `commit` back, that a remote is known to have. With none, it is `commit`.
fn last_published(git: Checkout, commit: &str) -> String {
    let list = git.git(&["rev-list", "--boundary", commit, "--not", "--remotes", "--"]);
    let list = list.unwrap_or_default();
    let boundary = list.lines().find_map(|line| line.strip_prefix('-'));
    boundary.unwrap_or(commit).to_owned()
}

/// A snapshot has the files of submodules and of LFS where a commit points to them. Neither is a difference.
fn added(
    git: Checkout,
    mut command: std::process::Command,
    from: &str,
    to: &str,
) -> Result<Vec<Added>, Error> {
    // A larger file counts as binary, and is recognised only as a whole.
    command.args(["-c", "core.bigFileThreshold=8m"]);
    let flags = [
        "-c",
        "core.quotePath=false",
        "diff-tree",
        "-r",
        "-U0",
        "--no-renames",
        "--full-index",
        "--ignore-space-at-eol",
    ];
    command.args(flags).args([from, to, "--"]);
    let patch = String::from_utf8_lossy(&git.feed(command, &[])?).into_owned();
    let (mut files, mut pointers) = (Vec::new(), Vec::new());
    for file in kapell_jobs::patch::files(&patch) {
        let is_binary = file.text.lines().any(|line| line.starts_with("Binary files "));
        let id = file.text.lines().find_map(|line| line.strip_prefix("index ")?.split_once(".."));
        let id =
            id.and_then(|(_, new)| new.split(' ').next()).filter(|_| is_binary && file.mark != 'D');
        let is_pointer = |line: &str| {
            line.starts_with("Subproject commit ") || line.starts_with("version https://git-lfs")
        };
        let is_lfs = || {
            git.git(&["check-attr", "filter", "--", &file.path])
                .is_ok_and(|it| it.ends_with(": lfs"))
        };
        if file.removed_lines().any(is_pointer) || is_binary && file.mark == 'M' && is_lfs() {
            pointers.push(file.path);
        } else if is_binary || file.text.contains("\n@@") {
            let lines = file.added_lines().map(str::to_owned).collect();
            files.push(Added { lines, binary: id.map(str::to_owned), path: file.path });
        }
    }
    files
        .retain(|file| !pointers.iter().any(|it| std::path::Path::new(&file.path).starts_with(it)));
    Ok(files)
}

fn tokens(line: &str) -> impl Iterator<Item = &str> {
    let is_random = |word: &&str| {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        digits >= 3 && word.split(['/', '_', '-']).any(|part| part.len() >= 12)
    };
    TOKEN.find_iter(line).map(|found| found.as_str()).filter(is_random)
}

fn weight(text: &str) -> usize {
    text.chars().filter(|it| it.is_alphanumeric()).count()
}

/// The same for a line, for its copy with other spacing, and for its quote in Markdown.
fn bare(line: &str) -> String {
    line.replace(['\\', '\u{2060}'], "").split_whitespace().collect::<Vec<_>>().join(" ")
}
