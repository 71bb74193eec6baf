//! Training only a part of a model: frozen parameters, and LoRA's adapters.

use mmt_spec::{Frozen, Lora};

use crate::Model;
use crate::params::Kind;

impl Model {
    /// The model that a stage trains, with the `frozen` parts left as they are.
    ///
    /// With `lora`, the whole sentence-level model is frozen, and each matrix in the layers of its
    /// other parts gets an adapter. The adapters lie at the end of the layout, which thus starts
    /// with the plain model's. What reads the context, and the heads, are always trained whole.
    pub fn tuned(&self, frozen: &[Frozen], lora: Option<Lora>) -> Self {
        let plain = self.plain();
        let mut tuned = plain.clone();
        for (name, param, kind) in plain.params.iter() {
            let Some(part) = part_of(name) else { continue };
            let is_adaptable = kind == Kind::Weight && part != Frozen::Embeddings;
            match (frozen.contains(&part), lora) {
                (false, None) => {}
                (false, Some(lora)) if is_adaptable => tuned.params.adapt(name, param, lora),
                _ => tuned.params.freeze(param),
            }
        }
        tuned
    }

    /// The same model with nothing frozen and no adapters.
    pub fn plain(&self) -> Self {
        Self::new(self.config().clone())
    }

    /// Adds what each adapter has learnt to its matrix, and leaves the adapter adding nothing. The
    /// start of `weights` is then a buffer for the [`Self::plain`] model.
    pub fn merge_adapters(&self, weights: &mut [f32]) {
        if !self.layout().adapters().is_empty() {
            weights.copy_from_slice(&self.layout().merged(weights));
        }
    }
}

/// The part of the sentence-level model that a parameter belongs to, if any.
fn part_of(parameter: &str) -> Option<Frozen> {
    let parts: Vec<_> = parameter.split('.').collect();
    match parts[..] {
        [_, _, "context" | "gate", ..] => None,
        ["embedding", "words", ..] | ["output", ..] => Some(Frozen::Embeddings),
        ["encoder", ..] => Some(Frozen::Encoder),
        ["decoder", ..] => Some(Frozen::Decoder),
        _ => None,
    }
}
