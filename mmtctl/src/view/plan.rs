//! What `submit --dry-run` prints.

use mmt_spec::{Length, Plan, Ramp, Source, TaskKind, TrainLoss, TrainTask};

use super::{counted, titled};

pub fn plan(plan: &Plan) -> String {
    let job = plan.job();
    let lines = plan.tasks().iter().flat_map(|task| {
        let names = std::iter::once(task.name.clone()).chain(std::iter::repeat(String::new()));
        names.zip(describe(&task.kind)).map(|(name, line)| [name, line])
    });
    format!(
        "{}: {} to {}, width {}, {}+{4} layers\n\n{}",
        job.name,
        job.languages.source,
        job.languages.target,
        job.model.width,
        job.model.layers,
        titled(["TASK", "WHAT IT DOES"], lines),
    )
}

fn describe(kind: &TaskKind) -> Vec<String> {
    match kind {
        TaskKind::Fingerprint(task) => task.sources.iter().map(source).collect(),
        TaskKind::Vocabulary(task) => {
            let corpora: Vec<_> = task.corpora.keys().map(String::as_str).collect();
            vec![format!("learn up to {} tokens from {}", task.size, corpora.join(", "))]
        }
        TaskKind::Corpus(task) => vec![format!("turn {} into tokens", task.name)],
        TaskKind::Train(task) => stage(task),
        TaskKind::Evaluate(task) => {
            let settings = &task.settings;
            vec![format!(
                "translate and score {}, beam {}",
                settings.data.join(", "),
                settings.beam
            )]
        }
    }
}

fn source(source: &Source) -> String {
    let paths: Vec<_> = source.paths().map(|path| path.to_string_lossy()).collect();
    match source.dialogues {
        Some(count) => format!("note the settings of {}", counted(count, "synthetic dialogue")),
        None => format!("hash {} ({})", paths.join(" and "), source.format),
    }
}

fn stage(task: &TrainTask) -> Vec<String> {
    let length = match task.length {
        Length::Steps(steps) => counted(steps as usize, "step"),
        Length::Epochs(epochs) => counted(epochs as usize, "epoch"),
    };
    let context =
        task.context.map_or("no".to_owned(), |context| counted(context.turns, "turn") + " of");
    let head =
        format!("train {length} of {}, with {context} context", counted(task.shards, "shard"));
    let validation = task.validate.iter().map(|validate| {
        format!("  validate on {} every {} steps", validate.data.join(", "), validate.every)
    });
    [head].into_iter().chain(task.losses.iter().map(loss)).chain(validation).collect()
}

fn loss(loss: &TrainLoss) -> String {
    let ramp = match loss.ramp {
        Some(Ramp::Up) => ", ramping up",
        Some(Ramp::Down) => ", ramping down",
        None => "",
    };
    format!("  {} on {}, weight {}{ramp}", loss.name, loss.data.join(", "), loss.weight)
}
