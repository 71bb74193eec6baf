//! Writes a trace in Chrome's Trace Event Format, which Perfetto opens.

use std::time::Instant;

use mmt_ops::Span;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// A span whose times mean the same on every rank.
#[derive(Serialize, Deserialize)]
pub(super) struct Slice {
    track: String,
    name: String,
    detail: String,
    /// Its start and its end, in nanoseconds from a moment that the ranks share.
    times: [i64; 2],
}

impl Slice {
    pub fn new(Span { track, name, detail, start, duration }: Span, shared: Instant) -> Self {
        // Of two differences between instants, one is always zero.
        let time = |moment: Instant| {
            (moment - shared).as_nanos() as i64 - (shared - moment).as_nanos() as i64
        };
        Self { track, name, detail, times: [start, start + duration].map(time) }
    }
}

/// Each rank is a process, and each of its tracks a thread.
pub(super) fn json(ranks: &[Vec<Slice>]) -> String {
    let first = ranks.iter().flatten().map(|slice| slice.times[0]).min().unwrap_or(0);
    let micros = |nanos: i64| nanos as f64 / 1e3;
    let (mut events, mut threads) = (Vec::new(), Vec::new());
    for (rank, slices) in ranks.iter().enumerate() {
        // Perfetto keeps 0 for the idle process, and takes a thread with its process's id as the main one.
        let pid = rank + 1;
        let name = json!({"name": format!("Rank {rank}")});
        events.push(json!({"ph": "M", "name": "process_name", "pid": pid, "args": name}));
        let mut slices: Vec<_> = slices.iter().collect();
        // A span comes before those inside it.
        slices.sort_by_key(|slice| (slice.times[0], -slice.times[1]));
        for Slice { track, name, detail, times: [start, end] } in slices {
            let known = threads.iter().position(|&thread| thread == (rank, track));
            let tid = ranks.len() + 1 + known.unwrap_or(threads.len());
            if known.is_none() {
                threads.push((rank, track));
                let name = json!({"name": track});
                events.push(
                    json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": name}),
                );
            }
            let (ts, dur) = (micros(start - first), micros(end - start));
            let args = if detail.is_empty() { json!({}) } else { json!({"detail": detail}) };
            events.push(json!({"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}));
        }
    }
    json!({"traceEvents": events}).to_string() + "\n"
}
