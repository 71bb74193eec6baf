//! From turns that are already tokens to their translations.

use mmt_corpus::SpokenTurn;
use mmt_dialogue::Side;
use mmt_model::{Config, Ensemble, Model, Search};
use mmt_ops::Engine;
use mmt_protect::{Message, Protector};
use mmt_spec::{ContextTurn, Formality, Languages, MAX_ROW_TOKENS, Row};
use mmt_tokenizer::Tokenizer;
use mmt_translate_protocol::Translation;

use crate::candidates::{self, Candidate};
use crate::error::Result;
use crate::formality;
use crate::long_text::while_asking;
use crate::parts;
use crate::searcher::{Part, Searcher};
use crate::spelling::Spelling;

/// Without protection, a turn of more tokens than this is translated in parts. Its translation may
/// need twice as many and 20 more, which would not fit in a row.
const MAX_WHOLE_TOKENS: usize = (MAX_ROW_TOKENS - 20) / 2;

/// Translates with a model whose weights are in an engine, which may be that of a training stage.
#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    pub model: &'a Model,
    pub tokenizer: &'a Tokenizer,
    pub search: Search,
}

impl Decoder<'_> {
    /// Gives a translation of the whole of each turn, in order, under the turn's index in its
    /// corpus. A translation does not depend on the other turns, and nothing in it is protected.
    pub fn translate(
        &self,
        engine: &mut dyn Engine,
        turns: &[SpokenTurn],
    ) -> Result<Vec<Translation>> {
        let Self { model, tokenizer, search } = *self;
        let ensemble = Ensemble::of(model, engine);
        let turns: Vec<_> = turns.iter().map(|turn| (turn, Options::default())).collect();
        translate(Searcher { ensemble, tokenizer, search, mbr: 0 }, None, &turns)
    }
}

/// How to translate one turn.
#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub protector: Option<&'a Protector>,
    /// The form that the caller has asked for. It wins over the next.
    pub formality: Option<Formality>,
    /// The form of the chat's earlier turns. It wins over that of the turn's row.
    pub formality_so_far: Option<Formality>,
    pub alternatives: usize,
    pub shows_context: bool,
    /// Once this says no, the work on the turn stops, and its translation means nothing.
    pub is_wanted: &'a dyn Fn() -> bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            protector: None,
            formality: None,
            formality_so_far: None,
            alternatives: 0,
            shows_context: false,
            is_wanted: &|| true,
        }
    }
}

/// Gives a translation of each turn. `spelling` is there if any turn is protected.
pub(crate) fn translate(
    mut searcher: Searcher,
    spelling: Option<&Spelling>,
    turns: &[(&SpokenTurn, Options)],
) -> Result<Vec<Translation>> {
    let (tokenizer, config) = (searcher.tokenizer, searcher.ensemble.members[0].model.config());
    let languages = &config.languages;
    let split = |&(turn, Options { protector, is_wanted, .. }): &(&SpokenTurn, Options)| {
        let split = || Split::new(turn, protector.zip(spelling), tokenizer, config);
        if is_wanted() {
            while_asking(turn.source.len(), is_wanted, split)
        } else {
            Ok(Split::default())
        }
    };
    let splits: Vec<_> = turns.iter().map(split).collect::<Result<_>>()?;

    let found = search_parts(&mut searcher, spelling, turns, &splits)?;
    let mut translations = Vec::new();
    for (((turn, options), split), found) in turns.iter().zip(&splits).zip(found) {
        let Options { alternatives, shows_context, is_wanted, .. } = *options;
        let chosen: Vec<_> = found.iter().map(|candidates| &candidates[0]).collect();
        let assemble = |parts: &[&Candidate]| {
            while_asking(turn.source.len(), is_wanted, || split.assemble(parts, languages))
        };
        let (text, context) = (assemble(&chosen), turn.context.iter());
        let context = context.filter(|_| shows_context && !found.is_empty());
        translations.push(Translation {
            turn: turn.index,
            alternatives: candidates::alternatives(&found, &text, alternatives, assemble),
            text,
            confidence: candidates::confidence(&chosen),
            context: context.map(|&text| text.to_owned()).collect(),
            missing_context: turn.missing_context,
            is_cut_off: chosen.iter().any(|part| part.is_cut_off),
        });
    }
    Ok(translations)
}

