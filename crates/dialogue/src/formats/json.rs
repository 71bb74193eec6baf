//! What the formats that are written in JSON share.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::lines::Lines;

/// Parses the line last read.
pub(crate) fn line<'a, T: Deserialize<'a>>(lines: &'a Lines) -> Result<T> {
    serde_json::from_str(lines.line()).map_err(|cause| {
        let hint = if cause.is_data() { "" } else { "; each line must be one whole dialogue" };
        lines.error(format_args!("{}{hint}", describe(&cause)))
    })
}

/// Makes the error for a `file` that is all one text of JSON.
pub(crate) fn error(file: &str) -> impl Fn(serde_json::Error) -> Error {
    move |cause| Error::at_line(file, cause.line().max(1), describe(&cause))
}

/// A JSON error without its line, which goes after the file's name.
fn describe(error: &serde_json::Error) -> String {
    error.to_string().replace(&format!(" at line {} column ", error.line()), " at column ")
}
