//! A small sample of an export's dialogues, by which a longer one is known to have grown from it.

use std::collections::BTreeSet;

use mmt_dialogue::random::{hash, mix};
use mmt_dialogue::{Meter, Progress, Reader, Result};
use mmt_spec::{Languages, SKETCH_HASHES, Source};

/// Gives the lowest hashes of the dialogues' texts. Ids are left out, as many exports count from 1.
pub(crate) fn sketch(
    sources: &[Source],
    languages: &Languages,
    size_bytes: u64,
    progress: Progress,
) -> Result<BTreeSet<u64>> {
    let (meter, mut lowest) = (Meter::start(size_bytes, progress), BTreeSet::new());
    for source in sources {
        let reader = Reader::new(source, Some(languages));
        Reader { keep_incomplete: true, meter: Some(&meter), ..reader }.scan(|dialogue| {
            lowest.insert(dialogue.turns.iter().fold(0, |all, turn| mix(all, hash(&turn.text))));
            if lowest.len() > SKETCH_HASHES {
                lowest.pop_last();
            }
            Ok(())
        })?;
    }
    Ok(lowest)
}
