//! Every change of state: starting, opening, finishing, halting, and handing out work.

use std::collections::VecDeque;

use super::instance::{Id, Items, Repeat, Stage};
use super::{Command, Item, Key, Misfit, Outcome, Phase, Record, Seen, State, Status, is_within};
use crate::Hash;
use crate::program::{Block, Closing, Kind, NodeId};
use crate::template::Template;

/// Consequences are queued, not called: chains are thousands of steps long.
pub enum Task {
    /// Its waits are over.
    Start(Id),
    /// None of its children is unfinished.
    Close(Id),
    Finish(Id, Status, Option<Hash>),
}

impl State {
    /// Follows every consequence, and gives the commands that result.
    pub(super) fn settle(&mut self) -> Result<Vec<Command>, Misfit> {
        loop {
            while let Some(task) = self.tasks.pop_front() {
                match task {
                    Task::Start(id) => self.start(id)?,
                    Task::Close(id) => self.close(id)?,
                    Task::Finish(id, status, value) => self.finish(id, Seen { status, value }),
                }
            }
            // Halts come last, so that a restore first follows what had ended before them.
            if let Some(block) = self.halts.pop() {
                self.halt(block);
            } else if self.unclaimed.is_empty() {
                break;
            } else {
                self.stale = std::mem::take(&mut self.unclaimed).into_keys().collect();
                // Those that were spared for their records.
                let spared =
                    self.ids().filter(|&id| self[id].halted && self[id].stage == Stage::Waiting);
                self.tasks = spared.map(|id| Task::Finish(id, Status::Cancelled, None)).collect();
            }
        }
        // In file order, so that after a restore a half-done item goes on before a new one begins.
        let mut wanted = std::mem::take(&mut self.wanted);
        wanted.sort_by_cached_key(|&id| {
            self.lineage(id)
                .map(|id| self[id].position)
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .collect::<Vec<_>>()
        });
        wanted.into_iter().for_each(|id| self.hand_out(id));
        Ok(std::mem::take(&mut self.commands))
    }

    fn start(&mut self, id: Id) -> Result<(), Misfit> {
        let node = self.node(id);
        let has_nothing_to_evaluate = node.condition.is_none()
            && matches!(
                node.kind,
                Kind::Block(Block { closing: Closing::Group | Closing::Round { .. }, .. })
            );
        if self[id].halted && !self.has_unclaimed(id) {
            self.tasks.push_back(Task::Finish(id, Status::Cancelled, None));
        } else if self[id].blocked {
            self.tasks.push_back(Task::Finish(id, Status::Blocked, None));
        } else if has_nothing_to_evaluate {
            self.open(id, Outcome::Opened, None)?;
        } else {
            self.want(id, Phase::Enter)?;
        }
        Ok(())
    }

    /// While restoring: whether it has records still to claim, and so had begun before any halt around it.
    fn has_unclaimed(&self, id: Id) -> bool {
        let step = &self[id].step;
        let from_here =
            self.unclaimed.range(self[id].key(Phase::Enter)..).map(|(key, _)| &key.step);
        from_here.take_while(|other| other.starts_with(&**step)).any(|other| is_within(other, step))
    }

    fn want(&mut self, id: Id, phase: Phase) -> Result<(), Misfit> {
        self[id].stage = Stage::Wanting(phase);
        match self.unclaimed.remove_entry(&self[id].key(phase)) {
            Some((key, record)) => self.take_record(id, key, record),
            None if self[id].halted && phase == Phase::Enter => {
                self.tasks.push_back(Task::Finish(id, Status::Cancelled, None));
                Ok(())
            }
            None => {
                self.wanted.push(id);
                Ok(())
            }
        }
    }

    pub(super) fn take_record(&mut self, id: Id, key: Key, record: Record) -> Result<(), Misfit> {
        let mut around = Some(id);
        while let Some(block) = around.filter(|&block| !self[block].recorded) {
            self[block].recorded = true;
            around = self[block].parent;
        }
        let status = match (key.phase, record.outcome) {
            (Phase::Halt, Outcome::Halted) if record.value.is_some() => {
                self[id].halt = record.value;
                self.halts.push(id);
                return Ok(());
            }
            (Phase::Halt, _) | (_, Outcome::Halted) => return Err(Misfit(key)),
            (_, Outcome::Done) => Status::Done,
            (_, Outcome::Failed) => Status::Failed,
            (Phase::Enter, Outcome::Skipped) => Status::Skipped,
            (Phase::Enter, Outcome::Stopped) => {
                self.stop = Some(id);
                self.halts.push(Id::ROOT);
                Status::Failed
            }
            (Phase::Leave, Outcome::Cancelled) => Status::Cancelled,
            (Phase::Leave, miss @ (Outcome::Missed | Outcome::Stalled)) => {
                (self[id].missed, self[id].stalled) = (true, miss == Outcome::Stalled);
                Status::Done
            }
            (Phase::Enter, opening) => return self.open(id, opening, record.value),
            (Phase::Leave, _) => return Err(Misfit(key)),
        };
        self.tasks.push_back(Task::Finish(id, status, record.value));
        Ok(())
    }

