//! Choosing what a download holds.

use mmt_spec::{PlannedStage, Report, files};
use tonic::Status;

use super::restore;
use crate::event_loop::Handle;
use crate::scheduler::{Job, JobId};

pub struct Selection {
    /// Files that the coordinator writes itself, by path.
    pub texts: Vec<(&'static str, String)>,
    pub picks: Vec<Pick>,
}

/// A file or a subfolder to take from a task's output.
pub struct Pick {
    pub folder: String,
    pub name: &'static str,
}

/// The results as they stood after `stage`, or the whole job's if that is empty.
pub async fn choose(
    event_loop: &Handle,
    id: JobId,
    stage: String,
    no_model: bool,
) -> Result<Selection, Status> {
    // The status is read first, so that the job has every output that the report tells of.
    let status = event_loop.read(move |state| state.status(id)).await?;
    let job = restore(event_loop, id).await?;
    let mut report: Report = serde_json::from_str(&status.report_json)
        .map_err(|error| Status::internal(format!("cannot read the report of {id}: {error}")))?;
    let stages = stages_up_to(&job, &report, &stage)?;
    let is_whole = stages.len() == job.plan.stages().len();
    report.stages.truncate(stages.len());
    if let Some(last) = report.stages.last().filter(|_| !is_whole) {
        (report.scores, report.unscored) = (last.scores.clone(), last.unscored.clone());
    }

    let mut wanted = Vec::new();
    if !no_model {
        wanted.extend(stages.iter().map(|stage| (stage.train, files::METRICS)));
        let model = stages.last().map(|last| last.train).or(job.plan.model());
        wanted.extend(model.map(|node| (node, files::MODEL_DIR)));
    }
    if job.plan.job().trace.is_some() {
        wanted.extend(stages.iter().map(|stage| (stage.train, files::TRACES_DIR)));
    }
    let own = stages.last().and_then(|last| last.evaluation);
    for node in job.plan.evaluation().filter(|_| is_whole).into_iter().chain(own) {
        wanted.extend(files::EVALUATION_DIRS.map(|name| (node, name)));
    }
    let pick = |(node, name)| Some(Pick { folder: job.output(node)?.folder.clone(), name });
    let report = serde_json::to_string_pretty(&report).expect("a report is plain data") + "\n";
    Ok(Selection {
        texts: vec![(files::JOB, job.plan.result().to_yaml()), (files::REPORT, report)],
        picks: wanted.into_iter().filter_map(pick).collect(),
    })
}

fn stages_up_to<'j>(
    job: &'j Job,
    report: &Report,
    name: &str,
) -> Result<&'j [PlannedStage], Status> {
    let (all, Report { job: id, state, .. }) = (job.plan.stages(), report);
    match all.iter().position(|planned| planned.name == name) {
        Some(last) if job.output(all[last].train).is_some() => Ok(&all[..=last]),
        None if name.is_empty() && state.is_final() => Ok(all),
        None if name.is_empty() => Err(Status::failed_precondition(format!(
            "{id} is {state}; wait for it, or name a finished stage with --stage"
        ))),
        _ if job.plan.result().active_stages().any(|stage| stage.name == name) => {
            Err(Status::failed_precondition(format!("{id} has not finished {name}")))
        }
        _ => {
            let stages = job.plan.result().active_stages();
            let names: Vec<_> = stages.map(|stage| stage.name.as_str()).collect();
            let others = if names.is_empty() {
                "nor any other".into()
            } else {
                format!("only {}", names.join(", "))
            };
            Err(Status::not_found(format!("{id} has no stage {name:?}, {others}")))
        }
    }
}
