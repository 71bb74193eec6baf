//! A `concat` model, which continues from its own translations.

use mmt_dialogue::Side;
use mmt_model::{Heads, Search};
use mmt_ops::{Alone, Kernels, Layout, open_cpu};
use mmt_spec::{Context, ContextEncoder, Formality};

use super::*;
use crate::Translator;
use crate::protocol::Refusal;

const TURNS: [(&str, &str); 4] =
    [("en", "the bag"), ("de", "kommt die Lampe"), ("en", "is it a lamp"), ("en", "on Thursday")];

/// It has random weights, on which any change of its input shows.
fn concat() -> tempfile::TempDir {
    let SavedModel { model, tokenizer, .. } = SavedModel::load(&released("trained")).unwrap();
    let context = Some(Context::new(ContextEncoder::Concat, 2));
    let config = Config { context, heads: Heads::default(), ..model.config().clone() };
    let config = config.with_formality_tags(|words| tokenizer.encode(words, Side::Source));
    let (model, folder) = (Model::new(config.unwrap()), tempfile::tempdir().unwrap());
    model.save(folder.path(), &model.initial_weights(1)).unwrap();
    tokenizer.save(&folder.path().join(files::TOKENIZER)).unwrap();
    folder
}

#[test]
fn a_file_is_translated_as_a_live_chat_is_and_its_references_are_not_read() {
    let folder = concat();
    let (mut translator, loaded) = ChatTranslator::load(&load(folder.path())).unwrap();
    assert_eq!((loaded.supplied_turns, loaded.own_turns), (0, 2));
    let (mut so_far, mut live) = (Dialogue::chat(String::new(), Vec::new()), Vec::new());
    for turn in chat(&TURNS).dialogue.turns {
        let is_own = turn.language == "en";
        so_far.turns.push(turn);
        if is_own {
            let found = one(&mut translator, Translate::newest(so_far.clone()));
            so_far.turns[found.turn].translation = Some(found.text.clone());
            live.push(found);
        }
    }
    assert!(live.iter().all(|it| !it.missing_context));

    let mut file = so_far.clone();
    file.turns.iter_mut().for_each(|turn| turn.translation = Some("die Tasche".into()));
    let requests = [Translate::file(file.clone()), chat(&TURNS[..3]), english("hey")];
    let found = all(&mut translator, requests);
    assert_eq!(found[..3], live);
    // An earlier turn that comes without its translation is translated again.
    assert_eq!(found[3], live[1]);
    assert_ne!(one(&mut translator, Translate::newest(file)), live[2]);
}

#[test]
fn a_back_translated_chat_is_translated_without_reading_its_originals() {
    let folder = concat();
    let cpu = |layout: &Layout| open_cpu(layout, Kernels::Fused, Box::<Alone>::default());
    let search = Search { beam: 2, length_penalty: 0.6 };
    let mut translator = Translator::load(folder.path(), cpu, search).unwrap();
    let [one, other] = ["die Tasche", "kommt die Lampe"].map(|original| {
        let mut dialogue = chat(&[("de", original), ("de", "am Donnerstag")]).dialogue;
        for (turn, english) in dialogue.turns.iter_mut().zip(["the bag", "on Thursday"]) {
            turn.translation = Some(english.into());
        }
        translator.translate_chats(&[dialogue], &[0, 1], &|_| {}).unwrap()
    });
    assert_eq!(one[1].context, ["the bag"]);
    assert_eq!(one, other);
}

#[test]
fn the_formality_is_the_requests_or_the_commands_or_that_of_the_earlier_turns() {
    let folder = concat();
    let ask = |load_with, formality| {
        let mut translator = open(&Load { formality: load_with, ..load(folder.path()) });
        // The form stands further back than the turns that the model reads.
        let turns = [("de", "hast du es"), ("de", "ja"), ("de", "gut"), ("en", "the bag")];
        one(&mut translator, Translate { formality, ..chat(&turns) })
    };
    let [formal, informal] = [Formality::Formal, Formality::Informal].map(Some);
    assert_eq!(ask(None, None), ask(formal, informal));
    assert_eq!(ask(formal, None), ask(None, formal));
    assert_ne!(ask(None, None), ask(formal, None));

    let flat = load(&released("trained"));
    let answers = open(&flat).translate(vec![Translate { formality: formal, ..english("hey") }]);
    let [Err(Refusal::BadInput(problem))] = &answers.unwrap()[..] else { panic!() };
    assert!(problem.contains("cannot be told the formality"), "{problem}");
    assert!(ChatTranslator::load(&Load { formality: formal, ..flat }).is_err());
}

#[test]
fn spans_are_owed_by_the_new_turn_alone() {
    let folder = concat();
    let mut request = chat(&[("en", "order 4711 or 815"), ("en", "Is it 4711?\nIt is 42.")]);
    request.dialogue.turns[0].translation = Some("Bestellung 4711 oder 815".into());
    let text = one(&mut open(&load(folder.path())), request).text;
    let lines: Vec<_> = text.lines().collect();
    assert!(lines.len() == 2 && lines[0].contains("4711") && lines[1].contains("42"), "{text}");
    assert!(!text.contains("815"), "{text}");
}
