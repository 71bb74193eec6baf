//! From YAML text to a tree of values.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::outline::{Fault, Outline};

/// The values of `text`, and the lines on which they stand.
pub(crate) fn parse(text: &str) -> Result<(Value, Outline), Fault> {
    // The outline comes first, as it refuses a text that would take long to expand.
    let outline = Outline::read(text)?;
    let Tree(tree) = serde_yaml::from_str(text).map_err(|error| Fault {
        line: error.location().map(|location| location.line()),
        message: error.to_string(),
    })?;
    Ok((tree, outline))
}

/// Unlike a plain [`Value`], it follows `<<`, and does not take `.nan` for `null`.
struct Tree(Value);

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Builder).map(Self)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a 64-bit number, a list or a map, without a `!` tag")
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        Number::from_f64(value).map(Value::Number).ok_or_else(|| E::custom("not a finite number"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| input.next_element().transpose());
        items.map(|item| item.map(|Tree(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some((key, Tree(value))) = input.next_entry()? {
            map.insert(key, value);
        }
        // YAML's merge key, `<<: *anchor`, supplies the keys that the map lacks.
        let merged = match map.shift_remove("<<") {
            Some(Value::Array(several)) => several,
            one => one.into_iter().collect(),
        };
        for defaults in merged {
            let Value::Object(defaults) = defaults else {
                return Err(de::Error::custom("`<<` takes a map, or a list of maps"));
            };
            for (key, value) in defaults {
                map.entry(key).or_insert(value);
            }
        }
        Ok(map.into())
    }
}
