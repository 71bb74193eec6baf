//! Text that a job file may write as a number or a truth value, as in `text: 3`.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// What stands under a key of `columns` or `where`.
pub(super) enum Written {
    Word(String),
    List(Vec<Written>),
    Map(Vec<(String, Written)>),
    Null,
}

impl Written {
    /// Errors call it `key`.
    pub fn word<E: de::Error>(self, key: &str) -> Result<Option<String>, E> {
        match self {
            Self::Word(word) => Ok(Some(word)),
            Self::Null => Ok(None),
            _ => Err(E::custom(format_args!("`{key}` takes a text or a number"))),
        }
    }

    /// Takes one word, or a list of them.
    pub fn words<E: de::Error>(self, key: &str) -> Result<Vec<String>, E> {
        let items = match self {
            Self::List(items) => items,
            one => vec![one],
        };
        items.into_iter().filter_map(|item| item.word(key).transpose()).collect()
    }
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Any)
    }
}

struct Any;

impl<'de> Visitor<'de> for Any {
    type Value = Written;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a text, a number, a list or a map")
    }

    fn visit_unit<E>(self) -> Result<Written, E> {
        Ok(Written::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Written, E> {
        Ok(Written::Word(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Written, E> {
        Ok(Written::Word(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Written, E> {
        Ok(Written::Word(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Written, E> {
        Ok(Written::Word(value.to_string()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Written, E> {
        Ok(Written::Word(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Written, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Written::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Written, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Written::Map(entries))
    }
}
