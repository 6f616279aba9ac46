//! `$ARGUMENTS`, `$1`, `@file` and inline shell. Each becomes a step or an expression of the workflow,
//! so what it gives is data, and is never expanded again.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::writing::literal;

static ARGUMENT: LazyLock<Regex> = pattern!(r"\$(?:ARGUMENTS\b|([1-9][0-9]?)\b)");

/// A snapshot holds uncommitted work as a commit, which would leave `git diff` with nothing to show.
/// This takes that commit back, in a private copy of the step's git folder.
const UNCOMMIT: &str = r#"if [ "$(git log -1 --format='%an: %s' 2>/dev/null)" = 'kapell: Uncommitted changes' ]; then
  copy=$(mktemp -d) && cp -R "$(git rev-parse --git-dir)/." "$copy" && chmod -R u+w "$copy" &&
    export GIT_DIR="$copy" GIT_WORK_TREE="$PWD" && git reset -q HEAD^ 2>/dev/null
fi"#;

#[derive(Default)]
pub struct Placeholders {
    /// Each span of the text, with the template that takes its place.
    pub edits: Vec<(Range<usize>, String)>,
    /// The highest `$N`.
    pub words: usize,
    /// Each path, as a template.
    files: Vec<String>,
    scripts: Vec<String>,
    /// The `@` words that are no file.
    pub mentions: Vec<Range<usize>>,
}

impl Placeholders {
    pub fn find(text: &str, start: usize, is_file: impl Fn(&str) -> bool) -> Self {
        static ANY: LazyLock<Regex> =
            pattern!(r"!`([^`]+)`|(?:^|[^\w@/])@([\w$./-]*[\w$])|\$(?:ARGUMENTS\b|[1-9][0-9]?\b)");
        let mut found = Self::default();
        for captures in ANY.captures_iter(&text[start..]) {
            let span = |part: regex::Match| start + part.start()..start + part.end();
            let whole = captures.get_match();
            if let Some(script) = captures.get(1) {
                found.arguments(script.as_str());
                found.scripts.push(script.as_str().to_owned());
                let step = format!("shell_{}", found.scripts.len());
                let output = format!(
                    "({step}.stdout ~ {step}.stderr if {step}.code is not none else {step}.error)"
                );
                found
                    .edits
                    .push((span(whole), format!("{{{{ {output} | fence('command output') }}}}")));
            } else if let Some(name) = captures.get(2) {
                let is_code = whole.as_str().starts_with('`');
                if is_code || !(ARGUMENT.is_match(name.as_str()) || is_file(name.as_str())) {
                    found.mentions.push(span(name));
                    continue;
                }
                let path = found.arguments(name.as_str());
                let content =
                    format!("{{{{ file_{}.text | fence('file') }}}}", found.files.len() + 1);
                found.edits.push((span(name), format!("{path} {content}")));
                found.files.push(path);
            } else {
                let template = found.arguments(whole.as_str());
                found.edits.push((span(whole), template));
            }
        }
        found
    }

    /// `text` as a template in which the arguments are filled in.
    fn arguments(&mut self, text: &str) -> String {
        let (mut template, mut from) = (String::new(), 0);
        for captures in ARGUMENT.captures_iter(text) {
            template += &literal(&text[from..captures.get_match().start()]);
            from = captures.get_match().end();
            match captures.get(1).and_then(|number| number.as_str().parse::<usize>().ok()) {
                Some(number) => {
                    self.words = self.words.max(number);
                    template += &format!("{{{{ arguments.words[{}] }}}}", number - 1);
                }
                None => template += "{{ inputs.arguments }}",
            }
        }
        template + &literal(&text[from..])
    }

    /// The `span` of `text` as a template.
    pub fn template(&self, text: &str, span: Range<usize>) -> String {
        let (mut template, mut from) = (String::new(), span.start);
        for (edit, replacement) in &self.edits {
            if from <= edit.start && edit.end <= span.end {
                template += &(literal(&text[from..edit.start]) + replacement);
                from = edit.end;
            }
        }
        (template + &literal(&text[from..span.end])).trim_end().to_owned()
    }

    /// The steps that give the placeholders their values.
    pub fn steps(&self) -> Vec<Value> {
        let words = (self.words > 0).then(|| {
            let with = json!({ "text": "{{ inputs.arguments }}", "count": self.words });
            json!({ "id": "arguments", "call": "protocols.words", "with": with })
        });
        let files = self.files.iter().zip(1..).map(|(path, number)| {
            json!({ "id": format!("file_{number}"), "call": "files.read", "with": { "path": path } })
        });
        // Arguments reach a script as its own `$1` and `$ARGUMENTS`, and never as part of its text.
        let scripts = self.scripts.iter().zip(1..).map(|(script, number)| {
            let words = (self.words > 0).then_some("{{ arguments.words }}");
            let uses_git = script.contains("git ");
            let script = format!(
                "{}{}",
                if uses_git { "eval \"$UNCOMMIT\"; " } else { "" },
                literal(script)
            );
            let run: Vec<&str> = ["sh", "-c", &script, "sh"].into_iter().chain(words).collect();
            let mut step = json!({ "id": format!("shell_{number}"), "run": run, "may_fail": true });
            if script.contains("ARGUMENTS") {
                step["env"]["ARGUMENTS"] = "{{ inputs.arguments }}".into();
            }
            if uses_git {
                step["env"]["UNCOMMIT"] = UNCOMMIT.into();
            }
            step
        });
        words.into_iter().chain(files).chain(scripts).collect()
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Split {
    text: String,
    count: u8,
}

#[derive(Serialize, JsonSchema)]
pub struct Words {
    words: Vec<String>,
}

/// Exactly `count` words. Quotes hold a word together, and the last one takes the rest.
pub fn words(Split { text, count }: Split) -> Words {
    static WORD: LazyLock<Regex> = pattern!(r#""([^"]*)"(?:\s|$)|'([^']*)'(?:\s|$)|(\S+)"#);
    let all = WORD
        .captures_iter(&text)
        .filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str()));
    let mut all = all.map(str::to_owned);
    let mut words: Vec<String> = (1..count).map(|_| all.next().unwrap_or_default()).collect();
    words.push(all.collect::<Vec<_>>().join(" "));
    Words { words }
}

/// A command line's words as one text, from which [`words`] gives them back.
pub fn join_words(words: &[String]) -> String {
    let quoted = |word: &String| match word.is_empty() || word.contains(char::is_whitespace) {
        true if word.contains('"') => format!("'{word}'"),
        true => format!("\"{word}\""),
        false => word.clone(),
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_word_takes_the_rest() {
        let split = |text: &str, count| words(Split { text: text.to_owned(), count }).words;
        assert_eq!(split(r#"a "b c" don't  'e f' g"#, 3), ["a", "b c", "don't e f g"]);
        assert_eq!(split("a", 3), ["a", "", ""]);
        let typed = ["say \"hi\" now", "", "b c"].map(str::to_owned);
        assert_eq!(split(&join_words(&typed), 3), typed);
    }
}
