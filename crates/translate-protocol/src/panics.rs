//! Keeps chat text out of a server's log, on both sides of the protocol.

use std::io::{Write, stderr};

/// From now on, a panic prints only its place in the code. Its message may quote a user's text, as
/// that of a bad slice of a string does.
pub fn hide_panic_messages() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|it| format!(" at {it}")).unwrap_or_default();
        writeln!(stderr(), "error: mmt has a bug{place}").ok();
    }));
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    /// The hook belongs to a whole process, so this runs itself in another.
    #[test]
    fn a_panic_shows_its_place_and_no_text() {
        if let Ok(text) = env::var("TEXT_TO_SLICE") {
            super::hide_panic_messages();
            assert_eq!(&text[..3], "");
        }
        let mut test = Command::new(env::current_exe().unwrap());
        test.args(["a_panic_shows_its_place", "--nocapture"]).env("TEXT_TO_SLICE", "Grüße");
        let log = String::from_utf8(test.output().unwrap().stderr).unwrap();
        assert!(log.contains("panics.rs") && !log.contains("Grüße"), "{log}");
    }
}
