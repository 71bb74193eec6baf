//! Whether a row of a table of sentence pairs is a header, and which columns it picks.

use mmt_language::{code, find, is_common, same};

use super::Wanted;
use crate::names::{INDEX_WORDS, TARGET_WORDS, is_in, is_short_word, language_part, words};
use crate::table::Row;

pub(super) enum Header {
    /// It names both wanted languages, over these columns.
    Languages([usize; 2]),
    /// It points to these columns in other words, such as `source` and `target`.
    Other([usize; 2]),
    /// It names languages, but not the wanted ones.
    Contradicts,
}

/// What one cell would mean in a header.
#[derive(PartialEq)]
enum Label {
    Language(String),
    Source,
    Target,
    Unknown,
}

/// `None` if `cells` are data. `around` are their row and those next to it.
pub(super) fn read(cells: &[String], around: &[Row], wanted: &Wanted) -> Option<Header> {
    let label = |(place, cell): (usize, &String)| {
        // A column that repeats a code, as `en` on every row, says which language a row is in.
        let is_repeated = around.iter().any(|row| {
            row.cell(place).trim() == cell
                && !row.cells().zip(cells).all(|(it, own)| it.trim() == own)
        });
        if is_repeated { Label::Unknown } else { label(cell, place, wanted) }
    };
    let labels: Vec<_> = cells.iter().enumerate().map(label).collect();
    let languages: Vec<&str> = (labels.iter())
        .map(|label| if let Label::Language(name) = label { name } else { "" })
        .collect();
    let found = wanted.languages.map(|language| find(language, &languages));
    let fits = |side: usize| {
        languages.get(wanted.places[side]).is_some_and(|name| same(name, wanted.languages[side]))
    };
    match found {
        [Some(first), Some(second)] if first != second => {
            return Some(Header::Languages([first, second]));
        }
        _ if fits(0) && fits(1) => return Some(Header::Languages(wanted.places)),
        _ => {}
    }

    let place_of = |role: Label| labels.iter().position(|label| *label == role);
    let roles = [Label::Source, Label::Target].map(place_of);
    let named: Vec<_> = (0..cells.len()).filter(|&place| !languages[place].is_empty()).collect();
    let differ = named.iter().any(|&place| !same(languages[place], languages[named[0]]));
    match (&named[..], roles) {
        // A command that is told no languages takes any two.
        (&[first, second], _) if differ && !wanted.languages.into_iter().any(is_common) => {
            Some(Header::Other([first, second]))
        }
        _ if differ => Some(Header::Contradicts),
        (&[], [Some(source), Some(target)]) => {
            Some(Header::Other([source.min(target), source.max(target)]))
        }
        (&[place], _) => {
            let side = found.iter().position(Option::is_some)?;
            with_one_language(cells, place, side, roles[1].or(roles[0]), wanted)
        }
        _ => None,
    }
}

/// Reads a header such as `Englisch, Deutsch`, of which only the cell at `place` is understood: it
/// names the wanted language number `side`. `role` is a column with a name such as `translation`.
fn with_one_language(
    cells: &[String],
    place: usize,
    side: usize,
    role: Option<usize>,
    wanted: &Wanted,
) -> Option<Header> {
    // A code alone could be a word, as `Hi` is.
    let is_name = cells[place].chars().count() > 3;
    let is_word = |cell: &String| cell.chars().all(|c| c.is_alphabetic() || c == '_');
    if role.is_none() && !(is_name && cells.iter().all(is_word)) {
        return None;
    }
    let other = match role {
        Some(other) => other,
        None if cells.len() == 2 => 1 - place,
        None if place == wanted.places[side] && side == 0 => wanted.places[1],
        None => return Some(Header::Contradicts),
    };
    let places = if side == 0 { [place, other] } else { [other, place] };
    Some(if other < cells.len() { Header::Other(places) } else { Header::Contradicts })
}

/// Understands `de`, `de-DE`, `German`, `German (formal)`, `text_de` and `target`.
fn label(cell: &str, place: usize, wanted: &Wanted) -> Label {
    let cell = wanted.source.rename(cell);
    if wanted.languages.contains(&cell) {
        return Label::Language(cell.into());
    }
    let name = language_part(cell);
    if name.is_empty() && !cell.is_empty() {
        let is_target = words(cell).any(|word| is_in(TARGET_WORDS, word));
        return if is_target { Label::Target } else { Label::Source };
    }
    let is_index = place == 0 && is_in(INDEX_WORDS, &name);
    let is_wanted = code(&name).is_some() && wanted.languages.iter().any(|it| same(&name, it));
    if is_wanted || (is_common(&name) && !is_short_word(&name) && !is_index) {
        Label::Language(name)
    } else {
        Label::Unknown
    }
}
