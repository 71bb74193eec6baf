//! Records of JSON and Parquet.

use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::json;

use super::{case, read, read_freely, scan, show};
use crate::assert_refused;

#[test]
fn messages_are_a_chat_without_its_prompt_and_its_tools() {
    let (name, english) = ("messages.jsonl", json!({"language": "en"}));
    let chat = "user/en:Has my lamp shipped? | assistant/en:It left this morning.";
    assert_eq!(read(name, case(name), english.clone()).unwrap(), [chat]);
    assert_refused(read(name, case(name), json!({})), "give its `language:`");

    let parts =
        json!([{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {"url": "b"}}]);
    let record = json!({"id": 7, "messages": [
        {"role": "user", "content": parts},
        {"role": "assistant", "tool_calls": [{"id": "c"}]},
        {"role": "tool", "content": "{}"},
        {"role": "assistant", "content": "d"},
    ]});
    let shared = json!({"conversations": [{"from": "system", "value": "s"}, {"from": "human", "value": "a"}]});
    let (chats, skipped) = scan(name, record.to_string(), english.clone(), |_| {}).unwrap();
    assert_eq!((&*chats[0].id, skipped.filtered), ("7", 2));
    assert_eq!(show(&chats), ["user/en:a | assistant/en:d"]);
    assert_eq!(
        read("a.json", json!([shared, shared]).to_string(), english).unwrap(),
        ["human/en:a"; 2]
    );
}

#[test]
fn a_channel_is_one_chat_without_its_notices() {
    let chat = "U01/en:Is the printer fixed? | U02/en:Yes, it works again.";
    for columns in [json!(null), json!({"speaker": "user", "text": "text", "order": "ts"})] {
        let options = json!({"language": "en", "columns": columns});
        assert_eq!(read("channel.json", case("channel.json"), options).unwrap(), [chat]);
    }
    let later = json!({"language": "en", "where": {"ts": {"from": "2025-03-04 09:20:30"}}});
    assert_eq!(
        read("a.json", case("channel.json"), later).unwrap(),
        ["U02/en:Yes, it works again."]
    );
}

