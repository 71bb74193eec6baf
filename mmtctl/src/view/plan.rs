//! What `submit --dry-run` prints.

use mmt_spec::{
    Context, ContextEncoder, Job, Length, Metric, Plan, Ramp, Source, SweepRound, TaskKind,
    TrainLoss, TrainTask, hub_name, job_id,
};

use super::{counted, titled};
use crate::terminal::one_line;

pub fn plan(plan: &Plan) -> String {
    let job = plan.result();
    let shown = plan.rounds().first().map_or(usize::MAX, |round| round.points[0].score + 1);
    let lines = plan.tasks().iter().take(shown).flat_map(|task| {
        let names = std::iter::once(task.name.clone()).chain(std::iter::repeat(String::new()));
        names.zip(describe(&task.kind)).map(|(name, line)| [name, line])
    });
    let head = format!("{}: {}, {}", job.name, job.languages, model(job));
    let mut parts = vec![head, titled(["TASK", "WHAT IT DOES"], lines)];
    parts.extend((1..).zip(&plan.job().sweep).map(|(number, each)| round(number, each)));
    if !plan.job().sweep.is_empty() {
        parts.push(
            "The tasks above are those of the first point. The last winner is the result.".into(),
        );
    }
    parts.join("\n\n")
}

fn model(job: &Job) -> String {
    match (&job.init, &job.model) {
        (Some(folder), _) => format!("from {}", one_line(&folder.to_string_lossy())),
        (None, shape) => {
            let shape = shape.clone().unwrap_or_default();
            format!("width {}, {}+{} layers", shape.width, shape.layers, shape.decoder_layers)
        }
    }
}

fn round(number: usize, round: &SweepRound) -> String {
    let head = format!(
        "Sweep, round {number}: train {} up to {}, and keep the best {} on {}",
        counted(round.size(), "point"),
        round.stage,
        metric(round.validate.metric),
        round.validate.data.join(", "),
    );
    let axes = round.grid.iter().map(|axis| {
        let values: Vec<_> = axis.values.iter().map(ToString::to_string).collect();
        format!("  {}: {}", one_line(&axis.set.join(" and ")), one_line(&values.join(", ")))
    });
    std::iter::once(head).chain(axes).collect::<Vec<_>>().join("\n")
}

fn metric(metric: Metric) -> &'static str {
    match metric {
        Metric::Bleu => "BLEU",
        Metric::Perplexity => "perplexity",
    }
}

fn describe(kind: &TaskKind) -> Vec<String> {
    let line = match kind {
        TaskKind::Fingerprint(task) => return task.sources.iter().map(source).collect(),
        TaskKind::Train(task) => return stage(task),
        TaskKind::Vocabulary(task) => {
            let corpora: Vec<_> = task.corpora.keys().map(String::as_str).collect();
            format!("learn up to {} tokens from {}", task.size, corpora.join(", "))
        }
        TaskKind::Corpus(task) if task.held_out => format!("turn all of {} into tokens", task.name),
        TaskKind::Corpus(task) if !task.decontaminate.is_empty() => {
            let held_out = task.decontaminate.join(", ");
            format!(
                "clean {}, remove the dialogues of {held_out}, and turn it into tokens",
                task.name
            )
        }
        TaskKind::Corpus(task) => format!("clean {} and turn it into tokens", task.name),
        TaskKind::Rewrite(task) => {
            let changes = [(task.reversed, "reverse"), (task.augment.is_some(), "augment")];
            let verbs: Vec<_> = changes.iter().filter(|it| it.0).map(|it| it.1).collect();
            format!("{} {}", verbs.join(" and "), task.corpus)
        }
        TaskKind::Leaks(task) => {
            format!("look in {} for the turns of {}", task.corpus, task.held_out.join(", "))
        }
        TaskKind::Retrieve(task) => {
            format!(
                "find the {} pairs of {} most like each of {}",
                task.top, task.corpus, task.like
            )
        }
        TaskKind::Split(task) => {
            format!("cut {} into {}", task.corpus, counted(task.chunks, "chunk"))
        }
        TaskKind::HashModel(task) => match hub_name(&task.folder) {
            Some(name) => format!("download {name}"),
            None if job_id(&task.folder).is_some() => {
                format!("hash the model of {}", task.folder.display())
            }
            None => format!("hash the model in {}", task.folder.display()),
        },
        TaskKind::Probe(_) => unreachable!("no plan has a probe"),
        TaskKind::CopyModel(_) => "check and copy that model".into(),
        TaskKind::Translate(task) => {
            format!("translate chunk {}, beam {}", task.chunk + 1, task.beam)
        }
        TaskKind::Reverse(task) => {
            format!("translate the other party's turns in {}, as context", task.corpus)
        }
        TaskKind::Validate(task) => {
            format!(
                "find the {} on {}",
                metric(task.settings.metric),
                task.settings.data.join(", ")
            )
        }
        TaskKind::Evaluate(task) => {
            let settings = &task.settings;
            format!("translate and score {}, beam {}", settings.data.join(", "), settings.beam)
        }
    };
    vec![line]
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
    let context = task.context.map_or("no".to_owned(), context);
    let head =
        format!("train {length} of {}, with {context} context", counted(task.shards, "shard"));
    let validation = task.validate.iter().map(|validate| {
        format!("  validate on {} every {} steps", validate.data.join(", "), validate.every)
    });
    [head].into_iter().chain(task.losses.iter().map(loss)).chain(validation).collect()
}

fn context(Context { encoder, turns, .. }: Context) -> String {
    let kind = match encoder {
        ContextEncoder::Flat => "",
        ContextEncoder::Gate => " gate",
        ContextEncoder::Dia => " dia",
        ContextEncoder::MultiEncoder => " multi-encoder",
        ContextEncoder::Concat => " concat",
    };
    format!("{} of{kind}", counted(turns, "turn"))
}

fn loss(loss: &TrainLoss) -> String {
    let ramp = match loss.ramp {
        Some(Ramp::Up) => ", ramping up",
        Some(Ramp::Down) => ", ramping down",
        None => "",
    };
    format!("  {} on {}, weight {}{ramp}", loss.name, loss.data.join(", "), loss.weight)
}
