//! The operations that only a search uses. None of them has a gradient.

use super::{Op, Projection, SpanList, Spans, Tape, Value, all_below, check_projection};
use crate::{CacheMatrix, MAX_BANNED};

impl Tape {
    /// Spans in which key j is row `key_rows[j]`, so that beams share a cache.
    pub fn scattered_spans(&mut self, bounds: Vec<[u32; 2]>, key_rows: Vec<u32>) -> Spans {
        self.add_spans(SpanList { bounds, key_rows: Some(key_rows) })
    }

    /// Finds each row's `k` likeliest tokens, for [`crate::Inference::candidates`]. The `banned`
    /// ones, below [`MAX_BANNED`], keep their probability but are never offered.
    pub fn top_k(&mut self, states: Value, projection: Projection, k: usize, banned: &[u32]) {
        self.top_k_asking(states, projection, k, banned, &vec![Vec::new(); states.rows]);
    }

    /// [`Self::top_k`], which also finds the log-probabilities of each row's `asked` tokens, for
    /// [`crate::Inference::asked`]. They have the bits that they would have as candidates.
    pub fn top_k_asking(
        &mut self,
        states: Value,
        projection: Projection,
        k: usize,
        banned: &[u32],
        asked: &[Vec<u32>],
    ) {
        assert_eq!(asked.len(), states.rows);
        assert!(asked.iter().all(|tokens| all_below(tokens, projection.weight.rows)));
        check_projection(states, projection);
        assert!(k > 0 && k + banned.len() <= projection.weight.rows);
        assert!(all_below(banned, MAX_BANNED as usize));
        let banned = banned.iter().fold(0, |bits, token| bits | 1 << token);
        self.ops.push(Op::TopK { states, projection, k, banned, asked: asked.to_vec() });
    }

    /// Copies `input` into `cached`, from its `first_row` on.
    pub fn store(&mut self, input: Value, cached: CacheMatrix, first_row: usize) {
        assert!(input.columns == cached.columns && first_row + input.rows <= cached.rows);
        self.ops.push(Op::Store { input, cached, first_row });
    }

    /// All of `cached` as stored so far, for attention's keys and values.
    pub fn recall(&mut self, cached: CacheMatrix) -> Value {
        let output = self.value(cached.rows, cached.columns);
        self.ops.push(Op::Recall { cached, output });
        output
    }
}
