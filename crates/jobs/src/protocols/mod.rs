//! Protocols in Markdown. Code finds their steps, directives and placeholders; a model writes the
//! control flow as a workflow; code then puts the directives in and holds the two against each other.

/// The initialiser of a static regular expression.
macro_rules! pattern {
    ($text:expr) => {
        std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"))
    };
}

mod assemble;
mod layout;
mod order;
mod placeholders;
mod source;

use kapell_runtime::library::{CallError, Library};

pub use placeholders::join_words;
pub use source::Protocol;

/// Where a draft is taken to lie. A file that it names is then never looked for on the disk.
const DRAFT: &str = "built-in:protocols/draft.yaml";

pub fn register(library: &mut Library) {
    library.add_function("protocols.words", |_, arguments| Ok(placeholders::words(arguments)));
    library.add_function("protocols.assemble", |context, arguments| {
        let finder = context.finder().ok_or_else(|| CallError::new("no checker is at hand"))?;
        Ok(assemble::assemble(&finder, arguments))
    });
}

#[cfg(test)]
mod tests {
    use kapell_engine::Found;
    use kapell_engine::program::Action;
    use kapell_engine::template::{Evaluator, Scope};
    use kapell_runtime::catalog::{Finder, Folders};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn with_finder<T>(work: impl FnOnce(&Finder) -> T) -> T {
        let empty = tempfile::tempdir().unwrap();
        let top = || empty.path().to_owned();
        let folders = Folders {
            dir: top(),
            project: top(),
            user_home: top(),
            config: top(),
            skills: Vec::new(),
        };
        work(&Finder { folders: &folders, library: &Library::default() })
    }

    fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
        prop::collection::vec(prop::sample::select(pieces), 1..24).prop_map(|it| it.concat())
    }

    fn file(text: String) -> Found {
        Found { path: DRAFT.into(), text: text.into() }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_is_read_or_refused(text in text_of(&[
            "\n", "\n1. ", "\n7) ", "\n## Step 2", "\n**RULES:**\n", "---\n", "```", "  - ", "Directive:", "\"", "“", "é",
            "!`", "`", "@", "@a", "$1", "$ARGUMENTS", "Repeat from Step 1", "STOP", " ",
        ])) {
            let read = with_finder(|finder| Protocol::read("p", &file(text), finder));
            prop_assert!(read.map_or_else(|problems| !problems.0.is_empty(), |(it, _)| !it.steps.is_empty()));
        }

        #[test]
        fn a_directive_reaches_its_agent_word_for_word(words in text_of(&[
            "{", "}", "{{", "}}", "{%", "%}", "{#", "#}", "% endraw ", "\\", "'", ": ", " #", "\t", "é", "\n   ", "&a", "*", "x",
        ])) {
            let words = format!("<{words}>");
            let prompt = with_finder(|finder| {
                let source = file(format!("1. One\n - Directive: \"{words}\"\n"));
                let (protocol, _) = Protocol::read("p", &source, finder).unwrap();
                let draft = "steps: [{ x-step: 1, agent: '{{ inputs.arguments }}' }]";
                let arguments = serde_json::from_value(json!({ "protocol": protocol, "draft": draft })).unwrap();
                let assembled = json!(assemble::assemble(finder, arguments));
                let workflow = file(assembled["workflow"].as_str().unwrap().to_owned());
                let program = finder.compile(workflow, Vec::new()).unwrap().program;
                let Some(Action::Agent(agent)) = program.nodes().find_map(|(_, node)| node.action()) else { panic!() };
                Evaluator::new(&program).text(&agent.prompt, &Scope::new()).unwrap()
            });
            prop_assert!(prompt.ends_with(&format!("\n\n{words}\n")), "{prompt:?}");
        }
    }
}
