//! Works out the format of a file of translated text, and what its columns hold.

use std::path::Path;

use mmt_spec::{Columns, Format, Headers, Languages, Source};

use crate::error::{Error, Result};
use crate::files::expand;
use crate::formats::export::{Export, loose};
use crate::lines::Lines;
use crate::table::{Dialect, MAX_TITLE_ROWS};

// The usual headers of each column, without case or word breaks. The first that a file has is taken.
const DIALOGUE: &[&str] = &[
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
const SPEAKER: &[&str] = &["speaker", "sender", "author", "role", "party", "user", "from"];
const LANGUAGE: &[&str] =
    &["sourcelanguage", "sourcelang", "srclang", "language", "lang", "locale"];
const TEXT: &[&str] =
    &["message", "text", "utterance", "body", "content", "sourcetext", "original", "source"];
const TRANSLATION: &[&str] =
    &["translation", "translatedtext", "translated", "targettext", "reference", "target"];
const ORDER: &[&str] = &["order", "turn", "turnid", "timestamp", "sentat", "createdat", "datetime"];

/// The format that a file's name stands for, of those that hold translations.
pub fn recognize_format(path: &Path) -> Option<Format> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let unpacked = name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(&name);
    match unpacked.rsplit_once('.')?.1 {
        "jsonl" | "ndjson" => Some(Format::Jsonl),
        "json" => Some(Format::Bcontrast),
        "csv" => Some(Format::Csv),
        "tsv" | "tab" | "txt" => Some(Format::Tsv),
        _ => None,
    }
}

/// Completes a `csv` or `tsv` source that has no `columns`, by the header of its first file. That
/// may show it to be a public corpus, a chat export, or else sentence pairs in `languages`.
pub fn recognize_columns(source: Source, languages: &Languages) -> Result<Source> {
    let Some(pattern) = &source.path else { return Ok(source) };
    let path = &expand(pattern)?[0];
    for format in [Format::WmtChat, Format::Bmeld] {
        let public = Source { format, ..source.clone() };
        if Export::open(Lines::open(path, public.encoding())?, &public).is_ok() {
            return Ok(public);
        }
    }
    let mut lines = Lines::open(path, source.encoding())?;
    for _ in 0..=MAX_TITLE_ROWS {
        if !lines.advance_to_text()? {
            break;
        }
        for row in Dialect::CSV.into_iter().filter_map(|dialect| dialect.split(&lines)) {
            let cells: Vec<_> = row.cells().map(|cell| cell.trim().to_owned()).collect();
            if let Some(headers) = headers(&cells, languages).map_err(|lack| lines.error(lack))? {
                let language = headers.language.is_none().then(|| languages.source.clone());
                return Ok(Source {
                    columns: Some(Columns::Named(headers.into())),
                    language,
                    ..source
                });
            }
        }
    }
    let pairs = Columns::Languages(vec![languages.source.clone(), languages.target.clone()]);
    Ok(Source { columns: Some(pairs), ..source })
}

/// Reads a row as the header of an export, if it is one.
fn headers(cells: &[String], languages: &Languages) -> Result<Option<Headers>> {
    let find = |names: &[&str]| {
        names.iter().find_map(|name| cells.iter().find(|cell| loose(cell) == *name).cloned())
    };
    let [dialogue, speaker, language, text, translation, order] =
        [DIALOGUE, SPEAKER, LANGUAGE, TEXT, TRANSLATION, ORDER].map(find);
    let is_chat = dialogue.is_some() || speaker.is_some();
    let order = order.filter(|_| dialogue.is_some());
    let of_language = |language| mmt_language::find(language, cells).map(|at| cells[at].clone());
    if let Some((text, translation)) =
        of_language(&languages.source).zip(of_language(&languages.target))
    {
        let translation = Some(translation);
        let headers = Headers { dialogue, speaker, language: None, text, translation, order };
        return Ok(Some(headers).filter(|headers| headers.dialogue.is_some()));
    }
    let lacks = |what| Err(Error::invalid(format_args!("no column of {what} in {cells:?}")));
    match (text, &translation) {
        // Two parties may speak two languages, and nothing would show it.
        (Some(_), Some(_)) if is_chat && language.is_none() => lacks("the messages' languages"),
        (Some(text), Some(_)) => {
            Ok(Some(Headers { dialogue, speaker, language, text, translation, order }))
        }
        (Some(_), None) if is_chat => lacks("translations"),
        (None, Some(_)) if is_chat => lacks("messages"),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The options of a source that has these contents, without its path.
    fn recognized(contents: impl AsRef<[u8]>) -> Result<serde_json::Value> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        let source = Source { path: Some(file.path().into()), ..Source::new(Format::Csv) };
        let languages = Languages { source: "en".into(), target: "de".into() };
        let source = recognize_columns(source, &languages)?;
        Ok(json!([source.format, source.columns, source.language]))
    }

    #[test]
    fn a_name_tells_the_format() {
        for (name, format) in [
            ("a/Chats.CSV", Some(Format::Csv)),
            ("deu.txt.zst", Some(Format::Tsv)),
            ("exports/*.jsonl.gz", Some(Format::Jsonl)),
            ("train.json", Some(Format::Bcontrast)),
            ("chats.xlsx", None),
            ("csv", None),
        ] {
            assert_eq!(recognize_format(name.as_ref()), format, "{name}");
        }
    }

    #[test]
    fn a_header_tells_the_columns() {
        let export = json!({"dialogue": "Chat ID", "speaker": "Sender", "language": "Locale",
            "text": "Message", "translation": "Translation", "order": "Sent at"});
        let header = "Source,Sent at,Chat ID,Sender,Locale,Message,Translation\n";
        let from_excel = format!("\u{feff}Report of May\r\n\r\n{}", header.replace(',', ";"));
        for contents in [header, &from_excel, &header.replace(',', "\t")] {
            assert_eq!(recognized(contents).unwrap(), json!(["csv", export, null]));
        }
        for (contents, expected) in [
            (
                "source_language,target_language,source,reference,doc_id,client_id,sender\n",
                json!(["wmt-chat", null, null]),
            ),
            (
                "ticket,German,English\n",
                json!(["csv", {"dialogue": "ticket", "text": "English", "translation": "German"}, "en"]),
            ),
            (
                "Message,Translation\n",
                json!(["csv", {"text": "Message", "translation": "Translation"}, "en"]),
            ),
            ("id,de,en\n", json!(["csv", ["en", "de"], null])),
            ("Good morning.,Guten Morgen.\n", json!(["csv", ["en", "de"], null])),
        ] {
            assert_eq!(recognized(contents).unwrap(), expected, "{contents}");
        }
    }

    #[test]
    fn an_export_that_lacks_a_column_is_not_guessed_at() {
        for (header, lack) in [
            ("Chat,Sender,Message,Translation", "the messages' languages"),
            ("Chat,Sender,Locale,Message,Deutsch?", "translations"),
            ("Chat,Sender,Locale,Nachricht,Translation", "messages"),
        ] {
            let error = recognized(format!("Title\n{header}\n")).unwrap_err().to_string();
            assert!(error.contains(&format!(":2: no column of {lack} in ")), "{error}");
        }
    }
}
