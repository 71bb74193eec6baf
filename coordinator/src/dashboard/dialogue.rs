//! One dialogue of a test set, with the model's translations beside the references.

use anyhow::{Context, Result, ensure};
use axum::extract::{Path, RawQuery, State};
use mmt_artifacts::Store;
use mmt_dialogue::{Dialogue, Turn};
use mmt_spec::files;
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Status;

use super::{Reply, Shared, query};
use crate::service::{blocking, quote, restore};

const MAX_FILE_MIB: u64 = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    /// The stage whose own `evaluate` is meant, and not the job's.
    #[serde(default)]
    stage: String,
    corpus: String,
    /// From 1.
    number: usize,
}

pub async fn show(State(dashboard): Shared, Path(id): Path<String>, text: RawQuery) -> Reply {
    let Choice { stage, corpus, number } = query(text.0)?;
    let service = &dashboard.service;
    let id = service.find(&id).await?;
    let job = restore(&service.hub, id).await?;
    let node = match stage.as_str() {
        "" => job.plan.evaluation(),
        _ => job.plan.stages().iter().find(|it| it.name == stage).and_then(|it| it.evaluation),
    };
    let output = node.and_then(|node| job.output(node)).filter(|output| {
        output.outcome.scores.contains_key(&corpus) || output.outcome.unscored.contains_key(&corpus)
    });
    let lacking = || Status::not_found(format!("{id} has not translated {}", quote(&corpus)));
    let folder = output.ok_or_else(lacking)?.folder.clone();
    let (artifacts, source) =
        (service.artifacts.clone(), job.plan.result().languages.source.clone());

    let turn = dashboard.reading.clone().lock_owned().await;
    let found = blocking(move || {
        let _turn = turn;
        let read = |name: String| read(&artifacts, &folder, &name);
        let texts = [read(files::references(&corpus))?, read(files::translations(&corpus))?];
        align(&texts[0], &texts[1], &source, number)
    });
    let found = found.await?.map_err(|error| Status::internal(format!("{error:#}")))?;
    super::json(found.ok_or_else(|| Status::not_found(format!("there is no dialogue {number}")))?)
}

fn read(artifacts: &Store, folder: &str, name: &str) -> Result<String> {
    let entry = artifacts.manifest(folder)?.files.into_iter().find(|entry| entry.path == name);
    let entry = entry.with_context(|| format!("{folder} has no {name}"))?;
    ensure!(
        entry.size_bytes <= MAX_FILE_MIB << 20,
        "{name} has over {MAX_FILE_MIB} MiB; fetch it with `mmtctl download`"
    );
    let mut bytes = Vec::new();
    artifacts.copy(folder, &entry, &mut bytes)?;
    Ok(String::from_utf8(bytes)?)
}

/// `translations` has a line for each turn of `references` that is spoken in `source`.
fn align(
    references: &str,
    translations: &str,
    source: &str,
    number: usize,
) -> Result<Option<Value>> {
    let count = references.lines().count();
    let mut translations = translations.lines();
    for (line, place) in references.lines().zip(1..) {
        let dialogue: Dialogue = serde_json::from_str(line)?;
        if place != number {
            translations.by_ref().take(dialogue.spoken_in(source).count()).for_each(drop);
            continue;
        }
        let turn = |turn: &Turn| {
            let is_spoken = turn.language == source || dialogue.is_pair();
            let [text, reference] = turn.sides(source);
            json!({
                "speaker": turn.speaker,
                "language": turn.language,
                "source": text,
                "translation": is_spoken.then(|| translations.next()),
                "reference": reference,
            })
        };
        let turns = Value::from_iter(dialogue.turns.iter().map(turn));
        return Ok(Some(json!({"dialogues": count, "turns": turns})));
    }
    Ok(None)
}
