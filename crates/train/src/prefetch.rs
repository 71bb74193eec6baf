//! Builds steps on other threads, so that the device never waits for one.

use std::ops::RangeInclusive;
use std::sync::mpsc::sync_channel;
use std::thread::{Builder, Scope};

/// More builders than this gain nothing beside the fastest step.
const MAX_BUILDERS: usize = 4;

/// Gives `build` of each number in order, having begun the next few already.
/// The builders stop when the iterator is dropped.
pub(crate) fn prefetch<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    numbers: RangeInclusive<u64>,
    build: impl Fn(u64) -> T + Copy + Send + 'scope,
) -> impl Iterator<Item = T> {
    let builders = rayon::current_num_threads().min(MAX_BUILDERS);
    let start = |builder| {
        let (sender, receiver) = sync_channel(1);
        let own = numbers.clone().skip(builder).step_by(builders);
        let work = move || own.map(build).try_for_each(|item| sender.send(item)).is_ok();
        let thread = Builder::new().name(format!("Builder {builder}"));
        thread.spawn_scoped(scope, work).expect("a thread can be started");
        receiver
    };
    let queues: Vec<_> = (0..builders).map(start).collect();
    (0..builders)
        .cycle()
        .zip(numbers)
        .map(move |(builder, _)| queues[builder].recv().expect("a builder does not panic"))
}
