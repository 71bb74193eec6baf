use mmt_corpus::tasks;
use mmt_dialogue::Dialogue;
use mmt_spec::{LeaksTask, Overlap, Role, Source};
use serde_json::json;
use tempfile::TempDir;

use crate::{dialogue, preparation::Job, public_data, written};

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
    let done = tasks::leaks(&task, &job.inputs, job.output(), &|_, _| {}).unwrap();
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
    let (job, _test) = beside_test(
        written(data.path(), &[&leaking[..], &innocent].concat(), json!({"exclude": "test"})),
        written(data.path(), &test, json!({})),
    );
    let (corpus, _, report) = job.prepare();
    assert_eq!(report.dropped.excluded, 6);
    let texts = |chat: Dialogue| chat.turns.into_iter().map(|turn| turn.text).collect::<Vec<_>>();
    assert!(corpus.dialogues().map(texts).eq(innocent.map(texts)));
    assert_eq!(overlap(&job), [7, 5, 2]);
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
