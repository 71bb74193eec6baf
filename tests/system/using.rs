//! A new user's way from `init` to a translated chat.

mod chat;
mod serve;

use std::fs;

use crate::harness::{Workdir, assert_has, ended};

const FORWARD: &str = "--model out/model --device cpu";
const BOTH: &str = "--model out/model --reverse-model back/model --device cpu";

/// One test, as the models are the costly part.
#[test]
fn the_model_of_init_interprets_chats_typed_and_posted() {
    let workdir = Workdir::new();
    workdir.ok("init demo");
    workdir.ok("submit demo/job.yaml --local --output out");
    workdir.ok("submit demo/job.yaml --local --output back --set languages.source=de \
        --set languages.target=en --set stages.pretrain.steps=400 \
        --set stages.intermediate.skip=true --set stages.finetune.skip=true");
    chat::check(&workdir);
    serve::check(&workdir);
}

#[test]
fn init_writes_the_quick_starts_data_and_replaces_nothing() {
    let workdir = Workdir::new();
    workdir.write("quickstart.yaml", include_str!("../../configs/quickstart.yaml"));
    workdir.ok("init demo");
    for name in ["pairs", "extra", "chat", "valid", "test"] {
        let read = |job| workdir.ok(&format!("data convert --job {job} --data {name}"));
        assert!(read("demo/job.yaml") == read("quickstart.yaml"), "{name} differs");
    }

    workdir.write("demo/job.yaml", "mine");
    fs::remove_dir_all(workdir.path("demo/data")).unwrap();
    assert_has(&workdir.fails(2, "init demo"), "exists already");
    assert_eq!(workdir.read("demo/job.yaml"), "mine");
    assert!(!workdir.path("demo/data").exists());
}

#[test]
fn bash_completes_commands_and_options() {
    let workdir = Workdir::new();
    workdir.write("script", workdir.ok("completions bash"));
    let complete = |words: &str| {
        let script = format!(
            ". ./script; COMP_WORDS=(mmtctl {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _mmtctl mmtctl ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        ended(workdir.command("bash", "-c").arg(script).output().unwrap(), 0).0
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
    let workdir = Workdir::new();
    workdir.write("schema.json", workdir.ok("schema"));
    let refused = |files: &[String]| {
        let mut python = workdir.command(&std::env::var("MMT_TEST_PYTHON").unwrap(), "-c");
        ended(python.arg(VALIDATE).args(files).output().unwrap(), 0).0
    };

    workdir.ok("submit tiny.yaml --local --output out");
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
        workdir.write("slip.yaml", workdir.read("tiny.yaml").replace(right, wrong));
        assert_ne!(refused(&["slip.yaml".into()]), "", "{wrong}");
    }
}
