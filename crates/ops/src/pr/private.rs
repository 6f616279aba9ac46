//! What the user has not published, so that no step's copy or quote of it is published for them.
//!
//! Steps read a snapshot with uncommitted and unpushed work in it. Its lines are looked for in
//! whatever leaves: the commits of every repository, the title and the description.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use kapell_runtime::trees::Snapshot;
use regex::Regex;
use serde_json::Value;

use super::branch::default_tip;
use super::telling::{self, LEAST_OF_A_PART, Sign, weight};
use crate::gh::Checkout;
use crate::{Env, Error};

/// How much of the files that `copy` names is searched by line, the smallest first.
const MOST_COPIED_BYTES: u64 = 8 << 20;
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
    object: Option<String>,
    is_binary: bool,
}

struct Wanted {
    text: String,
    file: PathBuf,
    sign: Sign,
}

pub struct Private<'a> {
    env: &'a Env,
    texts: Vec<Wanted>,
    /// The objects of files that are recognised only as a whole.
    wholes: BTreeMap<String, PathBuf>,
    finder: AhoCorasick,
    /// The checkouts, each with a commit that a remote has.
    published: Vec<(PathBuf, String)>,
}

impl<'a> Private<'a> {
    /// What the user gave the run as its `inputs` is theirs to publish.
    pub fn of(
        env: &'a Env,
        snapshots: &[Snapshot],
        copied: &[PathBuf],
        remote: Option<&str>,
        inputs: &Value,
    ) -> Result<Self, Error> {
        let (mut texts, mut wholes, mut published) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let mut note = |file: &Path, line: &str, is_copied: bool| {
            let line = line.trim();
            if file.extension().is_some_and(|it| it == "md") && FRAME.is_match(line) {
                return;
            }
            for (text, sign) in telling::parts(line, is_copied) {
                if texts.get(text).is_none_or(|(known, _)| *known < sign) {
                    texts.insert(text.to_owned(), (sign, file.to_owned()));
                }
            }
        };
        for snapshot in snapshots {
            let (git, dir) = (Checkout { env, dir: &snapshot.dir }, &snapshot.dir);
            let taken_on = snapshot.taken_on.as_deref();
            // Where no remote has any of its history, only what is uncommitted can be told apart.
            let base =
                taken_on.map(|it| last_published(git, remote, it).unwrap_or_else(|| it.to_owned()));
            // It may have been pushed since the run began.
            let since = taken_on.and_then(|_| last_published(git, remote, "HEAD"));
            published.extend(base.iter().chain(&since).map(|it| (dir.clone(), it.clone())));
            let base =
                base.map_or_else(|| git.git(&["hash-object", "-t", "tree", "--stdin"]), Ok)?;
            for Added { path, lines, object, is_binary } in unpublished(git, &base, snapshot)? {
                let file = dir.join(path);
                lines.iter().for_each(|line| note(&file, line, false));
                wholes.extend(object.filter(|_| is_binary).map(|id| (id, file)));
            }
        }
        let size = |file: &PathBuf| file.metadata().map_or(0, |it| it.len());
        let mut copied: Vec<_> = copied.iter().map(|file| (size(file), file)).collect();
        copied.sort();
        let (mut total, mut unread) = (0, Vec::new());
        for (size, file) in copied {
            total += size;
            let content = (total <= MOST_COPIED_BYTES).then(|| std::fs::read(file));
            match content.transpose().map_err(Error::failed)?.filter(|it| !it.contains(&0)) {
                Some(content) => {
                    let text = kapell_base::text::decode_lossy(&content);
                    text.lines().for_each(|line| note(file, line, true));
                }
                None => unread.push(file.clone()),
            }
        }
        for files in unread.chunks(200) {
            let git = Checkout { env, dir: snapshots.first().map_or(&env.dir, |it| &it.dir) };
            let mut command = git.command(&["hash-object", "--no-filters", "--"]);
            command.args(files);
            wholes.extend(git.line(command, &[])?.lines().map(str::to_owned).zip(files.to_vec()));
        }
        published.dedup();
        let given =
            inputs.as_object().into_iter().flat_map(|it| it.values()).filter_map(Value::as_str);
        let given: BTreeSet<&str> = given.flat_map(str::lines).map(str::trim).collect();
        texts.retain(|text, _| !given.contains(&**text));
        let finder =
            AhoCorasick::new(texts.keys().map(|text| bare(text))).map_err(Error::failed)?;
        let texts = texts.into_iter().map(|(text, (sign, file))| Wanted { text, file, sign });
        Ok(Self { env, texts: texts.collect(), wholes, finder, published })
    }

