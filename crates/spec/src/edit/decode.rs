//! From a tree to typed values, with faults in a job file's terms and under their keys.

use std::fmt::Display;

use serde::de::{self, DeserializeSeed, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_json::Value;

use super::tree::{name, text};
use crate::Problem;
use crate::problem::{Under, suggest};

pub(crate) struct Decoder<'a>(pub &'a Value);

impl Decoder<'_> {
    fn mismatch(&self, expected: impl Display) -> Problem {
        let found = match self.0 {
            Value::Array(items) => format!("a list of {}", items.len()),
            Value::Object(_) => "a map".to_owned(),
            Value::String(text) => format!("the text {text:?}"),
            scalar => scalar.to_string(),
        };
        Problem::new(format!("expected {expected}, found {found}"))
    }
}

impl<'de> de::Deserializer<'de> for Decoder<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) if number.is_u64() => self.deserialize_u64(visitor),
            Value::Number(_) => self.deserialize_f64(visitor),
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Object(map) => visitor.visit_map(Entries { rest: map.iter(), current: None }),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.0.as_bool().ok_or_else(|| self.mismatch("true or false"))?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        // `steps: 2e5` is a whole number too.
        let whole = self.0.as_f64().filter(|x| x.fract() == 0.0 && (0.0..1e15).contains(x));
        let number = self.0.as_u64().or(whole.map(|x| x as u64));
        visitor.visit_u64(number.ok_or_else(|| self.mismatch("a whole number from 0 up"))?)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.0.as_f64().ok_or_else(|| self.mismatch("a number"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_string(text(self.0).ok_or_else(|| self.mismatch("text"))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0 {
            Value::Array(_) => self.deserialize_any(visitor),
            _ => Err(self.mismatch("a list in [brackets]")),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.0 {
            Value::Array(items) if items.len() == length => self.deserialize_any(visitor),
            _ => Err(self.mismatch(format!("a list of {length}"))),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &str,
        _fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.0 {
            Value::Object(_) => self.deserialize_any(visitor),
            _ => Err(self.mismatch(&visitor as &dyn Expected)),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let word = text(self.0).ok_or_else(|| self.mismatch(variants.join(" or ")))?;
        visitor.visit_enum(word.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 char str bytes byte_buf unit unit_struct newtype_struct
        tuple_struct map identifier ignored_any
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Value>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        let key = name(item).unwrap_or_else(|| index.to_string());
        seed.deserialize(Decoder(item)).map(Some).under(key)
    }
}

struct Entries<'a> {
    rest: serde_json::map::Iter<'a>,
    current: Option<(&'a String, &'a Value)>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.current = self.rest.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        seed.deserialize(key.as_str().into_deserializer()).map(Some).under(key)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (key, value) = self.current.expect("a key is read before its value");
        seed.deserialize(Decoder(value)).under(key)
    }
}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::new(format!("expected {expected}, found {found}"))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(word: &str, valid: &[&str]) -> Self {
        Self::new(format!("unknown value `{word}`; {}", suggest(word, valid)))
    }

    fn unknown_field(key: &str, valid: &[&str]) -> Self {
        Self::new(format!("unknown key; {}", suggest(key, valid)))
    }

    fn missing_field(key: &str) -> Self {
        Self::new(format!("`{key}` is missing"))
    }
}
