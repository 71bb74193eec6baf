//! A job's trace, from its key to the output folder.

use serde_json::Value;

use crate::cluster::Cluster;
use crate::harness::{assert_has, ended};

#[test]
fn a_trace_arrives_in_the_output_folder_and_changes_no_task() {
    let cluster = Cluster::start(&[2], 1);
    assert_has(&cluster.fails(2, "submit tiny.yaml --set trace.steps=0"), "trace.steps");
    let submit = "submit tiny.yaml --set resources.min=2 --set evaluate=null";
    cluster.ok(&format!("{submit} --set trace.steps=2 --output traced"));
    for stage in ["pretrain", "intermediate", "finetune"] {
        let text = cluster.read(&format!("traced/traces/{stage}.json"));
        let trace: Value = serde_json::from_str(&text).unwrap();
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let ranks =
            events.filter(|event| event["name"] == "Adam").map(|event| event["pid"].clone());
        assert_eq!(ranks.collect::<Vec<_>>(), [1, 1, 2, 2]);
    }

    // The steps' times are those of the first job, so nothing ran again.
    cluster.ok(&format!("{submit} --output plain"));
    assert_eq!(cluster.read("plain/metrics.jsonl"), cluster.read("traced/metrics.jsonl"));
    assert!(!cluster.path("plain/traces").exists());

    let other = format!("{submit} --set stages.finetune.steps=3");
    cluster.ok(&format!("{other} --wait"));
    let again = cluster.mmtctl(&format!("{other} --set trace.steps=2 --output late")).output();
    assert_has(&ended(again.unwrap(), 0).1, "stage finetune has no trace");
}
