use mmt_corpus::{Corpus, Seen};
use mmt_dialogue::Dialogue;
use mmt_spec::{LeaksTask, Overlap, Role, Source, Turns};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    assert_refused, dialogue, pairs, preparation::Job, public_data, source, trained, written,
};

/// A job for `training`, with `test` prepared as its held-out corpus of that name.
fn beside_test(training: Source, test: Source) -> (Job, Job) {
    let (mut job, mut held_out) = (Job::start(&[training]), Job::start(&[test]));
    held_out.held_out = true;
    held_out.prepare();
    job.inputs.insert(Role::HeldOut("test".into()), held_out.output().into());
    job.inputs.insert(Role::Corpus("chat".into()), job.output().into());
    (job, held_out)
}

/// The held-out turns, those with a text in training, and those with both.
fn overlap(job: &Job) -> [u64; 3] {
    let task = LeaksTask { corpus: "chat".into(), held_out: vec!["test".into()] };
    let done = mmt_prepare::leaks(&task, &job.inputs, job.output(), &|_, _| {}).unwrap();
    let Overlap { turns, same_text, same_pair, .. } = done.outcome.overlap[0];
    [turns, same_text, same_pair]
}

fn english(texts: &str) -> Dialogue {
    dialogue(&texts.split(' ').map(|text| format!("A:en:{text}:")).collect::<Vec<_>>())
}

#[test]
fn exclude_drops_a_dialogue_with_over_half_its_turns_in_one_held_out_dialogue() {
    let data = TempDir::new().unwrap();
    let test = [dialogue(&["A:en:a:A", "B:de:B:b", "A:en:c:C", "A:en:c:C"]), english("d e f")];
    let leaking = [english("a b x"), english("ａ"), dialogue(&["A:de:A:", "B:de:C:other"])];
    let innocent =
        [english("a b x y"), english("a d x"), dialogue(&["A:en:c:C", "A:en:x:X"]), english("A")];
    let (job, test) = beside_test(
        written(data.path(), &[&leaking[..], &innocent].concat(), json!({"exclude": "test"})),
        written(data.path(), &test, json!({})),
    );
    let (corpus, _, report) = job.prepare();
    assert_eq!(report.dropped.excluded, 6);
    let texts = |chat: Dialogue| chat.turns.into_iter().map(|turn| turn.text).collect::<Vec<_>>();
    assert!(corpus.dialogues().map(texts).eq(innocent.map(texts)));
    assert_eq!(overlap(&job), [7, 5, 2]);

    let (test, mut inputs) = (Corpus::open(test.output()).unwrap(), job.inputs.clone());
    assert_eq!(Seen::of_turns(&test, &inputs).unwrap(), None);
    inputs.insert(Role::Leaks("chat".into()), job.output().into());
    let seen = Seen::of_turns(&test, &inputs).unwrap().unwrap();
    assert_eq!(seen, [true, true, true, true, true, false, false]);
}

/// A chat of the turns between bars, whose translations are in capitals.
fn chat(texts: &str) -> Dialogue {
    let turn = |text: &str| format!("A:en:{text}:{}", text.to_uppercase());
    dialogue(&texts.split('|').map(turn).collect::<Vec<_>>())
}

/// Prepares `training` without `test`. It gives how many dialogues stay, and the source texts that
/// training learns from, sorted and between bars.
fn decontaminated(training: &[Dialogue], test: &[Dialogue]) -> (u64, String) {
    let data = TempDir::new().unwrap();
    let [training, test] = [training, test].map(|it| written(data.path(), it, json!({})));
    let (mut job, _test) = beside_test(training, test);
    job.decontaminate = vec!["test".into()];
    let (corpus, tokenizer, report) = job.prepare();
    let rows = trained(&corpus, Turns::All, &tokenizer);
    let mut texts: Vec<_> = rows.iter().filter_map(|row| row.rsplit(['|', '>']).nth(1)).collect();
    texts.sort_unstable();
    (report.dialogues, texts.join("|"))
}

