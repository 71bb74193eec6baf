//! The samples of utterance discrimination (UD) and speaker discrimination (SD).
//!
//! A turn gives a positive and a negative, which go into the same shard.

use std::fmt;

use mmt_spec::Sides;

use super::random::{below, mix};
use super::schedule::{Examples, Schedule};
use super::{Discrimination, Sampling, Totals, decoys::Decoys, pool::Pool};
use crate::corpus::StoredTurn;
use crate::{ContextTurn, Corpus, MAX_ROW_TOKENS, Row, Side};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Utterance,
    Speaker,
}

/// Why a turn gives no samples.
enum Unfit {
    /// It lacks the text, the history or a negative.
    Lacking,
    TooLong,
}

/// Makes the samples of one corpus and side.
struct Maker {
    side: Side,
    context_turns: usize,
    max_row_tokens: usize,
    key: u64,
    /// Of UD.
    decoys: Option<Decoys>,
}

impl Maker {
    fn new(
        corpus: &Corpus,
        task: Task,
        side: Side,
        context_turns: usize,
        max_row_tokens: usize,
        key: u64,
    ) -> Self {
        // Beside the utterance, the least row has `[cls]`, a token of context, `<sep>` and `<eos>`.
        let max_tokens = max_row_tokens.saturating_sub(4);
        let decoys = (task == Task::Utterance).then(|| Decoys::new(corpus, side, max_tokens));
        Self { side, context_turns, max_row_tokens, key: mix(key, side.index() as u64), decoys }
    }

    /// The positive and the negative. Their lengths are the same for every `epoch_key`.
    fn samples<'a>(
        &self,
        corpus: &'a Corpus,
        turn: StoredTurn<'a>,
        epoch_key: u64,
    ) -> Result<[Discrimination<'a>; 2], Unfit> {
        if !turn.has(self.side) || turn.is_first() {
            return Err(Unfit::Lacking);
        }
        let [key, epoch_key] = [self.key, epoch_key].map(|key| mix(key, turn.index as u64));
        let utterance = turn.tokens(self.side);
        let mut rows = match &self.decoys {
            Some(decoys) => {
                let context: Vec<_> = turn.context(self.side, self.context_turns).collect();
                let decoy = decoys.draw(corpus, turn, key, epoch_key).ok_or(Unfit::Lacking)?;
                [Row { context: context.clone(), utterance }, Row { context, utterance: decoy }]
            }
            None => {
                let speakers = [turn.speaker(), self.other_speaker(turn, key)];
                speakers.map(|speaker| Row { context: self.said_by(speaker, turn), utterance })
            }
        };

        // Both rows keep the same number of whole turns, so that it says nothing of the label.
        let mut turns = rows[0].context.len().min(rows[1].context.len());
        if turns == 0 {
            return Err(Unfit::Lacking);
        }
        loop {
            rows.iter_mut().for_each(|row| row.context.truncate(turns));
            if rows.iter().all(|row| row.tokens() <= self.max_row_tokens) {
                break;
            }
            turns -= 1;
            if turns == 0 {
                return Err(Unfit::TooLong);
            }
        }
        let [positive, negative] = rows;
        Ok([(positive, true), (negative, false)].map(|(mut row, positive)| {
            row.context.reverse();
            Discrimination { row, positive, side: self.side }
        }))
    }

    /// One of the others who have spoken before `turn`.
    fn other_speaker(&self, turn: StoredTurn, key: u64) -> Option<u16> {
        let mut others = Vec::new();
        let earlier = turn.history().filter(|earlier| earlier.has(self.side));
        for speaker in earlier.filter_map(StoredTurn::speaker) {
            if Some(speaker) != turn.speaker() && !others.contains(&speaker) {
                others.push(speaker);
            }
        }
        others.get(below(others.len(), key, 0)).copied()
    }

    /// A known speaker's last turns before `turn`, newest first. Speaker ids would give the label
    /// away, so all are 0.
    fn said_by<'a>(&self, speaker: Option<u16>, turn: StoredTurn<'a>) -> Vec<ContextTurn<'a>> {
        (turn.history())
            .filter(|earlier| {
                speaker.is_some() && earlier.speaker() == speaker && earlier.has(self.side)
            })
            .take(self.context_turns)
            .map(|earlier| ContextTurn { tokens: earlier.tokens(self.side), other_speaker: false })
            .collect()
    }
}

fn each_of(sides: Sides) -> &'static [Side] {
    match sides {
        Sides::Source => &[Side::Source],
        Sides::Target => &[Side::Target],
        Sides::Both => &[Side::Source, Side::Target],
    }
}

pub(super) fn held_out(
    corpus: &Corpus,
    task: Task,
    sides: Sides,
    context_turns: usize,
) -> Vec<Discrimination<'_>> {
    let of_side = |&side| {
        let maker = Maker::new(corpus, task, side, context_turns, MAX_ROW_TOKENS, 0);
        corpus.turns().flat_map(move |turn| maker.samples(corpus, turn, 0).ok()).flatten()
    };
    each_of(sides).iter().flat_map(of_side).collect()
}

/// The samples of one side. Each side has epochs of its own.
struct Stream {
    side: Side,
    /// One for each corpus of the pool.
    makers: Vec<Maker>,
    schedule: Schedule,
    too_long: usize,
}

