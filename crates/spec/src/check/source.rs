//! Checks of one entry under `data`, and what its format can hold.

use super::{Checked, require, within};
use crate::problem::Under;
use crate::{Format, Languages, Source, SyntheticKind};

const MAX_SYNTHETIC_DIALOGUES: usize = 10_000_000;

pub(super) fn check(source: &Source, languages: &Languages) -> Checked {
    options(source)?;
    for path in source.paths() {
        require(path.is_absolute(), format!("{path:?} is not a file's path"))?;
    }
    if let Some([start, end]) = source.slice {
        let rule = "must be a range within 0 to 1, such as [0, 0.9]";
        require(0.0 <= start && start < end && end <= 1.0, rule).under("slice")?;
    }
    if let Some(dialogues) = source.dialogues {
        within(dialogues, 1..=MAX_SYNTHETIC_DIALOGUES).under("dialogues")?;
    }

    let Languages { source: from, target: to } = languages;
    let is_the_pair = |named: Vec<&str>| named == [from, to] || named == [to, from];
    let pair_rule = format!("must name the job's two languages, {from} and {to}");
    match source.format {
        Format::Jsonl => Ok(()),
        Format::Parallel => {
            let named = source.files.keys().map(String::as_str).collect();
            require(is_the_pair(named), pair_rule).under("files")
        }
        Format::Tsv => {
            let named = source.columns.iter().map(String::as_str).collect();
            require(is_the_pair(named), pair_rule).under("columns")
        }
        Format::Dailydialog => {
            let known = source.language.iter().all(|language| [from, to].contains(&language));
            require(known, format!("must be one of the job's languages, {from} or {to}"))
                .under("language")
        }
        Format::Bcontrast | Format::Synthetic => {
            let message = format!("{} holds en and de, not {from} and {to}", source.format);
            require(is_the_pair(vec!["en", "de"]), message).under("format")
        }
    }
}

/// A source sets the options that its format needs, and none that it would ignore.
fn options(source: &Source) -> Checked {
    let format = source.format;
    let (needed, optional): (&[&str], &[&str]) = match format {
        Format::Jsonl | Format::Bcontrast => (&["path"], &[]),
        Format::Parallel => (&["files"], &[]),
        Format::Tsv => (&["path", "columns"], &[]),
        Format::Dailydialog => (&["path", "language"], &[]),
        Format::Synthetic => (&["dialogues"], &["seed", "kind"]),
    };
    let options = [
        ("path", source.path.is_some()),
        ("files", !source.files.is_empty()),
        ("columns", !source.columns.is_empty()),
        ("language", source.language.is_some()),
        ("dialogues", source.dialogues.is_some()),
        ("seed", source.seed.is_some()),
        ("kind", source.kind.is_some()),
    ];
    let taken = [needed, optional, &["slice"]].concat();
    for (key, is_set) in options {
        let message = format!("not an option of {format}, which takes {}", taken.join(", "));
        require(!is_set || taken.contains(&key), message).under(key)?;
    }
    options.into_iter().try_for_each(|(key, is_set)| {
        require(is_set || !needed.contains(&key), format!("{format} needs `{key}`"))
    })
}

/// Whether it may have several turns to a dialogue, and speakers.
pub(super) fn may_hold_chats(source: &Source) -> bool {
    !matches!(source.format, Format::Parallel | Format::Tsv)
        && source.kind != Some(SyntheticKind::Pairs)
}

pub(super) fn may_hold_translations(source: &Source) -> bool {
    source.format != Format::Dailydialog
}
