//! A table of results, for a terminal, a web page or a paper.

use console::{Alignment, measure_text_width, pad_str};

use crate::terminal::one_line;

#[derive(clap::Args)]
pub struct TableArgs {
    /// How to write the table
    #[arg(long, value_enum, value_name = "STYLE", default_value_t, conflicts_with = "json")]
    pub table: Style,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Style {
    #[default]
    Text,
    Markdown,
    Latex,
}

pub struct Table {
    pub titles: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// Lines below the table. LaTeX has them as comments.
    pub notes: Vec<String>,
}

pub struct Cell {
    pub text: String,
    pub is_bold: bool,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, is_bold: false }
    }
}

impl Table {
    pub fn render(&self, style: Style) -> String {
        let mut lines = self.lines(style);
        let notes = self.notes.iter().map(|note| one_line(note));
        match style {
            Style::Text => lines.extend([String::new()].into_iter().chain(notes)),
            Style::Markdown => {
                lines.insert(1, "|---".repeat(self.titles.len()) + "|");
                lines.extend(notes.map(|note| format!("\n{}", markdown(&note))));
            }
            Style::Latex => {
                lines.insert(1, r"\hline".into());
                let columns = "l".repeat(self.titles.len());
                lines.insert(0, format!("\\begin{{tabular}}{{{columns}}}\n\\hline"));
                lines.push("\\hline\n\\end{tabular}".into());
                lines.extend(notes.map(|note| format!("% {note}")));
            }
        }
        lines.join("\n").trim_end().to_owned()
    }

    /// The titles and the rows, with their cells lined up.
    fn lines(&self, style: Style) -> Vec<String> {
        let titles: Vec<_> = self.titles.iter().cloned().map(Cell::from).collect();
        let rows: Vec<Vec<_>> = ([&titles].into_iter().chain(&self.rows))
            .map(|row| row.iter().map(|cell| cell.render(style)).collect())
            .collect();
        let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
        let widths: Vec<_> = (0..titles.len()).filter_map(width).collect();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths);
            let cells: Vec<_> =
                cells.map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None)).collect();
            match style {
                Style::Text => cells.join("  ").trim_end().to_owned(),
                Style::Markdown => format!("| {} |", cells.join(" | ")),
                Style::Latex => format!(r"{} \\", cells.join(" & ")),
            }
        };
        rows.iter().map(line).collect()
    }
}

impl Cell {
    fn render(&self, style: Style) -> String {
        let text = one_line(&self.text);
        match (style, self.is_bold) {
            (Style::Text, _) => text,
            (Style::Markdown, false) => markdown(&text),
            (Style::Markdown, true) => format!("**{}**", markdown(&text)),
            (Style::Latex, false) => latex(&text),
            (Style::Latex, true) => format!(r"\textbf{{{}}}", latex(&text)),
        }
    }
}

pub fn markdown(text: &str) -> String {
    let is_markup = |c| r"\`*_[]<>|~&$#".contains(c);
    text.chars().flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Escapes text for LaTeX, with commands that need no package.
fn latex(text: &str) -> String {
    let escape = |c| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!(r"\{c}"),
        // The line break before a row would take these for its own.
        '[' | '*' => format!("{{{c}}}"),
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' | '>' | '|' => format!("${c}$"),
        '±' => r"$\pm$".into(),
        '↑' => r"$\uparrow$".into(),
        '↓' => r"$\downarrow$".into(),
        '†' => r"$^\dagger$".into(),
        '▽' => r"$^\bigtriangledown$".into(),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_every_style() {
        let name = "[a_b] 5% | <i>&\\x\u{1b}\n好".to_owned();
        let table = Table {
            titles: vec!["System".into(), "TER↓".into()],
            rows: vec![vec![name.into(), Cell { text: "1.0 ± 0.1†".into(), is_bold: true }]],
            notes: vec!["a*\nb".into()],
        };
        let [text, markdown, latex] =
            [Style::Text, Style::Markdown, Style::Latex].map(|style| table.render(style));
        let text_lines = ["System                 TER↓", r"[a_b] 5% | <i>&\x  好  1.0 ± 0.1†"];
        assert_eq!(text, text_lines.join("\n") + "\n\na* b");
        let row = r"| \[a\_b\] 5% \| \<i\>\&\\x  好 | **1.0 ± 0.1†** |";
        assert!(markdown.ends_with(&format!("\n|---|---|\n{row}\n\na\\* b")), "{markdown}");
        let row = concat!(
            r"{[}a\_b] 5\% $|$ $<$i$>$\&\textbackslash{}x  好 & ",
            r"\textbf{1.0 $\pm$ 0.1$^\dagger$} \\"
        );
        assert!(latex.ends_with(&format!("\n{row}\n\\hline\n\\end{{tabular}}\n% a* b")), "{latex}");
    }
}
