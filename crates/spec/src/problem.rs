//! What is wrong with a job, and under which key.

use std::fmt;

/// A fault in a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The way to the faulty value, as `--set` would write it: stages by name, other lists by
    /// number. Empty for the job as a whole.
    pub key: Vec<String>,
    pub message: String,
}

impl Problem {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { key: Vec::new(), message: message.to_string() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key.join("."))?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// Builds a problem's key from the inside out, as the problem travels up.
pub(crate) trait Under {
    fn under(self, key: impl fmt::Display) -> Self;
}

impl<T> Under for Result<T, Problem> {
    fn under(self, key: impl fmt::Display) -> Self {
        self.map_err(|mut problem| {
            problem.key.insert(0, key.to_string());
            problem
        })
    }
}

/// The remedy for a name that is not among `valid`: the nearest one, and the rest too unless it
/// looks like a slip of the pen.
pub(crate) fn suggest(name: &str, valid: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let valid: Vec<String> = valid.into_iter().map(|each| each.as_ref().to_owned()).collect();
    let name: String = name.to_lowercase().chars().take(64).collect();
    let scored = valid.iter().map(|each| (strsim::jaro_winkler(&name, each), each));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        None => "there are none to choose from".to_owned(),
        Some((likeness, nearest)) if likeness >= 0.8 || valid.len() == 1 => {
            format!("did you mean `{nearest}`?")
        }
        Some((_, nearest)) => format!("the nearest is `{nearest}`, of {}", valid.join(", ")),
    }
}
