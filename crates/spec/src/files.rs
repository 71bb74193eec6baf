//! The names of the files in a task's output folder, and in a job's download.

/// The hash of each of a user's files, which `Fingerprint` and `HashModel` write.
pub const FINGERPRINT: &str = "fingerprint.json";
/// The vocabulary, which `Vocabulary` and `CopyModel` write. [`MODEL_DIR`] holds one too.
pub const TOKENIZER: &str = "tokenizer.json";

/// The dialogues that `Retrieve`, `Translate` and `Reverse` write, in the `jsonl` format.
pub const DIALOGUES: &str = "dialogues.jsonl";

/// A saved model, complete in itself. `Train` and `CopyModel` write one, and a download has one.
pub const MODEL_DIR: &str = "model";
/// The file in [`MODEL_DIR`] that describes the model.
pub const MODEL_CONFIG: &str = "config.json";
/// The file in a download's [`MODEL_DIR`] that says where the model came from.
pub const MODEL_CARD: &str = "README.md";
/// The weights in [`MODEL_DIR`]. The file's SHA-256 is the stage's `weights_sha256`.
pub const MODEL_WEIGHTS: &str = "model.safetensors";
/// Adam's moments and step counts, which `Train` writes for a next stage to carry on from.
pub const OPTIMIZER: &str = "optimizer.safetensors";
/// A line of [`crate::StepMetrics`] for each step, in the output of `Train` and in a download.
pub const METRICS: &str = "metrics.jsonl";
/// The folder of [`trace`], in the output of `Train` and in a download.
pub const TRACES_DIR: &str = "traces";

/// What the user's files call the dialogues and the speakers of a held-out corpus.
pub const NAMES: &str = "names.json";
/// A hash of the id of each dialogue that a corpus's files gave it, as little-endian `u64`s.
pub const IDS: &str = "ids.bin";
/// The folder of [`translations`], in the output of `Evaluate` and in a download.
pub const TRANSLATIONS_DIR: &str = "translations";
/// The folder of [`references`], in the output of `Evaluate` and in a download.
pub const REFERENCES_DIR: &str = "references";
/// The folder of [`turns`], in the output of `Evaluate` and in a download.
pub const TURNS_DIR: &str = "turns";
/// The folders in which `Evaluate` writes a file for each corpus.
pub const EVALUATION_DIRS: [&str; 3] = [TRANSLATIONS_DIR, REFERENCES_DIR, TURNS_DIR];
/// The [`crate::Evaluation`] that `Evaluate` writes.
pub const SCORES: &str = "scores.json";

/// A download's job file, with every default filled in.
pub const JOB: &str = "job.yaml";
/// A download's [`crate::Report`].
pub const REPORT: &str = "report.json";

/// The file with a translation for each scored turn of a corpus, one a line and in order.
pub fn translations(corpus: &str) -> String {
    format!("{TRANSLATIONS_DIR}/{corpus}.txt")
}

/// The file with a scored corpus's dialogues, as `jsonl`.
pub fn references(corpus: &str) -> String {
    format!("{REFERENCES_DIR}/{corpus}.jsonl")
}

/// The table of a corpus's translated turns, with each one's chrF and confidence.
pub fn turns(corpus: &str) -> String {
    format!("{TURNS_DIR}/{corpus}.csv")
}

/// The file of a download that holds a stage's [`METRICS`] for TensorBoard.
pub fn events(stage: &str) -> String {
    format!("tensorboard/{stage}/events.out.tfevents.0.mmt")
}

/// The file with the timeline of a few of a stage's steps, if the job asks for it.
pub fn trace(stage: &str) -> String {
    format!("{TRACES_DIR}/{stage}.json")
}

/// The file in which `Split` writes the dialogues of one chunk, as `jsonl`. Chunks count from 0.
pub fn chunk(number: usize) -> String {
    format!("chunk-{number}.jsonl")
}

/// Whether a file counts towards its output's digest. Equal results must have equal digests,
/// so files that hold timings do not. Nor do a corpus's [`NAMES`] and [`IDS`], or a new id would mean
/// training again. A task that passes names on has [its own way](crate::Task::reports_names) to
/// notice them.
pub fn enters_digest(relative_path: &str) -> bool {
    ![METRICS, NAMES, IDS].contains(&relative_path)
        && relative_path.split('/').next() != Some(TRACES_DIR)
}
