//! Translates in either direction of a chat, with each direction supplying the other's context.

use std::ffi::OsString;
use std::path::Path;
use std::rc::Rc;

use mmt_dialogue::Dialogue;
use mmt_model::{Search, StepSize};
use mmt_protect::Protector;
use mmt_spec::{Formality, Languages};
use mmt_translate_protocol::{
    Load, Loaded, MAX_ALTERNATIVES, MAX_BEAM, ReferenceScore, Refusal, Translate, Translation,
    Turns,
};

use crate::context::{Selection, gaps, hide_translations};
use crate::decoder::Options;
use crate::device::Backend;
use crate::error::{Error, Result};
use crate::translator::{Translator, add_translations};

const NEEDS_PROTECTION: &str = "a glossary or a pattern has no effect with --no-protect";

/// A model or an ensemble, and perhaps a model of the opposite direction.
pub struct ChatTranslator {
    forward: Translator,
    reverse: Option<Translator>,
    /// The forward direction, and then the opposite one if it can be translated.
    directions: Vec<Languages>,
    /// There is one for each direction, or none without protection.
    protectors: Rc<[Protector]>,
    /// For each direction, whether its model can be told the formality.
    heeds_formality: Vec<bool>,
    /// It holds for the requests that name none.
    formality: Option<Formality>,
    is_on_gpu: bool,
}

/// What becomes of one request.
type Answer = Result<Vec<Translation>, Refusal>;

/// A request that can be translated.
struct Accepted {
    /// Its index among the requests.
    place: usize,
    request: Translate,
    /// An index into the translator's directions.
    direction: usize,
    turns: Vec<usize>,
    /// These have the request's glossary too.
    protectors: Rc<[Protector]>,
}

impl ChatTranslator {
    pub fn load(load: &Load) -> Result<(Self, Loaded)> {
        check(load).map_err(Error::Invalid)?;
        let backend = Backend::choose(load.device, load.precision).map_err(Error::Invalid)?;
        let search = Search { beam: load.beam, length_penalty: load.length_penalty };
        let mut warnings = Vec::new();
        let mut open = |first: &OsString, others: &[OsString]| -> Result<_> {
            let mut engine = |folder: &Path, layout: &_| {
                let (engine, warning) = backend.open(layout)?;
                warnings.extend(warning.map(|text| format!("{}: {text}", folder.display())));
                Ok(engine)
            };
            let first = Path::new(first);
            let mut translator = Translator::load(first, |layout| engine(first, layout), search)?;
            for folder in others.iter().map(Path::new) {
                translator.add_model(folder, |layout| engine(folder, layout))?;
            }
            translator.set_mbr(load.mbr);
            Ok(translator.sharing(0, backend.step()))
        };
        let forward = open(&load.model, &load.ensemble)?;
        let mut reverse = load.reverse_model.as_ref().map(|it| open(it, &[])).transpose()?;

        let (own, opposite) = (forward.languages().clone(), forward.languages().reversed());
        if let Some(reverse) = &mut reverse {
            (reverse.face(&opposite))
                .map_err(|problem| Error::Invalid(format!("--reverse-model: {problem}")))?;
        }
        if !load.glossary.is_empty() {
            load.glossary.check(&own)?;
        }
        let is_two_way = reverse.is_some() || forward.is_two_way();
        let directions: Vec<_> = [own].into_iter().chain(is_two_way.then_some(opposite)).collect();
        let most_turns = |reads: fn(&Translator) -> bool| {
            let readers = reverse.iter().chain([&forward]).filter(|translator| reads(translator));
            readers.filter_map(|translator| Some(translator.context()?.turns)).max().unwrap_or(0)
        };
        let loaded = Loaded {
            warnings,
            directions: directions.clone(),
            supplied_turns: if is_two_way { most_turns(Translator::reads_translations) } else { 0 },
            own_turns: most_turns(Translator::reads_targets),
        };
        let protector =
            |it| Protector::new(it).with_glossary(&load.glossary).with_patterns(&load.patterns);
        let protectors = directions.iter().filter(|_| load.protect).map(protector).collect();
        let is_on_gpu = matches!(backend, Backend::Gpu(_));
        let (heeds_formality, formality) = (Vec::new(), load.formality);
        let mut chat = Self {
            forward,
            reverse,
            directions,
            protectors,
            heeds_formality,
            formality,
            is_on_gpu,
        };
        for direction in 0..chat.directions.len() {
            let heeds = chat.translator(direction)?.heeds_formality();
            chat.heeds_formality.push(heeds);
        }
        if formality.is_some() {
            let mut directions = 0..chat.directions.len();
            directions.try_for_each(|it| chat.check_formality(it)).map_err(Error::Invalid)?;
        }
        Ok((chat, loaded))
    }

