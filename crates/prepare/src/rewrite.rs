//! The task that makes a prepared corpus from another, for the opposite direction or augmented.
//!
//! Every dialogue and turn keeps its place, and what cleaning dropped stays dropped.

use std::mem;
use std::path::Path;

use mmt_corpus::encode::Encoder;
use mmt_corpus::{Corpus, Flag, StoredTurn, Writer};
use mmt_dialogue::{Dialogue, Meter, Progress, Result, Turn};
use mmt_spec::{Languages, RewriteTask, Role, files};
use mmt_tokenizer::Tokenizer;
use rayon::prelude::*;

use crate::augment::{Augmenter, Changes};
use crate::task::{Done, Inputs, input, open};

/// About how many turns are in memory at a time.
const BATCH_TURNS: usize = 16_384;

/// Writes the corpus that the task names anew, as the shards that [`Corpus::open`] maps.
pub fn rewrite(
    task: &RewriteTask,
    inputs: &Inputs,
    output: &Path,
    progress: Progress,
) -> Result<Done> {
    let tokenizer = Tokenizer::load(&input(inputs, Role::Vocabulary)?.join(files::TOKENIZER))?;
    let role = if task.held_out { Role::HeldOut } else { Role::Corpus };
    let corpus = open(inputs, role(task.corpus.clone()))?;
    let languages = if task.reversed { corpus.languages().reversed() } else { corpus.languages() };
    let augmenter = (task.augment)
        .map(|shares| Augmenter::new(shares, task.seed, &corpus, &languages, &tokenizer));
    let encoder = Encoder::new(&tokenizer, &languages);
    let mut writer = Writer::create(output, &task.name, &languages, &tokenizer)?;
    if task.held_out {
        writer.keep_names();
    }

    let meter = Meter::start(corpus.turns().len() as u64, progress);
    let mut changes = Changes::default();
    for mut batch in batches(&corpus) {
        let rewrite = |stored: &mut Stored| {
            stored.turn_pair_towards(&languages);
            let changes = augmenter.as_ref().map(|augmenter| stored.augment(augmenter));
            let may_normalize = !stored.turns[0].is(Flag::AsTyped);
            let encoded = encoder.encode(std::slice::from_ref(&stored.dialogue), may_normalize)?;
            Ok((encoded, changes.unwrap_or_default()))
        };
        let rewritten: Vec<_> = batch.par_iter_mut().map(rewrite).collect::<Result<_>>()?;
        for (stored, (mut encoded, changed)) in batch.iter().zip(rewritten) {
            // An augmented turn still counts as a copy of the turns that it equalled.
            for (encoded, turn) in encoded.iter_mut().zip(&stored.turns) {
                let [source, target] = corpus.keys()[turn.index];
                encoded.keys = if task.reversed { [target, source] } else { [source, target] };
            }
            let dropped: Vec<_> = stored.turns.iter().map(|turn| turn.is(Flag::Dropped)).collect();
            writer.push(&stored.dialogue, &encoded, stored.is_derived(), &dropped)?;
            changes += changed;
            meter.advance(stored.turns.len() as u64);
        }
        writer.flush()?;
    }

    let turns = writer.finish()?.turns;
    let role = if task.held_out { role(task.name.clone()).into() } else { task.name.clone() };
    let changes = augmenter.map(|_| format!("; {changes}")).unwrap_or_default();
    Ok(Done::logging(format!("corpus {role}, {languages}: turns: {turns}{changes}")))
}

/// A dialogue to rewrite, beside what its corpus records of each turn.
struct Stored<'a> {
    dialogue: Dialogue,
    turns: Vec<StoredTurn<'a>>,
}

fn batches(corpus: &Corpus) -> impl Iterator<Item = Vec<Stored<'_>>> {
    let (mut dialogues, mut turns) = (corpus.dialogues(), corpus.turns());
    std::iter::from_fn(move || {
        let (mut batch, mut size) = (Vec::new(), 0);
        while size < BATCH_TURNS
            && let Some(dialogue) = dialogues.next()
        {
            size += dialogue.turns.len();
            let turns = turns.by_ref().take(dialogue.turns.len()).collect();
            batch.push(Stored { dialogue, turns });
        }
        (size > 0).then_some(batch)
    })
}

impl Stored<'_> {
    /// Nobody spoke a sentence pair, so it takes the source language. A chat's turns keep theirs.
    fn turn_pair_towards(&mut self, languages: &Languages) {
        let is_pair = self.dialogue.is_pair();
        if let [Turn { language, text, translation: Some(translation), .. }] =
            &mut self.dialogue.turns[..]
            && is_pair
            && *language != languages.source
        {
            language.clone_from(&languages.source);
            mem::swap(text, translation);
        }
    }

    fn augment(&mut self, augmenter: &Augmenter) -> Changes {
        let mut changes = Changes::default();
        for (turn, stored) in self.dialogue.turns.iter_mut().zip(&self.turns) {
            if !stored.is(Flag::Dropped) {
                changes += augmenter.change(turn, stored.index);
            }
        }
        changes
    }

    /// Only in a derived dialogue do the other party's turns count as spoken.
    fn is_derived(&self) -> bool {
        self.turns.iter().any(|turn| turn.is(Flag::Spoken) && !turn.is(Flag::InSource))
    }
}
