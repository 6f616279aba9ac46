//! Looks up what an agent cites: each citation, and each `file:line` in its prose.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use kapell_base::secrets::is_code_extension;
use kapell_runtime::library::Context;
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::access::{Allowed, Refusal};
use super::report::Citation;

/// A quote this near its cited line is put right here, which is cheaper than another model call.
const SLIP: usize = 2;
const NOT_THERE: &str = "the quoted text is not in the file";
const FALSE_MENTION: &str = "[UNRESOLVED: ";

/// Written like a file and a line when a version follows.
const PRODUCTS: [&str; 7] =
    ["Node.js", "Next.js", "Nuxt.js", "Vue.js", "React.js", "Nest.js", "Express.js"];

/// `path:12` or `path:12-20`, with any text that it is said to hold. Other code spans may be
/// proposals, and so are no claims. The first branch swallows addresses, which look alike.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"\w+://\S+|",
        r#"(?:\b(?:says|reads|logs|prints|throws) [`"](?<quote>[^`"\n]+)[`"],? (?:at|in|on) `?)?"#,
        r"(?<path>[\w./@+-]*[A-Za-z]\w*):(?<line>\d{1,9})(?:[-–](?<last>\d{1,9}))?\b",
    ))
    .expect("a valid pattern")
});

/// A citation that has been looked up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// Empty when the path is relative to the workspace.
    pub repo: String,
    pub path: String,
    pub line: u32,
    pub quote: String,
    /// Why it is false, if it is.
    pub problem: Option<String>,
}

pub fn proven(evidence: &[Evidence]) -> bool {
    evidence.iter().any(|item| item.problem.is_none())
}

/// Whether checked material, however deeply nested, has a false citation or mention.
pub fn holds_false(checked: &impl Serialize) -> bool {
    fn search(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains(FALSE_MENTION),
            Value::Array(items) => items.iter().any(search),
            Value::Object(fields) => value["problem"].is_string() || fields.values().any(search),
            _ => false,
        }
    }
    search(&serde_json::json!(checked))
}

pub struct Checker<'a> {
    pub context: &'a dyn Context,
    /// The workspace's repositories.
    pub repos: Vec<String>,
    listings: RefCell<BTreeMap<String, Rc<[String]>>>,
}

impl<'a> Checker<'a> {
    pub fn new(context: &'a dyn Context, repos: Vec<String>) -> Self {
        Self { context, repos, listings: RefCell::default() }
    }

    /// For every repository of the run.
    pub fn of(context: &'a dyn Context) -> Self {
        Self::new(context, context.layout().repos.into_iter().map(|repo| repo.name).collect())
    }

    /// `author` is the repository that paths are relative to, or empty for the workspace.
    pub fn evidence(&self, author: &str, citations: &[Citation]) -> Vec<Evidence> {
        citations.iter().map(|citation| self.look_up(author, citation)).collect()
    }

    /// A sentence for each false citation or mention, anywhere in `answer`.
    pub fn doubts(&self, author: &str, answer: &impl Serialize) -> Vec<String> {
        let mut doubts = Vec::new();
        self.walk(author, &mut serde_json::json!(answer), &mut doubts);
        doubts.sort();
        doubts.dedup();
        doubts
    }

    /// `answer` with a tag after each false `file:line` in its prose.
    pub fn tagged<T: Serialize + DeserializeOwned + Clone>(&self, author: &str, answer: &T) -> T {
        let mut value = serde_json::json!(answer);
        self.walk(author, &mut value, &mut Vec::new());
        serde_json::from_value(value).unwrap_or_else(|_| answer.clone())
    }

    /// Finds a file. Agents often put the repository's name before its path, which is forgiven.
    pub fn file(&self, repo: &str, path: &str) -> Result<Allowed, Refusal> {
        let open = |path| Allowed::new(self.context, Some(repo).filter(|r| !r.is_empty()), path);
        let file = open(path)?;
        let shorter = path.split_once(&format!("{repo}/")).filter(|_| !file.is_file());
        Ok(shorter.and_then(|(_, rest)| open(rest).ok()).filter(Allowed::is_file).unwrap_or(file))
    }

