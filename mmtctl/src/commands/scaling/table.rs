//! The runs' results, in a form that a user can send on.

use std::collections::BTreeSet;

use indicatif::HumanCount;
use serde_json::{Value, json};

use super::run::{Kill, Run};
use crate::table::{Cell, Table};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TITLES: [&str; 7] =
    ["RANKS", "MS/STEP", "TOKENS/S", "SPEED-UP", "EFFICIENCY", "TRANSPORT", "WEIGHTS"];

pub fn has_passed(runs: &[Run]) -> bool {
    runs.iter().all(|run| run.failure.is_none()) && have_same_weights(runs)
}

fn have_same_weights(runs: &[Run]) -> bool {
    BTreeSet::from_iter(runs.iter().filter_map(|run| run.weights_sha256.as_ref())).len() == 1
}

pub fn json(runs: &[Run]) -> Value {
    let devices = &runs[0].devices;
    json!({"version": VERSION, "devices": devices, "runs": runs, "passed": has_passed(runs)})
}

/// The first run is on one rank. `set` is what the user has changed in the job.
pub fn table(runs: &[Run], set: &[String]) -> Table {
    let row = |run: &Run| {
        let speed_up = run.tokens_per_second.zip(runs[0].tokens_per_second).map(|(a, b)| a / b);
        let killed = if run.kill.is_some() { ", one killed" } else { "" };
        let cells = [
            Some(format!("{}{killed}", run.ranks)),
            run.ms_per_step.map(|ms| format!("{ms:.1}")),
            run.tokens_per_second.map(|speed| HumanCount(speed as u64).to_string()),
            speed_up.map(|times| format!("{times:.2}")),
            speed_up.map(|times| format!("{:.0}%", 100.0 * times / run.ranks as f64)),
            Some(run.transport.clone()),
            Some(run.weights_sha256.as_ref().map_or("failed".into(), |hash| format!("{hash:.16}"))),
        ];
        Vec::from(cells.map(|cell| Cell::from(cell.unwrap_or_default())))
    };
    let models = Vec::from_iter(BTreeSet::from_iter(runs[0].devices.iter().map(String::as_str)));
    let mut notes = vec![format!(
        "mmt {VERSION}, on {} × {}. Speeds are means over the second half of the steps.",
        runs[0].devices.len(),
        models.join(" and ")
    )];
    notes.extend((!set.is_empty()).then(|| format!("Changed: {}", set.join(" "))));
    for run in runs {
        if let Some(failure) = &run.failure {
            notes.push(format!("FAILED on {}: {failure}", run.ranks));
        } else if let Some(Kill { step, recovery_seconds: Some(seconds), .. }) = run.kill {
            notes.push(format!(
                "A worker was killed at step {step}. The others were past it {seconds:.1} s later."
            ));
        }
    }
    let finished = runs.iter().filter(|run| run.weights_sha256.is_some()).count();
    notes.push(match (finished, have_same_weights(runs)) {
        (..2, _) => "There are no two runs to compare.".into(),
        (_, true) => format!("All {finished} finished runs ended with the same weights."),
        (_, false) => "FAILED: the runs ended with different weights.".into(),
    });
    Table { titles: TITLES.map(String::from).into(), rows: runs.iter().map(row).collect(), notes }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Style;

    fn run(ranks: usize, ms: f64, hash: &str) -> Run {
        Run {
            ranks,
            devices: vec!["H100".into(); 2],
            ms_per_step: Some(ms),
            tokens_per_second: Some(1e6 / ms),
            weights_sha256: Some(hash.repeat(64)),
            ..Run::default()
        }
    }

    #[test]
    fn other_weights_or_a_failed_run_fail_the_whole() {
        let text = |runs: &[Run]| table(runs, &[]).render(Style::Text);
        let same = [run(1, 100.0, "a"), run(2, 62.5, "a")];
        let row = "2      62.5     16,000    1.60      80%                    aaaaaaaaaaaaaaaa\n";
        assert!(has_passed(&same) && text(&same).contains(row), "{}", text(&same));

        let other = [run(1, 100.0, "a"), run(2, 62.5, "b")];
        assert!(!has_passed(&other) && text(&other).ends_with("ended with different weights."));

        let failed = Run { ranks: 2, failure: Some("NCCL failed".into()), ..Run::default() };
        let failed = [run(1, 100.0, "a"), failed];
        assert!(!has_passed(&failed) && text(&failed).contains("FAILED on 2: NCCL failed"));
    }
}
