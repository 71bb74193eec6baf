//! The values of an `order` column.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

const BILLION: i128 = 1_000_000_000;

/// A number in billionths, or an ISO 8601 time in nanoseconds. A time with no zone counts as UTC.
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
    let zoned = cell.parse::<DateTime<chrono::FixedOffset>>().map(|time| time.naive_utc());
    let plain = |form| NaiveDateTime::parse_from_str(&cell.replacen('T', " ", 1), form);
    let time = (zoned.or_else(|_| plain("%F %T%.f")).or_else(|_| plain("%F %R")))
        .or_else(|_| cell.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN)));
    // `%F` would take the 01 of 01-02-24 for a year.
    let has_year = cell.bytes().take(4).all(|byte| byte.is_ascii_digit());
    time.ok().filter(|_| has_year)?.and_utc().timestamp_nanos_opt().map(i128::from)
}
