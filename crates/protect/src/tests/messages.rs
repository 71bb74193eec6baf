use super::{accepts, assemble, check, protector, shown, split};
use crate::{Pattern, spans};

#[test]
fn spans_are_found_whole_and_plain_words_are_left() {
    // The spans are what stands between ‹ and ›.
    let cases = "\
        See ‹https://shop.example.com/track?id=88Q2&a=_b_›, (‹www.example.org/help›) or ‹example.de›.
        Write to ‹help.desk@example.com›, ‹@help_desk› or ‹mailto:a@example.com›. ‹#support›
        Thanks.It is and/or was e.g. a well-known re:order, 请看‹https://example.com/a›。谢谢
        ‹{{first_name}}› ‹{order_id}› ‹%s› ‹%1$d› ‹%(n)s› ‹${total}› ‹#NAME#› ‹[CITY]› ‹{0}› ‹<name>›
        You have ‹{n, plural, one {# item} other {# items}}›, ‹100›‹%›sure
        Great‹:)› ‹:-(› ‹;D› ‹<3› ‹:thumbsup:› ‹👍🏽👨‍👩‍👧› ‹🇩🇪› ‹1️⃣› Note:Please
        Run ‹`rm -rf *`› on ‹/var/log/app›, ‹C:\\Users\\me›, ‹scan_2.pdf› or ‹user_id›
        ‹ORD-2024-17› ‹88Q2› ‹v1.2.3› ‹123e4567-e89b-12d3-a456-426614174000› ‹(555) 123-4567›
        ‹DE89 3704 0044 0532 0130 00›, ‹2›-‹3› days, the ‹4›th, ‹176›cm, a ‹24›-hour shop, ‹２０›
        ‹2›*‹3›*‹4› is ‹$›‹.50› or ‹–5›, ‹USD› ‹30›, ‹5› ‹CHF›, ‹5›‹m²›, ‹10²›, ‹1½›, terms‹¹›, wait...‹5›
        ‹<a href=\"/a?b=1\" title='x>y'>›here‹</a>› ‹&amp;› ‹<code>a < b</code>› if a < b or c > d
        ‹<g id=\"1\">›Hi‹</g>› ‹<x id=\"2\"/>› ‹<ph id=\"3\">&lt;br/&gt;</ph>› ‹<i translate=\"no\">Go</i>›
        ‹**›Bold ‹_›and‹_›‹**› ‹~~›gone‹~~› ‹[›a ‹*›link‹*›‹](https://example.com/a_(b) \"t\")› a * b";
    for case in cases.lines().map(str::trim) {
        let mut text = case.replace(['‹', '›'], "");
        for span in spans(&text).into_iter().rev() {
            text.insert(span.end, '›');
            text.insert(span.start, '‹');
        }
        assert_eq!(text, case);
    }
}

#[test]
fn a_turn_without_words_comes_back_as_it_is() {
    let lines = include_str!("../../../../tests/cases/messages/punct.txt").lines();
    for text in
        lines.chain(["👍", "18:45", "$5 :)", "https://example.net/menu", "<p>#NAME#</p>\r\n"])
    {
        check(&protector("en-de"), text, &[], text);
    }
}

#[test]
fn lines_and_list_marks_stay_and_each_sentence_is_translated() {
    let en = protector("en-de");
    let sentences = [
        ["Order:", "Bestellung:"],
        ["one pizza", "eine\nPizza"],
        ["Ask Dr. Lee.", "Frag Dr. Lee."],
        ["Is that right?", "Richtig?"],
    ];
    let source =
        "# Order:\r\n  - one  pizza\n\n```\nlet a = 1;\n```\n> 2. Ask Dr. Lee.  Is that right?\n";
    let expected =
        "# Bestellung:\r\n  - eine Pizza\n\n```\nlet a = 1;\n```\n> 2. Frag Dr. Lee.  Richtig?\n";
    check(&en, source, &sentences, expected);
    check(&en, "| Size | 2 |", &[["Size", "Größe"]], "| Größe | 2 |");
    let sentences = [["It is ready", "Fertig"], ["Enjoy it!", "Guten Appetit!"]];
    check(&en, "It is ready 🍕 Enjoy it! 😊", &sentences, "Fertig 🍕 Guten Appetit! 😊");
    let ordinals = "5. Mai oder am 24.12. Abends im 2. Stock";
    assert_eq!(shown(&split(&protector("de-en"), ordinals)), [ordinals]);
    check(
        &protector("zh-en"),
        "你好。谢谢！",
        &[["你好。", "Hi."], ["谢谢！", "Thanks!"]],
        "Hi. Thanks!",
    );
    check(
        &protector("en-zh"),
        "Hi. Thanks!",
        &[["Hi.", "你好。"], ["Thanks!", "谢谢！"]],
        "你好。谢谢！",
    );
}

#[test]
fn no_turn_is_too_long() {
    for part in ["and then, ", "word", "好", "It is so. ", "see 12 ", "a <b>b</b> "] {
        let text = part.repeat(1200);
        let message = split(&protector("en-zh"), &text);
        assert!(shown(&message).iter().all(|sentence| sentence.len() < 500), "{part}");
        assert_eq!(assemble(&message, &shown(&message)).replace(' ', ""), text.replace(' ', ""));
    }
}

#[test]
fn capitals_are_translated_in_ordinary_case() {
    let en = protector("en-de");
    let sentences = [["Can I pay at X1 on the street?", "Kann ich bei X1 auf der Straße zahlen?"]];
    let expected = "KANN ICH BEI https://example.com/Pay AUF DER STRASSE ZAHLEN?";
    check(&en, "CAN I PAY AT https://example.com/Pay ON THE STREET?", &sentences, expected);
    check(&en, "USB? Use it", &[["USB?", "Per USB?"], ["Use it", "Ja"]], "Per USB? Ja");
}

#[test]
fn markup_moves_with_its_words_and_stays_nested() {
    let en = protector("en-de");
    let source = "<p>Click <a href=\"/pay\">the <b>red</b> one</a> now.</p>";
    let sentences = [["Click [the (red) one] now.", "Jetzt [ den (roten ) ]anklicken."]];
    check(&en, source, &sentences, "<p>Jetzt <a href=\"/pay\">den <b>roten</b></a> anklicken.</p>");
    let message = split(&en, source);
    for wrong in
        ["[a (b] c)", "(a [b] c)", "[a] (b)", "[a ()]", "[a (b)] [c]", "[a (b)] <i>", "[a (b)"]
    {
        assert!(!accepts(&message.sentences()[0], wrong), "{wrong}");
    }
    let sentences = [["A [b] or (c).", "Ein(C)oder [B]s."]];
    check(&en, "A **b** or _c_.", &sentences, "Ein _C_ oder **B** s.");
    let sentences = [["It is X1 done.", "Es ist X1 fertig."], ["Go X1 now.", "Geh X1 jetzt."]];
    check(&en, "It is <b>done. Go</b> now.", &sentences, "Es ist <b>fertig. Geh</b> jetzt.");
    check(&en, "F&uuml;r Q &amp; A", &[["Für Q & A", "For F & A"]], "For F &amp; A");
}

#[test]
fn no_text_grows_onto_a_link_and_no_span_comes_twice() {
    let en = protector("en-de");
    let sentences = [["See X1 now", "SiehX1.Danke"]];
    check(&en, "See example.com/a now", &sentences, "Sieh example.com/a .Danke");
    let message = split(&en, "Take 5 :) Bye #NAME#.");
    assert!(accepts(&message.sentences()[1], "Tschüss #NAME#."));
    for more in ["5", ":)", "#NAME#", "X1"] {
        assert!(!accepts(&message.sentences()[1], &format!("Tschüss #NAME# {more}")), "{more}");
    }
    assert_eq!(assemble(&message, &["Nimm 6", ""]), "Take 5 :) Bye #NAME#.");
}

#[test]
fn what_a_model_cannot_spell_is_copied_through() {
    let message =
        protector("en-de")
            .split("Łukasz won´t pay ₹57 for X1", &|c| c.is_ascii(), &|c| c != '5');
    assert_eq!(shown(&message), ["Y1 won't pay Y2 Y3 for X1"]);
    assert_eq!(assemble(&message, &["Y1 zahlt für X1 nie Y2 Y3"]), "Łukasz zahlt für X1 nie ₹57");
}

#[test]
fn users_add_patterns() {
    let patterns = ["SAVE[A-Z]+", "<<.*?>>", "example"].map(|it| Pattern::new(it).unwrap());
    let en = protector("en-de").with_patterns(&patterns);
    let sentences = [["Use X1, X2, at X3", "Bei X3 gilt X1, X2"]];
    check(
        &en,
        "Use SAVENOW, <<b c>>, at example.com",
        &sentences,
        "Bei example.com gilt SAVENOW, <<b c>>",
    );
    for (pattern, cause) in [("(a", "unclosed group"), ("a*", "matches empty text")] {
        let error = Pattern::new(pattern).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains(pattern), "{error}");
    }
}
