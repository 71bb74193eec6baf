//! Fits a published vocabulary to a job: it adds what the text needs, and trims the rest.

use std::collections::BTreeSet;

use ahash::AHashSet;
use mmt_dialogue::{Error, Result, Side};
use mmt_spec::{Languages, SpecialTokens};
use rayon::prelude::*;

use super::Published;
use super::alphabet::Alphabet;
use super::vocabulary::{Role, Token, Vocabulary};

/// What a job asks of a vocabulary.
pub struct Adaptation<'a> {
    pub languages: &'a Languages,
    /// The training text of both languages.
    pub texts: &'a [&'a str],
    /// Whether to remove the tokens that only other languages need.
    pub trim: bool,
}

impl Published {
    /// Gives the new vocabulary and each token's old id, or nothing if there is nothing to change.
    pub fn adapt(&self, job: &Adaptation) -> Result<Option<(Self, Vec<Option<u32>>)>> {
        let old = &self.vocabulary;
        let mut models = old.models.clone();
        let words: AHashSet<_> = job.texts.iter().flat_map(|text| text.split(' ')).collect();
        let words = Vec::from_iter(words);
        let (mut additions, mut has_new_pieces) = (BTreeSet::new(), false);
        for side in [Side::Source, Side::Target].into_iter().take(models.len()) {
            let (splitter, model) = (self.splitter(side), &mut models[old.model_of(side)]);
            // New tokens go right after the last piece, since the families' own tokenizers count
            // on tags and `<pad>` coming after all pieces.
            let last = old.tokens_of(side).filter(|(_, token)| token.1 == Role::Text).last();
            let place = last.map_or(old.ids(side).start, |(id, _)| id as usize + 1);
            let score = model.lowest_score();
            for piece in self.missing_pieces(&words, side)? {
                if !splitter.has_piece(&piece) {
                    model.pieces.push((piece.clone(), score));
                    has_new_pieces = true;
                }
                if splitter.id_of(&piece).is_none() {
                    additions.insert((place, piece));
                }
            }
        }

        let alphabet = job.trim.then(|| Alphabet::new(self, job.languages, &words)).transpose()?;
        let keeps = |piece: &str| alphabet.as_ref().is_none_or(|it| it.spells(piece));
        models.iter_mut().for_each(|model| model.pieces.retain(|(piece, _)| keeps(piece)));
        let (mut tokens, mut old_ids) = (Vec::new(), Vec::new());
        let mut additions = additions.into_iter().peekable();
        // Where each old token is now, or would be.
        let mut new_ids = Vec::new();
        for (id, token) in old.tokens.iter().enumerate() {
            while let Some((_, piece)) = additions.next_if(|(place, _)| *place == id) {
                tokens.push(Token(piece, Role::Text));
                old_ids.push(None);
            }
            new_ids.push(tokens.len() as u32);
            if token.1 != Role::Text || keeps(&token.0) {
                tokens.push(token.clone());
                old_ids.push(Some(id as u32));
            }
        }
        if !has_new_pieces && old_ids.iter().copied().eq((0..old.size() as u32).map(Some)) {
            return Ok(None);
        }

        let new_id = |id: u32| new_ids[id as usize];
        let [pad, bos, eos, sep, cls] = old.special_tokens.ids().map(new_id);
        let unk = old.special_tokens.unk.map(new_id);
        let vocabulary = Vocabulary {
            family: old.family,
            special_tokens: SpecialTokens { pad, bos, eos, sep, cls, unk },
            source_start: old.source_start.map(|start| new_ids[start] as usize),
            tokens,
            models,
        };
        Ok(Some((Self::new(vocabulary).map_err(Error::invalid)?, old_ids)))
    }

    /// What the words need to hold no `<unk>`: characters, and pieces that have no token.
    fn missing_pieces(&self, words: &[&str], side: Side) -> Result<BTreeSet<String>> {
        let splitter = self.splitter(side);
        let unknown: Vec<_> =
            words.par_iter().map(|word| splitter.unknown_pieces(word)).collect::<Result<_>>()?;
        let parts = |piece: String| match splitter.has_piece(&piece) {
            true => vec![piece],
            false => piece.chars().map(String::from).collect(),
        };
        Ok(unknown.into_iter().flatten().flat_map(parts).collect())
    }
}
