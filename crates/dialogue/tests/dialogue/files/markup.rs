//! TMX, XLIFF, and WMT's XML and SGML.

use mmt_dialogue::{Lines, Result, Segments};
use serde_json::json;

use super::{PAIRS, case, read, read_freely, scan, show};
use crate::assert_refused;

fn tmx(units: &str) -> String {
    format!(
        "<!DOCTYPE tmx SYSTEM \"tmx14.dtd\">\n<tmx version=\"1.4\"><header/><body>\n{units}</body></tmx>"
    )
}

/// A unit from `language:text` for each variant.
fn unit(variants: &[&str]) -> String {
    let variant = |written: &&str| {
        let (language, text) = written.split_once(':').unwrap();
        format!("<tuv xml:lang='{language}'><seg>{text}</seg></tuv>")
    };
    format!("<tu>{}</tu>\n", String::from_iter(variants.iter().map(variant)))
}

#[test]
fn a_memory_gives_the_jobs_two_languages_and_counts_the_rest() {
    let units = [&["DE-de:x", "fr:q", "en-US:a"][..], &["en:b", "fr:r"], &["en:c"]];
    let memory = tmx(&units.map(unit).concat());
    let (pairs, skipped) = scan("a.tmx", &memory, json!({}), |_| {}).unwrap();
    assert_eq!((show(&pairs), skipped.filtered), (vec!["en:a>x".into(), "en:c".into()], 1));
    assert_refused(read_freely("a.tmx", &memory, json!({})), "a.tmx:3: it has DE-de, fr and en-US");
    let french = tmx(&unit(&["en:b", "fr:r"]));
    assert_refused(
        read("a.tmx", french, json!({})),
        "nothing in it is in both en and de; it has en, fr",
    );
}

#[test]
fn formatting_codes_go_and_variables_stay() {
    for (written, text) in [
        ("<bpt i='1'>&lt;b></bpt>Hi<ept i='1'>&lt;/b></ept> <hi>all</hi>", "Hi all"),
        ("One.<ph>&lt;br/></ph>Two<ph x='1'/>.", "One. Two."),
        ("Hi <ph>{name}</ph>&#x21; <![CDATA[<&>]]><!-- a note -->", "Hi {name}! <&>"),
    ] {
        let memory = tmx(&unit(&[&format!("en:{written}"), "de:x"]));
        assert_eq!(read("a.tmx", memory, json!({})).unwrap(), [format!("en:{text}>x")]);
    }
}

#[test]
fn xml_is_read_in_the_encoding_that_it_declares() {
    let declared =
        |name| format!("<?xml version='1.0' encoding='{name}'?>{}", tmx(&unit(&["en:a", "de:ö"])));
    let utf16 = format!("\u{feff}{}", declared("UTF-16"));
    for bytes in [
        encoding_rs::WINDOWS_1252.encode(&declared("ISO-8859-1")).0.into_owned(),
        utf16.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        declared("UTF-16").replace('\n', "\r\n").into(),
    ] {
        assert_eq!(read("a.xml", bytes, json!({})).unwrap(), ["en:a>ö"]);
    }
}

#[test]
fn broken_or_hostile_xml_is_refused_at_its_line() {
    let entity = "<!DOCTYPE tmx [<!ENTITY a 'aaaa'>]>\n<tmx><tu><tuv xml:lang='en'><seg>&a;";
    for (text, expected) in [
        (entity.into(), "a.tmx:2: &a; is none of XML's own entities"),
        (tmx(&unit(&["en:a & b", "de:x"])), "a.tmx:3: "),
        (
            tmx(&unit(&[&format!("en:{}", "<hi>".repeat(100))])),
            "a.tmx:3: elements are nested over 64",
        ),
        (tmx("<tu><tuv><seg>a</seg></tuv></tu>"), "a.tmx:3: a <tuv> lacks"),
        (tmx("").replace("</tmx>", ""), "a.tmx:3: the file ends before </tmx>"),
    ] {
        assert_refused(read("a.tmx", text, json!({})), expected);
    }
    assert_refused(read("a", case("pairs.xlf"), json!({"format": "tmx"})), "starts with <xliff>");
}

#[test]
fn a_memory_is_filtered_by_its_attributes_and_properties() {
    let tagged = |date, client, text| {
        let start = format!("<tu changedate='{date}'><prop type='x-client'>{client}</prop>");
        unit(&[text, "de:x"]).replace("<tu>", &start)
    };
    let units = [
        tagged("20231231T235959Z", "acme", "en:a"),
        tagged("20240101T000000Z", "acme", "en:b"),
        tagged("20240102T000000Z", "globex", "en:c"),
    ];
    let conditions = json!({"where": {"changedate": {"from": "2024-01-01"}, "x-client": "acme"}});
    assert_eq!(read("a.tmx", tmx(&units.concat()), conditions).unwrap(), ["en:b>x"]);
}

