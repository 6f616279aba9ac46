//! Enough of the shell's grammar to tell which commands of a script decide its exit status.

/// Programs whose failure says nothing of the code.
const CHORES: &str = ": cat cd chmod clear codecov coveralls cp del echo exit export find kill mkdir mv \
                      pkill printf rimraf rm set shx sleep tee touch true unset";
/// The same for a program's first arguments, as in `docker compose down` and `coverage html`.
const TIDYING: &str = "clean down html install report stop xml";
const RUNNERS: &str = "ava bats ctest cucumber-js gotestsum jasmine jest karma mocha nextest nox phpunit \
                       py.test pytest rspec tap tape tox unittest uvu vitest";
/// Programs that run tests when they are given `test`.
const BUILDERS: &str = "bazel bun cargo dart deno dotnet flutter go gradle gradlew make manage.py mix mvn \
                        mvnw ng node npm playwright pnpm rake react-scripts sbt swift yarn";

pub fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it.eq_ignore_ascii_case(word))
}

/// The program and its arguments. A variable such as `$(GO)` stands for the program of its name.
pub fn words(command: &str) -> Vec<&str> {
    let words = command.split_whitespace().skip_while(|word| word.contains('='));
    words.map(|word| word.trim_matches(['$', '(', ')', '{', '}', '"', '\''])).collect()
}

pub fn program(command: &str) -> &str {
    words(command).first().map_or(":", |word| file_name(word))
}

pub fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

pub fn is_chore(command: &str) -> bool {
    is_among(CHORES, program(command)) && !command.contains(" -exec")
}

pub fn tidies(command: &str) -> bool {
    words(command).iter().skip(1).take(2).any(|word| is_among(TIDYING, word))
}

pub fn is_runner(command: &str) -> bool {
    let names: Vec<&str> = words(command).into_iter().map(file_name).collect();
    let mut after_builder = names.iter().skip_while(|name| !is_among(BUILDERS, name));
    let tests = names.iter().any(|name| is_among(RUNNERS, name))
        || after_builder.any(|name| is_among("test --test", name));
    tests && !is_chore(command) && !names.iter().any(|it| is_among("--version install", it))
}

/// The script within `( )`, `{ }` or `sh -c ' '`.
pub fn inner(command: &str) -> Option<&str> {
    if let Some(rest) = command.strip_prefix(['(', '{']) {
        return Some(&rest[..rest.rfind([')', '}'])?]);
    }
    let (shell, rest) = command.split_at(command.find(['"', '\''])?);
    let takes_one =
        matches!(words(shell)[..], [.., flag] if flag.starts_with('-') && flag.ends_with('c'));
    let script = rest[1..].rsplit_once(&rest[..1])?.0;
    (takes_one && is_among("bash dash sh zsh", program(shell))).then_some(script)
}

/// The options of a shell that keep a failure.
#[derive(Clone, Copy, Default)]
pub struct Options {
    errexit: bool,
    pipefail: bool,
}

impl Options {
    /// With those that a line such as `set -eo pipefail` turns on.
    pub fn with(self, line: &str) -> Self {
        let is_errexit = |word: &str| {
            word == "errexit"
                || word.starts_with('-') && !word.starts_with("--") && word.contains('e')
        };
        Self {
            errexit: self.errexit || line.split_whitespace().any(is_errexit),
            pipefail: self.pipefail || line.contains("pipefail"),
        }
    }
}

/// Each command of a script, and whether it can fail and leave no trace in the exit status.
/// `options` gains those that the script sets.
pub fn fates<'a>(script: &'a str, options: &mut Options) -> Vec<(&'a str, bool)> {
    let commands = commands(script);
    let all = || commands.iter().map(|(command, _)| *command);
    *options = all().filter(|it| program(it) == "set").fold(*options, Options::with);
    let minds_the_status = all().any(|command| match program(command) {
        "if" | "for" | "while" | "case" => true,
        "exit" | "wait" => command.contains('$'),
        "echo" | "printf" => false,
        _ => command.contains("$?"),
    });
    // From the end, since a failure before `&&` shares the fate of the next pipeline's.
    let (mut fates, mut pipeline_is_lost, mut next) = (Vec::new(), false, None::<&str>);
    for &(command, after) in commands.iter().rev() {
        let is_lost = match (after, next) {
            ("&", _) => true,
            (_, None) => false,
            (";" | "||", Some(next)) if fails(next) => false,
            (";", _) => !options.errexit,
            ("||", Some(next)) => pipeline_is_lost || next != command && !is_runner(next),
            // A TAP reporter fails when a test in its input has.
            ("|", Some(next)) => {
                pipeline_is_lost || !options.pipefail && !program(next).starts_with("tap-")
            }
            _ => pipeline_is_lost,
        };
        if after != "|" {
            pipeline_is_lost = is_lost;
        }
        fates.push((command, is_lost && !minds_the_status));
        next = Some(command);
    }
    fates.reverse();
    fates
}

fn fails(command: &str) -> bool {
    let last = inner(command).and_then(|script| commands(script).pop());
    let command = last.map_or(command, |(last, _)| last);
    program(command) == "false" || program(command) == "exit" && !command.ends_with(" 0")
}

/// Each command of a script, with the operator after it. A group is one command.
pub fn commands(script: &str) -> Vec<(&str, &str)> {
    let (bytes, mut found) = (script.as_bytes(), Vec::new());
    let (mut start, mut at, mut quote, mut depth) = (0, 0, None, 0_usize);
    while let Some(&byte) = bytes.get(at) {
        let is_redirection = at > 0 && bytes[at - 1] == b'>' || bytes.get(at + 1) == Some(&b'>');
        let mut operator = "";
        match (byte, quote) {
            (b'\\', None | Some(b'"')) => at += 1,
            (b'"' | b'\'' | b'`', _) if quote.is_none_or(|quote| quote == byte) => {
                quote = quote.xor(Some(byte));
            }
            (_, Some(_)) => {}
            (b'(' | b'{', _) => depth += 1,
            (b')' | b'}', _) => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            (b'#', _) if at == start || bytes[at - 1].is_ascii_whitespace() => {
                found.push((script[start..at].trim(), ";"));
                at = script[at..].find('\n').map_or(script.len(), |length| at + length);
                start = at;
            }
            (b'&', _) if bytes.get(at + 1) == Some(&b'&') => operator = "&&",
            (b'|', _) if bytes.get(at + 1) == Some(&b'|') => operator = "||",
            (b'&', _) if !is_redirection => operator = "&",
            (b'|', _) => operator = "|",
            (b';' | b'\n', _) => operator = ";",
            _ => {}
        }
        if !operator.is_empty() {
            found.push((script[start..at].trim(), operator));
            start = at + operator.len();
        }
        at += operator.len().max(1);
    }
    found.push((script[start..].trim(), ""));
    found.retain(|(command, _)| !command.is_empty());
    found
}
