//! The names that an expression can see from where it stands.

use std::collections::BTreeMap;

use super::declare::Declared;
use crate::problem::unknown;
use crate::program::NodeId;
use crate::shape::Shape;
use crate::template::Binding;

/// The steps of one block.
pub struct Siblings<'a> {
    pub steps: &'a [Declared<'a>],
    positions: BTreeMap<&'a str, usize>,
}

impl<'a> Siblings<'a> {
    pub fn new(steps: &'a [Declared<'a>]) -> Self {
        Self {
            steps,
            positions: steps
                .iter()
                .enumerate()
                .map(|(position, step)| (&*step.id, position))
                .collect(),
        }
    }

    pub fn get(&self, id: &str) -> Option<&Declared<'a>> {
        self.positions.get(id).map(|&position| &self.steps[position])
    }
}

pub struct Visible<'a> {
    outer: Option<&'a Visible<'a>>,
    frame: Frame<'a>,
    /// The enclosing workflow's `pause`.
    pub pause: bool,
}

enum Frame<'a> {
    Names(Vec<(&'a str, Binding, Shape)>),
    /// The steps above `position`, and those that the step `needs`.
    Steps {
        siblings: &'a Siblings<'a>,
        position: usize,
        needs: &'a [NodeId],
    },
}

impl<'a> Visible<'a> {
    pub fn workflow(inputs: Binding, shape: Shape, pause: bool) -> Self {
        Self { outer: None, frame: Frame::Names(vec![("inputs", inputs, shape)]), pause }
    }

    pub fn with(&'a self, names: Vec<(&'a str, Binding, Shape)>) -> Self {
        Self { outer: Some(self), frame: Frame::Names(names), pause: self.pause }
    }

    pub fn at(&'a self, siblings: &'a Siblings<'a>, position: usize, needs: &'a [NodeId]) -> Self {
        Self {
            outer: Some(self),
            frame: Frame::Steps { siblings, position, needs },
            pause: self.pause,
        }
    }

    /// The view from the end of a block.
    pub fn after(&'a self, siblings: &'a Siblings<'a>) -> Self {
        self.at(siblings, usize::MAX, &[])
    }

    fn frames(&self) -> impl Iterator<Item = &Frame<'a>> {
        std::iter::successors(Some(self), |visible| visible.outer).map(|visible| &visible.frame)
    }

    pub fn resolve(&self, name: &str) -> Result<(Binding, Shape), String> {
        let found = self.frames().find_map(|frame| match frame {
            Frame::Names(names) => names
                .iter()
                .find(|(known, ..)| *known == name)
                .map(|(_, binding, shape)| (*binding, shape.clone())),
            Frame::Steps { siblings, position, needs } => {
                let index = *siblings.positions.get(name)?;
                let step = &siblings.steps[index];
                (index < *position || needs.contains(&step.node))
                    .then(|| (Binding::Step(step.node), step.shape.clone()))
            }
        });
        found.ok_or_else(|| self.explain(name))
    }

    /// The ids of all steps in the enclosing blocks.
    pub fn step_ids(&self) -> impl Iterator<Item = &str> {
        self.frames()
            .flat_map(|frame| match frame {
                Frame::Steps { siblings, .. } => siblings.steps,
                Frame::Names(_) => &[],
            })
            .map(|step| &*step.id)
            .filter(|id| !id.contains('#'))
    }

    fn explain(&self, name: &str) -> String {
        let only = match name {
            "item" | "deps" => Some("inside an `each`, whose `if` covers the whole list"),
            "round" | "previous" | "earlier" => Some("inside a `loop`"),
            "this" => Some("in `expect` and `unmet`"),
            _ => None,
        };
        if let Some(only) = only {
            return format!("`{name}` exists only {only}");
        }
        if self.step_ids().any(|id| id == name) {
            return format!(
                "step `{name}` has not finished here; a step reads the steps above it, and the last round as `previous`"
            );
        }
        if let Some(id) = self
            .step_ids()
            .find(|id| id.strip_prefix(name).is_some_and(|rest| rest.starts_with('-')))
        {
            return format!(
                "`-` subtracts in an expression; rename the step `{id}` to `{}`",
                id.replace('-', "_")
            );
        }
        let names = self.frames().flat_map(|frame| match frame {
            Frame::Names(names) => &names[..],
            Frame::Steps { .. } => &[],
        });
        unknown("name", name, self.step_ids().chain(names.map(|(name, ..)| *name)))
    }
}
