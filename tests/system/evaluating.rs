//! What a fine-tuning job reports: the scores before and after, both directions, and each turn.

use serde_json::Value;

use crate::harness::{Workdir, assert_has, ended};

const CHATS: &str = "\
Ticket,Sender,Locale,Message,Translation
T-17,Customer,de,Wo ist Paket 4711?,Where is parcel 4711?
T-17,Agent,en,\"See https://example.com/a?b=1\nIt arrives today.\",Siehe https://example.com/a?b=1 Es kommt heute.
T-17,Agent,en,=1+1,=1+1
T-9,Agent,en,Hello!,Hallo!
";

const JOB: &str = "
name: tuned
languages: {source: en, target: de}
both_directions: true
init: first/model
resources: {device: cpu}
data:
  chat: [{format: synthetic, dialogues: 20, seed: 3}]
  own:
    - format: csv
      path: chats.csv
      columns: {dialogue: Ticket, speaker: Sender, language: Locale, text: Message, translation: Translation}
  more: [{format: synthetic, dialogues: 6, seed: 5}]
optimizer: {learning_rate: 0.005, warmup: 5}
stages:
  - name: finetune
    steps: 40
    batch: {tokens: 256, shards: 1}
    losses: {nct: {task: translate, data: chat}}
    validate: {data: own, every: 40, metric: perplexity}
evaluate: {data: [own, more], beam: 2}";

#[test]
fn a_job_scores_each_direction_before_and_after_and_lists_its_turns() {
    let workdir = Workdir::new();
    workdir.ok("submit tiny.yaml --local --output first --set evaluate=null");
    workdir.write("chats.csv", CHATS);
    workdir.write("job.yaml", JOB);
    let (_, summary) =
        ended(workdir.mmtctl("submit job.yaml --local --output out").output().unwrap(), 0);
    assert_has(&summary, "more.de-en before fine-tuning");
    assert_has(&summary, "in the least confident tenth");

    let report: Value = serde_json::from_str(&workdir.read("out/report.json")).unwrap();
    for corpus in ["more", "more.de-en"] {
        let chrf = |when: &str| report[when][corpus]["chrf"].as_f64().unwrap();
        assert!(chrf("scores") > chrf("scores_before"), "{report:#}");
    }
    for when in ["scores_before", "scores"] {
        let spans = &report[when]["own"]["spans"];
        assert!(spans["out_of"].as_u64() > Some(0) && spans["kept"] == spans["out_of"], "{spans}");
    }

    let table = |corpus: &str| -> Vec<csv::StringRecord> {
        let file = workdir.path(&format!("out/turns/{corpus}.csv"));
        csv::Reader::from_path(file).unwrap().into_records().map(Result::unwrap).collect()
    };
    let places = |rows: &[csv::StringRecord]| -> Vec<String> {
        rows.iter().map(|row| Vec::from_iter(row.iter().take(3)).join(" ")).collect()
    };
    let (forward, reversed) = (table("own"), table("own.de-en"));
    assert_eq!(places(&forward), ["T-17 2 Agent", "T-17 3 Agent", "T-9 1 Agent"]);
    assert_eq!(places(&reversed), ["T-17 1 Customer"]);
    assert_eq!(&reversed[0][4], "Where is parcel 4711?");
    assert_has(&reversed[0][5], "4711");
    // A turn without letters comes back as it is, and a spreadsheet must not compute it.
    assert_eq!(
        Vec::from_iter(forward[1].iter().skip(3)),
        [" =1+1", " =1+1", " =1+1", "100.0", "1.0"]
    );
    // The table keeps a turn's line break, and the translations have one line for each turn.
    assert_eq!(forward[0][5].lines().count(), 2);
    assert_eq!(workdir.read("out/translations/own.txt").lines().count(), 3);

    // New ids reach both tables, and are no reason to train again.
    workdir.write("chats.csv", CHATS.replace("T-17", "U-1"));
    let again = workdir.json("submit job.yaml --local --output out --replace");
    assert_eq!(again["stages"][0]["reused"], true);
    assert_eq!(places(&table("own"))[0], "U-1 2 Agent");
    assert_eq!(places(&table("own.de-en")), ["U-1 1 Customer"]);

    let compared = workdir.json("compare out --test more.de-en");
    assert_eq!(
        compared["systems"][0]["scores"]["chrf"]["mean"],
        report["scores"]["more.de-en"]["chrf"]
    );
}
