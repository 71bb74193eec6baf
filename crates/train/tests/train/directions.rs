//! One model for both directions.

use std::fs;

use mmt_spec::Validation;

use crate::fixture::{Job, Run, Start, model_in};

const BOTH: &str = "both_directions=true";

fn kept(run: &Run) -> &Validation {
    run.outcome().validation.as_ref().unwrap()
}

#[test]
fn both_directions_are_learnt_and_their_scores_averaged() {
    let train = |both, ranks| {
        let job = Job::tiny(&[
            both,
            "data.valid.0.dialogues=4",
            "stages.pretrain.steps=30",
            "stages.pretrain.validate={data: valid, every: 15, metric: perplexity}",
            "sweep=[{stage: pretrain, validate: {data: valid, metric: perplexity}, grid: [{set: seed, values: [1]}]}]",
        ]);
        (job.run_on_cpus("pretrain", ranks, Start::default()), job)
    };
    let (run, job) = train(BOTH, 1);
    assert!(run.steps()[0].losses.keys().eq(["sent", "sent.de-en"]));
    assert!(model_in(run.output.path()).0.config().both_directions);
    let [early, late] = run.validations()[..] else { panic!("{:?}", run.validations()) };
    assert!(late.directions.keys().eq(["en-de", "de-en"]));
    assert!(late.directions.iter().all(|(name, &value)| value < early.directions[name]));
    assert_eq!(late.value, late.directions.values().sum::<f64>() / 2.0);
    train(BOTH, 2).0.assert_same_as(&run);

    let ranked =
        job.run_on_cpus("validate:pretrain", 1, Start { after: Some(&run), ..Start::default() });
    assert_eq!(kept(&ranked).directions, late.directions);

    let (one_way, _) = train("both_directions=false", 1);
    assert!(kept(&one_way).directions.is_empty());
}

#[test]
fn a_direction_that_nobody_spoke_is_not_validated() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let turn =
        r#"{"speaker": "agent", "language": "en", "text": "Hello.", "translation": "Hallo."}"#;
    fs::write(&file, format!(r#"{{"turns": [{turn}]}}"#)).unwrap();
    let job = Job::tiny(&[
        BOTH,
        &format!("data.valid=[{{format: jsonl, path: {:?}}}]", file.path()),
        "stages.pretrain.validate={data: valid, every: 6, metric: perplexity}",
    ]);
    let run = job.run_on_cpus("pretrain", 1, Start::default());
    assert!(kept(&run).directions.is_empty() && kept(&run).value > 1.0);
}
