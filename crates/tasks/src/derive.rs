//! The tasks that give dialogues their missing language.

use std::path::Path;

use mmt_corpus::Corpus;
use mmt_dialogue::Dialogue;
use mmt_model::Config;
use mmt_spec::{Languages, Outcome, ReverseTask, Role, SplitTask, TranslateTask, files};
use mmt_train::inputs::{input, model_dir};
use mmt_train::{Error, Event, Inputs, Rank, Result};
use mmt_translate::{Search, Translation, Translator, awaits_translation, hide_translations};

use crate::dialogues::{self, Writer};

/// Turns that are translated together, and between two reports of progress.
const BATCH_TURNS: usize = 512;

/// Cuts a corpus into consecutive chunks, each with about as many turns to translate.
pub(crate) fn split(task: &SplitTask, inputs: &Inputs, output: &Path) -> Result<Outcome> {
    let languages = match &task.languages {
        Some(languages) => languages.clone(),
        None => Config::read(&model_dir(inputs, Role::Model)?)?.languages,
    };
    let corpus = Corpus::open(input(inputs, Role::Corpus(task.corpus.clone()))?)?;
    let work = |dialogue: &Dialogue| untranslated(dialogue, &languages);
    let total: usize = corpus.dialogues().map(|dialogue| work(&dialogue)).sum();
    if total == 0 {
        let opposite = languages.reversed();
        let is_opposite = corpus.dialogues().any(|it| untranslated(&it, &opposite) > 0);
        let cause = match is_opposite {
            true => format!("needs a model of {opposite}, not of {languages}"),
            false => "has both languages already".into(),
        };
        return Err(Error::Invalid(format!("corpus {} {cause}", task.corpus)));
    }

    let (mut rest, mut done) = (corpus.dialogues().peekable(), 0);
    for chunk in 0..task.chunks {
        let end = total * (chunk + 1) / task.chunks;
        let own = std::iter::from_fn(|| {
            let dialogue = rest.next_if(|next| done + work(next) <= end)?;
            done += work(&dialogue);
            // Without an id, a `slice` of the derived corpus goes by what the dialogue says.
            Some(Dialogue { id: String::new(), ..dialogue })
        });
        Writer::create(output.join(files::chunk(chunk)))?.write(own)?;
    }
    Ok(Outcome::default())
}

/// Translates one chunk of a derived corpus.
pub(crate) fn translate(task: &TranslateTask, rank: Rank) -> Result<Outcome> {
    let Rank { inputs, output, open, report, .. } = rank;
    let model = model_dir(inputs, Role::Model)?;
    let search = Search { beam: task.beam, length_penalty: task.length_penalty };
    let mut translator = Translator::load(&model, open, search)?;
    let chunk = input(inputs, Role::Chunks)?.join(files::chunk(task.chunk));
    rewrite(|| dialogues::read(&chunk), output, report, |batch| translator.complete(batch))
}

/// Translates the other party's turns of a test set, to serve as its context.
pub(crate) fn reverse(task: &ReverseTask, rank: Rank) -> Result<Outcome> {
    let Rank { inputs, output, open, report, .. } = rank;
    let model = model_dir(inputs, Role::Model)?;
    let search = Search { beam: task.beam, length_penalty: task.length_penalty };
    let mut translator = Translator::load(&model, open, search)?;
    let corpus = Corpus::open(input(inputs, Role::HeldOut(task.corpus.clone()))?)?;
    if translator.is_two_way() {
        translator.face(&corpus.languages().reversed())?;
    }
    let dialogues = || Ok(corpus.dialogues().map(Ok));
    rewrite(dialogues, output, report, |batch| {
        batch.iter_mut().for_each(hide_translations);
        translator.supply_context(batch)
    })
}

/// Writes the dialogues to `output`, once `fill` has added its translations to each batch.
fn rewrite<I: Iterator<Item = Result<Dialogue>>>(
    dialogues: impl Fn() -> Result<I>,
    output: &Path,
    report: &dyn Fn(Event),
    mut fill: impl FnMut(&mut [Dialogue]) -> mmt_translate::Result<Vec<Translation>>,
) -> Result<Outcome> {
    let total = dialogues()?.map(|it| Ok(it?.turns.len() as u64)).sum::<Result<_>>()?;
    let mut writer = Writer::create(output.join(files::DIALOGUES))?;
    let (mut rest, mut done, mut filled, mut cut_off) = (dialogues()?, 0, 0, 0);
    loop {
        report(Event::Progress { done, total });
        let (mut batch, mut turns) = (Vec::new(), 0);
        while turns < BATCH_TURNS
            && let Some(dialogue) = rest.next().transpose()?
        {
            turns += dialogue.turns.len();
            batch.push(dialogue);
        }
        if batch.is_empty() {
            report(Event::Log(format!("translated {filled} of {total} turns")));
            if cut_off > 0 {
                report(Event::Log(format!(
                    "warning: {cut_off} translations were cut off, because the model did not end them"
                )));
            }
            return Ok(Outcome::default());
        }
        let translations = fill(&mut batch)?;
        filled += translations.len();
        cut_off += translations.iter().filter(|translation| translation.is_cut_off).count();
        writer.write(batch)?;
        done += turns as u64;
    }
}

fn untranslated(dialogue: &Dialogue, languages: &Languages) -> usize {
    dialogue.turns.iter().filter(|turn| awaits_translation(turn, languages)).count()
}
