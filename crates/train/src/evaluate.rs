//! Translates and scores test data.

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_dialogue::Dialogue;
use mmt_metrics::Settings;
use mmt_spec::{
    ContextOrigin, Evaluate, EvaluateTask, Outcome, Role, Sample, Scores, Unscored, ValidateTask,
    Validation, files,
};

use crate::dialogues::{self, Writer};
use crate::inputs::{model_dir, open_corpora};
use crate::translator::awaits_translation;
use crate::{Event, Inputs, Rank, Result, Translator, Warnings, stored};

/// Turns between two reports of progress.
const PROGRESS_TURNS: usize = 512;
/// Translations of each corpus that its scores show.
const SAMPLES: usize = 3;

pub(crate) fn evaluate(task: &EvaluateTask, rank: Rank) -> Result<Outcome> {
    let Rank { inputs, output, open, report, .. } = rank;
    let settings = &task.settings;
    let model = model_dir(inputs, Role::Model)?;
    let mut translator = Translator::load(&model, open, settings.beam, settings.length_penalty)?;
    let corpora = open_corpora(inputs, Role::HeldOut, &settings.data, translator.tokenizer())?;
    let tests = corpora.into_iter().map(|corpus| Test::new(corpus, inputs, &translator));
    let tests: Vec<_> = tests.collect::<Result<_>>()?;
    let turns_of_each: Vec<_> =
        tests.iter().map(|test| test.turns(&translator)).collect::<Result<_>>()?;
    let total = turns_of_each.iter().map(|turns| turns.len() as u64).sum();

    stored::create_dir(&output.join(files::TRANSLATIONS_DIR))?;
    stored::create_dir(&output.join(files::REFERENCES_DIR))?;
    let (mut outcome, mut done) = (Outcome::default(), 0);
    for ((name, test), turns) in settings.data.iter().zip(&tests).zip(&turns_of_each) {
        let mut warnings = Warnings::default();
        for warning in warnings.about(turns).into_iter().chain(warnings.summary()) {
            report(Event::Log(format!("warning: {name}: {warning}")));
        }
        let mut translations = Vec::new();
        for part in turns.chunks(PROGRESS_TURNS) {
            report(Event::Progress { done, total });
            translations.extend(translator.translate(part)?);
            done += part.len() as u64;
        }
        stored::write(&output.join(files::translations(name)), translations.join("\n") + "\n")?;
        Writer::create(output.join(files::references(name)))?.write(&test.gold)?;

        let context = translator.context().map(|_| test.origin(turns));
        let references: Vec<_> = turns.iter().filter_map(|turn| turn.reference).collect();
        if references.is_empty() {
            report(Event::Log(format!("{name} has no references: translated, and not scored")));
            outcome.unscored.insert(name.clone(), Unscored { turns: turns.len() as u64, context });
            continue;
        }
        let how = Settings::for_evaluation(settings, &task.languages.target);
        let scores = mmt_metrics::score(&translations, &[references], &how)?;
        let samples = samples(turns, &translations);
        outcome.scores.insert(name.clone(), Scores { context, samples, ..scores });
    }
    report(Event::Progress { done, total });
    let json = serde_json::to_string_pretty(&outcome.scores).expect("scores are plain data");
    stored::write(&output.join(files::SCORES), json + "\n")?;
    Ok(outcome)
}

/// Scores a point of a sweep.
pub(crate) fn validate(task: &ValidateTask, rank: Rank) -> Result<Outcome> {
    let Rank { inputs, output, open, .. } = rank;
    let mmt_spec::Ranking { ref data, metric, beam } = task.settings;
    let model = model_dir(inputs, Role::Model)?;
    let mut translator = Translator::load(&model, open, beam, Evaluate::default_length_penalty())?;
    let corpora = open_corpora(inputs, Role::HeldOut, data, translator.tokenizer())?;
    // JSON cannot hold the perplexity of a model so bad that it overflows.
    let value = translator.score(&corpora, metric)?.min(f64::MAX);
    let validation =
        Validation { step: 0, metric, value, loss: None, best: true, accuracies: <_>::default() };
    stored::write(&output.join(files::SCORES), stored::to_versioned_json(&validation))?;
    Ok(Outcome { validation: Some(validation), ..Outcome::default() })
}

/// A corpus to translate.
struct Test {
    /// As its files have it.
    gold: Vec<Dialogue>,
    /// With what a reverse model supplied.
    corpus: Corpus,
    /// Of the other party's turns.
    origin: ContextOrigin,
}

impl Test {
    fn new(corpus: Corpus, inputs: &Inputs, translator: &Translator) -> Result<Self> {
        let gold: Vec<_> = corpus.dialogues().collect();
        let other = &translator.languages().target;
        let theirs = || gold.iter().flat_map(|it| &it.turns).filter(|it| it.language == *other);
        let reads_them = translator.reads_translations();
        let supplied = (inputs.get(&Role::Context(corpus.name().into())))
            .filter(|_| reads_them && theirs().any(|turn| awaits_translation(turn, other)));
        let Some(path) = supplied.map(|folder| folder.join(files::DIALOGUES)) else {
            return Ok(Self { gold, corpus, origin: ContextOrigin::Gold });
        };
        let supplied: Vec<_> = dialogues::read(&path)?.collect::<Result<_>>()?;
        let origin = match theirs().any(|turn| turn.translation.is_some()) {
            true => ContextOrigin::Mixed,
            false => ContextOrigin::ReverseModel,
        };
        Ok(Self { corpus: translator.encode(corpus.name(), &supplied)?, gold, origin })
    }

    /// Either all of them have a reference, or none.
    fn turns(&self, translator: &Translator) -> Result<Vec<SpokenTurn<'_>>> {
        let turns = self.corpus.spoken(translator.context());
        let is_blind = !turns.is_empty() && turns.iter().all(|turn| turn.reference.is_none());
        Ok(if is_blind { turns } else { self.corpus.scored(translator.context())? })
    }

    fn origin(&self, turns: &[SpokenTurn]) -> ContextOrigin {
        let has_gaps = turns.iter().any(|turn| turn.missing_context);
        match self.origin {
            ContextOrigin::Gold if has_gaps => ContextOrigin::Incomplete,
            origin => origin,
        }
    }
}

/// Turns from all over the corpus, among those with the most context. How well they were
/// translated has no say.
fn samples(turns: &[SpokenTurn], translations: &[String]) -> Vec<Sample> {
    let most = turns.iter().map(|turn| turn.context.len()).max();
    let pairs = turns.iter().zip(translations);
    let candidates: Vec<_> = pairs.filter(|(turn, _)| Some(turn.context.len()) == most).collect();
    (candidates.iter().step_by(candidates.len().div_ceil(SAMPLES)))
        .map(|&(turn, translation)| Sample {
            context: turn.context.iter().map(|&text| text.to_owned()).collect(),
            source: turn.source.to_owned(),
            translation: translation.clone(),
            reference: turn.reference.unwrap_or_default().to_owned(),
        })
        .collect()
}
