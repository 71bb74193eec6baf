//! From a request to a new job, with the uploads and the other jobs' results that it needs.

use mmt_proto::{MAX_UPLOADED_FILES, State, SubmitRequest, UploadedFile};
use mmt_spec::{MODEL_FILES, Plan, files, job_id};
use tonic::Status;

use super::{Service, blocking, labels, quote, restore, uploads};
use crate::cluster_state::ClusterState;
use crate::people::Person;
use crate::scheduler::{Event, Job, JobId, Key, Labels, StandIn};

const MAX_KEY_BYTES: usize = 256;
/// Every list of jobs has each job's `--set` values, so only so much of them is kept.
const MAX_SET_VALUES: usize = 64;
const MAX_SET_CHARS: usize = 200;

pub async fn run(
    service: &Service,
    person: Person,
    request: SubmitRequest,
) -> Result<JobId, Status> {
    let SubmitRequest { job_json, idempotency_key, priority, set, tags, note, uploads, fresh } =
        request;
    let plan = blocking(move || plan(&job_json)).await??;
    let key = match idempotency_key.len() {
        0 => hex::encode(rand::random::<[u8; 16]>()),
        1..=MAX_KEY_BYTES => idempotency_key,
        _ => {
            let message = format!("an idempotency key has at most {MAX_KEY_BYTES} bytes");
            return Err(Status::invalid_argument(message));
        }
    };
    let mut job = Job::new(plan, priority, key.clone());
    job.record.owner.clone_from(&person.name);
    job.record.set = set.iter().take(MAX_SET_VALUES).map(|it| shortened(it)).collect();
    job.record.labels = labels::changed(Labels::default(), tags, &[], Some(note))?;
    job.record.stand_ins =
        [uploaded(service, uploads).await?, models(service, &job.plan).await?].concat();
    if !fresh && let Some(earlier) = predecessor(service, &job.plan).await? {
        job.build_on(&earlier);
    }
    let admitting = service.event_loop.call(move |inner| {
        if let Some(earlier) = inner.state.store.submission(&key)? {
            return Ok(Ok(earlier));
        }
        // `gc` may have come in between.
        for StandIn { path, folder, .. } in &job.record.stand_ins {
            if !is_stored(&inner.state, folder)? {
                return Ok(Err(gone(path)));
            }
        }
        inner.apply(Event::Submit(Box::new(job)))?;
        let id = inner.state.scheduler().saved().last_job;
        inner.audit(&person, format!("submitted {id} at priority {priority}")).map(|()| Ok(id))
    });
    admitting.await?
}

fn plan(job_json: &str) -> Result<Plan, Status> {
    let job = serde_json::from_str(job_json).map_err(|error| {
        Status::invalid_argument(format!(
            "the coordinator cannot read the job ({error}); is it of the same version?"
        ))
    })?;
    Plan::new(job).map_err(|problem| Status::invalid_argument(problem.to_string()))
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_SET_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

fn is_stored(state: &ClusterState, folder: &str) -> anyhow::Result<bool> {
    let Some(key) = Key::of_folder(folder) else { return Ok(false) };
    Ok(state.output_folder(&key)?.as_deref() == Some(folder))
}

fn gone(path: &str) -> Status {
    Status::aborted(format!("the cluster no longer has {}", quote(path)))
}

async fn uploaded(service: &Service, files: Vec<UploadedFile>) -> Result<Vec<StandIn>, Status> {
    if files.len() > MAX_UPLOADED_FILES {
        let message = format!("a job uploads at most {MAX_UPLOADED_FILES} files");
        return Err(Status::invalid_argument(message));
    }
    let mut stand_ins = Vec::new();
    for UploadedFile { written, path, sha256 } in files {
        let key = uploads::key_of(&sha256);
        let folder = service.event_loop.read(move |state| state.output_folder(&key)).await?;
        let folder = folder.ok_or_else(|| gone(&path))?;
        stand_ins.push(StandIn { written, path, folder, name: uploads::FILE_NAME.into() });
    }
    Ok(stand_ins)
}

/// The files of the models that the job names by other jobs' ids.
async fn models(service: &Service, plan: &Plan) -> Result<Vec<StandIn>, Status> {
    let mut stand_ins = Vec::new();
    for id in plan.saved_models().filter_map(job_id) {
        let job = restore(&service.event_loop, service.find(id).await?).await?;
        let model = job.plan.model().and_then(|node| job.output(node));
        let model = model.filter(|_| job.record.has_succeeded()).ok_or_else(|| {
            Status::invalid_argument(format!("{id} has no model to use, as it has not succeeded"))
        })?;
        stand_ins.extend(MODEL_FILES.map(|name| StandIn {
            written: format!("{id}/{name}"),
            path: format!("{id}/{name}"),
            folder: model.folder.clone(),
            name: format!("{}/{name}", files::MODEL_DIR),
        }));
    }
    Ok(stand_ins)
}

/// The newest job of the same name that has succeeded and still has its files, if this one could
/// keep any of them.
async fn predecessor(service: &Service, plan: &Plan) -> Result<Option<Job>, Status> {
    if !plan.has_export() {
        return Ok(None);
    }
    let name = plan.job().name.clone();
    let finding = service.event_loop.read(move |state| {
        for (id, summary) in state.store.last_summaries()?.into_iter().rev() {
            let is_alike = summary.name == name && summary.state() == State::Succeeded;
            if is_alike && !state.store.record(id)?.discarded {
                return state.store.job(id).map(Some);
            }
        }
        Ok(None)
    });
    let Some((job, record)) = finding.await? else { return Ok(None) };
    blocking(move || Job::restore(job, record).ok()).await
}
