//! The text of a job that fine-tunes a model, with settings that follow the size of its data.

use std::path::Path;

use mmt_spec::{Languages, Source};
use serde::Serialize;
use serde_json::Value;

use super::split::{Counts, Part, Split};
use super::start::Start;
use crate::failure::{Failure, Result};
use crate::terminal::{json, one_line};

/// The tokens of one direction in one step.
const BATCH_TOKENS: usize = 1024;
/// About how many bytes of text make a token of a published vocabulary.
const TOKEN_BYTES: usize = 4;
/// How often a model sees each turn, as far as the limits on the steps allow.
const EPOCHS: usize = 3;
/// With less than the minimum, the rate never settles. The maximum bounds the time for any corpus.
const MIN_STEPS: usize = 50;
const MAX_STEPS: usize = 20_000;
const VALIDATIONS: usize = 4;
/// T5's weights are large, as Adafactor left them, and need a rate that would ruin other models.
const T5_RATE: f64 = 1e-3;
const USUAL_RATE: f64 = 5e-5;
const MAX_NAME_CHARS: usize = 40;

pub struct JobFile<'a> {
    pub folder: &'a Path,
    pub languages: &'a Languages,
    pub both_directions: bool,
    pub start: Start,
    pub source: Source,
    pub split: Split,
    /// The held-out sets that are files of their own, and not slices of `source`.
    pub copied: Vec<&'a str>,
}

impl JobFile<'_> {
    /// Where a held-out set is written, if it is.
    pub fn copy_of(name: &str) -> String {
        format!("data/{name}.jsonl")
    }

    pub fn text(&self) -> Result<String> {
        let Self { both_directions, start, split, .. } = self;
        let (name, languages, model) =
            (flow(&self.name())?, flow(self.languages)?, flow(&start.model)?);
        let licence = start.licence.as_ref().map(|it| format!("  # licence: {}", one_line(it)));
        let licence = licence.unwrap_or_default();
        // T5 gets the settings of `configs/published`, but trains its embeddings too, as it may
        // have a direction to learn. Other models keep their own dropout.
        let (rate, precision, tuning) = match start.is_t5 {
            true => (T5_RATE, "\nprecision: bf16", "\n    dropout: 0"),
            false => (USUAL_RATE, "", ""),
        };
        let train = self.training_source()?;
        let (valid, test) =
            (self.held_out("valid", &split.valid)?, self.held_out("test", &split.test)?);
        let steps = steps(split.train.counts);
        let (warmup, every) = (steps / 10, steps.div_ceil(VALIDATIONS));
        Ok(format!(
            "\
# Fine-tunes a published model on your translations, and scores it before and after.
#
#   mmtctl submit job.yaml --local --output out
name: {name}
languages: {languages}
both_directions: {both_directions}
init: {model}{licence}
trim_vocabulary: true{precision}

# A slice keeps whole dialogues, so none is both trained and tested on.
data:
  train:
    - &all
{train}
  valid: [{valid}]
  test: [{test}]
augment: {{spans: 1, glossary: 0.05, noise: 0.05}}

optimizer: {{learning_rate: {rate}, warmup: {warmup}, schedule: linear, clip: 1}}
stages:
  - name: finetune
    steps: {steps}
    batch: {{tokens: {BATCH_TOKENS}, shards: 1}}{tuning}
    losses:
      translate: {{task: translate, data: train}}
    validate: {{data: valid, every: {every}, average: 2}}
evaluate: {{data: test}}
"
        ))
    }

    /// The folder's name, as far as a job's name can spell it.
    fn name(&self) -> String {
        let folder = std::path::absolute(self.folder).unwrap_or_default();
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name: String = Vec::from_iter(words).join("-").chars().take(MAX_NAME_CHARS).collect();
        if name.is_empty() { "finetune".into() } else { name }
    }

    /// The source's options, one on each line.
    fn training_source(&self) -> Result<String> {
        let source = Source { slice: Some(self.split.train.slice), ..self.source.clone() };
        let options = serde_json::to_value(source).map_err(Failure::input)?;
        let options = options.as_object().into_iter().flatten().filter(|(key, _)| *key != "clean");
        let lines = options.map(|(key, value)| Ok(format!("      {key}: {}", flow(value)?)));
        Ok(lines.collect::<Result<Vec<_>>>()?.join("\n"))
    }

    fn held_out(&self, name: &str, part: &Part) -> Result<String> {
        Ok(match self.copied.contains(&name) {
            true => format!("{{format: jsonl, path: {}}}", Self::copy_of(name)),
            false => format!("{{<<: *all, slice: {}}}", flow(&part.slice)?),
        })
    }
}

/// A round number of steps.
fn steps(train: Counts) -> usize {
    let tokens_of_one_side = train.bytes / 2 / TOKEN_BYTES + train.turns;
    (EPOCHS * tokens_of_one_side / BATCH_TOKENS)
        .clamp(MIN_STEPS, MAX_STEPS)
        .next_multiple_of(MIN_STEPS)
}

/// A value as YAML on one line. Text has quotes only where it needs them.
pub fn flow(value: &impl Serialize) -> Result<String> {
    let list = |items: Result<Vec<String>>| items.map(|items| items.join(", "));
    match serde_json::to_value(value).map_err(Failure::input)? {
        Value::Array(items) => Ok(format!("[{}]", list(items.iter().map(flow).collect())?)),
        Value::Object(map) => {
            let entry = |(key, value)| Ok(format!("{}: {}", flow(key)?, flow(value)?));
            Ok(format!("{{{}}}", list(map.iter().map(entry).collect())?))
        }
        Value::String(text) if is_plain(&text) => Ok(text),
        // JSON is YAML, except that YAML breaks lines at two more characters.
        other => Ok(json(&other)?.replace('\u{2028}', "\\L").replace('\u{2029}', "\\P")),
    }
}

fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || " -_./:@".contains(c))
        && serde_yaml::to_string(text).is_ok_and(|written| written.trim_end() == text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_reads_back_from_a_job_file() {
        let texts = [
            "Chat ID",
            "a, b",
            "a: b",
            "a:",
            "#1",
            "1033",
            "no",
            "null",
            "1e3",
            "*x",
            "- a",
            " a",
            "it's \"so\"",
            "a\nb",
            "a\u{2028}b\u{85}",
            "",
            "/data/[old]/ü.csv",
            "hf:a/b@v1",
            "{x}",
        ];
        for text in texts {
            let value = json!({"columns": {text: text}, "list": [text, 0.95]});
            let written = flow(&value).unwrap();
            assert_eq!(serde_yaml::from_str::<Value>(&written).unwrap(), value, "{written}");
        }
        assert_eq!(flow(&json!({"text": "Chat ID"})).unwrap(), "{text: Chat ID}");
    }

    #[test]
    fn steps_grow_with_the_data_within_bounds() {
        let of = |turns| steps(Counts { turns, bytes: turns * 100, ..Counts::default() });
        assert_eq!([of(10), of(45_000_000)], [MIN_STEPS, MAX_STEPS]);
        assert!(of(10) < of(14_000) && of(14_000) < of(140_000));
    }
}
