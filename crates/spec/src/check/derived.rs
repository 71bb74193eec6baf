//! Checks of the keys by which a source names other corpora and models.

use super::source::{may_hold_chats, may_hold_translations};
use super::{Checked, corpora, corpus, folder, require};
use crate::problem::Under;
use crate::{Derived, Job, Languages, ModelRef, Source};

/// `source` is one of those of the corpus `own`.
pub(super) fn check(source: &Source, own: &String, job: &Job) -> Checked {
    if !source.exclude.is_empty() {
        corpora(&source.exclude, job).under("exclude")?;
        let message = format!("`{own}` cannot exclude itself; name validation or test data");
        require(!source.exclude.contains(own), message).under("exclude")?;
    }
    match source.derived() {
        None => Ok(()),
        Some(Derived::Translate { corpus: name, with }) => {
            corpus(name, job).under("translate")?;
            model(with).under("with")
        }
        Some(Derived::Retrieve { corpus: name, like, .. }) => {
            corpus(name, job).under("retrieve")?;
            corpus(like, job).under("like")
        }
    }
}

/// A stage is looked for only once its model is needed.
pub(super) fn model(model: &ModelRef) -> Checked {
    if let ModelRef::Saved { model } = model { folder(model) } else { Ok(()) }
}

/// Whether `test` holds for a source whose text reaches the named corpus.
pub(super) fn may_hold(test: fn(&Source) -> bool, name: &str, job: &Job) -> bool {
    let sources = job.with_origins([name]).into_iter().flat_map(|it| &job.data[it]);
    sources.filter(|source| source.derived().is_none()).any(test)
}

/// Whether the corpus may have turns for a model of `languages` to translate.
pub(crate) fn lacks_translations_from(languages: &Languages, name: &str, job: &Job) -> Checked {
    let sources = &job.data[name];
    let is_paired = |source: &Source| source.language_pair().is_some() && !may_hold_chats(source);
    require(!sources.iter().all(is_paired), format!("`{name}` has both languages already"))?;

    let Languages { target, .. } = languages;
    let is_in_target = |source: &Source| {
        let language = source.language.as_deref().map(|language| source.rename(language));
        !may_hold_translations(source) && language.and_then(|it| languages.find(it)) == Some(target)
    };
    let remedy = format!(
        "name a model of {}, as {{model: DIR}} or {{job: FILE, stage: NAME}}",
        languages.reversed()
    );
    let message =
        format!("that model translates {languages}, and `{name}` is in {target}; {remedy}");
    require(!sources.iter().all(is_in_target), message)
}
