//! Names a model's parameters, places them in the flat buffers, and draws their first values.

use mmt_ops::{LayerNorm, Layout, Param, Projection};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use crate::Architecture;

/// The first logit of a gate, which lets 5% of the context through.
const CLOSED_GATE: f32 = 3.0;

/// A model's parameters, in the order of their first use.
#[derive(Clone, Debug)]
pub(crate) struct Params {
    layout: Layout,
    kinds: Vec<Kind>,
    norm_epsilon: f32,
    norms_have_bias: bool,
}

/// What a parameter is, which decides its first values and its saved shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A matrix with Glorot's uniform values.
    Weight,
    /// A matrix of uniform values with the deviation width^-0.5.
    WordTable,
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
    pub fn layer_norm(&mut self, parent: &str) -> LayerNorm {
        let (module, width) = (format!("{parent}.norm"), self.layout.width());
        let gain = self.add(&module, Kind::Gain, 1, width);
        let bias = self.norms_have_bias.then(|| self.add(&module, Kind::Bias, 1, width));
        LayerNorm { gain, bias, epsilon: self.norm_epsilon }
    }

    /// Each parameter has its own generator, so its values depend on no other parameter.
    pub fn initial_values(&self, seed: u64) -> Vec<f32> {
        let mut flat = vec![0.0; self.layout.size()];
        for (name, param, kind) in self.iter() {
            let values = &mut flat[param.range()];
            let variance = match kind {
                Kind::Weight => 2.0 / (param.rows + param.columns) as f32,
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
            Self::Weight | Self::WordTable | Self::Zeros => vec![param.rows, param.columns],
        }
    }
}
