//! Checks of one entry under `data`, and what its format can hold.

use super::{Checked, require, within};
use crate::problem::Under;
use crate::{Columns, Format, Languages, Problem, Source, SyntheticKind};

const MAX_SYNTHETIC_DIALOGUES: usize = 10_000_000;
const MAX_MATCHES: usize = 1000;
/// A pebibyte, so that the number of bytes fits in 64 bits.
const MAX_UNPACKED_MIB: u64 = 1 << 30;

pub(super) fn check(source: &Source, languages: &Languages) -> Checked {
    source.check_options()?;
    for path in source.paths() {
        let is_url = path.to_string_lossy().contains("://");
        let is_object = path.to_string_lossy().starts_with("s3://");
        require(is_object || !is_url, format!("{path:?}: only files and s3:// are read"))?;
        require(is_object || path.is_absolute(), format!("{path:?} is not a file's path"))?;
    }
    source.check_languages(languages)
}

impl Source {
    /// Checks that it sets the options that its kind needs, none that it would ignore, and each within range.
    pub fn check_options(&self) -> Result<(), Problem> {
        keys(self)?;
        if let Some([start, end]) = self.slice {
            let rule = "must be a range within 0 to 1, such as [0, 0.9]";
            require(0.0 <= start && start < end && end <= 1.0, rule).under("slice")?;
        }
        let count = |value: Option<usize>, most| value.map_or(Ok(()), |n| within(n, 1..=most));
        count(self.dialogues, MAX_SYNTHETIC_DIALOGUES).under("dialogues")?;
        count(self.top, MAX_MATCHES).under("top")?;
        count(self.limit, u32::MAX as usize).under("limit")?;
        let unpacked = self.max_unpacked_mib.unwrap_or(1);
        within(unpacked, 1..=MAX_UNPACKED_MIB).under("max_unpacked_mib")?;
        let is_ratio = self.clean.max_ratio.is_none_or(|ratio| ratio == 0.0 || ratio >= 1.0);
        require(is_ratio, "must be 1 or more, or 0 for no limit")
            .under("max_ratio")
            .under("clean")?;
        if self.header.is_some() {
            let is_numbered = matches!(&self.columns, Some(Columns::Named(headers))
                if headers.are_numbers());
            require(is_numbered, "goes with `columns` that are numbers, such as {en: 1, de: 2}")
                .under("header")?;
        }
        if let Some(label) = &self.encoding {
            let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
            let remedy = "use a name such as utf-8, utf-16le, latin1, windows-1252 or gb18030";
            require(known.is_some(), format!("unknown encoding `{label}`; {remedy}"))
                .under("encoding")?;
        }
        let two = |count| require(count == 2, format!("must name two languages, not {count}"));
        if self.format == Format::Msctd && self.files.len() == 1 {
            require(self.language.is_none(), "`files` names the language").under("language")?;
        } else if !self.files.is_empty() {
            two(self.files.len()).under("files")?;
        }
        match &self.columns {
            Some(Columns::Languages(list)) => {
                two(Columns::languages(list).count()).under("columns")?;
                require(self.language.is_none(), "`columns` names the languages").under("language")
            }
            Some(Columns::Named(headers)) => require(
                match (&headers.language, &self.language) {
                    (None, None) => !headers.by_language.is_empty(),
                    (column, all) => column.is_none() || all.is_none(),
                },
                "name either the column of languages, as `columns.language`, or the `language` of all rows",
            ),
            None => Ok(()),
        }
    }

    /// Checks that the languages that are known without reading its files are the job's.
    pub fn check_languages(&self, languages: &Languages) -> Result<(), Problem> {
        let Languages { source: from, target: to } = languages;
        let is_one = |name: &str| languages.find(name).is_some();
        let one_rule = format!("must be one of the job's languages, {from} or {to}");
        for (old, new) in &self.language_map {
            require(is_one(new), &one_rule).under(old).under("language_map")?;
        }
        let spoken = self.language.as_deref().map(|name| self.rename(name));
        require(spoken.is_none_or(is_one), &one_rule).under("language")?;

        let Some(pair) = self.language_pair() else {
            let known = self.files.keys().all(|name| is_one(self.rename(name)));
            return require(known, one_rule).under("files");
        };
        let [first, second] = pair.map(|name| self.rename(name));
        if is_one(first) && is_one(second) && languages.find(first) != languages.find(second) {
            return Ok(());
        }
        let pair_rule = format!("must name the job's two languages, {from} and {to}");
        match self.format {
            Format::Parallel | Format::Msctd => require(false, pair_rule).under("files"),
            format if format.has_columns() => require(false, pair_rule).under("columns"),
            format => {
                require(false, format!("{format} holds {first} and {second}, not {from} and {to}"))
                    .under("format")
            }
        }
    }

    /// Its two languages before `language_map`, if its options or its format fix them.
    pub fn language_pair(&self) -> Option<[&str; 2]> {
        let named: Vec<_> = match (self.format, &self.columns) {
            (Format::Bcontrast | Format::Synthetic, _) => vec!["en", "de"],
            (Format::Bmeld, _) => vec!["en", "zh"],
            (_, Some(Columns::Languages(list))) => {
                Columns::languages(list).map(|(_, name)| name).collect()
            }
            (_, Some(Columns::Named(headers))) => {
                headers.by_language.keys().map(String::as_str).collect()
            }
            _ => self.files.keys().map(String::as_str).collect(),
        };
        named.try_into().ok()
    }
}

