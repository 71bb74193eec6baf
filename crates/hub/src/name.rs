//! The name of a published model: `hf:OWNER/NAME`, or `hf:OWNER/NAME@REVISION`.

use std::fmt;
use std::path::Path;

use crate::error::{Error, Result};

/// The number of hexadecimal digits in the hash of a commit.
const COMMIT_DIGITS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    repository: String,
    revision: Option<String>,
}

impl Name {
    /// Reads what a user gave as a model. It is `None` for the path of a folder.
    pub fn of(model: &Path) -> Result<Option<Self>> {
        let Some(text) = mmt_spec::hub_name(model) else { return Ok(None) };
        let (repository, revision) = match text.split_once('@') {
            Some((repository, revision)) => (repository, Some(revision)),
            None => (text, None),
        };
        // The parts become addresses, and the names of folders in the cache.
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let mut parts =
            repository.split('/').chain(revision.into_iter().flat_map(|it| it.split('/')));
        if repository.split('/').count() != 2 || !parts.all(is_plain) {
            let expected = "a published model is named hf:OWNER/NAME or hf:OWNER/NAME@REVISION";
            return Err(Error::invalid(model.display(), expected));
        }
        Ok(Some(Self { repository: repository.into(), revision: revision.map(Into::into) }))
    }

    /// The owner and the model, as in `google-t5/t5-small`.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// A branch, a tag or the hash of a commit.
    pub fn revision(&self) -> &str {
        self.revision.as_deref().unwrap_or("main")
    }

    /// Whether its revision is a commit, so that it will always mean the same files.
    pub fn is_pinned(&self) -> bool {
        let revision = self.revision();
        revision.len() == COMMIT_DIGITS && revision.chars().all(|c| c.is_ascii_hexdigit())
    }

    pub(crate) fn at(&self, revision: &str) -> Self {
        Self { repository: self.repository.clone(), revision: Some(revision.into()) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hf:{}", self.repository)?;
        self.revision.iter().try_for_each(|revision| write!(f, "@{revision}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reads_back_as_it_was_written() {
        let pinned = format!("hf:a/b@{}", "0f".repeat(20));
        for text in ["hf:facebook/m2m100_418M", "hf:a/b-1.3B@v1.0", "hf:a/b@refs/pr/3", &pinned] {
            let name = Name::of(text.as_ref()).unwrap().unwrap();
            assert_eq!(name.to_string(), text);
            assert_eq!(name.is_pinned(), text == pinned);
        }
    }

    #[test]
    fn a_name_that_is_no_repository_is_refused() {
        for text in ["", "t5-small", "a/b/c", "a/", "../b", "a/b@", "a/b@../c", "a/b c", "a/b?x=1"]
        {
            let error = Name::of(format!("hf:{text}").as_ref()).unwrap_err();
            assert!(matches!(error, Error::Invalid(_)), "{text}");
        }
    }
}
