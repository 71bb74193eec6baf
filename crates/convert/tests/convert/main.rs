//! Imports and exports, against `transformers` and CTranslate2 themselves.

mod exports;
mod families;
mod marian;
mod refusals;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use mmt_model::Model;
use mmt_ops::{Alone, Engine, Kernels, Part, open_cpu};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

/// Runs a module of `tests/oracles` on a folder.
fn run_oracle(module: &str, folder: &Path, arguments: &[&str]) {
    let python = env::var_os("MMT_TEST_PYTHON").expect("MMT_TEST_PYTHON names a Python");
    let mut command = Command::new(python);
    command.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests"));
    command.args(["-m", &format!("oracles.{module}")]).arg(folder).args(arguments);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn read_json<T: DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn engine(model: &Model, weights: &[f32], kernels: Kernels) -> Box<dyn Engine> {
    let mut engine = open_cpu(model.layout(), kernels, Box::<Alone>::default()).unwrap();
    engine.load(Part::Weights, weights).unwrap();
    engine
}

// Python takes seconds to start, so each of these tests makes many checks on one set of models.

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and ctranslate2, and t5-small"]
fn every_family_comes_in_and_goes_out_computing_the_same() {
    let dir = TempDir::new().unwrap();
    run_oracle("families", dir.path(), &[]);
    families::NAMES.iter().for_each(|name| families::check(&dir.path().join(name)));
    refusals::check_shards(&dir.path().join("flan-t5"));
    exports::check(dir.path());
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and sentencepiece"]
fn marian_is_read_from_each_format_and_refused_when_damaged() {
    let (dir, variants) = (TempDir::new().unwrap(), marian::VARIANTS);
    run_oracle("marian", dir.path(), &variants);
    refusals::check_damaged_marian(dir.path());
    variants.iter().for_each(|variant| marian::check(&dir.path().join(variant)));
    marian::check_windows_files(&dir.path().join("safetensors"));
    marian::check_typed_tags(&dir.path().join("safetensors"));
}
