//! Finding every job, artifact and model that has read a dialogue.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader, Read};

use anyhow::Result;
use mmt_artifacts::{Store, TASKS_FOLDER};
use mmt_dialogue::TextSearch;
use mmt_proto::find_request::Sought;
use mmt_proto::{FindReply, FindRequest, Finding};
use mmt_spec::{TaskKind, files};
use tonic::Status;

use super::{Service, blocking, internal, uploads};
use crate::scheduler::{Job, JobId, Key, Reader, Trail, Use};

/// Fewer characters than these occur by chance in files of numbers.
const MIN_TEXT_CHARS: usize = 6;
const MAX_TEXT_BYTES: usize = 4096;

pub async fn run(service: &Service, request: FindRequest) -> Result<FindReply, Status> {
    let sought = request.sought.ok_or(Status::invalid_argument("give an id or a text"))?;
    if let Sought::Text(text) = &sought
        && (text.chars().count() < MIN_TEXT_CHARS || text.len() > MAX_TEXT_BYTES)
    {
        let rule = format!("a text has from {MIN_TEXT_CHARS} characters to {MAX_TEXT_BYTES} bytes");
        return Err(Status::invalid_argument(rule));
    }
    let (artifacts, is_by_id) =
        (service.artifacts.store.clone(), matches!(sought, Sought::Dialogue(_)));
    let Search { mut holders, searched, unreadable } =
        blocking(move || search(&artifacts, &sought)).await?.map_err(internal)?;

    let mut trail = Trail::default();
    trail.holders.extend(holders.keys().cloned());
    let (mut reply, mut stand_ins) = (FindReply::default(), Vec::new());
    for id in undiscarded_jobs(service).await? {
        let (job, record) = service.event_loop.read(move |state| state.store.job(id)).await?;
        let job = blocking(move || Job::restore(job, record)).await?.map_err(internal)?;
        let readers = trail.follow(&job);
        let earlier = earlier_readings(&job, &readers, &holders);
        reply.findings.extend(
            earlier.map(|folder| finding(id, "an earlier reading".into(), folder, Use::Holds)),
        );
        reply.findings.extend(
            readers.into_iter().map(|Reader { task, folder, how }| finding(id, task, folder, how)),
        );
        if is_by_id && lacks_ids(&job, &searched) {
            reply.jobs_without_ids.push(id.to_string());
        }
        stand_ins.extend(job.record.stand_ins.into_iter().map(|it| (id, it)));
    }
    for (id, upload) in stand_ins {
        let is_found = Key::of_folder(&upload.folder).is_some_and(|key| holders.contains_key(&key));
        if is_found || trail.uploads.contains(&upload.folder) || unreadable.contains(&upload.folder)
        {
            let how = if is_found { Use::Holds } else { Use::MayHold };
            reply.findings.push(finding(id, upload.path, upload.folder, how));
        }
    }
    reply.findings.sort_by_key(|finding| finding.job.parse::<JobId>().ok());
    for key in reply.findings.iter().filter_map(|finding| Key::of_folder(&finding.folder)) {
        holders.remove(&key);
    }
    let unclaimed = holders.into_values();
    let how = Use::Holds.to_string();
    reply.findings.extend(unclaimed.map(|folder| Finding {
        folder,
        how: how.clone(),
        ..Finding::default()
    }));
    Ok(reply)
}

/// The folders among `holders` that a job kept when it started over, and that are therefore at
/// none of its tasks.
fn earlier_readings(
    job: &Job,
    readers: &[Reader],
    holders: &BTreeMap<Key, String>,
) -> impl Iterator<Item = String> {
    let uploads = job.record.stand_ins.iter().map(|upload| &upload.folder);
    let folders = readers.iter().map(|reader| &reader.folder).chain(uploads);
    let listed: BTreeSet<Key> = folders.filter_map(|folder| Key::of_folder(folder)).collect();
    let unlisted = job.record.kept_tasks().filter(move |key| !listed.contains(key));
    unlisted.filter_map(|key| holders.get(&key).cloned())
}

fn finding(id: JobId, what: String, folder: String, how: Use) -> Finding {
    Finding { job: id.to_string(), what, folder, how: how.to_string() }
}

async fn undiscarded_jobs(service: &Service) -> Result<Vec<JobId>, Status> {
    let listing = service.event_loop.read(|state| {
        let mut ids = Vec::new();
        state.store.visit_records(|id, record| ids.extend((!record.discarded).then_some(id)))?;
        Ok(ids)
    });
    listing.await
}

fn lacks_ids(job: &Job, searched: &BTreeSet<Key>) -> bool {
    let mut tasks = job.plan.tasks().iter().enumerate();
    tasks.any(|(node, task)| {
        let key = job.output(node).and_then(|output| Key::of_folder(&output.folder));
        matches!(task.kind, TaskKind::Corpus(_)) && key.is_some_and(|key| !searched.contains(&key))
    })
}

#[derive(Default)]
struct Search {
    /// The tasks whose files have what was sought, each with the folder of one such file.
    holders: BTreeMap<Key, String>,
    /// The tasks that had a file to search.
    searched: BTreeSet<Key>,
    /// The folders of the uploads that could not be unpacked to their end.
    unreadable: BTreeSet<String>,
}

fn search(artifacts: &Store, sought: &Sought) -> Result<Search> {
    let mut search = Search::default();
    for (name, size_bytes) in artifacts.files(TASKS_FOLDER)? {
        let Some((key, (folder, file))) = Key::of_folder(&name).zip(name.rsplit_once('/')) else {
            continue;
        };
        let is_relevant = match sought {
            Sought::Dialogue(_) => file == files::IDS,
            Sought::Text(_) => !file.ends_with(".safetensors"),
        };
        if !is_relevant || search.holders.contains_key(&key) {
            continue;
        }
        let contents = match artifacts.open_file(&name) {
            // Checkpoints come and go.
            Err(error) if error.is_damage() => continue,
            opened => opened?,
        };
        let is_there = match sought {
            Sought::Dialogue(id) => has_id(contents, id)?,
            Sought::Text(text) if file == uploads::FILE_NAME => {
                match TextSearch::new(text).is_in_file(&name, contents, size_bytes) {
                    Err(error) if error.is_permanent() => {
                        search.unreadable.insert(folder.to_owned());
                        continue;
                    }
                    found => found?,
                }
            }
            Sought::Text(text) => TextSearch::new(text).is_in_bytes(contents)?,
        };
        search.searched.insert(key.clone());
        search.holders.extend(is_there.then(|| (key, folder.to_owned())));
    }
    Ok(search)
}

fn has_id(ids: impl Read, id: &str) -> io::Result<bool> {
    let (wanted, mut ids) = (mmt_dialogue::random::hash(id).to_le_bytes(), BufReader::new(ids));
    let mut next = [0; 8];
    loop {
        match ids.read_exact(&mut next) {
            Ok(()) if next == wanted => return Ok(true),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
            read => read?,
        }
    }
}
