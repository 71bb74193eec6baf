//! A stage's steps, each a pure function of the task and its number.

use std::ops::Range;
use std::path::PathBuf;

use mmt_corpus::{Batch, Corpus, Sampler, Sampling, Totals};
use mmt_model::peer::{Shard, TranslationLoss};
use mmt_model::{
    Architecture, Config, Discrimination, Heads, Model, Task, Translation, Vocabulary,
};
use mmt_ops::{Meter, Tape, Term};
use mmt_spec::{Length, Objective, Role, TrainTask, files};
use mmt_tokenizer::Tokenizer;
use sha2::{Digest, Sha256};

use crate::inputs::{input, model_dir, open_corpora};
use crate::schedule::ramp_factor;
use crate::{Error, Inputs, Result};

pub(crate) struct Recipe<'a> {
    pub task: &'a TrainTask,
    pub model: Model,
    pub tokenizer: Tokenizer,
    pub tokenizer_file: PathBuf,
    /// How many steps the stage has, which is N in Eq. 14.
    pub steps: u64,
    /// Each loss has its own sampler.
    pub samplers: Vec<Sampler>,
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
        let vocabulary = Vocabulary {
            size: tokenizer.size(),
            sha256: tokenizer.digest().into(),
            special_tokens: tokenizer.special_tokens(),
        };
        let (languages, architecture) = (task.languages.clone(), architecture(task, inputs)?);
        let config = Config::new(languages, architecture, vocabulary, task.context, heads(task)?);
        let model = Model::new(config);
        let mut samplers = Vec::new();
        for loss in &task.losses {
            let corpora = open_corpora(inputs, Role::Corpus, &loss.data, &tokenizer)?;
            samplers.push(Sampler::new(&Sampling::new(task, loss), &corpora)?);
        }
        let steps = match task.length {
            Length::Steps(steps) => steps,
            Length::Epochs(epochs) => epochs * samplers[0].steps_per_epoch(),
        };
        Ok(Self { task, model, tokenizer, tokenizer_file, steps, samplers })
    }

    /// The corpora of the stage's validation.
    pub fn held_out(&self, inputs: &Inputs) -> Result<Vec<Corpus>> {
        let names = self.task.validate.as_ref().map_or(&[][..], |how| &how.data);
        open_corpora(inputs, Role::HeldOut, names, &self.tokenizer)
    }

    /// Whether the stage's losses reach the parameter of that name.
    pub fn trains(&self, parameter: &str) -> bool {
        let translates = self.task.losses.iter().any(|loss| head_task(loss.objective).is_none());
        translates || !(parameter.starts_with("decoder.") || parameter.starts_with("output."))
    }

    pub fn step(&self, number: u64, shards: Range<usize>) -> Step {
        let loss_weights = self.loss_weights(number);
        let tapes = |shard| self.tapes(number, shard, &self.samples(number, shard, &loss_weights));
        Step { number, shards: shards.map(tapes).collect(), loss_weights }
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
        if !samples.discriminations.is_empty() {
            let mut tape = blank(tapes.len());
            self.model.discrimination_loss(&mut tape, &samples.discriminations);
            tapes.push(tape);
        }
        for TranslationLoss { samples, smoothing, term } in &samples.translations {
            let mut tape = blank(tapes.len());
            self.model.translation_loss(&mut tape, samples, *smoothing, *term);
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

/// A stage has the architecture of the model that it starts from. A job sets only the shape.
fn architecture(task: &TrainTask, inputs: &Inputs) -> Result<Architecture> {
    if let Some(shape) = task.model.clone().filter(|_| !inputs.contains_key(&Role::Model)) {
        return Ok(shape.into());
    }
    // A benchmark of a later stage has no stage before it, but has the model of `init`.
    let origin = if inputs.contains_key(&Role::Model) { Role::Model } else { Role::Vocabulary };
    let inherited = Config::read(&model_dir(inputs, origin)?)?.architecture();
    Ok(match &task.model {
        Some(shape) => inherited.with_shape(shape.clone()),
        None => inherited,
    })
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
