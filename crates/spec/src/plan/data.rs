//! The tasks that make the vocabulary and the corpora.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::draft::{Added, Drafter, Scope};
use crate::check::lacks_translations_from;
use crate::{
    CorpusTask, Derived, Evaluate, FingerprintTask, Job, Languages, LeaksTask, ModelRef, Problem,
    References, RetrieveTask, RewriteTask, Role, Source, SplitTask, Stage, TaskKind, TranslateTask,
    Vocabulary, VocabularyTask,
};

/// How many chunks a corpus is translated in. It is fixed, so that no key depends on the cluster.
const CHUNKS: usize = 8;

type Parents = Vec<(Role, usize)>;

impl<'a> Drafter<'a> {
    /// The task whose output has the job's tokenizer.
    pub fn vocabulary(&mut self, scope: Scope<'a>) -> Added {
        let supplied = self.init(scope)?;
        let learnt = scope.job.vocabulary.as_ref().map(|it| self.learn_vocabulary(scope, it));
        Ok(supplied.or(learnt.transpose()?).expect("a job without `init` has a vocabulary"))
    }

    pub fn learn_vocabulary(&mut self, scope: Scope<'a>, vocabulary: &'a Vocabulary) -> Added {
        self.once(scope, Role::Vocabulary.into(), |drafter| {
            let (corpora, parents) = drafter.texts(scope, &vocabulary.data)?;
            let (languages, size) = (scope.job.languages.clone(), vocabulary.size);
            Ok((TaskKind::Vocabulary(VocabularyTask { languages, size, corpora }), parents))
        })
    }

    /// The sources from which a vocabulary is made for the named corpora, and their fingerprints.
    /// A derived corpus needs the vocabulary, so its origins stand in for it.
    pub fn texts(
        &mut self,
        scope: Scope<'a>,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<(IndexMap<String, Vec<Source>>, Parents), Problem> {
        let (mut corpora, mut parents) = (IndexMap::new(), Vec::new());
        for name in scope.job.with_origins(names.into_iter().map(String::as_str)) {
            if let Some(fingerprint) = self.fingerprint(scope, name)? {
                corpora.insert(name.to_owned(), read_sources(scope, name));
                parents.push(fingerprint);
            }
        }
        Ok((corpora, parents))
    }

    /// A corpus whose sources are all derived has no fingerprint.
    fn fingerprint(
        &mut self,
        scope: Scope<'a>,
        name: &str,
    ) -> Result<Option<(Role, usize)>, Problem> {
        let (role, sources) = (Role::Fingerprint(name.into()), read_sources(scope, name));
        if sources.is_empty() {
            return Ok(None);
        }
        let is_sketched = !scope.job.is_from_first_release() && scope.job.are_in_export(&sources);
        let sketch = is_sketched.then(|| scope.job.languages.clone());
        let kind = TaskKind::Fingerprint(FingerprintTask { sources, sketch });
        let place = self.once(scope, role.to_string(), |_| Ok((kind, Vec::new())))?;
        Ok(Some((role, place)))
    }

    /// The named corpora, cleaned for training.
    pub fn corpora(
        &mut self,
        scope: Scope<'a>,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Parents, Problem> {
        names.into_iter().map(|name| self.corpus(scope, name.as_ref(), false)).collect()
    }

    /// The named corpora as a stage learns from them, which may be augmented or reversed.
    pub fn training_corpora(
        &mut self,
        scope: Scope<'a>,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Parents, Problem> {
        names.into_iter().map(|name| self.rewritten(scope, name.as_ref(), false)).collect()
    }

    /// The named corpora, whole. A name may be a reversed one.
    pub fn held_out(
        &mut self,
        scope: Scope<'a>,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Parents, Problem> {
        names.into_iter().map(|name| self.rewritten(scope, name.as_ref(), true)).collect()
    }

