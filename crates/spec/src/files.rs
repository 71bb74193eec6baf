//! The names of the files in a task's output folder, and in a job's download.

/// Of `Fingerprint` and `HashModel`: each file's hash.
pub const FINGERPRINT: &str = "fingerprint.json";
/// Of `Vocabulary` and `CopyModel`, and inside [`MODEL_DIR`].
pub const TOKENIZER: &str = "tokenizer.json";

/// Of `Retrieve`, `Translate` and `Reverse`, in the `jsonl` format.
pub const DIALOGUES: &str = "dialogues.jsonl";

/// Of `Train`, `CopyModel` and a download: a saved model, complete in itself.
pub const MODEL_DIR: &str = "model";
/// Inside [`MODEL_DIR`].
pub const MODEL_CONFIG: &str = "config.json";
/// Inside [`MODEL_DIR`]. Its SHA-256 is the stage's `weights_sha256`.
pub const MODEL_WEIGHTS: &str = "model.safetensors";
/// Of `Train`: Adam's moments and step counts, for a next stage that carries on.
pub const OPTIMIZER: &str = "optimizer.safetensors";
/// Of `Train` and of a download: one [`crate::StepMetrics`] a line, each step once.
pub const METRICS: &str = "metrics.jsonl";

/// Of `Evaluate` and of a download: the folder of [`translations`].
pub const TRANSLATIONS_DIR: &str = "translations";
/// Of `Evaluate` and of a download: the folder of [`references`].
pub const REFERENCES_DIR: &str = "references";
/// Of `Evaluate`: an [`crate::Evaluation`].
pub const SCORES: &str = "scores.json";

/// Of a download: the job with every default filled in.
pub const JOB: &str = "job.yaml";
/// Of a download: a [`crate::Report`].
pub const REPORT: &str = "report.json";

/// Of `Evaluate` and of a download: one line per scored turn, in the corpus's order.
pub fn translations(corpus: &str) -> String {
    format!("{TRANSLATIONS_DIR}/{corpus}.txt")
}

/// Of `Evaluate` and of a download: the scored corpus's dialogues, as `jsonl`.
pub fn references(corpus: &str) -> String {
    format!("{REFERENCES_DIR}/{corpus}.jsonl")
}

/// Of a download: a stage's [`METRICS`], for TensorBoard.
pub fn events(stage: &str) -> String {
    format!("tensorboard/{stage}/events.out.tfevents.0.mmt")
}

/// Of `Split`: the dialogues of one chunk, from 0, as `jsonl`.
pub fn chunk(number: usize) -> String {
    format!("chunk-{number}.jsonl")
}

/// Whether a file counts towards its output's digest. Equal results must have equal digests,
/// so files that hold timings do not.
pub fn enters_digest(relative_path: &str) -> bool {
    relative_path != METRICS
}