fn keys(source: &Source) -> Checked {
    let (needed, optional): (&[&str], &[&str]) = match source.format {
        Format::Auto => (&["path"], &["columns", "language", "header", "sheet", "translator"]),
        Format::Jsonl | Format::Json | Format::Parquet => (&["path"], &["columns", "language"]),
        Format::Csv | Format::Tsv => (&["path"], &["columns", "language", "header"]),
        Format::Xlsx => (&["path"], &["columns", "language", "header", "sheet"]),
        Format::WmtXml => (&["path"], &["translator"]),
        Format::Tmx | Format::Xliff | Format::Bcontrast | Format::Bmeld | Format::WmtChat => {
            (&["path"], &[])
        }
        // Its `path` is an archive that holds both sides.
        Format::Parallel if source.files.is_empty() && source.path.is_some() => (&["path"], &[]),
        Format::Parallel => (&["files"], &[]),
        Format::Dailydialog => (&["path", "language"], &[]),
        Format::Taskmaster => (&["path"], &["language"]),
        Format::Msctd => (&["path", "files"], &["language"]),
        Format::Synthetic => (&["dialogues"], &["seed", "kind"]),
        Format::Derived if source.translate.is_some() => (&["translate", "with"], &[]),
        Format::Derived if source.retrieve.is_some() => (&["retrieve", "like"], &["top", "limit"]),
        Format::Derived => return Err(Problem::new("`path` is missing")),
    };
    let (kind, file_options): (_, &[&str]) = match source.format {
        Format::Derived => (needed[0].to_owned(), &[]),
        format @ Format::Synthetic => (format.to_string(), &[]),
        format @ (Format::Xlsx | Format::Parquet) => {
            (format.to_string(), &["language_map", "max_unpacked_mib"])
        }
        format => (format.to_string(), &["encoding", "language_map", "max_unpacked_mib"]),
    };
    let of_archives: &[&str] =
        if needed.contains(&"path") && source.format != Format::Msctd { &["member"] } else { &[] };
    let of_rows: &[&str] =
        if source.format.has_rows() { &["where", "date_order", "skip_bad_rows"] } else { &[] };
    let options = [
        ("path", source.path.is_some()),
        ("files", !source.files.is_empty()),
        ("columns", source.columns.is_some()),
        ("language", source.language.is_some()),
        ("language_map", !source.language_map.is_empty()),
        ("encoding", source.encoding.is_some()),
        ("header", source.header.is_some()),
        ("sheet", source.sheet.is_some()),
        ("member", source.member.is_some()),
        ("translator", source.translator.is_some()),
        ("date_order", source.date_order.is_some()),
        ("where", !source.conditions.is_empty()),
        ("skip_bad_rows", source.skip_bad_rows),
        ("max_unpacked_mib", source.max_unpacked_mib.is_some()),
        ("dialogues", source.dialogues.is_some()),
        ("seed", source.seed.is_some()),
        ("kind", source.kind.is_some()),
        ("translate", source.translate.is_some()),
        ("with", source.with.is_some()),
        ("retrieve", source.retrieve.is_some()),
        ("like", source.like.is_some()),
        ("top", source.top.is_some()),
        ("limit", source.limit.is_some()),
    ];
    let of_all = &["slice", "clean", "exclude"];
    let taken = [needed, optional, of_rows, file_options, of_archives, of_all].concat();
    for (key, is_set) in options {
        let message = format!("not an option of {kind}, which takes {}", taken.join(", "));
        require(!is_set || taken.contains(&key), message).under(key)?;
    }
    options.into_iter().try_for_each(|(key, is_set)| {
        require(is_set || !needed.contains(&key), format!("{kind} needs `{key}`"))
    })
}

/// Whether it may have several turns to a dialogue. A derived source may hold anything.
pub(super) fn may_hold_chats(source: &Source) -> bool {
    match (source.format, &source.columns) {
        (Format::Parallel | Format::Tmx | Format::Xliff | Format::WmtXml, _) => false,
        (_, Some(Columns::Languages(_))) => false,
        (Format::Csv | Format::Tsv | Format::Xlsx, Some(Columns::Named(headers))) => {
            headers.dialogue.is_some()
        }
        _ => source.kind != Some(SyntheticKind::Pairs),
    }
}

pub(super) fn may_hold_speakers(source: &Source) -> bool {
    may_hold_chats(source)
        && match (source.format, &source.columns) {
            (Format::Msctd, _) => false,
            (_, Some(Columns::Named(headers))) => headers.speaker.is_some(),
            _ => true,
        }
}

pub(super) fn may_hold_translations(source: &Source) -> bool {
    match (source.format, &source.columns) {
        (Format::Dailydialog | Format::Taskmaster, _) => false,
        (Format::Msctd, _) => source.files.len() > 1,
        (_, Some(Columns::Named(headers))) => headers.sides().1.is_some(),
        _ => true,
    }
}
