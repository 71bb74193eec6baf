//! Records which held-out turns occur in training data, so that the others can be scored apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mmt_dialogue::Result;
use mmt_spec::{Languages, Role};
use serde::{Deserialize, Serialize};

use crate::{corpus::Corpus, json};

const FILE: &str = "seen.json";
const FORMAT_VERSION: u32 = 1;

/// The held-out turns whose text, in either language, occurs in one training corpus.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    /// The indexes of those turns, by the name of their corpus.
    pub turns: BTreeMap<String, Vec<usize>>,
}

impl Seen {
    pub fn save(&self, folder: &Path) -> Result<()> {
        json::write(&folder.join(FILE), FORMAT_VERSION, self)
    }

    /// Says for each turn of `held_out` whether any [`Role::Leaks`] among a task's `inputs`
    /// found it in training data. With no such input, nothing is known.
    pub fn of_turns(
        held_out: &Corpus,
        inputs: &BTreeMap<Role, PathBuf>,
    ) -> Result<Option<Vec<bool>>> {
        // A reversed corpus has the same turns in the same places, and they match in either language.
        let name = Languages::forward_name(held_out.name()).unwrap_or(held_out.name());
        let mut seen = None::<BTreeSet<usize>>;
        for (_, folder) in inputs.iter().filter(|(role, _)| matches!(role, Role::Leaks(_))) {
            let Self { turns } = json::read(&folder.join(FILE), FORMAT_VERSION)?;
            seen.get_or_insert_default().extend(turns.get(name).into_iter().flatten());
        }
        Ok(seen.map(|seen| held_out.turns().map(|turn| seen.contains(&turn.index)).collect()))
    }
}
