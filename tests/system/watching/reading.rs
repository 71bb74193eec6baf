//! Whether the pages say what is so, and can be read on any screen.

use serde_json::json;

use super::browser::Browser;
use crate::cluster::Cluster;
use crate::minio::Minio;

/// The lowest ratio of WCAG's between a badge's text and its background.
const CONTRAST: &str = "(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d');
  const luminance = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((it) => it / 255).map((it) => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return Math.min(...['queued', 'running', 'succeeded', 'failed', 'draining'].map((state) => {
    const badge = document.body.appendChild(document.createElement('span'));
    badge.className = `badge ${state}`;
    const { color, backgroundColor } = getComputedStyle(badge);
    const ratio = luminance(color) / luminance(backgroundColor);
    return Math.max(ratio, 1 / ratio);
  }));
})()";

/// Its first stage is called `data`, its sweep's points are close, and its last stage stops early.
const ODD: &str = "
name: odd
languages: {source: en, target: de}
data:
  chat: [{format: synthetic, dialogues: 3, seed: 3}]
  test: [{format: synthetic, dialogues: 2, seed: 4}]
vocabulary: {size: 500}
model: {width: 16, ffn: 16, heads: 2, layers: 1}
optimizer: {learning_rate: 0.02, warmup: 5}
resources: {device: cpu}
stages:
  - {name: data, steps: 400, batch: &batch {tokens: 64, shards: 1}, losses: &losses {sent: {task: translate, data: chat}}}
  - name: finetune
    steps: 5000
    batch: *batch
    losses: *losses
    validate: {data: test, every: 5, metric: perplexity, stop_after: 1}
sweep:
  - stage: finetune
    validate: {data: test, metric: perplexity}
    grid: [{set: stages.finetune.label_smoothing, values: [0.1, 0.100001]}]
evaluate: {data: test, beam: 1}";

fn in_view(selector: &str) -> String {
    let top = format!("document.querySelector({selector:?})?.getBoundingClientRect().top");
    format!("{top} >= 0 && {top} < innerHeight")
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_jobs_figures_mean_what_they_say_and_fit_a_phone() {
    let cluster = Cluster::start(&[1], 1);
    cluster.write("odd.yaml", ODD);
    let report = cluster.json("submit odd.yaml --wait");
    let browser = Browser::signed_in(&cluster, "job=job-1&stage=data");
    assert_eq!(browser.texts(".box .name")[..2], ["data", "data"]);
    assert_eq!(browser.texts(".box .detail")[1], "done, 400 steps");
    assert!(browser.texts(".chart output")[0].ends_with(", mean of 2 steps"));
    assert!(browser.texts("main > .heading")[0].contains("its finished tasks computed for"));
    let ranked = browser.texts("tr:has([data-reveals]) .number");
    assert!(ranked.len() == 2 && ranked[0] != ranked[1], "{ranked:?}");

    browser.resize(390, 500);
    browser.click("tr:has(.winner) [data-reveals]");
    browser.wait_for("#stage dd", "label_smoothing=0.1");
    browser.wait_until(&in_view("#stage dl"));
    browser.wait_for(
        "#stage dd",
        &format!("stopped early, at {} of 5,000", report["stages"][1]["step"]),
    );

    for place in ["job=job-1", "", "view=workers", "view=compare&jobs=job-1"] {
        browser.evaluate(&format!("location.hash = {place:?}"));
        let title = place.strip_prefix("job=").or(place.strip_prefix("view=")).unwrap_or("jobs");
        browser.wait_until(&format!(
            "document.title.startsWith({:?})",
            title.split('&').next().unwrap()
        ));
        let widest = "Math.max(...[...document.querySelectorAll('td')].map(it => it.getBoundingClientRect().right))";
        assert!(browser.evaluate(widest).as_f64().unwrap() <= 390.0, "{place}");
        assert!(
            browser.evaluate("document.body.scrollWidth").as_f64().unwrap() <= 390.0,
            "{place}"
        );
    }
    for theme in ["light", "dark"] {
        let features = json!([{"name": "prefers-color-scheme", "value": theme}]);
        browser.emulate("Emulation.setEmulatedMedia", json!({"features": features}));
        assert!(browser.evaluate(CONTRAST).as_f64().unwrap() >= 4.5, "{theme}");
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn jobs_are_filtered_picked_and_laid_side_by_side() {
    let cluster = Cluster::start(&[1], 1);
    let reports = [1, 2]
        .map(|seed| cluster.json(&format!("submit tiny.yaml --wait --set seed={seed} --tag pair")));
    (0..20).for_each(|_| _ = cluster.ok("submit tiny.yaml --set resources.device=cuda"));
    let browser = Browser::signed_in(&cluster, "");
    browser.resize(1280, 500);
    browser.click("td a[href='#job=job-1']");
    browser.wait_for("h1", "tinysucceeded");
    assert_eq!(browser.evaluate("scrollY"), 0);

    browser.click("#jobs");
    browser.enter("#filter", "owner:nobody");
    browser.wait_for(".empty", "None of the 22 jobs matches");
    browser.click(".empty a");
    browser.click(".tag");
    browser.wait_until("document.querySelectorAll('tbody tr').length === 2");
    assert_eq!(browser.texts("td .set"), ["seed=2", "seed=1"]);
    browser.click("tr:last-child .pick");
    browser.wait_for(".pick", "Picked");
    browser.click("tr:first-child .pick");
    browser.click("#compare");
    browser.wait_for("h1", "Comparison");

    assert_eq!(browser.texts("h2"), ["Scores", "pretrain", "intermediate", "finetune"]);
    assert_eq!(
        [0, 1].map(|at| browser.texts(&format!(".chart .series-{at} polyline")).len()),
        [4, 4]
    );
    for (shown, report) in browser.texts("tr:nth-child(2) td.number").iter().zip(&reports) {
        let chrf = report["scores"]["test"]["chrf"].as_f64().unwrap();
        assert!((shown.parse::<f64>().unwrap() - chrf).abs() <= 0.005, "{shown} {chrf}");
    }
    assert_eq!((browser.texts("td.number").len(), browser.texts(".callout").len()), (6, 0));
}

#[test]
#[ignore = "needs chromium, chromedriver and minio"]
fn a_dialogue_from_s3_has_its_own_id_and_speakers() {
    let minio = Minio::start();
    let mut cluster =
        Cluster::start_with(minio.workdir(), "--artifacts s3://mmt/runs", "--cache cache");
    cluster.add_worker(1, 1);
    let turns = json!([
        {"speaker": "customer", "language": "de", "text": "Wo ist es?", "translation": "Where is it?"},
        {"speaker": "agent", "language": "en", "text": "On its way.", "translation": "Unterwegs."},
    ]);
    cluster.write("test.jsonl", json!({"id": "ticket-7", "turns": turns}).to_string());
    cluster.write("job.yaml", "extends: tiny.yaml\ndata: {test: [{path: test.jsonl}]}");
    cluster.ok("submit job.yaml --output out");
    let browser = Browser::signed_in(&cluster, "job=job-1");
    assert_eq!(browser.texts(".dialogue-id"), ["dialogue ticket-7"]);
    let model = cluster.read("out/translations/test.txt");
    let why = "Written in de already, so this test does not translate it.";
    let rows = [
        ["customer", "Wo ist es?", why, "Where is it?"],
        ["agent", "On its way.", model.trim_end_matches('\n'), "Unterwegs."],
    ];
    assert_eq!(browser.texts(".dialogue td"), rows.concat());
}
