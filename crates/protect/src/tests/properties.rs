//! A writer that knows no language is held to the constraint, and the result is checked without it.

use mmt_dialogue::random::below;
use pulldown_cmark::{Event, Options, Parser};

use super::{assemble, protector, shown};
use crate::{Sentence, spans};

const CASES: u64 = 1000;
const WORDS: [&str; 10] =
    ["the", "pizza", "is", "Ready", "für", "now,", "soon.", "Why?", "(so)", "two"];
/// None is a part of another.
const KEPT: [&str; 14] = [
    "https://example.com/a_b?c=1",
    "www.example.org/help",
    "help.desk@example.net",
    "@someone",
    "{{name}}",
    "%s",
    "#NAME#",
    "AB-9876",
    "40077719325",
    "+44 20 7946 0555",
    "👍🏽",
    ":-)",
    "`a * b`",
    "<x id=\"k\"/>",
];
const MARKUP: [[&str; 2]; 6] = [
    ["<b>", "</b>"],
    ["<a href=\"/pay\">", "</a>"],
    ["<g id=\"g\">", "</g>"],
    ["**", "**"],
    ["~~", "~~"],
    ["[", "](/to)"],
];
/// What a bad model might write.
const NOISE: &str = " |  | und|ein| Wort|ä|.|,|!|-|:|5| 19|0|X|X1| X2|1| [|]| (|)|*|**|<|<b>|#| #NAME#|%s| :-)|👍|`|\
                     _| AB-9876| 40077719325|好";

struct Draws {
    key: u64,
    count: u64,
}

impl Draws {
    fn below(&mut self, length: usize) -> usize {
        self.count += 1;
        below(length, self.key, self.count)
    }

    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.below(among.len())]
    }

    /// Words, spans and markup. No kind of markup stands within itself.
    fn phrase(&mut self, markup: &[[&str; 2]]) -> String {
        let mut parts = vec!["we".to_owned()];
        for _ in 0..self.below(5) {
            parts.push(match self.below(6) {
                0 | 1 => self.pick(&KEPT).into(),
                2 if !markup.is_empty() => {
                    let at = self.below(markup.len());
                    format!(
                        "{}{} go{}",
                        markup[at][0],
                        self.phrase(&markup[at + 1..]),
                        markup[at][1]
                    )
                }
                _ => self.pick(&WORDS).into(),
            });
        }
        parts.join(" ")
    }

    /// Writes noise wherever it may, and then takes the sure way to the end, a few bytes at a time.
    fn write(&mut self, sentence: &Sentence) -> String {
        let noise: Vec<_> = NOISE.split('|').collect();
        let (checker, mut output) = (sentence.checker(), b"da".to_vec());
        for _ in 0..self.below(25) {
            let ways = checker.progress(&output).unwrap().next;
            let more = match self.below(3) {
                0 if !ways.is_empty() => &ways[self.below(ways.len())],
                _ => self.pick(&noise).as_bytes(),
            };
            let longer = [&output, more].concat();
            if checker.progress(&longer).is_some() {
                output = longer;
            }
        }
        let mut progress = checker.progress(&output).unwrap();
        while progress.missing > 0 {
            let context =
                format!("{:?} as {:?}", sentence.text(), String::from_utf8_lossy(&output));
            let way = progress.next.first().expect(&context);
            output.extend(&way[..=self.below(way.len())]);
            let after = checker.progress(&output).expect(&context);
            assert!(after.missing < progress.missing, "{context}");
            progress = after;
        }
        String::from_utf8(output).unwrap()
    }
}

/// Each piece of markup as Markdown's own parser sees it, with the markup around it.
fn tree(text: &str) -> Vec<Vec<String>> {
    let (mut paths, mut open) = (Vec::new(), Vec::new());
    for event in Parser::new_ext(text, Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(tag) => open.push(format!("{:?}", tag.to_end())),
            Event::End(tag) => assert_eq!(open.pop(), Some(format!("{tag:?}")), "{text}"),
            Event::InlineHtml(tag) if tag.starts_with("</") => {
                assert!(open.pop().is_some_and(|it| it[1..2] == tag[2..3]), "{text}");
            }
            Event::InlineHtml(tag) if !tag.ends_with("/>") => open.push(tag.to_string()),
            _ => continue,
        }
        paths.push(open.clone());
    }
    paths.sort();
    paths
}

#[test]
fn whatever_the_constraint_lets_through_has_each_span_once_and_its_markup_whole() {
    let protector = protector("en-de");
    for key in 0..CASES {
        let mut draws = Draws { key, count: 0 };
        let lines: Vec<_> =
            (0..=draws.below(2)).map(|_| format!("- {}", draws.phrase(&MARKUP))).collect();
        let source = lines.join("\n");
        if spans(&source).is_empty() {
            continue;
        }
        // Every other model lacks some characters.
        let knows = |c: char| key % 2 == 0 || !"[#ü7".contains(c);
        let message = protector.split(&source, &knows, &knows);
        let outputs: Vec<_> = message.sentences().iter().map(|it| draws.write(it)).collect();
        let output = assemble(&message, &outputs);
        let context = format!("{source:?} by {outputs:?} as {output:?}");

        // No sentence was left untranslated, which would be an easy way to keep its spans.
        assert_eq!(output.to_lowercase().matches("da").count(), outputs.len(), "{context}");
        let found: Vec<_> = spans(&output).into_iter().map(|span| &output[span]).collect();
        for span in KEPT.into_iter().filter(|span| source.contains(span)) {
            assert_eq!(output.matches(span).count(), source.matches(span).count(), "{context}");
        }
        for link in &KEPT[..4] {
            let whole = found.iter().filter(|it| *it == link).count();
            assert_eq!(whole, source.matches(link).count(), "{context}");
        }
        assert_eq!(
            output.lines().filter(|it| it.starts_with("- ")).count(),
            lines.len(),
            "{context}"
        );
        assert_eq!(tree(&output), tree(&source), "{context}");
    }
}

#[test]
fn any_text_can_be_split_and_finished() {
    let soup = "a|B|é|e\u{301}|好|。|ß|İ| | |\n|\r|\t|\u{a0}|\u{200d}|\u{fe0f}|\0|.|. |,|:|/|-|+|1|07|2024|000|٣|pm| Uhr|\
                 million|$|€|%|<|>|</b>|<b>|<i>|</i>|<p>|<code>|</code>|&|&amp;|&uuml;|*|**|_|`|```|~|[|]|(|)|](|![|\
                {|}|#|@|\\|\"|'|😀|🇩|X1|http://|www.|.com|May ";
    let soup: Vec<_> = soup.split('|').collect();
    let protectors = ["en-de", "de-en", "zh-en", "fi-ja"].map(protector);
    for key in 0..3 * CASES {
        let mut draws = Draws { key, count: 0 };
        let source: String = (0..draws.below(30)).map(|_| draws.pick(&soup)).collect();
        let knows = |c: char| key % 3 > 0 || c.is_ascii();
        let message = protectors[draws.below(4)].split(&source, &knows, &knows);
        assert!(shown(&message).iter().all(|it| !it.trim().is_empty()), "{source:?}");
        let outputs: Vec<_> = message.sentences().iter().map(|it| draws.write(it)).collect();
        let output = assemble(&message, &outputs);
        assert_eq!(output.matches('\n').count(), source.matches('\n').count(), "{source:?}");
        assert_eq!(
            assemble(&message, &vec![""; outputs.len()]).replace(' ', ""),
            source.replace(' ', "")
        );
    }
}
