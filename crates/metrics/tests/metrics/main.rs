//! The measures against worked examples, published figures and sacreBLEU itself.

mod coherence;
mod sacrebleu;
mod scores;
mod significance;

use std::path::PathBuf;
use std::{env, fs};

use serde_json::Value;

#[track_caller]
fn assert_close(value: f64, expected: f64) {
    assert!((value - expected).abs() < 1e-9, "{value} is not {expected}");
}

fn public_file(name: &str) -> String {
    let folder = PathBuf::from(env::var_os("MMT_TEST_DATA").expect("MMT_TEST_DATA is set"));
    fs::read_to_string(folder.join(name)).unwrap()
}

fn agent_targets(name: &str) -> Vec<String> {
    let dialogues: Value = serde_json::from_str(&public_file(name)).unwrap();
    let turns = dialogues.as_object().unwrap().values().flat_map(|turns| turns.as_array().unwrap());
    let agent = turns.filter(|turn| turn["speaker"] == "agent");
    agent.map(|turn| turn["target"].as_str().unwrap().to_owned()).collect()
}

fn wmt22(language: &str, name: &str) -> Vec<String> {
    let file = format!("wmt22-scores/generaltest2022.en-{language}.{name}.{language}");
    public_file(&file).lines().map(String::from).collect()
}