    /// The corpus itself, unless its name is a reversed one or it is to be augmented.
    fn rewritten(
        &mut self,
        scope: Scope<'a>,
        name: &str,
        held_out: bool,
    ) -> Result<(Role, usize), Problem> {
        let corpus = Languages::forward_name(name).unwrap_or(name);
        let (reversed, augment) = (corpus != name, scope.job.augment.filter(|_| !held_out));
        let original = self.corpus(scope, corpus, held_out)?;
        if !reversed && augment.is_none() {
            return Ok(original);
        }
        let role = if held_out { Role::HeldOut } else { Role::Corpus }(name.into());
        let label = if augment.is_some() { format!("augment:{name}") } else { role.to_string() };
        let place = self.once(scope, label, |drafter| {
            let parents = vec![(Role::Vocabulary, drafter.vocabulary(scope)?), original];
            let (corpus, name) = (corpus.into(), name.into());
            let seed = augment.map_or(0, |_| scope.job.seed);
            let task = RewriteTask { corpus, held_out, name, reversed, augment, seed };
            Ok((TaskKind::Rewrite(task), parents))
        })?;
        Ok((role, place))
    }

    fn corpus(
        &mut self,
        scope: Scope<'a>,
        name: &str,
        held_out: bool,
    ) -> Result<(Role, usize), Problem> {
        let role = if held_out { Role::HeldOut } else { Role::Corpus }(name.into());
        let place = self.once(scope, role.to_string(), |drafter| {
            let mut sources = scope.job.data[name].clone();
            let (mut decontaminate, mut references) = (Vec::new(), None);
            if held_out {
                sources.iter_mut().for_each(|source| source.exclude.clear());
                references = needed_references(scope, name);
            } else {
                decontaminate = kept_out_of(scope, name);
            }
            let mut parents = Vec::from_iter(drafter.fingerprint(scope, name)?);
            parents.push((Role::Vocabulary, drafter.vocabulary(scope)?));
            let excluded: IndexSet<_> =
                sources.iter().flat_map(|it| &it.exclude).chain(&decontaminate).collect();
            parents.extend(drafter.held_out(scope, excluded)?);
            for source in 0..sources.len() {
                let parts = drafter.derive(scope, name, source)?.into_iter().enumerate();
                parents.extend(parts.map(|(part, at)| (Role::Derived { source, part }, at)));
            }
            let (name, languages) = (name.into(), scope.job.languages.clone());
            let task = CorpusTask { name, languages, sources, held_out, decontaminate, references };
            Ok((TaskKind::Corpus(task), parents))
        })?;
        Ok((role, place))
    }

    /// The tasks that give the dialogues of a corpus's source, if that is derived.
    fn derive(
        &mut self,
        scope: Scope<'a>,
        name: &str,
        index: usize,
    ) -> Result<Vec<usize>, Problem> {
        let sources = &scope.job.data[name];
        let label = if sources.len() > 1 { format!("{name}.{index}") } else { name.into() };
        match sources[index].derived() {
            None => Ok(Vec::new()),
            Some(Derived::Translate { corpus, with }) => self.translate(
                scope,
                &["data", name, &index.to_string(), "with"],
                &label,
                corpus,
                with,
            ),
            Some(Derived::Retrieve { corpus, like, top, limit }) => {
                let parents = self.corpora(scope, IndexSet::from([corpus, like]))?;
                let task = RetrieveTask { corpus: corpus.into(), like: like.into(), top, limit };
                let name = format!("retrieve:{label}");
                Ok(vec![self.add(scope, &name, TaskKind::Retrieve(task), parents)])
            }
        }
    }

    /// `key` is where the job says `with`.
    fn translate(
        &mut self,
        scope: Scope<'a>,
        key: &[&str],
        label: &str,
        corpus: &str,
        with: &'a ModelRef,
    ) -> Result<Vec<usize>, Problem> {
        let own = &scope.job.languages;
        let (model, languages) = self.model(scope, key, with, vec![own.clone(), own.reversed()])?;
        let mut parents = self.corpora(scope, [corpus])?;
        match languages {
            Some(languages) => {
                scope.blame(key, lacks_translations_from(languages, corpus, scope.job))?;
            }
            None => parents.push((Role::Model, model)),
        }
        let split =
            SplitTask { corpus: corpus.into(), chunks: CHUNKS, languages: languages.cloned() };
        let split = self.add(scope, &format!("split:{label}"), TaskKind::Split(split), parents);

        let (beam, length_penalty) = (Evaluate::default_beam(), Evaluate::default_length_penalty());
        let chunks = (0..CHUNKS).map(|chunk| {
            let kind = TaskKind::Translate(TranslateTask { chunk, beam, length_penalty });
            let parents = vec![(Role::Chunks, split), (Role::Model, model)];
            self.add(scope, &format!("translate:{label}:{}", chunk + 1), kind, parents)
        });
        Ok(chunks.collect())
    }

