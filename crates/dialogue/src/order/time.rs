//! Times as databases and spreadsheets write them.

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};

/// The forms of a day that have one meaning. With points, the day always comes first.
const DAYS: [&str; 13] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%Y.%m.%d",
    "%Y%m%d",
    "%Y年%m月%d日",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d-%B-%y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %B %d, %Y",
];
/// The forms that have two: with the day first, and with the month first. `01-02-24` is not among
/// them, since it may as well start with the year.
const TWO_WAY_DAYS: [[&str; 3]; 2] =
    [["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"], ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"]];
/// A longer form stands before the one that it starts with.
const CLOCKS: [&str; 7] = [
    "%I:%M:%S%.f %p",
    "%I:%M %p",
    "%I.%M.%S%.f %p",
    "%H:%M:%S%.f",
    "%H:%M",
    "%H.%M.%S%.f",
    "%H%M%S",
];

/// Nanoseconds since 1970, if the day comes first and if the month does. Most forms give the same.
pub(super) fn read(cell: &str) -> [Option<i128>; 2] {
    let zoned =
        cell.parse::<DateTime<FixedOffset>>().or_else(|_| DateTime::parse_from_rfc2822(cell));
    let plain = zoned.ok().and_then(|time| nanoseconds(time.naive_utc()));
    match plain.or_else(|| in_forms(cell, &DAYS)) {
        Some(time) => [Some(time); 2],
        None => TWO_WAY_DAYS.map(|forms| in_forms(cell, &forms)),
    }
}

fn in_forms(cell: &str, forms: &[&str]) -> Option<i128> {
    forms.iter().find_map(|form| {
        let (day, rest) = NaiveDate::parse_and_remainder(cell, form).ok()?;
        if rest.is_empty() {
            return nanoseconds(day.and_time(NaiveTime::MIN));
        }
        let clock = rest.strip_prefix([' ', 'T', ','])?.trim_start().trim_start_matches("at ");
        // Python's logs and some locales put a comma before the fraction of a second.
        let clock = clock.replace(',', ".");
        CLOCKS.iter().find_map(|form| {
            let (time, zone) = NaiveTime::parse_and_remainder(&clock, form).ok()?;
            nanoseconds(day.and_time(time).checked_sub_offset(offset(zone)?)?)
        })
    })
}

/// A time with no zone counts as UTC. Names such as `CST` mean several zones, and are not read.
fn offset(zone: &str) -> Option<FixedOffset> {
    let zone = zone.trim().trim_start_matches("UTC").trim_start_matches("GMT");
    if zone.is_empty() {
        return FixedOffset::east_opt(0);
    }
    let mut parsed = Parsed::new();
    parse(&mut parsed, zone, StrftimeItems::new("%#z")).ok()?;
    parsed.to_fixed_offset().ok()
}

/// Nanoseconds span the years 1678 to 2261, which rules out 01-02-24 as a day of the year 1.
fn nanoseconds(time: NaiveDateTime) -> Option<i128> {
    time.and_utc().timestamp_nanos_opt().map(i128::from)
}

#[cfg(test)]
mod tests {
    use super::read;

    /// 2024-01-31 21:30:00 UTC.
    const SECONDS: i128 = 1_706_736_600;

    #[test]
    fn one_moment_is_read_as_each_program_writes_it() {
        for cell in [
            "2024-01-31 21:30:00+00",
            "2024-01-31 22:30:00.000000+01",
            "2024-01-31 16:30:00.0000000 -05:00",
            "2024-01-31 21:30:00 UTC",
            "2024-01-31 21:30:00,000",
            "2024-01-31T23:30+0200",
            "20240131T213000Z",
            "31.01.24 21:30",
            "31.01.2024, 21:30:00",
            "31-JAN-24 09.30.00.000000 PM",
            "Jan 31 2024  9:30PM",
            "January 31, 2024 at 9:30\u{202f}PM",
            "Wednesday, January 31, 2024 9:30:00 PM",
            "Wed, 31 Jan 2024 22:30:00 +0100",
            "31 January 2024 21:30",
            "2024年1月31日 21:30",
        ] {
            assert_eq!(read(cell), [Some(SECONDS * 1_000_000_000); 2], "{cell}");
        }
    }

    #[test]
    fn a_date_with_slashes_has_the_readings_that_make_sense() {
        let time = Some(SECONDS * 1_000_000_000);
        for cell in ["1/31/2024 9:30 PM", "1/31/24 21:30", "01-31-2024 09:30:00 pm"] {
            assert_eq!(read(cell), [None, time], "{cell}");
        }
        assert_eq!(read("31/01/2024 21:30"), [time, None]);
        assert_eq!(
            read("1/2/2024 12:05 AM"),
            ["2024-02-01 0:05", "2024-01-02 0:05"].map(|it| read(it)[0])
        );
        for cell in ["01-02-24", "13/13/2024", "9:30", "2024-01-31 13:30 PM", "2024-01-31 9:30 CST"]
        {
            assert_eq!(read(cell), [None; 2], "{cell}");
        }
    }
}
