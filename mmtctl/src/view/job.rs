//! One job: where it stands, and what came of it.

use std::path::Path;
use std::time::Duration;

use mmt_proto::JobStatus;
use mmt_spec::{
    ADMINISTRATOR, ConfidenceScores, ContextOrigin, Published, Report, Sample, Scores, SpanCounts,
    Unscored, UnseenScores, files,
};

use super::rows::{Row, join, rows};
use super::sweep::ranking;
use super::{counted, duration, table, titled};
use crate::terminal::{one_line, own_name, printable, shell_word};

const MAX_SAMPLES: usize = 3;

pub fn status(job: &JobStatus, report: &Report) -> String {
    let rows = rows(job);
    let cells = rows.iter().cloned().map(|row| {
        let (state, count) = (row.state_word().into(), row.count());
        [row.name, state, count, row.left, row.loss, row.speed, row.validation]
    });
    let titles = ["TASK", "STATE", "PROGRESS", "LEFT", "LOSS", "TOKENS/S", "VALIDATION"];
    let tasks = titled(titles, cells);
    let headlined = one_line(&job.reason);
    let notes = rows.into_iter().map(|Row { name, activity, restarts, reason, .. }| {
        // Either may have the task's name in front.
        let is_known =
            !headlined.is_empty() && (headlined.ends_with(&reason) || reason.ends_with(&headlined));
        [name, join([activity, restarts].into_iter().chain((!is_known).then_some(reason)))]
    });
    let notes = table(notes.filter(|[_, note]| !note.is_empty()));
    let data = report.data.iter().map(|(corpus, data)| [corpus.clone(), data.to_string()]);
    paragraphs([
        headline(job),
        labels(report),
        tasks,
        notes,
        published(report),
        table(data),
        leaks(report),
        sweep(report),
        scores(report),
    ])
}

/// The scores and a few translations of a job that has succeeded.
pub fn summary(job: &JobStatus, report: &Report) -> String {
    let samples = samples(report).map(|sample| {
        let context = sample.context.iter().map(|turn| ("context", turn));
        let own = [
            ("source", &sample.source),
            ("model", &sample.translation),
            ("reference", &sample.reference),
        ];
        table(context.chain(own).map(|(label, text)| [format!("  {label:9}"), text.clone()]))
    });
    paragraphs([headline(job)].into_iter().chain(samples).chain([
        leaks(report),
        sweep(report),
        scores(report),
    ]))
}

/// Where the files are, and a command that translates with the model among them.
pub fn try_model(folder: &Path, report: &Report) -> String {
    let model = shell_word(&folder.join(files::MODEL_DIR).to_string_lossy());
    let translate = format!("{} translate --model {model}", own_name());
    // Such a context has the other party's turns in the target language.
    let is_bilingual = report.scores.values().any(|it| it.context == Some(ContextOrigin::Own));
    let command = match samples(report).min_by_key(|sample| sample.context.is_empty()) {
        None => format!("echo 'Some text' | {translate}"),
        Some(sample) if sample.context.is_empty() || is_bilingual => {
            format!("printf '%s\\n' {} | {translate}", shell_word(&sample.source))
        }
        Some(sample) => {
            let turns = sample.context.iter().chain([&sample.source]);
            let turns: Vec<_> = turns.map(|turn| shell_word(turn)).collect();
            format!("printf '%s\\n' {} |\n    {translate} --dialogue", turns.join(" \\\n    "))
        }
    };
    let folder = one_line(&folder.to_string_lossy());
    format!("The model, translations and report are in {folder}. Try it:\n  {command}")
}

fn samples(report: &Report) -> impl Iterator<Item = &Sample> {
    let of_stages = report.stages.iter().rev().flat_map(|stage| stage.scores.values());
    let scores = report.scores.values().chain(of_stages).next();
    scores.into_iter().flat_map(|scores| &scores.samples).take(MAX_SAMPLES)
}

