//! The metrics against worked examples, published scores and sacreBLEU itself.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use mmt_metrics::{Error, Settings, TerOptions, bleu, chrf, score, ter};
use mmt_spec::BleuTokenizer;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

#[track_caller]
fn assert_close(value: f64, expected: f64) {
    assert!((value - expected).abs() < 1e-9, "{value} is not {expected}");
}

#[test]
fn worked_examples() {
    let references = [vec!["a b c d e f"]];
    let value = bleu(&["a b c x e"], &references, BleuTokenizer::Mteval13a).unwrap().value;
    let precisions: f64 = 4.0 / 5.0 * (2.0 / 4.0) * (1.0 / 3.0) * (0.5 / 2.0);
    assert_close(value, 100.0 * (1.0 - 6.0 / 5.0_f64).exp() * precisions.powf(0.25));

    let recall = (2.0 / 6.0 + 1.0 / 5.0) / 2.0;
    assert_close(chrf(&["ab"], &references).unwrap().value, 500.0 * recall / (4.0 + recall));

    // One shift and one substitution.
    assert_close(
        ter(&["D e f a b x"], &references, TerOptions::default()).unwrap().value,
        200.0 / 6.0,
    );
}

#[test]
fn chinese_is_scored_by_character() {
    let scores =
        score(&["我们今天去学校"], &[vec!["我们明天去学校"]], &Settings::for_language("zh-CN"))
            .unwrap();
    assert_close(scores.ter, 100.0 / 7.0);
    assert_close(
        scores.bleu,
        100.0 * (6.0 / 7.0 * (4.0 / 6.0) * (2.0 / 5.0) * 0.25_f64).powf(0.25),
    );
    assert_eq!(scores.signatures.bleu, "nrefs:1|case:mixed|eff:no|tok:zh|smooth:exp|version:2.6.0");
}

#[test]
fn lines_must_pair_up() {
    let none: [&str; 0] = [];
    let unequal = Error::Unequal { hypotheses: 1, set: 2, lines: 2 };
    assert_eq!(chrf(&["a"], &[vec!["a"], vec!["a", "b"]]), Err(unequal));
    assert_eq!(chrf(&none, &[none.to_vec()]), Err(Error::NoHypotheses));
    assert_eq!(chrf(&["a"], &Vec::<Vec<&str>>::new()), Err(Error::NoReferences));
}

fn public_file(name: &str) -> String {
    let folder = PathBuf::from(env::var_os("MMT_TEST_DATA").expect("MMT_TEST_DATA is set"));
    fs::read_to_string(folder.join(name)).unwrap()
}

