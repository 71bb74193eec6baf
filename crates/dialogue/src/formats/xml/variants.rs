//! Takes a corpus's two languages from units that name their own, and may have more.

use std::collections::{BTreeSet, HashMap};

use crate::error::Error;
use crate::sink::{Flow, Origin, Sink};
use crate::slice;

const MAX_LABELS: usize = 256;

#[derive(Default)]
pub(crate) struct Variants {
    /// The job's two languages, or else the first two of the file.
    pair: Option<[String; 2]>,
    /// Which of the two each label means.
    sides: HashMap<String, Option<usize>>,
    is_named_by_translation: Option<bool>,
    has_pairs: bool,
    has_others: bool,
}

impl Variants {
    /// Hands in one unit, whose texts each come after their language.
    pub fn add(
        &mut self,
        file: &str,
        line: usize,
        texts: &[(&str, String)],
        sink: &mut Sink,
    ) -> Flow {
        let (source, origin) = (sink.source, Origin { line: Some(line), ..Origin::file(file) });
        if self.pair.is_none() {
            self.pair = match (sink.screen.languages, texts) {
                (Some(job), _) => Some([job.source.clone(), job.target.clone()]),
                (None, []) => return Ok(()),
                (None, [(language, text)]) => return sink.pair(language, [text, ""], origin),
                (None, [(one, _), (other, _), ..]) => {
                    Some([one, other].map(|it| source.rename(it).into()))
                }
            };
        }
        let pair = self.pair.as_ref().expect("it has just been set");
        let mut found: [Option<&(&str, String)>; 2] = [None; 2];
        let mut other = None;
        for variant in texts {
            let label = source.rename(variant.0);
            let side =
                self.sides.get(label).copied().unwrap_or_else(|| mmt_language::find(label, pair));
            if self.sides.len() < MAX_LABELS && !self.sides.contains_key(label) {
                self.sides.insert(label.into(), side);
            }
            match side {
                // Of two varieties, the one that is spelt as the job's is taken, or else the first.
                Some(side) if found[side].is_none() || label.eq_ignore_ascii_case(&pair[side]) => {
                    found[side] = Some(variant);
                }
                Some(_) => {}
                None => other = Some(label),
            }
        }
        if let Some(third) = other.filter(|_| sink.screen.languages.is_none()) {
            let [one, other] = pair;
            let cause = format!("it has {one}, {other} and {third}; pick two with --languages");
            return Err(Error::at_line(file, line, cause).into());
        }
        sink.names_by_translation = *self
            .is_named_by_translation
            .get_or_insert_with(|| slice::is_named_by_translation([&pair[0], &pair[1]]));
        if other.is_some() && found.contains(&None) {
            self.has_others = true;
            sink.screen.skipped.filtered += 1;
            return Ok(());
        }
        self.has_pairs |= !found.contains(&None);
        let language = found[0].map_or(pair[0].as_str(), |variant| variant.0);
        sink.pair(language, found.map(|side| side.map_or("", |variant| &variant.1)), origin)
    }

    /// Refuses a file that has only other languages.
    pub fn finish(self, file: &str) -> Flow {
        let Some([one, other]) = self.pair.filter(|_| self.has_others && !self.has_pairs) else {
            return Ok(());
        };
        let held = Vec::from_iter(BTreeSet::from_iter(self.sides.into_keys())).join(", ");
        let cause = format_args!("nothing in it is in both {one} and {other}; it has {held}");
        Err(Error::in_file(file.as_ref(), cause).into())
    }
}
