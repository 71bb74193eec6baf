//! How often a system chooses as the references do, where the choice depends on earlier turns.

use mmt_dialogue::Dialogue;
use mmt_discourse::{Cases, Tally, Verdict};
use mmt_metrics::Statistics;
use mmt_spec::{Choices, DiscourseScores, Languages};

use crate::comparison::Measure;
use crate::test_set::TestSet;

/// The key, the title and the tally of each kind of choice.
type Kind = (&'static str, &'static str, fn(&Verdict) -> Tally);
const KINDS: [Kind; 3] = [
    ("formality", "Formality↑", |verdict| verdict.formality),
    ("pronouns", "Pronouns↑", |verdict| verdict.pronouns),
    ("terms", "Terms↑", |verdict| verdict.terms),
];

/// The cases of each turn of a dialogue, whoever spoke it.
pub fn cases(dialogue: &Dialogue, Languages { source, target }: &Languages) -> Vec<Cases> {
    mmt_discourse::cases(source, target, dialogue.turns.iter().map(|turn| turn.sides(source)))
}

/// The sums, unless the turns have no case at all.
pub fn scores(verdicts: &[Verdict]) -> Option<DiscourseScores> {
    let [formality, pronouns, terms] = KINDS.map(|(.., tally)| choices(verdicts, tally));
    formality.or(pronouns).or(terms).map(|_| DiscourseScores { formality, pronouns, terms })
}

fn choices(verdicts: &[Verdict], tally: fn(&Verdict) -> Tally) -> Option<Choices> {
    let sum = |count: fn(Tally) -> u64| verdicts.iter().map(tally).map(count).sum();
    let (cases, right, wrong) = (sum(|it| it.cases), sum(|it| it.right), sum(|it| it.wrong));
    (cases > 0).then(|| Choices {
        accuracy: accuracy(verdicts, tally).value(),
        cases,
        right,
        wrong,
    })
}

fn accuracy(verdicts: &[Verdict], tally: fn(&Verdict) -> Tally) -> Statistics {
    Statistics::accuracy(verdicts.iter().map(tally).map(|it| [it.right, it.wrong]))
}

/// The cases of each segment of a test set, by its first references.
pub(crate) struct TestCases(Vec<Cases>);

impl TestCases {
    pub fn of(test: &TestSet) -> Self {
        let Some(chats) = &test.chats else {
            let language = test.language.as_deref().unwrap_or_default();
            let turns = test.lines().iter().map(|line| ["", line]);
            return Self(mmt_discourse::cases("", language, turns));
        };
        let source = chats.source.clone();
        let spoken = chats.dialogues.iter().flat_map(|it| &it.turns).map(|turn| &turn.language);
        let target = test.language.iter().chain(spoken).find(|&language| *language != source);
        let languages = Languages { target: target.cloned().unwrap_or_default(), source };
        let mut all: Vec<_> = chats.dialogues.iter().map(|it| cases(it, &languages)).collect();
        Self(chats.scored().map(|id| std::mem::take(&mut all[id.dialogue][id.turn])).collect())
    }

    pub fn judge(&self, translations: &[String]) -> Vec<Verdict> {
        self.0.iter().zip(translations).map(|(cases, text)| cases.judge(text)).collect()
    }
}

/// A column of a comparison for each kind of choice that has cases, with this run's statistics.
pub(crate) fn measures(verdicts: &[Verdict]) -> impl Iterator<Item = (Measure, Statistics)> {
    KINDS.into_iter().filter_map(|(key, title, tally)| {
        let cases = Some(choices(verdicts, tally)?.cases);
        let measure =
            Measure { key: key.into(), title, lower_is_better: false, decimals: 1, cases };
        Some((measure, accuracy(verdicts, tally)))
    })
}
