use mmt_spec::TaskKind;

use crate::{Folder, keys};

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
    assert_eq!(
        rerun("data.test.0.seed=1"),
        "fingerprint:test held-out:test leaks:news leaks:chat leaks:mono finetune evaluate"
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
