//! What a job, a caller or a stranger cannot do.

mod ranks;
mod tls;
mod users;

use std::fs;
use std::os::unix::fs::symlink;

use mmt_spec::MODEL_FILES;

use crate::cluster::{Cluster, refusal};
use crate::harness::{Workdir, assert_has, ended};

/// All of `tiny.yaml` that a vocabulary from a few words can train.
pub const FIRST_STAGE: &str = "--set stages.intermediate.skip=true --set stages.finetune.skip=true";

#[test]
fn tokens_are_separate_and_show_nowhere() {
    let cluster = Cluster::start(&[1], 1);
    let as_user = "--name b --token-file state/user.token --exit-with-stdin";
    let mut seen = vec![
        refusal(3, cluster.command(env!("CARGO_BIN_EXE_mmt-worker"), as_user)),
        cluster.fails(3, "status --token-file state/worker.token"),
    ];
    cluster.ok("submit tiny.yaml --set stages.finetune.steps=1000000");
    cluster.wait_for_checkpoint("job-1");

    let processes = cluster.processes();
    assert_eq!(processes.len(), 3, "the coordinator, the worker and its rank");
    let lossy = |path: String| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    for (pid, _) in processes {
        seen.extend(["cmdline", "environ"].map(|file| lossy(format!("/proc/{pid}/{file}"))));
    }
    seen.extend(
        ["logs job-1", "status job-1 --json", "workers --json"].map(|line| cluster.ok(line)),
    );
    seen.extend(["coordinator.log", "node0.log"].map(|log| cluster.read(log)));
    for token in ["state/user.token", "state/worker.token"].map(|file| cluster.read(file)) {
        assert!(seen.iter().all(|text| !text.contains(&token[..16])));
    }
}

#[test]
fn a_job_reads_nothing_outside_the_data_root() {
    let mut cluster = Cluster::start_with(Workdir::new(), "", "--data-root root");
    for folder in ["root", "root-2"] {
        fs::create_dir_all(cluster.path(folder).join("model")).unwrap();
        cluster.write(&format!("{folder}/text"), "one\teins\n");
        MODEL_FILES.iter().for_each(|file| cluster.write(&format!("{folder}/model/{file}"), "{}"));
    }
    let weights = cluster.path("root/model/model.safetensors");
    fs::remove_file(&weights).unwrap();
    symlink("../../root-2/model/model.safetensors", weights).unwrap();
    symlink("../root-2/text", cluster.path("root/link")).unwrap();
    symlink("../root-2", cluster.path("root/door")).unwrap();
    symlink("text", cluster.path("root/alias")).unwrap();
    cluster.add_worker(1, 1);

    let pairs = |source: &str| format!("data: {{pairs: [{source}]}}");
    let tsv = |path| pairs(&format!("{{format: tsv, columns: [en, de], path: '{path}'}}"));
    let paths = [
        "root-2/text",
        "root-2/lost",
        "root/../root-2/text",
        "root/*/../../root-2/text",
        "root/link",
        "root/l*",
        "root/door/text",
        "root/*/text",
    ];
    let mut escapes = paths.map(tsv).to_vec();
    escapes.push(pairs("{format: parallel, files: {en: root/text, de: root/link}}"));
    escapes.push(pairs("{format: msctd, path: root/link, files: {en: root/text, de: root/text}}"));
    for model in ["root-2/model", "root/door/model", "root/model"] {
        escapes.extend([
            format!("init: {model}"),
            format!("evaluate: {{reverse_model: {model}}}"),
            format!(
                "data: {{plain: [{{format: dailydialog, path: root/text, language: en}}], \
                 extra: [{{translate: plain, with: {{model: {model}}}}}]}}"
            ),
        ]);
    }
    for escape in escapes {
        cluster.write("job.yaml", format!("extends: tiny.yaml\n{escape}\n"));
        let error = cluster.fails(2, "submit job.yaml --wait --remote-data");
        assert!(error.contains("leads outside the worker's --data-root"), "{escape}: {error}");
    }
    cluster.write("job.yaml", format!("extends: tiny.yaml\n{}\n", tsv("root/model/../alias")));
    cluster.ok(&format!("submit job.yaml --wait {FIRST_STAGE}"));
}

