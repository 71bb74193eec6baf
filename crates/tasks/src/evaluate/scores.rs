//! What a report says about the translations of one corpus.

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_evaluation::discourse;
use mmt_evaluation::turn_table::{self, TurnRow};
use mmt_metrics::Settings;
use mmt_protect::Protector;
use mmt_spec::{DiscourseScores, Languages, Sample, Scores, SpanCounts, UnseenScores};
use mmt_train::{Error, Result};
use mmt_translate::Translation;

/// Translations of each corpus that its scores show.
const SAMPLES: usize = 3;

/// Each list has an entry for each translated turn.
pub(super) struct Translated<'a> {
    turns: &'a [SpokenTurn<'a>],
    translations: &'a [Translation],
    /// The translations without their line breaks, which is how they are scored.
    pub lines: Vec<String>,
    pub rows: Vec<TurnRow>,
    discourse: Option<DiscourseScores>,
}

impl<'a> Translated<'a> {
    pub fn new(
        corpus: &Corpus,
        turns: &'a [SpokenTurn<'a>],
        translations: &'a [Translation],
    ) -> Result<Self> {
        let (mut places, mut cases, languages) = (Vec::new(), Vec::new(), corpus.languages());
        for dialogue in corpus.dialogues() {
            cases.extend(discourse::cases(&dialogue, &languages));
            let speakers = dialogue.turns.into_iter().map(|turn| turn.speaker.unwrap_or_default());
            places.extend(speakers.zip(1..).map(|(speaker, turn)| TurnRow {
                dialogue: dialogue.id.clone(),
                turn,
                speaker,
                ..TurnRow::default()
            }));
        }
        let row = |(turn, translation): (&SpokenTurn, &Translation)| {
            let chrf = |reference| mmt_metrics::chrf(&[&translation.text], &[vec![reference]]);
            Ok(TurnRow {
                source: turn.source.into(),
                reference: turn.reference.unwrap_or_default().into(),
                output: translation.text.clone(),
                chrf: turn.reference.map(chrf).transpose()?.map(|score| score.value),
                confidence: translation.confidence,
                ..std::mem::take(&mut places[turn.index])
            })
        };
        let rows = turns.iter().zip(translations).map(row).collect::<Result<_>>()?;
        let lines: Vec<_> = translations.iter().map(Translation::line).collect();
        let verdicts: Vec<_> =
            turns.iter().zip(&lines).map(|(turn, line)| cases[turn.index].judge(line)).collect();
        Ok(Self { turns, translations, lines, rows, discourse: discourse::scores(&verdicts) })
    }

    /// Every turn has a reference. `is_seen` has an entry for each turn of the corpus, in either
    /// language.
    pub fn scores(
        &self,
        languages: &Languages,
        how: &Settings,
        is_seen: Option<Vec<bool>>,
    ) -> Result<Scores> {
        let references: Vec<_> = self.rows.iter().map(|row| &row.reference).collect();
        Ok(Scores {
            unseen: is_seen.map(|is_seen| self.unseen(&is_seen, how)).transpose()?,
            spans: self.spans(languages),
            discourse: self.discourse,
            confidence: (turn_table::by_confidence(&self.rows))
                .map_err(|cause| Error::Invalid(cause.to_string()))?,
            samples: self.samples(),
            ..mmt_metrics::score(&self.lines, &[references], how)?
        })
    }

    fn unseen(&self, is_seen: &[bool], how: &Settings) -> Result<UnseenScores> {
        let (translations, references): (Vec<_>, Vec<_>) = (self.turns.iter().zip(&self.lines))
            .filter(|(turn, _)| !is_seen[turn.index])
            .filter_map(|(turn, translation)| Some((translation, turn.reference?)))
            .unzip();
        let scores = (!translations.is_empty())
            .then(|| mmt_metrics::score(&translations, &[references], how))
            .transpose()?;
        Ok(UnseenScores {
            turns: translations.len() as u64,
            out_of: self.turns.len() as u64,
            bleu: scores.as_ref().map(|scores| scores.bleu),
            chrf: scores.as_ref().map(|scores| scores.chrf),
            ter: scores.as_ref().map(|scores| scores.ter),
        })
    }

    /// A corpus without any spans has no counts.
    fn spans(&self, languages: &Languages) -> Option<SpanCounts> {
        let (protector, mut counts) = (Protector::new(languages), SpanCounts::default());
        for row in &self.rows {
            let survival = protector.survival(&row.source, &row.output);
            counts.kept += survival.kept as u64;
            counts.out_of += survival.spans as u64;
        }
        (counts.out_of > 0).then_some(counts)
    }

    /// Picks turns from all over the corpus, among those with the most context. How well they were
    /// translated has no say.
    fn samples(&self) -> Vec<Sample> {
        let most = self.translations.iter().map(|it| it.context.len()).max();
        let pairs = self.turns.iter().zip(self.translations);
        let candidates: Vec<_> = pairs.filter(|(_, it)| Some(it.context.len()) == most).collect();
        (candidates.iter().step_by(candidates.len().div_ceil(SAMPLES)))
            .map(|&(turn, translation)| Sample {
                context: translation.context.clone(),
                source: turn.source.to_owned(),
                translation: translation.line(),
                reference: turn.reference.unwrap_or_default().to_owned(),
            })
            .collect()
    }
}
