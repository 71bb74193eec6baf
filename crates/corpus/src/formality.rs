//! The form of address that a chat has used so far.

use mmt_spec::{Formality, MAX_CONTEXT_TURNS};

/// A longer text is a pasted document. Reading it for every later turn would hold up other chats.
const MAX_TEXT_BYTES: usize = 4096;

/// Gives the form for the next turn that is translated between two `languages`.
///
/// `earlier` has the turns before it, newest first: each in the two languages, and whether it was
/// spoken in the first. The speaker's own last form counts before the other party's, since a
/// customer who says *du* is often still answered with *Sie*. But a *Sie* in reply ends an own *du*,
/// which may have been a model's guess.
pub fn formality_so_far<'a>(
    languages: [&str; 2],
    earlier: impl Iterator<Item = ([&'a str; 2], bool)>,
) -> Option<Formality> {
    let mut theirs = None;
    // No caller keeps more turns than these.
    for ([source, target], is_own) in earlier.take(MAX_CONTEXT_TURNS) {
        if source.len().max(target.len()) > MAX_TEXT_BYTES {
            continue;
        }
        match Formality::of_pair(languages[0], source, languages[1], target) {
            Some(_) if is_own && theirs == Some(Formality::Formal) => return theirs,
            Some(form) if is_own => return Some(form),
            form => theirs = theirs.or(form),
        }
    }
    theirs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_own_partys_form_comes_first_and_a_pasted_document_has_none() {
        let form = |own: &str| {
            let earlier = [(["", "Hast du es?"], false), (["", own], true)];
            formality_so_far(["en", "de"], earlier.into_iter())
        };
        let sentence = "Bitte warten Sie. ";
        assert_eq!(form(sentence), Some(Formality::Formal));
        assert_eq!(form("Bitte warten."), Some(Formality::Informal));
        assert_eq!(form(&sentence.repeat(1000)), Some(Formality::Informal));
        let rebuffed = [(["", "Haben Sie es?"], false), (["", "Hast du es?"], true)];
        assert_eq!(formality_so_far(["en", "de"], rebuffed.into_iter()), Some(Formality::Formal));
    }
}
