//! The all-reduce, over real sockets.

use std::net::{Ipv4Addr, SocketAddr};
use std::thread;
use std::time::Duration;

use mmt_ops::{Collective, Error};
use mmt_spec::{Kernels, Precision};
use mmt_train::{RankId, Rendezvous, TreeCollective, on_cpu, time_all_reduce};

use crate::fixture::{connect, on_threads};

/// Values of many magnitudes, whose sum depends on the order.
fn gradient(update: usize, shard: usize, size: usize) -> Vec<f32> {
    let value = |place: usize| ((place * 31 + shard * 17 + update) as f32).sin();
    (0..size).map(|place| value(place) * 10_f32.powi(((place + shard) % 7) as i32)).collect()
}

fn sum(
    collective: &mut TreeCollective,
    id: RankId,
    [update, shards, size]: [usize; 3],
) -> Vec<f32> {
    for shard in id.share(shards) {
        let buffer = collective.next_shard(size).unwrap();
        buffer.iter_mut().zip(gradient(update, shard, size)).for_each(|(sum, part)| *sum += part);
    }
    collective.sum_shards().unwrap().to_vec()
}

/// The tree as its definition has it.
fn tree_sum(values: &[f32]) -> f32 {
    if let [value] = values {
        return *value;
    }
    let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
    tree_sum(left) + tree_sum(right)
}

fn check_sums(ranks: usize, shards: usize, size: usize) {
    let expected = [0, 1].map(|update| {
        let parts: Vec<_> = (0..shards).map(|shard| gradient(update, shard, size)).collect();
        let column = |place| parts.iter().map(|part| part[place]).collect::<Vec<f32>>();
        (0..size).map(|place| tree_sum(&column(place))).collect::<Vec<_>>()
    });
    on_threads(connect(ranks, shards), |rank, mut collective| {
        for (update, expected) in expected.iter().enumerate() {
            let sum = sum(&mut collective, RankId { rank, ranks }, [update, shards, size]);
            assert!(sum == *expected, "rank {rank} of {ranks}, {shards} shards");
        }
    });
}

#[test]
fn any_number_of_ranks_gives_the_bits_of_the_fixed_tree() {
    for shards in [1, 2, 3, 5, 7, 8, 13] {
        for ranks in 1..=shards.min(8) {
            check_sums(ranks, shards, 1001);
        }
    }
}

#[test]
fn buffers_may_be_shorter_than_the_ranks_or_longer_than_the_sockets_hold() {
    check_sums(8, 8, 3);
    check_sums(2, 2, 6_000_000);
}

#[test]
fn values_are_summed_over_the_ranks() {
    on_threads(connect(3, 3), |rank, mut collective| {
        let mut values = [1.0, rank as f32];
        collective.sum_values(&mut values).unwrap();
        assert_eq!(values, [3.0, 3.0]);
    });
}

#[test]
fn every_rank_learns_of_a_dead_one() {
    let mut collectives = connect(3, 3);
    collectives.pop();
    // Each keeps its sockets open until both have ended.
    on_threads(collectives.iter_mut().collect(), |_, collective| {
        collective.next_shard(6_000_000).unwrap();
        assert!(matches!(collective.sum_shards(), Err(Error::Peer { .. })));
    });
}

#[test]
fn a_rank_of_another_attempt_is_turned_away() {
    let [first, stale, second] =
        [(); 3].map(|()| Rendezvous::listen(Ipv4Addr::LOCALHOST.into()).unwrap());
    let addresses: [SocketAddr; 2] = [first.address(), second.address()];
    let count = |rendezvous: Rendezvous, rank| {
        let mut ones = [1.0];
        rendezvous.meet(rank, &addresses, "new", 2).unwrap().sum_values(&mut ones).unwrap();
        assert_eq!(ones, [2.0]);
    };
    thread::scope(|scope| {
        scope.spawn(|| count(first, 0));
        assert!(matches!(stale.meet(1, &addresses, "old", 2), Err(Error::Peer { .. })));
        count(second, 1);
    });
}

#[test]
fn an_all_reduce_is_timed_on_one_rank_and_on_several() {
    for ranks in [1, 3] {
        let times = on_threads(connect(ranks, ranks), |rank, collective| {
            let open = on_cpu(Kernels::Fused, Precision::F32, collective);
            time_all_reduce(open, RankId { rank, ranks }, 5_000, 4).unwrap()
        });
        assert!(times.iter().all(|times| times.len() == 4), "{times:?}");
    }
    // A rank that takes itself for one of two gets sums that lack the other.
    let alone = on_cpu(Kernels::Fused, Precision::F32, TreeCollective::alone(1));
    let error = time_all_reduce(alone, RankId { rank: 0, ranks: 2 }, 5_000, 4).unwrap_err();
    assert!(error.to_string().ends_with("came out wrong"), "{error}");
}

#[test]
fn a_rank_counts_how_long_it_waits_for_a_late_one() {
    let waited = on_threads(connect(2, 2), |rank, mut collective| {
        collective.next_shard(8).unwrap();
        thread::sleep(Duration::from_millis(500 * rank as u64));
        collective.sum_shards().unwrap();
        collective.waited()
    });
    assert!(waited[0] > waited[1], "{waited:?}");
}
