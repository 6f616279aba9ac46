//! Which skills suit a request, by the dispatcher's own weights and with no model.

use std::collections::{BTreeMap, BTreeSet};

use kapell_index::stems;
use serde::Serialize;

use super::{Decision, Kind, Risk, Skill};

/// One word that is shared with a description is chance.
const LEAST_SCORE: f64 = 1.0;
const VERBS_BY_LAYER: [(&str, &str); 3] = [
    ("information", "find discover read load inspect explain search analyze research"),
    ("execution", "implement build create write generate fix add make design refactor"),
    ("feedback", "review audit check verify validate evaluate score test"),
];

pub struct Wanted {
    pub query: String,
    pub intent: Option<String>,
    pub max_risk: Risk,
    pub most: usize,
}

#[derive(Debug, Serialize)]
pub struct Match {
    pub skill: String,
    pub score: f64,
    pub layer: String,
    pub risk: Risk,
    pub breakdown: BTreeMap<&'static str, f64>,
}

/// The best first, and the decision to run the first of them.
pub fn shortlist<'a>(
    skills: impl Iterator<Item = &'a Skill>,
    wanted: &Wanted,
) -> (Vec<Match>, Decision) {
    let is_open = |skill: &&Skill| {
        skill.lifecycle != "archived"
            && !skill.manual_only
            && skill.risk <= wanted.max_risk
            && skill.name != "skill-dispatcher"
    };
    let mut matches: Vec<Match> =
        skills.filter(is_open).map(|it| score(it, wanted)).filter(|it| it.score > 0.0).collect();
    matches.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.skill.cmp(&b.skill)));
    matches.truncate(wanted.most);
    let best = matches.first().filter(|best| best.score >= LEAST_SCORE);
    let decision = Decision {
        selected_skill: best.map_or("none", |best| &best.skill).to_owned(),
        decision: best.map_or(Kind::NoMatch, |_| Kind::Handoff),
        query: wanted.query.clone(),
        risk: best.map(|best| best.risk).unwrap_or_default(),
        intent: wanted.intent.clone(),
        ..Decision::default()
    };
    (matches, decision)
}

fn score(skill: &Skill, Wanted { query, intent, .. }: &Wanted) -> Match {
    let set = |text: &str| stems(text).into_iter().collect::<BTreeSet<_>>();
    let intent = intent.as_deref().unwrap_or(query);
    let (aim, all) = (set(intent), set(&format!("{intent} {query}")));
    let shared = |text: &str, with: &BTreeSet<u32>| set(text).intersection(with).count();
    let touched = |items: &[String]| items.iter().filter(|it| shared(it, &all) > 0).count();
    let named = |items: &[String]| {
        items.iter().map(|item| set(item)).filter(|it| !it.is_empty() && it.is_subset(&all)).count()
    };
    let (exact, others): (Vec<&str>, Vec<&str>) =
        skill.accepted_intents.iter().map(String::as_str).partition(|it| set(it) == aim);
    let counts = [
        ("exact_intent", 5.0, exact.len().min(1)),
        ("intent_words", 1.0, shared(&others.join(" "), &aim)),
        ("capabilities", 3.0, touched(&skill.capabilities)),
        ("stack_tags", 2.0, named(&skill.stack_tags)),
        ("input_artifact", 2.0, named(&skill.input_artifacts).min(1)),
        ("output_artifact", 2.0, named(&skill.output_artifacts).min(1)),
        ("description", 0.5, shared(&skill.description, &all).min(4)),
        // Most skills carry no dispatcher metadata, and their name is the best that they offer.
        ("name", 1.0, shared(skill.name.trim_end_matches("-skill"), &all)),
    ];
    let points = counts.into_iter().map(|(name, weight, count)| (name, weight * count as f64));
    let mut breakdown: BTreeMap<_, _> = points.filter(|(_, points)| *points > 0.0).collect();
    let verbs = VERBS_BY_LAYER.iter().find(|(layer, _)| *layer == skill.layer);
    let verb: BTreeSet<_> = stems(intent).into_iter().take(1).collect();
    // The layer only ranks skills that have something else in common with the request.
    if breakdown.values().sum::<f64>() >= LEAST_SCORE
        && verbs.is_some_and(|(_, verbs)| shared(verbs, &verb) > 0)
    {
        breakdown.insert("layer", 1.0);
    }
    Match {
        skill: skill.name.clone(),
        score: breakdown.values().sum(),
        layer: skill.layer.clone(),
        risk: skill.risk,
        breakdown,
    }
}
