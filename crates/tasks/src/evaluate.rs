//! The task that translates and scores test data.

use mmt_corpus::{Corpus, Seen, SpokenTurn};
use mmt_dialogue::Dialogue;
use mmt_metrics::Settings;
use mmt_spec::{
    ContextOrigin, EvaluateTask, Outcome, Role, Sample, Scores, Unscored, UnseenScores, files,
};
use mmt_train::inputs::{model_dir, open_corpora};
use mmt_train::{Error, Event, Inputs, Rank, Result, disk};
use mmt_translate::{Search, Translator, Warnings, awaits_translation};

use crate::dialogues::{self, Writer};

/// Turns between two reports of progress.
const PROGRESS_TURNS: usize = 512;
/// Translations of each corpus that its scores show.
const SAMPLES: usize = 3;

pub(crate) fn evaluate(task: &EvaluateTask, rank: Rank) -> Result<Outcome> {
    let Rank { inputs, output, open, report, .. } = rank;
    let settings = &task.settings;
    let search = Search { beam: settings.beam, length_penalty: settings.length_penalty };
    let mut translator = Translator::load(&model_dir(inputs, Role::Model)?, open, search)?;
    let corpora = open_corpora(inputs, Role::HeldOut, &settings.data, translator.tokenizer())?;
    let tests = corpora.into_iter().map(|corpus| Test::new(corpus, inputs, &translator));
    let tests: Vec<_> = tests.collect::<Result<_>>()?;
    let turns_of_each: Vec<_> =
        tests.iter().map(|test| test.turns(&translator)).collect::<Result<_>>()?;
    let total = turns_of_each.iter().map(|turns| turns.len() as u64).sum();

    disk::create_dir(&output.join(files::TRANSLATIONS_DIR))?;
    disk::create_dir(&output.join(files::REFERENCES_DIR))?;
    let (mut outcome, mut done) = (Outcome::default(), 0);
    for ((name, test), turns) in settings.data.iter().zip(&tests).zip(&turns_of_each) {
        let (mut translations, mut warnings) = (Vec::new(), Warnings::default());
        for part in turns.chunks(PROGRESS_TURNS) {
            report(Event::Progress { done, total });
            for translation in translator.translate_turns(part)? {
                warnings.count(&translation);
                translations.push(translation.text);
            }
            done += part.len() as u64;
        }
        for warning in warnings.lines() {
            report(Event::Log(format!("warning: {name}: {warning}")));
        }
        disk::write(&output.join(files::translations(name)), translations.join("\n") + "\n")?;
        Writer::create(output.join(files::references(name)))?.write(test.gold.dialogues())?;

        let context = translator.context().map(|_| test.origin(turns));
        let references: Vec<_> = turns.iter().filter_map(|turn| turn.reference).collect();
        if references.is_empty() {
            report(Event::Log(format!("{name} has no references: translated, and not scored")));
            outcome.unscored.insert(name.clone(), Unscored { turns: turns.len() as u64, context });
            continue;
        }
        let how = Settings::for_evaluation(settings, &task.languages.target);
        let scores = mmt_metrics::score(&translations, &[references], &how)?;
        let unseen = (Seen::of_turns(&test.gold, inputs)?)
            .map(|is_seen| unseen_scores(turns, &translations, &is_seen, &how))
            .transpose()?;
        let samples = samples(turns, &translations);
        outcome.scores.insert(name.clone(), Scores { context, unseen, samples, ..scores });
    }
    report(Event::Progress { done, total });
    let json = serde_json::to_string_pretty(&outcome.scores).expect("scores are plain data");
    disk::write(&output.join(files::SCORES), json + "\n")?;
    Ok(outcome)
}

/// `is_seen` has an entry for each turn of the corpus, in either language.
fn unseen_scores(
    turns: &[SpokenTurn],
    translations: &[String],
    is_seen: &[bool],
    how: &Settings,
) -> Result<UnseenScores> {
    let (translations, references): (Vec<_>, Vec<_>) = (turns.iter().zip(translations))
        .filter(|(turn, _)| !is_seen[turn.index])
        .filter_map(|(turn, translation)| Some((translation, turn.reference?)))
        .unzip();
    let scores = (!translations.is_empty())
        .then(|| mmt_metrics::score(&translations, &[references], how))
        .transpose()?;
    Ok(UnseenScores {
        turns: translations.len() as u64,
        out_of: turns.len() as u64,
        bleu: scores.as_ref().map(|scores| scores.bleu),
        chrf: scores.as_ref().map(|scores| scores.chrf),
        ter: scores.as_ref().map(|scores| scores.ter),
    })
}

/// A corpus to translate.
struct Test {
    /// The corpus as its files have it, which alone decides what is translated and scored.
    gold: Corpus,
    /// The same turns, with the context that a reverse model supplied.
    supplied: Option<Corpus>,
    /// Where the translations of the other party's turns came from.
    origin: ContextOrigin,
}

impl Test {
    fn new(gold: Corpus, inputs: &Inputs, translator: &Translator) -> Result<Self> {
        let as_it_is = |gold| Ok(Self { gold, supplied: None, origin: ContextOrigin::Gold });
        let folder = inputs.get(&Role::Context(gold.name().into()));
        let Some(folder) = folder.filter(|_| translator.reads_translations()) else {
            return as_it_is(gold);
        };
        let own: Vec<_> = gold.dialogues().collect();
        let opposite = translator.languages().reversed();
        let theirs: Vec<_> = (own.iter().filter(|dialogue| !dialogue.is_pair()))
            .flat_map(|dialogue| &dialogue.turns)
            .filter(|turn| opposite.find(&turn.language) == Some(&opposite.source))
            .collect();
        if !theirs.iter().any(|turn| awaits_translation(turn, &opposite)) {
            return as_it_is(gold);
        }
        let origin = match theirs.iter().any(|turn| turn.translation.is_some()) {
            true => ContextOrigin::Mixed,
            false => ContextOrigin::ReverseModel,
        };

        let path = folder.join(files::DIALOGUES);
        let supplied: Vec<_> = dialogues::read(&path)?.collect::<Result<_>>()?;
        let outline = |dialogue: &Dialogue| (dialogue.id.clone(), dialogue.turns.len());
        if !supplied.iter().map(outline).eq(own.iter().map(outline)) {
            let problem = format!("these are not the dialogues of corpus {}", gold.name());
            return Err(Error::in_file(&path, problem));
        }
        Ok(Self { supplied: Some(translator.encode(gold.name(), supplied)?), gold, origin })
    }

    /// The turns to translate. Either all of them have a reference, or none.
    fn turns(&self, translator: &Translator) -> Result<Vec<SpokenTurn<'_>>> {
        let window = translator.context();
        let turns = self.gold.spoken(window);
        let is_blind = !turns.is_empty() && turns.iter().all(|turn| turn.reference.is_none());
        let turns = if is_blind { turns } else { self.gold.scored(window)? };
        Ok(match &self.supplied {
            None => turns,
            Some(supplied) => (turns.into_iter())
                .map(|turn| SpokenTurn {
                    reference: turn.reference,
                    ..supplied.spoken_turn(turn.index, window)
                })
                .collect(),
        })
    }

    fn origin(&self, turns: &[SpokenTurn]) -> ContextOrigin {
        let has_gaps = turns.iter().any(|turn| turn.missing_context);
        match self.origin {
            ContextOrigin::Gold if has_gaps => ContextOrigin::Incomplete,
            origin => origin,
        }
    }
}

/// Picks turns from all over the corpus, among those with the most context. How well they were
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
