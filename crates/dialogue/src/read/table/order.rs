//! The values of an `order` column.

use chrono::{DateTime, FixedOffset, NaiveDate};

const BILLION: i128 = 1_000_000_000;
/// Those that cannot be read in two ways, as 01/02/2024 can.
const DAYS: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y"];

/// A number in billionths, or a time in nanoseconds. A time with no zone counts as UTC.
pub(super) fn parse(cell: &str) -> Result<i128, String> {
    let cell = cell.trim();
    number(cell).or_else(|| time(cell)).ok_or_else(|| {
        format!("`order` takes numbers, or times such as 2024-01-31 09:30:00, and not {cell:?}")
    })
}

fn number(cell: &str) -> Option<i128> {
    // Message ids can have more digits than an `f64` keeps.
    let whole = cell.parse::<i128>().ok().and_then(|whole| whole.checked_mul(BILLION));
    let real = || cell.parse::<f64>().ok().filter(|real| real.is_finite());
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
