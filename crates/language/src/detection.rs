//! Guesses a text's language, for requests that name none and for cleaning crawled text.

use std::sync::LazyLock;

use whatlang::{Detector, Lang};

use crate::code;

/// More text hardly changes the guess.
const SAMPLE_CHARS: usize = 2000;

/// The languages that can be told apart, each under the code that [`code`] gives it.
static KNOWN: LazyLock<Vec<(Lang, String)>> =
    LazyLock::new(|| Lang::all().iter().filter_map(|&it| Some((it, code(it.code())?))).collect());

pub struct Guess<'a> {
    pub language: &'a str,
    /// From 0 to 1. A few words give little.
    pub confidence: f64,
    is_sure: bool,
}

/// The start of some texts, as one.
pub fn sample(texts: &[String]) -> String {
    texts.iter().flat_map(|text| text.chars().chain(['\n'])).take(SAMPLE_CHARS).collect()
}

/// The likeliest of `labels`, of which there is at least one, unless the text is clearly in another
/// language.
pub fn language<'a>(text: &str, labels: &[&'a str]) -> Guess<'a> {
    let first = Guess { language: labels[0], confidence: 0.0, is_sure: false };
    beyond(text, labels).or_else(|| among(text, labels)).unwrap_or(first)
}

/// The language of a text that is to be translated into `target`. A few words say little about
/// their language, so it is one of `sources` unless it clearly is not.
pub fn source<'a>(text: &str, sources: &[&'a str], target: &'a str) -> Guess<'a> {
    let guess = language(text, &[sources, &[target]].concat());
    // Against a language that the detector does not know, the target would always win.
    let is_sure = guess.is_sure && sources.iter().all(|label| known(label).is_some());
    if is_sure || sources.contains(&guess.language) {
        return guess;
    }
    let language = among(text, sources).map_or(sources[0], |guess| guess.language);
    Guess { language, confidence: 0.0, is_sure: false }
}

fn known(label: &str) -> Option<Lang> {
    let code = code(label)?;
    KNOWN.iter().find(|(_, other)| *other == code).map(|(lang, _)| *lang)
}

/// There is no guess for a text in another script, or without letters.
fn among<'a>(text: &str, labels: &[&'a str]) -> Option<Guess<'a>> {
    let allowed = labels.iter().filter_map(|label| known(label)).collect();
    let found = Detector::with_allowlist(allowed).detect(text)?;
    let language = labels.iter().find(|label| known(label) == Some(found.lang()))?;
    Some(Guess { language, confidence: found.confidence(), is_sure: found.is_reliable() })
}

/// The language of a text that is clearly in none of `labels`.
fn beyond(text: &str, labels: &[&str]) -> Option<Guess<'static>> {
    let found = whatlang::detect(text).filter(|found| found.is_reliable())?;
    let (_, language) = KNOWN.iter().find(|it| it.0 == found.lang())?;
    // A language that the detector does not know would pass for one of its relatives.
    let is_other = |label: &&str| known(label).is_some_and(|lang| lang != found.lang());
    let guess = Guess { language, confidence: found.confidence(), is_sure: true };
    labels.iter().all(is_other).then_some(guess)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GERMAN: &str =
        "Ich habe meine Bestellung noch nicht erhalten und möchte wissen, wo sie ist.";
    const FRENCH: &str = "Je n'ai toujours pas reçu ma commande et je voudrais savoir où elle se \
                          trouve, parce que nous partons en vacances la semaine prochaine.";

    #[test]
    fn a_text_is_in_a_source_language_unless_it_clearly_is_not() {
        for (text, sources, target, expected) in [
            (GERMAN, &["fr", "de-AT"][..], "en", "de-AT"),
            (FRENCH, &["de", "fra"], "en", "fra"),
            (GERMAN, &["en"], "de", "de"),
            (FRENCH, &["en"], "de", "fr"),
            ("Hallo", &["en"], "de", "en"),
            ("👍 12", &["en"], "de", "en"),
            (GERMAN, &["lb"], "de", "lb"),
        ] {
            assert_eq!(source(text, sources, target).language, expected, "{text} {sources:?}");
        }
    }
}