    fn open(&mut self, id: Id, opening: Outcome, value: Option<Hash>) -> Result<(), Misfit> {
        let program = self.program.clone();
        let node = &program[self[id].node];
        (self[id].stage, self[id].opening) = (Stage::Open, value);
        match (&node.kind, opening) {
            (Kind::Block(block), Outcome::Opened) => self.open_block(id, &block.steps),
            (Kind::Each(each), Outcome::Items { items, jobs })
                if items
                    .iter()
                    .flat_map(|item| &item.after)
                    .all(|position| *position < items.len()) =>
            {
                // A literal is read from the workflow, so that a reload can change it.
                let jobs = match &each.jobs {
                    Some(Template::Literal(jobs)) => {
                        jobs.as_u64().map(|jobs| u32::try_from(jobs).unwrap_or(u32::MAX))
                    }
                    Some(_) => jobs,
                    None => None,
                };
                self.open_each(id, each.body, items, jobs.unwrap_or(self.jobs));
            }
            (Kind::Loop { .. }, Outcome::Rounds { bound, allowed }) => {
                self[id].repeat = Repeat::Rounds { bound, allowed }
            }
            _ => return Err(Misfit(self[id].key(Phase::Enter))),
        }
        if self[id].unfinished == 0 {
            self.tasks.push_back(Task::Close(id));
        }
        match self.unclaimed.remove_entry(&self[id].key(Phase::Halt)) {
            Some((key, record)) => self.take_record(id, key, record),
            None => Ok(()),
        }
    }

    fn open_block(&mut self, id: Id, steps: &[NodeId]) {
        let program = self.program.clone();
        let prefix = self[id].step.clone();
        for (position, &step) in steps.iter().enumerate() {
            let name = &program[step].id;
            let path = if prefix.is_empty() {
                name.as_str().into()
            } else {
                format!("{prefix}.{name}").into()
            };
            self.add(step, Some(id), path, position);
        }
        for child in self[id].children.clone() {
            let waits = program[self[child].node].waits.iter();
            let waits: Vec<_> =
                waits.filter_map(|wait| Some((self.find(child, wait.on)?, wait.always))).collect();
            self.await_all(child, waits);
        }
    }

    fn open_each(&mut self, id: Id, body: NodeId, items: Vec<Item>, jobs: u32) {
        for (position, item) in items.iter().enumerate() {
            let key = item.key.replace('\\', "\\\\").replace(']', "\\]");
            self.add(body, Some(id), format!("{}[{key}]", self[id].step).into(), position);
        }
        for (position, item) in items.iter().enumerate() {
            let waits = item.after.iter().map(|&other| (self[id].children[other], false)).collect();
            self.await_all(self[id].children[position], waits);
        }
        self[id].repeat =
            Repeat::Items(Box::new(Items { items, room: jobs.max(1), queue: VecDeque::new() }));
    }

    fn await_all(&mut self, id: Id, waits: Vec<(Id, bool)>) {
        // The extra wait keeps it from starting until all are counted.
        self[id].waits = waits.len() + 1;
        for (other, always) in waits {
            match self[other].stage {
                Stage::Finished(_) => self.end_wait(id, other, always),
                _ => self[other].followers.push((id, always)),
            }
        }
        self.count_down(id);
    }

    /// `other`, which `id` waits for, has finished.
    fn end_wait(&mut self, id: Id, other: Id, always: bool) {
        if self.has_failed(other) || self[other].after_failure {
            self[id].blocked |= !always;
            // The blocks around it are behind that failure too: their `may_fail` covers only their own.
            let behind: Vec<Id> =
                self.lineage(id).take_while(|&id| Some(id) != self[other].parent).collect();
            behind.into_iter().for_each(|id| self[id].after_failure = true);
        }
        self.count_down(id);
    }

    fn count_down(&mut self, id: Id) {
        self[id].waits -= 1;
        if self[id].waits == 0 && self[id].stage == Stage::Waiting {
            self.tasks.push_back(Task::Start(id));
        }
    }

