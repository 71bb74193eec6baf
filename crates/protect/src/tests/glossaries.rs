use super::{accepts, check, languages, protector, shown, split};
use crate::Glossary;

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Glossary, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Glossary::read(&folder.path().join(name)).map_err(|error| error.to_string())
}

const TERMS: &str = "en,de\ngift card,Gutschein\ncard,Karte\nApple,\nIT,EDV\nplan 5,Tarif 5\n";

#[test]
fn terms_come_out_as_given_in_both_directions() {
    let glossary = read("terms.csv", TERMS).unwrap();
    let en = protector("en-de").with_glossary(&glossary);
    let sentences = [["Is it a Gutschein for Apple?", "Ist es ein Apple-Gutschein?"]];
    check(&en, "Is it a Gift  card for Apple?", &sentences, "Ist es ein Apple-Gutschein?");
    check(&en, "MY CARD, IT", &[["My Karte, EDV", "Meine Karte, EDV"]], "MEINE Karte, EDV");
    check(&en, "card", &[], "Karte");
    let message = split(&en, "An apple, cards, a card and plan 5.99 at card.com");
    assert_eq!(shown(&message), ["An apple, cards, a Karte and plan 5.99 at X1"]);
    assert!(!accepts(&message.sentences()[0], "Karten für 5,99 bei X1"));
    let de = protector("de-en").with_glossary(&glossary);
    check(
        &de,
        "Ein gutschein von Apple",
        &[["Ein gift card von Apple", "An Apple gift card"]],
        "An Apple gift card",
    );
}

#[test]
fn a_later_glossary_wins() {
    let glossary = read("terms.csv", TERMS).unwrap();
    let more = read("more.tsv", "deu\teng\nAusweis\tCard\n").unwrap();
    let both = protector("en-de").with_glossary(&glossary).with_glossary(&more);
    check(&both, "card, IT", &[], "Ausweis, EDV");
}

#[test]
fn a_file_may_be_as_a_spreadsheet_saved_it() {
    let utf16 = "\u{feff}en\tde\r\nfee, late\tGebühr\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    for (name, bytes) in [
        ("a.csv", "\u{feff}en,de\r\n\"fee, late\",Gebühr\r\n,\r\n".into()),
        ("b.csv", "Our terms;;\n\nNote;German;English\nnew; Gebühr ;fee, late\n".into()),
        ("c.txt", utf16.collect::<Vec<u8>>()),
    ] {
        let glossary = read(name, bytes).unwrap();
        assert_eq!(glossary.terms(&languages("en-de")), [("fee, late", Some("Gebühr"))], "{name}");
    }
    let names = read("names.csv", "en\n\"Acme, Inc\"\n").unwrap();
    assert_eq!(names.terms(&languages("de-en")), [("Acme, Inc", None)]);
}

#[test]
fn a_bad_glossary_is_refused_with_its_cause() {
    for (text, cause) in [
        ("card,Karte\n", "g.csv: a glossary starts with a row that names its languages"),
        ("card,Karte\nwe are,wir sind\nit,es\nfee,Gebühr\n", "languages are [es, it]"),
        ("en,de\n", "no terms"),
        ("en,de,EN\na,b,c\n", "g.csv:1: two columns are called `EN`"),
        ("en,de\na,b\nfee, late,Gebühr\n", "g.csv:3: the row has 3 cells"),
        ("en,de\n\"a,b\nc,d\n", "g.csv:2: a cell that starts with a quote is never closed"),
        (&format!("en,de\n{},b\n", "a".repeat(201)), "g.csv:2: a glossary's term has at most 200"),
        ("en,fr\ncard,carte\n", "languages are [en, fr], but the translation is between en and de"),
    ] {
        let checked = |it: Glossary| it.check(&languages("en-de")).map_err(|it| it.to_string());
        let error = read("g.csv", text).and_then(checked).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let error = read("g.csv", b"en,de\nfee,Geb\xfchr\n").unwrap_err();
    assert!(error.ends_with("g.csv:2: not UTF-8 text; save the file as UTF-8"), "{error}");
}