    fn walk(&self, author: &str, value: &mut Value, doubts: &mut Vec<String>) {
        if let Ok(citation) = Citation::deserialize(&*value) {
            let Evidence { path, line, problem, .. } = self.look_up(author, &citation);
            doubts.extend(problem.map(|problem| format!("The citation {path}:{line}: {problem}.")));
            return;
        }
        match value {
            Value::String(text) => *text = self.tag_prose(author, text, doubts),
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.walk(author, item, doubts))
            }
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.walk(author, field, doubts));
            }
            _ => {}
        }
    }

    fn look_up(&self, author: &str, citation: &Citation) -> Evidence {
        let Citation { repo, path, line, quote } = citation.clone();
        let repo = repo.filter(|repo| !repo.is_empty()).unwrap_or_else(|| author.to_owned());
        let mut evidence = Evidence { repo, path, line, quote, problem: None };
        let text = self.file(&evidence.repo, &evidence.path).and_then(|file| {
            evidence.path.clone_from(&file.path);
            file.text()
        });
        if text == Err(Refusal::Denied) {
            // True or not, it must not reach a ticket.
            evidence.quote.clear();
        }
        let found = text
            .map_err(|refusal| refusal.to_string())
            .and_then(|text| locate(&text, line as usize, &evidence.quote));
        match found {
            Ok(line) => evidence.line = line as u32,
            Err(problem) => {
                evidence.problem = Some(problem);
            }
        }
        evidence
    }

    fn tag_prose(&self, author: &str, text: &str, doubts: &mut Vec<String>) -> String {
        let tagged = MENTION.replace_all(text, |found: &Captures| {
            let part = |name| found.name(name).map(|part| part.as_str());
            let number = |name| part(name).and_then(|digits| digits.parse().ok());
            let mention = part("path").zip(number("last").max(number("line")));
            match mention.and_then(|(path, line)| self.fault(author, path, line, part("quote"))) {
                Some(problem) => {
                    doubts.push(format!("Your text mentions {}: {problem}.", &found[0]));
                    format!("{} {FALSE_MENTION}{problem}]", &found[0])
                }
                None => found[0].to_owned(),
            }
        });
        tagged.into_owned()
    }

    /// Prose shortens and lengthens paths, so any file that the mention could mean will do.
    fn fault(&self, author: &str, path: &str, line: usize, quote: Option<&str>) -> Option<String> {
        let is_product = PRODUCTS.contains(&path);
        let path = Path::new(path.trim_start_matches("./"));
        let is_file = match path.extension().and_then(|extension| extension.to_str()) {
            // `db.internal:5432` is a host, unless files end that way.
            Some(extension) => {
                let like_it = |file: &String| Path::new(file).extension() == path.extension();
                path.components().count() > 1
                    || is_code_extension(extension)
                    || self.listing(author).iter().any(like_it)
            }
            // `Dockerfile:3` is one, and `auth:4000` and `library/node:20` are not.
            None => {
                path.to_str().is_some_and(|path| path.ends_with("file"))
                    && self.listing(author).iter().any(|file| Path::new(file).ends_with(path))
            }
        };
        if is_product || !is_file {
            return None;
        }
        let others = self.repos.iter().map(String::as_str).filter(|repo| *repo != author);
        let mut problem = None;
        for repo in [author].into_iter().chain(others) {
            for file in self.listing(repo).iter() {
                if !Path::new(file).ends_with(path) && !is_longer_form(path, repo, file) {
                    continue;
                }
                match self.file(repo, file).and_then(|file| file.text()) {
                    Ok(text) if !(1..=text.lines().count()).contains(&line) => {
                        problem.get_or_insert(too_short(&text))
                    }
                    Ok(text)
                        if quote
                            .is_some_and(|quote| !squeezed(&text).contains(&squeezed(quote))) =>
                    {
                        problem.get_or_insert(NOT_THERE.to_owned())
                    }
                    Ok(_) => return None,
                    Err(refusal) => problem.get_or_insert(refusal.to_string()),
                };
            }
        }
        problem.or_else(|| Some(Refusal::Missing.to_string()))
    }

    fn listing(&self, repo: &str) -> Rc<[String]> {
        let list = || {
            let Ok(root) = self.context.tree(Some(repo).filter(|repo| !repo.is_empty())) else {
                return Rc::default();
            };
            let mut walk = ignore::WalkBuilder::new(&root);
            walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
            let relative = |entry: ignore::DirEntry| {
                Some(entry.path().strip_prefix(&root).ok()?.to_str()?.to_owned())
            };
            walk.build().flatten().skip(1).filter_map(relative).collect()
        };
        self.listings.borrow_mut().entry(repo.to_owned()).or_insert_with(list).clone()
    }
}

