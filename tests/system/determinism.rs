//! A job's result depends on the job alone.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::harness::{Workdir, hashes, of_stages};

const EIGHT_SHARDS: &str = "--set stages.pretrain.batch.shards=8 \
    --set stages.intermediate.batch.shards=8 --set stages.finetune.batch.shards=8";

/// Each run has a cluster of its own, so that nothing is reused.
fn same_weights_on_any_ranks_and_threads(settings: &str, prepare: impl Fn(&Workdir)) {
    let mut first: Option<Value> = None;
    for workers in [&[1][..], &[1, 1], &[2, 1], &[4, 4]] {
        for threads in [1, 2] {
            let ranks: usize = workers.iter().sum();
            let cluster = Cluster::start(workers, threads);
            prepare(&cluster);
            let report = cluster.json(&format!(
                "submit tiny.yaml --wait {EIGHT_SHARDS} --set resources.min={ranks} {settings}"
            ));
            assert_eq!(of_stages(&report, "ranks"), [ranks; 3]);
            let first = first.get_or_insert_with(|| report.clone());
            assert_eq!(hashes(&report), hashes(first), "{ranks} ranks of {threads} threads");
            assert_eq!(report["scores"], first["scores"]);
        }
    }
}

#[test]
fn the_weights_are_the_same_on_1_2_3_and_8_ranks() {
    same_weights_on_any_ranks_and_threads("", |_| {});
}

#[test]
fn the_weights_are_the_same_with_fewer_examples_than_shards() {
    let turn = |speaker, text: &str| json!({"speaker": speaker, "language": "en", "text": text, "translation": text.to_uppercase()});
    let chats =
        [["Hello.", "Hi there.", "A lamp, please."], ["Good day.", "Welcome.", "One chair."]].map(
            |[a, b, c]| json!({"turns": [turn("A", a), turn("B", b), turn("A", c)]}).to_string(),
        );
    let settings =
        "--set data.pairs.0.dialogues=3 --set data.chat=[{\"format\":\"jsonl\",\"path\":\"few\"}]";
    same_weights_on_any_ranks_and_threads(settings, |workdir| {
        workdir.write("few", chats.join("\n"))
    });
}

#[test]
fn a_job_reuses_the_stages_that_its_changes_do_not_reach() {
    let cluster = Cluster::start(&[2], 1);
    let first = cluster.json("submit tiny.yaml --wait");
    assert_eq!(of_stages(&first, "reused"), [false; 3]);

    let new_chats = cluster.json("submit tiny.yaml --wait --set data.chat.0.seed=9");
    assert_eq!(of_stages(&new_chats, "reused"), [true, true, false]);
    assert_eq!(hashes(&new_chats)[..2], hashes(&first)[..2]);
    assert_ne!(hashes(&new_chats)[2], hashes(&first)[2]);

    let new_seed = cluster.json("submit tiny.yaml --wait --set seed=2");
    assert_eq!(of_stages(&new_seed, "reused"), [false; 3]);
    assert_ne!(hashes(&new_seed)[0], hashes(&first)[0]);
}

#[test]
fn a_file_counts_by_its_contents() {
    let cluster = Cluster::start(&[1], 1);
    let reused = |pairs: &str| {
        cluster.write("pairs.tsv", pairs);
        let source = r#"[{"format":"tsv","path":"pairs.tsv","columns":["en","de"]}]"#;
        let settings = format!("--set data.pairs={source} --set vocabulary.data=chat");
        let report = cluster.json(&format!("submit tiny.yaml --wait {settings}"));
        report["stages"][0]["reused"].as_bool().unwrap()
    };
    assert!(!reused("One.\tEins.\nTwo.\tZwei.\n"));
    assert!(reused("One.\tEins.\nTwo.\tZwei.\n"));
    assert!(!reused("One.\tEins.\nTwo.\tDrei.\n"));
}
