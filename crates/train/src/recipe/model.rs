//! The model that a stage trains.

use mmt_dialogue::Side;
use mmt_model::{Config, Heads, Model, Vocabulary};
use mmt_spec::{Objective, Role, TrainTask};
use mmt_tokenizer::Tokenizer;

use crate::inputs::model_dir;
use crate::{Error, Inputs, Result};

/// A stage has the architecture and the prompts of the model that it starts from. A job sets only
/// the shape.
pub(super) fn of_stage(task: &TrainTask, inputs: &Inputs, tokenizer: &Tokenizer) -> Result<Model> {
    let vocabulary = Vocabulary {
        size: tokenizer.size(),
        sha256: tokenizer.digest().into(),
        special_tokens: tokenizer.special_tokens(),
    };
    let heads = heads(task)?;
    let new = |architecture| {
        Config::new(task.languages.clone(), architecture, vocabulary, task.context, heads)
    };
    let follows = inputs.contains_key(&Role::Model);
    let config = match task.model.clone() {
        Some(shape) if !follows => new(shape.into()),
        shape => {
            // A benchmark of a later stage has no stage before it, but has the model of `init`.
            let origin = if follows { Role::Model } else { Role::Vocabulary };
            let earlier = Config::read(&model_dir(inputs, origin)?)?;
            let architecture = match shape {
                Some(shape) => earlier.architecture().with_shape(shape),
                None => earlier.architecture(),
            };
            new(architecture).continuing(&earlier)
        }
    };
    let config = (config.with_both_directions(task.both_directions))
        .with_formality_tags(|words| tokenizer.encode(words, Side::Source))?;
    Ok(Model::new(config).tuned(&task.freeze, task.lora))
}

/// The stage's `model` with the stage's own dropout, if it has one. That is never saved.
pub(super) fn in_training(model: &Model, task: &TrainTask) -> Model {
    let Some(rate) = task.dropout else { return model.clone() };
    let mut config = model.config().clone();
    let shape = &mut config.architecture.shape;
    (shape.dropout, shape.attention_dropout, shape.relu_dropout) = (rate, rate, rate);
    Model::new(config).tuned(&task.freeze, task.lora)
}

/// All losses of one task share its head.
fn heads(task: &TrainTask) -> Result<Heads> {
    let mut heads = Heads::default();
    for loss in &task.losses {
        let (shared, head) = match loss.objective {
            Objective::Translate { .. } => continue,
            Objective::Utterance { head, .. } => (&mut heads.utterance, head),
            Objective::Speaker { head, .. } => (&mut heads.speaker, head),
        };
        if *shared.get_or_insert(head) != head {
            return Err(Error::Invalid(format!(
                "loss {} of stage {} shares its head with the other losses of its task; \
                 give them all the same `head`",
                loss.name, task.stage
            )));
        }
    }
    Ok(heads)
}
