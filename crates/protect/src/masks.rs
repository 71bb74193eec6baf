//! Names the masks that stand for spans in what a model reads and writes.
//!
//! They must work for a model that was never trained on them. Any model copies a name such as `X1`
//! more readily than a link, and has learnt to keep brackets around the words that they enclose.

const LETTERS: [char; 7] = ['X', 'Y', 'Z', 'Q', 'x', 'z', 'q'];
const BRACKETS: [[char; 2]; 2] = [['[', ']'], ['(', ')']];

pub(crate) struct Masks {
    pub letter: char,
    used: usize,
    /// The next to use is the last.
    brackets: Vec<[char; 2]>,
}

impl Masks {
    /// The masks for `text`, none of which is in it already.
    pub fn new(text: &str, can_copy: &dyn Fn(char) -> bool) -> Self {
        let is_unused = |letter: &char| {
            !text.split(*letter).skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        let unused = || LETTERS.into_iter().chain('A'..='W').filter(is_unused);
        let letter = unused().find(|&letter| can_copy(letter)).or(unused().next()).unwrap_or('Ж');
        let is_free = |pair: &[char; 2]| !text.contains(*pair) && pair.iter().all(|&c| can_copy(c));
        Self { letter, used: 0, brackets: BRACKETS.into_iter().rev().filter(is_free).collect() }
    }

    pub fn single(&mut self) -> String {
        self.used += 1;
        format!("{}{}", self.letter, self.used)
    }

    /// The masks of an opening tag and of its closing tag.
    pub fn pair(&mut self) -> [String; 2] {
        match self.brackets.pop() {
            Some(brackets) => brackets.map(String::from),
            None => [self.single(), self.single()],
        }
    }
}

/// How any mask of `letter` starts. A model may remember more from training or context than it needs.
pub(crate) fn starts(letter: char) -> impl Iterator<Item = String> {
    (1..10).map(move |number| format!("{letter}{number}"))
}
