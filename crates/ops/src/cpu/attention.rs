//! Attention, over blocks of neighbouring queries and one head at a time.

use std::cell::RefCell;
use std::ops::Range;

use super::buffer::{Buffer, LINE};
use super::copy::transpose;
use super::positions::Bias;
use super::rows::column_sums;
use super::softmax::Block;
use super::threads::{TASK_ROWS, each};
use super::tile::{Left, Onto, multiply};
use super::view::{Operands, View, ViewMut, blocks};
use crate::mask::Mask;
use crate::program::{Attend, AttendGradients, Data};

thread_local! {
    static SCRATCH: RefCell<[Buffer; 5]> = RefCell::default();
}

pub(super) fn attend(call: &Attend, data: &Data, operands: &Operands) {
    let inputs = Inputs::new(call, data, operands);
    let key_rows = call.key_rows.map(|rows| &data[rows]);
    let outputs = operands.write(call.output).row_blocks(TASK_ROWS);
    let log_sums = operands.write(call.log_sums).row_blocks(TASK_ROWS);
    each(outputs.zip(log_sums), |((queries, mut output), (_, mut log_sums))| {
        SCRATCH.with_borrow_mut(|[turned, weights, picked_keys, picked_values, _]| {
            for block in inputs.blocks(queries.clone()) {
                let places = block.queries.start - queries.start..block.queries.end - queries.start;
                let keys = window(inputs.key, &block.keys, key_rows, picked_keys);
                let values = window(inputs.value, &block.keys, key_rows, picked_values);
                let turned = turn(inputs.query, &block.queries, turned);
                let weights = weights.resize(block.keys.len() * LINE);
                let buckets = inputs.bias.as_ref().map(|bias| bias.of(&block));
                for (head, columns) in inputs.heads() {
                    score(keys, turned, &columns, weights);
                    if let Some(buckets) = &buckets {
                        buckets.add_to(head, weights);
                    }
                    let found = block.softmax(head, weights.as_chunks_mut().0);
                    for (place, log_sum) in places.clone().zip(found) {
                        log_sums.row(place)[head] = log_sum;
                    }
                    let values = values.select(0..block.keys.len(), columns.clone());
                    let output = output.select(places.clone(), columns);
                    multiply(
                        Left::Transposed(block.used(weights)),
                        values,
                        Onto::Zero,
                        false,
                        output,
                    );
                }
            }
        });
    });
}

pub(super) fn attend_backward(
    call: &Attend,
    gradients: &AttendGradients,
    data: &Data,
    operands: &mut Operands,
) {
    let parts = backward_in_parts(call, gradients, data, operands);
    if let Some(table) = gradients.table {
        operands.end_call();
        column_sums(
            operands.read(table.partials.select_rows(0..parts)),
            operands.write(table.total),
        );
    }
}

/// Gives the number of parts, each of which leaves its own row of the position table's partials.
fn backward_in_parts(
    call: &Attend,
    gradients: &AttendGradients,
    data: &Data,
    operands: &Operands,
) -> usize {
    let inputs = Inputs::new(call, data, operands);
    let (given, log_sums) = (operands.read(gradients.output), operands.read(call.log_sums));
    let mut rest =
        [gradients.query, gradients.key, gradients.value].map(|matrix| operands.write(matrix));
    let (mut partials, mut parts) =
        (gradients.table.map(|table| operands.write(table.partials)), 0);
    let tasks = independent_parts(inputs.spans, call.key.rows).map(|(queries, keys)| {
        let [query, key, value] = &mut rest;
        let found = [
            query.split_off_rows(queries.len()),
            key.split_off_rows(keys.len()),
            value.split_off_rows(keys.len()),
        ];
        parts += 1;
        (queries, keys.start, found, partials.as_mut().map(|rest| rest.split_off_rows(1)))
    });
    each(
        tasks,
        |(part, first_key, [mut query_found, mut key_found, mut value_found], mut partial)| {
            partial.iter_mut().for_each(|partial| partial.fill(0.0));
            key_found.fill(0.0);
            value_found.fill(0.0);
            SCRATCH.with_borrow_mut(|[turned, weights, turned_given, slopes, turned_sums]| {
                for block in inputs.blocks(part.clone()) {
                    let Block { queries, keys, .. } = &block;
                    let query_places = queries.start - part.start..queries.end - part.start;
                    let key_places = keys.start - first_key..keys.end - first_key;
                    let [key, value] = [inputs.key, inputs.value]
                        .map(|all| all.select(keys.clone(), 0..all.columns()));
                    let turned = turn(inputs.query, queries, turned);
                    let turned_given = turn(given, queries, turned_given);
                    let log_sums = turn(log_sums, queries, turned_sums);
                    let [weights, slopes] =
                        [&mut *weights, &mut *slopes].map(|b| b.resize(keys.len() * LINE));
                    let buckets = inputs.bias.as_ref().map(|bias| bias.of(&block));
                    for (head, columns) in inputs.heads() {
                        score(key, turned, &columns, weights);
                        if let Some(buckets) = &buckets {
                            buckets.add_to(head, weights);
                        }
                        score(value, turned_given, &columns, slopes);
                        let log_sums = log_sums.row(head).as_chunks().0[0];
                        block.softmax_backward(
                            head,
                            log_sums,
                            weights.as_chunks_mut().0,
                            slopes.as_chunks_mut().0,
                        );
                        if let Some((buckets, partial)) = buckets.as_ref().zip(partial.as_mut()) {
                            buckets.add_gradient(head, slopes, partial.row(0));
                        }

                        let (weights, slopes) = (block.used(weights), block.used(slopes));
                        let [query, given] = [inputs.query, given]
                            .map(|all| all.select(queries.clone(), columns.clone()));
                        let key = key.select(0..keys.len(), columns.clone());
                        let found = query_found.select(query_places.clone(), columns.clone());
                        multiply(Left::Transposed(slopes), key, Onto::Zero, false, found);
                        let found = key_found.select(key_places.clone(), columns.clone());
                        multiply(Left::Plain(slopes), query, Onto::Output, false, found);
                        let found = value_found.select(key_places.clone(), columns);
                        multiply(Left::Plain(weights), given, Onto::Output, false, found);
                    }
                }
            });
        },
    );
    parts
}

