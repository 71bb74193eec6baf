use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use mmt_corpus::Corpus;
use mmt_dialogue::{Result, Side, read};
use mmt_spec::files::TOKENIZER;
use mmt_spec::{
    CorpusTask, DataReport, FingerprintTask, Languages, References, Role, Source, VocabularyTask,
};
use mmt_tokenizer::Tokenizer;
use serde_json::json;
use tempfile::TempDir;

use crate::{assert_refused, en_de, source};

/// The tasks of one corpus, which all write to one folder.
pub struct Job {
    pub sources: Vec<Source>,
    pub languages: Languages,
    pub held_out: bool,
    pub decontaminate: Vec<String>,
    pub references: Option<References>,
    pub inputs: BTreeMap<Role, PathBuf>,
    folder: TempDir,
    progress: Mutex<Vec<(u64, u64)>>,
}

impl Job {
    pub fn start(sources: &[Source]) -> Self {
        let folder = TempDir::new().unwrap();
        let task = FingerprintTask::new(sources.into());
        mmt_prepare::fingerprint(&task, folder.path(), &|_, _| {}).unwrap();
        let roles = [Role::Fingerprint("chat".into()), Role::Vocabulary];
        Self {
            sources: task.sources,
            languages: en_de(),
            held_out: false,
            decontaminate: Vec::new(),
            references: None,
            inputs: roles.map(|role| (role, folder.path().into())).into(),
            folder,
            progress: Mutex::default(),
        }
    }

    pub fn output(&self) -> &Path {
        self.folder.path()
    }

    fn hear(&self, done: u64, total: u64) {
        self.progress.lock().unwrap().push((done, total));
    }

    pub fn vocabulary(&self, size: usize) -> Result<Tokenizer> {
        let corpora = [("chat".into(), self.sources.clone())].into();
        let task = VocabularyTask { languages: self.languages.clone(), size, corpora };
        mmt_prepare::vocabulary(&task, &self.inputs, self.output(), &|done, all| {
            self.hear(done, all)
        })?;
        Tokenizer::load(&self.output().join(TOKENIZER))
    }

    pub fn corpus(&self) -> Result<DataReport> {
        let task = CorpusTask {
            name: "chat".into(),
            languages: self.languages.clone(),
            sources: self.sources.clone(),
            held_out: self.held_out,
            decontaminate: self.decontaminate.clone(),
            references: self.references,
        };
        let done = mmt_prepare::corpus(&task, &self.inputs, self.output(), &|done, all| {
            self.hear(done, all)
        })?;
        Ok(done.outcome.data[if self.held_out { "held-out:chat" } else { "chat" }].clone())
    }

    /// Runs the tasks, with a token for each byte.
    pub fn prepare(&self) -> (Corpus, Tokenizer, DataReport) {
        let (tokenizer, report) = (self.vocabulary(261).unwrap(), self.corpus().unwrap());
        (Corpus::open(self.output()).unwrap(), tokenizer, report)
    }
}

fn synthetic(dialogues: usize) -> Source {
    source(".".as_ref(), json!({"format": "synthetic", "dialogues": dialogues}))
}

/// A job on one file, named `data`, in the folder that is returned too.
fn on_file(format: &str, text: &str) -> (Job, TempDir) {
    let data = TempDir::new().unwrap();
    fs::write(data.path().join("data"), text).unwrap();
    let columns = (format == "tsv").then_some(["en", "de"]);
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
    assert_eq!(outputs[0].len(), 10);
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
    assert_eq!(stored.vocabulary(), tokenizer.digest());
    let again: Vec<_> = stored.dialogues().collect();
    let again = Corpus::from_dialogues("chat", &again, &tokenizer, &en_de()).unwrap();
    assert!(turns == again.spoken(3));
    let texts = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in("en"));
    assert!(turns.iter().map(|turn| (turn.source, turn.reference)).eq(texts));
    assert!(turns.iter().all(|turn| tokenizer.decode(turn.row.utterance) == turn.source));
}

#[test]
fn every_phase_reports_its_progress_from_nothing_to_all() {
    let (mut job, _data) = on_file("tsv", &"a b\tx y\n".repeat(30_000));
    job.sources.push(synthetic(50));
    job.prepare();
    let heard = job.progress.into_inner().unwrap();
    let phases: Vec<_> = heard.chunk_by(|_, next| next.0 != 0).collect();
    // Reading, checking the files, counting words and cutting them; then reading and checking.
    assert_eq!(phases.len(), 6);
    for phase in phases {
        assert!(phase.len() > 1 && phase.iter().all(|&(_, total)| total == phase[0].1));
        assert_eq!(phase.iter().max(), Some(&(phase[0].1, phase[0].1)));
    }
}

