//! The task that translates and scores test data.

mod scores;
mod test;

use mmt_corpus::Seen;
use mmt_evaluation::turn_table;
use mmt_metrics::Settings;
use mmt_spec::{Evaluate, EvaluateTask, Outcome, Role, Scores, Unscored, files};
use mmt_train::inputs::{model_dir, open_corpora};
use mmt_train::{Event, Rank, Result, disk};
use mmt_translate::{Search, Translator, Warnings};

use self::scores::Translated;
use self::test::Test;
use crate::dialogues::Writer;

/// Turns between two reports of progress.
const PROGRESS_TURNS: usize = 512;

pub(crate) fn evaluate(task: &EvaluateTask, rank: Rank) -> Result<Outcome> {
    let Rank { inputs, output, open, report, .. } = rank;
    let settings = &task.settings;
    let search = Search { beam: settings.beam, length_penalty: settings.length_penalty };
    let mut translator = Translator::load(&model_dir(inputs, Role::Model)?, open, search)?;
    translator.set_protect(settings.protect);
    let window = translator.context();

    let mut tests = Vec::new();
    for corpus in open_corpora(inputs, Role::HeldOut, &settings.data, translator.tokenizer())? {
        let test = Test::new(corpus, inputs, &mut translator)?;
        match test.is_reversed() && test.gold.spoken(window).is_empty() {
            true => report(Event::Log(format!("{} has no turns to translate", test.gold.name()))),
            false => tests.push(test),
        }
    }
    let turns_of_each: Vec<_> =
        tests.iter().map(|test| test.turns(window)).collect::<Result<_>>()?;
    let total = turns_of_each.iter().map(|turns| turns.len() as u64).sum();

    for folder in files::EVALUATION_DIRS {
        disk::create_dir(&output.join(folder))?;
    }
    let (mut outcome, mut done) = (Outcome::default(), 0);
    for (test, turns) in tests.iter().zip(&turns_of_each) {
        let name = test.gold.name();
        translator.face(&test.languages)?;
        let (mut translations, mut warnings) = (Vec::new(), Warnings::default());
        for part in turns.chunks(PROGRESS_TURNS) {
            report(Event::Progress { done, total });
            translations.extend(translator.translate_turns(part)?);
            done += part.len() as u64;
        }
        translations.iter().for_each(|translation| warnings.count(translation));
        for warning in warnings.lines() {
            report(Event::Log(format!("warning: {name}: {warning}")));
        }

        let translated = Translated::new(&test.gold, turns, &translations)?;
        disk::write(&output.join(files::translations(name)), translated.lines.join("\n") + "\n")?;
        disk::write(&output.join(files::turns(name)), turn_table::to_csv(&translated.rows))?;
        Writer::create(output.join(files::references(name)))?.write(test.gold.dialogues())?;

        let context = window.map(|_| test.origin(turns));
        if turns.iter().all(|turn| turn.reference.is_none()) {
            report(Event::Log(format!("{name} has no references: translated, and not scored")));
            outcome.unscored.insert(name.into(), Unscored { turns: turns.len() as u64, context });
            continue;
        }
        let is_seen = Seen::of_turns(&test.gold, inputs)?;
        let scores = translated.scores(&test.languages, &metrics(settings, test), is_seen)?;
        outcome.scores.insert(name.into(), Scores { context, ..scores });
    }
    report(Event::Progress { done, total });
    let json = serde_json::to_string_pretty(&outcome.scores).expect("scores are plain data");
    disk::write(&output.join(files::SCORES), json + "\n")?;
    Ok(outcome)
}

/// A job's `bleu_tokenizer` is chosen for its target language, so the reversed test has its own.
fn metrics(settings: &Evaluate, test: &Test) -> Settings {
    let bleu_tokenizer = settings.bleu_tokenizer.filter(|_| !test.is_reversed());
    Settings::for_evaluation(
        &Evaluate { bleu_tokenizer, ..settings.clone() },
        &test.languages.target,
    )
}
