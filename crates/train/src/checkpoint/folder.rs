//! Writes and reads the files of one checkpoint.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use mmt_spec::files;
use serde::{Deserialize, Serialize};

use super::metrics;
use crate::history::{History, Progress};
use crate::recipe::Recipe;
use crate::state::{Floats, State, weights};
use crate::{Error, Event, RankId, Result, disk};

const PROGRESS_FILE: &str = "progress.json";
const BEST_DIR: &str = "best";

#[derive(Serialize, Deserialize)]
struct ProgressFile {
    #[serde(flatten)]
    progress: Progress,
    /// Which part of `metrics.jsonl` belongs to the checkpoint.
    metrics: Option<metrics::Prefix>,
}

/// The folder in which a checkpoint has the files of each step that it keeps.
pub(super) type Places = HashMap<u64, PathBuf>;

fn runner_up_dir(checkpoint: &Path, step: u64) -> PathBuf {
    checkpoint.join(format!("runner-up-{step}"))
}

/// The step of the best validation, unless that is the checkpoint's own.
fn earlier_best(progress: &Progress) -> Option<u64> {
    progress.best.as_ref().map(|best| best.step).filter(|&step| step != progress.step)
}

/// A stage that freezes weights gives its `first` ones.
pub(super) fn read(
    recipe: &Recipe,
    folder: &Path,
    first: Option<&Floats>,
    id: RankId,
    report: &dyn Fn(Event),
) -> Result<(State, History)> {
    let state_in = |folder: &Path| {
        let weights = weights::load(recipe, folder, first)?;
        State::with_optimizer(weights, &recipe.model, folder)
    };
    let path = folder.join(PROGRESS_FILE);
    let ProgressFile { progress, metrics: prefix } = disk::from_json(&disk::read(&path)?, &path)?;
    let state = state_in(folder)?;
    let mut history = History::default();
    if id.is_first() {
        let warn = |line| report(Event::Log(line));
        history.metrics = metrics::read(folder, prefix.as_ref(), progress.step, warn)?;
        history.best = match earlier_best(&progress) {
            Some(_) => Some(state_in(&folder.join(BEST_DIR))?),
            None => progress.best.as_ref().map(|_| state.clone()),
        };
        for runner_up in &progress.runners_up {
            let folder = runner_up_dir(folder, runner_up.step);
            history.runners_up.push(weights::load(recipe, &folder, first)?);
        }
    }
    Ok((state, History { progress, ..history }))
}

/// The best validations seldom change, so what the checkpoint `before` holds of them is linked and
/// not written again.
pub(super) fn write(
    recipe: &Recipe,
    folder: &Path,
    state: &State,
    history: &History,
    mut before: Places,
) -> Result<Places> {
    let save = |folder: &Path, weights: &Floats, state: Option<&State>| {
        weights::save(recipe, weights.get()?, folder)?;
        state.map_or(Ok(()), |state| state.save_optimizer(&recipe.model, folder))
    };
    let progress = &history.progress;
    save(folder, &state.weights, Some(state))?;
    before.insert(progress.step, folder.to_owned());

    let best = (earlier_best(progress).zip(history.best.as_ref()))
        .map(|(step, best)| (step, folder.join(BEST_DIR), &best.weights, Some(best)));
    let runners_up = (progress.runners_up.iter().zip(&history.runners_up))
        .map(|(it, weights)| (it.step, runner_up_dir(folder, it.step), weights, None));
    let mut places = Places::from([(progress.step, folder.to_owned())]);
    for (step, place, weights, state) in best.into_iter().chain(runners_up) {
        let mut names = weights::saved_files(recipe);
        names.extend(state.map(|_| files::OPTIMIZER.into()));
        // The checkpoint before may be gone by now, and not every file system has links.
        if before.get(&step).is_none_or(|earlier| link(earlier, &place, &names).is_err()) {
            // Writing over a link would change the other checkpoint too.
            if place.exists() {
                fs::remove_dir_all(&place).map_err(Error::io(&place))?;
            }
            save(&place, weights, state)?;
        }
        places.entry(step).or_insert(place);
    }

    let metrics = Some(metrics::append(folder, &history.metrics)?);
    let record = ProgressFile { progress: progress.clone(), metrics };
    disk::write(&folder.join(PROGRESS_FILE), disk::to_json(&record))?;
    Ok(places)
}

fn link(from: &Path, to: &Path, names: &[PathBuf]) -> io::Result<()> {
    fs::create_dir(to)?;
    names.iter().try_for_each(|name| {
        let link = to.join(name);
        fs::create_dir_all(link.parent().unwrap_or(to))?;
        fs::hard_link(from.join(name), link)
    })
}