    /// The tasks that look for the job's held-out turns in each corpus that the stages train on.
    pub fn leaks(
        &mut self,
        scope: Scope<'a>,
        stages: impl Iterator<Item = &'a Stage>,
    ) -> Result<Parents, Problem> {
        let held_out: IndexSet<_> = validated(scope.job).chain(evaluated(scope.job)).collect();
        let trained: IndexSet<_> = stages.flat_map(Stage::corpora).collect();
        let leaks = |corpus: &String| {
            let role = Role::Leaks(corpus.clone());
            let place = self.once(scope, role.to_string(), |drafter| {
                let mut parents = drafter.corpora(scope, [corpus])?;
                parents.extend(drafter.held_out(scope, &held_out)?);
                let held_out = held_out.iter().map(|&name| name.clone()).collect();
                Ok((TaskKind::Leaks(LeaksTask { corpus: corpus.clone(), held_out }), parents))
            })?;
            Ok((role, place))
        };
        trained.into_iter().filter(|_| !held_out.is_empty()).map(leaks).collect()
    }

    /// The tasks that tell which test turns the model has seen by the end of `stage`, or else by
    /// the end of the job.
    pub fn leaks_up_to(
        &mut self,
        scope: Scope<'a>,
        stage: Option<&Stage>,
    ) -> Result<Parents, Problem> {
        let count = match stage {
            _ if scope.job.is_from_first_release() => 0,
            Some(stage) => scope.job.position(&stage.name)? + 1,
            None => usize::MAX,
        };
        self.leaks(scope, scope.job.active_stages().take(count))
    }
}

fn validated(job: &Job) -> impl Iterator<Item = &String> {
    job.active_stages().flat_map(|stage| &stage.validate).flat_map(|it| &it.data)
}

fn evaluated(job: &Job) -> impl Iterator<Item = &String> {
    job.evaluations().flat_map(|it| &it.data)
}

/// The corpora by which the job chooses among checkpoints, and among the points of its sweep.
fn selecting(scope: Scope<'_>) -> impl Iterator<Item = &String> {
    validated(scope.job).chain(scope.sweep.iter().flat_map(|round| &round.validate.data))
}

fn needed_references(scope: Scope, name: &str) -> Option<References> {
    if scope.job.is_from_first_release() {
        return None;
    }
    if selecting(scope).any(|it| it == name) {
        return Some(References::All);
    }
    evaluated(scope.job).any(|it| it == name).then_some(References::AllOrNone)
}

/// The held-out corpora whose dialogues are removed from the named corpus.
///
/// A corpus that the job both trains on and scores is not held out. Nor is a derived one, which
/// may be made from the training data or by a model trained on it.
fn kept_out_of(scope: Scope, name: &str) -> Vec<String> {
    let job = scope.job;
    let trained =
        job.with_origins(job.active_stages().flat_map(Stage::corpora).map(String::as_str));
    if job.decontaminate != Some(true) || !trained.contains(name) {
        return Vec::new();
    }
    let is_read = |sources: &Vec<Source>| sources.iter().all(|source| source.derived().is_none());
    let is_held_out = |name: &&String| {
        !trained.contains(name.as_str()) && job.data.get(*name).is_some_and(is_read)
    };
    let scored: BTreeSet<_> = selecting(scope).chain(evaluated(job)).filter(is_held_out).collect();
    scored.into_iter().cloned().collect()
}

/// A corpus's sources that are not derived. Without `exclude`, so that held-out data has no say in
/// the vocabulary.
fn read_sources(scope: Scope, name: &str) -> Vec<Source> {
    let read = scope.job.data[name].iter().filter(|source| source.derived().is_none());
    read.map(|source| Source { exclude: Vec::new(), ..source.clone() }).collect()
}
