//! The samples of a `concat` model, context dropout, and the formality of a chat.

use std::collections::HashSet;

use mmt_corpus::{Batch, Corpus, Sampler, Sampling, Translation, Window};
use mmt_spec::{Context, ContextEncoder, Formality, Objective, Turns};
use mmt_tokenizer::Tokenizer;

use crate::helpers::{dialogue, en_de, sampling};

fn window(encoder: ContextEncoder, dropout: f32) -> Window {
    Some(Context { encoder, turns: 3, dropout: Some(dropout) }).into()
}

/// Each chat has ten turns, of which every third is the other party's. Only the fifth says *du*.
fn chats() -> (Corpus, Tokenizer) {
    let turn = |chat: usize, at: usize| match at {
        4 => format!("a:en:you {chat} {at}:für dich {chat} {at}"),
        _ if at.is_multiple_of(3) => format!("b:de:für Sie {chat} {at}:you {chat} {at}"),
        _ => format!("a:en:you {chat} {at}:für Sie {chat} {at}"),
    };
    let chat = |chat| dialogue(&Vec::from_iter((0..10).map(|at| turn(chat, at))));
    let (chats, tokenizer) = (Vec::from_iter((0..100).map(chat)), Tokenizer::learn(&["you"], 300));
    let tokenizer = tokenizer.unwrap();
    (Corpus::from_dialogues("chats", &chats, &tokenizer, &en_de()).unwrap(), tokenizer)
}

fn sampler(corpus: &Corpus, turns: Turns, window: Window) -> Sampler {
    let sampling = Sampling { window, ..sampling(Objective::Translate { turns }, 200, 1) };
    Sampler::new(&sampling, std::slice::from_ref(corpus)).unwrap()
}

fn learnt<'a>(sample: &Translation<'a>) -> Vec<&'a [u32]> {
    let earlier = sample.row.context.iter().filter(|turn| turn.is_learnt);
    earlier.map(|turn| turn.target).chain([sample.target]).collect()
}

/// Also checks that each step's totals count the tokens that it learns.
fn epoch(sampler: &Sampler) -> Vec<Translation<'_>> {
    let step = |step| {
        let Batch::Translation(batch) = sampler.batch(step, 0) else { panic!() };
        let tokens: usize = batch.iter().flat_map(learnt).map(|target| target.len() + 1).sum();
        assert_eq!(sampler.totals(step).target_tokens, tokens as u64);
        batch
    };
    (1..=sampler.steps_per_epoch()).flat_map(step).collect()
}

#[test]
fn an_epoch_learns_a_turn_at_most_once_and_under_no_tag_but_its_own() {
    let (corpus, tokenizer) = chats();
    for (turns, expected) in [(Turns::All, 700..1000), (Turns::Spoken, 520..600)] {
        let sampler = sampler(&corpus, turns, window(ContextEncoder::Concat, 0.2));
        let (samples, mut seen) = (epoch(&sampler), HashSet::new());
        for sample in &samples {
            assert!(sample.row.context.len() <= 3);
            assert!(sample.row.context.iter().all(|it| !it.is_learnt || !it.tokens.is_empty()));
            for text in learnt(sample).into_iter().map(|target| tokenizer.decode(target)) {
                let form = Formality::of("de", &text);
                assert!(sample.row.formality.is_none_or(|tag| Some(tag) == form), "{text}");
                assert!(seen.insert(text));
            }
        }
        assert!(expected.contains(&seen.len()), "{}", seen.len());
        let share = |holds: &dyn Fn(&Translation) -> bool| {
            samples.iter().filter(|&it| holds(it)).count() as f32 / samples.len() as f32
        };
        assert!((0.4..0.6).contains(&share(&|it| it.row.formality.is_some())));
        assert!(share(&|it| it.row.context.iter().any(|turn| turn.tokens.is_empty())) > 0.15);
    }
}

#[test]
fn dropout_takes_the_history_from_its_share_of_the_samples() {
    let (corpus, _) = chats();
    for encoder in [ContextEncoder::Flat, ContextEncoder::Concat] {
        let [never, half] = [0.0, 0.5].map(|dropout| {
            let sampler = sampler(&corpus, Turns::All, window(encoder, dropout));
            let samples = epoch(&sampler);
            samples.iter().filter(|it| !it.row.context.is_empty()).count() as f32
                / samples.len() as f32
        });
        // Even without dropout, one of a chat's three or more passages may be its last turn alone.
        assert!(never > 0.66 && (0.4..0.6).contains(&(half / never)), "{never} {half}");
    }
}

#[test]
fn a_turn_keeps_its_speakers_last_form_or_else_takes_the_other_partys() {
    let chat = dialogue(&[
        "a:en:Hello.:Hallo.",
        "b:de:Kannst du helfen?:",
        "a:en:What do you need?:Was brauchen Sie?",
        "b:de:Das weißt du.:",
        "a:en:Yes.:Ja.",
    ]);
    let tokenizer = Tokenizer::learn(&["you"], 300).unwrap();
    let corpus = Corpus::from_dialogues("chat", &[chat], &tokenizer, &en_de()).unwrap();
    let turns = corpus.spoken(window(ContextEncoder::Concat, 0.0));
    let forms: Vec<_> = turns.iter().map(|turn| turn.row.formality).collect();
    assert_eq!(forms, [None, Some(Formality::Informal), Some(Formality::Formal)]);
    assert_eq!(turns[1].context, ["Hello.", "Kannst du helfen?"]);
    assert!(turns[1].row.context[1].tokens.is_empty() && !turns[1].missing_context);
}
