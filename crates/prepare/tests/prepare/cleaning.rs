use mmt_corpus::{Corpus, Reading, Window, held_out};
use mmt_dialogue::Dialogue;
use mmt_spec::{DataReport, Dropped, Head, MAX_ROW_TOKENS, Objective, Sides, Turns};
use mmt_tokenizer::Tokenizer;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    assert_refused, dialogue, en_de, pairs, preparation::Job, show, source, trained, written,
};

/// Prepares one source of the dialogues, which is cleaned as `clean` says.
fn prepare(
    dialogues: &[Dialogue],
    clean: Value,
    change: fn(&mut Job),
) -> (Corpus, Tokenizer, DataReport) {
    let data = TempDir::new().unwrap();
    let mut job = Job::start(&[written(data.path(), dialogues, json!({"clean": clean}))]);
    change(&mut job);
    job.prepare()
}

fn to_chinese(job: &mut Job) {
    job.languages.target = "cmn-Hans".into();
}

fn words(count: usize) -> String {
    vec!["w"; count].join(" ")
}

#[test]
fn only_sentence_pairs_lose_their_duplicates_by_default() {
    let mut dialogues = pairs(&["it’s:x", "it's:x", "it's:y", "x:it's"]);
    dialogues.push(dialogue(&["A:en:it's:x", "B:en:b:z", "B:en:b:z"]));
    for (clean, duplicate) in [
        (json!({}), 1),
        (json!({"deduplicate": false}), 0),
        (json!({"deduplicate": true}), 3),
        (json!({"normalize": false}), 0),
    ] {
        let (corpus, tokenizer, report) = prepare(&dialogues, clean.clone(), |_| {});
        assert_eq!(report.dropped, Dropped { duplicate, ..Dropped::default() }, "{clean}");
        assert_eq!(trained(&corpus, Turns::All, &tokenizer).len() as u64, 7 - duplicate);
    }
}

#[test]
fn duplicates_are_found_across_the_sources_of_a_corpus() {
    let data = TempDir::new().unwrap();
    let sources = [pairs(&["a:x", "b:y"]), vec![dialogue(&[":de:y:b"])]];
    let job = Job::start(&sources.map(|dialogues| written(data.path(), &dialogues, json!({}))));
    let (corpus, tokenizer, _) = job.prepare();
    assert_eq!(trained(&corpus, Turns::All, &tokenizer), ["a>x", "b>y"]);
}

#[test]
fn a_pair_may_have_80_words_or_160_chinese_characters_on_each_side() {
    let dialogues = pairs(&[
        format!("{}:{}。", words(80), "好".repeat(160)),
        format!("{}:好", words(81)),
        format!("w:{}", "好".repeat(161)),
        "w:好".into(),
    ]);
    for (clean, too_long) in
        [(json!({}), 2), (json!({"max_words": 0}), 0), (json!({"max_words": 79}), 3)]
    {
        let (corpus, tokenizer, report) = prepare(&dialogues, clean, to_chinese);
        assert_eq!(report.dropped, Dropped { too_long, ..Dropped::default() });
        assert_eq!(trained(&corpus, Turns::All, &tokenizer).len() as u64, 4 - too_long);
    }
}

#[test]
fn a_chat_turn_has_no_word_limit_unless_one_is_set() {
    let long = format!("A:en:{}:x", words(81));
    let chats = [dialogue(&[&long, "B:en:b:y"]), dialogue(&[&long])];
    for (clean, too_long) in [(json!({}), 0), (json!({"max_words": 80}), 2)] {
        let (corpus, tokenizer, report) = prepare(&chats, clean, |_| {});
        assert_eq!(report.dropped, Dropped { too_long, ..Dropped::default() });
        assert_eq!(trained(&corpus, Turns::All, &tokenizer).len() as u64, 3 - too_long);
    }
}

#[test]
fn a_target_is_written_as_typed_and_read_normalised() {
    let typed = "„Ja“ – »gut«…\u{a0}5\u{202f}€";
    let normal = "\"Ja\" - \"gut\"... 5 €";
    let chat = |last| dialogue(&[format!("A:de:{typed}:“Yes”"), format!("B:en:b:{last}")]);
    let (corpus, tokenizer, _) = prepare(&[chat("c…"), chat("d")], json!({}), |_| {});
    let rows = trained(&corpus, Turns::All, &tokenizer);
    assert_eq!(rows[0], format!("\"Yes\">{typed}"));
    assert_eq!(rows[2..], ["*\"Yes\"|b>c…", "*\"Yes\"|b>d"]);

    let as_spoken = &corpus.spoken(Window { reading: Reading::AsSpoken, ..1.into() })[0];
    assert_eq!(show(&as_spoken.row, &tokenizer), format!("*{normal}|b"));
    assert_eq!(tokenizer.decode(as_spoken.target), "c…");

    let objective = Objective::Utterance { sides: Sides::Target, head: Head::Linear };
    let corpora = [corpus];
    let samples = held_out(&corpora, objective, 1);
    let shown: Vec<_> = samples.iter().map(|sample| show(&sample.row, &tokenizer)).collect();
    assert_eq!(shown, ["c...", "d", "d", "c..."].map(|utterance| format!("*{normal}|{utterance}")));
}

