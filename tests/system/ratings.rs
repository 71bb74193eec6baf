//! `ratings`, with scripted raters.

use serde_json::{Value, json};

use crate::harness::{Workdir, assert_has};

type Sheet = Vec<Vec<String>>;

const WRITE: &str = "ratings write alpha=a.txt beta=b.txt gamma=b.txt --ref test.jsonl \
                     --format jsonl --language de --sample 4 --output";

/// Six chats with two turns to rate in each, and three systems of which two are alike.
fn workdir_with_sheets() -> Workdir {
    let workdir = Workdir::new();
    let chat = |n| {
        let turn = |speaker, language, text| json!({"speaker": speaker, "language": language, "text": text, "translation": "1/2"});
        let asks = turn("=boss", "de", format!("=SUM(A1);=1+1,\"@x\" 好 {n}"));
        json!({"turns": [asks, turn("me", "en", "-5".into()), turn("me", "en", "+5".into())]})
    };
    workdir.write("test.jsonl", String::from_iter((0..6).map(|n| format!("{}\n", chat(n)))));
    workdir.write("a.txt", "=gut\n".repeat(12));
    workdir.write("b.txt", "@übel\n".repeat(12));
    workdir.ok(&format!("{WRITE} sheets"));
    workdir
}

fn open(workdir: &Workdir, rater: usize) -> Sheet {
    let mut reader = csv::ReaderBuilder::new();
    let reader =
        reader.has_headers(false).from_path(workdir.path(&format!("sheets/rater-{rater}.csv")));
    let records = reader.unwrap().into_records();
    records.map(|record| record.unwrap().iter().map(String::from).collect()).collect()
}

/// All agree on coherence, the third rater alone likes every speaker, and all is fluent.
fn rate(workdir: &Workdir, rater: usize, [no, yes]: [&str; 2]) -> Sheet {
    let mut sheet = open(workdir, rater);
    for row in &mut sheet[1..] {
        let is_good = row[3].contains("gut");
        let answers = [is_good, is_good || rater == 3, true];
        row.splice(4.., answers.map(|answer| if answer { yes } else { no }.to_owned()));
    }
    sheet
}

fn save(sheet: &Sheet, separator: u8) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    sheet.iter().for_each(|row| writer.write_record(row).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn sheets_are_blind_shuffled_and_free_of_formulas() {
    let workdir = workdir_with_sheets();
    let text = workdir.read("sheets/rater-1.csv");
    assert!(text.starts_with("\u{feff}id,") && text.contains("好"), "{text}");
    assert!(!["alpha", "beta", "a.txt"].iter().any(|name| text.contains(name)), "{text}");
    // Whichever separator a spreadsheet assumes, and whatever it makes of the quotes.
    for cell in text.split([',', ';', '\n']) {
        assert!(!cell.trim_start_matches(['"', ' ']).starts_with(['=', '+', '-', '@']), "{cell}");
    }

    let [mut one, mut two] = [1, 2].map(|rater| open(&workdir, rater).split_off(1));
    assert_ne!(one, two);
    one.sort();
    two.sort();
    assert_eq!(one, two);
    let mut chats: Vec<_> = one.iter().map(|row| row[1].lines().next()).collect();
    chats.sort();
    chats.dedup();
    assert_eq!([one.len(), chats.len()], [8, 4]);

    workdir.ok(&format!("{WRITE} again"));
    assert_eq!(workdir.read("again/rater-1.csv"), text);
    assert_has(&workdir.fails(2, &format!("{WRITE} sheets")), "may hold ratings");
}

#[test]
fn sheets_read_alike_however_they_were_saved() {
    let workdir = workdir_with_sheets();
    // Sorted, with a title and a total, by a German Excel.
    let mut first = rate(&workdir, 1, ["0,0", "1,0"]);
    first[1..].sort();
    let german = format!("Bewertung;;\r\n\r\n{};;;\r\nSumme;;;;4\r\n", save(&first, b';'));
    workdir.write("1.csv", Vec::from_iter(german.chars().map(|c| u8::try_from(c).unwrap_or(b'?'))));
    // As Excel's "Unicode text".
    let unicode = format!("\u{feff}{}", save(&rate(&workdir, 2, [" No", "YES "]), b'\t'));
    workdir.write("2.txt", Vec::from_iter(unicode.encode_utf16().flat_map(u16::to_le_bytes)));
    let mut third = rate(&workdir, 3, ["０", "1"]);
    third.iter_mut().for_each(|row| row.reverse());
    workdir.write("3.csv", save(&third, b','));

    let results = workdir.json("ratings read sheets/key.json 1.csv 2.txt 3.csv");
    let figures = |of: &Value| {
        let figures = of.as_object().unwrap().values();
        Vec::from_iter(figures.map(|x| x.as_f64().map_or("-".into(), |x| format!("{x:.3}"))))
            .join(" ")
    };
    let systems = results["systems"].as_array().unwrap();
    let means: Vec<_> = systems.iter().map(|system| figures(&system["means"])).collect();
    assert_eq!(means, ["1.000 1.000 1.000", "0.000 0.333 1.000", "0.000 0.333 1.000"]);
    // For the speaker, 2/3 of the pairs of ratings agree, and 5/9 would by chance.
    assert_eq!(figures(&results["kappa"]), "1.000 0.250 -");
    assert_has(&workdir.ok("ratings read sheets/key.json 3.csv --table markdown"), "| beta ");
}

#[test]
fn a_key_is_read_in_either_version_and_a_newer_one_is_refused() {
    let workdir = workdir_with_sheets();
    workdir.write("1.csv", save(&rate(&workdir, 1, ["0", "1"]), b','));
    let key = workdir.read("sheets/key.json");
    assert_has(&key, r#""format_version": 2"#);
    workdir.write("old.json", key.replace(r#""format_version": 2"#, r#""version": 1"#));
    workdir.write("new.json", key.replace(r#""format_version": 2"#, r#""format_version": 3"#));
    assert_eq!(
        workdir.json("ratings read old.json 1.csv"),
        workdir.json("ratings read sheets/key.json 1.csv")
    );
    assert_has(&workdir.fails(2, "ratings read new.json 1.csv"), "new.json has format version 3");
    assert_has(&workdir.fails(2, "ratings read 1.csv old.json"), "give key.json first");
}

#[test]
fn sheets_with_a_slip_are_refused() {
    let workdir = workdir_with_sheets();
    let slips: [(fn(&mut Sheet), _); 6] = [
        (|sheet| sheet[2][5].clear(), "speaker consistency is \"\"; write 1 for yes"),
        (|sheet| sheet[2][6] = "4".into(), "slip.csv: row 3, row_"),
        (|sheet| sheet[2][0].push('x'), "the key has no such id"),
        (|sheet| sheet[2] = sheet[1].clone(), "an earlier row has this id too"),
        (|sheet| sheet.truncate(8), "no row has the id row_"),
        (|sheet| sheet[0][4] = "sense".into(), "no row has the headings"),
    ];
    for (slip, message) in slips {
        let mut sheet = rate(&workdir, 1, ["0", "1"]);
        slip(&mut sheet);
        workdir.write("slip.csv", save(&sheet, b','));
        assert_has(&workdir.fails(2, "ratings read sheets/key.json slip.csv"), message);
    }
    workdir.write("1.csv", save(&rate(&workdir, 1, ["0", "1"]), b','));
    assert_has(&workdir.fails(2, "ratings read sheets/key.json 1.csv ./1.csv"), "given twice");
}
