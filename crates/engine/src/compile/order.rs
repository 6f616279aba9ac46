//! Checks on the order of steps: no cycle, and no writer beside another user of its worktree.

use std::collections::BTreeSet;

use super::Checker;
use crate::program::{Action, Kind, NodeId};

/// For each step of a block, the positions that it waits for.
type Graph = Vec<Vec<usize>>;

/// The cycles of a graph, each as the positions along it. Every position is in at most one.
pub fn cycles(graph: &[Vec<usize>]) -> Vec<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        OnPath,
        Done,
    }
    let mut marks = vec![Mark::New; graph.len()];
    let mut found = Vec::new();
    for start in 0..graph.len() {
        // Chains are thousands of steps long, so the path is kept off the call stack.
        let mut path = vec![(start, 0)];
        while let Some(&mut (position, ref mut next)) = path.last_mut() {
            if *next == 0 && marks[position] == Mark::New {
                marks[position] = Mark::OnPath;
            }
            let target =
                graph[position].get(*next).copied().filter(|_| marks[position] == Mark::OnPath);
            *next += 1;
            match target.map(|target| (target, marks[target])) {
                None => {
                    marks[position] = Mark::Done;
                    path.pop();
                }
                Some((target, Mark::New)) => path.push((target, 0)),
                Some((target, Mark::OnPath)) => {
                    let cycle: Vec<usize> =
                        path.iter().map(|(on, _)| *on).skip_while(|on| *on != target).collect();
                    cycle.iter().for_each(|on| marks[*on] = Mark::Done);
                    found.push(cycle);
                }
                Some((_, Mark::Done)) => {}
            }
        }
    }
    found
}

impl Checker<'_> {
    pub(super) fn check_order(&mut self) {
        // A block's `waits` hold it back as a whole. Those of steps inside it only hold back its end.
        let mut whole: Graph = vec![Vec::new(); self.nodes.len()];
        let mut any = whole.clone();
        for (index, node) in self.nodes.iter().enumerate() {
            for wait in &node.waits {
                let block = self.nodes[wait.on.0].parent;
                let Some(sibling) =
                    self.lineage(NodeId(index)).find(|node| self.nodes[node.0].parent == block)
                else {
                    continue;
                };
                any[sibling.0].push(wait.on.0);
                if sibling.0 == index {
                    whole[index].push(wait.on.0);
                }
            }
        }
        let cycles = cycles(&any);
        for cycle in &cycles {
            let ids: Vec<&str> =
                cycle.iter().chain(&cycle[..1]).map(|node| &*self.nodes[*node].id).collect();
            let message = format!(
                "these steps wait for each other: {}; a step without `needs` waits for the one above it",
                ids.join(" -> ")
            );
            let first = cycle.iter().min().copied().unwrap_or_default();
            self.report(&self.origins[first].key("needs"), message);
        }
        if cycles.is_empty() && self.nodes.iter().any(|node| node.writes) {
            self.check_writers(&whole);
        }
    }

    fn check_writers(&mut self, waits: &Graph) {
        let mut followers: Graph = vec![Vec::new(); waits.len()];
        for (node, waits) in waits.iter().enumerate() {
            waits.iter().for_each(|on| followers[*on].push(node));
        }
        let mut reported = BTreeSet::new();
        for block in 0..self.nodes.len() {
            let steps = self.nodes[block].children().to_vec();
            if steps.windows(2).all(|pair| waits[pair[1].0].contains(&pair[0].0)) {
                continue;
            }
            let users: Vec<NodeId> =
                steps.iter().copied().filter(|step| self.uses_worktree(*step)).collect();
            for &writer in &steps {
                if !self.nodes[writer.0].writes || reported.contains(&writer) || self.has_given_up()
                {
                    continue;
                }
                let (before, after) = (reach(waits, writer.0), reach(&followers, writer.0));
                if let Some(&other) = users
                    .iter()
                    .find(|other| !before.contains(&other.0) && !after.contains(&other.0))
                {
                    reported.insert(other);
                    let (writer_id, other_id) = (&self.nodes[writer.0].id, &self.nodes[other.0].id);
                    let message = format!(
                        "`{writer_id}` changes files while `{other_id}` may be using them; order the two with `needs`, or make them items of an `each`"
                    );
                    self.report(&self.origins[writer.max(other).0].key("needs"), message);
                }
            }
        }
    }

    fn uses_worktree(&self, node: NodeId) -> bool {
        let node = &self.nodes[node.0];
        node.writes
            || matches!(node.kind, Kind::Action(Action::Agent(_) | Action::Run(_)))
            || node.children().iter().any(|child| self.uses_worktree(*child))
    }
}

/// `start`, and everything that it leads to.
fn reach(graph: &Graph, start: usize) -> BTreeSet<usize> {
    let (mut seen, mut open) = (BTreeSet::from([start]), vec![start]);
    while let Some(node) = open.pop() {
        open.extend(graph[node].iter().filter(|next| seen.insert(**next)));
    }
    seen
}
