//! Follows routes on the host, with the shards that a float holds in place of its value.

use std::collections::{HashMap, VecDeque};

use super::*;
use crate::gpu::Topology;
use crate::layout::{ALIGNMENT, Trained};
use crate::{Layout, share};

/// A rank's memory, in runs of floats that always move together. Each run says which shards it is the
/// sum of, and for which place in the gradients.
type Memory = HashMap<(bool, usize), (Range<usize>, usize)>;

fn key(place: Place) -> (bool, usize) {
    match place {
        Place::Gradients(offset) => (false, offset),
        Place::Scratch(offset) => (true, offset),
    }
}

fn runs(count: usize) -> impl Iterator<Item = usize> {
    (0..count).step_by(ALIGNMENT)
}

fn plan(nodes: &[usize], shards: usize) -> Vec<(Shares, Route)> {
    let mut layout = Layout::new(16, 16);
    for rows in [600, 3, 2_100, 700] {
        layout.add(format!("{rows} rows"), rows, 16);
    }
    let ranks = nodes.iter().sum();
    let counts: Vec<_> = (0..ranks).map(|rank| share(shards, rank, ranks).len()).collect();
    let of_rank = |rank| {
        let topology = Topology { rank, nodes: nodes.to_vec() };
        let shares = Shares::new(&layout, &Trained::new(&layout), &topology);
        let route = Route::new(&shares, &counts);
        (shares, route)
    };
    (0..ranks).map(of_rank).collect()
}

/// Fails unless the terms are neighbouring subtrees, whose sum is a subtree or the whole tree.
fn add(memory: &mut Memory, route: &Route, sum: &Sum, all: usize) {
    for index in runs(sum.count) {
        let terms = route.terms[sum.terms.clone()].iter().map(|term| {
            let (shards, place) = &memory[&(term.in_scratch == 1, term.offset as usize + index)];
            assert_eq!((shards.len(), subtrees(shards.clone()).count()), (term.shards as usize, 1));
            (shards.clone(), *place)
        });
        let total = terms.reduce(|(left, place), (right, other_place)| {
            assert_eq!((left.end, place), (right.start, other_place));
            (left.start..right.end, place)
        });
        let (shards, place) = total.unwrap();
        assert!(shards == (0..all) || subtrees(shards.clone()).count() == 1, "{shards:?}");
        memory.insert(key(sum.output.after(index)), (shards, place));
    }
}

fn follow(nodes: &[usize], shards: usize) {
    let ranks = plan(nodes, shards);
    let mut memories = vec![Memory::new(); ranks.len()];
    for ((shares, route), memory) in ranks.iter().zip(&mut memories) {
        for (index, shard) in share(shards, shares.rank, shares.ranks).enumerate() {
            memory.extend(runs(shares.size()).map(|at| ((false, at), (shard..shard + 1, at))));
            route.folds.get(index).inspect(|fold| add(memory, route, fold, shards));
        }
    }
    let mut summed = Vec::new();
    for bucket in 0..ranks[0].0.buckets.len() {
        for level in 1..ranks[0].0.levels.len() {
            let mut wires: HashMap<_, VecDeque<Vec<_>>> = HashMap::new();
            for ((shares, route), memory) in ranks.iter().zip(&mut memories) {
                let round = &route.buckets[bucket].0[level - 1];
                round.sums.iter().for_each(|sum| add(memory, route, sum, shards));
                for &Parcel { peer, start, count } in &round.sends {
                    let floats = runs(count).map(|at| memory[&key(start.after(at))].clone());
                    wires.entry((shares.rank, peer)).or_default().push_back(floats.collect());
                }
            }
            for ((shares, route), memory) in ranks.iter().zip(&mut memories) {
                for &Parcel { peer, start, count } in &route.buckets[bucket].0[level - 1].receives {
                    let floats = wires.get_mut(&(peer, shares.rank)).unwrap().pop_front().unwrap();
                    assert_eq!(floats.len() * ALIGNMENT, count);
                    memory.extend(runs(count).map(|at| key(start.after(at))).zip(floats));
                }
            }
            assert!(wires.values().all(VecDeque::is_empty), "all that is sent is received");
        }
        for ((shares, route), memory) in ranks.iter().zip(&mut memories) {
            add(memory, route, &route.buckets[bucket].1, shards);
            for at in shares.share(bucket, shares.rank).step_by(ALIGNMENT) {
                assert_eq!(memory[&(false, at)], (0..shards, at));
                summed.push(at);
            }
            assert!(memory.keys().all(|&(in_scratch, at)| !in_scratch || at < route.scratch));
        }
    }
    summed.sort_unstable();
    assert!(summed.into_iter().eq(runs(ranks[0].0.size())), "every float has one owner");
}

#[test]
fn any_ranks_on_any_nodes_form_only_sums_of_the_tree() {
    let clusters: [&[usize]; 8] =
        [&[1], &[2], &[3], &[8], &[1, 1, 1], &[4, 4], &[3, 1, 2], &[1, 5]];
    for nodes in clusters {
        let ranks = nodes.iter().sum();
        for shards in [ranks, ranks + 1, 13, 16] {
            follow(nodes, shards);
        }
    }
}

#[test]
fn a_gradient_leaves_a_node_once() {
    let ranks = plan(&[8; 4], 32);
    let rounds = ranks.iter().flat_map(|(shares, route)| {
        route.buckets.iter().flat_map(|(rounds, _)| rounds).map(|round| (shares.rank, round))
    });
    let between_nodes: usize = rounds
        .flat_map(|(rank, round)| round.sends.iter().filter(move |it| it.peer / 8 != rank / 8))
        .map(|parcel| parcel.count)
        .sum();
    // Each float goes from three nodes to its owner's, as in the first half of a ring's all-reduce.
    assert_eq!(between_nodes, 3 * ranks[0].0.size());
}

/// The manual counts the cost of the tree from this.
#[test]
fn each_further_shard_of_a_rank_moves_sixteen_bytes_a_parameter() {
    for shards in [1, 2, 4, 7, 32] {
        let (shares, route) = plan(&[1], shards).remove(0);
        // A fold reads its terms, writes their sum and zeroes the gradients.
        let folded: usize = route.folds.iter().map(|sum| (sum.terms.len() + 2) * sum.count).sum();
        // The norm has to read one term in any case.
        let totals = route.buckets.iter().map(|(_, sum)| (sum.terms.len() - 1) * sum.count);
        let floats = folded + totals.sum::<usize>();
        assert_eq!(4 * floats, 16 * (shards - 1) * shares.size());
    }
}
