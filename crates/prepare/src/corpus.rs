//! The task that cleans and encodes a corpus.
//!
//! One thread reads, while the others encode the batch before and store the one before that.

use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{fs, mem, panic, thread};

use mmt_corpus::encode::{Encoded, Encoder, by_dialogue};
use mmt_corpus::{Corpus, Size, Writer};
use mmt_dialogue::{Dialogue, Error, Meter, Overlaps, Progress, Reader, Result, Skipped};
use mmt_spec::{
    CorpusTask, DataReport, Format, Languages, Outcome, References, Role, Source, files,
};
use mmt_tokenizer::Tokenizer;

use crate::clean::{Cleaner, Rules};
use crate::fingerprint::{Fingerprint, reading_work};
use crate::flaws::{self, Flaw};
use crate::ids::Ids;
use crate::leaks::HeldOut;
use crate::task::{Done, Inputs, input, open_held_out};

/// About how much memory the dialogues of one batch take.
const BATCH_BYTES: usize = 4 << 20;
/// What a turn takes beside its text.
const TURN_BYTES: usize = 200;

/// Encodes a corpus into the shards that [`Corpus::open`] maps.
pub fn corpus(
    task: &CorpusTask,
    inputs: &Inputs,
    output: &Path,
    progress: Progress,
) -> Result<Done> {
    let tokenizer = Tokenizer::load(&input(inputs, Role::Vocabulary)?.join(files::TOKENIZER))?;
    let own: Vec<_> = task.sources.iter().filter(|one| !one.format.is_derived()).cloned().collect();
    let fingerprint =
        (!own.is_empty()).then(|| input(inputs, Role::Fingerprint(task.name.clone())));
    let fingerprint = fingerprint.transpose()?;
    let own_work = fingerprint.map_or(Ok(0), |folder| reading_work(folder, &own))?;
    let meter = Meter::start(own_work + derived_bytes(inputs)?, progress);

    let encoder = Encoder::new(&tokenizer, &task.languages);
    let mut store = Store {
        writer: Writer::create(output, &task.name, &task.languages, &tokenizer)?,
        cleaner: Cleaner::default(),
        ids: Ids::create(output)?,
    };
    if task.held_out {
        store.writer.keep_names();
    }
    let held_out = &HeldOut::new(&open_held_out(inputs, &task.decontaminate)?);
    let mut overlaps = Overlaps::find(&own, Some(&task.languages))?;
    let mut problems = Vec::new();
    for (index, source) in task.sources.iter().enumerate() {
        let excluded = HeldOut::new(&open_held_out(inputs, &source.exclude)?);
        let rules = (!task.held_out).then_some(Rules { clean: source.clean, excluded, held_out });
        let parts = parts(index, source, inputs)?;
        let mut none = Overlaps::default();
        let overlaps = if source.format.is_derived() { &mut none } else { &mut overlaps };
        let read = |batches| read(&parts, overlaps, task, &meter, batches);
        for skipped in
            pipeline(source, rules.as_ref(), read, &encoder, &task.languages, &mut store)?
        {
            let dropped = &mut store.cleaner.dropped;
            dropped.empty_side += skipped.empty_side;
            dropped.filtered += skipped.filtered;
            dropped.bad_rows += skipped.bad_rows;
            problems.extend(skipped.problems);
        }
    }
    // After reading, so that a change during it is caught too.
    fingerprint.map_or(Ok(()), |folder| Fingerprint::verify(folder, &own, progress))?;

    let mut done = store.finish(task)?;
    done.log.extend(problems.iter().map(|problem| format!("warning: left out {problem}")));
    if let Some(references) = task.references {
        check_references(&Corpus::open(output)?, references, &own, &task.languages)?;
    }
    if !tokenizer.normalizes() && task.sources.iter().any(|one| one.clean.normalize == Some(true)) {
        done.log.push("warning: `normalize: true` is ignored, since the vocabulary was made for text as it is typed".into());
    }
    Ok(done)
}

/// Refuses a held-out corpus that would fail to be scored once a model is trained.
fn check_references(
    corpus: &Corpus,
    references: References,
    sources: &[Source],
    languages: &Languages,
) -> Result<()> {
    let turns = corpus.spoken(0);
    let translated = turns.iter().filter(|turn| turn.reference.is_some()).count();
    if !turns.is_empty() && references.are_met(turns.len(), translated) {
        return Ok(());
    }
    // Only a reader knows the file and line.
    let mut overlaps = Overlaps::find(sources, Some(languages))?;
    for source in sources {
        let reader = Reader::new(source, Some(languages));
        Reader { keep_incomplete: true, require_references: true, ..reader }
            .scan_among(&mut overlaps, |_| Ok(()))?;
    }
    corpus.scored(0).map(drop)
}

/// What to read for the task's source number `index`: itself, or what other tasks derived for it.
fn parts(index: usize, source: &Source, inputs: &Inputs) -> Result<Vec<Source>> {
    if !source.format.is_derived() {
        return Ok(vec![source.clone()]);
    }
    let role = |part| Role::Derived { source: index, part };
    input(inputs, role(0))?;
    let folders = (0..).map_while(|part| inputs.get(&role(part)));
    let part = |folder: &Path| Source {
        path: Some(folder.join(files::DIALOGUES)),
        slice: source.slice,
        ..Source::new(Format::Jsonl)
    };
    Ok(folders.map(|folder| part(folder)).collect())
}

