//! Leaves out the rows that are filtered or bad, and keeps count of them.

use std::fmt::Display;

use indexmap::IndexMap;
use mmt_spec::{Languages, Source};

use crate::error::{Error, Fault, Result};
use crate::filter::Filter;
use crate::tidy::Tidier;

/// By default, so many bad rows are listed. Unless they are to be skipped, reading then stops.
pub(crate) const LISTED_BAD_ROWS: usize = 100;

/// What a reader did not pass on. Rows count whichever slice they would have been in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    /// Sentence pairs with an empty side.
    pub empty_side: u64,
    /// Rows that `where` left out, notices, and a multilingual file's other languages.
    pub filtered: u64,
    /// Rows that `skip_bad_rows` left out.
    pub bad_rows: u64,
    /// The places and the causes of the first of those, with a line for each cause.
    pub problems: Vec<String>,
    /// Whether `max_turns` left a part unread.
    pub is_cut_short: bool,
}

pub(crate) struct Screen<'a> {
    source: &'a Source,
    pub languages: Option<&'a Languages>,
    pub tidier: Tidier<'a>,
    pub filter: Filter<'a>,
    pub skipped: Skipped,
    /// Whether bad rows are no error.
    pub skips: bool,
    pub max_listed: usize,
    listed: usize,
    /// The lines of the bad rows, by file and cause.
    problems: IndexMap<(String, String), Vec<usize>>,
    /// Whether `where` has judged any row.
    has_judged: bool,
}

impl<'a> Screen<'a> {
    pub fn new(source: &'a Source, languages: Option<&'a Languages>, filter: Filter<'a>) -> Self {
        Self {
            source,
            languages,
            tidier: Tidier::new(source, languages),
            filter,
            skipped: Skipped::default(),
            skips: source.skip_bad_rows,
            max_listed: LISTED_BAD_ROWS,
            listed: 0,
            problems: IndexMap::new(),
            has_judged: false,
        }
    }

    /// Whether the source has the options that leave out rows.
    pub fn has_rows(&self) -> bool {
        self.source.format.has_rows()
    }

    /// Whether the result will be an error, so that rows are only read to list the other bad ones.
    pub fn has_failed(&self) -> bool {
        !self.skips && self.listed > 0
    }

    /// Whether `where` keeps a row. See [`Filter::keeps`] for `cell`.
    pub fn keeps(
        &mut self,
        file: &str,
        line: usize,
        cell: impl Fn(usize, &str) -> Option<String>,
    ) -> Result<bool> {
        self.has_judged = true;
        match self.filter.keeps(cell) {
            Ok(keeps) => {
                self.skipped.filtered += u64::from(!keeps);
                Ok(keeps)
            }
            Err(fault) => self.fault(file, line, fault).map(|()| false),
        }
    }

    /// Whether a row that was left out is in a third language. The other party's turns of its chat
    /// are then translated into that language too, so none of the chat can be used.
    pub fn is_foreign(&self, label: &str) -> bool {
        let name = self.source.rename(label);
        (mmt_language::is_common(name) || name.parse::<u32>().is_ok())
            && match self.languages {
                Some(languages) => languages.find(name).is_none(),
                None => self.filter.rules_out(label),
            }
    }

    pub fn fault(&mut self, file: &str, line: usize, fault: Fault) -> Result<()> {
        match fault {
            Fault::Row(cause) => self.reject(file, line, cause),
            Fault::File(cause) => Err(Error::at_line(file, line, cause)),
        }
    }

    /// Notes a bad row. It fails only if no more of them are to be listed.
    pub fn reject(&mut self, file: &str, line: usize, cause: impl Display) -> Result<()> {
        self.skipped.bad_rows += 1;
        if self.listed < self.max_listed {
            self.listed += 1;
            self.problems.entry((file.into(), cause.to_string())).or_default().push(line);
        }
        match self.skips || self.listed < self.max_listed {
            true => Ok(()),
            false => Err(Error::Invalid(String::new())),
        }
    }

    /// Takes how reading ended: whether it was cut short, or an error.
    pub fn finish(self, outcome: Result<bool>) -> Result<Skipped> {
        let mut problems: Vec<String> = self.problems.iter().map(describe).collect();
        if self.has_failed() {
            let (count, is_full) = (self.listed, self.listed == self.max_listed);
            problems.extend(outcome.err().filter(|_| !is_full).map(|error| error.to_string()));
            let rows = if count == 1 { "1 bad row".into() } else { format!("{count} bad rows") };
            let more = if is_full { ", where reading stopped" } else { "" };
            problems.push(format!(
                "{rows}{more}; `skip_bad_rows: true` (or --skip-bad-rows) leaves out such rows, and \
                 counts them"
            ));
            return Err(Error::Invalid(problems.join("\n")));
        }
        let is_cut_short = outcome?;
        if let Some(key) = self.filter.unknown_key().filter(|_| self.has_judged && !is_cut_short) {
            let cause = format!("`where` names {key:?}, which no row has");
            return Err(Error::in_file(self.source.path.as_deref().unwrap_or("-".as_ref()), cause));
        }
        Ok(Skipped { problems, is_cut_short, ..self.skipped })
    }
}

fn describe(((file, cause), lines): (&(String, String), &Vec<usize>)) -> String {
    let others = Vec::from_iter(lines[1..].iter().map(usize::to_string));
    let also = match others.len() {
        0 => String::new(),
        1 => format!(" (also on line {})", others[0]),
        _ => format!(" (also on lines {})", others.join(", ")),
    };
    Error::at_line(file, lines[0], format_args!("{cause}{also}")).to_string()
}
