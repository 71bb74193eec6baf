//! The input representation layer (section 2.2.1).

use mmt_ops::{Embedding, Lookup, Param, Tape, Value};
use mmt_spec::ContextEncoder;

use crate::Config;
use crate::params::{Kind, Params};
use crate::row::{Ids, MAX_CONTEXT_TURNS};

#[derive(Clone, Debug)]
pub(crate) struct Embeddings {
    /// The word embedding WE serves both languages.
    pub words: Param,
    /// Only Flat-NCT has the speaker embedding SE and the turn embedding TE.
    speakers_and_turns: Option<[Param; 2]>,
    scale: f32,
    dropout: f32,
}

impl Embeddings {
    pub fn new(params: &mut Params, config: &Config) -> Self {
        let mut table = |name, kind, rows| params.add(name, kind, rows, config.shape().width);
        let words = table("embedding.words", Kind::WordTable, config.vocabulary_size);
        // TE has a row for any turn, so that a later stage may read more of them.
        let tables = [("embedding.speakers", 2), ("embedding.turns", MAX_CONTEXT_TURNS + 1)];
        let is_flat = config.encoder() == Some(ContextEncoder::Flat);
        let speakers_and_turns =
            is_flat.then(|| tables.map(|(name, rows)| table(name, Kind::Zeros, rows)));
        let scale = config.architecture.embedding_factor();
        Self { words, speakers_and_turns, scale, dropout: config.shape().dropout }
    }

    /// Eq. 1: B(x) = WE(x) + PE(x) + SE(x) + TE(x).
    pub fn source(&self, tape: &mut Tape, ids: Ids) -> Value {
        let tables = self.speakers_and_turns.into_iter().flatten();
        let extras =
            tables.zip([ids.speakers, ids.turns]).map(|(table, ids)| Lookup { table, ids });
        let tokens = Lookup { table: self.words, ids: ids.words };
        let (scale, positions, extras) = (self.scale, ids.positions, extras.collect());
        tape.embed(Embedding { tokens, scale, positions, extras }, self.dropout)
    }

    /// WE(y) + PE(y).
    pub fn target(&self, tape: &mut Tape, words: Vec<u32>, positions: Vec<u32>) -> Value {
        let tokens = Lookup { table: self.words, ids: words };
        tape.embed(
            Embedding { tokens, scale: self.scale, positions, extras: Vec::new() },
            self.dropout,
        )
    }
}