fn headline(job: &JobStatus) -> String {
    let mut line = format!("Job {} ({}): {}", job.id, job.name, job.state().word());
    if let Some(ended_unix_ms) = job.ended_unix_ms {
        let taken = Duration::from_millis(ended_unix_ms.saturating_sub(job.submitted_unix_ms));
        line += &format!(" after {}", duration(taken));
    }
    printable(format!("{line}\n{}", job.reason).trim_end())
}

fn labels(Report { owner, set, tags, note, .. }: &Report) -> String {
    let owner = if owner == ADMINISTRATOR { "" } else { owner };
    let rows =
        [("Owner", owner), ("Set", &set.join(" ")), ("Tags", &tags.join(", ")), ("Note", note)];
    let filled = rows.into_iter().filter(|(_, text)| !text.is_empty());
    table(filled.map(|(title, text)| [title.into(), text.into()]))
}

fn published(report: &Report) -> String {
    join(report.published.iter().map(|Published { name, revision, license }| {
        let terms = license.as_deref().unwrap_or("none stated");
        format!("Starts from {name} at {revision} (licence: {terms})")
    }))
}

fn leaks(report: &Report) -> String {
    let found = report.overlap.iter().filter(|overlap| overlap.same_text > 0);
    table(found.map(|overlap| [overlap.to_string()]))
}

fn sweep(report: &Report) -> String {
    paragraphs(report.sweep.iter().zip(1..).map(|(round, number)| ranking(number, round)))
}

fn scores(report: &Report) -> String {
    let of_stages = (report.stages.iter())
        .map(|stage| (format!(" after {}", stage.name), &stage.scores, &stage.unscored));
    let before = report.scores_before.iter().map(|(corpus, Scores { bleu, chrf, ter, .. })| {
        score_row(format!("{corpus} before fine-tuning"), [bleu, chrf, ter].map(|x| Some(*x)))
    });
    let (mut scored, mut unscored) = (Vec::from_iter(before), Vec::new());
    for (when, with, without) in
        of_stages.chain([(String::new(), &report.scores, &report.unscored)])
    {
        for (corpus, Scores { bleu, chrf, ter, unseen, gold_context, .. }) in with {
            scored.push(score_row(format!("{corpus}{when}"), [bleu, chrf, ter].map(|x| Some(*x))));
            scored.extend(unseen.iter().map(|UnseenScores { turns, out_of, bleu, chrf, ter }| {
                let label = format!("  {turns} of {out_of} turns unseen in training");
                score_row(label, [*bleu, *chrf, *ter])
            }));
            scored.extend(gold_context.as_deref().map(|Scores { bleu, chrf, ter, .. }| {
                let label = "  with the references as context".into();
                score_row(label, [bleu, chrf, ter].map(|x| Some(*x)))
            }));
        }
        unscored.extend(without.iter().map(|(corpus, Unscored { turns, .. })| {
            let turns = counted(*turns as usize, "turn");
            [format!("{corpus}{when}"), format!("{turns} translated, with no references to score")]
        }));
    }
    let remarks = report.scores.iter().flat_map(|(corpus, scores)| {
        let spans = scores.spans.map(|SpanCounts { kept, out_of }| {
            format!("{kept} of {out_of} numbers, links and other spans are kept")
        });
        let confidence = scores.confidence.map(|it| {
            let ConfidenceScores { up_to, chrf_of_tenth: tenth, chrf_of_rest: rest } = it;
            format!("chrF is {tenth:.1} in the least confident tenth (up to {up_to:.2}), and {rest:.1} in the rest")
        });
        let choices = super::comparison::choices(scores.discourse).map(|(name, accuracy, counts)| {
            format!("{} {accuracy:.1}%: {counts}", name.to_lowercase())
        });
        choices.chain(spans).chain(confidence).map(|remark| [corpus.clone(), remark])
    });
    paragraphs([table(scored), table(unscored), table(remarks)])
}

fn score_row(label: String, [bleu, chrf, ter]: [Option<f64>; 3]) -> [String; 4] {
    let cell = |name, value: Option<f64>| join(value.map(|value| format!("{name} {value:.2}")));
    [label, cell("BLEU", bleu), cell("chrF", chrf), cell("TER", ter)]
}

fn paragraphs(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}
