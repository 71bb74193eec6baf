//! Synthetic English-German chats from a seeded grammar.
//!
//! A customer and a shop's agent talk about one thing after another. One turn names the thing, and
//! the next two or three call it "it", which in German is er, sie or es by the noun's gender. Each
//! gender is as likely, and nothing else in such a turn depends on the noun, so a model without
//! context gets a third of the pronouns right.
//!
//! The discrimination tasks have something to learn too. All turns about a thing mention the same
//! day, which ties a turn to its context, and each speaker has phrases of their own.

mod phrases;

use mmt_spec::{Source, SyntheticKind};

use self::phrases::{ADJECTIVES, DAYS, NOUNS, PRONOUNS, Phrase, SPEAKERS};
use crate::dialogue::{Dialogue, Turn};
use crate::random::{below, mix};

/// The share of the references' pronouns that the translations have right. `None` if the
/// references have no pronoun, or the two differ in number.
pub fn pronoun_accuracy(
    references: &[impl AsRef<str>],
    translations: &[impl AsRef<str>],
) -> Option<f64> {
    let (mut right, mut all) = (0_u32, 0_u32);
    for (reference, translation) in references.iter().zip(translations) {
        let expected = pronouns(reference.as_ref());
        if !expected.is_empty() {
            all += 1;
            right += u32::from(pronouns(translation.as_ref()) == expected);
        }
    }
    (all > 0 && references.len() == translations.len()).then(|| f64::from(right) / f64::from(all))
}

/// The grammar has er, sie and es only for "it", and never at the start of a sentence.
fn pronouns(german: &str) -> Vec<&str> {
    german.split(|c: char| !c.is_alphabetic()).filter(|word| PRONOUNS.contains(word)).collect()
}

pub(crate) fn generate(source: &Source, dialogues: usize) -> impl Iterator<Item = Dialogue> {
    let (seed, kind) = (source.seed.unwrap_or(0), source.kind.unwrap_or_default());
    (0..dialogues as u64).map(move |index| {
        let mut dice = Dice { key: mix(mix(seed, kind as u64), index), throws: 0 };
        let dialogue = match kind {
            SyntheticKind::Chats => chat(&mut dice),
            SyntheticKind::Pairs => pair(&mut dice),
        };
        Dialogue { id: format!("synthetic-{seed}-{}", index + 1), ..dialogue }
    })
}

fn chat(dice: &mut Dice) -> Dialogue {
    let mut turns = Vec::new();
    let mut speaker = dice.below(2);
    for _ in 0..2 + dice.below(2) {
        let topic = Topic::draw(dice);
        // So an "it" comes at most three turns after its noun, and no other noun comes between.
        for place in 0..3 + dice.below(2) {
            let voice = &SPEAKERS[speaker];
            let [english, german] =
                topic.say(if place == 0 { voice.naming } else { voice.referring }, dice);
            let (text, translation) =
                if voice.language == "en" { (english, german) } else { (german, english) };
            turns.push(Turn {
                speaker: Some(voice.name.into()),
                language: voice.language.into(),
                text,
                translation: Some(translation),
            });
            speaker = 1 - speaker;
        }
    }
    Dialogue::chat(String::new(), turns)
}

/// One turn out of its chat, so the gender of an "it" is anybody's guess.
fn pair(dice: &mut Dice) -> Dialogue {
    let voice = dice.pick(&SPEAKERS);
    let phrases = *dice.pick(&[voice.naming, voice.referring]);
    let [english, german] = Topic::draw(dice).say(phrases, dice);
    Dialogue::pair("en", &english, &german)
}

struct Topic {
    gender: usize,
    noun: Phrase,
    day: Phrase,
}

impl Topic {
    fn draw(dice: &mut Dice) -> Self {
        let gender = dice.below(NOUNS.len());
        Self { gender, noun: *dice.pick(&NOUNS[gender]), day: *dice.pick(&DAYS) }
    }

    /// One of `phrases` with its gaps filled, in English and German.
    fn say(&self, phrases: &[Phrase], dice: &mut Dice) -> [String; 2] {
        let (phrase, adjective) = (dice.pick(phrases), dice.pick(&ADJECTIVES));
        let pronoun = ["it", PRONOUNS[self.gender]];
        [0, 1].map(|language| {
            (phrase[language].replace("{noun}", self.noun[language]))
                .replace("{it}", pronoun[language])
                .replace("{day}", self.day[language])
                .replace("{adjective}", adjective[language])
        })
    }
}

struct Dice {
    key: u64,
    throws: u64,
}

impl Dice {
    fn below(&mut self, length: usize) -> usize {
        self.throws += 1;
        below(length, self.key, self.throws)
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}
