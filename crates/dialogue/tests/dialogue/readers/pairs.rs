//! Sentence pairs in `csv` and `tsv`.

use mmt_dialogue::{Reader, Result};
use serde_json::json;

use super::{assert_reads, case, format};
use crate::{assert_refused, source};

/// Each pair as `text|translation`, with those that lack a side.
fn read(format: &str, columns: &str, text: &str) -> Result<Vec<String>> {
    let written = json!({"format": format, "columns": Vec::from_iter(columns.split(','))});
    let (source, mut pairs) = (source(".".as_ref(), written), Vec::new());
    let reader = Reader { keep_incomplete: true, ..Reader::new(&source, None) };
    reader.scan_stream("a", text.as_bytes(), |pair| {
        pairs.push(pair.turns[0].sides(&pair.turns[0].language).join("|"));
        Ok(())
    })?;
    Ok(pairs)
}

#[track_caller]
fn check(format: &str, text: &str, expected: &[&str]) {
    assert_eq!(read(format, "en,de", text).unwrap(), expected, "{text:?}");
}

#[test]
fn csv_may_have_any_delimiter() {
    for text in [
        "\"x, y\",a\n,\nz,\"b\nc\"\n",
        "sep=;\nDE;EN\nx, y;a\nz;\"b\nc\"\n",
        "x, y;a\nz;\"b\nc\"",
        "Phrases\nx, y;a;web\nz;\"b\nc\";web",
    ] {
        assert_reads(format("csv"), &[("a", text)], &[&[":de:x, y:a"], &[":de:z:b\nc"]]);
    }
}

#[test]
fn a_header_picks_the_columns() {
    check(
        "csv",
        &case("pairs-pandas-index.csv"),
        &["Good morning.|Guten Morgen.", "Thanks.|Danke."],
    );
    check("tsv", &case("pairs-named-header.tsv"), &["Good morning.|Guten Morgen."]);
    for text in [
        "de-DE,en_US\nx,a",
        "id,deu,score,eng\n1,x,0.5,a",
        "text_de,English (US)\nx,a",
        "fr,de,en\nq,x,a",
        "Deutsch,Englisch\nx,a",
        "source,target\na,x",
        "id,src,tgt\n1,a,x",
        "id,en,translation\n1,a,x",
        "Report,\nExported,2024-01-31\n\nGerman,English\nx,a",
        "en,de\nde,en\nx,a",
        "\"de\",\"en\"\n\"x\",\"a\"",
    ] {
        check("csv", text, &["a|x"]);
        check("tsv", &text.replace(',', "\t"), &["a|x"]);
    }
    assert_eq!(read("csv", "source,target", "English,German\na,x").unwrap(), ["a|x"]);
    for header in ["English,French", "fr,es", "id,Englisch,Deutsch"] {
        assert_refused(read("csv", "en,de", &format!("{header}\na,x")), "a:1: the header reads");
    }
    assert_refused(read("csv", "en,de", "A.,X.\nde,en\nx,a"), "a:2: this header stands below");
}

#[test]
fn short_pairs_are_no_header() {
    for row in ["It\tEs", "Hi\tHallo", "German\tDeutsch", "Text\tText", "No\tNein"] {
        check("tsv", &format!("{row}\na\tx"), &[&row.replace('\t', "|"), "a|x"]);
    }
    assert_eq!(read("tsv", "en,hi", "Hi\tनमस्ते").unwrap(), ["Hi|नमस्ते"]);
}

#[test]
fn a_title_is_no_pair_but_a_sentence_without_translation_is() {
    check("tsv", &case("pairs-title-row.tsv"), &["Hi|Hallo"]);
    check("tsv", "Report\nMarch\t\n\nHi\tHallo", &["Hi|Hallo"]);
    check("tsv", "Good morning.\t\nHi\tHallo", &["Good morning.|", "Hi|Hallo"]);
    check("tsv", "Hi\t\nBye\t\n", &["Hi|", "Bye|"]);
    assert_refused(read("tsv", "en,de", "Hi\nBye\n"), "a:1: no tab");
}