    /// Gives `count` translators that share these weights. Each may work while another is in the
    /// middle of [`ChatTranslator::translate_while`], and they take small steps, to allow that often.
    pub fn into_interleaved(self, count: usize) -> Vec<Self> {
        // A GPU takes about as long for a small step as for a large one.
        let step = if self.is_on_gpu { StepSize::LARGE } else { StepSize::SMALL };
        let sharing = |slot| Self {
            forward: self.forward.sharing(slot, step),
            reverse: self.reverse.as_ref().map(|reverse| reverse.sharing(slot, step)),
            directions: self.directions.clone(),
            protectors: self.protectors.clone(),
            heeds_formality: self.heeds_formality.clone(),
            formality: self.formality,
            is_on_gpu: self.is_on_gpu,
        };
        (0..count).map(sharing).collect()
    }

    /// Scores references in the forward direction, as [`Translator::score_references`] does.
    pub fn score_references(&mut self, dialogue: Dialogue) -> Result<Vec<ReferenceScore>> {
        self.translator(0)?.score_references(dialogue)
    }

    /// Gives an answer for each request, which does not depend on the others. A bad request is
    /// refused by itself, so the outer error is a fault of the device or of a model.
    pub fn translate(&mut self, requests: Vec<Translate>) -> Result<Vec<Answer>> {
        self.translate_while(requests, &|_| true)
    }

