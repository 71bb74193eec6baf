//! Judges rows by a source's `where`.

use mmt_language::same;
use mmt_spec::{Columns, Condition, Source};

use crate::error::{Error, Fault, Result};
use crate::names::{LANGUAGE, loose};
use crate::order::{Column, Order, Readings};

#[derive(Clone)]
pub(crate) struct Filter<'a> {
    source: &'a Source,
    tests: Vec<Test<'a>>,
    /// Whether the rows are only looked at, to learn how their columns write dates and numbers.
    pub is_learning: bool,
}

#[derive(Clone)]
struct Test<'a> {
    key: &'a str,
    condition: &'a Condition,
    is_language: bool,
    /// The values of `from` and `before`.
    bounds: [Option<Order>; 2],
    column: Column,
    /// Whether any row has had this key.
    is_found: bool,
}

impl<'a> Filter<'a> {
    pub fn new(source: &'a Source) -> Result<Self> {
        let languages = match &source.columns {
            Some(Columns::Named(headers)) => headers.language.as_deref().map(loose),
            _ => None,
        };
        let test = |(key, condition): (&'a String, &'a Condition)| -> Result<Test<'a>> {
            let bound = |text: &Option<String>| {
                let read = |text: &String| {
                    Order::of_bound(text).ok_or_else(|| {
                        let forms = "a number, or a time such as 2024-01-31";
                        Error::invalid(format_args!("where.{key}: {text:?} is not {forms}"))
                    })
                };
                text.as_ref().map(read).transpose()
            };
            let name = loose(key);
            Ok(Test {
                key,
                condition,
                is_language: LANGUAGE.contains(&&*name) || languages.as_ref() == Some(&name),
                bounds: [bound(&condition.from)?, bound(&condition.before)?],
                column: Column::new(format!("{key:?}"), source.date_order),
                is_found: false,
            })
        };
        let tests = source.conditions.iter().map(test).collect::<Result<_>>()?;
        Ok(Self { source, tests, is_learning: false })
    }

    /// Takes over what a filter of the same source has learnt about its columns.
    pub fn learn_from(&mut self, other: &Filter) {
        self.tests
            .iter_mut()
            .zip(&other.tests)
            .for_each(|(own, it)| own.column = it.column.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    /// Whether a row's verdict can depend on how other rows write their dates or numbers.
    pub fn has_ranges(&self) -> bool {
        self.tests.iter().any(|test| test.bounds != [None; 2])
    }

    /// Whether a condition lists the corpus's languages, or those to leave out, and is against
    /// this one.
    pub fn rules_out(&self, language: &str) -> bool {
        let mut tests = self.tests.iter().filter(|it| it.is_language && it.condition.is.len() != 1);
        tests.any(|test| !test.takes_value(language, self.source))
    }

    /// `cell` gives what the row has under a key, which comes with its place in `where`.
    pub fn keeps(&mut self, cell: impl Fn(usize, &str) -> Option<String>) -> Result<bool, Fault> {
        let mut verdict = Ok(true);
        for (place, test) in self.tests.iter_mut().enumerate() {
            let cell = cell(place, test.key);
            test.is_found |= cell.is_some();
            let cell = cell.as_deref().unwrap_or_default().trim();
            // A row that one condition leaves out is not at fault under another.
            match test.is_in_range(cell) {
                _ if !test.takes_value(cell, self.source) => verdict = Ok(false),
                Ok(true) => {}
                Ok(false) => verdict = Ok(false),
                Err(fault) => {
                    verdict = verdict.and_then(|keeps| if keeps { Err(fault) } else { Ok(false) })
                }
            }
        }
        if !self.is_learning {
            verdict
        } else if self.tests.iter().all(|it| it.bounds == [None; 2] || it.column.is_settled()) {
            Err(Fault::File("no more rows are needed".into()))
        } else {
            Ok(false)
        }
    }

    /// A key that no row has had, and that is therefore likely misspelt.
    pub fn unknown_key(&self) -> Option<&str> {
        self.tests.iter().find(|test| !test.is_found).map(|test| test.key)
    }
}

impl Test<'_> {
    fn takes_value(&self, cell: &str, source: &Source) -> bool {
        let equals = |value: &String| {
            lowered(value.trim()).eq(lowered(cell))
                || (self.is_language && same(source.rename(value), source.rename(cell)))
        };
        let Condition { is, not, .. } = self.condition;
        (is.is_empty() || is.iter().any(equals)) && !not.iter().any(equals)
    }

    fn is_in_range(&mut self, cell: &str) -> Result<bool, Fault> {
        let [from, before] = self.bounds;
        let Some(bound) = from.or(before) else { return Ok(true) };
        if cell.is_empty() {
            return Ok(false);
        }
        let readings: Readings = self.column.parse(cell)?;
        let mut verdicts = Vec::new();
        for (reading, is_ruled_out) in readings.into_iter().zip(self.column.is_ruled_out) {
            let Some(reading) = reading.filter(|_| !is_ruled_out) else { continue };
            let value = reading.like(bound).ok_or_else(|| {
                let kind = if bound.is_time() { "a time" } else { "a number" };
                format!("`where` compares {:?} with {kind}, and the row has {cell:?}", self.key)
            })?;
            verdicts.push(from.is_none_or(|it| it <= value) && before.is_none_or(|it| value < it));
        }
        match verdicts[..] {
            [one, other] if one != other => Err(Fault::File(self.column.ambiguity())),
            _ => Ok(verdicts.contains(&true)),
        }
    }
}

fn lowered(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}
