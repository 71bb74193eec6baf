//! Results go to standard output, and everything else to standard error.
//!
//! The reader of either may go away, as `head` does. [`print`] and [`note`] then let the command
//! carry on, so that its work is done and its exit code tells the outcome. A command whose only
//! work is its output, such as `translate`, uses [`stream`] and ends there.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write, stderr, stdout};

use serde::Serialize;

use crate::failure::{Failure, Result};

/// Writes a result and a line end. It is no failure if the reader has gone.
pub fn print(result: impl Display) -> Result {
    match writeln!(stdout(), "{result}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(output_failure),
    }
}

/// Writes a result as one line of JSON, as [`print`] does.
pub fn print_json(result: &impl Serialize) -> Result {
    print(json(result)?)
}

/// Writes one of many lines. If the reader has gone, it ends the command with exit code 0.
pub fn stream(line: impl Display) -> Result {
    writeln!(stdout(), "{line}").map_err(output_failure)
}

/// Streams part of a user's file: exactly, unless it goes to a terminal.
pub fn print_file(text: &str) -> Result {
    let shown = stdout().is_terminal().then(|| printable(&text.replace("\r\n", "\n")));
    stdout().write_all(shown.as_deref().unwrap_or(text).as_bytes()).map_err(output_failure)
}

/// What a failed write means for a command that streams its output.
pub fn output_failure(error: io::Error) -> Failure {
    match error.kind() {
        // The reader, such as `head`, has seen enough.
        ErrorKind::BrokenPipe => Failure::Silent(0),
        _ => Failure::cannot("write the output")(error),
    }
}

/// One line of JSON that is safe to show in a terminal. All JSON that `mmtctl` prints comes from
/// here.
///
/// JSON itself escapes only the controls below U+0020. Terminals also obey DEL and the C1 controls:
/// U+009B starts a command, as `ESC [` does.
pub fn json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value).map_err(Failure::cannot("write JSON"))?;
    let mut safe = String::with_capacity(json.len());
    // These characters can only stand inside a string, where an escape means the same.
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => safe += &format!("\\u{:04x}", u32::from(c)),
            _ => safe.push(c),
        }
    }
    Ok(safe)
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
    fn json_holds_no_control_and_reads_back_the_same() {
        let text: String = ('\0'..='\u{ff}').flat_map(|c| ['\\', c]).collect();
        let written = json(&text).unwrap();
        assert!(!written.contains(char::is_control), "{written:?}");
        assert_eq!(serde_json::from_str::<String>(&written).unwrap(), text);
        assert_eq!(json(&"\u{9b}2J\u{7f}ü").unwrap(), r#""\u009b2J\u007fü""#);
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(printable("a\u{1b}[2J\u{9b}\nü"), "a\\u{1b}[2J\\u{9b}\nü");
        assert_eq!(one_line("a\nb\u{1b}c\u{2028}👍🏽"), "a b c 👍🏽");
        assert_eq!(shell_word("out/model"), "out/model");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }
}
