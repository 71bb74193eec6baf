//! Rows that end in a checksum. SQLite checks its own structure, but not what a row holds.

use anyhow::{Result, ensure};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params, Row, params_from_iter};

/// Inserts or replaces a row. `values` fills every column but the checksum.
pub fn put(db: &Connection, table: &str, values: &[ValueRef]) -> Result<()> {
    let statement =
        format!("INSERT OR REPLACE INTO {table} VALUES ({}?)", "?, ".repeat(values.len()));
    let row = values.iter().copied().chain([checksum(values)]);
    db.prepare_cached(&statement)?.execute(params_from_iter(row))?;
    Ok(())
}

/// Reads the rows that `clause` picks, and fails at one that is damaged.
pub fn select<T>(
    db: &Connection,
    table: &str,
    clause: &str,
    values: impl Params,
    mut read: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    select_unchecked(db, table, clause, values, |row| {
        ensure!(is_intact(row), "a row of the job store's `{table}` does not match its checksum");
        read(row)
    })
}

pub fn select_unchecked<T>(
    db: &Connection,
    table: &str,
    clause: &str,
    values: impl Params,
    read: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    let mut query = db.prepare_cached(&format!("SELECT * FROM {table} {clause}"))?;
    query.query_and_then(values, read)?.collect()
}

pub fn is_intact(row: &Row) -> bool {
    let values: Vec<_> = (0..).map_while(|column| row.get_ref(column).ok()).collect();
    values.split_last().is_some_and(|(stored, rest)| *stored == checksum(rest))
}

fn checksum(values: &[ValueRef]) -> ValueRef<'static> {
    let mut hasher = crc32fast::Hasher::new();
    let mut add = |kind: u8, bytes: &[u8]| {
        hasher.update(&[kind]);
        hasher.update(&(bytes.len() as u64).to_le_bytes());
        hasher.update(bytes);
    };
    for value in values {
        match *value {
            ValueRef::Null => add(0, &[]),
            ValueRef::Integer(number) => add(1, &number.to_le_bytes()),
            ValueRef::Real(number) => add(2, &number.to_le_bytes()),
            ValueRef::Text(bytes) => add(3, bytes),
            ValueRef::Blob(bytes) => add(4, bytes),
        }
    }
    ValueRef::Integer(hasher.finalize().into())
}

pub fn text<'r>(row: &'r Row, column: usize) -> Result<&'r str> {
    Ok(row.get_ref(column)?.as_str()?)
}
