//! The dashboard, as a person uses it.

use serde_json::json;

use super::Web;
use super::browser::Browser;
use crate::faults::drill::Drill;
use crate::harness::until;

const TEXT: &str = "</td><img src=x onerror=\"document.title='run'\">";
const REFERENCE: &str = "<script>document.title='run'</script> &amp; 你好";

const JOB: &str = "
extends: tiny.yaml
name: <script>
checkpoint: {every: 2}
data: {odd: [{format: jsonl, path: odd.jsonl}]}
evaluate: {data: odd}
sweep:
  - stage: intermediate
    validate: {data: test, metric: perplexity}
    grid: [{set: stages.intermediate.steps, values: [1, 2]}]";

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_job_is_followed_to_its_translations_and_its_markup_stays_text() {
    let drill = Drill::new();
    let dialogues = [(TEXT, REFERENCE), ("Hi!", "Hallo!")].map(|(text, reference)| {
        let turn = json!({"speaker": 1, "language": "en", "text": text, "translation": reference});
        json!({"turns": [turn]}).to_string()
    });
    drill.write("odd.jsonl", dialogues.join("\n"));
    drill.write("job.yaml", JOB);
    drill.freeze_after(1, 3);
    drill.ok("submit job.yaml --set resources.min=2");

    let browser = Browser::start(&drill);
    browser.open(&Web::of(&drill).url);
    browser.enter("#token", drill.read("state/worker.token").trim());
    browser.wait_for("#notice", "not a valid token");
    browser.enter("#token", drill.read("state/user.token").trim());
    browser.wait_for("td", "finetune 3 / 4");
    assert_eq!(browser.texts("td .name"), ["<script>"]);
    assert_eq!(browser.evaluate("document.cookie"), "");
    let refusals = browser.complaints();
    assert_eq!(refusals.to_string().matches("401 (Unauthorized)").count(), 2, "{refusals}");

    browser.click("#workers");
    browser.wait_for("td", "job-1/finetune");
    assert_eq!(browser.texts("td .name"), ["node0", "node1"]);
    browser.click("td a");
    browser.wait_for("h1", "<script>running");
    assert_eq!(browser.texts(".lambda output"), ["0.75"]);

    // The page follows with no help.
    drill.wait_for_log("[finetune] checkpoint at step 2");
    drill.kill(drill.frozen_rank(1));
    browser.wait_for("h1", "<script>succeeded");
    browser.wait_for(".restarts", "Restarted from step 2");
    let titles = browser.texts("figcaption span");
    assert_eq!(titles[..4], ["Weighted loss", "Validation: Perplexity", "λ", "Loss: nct"]);
    assert_eq!((titles.len(), browser.texts("line.restart").len()), (8, 8));
    assert_eq!(browser.texts(".lambda output"), ["1"]);
    assert_eq!(browser.texts(".box .name")[..3], ["data", "pretrain", "round 1"]);
    assert_eq!(browser.texts(".badge.winner").len(), 1);

    drill.ok("download job-1 out");
    let model = drill.read("out/translations/odd.txt");
    let model = model.lines().next().unwrap();
    assert_eq!(browser.texts(".dialogue td"), ["1", TEXT, model, REFERENCE]);
    for (sort, column) in [("chrf", 5), ("confidence", 6)] {
        browser.click(&format!(".chip[href*='sort={sort}']"));
        browser.wait_for(&format!(".chip[href*='sort={sort}'][aria-current]"), "");
        let shown = browser.texts(&format!(".turns td:nth-child({column})"));
        let figures: Vec<f64> = shown.iter().map(|figure| figure.parse().unwrap()).collect();
        assert!(figures.len() == 2 && figures.is_sorted(), "{sort}: {figures:?}");
    }
    assert!(browser.texts(".turns td").contains(&TEXT.to_owned()));
    assert_eq!(browser.evaluate("document.querySelector('main :is(img, script)')"), json!(null));
    assert_eq!(browser.evaluate("document.title"), "job-1 · mmt");
    browser.click(".chip[href*='dialogue=2']");
    browser.wait_for(".dialogue", "Hallo!");
    browser.click(".box[href*='pretrain']");
    until("another stage", || (browser.texts("figcaption span").len() == 2).then_some(()));
    assert_eq!(browser.complaints(), json!([]));

    browser.click("#sign-out");
    browser.wait_for("#sign-in", "");
    assert_eq!(browser.texts("main"), [""]);
}