#[test]
fn xliff_1_gives_what_was_translated_and_no_suggestion() {
    let file = r#"<xliff version="1.2"><file source-language="de-DE" target-language="en"><body>
        <trans-unit><source>x <g id="1">y</g> <x equiv-text="{n}"/></source><target>a b <x equiv-text="{n}"/></target></trans-unit>
        <trans-unit><source>neu</source><target state="needs-translation">neu</target>
          <alt-trans><source>neu</source><target>new</target></alt-trans></trans-unit>
        <group translate="no"><trans-unit><source>ID</source><target>ID</target></trans-unit></group>
        <trans-unit><source>Eins. Zwei.</source>
          <seg-source><mrk mtype="seg" mid="1">Eins.</mrk> <mrk mtype="seg" mid="2">Zwei.</mrk></seg-source>
          <target><mrk mtype="seg" mid="2">Two.</mrk> <mrk mtype="seg" mid="1">One.</mrk></target></trans-unit>
        </body></file></xliff>"#;
    let pairs = ["en:a b {n}>x y {n}", "en:>neu", "en:One.>Eins.", "en:Two.>Zwei."];
    assert_eq!(read("a.sdlxliff", file, json!({})).unwrap(), pairs);
}

#[test]
fn xliff_2_gives_a_pair_for_each_segment() {
    let file = r#"<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.1" srcLang="en" trgLang="de">
        <file id="f"><unit id="1">
          <mtc:matches><mtc:match><source>old</source><target>alt</target></mtc:match></mtc:matches>
          <segment state="final"><source><pc id="1">a</pc><cp hex="1F409"/></source><target>x</target></segment>
          <ignorable><source> </source></ignorable>
          <segment state="initial"><source>b</source><target>y</target></segment>
        </unit></file></xliff>"#;
    assert_eq!(read("a.xlf", file, json!({})).unwrap(), ["en:a🐉>x", "en:b>y"]);
    assert_eq!(read("a.xlf", file, json!({"where": {"state": "final"}})).unwrap(), ["en:a🐉>x"]);
}

#[test]
fn wmt_xml_never_takes_a_reference_for_an_output_or_the_other_way() {
    let side = |tag: &str, text| {
        let name = tag.split(' ').next().unwrap();
        format!("<{tag}><p><seg id='1'>{text}</seg></p></{name}>")
    };
    let file = |more: &str| {
        let references =
            side("ref lang='de' translator='A'", "x") + &side("ref lang='de' translator='B'", "y");
        let source =
            side("src lang='en'", "a") + "<supplemental><p><seg id='1'>no</seg></p></supplemental>";
        format!(
            "<dataset><collection><doc id='d'>{source}{more}{references}</doc></collection></dataset>"
        )
    };
    let one = side("hyp language='de' system='S'", "z");
    let two = one.clone() + &side("hyp lang='de' system='T'", "w");
    assert_eq!(read("a.xml", file(&one), json!({})).unwrap(), ["en:a>x"]);
    assert_eq!(read("a.xml", file(&one), json!({"translator": "B"})).unwrap(), ["en:a>y"]);
    assert_refused(read("a.xml", file(&one), json!({"translator": "S"})), "no translator \"S\"");

    let outputs = |more: &str, options| {
        scan("a.xml", file(more), options, |it| it.takes_outputs = true).map(|it| show(&it.0))
    };
    assert_eq!(outputs(&one, json!({})).unwrap(), ["en:a>z"]);
    assert_eq!(outputs(&two, json!({"translator": "T"})).unwrap(), ["en:a>w"]);
    assert_refused(outputs(&two, json!({})), "pick one with --system");
    assert_refused(outputs("", json!({})), "no <hyp>");
    assert_eq!(read_freely("a.xml", case("pairs-wmt.xml"), json!({})).unwrap(), PAIRS);
}

#[test]
fn sgml_gives_its_segments_with_their_bare_marks() {
    let segments = |text: &str| -> Result<Vec<_>> {
        Segments::new(Lines::new("a", text.as_bytes(), "utf-8")?).collect()
    };
    let set = "<tstset>\n<DOC docid=d sysid=\"s\">\n<seg id=1> R&D &amp; 1 < 2; &#228;&nbsp; </seg>\n\
               <SEG id=2>a\nb</SEG><seg id=3/><seg id=4></seg>\n</DOC>\n</tstset>\n";
    for text in [set.to_owned(), format!("<?xml version=\"1.0\"?>\n<mteval>\n{set}</mteval>")] {
        assert_eq!(segments(&text).unwrap(), ["R&D & 1 < 2; ä&nbsp;", "a b", "", ""]);
    }
    assert_eq!(segments("<b>Hi</b>\n\nBye").unwrap(), ["<b>Hi</b>", "", "Bye"]);
    assert_refused(segments(&set.replace("</tstset>", "")), "the file ends before");
    assert_refused(segments(&set.replace(" </seg>", "")), "segment 1 is never closed");
    assert_refused(
        segments(&(set.to_owned() + &set.replace("\"s\"", "t"))),
        "a:9: a second translation",
    );
    assert_refused(segments("<?xml version=\"1.0\"?>\n<tmx>"), "a:1: this is XML");
}
