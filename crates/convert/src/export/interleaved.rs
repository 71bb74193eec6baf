//! Rewrites a model with interleaved sinusoids as one with concatenated ones.
//!
//! mmt trains the former from scratch, and `transformers` runs only the latter. They are the same
//! vectors in another order, so it is enough to reorder the columns of every state in that way.

use mmt_model::{Config, Positions};
use mmt_ops::Layout;

/// Changes the config and its flat `weights`, so that they compute what they did before.
pub(super) fn concatenate(config: &mut Config, layout: &Layout, weights: &mut [f32]) {
    let width = layout.width();
    let old_column = |column: usize| {
        let sines = width.div_ceil(2);
        if column < sines { 2 * column } else { 2 * (column - sines) + 1 }
    };
    for (name, param) in layout.params() {
        let module = name.rsplit_once('.').map_or(name, |(module, _)| module);
        let makes_states =
            ["attention.output", ".contract", ".norm"].iter().any(|end| module.ends_with(end));
        let is_bias = name.ends_with(".bias");
        // A state's column is a row of a matrix that writes states, and a column of any other.
        let run = match (makes_states, is_bias) {
            (true, false) if param.rows > 1 => param.columns,
            (false, true) => continue,
            _ => 1,
        };
        for values in weights[param.range()].chunks_exact_mut(width * run) {
            let old = values.to_vec();
            for (column, new) in values.chunks_exact_mut(run).enumerate() {
                new.copy_from_slice(&old[old_column(column) * run..][..run]);
            }
        }
    }
    config.architecture.positions = Positions::ConcatenatedSinusoids;
}
