//! The first pass over a corpus's exports, which finds the chats that they share.

use std::collections::HashSet;
use std::path::Path;

use mmt_spec::{Languages, Source};

use super::{Reader, is_cut_short};
use crate::dialogue::Dialogue;
use crate::error::Result;
use crate::filter::Filter;
use crate::overlap::{Joiner, Planner};
use crate::sink::{Origin, Sink, Stop, is_export};
use crate::{files, formats};

/// A file that starts with this many lone turns or dialogues without ids is no export of chats,
/// and is not searched for overlaps. So a huge file of sentence pairs is read only once.
const MAX_LEADING_SENTENCES: usize = 1000;

/// The chats that stand in more than one export of a corpus, as when two exports cover the same
/// days. [`Reader::scan_among`] makes one dialogue of each.
#[derive(Default)]
pub struct Overlaps(pub(super) Joiner);

impl Overlaps {
    /// Reads the exports among `sources` once, if there are several. It keeps no text.
    pub fn find(sources: &[Source], languages: Option<&Languages>) -> Result<Self> {
        Self::search(&Vec::from_iter(sources.iter().map(|one| Reader::new(one, languages))))
    }

    /// As [`Overlaps::find`], for sources that are read with more than their languages.
    pub fn search(readers: &[Reader]) -> Result<Self> {
        let (mut exports, mut seen) = (Vec::new(), HashSet::new());
        for reader in readers.iter().filter(|reader| is_export(reader.source)) {
            reader.check_options()?;
            let paths = reader.source.path.as_deref().map_or(Ok(Vec::new()), files::expand)?;
            // A file that a job lists twice is meant to count twice.
            let new = paths.into_iter().filter(|path| seen.insert(path.clone()));
            exports.push((reader, Vec::from_iter(new)));
        }
        let files = exports.iter().map(|(_, paths)| paths.len()).sum::<usize>();
        if files < 2 && exports.iter().all(|(reader, _)| reader.source.member.is_none()) {
            return Ok(Self::default());
        }
        let (mut planner, mut turns_left) = (Planner::default(), readers[0].max_turns);
        for (reader, paths) in exports {
            let filter = reader.filter()?;
            for path in paths {
                if turns_left > 0 {
                    let reader = Reader { max_turns: turns_left, ..*reader };
                    turns_left = reader.outline(&path, filter.clone(), &mut planner)?;
                }
            }
        }
        Ok(Self(planner.finish()))
    }
}

impl<'a> Reader<'a> {
    /// Shows the planner the chats of one file or archive, and gives the turns still to be read.
    fn outline(&self, path: &Path, filter: Filter<'a>, planner: &mut Planner) -> Result<usize> {
        let (mut has_chats, mut dialogues, mut file) = (false, 0, None::<String>);
        let mut note = |dialogue: Dialogue, origin: Origin, has_id: bool| {
            if file.as_deref() != Some(origin.file)
                && let Some(ended) = file.replace(origin.file.into())
            {
                planner.end_file(&ended);
            }
            has_chats |= has_id && dialogue.turns.len() > 1;
            dialogues += 1;
            if has_id && !dialogue.is_pair() {
                planner.add(dialogue, origin.rows);
            }
            if has_chats || dialogues < MAX_LEADING_SENTENCES { Ok(()) } else { Err(Stop::Enough) }
        };
        let mut sink = Sink { takes_only_exports: true, ..self.quiet_sink(filter, &mut note) };
        is_cut_short(formats::read_path(path, &mut sink))?;
        let turns_left = sink.turns_left;
        file.iter().for_each(|file| planner.end_file(file));
        Ok(turns_left)
    }
}
