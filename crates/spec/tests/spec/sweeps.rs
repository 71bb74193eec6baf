//! How a plan grows, round by round.

use std::collections::HashSet;

use mmt_spec::Plan;

use crate::{Folder, key, keys};

/// Section 4.4.2 of the paper.
const GRID: &str = "
    extends: job.yaml
    stages:
      - name: finetune
        losses: {sd: {task: speaker, data: chat}}
      - name: last
        steps: 100
        batch: {tokens: 4096, shards: 4}
        context: {encoder: flat}
        losses:
          nct: {task: translate, data: chat}
          ud: {task: utterance, data: chat}
          sd: {task: speaker, data: chat}
    sweep:
      - stage: finetune
        validate: {data: test}
        grid:
          - set: stages.finetune.losses.ud.weight
            values: &tenths [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
          - {set: stages.finetune.losses.sd.weight, values: *tenths}
      - stage: last
        validate: {data: test, metric: perplexity}
        grid:
          - {set: stages.last.losses.ud.weight, values: *tenths}
          - {set: stages.last.losses.sd.weight, values: *tenths}";

fn trainings(plan: &Plan) -> usize {
    plan.tasks().iter().filter(|task| task.kind.train().is_some()).count()
}

#[test]
fn the_papers_search_trains_each_stage_once_and_ends_as_the_winners_job() {
    let folder = Folder::new().with("grid.yaml", GRID);
    let mut plan = folder.load("grid.yaml", &[]).unwrap();
    assert_eq!((trainings(&plan), plan.stages().len(), plan.model()), (1 + 121, 1, None));
    assert_eq!(plan.rounds()[0].points[24].label(), "ud.weight=0.2 sd.weight=0.2");

    let before = plan.tasks().to_vec();
    plan.decide(24).unwrap();
    assert_eq!(plan.tasks()[..before.len()], before);
    assert_eq!(trainings(&plan), 1 + 121 + 121);
    assert_eq!(plan.stages()[1].train, plan.rounds()[0].points[24].train);

    plan.decide(6).unwrap();
    assert_eq!(trainings(&plan), 1 + 121 + 121);
    assert_eq!(plan.model(), Some(plan.rounds()[1].points[6].train));
    let names: HashSet<_> = plan.tasks().iter().map(|task| &task.name).collect();
    assert_eq!(names.len(), plan.tasks().len());

    let by_hand = [
        "sweep=null",
        "stages.finetune.losses={ud: {weight: 0.2}, sd: {weight: 0.2}}",
        "stages.last.losses={ud: {weight: 0}, sd: {weight: 0.6}}",
    ];
    let by_hand = folder.load("grid.yaml", &by_hand).unwrap();
    assert_eq!(plan.result(), by_hand.job());
    assert_eq!(key(&plan, "evaluate"), key(&by_hand, "evaluate"));
}

#[test]
fn a_point_is_the_job_that_set_would_make() {
    let own_optimizer = "stages.finetune.optimizer={clip: 1}";
    let axes = [
        ("optimizer.warmup", "50"),
        ("optimizer.learning_rate", "0.01"),
        ("optimizer.schedule", "linear"),
        ("model.layers", "2"),
        ("model.width", "256"),
        ("model.tie_output", "true"),
        ("stages.finetune.losses", "{ud: null}"),
        ("stages.finetune.losses.ud.ramp", "null"),
        ("stages.pretrain.losses.sent.data", "chat"),
    ];
    for (name, value) in axes {
        let grid = format!("[{{set: {name}, values: [{value}]}}]");
        let sweep = format!("sweep=[{{stage: finetune, validate: {{data: test}}, grid: {grid}}}]");
        let folder = Folder::new();
        let loaded = folder.load("job.yaml", &[own_optimizer, &sweep]).unwrap();
        let sent = serde_json::from_str(&serde_json::to_string(loaded.job()).unwrap()).unwrap();
        let swept = Plan::new(sent).unwrap();
        let set = folder.load("job.yaml", &[own_optimizer, &format!("{name}={value}")]).unwrap();
        assert_eq!(
            keys(&swept)[swept.rounds()[0].points[0].train],
            key(&set, "finetune"),
            "{name}"
        );
    }
}

#[test]
fn winners_that_clash_with_a_later_round_leave_the_plan_as_it_was() {
    let round = |axis| format!("{{stage: pretrain, validate: {{data: test}}, grid: [{axis}]}}");
    let rounds =
        ["{set: model.width, values: [64, 512]}", "{set: model.heads, values: [16]}"].map(round);
    let mut plan =
        Folder::new().load("job.yaml", &[&format!("sweep=[{}]", rounds.join(","))]).unwrap();
    let problem = plan.decide(0).unwrap_err().to_string();
    assert!(problem.starts_with("sweep.1: with model.heads=16: model: fused kernels"), "{problem}");
    assert_eq!((plan.rounds().len(), plan.rounds()[0].winner), (1, None));
}
