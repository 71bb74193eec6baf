//! The input representation layer (section 2.2.1).

use mmt_ops::{Embedding, Lookup, Param, RowNorm, Tape, Value};
use mmt_spec::{ContextEncoder, MAX_CONTEXT_TURNS};

use crate::params::{Kind, Params};
use crate::row::Ids;
use crate::{Architecture, Config, ContextMixing, Positions};

/// The embeddings of one stack.
#[derive(Clone, Debug)]
pub(crate) struct Embeddings {
    /// The word embedding WE serves both languages, and both stacks.
    pub words: Param,
    /// Only the encoder of Flat-NCT has the speaker embedding SE and the turn embedding TE.
    speakers_and_turns: Option<[Param; 2]>,
    /// Where context is [`ContextMixing::Added`], this one table takes their place.
    turns_by_speaker: Option<Param>,
    learnt_positions: Option<Param>,
    norm: Option<RowNorm>,
    scale: f32,
    dropout: f32,
}

impl Embeddings {
    pub fn of_encoder(params: &mut Params, config: &Config) -> Self {
        let mut table = |name, kind, rows| params.add(name, kind, rows, config.shape().width);
        let words = table("embedding.words", Kind::WordTable, config.vocabulary_size);
        // TE has a row for any turn, so that a later stage may read more of them.
        let tables = [("embedding.speakers", 2), ("embedding.turns", MAX_CONTEXT_TURNS + 1)];
        let is_flat = config.encoder() == Some(ContextEncoder::Flat);
        let is_added = config.architecture.context_mixing == ContextMixing::Added;
        let speakers_and_turns = (is_flat && !is_added)
            .then(|| tables.map(|(name, rows)| table(name, Kind::Zeros, rows)));
        let turns_by_speaker = (is_flat && is_added).then(|| {
            table("embedding.turns_by_speaker", Kind::WordTable, 2 * (MAX_CONTEXT_TURNS + 1))
        });
        let own = Self::new(params, "encoder", &config.architecture, words);
        Self { speakers_and_turns, turns_by_speaker, ..own }
    }

    /// Adds what a `stack` has of its own beside the shared `words`.
    pub fn new(
        params: &mut Params,
        stack: &str,
        architecture: &Architecture,
        words: Param,
    ) -> Self {
        let learnt_positions = match architecture.positions {
            Positions::Learnt { rows } => Some(params.add(
                &format!("{stack}.positions"),
                Kind::WordTable,
                rows,
                words.columns,
            )),
            _ => None,
        };
        let norm =
            architecture.embedding_norm.then(|| params.layer_norm(&format!("{stack}.embedding")));
        let (scale, dropout) = (architecture.embedding_factor(), architecture.shape.dropout);
        let (speakers_and_turns, turns_by_speaker) = (None, None);
        Self { words, speakers_and_turns, turns_by_speaker, learnt_positions, norm, scale, dropout }
    }

    /// Tells an added attention which turn each token is from, in vectors of a size near one. As a
    /// part of Eq. 1 they would be lost beside T5's word embeddings, which are twenty times that.
    pub fn turns(&self, tape: &mut Tape, ids: &Ids) -> Option<Value> {
        let table = self.turns_by_speaker?;
        let rows = ids.turns.iter().zip(&ids.speakers).map(|(turn, speaker)| 2 * turn + speaker);
        let (tokens, positions) = (Lookup { table, ids: rows.collect() }, ids.positions.clone());
        let scale = (table.columns as f32).sqrt();
        Some(tape.embed(Embedding { tokens, scale, positions, extras: Vec::new() }, 0.0))
    }

    /// Eq. 1: B(x) = WE(x) + PE(x) + SE(x) + TE(x).
    pub fn source(&self, tape: &mut Tape, ids: Ids) -> Value {
        let tables = self.speakers_and_turns.into_iter().flatten();
        let extras =
            tables.zip([ids.speakers, ids.turns]).map(|(table, ids)| Lookup { table, ids });
        self.embed(tape, ids.words, ids.positions, extras.collect())
    }

    /// WE(y) + PE(y).
    pub fn target(&self, tape: &mut Tape, words: Vec<u32>, positions: Vec<u32>) -> Value {
        self.embed(tape, words, positions, Vec::new())
    }

    fn embed(
        &self,
        tape: &mut Tape,
        words: Vec<u32>,
        positions: Vec<u32>,
        mut extras: Vec<Lookup>,
    ) -> Value {
        extras.extend(self.learnt_positions.map(|table| {
            // The tokens beyond the end of a short table share its last row.
            let (first, last) = (Positions::FIRST_LEARNT_ROW as u32, table.rows as u32 - 1);
            let row = |position: &u32| (first + position).min(last);
            Lookup { table, ids: positions.iter().map(row).collect() }
        }));
        let tokens = Lookup { table: self.words, ids: words };
        let embedding = Embedding { tokens, scale: self.scale, positions, extras };
        let Some(norm) = self.norm else { return tape.embed(embedding, self.dropout) };
        let sum = tape.embed(embedding, 0.0);
        let normed = tape.norm(sum, norm);
        tape.dropout(normed, self.dropout)
    }
}
