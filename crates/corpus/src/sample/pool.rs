//! The corpora of one loss, with their turns numbered through.

use mmt_dialogue::Side;

use crate::{Corpus, corpus::StoredTurn, shards::Class};

pub(super) struct Pool {
    pub corpora: Vec<Corpus>,
    /// The number of each corpus's first turn.
    starts: Vec<u32>,
}

impl Pool {
    pub fn new(corpora: &[Corpus]) -> Result<Self, String> {
        if corpora.is_empty() {
            return Err("it names no data".into());
        }
        let mut starts = Vec::new();
        let mut turns = 0_u32;
        for corpus in corpora {
            starts.push(turns);
            turns = u32::try_from(turns as usize + corpus.turns().len())
                .map_err(|_| format!("one loss takes at most {} turns", u32::MAX))?;
        }
        Ok(Self { corpora: corpora.to_vec(), starts })
    }

    pub fn language(&self, side: Side) -> &str {
        self.corpora[0].language(side)
    }

    /// Gives every class, with the place of its corpus.
    pub fn classes(&self) -> impl Iterator<Item = (usize, Class)> {
        let corpora = self.corpora.iter().enumerate();
        corpora
            .flat_map(|(place, corpus)| corpus.classes().iter().map(move |&class| (place, class)))
    }

    /// The place of a turn's corpus, and the turn.
    pub fn turn(&self, number: u32) -> (usize, StoredTurn<'_>) {
        let corpus = self.starts.partition_point(|&start| start <= number) - 1;
        (corpus, self.corpora[corpus].turn((number - self.starts[corpus]) as usize))
    }

    /// Gives every turn, with its number and the place of its corpus.
    pub fn turns(&self) -> impl Iterator<Item = (u32, usize, StoredTurn<'_>)> {
        self.corpora.iter().zip(&self.starts).enumerate().flat_map(|(place, (corpus, &start))| {
            corpus.turns().map(move |turn| (start + turn.index as u32, place, turn))
        })
    }
}
