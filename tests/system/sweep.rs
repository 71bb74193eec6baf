//! Rounds of grid search on a cluster.

use serde_json::Value;

use crate::cluster::Cluster;
use crate::harness::{assert_has, hashes, of_stages};

/// In each round the winner is the point that learns the most, and is not the first.
const SWEEP: &str = "
extends: tiny.yaml
optimizer: {warmup: 2}
sweep:
  - stage: intermediate
    validate: {data: test, metric: perplexity}
    grid:
      - {set: stages.intermediate.steps, values: [1, 12]}
      - set: [stages.intermediate.losses.ud_mono.weight, stages.finetune.losses.ud_mono.weight]
        values: [0, 0.5]
  - stage: finetune
    validate: {data: test, metric: perplexity}
    grid: [{set: stages.finetune.steps, values: [1, 15, 2]}]";

#[test]
fn each_round_starts_from_the_last_winner_which_is_the_result() {
    let cluster = Cluster::start(&[2], 1);
    cluster.write("sweep.yaml", SWEEP);
    let plan = cluster.ok("submit sweep.yaml --dry-run");
    assert_has(&plan, "round 1: train 4 points up to intermediate");
    assert_has(&plan, "stages.finetune.steps: 1, 15, 2");

    let report = cluster.json("submit sweep.yaml --output out");
    let rankings = [0, 1].map(|round| report["sweep"][round]["ranking"].as_array().unwrap());
    assert_eq!(rankings.map(Vec::len), [4, 3]);
    assert!(
        rankings.iter().all(|points| points.is_sorted_by_key(|it| it["value"].as_f64().unwrap()))
    );
    assert_eq!(of_stages(&report, "steps"), [4, 12, 15]);
    assert_eq!(rankings[1][0]["value"], report["stages"][2]["validation"]["value"]);

    let winners = rankings.iter().flat_map(|points| points[0]["settings"].as_object().unwrap());
    let settings: Vec<_> = winners.map(|(key, value)| format!("--set {key}={value}")).collect();
    let by_hand = format!("submit sweep.yaml --set sweep=null {}", settings.join(" "));
    for rerun in [&by_hand, "submit out/job.yaml"] {
        let rerun = cluster.json(&format!("{rerun} --wait"));
        assert_eq!(of_stages(&rerun, "reused"), [true; 3]);
        assert_eq!((hashes(&rerun), &rerun["sweep"]), (hashes(&report), &Value::Null));
        assert_eq!(rerun["scores"], report["scores"]);
    }
}
