//! The kernels that move, mask or add up rows.

use super::simd::{add_scaled, vectorised};
use super::threads::{TASK_ROWS, each, share_of};
use super::view::{Operands, View, ViewMut};
use crate::mask::Mask;
use crate::program::{Data, Embed, NONE};

/// Shows `kernel` each row of `output`, with its number.
macro_rules! each_row {
    ($output:expr, |$row:ident, $values:ident| $kernel:expr) => {
        each($output.row_blocks(TASK_ROWS), |(rows, mut block)| {
            vectorised! {
                for (place, $row) in rows.enumerate() {
                    let $values = block.row(place);
                    $kernel;
                }
            }
        })
    };
}
pub(super) use each_row;

/// Sets `output` to `input` after dropout. They are row `row` of their matrices.
#[inline(always)]
pub(super) fn drop_out(input: &[f32], mask: Option<Mask>, row: usize, output: &mut [f32]) {
    let Some(mask) = mask else { return output.copy_from_slice(input) };
    let first = (row * output.len()) as u32;
    for (column, (output, input)) in output.iter_mut().zip(input).enumerate() {
        *output = input * mask.factor(first.wrapping_add(column as u32));
    }
}

pub(super) fn dropout(input: View, mask: Mask, output: ViewMut) {
    each_row!(output, |row, values| drop_out(input.row(row), Some(mask), row, values));
}

pub(super) fn relu_backward(output: View, gradient: ViewMut) {
    each_row!(gradient, |row, values| {
        for (value, output) in values.iter_mut().zip(output.row(row)) {
            *value = if *output > 0.0 { *value } else { 0.0 };
        }
    });
}

pub(super) fn gather(input: View, sources: Option<&[u32]>, output: ViewMut, accumulate: bool) {
    each_row!(output, |row, values| {
        match (sources.map_or(row as u32, |sources| sources[row]), accumulate) {
            (NONE, true) => {}
            (NONE, false) => values.fill(0.0),
            (source, true) => add_scaled(values, 1.0, input.row(source as usize)),
            (source, false) => values.copy_from_slice(input.row(source as usize)),
        }
    });
}

/// Threads share out the columns, so each sum runs in the order of the rows.
pub(super) fn column_sums(input: View, sums: ViewMut) {
    each(sums.column_blocks(share_of(input.columns())), |(columns, mut sums)| {
        let (input, sums) = (input.select(0..input.rows(), columns), sums.row(0));
        vectorised! {
            for row in 0..input.rows() {
                add_scaled(sums, 1.0, input.row(row));
            }
        }
    });
}

/// What the rows of each of an embedding's tables are multiplied by.
fn table_scales(embed: &Embed) -> [f32; 4] {
    [f32::from_bits(embed.scale), 1.0, 1.0, 1.0]
}

pub(super) fn embed(embed: &Embed, sinusoids: View, data: &Data, operands: &Operands) {
    let tables =
        embed.lookups.map(|lookup| lookup.map(|(table, ids)| (operands.read(table), &data[ids])));
    let (positions, scales) = (&data[embed.positions], table_scales(embed));
    let mask = embed.mask.map(|mask| data[mask][0]);
    each_row!(operands.write(embed.states), |row, state| {
        state.copy_from_slice(sinusoids.row(positions[row] as usize));
        for ((table, ids), scale) in tables.iter().flatten().zip(scales) {
            add_scaled(state, scale, table.row(ids[row] as usize));
        }
        if let Some(mask) = mask {
            let first = (row * state.len()) as u32;
            for (column, value) in state.iter_mut().enumerate() {
                *value *= mask.factor(first.wrapping_add(column as u32));
            }
        }
    });
}

/// Threads share out the columns, because a token may come up in many rows.
pub(super) fn embed_backward(embed: &Embed, data: &Data, operands: &mut Operands) {
    let (mask, width) = (embed.mask.map(|mask| data[mask][0]), embed.states.columns);
    for (lookup, scale) in embed.lookups.into_iter().zip(table_scales(embed)) {
        let Some((table, ids)) = lookup else { continue };
        let (gradient, ids) = (operands.read(embed.states), &data[ids]);
        each(operands.write(table).column_blocks(share_of(width)), |(columns, mut table)| {
            vectorised! {
                for (row, &id) in ids.iter().enumerate() {
                    let (sums, terms) = (table.row(id as usize), &gradient.row(row)[columns.clone()]);
                    let Some(mask) = mask else {
                        add_scaled(sums, scale, terms);
                        continue;
                    };
                    let first = (row * width + columns.start) as u32;
                    for (column, (sum, term)) in sums.iter_mut().zip(terms).enumerate() {
                        *sum += scale * term * mask.factor(first.wrapping_add(column as u32));
                    }
                }
            }
        });
        // Two lookups may share a table.
        operands.end_call();
    }
}
