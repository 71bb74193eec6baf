//! Holds a `concat` model to the formality that the caller has asked for.
//!
//! A model that learnt from chats of one form often keeps to it against its tag. It follows an
//! earlier turn far more readily, so it is given one.

use mmt_spec::{ContextTurn, Formality, Languages, Row};

use crate::candidates::Candidate;
use crate::error::Result;
use crate::searcher::Part;

/// So many alternatives bring out all the hypotheses of the usual beam.
const ALTERNATIVES: usize = 2;

/// Translates again each of the `parts` whose chosen candidate has a form other than the one
/// `asked` for, after a turn in the right form. The new candidates that keep to the form replace
/// those `found`, if there are any. So a translation that had the right form never changes.
pub(crate) fn insist(
    parts: &[Part],
    asked: impl Iterator<Item = Option<Formality>>,
    found: &mut [Vec<Candidate>],
    Languages { source, target }: &Languages,
    encode: impl Fn(&str) -> Result<Vec<u32>>,
    search: impl FnOnce(&[Part]) -> Result<Vec<Vec<Candidate>>>,
) -> Result<()> {
    let keeps_to = |form: Formality, part: &Part, candidate: &Candidate| {
        let used = Formality::all_of_pair(source, part.text(), target, &candidate.text);
        used.iter().all(|&it| it == form)
    };
    let mut strays = Vec::new();
    for (at, form) in asked.enumerate() {
        let form = form.filter(|&form| !keeps_to(form, &parts[at], &found[at][0]));
        if let Some((form, example)) = form.and_then(|it| Some((it, it.example_in(target)?))) {
            strays.push((at, form, encode(example)?));
        }
    }
    if strays.is_empty() {
        return Ok(());
    }
    let again: Vec<_> = strays.iter().map(|(at, _, example)| after(example, &parts[*at])).collect();
    for (&(at, form, _), mut candidates) in strays.iter().zip(search(&again)?) {
        // An untranslated or unfinished sentence has no wrong form either, but is no better.
        candidates.retain(|it| it.is_whole() && keeps_to(form, &parts[at], it));
        if !candidates.is_empty() {
            found[at] = candidates;
        }
    }
    Ok(())
}

/// The part, as if the other party had just written `example`.
fn after<'a>(example: &'a [u32], part: &Part<'a>) -> Part<'a> {
    let mut context = part.row.context.clone();
    context.push(ContextTurn { target: example, ..ContextTurn::new(&[], true) });
    let row = Row { context, ..part.row };
    Part { row, alternatives: part.alternatives.max(ALTERNATIVES), ..*part }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate(text: &str) -> Candidate {
        Candidate { ids: vec![9], ..Candidate::unlikely(text) }
    }

    #[test]
    fn only_a_stray_is_translated_again_and_only_a_whole_sentence_in_the_form_replaces_it() {
        let first =
            ["Bist du da?", "Sind Sie da?", "Haben Sie dein Paket?", "Was tun Sie?", "Und Sie?"];
        let mut asked = [Some(Formality::Informal); 5];
        asked[4] = None;
        let utterances = [[0], [1], [2], [3], [4]];
        let earlier = ContextTurn { target: &[8], ..ContextTurn::new(&[7], false) };
        let parts = utterances.each_ref().map(|utterance| Part {
            row: Row::new(vec![earlier], utterance),
            protection: None,
            alternatives: 0,
            is_wanted: &|| true,
        });
        let encode = |example: &str| {
            assert_eq!(Formality::of("de", example), Some(Formality::Informal));
            Ok(vec![5, 6])
        };
        let search = |again: &[Part]| {
            assert_eq!(Vec::from_iter(again.iter().map(|part| part.row.utterance[0])), [1, 2, 3]);
            let targets = again[0].row.context.iter().map(|turn| turn.target);
            assert_eq!(Vec::from_iter(targets), [&[8][..], &[5, 6]]);
            let cut_off = Candidate { is_cut_off: true, ..candidate("Was tust du du du") };
            Ok(vec![
                vec![candidate("Sind Sie noch da?"), candidate("Bist du noch da?")],
                vec![candidate("Hast du dein Paket?")],
                vec![Candidate::unlikely("What do you do?"), cut_off, candidate("Was machen Sie?")],
            ])
        };
        let mut found = first.map(|text| vec![candidate(text)]);
        let languages = Languages { source: "en".into(), target: "de".into() };
        insist(&parts, asked.into_iter(), &mut found, &languages, encode, search).unwrap();
        assert_eq!(
            found.each_ref().map(|it| it[0].text.as_str()),
            ["Bist du da?", "Bist du noch da?", "Hast du dein Paket?", "Was tun Sie?", "Und Sie?"]
        );
    }
}