/// Cuts the queries and the keys into parts, such that no query sees the keys of another part.
fn independent_parts(
    spans: &[[u32; 2]],
    keys: usize,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let (mut query, mut key) = (0, 0);
    std::iter::from_fn(move || {
        let border = (query + TASK_ROWS..spans.len()).find(|&next| !continues(spans, next));
        let ends = border.map_or((spans.len(), keys), |next| (next, spans[next][0] as usize));
        let part = (query..ends.0, key..ends.1);
        (query, key) = ends;
        (!part.0.is_empty()).then_some(part)
    })
}

/// Whether a query shares a key with the one before.
fn continues(spans: &[[u32; 2]], query: usize) -> bool {
    spans[query][0] < spans[query - 1][1]
}

/// Some keys or values, which are copied to `room` if they are scattered.
fn window<'a>(
    all: View<'a>,
    keys: &Range<usize>,
    rows: Option<&[u32]>,
    room: &'a mut Buffer,
) -> View<'a> {
    let Some(rows) = rows else { return all.select(keys.clone(), 0..all.columns()) };
    let room = room.resize(keys.len() * all.columns());
    for (copy, &row) in room.chunks_mut(all.columns()).zip(&rows[keys.clone()]) {
        copy.copy_from_slice(all.row(row as usize));
    }
    View::new(room, all.columns())
}

/// A block's rows as `[columns, LINE]`.
fn turn<'a>(all: View, rows: &Range<usize>, room: &'a mut Buffer) -> View<'a> {
    let room = room.resize(all.columns() * LINE);
    transpose(all.select(rows.clone(), 0..all.columns()), ViewMut::new(room, LINE));
    View::new(room, LINE)
}

/// The dot product of each row of `keys` with each lane of `turned`, over one head's `columns`.
fn score(keys: View, turned: View, columns: &Range<usize>, scores: &mut [f32]) {
    let keys = Left::Plain(keys.select(0..keys.rows(), columns.clone()));
    multiply(
        keys,
        turned.select(columns.clone(), 0..LINE),
        Onto::Zero,
        false,
        ViewMut::new(scores, LINE),
    );
}

struct Inputs<'a> {
    query: View<'a>,
    key: View<'a>,
    value: View<'a>,
    heads: usize,
    scale: f32,
    spans: &'a [[u32; 2]],
    bias: Option<Bias<'a>>,
    mask: Option<Mask>,
}

impl<'a> Inputs<'a> {
    fn new(call: &Attend, data: &'a Data, operands: &'a Operands) -> Self {
        let [query, key, value] =
            [call.query, call.key, call.value].map(|matrix| operands.read(matrix));
        let mask = call.mask.map(|mask| data[mask][0]);
        let scale = f32::from_bits(call.scale);
        Self {
            query,
            key,
            value,
            heads: call.heads,
            scale,
            spans: &data[call.key_spans],
            bias: Bias::new(call, data, operands),
            mask,
        }
    }

    /// Each head, with its columns.
    fn heads(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        blocks(self.query.columns(), self.query.columns() / self.heads).enumerate()
    }

    /// A block ends with its sequence, so that few of its scores go unused.
    fn blocks(&self, mut rest: Range<usize>) -> impl Iterator<Item = Block> {
        std::iter::from_fn(move || {
            let limit = rest.end.min(rest.start + LINE);
            let end = (rest.start + 1..limit).find(|&next| !continues(self.spans, next));
            let queries = rest.start..end.unwrap_or(limit);
            rest.start = queries.end;
            (!queries.is_empty())
                .then(|| Block::new(queries, self.spans, self.heads, self.scale, self.mask))
        })
    }
}
