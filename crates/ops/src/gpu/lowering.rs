//! What a GPU wants of its programs. None of it depends on the GPU or on its free memory, because
//! it decides the order of sums.

use crate::program::{Pass, Program, Target};
use crate::{Layout, Precision, Tape};

/// The most that a chunk of logits takes. The backward pass reuses the room.
const LOGIT_BYTES: usize = 1 << 30;

pub(super) fn lower(tape: &Tape, layout: &Layout, pass: Pass, precision: Precision) -> Program {
    let logit_rows: fn(usize) -> usize = match precision {
        Precision::F32 => |tokens| logit_rows(tokens, Precision::F32),
        Precision::Bf16 => |tokens| logit_rows(tokens, Precision::Bf16),
    };
    let target = Target {
        pad,
        element_bytes: precision.bytes(),
        logit_rows,
        defers: true,
        skips_zeros: false,
        stashes: false,
    };
    Program::lower(tape, layout, pass, target)
}

/// Rounds up to one of eight sizes in each doubling, so that few shapes recur. The kernels rely on
/// getting a multiple of 64.
fn pad(rows: usize) -> usize {
    rows.next_multiple_of((rows.next_power_of_two() / 16).max(64))
}

/// Each chunk reads the output weights twice and rewrites their gradient, so chunks are large.
fn logit_rows(tokens: usize, precision: Precision) -> usize {
    (LOGIT_BYTES / (tokens * precision.bytes()) / 256).max(1) * 256
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::Call;
    use crate::{Embedding, Lookup, Meter, Projection, Term};

    /// The rows of each chunk of logits.
    fn chunks(tokens: usize, rows: usize, precision: Precision) -> Vec<usize> {
        let (mut layout, mut tape) = (Layout::new(16, 16), Tape::without_dropout());
        let (table, ids) = (layout.add("table", tokens, 16), vec![0; rows]);
        let tokens = Lookup { table, ids: ids.clone() };
        let embedding = Embedding { tokens, scale: 1.0, positions: ids.clone(), extras: vec![] };
        let (states, output) =
            (tape.embed(embedding, 0.0), Projection { weight: table, bias: None });
        let term = Term { share: 1.0, weight: 1.0, meter: Meter(0) };
        tape.cross_entropy(states, output, ids, 0.0, term);
        let calls = lower(&tape, &layout, Pass::ForwardAndBackward, precision).calls;
        let rows = |call| match call {
            Call::SoftmaxLoss { logits, .. } => Some(logits.rows),
            _ => None,
        };
        calls.into_iter().filter_map(rows).collect()
    }

    #[test]
    fn logits_come_in_as_few_chunks_as_fit_in_a_gibibyte() {
        assert_eq!(chunks(32_000, 10_240, Precision::Bf16), [10_240]);
        assert_eq!(chunks(256_206, 4096, Precision::Bf16), [2048, 2048]);
        assert_eq!(chunks(256_206, 1100, Precision::F32), [1024, 128]);
        assert_eq!(chunks(3_000_000, 300, Precision::Bf16), [256, 64]);
    }
}
