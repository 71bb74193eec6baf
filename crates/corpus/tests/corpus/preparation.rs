use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use mmt_corpus::{Corpus, Result, Tokenizer, read, tasks};
use mmt_spec::{CorpusTask, FingerprintTask, Role, Source, VocabularyTask, files::TOKENIZER};
use serde_json::json;
use tempfile::TempDir;

use crate::{assert_refused, en_de, source};

/// The tasks of one corpus, which all write to one folder.
pub struct Job {
    sources: Vec<Source>,
    folder: TempDir,
}

impl Job {
    pub fn start(sources: &[Source]) -> Self {
        let job = Self { sources: sources.into(), folder: TempDir::new().unwrap() };
        tasks::fingerprint(&FingerprintTask { sources: sources.into() }, job.output()).unwrap();
        job
    }

    pub fn output(&self) -> &Path {
        self.folder.path()
    }

    fn inputs(&self) -> BTreeMap<Role, PathBuf> {
        [Role::Fingerprint("chat".into()), Role::Vocabulary]
            .map(|role| (role, self.output().into()))
            .into()
    }

    pub fn vocabulary(&self, size: usize) -> Result<Tokenizer> {
        let corpora = [("chat".into(), self.sources.clone())].into();
        let task = VocabularyTask { languages: en_de(), size, corpora };
        tasks::vocabulary(&task, &self.inputs(), self.output())?;
        Tokenizer::load(&self.output().join(TOKENIZER))
    }

    pub fn corpus(&self) -> Result<String> {
        let task =
            CorpusTask { name: "chat".into(), languages: en_de(), sources: self.sources.clone() };
        tasks::corpus(&task, &self.inputs(), self.output())
    }
}

fn synthetic(dialogues: usize) -> Source {
    source(".".as_ref(), json!({"format": "synthetic", "dialogues": dialogues}))
}

/// A job on one file, named `data`, in the folder that is returned too.
fn on_file(format: &str, text: &str) -> (Job, TempDir) {
    let data = TempDir::new().unwrap();
    fs::write(data.path().join("data"), text).unwrap();
    let columns = if format == "tsv" { vec!["en", "de"] } else { Vec::new() };
    let written = json!({"format": format, "path": "data*", "columns": columns});
    (Job::start(&[source(data.path(), written)]), data)
}

#[test]
fn outputs_are_the_same_bytes_on_any_number_of_threads() {
    let outputs = [1, 2, 5].map(|threads| {
        let job = Job::start(&[synthetic(300)]);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| job.vocabulary(450).and_then(|_| job.corpus())).unwrap();
        let paths = fs::read_dir(job.output()).unwrap().map(|entry| entry.unwrap());
        paths
            .map(|file| (file.file_name(), fs::read(file.path()).unwrap()))
            .collect::<BTreeMap<_, _>>()
    });
    assert_eq!(outputs[0].len(), 6);
    assert!(outputs[0] == outputs[1] && outputs[0] == outputs[2]);
}

#[test]
fn a_stored_corpus_of_several_chunks_equals_the_one_in_memory() {
    let job = Job::start(&[synthetic(8000)]);
    let tokenizer = job.vocabulary(400).unwrap();
    job.corpus().unwrap();
    let dialogues = read(&synthetic(8000)).unwrap();
    let stored = Corpus::open(job.output()).unwrap();
    let held = Corpus::from_dialogues("chat", &dialogues, &tokenizer, &en_de()).unwrap();

    let turns = stored.scored(3).unwrap();
    assert!(turns == held.spoken(3));
    let texts = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in("en"));
    assert!(turns.iter().map(|turn| (turn.source, turn.reference)).eq(texts));
    assert!(turns.iter().all(|turn| tokenizer.decode(turn.row.utterance) == turn.source));
}

#[test]
fn any_text_survives_the_tokenizer_and_none_is_special() {
    let typed = "say <unk> </s> <pad><bos><eos> <sep> [cls]";
    let (job, _data) = on_file("tsv", &format!("{typed}\t<sep>\n").repeat(50));
    let tokenizer = job.vocabulary(1000).unwrap();
    for text in
        [typed, "<sep>", "ok 👍🏽", "好，吗？", " a  b ", "a\r\n\t\u{85}\0", "e\u{301}", " ", ""]
    {
        let ids = tokenizer.encode(text).unwrap();
        assert!(ids.iter().all(|id| (5..tokenizer.size()).contains(&(*id as usize))), "{text:?}");
        assert_eq!(tokenizer.decode(&[&[1], &ids[..], &[2]].concat()), text);
    }
    let ids = tokenizer.encode("a\nb\x1b[2J\u{2028}").unwrap();
    assert_eq!(tokenizer.decode_line(&ids), "a b [2J");
    assert_refused(job.vocabulary(260), "too small");
}

#[test]
fn files_that_change_after_their_fingerprint_are_refused() {
    for changed in ["data", "data2"] {
        let (job, data) = on_file("tsv", "a\tx\n");
        job.vocabulary(300).unwrap();
        fs::write(data.path().join(changed), "b\tx\n").unwrap();
        assert_refused(job.vocabulary(300), format!("{changed}: changed after the job started"));
        assert_refused(job.corpus(), format!("{changed}: changed after the job started"));
    }
}

#[test]
fn what_is_dropped_is_counted_and_what_is_wrong_is_located() {
    let (job, _data) = on_file("tsv", "a\tx\nb\t\n");
    job.vocabulary(261).unwrap();
    assert_eq!(
        job.corpus().unwrap(),
        "corpus chat: dialogues: 1; turns: 1; tokens: 4; pairs dropped for an empty side: 1"
    );

    let (job, _data) = on_file("jsonl", "\n{\"turns\": [{\"language\": \"fr\", \"text\": \"a\"}]}");
    assert_refused(job.vocabulary(300), "data:2: text in \"fr\", but the languages are en and de");
    assert_refused(on_file("tsv", "\n").0.vocabulary(300), "no text");
}

#[test]
fn damaged_shards_and_unknown_versions_are_refused() {
    let job = Job::start(&[synthetic(5)]);
    job.vocabulary(300).and_then(|_| job.corpus()).unwrap();
    fs::write(job.output().join("tokens.bin"), [0; 8]).unwrap();
    assert_refused(Corpus::open(job.output()), "tokens.bin: damaged: it has 8 bytes");
    fs::write(job.output().join("corpus.json"), r#"{"format_version": 99}"#).unwrap();
    assert_refused(Corpus::open(job.output()), "corpus.json: has format version 99");
}
