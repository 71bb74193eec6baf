//! The values of an `order` column.

use chrono::{DateTime, FixedOffset, NaiveDate};

const BILLION: i128 = 1_000_000_000;
/// A longer pause is no sign that two turns belong to one chat.
const MAX_PAUSE_SECONDS: i128 = 3600;
/// The forms of a day that cannot be read in two ways, as 01/02/2024 can.
const DAYS: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y"];
/// The two ways to write a number: the decimal mark, and the mark between thousands.
const NOTATIONS: [[char; 2]; 2] = [['.', ','], [',', '.']];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Order {
    /// A number, in billionths.
    Number(i128),
    /// Nanoseconds since 1970. A time with no zone counts as UTC.
    Time(i128),
}

/// Where a turn stands in its table.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub line: usize,
    pub order: Option<Order>,
}

/// What a cell means with a decimal point, and with a decimal comma. `1.000` differs in the two.
pub(crate) type Readings = [Option<Order>; 2];

impl Order {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Time(_))
    }

    /// Whether `next` is the next number, or a time soon after.
    pub fn leads_to(self, next: Self) -> bool {
        match (self, next) {
            (Self::Number(own), Self::Number(next)) => own.saturating_add(BILLION) == next,
            (Self::Time(own), Self::Time(next)) => next - own <= MAX_PAUSE_SECONDS * BILLION,
            _ => false,
        }
    }
}

/// Reads the cells of one column, and learns from them how it writes numbers.
#[derive(Default)]
pub(crate) struct Column {
    /// For each of the [`Readings`], whether some cell makes no sense in it.
    pub is_ruled_out: [bool; 2],
    has_times: Option<bool>,
}

impl Column {
    pub fn parse(&mut self, cell: &str) -> Result<Readings, String> {
        let cell = cell.trim();
        let mut readings = NOTATIONS.map(|marks| number(cell, marks).map(Order::Number));
        let is_time = readings == [None; 2];
        if is_time {
            let time = time(cell).ok_or_else(|| {
                let forms = "numbers, or times such as 2024-01-31 09:30:00";
                format!("`order` takes {forms}, and not {cell:?}")
            })?;
            readings = [Some(Order::Time(time)); 2];
        }
        for (is_ruled_out, reading) in self.is_ruled_out.iter_mut().zip(readings) {
            *is_ruled_out |= reading.is_none();
        }
        if *self.has_times.get_or_insert(is_time) != is_time {
            Err(format!("`order` has both numbers and times, up to {cell:?}"))
        } else if self.is_ruled_out == [true; 2] {
            Err(format!("`order` has both decimal points and decimal commas, up to {cell:?}"))
        } else {
            Ok(readings)
        }
    }
}

fn number(cell: &str, [decimal, thousands]: [char; 2]) -> Option<i128> {
    let (whole, fraction) = cell.split_at(cell.find(decimal).unwrap_or(cell.len()));
    let groups: Vec<_> = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    if let [first, rest @ ..] = &groups[..]
        && !rest.is_empty()
    {
        let first = first.trim_start_matches(['-', '+']);
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !leads || rest.iter().any(|group| group.len() != 3) {
            return None;
        }
    }
    let plain = groups.concat() + &fraction.replacen(decimal, ".", 1);
    // Message ids can have more digits than an `f64` keeps.
    let whole = plain.parse::<i128>().ok().and_then(|whole| whole.checked_mul(BILLION));
    let real = || plain.parse::<f64>().ok().filter(|real| real.is_finite());
    whole.or_else(|| real().map(|real| (real * BILLION as f64) as i128))
}

fn time(cell: &str) -> Option<i128> {
    let zoned = cell.parse::<DateTime<FixedOffset>>().ok().map(|time| time.naive_utc());
    let plain = || {
        let (day, clock) = cell.split_once([' ', 'T']).unwrap_or((cell, "0:00"));
        let day = DAYS.iter().find_map(|form| NaiveDate::parse_from_str(day, form).ok())?;
        Some(day.and_time(clock.parse().ok()?))
    };
    // Nanoseconds span the years 1678 to 2261, which rules out 01-02-24 as a day of the year 1.
    zoned.or_else(plain)?.and_utc().timestamp_nanos_opt().map(i128::from)
}
