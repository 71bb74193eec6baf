//! The turns that several jobs' test sets have in common, as when an export has grown between them.

use std::collections::HashMap;
use std::ops::Range;

use mmt_dialogue::Dialogue;

use crate::job_output::JobOutput;

/// Cuts each job's test set down to the turns that all have, with the same reference and the same
/// turns before them. It changes nothing if they have none in common.
pub fn keep_shared_turns(outputs: &mut [&mut JobOutput]) {
    let Some((first, others)) = outputs.split_first() else { return };
    let is_comparable = |it: &&mut JobOutput| {
        it.languages.is_same_direction(&first.languages)
            && it.translations.len() == it.chats.segments().count()
    };
    if !outputs.iter().all(is_comparable) {
        return;
    }
    let mut indexes: Vec<_> = others.iter().map(|output| Index::new(output)).collect();
    // Each entry has a dialogue's place in each output, and the number of its shared turns.
    let mut shared = Vec::new();
    for (place, dialogue) in first.chats.dialogues.iter().enumerate() {
        let own = texts(dialogue, first);
        let found: Option<Vec<_>> =
            indexes.iter_mut().map(|it| it.take(&dialogue.id, &own)).collect();
        let Some(found) = found else { continue };
        let turns = found.iter().map(|&(_, turns)| turns).min().unwrap_or(own.len());
        let places = Vec::from_iter([place].into_iter().chain(found.into_iter().map(|(at, _)| at)));
        if dialogue.spoken_turns(&first.chats.source).any(|turn| turn < turns) {
            shared.push((places, turns));
        }
    }
    let is_whole = |it: &&mut JobOutput| it.chats.segments().eq(first.chats.segments());
    if shared.is_empty() || others.iter().all(is_whole) {
        return;
    }
    for (number, output) in outputs.iter_mut().enumerate() {
        cut(output, shared.iter().map(|(places, turns)| (places[number], *turns)));
    }
}

/// Whether each turn is scored, and what it says in both languages.
type Texts<'a> = Vec<(bool, [&'a str; 2])>;

fn texts<'a>(dialogue: &'a Dialogue, output: &JobOutput) -> Texts<'a> {
    let source = &output.chats.source;
    let is_scored = |language| language == source || dialogue.is_pair();
    dialogue.turns.iter().map(|turn| (is_scored(&turn.language), turn.sides(source))).collect()
}

/// The dialogues of one test set. Each can be taken once.
struct Index<'a> {
    left: Vec<Option<Texts<'a>>>,
    by_id: HashMap<&'a str, Vec<usize>>,
    /// mmt 0.1 numbered the dialogues, so an id may tell nothing.
    by_texts: HashMap<Texts<'a>, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn new(output: &'a JobOutput) -> Self {
        let mut index = Self { left: Vec::new(), by_id: HashMap::new(), by_texts: HashMap::new() };
        for (place, dialogue) in output.chats.dialogues.iter().enumerate() {
            index.by_id.entry(&dialogue.id).or_default().push(place);
            index.by_texts.entry(texts(dialogue, output)).or_default().push(place);
            index.left.push(Some(texts(dialogue, output)));
        }
        index
    }

    /// The place of the dialogue that starts most like this one, and how many turns they share.
    fn take(&mut self, id: &str, wanted: &Texts<'a>) -> Option<(usize, usize)> {
        let candidates = self.by_texts.get(wanted).into_iter().chain(self.by_id.get(id)).flatten();
        let with_length = candidates.filter_map(|&place| {
            let pairs = self.left[place].as_ref()?.iter().zip(wanted);
            Some((place, pairs.take_while(|(own, other)| own == other).count()))
        });
        let best = with_length.filter(|&(_, turns)| turns > 0).max_by_key(|&(_, turns)| turns)?;
        self.left[best.0] = None;
        Some(best)
    }
}

/// Keeps so many first turns of the dialogues at these places, in this order.
fn cut(output: &mut JobOutput, kept: impl Iterator<Item = (usize, usize)>) {
    let source = &output.chats.source;
    let ranges = output.chats.dialogues.iter().scan(0..0, |lines: &mut Range<usize>, dialogue| {
        *lines = lines.end..lines.end + dialogue.spoken_turns(source).count();
        Some(lines.clone())
    });
    let (ranges, mut dialogues, mut translations) =
        (Vec::from_iter(ranges), Vec::new(), Vec::new());
    for (place, turns) in kept {
        let mut dialogue = output.chats.dialogues[place].clone();
        dialogue.turns.truncate(turns);
        let lines = &output.translations[ranges[place].clone()];
        translations.extend_from_slice(&lines[..dialogue.spoken_turns(source).count()]);
        dialogues.push(dialogue);
    }
    (output.chats.dialogues, output.translations) = (dialogues, translations);
}
