//! Looks up the published models that a job names, and writes their exact revisions into it.

use std::collections::HashMap;
use std::path::PathBuf;

use indicatif::HumanBytes;
use mmt_hub::{Error, Hub, Name};
use mmt_spec::{Job, ModelRef, Plan, TaskKind};

use crate::commands::models::published;
use crate::failure::{Failure, Result};
use crate::terminal::{note, printable};

/// What is about to be done with the job.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A dry run, which downloads no weights.
    Check,
    /// A dry run on a machine that may not see what the workers do.
    CheckIfPossible,
    RunHere,
    /// A cluster's workers download the weights themselves.
    RunElsewhere,
}

/// Gives the plan with a commit in each name, so that the job means the same model for ever.
pub fn prepare(plan: Plan, purpose: Purpose) -> Result<Plan> {
    let mut pinned = HashMap::new();
    for task in plan.tasks() {
        let TaskKind::CopyModel(task) = &task.kind else { continue };
        let Some(name) = Name::of(&task.folder)? else { continue };
        if purpose == Purpose::RunElsewhere && name.is_pinned() {
            continue;
        }
        let hub = Hub::from_environment()?;
        let model = match hub.find(&name) {
            Err(error @ Error::Unreachable(_)) if purpose == Purpose::CheckIfPossible => {
                note(format!("warning: not checked: {}", printable(&error.to_string())));
                continue;
            }
            found => found?,
        };
        model.direction_for(task)?;
        if pinned.insert(task.folder.clone(), PathBuf::from(model.name.to_string())).is_some() {
            continue;
        }
        let (name, licence) = (&model.name, published::licence(&model));
        let download = match model.missing_bytes() {
            bytes if bytes > 0 && purpose == Purpose::Check => {
                format!(", {} to download", HumanBytes(bytes))
            }
            _ => String::new(),
        };
        note(format!("Using {name} (licence: {licence}{download})"));
        published::warn_of_terms(&model);
        if purpose == Purpose::RunHere {
            published::download(&hub, &model)?;
        }
    }
    if pinned.is_empty() {
        return Ok(plan);
    }
    let mut job = plan.job().clone();
    rename_models(&mut job, &pinned);
    Plan::new(job).map_err(Failure::input)
}

fn rename_models(job: &mut Job, names: &HashMap<PathBuf, PathBuf>) {
    let translators = job.data.values_mut().flatten().filter_map(|source| source.with.as_mut());
    let of_stages = job.stages.iter_mut().filter_map(|stage| stage.evaluate.as_mut());
    let evaluations = of_stages.chain(&mut job.evaluate);
    let reversers = evaluations.filter_map(|evaluate| evaluate.reverse_model.as_mut());
    let saved = translators.chain(reversers).filter_map(|model| match model {
        ModelRef::Saved { model } => Some(model),
        ModelRef::Stage(_) | ModelRef::Job { .. } => None,
    });
    for model in saved.chain(&mut job.init) {
        if let Some(name) = names.get(model) {
            model.clone_from(name);
        }
    }
    job.other_jobs.values_mut().for_each(|other| rename_models(other, names));
}