#[test]
fn a_dropped_turn_is_still_context_but_never_an_utterance() {
    let chat =
        |n| dialogue(&[format!("A:en:a{n}:x"), "B:en:too long:y".into(), format!("A:en:c{n}:z")]);
    let (corpus, tokenizer, _) = prepare(&[chat(1), chat(2)], json!({"max_words": 1}), |_| {});
    let expected = ["a1>x", "a1|*too long|c1>z", "a2>x", "a2|*too long|c2>z"];
    assert_eq!(trained(&corpus, Turns::All, &tokenizer), expected);

    let (corpora, objective) =
        ([corpus], Objective::Utterance { sides: Sides::Source, head: Head::Linear });
    let samples = held_out(&corpora, objective, 1);
    let shown: Vec<_> = samples.iter().map(|sample| show(&sample.row, &tokenizer)).collect();
    assert_eq!(shown, ["c1", "c2", "c2", "c1"].map(|utterance| format!("*too long|{utterance}")));
}

#[test]
fn a_very_long_context_turn_loses_its_start_and_the_utterance_nothing() {
    let chat = dialogue(&[
        "A:en:old:x".into(),
        format!("A:en:{} end:y", words(5000)),
        "A:en:now:z".into(),
    ]);
    let (corpus, tokenizer, _) = prepare(&[chat], json!({}), |_| {});
    let rows = trained(&corpus, Turns::All, &tokenizer);
    let row = rows.iter().find(|row| row.ends_with("w w end|now>z")).unwrap();
    assert!(rows.len() == 2 && !row.contains("old"));
    assert_eq!(corpus.spoken(3)[2].row.tokens(), MAX_ROW_TOKENS);
}

#[test]
fn a_held_out_corpus_keeps_every_line_and_its_references() {
    let data = TempDir::new().unwrap();
    let lines = [("a", "„ｘ“  y"), ("a", "„ｘ“  y"), (&words(81), "z"), ("", "v"), ("b", "")];
    let text: String =
        lines.iter().map(|(source, target)| format!("{source}\t{target}\n")).collect();
    std::fs::write(data.path().join("test"), text).unwrap();
    let tsv = json!({"format": "tsv", "path": "test", "columns": ["en", "de"]});
    let mut job = Job::start(&[source(data.path(), tsv)]);
    assert_eq!(
        job.prepare().2.dropped,
        Dropped { empty_side: 2, excluded: 0, too_long: 1, duplicate: 1, ..Dropped::default() }
    );

    job.held_out = true;
    let (corpus, _, report) = job.prepare();
    assert_eq!(report.dropped, Dropped::default());
    let turns = corpus.scored(0).unwrap();
    assert!(turns.iter().map(|turn| (turn.source, turn.reference.unwrap())).eq(lines));
}

#[test]
fn the_saved_tokenizer_normalises_new_text_as_training_did() {
    let dialogues = pairs(&["“Ｈi”\u{a0}cafe\u{301}…:„x“"]);
    for (clean, expected) in [
        (json!({}), "\"Hi\" café...>„x“"),
        (json!({"normalize": false}), "“Ｈi”\u{a0}cafe\u{301}…>„x“"),
    ] {
        let (corpus, tokenizer, _) = prepare(&dialogues, clean, |_| {});
        assert_eq!(trained(&corpus, Turns::All, &tokenizer), [expected]);
        let typed = Corpus::from_dialogues("input", &dialogues, &tokenizer, &en_de()).unwrap();
        assert_eq!(typed.spoken(0), corpus.spoken(0));
    }
}

#[test]
fn one_source_can_stay_as_typed() {
    let data = TempDir::new().unwrap();
    let source = |text, normalize| {
        written(data.path(), &pairs(&[text]), json!({"clean": {"normalize": normalize}}))
    };
    let (corpus, tokenizer, _) =
        Job::start(&[source("ａ:x", true), source("ｂ:y", false)]).prepare();
    assert_eq!(trained(&corpus, Turns::All, &tokenizer), ["a>x", "ｂ>y"]);
}

#[test]
fn emoji_and_chinese_punctuation_survive_cleaning() {
    let (corpus, tokenizer, _) = prepare(&pairs(&["ok 👍🏽？:好，吗？"]), json!({}), to_chinese);
    assert_eq!(trained(&corpus, Turns::All, &tokenizer), ["ok 👍🏽?>好，吗？"]);
}

#[test]
fn cleaning_that_leaves_nothing_says_why() {
    let data = TempDir::new().unwrap();
    let dialogues = pairs(&[format!("{}:x", words(81)), "\u{200b}:y".into()]);
    let job = Job::start(&[written(data.path(), &dialogues, json!({}))]);
    job.vocabulary(261).unwrap();
    assert_refused(job.corpus(), "cleaning leaves nothing of corpus chat to train on");
    assert_refused(job.corpus(), "an empty side: 1; dropped from training for `max_words`: 1");
}
