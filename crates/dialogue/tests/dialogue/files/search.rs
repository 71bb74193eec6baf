//! Finding words in files as people upload them.

use mmt_dialogue::{Result, TextSearch};

use super::archives::{packings, tar, zip};
use super::case;
use crate::assert_refused;

fn has(file: &[u8], text: &str) -> Result<bool> {
    TextSearch::new(text).is_in_file("file", file, file.len() as u64)
}

#[test]
fn words_are_found_in_every_kind_of_packed_file() {
    let table = "a row with Salt & pepper, and more. ".repeat(20);
    let nested =
        tar(&[("README", b"none"), ("a.zip", &zip(&[("a.parquet", &case("pairs.parquet"))]))]);
    let mut files =
        Vec::from(["pairs.parquet", "pairs.tsv.xz", "pairs.zip", "pairs.tmx"].map(case));
    files.extend(packings(table.as_bytes()).into_iter().chain(packings(&nested)).map(|it| it.1));
    for (number, file) in files.iter().enumerate() {
        assert!(has(file, "Salt & pepper").unwrap(), "{number}");
        assert!(!has(file, "Salt & sugar").unwrap(), "{number}");
    }
    assert!(has(&case("chat.xlsx"), "Where is the lamp?").unwrap());
}

#[test]
fn words_are_found_however_the_file_spells_them() {
    let text = "\"Große\" Str. 9/1 & 2";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let files: [&[u8]; 6] = [
        br#"{"at": "\"Gro\u00dfe\" Str. 9/1 & 2"}"#,
        br#"{"at": "\"Gro\u00DFe\" Str. 9\/1 & 2"}"#,
        b"7;\"\"\"Gro\xdfe\"\" Str. 9/1 & 2\"",
        "<seg>&quot;Große&quot; Str. 9/1 &amp; 2</seg>".as_bytes(),
        "<t>\"Große\" Str. 9/1 &amp; 2</t>".as_bytes(),
        &utf16,
    ];
    for (number, file) in files.into_iter().enumerate() {
        assert!(has(file, text).unwrap(), "{number}");
        assert!(!has(file, &text.replace('ß', "s")).unwrap(), "{number}");
    }
}

#[test]
fn a_file_that_cannot_be_searched_whole_is_an_error() {
    let [(_, packed), ..] = packings(b"some words that are cut off");
    assert!(has(&packed[..packed.len() - 12], "absent").unwrap_err().is_permanent());
    let nested = (0..5).fold(b"deep down".to_vec(), |inner, _| zip(&[("a.zip", &inner)]));
    assert_refused(has(&nested, "deep down"), "packed over 4 times");
}
