//! How far to trust a plan.
//!
//! Routing confidence plays no part: once specialists have read the code, how they were found
//! says nothing more.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::Verdict;
use super::tags::TagKind;

/// The most that a verdict counts for when none of its citations is true.
const UNPROVEN: u8 = 50;
const HIGH: u8 = 80;
const MEDIUM: u8 = 60;
const EACH_FURTHER_GAP: u8 = 5;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Low,
    Medium,
    High,
}

impl Level {
    pub fn of(percent: u8) -> Self {
        match percent {
            HIGH.. => Self::High,
            MEDIUM.. => Self::Medium,
            _ => Self::Low,
        }
    }

    pub fn lowered(self) -> Self {
        if self == Self::High { Self::Medium } else { Self::Low }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Confidence {
    pub percent: u8,
    pub level: Level,
    /// How the figure came about.
    pub basis: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Vote {
    pub verdict: Verdict,
    pub confidence: u8,
    pub proven: bool,
}

impl Confidence {
    /// `tags` are the kinds in the plan, once each.
    pub fn new(votes: &[Vote], tags: &[TagKind]) -> Self {
        let owners: Vec<_> =
            votes.iter().filter(|vote| vote.verdict != Verdict::NotResponsible).collect();
        if owners.is_empty() {
            let basis = vec!["no specialist found the cause in its repository".to_owned()];
            return Self { percent: 0, level: Level::Low, basis };
        }
        let counted = |vote: &&Vote| vote.confidence.min(if vote.proven { 100 } else { UNPROVEN });
        let total: usize = owners.iter().map(counted).map(usize::from).sum();
        let mut percent = ((total + owners.len() / 2) / owners.len()) as u8;
        let mut basis = vec![match owners.len() {
            1 => format!("the responsible specialist counts for {percent}%"),
            count => format!("the {count} responsible specialists average {percent}%"),
        }];
        if owners.iter().any(|vote| !vote.proven) {
            basis.push(format!("a verdict with no true citation counts for {UNPROVEN}% at most"));
        }
        if owners.iter().all(|vote| vote.verdict == Verdict::PartiallyResponsible) {
            percent -= (percent + 2) / 5;
            basis.push("each owns only a part, which costs a fifth".to_owned());
        }
        let gaps = tags.iter().filter(|tag| **tag != TagKind::Partial).count() as u8;
        if gaps > 0 {
            let lowered = percent.min(HIGH - 1).saturating_sub(EACH_FURTHER_GAP * (gaps - 1));
            if lowered < percent {
                basis.push(format!("the tagged gaps cost {} points", percent - lowered));
            }
            percent = lowered;
        }
        Self { percent, level: Level::of(percent), basis }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};

    use super::super::testing::seeded;
    use super::TagKind::*;
    use super::Verdict::*;
    use super::*;

    fn vote(verdict: Verdict, confidence: u8) -> Vote {
        Vote { verdict, confidence, proven: true }
    }

    fn votes() -> impl Strategy<Value = Vec<Vote>> {
        let verdicts = select(&[Responsible, PartiallyResponsible, NotResponsible]);
        let one = (verdicts, 0..=100u8, any::<bool>())
            .prop_map(|(verdict, confidence, proven)| Vote { verdict, confidence, proven });
        proptest::collection::vec(one, 0..6)
    }

    fn tags() -> impl Strategy<Value = Vec<TagKind>> {
        subsequence(&[Conflict, Partial, Incomplete, Uncovered, Unresolved], 0..=5)
    }

    #[test]
    fn known_figures() {
        let percent = |votes: &[Vote], tags: &[TagKind]| Confidence::new(votes, tags).percent;
        let sure = vote(Responsible, 95);
        assert_eq!(percent(&[sure, sure, vote(NotResponsible, 30)], &[]), 95);
        assert_eq!(percent(&[vote(PartiallyResponsible, 95); 2], &[Partial]), 76);
        assert_eq!(percent(&[sure, sure], &[Uncovered]), 79);
        assert_eq!(percent(&[Vote { proven: false, ..sure }], &[Unresolved]), 50);
        assert_eq!(percent(&[vote(NotResponsible, 99)], &[]), 0);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn two_proven_owners_at_95_are_never_low(
            verdicts in [select(&[Responsible, PartiallyResponsible]), select(&[Responsible, PartiallyResponsible])],
            tags in tags(),
        ) {
            prop_assert!(Confidence::new(&verdicts.map(|verdict| vote(verdict, 95)), &tags).level > Level::Low);
        }

        #[test]
        fn gaps_never_raise_it_and_rule_out_high(votes in votes(), tags in tags()) {
            let (clean, tagged) = (Confidence::new(&votes, &[]), Confidence::new(&votes, &tags));
            prop_assert!(tagged.percent <= clean.percent);
            prop_assert!(clean.percent <= votes.iter().map(|vote| vote.confidence).max().unwrap_or(0));
            prop_assert!(tagged.level < Level::High || tags.iter().all(|tag| *tag == Partial));
        }

        #[test]
        fn surer_specialists_never_lower_it(votes in votes(), tags in tags()) {
            let surer = |vote: &Vote| Vote { confidence: (vote.confidence + 1).min(100), ..*vote };
            let surer: Vec<Vote> = votes.iter().rev().map(surer).collect();
            prop_assert!(Confidence::new(&surer, &tags).percent >= Confidence::new(&votes, &tags).percent);
        }
    }
}
