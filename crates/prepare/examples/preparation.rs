//! One step of `bench/preparation.sh`, which runs each in a process of its own.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mmt_corpus::{Batch, Corpus, Sampler, Sampling};
use mmt_dialogue::read;
use mmt_spec::{
    CorpusTask, FingerprintTask, Format, Languages, Objective, Role, Source, Turns, VocabularyTask,
};
use rand::{SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

type Result<T = (), E = Box<dyn Error>> = std::result::Result<T, E>;

const LANGUAGES: [&str; 2] = ["en", "de"];
/// Stage 1 of the paper, English to German.
const PAPER_PAIRS: usize = 45_500_000;

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [step, news, work, pairs] = &arguments[..] else {
        return Err("usage: preparation STEP NEWS_FOLDER WORK_FOLDER PAIRS".into());
    };
    let (work, pairs) = (Path::new(work), pairs.parse()?);
    let start = Instant::now();
    let remark = match step.as_str() {
        "generate" => generate(news.as_ref(), work, pairs)?,
        "open" => open(work, PAPER_PAIRS.div_ceil(pairs))?,
        task => run(task, work)?,
    };
    let (seconds, peak_mib) = (start.elapsed().as_secs_f64(), peak_kib()? / 1024);
    println!("{pairs:>9} {step:<12} {seconds:>8.2} {peak_mib:>9}  {remark}");
    Ok(())
}

fn parallel(files: [PathBuf; 2]) -> Source {
    let files = LANGUAGES.map(String::from).into_iter().zip(files).collect();
    Source { files, ..Source::new(Format::Parallel) }
}

/// Joins the first half of one news pair to the second half of another, with no space between.
/// So sentences keep their mean length, nearly all are distinct, and each has a word that is
/// likely new, as in the long tail of a real corpus.
fn generate(news: &Path, work: &Path, pairs: usize) -> Result<String> {
    let news = read(&parallel(["*.eng.gz", "*.deu.gz"].map(|pattern| news.join(pattern))))?;
    for (side, language) in LANGUAGES.iter().enumerate() {
        let halves: Vec<_> =
            news.iter().map(|pair| halve(pair.turns[0].sides("en")[side])).collect();
        // The same seed draws the same pairs for both sides.
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut draw = || halves.choose(&mut random).ok_or("there is no news text");
        let mut file = BufWriter::new(File::create(work.join(language))?);
        for _ in 0..pairs {
            writeln!(file, "{}{}", draw()?.0, draw()?.1)?;
        }
        file.flush()?;
    }
    Ok(format!("from {} pairs of news", news.len()))
}

fn halve(sentence: &str) -> (&str, &str) {
    let spaces: Vec<_> = sentence.match_indices(' ').collect();
    let middle = spaces.get(spaces.len() / 2).map_or(sentence.len(), |&(place, _)| place);
    (&sentence[..middle], sentence[middle..].trim_start())
}

/// Runs a task as a job with the default cleaning would. All of them write to `work`.
fn run(task: &str, work: &Path) -> Result<String> {
    let name = String::from("news");
    let sources = vec![parallel(LANGUAGES.map(|language| work.join(language)))];
    let languages = Languages { source: LANGUAGES[0].into(), target: LANGUAGES[1].into() };
    let roles = [Role::Fingerprint(name.clone()), Role::Vocabulary];
    let inputs = BTreeMap::from(roles.map(|role| (role, work.to_owned())));

    let silence = Mutex::new((Instant::now(), Duration::ZERO));
    let progress = &|_, _| {
        let (since, longest) = &mut *silence.lock().expect("no thread panics");
        (*longest, *since) = (since.elapsed().max(*longest), Instant::now());
    };
    let done = match task {
        "fingerprint" => mmt_prepare::fingerprint(&FingerprintTask::new(sources), work, progress)?,
        "vocabulary" => {
            let task =
                VocabularyTask { languages, size: 32_000, corpora: [(name, sources)].into() };
            mmt_prepare::vocabulary(&task, &inputs, work, progress)?
        }
        "corpus" => {
            let task = CorpusTask::new(&name, languages, sources);
            mmt_prepare::corpus(&task, &inputs, work, progress)?
        }
        _ => return Err(format!("unknown step {task}").into()),
    };
    progress(0, 0);
    let (_, longest) = silence.into_inner()?;
    Ok(format!("{}; longest without progress: {longest:.1?}", done.log.join("; ")))
}

/// Does what a rank does before a late step, on a pool of `copies` of the prepared corpus.
fn open(work: &Path, copies: usize) -> Result<String> {
    let corpora: Vec<_> = (0..copies).map(|_| Corpus::open(work)).collect::<Result<_, _>>()?;
    let sampling = Sampling {
        seed: 1,
        stage: "pretrain",
        loss: "sent",
        objective: Objective::Translate { turns: Turns::All },
        tokens: 4096,
        shards: 8,
        window: 0.into(),
    };
    let sampler = Sampler::new(&sampling, &corpora)?;
    let Batch::Translation(batch) = sampler.batch(199_999, 7) else { unreachable!() };
    // The sum makes it read the tokens.
    let tokens = batch.iter().flat_map(|sample| [sample.row.utterance, sample.target]).flatten();
    let sum: u64 = tokens.map(|&token| u64::from(token)).sum();
    Ok(format!("{}; a batch of {} pairs, whose ids sum to {sum}", sampler.summary(), batch.len()))
}

fn peak_kib() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}
