//! The tasks of a plan, and the files that each may change.

use std::path::{Component, Path};
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::markdown;
use super::snap::FILES;

const MOST_TASKS: usize = 1000;

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^Task\s+(\d{1,6})\b[\s:.—–-]*(.*)").expect("a valid pattern"));
static NEAR_HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^#+\W*Task\s+(\d{1,6})\b").expect("a valid pattern"));
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[-*+]\s+\**(Create|Modify|Test|Delete)\**:(.*)").expect("a valid pattern")
});
static LINES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r":\d+([-–,]\d+)*$").expect("a valid pattern"));

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub number: u32,
    pub title: String,
    pub text: String,
    /// Where it is built. None for the whole workspace.
    pub repo: Option<String>,
    /// From the workspace's root.
    pub files: Vec<String>,
    /// The same, from `repo`.
    pub write: Vec<String>,
    /// `write` as a step takes it: each entry is that one file, and no glob or folder.
    pub scope: Vec<String>,
    /// The tasks that it waits for.
    pub after: Vec<u32>,
}

#[derive(Debug, Default)]
pub struct Parsed {
    pub tasks: Vec<Task>,
    /// While there is one of these, nothing can be built.
    pub faults: Vec<String>,
    /// Likely mistakes.
    pub doubts: Vec<String>,
}

/// Where a plan's paths are looked up.
pub struct Ground<'a> {
    pub tree: &'a Path,
    /// The folders that may change. `**` is the root.
    pub folders: &'a [String],
    /// The spec and the plan.
    pub documents: [&'a str; 2],
}

pub fn parse(text: &str, ground: &Ground) -> Parsed {
    let mut plan = Parsed::default();
    for section in markdown::sections(text).into_iter().filter(|section| section.level == 3) {
        let Some(heading) = HEADING.captures(&section.title) else { continue };
        if plan.tasks.len() == MOST_TASKS {
            plan.faults.push(format!("The plan has more than {MOST_TASKS} tasks. Split the item."));
            break;
        }
        let number = heading[1].parse().unwrap_or_default();
        if plan.tasks.iter().any(|task| task.number == number) {
            plan.faults.push(format!("There are two tasks numbered {number}."));
        }
        let text = text[section.span].trim().to_owned();
        let files = plan.files(number, &text, ground);
        let after = plan.tasks.last().map(|task| task.number).into_iter().collect();
        let title = heading[2].to_owned();
        plan.tasks.push(Task {
            number,
            title,
            text,
            repo: None,
            scope: files.iter().map(|path| format!("={path}")).collect(),
            write: files.clone(),
            files,
            after,
        });
    }
    let is_left_out = |line: &&str| {
        let number = NEAR_HEADING.captures(line).and_then(|near| near[1].parse::<u32>().ok());
        number.is_some_and(|number| plan.tasks.iter().all(|task| task.number != number))
    };
    if let Some(line) = markdown::prose(text).into_iter().find(is_left_out)
        && plan.faults.is_empty()
    {
        plan.doubts.push(format!("\"{line}\" starts no task: write it as `### Task N: TITLE`."));
    }
    if plan.tasks.is_empty() {
        plan.faults.push("ORCH_EMPTY_SCOPE: no heading reads `### Task 1: TITLE`.".to_owned());
    }
    plan
}

impl Parsed {
    fn files(&mut self, number: u32, text: &str, ground: &Ground) -> Vec<String> {
        let lines = markdown::prose(text).into_iter().filter(|line| !line.is_empty());
        let list = lines.skip_while(|line| !matches!(*line, "**Files:**" | "**Files**:")).skip(1);
        let mut files = Vec::new();
        for line in
            list.take_while(|line| line.starts_with(['-', '*', '+']) && !line.starts_with("**"))
        {
            if files.len() > FILES.0 {
                break;
            }
            let Some(entry) = ENTRY.captures(line) else {
                // The steps may follow in the same list.
                if line.contains("[ ]") || !line.contains('`') {
                    break;
                }
                self.doubts.push(format!(
                    "Task {number} gets no file from \"{line}\": start it with Create, Modify, Test or Delete."
                ));
                continue;
            };
            for span in entry[2].split('`').skip(1).step_by(2).take(FILES.0 + 1) {
                let path = LINES.replace(span.trim().trim_start_matches("./"), "").into_owned();
                let is_made = || self.tasks.iter().any(|task| task.files.contains(&path));
                if let Some(fault) = ground.fault(&path) {
                    self.faults.push(format!("Task {number} names `{span}`, which {fault}."));
                } else if matches!(&entry[1], "Modify" | "Delete")
                    && ground.tree.join(&path).symlink_metadata().is_err()
                    && !is_made()
                {
                    self.doubts
                        .push(format!("Task {number} changes `{path}`, which does not exist."));
                }
                files.extend((!files.contains(&path)).then_some(path));
            }
        }
        if files.is_empty() {
            self.faults.push(format!(
                "ORCH_EMPTY_SCOPE: task {number} names no file under a line `**Files:**`."
            ));
        } else if !FILES.holds(&files) {
            self.faults.push(format!(
                "ORCH_SCOPE_OVER_CAP: task {number} names over {} files, or a path over {} characters. Split it.",
                FILES.0, FILES.1
            ));
        }
        files
    }
}

