//! Keeps the links, numbers, markup and layout of a message through translation.

use std::{ops::Range, path::Path, str::FromStr};

use mmt_dialogue::{Error, Result};
use mmt_spec::Languages;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Glossary(Vec<std::collections::BTreeMap<String, String>>);

impl Glossary {
    pub fn read(path: &Path) -> Result<Self> {
        Err(Error::in_file(path, "glossaries cannot be read yet"))
    }
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }
    pub fn check(&self, _: &Languages) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern(String);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self> {
        Ok(Self(pattern.into()))
    }
}

impl FromStr for Pattern {
    type Err = Error;
    fn from_str(pattern: &str) -> Result<Self> {
        Self::new(pattern)
    }
}

#[derive(Clone, Debug)]
pub struct Protector {}

impl Protector {
    pub fn new(_: &Languages) -> Self {
        Self {}
    }
    pub fn with_glossary(self, _: &Glossary) -> Self {
        self
    }
    pub fn with_patterns(self, _: &[Pattern]) -> Self {
        self
    }
    pub fn split(&self, text: &str, _knows: &dyn Fn(char) -> bool) -> Message {
        Message(vec![Sentence(text.into())])
    }
    pub fn mask_pair(
        &self,
        _source: &str,
        _target: &str,
        _knows: &dyn Fn(char) -> bool,
        _seed: u64,
    ) -> Option<[String; 2]> {
        None
    }
    pub fn survival(&self, _source: &str, _output: &str) -> Survival {
        Survival::default()
    }
}

#[derive(Clone, Debug)]
pub struct Message(Vec<Sentence>);

impl Message {
    pub fn sentences(&self) -> &[Sentence] {
        &self.0
    }
    pub fn assemble(&self, outputs: &[impl AsRef<str>]) -> String {
        outputs.iter().map(AsRef::as_ref).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Sentence(String);

impl Sentence {
    pub fn text(&self) -> &str {
        &self.0
    }
    pub fn progress(&self, _output: &[u8]) -> Option<Progress> {
        Some(Progress::default())
    }
    pub fn restore(&self, output: &str) -> String {
        output.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub met: usize,
    pub missing: usize,
    pub next: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survival {
    pub spans: usize,
    pub kept: usize,
}

impl std::ops::Add for Survival {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { spans: self.spans + other.spans, kept: self.kept + other.kept }
    }
}

impl std::iter::Sum for Survival {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), std::ops::Add::add)
    }
}

pub fn mark_terms(source: &str, target: &str, _: &[(Range<usize>, Range<usize>)]) -> [String; 2] {
    [source.into(), target.into()]
}

pub fn spans(_text: &str) -> Vec<Range<usize>> {
    Vec::new()
}
