//! Hands samples to the PyTorch models that check this one, or are timed beside it.

use std::fs;
use std::path::Path;

use mmt_ops::{Engine, Tape, Term};
use serde::Serialize;

use crate::heads::serialize_term;
use crate::{Discrimination, Error, Model, Result, Translation};

const FORMAT_VERSION: u32 = 1;

/// What one shard of a step trains on.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Shard<'a> {
    pub translations: Vec<TranslationLoss<'a>>,
    /// These are the samples of all the other losses.
    pub discriminations: Vec<Discrimination<'a>>,
}

/// The arguments of [`crate::Model::translation_loss`].
#[derive(Clone, Debug, Serialize)]
pub struct TranslationLoss<'a> {
    pub samples: Vec<Translation<'a>>,
    pub smoothing: f32,
    #[serde(serialize_with = "serialize_term")]
    pub term: Term,
}

#[derive(Serialize)]
struct Batches<'a> {
    steps: &'a [Vec<Shard<'a>>],
}

/// Writes each step's shards as `batches.json` in `dir`, the folder of a saved model.
pub fn write_batches(dir: &Path, steps: &[Vec<Shard>]) -> Result<()> {
    let path = dir.join("batches.json");
    let json = serde_json::to_vec(&mmt_versioned::stamp(FORMAT_VERSION, Batches { steps }));
    fs::write(&path, json.expect("samples are plain data")).map_err(|cause| Error::io(&path, cause))
}

/// Gives the softmax's logits after `<bos>` and any prompt, and then after each token of the sample's target.
pub fn logits(
    model: &Model,
    engine: &mut dyn Engine,
    sample: Translation,
) -> mmt_ops::Result<Vec<f32>> {
    let mut tape = Tape::without_dropout();
    let states = model.target_states(&mut tape, &[sample]);
    let logits = tape.linear(states, model.output);
    tape.export(logits);
    Ok(engine.infer(&tape)?.exports.remove(0))
}
