//! `diff` says how two jobs differ.

use std::path::Path;

use indicatif::HumanBytes;
use mmt_proto::JobRef;
use mmt_spec::{HashedFile, Report, files, job_id};
use serde_json::{Map, Value, json};

use crate::client::report;
use crate::failure::{Failure, Result};
use crate::output_folder::read_report;
use crate::terminal::{note, one_line, print, print_json};
use crate::{Global, view};

/// This many hex digits tell two files apart for a reader.
const SHORT_HASH: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// A job's id, or an output folder
    a: String,
    /// Another
    b: String,
}

/// Values by their keys, which for settings are those of `--set`.
type Facts = Map<String, Value>;

pub async fn run(Args { a, b }: Args, global: &Global) -> Result {
    let jobs = [open(&a, global).await?, open(&b, global).await?];
    let sections = [
        ("settings", differences(jobs.each_ref().map(|(settings, _)| settings.clone()))),
        ("data", differences(jobs.each_ref().map(|(_, report)| data(report)))),
        ("results", differences(jobs.each_ref().map(|(_, report)| results(report)))),
    ];
    for (name, (settings, report)) in [&a, &b].into_iter().zip(&jobs) {
        let reads_files =
            settings.keys().any(|key| key.ends_with(".path") || key.contains(".files."));
        if reads_files && report.files.is_empty() {
            note(one_line(&format!(
                "warning: {name} has no hashes of its files, so they may differ too"
            )));
        }
    }
    if global.json {
        let entries = |found: Vec<(String, [Value; 2])>| {
            found.into_iter().map(|(key, [a, b])| json!({"key": key, "a": a, "b": b}))
        };
        let sections = sections.map(|(title, found)| (title, Value::from_iter(entries(found))));
        return print_json(&Value::from_iter(sections));
    }
    let blocks = sections.map(|(title, found)| match found.is_empty() {
        true => format!("The {title} are the same."),
        false => {
            let rows = found.into_iter().map(|(key, [a, b])| [key, shown(&a), shown(&b)]);
            view::titled([&title.to_uppercase(), &a, &b], rows)
        }
    });
    print(blocks.join("\n\n"))
}

async fn open(origin: &str, global: &Global) -> Result<(Facts, Report)> {
    let folder = Path::new(origin);
    let (yaml, report) = if folder.is_dir() {
        let refuse =
            |cause| Failure::Input(format!("{origin} is not a job's output folder: {cause}"));
        let yaml = std::fs::read_to_string(folder.join(files::JOB)).map_err(refuse)?;
        (yaml, read_report(&folder.join(files::REPORT)).map_err(refuse)?)
    } else if job_id(folder).is_some() {
        let mut client = global.target.connect().await?;
        let status = client.status(origin).await?;
        let settings = client.jobs.settings(JobRef { id: origin.into() }).await?;
        (settings.into_inner().job_yaml, report(&status)?)
    } else {
        return Err(Failure::Input(format!("{origin} is neither a folder nor a job's id")));
    };
    let job = serde_yaml::from_str(&yaml)
        .map_err(|cause| Failure::Input(format!("{origin}: {}: {cause}", files::JOB)))?;
    let mut settings = Facts::new();
    flatten("", job, &mut settings);
    Ok((settings, report))
}

/// A list of plain values stays whole. In any other, an item goes by its name or its number.
fn flatten(key: &str, value: Value, facts: &mut Facts) {
    let parts: Vec<(String, Value)> = match value {
        Value::Object(map) => map.into_iter().collect(),
        Value::Array(items) if items.iter().any(Value::is_object) => (0..)
            .zip(items)
            .map(|(number, item)| {
                (item["name"].as_str().map_or(number.to_string(), Into::into), item)
            })
            .collect(),
        plain => {
            facts.insert(key.into(), plain);
            return;
        }
    };
    for (part, value) in parts {
        flatten(&if key.is_empty() { part } else { format!("{key}.{part}") }, value, facts);
    }
}

/// A corpus of one file is compared with the other job's whatever its name.
fn data(report: &Report) -> Facts {
    let mut facts = Facts::new();
    for (corpus, files) in &report.files {
        for HashedFile { path, size_bytes, sha256 } in files {
            let name = path.file_name().filter(|_| files.len() > 1).map(|it| it.to_string_lossy());
            let mut key = format!("{corpus}: {}", name.unwrap_or("file".into()));
            if facts.contains_key(&key) {
                key = format!("{corpus}: {}", path.display());
            }
            facts.insert(key, json!({"size_bytes": size_bytes, "sha256": sha256}));
        }
    }
    for (corpus, data) in &report.data {
        facts.insert(format!("{corpus}: dialogues"), data.dialogues.into());
        facts.insert(format!("{corpus}: turns"), data.turns.into());
    }
    let parent = report.parent.as_ref().and_then(|parent| parent.weights_sha256.as_ref());
    facts.extend(parent.map(|sha256| ("init: weights".into(), json!({"sha256": sha256}))));
    facts
}

fn results(report: &Report) -> Facts {
    let mut facts = Facts::from_iter([("state".into(), json!(report.state))]);
    let mut execution = Facts::new();
    flatten("execution", json!(report.execution), &mut execution);
    facts.extend(execution);
    for stage in &report.stages {
        let weights = stage.weights_sha256.as_ref().map(|sha256| json!({"sha256": sha256}));
        facts.insert(format!("{}: weights", stage.name), weights.into());
    }
    for (corpus, scores) in &report.scores {
        let named = [("BLEU", scores.bleu), ("chrF", scores.chrf), ("TER", scores.ter)];
        facts.extend(named.map(|(name, score)| {
            (format!("{corpus}: {name}"), json!((score * 100.0).round() / 100.0))
        }));
    }
    facts
}

/// A value that one job lacks is null.
fn differences([a, b]: [Facts; 2]) -> Vec<(String, [Value; 2])> {
    let keys = a.keys().chain(b.keys().filter(|&key| !a.contains_key(key)));
    let both =
        keys.map(|key| (key.clone(), [&a, &b].map(|it| it.get(key).cloned().unwrap_or_default())));
    both.filter(|(_, [a, b])| a != b).collect()
}

fn shown(value: &Value) -> String {
    match (value, value["sha256"].as_str()) {
        (_, Some(hash)) => {
            let size = value["size_bytes"].as_u64().map(|size| format!(" ({})", HumanBytes(size)));
            String::from_iter(hash.chars().take(SHORT_HASH)) + &size.unwrap_or_default()
        }
        (Value::Null, _) => "-".into(),
        (Value::String(text), _) => text.clone(),
        (other, _) => other.to_string(),
    }
}
