//! How each family of models is told which languages to translate between.

use mmt_dialogue::{Error, Result, Side};
use mmt_spec::Languages;
use regex::Regex;

use super::Published;
use super::alphabet::letters_of;
use super::vocabulary::{Family, Role};
use crate::sentencepiece::SPACE;

/// The tokens that go before a text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prompt {
    /// The encoder reads these before the source.
    pub source: Vec<u32>,
    /// The decoder is given these after its start token, before it writes.
    pub target: Vec<u32>,
}

impl Published {
    pub fn prompt(&self, languages: &Languages) -> Result<Prompt> {
        let (Languages { source, target }, family) = (languages, self.vocabulary.family);
        let tags = self.vocabulary.tokens_of(Side::Source).filter(|(_, it)| it.1 == Role::Tag);
        // MADLAD-400 also has tags for regions, such as `<2CA>`, which is not Catalan.
        let (ids, codes): (Vec<_>, Vec<_>) = tags
            .filter_map(|(id, token)| Some((id, family.language_of(&token.0)?)))
            .filter(|(_, code)| code.starts_with(char::is_lowercase))
            .unzip();
        let tag = |label: &str| {
            let exact = codes.iter().position(|code| *code == label);
            let place = exact.or_else(|| mmt_language::closest(label, &codes));
            place.map(|place| ids[place]).ok_or_else(|| {
                let codes = codes.join(", ");
                Error::invalid(format_args!(
                    "the model lacks the language {label:?}. It has: {codes}"
                ))
            })
        };
        let source = match family {
            Family::M2m100 | Family::Mbart50 => {
                return Ok(Prompt { source: vec![tag(source)?], target: vec![tag(target)?] });
            }
            Family::Marian if ids.is_empty() => Vec::new(),
            Family::Marian => vec![tag(target)?],
            Family::T5 if ids.is_empty() => self.encode(&self.task(languages)?, Side::Source)?,
            // MADLAD-400's tag was text to SentencePiece, which put a word's start before it.
            Family::T5 => {
                let start = self.splitter(Side::Source).id_of(&SPACE.to_string());
                start.into_iter().chain([tag(target)?]).collect()
            }
        };
        Ok(Prompt { source, target: Vec::new() })
    }

    /// T5's prefix, as text.
    pub(super) fn task(&self, Languages { source, target }: &Languages) -> Result<String> {
        Ok(format!("translate {} to {}:", self.name(source)?, self.name(target)?))
    }

    /// T5 lists no languages, and fine-tuning can teach it any whose script it has words in.
    fn name<'a>(&self, label: &'a str) -> Result<&'a str> {
        let name = mmt_language::english_name(label).unwrap_or(label);
        let Some(letters) = letters_of(label) else { return Ok(name) };
        let word = Regex::new(&format!("[{letters}]{{2}}")).expect("the classes are valid");
        if self.vocabulary.tokens.iter().any(|token| word.is_match(&token.0)) {
            Ok(name)
        } else {
            Err(Error::invalid(format_args!(
                "the model lacks the language {label:?}: its vocabulary has no word in the script \
                 of {name}. Start from a multilingual model"
            )))
        }
    }
}
