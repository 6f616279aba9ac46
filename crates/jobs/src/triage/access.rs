//! Which files may be read on a specialist's behalf, and the tool that reads them.
//!
//! This code runs outside the sandbox. Citations go through it too, or a quote could be used to
//! guess at a file that the tool refuses.

use std::fs;
use std::path::{Component, Path, PathBuf};

use kapell_base::secrets::{is_possible_secret, is_secret_folder};
use kapell_runtime::library::{CallError, Context};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const TOOL: &str = "read_repo";
pub const DESCRIPTION: &str = "Read up to 200 lines of a file in another repository, or list one \
    of its folders. Secrets are refused. Every request is shown in the final report.";

const MOST_LINES: usize = 200;
const LONGEST_LINE: usize = 500;
const LARGEST_FILE: u64 = 8 << 20;

const CLOSED_FOLDERS: [&str; 3] = [".git", ".claude", "node_modules"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    NoRepository(String),
    #[error("the path leaves the repository")]
    Outside,
    #[error("the path is on the deny list, as it may hold secrets")]
    Denied,
    #[error("there is no such file")]
    Missing,
    #[error("it is not a text file of at most 8 MiB")]
    NotText,
}

/// A path that is inside its repository and not on the deny list. It may not exist.
pub struct Allowed {
    /// Relative to the repository, in its plainest spelling.
    pub path: String,
    real: Option<PathBuf>,
}

impl Allowed {
    pub fn new(context: &dyn Context, repo: Option<&str>, path: &str) -> Result<Self, Refusal> {
        let given = context.tree(repo).map_err(|error| Refusal::NoRepository(error.to_string()))?;
        Self::within(&given, path)
    }

    pub fn within(given: &Path, path: &str) -> Result<Self, Refusal> {
        let root = given.canonicalize().map_err(|_| Refusal::Missing)?;
        // Agents' own tools deal in absolute paths.
        let path = Path::new(path.trim());
        let path = path.strip_prefix(given).or(path.strip_prefix(&root)).unwrap_or(path);
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::Normal(name) => plain.push(name),
                Component::CurDir => {}
                _ => return Err(Refusal::Outside),
            }
        }
        // The nearest part that exists says where links lead, even for a file yet to be made.
        let full = root.join(&plain);
        let nearest = full.ancestors().find(|part| part.symlink_metadata().is_ok());
        let real = nearest.and_then(|part| part.canonicalize().ok()).ok_or(Refusal::Outside)?;
        let target = real.strip_prefix(&root).map_err(|_| Refusal::Outside)?;
        if is_denied(&plain, full.is_dir()) || is_denied(target, real.is_dir()) {
            return Err(Refusal::Denied);
        }
        let exists = nearest == Some(&full);
        Ok(Self { path: plain.to_string_lossy().into_owned(), real: exists.then_some(real) })
    }

    pub fn exists(&self) -> bool {
        self.real.is_some()
    }

    pub fn is_file(&self) -> bool {
        self.real.as_ref().is_some_and(|real| real.is_file())
    }

    pub fn text(&self) -> Result<String, Refusal> {
        let real = self.real.as_ref().ok_or(Refusal::Missing)?;
        let bytes = kapell_base::text::bytes(real, LARGEST_FILE).map_err(|_| Refusal::NotText)?;
        Some(kapell_base::text::decode_lossy(&bytes))
            .filter(|text| !text.contains('\0'))
            .ok_or(Refusal::NotText)
    }

    /// The entries of a folder, less the denied ones.
    fn entries(&self) -> Option<String> {
        let entries = fs::read_dir(self.real.as_ref()?).ok()?.flatten().filter_map(|entry| {
            let (name, folder) = (entry.file_name(), entry.file_type().ok()?.is_dir());
            let shown = format!("{}{}", name.to_string_lossy(), if folder { "/" } else { "" });
            (!is_denied(Path::new(&name), folder)).then_some(shown)
        });
        let mut entries: Vec<String> = entries.collect();
        entries.sort();
        Some(entries.join("\n"))
    }
}

fn is_denied(path: &Path, is_folder: bool) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    path.split('/').any(|part| CLOSED_FOLDERS.contains(&part))
        || if is_folder { path.split('/').any(is_secret_folder) } else { is_possible_secret(&path) }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub repo: String,
    /// Relative to that repository; `.` lists its top.
    pub path: String,
    /// The first line; 1 by default.
    pub from: Option<usize>,
    pub to: Option<usize>,
    /// What you want to verify.
    pub reason: String,
}

