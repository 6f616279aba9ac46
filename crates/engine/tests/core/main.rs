//! Seeded property tests of the core: random workflows, run in random orders and cut at random places.

mod simulation;
mod workflows;

use std::collections::BTreeSet;

use kapell_engine::core::{Ending, Phase, State, Status};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use simulation::{Dice, World};

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 100,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_order_of_events_changes_nothing(seed: u64, first: u64, second: u64) {
        let text = workflows::random(&mut Dice(seed), false);
        let (mut a, mut b) = (World::new(&text), World::new(&text));
        prop_assert_eq!(a.run(&mut Dice(first), usize::MAX), b.run(&mut Dice(second), usize::MAX), "{}", text);
        prop_assert_eq!(a.records, b.records, "{}", text);
    }

    #[test]
    fn a_run_that_is_cut_again_and_again_ends_the_same_and_repeats_nothing(seed: u64, order: u64) {
        let text = workflows::random(&mut Dice(seed), false);
        let (mut whole, mut cut, mut dice) = (World::new(&text), World::new(&text), Dice(order));
        let expected = whole.run(&mut dice, usize::MAX);
        let end = loop {
            let events = 1 + dice.below(4);
            if let Some(end) = cut.run(&mut dice, events) {
                break end;
            }
        };
        prop_assert_eq!(Some(end), expected, "{}", text);
        prop_assert_eq!(cut.done.len(), whole.done.len(), "{}", text);
        prop_assert_eq!(cut.forgotten, 0, "{}", text);
    }

    #[test]
    fn stops_and_timeouts_survive_cuts(seed: u64, order: u64) {
        let text = workflows::random(&mut Dice(seed), true);
        let (mut world, mut dice) = (World::new(&text), Dice(order));
        world.halts = true;
        let end = loop {
            let events = 1 + dice.below(6);
            if let Some(end) = world.run(&mut dice, events) {
                break end;
            }
        };
        prop_assert_eq!(world.forgotten, 0, "{}", text);
        let again = State::restore(world.program.clone(), 2, world.records.clone()).unwrap();
        prop_assert_eq!(again.commands, [], "{}", text);
        prop_assert_eq!(again.stale, [], "{}", text);
        prop_assert_eq!(again.state.end().map(|end| end.value), Some(end.value), "{}", text);
    }

    #[test]
    fn a_run_is_done_only_with_nothing_pending_or_blocked_outside_may_fail(seed: u64, order: u64) {
        let text = workflows::random(&mut Dice(seed), false);
        let mut world = World::new(&text);
        let end = world.run(&mut Dice(order), usize::MAX).unwrap();
        let steps = world.state().steps();
        prop_assert!(steps.iter().all(|(_, _, seen)| seen.is_some()), "{}", text);
        let spoilt = steps.iter().any(|(_, node, seen)| {
            let absorbed = world.program.lineage(*node).any(|node| world.program[node].may_fail);
            !absorbed && !matches!(seen.unwrap().status, Status::Done | Status::Skipped)
        });
        prop_assert_eq!(end.ending == Ending::Done, !spoilt, "{}", text);
    }

    #[test]
    fn a_retry_redoes_no_success_unless_it_came_after_a_failure(seed: u64, order: u64) {
        let text = workflows::random(&mut Dice(seed), true).replace("always: true", "always: false");
        let (mut world, mut dice) = (World::new(&text), Dice(order));
        world.halts = true;
        world.run(&mut dice, usize::MAX).unwrap();
        let succeeded: BTreeSet<_> = world.successes().collect();
        (world.halts, world.mended) = (false, true);
        world.done.clear();
        world.amend(world.state().retry());
        let mut end = world.run(&mut dice, usize::MAX).unwrap();
        // A loop that had not begun before may now run out of rounds. Each retry gives it more.
        for _ in 0..100 {
            if end.ending != Ending::Failed {
                break;
            }
            world.amend(world.state().retry());
            end = world.run(&mut dice, usize::MAX).unwrap();
        }
        prop_assert!(matches!(end.ending, Ending::Done | Ending::Stopped(_)), "{:?} in {}", end, text);
        let repeated: Vec<_> = world.done.iter().filter(|key| key.phase == Phase::Enter && succeeded.contains(key)).collect();
        prop_assert!(repeated.is_empty(), "{:?} in {}", repeated, text);
    }

    #[test]
    fn reloading_an_unchanged_workflow_forgets_nothing(seed: u64) {
        let text = workflows::random(&mut Dice(seed), false);
        let mut world = World::new(&text);
        world.run(&mut Dice(seed), usize::MAX).unwrap();
        prop_assert_eq!(world.state().reload(&World::new(&text).program), []);
    }
}
