//! Random workflows that pass the checker.

use crate::simulation::Dice;

/// With `halts`, some blocks have a timeout and some steps are a `stop`.
pub fn random(dice: &mut Dice, halts: bool) -> String {
    let mut writer = Writer { dice, halts, steps: 0 };
    format!("steps: {}", writer.block(0, &[]))
}

struct Writer<'a> {
    dice: &'a mut Dice,
    halts: bool,
    steps: usize,
}

impl Writer<'_> {
    fn block(&mut self, depth: usize, outer: &[String]) -> String {
        let mut visible = outer.to_vec();
        let steps: Vec<String> = (0..1 + self.dice.below(4))
            .map(|_| {
                self.steps += 1;
                let id = format!("s{}", self.steps);
                let step = self.step(&id, depth, &visible);
                visible.push(id);
                step
            })
            .collect();
        format!("[{}]", steps.join(", "))
    }

    fn step(&mut self, id: &str, depth: usize, visible: &[String]) -> String {
        let mut keys = vec![format!("id: {id}")];
        let some: Vec<&str> =
            visible.iter().filter(|_| self.dice.one_in(3)).map(String::as_str).collect();
        if self.dice.one_in(2) {
            keys.push(format!("needs: [{}]", some.join(", ")));
        }
        if let Some(other) = some.first().filter(|_| self.dice.one_in(3)) {
            keys.push(format!("if: {other}.ok"));
        }
        if self.dice.one_in(6) {
            keys.push("always: true".to_owned());
        }
        if self.halts && self.dice.one_in(25) {
            return format!("{{ {}, stop: enough }}", keys.join(", "));
        }
        if self.dice.one_in(4) {
            let list = "[{ k: a, w: [] }, { k: b, w: [a] }, { k: c, w: [] }, { k: d, w: [b, c] }]";
            keys.push(format!(
                "each: {list}, key: item.k, after: item.w, jobs: {}",
                1 + self.dice.below(3)
            ));
        }
        let kind = if depth < 3 && self.steps < 12 { self.dice.below(6) } else { 5 };
        if kind == 0 {
            keys.push(format!("loop: 2, until: round >= {}", 1 + self.dice.below(3)));
        }
        if kind < 2 && self.halts && self.dice.one_in(2) {
            keys.push("timeout: 1".to_owned());
        }
        if self.dice.one_in(3) {
            keys.push("may_fail: true".to_owned());
        }
        keys.push(match (kind, some.last()) {
            (0 | 1, _) => format!("steps: {}", self.block(depth + 1, visible)),
            (_, Some(other)) => format!("run: [echo, '{{{{ {other}.status }}}}']"),
            (_, None) => "run: [echo]".to_owned(),
        });
        format!("{{ {} }}", keys.join(", "))
    }
}