    /// As [`ChatTranslator::translate`]. Before each step of its search, it asks whether a request,
    /// given by its index, is still wanted. After a no, the answer must stay no.
    pub fn translate_while(
        &mut self,
        requests: Vec<Translate>,
        is_wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Answer>> {
        let mut answers = vec![Err(Refusal::Cancelled); requests.len()];
        let mut by_direction = [Vec::new(), Vec::new()];
        for (place, request) in requests.into_iter().enumerate().filter(|it| is_wanted(it.0)) {
            match self.accept(place, request) {
                Ok(accepted) => by_direction[accepted.direction].push(accepted),
                Err(problem) => answers[place] = Err(Refusal::BadInput(problem)),
            }
        }
        for mut accepted in by_direction.into_iter().filter(|it| !it.is_empty()) {
            let found = self.translate_one_way(&mut accepted, is_wanted)?;
            for (one, translations) in accepted.iter().zip(found).filter(|it| is_wanted(it.0.place))
            {
                answers[one.place] = Ok(translations);
            }
        }
        Ok(answers)
    }

    fn accept(&self, place: usize, mut request: Translate) -> Result<Accepted, String> {
        if request.alternatives > MAX_ALTERNATIVES {
            return Err(format!("at most {MAX_ALTERNATIVES} alternatives can be given"));
        }
        let (dialogue, Languages { source, target }) = (&mut request.dialogue, &self.directions[0]);
        dialogue.match_languages(&self.directions[0])?;
        let is_opposite = |turn: usize| dialogue.turns[turn].language == *target;
        let (turns, direction) = match request.turns {
            Turns::InSource => (dialogue.spoken_turns(source).collect(), 0),
            Turns::InTarget => {
                ((0..dialogue.turns.len()).filter(|&it| is_opposite(it)).collect(), 1)
            }
            Turns::Last => {
                let last =
                    dialogue.turns.len().checked_sub(1).ok_or("the dialogue has no turns")?;
                (vec![last], usize::from(is_opposite(last)))
            }
        };
        let Some(languages) = self.directions.get(direction) else {
            return Err(format!("only a --reverse-model can translate {target}"));
        };
        if request.formality.is_some() {
            self.check_formality(direction)?;
        }
        request.formality = request.formality.or(self.formality);
        let protectors = if request.glossary.is_empty() {
            self.protectors.clone()
        } else if self.protectors.is_empty() {
            return Err(NEEDS_PROTECTION.into());
        } else {
            request.glossary.check(languages).map_err(|problem| problem.to_string())?;
            self.protectors.iter().map(|it| it.clone().with_glossary(&request.glossary)).collect()
        };
        Ok(Accepted { place, request, direction, turns, protectors })
    }

    /// Refuses a formality that would have no effect. A chat's formality may come with a turn that
    /// goes the other way, into a language without one.
    fn check_formality(&self, direction: usize) -> Result<(), String> {
        let is_marked = |languages: &Languages| Formality::is_marked_in(&languages.target);
        let languages = &self.directions[direction];
        if is_marked(languages) && !self.heeds_formality[direction] {
            Err(format!(
                "the model of {languages} cannot be told the formality; train one with \
                 `context: {{encoder: concat}}`"
            ))
        } else if !self.directions.iter().any(is_marked) {
            let target = &languages.target;
            Err(format!(
                "the formality can be set only for translations into German, and not {target}"
            ))
        } else {
            Ok(())
        }
    }

    /// The translator that faces one of the directions.
    fn translator(&mut self, direction: usize) -> Result<&mut Translator> {
        let reverse = self.reverse.as_mut().filter(|_| direction == 1);
        let translator = reverse.unwrap_or(&mut self.forward);
        translator.face(&self.directions[direction])?;
        Ok(translator)
    }

    /// Answers requests of one direction, once the other party's turns that it will read have been
    /// translated in the opposite one.
    fn translate_one_way(
        &mut self,
        accepted: &mut [Accepted],
        is_wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Vec<Translation>>> {
        let (direction, opposite) = (accepted[0].direction, 1 - accepted[0].direction);
        let wanted: Vec<_> =
            accepted.iter().map(|&Accepted { place, .. }| move || is_wanted(place)).collect();
        if self.translator(direction)?.reads_targets() {
            let tests = accepted.iter_mut().filter(|one| one.request.has_references);
            tests.for_each(|one| hide_translations(&mut one.request.dialogue));
        }
        if opposite < self.directions.len() {
            let context = self.translator(direction)?.context();
            let selections: Vec<_> = (accepted.iter().zip(&wanted))
                .map(|(Accepted { request, turns, protectors, .. }, is_wanted)| Selection {
                    dialogue: &request.dialogue,
                    turns: gaps(&request.dialogue, turns, context, &self.directions[direction]),
                    hides_translations: request.has_references,
                    options: Options {
                        protector: protectors.get(opposite),
                        formality: request.formality,
                        is_wanted,
                        ..Options::default()
                    },
                })
                .collect();
            let supplied = self.translator(opposite)?.translate(&selections)?;
            for (one, translations) in accepted.iter_mut().zip(&supplied) {
                add_translations(&mut one.request.dialogue, translations);
            }
        }
        let selections: Vec<_> = (accepted.iter().zip(&wanted))
            .map(|(Accepted { request, turns, protectors, .. }, is_wanted)| Selection {
                dialogue: &request.dialogue,
                turns: turns.clone(),
                hides_translations: false,
                options: Options {
                    protector: protectors.get(direction),
                    formality: request.formality,
                    formality_so_far: None,
                    alternatives: request.alternatives,
                    shows_context: request.shows_context,
                    is_wanted,
                },
            })
            .collect();
        self.translator(direction)?.translate(&selections)
    }
}

fn check(load: &Load) -> Result<(), String> {
    if !(1..=MAX_BEAM).contains(&load.beam) {
        return Err(format!("the beam must hold 1 to {MAX_BEAM} hypotheses"));
    }
    if load.mbr > MAX_BEAM {
        return Err(format!("minimum Bayes risk chooses among at most {MAX_BEAM} candidates"));
    }
    let has_terms = !load.glossary.is_empty() || !load.patterns.is_empty();
    if has_terms && !load.protect { Err(NEEDS_PROTECTION.into()) } else { Ok(()) }
}
