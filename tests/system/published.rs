//! Models that are named `hf:OWNER/NAME`.

mod hub;

use std::fs::File;

use serde_json::Value;

use self::hub::{Hub, State};
use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has, ended};

const JOB: &str = "
name: published
languages: {source: en, target: de}
init: hf:acme/tiny
resources: {device: cpu}
data: {test: [{format: synthetic, dialogues: 1}]}
evaluate: {data: test}
";
const WEIGHTS: &str = "model.safetensors";
/// What an import says of the stand-in's model.
const UNUSABLE: &str = "source.spm: damaged";

/// Its model has the files of a Marian model, but nothing in them that an import could use.
fn workdir_with_hub() -> (Workdir, Hub) {
    let files = [
        ("README.md", "---\nlicense: cc-by-nc-4.0\n---\n"),
        ("config.json", r#"{"model_type": "marian"}"#),
        ("tokenizer_config.json", r#"{"source_lang": "en", "target_lang": "de"}"#),
        ("source.spm", "pieces"),
        (WEIGHTS, "weights"),
        ("pytorch_model.bin", "the same weights"),
        ("tf_model.h5", "the same weights once more"),
    ];
    let files = files.into_iter().map(|(name, text)| (name, text.into())).collect();
    let mut workdir = Workdir::new();
    workdir.write("job.yaml", JOB);
    let hub = Hub::start(&mut workdir, State { commit: "a".repeat(40), files, ..State::default() });
    (workdir, hub)
}

#[test]
fn a_model_is_pinned_and_judged_before_its_weights_are_downloaded() {
    let (workdir, hub) = workdir_with_hub();
    for commit in ["a", "b"].map(|digit| digit.repeat(40)) {
        hub.state().commit.clone_from(&commit);
        let dry_run = workdir.mmtctl("submit job.yaml --dry-run --json").output().unwrap();
        let (plan, notes) = ended(dry_run, 0);
        assert_has(&plan, &format!("hf:acme/tiny@{commit}"));
        assert_has(&notes, "(licence: cc-by-nc-4.0, 13 B to download)");
        assert_has(&notes, "forbids commercial use");
    }

    // A model of one direction gets a job of one direction.
    workdir.write("chats.jsonl", workdir.ok("data convert --job tiny.yaml --data chat"));
    workdir.ok("init desk --from chats.jsonl --languages en,de --model hf:acme/tiny");
    assert_has(&workdir.read("desk/job.yaml"), "both_directions: false\ninit: hf:acme/tiny");

    for (command, problem) in [
        ("submit job.yaml --local --set both_directions=true", "leave `both_directions` out"),
        ("submit job.yaml --local --set init=hf:acme/other", "has no such model"),
        ("import hf:acme/tiny out --target fr", "translates only into de"),
        ("import hf:acme/tiny@v9 out", "no such model or revision"),
        ("import hf:acme/gated out", "accept its terms"),
        ("translate --model hf:tiny", "is named hf:OWNER/NAME"),
        ("chat --model hf:acme/tiny --languages de,en", "translates only from en"),
    ] {
        assert_has(&workdir.fails(2, command), problem);
    }
    hub.state().files.remove("tokenizer_config.json");
    assert_has(&workdir.fails(2, "translate --model hf:acme/tiny"), "--languages en,de");
    hub.state().files.insert("config.json", r#"{"model_type": "gpt2"}"#.into());
    assert_has(&workdir.fails(2, "import hf:acme/tiny out"), r#"its model_type is "gpt2""#);
    assert_eq!(hub.downloads(WEIGHTS), 0);
}

#[test]
fn the_cache_keeps_whole_files_and_stands_in_for_the_hub() {
    let (mut workdir, hub) = workdir_with_hub();
    // Only the worker, which has been given the whole folder, finds that its files are no model.
    let reaches_the_import =
        |workdir: &Workdir| assert_has(&workdir.fails(2, "import hf:acme/tiny out"), UNUSABLE);
    hub.state().damaged = Some(WEIGHTS);
    assert_has(&workdir.fails(1, "import hf:acme/tiny out"), "model.safetensors arrived damaged");
    hub.state().is_down = true;
    assert_has(&workdir.fails(1, "import hf:acme/tiny out"), "cannot reach the Hub");
    assert_has(&workdir.fails(0, "submit job.yaml --dry-run --remote-data"), "not checked");

    (hub.state().damaged, hub.state().is_down) = (None, false);
    reaches_the_import(&workdir);
    assert_has(&workdir.fails(2, "submit job.yaml --local"), UNUSABLE);
    let downloads = [WEIGHTS, "source.spm", ".bin", ".h5"].map(|file| hub.downloads(file));
    assert_eq!(downloads, [2, 1, 0, 0]);
    let folder = format!("hf/hub/models--acme--tiny/snapshots/{}", "a".repeat(40));
    assert_eq!(workdir.read(&format!("{folder}/{WEIGHTS}")), "weights");

    hub.state().is_down = true;
    reaches_the_import(&workdir);
    hub.state().requests.clear();
    workdir.environment.push(("HF_HUB_OFFLINE", "1".into()));
    reaches_the_import(&workdir);
    assert_has(&workdir.fails(2, "import hf:acme/other out"), "HF_HUB_OFFLINE is set");
    assert_eq!(hub.state().requests, [""; 0]);
}

#[test]
fn on_a_cluster_the_worker_downloads_the_weights() {
    let (workdir, hub) = workdir_with_hub();
    let mut cluster = Cluster::start_with(workdir, "", "");
    let job = cluster.ok("submit job.yaml");
    assert_eq!(hub.downloads(WEIGHTS), 0);
    cluster.add_worker(1, 1);
    assert_has(&cluster.fails(2, &format!("wait {job}")), UNUSABLE);
    assert_eq!(hub.downloads(WEIGHTS), 1);
    let pinned = format!("importing hf:acme/tiny@{} (licence: cc-by-nc-4.0)", "a".repeat(40));
    assert_has(&cluster.ok(&format!("logs {job}")), &pinned);
}

#[test]
#[ignore = "needs google-t5/t5-small, from the Hub or its cache"]
fn t5_small_translates_by_name_and_fine_tunes_for_both_directions() {
    let mut workdir = Workdir::new();
    workdir.environment = vec![("HF_ASSETS_CACHE", workdir.path("assets").display().to_string())];
    workdir.write("input", "The house is wonderful.\n");
    let translation = "Das Haus ist wunderbar.\n";
    let by_name = "translate --model hf:google-t5/t5-small --languages en,de --device cpu input";
    assert_eq!(workdir.ok(by_name), translation);

    let chats = "data convert --job tiny.yaml --data chat";
    workdir.write("chats.jsonl", workdir.ok(chats));
    workdir.ok("init desk --from chats.jsonl --languages en,de --model hf:google-t5/t5-small");
    let report = workdir.json(
        "submit desk/job.yaml --local --output out --set resources.device=cpu \
         --set stages.finetune.steps=2 --set stages.finetune.batch.tokens=64 --set evaluate.beam=1",
    );
    let published = &report["published"];
    assert_eq!([&published["name"], &published["license"]], ["google-t5/t5-small", "apache-2.0"]);
    let pinned = format!("hf:google-t5/t5-small@{}", published["revision"].as_str().unwrap());
    assert_has(&workdir.read("out/job.yaml"), &pinned);
    let config: Value = serde_json::from_str(&workdir.read("out/model/config.json")).unwrap();
    assert_eq!(config["published"], *published);
    assert!(report["scores_before"]["test"]["bleu"].as_f64().unwrap() > 10.0, "{report}");
    assert!(report["scores"]["test.de-en"]["bleu"].is_number(), "{report}");

    // The second party of a chat needs no reverse model.
    workdir.write("typed", "The house is wonderful.\nDanke.\n");
    let mut chat = workdir.mmtctl("chat --model out/model --device cpu --json");
    let typed = File::open(workdir.path("typed")).unwrap();
    let (turns, _) = ended(chat.stdin(typed).output().unwrap(), 0);
    let turns: Vec<Value> = turns.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(turns[0]["translation"], translation.trim());
    assert_eq!(turns[1]["language"], "de");
    assert!(turns[1]["translation"].is_string(), "{turns:?}");
}
