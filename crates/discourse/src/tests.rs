use crate::Formality::{self, Formal, Informal};
use crate::{Tally, cases};

const RIGHT: Tally = Tally { cases: 1, right: 1, wrong: 0 };
const WRONG: Tally = Tally { cases: 1, right: 0, wrong: 1 };
const AVOIDED: Tally = Tally { cases: 1, right: 0, wrong: 0 };
const NO_CASE: Tally = Tally { cases: 0, right: 0, wrong: 0 };

#[test]
fn the_form_of_address_is_named_only_where_it_is_sure() {
    for (english, german, alone, with_source) in [
        ("Can you wait?", "Können Sie warten?", Some(Formal), Some(Formal)),
        ("Is that your card?", "Ist das DEINE Karte?", Some(Informal), Some(Informal)),
        ("Wait here.", "Warten Sie hier.", Some(Formal), Some(Formal)),
        ("Yes. You can pay.", "Ja. Sie können zahlen.", None, Some(Formal)),
        ("can you help", "können sie helfen", None, Some(Formal)),
        ("You will get it.", "Sie bekommen es.", None, Some(Formal)),
        ("Did you get it?", "Ist sie angekommen?", None, None),
        ("They will call you.", "Sie rufen an.", None, None),
        ("She said: \"Her car\"", "Sie sagte: „Ihr Auto“", None, None),
        ("Are you coming?", "Kommt ihr?", None, None),
        ("Can you send your id?", "Kannst du Ihre ID senden?", None, None),
        ("Cirque du Soleil", "Cirque du Soleil", Some(Informal), None),
        ("See https://x.de/du", "Siehe https://x.de/dein", None, None),
    ] {
        assert_eq!(Formality::of("de-AT", german), alone, "{german}");
        assert_eq!(Formality::of_pair("eng", english, "de", german), with_source, "{german}");
    }
    assert_eq!(Formality::of("fr", "Le prix du billet"), None);
}

#[test]
fn a_translation_that_avoids_the_address_is_neither_right_nor_wrong() {
    let turn = &cases("en", "de", [["Thank you, you can go.", "Danke, du kannst gehen."]])[0];
    for (translation, expected) in [
        ("Danke dir, du darfst gehen.", RIGHT),
        ("Danke. Sie können gehen.", WRONG),
        ("Ich danke Ihnen, du kannst gehen.", WRONG),
        ("Danke und tschüss.", AVOIDED),
    ] {
        assert_eq!(turn.judge(translation).formality, expected, "{translation}");
    }
}

#[test]
fn the_gender_of_it_is_judged() {
    for (english, reference, translation, expected) in [
        ("You can find it there.", "Sie finden sie dort.", "Sie finden es dort.", WRONG),
        ("You can find it there.", "Sie finden es dort.", "Sie können es dort finden.", RIGHT),
        ("It's new.", "Sie ist neu.", "Er ist neu.", WRONG),
        ("It's new.", "Er ist neu.", "Das ist neu.", AVOIDED),
        ("We have it in red.", "Es gibt ihn in Rot.", "Wir haben ihn in Rot.", RIGHT),
        ("Send it.", "Senden Sie ihn.", "Senden Sie ihn.", RIGHT),
        ("He has it.", "Er hat es.", "Er hat sie.", NO_CASE),
        ("Rain is falling.", "Es regnet.", "Er fällt.", NO_CASE),
    ] {
        let verdict = cases("en", "de", [[english, reference]])[0].judge(translation);
        assert_eq!(verdict.pronouns, expected, "{translation}");
    }
}

#[test]
fn a_term_counts_from_its_second_turn_on() {
    let chat = [
        ["My order from Berlin is late.", "Mein Auftrag aus Berlin ist spät."],
        ["I see two orders from Berlin.", "Ich sehe den Stand des Auftrags aus Berlin."],
        ["That is your job.", "Das ist Ihr Auftrag."],
    ];
    let found = cases("en", "de", chat);
    assert_eq!(found[0].judge("Meine Bestellung").terms, NO_CASE);
    assert_eq!(found[1].judge("Der Auftrag ist da.").terms, RIGHT);
    assert_eq!(found[1].judge("Die Bestellung aus Berlin ist da.").terms, WRONG);
    assert_eq!(found[2].judge("Das ist Ihre Aufgabe.").terms, NO_CASE);
    assert_eq!(cases("en", "nl", chat)[1].judge("Bestelling").terms, NO_CASE);
}