impl Ground<'_> {
    fn fault(&self, name: &str) -> Option<&'static str> {
        let path = Path::new(name);
        let inside = self.folders.iter().filter_map(|folder| match &**folder {
            "**" => Some(path),
            folder => path.strip_prefix(folder).ok(),
        });
        let is_plain = |part| matches!(part, Component::Normal(name) if name != ".git");
        if !inside.into_iter().any(|rest| rest.components().all(is_plain)) {
            Some("is not a path inside the repositories of this run")
        } else if name.contains(['*', '?', '\\']) || name.contains('{') && name.contains(',') {
            Some("is not one file's path with `/` between its parts")
        } else if name.ends_with('/') || self.tree.join(path).is_dir() {
            Some("is a folder; name each file")
        } else if self.documents.iter().any(|document| Path::new(document) == path) {
            Some("may not change once it is approved")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Parsed {
        let tree = tempfile::tempdir().unwrap();
        std::fs::create_dir(tree.path().join("src")).unwrap();
        std::fs::write(tree.path().join("src/a.js"), "").unwrap();
        let folders = ["**".to_owned()];
        parse(text, &Ground { tree: tree.path(), folders: &folders, documents: ["s.md", "p.md"] })
    }

    #[test]
    fn fences_blank_lines_and_deletions_are_understood() {
        let text = "# Plan\n```md\n### Task 9\n**Files:**\n- Modify: `no`\n```\n### Task 1: First\n\
            ~~~\n**Files:**\n- Create: `no`\n# Not a heading\n~~~\n\n**Files:**\n\n- Modify: `./src/a.js:12-40`\n\n\
            * Create:\t`b.js`, `app/[id]/page.tsx`\n\n- [ ] Run `npm test`\n- Create: `no`\n#### Detail\nMore.\n\
            ### Task 2\n**Files:**\n- Delete: `b.js`\n## Notes\n- Create: `no`\n";
        for text in [text.to_owned(), text.replace('\n', "\r\n")] {
            let Parsed { tasks, faults, doubts } = parsed(&text);
            assert_eq!([faults, doubts].concat(), [""; 0]);
            assert_eq!(tasks[0].files, ["src/a.js", "b.js", "app/[id]/page.tsx"]);
            assert!(tasks[0].title == "First" && tasks[0].text.ends_with("More."));
            assert_eq!((&tasks[1].files, &tasks[1].after), (&vec!["b.js".to_owned()], &vec![1]));
        }
    }

    #[test]
    fn no_damage_to_a_plan_panics() {
        let plan = "# Plan\n\n### Task 1: Crème\n\n**Files:**\n- Modify: `./src/a.js:3-4`\n* **Create**: `b.js`, `c.js`\n\n\
            ```js\n### Task 9\n```\n<!-- a\n-->\n> ### Task 2 — Test\n### Task 3\n**Files**:\n- Delete: `b.js`\n";
        kapell_testkit::fuzz::survives(&[plan], 300, |text| _ = parsed(text));
    }

    #[test]
    fn a_scope_that_is_not_a_short_list_of_files_is_a_fault() {
        let task = |entry: &str| format!("### Task 1\n**Files:**\n- Create: {entry}\n");
        let many: String = (0..21).map(|number| format!("`{number}.js` ")).collect();
        let paths =
            ["src", ".", "**", "{a,b}", "../x", "a/../../x", "/etc/x", ".git/config", "p.md"];
        let plans = paths.map(|path| task(&format!("`{path}`")));
        for plan in
            plans.iter().chain(&[task(&many), task(""), task("`a`").repeat(2), String::new()])
        {
            assert_eq!(parsed(plan).faults.len(), 1, "{plan}");
        }
        assert_eq!(parsed("### Task 1\n**Files:**\n- Modify: `gone`\n- Edit: `b`").doubts.len(), 2);
    }
}
