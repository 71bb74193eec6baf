//! The two languages of a job or a model.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The direction of translation, as language codes such as `en`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "languages such as {source: en, target: de}")]
pub struct Languages {
    pub source: String,
    pub target: String,
}

impl Languages {
    pub fn reversed(&self) -> Self {
        Self { source: self.target.clone(), target: self.source.clone() }
    }

    /// What a corpus or a loss of this direction is called in the opposite one, such as
    /// `test.de-en`. No name in a job file has a dot, so this is never taken.
    pub fn reversed_name(&self, name: &str) -> String {
        format!("{name}.{}-{}", self.target, self.source)
    }

    /// The name from which [`Languages::reversed_name`] made this one, if it did.
    pub fn forward_name(name: &str) -> Option<&str> {
        name.split_once('.').map(|(forward, _)| forward)
    }

    /// The direction of the named corpus, in a job of this direction.
    pub fn of_corpus(&self, name: &str) -> Self {
        if Self::forward_name(name).is_some() { self.reversed() } else { self.clone() }
    }

    /// This direction's own spelling of the language that `label` means, if it has that language.
    /// With `de` as its target, `de-DE`, `DE` and `deu` all give `de`.
    pub fn find(&self, label: &str) -> Option<&str> {
        let own = [self.source.as_str(), &self.target];
        mmt_language::find(label, &own).map(|place| own[place])
    }

    /// Whether `other` is the same direction, however the two spell their languages.
    pub fn is_same_direction(&self, other: &Self) -> bool {
        self.find(&other.source) == Some(&self.source)
            && self.find(&other.target) == Some(&self.target)
    }

    /// The error says what a model of these languages would have to be.
    pub fn require_one_of(&self, directions: &[Self]) -> Result<(), String> {
        if directions.iter().any(|direction| direction.is_same_direction(self)) {
            return Ok(());
        }
        let wanted: Vec<_> = directions.iter().map(Self::to_string).collect();
        Err(format!("that model translates {self}, and this needs {}", wanted.join(" or ")))
    }
}

impl fmt::Display for Languages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.source, self.target)
    }
}
