//! A record of JSON or Parquet, and the rows that paths pick out of it.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::formats::recognize::Field;

const MAX_DEPTH: usize = 32;
/// Further fields are not looked at to tell what a record holds.
const MAX_FIELDS: usize = 1000;
/// Who writes to a model or for it, and takes no part in the chat.
const SILENT_ROLES: [&str; 4] = ["system", "developer", "tool", "function"];
/// The subtypes of Slack's messages that somebody wrote. The others are notices.
const WRITTEN_SUBTYPES: [&str; 4] = ["thread_broadcast", "me_message", "file_share", "bot_message"];

pub(crate) enum Node {
    Null,
    /// A number stays as it was written, so that no long id is rounded.
    Text(String),
    /// Bytes that are no text. They may lie in any field that is not read.
    Binary,
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// Where a path has led.
#[derive(Clone)]
pub(super) enum Cursor<'a> {
    /// A value, if the record has that field, and the object that has it or lacks it. For
    /// bytes that are no text, there is no value, and they stand in the object's place.
    Cell(Option<Cow<'a, str>>, &'a Node),
    /// A list, and the rest of the path, which goes on in each of its items.
    List(&'a [Node], &'a str),
}

impl Node {
    pub fn of_json(json: &RawValue, depth: usize) -> Result<Self, String> {
        if depth > MAX_DEPTH {
            return Err(format!("the record is nested over {MAX_DEPTH} deep"));
        }
        let (text, failed) = (json.get(), |cause: serde_json::Error| cause.to_string());
        Ok(match text.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b'"') => Self::Text(serde_json::from_str(text).map_err(failed)?),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(failed)?;
                let items = items.into_iter().map(|item| Self::of_json(item, depth + 1));
                Self::List(items.collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let map: IndexMap<String, &RawValue> =
                    serde_json::from_str(text).map_err(failed)?;
                let map = map.into_iter().map(|(key, it)| Ok((key, Self::of_json(it, depth + 1)?)));
                Self::Map(map.collect::<Result<_, String>>()?)
            }
            _ => Self::Text(text.into()),
        })
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The size of its texts, and a byte more for each value.
    pub fn bytes(&self) -> usize {
        1 + match self {
            Self::Null | Self::Binary => 0,
            Self::Text(text) => text.len(),
            Self::List(items) => items.iter().map(Self::bytes).sum(),
            Self::Map(entries) => entries.iter().map(|(_, value)| value.bytes()).sum(),
        }
    }

    fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(entries) = self else { return None };
        entries.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    /// The value at a path that leads through no list.
    pub fn value(&self, path: &str) -> Option<String> {
        match self.follow(path) {
            Cursor::Cell(value, _) => value.map(Cow::into_owned),
            Cursor::List(..) => None,
        }
    }

    /// Whether it is a model's instructions or its use of a tool, or a notice of Slack's.
    pub(super) fn is_notice(&self) -> bool {
        let text = |key| self.get(key).and_then(Self::text);
        let calls_tool =
            matches!(self.get("tool_calls"), Some(Self::List(calls)) if !calls.is_empty());
        let is_slack = text("type").is_some() && text("ts").is_some();
        text("role").or(text("from")).is_some_and(|role| SILENT_ROLES.contains(&role))
            || (calls_tool && self.value("content").is_none_or(|text| text.is_empty()))
            || (is_slack && text("subtype").is_some_and(|kind| !WRITTEN_SUBTYPES.contains(&kind)))
    }

    /// The text of a message that is a list of parts, such as `{"type": "text", "text": "Hi"}`.
    fn joined_parts(key: &str, items: &[Self]) -> Option<String> {
        let is_part = |item: &Self| item.get("type").is_some() && item.get("role").is_none();
        let texts = items.iter().filter_map(|item| item.get("text")?.text());
        (key == "content" && items.iter().all(is_part)).then(|| Vec::from_iter(texts).join("\n"))
    }

    /// Follows a path from the top of a record, where a number may also stand for a column.
    pub(super) fn enter<'a>(&'a self, path: &'a str) -> Cursor<'a> {
        let place = path.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let column = match (self, place) {
            (Self::List(items), Some(place)) => items.get(place),
            (Self::Map(entries), Some(place)) if self.get(path).is_none() => {
                entries.get(place).map(|(_, value)| value)
            }
            _ => return self.follow(path),
        };
        column.map_or(Cursor::Cell(None, self), |column| column.follow(""))
    }

    /// Follows keys with points between them, and places such as `[0]`, up to the first whole list.
    pub(super) fn follow<'a>(&'a self, mut path: &'a str) -> Cursor<'a> {
        let (mut node, mut parent, mut key) = (self, self, "");
        loop {
            path = path.trim_start_matches('.');
            let next = match node {
                Self::Null => return Cursor::Cell(Some("".into()), parent),
                Self::Binary => return Cursor::Cell(None, node),
                Self::Text(text) => {
                    return Cursor::Cell(path.is_empty().then(|| text.as_str().into()), parent);
                }
                Self::List(items) => match path.strip_prefix('[').and_then(|it| it.split_once(']'))
                {
                    Some(("" | "*", rest)) => return Cursor::List(items, rest),
                    Some((place, rest)) => {
                        place.parse().ok().and_then(|it: usize| items.get(it)).zip(Some(rest))
                    }
                    None => match Self::joined_parts(key, items).filter(|_| path.is_empty()) {
                        Some(text) => return Cursor::Cell(Some(text.into()), parent),
                        None => return Cursor::List(items, path.strip_prefix('*').unwrap_or(path)),
                    },
                },
                // A key may have points of its own, so the longest one is taken.
                Self::Map(entries) => {
                    let fitting = entries.iter().filter_map(|(own, value)| {
                        let rest = path.strip_prefix(own.as_str())?;
                        (rest.is_empty() || rest.starts_with(['.', '[']))
                            .then_some((own, value, rest))
                    });
                    let best = fitting.max_by_key(|(own, ..)| own.len());
                    (parent, key) = (node, best.map_or("", |(own, ..)| own.as_str()));
                    best.map(|(_, value, rest)| (value, rest))
                }
            };
            let Some(found) = next else { return Cursor::Cell(None, parent) };
            (node, path) = found;
        }
    }

    /// Adds the fields with values that `fields` does not have yet.
    pub(super) fn list_fields(&self, at: &Field, fields: &mut IndexMap<String, Field>) {
        match self {
            _ if fields.len() >= MAX_FIELDS => {}
            Self::Map(entries) => entries.iter().for_each(|(key, value)| {
                let path =
                    if at.path.is_empty() { key.clone() } else { format!("{}.{key}", at.path) };
                value.list_fields(&Field { path, name: key.clone(), depth: at.depth }, fields);
            }),
            Self::List(items) if Self::joined_parts(&at.name, items).is_none() => {
                let inside = Field { depth: at.depth + 1, ..at.clone() };
                items.iter().for_each(|item| item.list_fields(&inside, fields));
            }
            Self::Null => {}
            _ => _ = fields.entry(at.path.clone()).or_insert_with(|| at.clone()),
        }
    }
}
