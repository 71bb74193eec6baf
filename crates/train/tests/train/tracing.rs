//! The trace of a few steps.

use std::collections::BTreeMap;

use mmt_ops::Precision;
use mmt_spec::files;
use serde_json::Value;

use crate::emulated::gpus;
use crate::fixture::{Job, Run, Start};

struct Slice {
    name: String,
    detail: String,
    /// In nanoseconds.
    start: u64,
    end: u64,
}

/// The slices of each rank's tracks, by their names.
fn tracks(run: &Run) -> BTreeMap<(String, String), Vec<Slice>> {
    let trace: Value = serde_json::from_slice(&run.read(&files::trace("finetune"))).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let named = |kind: &str, id: &str, event: &Value| {
        let found = events.iter().find(|it| it["name"] == kind && it[id] == event[id]);
        text(&found.unwrap()["args"]["name"])
    };
    let mut tracks = BTreeMap::<_, Vec<_>>::new();
    for event in events.iter().filter(|event| event["ph"] == "X") {
        let [start, length] =
            ["ts", "dur"].map(|it| (1e3 * event[it].as_f64().unwrap()).round() as u64);
        let (name, detail) = (text(&event["name"]), text(&event["args"]["detail"]));
        let track = (named("process_name", "pid", event), named("thread_name", "tid", event));
        tracks.entry(track).or_default().push(Slice { name, detail, start, end: start + length });
    }
    // Perfetto drops a slice that overlaps another without lying inside it.
    for slices in tracks.values() {
        let mut open = Vec::new();
        for slice in slices {
            open.retain(|&end| end > slice.start);
            assert!(open.last().is_none_or(|&end| slice.end <= end), "{}", slice.name);
            open.push(slice.end);
        }
    }
    tracks
}

fn details<'a>(slices: impl IntoIterator<Item = &'a Slice>, name: &str) -> Vec<&'a str> {
    let named = slices.into_iter().filter(|slice| slice.name == name);
    let mut details: Vec<_> = named.map(|slice| slice.detail.as_str()).collect();
    details.sort_unstable();
    details
}

#[test]
fn a_trace_has_every_ranks_kernels_and_changes_no_result() {
    let plain = Job::tiny(&[]).run_on_cpus("finetune", 1, Start::default());
    assert!(!plain.output.path().join(files::TRACES_DIR).exists());
    let traced =
        Job::tiny(&["trace={after: 2, steps: 7}"]).run_on_cpus("finetune", 2, Start::default());
    assert_eq!(traced.read("model/model.safetensors"), plain.read("model/model.safetensors"));

    let (tracks, steps) = (tracks(&traced), (3..=9).map(|number| format!("step {number}")));
    let steps: Vec<_> = steps.collect();
    for rank in ["Rank 0", "Rank 1"] {
        let own = &tracks[&(rank.into(), "Steps".into())];
        assert_eq!(details(own, "Step"), steps);
        for name in ["All-reduce", "Gradient norm", "Adam"] {
            assert_eq!(details(own, name).len(), steps.len(), "{name}");
        }
        for name in ["ForwardProduct", "WeightGradientProduct", "Attend", "AddNormBackward"] {
            assert!(details(own, name)[0].contains('×'), "{name}");
        }
        let builders = tracks.iter().filter(|((of, track), _)| of == rank && track != "Steps");
        assert_eq!(details(builders.flat_map(|(_, slices)| slices), "Build the tapes"), steps);
    }
}

#[test]
fn a_short_stage_traces_its_last_steps() {
    let run = Job::tiny(&["trace.after=1000"]).run_on_cpus("finetune", 1, Start::default());
    let tracks = tracks(&run);
    assert_eq!(details(tracks.values().flatten(), "Step"), ["step 18", "step 19", "step 20"]);
    assert!(details(tracks.values().flatten(), "TopK").is_empty(), "validations are left out");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_gpus_trace_has_the_launches_of_each_stream() {
    let run = |changes: &[&str]| {
        let job = Job::tiny(&[&["stages.finetune.steps=4"], changes].concat());
        job.run("finetune", gpus(2, Precision::Bf16, true), Start::default())
    };
    let (plain, traced) = (run(&[]), run(&["trace={after: 1, steps: 2}"]));
    assert_eq!(traced.read("model/model.safetensors"), plain.read("model/model.safetensors"));
    let tracks = tracks(&traced);
    for rank in ["Rank 0", "Rank 1"] {
        assert_eq!(details(&tracks[&(rank.into(), "Steps".into())], "Step"), ["step 2", "step 3"]);
        for (stream, name) in
            [("Main", "ForwardProduct"), ("Main", "attend"), ("Weights", "WeightGradientProduct")]
        {
            let slices = &tracks[&(rank.into(), format!("GPU stream {stream}"))];
            let is_timed = |slice: &Slice| slice.name.contains(name) && slice.end > slice.start;
            assert!(slices.iter().any(is_timed), "{name} on {stream}");
        }
        // The emulator's transfers take no time.
        let network = &tracks[&(rank.into(), "GPU stream Network".into())];
        assert!(details(network, "Exchange")[0].ends_with("floats"));
    }
}
