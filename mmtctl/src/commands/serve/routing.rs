//! Chooses the model and the direction for a request.

use std::sync::Arc;

use mmt_spec::Languages;

use super::error::{HttpError, bad};
use super::version::Version;

/// One direction of one model, in the version that was serving when a request came.
#[derive(Clone)]
pub struct Route {
    pub model: String,
    pub version: Arc<Version>,
    /// An index into the version's directions.
    pub direction: usize,
}

impl Route {
    pub fn languages(&self) -> &Languages {
        &self.version.directions[self.direction].languages
    }

    pub fn version_name(&self) -> &str {
        &self.version.directions[self.direction].version
    }
}

/// What a request says about its model. It may leave anything open.
#[derive(Clone, Copy, Default)]
pub struct Wish<'a> {
    pub model: Option<&'a str>,
    pub source: Option<&'a str>,
    pub target: Option<&'a str>,
    /// The languages of a dialogue's turns.
    pub spoken: &'a [&'a str],
}

pub fn choose(routes: &[Route], wish: Wish) -> Result<Route, HttpError> {
    let offers: Vec<_> = routes.iter().map(|it| (it.model.as_str(), it.languages())).collect();
    Ok(routes[find(&offers, wish).map_err(bad)?].clone())
}

/// The place of the offer that fits best. Of several models of one direction, that is the first.
fn find(offers: &[(&str, &Languages)], wish: Wish) -> Result<usize, String> {
    let direction = |at: usize| offers[at].1;
    let mut places: Vec<_> = (0..offers.len()).collect();
    if let Some(model) = wish.model {
        places.retain(|&at| offers[at].0 == model);
        if places.is_empty() {
            let names = distinct(offers.iter().map(|it| it.0)).join(", ");
            return Err(format!("there is no model {model:?}; there are {names}"));
        }
    }
    let named = places.clone();
    let list =
        |places: &[usize]| distinct(places.iter().map(|&at| direction(at).to_string())).join(", ");

    // The last turn is the one to translate, so an earlier one takes the blame for a misfit.
    for (index, language) in wish.spoken.iter().enumerate().rev() {
        let before = places.clone();
        places.retain(|&at| direction(at).find(language).is_some());
        if places.is_empty() {
            let (number, offered) = (index + 1, list(&before));
            return Err(format!("turn {number} is in {language:?}, which does not fit {offered}"));
        }
    }
    type Side = fn(&Languages) -> &str;
    let sides: [(_, Side); 2] = [(wish.source, |it| &it.source), (wish.target, |it| &it.target)];
    let sides = sides.into_iter().filter_map(|(label, side)| Some((label?, side)));
    for (label, side) in sides.clone() {
        places.retain(|&at| direction(at).find(label) == Some(side(direction(at))));
    }
    if places.is_empty() {
        return Err(unserved(wish, &list(&named), named.iter().map(|&at| direction(at))));
    }
    // Among varieties of a language, such as pt-BR and pt-PT, the closest one wins.
    for (label, side) in sides {
        let offered = distinct(places.iter().map(|&at| side(direction(at))));
        if let Some(closest) = mmt_language::find(label, &offered) {
            places.retain(|&at| side(direction(at)) == offered[closest]);
        }
    }
    let first = direction(places[0]);
    let is_alike = |other: &Languages| {
        mmt_language::same(&first.source, &other.source)
            && mmt_language::same(&first.target, &other.target)
            && first.is_same_direction(other)
    };
    if places.iter().all(|&at| is_alike(direction(at))) {
        return Ok(places[0]);
    }
    Err(format!("give `source` and `target`, to choose among {}", list(&places)))
}

fn unserved<'a>(wish: Wish, offered: &str, mut all: impl Iterator<Item = &'a Languages>) -> String {
    let from = wish.source.map(|it| format!(" from {it:?}")).unwrap_or_default();
    let into = wish.target.map(|it| format!(" into {it:?}")).unwrap_or_default();
    let is_reverse = |it: &Languages| {
        wish.source.is_none_or(|source| it.find(source) == Some(&it.target))
            && wish.target.is_none_or(|target| it.find(target) == Some(&it.source))
    };
    let remedy = if all.any(is_reverse) { "; the opposite needs a --reverse-model" } else { "" };
    let chat = if wish.spoken.is_empty() { "" } else { " this dialogue" };
    format!("no model translates{chat}{from}{into}, only {offered}{remedy}")
}

/// Each item once, in the order of their first appearance.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for item in items {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::models::language_pair;

    /// `wish` is a model, a source, a target and any turns' languages. `-` leaves one open.
    fn choice(wish: &str) -> String {
        let offers = "a:en,de a:de,en b:en-US,fr c:en,de d:en,pt-BR e:en,pt-PT".split(' ');
        let offers = offers.filter_map(|offer| offer.split_once(':'));
        let owned: Vec<_> = offers.map(|(name, it)| (name, language_pair(it).unwrap())).collect();
        let offers: Vec<_> = owned.iter().map(|(name, languages)| (*name, languages)).collect();
        let words: Vec<_> = wish.split(' ').collect();
        let [model, source, target] = [0, 1, 2].map(|at| Some(words[at]).filter(|it| *it != "-"));
        find(&offers, Wish { model, source, target, spoken: &words[3..] })
            .map_or_else(|problem| problem, |at| format!("{}: {}", offers[at].0, offers[at].1))
    }

    #[test]
    fn a_request_gets_the_one_direction_that_fits_or_the_reason() {
        for (wish, expected) in [
            ("- en de", "a: en to de"),
            ("c - -", "c: en to de"),
            ("- DE -", "a: de to en"),
            ("- en fra", "b: en-US to fr"),
            ("- en pt_pt", "e: en to pt-PT"),
            ("- en - fr en", "b: en-US to fr"),
            ("- en pt", "d: en to pt-BR"),
            ("- en - en", "give `source` and `target`"),
            ("- en fr de en", "no model translates this dialogue from \"en\" into \"fr\""),
            ("- en - fr de en", "turn 1 is in \"fr\", which does not fit en to de, de to en"),
            ("- fr en", "needs a --reverse-model"),
            ("b en de", "only en-US to fr"),
            ("z en de", "there is no model \"z\"; there are a, b, c, d, e"),
        ] {
            assert!(choice(wish).contains(expected), "{wish}: {}", choice(wish));
        }
    }
}