#[test]
fn a_spreadsheets_quoting_goes_and_a_quotation_stays() {
    let excel = case("pairs-excel-quotes.tsv");
    let pairs = ["Good morning.|Guten Morgen.", r#"Yes, it is "new".|Ja, es ist "neu"."#];
    check("tsv", &excel, &pairs);
    check("tsv", &format!("{excel}\"a, b\"\tx"), &[pairs[0], pairs[1], "a, b|x"]);
    check("tsv", &format!("{excel}\"Hi.\"\tx"), &[pairs[0], pairs[1], "\"Hi.\"|x"]);
    check("tsv", "\"a\nb\"\t\"x\n\ny\"\n\"c\td\"\tz\ne\tw\n", &["a\nb|x\n\ny", "c\td|z", "e|w"]);
    check("tsv", &"\"a\"\t\"x\"\n".repeat(5), &["a|x"; 5]);
    check("tsv", "\"a\"\t\"x\"\n\"b\"\t\"y\"\n\"5\"\" c\"\t\"z\"", &["a|x", "b|y", "5\" c|z"]);
    for row in [
        "\"Yes, sir.\"\t\"Ja.\"",
        "\"Who?\" \"Me.\"\t\"Wer?\" \"Ich.\"",
        "\"a\tx\"",
        "a\t\"好吗?\"\"好。\"",
    ] {
        check("tsv", row, &[&row.replace('\t', "|")]);
    }
}

#[test]
fn columns_that_are_not_text_are_refused_with_the_way_to_skip_them() {
    let urls = case("pairs-after-urls.tsv");
    let refusal = "a:1: column 1 holds addresses, and no sentences; to read columns 3 and 4, write \
                   `columns: [_, _, en, de]` (or --columns _,_,en,de)";
    assert_refused(read("tsv", "en,de", &urls), refusal);
    assert_eq!(
        read("tsv", "_,_,en,de", &urls).unwrap()[2],
        "One moment, please.|Einen Moment, bitte."
    );

    for (text, columns) in [
        ("0\ta\tx\n1\tb\ty", "_,en,de"),
        ("1.25\ta\tx\n1e-3\tb\ty", "_,en,de"),
        ("s1\ta\tx\ns2\tb\ty", "_,en,de"),
        ("a\t7\tx\nb\t8\ty", "en,_,de"),
        ("en\tde\ta\tx\nen\tde\tb\ty", "_,_,en,de"),
    ] {
        assert_refused(read("tsv", "en,de", text), format!("--columns {columns})"));
        assert_eq!(read("tsv", columns, text).unwrap(), ["a|x", "b|y"]);
    }
    check("tsv", "Hi.\tHallo.\tCC-BY #1\nHi.\tServus.\tCC-BY #2", &["Hi.|Hallo.", "Hi.|Servus."]);
}

#[test]
fn a_row_of_another_width_is_refused() {
    let refusal = "a:2: the row has 3 cells, and the others 2";
    assert_refused(read("tsv", "en,de", &case("pairs-extra-tab.tsv")), refusal);
    assert_refused(read("csv", "en,de", "a,x\nb, c,y\n"), refusal);
    assert_refused(read("tsv", "en,de", "a\tb\tx\nc\ty\n"), "a:1: the row has 3 cells");
    assert_refused(read("tsv", "en,de", "a\tb\tx\nc\ty\nd\te\tz"), "a:2: the row has 2 cells");
    assert_refused(
        read("tsv", "en,de", "en\tde\na\tb\tx"),
        "a:2: the row has 3 cells, and the header 2",
    );
    let late = "a\tx\n".repeat(1000) + "b\tc\ty";
    assert_refused(read("tsv", "en,de", &late), "a:1001: the row has 3 cells");

    check("tsv", "a\tx\t\nb\ty\nc\tz", &["a|x", "b|y", "c|z"]);
    assert_eq!(read("tsv", "en,de,_", "a\tx\nb\ty\tnote").unwrap(), ["a|x", "b|y"]);
}
