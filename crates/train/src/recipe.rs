//! A stage's steps, each a pure function of the task and its number.

mod model;

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use mmt_corpus::{Batch, Corpus, Sampler, Sampling, Totals};
use mmt_model::peer::{Shard, TranslationLoss};
use mmt_model::{Discrimination, Model, Task, Translation};
use mmt_ops::{Meter, Param, Tape, Term};
use mmt_spec::{Length, Objective, Role, ShardSum, TrainTask, files};
use mmt_tokenizer::Tokenizer;
use sha2::{Digest, Sha256};

use crate::inputs::{input, model_for, open_corpora};
use crate::schedule::ramp_factor;
use crate::{Error, Inputs, Result};

pub(crate) struct Recipe<'a> {
    pub task: &'a TrainTask,
    /// It knows which parameters are frozen, and has LoRA's adapters after its own.
    pub model: Model,
    pub tokenizer: Tokenizer,
    pub tokenizer_file: PathBuf,
    /// How many steps the stage has, which is N in Eq. 14.
    pub steps: u64,
    /// Each loss has its own sampler.
    pub samplers: Vec<Sampler>,
    /// The model that records each loss. It has the stage's dropout, and the prompts of the
    /// direction that the loss's corpora are in.
    recorders: Vec<Model>,
}

/// One rank's part of an update.
pub(crate) struct Step {
    /// It counts from 1 in each stage.
    pub number: u64,
    pub shards: Vec<Vec<Tape>>,
    /// Each loss has an entry, whose index is also that of its meter.
    pub loss_weights: Vec<LossWeight>,
}

/// How much one loss counts in one update.
#[derive(Clone, Copy)]
pub(crate) struct LossWeight {
    /// The loss's weight, multiplied by its ramp.
    pub weight: f64,
    pub totals: Totals,
}

impl<'a> Recipe<'a> {
    pub fn new(task: &'a TrainTask, inputs: &Inputs) -> Result<Self> {
        let tokenizer_file = input(inputs, Role::Vocabulary)?.join(files::TOKENIZER);
        let tokenizer = Tokenizer::load(&tokenizer_file)?;
        let model = model::of_stage(task, inputs, &tokenizer)?;
        let training = model::in_training(&model, task);
        let (mut samplers, mut recorders) = (Vec::new(), Vec::new());
        for loss in &task.losses {
            let corpora = open_corpora(inputs, Role::Corpus, &loss.data, &tokenizer)?;
            let model = model_for(&training, &corpora[0])?;
            let most = [model.config().max_utterance_tokens(), model.config().max_target_tokens()];
            samplers.push(Sampler::within(&Sampling::new(task, loss), &corpora, most)?);
            recorders.push(model);
        }
        let steps = match task.length {
            Length::Steps(steps) => steps,
            Length::Epochs(epochs) => epochs * samplers[0].steps_per_epoch(),
        };
        let recipe = Self { task, model, tokenizer, tokenizer_file, steps, samplers, recorders };
        if recipe.trained_count() == 0 {
            let stage = &task.stage;
            let problem = format!("stage {stage} has nothing left to train; `freeze` fewer parts");
            return Err(Error::Invalid(problem));
        }
        Ok(recipe)
    }

    /// The corpora of the stage's validation.
    pub fn held_out(&self, inputs: &Inputs) -> Result<Vec<Corpus>> {
        let names = self.task.validate.as_ref().map_or(&[][..], |how| &how.data);
        open_corpora(inputs, Role::HeldOut, names, &self.tokenizer)
    }

    /// Whether the stage's losses reach a parameter, and it is not frozen.
    pub fn trains(&self, name: &str, param: Param) -> bool {
        let translates = self.task.losses.iter().any(|loss| head_task(loss.objective).is_none());
        let is_decoders = name.starts_with("decoder.") || name.starts_with("output.");
        (translates || !is_decoders) && !self.model.layout().is_frozen(param)
    }

    /// How many weights the stage trains, counting those of adapters.
    pub fn trained_count(&self) -> usize {
        let trained =
            self.model.layout().params().filter(|&(name, param)| self.trains(name, param));
        trained.map(|(_, param)| param.range().len()).sum()
    }

    /// Whether some weights are frozen, as LoRA's are too.
    pub fn freezes(&self) -> bool {
        !self.task.freeze.is_empty() || self.task.lora.is_some()
    }

