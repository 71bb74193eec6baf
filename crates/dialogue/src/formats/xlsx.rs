//! Excel's workbooks. A sheet's rows become lines, which the readers of tables then take.

use std::fmt::{Display, Write};
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;

use calamine::{Cell, DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use mmt_spec::Source;
use zip::ZipArchive;

use super::export::as_rounded;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::kinds;
use crate::lines::Lines;
use crate::sink::Flow;
use crate::table::{Dialect, SHEET_LINE_BREAK};
use crate::unpack::Limit;

/// Excel's own limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;
/// Excel keeps 15 digits, so it has rounded a number from here on.
const LEAST_ROUNDED: f64 = 1e15;

type Workbook = Xlsx<BufReader<File>>;

/// Calls `read` with the source's sheet in [`Dialect::SHEET`].
pub(super) fn with_lines(
    mut input: Input,
    source: &Source,
    read: impl FnOnce(Lines) -> Flow,
) -> Flow {
    let (start, name, limit) = (input.start()?, input.name.clone(), input.limit.renewed());
    let path = Path::new(&name);
    if !start.starts_with(b"PK") {
        let kind = kinds::by_start(&start).unwrap_or("this is no xlsx workbook".into());
        return Err(Error::in_file(path, kind).into());
    }
    let mut file = input.into_file()?;
    check_size(&mut file, &limit).map_err(Error::io(path))?;
    let mut workbook = Workbook::new(BufReader::new(file)).map_err(|cause| broken(path, cause))?;
    let sheet = pick(&mut workbook, source.sheet.as_deref(), path)?;
    let mut cells = workbook.worksheet_cells_reader(&sheet).map_err(|cause| broken(path, cause))?;
    let next = move || cells.next_cell().map(|cell| cell.as_ref().map(written));
    let rows = Rows { next, place: (0, 0), is_ended: false, pending: Cursor::default() };
    // Any number of cells may share one long text.
    read(Lines::of_cells(&name, limit.renewed().guard(rows)))
}

fn broken(path: &Path, cause: impl Display) -> Error {
    Error::in_file(path, format_args!("this is no whole xlsx workbook: {cause}"))
}

/// The library holds a workbook's texts in memory, so their size is tried first.
fn check_size(file: &mut File, limit: &Limit) -> io::Result<()> {
    let mut parts = ZipArchive::new(BufReader::new(&*file))?;
    for index in 0..parts.len() {
        io::copy(&mut limit.guard(parts.by_index(index)?), &mut io::sink())?;
    }
    file.rewind()
}

/// The sheet that is wanted, or else the only visible one that is not empty. Beside a table, a
/// sheet with one cell to a row is taken for notes.
fn pick(workbook: &mut Workbook, wanted: Option<&str>, path: &Path) -> Result<String> {
    let sheets = workbook.sheets_metadata().to_vec();
    let mut found = Vec::new();
    if let Some(wanted) = wanted {
        let by_name = sheets.iter().find(|it| it.name.to_lowercase() == wanted.to_lowercase());
        let by_number = || sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        found.extend(by_name.or_else(by_number));
    } else {
        let is_shown = |it: &&calamine::Sheet| {
            it.typ == SheetType::WorkSheet && it.visible == SheetVisible::Visible
        };
        let mut widths = Vec::new();
        for sheet in sheets.iter().filter(is_shown) {
            widths
                .push((sheet, width(workbook, &sheet.name).map_err(|cause| broken(path, cause))?));
        }
        let most = widths.iter().map(|&(_, width)| width).max().filter(|&most| most > 0);
        found.extend(widths.into_iter().filter(|&(_, width)| Some(width) == most).map(|it| it.0));
    }
    let names = Vec::from_iter(sheets.iter().map(|sheet| &sheet.name));
    let cause = match (&found[..], wanted) {
        ([sheet], _) => return Ok(sheet.name.clone()),
        (_, Some(wanted)) => format!("no sheet {wanted:?} among {names:?}"),
        ([], None) => "all its visible sheets are empty".into(),
        _ => format!("it has the sheets {names:?}; pick one with `sheet:` (or --sheet)"),
    };
    Err(Error::in_file(path, cause))
}

/// How many cells its fullest row has, counting to two.
fn width(workbook: &mut Workbook, sheet: &str) -> Result<usize, XlsxError> {
    let (mut cells, mut last_row) = (workbook.worksheet_cells_reader(sheet)?, None);
    while let Some(cell) = cells.next_cell()? {
        let (row, _) = cell.get_position();
        let is_filled = match cell.get_value() {
            // Copying it for each cell that shares it could take hours.
            DataRef::SharedString(text) => !text.is_empty(),
            _ => !written(&cell).1.is_empty(),
        };
        if is_filled && last_row.replace(row) == Some(row) {
            return Ok(2);
        }
    }
    Ok(usize::from(last_row.is_some()))
}

/// A cell's row and column from 0, and its value as text. An error such as `#N/A` is no text.
fn written(cell: &Cell<DataRef>) -> ((u32, u32), String) {
    let text = match cell.get_value() {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.abs() >= LEAST_ROUNDED => as_rounded(*number),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            // A value under one day is a time of day, with no date.
            let date = format!("{year}-{month:02}-{day:02} ");
            let mut text = if time.as_f64() < 1.0 { String::new() } else { date };
            let _ = write!(text, "{hour:02}:{minute:02}:{second:02}");
            if milli > 0 { format!("{text}.{milli:03}") } else { text }
        }
        DataRef::Error(_) | DataRef::Empty => String::new(),
    };
    (cell.get_position(), text)
}

/// Writes the cells that `next` gives as lines.
struct Rows<F> {
    next: F,
    /// The row and the column that have been reached.
    place: (u32, u32),
    is_ended: bool,
    pending: Cursor<String>,
}

impl<F: FnMut() -> Result<Option<((u32, u32), String)>, XlsxError>> Rows<F> {
    fn write_cell(&mut self) -> Result<String, String> {
        let Some(((row, column), text)) = (self.next)().map_err(|cause| cause.to_string())? else {
            self.is_ended = true;
            return Ok(String::new());
        };
        if text.is_empty() {
            return Ok(text);
        } else if (row, column) < self.place || row >= MAX_ROWS || column >= MAX_COLUMNS {
            return Err(format!("a cell of row {} is out of place", u64::from(row) + 1));
        }
        let delimiter = Dialect::SHEET.delimiter;
        let mut written = "\n".repeat((row - self.place.0) as usize);
        let reached = if row > self.place.0 { 0 } else { self.place.1 };
        written.extend((reached..column).map(|_| delimiter));
        self.place = (row, column);
        let text = text.replace(['\0', delimiter, SHEET_LINE_BREAK], " ").replace("\r\n", "\n");
        written.extend(text.chars().map(|c| if c == '\n' { SHEET_LINE_BREAK } else { c }));
        Ok(written)
    }
}

impl<F: FnMut() -> Result<Option<((u32, u32), String)>, XlsxError>> Read for Rows<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.pending.read(buffer)?;
            if length > 0 || self.is_ended || buffer.is_empty() {
                return Ok(length);
            }
            let cell = self.write_cell();
            self.pending =
                Cursor::new(cell.map_err(|it| io::Error::new(io::ErrorKind::InvalidData, it))?);
        }
    }
}
