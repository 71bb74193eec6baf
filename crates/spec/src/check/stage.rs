//! Checks of a stage, its losses, and how models are scored.

use super::derived::{self, may_hold};
use super::source::{may_hold_chats, may_hold_speakers, may_hold_translations};
use super::{
    Checked, MAX_SHARDS, corpora, fraction, identifier, optimizer, positive, require, within,
};
use crate::problem::Under;
use crate::{
    ContextEncoder, Evaluate, Frozen, Job, Loss, LossTask, MAX_CONTEXT_TURNS, Problem, Stage,
    Validate,
};

pub(super) const MAX_STEPS: u64 = 1_000_000_000;
const MAX_LOSSES: usize = 32;
const MAX_LORA_RANK: usize = 512;
const MAX_AVERAGED: usize = 32;
const MAX_BATCH_TOKENS: usize = 1 << 20;
pub(super) const MAX_BEAM: usize = 64;

pub(super) fn check(stage: &Stage, job: &Job) -> Checked {
    identifier(&stage.name).under("name")?;
    let is_taken = ["init", "vocabulary", "evaluate"].contains(&stage.name.as_str());
    require(!is_taken, "another task has this name; choose a different one").under("name")?;
    match (stage.steps, stage.epochs) {
        (Some(steps), None) => within(steps, 1..=MAX_STEPS).under("steps"),
        (None, Some(epochs)) => within(epochs, 1..=1_000_000).under("epochs"),
        (None, None) => Err(Problem::new("give the stage's length as `steps` or `epochs`")),
        (Some(_), Some(_)) => {
            Err(Problem::new("it has both `steps` and `epochs`; set one of them to null"))
        }
    }?;
    within(stage.batch.tokens, 1..=MAX_BATCH_TOKENS).under("tokens").under("batch")?;
    within(stage.batch.shards, 1..=MAX_SHARDS).under("shards").under("batch")?;
    if let Some(context) = stage.context {
        within(context.turns, 1..=MAX_CONTEXT_TURNS).under("turns").under("context")?;
        context.dropout.map_or(Ok(()), fraction).under("dropout").under("context")?;
    }
    losses(stage, job).under("losses")?;
    fraction(stage.label_smoothing).under("label_smoothing")?;
    stage.dropout.map_or(Ok(()), fraction).under("dropout")?;
    finetuning(stage, job)?;
    let own = stage.optimizer.as_ref().map(|own| own.over(&job.optimizer));
    own.iter().try_for_each(optimizer).under("optimizer")?;
    stage.validate.iter().try_for_each(|settings| validate(settings, job)).under("validate")?;
    stage.evaluate.iter().try_for_each(|settings| evaluate(settings, job)).under("evaluate")
}

/// Checks the keys that keep weights as they are, which makes sense only for trained weights.
fn finetuning(stage: &Stage, job: &Job) -> Checked {
    let is_first = job.active_stages().next().is_some_and(|first| first.name == stage.name);
    let is_trained = job.init.is_some() || !is_first;
    let rule = "this stage starts from random weights; give the job an `init` or an earlier stage";
    require(is_trained || stage.freeze.is_empty(), rule).under("freeze")?;
    let parts = [Frozen::Embeddings, Frozen::Encoder, Frozen::Decoder];
    let is_all = parts.iter().all(|part| stage.freeze.contains(part));
    let adds_weights = stage.context.is_some_and(|context| !context.reads_targets());
    require(!is_all || adds_weights, "this leaves nothing to train").under("freeze")?;
    let Some(lora) = stage.lora else { return Ok(()) };
    require(is_trained, rule).under("lora")?;
    within(lora.rank, 1..=MAX_LORA_RANK).under("rank").under("lora")?;
    positive(lora.alpha.into()).under("alpha").under("lora")
}

fn losses(stage: &Stage, job: &Job) -> Checked {
    // With both directions, a loss may have a twin.
    let most = if job.both_directions { MAX_LOSSES / 2 } else { MAX_LOSSES };
    require(stage.losses.len() <= most, format!("a stage has at most {most} losses"))?;
    for (name, each) in &stage.losses {
        identifier(name).and_then(|()| loss(each, job)).under(name)?;
    }
    if stage.skip {
        return Ok(());
    }
    require(stage.active_losses().next().is_some(), "a stage needs a loss with a weight above 0")?;
    stage.active_losses().try_for_each(|(name, loss)| {
        can_train(loss, stage, job).and_then(|()| shares_head(loss, stage)).under(name)
    })
}

/// A model has one head for each discrimination task.
fn shares_head(loss: &Loss, stage: &Stage) -> Checked {
    let mut peers = stage.active_losses().filter(|(_, peer)| peer.task == loss.task);
    peers.try_for_each(|(name, peer)| {
        let message = format!("it shares its head with `{name}`; give both the same `head`");
        require(peer.head.unwrap_or_default() == loss.head.unwrap_or_default(), message)
    })
}

fn loss(loss: &Loss, job: &Job) -> Checked {
    corpora(&loss.data, job).under("data")?;
    within(loss.weight, 0.0..=1e6).under("weight")?;
    loss.tokens.map_or(Ok(()), |tokens| within(tokens, 1..=MAX_BATCH_TOKENS)).under("tokens")?;
    if loss.task == LossTask::Translate {
        let rule = "only `utterance` and `speaker` losses take this key";
        require(loss.sides.is_none(), rule).under("sides")?;
        require(loss.head.is_none(), rule).under("head")
    } else {
        require(loss.turns.is_none(), "only a `translate` loss takes this key").under("turns")
    }
}

/// Whether the stage and the corpora can give the loss its samples.
fn can_train(loss: &Loss, stage: &Stage, job: &Job) -> Checked {
    if loss.task == LossTask::Translate {
        return translated(&loss.data, job).under("data");
    }
    let remedy = "give the stage `context: {encoder: flat, turns: 3}`";
    let is_flat = stage.context.is_some_and(|context| context.encoder == ContextEncoder::Flat);
    require(is_flat, format!("this loss reads earlier turns with the flat encoder; {remedy}"))?;
    loss.data.iter().try_for_each(|name| {
        let message = format!("`{name}` is sentence pairs, with no earlier turns or speakers");
        require(may_hold(may_hold_chats, name, job), message).under("data")?;
        let has_enough = loss.task != LossTask::Speaker || may_hold(may_hold_speakers, name, job);
        require(has_enough, format!("`{name}` names no speakers, and this needs them"))
            .under("data")
    })
}

pub(super) fn translated(names: &[String], job: &Job) -> Checked {
    corpora(names, job)?;
    names.iter().try_for_each(|name| {
        let message = format!("`{name}` is monolingual, and this needs translations");
        require(job.data[name].iter().any(may_hold_translations), message)
    })
}

fn validate(validate: &Validate, job: &Job) -> Checked {
    translated(&validate.data, job).under("data")?;
    within(validate.every, 1..=MAX_STEPS).under("every")?;
    within(validate.beam, 1..=MAX_BEAM).under("beam")?;
    validate.average.map_or(Ok(()), |count| within(count, 1..=MAX_AVERAGED)).under("average")?;
    validate.stop_after.map_or(Ok(()), |count| within(count, 1..=MAX_STEPS)).under("stop_after")
}

pub(super) fn evaluate(evaluate: &Evaluate, job: &Job) -> Checked {
    corpora(&evaluate.data, job).under("data")?;
    evaluate.reverse_model.iter().try_for_each(derived::model).under("reverse_model")?;
    within(evaluate.beam, 1..=MAX_BEAM).under("beam")?;
    within(evaluate.length_penalty, 0.0..=10.0).under("length_penalty")
}
