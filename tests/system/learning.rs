//! The quick start learns to read its context, and its model translates as it was scored.

mod target_context;

use mmt_dialogue::Dialogue;
use mmt_dialogue::synthetic::pronoun_accuracy;
use mmt_spec::Overrides;

use crate::harness::{Workdir, ended};

const WITHOUT_CONTEXT: &str = "
extends: quickstart.yaml
stages:
  - {name: intermediate, context: null, losses: {ud_mono: null, sd_mono: null}}
  - {name: finetune, context: null, losses: {ud: null, sd: null, ud_mono: null, sd_mono: null}}
";

/// The quick start's pre-training, and then its chats alone.
const WITH_GATES: &str = "
extends: quickstart.yaml
stages:
  - {name: intermediate, skip: true}
  - {name: finetune, steps: 150, losses: {ud: null, sd: null, ud_mono: null, sd_mono: null}}
";

fn quick_start() -> Workdir {
    let workdir = Workdir::new();
    workdir.write("quickstart.yaml", include_str!("../../configs/quickstart.yaml"));
    workdir
}

fn test_dialogues(workdir: &Workdir) -> Vec<Dialogue> {
    let plan = mmt_spec::load(&workdir.path("quickstart.yaml"), &Overrides::default()).unwrap();
    mmt_dialogue::read(&plan.job().data["test"][0]).unwrap()
}

/// Runs `job` into the folder `output`, and gives the share of pronouns that it has right.
fn accuracy(workdir: &Workdir, job: &str, output: &str) -> f64 {
    workdir.ok(&format!("submit {job} --local --workers 2 --output {output}"));
    let translations = workdir.read(&format!("{output}/translations/test.txt"));
    let command = format!("translate --model {output}/model --job quickstart.yaml --data test");
    assert_eq!(workdir.ok(&command), translations);
    let dialogues = test_dialogues(workdir);
    let spoken = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in("en"));
    let references: Vec<_> = spoken.map(|(_, reference)| reference.unwrap()).collect();
    pronoun_accuracy(&references, &translations.lines().collect::<Vec<_>>()).unwrap()
}

#[test]
fn pronouns_come_out_right_with_context_and_by_chance_without() {
    let workdir = quick_start();
    workdir.write("without.yaml", WITHOUT_CONTEXT);
    let with = accuracy(&workdir, "quickstart.yaml", "with");
    let without = accuracy(&workdir, "without.yaml", "without");
    println!("pronouns right: {with:.3} with context, {without:.3} without");
    assert!(with >= 0.95, "{with}");
    assert!((0.23..0.43).contains(&without), "{without}, where chance is a third");
}

#[test]
fn pronouns_come_out_right_with_each_gated_encoder() {
    // The jobs share a state folder, so only the first pre-trains.
    let workdir = quick_start();
    workdir.write("gated.yaml", WITH_GATES);
    for encoder in ["gate", "dia", "multi-encoder"] {
        let job = format!("gated.yaml --set stages.finetune.context.encoder={encoder}");
        let right = accuracy(&workdir, &job, encoder);
        println!("pronouns right: {right:.3} with {encoder}");
        assert!(right >= 0.95, "{right} with {encoder}");
    }
}

#[test]
fn a_turn_translates_the_same_alone_and_in_any_batch() {
    // Half trained, so that many choices are close enough for rounding to show.
    let workdir = quick_start();
    workdir.ok("submit quickstart.yaml --local --output out --set evaluate=null \
        --set stages.pretrain.steps=100 --set stages.intermediate.skip=true \
        --set stages.finetune.steps=10");
    let translate = |options: &str, lines: &[&str]| -> Vec<String> {
        workdir.write("input", lines.join("\n") + "\n");
        let output = workdir.ok(&format!("translate --model out/model input {options}"));
        output.lines().map(String::from).collect()
    };

    let dialogues = &test_dialogues(&workdir)[..12];
    let chats: Vec<_> = dialogues.iter().map(|chat| serde_json::to_string(chat).unwrap()).collect();
    let chats: Vec<_> = chats.iter().map(String::as_str).collect();
    let sentences: Vec<_> =
        dialogues.iter().map(|chat| chat.spoken_in("en").next().unwrap().0).collect();
    for (options, inputs) in
        [("--beam 1", &sentences), ("--beam 4", &sentences), ("--format jsonl", &chats)]
    {
        let alone: Vec<_> = inputs.iter().map(|input| translate(options, &[input])).collect();
        assert!(alone.iter().any(|other| *other != alone[0]), "the model ignores its input");
        assert_eq!(translate(options, inputs), alone.concat());
        let many: Vec<_> = inputs.iter().rev().cycle().take(300).copied().collect();
        let expected: Vec<_> = alone.iter().rev().cycle().take(300).flatten().cloned().collect();
        assert_eq!(translate(options, &many), expected);
    }

    let expected = translate("", &sentences[..2]);
    workdir.write("input", format!("\u{feff}{}\r\n\r\n  \r\n{}", sentences[0], sentences[1]));
    let input = std::fs::File::open(workdir.path("input")).unwrap();
    let piped = workdir.mmtctl("translate --model out/model").stdin(input).output().unwrap();
    assert_eq!(ended(piped, 0).0, format!("{}\n\n\n{}\n", expected[0], expected[1]));

    let long = "word ".repeat(5000);
    let around = translate("--beam 1", &[sentences[0], &long, sentences[0]]);
    assert_eq!((around.len(), &around[0]), (3, &around[2]));
}
