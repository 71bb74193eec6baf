//! Names a model's parameters, places them in the flat buffers, and draws their first values.

use mmt_ops::{Layout, Param, Projection, RowNorm};
use mmt_spec::Lora;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use crate::Architecture;

/// The first logit of a gate, which lets 5% of the context through.
const CLOSED_GATE: f32 = 3.0;
/// Adam's steps have one size for all weights, so larger weights change more slowly. At the rates
/// that suit a published model, an ordinary matrix in a head learns mostly noise.
const SLOWNESS: f32 = 4.0;

/// A model's parameters, in the order of their first use.
#[derive(Clone, Debug)]
pub(crate) struct Params {
    layout: Layout,
    kinds: Vec<Kind>,
    norm_epsilon: f32,
    norms_have_bias: bool,
    norms_are_centred: bool,
}

/// What a parameter is, which decides its first values and its saved shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A matrix with Glorot's uniform values.
    Weight,
    /// A matrix [`SLOWNESS`] times as large as [`Self::Weight`], for one that a norm follows.
    SlowWeight,
    /// A matrix of uniform values with the deviation width^-0.5.
    WordTable,
    /// A matrix of keys as [`Self::Weight`], above values that are zero.
    KeysOnly,
    /// LoRA's matrix A, with the uniform values of PyTorch's linear layers.
    LowRank,
    /// A matrix of zeros, so that adding it to a trained model changes nothing at first.
    Zeros,
    /// A vector of zeros.
    Bias,
    /// A vector of ones.
    Gain,
    /// A vector of [`CLOSED_GATE`].
    GateBias,
}

impl Params {
    pub fn new(architecture: &Architecture) -> Self {
        let layout = Layout::new(architecture.shape.width, architecture.head_size());
        Self {
            layout: layout.with_sinusoids(architecture.sinusoids()),
            kinds: Vec::new(),
            norm_epsilon: architecture.shape.norm_epsilon,
            norms_have_bias: architecture.biases.norm,
            norms_are_centred: architecture.centred_norm,
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Param, Kind)> {
        self.layout.params().zip(&self.kinds).map(|((name, param), &kind)| (name, param, kind))
    }

    /// Adds `module.weight`, or `module.bias`: PyTorch's names.
    pub fn add(&mut self, module: &str, kind: Kind, rows: usize, columns: usize) -> Param {
        let field = if matches!(kind, Kind::Bias | Kind::GateBias) { "bias" } else { "weight" };
        self.kinds.push(kind);
        self.layout.add(format!("{module}.{field}"), rows, columns)
    }

    /// Adds a table of relative positions, which starts as zeros.
    pub fn position_table(&mut self, module: &str, buckets: usize, heads: usize) -> Param {
        self.kinds.push(Kind::Zeros);
        self.layout.add_position_table(format!("{module}.weight"), buckets, heads)
    }

    pub fn linear(
        &mut self,
        module: &str,
        inputs: usize,
        outputs: usize,
        bias: bool,
    ) -> Projection {
        let weight = self.add(module, Kind::Weight, outputs, inputs);
        Projection { weight, bias: bias.then(|| self.add(module, Kind::Bias, 1, outputs)) }
    }

    /// Adds the norm that belongs to `parent`.
    pub fn layer_norm(&mut self, parent: &str) -> RowNorm {
        let (module, width) = (format!("{parent}.norm"), self.layout.width());
        let gain = self.add(&module, Kind::Gain, 1, width);
        let bias = self.norms_have_bias.then(|| self.add(&module, Kind::Bias, 1, width));
        RowNorm { gain, bias, epsilon: self.norm_epsilon, centred: self.norms_are_centred }
    }

    /// Makes the values of a projection to keys and values start as zero.
    pub fn zero_values(&mut self, keys_and_values: Param) {
        let place = self.layout.params().position(|(_, param)| param == keys_and_values);
        self.kinds[place.expect("the parameter was added")] = Kind::KeysOnly;
    }

    pub fn freeze(&mut self, param: Param) {
        self.layout.freeze(param);
    }

    /// Freezes the `weight` called `name`, and adds an adapter that at first changes nothing.
    pub fn adapt(&mut self, name: &str, weight: Param, Lora { rank, alpha }: Lora) {
        self.layout.adapt(name, weight, rank, alpha / rank as f32);
        self.kinds.extend([Kind::LowRank, Kind::Zeros]);
    }

    /// Each parameter has its own generator, so its values depend on no other parameter.
    pub fn initial_values(&self, seed: u64) -> Vec<f32> {
        let mut flat = vec![0.0; self.layout.size()];
        for (name, param, kind) in self.iter() {
            let rows = if kind == Kind::KeysOnly { param.rows / 2 } else { param.rows };
            let values = &mut flat[param.select_rows(0..rows).range()];
            let variance = match kind {
                Kind::Weight | Kind::KeysOnly => 2.0 / (rows + param.columns) as f32,
                Kind::SlowWeight => 2.0 * SLOWNESS.powi(2) / (rows + param.columns) as f32,
                Kind::LowRank => 1.0 / (3 * param.columns) as f32,
                Kind::WordTable => 1.0 / param.columns as f32,
                Kind::Zeros | Kind::Bias => continue,
                Kind::Gain | Kind::GateBias => {
                    values.fill(if kind == Kind::Gain { 1.0 } else { CLOSED_GATE });
                    continue;
                }
            };
            let key = Sha256::new().chain_update(seed.to_le_bytes()).chain_update(name).finalize();
            let mut random = ChaCha8Rng::from_seed(key.into());
            let bound = (3.0 * variance).sqrt();
            values.fill_with(|| bound * (2.0 * random.random::<f32>() - 1.0));
        }
        flat
    }
}

impl Kind {
    pub fn saved_shape(self, param: Param) -> Vec<usize> {
        match self {
            Self::Bias | Self::Gain | Self::GateBias => vec![param.columns],
            Self::Weight
            | Self::SlowWeight
            | Self::WordTable
            | Self::KeysOnly
            | Self::LowRank
            | Self::Zeros => {
                vec![param.rows, param.columns]
            }
        }
    }
}
