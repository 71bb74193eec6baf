//! What keeps a fine-tuned model general: a stage's own dropout, and general text mixed back in.

use crate::fixture::{Job, Run, Start, model_in};

#[test]
fn a_stage_trains_with_its_own_dropout_and_saves_the_models() {
    let train = |set: &[&str]| {
        let job = Job::tiny(&[set, &["stages.finetune.steps=3"]].concat());
        job.run_on_cpus("finetune", 1, Start::default())
    };
    let own = train(&["stages.finetune.dropout=0.3"]);
    let rates = ["model.dropout=0.3", "model.attention_dropout=0.3", "model.relu_dropout=0.3"];
    own.assert_same_as(&train(&rates));
    assert_ne!(own.steps(), train(&[]).steps());
    let (model, _) = model_in(own.output.path());
    let shape = model.config().shape();
    assert_eq!([shape.dropout, shape.attention_dropout], [0.1, 0.0]);
}

#[test]
fn the_more_general_text_weighs_the_less_of_it_is_forgotten() {
    let job = |weight: f64| {
        Job::tiny(&[
            "data.extra=[{format: synthetic, kind: pairs, dialogues: 40, seed: 5}]",
            "data.chat.0.dialogues=1",
            "stages.pretrain.steps=60",
            "stages.finetune.steps=40",
            "stages.finetune.context=null",
            "stages.finetune.losses={ud: null, sd: null, ud_mono: null, sd_mono: null}",
            &format!(
                "stages.finetune.losses.general={{task: translate, data: pairs, weight: {weight}}}"
            ),
            "stages.finetune.validate={data: extra, every: 40, metric: perplexity}",
        ])
    };
    let before = job(0.0).run_on_cpus("pretrain", 1, Start::default());
    let start = Start { after: Some(&before), ..Start::default() };
    let perplexity = |run: Run| run.outcome().validation.as_ref().unwrap().value;
    let [none, some, much] =
        [0.0, 0.05, 1.0].map(|weight| perplexity(job(weight).run_on_cpus("finetune", 1, start)));
    assert!(none > some && some > much, "{none}, {some} and {much}");
}
