//! What every metric takes and gives: segments, and a score with its signature.

use crate::{Error, Statistics};

/// The sacreBLEU release whose results these are, as signatures name it.
const SACREBLEU_VERSION: &str = "2.6.0";

/// A value on the scale of 0 to 100, and its settings in sacreBLEU's notation.
#[derive(Clone, Debug)]
pub struct Score {
    pub value: f64,
    pub signature: String,
    pub statistics: Statistics,
}

/// A translation and its references.
pub(crate) struct Segment<'a> {
    pub hypothesis: &'a str,
    /// There is at least one.
    pub references: Vec<&'a str>,
}

impl Segment<'_> {
    /// The hypothesis, then the references.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        [self.hypothesis].into_iter().chain(self.references.iter().copied())
    }
}

/// Pairs each hypothesis with its references, and refuses sets that are empty or unequal.
pub(crate) fn segments<'a>(
    hypotheses: &'a [impl AsRef<str>],
    references: &'a [Vec<impl AsRef<str>>],
) -> Result<Vec<Segment<'a>>, Error> {
    if references.is_empty() {
        return Err(Error::NoReferences);
    }
    if let Some((set, lines)) = (1..).zip(references).find(|(_, set)| set.len() != hypotheses.len())
    {
        return Err(Error::Unequal { hypotheses: hypotheses.len(), set, lines: lines.len() });
    }
    if hypotheses.is_empty() {
        return Err(Error::NoHypotheses);
    }
    let segment = |line: usize| Segment {
        hypothesis: hypotheses[line].as_ref(),
        references: references.iter().map(|set| set[line].as_ref()).collect(),
    };
    Ok((0..hypotheses.len()).map(segment).collect())
}

impl Score {
    pub(crate) fn new(statistics: Statistics, segments: &[Segment], settings: &str) -> Self {
        let sets = segments[0].references.len();
        let signature = format!("nrefs:{sets}|{settings}|version:{SACREBLEU_VERSION}");
        Self { value: statistics.value(), signature, statistics }
    }
}
