//! Parquet, whose rows are read as records. Errors give a row's number in place of a line.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Once;

use chrono::{DateTime, Utc};
use mmt_spec::{Columns, Source};
use parquet::basic::Compression;
use parquet::errors::Result as Decoded;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};
use parquet::schema::types::Type;

use super::export::as_rounded;
use super::records::{Node, Records};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::sink::{Flow, Sink};

const SECONDS_A_DAY: i64 = 86_400;
/// A list takes up to three of these levels.
const MAX_DEPTH: usize = 64;
/// From here on, a real cannot hold every whole number.
const LEAST_ROUNDED: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

thread_local! {
    /// Whether a panic now would be the library's answer to a damaged file.
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn read(input: Input, source: &Source, sink: &mut Sink) -> Flow {
    let name = input.name.clone();
    let mut records = Records::new(&name, source, false);
    each_row(input, Some(source), |record, number| records.add(record, number, sink))?;
    records.finish(sink)
}

/// Visits the text of every cell, in all columns.
pub(crate) fn each_text(input: Input, visit: &mut dyn FnMut(&str)) -> Result<()> {
    fn descend(node: &Node, visit: &mut dyn FnMut(&str)) {
        match node {
            Node::Text(text) => visit(text),
            Node::List(items) => items.iter().for_each(|item| descend(item, visit)),
            Node::Map(fields) => fields.iter().for_each(|(_, field)| descend(field, visit)),
            Node::Null | Node::Binary => {}
        }
    }
    each_row(input, None, |record, _| {
        descend(&record, visit);
        Ok(())
    })
}

/// Visits each row with its number. With a `source`, rows may lack the columns that it ignores.
fn each_row<E: From<Error>>(
    input: Input,
    source: Option<&Source>,
    mut visit: impl FnMut(Node, usize) -> Result<(), E>,
) -> Result<(), E> {
    let (name, limit) = (input.name.clone(), input.limit.renewed());
    let (path, file) = (Path::new(&name), input.into_file()?);
    let reader = guarded(path, || SerializedFileReader::new(file))?;
    let groups = reader.metadata().row_groups();
    let sizes = groups.iter().map(|group| group.total_byte_size().unsigned_abs());
    limit.check(sizes.fold(0, u64::saturating_add)).map_err(Error::io(path))?;
    let is_rare = |codec: &Compression| {
        matches!(
            codec,
            Compression::BROTLI(_) | Compression::LZ4 | Compression::LZ4_RAW | Compression::LZO
        )
    };
    let mut codecs = groups.iter().flat_map(|group| group.columns()).map(|it| it.compression());
    if codecs.any(|codec| is_rare(&codec)) {
        let cause = "it is packed with Brotli, LZ4 or LZO; write it with Snappy, gzip or Zstandard";
        return Err(Error::in_file(path, cause).into());
    }
    let columns = reader.metadata().file_metadata().schema_descr().columns();
    if columns.iter().any(|column| column.path().parts().len() > MAX_DEPTH) {
        let cause = format_args!("its columns are nested over {MAX_DEPTH} deep");
        return Err(Error::in_file(path, cause).into());
    }
    let schema = reader.metadata().file_metadata().schema();
    let projection = source.and_then(|source| projection(schema, source));
    let mut rows = guarded(path, || reader.get_row_iter(projection))?;
    let mut number = 0;
    while let Some(row) = guarded(path, || rows.next().transpose())? {
        number += 1;
        // The sizes above count a value that many rows share only once.
        let record = of_row(&row);
        limit.spend(record.bytes()).map_err(Error::io(path))?;
        visit(record, number)?;
    }
    Ok(())
}

/// The library's reader of rows panics on some damaged files. Such a panic prints nothing, since
/// it is no bug of ours, and its message may quote the file.
fn guarded<T>(path: &Path, decode: impl FnOnce() -> Decoded<T>) -> Result<T> {
    let broken = |cause: &dyn Display| {
        let cause: String = cause.to_string().chars().take(200).collect();
        Error::in_file(path, format_args!("this is no whole Parquet file: {cause}"))
    };
    static HUSH: Once = Once::new();
    HUSH.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                usual(panic);
            }
        }));
    });
    IS_DECODING.set(true);
    let decoded = catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(false);
    decoded.map_err(|_| broken(&"its data contradicts its schema"))?.map_err(|cause| broken(&cause))
}

/// The columns that the source's paths start with, so that recordings or images are not decoded.
fn projection(schema: &Type, source: &Source) -> Option<Type> {
    let Some(Columns::Named(headers)) = &source.columns else { return None };
    let keys = source.conditions.keys().filter(|key| headers.of_role(key).is_none());
    let paths = Vec::from_iter(headers.names().chain(keys));
    let starts = |path: &str, column: &Type| {
        path.strip_prefix(column.name())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let columns = schema.get_fields();
    let used = columns.iter().filter(|column| paths.iter().any(|path| starts(path, column)));
    let is_whole = paths.iter().all(|path| columns.iter().any(|column| starts(path, column)));
    let projection = Type::group_type_builder(schema.name()).with_fields(used.cloned().collect());
    projection.build().ok().filter(|_| is_whole)
}

fn of_row(row: &Row) -> Node {
    Node::Map(row.get_column_iter().map(|(name, field)| (name.clone(), node(field))).collect())
}

fn node(field: &Field) -> Node {
    let time = |time: Option<DateTime<Utc>>| {
        time.map_or(Node::Null, |it| Node::Text(it.naive_utc().to_string()))
    };
    match field {
        Field::Null => Node::Null,
        Field::Str(text) => Node::Text(text.clone()),
        // Older writers do not mark their text as text.
        Field::Bytes(bytes) => {
            str::from_utf8(bytes.data()).map_or(Node::Binary, |it| Node::Text(it.into()))
        }
        // A column of whole numbers with gaps is stored as reals, so 7.0 is the id 7.
        Field::Double(number) if number.is_nan() => Node::Null,
        Field::Double(number) if number.abs() >= LEAST_ROUNDED => Node::Text(as_rounded(*number)),
        Field::Double(number) => Node::Text(number.to_string()),
        Field::Float(number) => Node::Text(number.to_string()),
        Field::Date(days) => time(DateTime::from_timestamp(i64::from(*days) * SECONDS_A_DAY, 0)),
        Field::TimestampMillis(millis) => time(DateTime::from_timestamp_millis(*millis)),
        Field::TimestampMicros(micros) => time(DateTime::from_timestamp_micros(*micros)),
        Field::Group(row) => of_row(row),
        Field::ListInternal(list) => Node::List(list.elements().iter().map(node).collect()),
        Field::MapInternal(map) => {
            let entry =
                |(key, value): &(Field, Field)| Some((node(key).text()?.to_owned(), node(value)));
            Node::Map(map.entries().iter().filter_map(entry).collect())
        }
        other => Node::Text(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    use super::*;

    /// The hook belongs to a whole process, so this runs itself in another.
    #[test]
    fn only_the_librarys_panics_print_nothing() {
        if env::var_os("DECODE_AND_PANIC").is_some() {
            let error = guarded::<()>("a".as_ref(), || panic!("the library's")).unwrap_err();
            panic!("our own, after {error}");
        }
        let mut test = Command::new(env::current_exe().unwrap());
        test.args(["only_the_librarys_panics", "--nocapture"]).env("DECODE_AND_PANIC", "1");
        let log = String::from_utf8(test.output().unwrap().stderr).unwrap();
        assert!(log.contains("our own, after a: this is no whole Parquet file"), "{log}");
        assert!(!log.contains("the library's"), "{log}");
    }
}
