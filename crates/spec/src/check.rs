//! Everything that can be known to be wrong with a job before its data is read.

mod derived;
mod source;
mod stage;
mod sweep;

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;

pub(crate) use self::derived::lacks_translations_from;
pub(crate) use self::sweep::ranking;
use crate::problem::{Under, suggest};
use crate::{
    Augment, Checkpoint, DeviceKind, Interval, Job, Kernels, Languages, Model, Optimizer, Problem,
    Resources, Schedule, Vocabulary, hub_name, job_id,
};

type Checked = Result<(), Problem>;

/// Every byte and the five special tokens.
const MIN_VOCABULARY: usize = 256 + 5;
const MAX_LABEL_CHARS: usize = 200;
/// At up to four bytes each, they still fit in a file's name.
const MAX_NAME_CHARS: usize = 60;
const MAX_STAGES: usize = 64;
const MAX_CORPORA: usize = 256;
pub(crate) const MAX_OTHER_JOBS: usize = 16;
const MAX_SHARDS: usize = 1024;
const CUDA_HEAD_SIZES: [usize; 4] = [16, 32, 64, 128];

pub(crate) fn job(job: &Job) -> Checked {
    alone(job)?;
    let rule = format!("a job builds on at most {MAX_OTHER_JOBS} others");
    require(job.other_jobs.len() <= MAX_OTHER_JOBS, rule)?;
    job.other_jobs.iter().try_for_each(|(file, other)| {
        let is_flat = require(other.other_jobs.is_empty(), "list them all at the top of the job");
        is_flat.under("other_jobs").and(alone(other)).under(file.display()).under("other_jobs")
    })
}

/// What is asked only of a job that is being submitted, since a stored one must still open.
pub(crate) fn new_job(job: &Job) -> Checked {
    let Languages { source, target } = &job.languages;
    let is_twice = source != target && mmt_language::is_equal(source, target);
    let message = format!("`{target}` means `{source}`, which is the source language too");
    require(!is_twice, message).under("target").under("languages")
}

fn alone(job: &Job) -> Checked {
    label(&job.name).under("name")?;
    languages(&job.languages).under("languages")?;
    data(job).under("data")?;
    job.init.as_deref().map_or(Ok(()), folder).under("init")?;
    let rule = "trims the vocabulary of the model under `init`, and the job has none";
    require(!job.trim_vocabulary || job.init.is_some(), rule).under("trim_vocabulary")?;
    job.augment.iter().try_for_each(augment).under("augment")?;
    job.vocabulary.iter().try_for_each(|it| vocabulary(it, job)).under("vocabulary")?;
    job.model.iter().try_for_each(|it| model(it, job)).under("model")?;
    optimizer(&job.optimizer).under("optimizer")?;
    stages(job).under("stages")?;
    sweep::check(job).under("sweep")?;
    if let Some(evaluate) = &job.evaluate {
        stage::evaluate(evaluate, job).under("evaluate")?;
    }
    resources(&job.resources).under("resources")?;
    checkpoint(&job.checkpoint).under("checkpoint")
}

fn require(holds: bool, message: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Problem::new(message)) }
}

fn within<T: PartialOrd + Display>(value: T, range: RangeInclusive<T>) -> Checked {
    let (least, most) = (range.start(), range.end());
    require(range.contains(&value), format!("must be from {least} to {most}, not {value}"))
}

fn fraction<T: Into<f64> + Copy + Display>(value: T) -> Checked {
    require((0.0..1.0).contains(&value.into()), format!("must be from 0 to under 1, not {value}"))
}

fn positive(value: f64) -> Checked {
    require(value > 0.0 && value.is_finite(), format!("must be above 0, not {value}"))
}

fn label(text: &str) -> Checked {
    require(!text.contains(char::is_control), "must be one line of plain text")?;
    let length = text.trim().chars().count();
    require(
        (1..=MAX_LABEL_CHARS).contains(&length),
        format!("takes 1 to {MAX_LABEL_CHARS} characters"),
    )
}

/// These names end up in file names and in `--set` keys.
fn identifier(name: &str) -> Checked {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
        && name.chars().count() <= MAX_NAME_CHARS;
    let rule = format!("up to {MAX_NAME_CHARS} letters and digits, with - or _ between them");
    require(is_plain, format!("{name:?} is not a name; use {rule}"))
}

fn augment(augment: &Augment) -> Checked {
    within(augment.spans, 0.0..=1.0).under("spans")?;
    within(augment.glossary, 0.0..=1.0).under("glossary")?;
    within(augment.noise, 0.0..=1.0).under("noise")
}

/// Checks the path of a saved model.
fn folder(path: &Path) -> Checked {
    if let Some(name) = hub_name(path) {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./@".contains(c);
        let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(is_allowed)
            && !name.contains("..");
        return require(is_name, format!("{path:?} is not a name such as hf:google-t5/t5-small"));
    }
    let is_whole = path.is_absolute() || path.to_string_lossy().starts_with("s3://");
    let problem = format!("{path:?} is not a folder's full path, nor starts with s3://");
    require(is_whole || job_id(path).is_some(), problem)
}

fn languages(Languages { source, target }: &Languages) -> Checked {
    identifier(source).under("source")?;
    identifier(target).under("target")?;
    require(source != target, format!("`{target}` is the source language too")).under("target")
}

