//! Records a feed-forward block whose hidden states nothing else can read.

use super::Tape;
use crate::mask::Mask;
use crate::{Projection, Value};

/// Its operations are on the tape one by one. A back end may also run them as a whole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FeedForward {
    pub input: Value,
    pub projections: [Projection; 2],
    pub hidden: Value,
    pub mask: Option<Mask>,
    pub output: Value,
}

impl Tape {
    /// contract(dropout(ReLU(expand(input)))).
    pub fn feed_forward(
        &mut self,
        input: Value,
        projections @ [expand, contract]: [Projection; 2],
        dropout: f32,
    ) -> Value {
        let hidden = self.linear_relu(input, expand);
        let mask = self.mask(dropout);
        let dropped = self.dropout(hidden, dropout);
        let output = self.linear(dropped, contract);
        self.feed_forwards.push(FeedForward { input, projections, hidden, mask, output });
        output
    }
}
