use std::collections::BTreeSet;

use mmt_corpus::{Batch, Corpus, Sampler, Sampling, Totals, Translation};
use mmt_spec::{Context, ContextEncoder, MAX_ROW_TOKENS, Objective, Turns};

use crate::{assert_refused, byte_tokenizer, corpus, dialogue, sampling, show};

const ALL: Objective = Objective::Translate { turns: Turns::All };
const SPOKEN: Objective = Objective::Translate { turns: Turns::Spoken };

/// Distinct sentence pairs of mixed lengths.
fn pairs(numbers: std::ops::Range<usize>) -> Corpus {
    let pair =
        |n: usize| dialogue(&[format!(":en:{n}{}:{}", "e".repeat(n % 13), "d".repeat(1 + n % 17))]);
    corpus(&numbers.map(pair).collect::<Vec<_>>())
}

fn batch(sampler: &Sampler, step: u64, shard: usize) -> Vec<Translation<'_>> {
    let Batch::Translation(samples) = sampler.batch(step, shard) else {
        panic!("not translations")
    };
    samples
}

fn tokens(batch: &[Translation]) -> [usize; 2] {
    let source = batch.iter().map(|sample| sample.row.utterance.len() + 1).sum();
    [source, batch.iter().map(|sample| sample.target.len() + 1).sum()]
}

#[test]
fn an_epoch_has_each_example_once_within_the_budget() {
    for (examples, budget, shards) in
        [(2, 64, 8), (5, 20, 8), (40, 100, 1), (900, 64, 3), (900, 512, 4)]
    {
        let corpora = [pairs(0..examples / 2), pairs(examples / 2..examples)];
        let sampler = Sampler::new(&sampling(ALL, budget, shards), &corpora).unwrap();
        let steps = sampler.steps_per_epoch();
        for epoch in [0, 1, 1_000_000_000] {
            let mut seen = BTreeSet::new();
            for step in epoch * steps + 1..=(epoch + 1) * steps {
                let batches: Vec<_> =
                    (0..shards).map(|shard| batch(&sampler, step, shard)).collect();
                assert!(batches.iter().flat_map(|batch| tokens(batch)).all(|sum| sum <= budget));
                let update = batches.concat();
                assert!(!update.is_empty());
                let (samples, target_tokens) =
                    ([update.len() as u64, 0], tokens(&update)[1] as u64);
                assert_eq!(sampler.totals(step), Totals { target_tokens, samples });
                assert!(update.iter().all(|sample| seen.insert(sample.row.utterance)));
            }
            assert_eq!(seen.len(), examples);
        }
    }
}

#[test]
fn shards_are_nearly_full_and_none_is_a_scrap() {
    for examples in (3000..3100).step_by(20) {
        let sampler = Sampler::new(&sampling(ALL, 1024, 1), &[pairs(0..examples)]).unwrap();
        let fill = |step| tokens(&batch(&sampler, step, 0)).into_iter().max().unwrap();
        let mut fills: Vec<_> = (1..=sampler.steps_per_epoch()).map(fill).collect();
        fills.sort_unstable();
        assert!(fills[0] > 490 && fills[2] > 1000, "{fills:?}");
    }
}

#[test]
fn every_epoch_mixes_the_examples_anew() {
    let sampler = Sampler::new(&sampling(ALL, 512, 1), &[pairs(0..3000)]).unwrap();
    let members = |step| -> BTreeSet<_> {
        batch(&sampler, step, 0).iter().map(|s| s.row.utterance).collect()
    };
    let (first, steps) = (members(1), sampler.steps_per_epoch());
    let most_shared =
        (steps + 1..=2 * steps).map(|step| members(step).intersection(&first).count()).max();
    assert!(most_shared.unwrap() < first.len() / 2, "{most_shared:?} of {}", first.len());
}

#[test]
fn a_batch_depends_on_seed_stage_and_loss_alone() {
    let base = sampling(ALL, 256, 2);
    let sampler = |sampling| Sampler::new(&sampling, &[pairs(0..500)]).unwrap();
    let (used, fresh) = (sampler(base), sampler(base));
    (1..77).for_each(|step| drop(used.batch(step, 1)));
    assert_eq!(used.batch(77, 1), fresh.batch(77, 1));
    for other in [
        Sampling { seed: 2, ..base },
        Sampling { stage: "x", ..base },
        Sampling { loss: "x", ..base },
    ] {
        assert_ne!(sampler(other).batch(77, 1), fresh.batch(77, 1));
    }
}

