//! The workloads, and the file that each engine reads them from.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

type Workload = (&'static str, fn() -> Graph);

pub const WORKLOADS: [Workload; 8] = [
    ("one", || Graph::chain(1)),
    ("chain", || Graph::chain(1000)),
    ("fan", || Graph::fan(1000, false)),
    ("each", || Graph::fan(1000, true)),
    ("uneven", Graph::uneven),
    ("chain-10x", || Graph::chain(10_000)),
    ("fan-10x", || Graph::fan(10_000, false)),
    ("each-10x", || Graph::fan(10_000, true)),
];

pub struct Graph {
    pub jobs: u32,
    /// Each needs only steps before it.
    pub steps: Vec<Step>,
    /// kapell gets it as one `each`, and not as a list of steps.
    as_each: bool,
}

#[derive(Default)]
pub struct Step {
    needs: Vec<usize>,
    milliseconds: usize,
}

impl Graph {
    fn chain(length: usize) -> Self {
        let steps = (0..length).map(|index| Step {
            needs: index.checked_sub(1).into_iter().collect(),
            milliseconds: 0,
        });
        Self { jobs: 1, steps: steps.collect(), as_each: false }
    }

    fn fan(width: usize, as_each: bool) -> Self {
        Self { jobs: 16, steps: (0..width).map(|_| Step::default()).collect(), as_each }
    }

    /// Eight ranks of 25. Every rank has slow steps, so an engine that works rank by rank waits for each.
    fn uneven() -> Self {
        const WIDTH: usize = 25;
        let steps = (0..8 * WIDTH).map(|index| {
            let above = (index / WIDTH)
                .checked_sub(1)
                .map(|rank| [7, 11].map(|stride| rank * WIDTH + index * stride % WIDTH));
            let milliseconds = if index % 12 == 5 { 900 + index } else { 30 + index * 37 % 60 };
            let mut needs: Vec<usize> = above.into_iter().flatten().take(1 + index % 2).collect();
            needs.dedup();
            Step { needs, milliseconds }
        });
        Self { jobs: 64, steps: steps.collect(), as_each: false }
    }

    /// In seconds.
    pub fn critical_path(&self) -> f64 {
        let mut ends: Vec<usize> = Vec::new();
        for step in &self.steps {
            ends.push(
                step.milliseconds + step.needs.iter().map(|need| ends[*need]).max().unwrap_or(0),
            );
        }
        ends.into_iter().max().unwrap_or(0) as f64 / 1000.0
    }

    pub fn write(&self, folder: &Path) -> std::io::Result<()> {
        let name = |index: &usize| format!("s{index}");
        let mut steps: Vec<Value> = Vec::new();
        let mut rules = format!(
            "all: {}\n",
            (0..self.steps.len()).map(|index| name(&index)).collect::<Vec<_>>().join(" ")
        );
        for (index, step) in self.steps.iter().enumerate() {
            let needs: Vec<String> = step.needs.iter().map(name).collect();
            let argv = match step.milliseconds {
                0 => vec!["true".to_owned()],
                time => vec!["sleep".to_owned(), format!("{}", time as f64 / 1000.0)],
            };
            rules.push_str(&format!(
                "{}: {}\n\t{}\n",
                name(&index),
                needs.join(" "),
                argv.join(" ")
            ));
            steps.push(json!({ "id": name(&index), "needs": needs, "run": argv }));
        }
        let each = json!([{ "each": format!("range({})", steps.len()), "run": ["true"] }]);
        fs::write(
            folder.join("flow.yaml"),
            format!("{:#}", json!({ "steps": if self.as_each { each } else { json!(steps) } })),
        )?;
        fs::write(folder.join("steps.json"), json!(steps).to_string())?;
        fs::write(folder.join("Makefile"), rules)
    }
}
