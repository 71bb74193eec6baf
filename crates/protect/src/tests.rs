mod glossaries;
mod messages;
mod numbers;
mod properties;
mod training;

use mmt_spec::Languages;

use crate::{Message, Protector, Sentence};

fn languages(pair: &str) -> Languages {
    let (source, target) = pair.split_once('-').unwrap();
    Languages { source: source.into(), target: target.into() }
}

fn protector(pair: &str) -> Protector {
    Protector::new(&languages(pair))
}

/// Splits for a model that knows every character.
fn split(protector: &Protector, text: &str) -> Message {
    protector.split(text, &|_| true, &|_| true)
}

fn shown(message: &Message) -> Vec<&str> {
    message.sentences().iter().map(Sentence::text).collect()
}

/// The translation of a message, from what a model wrote for each sentence.
fn assemble(message: &Message, outputs: &[impl AsRef<str>]) -> String {
    let outputs = message.sentences().iter().zip(outputs);
    let restored = outputs.map(|(sentence, output)| sentence.checker().restore(output.as_ref()));
    message.assemble(&restored.collect::<Vec<_>>())
}

/// Whether a search may write `output` byte by byte, and then end.
fn accepts(sentence: &Sentence, output: &str) -> bool {
    let (checker, output) = (sentence.checker(), output.as_bytes());
    (0..output.len()).all(|length| checker.progress(&output[..length]).is_some())
        && checker.progress(output).is_some_and(|progress| progress.missing == 0)
}

/// Checks what the model reads of `source`, and what its outputs are made into.
#[track_caller]
fn check(protector: &Protector, source: &str, sentences: &[[&str; 2]], expected: &str) {
    let message = split(protector, source);
    let (inputs, outputs): (Vec<_>, Vec<_>) = sentences.iter().map(|&[a, b]| (a, b)).unzip();
    assert_eq!(shown(&message), inputs);
    for (sentence, output) in message.sentences().iter().zip(&outputs) {
        assert!(accepts(sentence, output), "{output}");
    }
    assert_eq!(assemble(&message, &outputs), expected);
}
