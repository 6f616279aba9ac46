//! Deploy order: providers before those who depend on them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `provider` goes before `consumer`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub provider: String,
    pub consumer: String,
}

impl Link {
    pub fn new(provider: &str, consumer: &str) -> Self {
        Self { provider: provider.to_owned(), consumer: consumer.to_owned() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    /// The repositories of one stage do not depend on each other.
    pub stages: Vec<Vec<String>>,
    /// Direct, or through repositories that are not in the order.
    pub links: Vec<Link>,
    /// Direct links that could not be kept, because they close a cycle.
    pub cycles: Vec<Link>,
    /// The same, as a flowchart.
    pub mermaid: String,
}

impl Order {
    /// Orders `repos`, keeping their given order within a stage. Where links form a cycle, those
    /// `stated` win over those `mapped`, direct ones over indirect, and earlier over later.
    pub fn new(repos: &[&str], stated: &[Link], mapped: &[Link]) -> Self {
        let is_direct = |link: &&Link| {
            repos.contains(&link.provider.as_str()) && repos.contains(&link.consumer.as_str())
        };
        let direct = stated.iter().chain(mapped).filter(is_direct).cloned();
        let mut order = Self::default();
        let indirect = indirect(repos, mapped).into_iter().map(|link| (link, false));
        for (link, is_direct) in direct.map(|link| (link, true)).chain(indirect) {
            let is_known = order.links.contains(&link) || order.cycles.contains(&link);
            if is_known || link.provider == link.consumer {
                continue;
            }
            let kept = consumers_of(&order.links);
            if reachable(&kept, &link.consumer, |_| true).contains(link.provider.as_str()) {
                // The two need not have anything to do with each other.
                order.cycles.extend(is_direct.then_some(link));
            } else {
                order.links.push(link);
            }
        }
        let mut left = repos.to_vec();
        while !left.is_empty() {
            let waits = |repo: &&str| order.providers(repo).any(|first| left.contains(&first));
            let (waiting, ready): (Vec<&str>, Vec<&str>) = left.iter().copied().partition(waits);
            order.stages.push(ready.into_iter().map(str::to_owned).collect());
            left = waiting;
        }
        order.mermaid = order.draw();
        order
    }

    /// Nodes are numbered and their labels are entities, so that no name is read as syntax.
    fn draw(&self) -> String {
        let escape = |letter: char| match letter {
            '-' | '_' | '.' => letter.to_string(),
            _ if letter.is_alphanumeric() => letter.to_string(),
            _ => format!("#{};", u32::from(letter)),
        };
        let node = |repo: &str| self.repos().position(|name| name == repo).unwrap_or_default();
        let mut lines = vec!["flowchart LR".to_owned()];
        for (index, repo) in self.repos().enumerate() {
            lines.push(format!("r{index}[\"{}\"]", repo.chars().map(escape).collect::<String>()));
        }
        for Link { provider, consumer } in &self.links {
            lines.push(format!("r{} --> r{}", node(provider), node(consumer)));
        }
        lines.join("\n  ")
    }

    pub fn providers<'a>(&'a self, repo: &'a str) -> impl Iterator<Item = &'a str> {
        self.links.iter().filter(move |link| link.consumer == repo).map(|link| &*link.provider)
    }

    pub fn repos(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.stages.iter().flatten()
    }
}

type Graph<'a> = BTreeMap<&'a str, Vec<&'a str>>;

fn consumers_of(links: &[Link]) -> Graph<'_> {
    let mut graph = Graph::new();
    for link in links {
        graph.entry(&link.provider).or_default().push(&link.consumer);
    }
    graph
}

/// Everything after `start`, going on only from repositories that `passes` allows.
fn reachable<'a>(
    graph: &Graph<'a>,
    start: &str,
    passes: impl Fn(&str) -> bool,
) -> BTreeSet<&'a str> {
    let mut seen = BTreeSet::new();
    let mut stack = graph.get(start).cloned().unwrap_or_default();
    while let Some(repo) = stack.pop() {
        if seen.insert(repo) && passes(repo) {
            stack.extend(graph.get(repo).into_iter().flatten());
        }
    }
    seen
}

