//! Counts what the GPU engine allocates for a large model. No kernel runs, and no page is touched.

use std::rc::Rc;

use mmt_emulator::{Emulator, Member};
use mmt_model::{Config, Heads, Model, Translation, Vocabulary};
use mmt_ops::gpu::{self, Settings, Topology};
use mmt_ops::{Meter, Precision, Tape, Term, Update};
use mmt_spec::{Languages, Norm, Row};

/// What a card of 24 GiB has left beside the CUDA context, cuBLASLt and NCCL, for which 2 GiB are set aside.
const ROOM: usize = 22 << 30;

/// The shape of NLLB-200 1.3B.
fn model() -> Model {
    let shape = mmt_spec::Model {
        width: 1024,
        ffn: 8192,
        heads: 16,
        layers: 24,
        decoder_layers: 24,
        norm: Norm::Pre,
        tie_output: true,
        ..Default::default()
    };
    Model::new(Config::new(
        Languages { source: "en".into(), target: "de".into() },
        shape.into(),
        Vocabulary { size: 256_206, sha256: String::new(), special_tokens: Default::default() },
        None,
        Heads::default(),
    ))
}

/// The bytes of one of `ranks`, after a step in which each has so many shards of 1,024 tokens.
fn peak(model: &Model, ranks: usize, shards: usize) -> usize {
    let sentence = [100; 31];
    let row = Row::new(Vec::new(), &sentence);
    let samples: Vec<_> =
        (0..32).map(|_| Translation { row: row.clone(), target: &sentence }).collect();
    let mut tape = Tape::with_dropout(1);
    let term = Term { share: 1.0, weight: 1.0, meter: Meter(0) };
    model.translation_loss(&mut tape, &samples, 0.1, term);

    let member = Member::unheard(Topology { rank: 0, nodes: vec![ranks] });
    let emulator = Rc::new(Emulator::in_group(member).skipping(""));
    let settings = Settings { precision: Precision::Bf16, graphs: false, reduces: true };
    let mut engine = gpu::open_untried(model.layout(), emulator, settings).unwrap();
    let update =
        Update { rate: 0.0, betas: [0.0; 2], epsilon: 1.0, clip: None, ranges: Vec::new() };
    engine.step(&vec![vec![tape]; shards], &update).unwrap();
    engine.peak_device_bytes().unwrap()
}

#[test]
fn a_model_of_1_3_billion_parameters_fits_cards_of_24_gb() {
    let model = model();
    assert!((1_300_000_000..1_400_000_000).contains(&model.parameter_count()));
    let peaks = [(1, 1), (2, 1), (4, 1), (8, 1), (8, 2)].map(|(ranks, shards)| {
        let peak = peak(&model, ranks, shards);
        println!("{ranks} ranks of {shards} shards: {:.1} GiB", peak as f64 / f64::from(1 << 30));
        peak
    });
    let [one, two, four, eight, with_two_shards] = peaks;
    assert!(one > 24 << 30 && two < ROOM && four < two && eight < four, "{peaks:?}");
    // The tree sets one gradient aside.
    assert_eq!((with_two_shards - eight) / model.parameter_count(), 4);
}
