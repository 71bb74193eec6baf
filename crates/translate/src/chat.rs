//! Translates in either direction of a chat, with each model supplying the other's context.

use std::path::Path;

use mmt_dialogue::Dialogue;
use mmt_model::Search;
use mmt_translate_protocol::{
    Load, Loaded, ReferenceScore, Refusal, Translate, Translation, Turns,
};

use crate::context::{Selection, gaps};
use crate::device;
use crate::error::{Error, Result};
use crate::translator::{Translator, add_translations};

/// A model, and perhaps that of the opposite direction.
pub struct ChatTranslator {
    forward: Translator,
    reverse: Option<Translator>,
}

/// What becomes of one request.
type Answer = Result<Vec<Translation>, Refusal>;

/// A request whose languages are known.
struct Accepted {
    /// Its index among the requests.
    place: usize,
    request: Translate,
    turns: Vec<usize>,
}

impl ChatTranslator {
    pub fn load(load: &Load) -> Result<(Self, Loaded)> {
        if load.beam == 0 {
            return Err(Error::Invalid("the beam must hold at least one hypothesis".into()));
        }
        let search = Search { beam: load.beam, length_penalty: load.length_penalty };
        let mut warnings = Vec::new();
        let mut open = |folder: &Path| {
            let engine = |layout: &_| {
                let (engine, warning) = device::open(load.device, layout)?;
                warnings.extend(warning.map(|text| format!("{}: {text}", folder.display())));
                Ok(engine)
            };
            Translator::load(folder, engine, search)
        };
        let forward = open(load.model.as_ref())?;
        let reverse = load.reverse_model.as_ref().map(|it| open(it.as_ref())).transpose()?;
        if let Some(reverse) = &reverse {
            (reverse.languages().require_one_of(&[forward.languages().reversed()]))
                .map_err(|problem| Error::Invalid(format!("--reverse-model: {problem}")))?;
        }
        let own = forward.languages();
        let opposite = reverse.as_ref().map(|_| own.reversed());
        let directions = [own.clone()].into_iter().chain(opposite).collect();
        let supplied_turns = reverse.as_ref().and(forward.context()).map_or(0, |it| it.turns);
        Ok((Self { forward, reverse }, Loaded { warnings, directions, supplied_turns }))
    }

    /// Scores references with the forward model, as [`Translator::score_references`] does.
    pub fn score_references(&mut self, dialogue: Dialogue) -> Result<Vec<ReferenceScore>> {
        self.forward.score_references(dialogue)
    }

    /// Gives an answer for each request, which does not depend on the others. A bad request is
    /// refused by itself, so the outer error is a fault of the device or of a model.
    pub fn translate(&mut self, requests: Vec<Translate>) -> Result<Vec<Answer>> {
        let mut answers = vec![Ok(Vec::new()); requests.len()];
        let (mut forward, mut backward) = (Vec::new(), Vec::new());
        for (place, mut request) in requests.into_iter().enumerate() {
            match self.select(&mut request) {
                Ok((turns, true)) => forward.push(Accepted { place, request, turns }),
                Ok((turns, false)) => backward.push(Accepted { place, request, turns }),
                Err(problem) => answers[place] = Err(Refusal::BadInput(problem)),
            }
        }
        let mut found = translate(forward, &mut self.forward, self.reverse.as_mut())?;
        if let Some(reverse) = &mut self.reverse {
            found.extend(translate(backward, reverse, Some(&mut self.forward))?);
        }
        found.into_iter().for_each(|(place, answer)| answers[place] = answer);
        Ok(answers)
    }

    /// The turns that a request asks for, and whether they are the forward model's to translate.
    fn select(&self, request: &mut Translate) -> Result<(Vec<usize>, bool), String> {
        let (dialogue, languages) = (&mut request.dialogue, self.forward.languages());
        dialogue.match_languages(languages)?;
        if request.turns == Turns::InSource {
            return Ok((dialogue.spoken_turns(&languages.source).collect(), true));
        }
        let last = dialogue.turns.len().checked_sub(1).ok_or("the dialogue has no turns")?;
        let language = &dialogue.turns[last].language;
        let is_forward = *language == languages.source;
        if !is_forward && self.reverse.is_none() {
            return Err(format!("only a --reverse-model can translate {language}"));
        }
        Ok((vec![last], is_forward))
    }
}

/// Has `opposite` translate the other party's turns that `translator` will read, and then answers
/// each request, under its place.
fn translate(
    mut accepted: Vec<Accepted>,
    translator: &mut Translator,
    opposite: Option<&mut Translator>,
) -> Result<Vec<(usize, Answer)>> {
    if let Some(opposite) = opposite {
        let selections: Vec<_> = (accepted.iter())
            .map(|Accepted { request, turns, .. }| Selection {
                dialogue: &request.dialogue,
                turns: gaps(&request.dialogue, turns, translator.context(), translator.languages()),
                hides_translations: request.has_references,
            })
            .collect();
        let supplied = opposite.translate(&selections)?;
        for (one, translations) in accepted.iter_mut().zip(&supplied) {
            add_translations(&mut one.request.dialogue, translations);
        }
    }
    let selections: Vec<_> = (accepted.iter())
        .map(|Accepted { request, turns, .. }| Selection {
            dialogue: &request.dialogue,
            turns: turns.clone(),
            hides_translations: false,
        })
        .collect();
    let found = translator.translate(&selections)?;
    Ok(accepted.iter().zip(found).map(|(one, found)| (one.place, Ok(found))).collect())
}
