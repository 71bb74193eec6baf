//! Corpora that are made from prepared ones: reversed, or augmented.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use mmt_corpus::{Corpus, Flag, Seen};
use mmt_dialogue::{Dialogue, Side};
use mmt_spec::{Augment, RewriteTask, Role, Source, Turns};
use mmt_tokenizer::Tokenizer;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{dialogue, pairs, preparation::Job, public_data::bcontrast, trained, written};

const NOTHING: Augment = Augment { spans: 0.0, glossary: 0.0, noise: 0.0 };

struct Prepared {
    job: Job,
    corpus: Corpus,
    tokenizer: Tokenizer,
}

impl Prepared {
    /// Each source is given as its dialogues and its options.
    fn new(sources: &[(&[Dialogue], Value)], held_out: bool) -> Self {
        let data = TempDir::new().unwrap();
        let source = |(dialogues, options): &(&[Dialogue], Value)| {
            written(data.path(), dialogues, options.clone())
        };
        Self::of(&sources.iter().map(source).collect::<Vec<_>>(), held_out)
    }

    fn of(sources: &[Source], held_out: bool) -> Self {
        let mut job = Job::start(sources);
        job.held_out = held_out;
        let (corpus, tokenizer, _) = job.prepare();
        Self { job, corpus, tokenizer }
    }

    fn rewrite(&self, reversed: bool, augment: Option<Augment>, seed: u64) -> (Corpus, TempDir) {
        let (held_out, output) = (self.job.held_out, TempDir::new().unwrap());
        let name = if reversed { "chat.de-en" } else { "chat" }.into();
        let task = RewriteTask { corpus: "chat".into(), held_out, name, reversed, augment, seed };
        let role = if held_out { Role::HeldOut } else { Role::Corpus }("chat".into());
        let inputs = [Role::Vocabulary, role].map(|role| (role, self.job.output().into())).into();
        mmt_prepare::rewrite(&task, &inputs, output.path(), &|_, _| {}).unwrap();
        (Corpus::open(output.path()).unwrap(), output)
    }

    /// The source and the target of each turn that augmentation changed, before and after.
    fn changed(&self, reversed: bool, augment: Augment) -> Vec<[[String; 2]; 2]> {
        let [plain, augmented] = [None, Some(augment)].map(|it| self.rewrite(reversed, it, 1));
        let both = plain.0.turns().zip(augmented.0.turns());
        let texts = both.map(|(before, after)| {
            [before, after]
                .map(|turn| [Side::Source, Side::Target].map(|it| turn.text(it).to_owned()))
        });
        texts.filter(|[before, after]| before != after).collect()
    }
}

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()))
        .collect()
}

/// 500 different pairs, in each of which one noun translates another.
fn orders() -> Prepared {
    let nouns = [("voucher", "Gutschein"), ("parcel", "Paket"), ("invoice", "Rechnung")];
    let texts = (0..500).map(|number| {
        let (english, german) = nouns[number % 3];
        let link = format!("www.example.com/AB-{number:04}");
        format!("See the {english}, at {link}.:Siehe {german}, auf {link}.")
    });
    Prepared::new(&[(&pairs(&texts.collect::<Vec<_>>()), json!({}))], false)
}

#[test]
fn a_reversed_corpus_is_prepared_as_for_a_job_the_other_way() {
    let mut dialogues = pairs(&["It’s:„So“", "It’s:„So“"]);
    dialogues.push(dialogue(&["A:en:a:A", "B:de:B:b", "A:en:c:"]));
    let exempt = pairs(&["x:„X“"]);
    let sources = [(&dialogues[..], json!({})), (&exempt, json!({"clean": {"normalize": false}}))];
    let prepared = Prepared::new(&sources, false);
    let (reversed, _folder) = prepared.rewrite(true, None, 0);
    assert_eq!((reversed.name(), reversed.languages()), ("chat.de-en", crate::en_de().reversed()));
    // The duplicate stays dropped, the new source is normalised, and the new target is as typed.
    let [spoken, all] =
        [Turns::Spoken, Turns::All].map(|it| trained(&reversed, it, &prepared.tokenizer));
    assert_eq!(spoken, ["\"So\">It’s", "*A|B>b", "„X“>x"]);
    assert_eq!(all, ["\"So\">It’s", "*A|B>b", "A>a", "„X“>x"]);
    assert!(reversed.turn(0).is(Flag::InSource) && reversed.turn(1).is(Flag::Dropped));
}

