//! The task that translates and scores test data.

mod scores;
mod test;

use mmt_corpus::{Seen, SpokenTurn};
use mmt_evaluation::turn_table;
use mmt_metrics::Settings;
use mmt_spec::{Evaluate, EvaluateTask, Outcome, Role, Scores, Unscored, files};
use mmt_train::inputs::{model_dir, open_corpora};
use mmt_train::{Event, Rank, Result, disk};
use mmt_translate::{Search, Translation, Translator, Warnings};

use self::scores::Translated;
use self::test::{Test, gold_origin, is_blind};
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
    let work = |(test, turns): (&Test, &Vec<SpokenTurn>)| {
        turns.len() as u64 * (1 + u64::from(test.has_second_pass(turns)))
    };
    let total = tests.iter().zip(&turns_of_each).map(work).sum();

    for folder in files::EVALUATION_DIRS {
        disk::create_dir(&output.join(folder))?;
    }
    let (mut outcome, mut done) = (Outcome::default(), 0);
    for (test, turns) in tests.iter().zip(&turns_of_each) {
        let name = test.gold.name();
        translator.face(&test.languages)?;
        let progress = |before: u64| {
            move |count: usize| report(Event::Progress { done: before + count as u64, total })
        };
        let translations = match &test.deployed {
            None => with_gold_context(&mut translator, turns, &progress(done))?,
            Some(deployed) => {
                let wanted: Vec<_> = turns.iter().map(|turn| turn.index).collect();
                translator.translate_chats(&deployed.dialogues, &wanted, &progress(done))?
            }
        };
        done += turns.len() as u64;
        let mut warnings = Warnings::default();
        translations.iter().for_each(|translation| warnings.count(translation));
        for warning in warnings.lines() {
            report(Event::Log(format!("warning: {name}: {warning}")));
        }

        let translated = Translated::new(&test.gold, turns, &translations)?;
        disk::write(&output.join(files::translations(name)), translated.lines.join("\n") + "\n")?;
        disk::write(&output.join(files::turns(name)), turn_table::to_csv(&translated.rows))?;
        Writer::create(output.join(files::references(name)))?.write(test.gold.dialogues())?;

        let origin = test.deployed.as_ref().map_or_else(|| gold_origin(turns), |it| it.origin);
        let context = window.map(|_| origin);
        if is_blind(turns) {
            report(Event::Log(format!("{name} has no references: translated, and not scored")));
            outcome.unscored.insert(name.into(), Unscored { turns: turns.len() as u64, context });
            continue;
        }
        let (is_seen, how) = (Seen::of_turns(&test.gold, inputs)?, metrics(settings, test));
        let mut scores = Scores { context, ..translated.scores(&test.languages, &how, is_seen)? };
        if test.has_second_pass(turns) {
            let translations = with_gold_context(&mut translator, turns, &progress(done))?;
            done += turns.len() as u64;
            let gold = Translated::new(&test.gold, turns, &translations)?;
            let gold = gold.scores(&test.languages, &how, None)?;
            let (context, samples) = (Some(gold_origin(turns)), Vec::new());
            scores.gold_context = Some(Box::new(Scores { context, samples, ..gold }));
        }
        outcome.scores.insert(name.into(), scores);
    }
    report(Event::Progress { done, total });
    let json = serde_json::to_string_pretty(&outcome.scores).expect("scores are plain data");
    disk::write(&output.join(files::SCORES), json + "\n")?;
    Ok(outcome)
}

fn with_gold_context(
    translator: &mut Translator,
    turns: &[SpokenTurn],
    progress: &dyn Fn(usize),
) -> Result<Vec<Translation>> {
    let mut translations = Vec::new();
    for part in turns.chunks(PROGRESS_TURNS) {
        progress(translations.len());
        translations.extend(translator.translate_turns(part)?);
    }
    Ok(translations)
}

/// A job's `bleu_tokenizer` is chosen for its target language, so the reversed test has its own.
fn metrics(settings: &Evaluate, test: &Test) -> Settings {
    let bleu_tokenizer = settings.bleu_tokenizer.filter(|_| !test.is_reversed());
    Settings::for_evaluation(
        &Evaluate { bleu_tokenizer, ..settings.clone() },
        &test.languages.target,
    )
}
