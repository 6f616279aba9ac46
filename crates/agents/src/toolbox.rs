//! kapell's own tools for an agent. Each touches files only through a process in the step's
//! sandbox, so a path needs no check here.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use kapell_sandbox::{Cancel, Error, Launch, Launcher, Output};
use serde_json::{Value, json};

use crate::json::text;
use crate::{Failure, Tool, Turn, mcp};

const MOST_BYTES: usize = 40_000;
const MOST_LINES: u64 = 1000;
const LARGEST_OUTPUT: usize = 16 << 20;
const USUAL_SECONDS: u64 = 120;
const MOST_SECONDS: u64 = 1800;

const NAMES: [(Tool, &str); 4] =
    [(Tool::Read, "read"), (Tool::Search, "search"), (Tool::Edit, "edit"), (Tool::Shell, "shell")];

pub struct Toolbox<'a> {
    turn: &'a Turn,
    tools: Vec<Tool>,
    launcher: &'a Launcher,
    cancel: &'a Cancel,
    /// Each call is a new process, and scratch files must last from one to the next.
    scratch: PathBuf,
}

impl<'a> Toolbox<'a> {
    /// With the turn's host tools, and those of `tools` that the turn grants.
    pub fn new(
        turn: &'a Turn,
        tools: &[Tool],
        launcher: &'a Launcher,
        cancel: &'a Cancel,
    ) -> Result<Self, Failure> {
        let tools = tools.iter().copied().filter(|tool| turn.grants(*tool)).collect();
        Ok(Self { turn, tools, launcher, cancel, scratch: turn.part("tmp")? })
    }

    /// As MCP describes tools.
    pub fn describe(&self) -> Vec<Value> {
        let own = NAMES.iter().filter(|(tool, _)| self.tools.contains(tool)).map(|(tool, name)| {
            let (description, properties, required) = manual(*tool);
            let schema =
                json!({ "type": "object", "properties": properties, "required": required });
            json!({ "name": name, "description": description, "inputSchema": schema })
        });
        own.chain(mcp::describe(&self.turn.host_tools)).collect()
    }

    pub fn call(&self, name: &str, input: &Value) -> Result<String, String> {
        let tool = NAMES.iter().find(|(tool, own)| *own == name && self.tools.contains(tool));
        let needed =
            |key: &str| input[key].as_str().ok_or_else(|| format!("`{key}` must be a string"));
        match tool.map(|(tool, _)| tool) {
            Some(Tool::Read) => self.read(needed("path")?, input),
            Some(Tool::Search) => self.search(text(&input["pattern"]), text(&input["path"])),
            Some(Tool::Edit) => self.edit(needed("path")?, text(&input["old"]), needed("new")?),
            Some(_) => self.shell(needed("command")?, input["seconds"].as_u64()),
            None => mcp::call(&self.turn.host_tools, name, input.clone()),
        }
    }

    fn read(&self, path: &str, input: &Value) -> Result<String, String> {
        let first = input["line"].as_u64().unwrap_or(1).clamp(1, u32::MAX.into());
        let count = input["count"].as_u64().unwrap_or(MOST_LINES).clamp(1, MOST_LINES);
        let script =
            r#"if [ -d "$1" ]; then ls -Ap -- "$1" | sed -n "$2"; else sed -n "$2" <"$1"; fi"#;
        let last = first + count;
        let bytes = self.succeed(script, &[path, &format!("{first},{last}p;{last}q")], b"")?;
        if bytes.contains(&0) {
            return Err(format!("{path} is not text"));
        }
        let mut shown = String::new();
        for (line, number) in String::from_utf8_lossy(&bytes).lines().zip(first..) {
            if number == last || !shown.is_empty() && shown.len() + line.len() > MOST_BYTES {
                return Ok(format!("{shown}(more from line {number})"));
            }
            shown += &format!("{number}\t{}\n", within_bounds(line));
        }
        Ok(if shown.is_empty() { "(no lines)".to_owned() } else { shown })
    }

    fn search(&self, pattern: &str, path: &str) -> Result<String, String> {
        let root = format!("{}/", self.turn.cwd.display());
        let path = Some(path.strip_prefix(&root).unwrap_or(path)).filter(|path| !path.is_empty());
        // Without the index, git's search also works in a plain folder. No line matches `$.`.
        let (flag, pattern) = if pattern.is_empty() { ("-L", "$.") } else { ("-nI", pattern) };
        let script = r#"git -c core.quotePath=false grep --no-index --exclude-standard -E "$1" -e "$2" -- "$3" || [ $? = 1 ]"#;
        let found = self.succeed(script, &[flag, pattern, path.unwrap_or(".")], b"")?;
        let found = String::from_utf8_lossy(&found);
        let lines = found.lines().map(|line| &line[..line.floor_char_boundary(300)]);
        let shown = within_bounds(&lines.collect::<Vec<_>>().join("\n"));
        Ok(if shown.is_empty() { "(nothing found)".to_owned() } else { shown })
    }

