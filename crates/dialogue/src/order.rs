//! The values of a column of numbers or times, by which rows are ordered or filtered.

mod time;

use std::ops::Range;

use mmt_spec::DateOrder;

use crate::error::Fault;

const BILLION: i128 = 1_000_000_000;
/// A longer pause is no sign that two turns belong to one chat.
const MAX_PAUSE_SECONDS: i128 = 3600;
/// A number is taken for a Unix time in the unit that puts it between 1973 and 5138.
const UNIX_SECONDS: Range<i128> = 100_000_000..100_000_000_000;
/// Or for a spreadsheet's count of days, if that puts it between 1970 and 2100.
const SERIAL_DAYS: Range<i128> = 25_569..73_051;
const SECONDS_A_DAY: i128 = 86_400;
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

/// What a number means with a decimal point and with a decimal comma, or a time with the day first
/// and with the month first. `1.000` and `01/02/2024` each differ in the two.
pub(crate) type Readings = [Option<Order>; 2];

impl Order {
    /// Reads the value of `from` or `before`, which must have one meaning.
    pub fn of_bound(text: &str) -> Option<Self> {
        let [day_first, month_first] = time::read(text.trim());
        let time = day_first.filter(|_| day_first == month_first).map(Self::Time);
        number(text.trim(), NOTATIONS[0]).map(Self::Number).or(time)
    }

    /// Itself as a value that can be compared with `other`.
    pub fn like(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Number(days), Self::Time(_)) if SERIAL_DAYS.contains(&(days / BILLION)) => {
                Some(Self::Time((days - SERIAL_DAYS.start * BILLION) * SECONDS_A_DAY))
            }
            (Self::Number(billionths), Self::Time(_)) => {
                let mut units = [1, 1000, 1_000_000, BILLION].into_iter().map(|it| billionths / it);
                units.find(|time| UNIX_SECONDS.contains(&(time / BILLION))).map(Self::Time)
            }
            (Self::Time(_), Self::Number(_)) => None,
            _ => Some(self),
        }
    }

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

/// Reads the cells of one column, and learns from them how it writes numbers or dates.
#[derive(Clone)]
pub(crate) struct Column {
    /// What errors call it.
    name: String,
    date_order: Option<DateOrder>,
    /// For each of the [`Readings`], whether some cell makes no sense in it.
    pub is_ruled_out: [bool; 2],
    has_times: Option<bool>,
    /// Whether some date has had two meanings.
    has_doubt: bool,
    /// Whether some time has started with its year.
    has_year_first: bool,
}

impl Column {
    pub fn new(name: String, date_order: Option<DateOrder>) -> Self {
        let (is_ruled_out, has_times) = ([false; 2], None);
        Self { name, date_order, is_ruled_out, has_times, has_doubt: false, has_year_first: false }
    }

    pub fn parse(&mut self, cell: &str) -> Result<Readings, Fault> {
        let (cell, name) = (cell.trim(), &self.name);
        let mut readings = NOTATIONS.map(|marks| number(cell, marks).map(Order::Number));
        let is_time = readings == [None; 2];
        if is_time {
            readings = self.times(cell);
        }
        if readings == [None; 2] {
            let forms = "numbers, or times such as 2024-01-31 09:30:00";
            let order = if self.date_order.is_some() { " in the `date_order` given" } else { "" };
            return Err(format!("{name} takes {forms}{order}, and not {cell:?}").into());
        } else if *self.has_times.get_or_insert(is_time) != is_time {
            return Err(Fault::File(format!("{name} has both numbers and times, up to {cell:?}")));
        }
        self.has_doubt |= is_time && readings[0] != readings[1];
        self.has_year_first |= is_time && cell.bytes().take(4).all(|byte| byte.is_ascii_digit());
        for (is_ruled_out, reading) in self.is_ruled_out.iter_mut().zip(readings) {
            *is_ruled_out |= reading.is_none();
        }
        if self.is_ruled_out != [true; 2] {
            return Ok(readings);
        }
        let both = match is_time {
            true => "day-first and month-first dates",
            false => "decimal points and decimal commas",
        };
        Err(Fault::File(format!("{name} has both {both}, up to {cell:?}")))
    }

    /// Learns from a row that is left out whether the day or the month comes first.
    pub fn learn(&mut self, cell: &str) {
        if self.is_ruled_out == [false; 2] && self.has_times != Some(false) {
            let [day_first, month_first] = self.times(cell.trim()).map(|time| time.is_some());
            if day_first != month_first {
                (self.is_ruled_out, self.has_times) = ([month_first, day_first], Some(true));
            }
        }
    }

    /// Whether the dates so far could be day-first or month-first.
    pub fn has_ambiguous_dates(&self) -> bool {
        self.has_doubt && self.is_ruled_out == [false; 2]
    }

    /// Whether further rows would hardly tell more of how it is written.
    pub fn is_settled(&self) -> bool {
        self.is_ruled_out != [false; 2]
            || (!self.has_doubt && (self.has_year_first || self.date_order.is_some()))
    }

    /// The refusal of a cell whose two readings differ, where no row has ruled one out.
    pub fn ambiguity(&self) -> String {
        let cause = match self.has_times {
            Some(true) => {
                "no row shows whether the day or the month comes first; give `date_order: \
                 day-first` or `month-first` (or --date-order)"
            }
            _ => {
                "its point or comma may mark thousands or decimals, and the result depends on \
                 which; write the numbers without separators"
            }
        };
        format!("{} is ambiguous: {cause}", self.name)
    }

    fn times(&self, cell: &str) -> Readings {
        let [day_first, month_first] = time::read(cell).map(|time| time.map(Order::Time));
        match self.date_order {
            None => [day_first, month_first],
            Some(DateOrder::DayFirst) => [day_first; 2],
            Some(DateOrder::MonthFirst) => [month_first; 2],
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
