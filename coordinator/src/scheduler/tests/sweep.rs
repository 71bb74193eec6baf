//! Rounds of grid search.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::State;
use mmt_spec::Length;

use super::*;

fn searching(sweep: Value) -> (Cluster, JobId) {
    let mut cluster = Cluster::new(&[("a", Cpu, 3)]);
    let job = cluster.submit(&[("/sweep", sweep), ("/resources", json!({"max": 1}))]);
    (cluster, job)
}

/// Gives the round's points these scores, in the grid's order.
fn score(cluster: &mut Cluster, values: &[f64]) {
    cluster.finish(|process| !matches!(process.kind(), TaskKind::Validate(_)));
    let mut scorers: Vec<_> = cluster.processes.values().cloned().collect();
    scorers.sort_by_key(|process| process.launch.attempt);
    assert_eq!(scorers.len(), values.len());
    for (process, &value) in scorers.iter().zip(values) {
        let TaskKind::Validate(task) = process.kind() else { panic!("it is no validation") };
        cluster.report(process, finished(value.to_string(), task.settings.metric, value));
    }
}

fn ranking(cluster: &Cluster, job: JobId, round: usize) -> Vec<(usize, Option<f64>)> {
    let report = cluster.job_report(job);
    report.sweep[round].ranking.iter().map(|point| (point.point, point.value)).collect()
}

#[test]
fn each_round_starts_from_the_last_ones_winner_even_after_a_restart() {
    let (mut cluster, job) = searching(sweep());
    score(&mut cluster, &[20.0, 30.0, 30.0]);
    assert_eq!(ranking(&cluster, job, 0), [(2, Some(30.0)), (3, Some(30.0)), (1, Some(20.0))]);
    // The second round's first point is the first one's winner.
    assert_eq!(ranking(&cluster, job, 1), [(1, Some(30.0)), (2, None)]);
    let TaskKind::Train(longer) = cluster.reach("two")[0].kind() else { panic!() };
    assert_eq!((longer.losses[0].weight, longer.length), (2.0, Length::Steps(200)));

    cluster.restart();
    cluster.attach_all();
    cluster.pass_ms(1_000);
    let winner = cluster.reach("two").remove(0);
    score(&mut cluster, &[31.0]);
    cluster.finish_all();
    let report = cluster.job_report(job);
    assert_eq!(report.state, mmt_spec::State::Succeeded);
    assert!(winner.launch.output.contains(report.stages[1].weights_sha256.as_ref().unwrap()));
    assert_eq!((cluster.attempts_at("one"), cluster.attempts_at("two")), (1, 4));

    assert_eq!(cluster.gc(&[], false).len(), 3);
    assert!(!cluster.was_removed(&winner.launch.output));
}

#[test]
fn the_lowest_perplexity_wins() {
    let mut rounds = sweep();
    rounds[0]["validate"]["metric"] = json!("perplexity");
    let (mut cluster, job) = searching(rounds);
    score(&mut cluster, &[9.0, 8.0, 7.0]);
    assert_eq!(ranking(&cluster, job, 0)[0], (3, Some(7.0)));
}

#[test]
fn a_point_that_diverges_comes_last_and_the_job_fails_only_if_all_do() {
    for diverging in [2, 3] {
        let (mut cluster, job) = searching(sweep());
        for rank in cluster.reach("two").iter().take(diverging) {
            cluster.report(rank, failed(Cause::Permanent, "the loss is NaN"));
        }
        cluster.finish_all();
        if diverging == 3 {
            assert_eq!(cluster.status(job).reason, "two#1.3: the loss is NaN");
            cluster.resume(job);
            cluster.finish_all();
        }
        assert_eq!(cluster.status(job).state(), State::Succeeded);
        assert_eq!(ranking(&cluster, job, 0)[1..], [(1, None), (2, None)]);
    }
}

#[test]
fn a_search_of_242_points_pretrains_once() {
    let axis =
        |set: &str, first: u32| json!({"set": [set], "values": Vec::from_iter(first..first + 11)});
    let mut rounds = sweep();
    let weight = "stages.two.losses.sent.weight";
    rounds[0]["grid"] = json!([axis(weight, 1), axis("stages.two.steps", 1)]);
    rounds[1]["grid"] = json!([axis("stages.two.seed", 2), axis("stages.two.batch.tokens", 600)]);
    let (mut cluster, job) = searching(rounds);
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
    assert_eq!((cluster.attempts_at("one"), cluster.attempts_at("two")), (1, 242));
}

#[test]
fn a_tie_goes_to_the_lower_loss() {
    let (mut cluster, job) = searching(sweep());
    cluster.finish(|process| !matches!(process.kind(), TaskKind::Validate(_)));
    let mut scorers: Vec<_> = cluster.processes.values().cloned().collect();
    scorers.sort_by_key(|process| process.launch.attempt);
    for (process, loss) in scorers.iter().zip([3.0, 1.0, 2.0]) {
        let score = json!({"step": 1, "metric": "bleu", "value": 0, "best": true, "loss": loss});
        let outcome_json = json!({"validation": score}).to_string();
        cluster
            .report(process, Body::Finished(Finished { digest: loss.to_string(), outcome_json }));
    }
    assert_eq!(ranking(&cluster, job, 0), [2, 3, 1].map(|point| (point, Some(0.0))));
}