/// Whether `path` is `file` under its repository's name, or under a container's folder.
fn is_longer_form(path: &Path, repo: &str, file: &str) -> bool {
    path.ends_with(file) && (path.is_absolute() || path.ends_with(Path::new(repo).join(file)))
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn too_short(text: &str) -> String {
    format!("the file has {} lines", text.lines().count())
}

/// The line on which `quote` begins, if that is at or next to `cited`. Spacing is ignored.
fn locate(text: &str, cited: usize, quote: &str) -> Result<usize, String> {
    let quote = squeezed(quote);
    if quote.chars().filter(|letter| letter.is_alphanumeric()).count() < 2 {
        return Err("it quotes too little to check".to_owned());
    }
    let (mut squeezed, mut starts) = (String::new(), Vec::new());
    for line in text.lines() {
        starts.push(squeezed.len());
        squeezed.extend(line.split_whitespace());
    }
    let line_of = |(offset, _)| starts.partition_point(|&start| start <= offset);
    match squeezed.match_indices(&quote).map(line_of).min_by_key(|line| line.abs_diff(cited)) {
        Some(line) if line.abs_diff(cited) <= SLIP => Ok(line),
        Some(line) => Err(format!("the quoted text is on line {line}")),
        None if cited > starts.len() => Err(too_short(text)),
        None => Err(NOT_THERE.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{Trees, cite};

    const CODE: &str =
        "\u{feff}import a\r\n\r\n\r\n\r\nif (!claims.user_id) {\r\n\treturn 401\r\n}\r\n";

    fn trees() -> Trees {
        Trees::new(&[
            ("web/src/café x.js", CODE),
            ("web/.env", "KEY=hunter2"),
            ("web/Dockerfile", "FROM node:20"),
            ("api/app.py", "a\nb"),
        ])
    }

    #[test]
    fn a_quote_must_be_where_it_is_said_to_be() {
        let trees = trees();
        let found = |path: &str, line, quote| {
            let evidence = trees.checker().look_up("web", &cite(path, line, quote));
            evidence.problem.map_or(Ok((evidence.path, evidence.line)), Err)
        };
        let file = "src/café x.js";
        let at = |line| Ok((file.to_owned(), line));
        let problem = |text: &str| Err(text.to_owned());
        assert_eq!(found(file, 1, "import a"), at(1));
        assert_eq!(found(file, 5, "user_id) {\n    return 401"), at(5));
        assert_eq!(found("web/src/café x.js", 7, "claims.user_id"), at(5));
        let absolute = trees.path().join("web").join(file);
        assert_eq!(found(absolute.to_str().unwrap(), 6, "401"), at(6));
        assert_eq!(found(file, 1, "return 401"), problem("the quoted text is on line 6"));
        assert_eq!(found(file, 5, "claims.sub"), problem("the quoted text is not in the file"));
        assert_eq!(found(file, 90, "claims.sub"), problem("the file has 7 lines"));
        assert_eq!(found(file, 7, " }"), problem("it quotes too little to check"));
        assert_eq!(found("src/b.js", 1, "import"), problem("there is no such file"));
    }

    #[test]
    fn a_denied_file_tells_no_right_guess_from_a_wrong_one() {
        let trees = trees();
        let guess = |quote| trees.checker().look_up("web", &cite(".env", 1, quote));
        assert_eq!(guess("KEY=hunter2"), guess("KEY=other"));
        assert_eq!(guess("KEY=hunter2").quote, "");
    }

    #[test]
    fn prose_is_checked_and_hosts_are_left_alone() {
        let trees = trees();
        let tagged = |text: &str| trees.checker().tagged("web", &text.to_owned());
        let honest = "See app.py:2, api/app.py:1-2 and /srv/app.py:1. It calls db.internal:5432, \
            10.0.0.1:80, auth:4000 and http://a.js:80/x.";
        assert_eq!(tagged(honest), honest);
        assert_eq!(tagged("(app.py:1-3)"), "(app.py:1-3 [UNRESOLVED: the file has 2 lines])");
        let fine = "On Node.js:20 and library/node:20 at 10:30, add `c` at app.py:1. It says `FROM node` at Dockerfile:1.";
        assert_eq!(tagged(fine), fine);
        assert_eq!(tagged("Dockerfile:9"), "Dockerfile:9 [UNRESOLVED: the file has 1 lines]");
        assert!(
            tagged("It says `no such text` at app.py:1")
                .ends_with(&format!("{}]", super::NOT_THERE))
        );
        for absent in ["gone.js:4", "lib/app.py:1"] {
            assert_eq!(tagged(absent), format!("{absent} [UNRESOLVED: there is no such file]"));
        }
    }

    #[test]
    fn no_damage_to_a_citation_or_to_prose_panics() {
        let trees = Trees::new(&[
            ("auth/src/a.js", "import é\n\nif (!claims) {\n"),
            ("web/Dockerfile", "FROM a\n"),
        ]);
        let checker = trees.checker();
        let prose = "It logs `import é` at src/a.js:1–3, not /app/src/a.js:9, Dockerfile:1 or http://db:5432/a.js:1";
        kapell_testkit::fuzz::survives(&[prose, "auth/src/a.js", "if (!claims)"], 300, |text| {
            checker.tagged("auth", &text.to_owned());
            checker.evidence("auth", &[cite(text, 1, "import"), cite("src/a.js", u32::MAX, text)]);
        });
    }
}