const LONG: &str = "my parcel has not come although you sent it last week";

#[test]
fn a_copy_of_a_test_dialogue_is_removed_even_with_a_turn_corrected() {
    let test = [chat("a|b|c|d|e"), chat("where is my parcel")];
    let training = ["a|b|c|d|e", "ａ|b|c|d|x", "where is my parcel", "a|b|y"].map(chat);
    assert_eq!(decontaminated(&training, &test), (1, "a|b|y".into()));
}

#[test]
fn a_test_pair_is_removed_by_either_language_unless_it_is_a_stock_phrase() {
    let test = pairs(&["the cat is asleep:die Katze schläft", "Thank you:Danke"]);
    let training =
        pairs(&["the cat is asleep:x", "the cat is sleeping:die Katze schläft", "Thank you:Danke"]);
    assert_eq!(decontaminated(&training, &test), (1, "Thank you".into()));
}

#[test]
fn a_test_dialogue_within_a_longer_one_or_cut_into_pairs_is_not_learnt() {
    let test = [chat(&format!("hi|{LONG}"))];
    assert_eq!(decontaminated(&[chat(&format!("hi|{LONG}|x|y"))], &test), (1, "x|y".into()));
    assert_eq!(decontaminated(&pairs(&["hi:HI", &format!("{LONG}:x")]), &test).1, "hi");
}

#[test]
fn a_scripted_greeting_stays_though_it_is_a_whole_test_chat() {
    let greeted = |rest| chat(&format!("{LONG}|{rest}"));
    let test = [chat(LONG), chat("how can I help you"), greeted("a"), greeted("b"), greeted("c")];
    let training = [greeted("x"), chat("how can I help you|y")];
    assert_eq!(decontaminated(&training, &test), (2, format!("how can I help you|{LONG}|x|y")));
}

#[test]
fn training_on_the_test_set_is_refused_with_the_remedy() {
    let synthetic = source(".".as_ref(), json!({"format": "synthetic", "dialogues": 200}));
    let (mut job, _test) = beside_test(synthetic.clone(), synthetic);
    job.decontaminate = vec!["test".into()];
    job.vocabulary(261).unwrap();
    assert_refused(job.corpus(), "without the dialogues of test");
    assert_refused(job.corpus(), "set `decontaminate: false`");
}

/// Its grammar is so small that nearly every test turn occurs in training, but no test chat does.
#[test]
fn the_quick_start_loses_nothing() {
    let synthetic = |kind, dialogues, seed| {
        let written =
            json!({"format": "synthetic", "kind": kind, "dialogues": dialogues, "seed": seed});
        source(".".as_ref(), written)
    };
    let (mut job, mut test) = beside_test(synthetic("pairs", 8000, 1), synthetic("chats", 40, 4));
    test.sources.push(synthetic("chats", 100, 5));
    test.prepare();
    job.sources.extend([synthetic("chats", 1000, 2), synthetic("chats", 3000, 3)]);
    job.decontaminate = vec!["test".into()];
    assert_eq!(job.prepare().2.dropped.excluded, 0);
    let [turns, same_text, _] = overlap(&job);
    assert!(10 * same_text > 9 * turns, "{same_text} of {turns}");
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn bcontrast_shares_stock_phrases_with_its_test_set_but_no_dialogue() {
    let test = public_data::bcontrast("test1_corpus-with_gold_references");
    let train = Source { exclude: vec!["test".into()], ..public_data::bcontrast("train") };
    let (job, _test) = beside_test(train, test);
    let report = job.prepare().2;
    let [turns, _, same_pair] = overlap(&job);
    assert_eq!((turns, (100.0 * same_pair as f64 / turns as f64).round()), (2100, 21.0));
    assert_eq!(report.dialogues, 550);
}
