//! The names that people give to columns, and what they mean.

// The usual headers of each column, as `loose` writes them. The first that a file has is taken.
pub(crate) const DIALOGUE: &[&str] = &[
    "dialogueid",
    "dialogid",
    "conversationid",
    "chatid",
    "ticketid",
    "threadid",
    "sessionid",
    "docid",
    "dialogue",
    "dialog",
    "conversation",
    "chat",
    "ticket",
    "thread",
    "session",
];
pub(crate) const SPEAKER: &[&str] =
    &["speaker", "sender", "author", "role", "party", "user", "from"];
pub(crate) const LANGUAGE: &[&str] =
    &["sourcelanguage", "sourcelang", "srclang", "originallanguage", "language", "lang", "locale"];
pub(crate) const TEXT: &[&str] = &[
    "message",
    "text",
    "utterance",
    "body",
    "content",
    "sourcetext",
    "original",
    "source",
    "value",
];
pub(crate) const TRANSLATION: &[&str] =
    &["translation", "translatedtext", "translated", "targettext", "reference", "target"];
/// `order` comes last, since in a shop's export it may be what the customer has ordered.
pub(crate) const ORDER: &[&str] =
    &["turn", "turnid", "timestamp", "sentat", "createdat", "datetime", "ts", "order"];

/// The words with which headers name a column of sentences, as in `text_en`.
pub(crate) const SOURCE_WORDS: &[&str] =
    &["source", "src", "original", "input", "text", "sentence", "segment"];
pub(crate) const TARGET_WORDS: &[&str] =
    &["target", "tgt", "trg", "translation", "reference", "ref", "output"];
/// These are languages' codes too, but mostly mean a row's number.
pub(crate) const INDEX_WORDS: &[&str] = &["id", "no", "nr"];
/// These are languages' codes too, but mostly mean a message's time and its recipients.
const MESSAGE_WORDS: &[&str] = &["ts", "to", "os"];

/// A header without its case and its word breaks.
pub(crate) fn loose(header: &str) -> String {
    header.replace(|c: char| c.is_whitespace() || "_-".contains(c), "").to_lowercase()
}

pub(crate) fn is_in(list: &[&str], word: &str) -> bool {
    list.iter().any(|it| it.eq_ignore_ascii_case(word))
}

pub(crate) fn words(header: &str) -> impl Iterator<Item = &str> {
    header.split([' ', '_', '-', '(', ')']).filter(|word| !word.is_empty())
}

/// What would be the language in a header: `de` in `text_de`, and `German` in `German (formal)`.
pub(crate) fn language_part(header: &str) -> String {
    let is_role = |word: &&str| is_in(SOURCE_WORDS, word) || is_in(TARGET_WORDS, word);
    match words(header).any(|word| is_role(&word)) {
        true => words(header).filter(|word| !is_role(word)).collect::<Vec<_>>().join("-"),
        false => header.split(" (").next().unwrap_or(header).to_owned(),
    }
}

/// Many short words are codes, but a header does not write a code as `It` or `Run`.
pub(crate) fn is_short_word(name: &str) -> bool {
    name.len() <= 3 && name != name.to_lowercase() && name != name.to_uppercase()
}

/// Whether only a region or a script follows its first word. `en_speaker` would pass for a code.
pub(crate) fn is_plain(name: &str) -> bool {
    let is_script = |word: &str| word.len() == 4 && word.starts_with(char::is_uppercase);
    words(name)
        .skip(1)
        .all(|word| word.len() == 2 || is_script(word) || word.parse::<u16>().is_ok())
}

/// The language that a header names, if it can hardly mean anything else.
pub(crate) fn language(header: &str) -> Option<String> {
    let name = language_part(header);
    let is_other = words(&name).any(|word| is_in(INDEX_WORDS, word)) || is_in(MESSAGE_WORDS, &name);
    (is_plain(&name) && mmt_language::is_common(&name) && !is_short_word(&name) && !is_other)
        .then_some(name)
}

/// Whether a cell is one of the usual headers.
pub(crate) fn is_usual(header: &str) -> bool {
    let lists = [DIALOGUE, SPEAKER, LANGUAGE, TEXT, TRANSLATION, ORDER, SOURCE_WORDS, TARGET_WORDS];
    lists.iter().any(|list| list.contains(&&*loose(header))) || language(header).is_some()
}