    fn edit(&self, path: &str, old: &str, new: &str) -> Result<String, String> {
        let content = match old {
            "" => new.to_owned(),
            _ => {
                let bytes = self.succeed(r#"cat <"$1""#, &[path], b"")?;
                let before =
                    String::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8"))?;
                replace_once(&before, old, new)?
            }
        };
        let script = r#"mkdir -p -- "$(dirname -- "$1")" && cat >"$1""#;
        self.succeed(script, &[path], content.as_bytes()).map(|_| format!("wrote {path}"))
    }

    fn shell(&self, command: &str, seconds: Option<u64>) -> Result<String, String> {
        let script = r#"exec "$(command -v bash || echo sh)" -c "$1" 2>&1"#;
        let seconds = seconds.unwrap_or(USUAL_SECONDS).clamp(1, MOST_SECONDS);
        let Output { exit, stdout, .. } = self.run(script, &[command], b"", seconds)?;
        let mut said = within_bounds(&String::from_utf8_lossy(&stdout));
        if !exit.denied.is_empty() {
            said += &format!("\n(the sandbox refused {})", exit.denied.join(", "));
        }
        match exit.code {
            _ if exit.cancelled => Err(format!("{said}\n(stopped after {seconds} s)")),
            0 if said.is_empty() => Ok("(no output)".to_owned()),
            0 => Ok(said),
            code => Err(format!("{said}\n(exit status {code})")),
        }
    }

    fn succeed(&self, script: &str, args: &[&str], stdin: &[u8]) -> Result<Vec<u8>, String> {
        let output = self.run(script, args, stdin, USUAL_SECONDS)?;
        match String::from_utf8_lossy(&output.stderr).trim() {
            _ if output.exit.code == 0 => Ok(output.stdout),
            "" => Err(format!("it ended with status {}", output.exit.code)),
            said => Err(within_bounds(said)),
        }
    }

    fn run(
        &self,
        script: &str,
        args: &[&str],
        stdin: &[u8],
        seconds: u64,
    ) -> Result<Output, String> {
        let args = ["-c", script, "sh"].iter().chain(args).map(|arg| (*arg).to_owned()).collect();
        let (cwd, env, policy) =
            (self.turn.cwd.clone(), self.turn.env.clone(), self.turn.policy.clone());
        let mut launch =
            Launch { program: "/bin/sh".into(), args, cwd, env, policy, ..Launch::default() };
        launch.policy.write.push(self.scratch.clone());
        launch.env.push(("TMPDIR".into(), self.scratch.display().to_string()));
        let (limit, over) = (self.cancel.child(), Cancel::new());
        let output = thread::scope(|scope| {
            scope.spawn(|| (!over.sleep(Duration::from_secs(seconds))).then(|| limit.cancel()));
            let output = self.launcher.output(&launch, stdin, LARGEST_OUTPUT, &limit);
            over.cancel();
            output
        });
        output.map_err(|error| match error {
            Error::TooMuchOutput { .. } => "that gave over 16 MB: ask for less".to_owned(),
            error => error.to_string(),
        })
    }
}

fn manual(tool: Tool) -> (&'static str, Value, &'static [&'static str]) {
    let string = |about: &str| json!({ "type": "string", "description": about });
    let number = |about: &str| json!({ "type": "integer", "description": about });
    let path = string("From the working folder");
    match tool {
        Tool::Read => (
            "Reads a text file with its line numbers, or lists a folder.",
            json!({ "path": path, "line": number("The first line"), "count": number("At most 1000") }),
            &["path"],
        ),
        Tool::Search => (
            "Finds the lines that match a pattern in the working folder. Without one, lists files.",
            json!({
                "pattern": string("A POSIX extended regular expression"),
                "path": string("A folder, a file, or a glob such as *.rs"),
            }),
            &[],
        ),
        Tool::Edit => (
            "Replaces `old`, which must occur once, with `new`. Without `old`, writes a whole file.",
            json!({ "path": path, "old": string("Exact text"), "new": string("Its replacement") }),
            &["path", "new"],
        ),
        _ => (
            "Runs a Bash command. Each starts afresh in the working folder, and whatever it starts \
             ends with it.",
            json!({ "command": string("The command"), "seconds": number("The time limit, 120 by default") }),
            &["command"],
        ),
    }
}

/// A model sees lines without their endings, so in a CRLF file its own are taken as CRLF.
fn replace_once(before: &str, old: &str, new: &str) -> Result<String, String> {
    let is_crlf = before.matches("\r\n").count() * 2 > before.matches('\n').count();
    let crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let (old, new) = match crlf(old) {
        old if is_crlf && before.contains(&old) => (old, crlf(new)),
        _ => (old.to_owned(), new.to_owned()),
    };
    match before.matches(&old).count() {
        1 => Ok(before.replacen(&old, &new, 1)),
        0 => Err("`old` is not in the file: read it again".to_owned()),
        count => Err(format!("`old` occurs {count} times: give more of the text around it")),
    }
}

/// The start and the end of a long output, with a word on what lay between.
pub fn within_bounds(text: &str) -> String {
    if text.len() <= MOST_BYTES {
        return text.to_owned();
    }
    let start = text.floor_char_boundary(MOST_BYTES / 2);
    let end = text.ceil_char_boundary(text.len() - MOST_BYTES / 2);
    format!("{}\n({} bytes left out)\n{}", &text[..start], end.saturating_sub(start), &text[end..])
}
