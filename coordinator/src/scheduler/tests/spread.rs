//! Stages that keep further workers only while those make them faster.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::State;
use rand::Rng;

use super::*;
use crate::scheduler::spread::RETRY_MS;

const STEPS: u64 = 10_000_000;
const SHARDS: usize = 32;
const SHARD_SECONDS: f64 = 0.07;
const MINUTE_MS: u64 = 60_000;

/// A stage of 32 shards, on workers with 8 devices each.
struct Run {
    cluster: Cluster,
    job: JobId,
    step: u64,
    /// What a step spends on the network, if it has several workers.
    network_seconds: f64,
    /// Each report is off by up to this share.
    noise: f64,
    random: StdRng,
    /// How many ranks each attempt had.
    widths: Vec<usize>,
}

impl Run {
    fn start(workers: usize, network_seconds: f64, resources: Value) -> Self {
        let names = ["a", "b", "c", "d"].map(|name| (name, Cpu, 8));
        let mut cluster = Cluster::new(&names[..workers]);
        let job =
            cluster.submit(&[("/stages/0/batch/shards", json!(SHARDS)), ("/resources", resources)]);
        let (widths, random) = (vec![cluster.reach("one").len()], StdRng::seed_from_u64(0));
        Self { cluster, job, step: 0, network_seconds, noise: 0.0, random, widths }
    }

    fn add_workers(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.cluster.start_worker(hello(name, Cpu, 8)));
    }

    /// Trains ten steps at a time, and obeys every order to stop.
    fn train(&mut self, duration_ms: u64) {
        let end_ms = self.cluster.now_ms + duration_ms;
        while self.cluster.now_ms < end_ms {
            let ranks = self.cluster.reach("one");
            let busy = SHARD_SECONDS * SHARDS.div_ceil(ranks.len()) as f64;
            let is_spread = ranks.iter().any(|rank| rank.worker != ranks[0].worker);
            let seconds = (busy + if is_spread { self.network_seconds } else { 0.0 })
                * (1.0 + self.noise * self.random.random::<f64>());
            self.cluster.pass_ms((1e4 * seconds) as u64);
            self.step += 10;
            ranks.iter().for_each(|rank| self.cluster.report(rank, timing(seconds, busy)));
            self.cluster.report(&ranks[0], ten_steps(self.step, STEPS, seconds));
            if self.cluster.is_any_told_to_stop() {
                self.cluster.obey_stop(self.step);
                self.widths.push(self.cluster.reach("one").len());
            }
        }
    }
}

#[test]
fn a_stage_keeps_more_workers_only_if_they_are_faster() {
    // One worker takes 0.28 s a step, and four take 0.07 s and the network's time.
    for (network_seconds, widths) in
        [(0.05, &[8, 32][..]), (0.21, &[8, 32, 8]), (0.46, &[8, 32, 8])]
    {
        let mut run = Run::start(1, network_seconds, json!({}));
        run.train(MINUTE_MS);
        run.add_workers(&["b", "c", "d"]);
        run.train(5 * MINUTE_MS);
        assert_eq!(run.widths, widths, "{network_seconds}");
        assert_eq!(run.cluster.task(run.job, "one").restarts, 0);
    }
}

#[test]
fn a_stage_that_starts_wide_tries_one_worker_only_if_that_could_be_faster() {
    for (network_seconds, resources, widths) in [
        (0.1, json!({}), &[32][..]),
        (0.46, json!({}), &[32, 8]),
        (0.46, json!({"min": 32}), &[32]),
        (0.46, json!({"min": 9}), &[32, 16, 32]),
    ] {
        let mut run = Run::start(4, network_seconds, resources);
        run.train(5 * MINUTE_MS);
        assert_eq!(run.widths, widths);
    }
}

#[test]
fn what_it_learnt_outlasts_a_restart_but_not_an_hour() {
    let mut run = Run::start(1, 0.46, json!({}));
    run.train(MINUTE_MS);
    run.add_workers(&["b", "c", "d"]);
    run.train(2 * MINUTE_MS);
    let log = run.cluster.log(run.job);
    assert!(log.contains("to 1 worker, which trained 3571 tokens a second, against 1887 on 4"));

    run.cluster.restart();
    run.cluster.attach_all();
    run.cluster.kill_worker("a");
    run.cluster.pass_ms(1_000);
    assert_eq!(run.cluster.reach("one").len(), 8);
    run.train(MINUTE_MS);
    assert_eq!(run.widths, [8, 32, 8]);

    run.network_seconds = 0.0;
    run.cluster.pass_ms(RETRY_MS - 5 * MINUTE_MS);
    run.train(5 * MINUTE_MS);
    assert_eq!(run.widths, [8, 32, 8, 24]);
}

#[test]
fn it_still_grows_onto_a_larger_worker() {
    let mut run = Run::start(4, 0.46, json!({}));
    run.train(2 * MINUTE_MS);
    run.cluster.start_worker(hello("large", Cpu, 16));
    run.train(2 * MINUTE_MS);
    assert_eq!(run.widths, [32, 8, 16]);
}

#[test]
fn a_try_that_lacks_memory_does_not_fail_the_job() {
    let mut run = Run::start(4, 0.46, json!({}));
    while run.widths.len() == 1 {
        run.train(1);
    }
    let rank = run.cluster.reach("one").remove(0);
    run.cluster.report(&rank, failed(Cause::Permanent, "out of memory"));
    assert_eq!(run.cluster.reach("one").len(), 32);
    run.train(3 * MINUTE_MS);
    assert_eq!(run.widths, [32, 8]);

    let rank = run.cluster.reach("one").remove(0);
    run.cluster.report(&rank, failed(Cause::Permanent, "the loss is not finite"));
    assert_eq!(run.cluster.status(run.job).state(), State::Failed);
}

#[test]
fn on_any_network_it_soon_settles_on_the_faster_width() {
    for seed in 0..20 {
        let mut random = StdRng::seed_from_u64(seed);
        let (workers, network_seconds) =
            (random.random_range(1..=4), random.random_range(0.0..0.5));
        let mut run =
            Run { noise: 0.05, random, ..Run::start(workers, network_seconds, json!({})) };
        run.train(MINUTE_MS);
        run.add_workers(&["a", "b", "c", "d"][workers..]);
        run.train(6 * MINUTE_MS);
        let [narrow, wide] = [4.0 * SHARD_SECONDS, SHARD_SECONDS + network_seconds];
        let ended_on = if run.widths.last() == Some(&8) { narrow } else { wide };
        let is_good = ended_on < 1.15 * narrow.min(wide) && run.widths.len() <= 4;
        assert!(is_good, "seed {seed}: {:?} with {network_seconds} s", run.widths);
    }
}
