//! A driver with no processes and no disk. Blocks are evaluated for real, and commands fail by their name.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use kapell_engine::core::{
    Amendment, Command, End, Event, Key, Outcome, Phase, Record, Records, State, Work,
};
use kapell_engine::evaluate::{Given, Step, Stored, Values};
use kapell_engine::program::{Action, Kind};
use kapell_engine::template::Evaluator;
use kapell_engine::{Catalog, Found, Hash, Program, Resource, Signature, compile};
use serde_json::{Value, json};

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }
}

pub struct World {
    pub program: Arc<Program>,
    evaluator: Evaluator,
    values: BTreeMap<Hash, Arc<Stored>>,
    pub records: Records,
    /// Every piece of work that was done, in order.
    pub done: Vec<Key>,
    /// How many records a restore has found stale.
    pub forgotten: usize,
    /// Timers may ring.
    pub halts: bool,
    /// No command fails any more.
    pub mended: bool,
}

impl World {
    pub fn new(text: &str) -> Self {
        let file = Found { path: "flow.yaml".into(), text: text.into() };
        let program =
            Arc::new(compile(&file, &Nothing).unwrap_or_else(|problems| panic!("{problems}")));
        let evaluator = Evaluator::new(&program);
        Self {
            program,
            evaluator,
            values: BTreeMap::new(),
            records: Records::new(),
            done: Vec::new(),
            forgotten: 0,
            halts: false,
            mended: false,
        }
    }

    pub fn state(&self) -> State {
        State::restore(self.program.clone(), 2, self.records.clone())
            .expect("the records fit")
            .state
    }

    /// The commands that have succeeded.
    pub fn successes(&self) -> impl Iterator<Item = Key> {
        self.records
            .iter()
            .filter(|(key, record)| key.phase == Phase::Enter && record.outcome == Outcome::Done)
            .map(|(key, _)| key.clone())
    }

    pub fn amend(&mut self, amendments: Vec<Amendment>) {
        for amendment in amendments {
            match amendment {
                Amendment::Forget(key) => self.records.remove(&key),
                Amendment::Replace(key, record) => self.records.insert(key, record),
            };
        }
    }

    /// Restores the run from its records, and goes on for at most `events`. What is then under way is lost.
    pub fn run(&mut self, dice: &mut Dice, events: usize) -> Option<End> {
        let restored =
            State::restore(self.program.clone(), 2, self.records.clone()).expect("the records fit");
        self.forgotten += restored.stale.len();
        self.amend(restored.stale.into_iter().map(Amendment::Forget).collect());
        let (mut state, mut commands) = (restored.state, restored.commands);
        let (mut working, mut aborted, mut timers) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..events {
            for command in commands.drain(..) {
                match command {
                    Command::Do(work) => working.push(work),
                    Command::Abort(key) => aborted.push(key),
                    Command::Time(key, _) => timers.push(key),
                }
            }
            if state.end().is_some() {
                assert_eq!(working, [], "the run ended with work under way");
                break;
            }
            assert!(!working.is_empty(), "the run is stuck");
            self.check_limits(&working);
            timers.retain(|key| state.can_halt(&key.step));
            let event = if self.halts && !timers.is_empty() && dice.one_in(4) {
                let record =
                    Record { outcome: Outcome::Halted, value: Some(self.put(json!("timed out"))) };
                Event::Recorded(timers.swap_remove(dice.below(timers.len())), record)
            } else {
                let work = working.swap_remove(dice.below(working.len()));
                // Work may finish just as it is told to stop.
                if aborted.contains(&work.key) && dice.one_in(2) {
                    Event::Aborted(work.key)
                } else {
                    Event::Recorded(work.key.clone(), self.execute(&work))
                }
            };
            if let Event::Recorded(key, record) = &event {
                assert_eq!(
                    self.records.insert(key.clone(), record.clone()),
                    None,
                    "{key:?} was done twice"
                );
                self.done.push(key.clone());
            }
            commands = state.apply(event).expect("the event fits");
        }
        state.end()
    }

    /// No `each` has more items at work than its `jobs`.
    fn check_limits(&self, working: &[Work]) {
        let mut items = BTreeMap::<_, Vec<&str>>::new();
        for work in working.iter().filter(|work| work.key.phase == Phase::Enter && !self.halts) {
            for (node, each) in self.program.lineage(work.node).skip(1).filter_map(|node| {
                match &self.program[node].kind {
                    Kind::Each(each) => Some((node, each)),
                    _ => None,
                }
            }) {
                let (before, after) = work
                    .key
                    .step
                    .split_once(&format!("{}[", self.program[node].id))
                    .expect("its path names the each");
                let keys = items.entry((before, node)).or_default();
                keys.extend(Some(&after[..1]).filter(|key| !keys.contains(key)));
                assert!(
                    keys.len()
                        <= each
                            .jobs
                            .as_ref()
                            .map_or(2, |jobs| jobs.source().parse().expect("a number")),
                    "{keys:?} at once"
                );
            }
        }
    }

    fn execute(&mut self, work: &Work) -> Record {
        let Ok(step) = Step::new(&self.program, &self.evaluator, work, self);
        let gives = |given: Given| (given.outcome(), Some(given.into_value()));
        let (outcome, value) = match (work.key.phase, step.node.action()) {
            (Phase::Leave, _) => {
                let Ok((outcome, given)) = step.close(self, String::new());
                (outcome, Some(given.into_value()))
            }
            _ if let Some(given) = step.held_back() => gives(given),
            (_, None) => step.open().expect("the block opens"),
            (_, Some(Action::Stop(_))) => {
                (Outcome::Stopped, gives(Given::failure(step.node, "enough")).1)
            }
            (_, Some(Action::Run(run))) => {
                assert_eq!(
                    step.scope.len(),
                    step.node.reads.len(),
                    "{:?} began before what it reads had finished",
                    work.key
                );
                let given = Given::done(
                    json!({ "stdout": self.evaluator.text(&run.argv, &step.scope).expect("the command renders") }),
                );
                gives(if !self.mended && Hash::of(&*work.key.step).0[0] < 32 {
                    given.failed("exit status 1")
                } else {
                    given
                })
            }
            (_, Some(action)) => panic!("no workflow here has {action:?}"),
        };
        Record { outcome, value: value.map(|value| self.put(value)) }
    }

    fn put(&mut self, value: Value) -> Hash {
        let hash = Hash::of(value.to_string());
        self.values.insert(hash, Arc::new(Stored::new(value)));
        hash
    }
}

impl Values for World {
    type Error = Infallible;

    fn get(&self, hash: Hash) -> Result<Arc<Stored>, Infallible> {
        Ok(self.values[&hash].clone())
    }
}

struct Nothing;

impl Catalog for Nothing {
    fn find(&self, _: Resource, name: &str, _: &str) -> Result<Found, String> {
        Err(format!("there is no {name}"))
    }

    fn function(&self, _: &str) -> Result<Signature, Vec<String>> {
        Err(Vec::new())
    }

    fn named_type(&self, _: &str) -> Result<Value, Vec<String>> {
        Err(Vec::new())
    }

    fn backends(&self) -> Vec<String> {
        Vec::new()
    }
}
