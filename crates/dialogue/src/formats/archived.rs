//! Picks the files of a corpus in a zip or tar archive, and reads them.

use std::path::Path;

use indexmap::IndexMap;
use mmt_language::{find, is_common};
use mmt_spec::{Format, Source};

use super::{parallel, read_file, recognize};
use crate::archive::Archive;
use crate::error::{Error, Result};
use crate::lines::Lines;
use crate::segments::Segments;
use crate::sink::{Flow, Sink};
use crate::slice;
use crate::unpack::{extension, plain_name};

/// What archives bring along, in lower case and without an extension.
const NOTES: [&str; 7] = ["readme", "license", "licence", "copying", "changelog", "info", "_about"];
const LISTED_NAMES: usize = 20;

/// The two files of one parallel corpus, each after its language.
type Sides<'a> = [(String, &'a str); 2];

pub(super) fn read(path: &Path, sink: &mut Sink) -> Flow {
    let source = sink.source;
    let archive = Archive::open(path, source.max_unpacked_mib)?;
    let all = archive.names()?;
    let refuse = |cause: &str, names: &[&str]| {
        let more = if names.len() > LISTED_NAMES { ", …" } else { "" };
        let names = names[..names.len().min(LISTED_NAMES)].join(", ");
        Error::in_file(path, format_args!("{cause}; it has {names}{more}"))
    };
    let names = chosen(&all, source).map_err(|cause| Error::in_file(path, cause))?;
    let may_be_parallel = source.format == Format::Parallel
        || (source.format == Format::Auto && source.columns.is_none());
    let corpora = if may_be_parallel { corpora(&names, sink) } else { Vec::new() };
    let files =
        if source.member.is_some() { names.clone() } else { of_format(&names, source.format) };

    let count = if corpora.is_empty() { files.len() } else { corpora.len() };
    if names.is_empty() {
        let all = Vec::from_iter(all.iter().map(String::as_str));
        let cause =
            if source.member.is_some() { "no file fits `member`" } else { "no file holds data" };
        return Err(refuse(cause, &all).into());
    } else if corpora.is_empty()
        && (source.format == Format::Parallel || (may_be_parallel && has_only_sides(&files)))
    {
        return Err(refuse("no two files are named alike but for the two languages", &names).into());
    } else if count > 1 && source.member.is_none() {
        // One of them may be a test set.
        let cause =
            "pick its files with `member:` (or --member), which may be a pattern such as `*`";
        return Err(refuse(cause, &names).into());
    } else if corpora.is_empty() {
        return archive.read(&files, sink.meter, |input| read_file(input, sink));
    }
    let parallel = Source { format: Format::Parallel, ..source.clone() };
    parallel.check_options().map_err(|problem| Error::in_file(path, problem))?;
    if !sink.begin(&parallel) {
        return Ok(());
    }
    corpora.iter().try_for_each(|sides| read_sides(&archive, sides, sink))
}

fn read_sides(
    archive: &Archive,
    [(language, first), (other, second)]: &Sides,
    sink: &mut Sink,
) -> Flow {
    let source = sink.source;
    sink.names_by_translation = slice::is_named_by_translation([language.as_str(), other.as_str()]);
    archive.read(&[*first], None, |texts| {
        let mut texts = Segments::new(Lines::of_input(texts, source.encoding())?);
        archive.read(&[*second], sink.meter, |translations| {
            let mut translations = Segments::new(Lines::of_input(translations, source.encoding())?);
            parallel::read_pairs(language, &mut texts, &mut translations, sink)
        })
    })
}

fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// The files that `member` names, by their whole path or their last part, or else all with data.
fn chosen<'a>(all: &'a [String], source: &Source) -> Result<Vec<&'a str>, String> {
    let pattern = source.member.as_deref().map(glob::Pattern::new).transpose();
    let pattern = pattern.map_err(|cause| format!("`member`: {}", cause.msg))?;
    let is_chosen = |name: &&str| {
        let last = file_name(name);
        let is_note = NOTES.contains(&last.to_lowercase().split('.').next().unwrap_or_default());
        let fits = pattern.as_ref().is_none_or(|it| it.matches(name) || it.matches(last));
        source.member.as_deref() == Some(*name)
            || (fits && !is_note && !last.starts_with('.') && !name.starts_with("__MACOSX/"))
    };
    Ok(all.iter().map(String::as_str).filter(is_chosen).collect())
}

/// The files whose names fit the format, or all of them if none does.
fn of_format<'a>(names: &[&'a str], format: Format) -> Vec<&'a str> {
    let fits = |name: &&str| {
        recognize::by_extension(&extension(name))
            .is_some_and(|own| own == format || format == Format::Auto)
    };
    let fitting = Vec::from_iter(names.iter().copied().filter(fits));
    if fitting.is_empty() { names.into() } else { fitting }
}

/// The corpus that a file is one side of, and its language: `a.de-en.de`, or `a-ref.de.sgm`.
fn side(name: &str) -> Option<(String, String)> {
    let name = plain_name(name);
    let name = name.strip_suffix(".sgm").or(name.strip_suffix(".txt")).unwrap_or(&name);
    let (corpus, language) = name.rsplit_once('.')?;
    let corpus = corpus.strip_suffix("-src").or(corpus.strip_suffix("-ref")).unwrap_or(corpus);
    Some((corpus.into(), language.into()))
}

fn has_only_sides(names: &[&str]) -> bool {
    let is_side = |name: &&str| side(name).is_some_and(|(_, language)| is_common(&language));
    names.iter().any(is_side)
        && !names.iter().any(|it| recognize::by_extension(&extension(it)).is_some())
}

/// The corpora that have the job's two languages, or without a job exactly two.
fn corpora<'a>(names: &[&'a str], sink: &Sink) -> Vec<Sides<'a>> {
    let mut corpora: IndexMap<String, Vec<(String, &str)>> = IndexMap::new();
    for &name in names {
        if let Some((corpus, language)) = side(name) {
            corpora.entry(corpus).or_default().push((sink.source.rename(&language).into(), name));
        }
    }
    let pick = |mut sides: Vec<(String, &'a str)>| -> Option<Sides<'a>> {
        let Some(languages) = sink.screen.languages else {
            sides.retain(|(language, _)| is_common(language));
            return sides.try_into().ok();
        };
        let labels = Vec::from_iter(sides.iter().map(|(language, _)| language));
        let places = [find(&languages.source, &labels)?, find(&languages.target, &labels)?];
        (places[0] != places[1]).then(|| places.map(|place| sides[place].clone()))
    };
    corpora.into_values().filter_map(pick).collect()
}
