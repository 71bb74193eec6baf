//! The calls of attention, forward and backward.

use super::{
    Attend, AttendBias, AttendGradients, Call, Lowering, Matrix, Pass, TableGradient, weight,
};
use crate::mask::Mask;
use crate::{Attention, Columns, PositionBias, Value};

impl Lowering<'_> {
    pub(super) fn attend(
        &mut self,
        attention: Attention,
        bias: Option<PositionBias>,
        mask: Option<Mask>,
        output: Value,
    ) {
        let output = self.define(output);
        let list = &self.tape.spans[attention.spans.0];
        assert!(
            self.pass == Pass::Forward || list.key_rows.is_none(),
            "scattered spans have no gradient"
        );
        let (key_spans, key_rows) = self.key_spans[attention.spans.0].unwrap_or_else(|| {
            // Padding follows the last real span, so that both bounds still never fall.
            let end = list.bounds[list.bounds.len() - 1][1];
            let spans = self.program.data.padded(&list.bounds, output.rows, [end, end]);
            (spans, list.key_rows.as_ref().map(|rows| self.indices(rows)))
        });
        self.key_spans[attention.spans.0] = Some((key_spans, key_rows));

        let heads = attention.heads;
        let log_sums = self.floats(output.rows, heads);
        let [query, key, value] = [attention.query, attention.key, attention.value]
            .map(|Columns { value, start, count }| self.value(value).select_columns(start, count));
        let (bias, mask) = (bias.map(|bias| self.bias(bias)), self.mask(mask));
        self.call(Call::Attend(Attend {
            query,
            key,
            value,
            heads,
            scale: (attention.temperature as f32).recip().to_bits(),
            key_spans,
            key_rows,
            bias,
            mask,
            output,
            log_sums,
        }));
    }

    /// All the layers that use a bias share its lists.
    fn bias(&mut self, PositionBias(index): PositionBias) -> AttendBias {
        let (positions, pad) = (&self.tape.positions[index], self.target.pad);
        let data = &mut self.program.data;
        *self.biases[index].get_or_insert_with(|| {
            let [queries, keys] = [&positions.queries, &positions.keys]
                .map(|positions| data.padded(positions, pad(positions.len()), 0));
            let buckets = positions.buckets();
            let buckets = data.padded(&buckets, buckets.len(), 0);
            AttendBias { table: weight(positions.table), queries, keys, buckets }
        })
    }

    pub(super) fn attend_backward(&mut self, attention: Attention, output: Value, forward: Attend) {
        let Some(output) = self.gradient(output) else { return };
        let keys = forward.key.rows;
        let known = self.query_spans[attention.spans.0].filter(|spans| spans.len == keys);
        let query_spans = known.unwrap_or_else(|| {
            let spans = invert(&self.tape.spans[attention.spans.0].bounds, keys);
            self.program.data.padded(&spans, keys, [0, 0])
        });
        self.query_spans[attention.spans.0] = Some(query_spans);
        let [query, key, value] = [attention.query, attention.key, attention.value]
            .map(|columns| self.columns_to_fill(columns));
        let table = forward.bias.and_then(|bias| self.gradient_of(bias.table)).map(|table| {
            let total = Matrix::dense(table.region, table.offset, 1, table.rows * table.columns);
            let rows = output.rows.div_ceil(TableGradient::QUERIES);
            let partials =
                self.partials(total, rows).unwrap_or_else(|| self.floats(rows, total.columns));
            TableGradient { partials, total }
        });
        self.call(Call::AttendBackward(
            forward,
            Box::new(AttendGradients { query_spans, output, query, key, value, table }),
        ));
    }

    fn columns_to_fill(&mut self, Columns { value, start, count }: Columns) -> Matrix {
        let gradient = self.gradients[value.id].unwrap_or_else(|| self.scratch(value));
        let other_reader = self.gradients[value.id].replace(gradient).is_some()
            && self.attended_columns[value.id] == 0;
        assert!(!other_reader, "what attention reads, nothing else does");
        self.attended_columns[value.id] += count;
        gradient.select_columns(start, count)
    }
}

/// Turns the keys that each query sees into the queries that see each key.
fn invert(key_spans: &[[u32; 2]], keys: usize) -> Vec<[u32; 2]> {
    let (mut start, mut end) = (0, 0);
    let span = |key: u32| {
        start += key_spans[start..].iter().take_while(|span| span[1] <= key).count();
        end += key_spans[end..].iter().take_while(|span| span[0] <= key).count();
        [start as u32, end as u32]
    };
    (0..keys as u32).map(span).collect()
}
