//! One dialogue of a test set, with the model's translations beside the references.

use std::collections::HashMap;

use anyhow::Result;
use axum::extract::{Path, RawQuery, State};
use mmt_dialogue::Dialogue;
use mmt_spec::{Languages, files};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Status;

use super::test_set::TestSet;
use super::{Reply, Shared, query};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    /// The stage whose own `evaluate` is meant, and not the job's.
    #[serde(default)]
    stage: String,
    corpus: String,
    /// Dialogues count from 1.
    number: usize,
}

pub async fn show(State(dashboard): Shared, Path(id): Path<String>, text: RawQuery) -> Reply {
    let Choice { stage, corpus, number } = query(text.0)?;
    let test = TestSet::find(&dashboard, &id, &stage, corpus).await?;
    let found = test.open(&dashboard, move |test| {
        let references = test.read(&files::references(&test.corpus))?;
        let translations = test.read(&files::translations(&test.corpus))?;
        align(&references, &translations, &test.languages, number)
    });
    let lacking = || Status::not_found(format!("there is no dialogue {number}"));
    super::json(found.await?.ok_or_else(lacking)?)
}

/// `translations` has a line for each turn of `references` that is spoken in the source language.
fn align(
    references: &str,
    translations: &str,
    languages: &Languages,
    number: usize,
) -> Result<Option<Value>> {
    let (count, source) = (references.lines().count(), languages.source.as_str());
    let mut translations = translations.lines();
    for (line, place) in references.lines().zip(1..) {
        let mut dialogue: Dialogue = serde_json::from_str(line)?;
        for turn in &mut dialogue.turns {
            if let Some(code) = languages.find(&turn.language) {
                turn.language = code.into();
            }
        }
        let translated: HashMap<_, _> =
            dialogue.spoken_turns(source).zip(&mut translations).collect();
        if place != number {
            continue;
        }
        let turns = dialogue.turns.iter().enumerate().map(|(index, turn)| {
            let [text, reference] = turn.sides(source);
            json!({
                "speaker": turn.speaker,
                "language": turn.language,
                "source": text,
                "translation": translated.get(&index),
                "reference": reference,
            })
        });
        let (id, turns) = (&dialogue.id, Value::from_iter(turns));
        return Ok(Some(
            json!({"dialogues": count, "id": id, "languages": languages, "turns": turns}),
        ));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn translations_go_to_their_turns_however_the_languages_are_spelt() {
        let turn = |language| json!({"speaker": "A", "language": language, "text": "a"});
        let chat = |languages: &[&'static str]| json!({"turns": Value::from_iter(languages.iter().copied().map(turn))});
        let references =
            format!("{}\n{}\n{}", chat(&["en-GB"]), chat(&["deu"]), chat(&["DE", "eng"]));
        let languages = serde_json::from_value(json!({"source": "en", "target": "de"})).unwrap();
        let shown = align(&references, "first\nsecond", &languages, 3).unwrap().unwrap();
        assert_eq!(
            [0, 1].map(|at| shown["turns"][at]["translation"].as_str()),
            [None, Some("second")]
        );
    }
}
