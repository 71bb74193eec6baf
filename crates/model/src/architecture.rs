//! What a Transformer computes, as data.

use mmt_spec::Model as Shape;

/// The sizes of a model, and the choices that tell one family of models from another.
#[derive(Clone, Debug, PartialEq)]
pub struct Architecture {
    pub shape: Shape,
}

impl From<Shape> for Architecture {
    fn from(shape: Shape) -> Self {
        Self { shape }
    }
}

impl Architecture {
    /// Keeps the family's choices, and takes the sizes and dropout rates from `shape`.
    pub fn with_shape(self, shape: Shape) -> Self {
        Self { shape }
    }
}
