//! Packed files and archives.

use std::io::{Cursor, Read, Write};

use bzip2::write::BzEncoder;
use flate2::write::GzEncoder;
use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::{PAIRS, case, read, read_freely};
use crate::assert_refused;

type Members<'a> = &'a [(&'a str, &'a [u8])];

pub(super) fn zip(members: Members) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub(super) fn tar(members: Members) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The bytes in each packing, with its extension and its checksum.
pub(super) fn packings(bytes: &[u8]) -> [(&'static str, Vec<u8>); 3] {
    let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
    zstd.include_checksum(true).unwrap();
    zstd.write_all(bytes).unwrap();
    [("gz", gzip(bytes)), ("bz2", bzip2(bytes)), ("zst", zstd.finish().unwrap())]
}

fn archives(members: Members) -> [(&'static str, Vec<u8>); 4] {
    let plain = tar(members);
    [
        ("a.zip", zip(members)),
        ("a.tgz", gzip(&plain)),
        ("a.tar.bz2", bzip2(&plain)),
        ("a.TAR", plain),
    ]
}

#[test]
fn an_archive_from_opus_is_a_parallel_corpus() {
    let members: Members = &[
        ("README", b"Corpus Name: Desk"),
        ("LICENSE", b"Free"),
        ("Desk.de-en.de", b"x\ny\n"),
        ("Desk.de-en.en", b"a\nb\n"),
        ("Desk.de-en.xml", b"<?xml version=\"1.0\"?><cesAlign/>"),
        ("Desk.de-en.ids", b"1\n2\n"),
        ("__MACOSX/._Desk.de-en.de", b"\0"),
    ];
    for (name, bytes) in archives(members) {
        for format in ["auto", "parallel"] {
            assert_eq!(
                read(name, &bytes, json!({"format": format})).unwrap(),
                ["en:a>x", "en:b>y"]
            );
        }
        assert_eq!(read_freely(name, &bytes, json!({})).unwrap(), ["de:x>a", "de:y>b"]);
    }
    let french = zip(&[("Desk.en-fr.en", b"a"), ("Desk.en-fr.fr", b"q")]);
    assert_refused(read("a.zip", french, json!({})), "it has Desk.en-fr.en, Desk.en-fr.fr");
}

#[test]
fn several_corpora_in_an_archive_are_read_only_when_they_are_picked() {
    let (source, reference, memory) =
        (case("src.en.sgm"), case("ref.de.sgm"), gzip(&case("pairs.tmx")));
    let members: Members = &[
        ("dev/test-src.en.sgm", &source),
        ("dev/test-ref.de.sgm", &reference),
        ("train.en", b"a"),
        ("train.de", b"x"),
        ("memory.tmx.gz", &memory),
    ];
    for (name, bytes) in archives(members) {
        let picked = |member| read(name, &bytes, json!({"member": member}));
        assert_refused(read(name, &bytes, json!({})), "pick its files with `member:`");
        assert_eq!(picked("train.*").unwrap(), ["en:a>x"]);
        assert_eq!(picked("test-*").unwrap()[2], "en:One moment, please.>Einen Moment, bitte.");
        assert_eq!(picked("memory.tmx.gz").unwrap(), PAIRS);
        assert_refused(picked("valid.*"), "no file fits `member`; it has dev/test-src.en.sgm");
    }
}

#[test]
fn exports_in_one_archive_are_joined_and_errors_name_the_member() {
    let january = "Chat,Lang,Text\n7,en,Hi\n7,de,Hallo\n";
    let february = format!("{january}7,de,Danke\n");
    let both = zip(&[("jan.csv", january.as_bytes()), ("feb.csv", february.as_bytes())]);
    assert_eq!(
        read("a.zip", both, json!({"member": "*"})).unwrap(),
        ["en:Hi | de:Hallo | de:Danke"]
    );
    let broken = zip(&[("exports/jan.csv", format!("{january}7,,Bye").as_bytes())]);
    assert_refused(read("a.zip", broken, json!({})), "a.zip/exports/jan.csv:4: ");
}

#[test]
fn formats_that_are_read_from_their_end_may_be_packed_too() {
    let parquet = case("pairs.parquet");
    assert_eq!(read("a.parquet.bz2", bzip2(&parquet), json!({})).unwrap(), PAIRS);
    assert_eq!(read("a.zip", zip(&[("a.parquet", &parquet)]), json!({})).unwrap(), PAIRS);
    let joined = [bzip2(b"en\tde\na\tx\n"), bzip2(b"b\ty\n")].concat();
    assert_eq!(read("a.tsv.bz2", joined, json!({})).unwrap(), ["en:a>x", "en:b>y"]);
}

#[test]
fn no_file_unpacks_beyond_the_limit() {
    let text = format!("en\tde\n{}", format!("{}\tx\n", "a".repeat(1000)).repeat(1100));
    let packed = [("a.tsv.gz", gzip(text.as_bytes())), ("a.tsv.bz2", bzip2(text.as_bytes()))];
    for (name, bytes) in archives(&[("a.tsv", text.as_bytes())]).into_iter().chain(packed) {
        assert_refused(
            read(name, &bytes, json!({"max_unpacked_mib": 1})),
            "it unpacks to over 1 MiB",
        );
        assert_eq!(read(name, &bytes, json!({"max_unpacked_mib": 2})).unwrap().len(), 1100);
    }
    let workbook = zip(&[("xl/sharedStrings.xml", text.as_bytes())]);
    assert_refused(read("a.xlsx", workbook, json!({"max_unpacked_mib": 1})), "over 1 MiB");
}

#[test]
fn a_tar_with_a_changed_letter_an_old_version_or_an_endless_name_is_refused() {
    let table: &[u8] = b"en\tde\nparcel\tPaket\n";
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(&tar(&[("a.tsv", table)])).unwrap();
    let mut packed = encoder.finish().unwrap();
    let padded = [&packed[..], &[0; 100]].concat();
    assert_eq!(read("a.tgz", padded, json!({})).unwrap(), ["en:parcel>Paket"]);
    let place = packed.windows(5).position(|it| it == b"Paket").unwrap();
    packed[place] = b'R';
    assert_refused(read("a.tgz", packed, json!({})), "checksum");

    let appended = tar(&[("a.en", b"old"), ("a.de", b"x"), ("a.en", b"new")]);
    assert_refused(read("a.tar", appended, json!({})), "two versions of a.en");
    let endless = tar(&[(&"a".repeat(5000), table)]);
    assert_refused(read("a.tar", endless, json!({})), "name is over 4096 bytes");
}

#[test]
fn a_packed_tar_may_be_padded_but_no_changed_bit_changes_its_text() {
    let plain = tar(&[("a.tsv", b"en\tde\nparcel\tPaket\nWORLD\tWELT\n")]);
    let expected = ["en:parcel>Paket", "en:WORLD>WELT"];
    for (name, packed) in packings(&plain) {
        let name = format!("a.tar.{name}");
        for zeros in [4, 512] {
            let padded = [packed.clone(), vec![0; zeros]].concat();
            assert_eq!(read(&name, padded, json!({})).unwrap(), expected, "{name}");
        }
        assert_refused(read(&name, &packed[..packed.len() - 2], json!({})), &name);
        assert_refused(read(&name, [&packed[..], &[0; 8], b"more"].concat(), json!({})), &name);
        for bit in 0..8 * packed.len() {
            let mut damaged = packed.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            if let Ok(pairs) = read(&name, damaged, json!({})) {
                assert_eq!(pairs, expected, "{name}, bit {bit}");
            }
        }
    }
}

#[test]
fn a_text_that_many_cells_share_counts_for_each() {
    let row = "<row><c t='s'><v>0</v></c><c t='s'><v>0</v></c></row>";
    let sheet = format!("<worksheet><sheetData>{}</sheetData></worksheet>", row.repeat(600));
    let texts = format!("<sst><si><t>{}</t></si></sst>", "a".repeat(1000));
    let mut model = zip::ZipArchive::new(Cursor::new(case("chat.xlsx"))).unwrap();
    let [root, book, links] =
        ["_rels/.rels", "xl/workbook.xml", "xl/_rels/workbook.xml.rels"].map(|name| {
            let mut text = String::new();
            model.by_name(name).unwrap().read_to_string(&mut text).unwrap();
            (name, text)
        });
    let parts =
        [root, book, links, ("xl/worksheets/sheet1.xml", sheet), ("xl/sharedStrings.xml", texts)];
    let workbook = zip(&parts.each_ref().map(|(name, text)| (*name, text.as_bytes())));
    let within = |mib| json!({"columns": ["en", "de"], "max_unpacked_mib": mib});
    assert_refused(read("a.xlsx", &workbook, within(1)), "it unpacks to over 1 MiB");
    assert_eq!(read("a.xlsx", &workbook, within(2)).unwrap().len(), 600);
}
