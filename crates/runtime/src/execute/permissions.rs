//! Holding an agent step to what its role's file allows.

use kapell_engine::program::Agent;

use super::{Break, Job};
use crate::question::{Question, Topic};
use crate::role::Role;
use crate::trees::Lease;

impl Job<'_> {
    /// Refuses a skill that the role is denied, and asks where the workflow or the role wants that.
    /// Nobody watches a turn, so an `ask` rule is put to the person once, before it.
    pub(super) fn admit(
        &self,
        agent: &Agent,
        role: &Role,
        writes: bool,
        prompt: &str,
    ) -> Result<(), Break> {
        let skill = self.setting(agent.skill.as_ref().map(|skill| &skill.name))?;
        if let Some(skill) = skill.filter(|skill| !role.permits("skill", skill)) {
            return Err(Break::Fail(format!("its role's file denies it the skill `{skill}`")));
        }
        let asks = role.asks(writes);
        if self.executor.options.auto || !agent.pause && asks.is_empty() {
            return Ok(());
        }
        let tools = match asks.is_empty() {
            true => String::new(),
            false => format!(" Its file says to ask before it uses: {}.", asks.join(", ")),
        };
        let text = format!("Start the agent with this message?{tools}\n\n{prompt}");
        self.permission(Question::new(self.name(), Topic::Agent, text, Vec::new())).map(drop)
    }
}

/// Why the changes cannot be kept, if the role's `edit` patterns deny some.
pub fn forbidden_edits(role: &Role, lease: &Lease<'_>) -> Result<Option<String>, Break> {
    if !role.limits("edit") {
        return Ok(None);
    }
    let mut changed = lease.outside(&[])?;
    changed.retain(|path| !role.permits("edit", path));
    Ok((!changed.is_empty())
        .then(|| format!("its role's file does not let it change {}", changed.join(", "))))
}
