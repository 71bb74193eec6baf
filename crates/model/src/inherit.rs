//! Starts a model's weights from those of another model.

use std::collections::HashMap;

use mmt_ops::Param;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{ContextMixing, Model};

/// These parameters have an entry for each token.
pub const BY_TOKEN: [&str; 3] = ["embedding.words.weight", "output.weight", "output.bias"];
/// A new token's entry is mixed from those of so many others.
const DONORS: usize = 16;

impl Model {
    /// Copies into `flat` each parameter that `earlier` has under the same name and shape, and
    /// gives their names. The buffers may hold weights or Adam's moments.
    pub fn inherit(&self, flat: &mut [f32], earlier: &Self, earlier_flat: &[f32]) -> Vec<&str> {
        self.copy_from(flat, earlier, earlier_flat, |name| Some(name.to_owned()))
    }

    /// Does what [`Self::inherit`] does, for weights. Where context is [`ContextMixing::Added`] to
    /// a model, the new layers also start from the pretrained ones that they resemble.
    pub fn inherit_weights(&self, flat: &mut [f32], earlier: &Self, weights: &[f32]) -> Vec<&str> {
        if self.config().architecture.context_mixing == ContextMixing::Added {
            self.copy_from(flat, earlier, weights, pretrained_twin);
        }
        self.inherit(flat, earlier, weights)
    }

    /// Gives this model the `weights` of an `earlier` one that differs only in its vocabulary.
    /// `old_ids` has each token's id there, or `None` for a token that is new.
    pub fn with_tokens_of(
        &self,
        earlier: &Self,
        weights: &[f32],
        old_ids: &[Option<u32>],
    ) -> Vec<f32> {
        assert_eq!(old_ids.len(), self.config().vocabulary_size);
        let mut flat = vec![0.0; self.layout().size()];
        self.inherit(&mut flat, earlier, weights);
        let old_params: HashMap<_, _> = earlier.layout().params().collect();
        for (name, param) in self.layout().params().filter(|(name, _)| BY_TOKEN.contains(name)) {
            let size = param.range().len() / old_ids.len();
            let old: Vec<_> = weights[old_params[name].range()].chunks_exact(size).collect();
            let unknown = earlier.config().special_tokens.unk.map(|id| old[id as usize]);
            let entries = flat[param.range()].chunks_exact_mut(size);
            for ((entry, old_id), id) in entries.zip(old_ids).zip(0..) {
                match old_id {
                    Some(old_id) => entry.copy_from_slice(old[*old_id as usize]),
                    None => invent(entry, id, &old[..earlier.config().output_size()], unknown),
                }
            }
        }
        flat
    }

    /// Fills each parameter from the one of the same shape that `source` names.
    fn copy_from(
        &self,
        flat: &mut [f32],
        earlier: &Self,
        earlier_flat: &[f32],
        source: impl Fn(&str) -> Option<String>,
    ) -> Vec<&str> {
        let old_params: HashMap<_, _> = earlier.layout().params().collect();
        let mut filled = Vec::new();
        for (name, param) in self.layout().params() {
            let fits = |old: &Param| (old.rows, old.columns) == (param.rows, param.columns);
            let old = source(name).and_then(|old| old_params.get(old.as_str()).copied());
            if let Some(old) = old.filter(fits) {
                flat[param.range()].copy_from_slice(&earlier_flat[old.range()]);
                filled.push(name);
            }
        }
        filled
    }
}

/// Names the pretrained parameter that a new one for context starts from.
///
/// A published model's states may be a thousand times larger than a fresh layer's. Through a copy
/// of a pretrained output projection, an attention to the history soon writes at the right scale.
fn pretrained_twin(parameter: &str) -> Option<String> {
    let parts: Vec<_> = parameter.split('.').collect();
    match parts[..] {
        // The last norm stays fresh, so that the history's states have a size of one.
        ["context_encoder", "norm", _] => None,
        ["context_encoder", ..] => Some(parameter.replacen("context_", "", 1)),
        ["encoder", _, "context", "output", _] => Some(parameter.replace("context", "attention")),
        ["decoder", _, "context", "output", _] => {
            Some(parameter.replace("context", "cross_attention"))
        }
        _ => None,
    }
}

/// Makes the entry of the new token `id`. It lies between an average token and the `unknown` one,
/// which stood for its character so far.
///
/// Fine-tuning hardly moves a large embedding, so new tokens must differ from the start. They
/// differ as `known` tokens do: noise in any other direction could give them the highest logit.
fn invent(entry: &mut [f32], id: u64, known: &[&[f32]], unknown: Option<&[f32]>) {
    let mut random = ChaCha8Rng::seed_from_u64(id);
    let unknown_share = if unknown.is_some() { 0.5 } else { 0.0 };
    let mean = (1.0 - unknown_share) / DONORS as f32;
    let spread = 0.5 / (DONORS as f32).sqrt();
    let donors = [mean + spread, mean - spread].repeat(DONORS / 2).into_iter();
    let donors = donors.map(|share| (known[random.random_range(0..known.len())], share));
    entry.fill(0.0);
    for (values, share) in donors.chain(unknown.map(|values| (values, unknown_share))) {
        entry.iter_mut().zip(values).for_each(|(sum, value)| *sum += share * value);
    }
}