/// Gives the candidates for each part of each turn. A part has the parts before it as its context,
/// and before those the turn's own context.
fn search_parts(
    searcher: &mut Searcher,
    spelling: Option<&Spelling>,
    turns: &[(&SpokenTurn, Options)],
    splits: &[Split],
) -> Result<Vec<Vec<Vec<Candidate>>>> {
    let configs: Vec<_> = searcher.ensemble.members.iter().map(|it| it.model.config()).collect();
    let window = configs.iter().map(|config| config.context_turns()).max().unwrap_or(0);
    let reads_targets = configs.iter().any(|config| config.reads_targets());
    let (languages, tokenizer) = (configs[0].languages.clone(), searcher.tokenizer);
    let first_form = |(turn, options): &(&SpokenTurn, Options)| {
        options.formality.or(options.formality_so_far).or(turn.row.formality)
    };
    let mut forms: Vec<_> = turns.iter().map(first_form).collect();
    let mut found = vec![Vec::<Vec<Candidate>>::new(); turns.len()];
    loop {
        let (mut owners, mut parts) = (Vec::new(), Vec::new());
        for (owner, ((turn, options), split)) in turns.iter().zip(splits).enumerate() {
            let (Split { tokens, message }, done) = (split, &found[owner]);
            // A model that continues from the earlier parts' translations has to wait for them.
            let ready = if reads_targets { 1 } else { tokens.len() };
            for at in (done.len()..tokens.len()).take(ready) {
                let own = (0..at).map(|earlier| ContextTurn {
                    target: done.get(earlier).map_or(&[][..], |it| &it[0].ids),
                    ..ContextTurn::new(&tokens[earlier], false)
                });
                let context = turn.row.context.iter().copied().chain(own).rev().take(window);
                let context = context.filter(|turn| !reads_targets || !turn.target.is_empty());
                owners.push(owner);
                parts.push(Part {
                    row: Row { formality: forms[owner], ..Row::fit(&tokens[at], context) },
                    protection: message.as_ref().map(|it| &it.sentences()[at]).zip(spelling),
                    alternatives: options.alternatives,
                    is_wanted: options.is_wanted,
                });
            }
        }
        if parts.is_empty() {
            return Ok(found);
        }
        let mut searched = searcher.candidates(&parts)?;
        let asked = owners.iter().map(|&owner| turns[owner].1.formality.filter(|_| reads_targets));
        formality::insist(
            &parts,
            asked,
            &mut searched,
            &languages,
            |example| Ok(tokenizer.encode(example, Side::Target)?),
            |parts| searcher.candidates(parts),
        )?;
        let forms_found: Vec<_> = (parts.iter().zip(&searched))
            .map(|(part, candidates)| {
                let Languages { source, target } = &languages;
                let form = || Formality::of_pair(source, part.text(), target, &candidates[0].text);
                part.row.formality.or_else(|| reads_targets.then(form).flatten())
            })
            .collect();
        for ((owner, candidates), form) in owners.into_iter().zip(searched).zip(forms_found) {
            forms[owner] = form;
            found[owner].push(candidates);
        }
    }
}

/// A turn, in the parts that a model reads one at a time.
#[derive(Default)]
struct Split {
    tokens: Vec<Vec<u32>>,
    /// A protected turn has this, with a sentence for each part.
    message: Option<Message>,
}

impl Split {
    fn new(
        turn: &SpokenTurn,
        protection: Option<(&Protector, &Spelling)>,
        tokenizer: &Tokenizer,
        config: &Config,
    ) -> Result<Self> {
        let encode = |text: &str| parts::encode(text, tokenizer, &config.languages.source);
        let Some((protector, spelling)) = protection else {
            let tokens = match turn.row.utterance.len() {
                0 => Vec::new(),
                1..=MAX_WHOLE_TOKENS => vec![turn.row.utterance.to_vec()],
                _ => parts::split(turn.source, encode)?,
            };
            return Ok(Self { tokens, message: None });
        };
        let message = protector
            .split(turn.source, &|c| spelling.reads(tokenizer, c), &|c| spelling.writes(c));
        let sentences = message.sentences().iter();
        let mut tokens: Vec<_> = sentences.map(|it| encode(it.text())).collect::<Result<_, _>>()?;
        // A sentence is short, but normalising can make 18 characters of one.
        tokens.iter_mut().for_each(|tokens| tokens.truncate(config.max_utterance_tokens()));
        Ok(Self { tokens, message: Some(message) })
    }

    fn assemble(&self, parts: &[&Candidate], languages: &Languages) -> String {
        let mut texts: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
        if let Some(message) = &self.message {
            return message.assemble(&texts);
        }
        texts.retain(|text| !text.is_empty());
        texts.join(parts::separator(&languages.target))
    }
}
