//! Attention over blocks of queries, each against the window of keys that its spans cover.

use candle_core::{D, DType, Result, Tensor};
use rayon::prelude::*;

use super::evaluator::Evaluator;
use crate::mask::Mask;
use crate::{Attention, Columns, PositionBias};

const BLOCK_QUERIES: usize = 32;

impl Evaluator<'_> {
    pub fn attend(
        &self,
        attention: Attention,
        bias: Option<PositionBias>,
        mask: Option<Mask>,
    ) -> Result<Tensor> {
        let Attention { query, key, value, heads, temperature, spans } = attention;
        let spans = &self.tape.spans[spans.0];
        let (bounds, head_size) = (&spans.bounds, query.count / heads);
        let (last_query, last_key) = (bounds.len() - 1, bounds[bounds.len() - 1][1] - 1);

        // Blocks and windows are padded to one size by repeating the last query and key.
        let padded = 0..bounds.len().next_multiple_of(BLOCK_QUERIES);
        let queries: Vec<u32> = padded.map(|query| query.min(last_query) as u32).collect();
        let blocks: Vec<&[u32]> = queries.chunks(BLOCK_QUERIES).collect();
        let start = |block: &[u32]| bounds[block[0] as usize][0];
        let end = |block: &[u32]| bounds[block[BLOCK_QUERIES - 1] as usize][1];
        let window = blocks.iter().map(|block| end(block) - start(block)).fold(0, u32::max);
        let keys = |block: &[u32]| start(block)..start(block) + window;
        let key_row = |key: u32| spans.key_rows.as_ref().map_or(key, |rows| rows[key as usize]);
        let windows = blocks.iter().flat_map(|block| keys(block));
        let key_rows: Vec<u32> = windows.map(|key| key_row(key.min(last_key))).collect();

        // [blocks, heads, rows of a block, head size]
        let by_head = |columns: Columns, rows: &[u32]| {
            let all = self.value(columns.value)?.narrow(1, columns.start, columns.count)?;
            let picked = self.pick(&all, rows)?.reshape((blocks.len(), (), heads, head_size))?;
            picked.transpose(1, 2)?.contiguous()
        };
        // [blocks, heads, queries of a block, window], of a function of query, head and key
        let table = |heads: usize, entry: &(dyn Fn(usize, usize, u32) -> f32 + Sync)| {
            let mut entries = vec![0.0; queries.len() * heads * window as usize];
            entries.par_chunks_mut(window as usize).enumerate().for_each(|(line, entries)| {
                let (matrix, place) = (line / BLOCK_QUERIES, line % BLOCK_QUERIES);
                let (block, head) = (blocks[matrix / heads], matrix % heads);
                for (slot, key) in entries.iter_mut().zip(keys(block)) {
                    *slot = entry(block[place] as usize, head, key);
                }
            });
            let shape = (blocks.len(), heads, BLOCK_QUERIES, window as usize);
            Tensor::from_vec(entries, shape, &self.engine.device)
        };

        let scores = self.multiply(&by_head(query, &queries)?, &by_head(key, &key_rows)?, true)?;
        let hidden = table(1, &|query, _, key| {
            let [start, end] = bounds[query];
            if (start..end).contains(&key) { 0.0 } else { f32::NEG_INFINITY }
        })?;
        let mut scores = (scores / temperature)?.broadcast_add(&hidden)?;
        if let Some(positions) = bias.map(|bias| &self.tape.positions[bias.0]) {
            let places = table(heads, &|query, head, key| {
                let [from, to] =
                    [positions.queries[query], positions.keys[key.min(last_key) as usize]];
                (positions.bucket(i64::from(to) - i64::from(from)) as usize * heads + head) as f32
            })?;
            let places = places.flatten_all()?.to_dtype(DType::U32)?;
            let entries = self.param(positions.table)?.flatten_all()?.index_select(&places, 0)?;
            scores = (&scores + entries.reshape(scores.shape())?)?;
        }
        let mut weights = candle_nn::ops::softmax(&scores, D::Minus1)?;
        if let Some(mask) = mask {
            let factors = table(heads, &|query, head, key| {
                mask.factor(Mask::attention_index(query, head, heads, key as usize))
            })?;
            weights = (weights * factors)?;
        }
        let mixed = self.multiply(&weights, &by_head(value, &key_rows)?, false)?;
        mixed.transpose(1, 2)?.reshape((queries.len(), query.count))?.narrow(0, 0, bounds.len())
    }
}