    fn close(&mut self, id: Id) -> Result<(), Misfit> {
        let instance = &self[id];
        // Whether it had opened by the time of the halt is in no record, so that must make no difference.
        if instance.halted && !instance.recorded && !self.has_unclaimed(id) {
            self.tasks.push_back(Task::Finish(id, Status::Cancelled, None));
            return Ok(());
        }
        if let Kind::Loop { body, .. } = &self.node(id).kind {
            let (position, body) = (instance.children.len(), *body);
            let goes_on = instance.children.last().is_none_or(|&round| self[round].missed);
            if goes_on && self.has_rounds_left(id) {
                let round = self.add(
                    body,
                    Some(id),
                    format!("{}[{}]", instance.step, position + 1).into(),
                    position,
                );
                self.tasks.push_back(Task::Start(round));
                return Ok(());
            }
        }
        self.want(id, Phase::Leave)
    }

    /// A stall counts only among the rounds that were allowed last: a resume has overruled any before.
    pub(super) fn has_rounds_left(&self, id: Id) -> bool {
        let Repeat::Rounds { bound, allowed } = self[id].repeat else { return false };
        let rounds = &self[id].children;
        let has_stalled = rounds.last().is_some_and(|&round| self[round].stalled)
            && rounds.len() > allowed.saturating_sub(bound) as usize;
        rounds.len() < allowed as usize && !has_stalled
    }

    fn finish(&mut self, id: Id, seen: Seen) {
        if self[id].seen().is_some() {
            return;
        }
        self[id].stage = Stage::Finished(seen);
        for (follower, always) in std::mem::take(&mut self[id].followers) {
            self.end_wait(follower, id, always);
        }
        let Some(parent) = self[id].parent else { return };
        self[parent].unfinished -= 1;
        if self[parent].unfinished == 0 {
            self.tasks.push_back(Task::Close(parent));
        }
        if self[id].admitted {
            self.admit_next(parent);
        }
    }

    /// Nothing more begins inside `block`. Blocks that are open still close, so that their values exist.
    fn halt(&mut self, block: Id) {
        self[block].halted = true;
        let mut open = self[block].children.clone();
        while let Some(id) = open.pop() {
            if std::mem::replace(&mut self[id].halted, true) {
                continue;
            }
            match self[id].stage {
                Stage::Waiting if self.has_unclaimed(id) => {}
                Stage::Waiting | Stage::Wanting(_) if !self[id].recorded => {
                    self.tasks.push_back(Task::Finish(id, Status::Cancelled, None))
                }
                Stage::Working(Phase::Enter) => {
                    self.commands.push(Command::Abort(self[id].key(Phase::Enter)))
                }
                _ => open.extend(&self[id].children),
            }
            let parked = std::mem::take(&mut self[id].parked);
            self.wanted.extend(parked);
        }
    }

    fn hand_out(&mut self, id: Id) {
        let Stage::Wanting(phase) = self[id].stage else { return };
        // Items are admitted only when they have work to hand out, so a restore passes through finished ones freely.
        while let Some(item) = self
            .lineage(id)
            .filter(|&id| self.is_item(id) && !self[id].admitted && !self[id].halted)
            .last()
        {
            if !self.admit(item) {
                self[item].parked.push(id);
                return;
            }
        }
        self[id].stage = Stage::Working(phase);
        self.start_timers(id);
        self.commands.push(Command::Do(self.work(id, phase)));
    }

    /// A block's time runs from its first work, not from when it joined a queue.
    fn start_timers(&mut self, id: Id) {
        let untimed =
            self.lineage(id).skip(1).filter(|&block| !self[block].timed && !self[block].halted);
        let timed: Vec<_> =
            untimed.filter_map(|block| Some((block, self.node(block).timeout?))).collect();
        for (block, timeout) in timed {
            self[block].timed = true;
            self.commands.push(Command::Time(self[block].key(Phase::Halt), timeout));
        }
    }

    fn admit(&mut self, item: Id) -> bool {
        let queued = !self[item].parked.is_empty();
        let Some(Repeat::Items(items)) = self[item].parent.map(|each| &mut self[each].repeat)
        else {
            return true;
        };
        if items.room == 0 {
            items.queue.extend((!queued).then_some(item));
            return false;
        }
        items.room -= 1;
        self[item].admitted = true;
        true
    }

    fn admit_next(&mut self, each: Id) {
        let Repeat::Items(items) = &mut self[each].repeat else { return };
        items.room += 1;
        if let Some(next) = items.queue.pop_front() {
            self.admit(next);
            let parked = std::mem::take(&mut self[next].parked);
            self.wanted.extend(parked);
        }
    }
}
