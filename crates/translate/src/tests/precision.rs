//! Translating in bf16 and int8.

use super::*;
use crate::protocol::Precision;

const TEXTS: [&str; 5] = [
    "the bag arrives on Thursday .",
    "hey, is it a lamp",
    "Track it at www.example.org/help",
    "Is the lamp here? It arrives on Thursday.",
    "thank you",
];

fn open_in(model: &str, precision: Precision) -> ChatTranslator {
    open(&Load { precision: Some(precision), ..load(&released(model)) })
}

#[test]
fn rounding_moves_the_confidence_a_little_and_keeps_a_sure_translation() {
    let translate = |precision| one(&mut open_in("trained", precision), english(TEXTS[0]));
    let exact = translate(Precision::F32);
    assert_eq!(one(&mut open(&load(&released("trained"))), english(TEXTS[0])), exact);
    for rounded in [Precision::Bf16, Precision::Int8].map(translate) {
        let change = (rounded.confidence - exact.confidence).abs();
        assert!(
            rounded.text == exact.text && 0.0 < change && change < 0.02,
            "{rounded:?} {exact:?}"
        );
    }
}

#[test]
fn a_gpu_refuses_int8_before_the_model_is_read() {
    let load = Load { precision: Some(Precision::Int8), ..Load::new("none".into(), Device::Cuda) };
    let error = ChatTranslator::load(&load).err().unwrap().to_string();
    assert!(error.contains("int8 runs only on a CPU") && error.contains("--device cpu"), "{error}");
}

#[test]
fn in_int8_a_turn_does_not_depend_on_its_batch_and_keeps_its_link() {
    for model in ["trained", "imported"] {
        let mut translator = open_in(model, Precision::Int8);
        let alone = TEXTS.map(|text| one(&mut translator, english(text)));
        assert_eq!(all(&mut translator, TEXTS.map(english)), alone);
        assert!(alone[2].text.contains("www.example.org/help"));
    }
}
