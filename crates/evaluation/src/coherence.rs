//! How well translations fit the turns before them (Zhou et al., section 4.7.1).

use mmt_dialogue::Dialogue;
use mmt_metrics::{Context, Embedding, Scale, Statistics, WordVectors};
use mmt_spec::Languages;

use crate::comparison::{Comparison, Entry, Measure, Significance};
use crate::error::{Error, Result};
use crate::systems::Systems;
use crate::test_set::{Chats, TestSet, respell};

/// How many contexts a translation is held against. The comparison has a measure for each as a
/// cosine, and then one for each on the scale of 0 to 1.
pub const CONTEXTS: usize = 4;
/// Each context has a name in JSON and a title.
const NAMED_CONTEXTS: [(Context, &str, &str); CONTEXTS] = [
    (Context::Preceding(1), "preceding_1", "1st before"),
    (Context::Preceding(2), "preceding_2", "2nd before"),
    (Context::Preceding(3), "preceding_3", "3rd before"),
    (Context::Whole, "context", "Context"),
];
/// Each scale adds a suffix to those names.
const SCALES: [(Scale, &str); 2] = [(Scale::Cosine, ""), (Scale::Unit, "_scaled")];
const PURPOSE: &str = "coherence";

pub struct Coherence {
    /// The systems, and after them the references.
    pub comparison: Comparison,
    /// How many of the scored turns have each of the contexts.
    pub turns: [usize; CONTEXTS],
    /// The share of the references' words that have a vector.
    pub coverage: f64,
}

/// The direction of a test set. It is an error if coherence cannot be measured on it.
pub fn languages(test: &TestSet) -> Result<Languages> {
    let source = test.chats(PURPOSE)?.source.clone();
    Ok(Languages { source, target: test.language.clone().ok_or(Error::NoLanguage)? })
}

/// The text to learn word vectors from: the turns that were spoken in the target language, or
/// translated into it from the source.
pub fn target_texts(mut dialogues: Vec<Dialogue>, languages: &Languages) -> Vec<String> {
    let Languages { source, target } = languages;
    respell(&mut dialogues, source, Some(target));
    let turns = dialogues.into_iter().flat_map(|dialogue| dialogue.turns);
    let texts = turns.filter_map(|turn| match turn.language == *target {
        true => Some(turn.text),
        false => turn.translation.filter(|_| turn.language == *source),
    });
    texts.collect()
}

/// Learns word vectors from `texts`, with the seed of `significance`, and compares by them.
pub fn compare(
    Systems { systems, test }: &Systems,
    texts: &[String],
    significance: Significance,
) -> Result<Coherence> {
    let vectors = WordVectors::train(texts, &languages(test)?.target, significance.seed)
        .map_err(|cause| Error::Invalid(format!("the text to train on is too small: {cause}")))?;
    let contexts = contexts(test.chats(PURPOSE)?, &vectors);
    let measure = |translations: &[String]| -> Vec<Statistics> {
        let translations: Vec<_> = translations.iter().map(|text| vectors.embed(text)).collect();
        let on = |scale| {
            contexts.each_ref().map(|each| mmt_metrics::coherence(&translations, each, scale))
        };
        SCALES.iter().flat_map(|&(scale, _)| on(scale)).collect()
    };
    let systems = systems.iter().map(|system| Entry {
        name: system.name.clone(),
        origins: system.origins(),
        statistics: system.runs.iter().map(|run| measure(&run.translations)).collect(),
        is_system: true,
    });
    let references = Entry {
        name: "References".into(),
        origins: vec![test.name().into()],
        statistics: vec![measure(test.lines())],
        is_system: false,
    };
    Ok(Coherence {
        comparison: Comparison::new(
            measures(),
            systems.chain([references]).collect(),
            significance,
        ),
        turns: contexts.each_ref().map(|each| each.iter().flatten().count()),
        coverage: vectors.coverage(test.lines()),
    })
}

fn measures() -> Vec<Measure> {
    let on = |suffix| {
        NAMED_CONTEXTS.map(|(_, key, title)| Measure {
            key: format!("{key}{suffix}"),
            title,
            lower_is_better: false,
            decimals: 4,
            cases: None,
        })
    };
    SCALES.iter().flat_map(|(_, suffix)| on(suffix)).collect()
}

/// Each kind of context, for each scored turn. A context is the test set's own text in the target
/// language, so that all systems are held against the same.
fn contexts(chats: &Chats, vectors: &WordVectors) -> [Vec<Option<Embedding>>; CONTEXTS] {
    let embed = |dialogue: &Dialogue| -> Vec<_> {
        dialogue.turns.iter().map(|turn| vectors.embed(turn.sides(&chats.source)[1])).collect()
    };
    let dialogues: Vec<_> = chats.dialogues.iter().map(embed).collect();
    NAMED_CONTEXTS.map(|(context, ..)| {
        chats.scored().map(|id| context.of(&dialogues[id.dialogue][..id.turn])).collect()
    })
}
