//! The job files in `configs`, on synthetic stand-ins for the papers' corpora.

mod stand_ins;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::cluster::Cluster;
use crate::harness::{Workdir, hashes, of_stages};

const CONFIGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/configs");

/// The job files under `folder`, in order, as paths from the workdir.
fn jobs_in(workdir: &Workdir, folder: &str) -> Vec<String> {
    let files = files_under(&workdir.path(folder)).into_iter();
    let jobs: Vec<_> = files
        .map(|path| path.strip_prefix(workdir.path("")).unwrap().display().to_string())
        .collect();
    assert!(!jobs.is_empty(), "{folder}");
    jobs
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
    let mut files: Vec<_> = entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect();
    files.sort();
    files
}

/// Puts a copy of `configs` on the workdir, and the stand-ins in `data`.
fn furnish(workdir: &Workdir) {
    for path in files_under(Path::new(CONFIGS)) {
        let name = path.strip_prefix(CONFIGS).unwrap().to_str().unwrap();
        stand_ins::write(workdir, name, fs::read_to_string(&path).unwrap());
    }
    stand_ins::write_all(workdir);
}

#[test]
fn every_job_file_passes_a_dry_run_in_each_direction_of_its_table() {
    let workdir = Workdir::new();
    furnish(&workdir);
    let tasks = |job: &str, options: &str| {
        workdir.json(&format!("submit {job} --dry-run --data-dir data {options}"))["tasks"]
            .to_string()
    };
    for job in jobs_in(&workdir, "papers") {
        tasks(&job, "");
    }
    for job in [jobs_in(&workdir, "small"), jobs_in(&workdir, "published")].concat() {
        tasks(&job, "--remote-data");
    }

    let all = ["en-de", "de-en", "en-zh", "zh-en"];
    for (table, directions, preset) in [
        ("table3.yaml", &all[..], "big"),
        ("table4.yaml", &all, "base"),
        ("table5", &all, "base"),
        ("table5", &all, "big"),
        ("table6", &all[..2], "base"),
        ("table7", &all[..2], "base"),
        ("figure5", &all[..2], "base"),
        ("table8", &all[2..], "big"),
        ("table10.yaml", &all, "big"),
    ] {
        let mut plans = Vec::new();
        for job in jobs_in(&workdir, &format!("papers/{table}")) {
            for direction in directions {
                let settings =
                    format!("--set extends=papers/{direction}.yaml --set model.preset={preset}");
                let plan = tasks(&job, &settings);
                assert!(!plans.contains(&plan), "{job} in {direction} repeats another row");
                plans.push(plan);
            }
        }
    }
}

#[test]
fn the_manual_names_every_job_file() {
    let manual = include_str!("../../docs/papers.md");
    for entry in fs::read_dir(Path::new(CONFIGS).join("papers")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(manual.contains(&format!("`{name}")), "{name}");
    }
}

/// Shrinks a job file and all that build on it, even those that only borrow its model.
/// A batch still has room for the long gibberish that two steps of training translate into.
fn shrink(workdir: &Workdir, job: &str, stages: [&str; 3]) {
    let (small, full) = (format!("papers/{job}.yaml"), format!("{job}-full.yaml"));
    fs::rename(workdir.path(&small), workdir.path(&format!("papers/{full}"))).unwrap();
    let stages = stages.map(|name| {
        format!("  - {{name: {name}, steps: 2, epochs: null, batch: {{tokens: 768, shards: 1}}}}\n")
    });
    let sizes = "vocabulary: {size: 500}\nmodel: {width: 16, ffn: 16, heads: 2, layers: 2}";
    workdir.write(&small, format!("extends: {full}\n{sizes}\nstages:\n{}", stages.concat()));
}

#[test]
fn each_kind_of_system_trains_and_shares_its_first_stage() {
    let cluster = Cluster::start(&[2], 1);
    furnish(&cluster);
    shrink(&cluster, "en-de", ["pretrain", "intermediate", "finetune"]);
    shrink(&cluster, "umd", ["pretrain", "prewarm", "adapt"]);
    let submit = |job: &str| cluster.ok(&format!("submit {job} --data-dir data")).trim().to_owned();
    let finish = |id: &String| -> Value { cluster.json(&format!("wait {id}")) };

    let tables = ["papers/table5", "papers/umd", "papers/table8", "papers/table9/en-zh"]
        .map(|table| Vec::from_iter(jobs_in(&cluster, table).iter().map(|job| submit(job))));
    let others = [
        "papers/de-en.yaml",
        "papers/table3.yaml",
        "papers/table6/3-no-source.yaml",
        "papers/table10.yaml",
        "papers/table4.yaml --set sweep.0.grid.0.values=[0,1] --set sweep.0.grid.1.values=[1] \
         --set sweep.1.grid.0.values=[1] --set sweep.1.grid.1.values=[0,1]",
        "papers/figure4.yaml --set sweep.0.grid.0.values=[1,2]",
    ]
    .map(submit);

    for ids in tables {
        let reports: Vec<_> = ids.iter().map(finish).collect();
        let first_stages = reports.iter().map(|report| of_stages(report, "reused")[0].clone());
        assert!(first_stages.filter(|reused| reused == false).count() <= 1, "{reports:?}");
        let mut models: Vec<_> = reports.iter().map(|report| hashes(report).pop()).collect();
        models.dedup();
        assert_eq!(models.len(), ids.len(), "{reports:?}");

        let comparison = cluster.json(&format!("compare {}", ids.join(" ")));
        let rows = comparison["systems"].as_array().unwrap();
        assert_eq!(rows.len(), ids.len());
        for (row, report) in rows.iter().zip(&reports) {
            assert_eq!(row["name"], report["name"]);
            assert_eq!(row["scores"]["ter"]["mean"], report["scores"]["test"]["ter"]);
        }
    }
    for id in &others {
        assert_eq!(finish(id)["state"], "succeeded");
    }
}
