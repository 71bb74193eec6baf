//! A BM25 index of a corpus's pairs.
//!
//! tantivy's own writer cuts and orders its segments by the timing of its threads, and ties between
//! scores follow that order. So here each fixed range of turns is an index of one segment, and all
//! are searched in order, with the statistics of the whole.

use std::{fs, path::Path};

use mmt_corpus::{Corpus, Flag, StoredTurn};
use mmt_dialogue::{Meter, Progress, Side};
use mmt_language::Writing;
use rayon::prelude::*;
use tantivy::directory::MmapDirectory;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, EnableScoring, Query};
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{ReloadPolicy, Result, Score, Searcher, TantivyDocument, Term};

use crate::directory::Unlocked;
use crate::terms::terms;

/// The turns in one part. Unit tests take few, so that they cross from one part to the next.
const PART_TURNS: usize = if cfg!(test) { 7 } else { 250_000 };
/// What a part's writer starts with. It grows as needed.
const WRITER_BYTES: usize = 16 << 20;
/// The most terms on each side of a query. A longer query loses its end.
const MAX_QUERY_TERMS: usize = 256;
const SIDES: [Side; 2] = [Side::Source, Side::Target];

pub(super) struct Index {
    parts: Vec<Part>,
    writing: [Writing; 2],
}

struct Part {
    searcher: Searcher,
    /// The corpus's index for each document.
    turns: Vec<u32>,
}

impl Index {
    /// Indexes the turns that have both languages, and that training does not drop.
    pub fn build(corpus: &Corpus, folder: &Path, progress: Progress) -> Result<Self> {
        let length = corpus.turns().len();
        let writing = SIDES.map(|side| mmt_language::writing(corpus.language(side)));
        let meter = Meter::start(length as u64, progress);
        let part = |start: usize| {
            let turns = (start..length.min(start + PART_TURNS)).map(|index| corpus.turn(index));
            let pairs = (turns.inspect(|_| meter.advance(1)))
                .filter(|turn| !turn.is(Flag::Dropped) && SIDES.iter().all(|&side| turn.has(side)));
            Part::build(pairs, writing, &folder.join(start.to_string()))
        };
        let parts = (0..length).into_par_iter().step_by(PART_TURNS).map(part);
        let mut parts: Vec<_> = parts.collect::<Result<_>>()?;
        parts.retain(|part| !part.turns.is_empty());
        Ok(Self { parts, writing })
    }

    /// The `top` turns with the highest sum of both sides' scores. Of equals, the earlier wins.
    pub fn best(&self, like: StoredTurn, top: usize) -> Result<Vec<usize>> {
        let Some(first) = self.parts.first() else { return Ok(Vec::new()) };
        // The query is built from terms and never parsed, so no text can be syntax.
        let mut wanted = Vec::new();
        for side in SIDES {
            let words = terms(like.text(side), self.writing[side.index()]);
            let words = words.split_terminator(' ').take(MAX_QUERY_TERMS);
            wanted.extend(words.map(|word| Term::from_field_text(field(side), word)));
        }
        let scoring = EnableScoring::enabled_from_statistics_provider(self, &first.searcher);
        let weight = BooleanQuery::new_multiterms_query(wanted).weight(scoring)?;

        let mut best: Vec<(Score, usize)> = Vec::new();
        let to_beat = |best: &[(Score, usize)]| best.get(top - 1).map_or(0.0, |&(score, _)| score);
        for Part { searcher, turns } in &self.parts {
            let segment = searcher.segment_reader(0);
            weight.for_each_pruning(to_beat(&best), segment, &mut |document, score| {
                let place = best.partition_point(|&(better, _)| better >= score);
                best.insert(place, (score, turns[document as usize] as usize));
                best.truncate(top);
                to_beat(&best)
            })?;
        }
        Ok(best.into_iter().map(|(_, turn)| turn).collect())
    }

    fn sum(&self, of_part: impl Fn(&Searcher) -> Result<u64>) -> Result<u64> {
        self.parts.iter().map(|part| of_part(&part.searcher)).sum()
    }
}

impl Bm25StatisticsProvider for Index {
    fn total_num_tokens(&self, field: Field) -> Result<u64> {
        self.sum(|part| part.total_num_tokens(field))
    }

    fn total_num_docs(&self) -> Result<u64> {
        self.sum(Searcher::total_num_docs)
    }

    fn doc_freq(&self, term: &Term) -> Result<u64> {
        self.sum(|part| part.doc_freq(term))
    }
}

impl Part {
    fn build<'a>(
        pairs: impl Iterator<Item = StoredTurn<'a>>,
        writing: [Writing; 2],
        folder: &Path,
    ) -> Result<Self> {
        fs::create_dir(folder)?;
        let mut writer = (tantivy::Index::builder().schema(schema()))
            .single_segment_index_writer(Unlocked(MmapDirectory::open(folder)?), WRITER_BYTES)?;
        let mut turns = Vec::new();
        for pair in pairs {
            let mut document = TantivyDocument::new();
            for side in SIDES {
                document.add_text(field(side), terms(pair.text(side), writing[side.index()]));
            }
            writer.add_document(document)?;
            turns.push(pair.index as u32);
        }
        let reader = writer.finalize()?.reader_builder().reload_policy(ReloadPolicy::Manual);
        Ok(Self { searcher: reader.try_into()?.searcher(), turns })
    }
}

fn schema() -> Schema {
    let indexing = (TextFieldIndexing::default().set_tokenizer("whitespace"))
        .set_index_option(IndexRecordOption::WithFreqs);
    let options = TextOptions::default().set_indexing_options(indexing);
    let mut schema = Schema::builder();
    for side in SIDES {
        schema.add_text_field(&side.to_string(), options.clone());
    }
    schema.build()
}

fn field(side: Side) -> Field {
    Field::from_field_id(side.index() as u32)
}

#[cfg(test)]
mod tests {
    use mmt_dialogue::Dialogue;
    use mmt_spec::Languages;
    use mmt_tokenizer::Tokenizer;

    use super::*;

    #[test]
    fn parts_share_their_statistics_and_ties_go_to_the_earlier_turn() {
        // "fish" fills the first part, and "cat" is alone there. Overall, "fish" is the rarer.
        let texts = [vec!["fish"; 6], vec!["cat"; 30]].concat();
        let pairs: Vec<_> = texts.iter().map(|text| Dialogue::pair("en", text, "x")).collect();
        let tokenizer = Tokenizer::learn(&texts, 300).unwrap();
        let languages = Languages { source: "en".into(), target: "de".into() };
        let corpus =
            |pairs: &[_]| Corpus::from_dialogues("c", pairs, &tokenizer, &languages).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let index = Index::build(&corpus(&pairs), folder.path(), &|_, _| {}).unwrap();
        let like = corpus(&[Dialogue::pair("en", "cat fish", "")]);
        assert_eq!(index.best(like.turn(0), 9).unwrap(), Vec::from_iter(0..9));
        // tantivy makes this file in order to `flock` it.
        assert!(!folder.path().join("0").join(&tantivy::directory::META_LOCK.filepath).exists());
    }
}