/// Two that depend on each other give no order, so no chain leads through their link. Otherwise a
/// host that starts every service, and gives each its libraries, would join them all.
fn indirect(repos: &[&str], mapped: &[Link]) -> Vec<Link> {
    let pairs: BTreeSet<_> = mapped.iter().map(|it| (&it.provider, &it.consumer)).collect();
    let is_one_way = |link: &&Link| !pairs.contains(&(&link.consumer, &link.provider));
    let one_way: Vec<Link> = mapped.iter().filter(is_one_way).cloned().collect();
    let graph = consumers_of(&one_way);
    let from = |&provider: &&str| {
        let after = reachable(&graph, provider, |repo| !repos.contains(&repo));
        let ordered = after.into_iter().filter(|repo| repos.contains(repo));
        ordered.map(|consumer| Link::new(provider, consumer)).collect::<Vec<_>>()
    };
    repos.iter().flat_map(from).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::testing::seeded;
    use super::*;

    const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

    fn links(pairs: &[(usize, usize)]) -> Vec<Link> {
        pairs.iter().map(|&(first, second)| Link::new(NAMES[first], NAMES[second])).collect()
    }

    fn stage(order: &Order, repo: &str) -> Option<usize> {
        order.stages.iter().position(|stage| stage.iter().any(|name| name == repo))
    }

    #[test]
    fn a_provider_goes_first_even_through_an_unchanged_service() {
        let order = Order::new(&["c", "d", "a"], &[], &links(&[(0, 1), (1, 2)]));
        assert_eq!(order.stages, [vec!["d", "a"], vec!["c"]]);
    }

    #[test]
    fn services_that_share_only_a_host_are_not_linked() {
        let order = Order::new(&["a", "b"], &[], &links(&[(0, 2), (2, 0), (1, 2), (2, 1)]));
        assert_eq!((order.links, order.cycles), (vec![], vec![]));
    }

    #[test]
    fn a_long_way_round_is_not_called_a_cycle() {
        let order = Order::new(&["a", "b"], &[], &links(&[(1, 0), (0, 2), (2, 1)]));
        assert_eq!((order.links, order.cycles), (links(&[(1, 0)]), vec![]));
    }

    #[test]
    fn a_specialists_word_beats_the_map() {
        let order = Order::new(&["a", "b"], &links(&[(1, 0)]), &links(&[(0, 1)]));
        assert_eq!(order.stages, [["b"], ["a"]]);
        assert_eq!(order.cycles, links(&[(0, 1)]));
    }

    #[test]
    fn a_name_stays_a_label_in_the_picture() {
        let order = Order::new(&["a\"]`", "end"], &[Link::new("end", "a\"]`")], &[]);
        assert_eq!(
            order.mermaid,
            "flowchart LR\n  r0[\"end\"]\n  r1[\"a#34;#93;#96;\"]\n  r0 --> r1"
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_link_is_kept_or_reported(
            repos in proptest::sample::subsequence(&NAMES, 0..8).prop_shuffle(),
            stated in vec((0..8usize, 0..8usize), 0..5),
            mapped in vec((0..8usize, 0..8usize), 0..20),
        ) {
            let order = Order::new(&repos, &links(&stated), &links(&mapped));
            prop_assert_eq!(order.repos().count(), repos.len());
            prop_assert!(repos.iter().all(|repo| stage(&order, repo).is_some()));
            for link in links(&stated).iter().chain(&links(&mapped)) {
                let stages = stage(&order, &link.provider).zip(stage(&order, &link.consumer));
                if let Some((first, second)) = stages.filter(|_| link.provider != link.consumer) {
                    prop_assert_eq!(first < second, !order.cycles.contains(link));
                }
            }
        }

        #[test]
        fn without_cycles_every_chain_is_kept(
            repos in proptest::sample::subsequence(&NAMES, 0..8).prop_shuffle(),
            pairs in vec((0..8usize, 0..8usize), 0..20),
        ) {
            let forward: Vec<_> = pairs.iter().map(|&(x, y)| (x.min(y), x.max(y))).collect();
            let mapped = links(&forward);
            let order = Order::new(&repos, &[], &mapped);
            prop_assert_eq!(&order.cycles, &[]);
            for first in &repos {
                for later in reachable(&consumers_of(&mapped), first, |_| true) {
                    if later != *first && repos.contains(&later) {
                        prop_assert!(stage(&order, first) < stage(&order, later));
                    }
                }
            }
        }
    }
}
