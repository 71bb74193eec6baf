//! YAML text to a tree within fixed limits, and from a key back to its line.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::merge;

const MAX_DEPTH: usize = 32;
/// The YAML scanner takes time in proportion to tokens times open brackets, and runs to the end
/// before the depth is known.
const MAX_BRACKETS: usize = 4096;
/// Of the tree once aliases are expanded, counting each value and each byte of text as one.
const MAX_SIZE: usize = 512 << 10;

pub(super) struct Fault {
    pub line: Option<usize>,
    pub message: String,
}

pub(super) fn parse(text: &str) -> Result<Value, Fault> {
    if text.matches(['[', '{']).count() > MAX_BRACKETS {
        return Err(Fault { line: None, message: format!("it has over {MAX_BRACKETS} brackets") });
    }
    let builder = Builder { depth: 0, size: &Cell::new(0) };
    builder.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| Fault {
        line: error.location().map(|location| location.line()),
        message: plain_words(error.to_string()),
    })
}

fn plain_words(message: String) -> String {
    if message.starts_with("repetition limit") {
        "aliases repeat each other too often".into()
    } else if message.contains("more than one document") {
        "a job file holds one document; remove the `---` between them".into()
    } else if message.contains("cannot start any token") {
        message + "; indent with spaces, not tabs, and quote text that starts with @, % or `"
    } else {
        message
    }
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    depth: usize,
    size: &'a Cell<usize>,
}

impl Builder<'_> {
    fn grow<E: de::Error>(self, size: usize) -> Result<(), E> {
        self.size.update(|so_far| so_far + size);
        if self.size.get() > MAX_SIZE {
            return Err(E::custom(format!("aliases expand the job past {} KiB", MAX_SIZE >> 10)));
        }
        Ok(())
    }

    fn inside<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(format!("nested over {MAX_DEPTH} levels deep")));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        self.grow(1)?;
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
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

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.grow(text.len())?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        std::iter::from_fn(|| input.next_element_seed(inside).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        let mut map = Map::new();
        let repeated = |map: &Map<_, _>, key: &str| {
            map.contains_key(key).then(|| format!("the key `{key}` is repeated"))
        };
        while let Some(key) = input.next_key_seed(Key(|key: &str| repeated(&map, key)))? {
            self.grow(key.len())?;
            map.insert(key, input.next_value_seed(inside)?);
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

/// Reads a map's key, and fails on the key's own line if the function objects to it.
struct Key<F>(F);

impl<'de, F: FnOnce(&str) -> Option<String>> DeserializeSeed<'de> for Key<F> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<String, D::Error> {
        input.deserialize_str(self)
    }
}

impl<F: FnOnce(&str) -> Option<String>> Visitor<'_> for Key<F> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        self.0(key).map_or_else(|| Ok(key.to_owned()), |objection| Err(E::custom(objection)))
    }
}

/// As much of `key` as `tree` holds, with list items by number.
pub(super) fn route(mut tree: &Value, key: &[String]) -> Vec<String> {
    let steps = key.iter().map_while(|part| {
        let (step, child) = match tree {
            Value::Array(items) => {
                let index = merge::position(items, part)?;
                (index.to_string(), &items[index])
            }
            _ => (part.clone(), tree.get(part)?),
        };
        tree = child;
        Some(step)
    });
    steps.collect()
}

/// The line of `text` that a [`route`] leads to. The YAML library tells positions only in its
/// errors, so this reads the text again and fails on arrival.
pub(super) fn line(text: &str, route: &[String]) -> Option<usize> {
    // What came through `<<` is not where the route says, so fall back on its parents.
    (1..=route.len()).rev().find_map(|length| {
        let arrival = Seek(&route[..length]).deserialize(serde_yaml::Deserializer::from_str(text));
        Some(arrival.err()?.location()?.line())
    })
}

/// Takes maps and lists on the way, and nothing at the route's end.
struct Seek<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom("here"))?;
        for _ in 0..step.parse().unwrap_or(0) {
            input.next_element::<IgnoredAny>()?;
        }
        input.next_element_seed(Seek(rest))?;
        while input.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom("here"))?;
        let arrive = |key: &str| (key == step && rest.is_empty()).then(|| "here".to_owned());
        while let Some(key) = input.next_key_seed(Key(arrive))? {
            if key == *step {
                input.next_value_seed(Seek(rest))?;
            } else {
                input.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