/// Submits a job that trains on the file at `path`.
fn reading(path: &str) -> String {
    format!(
        r#"submit tiny.yaml {FIRST_STAGE} --set data.pairs=[{{"format":"tsv","columns":["en","de"],"path":"{path}"}}]"#
    )
}

#[test]
fn a_worker_without_a_root_reads_no_file_but_a_local_run_does() {
    let mut cluster = Cluster::start(&[], 1);
    let mut worker = cluster.worker_command(1, 1);
    worker.env_remove("MMT_DATA_ROOT");
    cluster.add_worker_by(worker);
    cluster.write("text", "one\teins\n");
    let error = cluster.fails(2, &format!("{} --wait --remote-data", reading("text")));
    assert_has(&error, "start it with `--data-root DIR`");

    let workdir = Workdir::new();
    let mut local =
        workdir.mmtctl(&format!("{} --local", reading(cluster.path("text").to_str().unwrap())));
    ended(local.env_remove("MMT_DATA_ROOT").output().unwrap(), 0);
}

#[test]
fn a_root_around_the_state_exposes_neither_tokens_nor_other_jobs() {
    let mut cluster = Cluster::start_with(Workdir::new(), "--artifacts shared", "--data-root .");
    cluster.add_worker(1, 1);
    cluster.ok(&format!("submit tiny.yaml --wait {FIRST_STAGE}"));
    for path in ["state/worker.token", "state/jobs.sqlite", "shared/*/*/*/output/references/*"] {
        let error = cluster.fails(2, &format!("{} --wait --remote-data", reading(path)));
        assert_has(&error, "which no job may read");
    }
}

#[test]
fn a_name_in_a_job_cannot_become_a_path() {
    let cluster = Cluster::start(&[], 1);
    for name in ["../../beside", "/beside", ".."] {
        for job in [
            format!("data: {{'{name}': [{{format: synthetic}}]}}\nevaluate: {{data: '{name}'}}"),
            format!(
                "stages: [{{name: '{name}', steps: 1, batch: {{tokens: 8, shards: 1}}, \
                 losses: {{sent: {{task: translate, data: pairs}}}}}}]"
            ),
        ] {
            cluster.write("job.yaml", format!("extends: tiny.yaml\n{job}\n"));
            assert_has(&cluster.fails(2, "submit job.yaml"), "letters");
        }
    }
}

#[test]
fn a_download_writes_through_no_link() {
    let workdir = Workdir::new();
    workdir.ok("submit tiny.yaml --local");
    ["out", "beside"].iter().for_each(|folder| fs::create_dir(workdir.path(folder)).unwrap());
    workdir.write("beside/precious", "mine");
    symlink("../beside/precious", workdir.path("out/report.json")).unwrap();
    symlink("../beside", workdir.path("out/model")).unwrap();
    assert_has(&workdir.fails(2, "download job-1 out"), "out/model is a link");
    assert_eq!(fs::read_dir(workdir.path("out")).unwrap().count(), 2);

    // The folder itself is the user's choice, so it may be a link.
    symlink("out", workdir.path("latest")).unwrap();
    assert_has(&workdir.fails(2, "download job-1 latest --no-model"), "latest/report.json");
    fs::remove_file(workdir.path("out/report.json")).unwrap();
    workdir.ok("download job-1 latest --no-model");
    assert_has(&workdir.read("out/report.json"), "succeeded");
    assert_eq!(workdir.read("beside/precious"), "mine");
    assert_eq!(fs::read_dir(workdir.path("beside")).unwrap().count(), 1);
}

#[test]
fn a_job_file_that_would_exhaust_memory_is_refused() {
    let workdir = Workdir::new();
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
    workdir
        .write("bomb.yaml", format!("a0: &a0 text\n{}", (1..=30).map(level).collect::<String>()));
    workdir.write("deep.yaml", format!("a: {}", "[".repeat(100_000)));
    workdir.write("loop.yaml", "extends: loop.yaml\n");
    fs::File::create(workdir.path("huge.yaml")).unwrap().set_len(1 << 40).unwrap();
    for (file, problem) in [
        ("bomb.yaml", "aliases"),
        ("deep.yaml", "nested over 32 levels"),
        ("loop.yaml", "extends"),
        ("huge.yaml", "larger than 256 KiB"),
    ] {
        assert_has(&workdir.fails(2, &format!("submit {file} --dry-run")), problem);
    }
}
