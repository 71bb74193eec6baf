//! The metrics against worked examples and published scores.

use mmt_metrics::{Error, Settings, TerOptions, bleu, chrf, fleiss_kappa, score, ter};
use mmt_spec::BleuTokenizer;

use crate::{agent_targets, assert_close, wmt22};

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
fn every_spelling_of_chinese_is_scored_alike() {
    for label in ["ZH", "zho", "cmn", "yue", "zh_TW", "zho_Hans", "Chinese"] {
        assert_eq!(Settings::for_language(label), Settings::for_language("zh"), "{label}");
    }
}

#[test]
fn one_wrong_character_is_one_error_where_spaces_do_not_part_words() {
    for (language, hypothesis, reference, errors, ter_signature) in [
        // tercom keeps a run of kana together, so this sentence has eight tokens.
        ("jpn", "荷物は明日届きます。", "荷物は今日届きます。", 1.0 / 8.0, "tok:tercom|norm:yes"),
        ("ko-KR", "소포가 내일 도착합니다", "소포가 매일 도착합니다", 1.0 / 10.0, "tok:char"),
        ("th", "ของมาแลว", "ของมาแลง", 1.0 / 8.0, "tok:char"),
    ] {
        let scores =
            score(&[hypothesis], &[vec![reference]], &Settings::for_language(language)).unwrap();
        let by_character = bleu(&[hypothesis], &[vec![reference]], BleuTokenizer::Char).unwrap();
        assert!(scores.bleu > 50.0, "{language}: {}", scores.bleu);
        assert_eq!(scores.signatures.bleu, by_character.signature);
        assert_close(scores.ter, 100.0 * errors);
        assert!(scores.signatures.ter.contains(ter_signature), "{}", scores.signatures.ter);
    }
}

#[test]
fn lines_must_pair_up() {
    let none: [&str; 0] = [];
    let unequal = Error::Unequal { hypotheses: 1, set: 2, lines: 2 };
    assert_eq!(chrf(&["a"], &[vec!["a"], vec!["a", "b"]]).err(), Some(unequal));
    assert_eq!(chrf(&none, &[none.to_vec()]).err(), Some(Error::NoHypotheses));
    assert_eq!(chrf(&["a"], &Vec::<Vec<&str>>::new()).err(), Some(Error::NoReferences));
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
        ("cmn", &["ref.A"], "49.1039 44.3515"),
    ] {
        let lines = |name: &&str| wmt22(&mmt_language::code(language).unwrap(), name);
        let (output, references) =
            (lines(&"hyp.Online-B"), sets.iter().map(lines).collect::<Vec<_>>());
        let scores = score(&output, &references, &Settings::for_language(language)).unwrap();
        assert_eq!(format!("{:.4} {:.4}", scores.bleu, scores.chrf), expected);
    }
}

/// The worked example of Wikipedia's article on it: 14 raters, 10 subjects and 5 categories.
#[test]
fn kappa_has_its_published_value() {
    let ratings = [
        [0, 0, 0, 0, 14],
        [0, 2, 6, 4, 2],
        [0, 0, 3, 5, 6],
        [0, 3, 9, 2, 0],
        [2, 2, 8, 1, 1],
        [7, 7, 0, 0, 0],
        [3, 2, 6, 3, 0],
        [2, 5, 3, 2, 2],
        [6, 5, 2, 1, 0],
        [0, 2, 2, 3, 7],
    ];
    assert_eq!(format!("{:.3}", fleiss_kappa(&ratings).unwrap()), "0.210");

    assert_eq!(fleiss_kappa(&[[3, 0], [0, 3]]), Some(1.0));
    assert_eq!(fleiss_kappa(&[[1, 1], [1, 1]]), Some(-1.0));
    assert_eq!(fleiss_kappa(&[[3, 0], [3, 0]]), None);
    assert_eq!(fleiss_kappa(&[[1, 0], [0, 1]]), None);
}
