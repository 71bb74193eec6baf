//! `score`.

use serde_json::{Value, json};

use crate::harness::{Workdir, assert_has};

fn rounded(scores: &Value, metrics: &[&str]) -> String {
    let figures = metrics.iter().map(|metric| format!("{:.4}", scores[metric].as_f64().unwrap()));
    figures.collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn published_outputs_get_the_scores_that_sacrebleu_gives_them() {
    let workdir = Workdir::new();
    let data = std::env::var("MMT_TEST_DATA").expect("MMT_TEST_DATA names the public corpora");
    std::os::unix::fs::symlink(data, workdir.path("data")).unwrap();

    let gold = "data/bcontrast/test1_corpus-with_gold_references.json";
    for (system, expected) in [
        ("primary", "56.6684 72.7952 33.7402"),
        ("contrastive1", "55.6442 72.4713 34.1142"),
        ("contrastive2", "56.3738 72.9517 33.6909"),
    ] {
        let hyp = format!("data/umd/outputs/{system}.json");
        let scores = workdir
            .json(&format!("score --hyp {hyp} --ref {gold} --format bcontrast --language de"));
        assert_eq!(rounded(&scores, &["bleu", "chrf", "ter"]), expected, "{system}");
    }

    for (language, sets, expected) in [
        ("de", &["A"][..], "38.3685 64.6401"),
        ("de", &["A", "B"], "52.3153 69.7390"),
        ("zh", &["A"], "49.1039 44.3515"),
    ] {
        let file = |part: &str| {
            format!("data/wmt22-scores/generaltest2022.en-{language}.{part}.{language}")
        };
        let references: Vec<_> = sets.iter().map(|set| file(&format!("ref.{set}"))).collect();
        let (hyp, references) = (file("hyp.Online-B"), references.join(" "));
        let scores =
            workdir.json(&format!("score --hyp {hyp} --ref {references} --language {language}"));
        assert_eq!(rounded(&scores, &["bleu", "chrf"]), expected, "{language} {sets:?}");
    }
}

fn chat(id: &str, translations: [&str; 2]) -> String {
    let turns = json!([
        {"speaker": "A", "language": "en", "text": "Where is it?", "translation": translations[0]},
        {"speaker": "B", "language": "de", "text": "Hier.", "translation": translations[1]},
    ]);
    json!({"id": id, "turns": turns}).to_string() + "\n"
}

#[test]
fn lines_and_dialogues_score_alike() {
    let workdir = Workdir::new();
    let (hypothesis, reference) = ("Wo ist sie denn nun", "Wo ist sie denn jetzt");
    workdir.write("hyp.txt", format!("\u{feff}{hypothesis}\r\n\r\n"));
    workdir.write("ref.txt", reference);
    workdir.write("hyp.jsonl", chat("d1", [hypothesis, ""]));
    workdir.write("ref.jsonl", chat("d1", [reference, "Here."]));

    let mut scores = workdir.json("score --hyp hyp.txt --ref ref.txt");
    // BLEU is (4/5 · 3/4 · 2/3 · 1/2)^(1/4), and one word in five is wrong.
    assert_eq!(rounded(&scores, &["bleu", "ter"]), "66.8740 20.0000");
    // Only dialogues have the source, whose "it" makes "sie" a case.
    let pronouns = json!({"accuracy": 100.0, "cases": 1, "right": 1, "wrong": 0});
    scores["discourse"] = json!({"formality": null, "pronouns": pronouns, "terms": null});
    assert_eq!(workdir.json("score --hyp hyp.jsonl --ref ref.jsonl --format jsonl"), scores);
    assert_eq!(
        workdir.json("score --hyp hyp.txt --ref ref.jsonl --format jsonl --language de"),
        scores
    );
}

#[test]
fn a_language_is_the_same_in_any_spelling() {
    let workdir = Workdir::new();
    let chats = |text, [en, de]: [&str; 2]| {
        let spelt = chat("d2", [text, "Here."]).replace(r#""en""#, en).replace(r#""de""#, de);
        chat("d1", [text, "Here."]) + &spelt
    };
    workdir.write("ref.jsonl", chats("Wo ist sie denn jetzt", [r#""en-US""#, r#""DE""#]));
    workdir.write("hyp.jsonl", chats("Wo ist sie denn nun", [r#""eng""#, r#""de_DE""#]));
    let scores =
        workdir.json("score --hyp hyp.jsonl --ref ref.jsonl --format jsonl --language deu");
    assert_eq!(rounded(&scores, &["bleu", "ter"]), "66.8740 20.0000");

    // One character in seven is wrong, whether the language is named or left to be seen.
    workdir.write("hyp.txt", "我们今天去学校");
    workdir.write("ref.txt", "我们明天去学校");
    for option in ["--language zho", "--language yue", "--language ZH", ""] {
        let scores = workdir.json(&format!("score --hyp hyp.txt --ref ref.txt {option}"));
        assert_eq!(rounded(&scores, &["bleu", "ter"]), "48.8923 14.2857", "{option}");
    }
}

#[test]
fn files_that_do_not_line_up_are_refused() {
    let workdir = Workdir::new();
    workdir.write("one.txt", "a\n");
    workdir.write("two.txt", "a\nb\n");
    workdir.write("d1.jsonl", chat("d1", ["a", "b"]));
    workdir.write("d2.jsonl", chat("d2", ["a", "b"]).replace("Where", "What"));
    workdir.write("ref.sgm", include_str!("../cases/ref.de.sgm"));
    workdir.write("hyp.sgm", workdir.read("ref.sgm").replace("chat1", "chat2"));
    for (options, message) in [
        ("--hyp hyp.sgm --ref ref.sgm", "hyp.sgm:4: segment 1 of document \"chat2\" stands where"),
        ("--hyp one.txt --ref two.txt", "one.txt has 1 translation, and two.txt has 2 references"),
        ("--hyp one.txt --ref d1.jsonl --format jsonl", "give --language"),
        ("--hyp d2.jsonl --ref d1.jsonl --format jsonl --language de", "d2.jsonl: dialogue d2"),
    ] {
        assert_has(&workdir.fails(2, &format!("score {options}")), message);
    }
}

#[test]
fn the_words_that_depend_on_context_are_scored_and_compared() {
    let workdir = Workdir::new();
    let turns = json!([
        {"speaker": "B", "language": "de", "text": "Ist meine Karte da?", "translation": "Is my card there?"},
        {"speaker": "A", "language": "en", "text": "You will get it.", "translation": "Du bekommst sie."},
        {"speaker": "A", "language": "en", "text": "Your card is new.", "translation": "Deine Karte ist neu."},
    ]);
    let chats = (0..20).map(|id| json!({"id": id, "turns": turns}).to_string() + "\n");
    workdir.write("test.jsonl", chats.collect::<String>());
    workdir.write("alone.txt", "Sie bekommen es.\nDein Ausweis ist neu.\n".repeat(20));
    workdir.write("context.txt", "Du erhältst sie.\nDie Karte ist neu.\n".repeat(20));
    let test = "--ref test.jsonl --format jsonl --language de";

    let choices = |accuracy: f64, [cases, right, wrong]: [u64; 3]| json!({"accuracy": accuracy, "cases": cases, "right": right, "wrong": wrong});
    let expected = json!({
        "formality": choices(50.0, [40, 20, 20]),
        "pronouns": choices(0.0, [20, 0, 20]),
        "terms": choices(0.0, [20, 0, 20]),
    });
    assert_eq!(workdir.json(&format!("score --hyp alone.txt {test}"))["discourse"], expected);
    let text = workdir.ok(&format!("score --hyp context.txt {test}"));
    assert_has(&text, "100.0000  20 right and 0 wrong of 40");

    let compared = workdir.json(&format!("compare alone.txt context.txt {test}"));
    assert_eq!(compared["cases"], json!({"formality": 40, "pronouns": 20, "terms": 20}));
    for kind in ["formality", "pronouns", "terms"] {
        let figures = &compared["systems"][1]["scores"][kind];
        assert_eq!((&figures["mean"], &figures["mark"]), (&json!(100.0), &json!("††")), "{kind}");
    }
}
