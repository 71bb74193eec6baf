//! A stage of training, its losses, and how models are scored.

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Frozen, Lora, ModelRef, StageOptimizer, names};

/// A run of updates, which starts from the weights of the stage before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a stage")]
pub struct Stage {
    pub name: String,
    /// Exactly one of `steps` and `epochs` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epochs: Option<u64>,
    pub batch: Batch,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    pub losses: IndexMap<String, Loss>,
    #[serde(default = "default_label_smoothing")]
    pub label_smoothing: f32,
    /// Takes the place of the model's three dropout rates during this stage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropout: Option<f32>,
    /// The parts of the model that the stage does not change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freeze: Vec<Frozen>,
    /// Trains low-rank adapters in place of the model's own weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lora: Option<Lora>,
    /// Starts a new schedule and new moments. Keys that it leaves out are the job's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optimizer: Option<StageOptimizer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validate: Option<Validate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluate: Option<Evaluate>,
    /// The stage's random seed. By default it is the job's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(default)]
    pub skip: bool,
}

fn default_label_smoothing() -> f32 {
    0.1
}

impl Stage {
    /// The losses that count: `weight: 0` is the same as no loss.
    pub fn active_losses(&self) -> impl Iterator<Item = (&String, &Loss)> {
        self.losses.iter().filter(|(_, loss)| loss.weight != 0.0)
    }

