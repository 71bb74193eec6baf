//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write, stderr, stdout};

use serde::Serialize;

use crate::failure::{Failure, Result};

/// Writes a result and a line end.
pub fn print(result: impl Display) -> Result {
    writeln!(stdout(), "{result}").map_err(output_failure)
}

/// Writes part of a user's file: exactly, unless it goes to a terminal.
pub fn print_file(text: &str) -> Result {
    let shown = stdout().is_terminal().then(|| printable(&text.replace("\r\n", "\n")));
    stdout().write_all(shown.as_deref().unwrap_or(text).as_bytes()).map_err(output_failure)
}

pub fn output_failure(error: io::Error) -> Failure {
    match error.kind() {
        // The reader, such as `head`, has seen enough.
        ErrorKind::BrokenPipe => Failure::Silent(0),
        _ => Failure::cannot("write the output")(error),
    }
}

/// Writes a result as one line of JSON.
pub fn print_json(result: &impl Serialize) -> Result {
    print(serde_json::to_string(result).map_err(Failure::cannot("write JSON"))?)
}

/// Tells the user something. No command fails because nobody listens.
pub fn note(text: impl Display) {
    let _ = writeln!(stderr(), "{text}");
}

/// Text from a file or another program, with its control codes spelled out so that it cannot
/// steer the terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// Text with a space for each control code and line break.
pub fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// A word as it must be typed in a shell.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:+=".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", one_line(word).replace('\'', r"'\''"))
}

/// This program, the way the user called it.
pub fn own_name() -> String {
    shell_word(&std::env::args_os().next().unwrap_or("mmtctl".into()).to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(printable("a\u{1b}[2J\u{9b}\nü"), "a\\u{1b}[2J\\u{9b}\nü");
        assert_eq!(one_line("a\nb\u{1b}c\u{2028}👍🏽"), "a b c 👍🏽");
        assert_eq!(shell_word("out/model"), "out/model");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }
}