#[test]
fn context_is_in_the_source_language_with_relative_speakers() {
    let chats = [corpus(&[
        dialogue(&["A:en:a:A", "B:de:B:b", "B:de:C:c", "C:en:d:D", "B:en:e:E"]),
        dialogue(&["A:de:F:", "B:en:g:G"]),
        dialogue(&[":de:H:h"]),
    ])];
    let tokenizer = byte_tokenizer();
    let rows = |sampling| {
        let sampler = Sampler::new(&sampling, &chats).unwrap();
        let show = |s: &Translation| {
            format!("{}>{}", show(&s.row, &tokenizer), tokenizer.decode(s.target))
        };
        let mut rows: Vec<_> = batch(&sampler, 1, 0).iter().map(show).collect();
        rows.sort_by_key(|row| row.chars().last());
        rows.join(" ")
    };
    assert_eq!(rows(sampling(ALL, 99, 1)), "a>A *a|b>B *a|b|c>C *a|*b|*c|d>D b|c|*d|e>E g>G h>H");
    assert_eq!(
        rows(Sampling { window: 0.into(), ..sampling(SPOKEN, 99, 1) }),
        "a>A d>D e>E g>G h>H"
    );

    let turns = chats[0].scored(2).unwrap();
    let shown: Vec<_> = turns.iter().map(|turn| show(&turn.row, &tokenizer)).collect();
    assert_eq!(shown, ["a", "*b|*c|d", "c|*d|e", "g", "h"]);
    assert_eq!((&turns[2].context[..], turns[2].reference), (&["c", "d"][..], Some("E")));
    assert!(turns[3].missing_context && !turns[2].missing_context);
}

#[test]
fn dia_reads_the_history_as_it_was_spoken() {
    let chats = [corpus(&[dialogue(&["A:en:a:A", "B:de:B:b", "B:de:C:", "A:en:d:D"])])];
    let context = Some(Context::new(ContextEncoder::Dia, 3));
    let turn = &chats[0].spoken(context)[1];
    assert_eq!(show(&turn.row, &byte_tokenizer()), "a|*B|*C|d");
    assert!(turn.context == ["a", "B", "C"] && !turn.missing_context);

    let sampling = Sampling { window: context.into(), ..sampling(SPOKEN, 99, 1) };
    let sampler = Sampler::new(&sampling, &chats).unwrap();
    assert!(batch(&sampler, 1, 0).iter().any(|sample| sample.row == turn.row));
}

#[test]
fn long_rows_lose_their_oldest_context_and_long_pairs_are_counted() {
    let long = format!("A:en:{}end:x", "w".repeat(2000));
    let chats = [corpus(&[dialogue(&["A:en:old:x", &long, "A:en:new:x", "A:en:now:x"])])];
    let turns = chats[0].spoken(3);
    assert!(turns[1].truncated && turns[1].row.context.is_empty() && !turns[3].truncated);
    assert_eq!([turns[1].row.tokens(), turns[3].row.tokens()], [MAX_ROW_TOKENS; 2]);
    let shown = show(&turns[3].row, &byte_tokenizer());
    assert!(shown.starts_with('w') && shown.ends_with("wend|new|now"), "{shown}");

    let sampler = Sampler::new(&sampling(ALL, 4096, 1), &chats).unwrap();
    assert_eq!(
        sampler.summary(),
        "loss main of stage tune: samples: 3; steps an epoch: 1; dropped as too long: 1"
    );
}

#[test]
fn having_no_samples_or_references_is_an_error_that_says_why() {
    for (objective, turn, budget, why) in [
        (ALL, "A:en:a:", 99, "no turn that it takes has text in both en and de"),
        (SPOKEN, "A:de:a:b", 99, "no turn is spoken in en"),
        (ALL, "A:en:abc:d", 4, "every pair is too long for a row or for `tokens: 4`"),
    ] {
        let result = Sampler::new(&sampling(objective, budget, 1), &[corpus(&[dialogue(&[turn])])]);
        assert_refused(result, format!("loss main of stage tune has no samples in chat: {why}"));
    }
    assert_refused(corpus(&[dialogue(&["A:de:a:b"])]).scored(0), "no turn is spoken in en");
    let chats = corpus(&[dialogue(&["A:en:a:b", "A:en:c:"])]);
    assert_refused(chats.scored(0), "1 of its 2 en turns have no de reference");
}