    /// Each file that `commit` would publish such work in, with the file that it is from.
    pub fn copies(&self, git: Checkout, commit: &str) -> Result<Vec<String>, Error> {
        let files = added(git, git.command(&[]), &format!("{commit}^"), commit)?;
        let found = self.found(files.iter().flat_map(|file| &file.lines).map(String::as_str))?;
        let describe = |file: &Added| {
            let path = git.dir.join(&file.path);
            let quoted = file.lines.iter().find_map(|line| found.get(&**line));
            let quoted = quoted.map(|Wanted { text, file, sign }| match sign {
                Sign::Secret => ("a value".to_owned(), file),
                _ => (format!("`{text:.80}`"), file),
            });
            let whole =
                || Some(("the content".to_owned(), self.wholes.get(file.object.as_ref()?)?));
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
    ) -> Result<BTreeMap<&'l str, &Wanted>, Error> {
        let mut found = Vec::new();
        for line in lines {
            let bare = bare(line);
            for hit in self.finder.find_overlapping_iter(&bare) {
                let (entry, part) = (&self.texts[hit.pattern().as_usize()], &bare[hit.range()]);
                let is_quote = ['`', '"'].iter().any(|&mark| {
                    bare[..hit.start()].ends_with(mark) && bare[hit.end()..].starts_with(mark)
                });
                let is_word = !bare[..hit.start()].ends_with(char::is_alphanumeric)
                    && !bare[hit.end()..].starts_with(char::is_alphanumeric);
                let is_part = match entry.sign {
                    Sign::Short => false,
                    Sign::Secret if is_word => true,
                    _ => weight(part) >= LEAST_OF_A_PART,
                };
                if part == bare || is_quote || is_part {
                    found.push((line, entry));
                }
            }
        }
        for (dir, commit) in &self.published {
            let wanted: BTreeSet<&str> = found.iter().map(|(_, it)| &*it.text).collect();
            if wanted.is_empty() {
                break;
            }
            let git = Checkout { env: self.env, dir };
            let grep = git.command(&["grep", "--no-color", "-hIF", "-f", "-", commit, "--"]);
            // It fails when there is no such line.
            let public =
                git.line(grep, Vec::from_iter(wanted).join("\n").as_bytes()).unwrap_or_default();
            found.retain(|(_, it)| !public.contains(&it.text));
        }
        // A short line tells with another from its file, or when it is all that the file has.
        let hits: Vec<&Wanted> = found.iter().map(|(_, it)| *it).collect();
        found.retain(|(_, it)| {
            let is_sibling = |other: &Wanted| other.file == it.file && other.text != it.text;
            it.sign != Sign::Short
                || hits.iter().any(|other| is_sibling(other))
                || !self.texts.iter().any(is_sibling)
        });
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

/// The nearest commit, from `commit` back, that is where `pr` pushes or opens. Another remote may be
/// a private backup, so it counts only for a checkout that `pr` has no remote for.
fn last_published(git: Checkout, wanted: Option<&str>, commit: &str) -> Option<String> {
    let nearest = |known: &[String]| {
        let mut command = git.command(&["rev-list", "--boundary", commit, "--not"]);
        command.args(known).arg("--");
        let list = git.line(command, &[]).ok()?;
        let boundary = list.lines().find_map(|line| line.strip_prefix('-'));
        boundary.or(list.is_empty().then_some(commit)).map(str::to_owned)
    };
    let Ok(main) = git.main_remote(wanted) else {
        return nearest(&["--remotes=origin".to_owned()])
            .or_else(|| nearest(&["--remotes".to_owned()]));
    };
    let own = git.own_remote(wanted).ok();
    let known: Vec<_> =
        own.iter().chain([&main]).map(|it| format!("--remotes={}", it.name)).collect();
    // A remote that was never fetched has to be asked.
    nearest(&known).or_else(|| nearest(&[default_tip(git, &main)?]))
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
        let id = id.and_then(|(_, new)| new.split(' ').next()).filter(|_| file.mark != 'D');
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
            files.push(Added { lines, object: id.map(str::to_owned), is_binary, path: file.path });
        }
    }
    files.retain(|file| !pointers.iter().any(|it| Path::new(&file.path).starts_with(it)));
    Ok(files)
}

/// The same for a line, for its copy with other spacing, and for its quote in Markdown.
fn bare(line: &str) -> String {
    line.replace(['\\', '\u{2060}'], "").split_whitespace().collect::<Vec<_>>().join(" ")
}
