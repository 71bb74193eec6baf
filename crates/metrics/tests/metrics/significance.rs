//! The bootstrap, on systems whose difference is known.

use mmt_metrics::{Bootstrap, Estimate, Statistics, TerOptions, ter};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::assert_close;

const BOOTSTRAP: Bootstrap = Bootstrap { resamples: 200, seed: 1 };

/// The TER of a run whose one-word lines are wrong where `errors` says so.
fn run(errors: impl Iterator<Item = bool>) -> Statistics {
    let lines: Vec<_> = errors.map(|is_wrong| if is_wrong { "wrong" } else { "right" }).collect();
    ter(&lines, &[vec!["right"; lines.len()]], TerOptions::default()).unwrap().statistics
}

fn system(error_rate: f64, random: &mut ChaCha8Rng) -> Estimate {
    BOOTSTRAP.estimate(&[&run((0..300).map(|_| random.random_bool(error_rate)))])
}

#[test]
fn chance_is_seldom_significant_and_a_real_gap_nearly_always() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let mut marked = |rate| {
        (0..100).filter(|_| system(rate, random).p_value(&system(0.5, random)) < 0.05).count()
    };
    // The test is one-sided, in the direction of the gap, so equals are marked a tenth of the time.
    let (by_chance, rightly) = (marked(0.5), marked(0.35));
    assert!((3..=18).contains(&by_chance) && rightly >= 93, "{by_chance} {rightly}");
}

#[test]
fn a_system_is_never_unlike_itself() {
    let system = system(0.5, &mut ChaCha8Rng::seed_from_u64(1));
    assert_eq!(system.p_value(&system), 1.0);
}

#[test]
fn the_seed_alone_decides_the_resamples() {
    let run = run((0..300).map(|line| line % 3 == 0));
    let interval = |seed, threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Bootstrap { seed, ..BOOTSTRAP }.estimate(&[&run]).interval())
    };
    assert_eq!(interval(1, 1), interval(1, 3));
    assert_ne!(interval(1, 1), interval(2, 1));
}

#[test]
fn seeds_give_their_mean_and_sample_deviation() {
    let [one, two, three] = [1, 2, 6].map(|errors| run((0..10).map(|line| line < errors)));
    let seeds = BOOTSTRAP.estimate(&[&one, &two, &three]);
    assert_close(seeds.mean(), 30.0);
    assert_close(seeds.spread().unwrap(), 700_f64.sqrt());
    assert_eq!(BOOTSTRAP.estimate(&[&one]).spread(), None);
}