impl Stream {
    /// The error says why there are no samples.
    fn new(
        pool: &Pool,
        task: Task,
        side: Side,
        budget: usize,
        sampling: &Sampling,
    ) -> Result<Self, String> {
        let (key, max_row_tokens) = (sampling.key(), MAX_ROW_TOKENS.min(budget / 2));
        let makers: Vec<_> = (pool.corpora.iter())
            .map(|corpus| {
                Maker::new(corpus, task, side, sampling.context_turns, max_row_tokens, key)
            })
            .collect();
        let mut examples = Examples::default();
        let mut too_long = 0;
        for (number, corpus, turn) in pool.turns() {
            match makers[corpus].samples(&pool.corpora[corpus], turn, 0) {
                Ok([one, other]) => {
                    examples.add(number, [one.row.tokens() + other.row.tokens(), 0])
                }
                Err(Unfit::TooLong) => too_long += 1,
                Err(Unfit::Lacking) => {}
            }
        }
        if examples.is_empty() {
            return Err(why_none(pool, task, side, sampling));
        }
        let schedule =
            Schedule::new(examples, budget, sampling.shards, mix(!key, side.index() as u64));
        Ok(Self { side, makers, schedule, too_long })
    }
}

fn why_none(pool: &Pool, task: Task, side: Side, sampling: &Sampling) -> String {
    let language = pool.language(side);
    let turns = || pool.turns().map(|(_, _, turn)| turn).filter(|turn| turn.has(side));
    let sides = [Sides::Source, Sides::Target][side.index()];
    let fits_rows = |corpus| !held_out(corpus, task, sides, sampling.context_turns).is_empty();
    if sampling.context_turns == 0 {
        "it needs a stage with `context`".into()
    } else if turns().next().is_none() {
        format!("no turn has text in {language}")
    } else if turns().all(StoredTurn::is_first) {
        "it needs dialogues, and these are single sentences".into()
    } else if pool.corpora.iter().any(fits_rows) {
        format!(
            "`tokens: {}` is too few for a positive and a negative of each side",
            sampling.tokens
        )
    } else if task == Task::Utterance {
        format!("no {language} turn has both a context and a different turn in another dialogue")
    } else if turns().all(|turn| turn.speaker().is_none()) {
        "the turns have no speakers".into()
    } else {
        format!("no {language} turn comes after turns of both its own speaker and another")
    }
}

pub(super) struct Discriminations {
    pool: Pool,
    /// Never empty.
    streams: Vec<Stream>,
    /// A side that was asked for and has no samples, and why.
    absent: Option<(Side, String)>,
}

impl Discriminations {
    /// The sides share the budget. If only one has samples, it takes all.
    pub fn new(pool: Pool, task: Task, sides: Sides, sampling: &Sampling) -> Result<Self, String> {
        let stream = |side, budget| Stream::new(&pool, task, side, budget, sampling);
        let (streams, absent) = match *each_of(sides) {
            [side] => (vec![stream(side, sampling.tokens)?], None),
            _ => match [Side::Source, Side::Target].map(|side| stream(side, sampling.tokens / 2)) {
                [Ok(source), Ok(target)] => (vec![source, target], None),
                [Ok(_), Err(why)] => {
                    (vec![stream(Side::Source, sampling.tokens)?], Some((Side::Target, why)))
                }
                [Err(why), Ok(_)] => {
                    (vec![stream(Side::Target, sampling.tokens)?], Some((Side::Source, why)))
                }
                [Err(source), Err(target)] if source == target => return Err(source),
                [Err(source), Err(target)] => return Err(format!("{source}; {target}")),
            },
        };
        Ok(Self { pool, streams, absent })
    }

    pub fn batch(&self, step: u64, shard: usize) -> Vec<Discrimination<'_>> {
        let mut batch = Vec::new();
        for Stream { makers, schedule, .. } in &self.streams {
            let epoch_key = !schedule.epoch_key(step);
            for number in schedule.shard(step, shard) {
                let (corpus, turn) = self.pool.turn(number);
                let samples = makers[corpus].samples(&self.pool.corpora[corpus], turn, epoch_key);
                batch.extend(samples.ok().expect("a scheduled turn has samples in every epoch"));
            }
        }
        batch
    }

    pub fn totals(&self, step: u64) -> Totals {
        let mut totals = Totals::default();
        for stream in &self.streams {
            totals.samples[stream.side.index()] = 2 * stream.schedule.totals(step).0;
        }
        totals
    }

    pub fn steps_per_epoch(&self) -> u64 {
        self.streams.iter().map(|stream| stream.schedule.steps_per_epoch()).fold(0, u64::max)
    }
}

impl fmt::Display for Discriminations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Stream { side, schedule, .. } in &self.streams {
            write!(f, "{} {side} samples, ", 2 * schedule.examples())?;
        }
        write!(f, "{} steps an epoch", self.steps_per_epoch())?;
        let too_long: usize = self.streams.iter().map(|stream| 2 * stream.too_long).sum();
        if too_long > 0 {
            write!(f, "; dropped as too long: {too_long}")?;
        }
        match &self.absent {
            Some((side, why)) => write!(f, "; no {side} samples: {why}"),
            None => Ok(()),
        }
    }
}
