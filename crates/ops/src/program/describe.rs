//! Names a call in a trace.

use super::Call;

impl Call {
    /// Gives its name, and the shapes of its matrices.
    pub fn describe(&self) -> [String; 2] {
        let name = match self {
            Self::Product(product) => format!("{:?}Product", product.form),
            _ => format!("{self:?}").chars().take_while(char::is_ascii_alphanumeric).collect(),
        };
        let mut shapes = Vec::new();
        self.clone().visit(|matrix| shapes.push(format!("{}×{}", matrix.rows, matrix.columns)));
        [name, shapes.join(", ")]
    }
}
