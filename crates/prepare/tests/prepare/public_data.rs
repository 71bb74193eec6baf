//! The readers and samples on public corpora, as they are distributed.

use std::{collections::BTreeMap, collections::BTreeSet, env};

use mmt_corpus::{Corpus, Discrimination, held_out};
use mmt_dialogue::{Dialogue, Lines, read};
use mmt_spec::{Head, Objective, Sides, Source};
use serde_json::{Value, json};

use crate::{preparation::Job, source};

fn public(written: Value) -> Source {
    source(env::var_os("MMT_TEST_DATA").expect("MMT_TEST_DATA is set").as_ref(), written)
}

pub fn bcontrast(name: &str) -> Source {
    public(json!({"format": "bcontrast", "path": format!("bcontrast/{name}.json")}))
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn bcontrast_has_its_published_counts() {
    for (name, expected, translated) in [
        ("train", [550, 7629, 6216], true),
        ("dev", [78, 1040, 862], true),
        ("test1_corpus-with_gold_references", [78, 1133, 967], true),
        ("test1_corpus", [78, 1133, 967], false),
    ] {
        let dialogues = read(&bcontrast(name)).unwrap();
        let spoken =
            |language| dialogues.iter().flat_map(move |dialogue| dialogue.spoken_in(language));
        assert_eq!([dialogues.len(), spoken("en").count(), spoken("de").count()], expected);
        assert!(spoken("en").all(|(_, reference)| reference.is_some() == translated), "{name}");
    }
}

/// Its dialogues, and its turns in English and in `other`. Each turn has a translation.
#[track_caller]
fn counts(written: Value, other: &str) -> [usize; 3] {
    let dialogues = read(&public(written)).unwrap();
    let turns = || dialogues.iter().flat_map(|dialogue| &dialogue.turns);
    assert!(turns().all(|turn| !turn.text.is_empty() && turn.translation.is_some()));
    let spoken = |language| turns().filter(|turn| turn.language == language).count();
    assert_eq!(spoken("en") + spoken(other), turns().count());
    [dialogues.len(), spoken("en"), spoken(other)]
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn bmeld_has_its_published_counts_and_each_side_in_its_language() {
    for (name, expected) in
        [("train", [1036, 5585, 4402]), ("dev", [108, 567, 517]), ("test", [274, 1466, 1135])]
    {
        let written = json!({"format": "bmeld", "path": format!("bmeld/{name}_sent_emo.csv")});
        assert_eq!(counts(written, "zh"), expected);
    }
    let all = read(&public(json!({"format": "bmeld", "path": "bmeld/*.csv"}))).unwrap();
    assert_eq!(all.len(), 1036 + 108 + 274, "ids start again in each file");
    let chinese: Vec<_> = all.iter().flat_map(|chat| chat.spoken_in("zh")).collect();
    let in_ascii = chinese.iter().filter(|(text, _)| text.is_ascii()).count();
    assert!(in_ascii < chinese.len() / 100, "{in_ascii}");
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn wmt_chats_of_both_years_go_by_source_language() {
    for (path, expected) in [
        ("wmt22-chat/dev-bilingual.en_de.csv", [70, 1018, 1091]),
        ("wmt22-chat/test-bilingual-en-de.with-ref.csv", [71, 1154, 1334]),
        ("wmt24-chat/train.en-de.csv", [493, 8556, 9249]),
    ] {
        assert_eq!(counts(json!({"format": "wmt-chat", "path": path}), "de"), expected);
    }
    let turns = |path| -> BTreeSet<_> {
        let dialogues = read(&public(json!({"format": "wmt-chat", "path": path}))).unwrap();
        let turns = dialogues.into_iter().flat_map(|dialogue| dialogue.turns);
        turns.map(|turn| (turn.language, turn.text, turn.translation)).collect()
    };
    assert!(turns("wmt22-chat/*.csv").is_subset(&turns("wmt24-chat/*.csv")));
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn msctd_has_its_published_counts() {
    for (other, file, part, expected) in [
        ("de", "german", "train", [2066, 20_240, 0]),
        ("de", "german", "dev", [504, 5063, 0]),
        ("de", "german", "test", [509, 5067, 0]),
        ("zh", "chinese", "dev", [504, 5063, 0]),
        ("zh", "chinese", "test", [509, 5067, 0]),
    ] {
        let path = |name| format!("msctd/en-{other}/{name}_{part}.txt");
        let files = json!({"en": path("english"), other: path(file)});
        let written = json!({"format": "msctd", "path": path("image_index"), "files": files});
        assert_eq!(counts(written, other), expected);
    }
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn taskmaster_reads_as_one_object_or_as_lists() {
    let read = |path| read(&public(json!({"format": "taskmaster", "path": path}))).unwrap();
    let (sample, shards) = (read("taskmaster/tm1-*"), read("taskmaster/tm4-*"));
    assert_eq!([sample.len(), shards.len()], [1, 2000]);
    assert_eq!(shards.iter().map(|dialogue| dialogue.turns.len()).sum::<usize>(), 7478);
    let turns = sample.iter().chain(&shards).flat_map(|dialogue| &dialogue.turns);
    let speakers: BTreeSet<_> = turns.map(|turn| turn.speaker.as_deref()).collect();
    assert_eq!(Vec::from_iter(speakers), [Some("assistant"), Some("user")]);
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn the_files_of_umd_read_as_bcontrast() {
    let agent_turns = |path| {
        let dialogues = read(&public(json!({"format": "bcontrast", "path": path}))).unwrap();
        let turns = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in("en"));
        turns.filter(|(_, translation)| translation.is_some()).count()
    };
    assert_eq!(agent_turns("umd/coherence/manual_coher.json"), 103);
    assert_eq!(agent_turns("umd/outputs/*.json"), 3 * 1133);

    let [right, wrong] = ["Corr", "Incorr"].map(|kind| {
        let path = format!("umd/coherence/coher{kind}_rev.tags.bpe.wmt-ende-best.de");
        let path = public(json!({"format": "jsonl", "path": path})).path.unwrap();
        Lines::open(&path, "utf-8").unwrap().map(Result::unwrap)
    });
    assert_eq!(right.zip(wrong).filter(|(right, wrong)| right != wrong).count(), 66);
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn sentence_pairs_have_their_published_counts() {
    let tatoeba = |file, other| json!({"format": "tsv", "path": file, "columns": ["en", other]});
    let news = |other: &str, suffix| {
        let files = |suffix| format!("newstest/en-{other}/*.{suffix}.gz");
        json!({"format": "parallel", "files": {"en": files("eng"), other: files(suffix)}})
    };
    for (written, pairs) in [
        (tatoeba("tatoeba/deu.txt.gz", "de"), 169_197),
        (tatoeba("tatoeba/cmn.txt.gz", "zh"), 29_155),
        (news("de", "deu"), 30_244),
        (news("zh", "zho"), 5_982),
    ] {
        let dialogues = read(&public(written.clone())).unwrap();
        assert_eq!(dialogues.len(), pairs, "{written}");
        assert!(dialogues[0].turns[0].text.starts_with(char::is_alphanumeric));
    }
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn xdailydialog_has_its_published_counts_and_no_labels() {
    for (language, capitalised) in [("en", "En"), ("de", "De"), ("zh", "Zh")] {
        let read = |file: String| {
            let path = format!("xdailydialog/{file}.txt");
            read(&public(json!({"format": "dailydialog", "path": path, "language": language})))
        };
        let files = [format!("dialogues_text_{capitalised}"), format!("{language}_*_human")];
        let dialogues: Vec<Dialogue> = files.map(|file| read(file).unwrap()).concat();
        assert_eq!(dialogues.len(), 2991);
        assert!(
            dialogues
                .iter()
                .flat_map(|dialogue| &dialogue.turns)
                .all(|turn| !turn.text.contains('\t'))
        );
    }
}

/// What a sample shows when its context's words are blanked.
fn shape(sample: &Discrimination) -> (Vec<bool>, usize) {
    let speakers = sample.row.context.iter().map(|turn| turn.other_speaker).collect();
    (speakers, sample.row.utterance.len())
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn ids_and_utterance_lengths_do_not_give_labels_away() {
    let job = Job::start(&[bcontrast("train")]);
    let tokenizer = job.vocabulary(2000).unwrap();
    job.corpus().unwrap();
    let train = [Corpus::open(job.output()).unwrap()];
    let dev = read(&bcontrast("dev")).unwrap();
    let dev = [Corpus::from_dialogues("dev", &dev, &tokenizer, &crate::en_de()).unwrap()];

    let (sides, head) = (Sides::Both, Head::Linear);
    for objective in [Objective::Utterance { sides, head }, Objective::Speaker { sides, head }] {
        let mut votes = BTreeMap::new();
        for sample in held_out(&train, objective, 3) {
            *votes.entry(shape(&sample)).or_insert(0) += if sample.positive { 1 } else { -1 };
        }
        let samples = held_out(&dev, objective, 3);
        let guess = |sample| votes.get(&shape(sample)).is_some_and(|&votes| votes > 0);
        let right = samples.iter().filter(|sample| guess(sample) == sample.positive).count();
        let accuracy = right as f64 / samples.len() as f64;
        assert!(samples.len() > 6000 && accuracy < 0.55, "{objective:?}: {accuracy}");
    }
}
