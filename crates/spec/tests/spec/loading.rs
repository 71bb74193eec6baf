use std::path::Path;

use mmt_spec::{Job, Overrides};

use crate::{Folder, JOB};

fn job(folder: &Folder, name: &str, set: &[&str]) -> Job {
    folder.load(name, set).unwrap().job().clone()
}

#[test]
fn job_yaml_shows_the_defaults_and_loads_again() {
    let folder = Folder::new();
    let original = job(&folder, "job.yaml", &["stages.finetune.optimizer.clip=1", "graphs=false"]);
    insta::assert_snapshot!(folder.shorten(&original.to_yaml()));
    let elsewhere = Folder::new().with("job.yaml", original.to_yaml());
    assert_eq!(job(&elsewhere, "job.yaml", &[]), original);
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let folder = Folder::new();
    let clean = job(&folder, "job.yaml", &[]);
    let saved = [
        format!("\u{feff}{}\r\n", JOB.replace('\n', "\r\n")),
        format!("---\n{}", JOB.trim_end()),
        JOB.replace("steps: 2000", "steps: 2e3").replace("weight: 0.2", "weight: 2e-1"),
        JOB.replace("{tokens: 4096, shards: 8}", "&batch {tokens: 4096, shards: 8}")
            .replace("{tokens: 4096, shards: 4}", "{<<: *batch, shards: 4}"),
    ];
    saved.iter().fold(folder, |folder, text| {
        let folder = folder.with("saved.yaml", text);
        assert_eq!(job(&folder, "saved.yaml", &[]), clean, "{text}");
        folder
    });
}

#[test]
fn no_is_norwegian_and_a_number_can_be_a_name() {
    let text = "
        name: 2024
        languages: {source: no, target: en}
        data: {1: [{format: jsonl, path: 7}]}
        stages: [{name: 1, steps: 1, batch: {tokens: 8, shards: 1}, losses: {1: {task: translate, data: 1}}}]";
    let job = job(&Folder::new().with("job.yaml", text), "job.yaml", &[]);
    assert_eq!((job.name.as_str(), job.languages.source.as_str()), ("2024", "no"));
    assert_eq!(self::job(&Folder::new().with("job.yaml", job.to_yaml()), "job.yaml", &[]), job);
}

#[test]
fn extends_and_set_follow_the_same_rules() {
    let child = "
        extends: job.yaml
        optimizer: {clip: 1}
        evaluate: null
        stages:
          - {name: finetune, losses: {ud: null, nct: {data: [chat, news]}}}
          - {name: more, epochs: 1, batch: {tokens: 8, shards: 1}, losses: {a: {task: translate, data: chat}}}";
    let folder = Folder::new().with("child.yaml", child);
    let extended = job(&folder, "child.yaml", &[]);
    let names: Vec<_> = extended.stages.iter().map(|stage| stage.name.as_str()).collect();
    assert_eq!(names, ["pretrain", "finetune", "more"]);
    assert_eq!((extended.optimizer.warmup, extended.optimizer.clip), (200, Some(1.0)));
    assert_eq!(extended.evaluate, None);
    assert_eq!(extended.stages[1].steps, Some(500));
    assert_eq!(extended.stages[1].losses.keys().collect::<Vec<_>>(), ["nct"]);

    let settings = [
        "optimizer.clip=1",
        "evaluate=null",
        "stages.finetune.losses.ud=null",
        "stages.finetune.losses.nct={data: [chat, news]}",
        "stages=[{name: more, epochs: 1, batch: {tokens: 8, shards: 1}}]",
        "stages.more.losses.a={task: translate, data: chat}",
    ];
    assert_eq!(job(&folder, "job.yaml", &settings), extended);
}

#[test]
fn a_path_starts_at_the_file_that_wrote_it_or_at_the_data_dir() {
    let child = "extends: ../job.yaml\ndata: {chat: [{format: jsonl, path: own.jsonl}]}";
    let folder = Folder::new().with("sub/child.yaml", child);
    let root = folder.0.path();
    let paths = |data_dir: Option<&str>| {
        let set = vec!["data.news.1.path=set.tsv".into(), "data.mono.0.path=/fixed".into()];
        let overrides = Overrides { data_dir: data_dir.map(Into::into), set };
        let plan = mmt_spec::load(&root.join("sub/child.yaml"), &overrides).unwrap();
        let sources = plan.job().data.values().flatten();
        sources.filter_map(|source| source.paths().next().cloned()).collect::<Vec<_>>()
    };
    let here = std::env::current_dir().unwrap();
    let beside = [
        root.join("sub/../news.en.gz"),
        here.join("set.tsv"),
        "/fixed".into(),
        root.join("sub/own.jsonl"),
    ];
    assert_eq!(paths(None), beside);
    let in_data_dir = ["/data/news.en.gz", "/data/set.tsv", "/fixed", "/data/own.jsonl"];
    assert_eq!(paths(Some("/data")), in_data_dir.map(Path::new));
}

#[test]
fn a_setting_can_change_which_file_is_extended() {
    let folder = Folder::new()
        .with("zh/base.yaml", "extends: ../job.yaml\nseed: 7")
        .with("system.yaml", "extends: job.yaml\nname: system");
    let setting = format!("extends={}", folder.0.path().join("zh/base.yaml").display());
    let job = job(&folder, "system.yaml", &[&setting]);
    assert_eq!((job.name.as_str(), job.seed), ("system", 7));
}

#[test]
fn the_jobs_of_the_benchmarks_load() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/jobs");
    for name in ["base.yaml", "soak.yaml"] {
        let plan = mmt_spec::load(&folder.join(name), &Overrides::default()).unwrap();
        assert!(plan.model().is_some(), "{name}");
    }
}

#[test]
fn a_written_job_follows_another_data_folder() {
    let folder = Folder::new();
    let original = job(&folder, "job.yaml", &[]);
    let moved = "extends: out/job.yaml\ndata_dir: moved";
    let folder = folder.with("out/job.yaml", original.to_yaml()).with("moved.yaml", moved);
    let overrides = Overrides { data_dir: Some(folder.0.path().join("moved")), set: Vec::new() };
    let load =
        |name| mmt_spec::load(&folder.0.path().join(name), &overrides).unwrap().job().clone();
    assert_ne!(load("job.yaml").data, original.data);
    assert_eq!(load("out/job.yaml"), load("job.yaml"));
    assert_eq!(job(&folder, "moved.yaml", &[]), load("job.yaml"));
}

#[test]
fn a_jobs_id_names_its_model_unless_a_saved_model_has_that_name() {
    let folder = Folder::new().with("job-8/config.json", "{}");
    let init = |name: &str| {
        let text = format!("extends: job.yaml\ninit: {name}");
        std::fs::write(folder.0.path().join("init.yaml"), text).unwrap();
        job(&folder, "init.yaml", &[]).init.unwrap()
    };
    assert_eq!(["job-7", "job-8"].map(|name| init(name).is_absolute()), [false, true]);
}
