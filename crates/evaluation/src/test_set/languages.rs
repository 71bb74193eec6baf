//! Finding the direction of a test set whose files spell their languages in their own ways.

use std::collections::{BTreeSet, HashMap};

use mmt_dialogue::Dialogue;
use mmt_language::{code, find, same};

use crate::error::{Error, Result};

/// The one language, other than `target`, whose turns have translations.
pub fn source_language<'a>(dialogues: &'a [Dialogue], target: Option<&str>) -> Result<&'a str> {
    let turns = dialogues.iter().flat_map(|dialogue| &dialogue.turns);
    let translated = turns.filter(|turn| turn.translation.is_some());
    let all: BTreeSet<_> = translated.map(|turn| turn.language.as_str()).collect();
    let mut sources: Vec<_> = all.iter().copied().collect();
    if let Some(target) = target {
        sources.retain(|label| !same(label, target));
        // A test set may go from one variety of a language to another, as from pt-BR to pt-PT.
        if sources.is_empty() {
            sources.extend(all.iter().filter(|label| are_varieties(label, target)));
        }
    }
    let is_one =
        |first, other| same(first, other) && (target.is_some() || !are_varieties(first, other));
    match sources[..] {
        [] => {
            let target = target.unwrap_or("any language");
            Err(Error::Invalid(format!("no turn is translated into {target}")))
        }
        [first, ref others @ ..] if others.iter().all(|other| is_one(first, *other)) => Ok(first),
        _ => Err(Error::SeveralSources(sources.into_iter().map(String::from).collect())),
    }
}

/// Whether two labels of one language are each closer to its plain code than to the other.
fn are_varieties(one: &str, other: &str) -> bool {
    code(one).is_some_and(|plain| {
        find(one, &[other, &plain]) == Some(1) && find(other, &[one, &plain]) == Some(1)
    })
}

/// Spells each turn's language as `source` or `target` does, if it means one of them. Labels can be
/// compared as text from then on.
pub fn respell(dialogues: &mut [Dialogue], source: &str, target: Option<&str>) {
    let own: Vec<_> = [source].into_iter().chain(target).collect();
    let mut places = HashMap::new();
    for turn in dialogues.iter_mut().flat_map(|dialogue| &mut dialogue.turns) {
        let place =
            places.entry(turn.language.clone()).or_insert_with_key(|label| find(label, &own));
        if let Some(place) = *place {
            own[place].clone_into(&mut turn.language);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_is_found_however_languages_are_spelt() {
        let source = |labels: &[&str], target| {
            let pairs: Vec<_> =
                labels.iter().map(|label| Dialogue::pair(label, "a", "b")).collect();
            source_language(&pairs, target).ok().map(String::from)
        };
        for (labels, target, expected) in [
            (&["en", "de-DE", "DE"][..], Some("deu"), Some("en")),
            (&["en-GB", "en-US", "de"], Some("de"), Some("en-GB")),
            (&["en", "eng"], None, Some("en")),
            (&["pt-BR", "pt-PT"], Some("pt_pt"), Some("pt-BR")),
            (&["pt-BR", "pt-PT"], None, None),
            (&["de-DE"], Some("de"), None),
            (&["en", "fr"], Some("de"), None),
        ] {
            assert_eq!(source(labels, target).as_deref(), expected, "{labels:?} {target:?}");
        }
    }
}
