use super::{accepts, protector, split};

/// Each line has a direction, a source, its right translations, and after `≠` its wrong ones.
const CASES: &str = "\
en-de | It is $1,284.50 | 1.284,50 $ | $1,284.50 | 1284,5 Dollar | 1 284,50 USD ≠ $1,284 | 1.284,50 | 1.284,50 € | 1.284,50 Euro $ | $1,284 $1,284.50 | $1,284.50 $1,284.50 | -1.284,50 $
en-de | Take the €80 | 80,00 € | achtzig Euro ≠ 8 € | 800 € | 80,50 € | 80 $
en-de | That is 15 dollars | 15 $ | fünfzehn Dollar ≠ 15 Euro | 15
en-de | That is USD 30 | 30 USD | 30,00 $ ≠ 30 Euro | 30
en-de | That is CHF 5 | 5 CHF ≠ 5 Euro | 5
en-de | Only $.50 each | 0,50 $ | $.50 ≠ 50 $ | $,50
en-de | It is –5 outside | -5 Grad | –5 Grad ≠ 5 Grad
en-de | Thank you | Danke ≠ Danke 7 | Danke, Nr. 12345
en-de | Two seats | 2 Plätze | Zwei Plätze ≠ 3 Plätze | 2 Plätze für 2 | 25 Plätze
de-en | Um halb acht | at 7:30 | at half past seven ≠ at 6:30
en-de | Save 20% | 20 % | 20 Prozent ≠ 20
en-de | Order 40077719325 | Nr. 40077719325. ≠ 4007771932 | 400777193255 | 40.077.719.325
en-de | Code 00420 | 00420 ≠ 420
en-de | Call +44 20 7946 0555 | +44 20 7946 0555 ≠ 44 20 7946 0555 | +44 20 0555 7946
en-de | It is -5 outside | -5 Grad | minus 5 ≠ 5 Grad
en-de | Come at 7pm | 19 Uhr | 19:00 Uhr | 19.00 | 7 Uhr abends | 7 pm ≠ 7 Uhr | 20 Uhr | 19:30 | sieben
en-de | Come at 9:40 p.m. | 21:40 Uhr | 21.40 ≠ 9:40 Uhr | 21 Uhr
en-de | Come at 12am | 0 Uhr | 00:00 ≠ 12 Uhr
en-de | Tonight at 9 | um 9 | um 21 Uhr | um neun ≠ um 21 | um 10
en-de | From 7 to 8 pm | 19 bis 20 Uhr ≠ 19 bis 21 Uhr
en-de | I need 9 seats | 9 Plätze | Neun Plätze ≠ 21 Uhr | neunzehn | 9 Plätze, 9
en-de | At 7pm for 7 people | 7 Leute um 19 Uhr | 19 Uhr zu siebt, sieben ≠ 19 Uhr | 19 Uhr, 19 Leute
en-de | Two seats in row 5 | 2 Plätze in Reihe 5 | Zwei in Reihe 5 ≠ 3 Plätze in Reihe 5
en-de | Only 1 seat | ein Platz | ein Platz, nur 1 ≠ kein Platz
en-de | On March 14th | am 14. März | am 14.03. ≠ am 15. März | am 14.04.
en-de | Sent on 12/21/2020 | 21.12.2020 | 21. Dezember 2020 ≠ 21.12.2021 | 21.12.
en-de | Sent on 2021-02-11 | 11.02.2021 | 2021-02-11 ≠ 02.11.2021
en-de | About 5 billion | 5 Milliarden | 5.000.000.000 ≠ 5 Billionen | 5 Billion | 5
en-de | Seat 12B of AB-1234 | 12B in AB-1234 ≠ 12 in AB-1234 | 12B in AB-12345 | 12B in AB 1234
de-en | Um 19 Uhr | at 7 p.m. | at 7:00 | at seven | 19:00 ≠ at 7 a.m. | at 7:00 AM | at 9
de-en | Am 29.12. | on December 29th | on 29/12 | the 29th of December ≠ on December 18 | on the 29th
de-en | Es sind 1.500 Stück | 1,500 | 1500 ≠ 1.5
de-en | Es sind 1,5 Liter | 1.5 ≠ 15 | 1.50
en-zh | At 7:30pm | 晚上7点30分 | 19:30 ≠ 8点30分
en-zh | About 1.5 million | 150万 | 1500000 ≠ 1.5万
zh-en | 大约3万人 | 30,000 people | 30 thousand ≠ 3 people | 3 million
zh-en | 3月14日见 | March 14 ≠ May 14
en-fi | It is 1,284.50 | 1 284,50 | 1,284.50 ≠ 1 284";

#[test]
fn a_number_may_change_its_form_and_not_its_value() {
    let mut misjudged = Vec::new();
    for case in CASES.lines() {
        let (right, wrong) = case.split_once(" ≠ ").unwrap();
        let mut right = right.split(" | ");
        let (protector, source) = (protector(right.next().unwrap()), right.next().unwrap());
        let message = split(&protector, source);
        let outputs = right.map(|it| (it, true)).chain(wrong.split(" | ").map(|it| (it, false)));
        for (output, is_right) in outputs {
            if accepts(&message.sentences()[0], output) != is_right {
                misjudged.push(format!("{source} as {output}"));
            }
        }
    }
    assert!(misjudged.is_empty(), "{misjudged:#?}");
}

#[test]
fn digits_are_free_where_words_may_spell_a_number_whose_value_is_unknown() {
    for (pair, source, output) in [
        ("en-de", "Two hundred seats", "200 Plätze"),
        ("en-de", "Dial five five two", "Wähle 552"),
        ("de-en", "Fünfundzwanzig Plätze", "25 seats"),
        ("fi-en", "Kaksi paikkaa", "2 seats"),
    ] {
        assert!(accepts(&split(&protector(pair), source).sentences()[0], output), "{source}");
    }
}

#[test]
fn a_span_that_comes_too_often_has_not_survived() {
    let many = "5 a.com ".repeat(70);
    for (source, output, kept) in [
        ("See a.com at 7pm", "a.com a.com a.com um 19 Uhr", 1),
        ("See a.com at 7pm", "a.com um 19 Uhr, 19:00", 1),
        ("Two seats in row 2", "2 Plätze in Reihe 2", 1),
        ("Only 1 seat", "Ein Platz, nur 1", 1),
        ("Pay 5 and 5", "5, 5 und 5", 1),
        (many.as_str(), many.as_str(), 140),
    ] {
        assert_eq!(protector("en-de").survival(source, output).kept, kept, "{output}");
    }
}

#[test]
fn survival_counts_the_spans_that_an_output_has() {
    let source = "<b>Pay</b> $1,284.50 by 7pm at https://example.com/pay 👍\n- Thanks";
    for (output, kept) in [
        ("<b>Zahle</b> 1.284,50 $ bis 19 Uhr auf https://example.com/pay 👍", 7),
        ("<b>Zahle $1,284 bis 7 Uhr auf https://example.com/payment", 2),
        ("", 0),
    ] {
        let survival = protector("en-de").survival(source, output);
        assert_eq!((survival.spans, survival.kept), (7, kept), "{output}");
    }
}
