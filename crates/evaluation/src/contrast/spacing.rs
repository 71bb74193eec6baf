//! Undoing the tokenisation of an incorrect reference, by the example of the correct one.
//!
//! Left as it is, its stray spaces alone would make every model prefer the correct one.

/// Ends a piece that BPE has split off a word.
pub const BPE_MARK: &str = "@@ ";

/// `tokenized` without BPE, and with a mark joined to its neighbour wherever `model` joins that
/// mark to such a neighbour.
pub fn restore(tokenized: &str, model: &str) -> String {
    let text = tokenized.replace(BPE_MARK, "");
    let letters = |text: &str| text.split_whitespace().collect::<String>();
    if letters(&text) == letters(model) {
        return model.to_owned();
    }
    let kinds: Vec<_> = model.chars().map(kind).collect();
    let mut restored = String::new();
    for word in text.split_whitespace() {
        if let Some((last, next)) = restored.chars().next_back().zip(word.chars().next()) {
            let has_mark = !last.is_alphanumeric() || !next.is_alphanumeric();
            if !(has_mark && kinds.windows(2).any(|pair| pair == [kind(last), kind(next)])) {
                restored.push(' ');
            }
        }
        restored.push_str(word);
    }
    restored
}

/// All letters are alike, and so are all digits.
fn kind(c: char) -> char {
    match c {
        _ if c.is_alphabetic() => 'a',
        _ if c.is_numeric() => '0',
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::restore;

    #[test]
    fn spacing_follows_the_correct_reference() {
        for (tokenized, correct, expected) in [
            ("Gut , er kos@@ tet $ 2 .", "Gut, sie kostet $2.", "Gut, er kostet $2."),
            ("Es kommt um 8 : 30 . Ja ?", "Er kommt um 8:30. Ja?", "Es kommt um 8:30. Ja?"),
            ("Tee & Obst bei A & B", "Tee & Obst bei A&B", "Tee & Obst bei A&B"),
            ("Er ist da .", "Sie ist da .", "Er ist da ."),
        ] {
            assert_eq!(restore(tokenized, correct), expected);
        }
    }
}