    /// The corpora that it learns from.
    pub(crate) fn corpora(&self) -> IndexSet<&String> {
        self.active_losses().flat_map(|(_, loss)| &loss.data).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a batch such as {tokens: 4096, shards: 8}")]
pub struct Batch {
    /// The most tokens that one loss puts in one shard.
    pub tokens: usize,
    /// Shards per update. The stage runs on 1 to this many ranks, with the same result.
    pub shards: usize,
    #[serde(default, skip_serializing_if = "ShardSum::is_tree")]
    pub sum: ShardSum,
}

/// How a device adds up the gradients of its shards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ShardSum {
    /// In one fixed tree, which gives the same bits on any number of devices.
    #[default]
    Tree,
    /// In one buffer, which takes less memory. The bits are the same on the same number of devices.
    Running,
}

impl ShardSum {
    pub(crate) fn is_tree(&self) -> bool {
        *self == Self::Tree
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WrittenContext")]
pub struct Context {
    pub encoder: ContextEncoder,
    /// How many earlier turns the model reads.
    pub turns: usize,
    /// The share of the translation samples that training gives no earlier turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropout: Option<f32>,
}

impl Context {
    pub fn new(encoder: ContextEncoder, turns: usize) -> Self {
        WrittenContext { encoder, turns: Some(turns), dropout: None }.into()
    }

    /// Whether the decoder continues from the earlier turns in the target language.
    pub fn reads_targets(self) -> bool {
        self.encoder == ContextEncoder::Concat
    }
}

impl Default for Context {
    fn default() -> Self {
        WrittenContext::default().into()
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a context such as {encoder: flat, turns: 3}")]
struct WrittenContext {
    encoder: ContextEncoder,
    /// How many earlier turns the model reads: by default 3, or 1 for `multi-encoder`.
    turns: Option<usize>,
    /// The share of the translation samples that training gives no earlier turns: by default 0.2
    /// for `concat`, and otherwise 0.
    dropout: Option<f32>,
}

impl From<WrittenContext> for Context {
    fn from(WrittenContext { encoder, turns, dropout }: WrittenContext) -> Self {
        let usual = if encoder == ContextEncoder::MultiEncoder { 1 } else { 3 };
        let dropout = dropout.or((encoder == ContextEncoder::Concat).then_some(0.2));
        Self { encoder, turns: turns.unwrap_or(usual), dropout }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ContextEncoder {
    /// Context and utterance in one row.
    #[default]
    Flat,
    /// A context encoder, which every layer reads through a gate.
    Gate,
    /// One more encoder layer, over the history as it was spoken.
    Dia,
    /// A second encoder, which the last source layer reads through a gate.
    MultiEncoder,
    /// The decoder continues from the earlier turns in the target language, each of which attends
    /// to its own source. It adds no weights, and can be told the formality.
    Concat,
}

/// One term of a stage's objective.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a loss such as {task: translate, data: news}")]
pub struct Loss {
    pub task: LossTask,
    /// The corpora whose samples are pooled.
    #[serde(deserialize_with = "names::one_or_many")]
    #[schemars(with = "names::OneOrMany")]
    pub data: Vec<String>,
    #[serde(default = "default_weight")]
    pub weight: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ramp: Option<Ramp>,
    /// The most tokens that this loss puts in one shard. By default it is `batch.tokens`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<usize>,
    /// Which turns a `translate` loss learns from. Other losses do not take this key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<Turns>,
    /// The languages in which an `utterance` or `speaker` loss draws its samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sides: Option<Sides>,
    /// What the classifier of an `utterance` or `speaker` loss reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<Head>,
}

fn default_weight() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LossTask {
    Translate,
    /// Utterance discrimination: does this turn follow this context?
    Utterance,
    /// Speaker discrimination: did this turn's speaker say this context?
    Speaker,
}

/// Multiplies a loss by λ = n/N (`up`) or 1 − λ (`down`), over the stage's own steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ramp {
    Up,
    Down,
}

/// Which turns a `translate` loss learns from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Turns {
    /// Every turn. Those of the other party are learnt from their translation back to their text.
    #[default]
    All,
    /// Only the turns that were spoken in the source language.
    Spoken,
}

/// The languages in which a discrimination loss draws samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sides {
    Source,
    Target,
    #[default]
    Both,
}

/// What a discrimination head reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Head {
    /// The utterance's vector and the context's.
    #[default]
    Linear,
    /// Those two, and their element-wise product.
    Product,
    /// As `product`, but over the mean states of the utterance and of the context's last turn, both
    /// projected and normalised. This is the head for a published model.
    Pooled,
}

/// Scores held-out data during a stage, whose result is then its best weights. Of two equal
/// BLEU scores, the one with the lower loss is the better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a validation such as {data: valid, every: 250}")]
pub struct Validate {
    /// The corpora to score, which count as one.
    #[serde(deserialize_with = "names::one_or_many")]
    #[schemars(with = "names::OneOrMany")]
    pub data: Vec<String>,
    /// Steps between validations. The last step is always validated.
    pub every: u64,
    #[serde(default)]
    pub metric: Metric,
    #[serde(default = "greedy")]
    pub beam: usize,
    /// Ends the stage after this many validations in a row without a gain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_after: Option<u64>,
    /// Averages the weights of this many of the best validations, and keeps the mean unless it
    /// validates worse than the best one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub average: Option<usize>,
}

pub(crate) fn greedy() -> usize {
    1
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    #[default]
    Bleu,
    Perplexity,
}

/// Translates and scores the turns spoken in the source language.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an evaluation such as {data: [test], beam: 4}")]
pub struct Evaluate {
    /// The corpora to translate, each of which is scored by itself.
    #[serde(deserialize_with = "names::one_or_many")]
    #[schemars(with = "names::OneOrMany")]
    pub data: Vec<String>,
    #[serde(default = "Evaluate::default_beam")]
    pub beam: usize,
    #[serde(default = "Evaluate::default_length_penalty")]
    pub length_penalty: f32,
    /// Translates the other party's turns, to serve as context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "ModelRef::of_another_job")]
    pub reverse_model: Option<ModelRef>,
    /// How BLEU splits text into words, here and in validation. By default it follows the target
    /// language.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bleu_tokenizer: Option<BleuTokenizer>,
    #[serde(default)]
    pub ter_normalized: bool,
    #[serde(default)]
    pub ter_case_sensitive: bool,
    /// Whether links, numbers, markup and layout are kept safe, as in `translate` and `serve`.
    #[serde(default = "yes")]
    pub protect: bool,
    /// Whether the job's `evaluate` also scores the model under `init`, before any training.
    #[serde(default = "yes")]
    pub before: bool,
}

fn yes() -> bool {
    true
}

impl Evaluate {
    pub const fn default_beam() -> usize {
        4
    }

    pub const fn default_length_penalty() -> f32 {
        0.6
    }
}

/// sacreBLEU's tokenisers, under its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BleuTokenizer {
    #[serde(rename = "13a")]
    Mteval13a,
    Zh,
    Char,
    None,
}
