//! Says which language a code or a name means. No other crate knows any language's codes.
//!
//! Codes are those of BCP 47 and ISO 639, in any case, with `-` or `_`. The tables are Unicode's
//! CLDR and ISO 639-3. A label that is in neither, such as `source`, matches only itself.
//!
//! ```
//! use mmt_language::{Writing, find, same, writing};
//!
//! assert!(same("de-DE", "deu") && same("DE", "German"));
//! assert_eq!(find("en_US", &["de", "en"]), Some(1));
//! assert_eq!(writing("cmn"), Writing::Chinese);
//! ```

use std::collections::HashMap;
use std::sync::LazyLock;

use icu_locale::{LanguageIdentifier, Locale, LocaleCanonicalizer, LocaleExpander};

pub mod numerals;

/// How a language is written, as far as it matters for cleaning and scoring text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writing {
    /// Words stand between spaces.
    Spaced,
    Chinese,
    Japanese,
    /// It has spaces, but a word between them carries its particles and endings.
    Korean,
    /// Another script with no spaces between words: Thai, Lao, Khmer, Burmese or Tibetan.
    Unspaced,
}

/// How the language of `label` is written. An unknown one counts as [`Writing::Spaced`].
pub fn writing(label: &str) -> Writing {
    match identify(label).and_then(|id| likely(id).script).as_ref().map(|script| script.as_str()) {
        Some("Hans" | "Hant" | "Hani") => Writing::Chinese,
        Some("Jpan") => Writing::Japanese,
        Some("Kore" | "Hang") => Writing::Korean,
        Some("Thai" | "Laoo" | "Khmr" | "Mymr" | "Tibt") => Writing::Unspaced,
        _ => Writing::Spaced,
    }
}

/// Whether two labels mean one language. Regions may differ, but scripts may not: `zh-TW` is `zh`,
/// and is not `zh-CN`.
pub fn same(one: &str, other: &str) -> bool {
    one == other || closeness(one, other).is_some()
}

/// The place of the label in `among` that means the language of `label`.
///
/// Where several do, as in a job from `pt-BR` to `pt-PT`, the closest one is taken. If two are
/// equally close, there is no answer.
pub fn find(label: &str, among: &[impl AsRef<str>]) -> Option<usize> {
    let among = || among.iter().map(AsRef::as_ref);
    among().position(|other| other == label).or_else(|| {
        let each: Vec<_> = among().map(|other| closeness(label, other)).collect();
        let best = each.iter().max().filter(|best| best.is_some())?;
        let mut places = (0..each.len()).filter(|&place| each[place] == *best);
        places.next().filter(|_| places.next().is_none())
    })
}

/// The shortest code of the language of `label`, with no script or region: `de` for `deu_Latn`.
pub fn code(label: &str) -> Option<String> {
    identify(label).map(|id| id.language.to_string())
}

/// Whether `label` means a language that has a two-letter code, as all widely written ones do.
/// Nearly any three letters are the code of some language, so this is the test for a header.
pub fn is_common(label: &str) -> bool {
    code(label).is_some_and(|code| isolang::Language::from_639_1(&code).is_some())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Language,
    /// One of the two names no region, as `pt` beside `pt-BR`.
    Broader,
    Equal,
}

fn closeness(one: &str, other: &str) -> Option<Closeness> {
    let (Some(one), Some(other)) = (identify(one), identify(other)) else {
        return one.trim().eq_ignore_ascii_case(other.trim()).then_some(Closeness::Equal);
    };
    let is_bare = |id: &LanguageIdentifier| id.script.is_none() && id.region.is_none();
    let script = |id: &LanguageIdentifier| likely(id.clone()).script;
    if one.language != other.language {
        None
    } else if one == other {
        Some(Closeness::Equal)
    } else if script(&one) == script(&other) {
        let is_broader = one.region.is_none() || other.region.is_none();
        Some(if is_broader { Closeness::Broader } else { Closeness::Language })
    } else {
        (is_bare(&one) || is_bare(&other)).then_some(Closeness::Language)
    }
}