fn derived_bytes(inputs: &Inputs) -> Result<u64> {
    let derived = inputs.iter().filter(|(role, _)| matches!(role, Role::Derived { .. }));
    let paths = derived.map(|(_, folder)| folder.join(files::DIALOGUES));
    paths.map(|path| Ok(fs::metadata(&path).map_err(Error::io(&path))?.len())).sum()
}

type Batches = SyncSender<Vec<Dialogue>>;

/// Gives what it left out of each part.
fn read(
    parts: &[Source],
    overlaps: &mut Overlaps,
    task: &CorpusTask,
    meter: &Meter,
    batches: Batches,
) -> Result<Vec<Skipped>> {
    // If nobody listens, the listener's own error is the one that is reported.
    let send = |batch| batches.send(batch).map_err(Error::invalid);
    let (mut batch, mut batch_bytes, mut left_out) = (Vec::new(), 0, Vec::new());
    for part in parts {
        let reader = Reader {
            keep_incomplete: task.held_out,
            meter: Some(meter),
            ..Reader::new(part, Some(&task.languages))
        };
        let skipped = reader.scan_among(overlaps, |dialogue| {
            for turn in &dialogue.turns {
                let translation = turn.translation.as_ref().map_or(0, String::len);
                batch_bytes += TURN_BYTES + turn.text.len() + translation;
            }
            batch.push(dialogue);
            if batch_bytes >= BATCH_BYTES {
                batch_bytes = 0;
                send(mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        left_out.push(skipped);
    }
    send(batch)?;
    Ok(left_out)
}

/// Encodes and stores all that `read` sends, and gives its result.
fn pipeline(
    source: &Source,
    rules: Option<&Rules>,
    read: impl FnOnce(Batches) -> Result<Vec<Skipped>> + Send,
    encoder: &Encoder,
    languages: &Languages,
    store: &mut Store,
) -> Result<Vec<Skipped>> {
    let may_normalize = source.clean.normalize != Some(false);
    thread::scope(|scope| {
        let (sender, batches) = sync_channel(1);
        let reader = scope.spawn(|| read(sender));
        let mut before = (Vec::new(), Vec::new(), Vec::new());
        // The empty batch pushes the last one through.
        for batch in batches.into_iter().chain([Vec::new()]) {
            let (stored, (encoded, flaws)) = rayon::join(
                || store.add(before, source.format.is_derived(), rules),
                || {
                    let flaws = rules.map(|rules| flaws::find(&batch, &rules.clean, languages));
                    (encoder.encode(&batch, may_normalize), flaws.unwrap_or_default())
                },
            );
            before = (batch, stored.and(encoded)?, flaws);
        }
        reader.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

struct Store {
    writer: Writer,
    cleaner: Cleaner,
    ids: Ids,
}

impl Store {
    /// With no `rules`, nothing is dropped.
    fn add(
        &mut self,
        (dialogues, encoded, flaws): (Vec<Dialogue>, Vec<Encoded>, Vec<Option<Flaw>>),
        is_derived: bool,
        rules: Option<&Rules>,
    ) -> Result<()> {
        // A derived dialogue has a number, and none of the user's ids.
        if !is_derived {
            self.ids.add(&dialogues)?;
        }
        let mut flaws = &flaws[..];
        for (dialogue, turns) in by_dialogue(&dialogues, &encoded) {
            let flaws = flaws.split_off(..turns.len()).unwrap_or_default();
            let judge = |rules| self.cleaner.judge(rules, dialogue, turns, flaws);
            if let Some(dropped) = rules.map_or(Some(Vec::new()), judge) {
                self.writer.push(dialogue, turns, is_derived, &dropped)?;
            }
        }
        self.writer.flush()
    }

    fn finish(self, task: &CorpusTask) -> Result<Done> {
        let CorpusTask { name, held_out, decontaminate, .. } = task;
        let dropped = self.cleaner.into_counts();
        let Size { dialogues, turns, kept_turns, tokens } = self.writer.finish()?;
        let report = DataReport { dialogues, turns, tokens, dropped };
        if kept_turns == 0 {
            return Err(Error::invalid(if report == DataReport::default() {
                format!(
                    "corpus {name} has no text: its files are empty, or its `slice` leaves nothing"
                )
            } else if report.dropped.excluded > 0 && !decontaminate.is_empty() {
                format!(
                    "nothing of corpus {name} is left to train on without the dialogues of {} \
                     ({report}); hold out other data, or set `decontaminate: false`",
                    decontaminate.join(", ")
                )
            } else {
                format!("cleaning leaves nothing of corpus {name} to train on ({report})")
            }));
        }
        let name = if *held_out { Role::HeldOut(name.clone()).into() } else { name.clone() };
        let log = vec![format!("corpus {name}: {report}")];
        Ok(Done { log, outcome: Outcome { data: [(name, report)].into(), ..Outcome::default() } })
    }
}
