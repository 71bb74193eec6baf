//! Slips that are valid YAML, and would train something else than was meant.

use std::path::Path;

use mmt_spec::{Overrides, TaskKind};
use serde_json::json;

use crate::{Folder, JOB};

#[track_caller]
fn assert_refused(outcome: Result<mmt_spec::Plan, String>, start: &str) {
    let error = outcome.err().unwrap_or_else(|| panic!("accepted, where {start:?} was due"));
    assert!(error.starts_with(start), "{error}");
}

#[test]
fn a_comma_in_a_number_is_refused_at_its_line() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases");
    for (file, expected) in [
        ("job-thousands.yaml", "job-thousands.yaml:4: the key `000` has no value. A comma"),
        ("job-decimal-comma.yaml", "job-decimal-comma.yaml:5: the key `3` has no value. A comma"),
    ] {
        let error = mmt_spec::load(&cases.join(file), &Overrides::default()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_key_without_a_value_and_an_ambiguous_number_are_refused() {
    for (old, new, expected) in [
        ("weight: 0.2", "weight: 0,2", "job.yaml:27: the key `2` has no value"),
        ("preset: base", "dropout:0.3", "job.yaml:12: the key `dropout:0.3` has no value. Write a"),
        ("preset: base", "dropout=0.3", "job.yaml:12: the key `dropout=0.3` has no value. Write a"),
        ("preset: base", "dropout", "job.yaml:12: the key `dropout` has no value"),
        ("preset: base", "dropout: ", "job.yaml:12: the key `dropout` has no value"),
        ("steps: 500", "steps: 500\n    seed:", "job.yaml:23: the key `seed` has no value"),
        ("steps: 500", "steps: 500\n    seed: # 2", "job.yaml:23: the key `seed` has no value"),
        ("steps: 500", "steps: 20.000", "job.yaml:22: `20.000` can be read in two ways"),
        ("warmup: 200", "betas: [0,9, 0.98]", "job.yaml:13: is `0,9` one number or two?"),
        ("warmup: 200", "wormup: null", "job.yaml:13: optimizer.wormup: no such key to delete"),
        ("path: train.json", "path: a, slise: ~", "job.yaml:9: data.chat.0.slise: no such key"),
    ] {
        assert!(JOB.contains(old), "{old}");
        let folder = Folder::new().with("job.yaml", JOB.replacen(old, new, 1));
        assert_refused(folder.load("job.yaml", &[]), expected);
    }
}

#[test]
fn a_setting_is_held_to_the_same_rules() {
    for (setting, expected) in [
        ("evalute=null", "evalute: no such key to delete; did you mean `evaluate`?"),
        ("evalute.beam=null", "evalute: no such key to delete"),
        ("optimizer={clp: null}", "optimizer.clp: no such key to delete; did you mean `clip`?"),
        ("data.chats=null", "data.chats: no such key to delete; did you mean `chat`?"),
        ("stages.finetune.losses.du.ramp=null", "stages.finetune.losses.du: no such key"),
        ("stages=[{name: finetune, contxt: null}]", "stages.finetune.contxt: no such key"),
        ("model={dropout:0.3}", "the key `dropout:0.3` has no value"),
        ("stages.finetune.steps=1.000", "`1.000` can be read in two ways"),
        ("evaluate=#1", "the value is empty"),
    ] {
        let outcome = Folder::new().load("job.yaml", &[setting]);
        assert_refused(outcome, &format!("--set {setting}: {expected}"));
    }
    let folder = Folder::new().with("child.yaml", "extends: job.yaml\nevalute: null");
    assert_refused(folder.load("child.yaml", &[]), "child.yaml:2: evalute: no such key to delete");
}

#[test]
fn null_on_a_known_key_and_loosely_written_yaml_stay_valid() {
    let folder = Folder::new();
    let clean = folder.load("job.yaml", &[]).unwrap();
    let unset = ["init", "optimizer.clip", "stages.pretrain.validate.every", "data.chat.0.slice"];
    for key in unset.into_iter().chain(["evaluate.reverse_model.job"]) {
        let plan = folder.load("job.yaml", &[&format!("{key}=null")]).unwrap();
        assert_eq!(plan.job(), clean.job(), "{key}");
    }
    for (old, new) in [
        ("warmup: 200", "warmup: 200, clip: null, schedule: ~"),
        ("warmup: 200", "warmup: 200,\nbetas: [0.9,0.98]"),
        ("steps: 500", "steps: 500.0\n    seed: null"),
    ] {
        let folder = folder_like(&folder, JOB.replacen(old, new, 1));
        assert_eq!(folder.load("other.yaml", &[]).unwrap().job(), clean.job(), "{new}");
    }
}

/// Writes `other.yaml` beside the folder's job, so that their paths are the same.
fn folder_like(folder: &Folder, text: String) -> &Folder {
    std::fs::write(folder.0.path().join("other.yaml"), text).unwrap();
    folder
}

#[test]
fn no_slip_of_one_character_panics() {
    let folder = Folder::new();
    let marks = [",", ":", "!", "&a ", "*a", "[", "}", "\t", "'", "|", "? ", "\n- ", "\0"];
    let mut refused = 0;
    for (at, mark) in (0..=JOB.len()).step_by(3).zip(marks.iter().cycle()) {
        let text = [&JOB[..at], mark, &JOB[at..]].concat();
        if let Err(error) = folder_like(&folder, text).load("other.yaml", &[]) {
            assert!(error.starts_with("other.yaml"), "{error}");
            refused += 1;
        }
    }
    assert!(refused > JOB.len() / 6, "{refused}");
}

#[test]
fn a_task_with_a_setting_from_a_later_version_is_not_read() {
    let plan = Folder::new().load("job.yaml", &[]).unwrap();
    for task in plan.tasks() {
        let json = serde_json::to_string(&task.kind).unwrap();
        assert_eq!(TaskKind::from_json(&json).unwrap(), task.kind);
    }
    let train = json!(plan.tasks()[plan.model().unwrap()].kind);
    for pointer in ["/train", "/train/losses/1", "/train/losses/1/objective/utterance"] {
        let mut later = train.clone();
        later.pointer_mut(pointer).unwrap()["prefix_tuning"] = 8.into();
        let error = TaskKind::from_json(&later.to_string()).unwrap_err();
        assert!(error.to_string().contains("prefix_tuning`"), "{error}");
    }
}
