//! The options that say how files are read. Each stands for a key of a job's source.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mmt_spec::{Columns, Condition, DateOrder, Format, Source};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use serde_json::{Map, Value};

const FORMATS: &[&str] = &[
    "auto",
    "jsonl",
    "json",
    "parquet",
    "parallel",
    "csv",
    "tsv",
    "xlsx",
    "tmx",
    "xliff",
    "wmt-xml",
    "bcontrast",
    "bmeld",
    "dailydialog",
    "taskmaster",
    "msctd",
    "wmt-chat",
];

// Its group lets a command say what all of these options conflict with, or need.
#[derive(Default, clap::Args)]
#[group(id = "reading")]
pub struct FileArgs {
    /// The format of the file [default: by its name and its start]
    #[arg(long, value_parser = one_of::<Format>(FORMATS))]
    pub format: Option<Format>,
    /// What the columns hold: en,de or en=3,de=4, or headers, numbers or paths as in
    /// dialogue=Chat,text=Message [default: by their names]
    #[arg(long, value_name = "LIST", value_parser = columns)]
    pub columns: Option<Columns>,
    /// Whether a table whose --columns are numbers has a header [default: if it has the usual names]
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    header: Option<bool>,
    /// For parallel and msctd: the two sides, as in en=train.en,de=train.de
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pair)]
    files: Vec<(String, String)>,
    /// The sheet of a workbook, by its name or its number
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The files to read in a zip or tar archive
    #[arg(long, value_name = "PATTERN")]
    member: Option<String>,
    /// Whose references to take from WMT's XML. A score takes several, as in A,B
    #[arg(long, value_name = "NAME")]
    pub translator: Option<String>,
    /// Keep the rows with COLUMN=A,B or COLUMN!=A,B or COLUMN>=FROM or COLUMN<BEFORE. Repeat it for more
    #[arg(long = "where", value_name = "CONDITION", value_parser = condition)]
    conditions: Vec<(String, Condition)>,
    /// Leave out the rows that cannot be read, and count them
    #[arg(long)]
    skip_bad_rows: bool,
    /// How to read 01/02/2024 [default: as the other rows show]
    #[arg(long, value_name = "ORDER", value_parser = one_of::<DateOrder>(&["day-first", "month-first"]))]
    date_order: Option<DateOrder>,
    /// Rename languages that the file names in its own way, as in 1033=en,1031=de
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pair)]
    language_map: Vec<(String, String)>,
    /// The file's encoding, such as latin1 or gb18030 [default: utf-8, or gb18030 for bmeld]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The most that a file may unpack to [default: 200 times its size, and at least 256]
    #[arg(long, value_name = "N")]
    max_unpacked_mib: Option<u64>,
}

impl FileArgs {
    /// What the options say of the file at `path`. It is not yet checked.
    pub fn source(&self, path: Option<&Path>) -> Source {
        let mut source = Source {
            path: path.map(Path::to_owned),
            files: self.files.iter().map(|(name, path)| (name.clone(), path.into())).collect(),
            columns: self.columns.clone(),
            header: self.header,
            sheet: self.sheet.clone(),
            member: self.member.clone(),
            translator: self.translator.clone(),
            skip_bad_rows: self.skip_bad_rows,
            date_order: self.date_order,
            language_map: self.language_map.iter().cloned().collect(),
            encoding: self.encoding.clone(),
            max_unpacked_mib: self.max_unpacked_mib,
            ..Source::new(self.format.unwrap_or(Format::Auto))
        };
        for (key, Condition { is, not, from, before }) in self.conditions.iter().cloned() {
            let whole = source.conditions.entry(key).or_default();
            whole.is.extend(is);
            whole.not.extend(not);
            (whole.from, whole.before) =
                (from.or(whole.from.take()), before.or(whole.before.take()));
        }
        source.settle_format();
        source
    }

    /// Whether any is given that plain lines have no use for.
    pub fn are_for_a_corpus(&self) -> bool {
        self.format.is_some()
            || Source { encoding: None, ..self.source(None) } != Source::new(Format::Auto)
    }
}

/// Parses a word as a job file would.
pub fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words)
        .try_map(|word| T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(word)))
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or_else(|| format!("{text:?} has no `=`"))?;
    Ok((key.trim().into(), value.trim().into()))
}

fn columns(text: &str) -> Result<Columns, String> {
    if !text.contains('=') {
        return Ok(Columns::Languages(text.split(',').map(|name| name.trim().into()).collect()));
    }
    let headers = text.split(',').map(|each| pair(each).map(|(key, name)| (key, name.into())));
    let headers = Value::Object(headers.collect::<Result<Map<_, _>, _>>()?);
    serde_json::from_value(headers).map_err(|cause| cause.to_string())
}

fn condition(text: &str) -> Result<(String, Condition), &'static str> {
    const FORMS: &str = "not COLUMN=A,B or COLUMN!=A,B or COLUMN>=FROM or COLUMN<BEFORE";
    let (key, rest) = text.split_at(text.find(['=', '<', '>']).ok_or(FORMS)?);
    let (sign, value) = rest.split_at(if rest[1..].starts_with('=') { 2 } else { 1 });
    let (values, bound) = (value.split(',').map(str::trim), Some(value.trim().to_owned()));
    let (key, condition) = match (key.strip_suffix('!'), sign) {
        (Some(key), "=") => {
            (key, Condition { not: Condition::one_of(values).is, ..Condition::default() })
        }
        (None, "=") => (key, Condition::one_of(values)),
        (None, ">=") => (key, Condition { from: bound, ..Condition::default() }),
        (None, "<") => (key, Condition { before: bound, ..Condition::default() }),
        _ => return Err(FORMS),
    };
    Ok((key.trim().into(), condition))
}
