//! `summary.json`: what a model found when it read a repository.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// About 600 tokens.
const BLOCK_CHARS: usize = 2400;
const ITEM_CHARS: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub repo: String,
    #[serde(default)]
    pub generated_at: GeneratedAt,
    #[serde(flatten)]
    pub findings: Findings,
    #[serde(default)]
    pub recent_churn: Vec<Churn>,
    #[serde(default)]
    pub token_budget_used: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GeneratedAt {
    pub timestamp: String,
    #[serde(rename = "commitSHA")]
    pub commit_sha: Option<String>,
}

/// The part of a summary that takes judgement. kapell fills in the rest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    /// What the repository is for, in one or two sentences.
    pub purpose: String,
    /// 3 to 10 files or folders that a newcomer opens first.
    #[serde(default)]
    pub key_modules: Vec<KeyModule>,
    /// 5 to 15 nouns of the business, as a ticket would spell them.
    #[serde(default)]
    pub domain_concepts: Vec<String>,
    /// 2 to 5 flows that must not break, each from its entry to its effect.
    #[serde(default)]
    pub critical_paths: Vec<String>,
    #[serde(default)]
    pub entry_points: Vec<EntryPoint>,
    #[serde(default)]
    pub cross_repo_contracts: CrossRepoContracts,
    /// Weak spots seen in the code, each with its file.
    #[serde(default)]
    pub known_risks: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyModule {
    /// From the top of the repository.
    pub path: String,
    pub role: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EntryPoint {
    #[serde(rename = "type")]
    pub kind: EntryKind,
    pub name: String,
    /// `file:line`, from the top of the repository.
    pub handler: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    Http,
    Grpc,
    Event,
    Websocket,
    Cli,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CrossRepoContracts {
    pub calls_out: Vec<String>,
    pub called_by: Vec<String>,
    pub shared_events: Vec<String>,
    pub shared_data: Vec<String>,
}

/// A file that changed in three or more of the last twenty commits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Churn {
    pub file: String,
    pub commits: u32,
    pub summary: String,
}

impl Summary {
    /// The summary for a prompt, in about 600 tokens. Entries that hold a keyword come first.
    pub fn block(&self, repo: &str, keywords: &[String]) -> String {
        let Findings { cross_repo_contracts: cross, entry_points, .. } = &self.findings;
        let labelled = |label: &'static str, items: &[String]| -> Vec<String> {
            items.iter().map(|item| format!("{label} {item}")).collect()
        };
        let cross = [
            labelled("calls", &cross.calls_out),
            labelled("called by", &cross.called_by),
            labelled("event", &cross.shared_events),
            labelled("data", &cross.shared_data),
        ];
        let entries =
            entry_points.iter().map(|entry| format!("{} ({})", entry.name, entry.handler));
        let churn = self.recent_churn.iter();
        let churn = churn.map(|churn| format!("{} ({} commits)", churn.file, churn.commits));
        let lines = [
            ("Purpose", vec![self.findings.purpose.clone()]),
            ("Critical paths", self.findings.critical_paths.clone()),
            ("Domain concepts", self.findings.domain_concepts.clone()),
            ("Entry points", entries.collect()),
            ("Cross-repo", cross.concat()),
            ("Recent churn", churn.collect()),
            ("Known risks", self.findings.known_risks.clone()),
        ];
        let mut block = format!("GRAPH_SUMMARY for repo: {repo}\n");
        let count = lines.len();
        for (position, (label, items)) in lines.into_iter().enumerate() {
            let room = BLOCK_CHARS.saturating_sub(block.len()) / (count - position);
            block += &format!("{label}: {}\n", most_relevant(items, keywords, room));
        }
        block + "END GRAPH_SUMMARY"
    }
}

fn most_relevant(mut items: Vec<String>, keywords: &[String], room: usize) -> String {
    items.sort_by_cached_key(|item| {
        let item = item.to_lowercase();
        Reverse(keywords.iter().filter(|keyword| item.contains(&keyword.to_lowercase())).count())
    });
    let mut kept = Vec::new();
    let mut used = 0;
    for item in &items {
        let item = item.split_whitespace().collect::<Vec<_>>().join(" ");
        let limit = if items.len() == 1 { room } else { ITEM_CHARS };
        let item = kapell_base::text::shorten(&item, limit);
        used += item.len() + 2;
        if used > room && !kept.is_empty() {
            kept.push(format!("and {} more", items.len() - kept.len()));
            break;
        }
        kept.push(item);
    }
    if kept.is_empty() { "none".into() } else { kept.join("; ") }
}
