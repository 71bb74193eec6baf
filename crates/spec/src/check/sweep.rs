//! Checks of a sweep's form. Planning checks the job at each of its points.

use super::stage::{MAX_BEAM, translated};
use super::{Checked, require, within};
use crate::edit::Setting;
use crate::problem::Under;
use crate::{Axis, Job, Ranking, SweepRound};

const MAX_ROUNDS: usize = 8;
/// The points of all rounds count together.
const MAX_POINTS: usize = 1024;
const MAX_KEYS: usize = 32;
/// These hold for the job as a whole, or were read before the sweep.
const FIXED_KEYS: [&str; 11] = [
    "name",
    "languages",
    "extends",
    "sweep",
    "resources",
    "precision",
    "kernels",
    "checkpoint",
    "graphs",
    "trace",
    "other_jobs",
];

pub(super) fn check(job: &Job) -> Checked {
    require(job.sweep.len() <= MAX_ROUNDS, format!("a sweep has at most {MAX_ROUNDS} rounds"))?;
    for (index, each) in job.sweep.iter().enumerate() {
        round(each, job).under(index)?;
    }
    let points = job.sweep.iter().map(SweepRound::size).fold(0, usize::saturating_add);
    require(points <= MAX_POINTS, format!("a sweep has at most {MAX_POINTS} points, not {points}"))
}

pub(crate) fn ranking(ranking: &Ranking, job: &Job) -> Checked {
    translated(&ranking.data, job).under("data")?;
    within(ranking.beam, 1..=MAX_BEAM).under("beam")
}

fn round(round: &SweepRound, job: &Job) -> Checked {
    job.position(&round.stage).under("stage")?;
    ranking(&round.validate, job).under("validate")?;
    let keys: Vec<_> = round.grid.iter().flat_map(|axis| &axis.set).collect();
    let rule = format!("a grid sets 1 to {MAX_KEYS} keys");
    require((1..=MAX_KEYS).contains(&keys.len()), rule).under("grid")?;
    for (index, key) in keys.iter().enumerate() {
        require(!keys[..index].contains(key), format!("`{key}` is set twice")).under("grid")?;
    }
    round.grid.iter().enumerate().try_for_each(|(at, each)| axis(each).under(at).under("grid"))
}

fn axis(Axis { set, values }: &Axis) -> Checked {
    require(!set.is_empty(), "name at least one key").under("set")?;
    for key in set {
        Setting::new(key, serde_json::Value::Null).under("set")?;
        let top = key.trim().split('.').next().unwrap_or_default();
        require(!FIXED_KEYS.contains(&top), format!("a sweep cannot set `{top}`")).under("set")?;
    }
    let rule = format!("give 1 to {MAX_POINTS} values");
    require((1..=MAX_POINTS).contains(&values.len()), rule).under("values")?;
    values.iter().enumerate().try_for_each(|(index, value)| {
        require(!values[..index].contains(value), format!("{value} is given twice")).under("values")
    })
}
