//! A job's tags and its note.

use mmt_proto::LabelRequest;
use tonic::Status;

use super::{Service, quote};
use crate::people::Person;
use crate::scheduler::{Event, JobId, Labels};

const MAX_TAGS: usize = 16;
const MAX_TAG_CHARS: usize = 40;
const MAX_NOTE_CHARS: usize = 500;

pub async fn run(
    service: &Service,
    person: Person,
    request: LabelRequest,
) -> Result<JobId, Status> {
    let LabelRequest { job, add_tags, remove_tags, note } = request;
    let id = service.find_own(&person, &job).await?;
    let labelling = service.event_loop.call(move |inner| {
        if !inner.state.store.has(id)? {
            return Ok(Err(Status::not_found(format!("{id} has been deleted"))));
        }
        let before = inner.state.store.record(id)?.labels;
        let labels = match changed(before.clone(), add_tags, &remove_tags, note) {
            Ok(labels) => labels,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if labels.tags != before.tags {
            inner
                .audit(&person, format!("set the tags of {id} to [{}]", labels.tags.join(", ")))?;
        }
        // A note may quote a chat, and the audit log outlasts the job.
        if labels.note != before.note {
            inner.audit(&person, format!("changed the note of {id}"))?;
        }
        match inner.state.is_live(id) {
            true => inner.apply(Event::Label(id, labels))?,
            false => inner.state.store.relabel(id, labels)?,
        }
        Ok(Ok(id))
    });
    labelling.await?
}

pub fn changed(
    mut labels: Labels,
    added: Vec<String>,
    removed: &[String],
    note: Option<String>,
) -> Result<Labels, Status> {
    labels.tags.retain(|tag| !removed.contains(tag));
    for tag in added {
        let is_plain = tag.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
        if !is_plain || !(1..=MAX_TAG_CHARS).contains(&tag.chars().count()) {
            return Err(Status::invalid_argument(format!(
                "{} is not a tag; use up to {MAX_TAG_CHARS} letters, digits, '-', '_', '.' or '/'",
                quote(&tag)
            )));
        }
        if !labels.tags.contains(&tag) {
            labels.tags.push(tag);
        }
        if labels.tags.len() > MAX_TAGS {
            return Err(Status::invalid_argument(format!("a job has at most {MAX_TAGS} tags")));
        }
    }
    labels.note = note.map_or(labels.note, |note| note.trim().into());
    if labels.note.chars().count() > MAX_NOTE_CHARS {
        return Err(Status::invalid_argument(format!(
            "a note has at most {MAX_NOTE_CHARS} characters"
        )));
    }
    Ok(labels)
}
