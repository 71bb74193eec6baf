use mmt_spec::{CorpusTask, Plan, References, TaskKind};

use crate::{Folder, keys, outline, place};

#[test]
fn a_change_reruns_only_what_it_touches() {
    let folder = Folder::new();
    let before = keys(&folder.load("job.yaml", &[]).unwrap());
    let rerun = |setting| {
        let plan = folder.load("job.yaml", &[setting]).unwrap();
        let changed = plan.tasks().iter().zip(keys(&plan)).filter(|(_, key)| !before.contains(key));
        changed.map(|(task, _)| task.name.as_str()).collect::<Vec<_>>().join(" ")
    };
    for setting in [
        "name=other",
        "graphs=false",
        "trace.steps=2",
        "resources.max=1",
        "checkpoint.every=10",
        "data.test.0.seed=0",
        "evaluate.bleu_tokenizer=13a",
        "stages.finetune.losses.sd={task: speaker, data: chat, weight: 0}",
    ] {
        assert_eq!(rerun(setting), "", "{setting}");
    }
    assert_eq!(rerun("evaluate.beam=1"), "evaluate");
    assert_eq!(rerun("stages.finetune.seed=2"), "finetune evaluate");
    assert_eq!(
        rerun("data.chat.0.path=new.json"),
        "fingerprint:chat corpus:chat leaks:chat finetune evaluate"
    );
    // A corpus that comes out the same has the same digest, which these keys do not model.
    assert_eq!(
        rerun("data.test.0.seed=1"),
        "fingerprint:test held-out:test corpus:news corpus:chat corpus:mono \
         leaks:news leaks:chat leaks:mono pretrain finetune evaluate"
    );
    assert_eq!(
        rerun("data.news.0.exclude=test"),
        "corpus:news leaks:news pretrain finetune evaluate"
    );
    assert_eq!(rerun("kernels=candle"), "pretrain finetune evaluate");
}

#[test]
fn a_stage_restarts_the_optimizer_if_it_has_its_own_or_the_schedule_has_run_out() {
    let finetune = |set: &[&str]| {
        let plan = Folder::new().load("job.yaml", set).unwrap();
        let TaskKind::Train(task) = &plan.tasks()[plan.stages()[1].train].kind else { panic!() };
        (task.restart_optimizer, task.optimizer.warmup, task.optimizer.clip)
    };
    assert_eq!(finetune(&[]), (false, 200, None));
    assert_eq!(finetune(&["stages.finetune.optimizer.clip=2"]), (true, 200, Some(2.0)));
    assert_eq!(finetune(&["optimizer.schedule=linear"]), (true, 200, None));
}

fn corpus<'a>(plan: &'a Plan, name: &str) -> &'a CorpusTask {
    let TaskKind::Corpus(task) = &plan.tasks()[place(plan, name)].kind else { panic!("{name}") };
    task
}

#[test]
fn all_that_is_scored_and_not_trained_on_is_kept_out_of_training() {
    let plan = |set: &[&str]| {
        let more = ["data.other=[{format: synthetic, dialogues: 5}]"];
        Folder::new().load("job.yaml", &[&more, set].concat()).unwrap()
    };
    let kept_out = |set: &[&str]| corpus(&plan(set), "corpus:news").decontaminate.join(" ");
    let sweep =
        "sweep=[{stage: pretrain, validate: {data: other}, grid: [{set: seed, values: [1, 2]}]}]";
    assert_eq!(kept_out(&[]), "test");
    assert_eq!(kept_out(&["decontaminate=false"]), "");
    assert_eq!(kept_out(&["evaluate.data=[other, chat]"]), "other test");
    assert_eq!(kept_out(&[sweep]), "other test");
    assert_eq!(kept_out(&["data.test=[{retrieve: news, like: chat}]"]), "");

    let references = |set: &[&str], name| corpus(&plan(set), name).references;
    assert_eq!(references(&[], "held-out:test"), Some(References::All));
    assert_eq!(references(&[sweep], "held-out:other"), Some(References::All));
    let first = "[{stage: pretrain, validate: {data: test}, grid: [{set: seed, values: [3]}]}, ";
    let late = [&sweep.replacen('[', first, 1), "decontaminate=false"];
    assert_eq!(references(&late, "held-out:other"), Some(References::All));
    assert_eq!(references(&["evaluate.data=other"], "held-out:other"), Some(References::AllOrNone));
    assert_eq!(references(&["data.news.0.exclude=other"], "held-out:other"), None);
}

#[test]
fn a_stages_evaluation_knows_only_the_corpora_up_to_that_stage() {
    let plan = Folder::new().load("job.yaml", &["stages.pretrain.evaluate={data: test}"]).unwrap();
    let outline = outline(&plan);
    assert!(
        outline.contains("evaluate:pretrain <- pretrain held-out:test leaks:news\n"),
        "{outline}"
    );
    assert!(
        outline.ends_with("finetune held-out:test leaks:news leaks:chat leaks:mono"),
        "{outline}"
    );
}

#[test]
fn a_job_stored_without_decontaminate_keeps_the_tasks_that_it_had() {
    let derived = "data.mono=[{translate: chat, with: pretrain}]";
    let chat = "data.chat=[{format: jsonl, path: chat.jsonl}]";
    let mut stored = Folder::new().load("job.yaml", &[chat, derived]).unwrap().job().clone();
    stored.decontaminate = None;
    let plan = Plan::restore(stored).unwrap();
    let outline = outline(&plan);
    let lines: Vec<_> = outline.lines().filter(|line| !line.contains("translate:")).collect();
    let expected = [
        "fingerprint:news <-",
        "fingerprint:chat <-",
        "fingerprint:test <-",
        "vocabulary <- fingerprint:news",
        "corpus:news <- fingerprint:news vocabulary",
        "corpus:chat <- fingerprint:chat vocabulary",
        "split:mono <- corpus:chat",
        "held-out:test <- fingerprint:test vocabulary",
        "leaks:news <- corpus:news held-out:test",
        "leaks:chat <- corpus:chat held-out:test",
        "pretrain <- vocabulary corpus:news",
        "finetune <- vocabulary corpus:chat corpus:mono held-out:test pretrain",
        "evaluate <- finetune held-out:test",
        "leaks:mono <- corpus:mono held-out:test",
    ];
    assert_eq!(lines, expected);
    assert_eq!(corpus(&plan, "held-out:test").references, None);
}
