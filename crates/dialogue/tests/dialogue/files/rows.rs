//! Times, filters and bad rows.

use serde_json::{Value, json};

use super::{case, read, read_freely, scan, show};
use crate::assert_refused;

const EXPORT: &str = "\
Chat,Client,Locale,Message,Translation,Sent at
1,acme,en-US,a,x,01/02/2024 09:00
2,acme,en,b,bonjour,02/01/2024 09:00
2,acme,fr,merci,thanks,02/01/2024 09:01
1,acme,de,y,c,02/01/2024 09:00
3,globex,de,z,d,13/02/2024 09:00
";

fn kept(text: &str, options: Value) -> (Vec<String>, [u64; 2]) {
    let (dialogues, skipped) = scan("a.csv", text, options, |_| {}).unwrap();
    (show(&dialogues), [skipped.filtered, skipped.bad_rows])
}

#[test]
fn times_from_databases_and_spreadsheets_are_read() {
    let options =
        json!({"columns": {"dialogue": "Chat", "text": "Message", "order": "T"}, "language": "en"});
    for name in ["order-postgres.csv", "order-us.csv"] {
        assert_eq!(read(name, case(name), options.clone()).unwrap(), ["en:Hi"]);
    }
}

#[test]
fn all_rows_of_a_column_settle_whether_the_day_comes_first() {
    let first = |text: &str, order: Value| {
        let options = json!({"where": {"Chat": 1}, "date_order": order});
        read("a.csv", text, options).map(|chats| chats[0].clone())
    };
    let (day_first, month_first) = ("de:y>c | en:a>x", "en:a>x | de:y>c");
    assert_eq!(first(EXPORT, Value::Null).unwrap(), day_first);
    assert_eq!(first(&EXPORT.replace("13/02", "02/13"), Value::Null).unwrap(), month_first);
    let open = EXPORT.replace("13/02", "12/02");
    assert_refused(first(&open, Value::Null), "a.csv:2: `order` is ambiguous: no row shows");
    assert_eq!(first(&open, "month-first".into()).unwrap(), month_first);
    assert_eq!(first(&open, "day-first".into()).unwrap(), day_first);

    let mixed = EXPORT.replace("01/02", "01/31");
    let refusal = "a.csv:6: `order` has both day-first and month-first dates";
    assert_refused(read("a.csv", mixed, json!({"skip_bad_rows": true})), refusal);
}

#[test]
fn a_later_record_settles_the_dates_of_an_earlier_one() {
    let chat = |days: &[&str]| {
        let turns = days.iter().map(|day| json!({"lang": "en", "text": day, "timestamp": day}));
        json!({"id": days[0], "messages": Vec::from_iter(turns)}).to_string() + "\n"
    };
    let text = chat(&["1/2/24", "2/1/24"]) + &chat(&["13/1/24"]);
    assert_eq!(read("a.jsonl", text, json!({})).unwrap()[0], "en:2/1/24 | en:1/2/24");
}

#[test]
fn a_chat_in_a_third_language_goes_whole() {
    assert_refused(read("a.csv", EXPORT, json!({})), "`where: {language: [en, de]}`");
    let rest = vec!["de:y>c | en:a>x".to_owned(), "de:z>d".into()];
    for conditions in [json!({"language": ["eng", "German"]}), json!({"locale": {"not": "fr-FR"}})]
    {
        assert_eq!(kept(EXPORT, json!({"where": conditions})), (rest.clone(), [2, 0]));
        assert_eq!(read_freely("a.csv", EXPORT, json!({"where": conditions})).unwrap().len(), 2);
    }
    assert_eq!(kept(EXPORT, json!({"skip_bad_rows": true})), (rest, [0, 2]));
    // One of the job's own languages is no third.
    assert_eq!(kept(EXPORT, json!({"where": {"language": "en"}})), (vec!["en:a>x".into()], [4, 0]));

    let wmt = "source_language,target_language,source,reference,doc_id,sender\n\
        en,fr,a,q,d,agent\nen,de,b,y,e,agent\n";
    assert_eq!(
        kept(wmt, json!({"where": {"language": ["en", "de"]}})),
        (vec!["agent/en:b>y".into()], [1, 0])
    );

    let line = |client, other| json!({"client": client, "turns": [{"language": "en", "text": client}, {"language": other, "text": "x"}]});
    let lines = format!("{}\n{}\n{}", line("a", "fr"), line("b", "de"), line("c", "de"));
    let conditions = json!({"where": {"language": ["en", "de"], "client": ["a", "b"]}});
    assert_eq!(read("a.jsonl", lines, conditions).unwrap(), ["en:b | de:x"]);
}