    /// The weights as the saved model will have them, though still in the stage's layout.
    pub fn merged<'w>(&self, weights: &'w [f32]) -> Cow<'w, [f32]> {
        let mut weights = Cow::from(weights);
        if self.task.lora.is_some() {
            self.model.merge_adapters(weights.to_mut());
        }
        weights
    }

    pub fn step(&self, number: u64, shards: Range<usize>) -> Step {
        let loss_weights = self.loss_weights(number);
        let tapes = |shard| self.tapes(number, shard, &self.samples(number, shard, &loss_weights));
        let shards = match self.task.sum {
            ShardSum::Tree => shards.map(tapes).collect(),
            // An engine adds all tapes of one shard in one buffer.
            ShardSum::Running => vec![shards.flat_map(tapes).collect()],
        };
        Step { number, shards, loss_weights }
    }

    pub fn loss_weights(&self, step: u64) -> Vec<LossWeight> {
        (self.task.losses.iter().zip(&self.samplers))
            .map(|(loss, sampler)| LossWeight {
                weight: loss.weight * ramp_factor(loss.ramp, step, self.steps),
                totals: sampler.totals(step),
            })
            .collect()
    }

    /// Every item's share is of the whole update, so that the sum over the shards is the mean.
    pub fn samples(&self, step: u64, shard: usize, loss_weights: &[LossWeight]) -> Shard<'_> {
        let mut samples = Shard::default();
        for (index, (loss, LossWeight { weight, totals })) in
            self.task.losses.iter().zip(loss_weights).enumerate()
        {
            let term = |items: u64| Term {
                share: (1.0 / items as f64) as f32,
                weight: *weight as f32,
                meter: Meter(index),
            };
            match self.samplers[index].batch(step, shard) {
                Batch::Translation(batch) if batch.is_empty() => {}
                Batch::Translation(batch) => samples.translations.push(TranslationLoss {
                    samples: (batch.iter())
                        .map(|sample| Translation {
                            row: sample.row.clone(),
                            target: sample.target,
                        })
                        .collect(),
                    smoothing: self.task.label_smoothing,
                    term: term(totals.target_tokens),
                }),
                Batch::Discrimination(batch) => {
                    let task = head_task(loss.objective).expect("the loss is a discrimination");
                    samples.discriminations.extend(batch.iter().map(|sample| {
                        discrimination(sample, task, term(totals.samples[sample.side.index()]))
                    }));
                }
            }
        }
        samples
    }

    /// Translation comes last: only its backward pass finishes the end of the gradients, which
    /// can then be summed over the ranks while the rest is computed.
    fn tapes(&self, step: u64, shard: usize, samples: &Shard) -> Vec<Tape> {
        let mut tapes = Vec::new();
        let blank = |place: usize| Tape::with_dropout(self.dropout_seed(step, shard, place));
        if let Some(Discrimination { term, .. }) = samples.discriminations.first() {
            let mut tape = blank(tapes.len());
            self.recorders[term.meter.0].discrimination_loss(&mut tape, &samples.discriminations);
            tapes.push(tape);
        }
        for TranslationLoss { samples, smoothing, term } in &samples.translations {
            let mut tape = blank(tapes.len());
            self.recorders[term.meter.0].translation_loss(&mut tape, samples, *smoothing, *term);
            tapes.push(tape);
        }
        tapes
    }

    fn dropout_seed(&self, step: u64, shard: usize, tape: usize) -> u64 {
        let numbers = [self.task.seed, step, shard as u64, tape as u64].map(u64::to_le_bytes);
        let digest = Sha256::digest([numbers.as_flattened(), self.task.stage.as_bytes()].concat());
        u64::from_le_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
    }

    pub fn diverged(&self, step: u64, symptom: String) -> Error {
        Error::Diverged { stage: self.task.stage.clone(), step, symptom }
    }
}

/// The task of the head that an objective trains. Translation has no head.
pub(crate) fn head_task(objective: Objective) -> Option<Task> {
    match objective {
        Objective::Translate { .. } => None,
        Objective::Utterance { .. } => Some(Task::Utterance),
        Objective::Speaker { .. } => Some(Task::Speaker),
    }
}

pub(crate) fn discrimination<'a>(
    sample: &mmt_corpus::Discrimination<'a>,
    task: Task,
    term: Term,
) -> Discrimination<'a> {
    Discrimination { row: sample.row.clone(), task, label: sample.positive, term }
}