/// The English and the native names of the common languages, in lower case, with their codes.
static NAMES: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
    let named = isolang::languages().filter_map(|language| Some((language, language.to_639_1()?)));
    let names = named.flat_map(|(language, code)| {
        let names = [Some(language.to_name()), language.to_autonym()].into_iter().flatten();
        // ISO 639 qualifies some names, as in "Malay (macrolanguage)" and "Modern Greek".
        let plain = |name: &str| {
            let name = name.split(" (").next().unwrap_or(name);
            name.trim_start_matches("Modern ").trim_matches('\u{200e}').to_lowercase()
        };
        names.map(move |name| (plain(name), code))
    });
    names.collect()
});

fn identify(label: &str) -> Option<LanguageIdentifier> {
    let label = label.trim().replace('_', "-");
    let mut locale = Locale::try_from_str(&label)
        .ok()
        .or_else(|| Locale::try_from_str(NAMES.get(&label.to_lowercase())?).ok())?;
    LocaleCanonicalizer::new_extended().canonicalize(&mut locale);
    Some(locale.id).filter(|id| !id.language.is_unknown())
}

/// Fills in the script and the region that `id` most likely means.
fn likely(mut id: LanguageIdentifier) -> LanguageIdentifier {
    LocaleExpander::new_extended().maximize(&mut id);
    id
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_language_is_that_language() {
        for label in ["de", "DE", "de-DE", "de_AT", "deu", "ger", "deu_Latn", "German", "deutsch"] {
            assert!(same(label, "de"), "{label}");
            assert_eq!(code(label).as_deref(), Some("de"), "{label}");
        }
        for (one, other) in [("zho", "zh"), ("cmn", "ZH"), ("zh-TW", "zh"), ("zh-TW", "zh-Hant")] {
            assert!(same(one, other), "{one} and {other}");
        }
        assert!(same("Greek", "el") && same("source", "Source"));
        for (one, other) in
            [("fr", "de"), ("yue", "zh"), ("zh-TW", "zh-CN"), ("sr-Latn", "sr-Cyrl"), ("", "de")]
        {
            assert!(!same(one, other), "{one} and {other}");
        }
    }

    #[test]
    fn varieties_of_one_language_are_told_apart_or_not_guessed() {
        assert_eq!(find("PT_pt", &["pt-BR", "pt-PT"]), Some(1));
        assert_eq!(find("pt", &["pt-BR", "pt-PT"]), None);
        assert_eq!(find("en-AU", &["en-GB", "en"]), Some(1));
        assert_eq!(find("zh-TW", &["zh", "zh-Hant"]), Some(1));
        assert_eq!(find("zh-CN", &["zh", "zh-Hant"]), Some(0));
        assert_eq!(find("fr", &["en", "de"]), None);
    }

    #[test]
    fn writing_follows_the_script() {
        for (expected, labels) in [
            (Writing::Chinese, &["zh", "ZH", "zho", "cmn", "yue", "zh-Hant", "wuu", "Chinese"][..]),
            (Writing::Japanese, &["ja", "jpn", "ja_JP"]),
            (Writing::Korean, &["ko", "kor", "kor_Hang"]),
            (Writing::Unspaced, &["th", "tha", "lo", "km", "my", "bo"]),
            (Writing::Spaced, &["en", "vi", "ar", "zh-Latn", "source", ""]),
        ] {
            labels.iter().for_each(|label| assert_eq!(writing(label), expected, "{label}"));
        }
    }

    #[test]
    fn only_common_languages_pass_for_headers() {
        assert!(["en", "English", "fra"].map(is_common) == [true; 3]);
        assert!(["url", "score", "ok", "Hi!"].map(is_common) == [false; 4]);
    }
}
