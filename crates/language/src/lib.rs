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

pub mod detection;
pub mod published;

use std::collections::HashMap;
use std::sync::LazyLock;

use icu_locale::exemplar_chars::ExemplarCharacters;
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

/// Whether two labels differ only in spelling, as `de` and `deu` do, and `pt` and `pt-BR` do not.
pub fn is_equal(one: &str, other: &str) -> bool {
    closeness(one, other) == Some(Closeness::Equal)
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

/// The place of the label in a model's list of languages that serves best for `label`.
///
/// Unlike [`find`], it always chooses among varieties, and takes the likeliest: `pes_Arab` and not
/// `prs_Arab` for `fa`. It never takes a script other than the one that `label` asks for.
pub fn closest(label: &str, among: &[impl AsRef<str>]) -> Option<usize> {
    let wanted = identify(label)?;
    let full = likely(wanted.clone());
    let first_part = |label: &str| label.trim().split(['-', '_']).next().map(str::to_lowercase);
    let rank = |other: &str| {
        let offered = identify(other)?;
        let codes = [wanted.language.as_str(), offered.language.as_str()];
        let is_same = codes[0] == codes[1];
        let stands_in = STAND_INS.iter().any(|pair| codes.iter().all(|code| pair.contains(code)));
        let filled = likely(offered.clone());
        let is_same_script = codes[0] == "ko" || filled.script == full.script;
        let is_open = |id: &LanguageIdentifier| id.script.is_none() && id.region.is_none();
        ((is_same || stands_in) && (is_same_script || is_open(&wanted) || is_open(&offered)))
            .then_some([
                is_same,
                is_same_script,
                offered == wanted,
                filled.region == full.region,
                offered.region.is_none(),
                first_part(other) == first_part(label),
            ])
    };
    let ranks = among.iter().enumerate().rev();
    let ranks = ranks.filter_map(|(place, other)| Some((place, rank(other.as_ref())?)));
    ranks.max_by_key(|(_, rank)| *rank).map(|(place, _)| place)
}

/// Codes that models use for one another, though CLDR keeps them apart.
const STAND_INS: [[&str; 2]; 5] =
    [["no", "nb"], ["nso", "ns"], ["ps", "pbt"], ["qu", "quy"], ["ff", "fuv"]];

/// What the language of `label` is called in English: `German` for `de-AT`.
pub fn english_name(label: &str) -> Option<&'static str> {
    let code = code(label)?;
    let language = isolang::Language::from_639_1(&code).or(isolang::Language::from_639_3(&code))?;
    Some(plain_name(language.to_name()))
}

/// The ISO 15924 codes of the Unicode scripts that the language of `label` is written in.
pub fn scripts(label: &str) -> Vec<String> {
    let script = identify(label).and_then(|id| likely(id).script);
    let scripts = match script.as_ref().map(|script| script.as_str()) {
        Some("Hans" | "Hant") => vec!["Hani"],
        Some("Jpan") => vec!["Hani", "Hira", "Kana"],
        Some("Kore") => vec!["Hang", "Hani"],
        other => Vec::from_iter(other),
    };
    scripts.into_iter().map(String::from).collect()
}

/// The small letters that the language of `label` is spelt with, without those of loanwords.
///
/// It is known only within the scripts that many languages share: Latin, Cyrillic and Arabic.
pub fn alphabet(label: &str) -> Option<Vec<char>> {
    let id = likely(identify(label)?);
    id.script.filter(|script| ["Latn", "Cyrl", "Arab"].contains(&script.as_str()))?;
    let letters = ExemplarCharacters::try_new_main(&id.into()).ok()?;
    let mut all: Vec<_> = letters.code_points().iter_chars().collect();
    all.extend(letters.strings().iter().flat_map(str::chars));
    Some(all).filter(|all| !all.is_empty())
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
        names.map(move |name| (plain_name(name).to_lowercase(), code))
    });
    names.collect()
});

/// ISO 639 qualifies some names, as in "Malay (macrolanguage)" and "Modern Greek".
fn plain_name(name: &str) -> &str {
    let name = name.split(" (").next().unwrap_or(name);
    name.trim_start_matches("Modern ").trim_matches('\u{200e}')
}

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
        assert!(is_equal("de", "German") && !is_equal("pt", "pt-BR"));
    }

    #[test]
    fn a_model_serves_a_language_with_its_likeliest_variety() {
        let offered = "prs_Arab pes_Arab zho_Hant zho_Hans kor_Hang nob_Latn srp_Cyrl twi_Latn \
                       aka_Latn arb_Arab pbt_Arab fr_CA fr ns tl";
        let offered: Vec<_> = offered.split(' ').collect();
        let cases = "fa:pes_Arab fa-AF:prs_Arab zh:zho_Hans zh-TW:zho_Hant ko-KR:kor_Hang \
                     no:nob_Latn sr:srp_Cyrl sr-Latn: aka:aka_Latn Arabic:arb_Arab ps:pbt_Arab \
                     fr-BE:fr fr-CA:fr_CA nso:ns fil:tl de: source:";
        for (label, expected) in cases.split(' ').filter_map(|case| case.split_once(':')) {
            let found = closest(label, &offered).map_or("", |place| offered[place]);
            assert_eq!(found, expected, "{label}");
        }
    }

    #[test]
    fn names_and_scripts_come_from_any_spelling() {
        let names = ["de-AT", "ron", "el", "ceb", "source"].map(english_name);
        assert_eq!(names, [Some("German"), Some("Romanian"), Some("Greek"), Some("Cebuano"), None]);
        assert_eq!([scripts("sr-Latn"), scripts("zh-TW")], [["Latn"], ["Hani"]]);
        assert!(scripts("source").is_empty());
        let has = |label, letter| alphabet(label).map(|letters| letters.contains(&letter));
        assert_eq!([has("German", 'ß'), has("de", 'é')], [Some(true), Some(false)]);
        assert_eq!([has("sr-Latn", 'č'), has("sr", 'ђ')], [Some(true); 2]);
        assert_eq!([has("zh", '你'), has("source", 'a'), has("tlh-Latn", 'a')], [None; 3]);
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
