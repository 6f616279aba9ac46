//! `dispatch_events.jsonl`: what the dispatcher's dashboard reads, told from a run's journal.

use jiff::Timestamp;
use kapell_engine::core::{Outcome, Phase as Part};
use kapell_runtime::journal::{Entry, History, Logged, RunStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::compile::{gate, step};
use super::outcome::{Ran, Status};
use super::{Chain, Decision, Phase};

/// All that a run's events say besides what its journal holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Teller {
    pub chain_id: String,
    pub chain: Chain,
    /// False for a single skill.
    pub is_chain: bool,
    pub decision: Decision,
    /// Whether Phase 0 ran.
    pub has_context: bool,
    /// How many of the project's policies are on routing.
    pub policies: usize,
}

pub const POLICY_TOPIC: &str = "RoutingPolicies";

impl Teller {
    /// The events of one entry. `history` includes it, and `gave` is the value that it records.
    pub fn tell(
        &self,
        Logged { at, entry }: &Logged,
        gave: &Value,
        history: &History,
    ) -> Vec<Value> {
        let phase = |name: &str| self.chain.phases.iter().find(|phase| step(phase) == name);
        let gated = |name: &str| self.chain.phases.iter().find(|phase| gate(phase) == name);
        let events = match entry {
            Entry::Began(_) => self.opening(),
            Entry::Started { step, .. } => {
                Vec::from_iter(phase(step).and_then(|it| self.start(it)))
            }
            Entry::Recorded(recorded) if recorded.key.phase == Part::Enter => {
                let name = &*recorded.key.step;
                let tokens = history.usage_by_step.get(name).map_or(0, |usage| usage.tokens());
                let end = phase(name).zip(Ran::deserialize(gave).ok());
                let end = end.map(|(phase, ran)| self.end(phase, ran.status(), tokens));
                let answer = gated(name).and_then(|it| self.answer(it, &recorded.record.outcome));
                end.into_iter().chain(answer).collect()
            }
            Entry::Ended { status, .. } if status.is_over() && self.is_chain => {
                vec![self.finish(*at, *status, history)]
            }
            _ => Vec::new(),
        };
        let model = history.driving.as_ref().and_then(|it| it.backends.first()?.model.as_deref());
        events.into_iter().map(|event| self.stamp(event, *at, model)).collect()
    }

    /// The events of a chain that was refused, for the skills that the allowlist lacks.
    pub fn refusals(&self, at: Timestamp, blocked: &[String]) -> Vec<Value> {
        let refusal = |skill: &String| {
            let phase = self.chain.phases.iter().find(|it| it.skill.as_ref() == Some(skill));
            let number = phase.map_or(0, |phase| phase.number);
            let reason = format!("chain={} phase={number} not_in_allowlist", self.chain.name);
            let mut event = event("HANDOFF", skill, self.intent(phase), reason);
            event["phase_status"] = "blocked".into();
            self.stamp(event, at, None)
        };
        blocked.iter().map(refusal).collect()
    }

    fn opening(&self) -> Vec<Value> {
        let (status, source) =
            if self.policies > 0 { ("hit", "project-memory") } else { ("miss", "none") };
        let reason = format!("bootstrap: {POLICY_TOPIC} ({status} from {source})");
        let mut bootstrap =
            event("POLICY_CONSULT", "skill-dispatcher", "bootstrap_policy_lookup", reason);
        bootstrap["policy_lookup"] = json!({
            "topic": POLICY_TOPIC, "status": status, "source": source, "hit_count": self.policies,
            "applied": null, "changed_routing": null,
        });
        let entry = self.is_chain.then(|| {
            let reason = format!("chain_initiated phases={}", self.chain.phases.len());
            event("SEQUENCE", &self.chain.name, self.intent(None), reason)
        });
        let context = self.has_context.then(|| {
            let (skill, target) = self.decision.context();
            let mut event =
                event("CONTEXT_LOAD", skill, "load_personal_context", "phase=0 context_load");
            event["target"] = target.into();
            event
        });
        [Some(bootstrap), entry, context].into_iter().flatten().collect()
    }

    fn start(&self, phase: &Phase) -> Option<Value> {
        let (skill, number) = (phase.skill.as_ref()?, phase.number);
        let reason = if self.is_chain {
            let reason = phase.reason.clone().unwrap_or_else(|| format!("chain_phase_{number}"));
            format!("chain={} phase={number}/{} {reason}", self.chain.name, self.chain.phases.len())
        } else {
            let from = format!(" context_from={}", self.decision.context().0);
            let from = if self.has_context { &from } else { "" };
            format!("phase=1 specialist={skill} risk={}{from}", self.decision.risk)
        };
        Some(self.of_phase(phase, reason))
    }