fn data(job: &Job) -> Checked {
    require(job.data.len() <= MAX_CORPORA, format!("a job has at most {MAX_CORPORA} corpora"))?;
    for (name, sources) in &job.data {
        identifier(name).under(name)?;
        require(!sources.is_empty(), "a corpus needs at least one source").under(name)?;
        for (index, each) in sources.iter().enumerate() {
            let checked = source::check(each, &job.languages);
            checked.and_then(|()| derived::check(each, name, job)).under(index).under(name)?;
        }
    }
    Ok(())
}

/// A list of the names under `data`.
fn corpora(names: &[String], job: &Job) -> Checked {
    require(!names.is_empty(), "name at least one corpus")?;
    for (index, name) in names.iter().enumerate() {
        corpus(name, job)?;
        require(!names[..index].contains(name), format!("`{name}` is named twice"))?;
    }
    Ok(())
}

fn corpus(name: &str, job: &Job) -> Checked {
    if job.data.contains_key(name) {
        return Ok(());
    }
    let remedy = suggest(name, job.data.keys());
    Err(Problem::new(format!("no corpus `{name}` under `data`; {remedy}")))
}

fn vocabulary(vocabulary: &Vocabulary, job: &Job) -> Checked {
    within(vocabulary.size, MIN_VOCABULARY..=1 << 20).under("size")?;
    if !vocabulary.data.is_empty() {
        return corpora(&vocabulary.data, job).under("data");
    }
    let has_data = job.init.is_none() || job.active_stages().next().is_some();
    require(has_data, "`init` supplies the vocabulary; leave this key out")
}

fn model(model: &Model, job: &Job) -> Checked {
    let Model { width, ffn, heads, layers, .. } = *model;
    within(width, 2..=16_384).under("width")?;
    within(ffn, 1..=65_536).under("ffn")?;
    within(heads, 1..=256).under("heads")?;
    within(layers, 1..=128).under("layers")?;
    within(model.decoder_layers, 1..=128).under("decoder_layers")?;
    within(model.norm_epsilon, 1e-12..=1e-2).under("norm_epsilon")?;
    fraction(model.dropout).under("dropout")?;
    fraction(model.attention_dropout).under("attention_dropout")?;
    fraction(model.relu_dropout).under("relu_dropout")?;
    require(width % 2 == 0, format!("must be even, not {width}")).under("width")?;
    require(width % heads == 0, format!("{heads} heads do not divide a width of {width}"))?;
    if job.kernels == Kernels::Candle {
        return Ok(());
    }
    let head_size = width / heads;
    let refusal =
        |what, rule, value| format!("fused kernels need {what} to be {rule}, not {value}");
    require(ffn % 8 == 0, refusal("it", "a multiple of 8", ffn)).under("ffn")?;
    require(head_size % 8 == 0, refusal("width / heads", "a multiple of 8", head_size))?;
    require(
        job.required_device() != Some(DeviceKind::Cuda) || CUDA_HEAD_SIZES.contains(&head_size),
        refusal("width / heads", "16, 32, 64 or 128 on CUDA", head_size),
    )
}

fn optimizer(optimizer: &Optimizer) -> Checked {
    optimizer.learning_rate.map_or(Ok(()), positive).under("learning_rate")?;
    within(optimizer.warmup, 0..=stage::MAX_STEPS).under("warmup")?;
    let is_free = optimizer.learning_rate.is_some() && optimizer.schedule != Schedule::InverseSqrt;
    let rule = "can be 0 only with a `learning_rate`, and a schedule other than inverse-sqrt";
    require(is_free || optimizer.warmup > 0, rule).under("warmup")?;
    if let Schedule::Plateau { plateau } = optimizer.schedule {
        let factor = positive(plateau.factor).and(fraction(plateau.factor)).under("factor");
        let patience = within(plateau.patience, 1..=stage::MAX_STEPS).under("patience");
        factor.and(patience).under("plateau").under("schedule")?;
    }
    optimizer.betas.into_iter().try_for_each(fraction).under("betas")?;
    optimizer.clip.map_or(Ok(()), positive).under("clip")
}

fn stages(job: &Job) -> Checked {
    require(job.stages.len() <= MAX_STAGES, format!("a job has at most {MAX_STAGES} stages"))?;
    let only_evaluates = job.init.is_some() && job.evaluate.is_some();
    let rule = "a job needs a stage that is not skipped, or else `init` and `evaluate`";
    require(only_evaluates || job.active_stages().next().is_some(), rule)?;
    for (index, each) in job.stages.iter().enumerate() {
        let name = &each.name;
        let repeated = job.stages[..index].iter().any(|earlier| earlier.name == *name);
        require(!repeated, format!("two stages are named `{name}`")).under(index)?;
        stage::check(each, job).under(name)?;
    }
    job.optimizers().try_for_each(|(stage, optimizer)| {
        let is_blind =
            matches!(optimizer.schedule, Schedule::Plateau { .. }) && stage.validate.is_none();
        let remedy = "give the stage `validate`, or an `optimizer` with another schedule";
        require(!is_blind, format!("the plateau schedule follows validation; {remedy}"))
            .under(&stage.name)
    })
}

fn resources(resources: &Resources) -> Checked {
    within(resources.min, 1..=MAX_SHARDS).under("min")?;
    resources.max.map_or(Ok(()), |max| within(max, resources.min..=MAX_SHARDS)).under("max")
}

fn checkpoint(checkpoint: &Checkpoint) -> Checked {
    let never = match checkpoint.every {
        Interval::Steps(steps) => steps == 0,
        Interval::Time(time) => time.is_zero(),
    };
    require(!never, "must be above 0").under("every")?;
    within(checkpoint.keep, 1..=1000).under("keep")
}
