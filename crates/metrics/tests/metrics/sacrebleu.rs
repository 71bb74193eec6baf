//! Scores and p-values beside those of sacreBLEU, on random and on real text.

use std::env;
use std::process::{Command, Stdio};

use mmt_metrics::{Bootstrap, Settings, TerOptions, each_score};
use mmt_spec::BleuTokenizer::{self, Char, Mteval13a, Zh};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::{agent_targets, wmt22};

struct Case {
    hypotheses: Vec<String>,
    references: Vec<Vec<String>>,
    settings: Settings,
}

impl Case {
    fn json(&self) -> Value {
        let TerOptions { normalized, case_sensitive, asian, .. } = self.settings.ter;
        json!({
            "hypotheses": self.hypotheses,
            "references": self.references,
            "tokenizer": self.settings.bleu_tokenizer,
            "ter": {"normalized": normalized, "case_sensitive": case_sensitive, "asian_support": asian},
        })
    }
}

/// Gives what sacreBLEU says of each metric, for each case.
fn ask_sacrebleu(cases: Vec<Value>) -> Vec<[Value; 3]> {
    let mut python = Command::new(env::var_os("MMT_TEST_PYTHON").expect("MMT_TEST_PYTHON is set"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sacrebleu_scores.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    serde_json::to_writer(python.stdin.take().unwrap(), &cases).unwrap();
    let answers: Vec<_> =
        serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(answers.len(), cases.len());
    answers
}

fn assert_same_scores(cases: &[Case]) {
    let settings = |signature: &str| signature.split_once("|version:2.").unwrap().0.to_owned();
    for (case, theirs) in cases.iter().zip(ask_sacrebleu(cases.iter().map(Case::json).collect())) {
        let ours = each_score(&case.hypotheses, &case.references, &case.settings).unwrap();
        for (ours, theirs) in ours.iter().zip(theirs) {
            let gap = ours.value - theirs["score"].as_f64().unwrap();
            assert!(gap.abs() < 1e-9, "{} is not {theirs} for {}", ours.value, case.json());
            assert_eq!(settings(&ours.signature), settings(theirs["signature"].as_str().unwrap()));
        }
    }
}

/// sacreBLEU is given our resamples, so only its sums in single precision may differ.
fn assert_same_p_values(case: &Case, baseline: &[String]) {
    let bootstrap = Bootstrap { resamples: 400, seed: 7 };
    let draw = |resample| Vec::from_iter(bootstrap.draw(resample, baseline.len()));
    let mut question = case.json();
    question["baseline"] = json!(baseline);
    question["resamples"] = (0..bootstrap.resamples).map(draw).collect();

    let [system, baseline] = [&case.hypotheses[..], baseline].map(|lines| {
        let scores = each_score(lines, &case.references, &case.settings).unwrap();
        scores.map(|score| bootstrap.estimate(&[&score.statistics]))
    });
    let mut p_values = Vec::new();
    for ((system, baseline), theirs) in
        system.iter().zip(&baseline).zip(&ask_sacrebleu(vec![question])[0])
    {
        let (p_value, [low, high]) = (system.p_value(baseline), system.interval());
        assert!(
            (p_value - theirs["p_value"].as_f64().unwrap()).abs() < 1.5 / 400.0,
            "{p_value} {theirs}"
        );
        assert!(((high - low) / 2.0 - theirs["radius"].as_f64().unwrap()).abs() < 1e-3, "{theirs}");
        p_values.push(p_value);
    }
    assert!(p_values.iter().any(|p| (0.01..0.5).contains(p)), "too easy a case: {p_values:?}");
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

/// The hypotheses, then `sets` sets of references.
fn awkward_columns(
    random: &mut ChaCha8Rng,
    lines: usize,
    words: usize,
    sets: usize,
) -> Vec<Vec<String>> {
    let segments: Vec<_> = (0..lines).map(|_| awkward_lines(random, words, 1 + sets)).collect();
    (0..=sets).map(|set| segments.iter().map(|copies| copies[set].clone()).collect()).collect()
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, with sacrebleu"]
fn awkward_text_scores_as_in_sacrebleu() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let cases = (0..800).map(|case| {
        let (words, lines) = if case % 20 == 0 { (120, 1) } else { (case % 24, 1 + case % 3) };
        let sets = random.random_range(1..=3);
        let mut references = awkward_columns(random, lines, words, sets);
        let bleu_tokenizer = *[Mteval13a, Zh, Char, BleuTokenizer::None].choose(random).unwrap();
        let [normalized, case_sensitive, asian]: [bool; 3] = random.random();
        let ter = TerOptions { normalized, case_sensitive, asian, by_character: false };
        Case {
            hypotheses: references.remove(0),
            references,
            settings: Settings { bleu_tokenizer, ter },
        }
    });
    assert_same_scores(&Vec::from_iter(cases));
}

#[test]
#[ignore = "needs MMT_TEST_DATA, and MMT_TEST_PYTHON with sacrebleu"]
fn real_text_scores_as_in_sacrebleu_with_the_papers_settings() {
    let cases = [("de", Mteval13a, &["ref.A", "ref.B"][..]), ("zh", Char, &["ref.A"])];
    assert_same_scores(&cases.map(|(language, bleu_tokenizer, sets)| {
        let lines = |name: &&str| wmt22(language, name).into_iter().step_by(20).collect();
        let ter = TerOptions {
            normalized: true,
            case_sensitive: true,
            ..Settings::for_language(language).ter
        };
        Case {
            hypotheses: lines(&"hyp.Online-B"),
            references: sets.iter().map(lines).collect(),
            settings: Settings { bleu_tokenizer, ter },
        }
    }));
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, with sacrebleu"]
fn text_without_spaces_scores_as_in_sacrebleu() {
    let case = |language, hypothesis: &str, reference: &str| Case {
        hypotheses: vec![hypothesis.into()],
        references: vec![vec![reference.into()]],
        settings: Settings::for_language(language),
    };
    assert_same_scores(&[case("ja", "荷物は明日届きます。", "荷物は今日届きます。")]);

    // sacreBLEU's TER cannot split Thai, so it is given the characters with spaces between them.
    let (hypothesis, reference) = ("พัสดุจะมาถึงพรุ่งนี้ OK", "วันนี้พัสดุจะมาถึง ok");
    let spaced = |text: &str| text.chars().flat_map(|c| [c, ' ']).collect::<String>();
    let theirs = ask_sacrebleu(vec![case("th", &spaced(hypothesis), &spaced(reference)).json()]);
    let ours = each_score(&[hypothesis], &[vec![reference]], &Settings::for_language("th"));
    for (ours, theirs) in ours.unwrap().iter().zip(&theirs[0]) {
        crate::assert_close(ours.value, theirs["score"].as_f64().unwrap());
    }
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, with sacrebleu"]
fn awkward_text_has_sacrebleus_p_values() {
    let mut references = awkward_columns(&mut ChaCha8Rng::seed_from_u64(2), 150, 12, 3);
    let (hypotheses, baseline) = (references.remove(0), references.remove(0));
    assert_same_p_values(
        &Case { hypotheses, references, settings: Settings::for_language("de") },
        &baseline,
    );
}

#[test]
#[ignore = "needs MMT_TEST_DATA, and MMT_TEST_PYTHON with sacrebleu"]
fn umd_systems_have_sacrebleus_p_values() {
    let case = Case {
        hypotheses: agent_targets("umd/outputs/contrastive1.json"),
        references: vec![agent_targets("bcontrast/test1_corpus-with_gold_references.json")],
        settings: Settings::for_language("de"),
    };
    assert_same_p_values(&case, &agent_targets("umd/outputs/primary.json"));
}