pub fn read(context: &dyn Context, request: Request) -> Result<String, CallError> {
    let file = Allowed::new(context, Some(&request.repo), &request.path).map_err(CallError::new)?;
    let text = file.entries().map_or_else(|| file.text(), Ok).map_err(CallError::new)?;
    let count = text.lines().count();
    let from = request.from.unwrap_or(1).max(1);
    let to = request.to.unwrap_or(count).min(count).min(from.saturating_add(MOST_LINES - 1));
    if from > to {
        return Err(CallError::new(format!("no line is in that range; there are {count}")));
    }
    let mut excerpt = format!("{}/{}, lines {from}-{to} of {count}\n", request.repo, file.path);
    for (line, number) in text.lines().skip(from - 1).zip(from..=to) {
        let end = line.floor_char_boundary(LONGEST_LINE);
        let cut = if end < line.len() { " [line cut]" } else { "" };
        excerpt += &format!("{number}\t{}{cut}\n", &line[..end]);
    }
    Ok(excerpt)
}

#[cfg(test)]
mod tests {
    use super::super::testing::Trees;
    use super::*;

    fn ask(trees: &Trees, path: &str, from: usize, to: usize) -> Result<String, String> {
        let (repo, path) = ("auth".to_owned(), path.to_owned());
        let request = Request { repo, path, from: Some(from), to: Some(to), ..Request::default() };
        read(trees, request).map_err(|error| error.to_string())
    }

    #[test]
    fn secrets_are_denied_and_the_code_that_handles_them_is_not() {
        let denied = ".env .ENV.production deploy/prod.env tls/a.PEM a.key a.crt a.p12 a.pfx \
            credentials.json api-token.txt db_password k8s/secret.yaml secrets/db.yaml secrets.py \
            .git/config .claude/settings.json web/node_modules/a/index.js";
        let allowed = "src/token.service.ts PasswordReset.java pkg/credentials.go \
            secrets/rotate.go templates/forgot-password.html .gitignore src/environment.ts";
        let trees = Trees::new(&[]);
        for path in denied.split(' ').chain(allowed.split(' ')) {
            trees.write(&format!("auth/{path}"), "text");
        }
        for path in denied.split(' ') {
            assert_eq!(ask(&trees, path, 1, 1), Err(Refusal::Denied.to_string()), "{path}");
        }
        for path in allowed.split(' ') {
            assert!(ask(&trees, path, 1, 1).unwrap().ends_with("1\ttext\n"), "{path}");
        }
        let listing = ask(&trees, ".", 1, 99).unwrap();
        assert!(listing.contains("src/") && !listing.contains(".env"), "{listing}");
    }

    #[test]
    fn no_path_or_link_leads_out_or_around_the_list() {
        let trees = Trees::new(&[("auth/.env", "A=1"), ("auth/a.js", "a"), ("other/b.js", "b")]);
        for (link, target) in [("out", "../other"), ("notes.txt", ".env"), ("same.js", "a.js")] {
            std::os::unix::fs::symlink(target, trees.path().join("auth").join(link)).unwrap();
        }
        let absolute = trees.path().join("other/b.js");
        for path in ["../other/b.js", "out/b.js", "out/absent.js", absolute.to_str().unwrap()] {
            assert_eq!(ask(&trees, path, 1, 1), Err(Refusal::Outside.to_string()), "{path}");
        }
        assert_eq!(ask(&trees, "notes.txt", 1, 1), Err(Refusal::Denied.to_string()));
        assert!(ask(&trees, "./same.js", 1, 1).is_ok());
    }

    #[test]
    fn a_range_is_clamped_to_the_file_and_the_limit() {
        let trees = Trees::new(&[("auth/a.js", &"x\r\n".repeat(300))]);
        let tail = "auth/a.js, lines 299-300 of 300\n299\tx\n300\tx\n";
        assert_eq!(ask(&trees, "a.js", 299, usize::MAX).unwrap(), tail);
        assert!(ask(&trees, "a.js", 0, 999).unwrap().contains("lines 1-200 of 300"));
        assert!(ask(&trees, "a.js", usize::MAX, 1).unwrap_err().contains("there are 300"));
    }
}
