//! A user's own description of text that must come out unchanged.

use std::{ops::Range, str::FromStr};

use mmt_dialogue::{Error, Result};
use regex::Regex;
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 4096;

/// A regular expression, whose matches are kept as they are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self> {
        if pattern.len() > MAX_BYTES {
            return Err(Error::invalid(format_args!("a pattern has at most {MAX_BYTES} bytes")));
        }
        let refuse = |why: &str| Error::invalid(format_args!("the pattern `{pattern}` {why}"));
        let regex = Regex::new(pattern).map_err(|error| {
            // The lines before the last draw the pattern again, and point into it.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            refuse(&format!("is not a regular expression: {cause}"))
        })?;
        if regex.is_match("") {
            return Err(refuse("matches empty text; make it ask for at least one character"));
        }
        Ok(Self(regex))
    }

    pub(crate) fn find(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.0.find_iter(text).map(|found| found.range()).filter(|range| !range.is_empty())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl FromStr for Pattern {
    type Err = Error;
    fn from_str(pattern: &str) -> Result<Self> {
        Self::new(pattern)
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;
    fn try_from(pattern: String) -> Result<Self> {
        Self::new(&pattern)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().into()
    }
}