fn agent_targets(name: &str) -> Vec<String> {
    let dialogues: Value = serde_json::from_str(&public_file(name)).unwrap();
    let turns = dialogues.as_object().unwrap().values().flat_map(|turns| turns.as_array().unwrap());
    let agent = turns.filter(|turn| turn["speaker"] == "agent");
    agent.map(|turn| turn["target"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn umd_systems_have_their_known_scores() {
    let references = [agent_targets("bcontrast/test1_corpus-with_gold_references.json")];
    for (system, expected) in [
        ("primary", "56.6684 72.7952 33.7402"),
        ("contrastive1", "55.6442 72.4713 34.1142"),
        ("contrastive2", "56.3738 72.9517 33.6909"),
    ] {
        let output = agent_targets(&format!("umd/outputs/{system}.json"));
        let scores = score(&output, &references, &Settings::for_language("de")).unwrap();
        assert_eq!(format!("{:.4} {:.4} {:.4}", scores.bleu, scores.chrf, scores.ter), expected);
    }
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn wmt22_systems_have_their_official_scores() {
    for (language, sets, expected) in [
        ("de", &["ref.A"][..], "38.3685 64.6401"),
        ("de", &["ref.A", "ref.B"], "52.3153 69.7390"),
        ("zh", &["ref.A"], "49.1039 44.3515"),
    ] {
        let lines = |name: &&str| -> Vec<String> {
            let file = format!("wmt22-scores/generaltest2022.en-{language}.{name}.{language}");
            public_file(&file).lines().map(String::from).collect()
        };
        let (output, references) =
            (lines(&"hyp.Online-B"), sets.iter().map(lines).collect::<Vec<_>>());
        let scores = score(&output, &references, &Settings::for_language(language)).unwrap();
        assert_eq!(format!("{:.4} {:.4}", scores.bleu, scores.chrf), expected);
    }
}

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "a", "b", "the", "The", "it's", "'s", "3", "14", ".", ",", "..", "-", "-\n", "\n-", "\n", "\t",
    "\r", "\x1c", "\u{85}", "\u{a0}", "\u{2000}", "\u{200b}", "\u{3000}", "&amp;", "&amp;lt;", "&QUOT;",
    "&amp;amp;", "&gt;", "<skipped>", "(", "$", "`", "_", "/", "ß", "İ", "ΟΔΟΣ", "e\u{301}", "٣", "—",
    "“", "€", "好", "吗", "，", "。", "ひらがな", "カ", "𠀀", "👍🏽",
];

/// A line of `words` pieces, then as many edited copies of it as `copies`.
fn awkward_lines(random: &mut ChaCha8Rng, words: usize, copies: usize) -> Vec<String> {
    // Few kinds of word make many possible shifts, up to the limit of TER's search.
    let kinds = *[3, 6, AWKWARD.len(), AWKWARD.len()].choose(random).unwrap();
    let piece = |random: &mut ChaCha8Rng| {
        let any = char::from_u32(random.random_range(0x1f00..0x10000)).unwrap_or('?').to_string();
        let text =
            if random.random_bool(0.05) { &any } else { AWKWARD[random.random_range(0..kinds)] };
        format!("{text}{}", if random.random_bool(0.7) { " " } else { "" })
    };
    let original: Vec<_> = (0..words).map(|_| piece(random)).collect();
    let edited = |_| {
        let mut line = original.clone();
        for _ in 0..random.random_range(0..6) {
            let start = random.random_range(0..=line.len());
            let end = random.random_range(start..=line.len());
            match random.random_range(0..8) {
                0 => drop(line.drain(start..end)),
                1 => line.truncate(start % 3),
                2..5 => line[start..end].rotate_left((end - start) / 3),
                _ => line.insert(start, piece(random)),
            }
        }
        line.concat()
    };
    (0..copies).map(edited).collect()
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, with sacrebleu"]
fn awkward_text_scores_as_in_sacrebleu() {
    use BleuTokenizer::{Char, Mteval13a, Zh};
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let (mut cases, mut ours) = (Vec::new(), Vec::new());
    for case in 0..800 {
        let (words, lines) = if case % 20 == 0 { (120, 1) } else { (case % 24, 1 + case % 3) };
        let sets = random.random_range(1..=3);
        let segments: Vec<_> =
            (0..lines).map(|_| awkward_lines(&mut random, words, 1 + sets)).collect();
        let column = |set: usize| segments.iter().map(|copies| &copies[set]).collect::<Vec<_>>();
        let (hypotheses, references) = (column(0), (1..=sets).map(column).collect::<Vec<_>>());

        let bleu_tokenizer =
            *[Mteval13a, Zh, Char, BleuTokenizer::None].choose(&mut random).unwrap();
        let [normalized, case_sensitive, asian]: [bool; 3] = random.random();
        let settings =
            Settings { bleu_tokenizer, ter: TerOptions { normalized, case_sensitive, asian } };
        ours.push(score(&hypotheses, &references, &settings).unwrap());
        cases.push(json!({
            "hypotheses": hypotheses,
            "references": references,
            "tokenizer": bleu_tokenizer,
            "ter": {"normalized": normalized, "case_sensitive": case_sensitive, "asian_support": asian},
        }));
    }

    let mut python = Command::new(env::var_os("MMT_TEST_PYTHON").expect("MMT_TEST_PYTHON is set"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sacrebleu_scores.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    serde_json::to_writer(python.stdin.take().unwrap(), &cases).unwrap();
    let output = python.wait_with_output().unwrap();
    let theirs: Vec<[(f64, String); 3]> = serde_json::from_slice(&output.stdout).unwrap();

    assert_eq!(theirs.len(), cases.len());
    let settings = |signature: &str| signature.split_once("|version:2.").unwrap().0.to_owned();
    for ((case, scores), theirs) in cases.iter().zip(ours).zip(theirs) {
        let signatures = [scores.signatures.bleu, scores.signatures.chrf, scores.signatures.ter];
        let ours = [scores.bleu, scores.chrf, scores.ter].into_iter().zip(signatures);
        for (ours, theirs) in ours.zip(theirs) {
            assert!((ours.0 - theirs.0).abs() < 1e-9, "{ours:?} is not {theirs:?} for {case}");
            assert_eq!(settings(&ours.1), settings(&theirs.1));
        }
    }
}
