//! Translates and scores test data.

use mmt_corpus::SpokenTurn;
use mmt_metrics::Settings;
use mmt_spec::{ContextOrigin, EvaluateTask, Evaluation, Outcome, Role, Sample, Scores, files};

use crate::rank::{input, open_corpora};
use crate::{Event, Rank, Result, Translator, stored};

/// Turns between two reports of progress.
const PROGRESS_TURNS: usize = 512;
/// Translations of each corpus that its scores show.
const SAMPLES: usize = 3;

pub(crate) fn evaluate(task: &EvaluateTask, rank: Rank) -> Result<Outcome> {
    let Rank { inputs, output, open, report, .. } = rank;
    let settings = &task.settings;
    let model = input(inputs, Role::Model)?.join(files::MODEL_DIR);
    let mut translator = Translator::load(&model, open, settings.beam, settings.length_penalty)?;
    let context_turns = translator.context_turns();
    let corpora = open_corpora(inputs, &settings.data)?;
    let turns_of_each: Vec<_> =
        corpora.iter().map(|corpus| corpus.scored(context_turns)).collect::<Result<_, _>>()?;
    let total = turns_of_each.iter().map(|turns| turns.len() as u64).sum();

    stored::create_dir(&output.join(files::TRANSLATIONS_DIR))?;
    let (mut evaluation, mut done) = (Evaluation::new(), 0);
    for (name, turns) in settings.data.iter().zip(&turns_of_each) {
        for warning in Translator::warnings(turns) {
            report(Event::Log(format!("warning: {name}: {warning}")));
        }
        let mut translations = Vec::new();
        for part in turns.chunks(PROGRESS_TURNS) {
            report(Event::Progress { done, total });
            translations.extend(translator.translate(part)?);
            done += part.len() as u64;
        }
        stored::write(&output.join(files::translations(name)), translations.join("\n") + "\n")?;

        let references: Vec<_> = turns.iter().filter_map(|turn| turn.reference).collect();
        let how = Settings::for_evaluation(settings, &task.languages.target);
        let scores = Scores {
            context: (context_turns > 0).then_some(ContextOrigin::Gold),
            samples: samples(turns, &translations),
            ..mmt_metrics::score(&translations, &[references], &how)?
        };
        evaluation.insert(name.clone(), scores);
    }
    report(Event::Progress { done, total });
    let json = serde_json::to_string_pretty(&evaluation).expect("scores are plain data");
    stored::write(&output.join(files::SCORES), json + "\n")?;
    Ok(Outcome { scores: evaluation, ..Outcome::default() })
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
