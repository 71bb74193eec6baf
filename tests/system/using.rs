//! A new user's way from `init` to a translated chat.

mod chat;
mod serve;

use std::fs;

use crate::harness::{Desk, assert_has, ended};

const FORWARD: &str = "--model out/model --device cpu";
const BOTH: &str = "--model out/model --reverse-model back/model --device cpu";

/// One test, as the models are the costly part.
#[test]
fn the_model_of_init_interprets_chats_typed_and_posted() {
    let desk = Desk::new();
    desk.ok("init demo");
    desk.ok("submit demo/job.yaml --local --output out");
    desk.ok("submit demo/job.yaml --local --output back --set languages.source=de \
        --set languages.target=en --set stages.pretrain.steps=400 \
        --set stages.intermediate.skip=true --set stages.finetune.skip=true");
    chat::check(&desk);
    serve::check(&desk);
}

#[test]
fn init_writes_the_quick_starts_data_and_replaces_nothing() {
    let desk = Desk::new();
    desk.write("quickstart.yaml", include_str!("../../configs/quickstart.yaml"));
    desk.ok("init demo");
    for name in ["pairs", "extra", "chat", "valid", "test"] {
        let read = |job| desk.ok(&format!("data convert --job {job} --data {name}"));
        assert!(read("demo/job.yaml") == read("quickstart.yaml"), "{name} differs");
    }

    desk.write("demo/job.yaml", "mine");
    fs::remove_dir_all(desk.path("demo/data")).unwrap();
    assert_has(&desk.fails(2, "init demo"), "exists already");
    assert_eq!(desk.read("demo/job.yaml"), "mine");
    assert!(!desk.path("demo/data").exists());
}

#[test]
fn bash_completes_commands_and_options() {
    let desk = Desk::new();
    desk.write("script", desk.ok("completions bash"));
    let complete = |words: &str| {
        let script = format!(
            ". ./script; COMP_WORDS=(mmtctl {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _mmtctl mmtctl ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        ended(desk.command("bash", "-c").arg(script).output().unwrap(), 0).0
    };
    assert_eq!(complete("subm"), "submit\n");
    assert_eq!(complete("serve --rev"), "--reverse-model\n");
}

/// Prints each file that the schema refuses.
const VALIDATE: &str = "
import json, sys, yaml, jsonschema
schema = json.load(open('schema.json'))
jsonschema.Draft7Validator.check_schema(schema)
for name in sys.argv[1:]:
    error = jsonschema.exceptions.best_match(
        jsonschema.Draft7Validator(schema).iter_errors(yaml.safe_load(open(name))))
    if error: print(name, error.json_path, error.message[:200])";

#[test]
#[ignore = "needs MMT_TEST_PYTHON, with jsonschema and PyYAML"]
fn the_schema_takes_every_job_file_and_finds_slips() {
    let desk = Desk::new();
    desk.write("schema.json", desk.ok("schema"));
    let refused = |files: &[String]| {
        let mut python = desk.command(&std::env::var("MMT_TEST_PYTHON").unwrap(), "-c");
        ended(python.arg(VALIDATE).args(files).output().unwrap(), 0).0
    };

    desk.ok("submit tiny.yaml --local --output out");
    let shipped = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/**/*.yaml")).unwrap();
    let mut files: Vec<_> = shipped.map(|path| path.unwrap().display().to_string()).collect();
    assert!(files.len() > 50);
    files.extend(["tiny.yaml".into(), "out/job.yaml".into()]);
    assert_eq!(refused(&files), "");

    let slips = [
        ("weight: 0.6", "wieght: 0.6"),
        ("steps: 3", "steps: many"),
        ("encoder: flat", "encoder: round"),
        ("format: synthetic", "format: xml"),
        ("evaluate:", "evalute:"),
    ];
    for (right, wrong) in slips {
        desk.write("slip.yaml", desk.read("tiny.yaml").replace(right, wrong));
        assert_ne!(refused(&["slip.yaml".into()]), "", "{wrong}");
    }
}
