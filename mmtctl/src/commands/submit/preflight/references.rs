//! Finds missing references in validation and test data, which is read whole for this.

use mmt_dialogue::{Dialogue, Overlaps, Reader};
use mmt_spec::CorpusTask;

use crate::failure::{Failure, Result};

/// Refuses a corpus that lacks a reference which its job needs, naming the file and line.
pub fn check(task: &CorpusTask) -> Result {
    if !are_missing(task)? {
        return Ok(());
    }
    scan(task, true, |_| {})?;
    Err(Failure::input(format!("data.{}: a turn without text has no reference", task.name)))
}

pub fn are_missing(task: &CorpusTask) -> mmt_dialogue::Result<bool> {
    let Some(references) = task.references else { return Ok(false) };
    let (mut spoken, mut translated) = (0, 0);
    scan(task, false, |dialogue| {
        for (_, reference) in dialogue.spoken_in(&task.languages.source) {
            spoken += 1;
            // An empty line of a sentence pair is scored as it is.
            translated += usize::from(reference.is_some() || dialogue.is_pair());
        }
    })?;
    Ok(!references.are_met(spoken, translated))
}

fn scan(
    task: &CorpusTask,
    require_references: bool,
    mut visit: impl FnMut(&Dialogue),
) -> mmt_dialogue::Result<()> {
    let mut overlaps = Overlaps::find(&task.sources, Some(&task.languages))?;
    for source in task.sources.iter().filter(|source| !source.format.is_derived()) {
        let reader = Reader::new(source, Some(&task.languages));
        Reader { keep_incomplete: true, require_references, ..reader }.scan_among(
            &mut overlaps,
            |dialogue| {
                visit(&dialogue);
                Ok(())
            },
        )?;
    }
    Ok(())
}