#[test]
fn any_text_survives_the_tokenizer_and_none_is_special() {
    let typed = "say <unk> </s> <pad><bos><eos> <sep> [cls]";
    let (job, _data) = on_file("tsv", &format!("{typed}\t<sep>\n").repeat(50));
    let tokenizer = job.vocabulary(1000).unwrap();
    for text in
        [typed, "<sep>", "ok 👍🏽", "好，吗？", " a  b ", "a\r\n\t\u{85}\0", "e\u{301}", " ", ""]
    {
        let ids = tokenizer.encode(text, Side::Source).unwrap();
        assert!(ids.iter().all(|id| (5..tokenizer.size()).contains(&(*id as usize))), "{text:?}");
        assert_eq!(tokenizer.decode(&[&[1], &ids[..], &[2]].concat()), text);
    }
    job.corpus().unwrap();
    let corpus = Corpus::open(job.output()).unwrap();
    let turn = &corpus.spoken(0)[0];
    assert_eq!(
        [turn.row.utterance, turn.target].map(|ids| tokenizer.decode(ids)),
        [typed, "<sep>"]
    );
    // Other programs can read the file too.
    tokenizers::Tokenizer::from_file(job.output().join(TOKENIZER)).unwrap();

    let ids = tokenizer.encode("a\nb\x1b[2J\u{2028}", Side::Target).unwrap();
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
        job.corpus().unwrap().to_string(),
        "dialogues: 1; turns: 1; tokens: 4; pairs dropped for an empty side: 1"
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

#[test]
fn a_missing_reference_is_refused_at_its_line_and_a_blind_test_set_is_not() {
    let chat = |translation| {
        let turns = json!([{"speaker": "A", "language": "en", "text": "Hi", "translation": translation},
                           {"speaker": "B", "language": "de", "text": "Hallo"}]);
        json!({"turns": turns}).to_string() + "\n"
    };
    let (with, without) = (chat(Some("Tag")), chat(None));
    for (text, references, fault) in [
        (with.clone(), References::All, None),
        (without.clone(), References::AllOrNone, None),
        (without.clone(), References::All, Some("data:1: no reference")),
        (with + &without, References::AllOrNone, Some("data:2: no reference")),
    ] {
        let (mut job, _data) = on_file("jsonl", &text);
        (job.held_out, job.references) = (true, Some(references));
        job.vocabulary(261).unwrap();
        match fault {
            Some(fault) => assert_refused(job.corpus(), fault),
            None => _ = job.corpus().unwrap(),
        }
    }
}

#[test]
fn the_vocabulary_has_both_spellings_and_is_the_same_in_both_directions() {
    let (mut job, _data) = on_file("tsv", &"I don’t know…\t„Keine Ahnung“\n".repeat(20));
    let tokenizer = job.vocabulary(1000).unwrap();
    for (word, tokens) in [("„", 1), ("know…", 2), ("know...", 2), ("don't", 2), ("don’t", 3)]
    {
        assert_eq!(tokenizer.encode(word, Side::Target).unwrap().len(), tokens, "{word}");
    }
    job.languages = job.languages.reversed();
    assert_eq!(job.vocabulary(1000).unwrap().digest(), tokenizer.digest());
}

#[test]
fn a_chat_in_two_exports_is_one_dialogue_in_the_jobs_spelling_of_its_languages() {
    let data = TempDir::new().unwrap();
    let columns = json!({"dialogue": "Chat", "language": "Locale", "text": "Message"});
    let exports = [("may", "7,en-US,a\n7,deu,b\n"), ("june", "7,deu,b\n7,EN,c\n")];
    let mut job = Job::start(&exports.map(|(name, rows)| {
        fs::write(data.path().join(name), format!("Chat,Locale,Message\n{rows}")).unwrap();
        source(data.path(), json!({"format": "csv", "path": name, "columns": columns}))
    }));
    job.languages.target = "de-DE".into();
    let chats: Vec<_> = job.prepare().0.dialogues().collect();
    let turns = chats[0].turns.iter().map(|turn| format!("{}:{}", turn.language, turn.text));
    assert_eq!((chats.len(), Vec::from_iter(turns).join(" ")), (1, "en:a de-DE:b en:c".into()));
}