    fn end(&self, phase: &Phase, status: Status, tokens: u64) -> Value {
        let (chain, number, code) =
            (&self.chain.name, phase.number, u8::from(status == Status::Failed));
        let reason = match &phase.skill {
            _ if !self.is_chain => format!("phase=1 complete tokens={tokens} rc={code}"),
            None => format!("chain={chain} phase={number} agent_handled"),
            Some(_) => {
                format!(
                    "chain_phase_complete chain={chain} phase={number} tokens={tokens} rc={code}"
                )
            }
        };
        let mut event = self.of_phase(phase, reason);
        event["phase_status"] = json!(status);
        event
    }

    fn answer(&self, phase: &Phase, outcome: &Outcome) -> Option<Value> {
        let decision = match outcome {
            Outcome::Done => "approved",
            Outcome::Skipped => "approved auto_approve=true",
            Outcome::Failed => "declined",
            _ => return None,
        };
        let (chain, phases) = (&self.chain.name, self.chain.phases.len());
        let reason =
            format!("hitl_gate chain={chain} phase={}/{phases} decision={decision}", phase.number);
        Some(event("SEQUENCE", chain, "hitl_gate", reason))
    }

    fn finish(&self, at: Timestamp, status: RunStatus, history: &History) -> Value {
        let ended = |name: String, outcome: Outcome| {
            history.records.iter().any(|(key, it)| *key.step == name && it.outcome == outcome)
        };
        let phases = &self.chain.phases;
        let count =
            |outcome: Outcome| phases.iter().filter(|it| ended(step(it), outcome.clone())).count();
        let (done, failed) = (count(Outcome::Done), count(Outcome::Failed));
        let began = history.began.as_ref().map_or(at, |(began, _)| *began);
        let stopper = phases.iter().find(|it| {
            it.mandatory && ended(step(it), Outcome::Failed) || ended(gate(it), Outcome::Failed)
        });
        let stopped = match stopper {
            Some(phase) => format!(" stopped_by={}", phase.id),
            None if ended("high_risk".to_owned(), Outcome::Failed) => {
                " stopped_by=high_risk".into()
            }
            None if status == RunStatus::Done => String::new(),
            None => format!(" stopped_by={status}"),
        };
        let reason = format!(
            "chain_completed phases_defined={} phases_executed={} phases_failed={failed} total_tokens={} duration_s={:.1}{stopped}",
            phases.len(),
            done + failed,
            history.usage.tokens(),
            at.duration_since(began).as_secs_f64(),
        );
        let mut event = event("SEQUENCE", &self.chain.name, "chain_completed", reason);
        event["phase_status"] = if status == RunStatus::Done { "success" } else { "failed" }.into();
        event
    }

    fn of_phase(&self, phase: &Phase, reason: String) -> Value {
        let skill = phase.skill.as_ref().unwrap_or(&self.chain.name);
        let mut event = event("HANDOFF", skill, self.intent(Some(phase)), reason);
        match self.is_chain {
            true => event["phase_id"] = json!(phase.id),
            false => event["decision"] = json!(self.decision.decision),
        }
        event
    }

    fn intent<'a>(&'a self, phase: Option<&'a Phase>) -> &'a str {
        let default = if self.is_chain { "execute_chain" } else { "execute_routing_decision" };
        let own = phase.and_then(|phase| phase.intent.as_deref());
        own.or(self.decision.intent.as_deref()).unwrap_or(default)
    }

    fn stamp(&self, mut event: Value, at: Timestamp, model: Option<&str>) -> Value {
        let local = at.to_zoned_datetime(jiff::tz::TimeZone::system());
        event["timestamp"] = local.strftime("%Y-%m-%dT%H:%M:%S%.6f%:z").to_string().into();
        event["chain_id"] = json!(self.chain_id);
        model.into_iter().for_each(|model| event["model"] = model.into());
        event
    }
}

fn event(decision: &str, skill: &str, intent: &str, reason: impl Into<String>) -> Value {
    json!({
        "timestamp": null, "selected_skill": skill, "skills_used": [skill], "intent": intent,
        "reason": reason.into(), "decision": decision,
    })
}
