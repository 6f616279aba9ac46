//! Role files name models in their own client's way, and must still run on every back end.

/// Claude Code's names for the newest model of each family.
const ALIASES: [(&str, &str); 4] = [
    ("fable", "claude-fable-5-2"),
    ("opus", "claude-opus-5-6"),
    ("sonnet", "claude-sonnet-5-6"),
    ("haiku", "claude-haiku-5-5"),
];

/// The name that the API knows.
pub(crate) fn unaliased(model: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == model).map_or(model, |(_, name)| name)
}

/// What a back end calls the model that a role or step names. `None` if it is of a family that the
/// back end does not serve. Any other name passes as it is: it may be a local model's.
pub fn offered<'a>(backend: &str, model: &'a str) -> Option<&'a str> {
    let bare = ["anthropic/", "openai/"].iter().find_map(|maker| model.strip_prefix(maker));
    let bare = bare.unwrap_or(model);
    let is_alias = unaliased(bare) != bare;
    let (is_claude, is_gpt) = (is_alias || bare.starts_with("claude-"), bare.starts_with("gpt-"));
    match backend {
        "claude" | "anthropic" => (!is_gpt).then_some(bare),
        "codex" | "openai" => (!is_claude).then_some(bare),
        "opencode" => (!is_alias).then_some(model),
        _ => Some(model),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_of_another_family_is_left_out() {
        for (backend, model, name) in [
            ("claude", "anthropic/claude-sonnet-4-5", Some("claude-sonnet-4-5")),
            ("claude", "openai/gpt-5", None),
            ("anthropic", "sonnet", Some("sonnet")),
            ("codex", "sonnet", None),
            ("openai", "qwen/qwen3", Some("qwen/qwen3")),
            ("opencode", "haiku", None),
            ("opencode", "openai/gpt-5", Some("openai/gpt-5")),
        ] {
            assert_eq!(offered(backend, model), name, "{backend} {model}");
        }
    }
}