#[test]
fn rows_are_kept_by_their_values_dates_and_scores() {
    let february = json!({"where": {"Client": "acme", "Sent at": {"from": "2024-02-01", "before": "2024-03-01"}}});
    assert_eq!(kept(EXPORT, february.clone()), (vec!["en:a>x".into()], [4, 0]));
    assert_refused(
        read("a.csv", EXPORT.replace("13/02", "12/02"), february),
        "a.csv:2: \"Sent at\" is ambiguous",
    );

    let serials = "en,de,Client,Day\na,x,ACME,45322.5\nb,y,acme,45323\n";
    let january = json!({"where": {"client": "Acme", "day": {"before": "2024-02-01"}}});
    assert_eq!(read("a.csv", serials, january).unwrap(), ["en:a>x"]);

    let scored = "1.050\ta\tx\n0.9\tb\ty\n";
    let above = json!({"columns": ["_", "en", "de"], "where": {"1": {"from": 1, "before": 2}}});
    assert_eq!(read("a.tsv", scored, above).unwrap(), ["en:a>x"]);

    for (name, text, conditions, refusal) in [
        ("a.csv", EXPORT, json!({"Clinet": {"not": "acme"}}), "no column \"Clinet\""),
        (
            "a.jsonl",
            r#"{"en": "a", "de": "x"}"#,
            json!({"clinet": {"not": "acme"}}),
            "which no row has",
        ),
        ("a.csv", "en,de\na,x", json!({"client": "acme"}), "which no row has"),
        ("a.csv", EXPORT, json!({"Sent at": {"from": "01/02/2024"}}), "is not a number, or a time"),
    ] {
        assert_refused(read(name, text, json!({"where": conditions})), refusal);
    }
}

#[test]
fn all_bad_rows_are_listed_at_once_or_left_out_and_counted() {
    let text = "Chat,Lang,Text\n1,,a\n1,en,b\n1,en,c,d\n1,,e\n1,en,\"f\" g\n1,en,h\n";
    let error = read("a.csv", text, json!({})).unwrap_err().to_string();
    for (line, expected) in error.lines().zip([
        "a.csv:2: the row names no language (also on line 5)",
        "a.csv:4: the row has 4 cells",
        "a.csv:6: a cell that starts with a quote",
        "4 bad rows; `skip_bad_rows: true` (or --skip-bad-rows)",
    ]) {
        assert!(line.contains(expected) && error.lines().count() == 4, "{error}");
    }
    assert_eq!(kept(text, json!({"skip_bad_rows": true})), (vec!["en:b | en:h".into()], [0, 4]));

    let many = format!("Chat,Lang,Text\n{}", "1,,a\n".repeat(500));
    assert_refused(read("a.csv", &many, json!({})), "100 bad rows, where reading stopped");
    assert_eq!(kept(&many, json!({"skip_bad_rows": true})).1, [0, 500]);

    let lines = "{\"turns\": [\n{\"turns\": [{\"language\": \"en\", \"text\": \"a\"}]}";
    for (name, bytes, mut options, rest) in [
        ("a.csv", case("export-system-row.csv"), json!({}), 1),
        ("a.tsv", case("pairs-broken-row.tsv"), json!({"columns": ["en", "de"]}), 2),
        ("a.jsonl", lines.into(), json!({}), 1),
    ] {
        assert_refused(read(name, &bytes, options.clone()), "1 bad row; `skip_bad_rows: true`");
        options["skip_bad_rows"] = true.into();
        let (dialogues, skipped) = scan(name, &bytes, options, |_| {}).unwrap();
        assert_eq!((dialogues.len(), skipped.bad_rows, skipped.problems.len()), (rest, 1, 1));
    }
}