#[test]
fn paths_lead_through_lists() {
    let chat =
        "客/ja:荷物が届きません。>My parcel has not come. | 店員/ja:確認します。>I will check.";
    for list in ["conversation", "conversation[]", "conversation[*]", "conversation.*"] {
        let [speaker, text, translation] =
            ["ja_speaker", "ja_sentence", "en_sentence"].map(|it| format!("{list}.{it}"));
        let columns = json!({"dialogue": "id", "language": "original_language",
            "speaker": speaker, "text": text, "translation": translation});
        assert_eq!(
            read_freely("a.json", case("nested.json"), json!({"columns": columns})).unwrap(),
            [chat]
        );
    }
    assert_eq!(
        read_freely("a.json", case("nested.json"), json!({"columns": ["ja", "en"]})).unwrap(),
        [chat]
    );
    assert_refused(
        read("a.json", case("nested.json"), json!({})),
        "the languages en, ja, not en and de",
    );

    for (text, columns, expected) in [
        (
            r#"{"data": [{"a.b": "a", "c": ["x"]}]}"#,
            json!({"en": "data.a.b", "de": "data.c[0]"}),
            "en:a>x",
        ),
        (r#"[["a", "x"]]"#, json!({"en": 1, "de": 2}), "en:a>x"),
        (
            r#"{"l": ["en", "de"], "t": ["a", "x"]}"#,
            json!({"language": "l", "text": "t"}),
            "en:a | de:x",
        ),
        (
            r#"{"c": 1, "l": "en", "t": "a"} {"c": 1, "l": "de", "t": "x"}"#,
            json!({"dialogue": "c", "language": "l", "text": "t"}),
            "en:a | de:x",
        ),
    ] {
        assert_eq!(
            read("a.json", text, json!({"columns": columns})).unwrap(),
            [expected],
            "{text}"
        );
    }
}

#[test]
fn long_ids_stay_apart() {
    let row =
        |id| format!("{{\"chat\": 12345678901234567890{id}, \"lang\": \"en\", \"text\": \"a\"}}\n");
    let (chats, _) = scan("a.jsonl", row(1) + &row(2), json!({}), |_| {}).unwrap();
    assert!(
        chats.iter().map(|chat| &chat.id).eq(["123456789012345678901", "123456789012345678902"])
    );
}

#[test]
fn a_record_that_does_not_fit_is_refused_at_its_line() {
    let options = json!({"columns": {"text": "t", "translation": "u"}, "language": "en"});
    for (text, expected) in [
        ("[\n{\"t\": \"a\", \"u\": \"x\"},\n{\"u\": \"x\"}]".into(), "a.json:3: no text at \"t\""),
        (r#"[{"t": "a", "v": "x"}]"#.into(), r#"no record has "u"; the first has ["t", "v"]"#),
        (r#"[{"t": ["a", "b"], "u": ["x"]}]"#.into(), "\"u\" is a list that has no item for each"),
        ("[{\"t\": \"a\"}\n{}]".into(), "a.json:2: expected `,` or `]`"),
        ("[{\"t\":\n\"a\",}]".into(), "a.json:2: "),
        (format!("[{}{}]", "[".repeat(9999), "]".repeat(9999)), "nested over 32 deep"),
    ] {
        assert_refused(read("a.json", text, options.clone()), expected);
    }
    assert_refused(
        read("a.jsonl", r#"{"turn": {"said": "a"}}"#, json!({})),
        r#"among the fields ["turn.said"]"#,
    );
}

#[test]
fn public_corpora_are_told_by_their_keys() {
    let bcontrast = r#"{"d": [{"speaker": "customer", "source": "x", "target": "a"}]}"#;
    assert_eq!(read("a.json", bcontrast, json!({})).unwrap(), ["customer/de:x>a"]);
    let taskmaster = r#"[{"conversation_id": "d", "utterances": [{"index": 0, "speaker": "USER", "text": "a"}]}]"#;
    assert_eq!(read("a.json", taskmaster, json!({})).unwrap(), ["user/en:a"]);
    assert_eq!(read("a.txt", "a __eou__", json!({"language": "en"})).unwrap(), ["A/en:a"]);
}

#[test]
fn parquet_has_lists_times_and_several_codecs() {
    let columns = json!({"dialogue": "ticket", "speaker": "turns.who", "language": "turns.lang",
        "text": "turns.said", "translation": "turns.human", "order": "turns.at"});
    let chats = |conditions| {
        let options = json!({"columns": columns, "where": conditions});
        scan("a.parquet", case("chats-nested.parquet"), options, |_| {}).unwrap().0
    };
    let first = "customer/de:Wo bleibt die Lampe?>Where is the lamp? | agent/en:It left today.";
    assert_eq!(show(&chats(json!({}))), [first, "customer/de:Danke.>Thanks."]);
    assert_eq!(chats(json!({"client": {"not": "acme"}}))[0].id, "8");
    assert_eq!(show(&chats(json!({"day": {"before": "2024-02-01"}}))), [first]);
}

/// So many rows with the same `chat` and the same `text`, which is within `depth` groups.
fn parquet_of(rows: usize, chat: f64, text: impl AsRef<[u8]>, depth: usize) -> Vec<u8> {
    let (open, close) = ("required group a {".repeat(depth), "}".repeat(depth));
    let schema =
        format!("message m {{ required double chat; {open} required binary text; {close} }}");
    let schema = parse_message_type(&schema).unwrap().into();
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<DoubleType>().write_batch(&vec![chat; rows], None, None).unwrap();
    column.close().unwrap();
    let (mut column, texts) =
        (group.next_column().unwrap().unwrap(), vec![ByteArray::from(text.as_ref()); rows]);
    column.typed::<ByteArrayType>().write_batch(&texts, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn parquet_is_refused_for_its_decoded_size_its_depth_a_rounded_id_or_bytes_that_are_no_text() {
    let options = json!({"language": "en", "max_unpacked_mib": 1});
    let read = |bytes| read("a.parquet", bytes, options.clone());
    assert_eq!(read(parquet_of(2, 7.0, "a", 1)).unwrap(), ["en:a | en:a"]);
    assert_refused(read(parquet_of(1100, 7.0, "a".repeat(1000), 0)), "unpacks to over 1 MiB");
    assert_refused(read(parquet_of(1, 7.0, "a", 64)), "nested over 64 deep");
    assert_refused(read(parquet_of(1, 1.5e18, "a", 0)), "rounded the dialogue's id to 1.5E+18");
    assert_refused(read(parquet_of(1, 7.0, b"sch\xf6n", 0)), "\"text\" is not text in UTF-8");
}
