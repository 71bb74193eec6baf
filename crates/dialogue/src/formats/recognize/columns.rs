//! Tells from their names what a table's columns or a record's fields hold.

use std::cmp::Reverse;

use indexmap::IndexMap;
use mmt_language::{find, same};
use mmt_spec::{Columns, Headers, Languages, Source};

use crate::names::{self, DIALOGUE, LANGUAGE, ORDER, SPEAKER, TEXT, TRANSLATION, loose};

/// A column of a table, or a field of a record.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Field {
    /// What `columns` would call it.
    pub path: String,
    /// The last key of that path.
    pub name: String,
    /// How many lists it is in.
    pub depth: usize,
}

impl Field {
    pub(super) fn of_table(header: &str) -> Self {
        Self { path: header.into(), name: header.into(), depth: 0 }
    }
}

/// What is known of a file's languages before its columns are.
pub(crate) struct Wish<'a> {
    pub source: &'a Source,
    /// The two to take from a file that names more.
    pair: Option<[&'a str; 2]>,
    /// The language of a text whose file names none.
    spoken: Option<&'a str>,
}

impl<'a> Wish<'a> {
    pub fn new(
        source: &'a Source,
        languages: Option<&'a Languages>,
        assumed: Option<&'a Languages>,
    ) -> Self {
        let of_job = languages.map(|both| [&*both.source, &*both.target]);
        let spoken = source.language.as_deref().or(assumed.map(|both| &*both.source));
        Self { source, pair: source.language_pair().or(of_job), spoken }
    }

    /// The source with these fields as its `columns`, if they are those of a corpus.
    pub fn source_of(&self, fields: &[Field], is_table: bool) -> Result<Option<Source>, String> {
        let mut headers = roles(fields);
        let is_chat = headers.dialogue.is_some() || headers.speaker.is_some();
        let named = self.named_languages(fields);
        let with = |columns, language: Option<&str>| {
            let language = language.map(String::from);
            Ok(Some(Source { columns: Some(columns), language, ..self.source.clone() }))
        };
        if let Some(sides) = self.sides(&named) {
            if is_table && headers.dialogue.is_none() {
                return with(Columns::Languages(sides.into_keys().collect()), None);
            }
            let of_language = |field: &&Field| {
                let (code, role) = field.name.split_once('_').unwrap_or_default();
                SPEAKER.contains(&role) && sides.keys().next().is_some_and(|it| same(code, it))
            };
            let speaker =
                headers.speaker.or_else(|| Some(fields.iter().find(of_language)?.path.clone()));
            let is_flat = headers.dialogue.is_none() && fields.iter().all(|field| field.depth == 0);
            let (speaker, language) =
                (speaker.filter(|_| !is_flat), self.source.language.as_deref());
            // Without chats it would only say which side is the original, and pairs serve both ways.
            let has_chats = headers.dialogue.is_some() || speaker.is_some();
            let column = headers.language.filter(|_| has_chats && language.is_none());
            let (text, translation, by_language) = (String::new(), None, sides);
            let headers =
                Headers { speaker, language: column, text, translation, by_language, ..headers };
            return with(Columns::Named(headers.into()), language);
        }
        let paths = Vec::from_iter(fields.iter().map(|field| &field.path));
        let paths: String = format!("{paths:?}").chars().take(400).collect();
        let is_translated = headers.translation.is_some();
        if named.len() > 1 && !is_translated {
            let held = Vec::from_iter(named.keys().map(String::as_str)).join(", ");
            return match self.pair {
                _ if is_table && !is_chat && self.pair.is_some() => Ok(None),
                Some([one, other]) => {
                    Err(format!("it has the languages {held}, not {one} and {other}"))
                }
                None => Err(format!("it has the languages {held}; pick two with --languages")),
            };
        }
        match (headers.text.is_empty(), is_translated) {
            (true, true) if is_chat => return Err(format!("no column of messages in {paths}")),
            (true, _) => return Ok(None),
            (false, false) if is_table && !is_chat => return Ok(None),
            _ => {}
        }
        if self.source.language.is_some() {
            headers.language = None;
        }
        // Two parties may speak two languages, and nothing would show it.
        let is_in_doubt = is_chat && is_translated && self.source.language.is_none();
        match self.spoken.filter(|_| !is_in_doubt) {
            _ if headers.language.is_some() => with(Columns::Named(headers.into()), None),
            Some(language) => with(Columns::Named(headers.into()), Some(language)),
            None => Err(format!(
                "no column of the messages' languages in {paths}; if all are in one, give its \
                 `language:` (or --language)"
            )),
        }
    }

    /// The paths of the fields that are named after a language, by that language.
    fn named_languages(&self, fields: &[Field]) -> IndexMap<String, String> {
        let mut named = IndexMap::new();
        for Field { path, name, .. } in fields {
            let name = self.source.rename(name);
            let wanted = || {
                let part = names::language_part(name);
                find(&part, &self.pair?).filter(|_| names::is_plain(&part)).map(|_| part)
            };
            // In these records `id` is Indonesian, and `no` is Norwegian.
            let of_record = || Some(name.to_owned()).filter(|_| path.starts_with("translation."));
            let Some(language) = of_record().or_else(|| names::language(name)).or_else(wanted)
            else {
                continue;
            };
            if path.starts_with("translation.") || !named.contains_key(&language) {
                named.insert(language, path.clone());
            }
        }
        named
    }

    fn sides(&self, named: &IndexMap<String, String>) -> Option<IndexMap<String, String>> {
        let labels = Vec::from_iter(named.keys());
        let Some(pair) = self.pair else { return Some(named.clone()).filter(|it| it.len() == 2) };
        let places = [find(pair[0], &labels)?, find(pair[1], &labels)?];
        let sides = pair.into_iter().zip(places).map(|(own, at)| (own.into(), named[at].clone()));
        (places[0] != places[1]).then(|| sides.collect())
    }
}

/// The fields that have the usual names. Those of a turn come before those of its chat.
fn roles(fields: &[Field]) -> Headers {
    let best = |names: &[&str]| {
        let ranked = fields.iter().filter_map(|field| {
            Some((field, names.iter().position(|name| *name == loose(&field.name))?))
        });
        ranked.min_by_key(|&(field, rank)| (Reverse(field.depth), rank)).map(|(field, _)| field)
    };
    let [dialogue, speaker, language, text, translation, order] =
        [DIALOGUE, SPEAKER, LANGUAGE, TEXT, TRANSLATION, ORDER].map(best);
    // A record with a list of turns is a chat, so its id is the chat's.
    let depth =
        fields.iter().filter(|it| text.is_none_or(|text| text == *it)).map(|it| it.depth).max();
    let is_id = |field: &&Field| field.name == "id" && Some(field.depth + 1) == depth;
    let dialogue = dialogue.or_else(|| fields.iter().filter(is_id).min_by_key(|it| it.path.len()));
    let is_of_turn = |field: &&Field| Some(field.depth) == depth;
    let speaker = speaker.filter(is_of_turn);
    let is_chat = dialogue.is_some() || order.is_some_and(|field| field.name == "ts");
    let path = |field: Option<&Field>| field.map(|field| field.path.clone());
    Headers {
        dialogue: path(dialogue),
        speaker: path(speaker),
        language: path(language),
        text: path(text).unwrap_or_default(),
        translation: path(translation.filter(is_of_turn)),
        order: path(order.filter(is_of_turn).filter(|_| is_chat)),
        by_language: IndexMap::new(),
    }
}
