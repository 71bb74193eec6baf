//! The page in a downloaded model's folder that says which job, data and parent it came from.
//!
//! Several jobs may share a stage, so the card is written with each download and not with the weights.

use mmt_spec::{Report, files};
use serde_json::{Map, json};

use crate::table::{Style, Table, markdown};
use crate::terminal::one_line;

/// The line that tells a card from a file of the user's own.
pub const SIGNATURE: &str = "<!-- Written by `mmtctl download`. -->";

/// Its name in an output folder.
pub fn name() -> String {
    format!("{}/{}", files::MODEL_DIR, files::MODEL_CARD)
}

/// It quotes no chat. Of a file's path it has only the name, as a model may be given away.
pub fn text(report: &Report) -> String {
    let mut blocks = vec![
        metadata(report),
        SIGNATURE.into(),
        format!("# {}", markdown(&one_line(&report.name))),
    ];
    let sections = [
        ("Origin", origin(report)),
        ("Data", data(report)),
        ("Stages", stages(report)),
        ("Scores", scores(report)),
    ];
    for (title, table) in sections.into_iter().filter(|(_, table)| !table.rows.is_empty()) {
        blocks.extend([format!("## {title}"), table.render(Style::Markdown)]);
    }
    blocks.join("\n\n") + "\n"
}

/// The keys are those of the Hugging Face Hub's model cards.
fn metadata(report: &Report) -> String {
    let mut keys = Map::from_iter([("pipeline_tag".into(), json!("translation"))]);
    keys.extend(
        report.languages.first().map(|it| ("language".into(), json!([it.source, it.target]))),
    );
    if let Some(published) = &report.published {
        keys.insert("base_model".into(), json!(published.name));
        keys.extend(published.license.as_ref().map(|license| ("license".into(), json!(license))));
    }
    format!("---\n{}---", serde_yaml::to_string(&keys).expect("these are plain values"))
}

fn origin(report: &Report) -> Table {
    let parent = report.parent.as_ref();
    let published = report.published.as_ref().map(|it| format!("{} at {}", it.name, it.revision));
    let facts = [
        ("Job", Some(report.job.clone())),
        ("Submitted by", Some(report.owner.clone())),
        (
            "Translates",
            Some(Vec::from_iter(report.languages.iter().map(ToString::to_string)).join(", ")),
        ),
        ("Parent", Some(parent.map_or("none".into(), |it| last_parts(&it.name)))),
        ("Parent's weights (SHA-256)", parent.and_then(|it| it.weights_sha256.clone())),
        ("Published model", published),
    ];
    table(
        ["What", "Value"],
        facts.into_iter().filter_map(|(what, value)| Some([what.into(), value?])),
    )
}

/// A model's folder is nearly always called `model`, so the one around it is named too.
fn last_parts(model: &str) -> String {
    let start = model.rmatch_indices('/').nth(1).filter(|_| model.starts_with('/'));
    model[start.map_or(0, |(slash, _)| slash + 1)..].into()
}

fn data(report: &Report) -> Table {
    let rows = report.files.iter().flat_map(|(corpus, files)| {
        files.iter().map(move |file| {
            let name = file.path.file_name().unwrap_or_default().to_string_lossy().into();
            [corpus.clone(), name, file.size_bytes.to_string(), file.sha256.clone()]
        })
    });
    table(["Corpus", "File", "Bytes", "SHA-256"], rows)
}

fn stages(report: &Report) -> Table {
    let rows = report.stages.iter().map(|stage| {
        [
            stage.name.clone(),
            stage.step.to_string(),
            stage.weights_sha256.clone().unwrap_or_default(),
        ]
    });
    table(["Stage", "Steps", "Weights (SHA-256)"], rows)
}

fn scores(report: &Report) -> Table {
    let before =
        report.scores_before.iter().map(|(name, it)| (format!("{name}, before training"), it));
    let rows = before.chain(report.scores.iter().map(|(name, it)| (name.clone(), it))).map(
        |(name, it)| {
            let [bleu, chrf, ter] = [it.bleu, it.chrf, it.ter].map(|score| format!("{score:.2}"));
            [name, bleu, chrf, ter]
        },
    );
    table(["Test set", "BLEU", "chrF", "TER"], rows)
}

fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Table {
    let rows = rows.map(|row| row.map(Into::into).into()).collect();
    Table { titles: titles.map(Into::into).into(), rows, notes: Vec::new() }
}
