//! SIGKILL, to ranks and workers.

use super::UNDISTURBED;
use super::drill::{Drill, resumptions, thaw};
use crate::harness::assert_has;

/// Rank 0 cannot get past the all-reduce of step 31, which waits for rank 1.
#[test]
fn a_rank_is_killed_in_the_all_reduce() {
    let drill = Drill::new();
    let peer = drill.hold_midway();
    drill.wait_for("step 30", || {
        (drill.json("status job-1")["stages"][2]["step"] == 30).then_some(())
    });
    drill.kill(drill.rank(0).unwrap());
    drill.wait_for_end(peer);
    let log = drill.finish();
    assert_has(&log, "SIGKILL");
    assert_eq!(resumptions(&log), [20]);
}

#[test]
fn a_killed_worker_takes_its_rank_along_and_the_other_carries_on() {
    let drill = Drill::new();
    // Being frozen, the rank cannot notice that its input has closed.
    let rank = drill.hold_midway();
    drill.kill(drill.worker(1));
    drill.wait_for_end(rank);
    assert_eq!(resumptions(&drill.finish()), [20]);
    assert_eq!(drill.json("status job-1")["stages"][2]["ranks"], 1);
}

#[test]
fn the_leading_worker_is_killed_while_its_ranks_compute() {
    let drill = Drill::new();
    drill.freeze_after(0, 150);
    thaw(drill.hold_midway());
    drill.kill(drill.worker(0));
    assert_eq!(resumptions(&drill.finish()).len(), 1);
}

/// There are more kills than a task may have failures, so progress must reset their count.
#[test]
fn kills_between_stages_in_warm_up_at_an_epochs_end_and_during_validation() {
    let (_, finetune) = UNDISTURBED.1.split_once("[finetune]").unwrap();
    let (_, epoch) = finetune.split_once("steps an epoch: ").unwrap();
    let epoch: u64 = epoch.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap();
    let every = 2 * epoch;
    assert!(4 + 3 + every < 20, "the first checkpoint must fall within the warm-up");

    let drill = Drill::new();
    drill.arm(1, "intermediate", "freeze", "step", 1);
    drill.submit(&format!("--set checkpoint.every={every}"));
    let mut frozen = drill.frozen_rank(1);
    for count in 1..=5 {
        drill.freeze_after(1, every);
        drill.kill(frozen);
        drill.wait_for_log(&format!("[finetune] checkpoint at step {}\n", count * every));
        frozen = drill.frozen_rank(1);
    }
    // Rank 0 has all three batches of a validation. This is the middle of the last but one.
    drill.arm(0, "finetune", "freeze", "infer", 3 * ((140 - 5 * every) / 20) + 2);
    drill.kill(frozen);
    drill.kill(drill.frozen_rank(0));

    let resumed = resumptions(&drill.finish());
    assert_eq!(resumed[..5], [1, 2, 3, 4, 5].map(|count| count * every));
    let best = UNDISTURBED.0.best_validation["step"].as_u64().unwrap();
    assert!(best < resumed[5], "the record of step {best} must come from a checkpoint");
}
