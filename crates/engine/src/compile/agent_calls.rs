//! The most agent calls that a run can make.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use super::Checker;
use crate::program::{Action, Kind, NodeId};
use crate::template::Template;

/// A sum of terms, each a number times the sizes that only the run will know.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AgentCalls(BTreeMap<Vec<String>, u64>);

impl AgentCalls {
    /// The bound, if it depends on nothing.
    pub fn number(&self) -> Option<u64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    fn times(self, factor: Result<u64, String>) -> Self {
        let terms = self.0.into_iter().map(|(mut sizes, count)| match &factor {
            Ok(factor) => (sizes, count.saturating_mul(*factor)),
            Err(size) => {
                sizes.insert(0, size.clone());
                (sizes, count)
            }
        });
        Self(terms.collect())
    }

    fn plus(mut self, other: Self) -> Self {
        for (sizes, count) in other.0 {
            let sum = self.0.entry(sizes).or_default();
            *sum = sum.saturating_add(count);
        }
        self
    }
}

impl fmt::Display for AgentCalls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(number) = self.number() {
            return write!(f, "{number}");
        }
        let terms = self.0.iter().map(|(sizes, count)| {
            let count = (*count != 1 || sizes.is_empty()).then(|| count.to_string());
            count.into_iter().chain(sizes.iter().cloned()).collect::<Vec<_>>().join(" × ")
        });
        f.write_str(&terms.collect::<Vec<_>>().join(" + "))
    }
}

impl Serialize for AgentCalls {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.number() {
            Some(number) => serializer.serialize_u64(number),
            None => serializer.collect_str(self),
        }
    }
}

impl Checker<'_> {
    pub(super) fn agent_calls(&self, node: NodeId) -> AgentCalls {
        match &self.nodes[node.0].kind {
            Kind::Action(Action::Agent(_)) => AgentCalls([(Vec::new(), 1)].into()),
            Kind::Action(_) => AgentCalls::default(),
            Kind::Block(block) => block
                .steps
                .iter()
                .map(|step| self.agent_calls(*step))
                .fold(AgentCalls::default(), AgentCalls::plus),
            Kind::Each(each) => self.agent_calls(each.body).times(match &each.list {
                Template::List(items) => Ok(items.len() as u64),
                _ => Err(self.size("items", node)),
            }),
            Kind::Loop { body, .. } => self.agent_calls(*body).times(
                self.most_rounds.get(&node).copied().ok_or_else(|| self.size("rounds", node)),
            ),
        }
    }

    /// Named after the step: its expression may read the inputs of a workflow that the reader never saw.
    fn size(&self, unit: &str, node: NodeId) -> String {
        let lineage = std::iter::successors(Some(node), |node| self.nodes[node.0].parent);
        let ids = lineage.map(|node| &*self.nodes[node.0].id).filter(|id| !id.is_empty());
        let mut ids: Vec<&str> = ids.collect();
        ids.reverse();
        format!("the {unit} of {}", ids.join("."))
    }
}
