//! Gathering a job's results from the outputs of its tasks.

use std::path::PathBuf;

use mmt_artifacts::Manifest;
use mmt_proto::FileChunk;
use mmt_spec::files;
use tokio::io::AsyncReadExt;
use tonic::Status;

use super::Service;
use super::jobs::{Sink, emit};
use crate::scheduler::{Event, JobId, Scheduler};

const CHUNK_BYTES: u64 = 1 << 20;

/// Neighbours with the same path make one file.
pub struct Part {
    path: String,
    content: Content,
}

enum Content {
    Text(String),
    File(PathBuf),
}

/// A file or a subfolder to take from a task's output.
struct Pick {
    folder: String,
    name: &'static str,
}

/// Lists a download and checks all of it, so that a problem shows before the first byte is sent.
pub async fn prepare(service: &Service, id: JobId, stage: String) -> Result<Vec<Part>, Status> {
    let (mut parts, picks) = service.hub.read(move |s| choose(s, id, &stage)).await??;
    let mut problem = None;
    for pick in picks {
        let (artifacts, folder) = (service.artifacts.clone(), pick.folder.clone());
        let found = tokio::task::spawn_blocking(move || verified(&artifacts, &pick));
        match found.await.map_err(|error| Status::internal(error.to_string()))? {
            Ok(mut found) => {
                // Two evaluations may translate the same corpus. The first one picked stands.
                let taken = |new: &Part| parts.iter().any(|part| part.path == new.path);
                found.retain(|new| new.path == files::METRICS || !taken(new));
                parts.extend(found);
            }
            Err(error) if error.is_damage() => {
                service.hub.apply(Event::Damaged { folder }).await?;
                problem.get_or_insert(format!("{error}; submit the job again to recompute it"));
            }
            Err(error) => return Err(Status::internal(error.to_string())),
        }
    }
    problem.map_or(Ok(parts), |problem| Err(Status::data_loss(problem)))
}

fn choose(scheduler: &Scheduler, id: JobId, stage: &str) -> Result<(Vec<Part>, Vec<Pick>), Status> {
    let job = &scheduler.saved().jobs[&id];
    let mut report = scheduler.report(id).expect("the job exists");
    let all = job.plan.stages();
    let stages = match all.iter().position(|planned| planned.name == stage) {
        Some(last) if job.output(all[last].train).is_some() => &all[..=last],
        Some(_) => {
            return Err(Status::failed_precondition(format!("{id} has not finished {stage}")));
        }
        None if !stage.is_empty() => {
            let names: Vec<_> = all.iter().map(|planned| planned.name.as_str()).collect();
            let message = format!("{id} has no stage {stage:?}, only {}", names.join(", "));
            return Err(Status::not_found(message));
        }
        None if job.has_ended() => all,
        None => {
            return Err(Status::failed_precondition(format!(
                "{id} is {}; wait for it, or name a finished stage with --stage",
                report.state
            )));
        }
    };
    let last = stages.last().expect("a plan has a stage");
    let job_evaluation = job.plan.evaluation().filter(|_| stages.len() == all.len());
    report.stages.truncate(stages.len());
    if stages.len() < all.len() {
        report.scores = report.stages[stages.len() - 1].scores.clone();
    }

    let pick = |node: usize, name| Some(Pick { folder: job.output(node)?.folder.clone(), name });
    let mut picks: Vec<_> = stages.iter().filter_map(|s| pick(s.train, files::METRICS)).collect();
    picks.extend(pick(last.train, files::MODEL_DIR));
    let evaluations = job_evaluation.into_iter().chain(last.evaluation);
    picks.extend(evaluations.filter_map(|node| pick(node, files::TRANSLATIONS_DIR)));

    let report = serde_json::to_string_pretty(&report).expect("a report is plain data") + "\n";
    let texts = [(files::JOB, job.plan.job().to_yaml()), (files::REPORT, report)];
    let parts = texts.map(|(path, text)| Part { path: path.into(), content: Content::Text(text) });
    Ok((parts.into(), picks))
}

fn verified(
    artifacts: &mmt_artifacts::Store,
    pick: &Pick,
) -> Result<Vec<Part>, mmt_artifacts::Error> {
    let folder = artifacts.path(&pick.folder)?;
    let entries = Manifest::read(&folder)?.files.into_iter();
    entries
        .filter(|entry| entry.path.split('/').next() == Some(pick.name))
        .map(|entry| {
            let content = Content::File(entry.verify(&folder, u64::MAX)?);
            Ok(Part { path: entry.path, content })
        })
        .collect()
}

pub async fn send(parts: Vec<Part>, sink: Sink<FileChunk>) -> Result<(), Status> {
    for Part { path, content } in parts {
        let chunk = |data| FileChunk { path: path.clone(), data };
        match content {
            Content::Text(text) => emit(&sink, chunk(text.into_bytes())).await?,
            Content::File(source) => {
                let failed = |error| Status::internal(format!("{}: {error}", source.display()));
                let mut file = tokio::fs::File::open(&source).await.map_err(failed)?;
                // An empty file is one empty chunk.
                let mut more = true;
                while more {
                    let mut data = Vec::with_capacity(CHUNK_BYTES as usize);
                    (&mut file).take(CHUNK_BYTES).read_to_end(&mut data).await.map_err(failed)?;
                    more = data.len() as u64 == CHUNK_BYTES;
                    emit(&sink, chunk(data)).await?;
                }
            }
        }
    }
    Ok(())
}