#[test]
fn only_held_out_data_keeps_its_names_and_every_turn_stays_in_place() {
    let mut chat = dialogue(&["Ann:en:a:A", "Bo:de:B:b", "Ann:en:c:C"]);
    chat.id = "ticket-7".into();
    let lone = Dialogue { id: "line-2".into(), ..Dialogue::pair("en", "no reference", "") };
    let sources = [(&[chat.clone(), lone][..], json!({}))];
    let held_out = Prepared::new(&sources, true);
    let (reversed, _folder) = held_out.rewrite(true, None, 0);
    let turned = Dialogue { id: "line-2".into(), ..Dialogue::pair("de", "", "no reference") };
    assert_eq!(held_out.corpus.dialogues().collect::<Vec<_>>(), sources[0].0);
    assert_eq!(reversed.dialogues().collect::<Vec<_>>(), [chat, turned]);

    let leaks = TempDir::new().unwrap();
    Seen { turns: [("chat".into(), vec![1])].into() }.save(leaks.path()).unwrap();
    let inputs = [(Role::Leaks("train".into()), leaks.path().into())].into();
    assert_eq!(Seen::of_turns(&reversed, &inputs).unwrap().unwrap(), [false, true, false, false]);

    let training = Prepared::new(&sources, false).corpus.dialogues().next().unwrap();
    assert_eq!((&*training.id, training.turns[1].speaker.as_deref()), ("1", Some("2")));
}

#[test]
fn augmentation_follows_from_its_seed() {
    let prepared = orders();
    let augment = Some(Augment { spans: 0.3, glossary: 0.2, noise: 0.3 });
    let on_threads = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        files(pool.install(|| prepared.rewrite(false, augment, seed)).1.path())
    };
    assert!(on_threads(1, 1) == on_threads(3, 1));
    assert!(on_threads(1, 1) != on_threads(1, 2));

    let original = files(prepared.job.output());
    let unchanged = files(prepared.rewrite(false, Some(NOTHING), 1).1.path());
    assert!(unchanged.iter().all(|(name, bytes)| original[name] == *bytes));
}

#[test]
fn noise_takes_its_share_of_the_sources_in_either_direction() {
    let prepared = orders();
    for reversed in [false, true] {
        let changed = prepared.changed(reversed, Augment { noise: 0.2, ..NOTHING });
        assert!((70..130).contains(&changed.len()), "{}", changed.len());
        for [[source, target], [noisy, kept]] in changed {
            assert_eq!(target, kept);
            assert!(noisy.contains(&source[source.find("AB-").unwrap()..][..7]), "{noisy}");
        }
    }
}

#[test]
fn a_glossary_term_puts_its_translation_in_the_source() {
    let prepared = orders();
    for reversed in [false, true] {
        let changed = prepared.changed(reversed, Augment { glossary: 1.0, ..NOTHING });
        assert_eq!(changed.len(), 500);
        for [[_, target], [source, _]] in changed {
            let noun = target.split(',').next().unwrap().rsplit(' ').next().unwrap();
            assert!(source.contains(noun), "{source} lacks {noun}");
        }
    }
}

#[test]
fn a_span_is_masked_on_both_sides() {
    let changed = orders().changed(false, Augment { spans: 0.5, ..NOTHING });
    assert!((200..300).contains(&changed.len()), "{}", changed.len());
    for [before, after] in changed {
        assert!(before[0] != after[0] && before[1] != after[1], "{after:?}");
    }
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn real_chats_give_terms_that_translate_each_other() {
    let prepared = Prepared::of(&[bcontrast("dev")], false);
    let changed = prepared.changed(false, Augment { glossary: 1.0, ..NOTHING });
    let terms: BTreeSet<_> = (changed.iter())
        .filter_map(|[[before, _], [after, _]]| {
            let words = |text| str::split(text, |c: char| !c.is_alphabetic());
            words(before).zip(words(after)).find(|(source, target)| source != target)
        })
        .collect();
    for term in [("coffee", "Kaffee"), ("movie", "Film"), ("appointment", "Termin")] {
        assert!(terms.contains(&term), "{term:?} is not among {terms:?}");
    }
}
