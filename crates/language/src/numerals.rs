//! How languages write numbers, times, dates and amounts.
//!
//! In each list, spaces stand between entries and `|` between the spellings of one entry. A `_` is
//! a space within a spelling, and a final `*` stands for any ending.

/// The habits of one language. Words are in lower case, and are compared in any case.
#[derive(Debug)]
pub struct Numerals {
    pub decimal_mark: char,
    /// What may stand between groups of three digits.
    pub group_marks: &'static [&'static str],
    /// Whether `5.` can mean "fifth".
    pub has_ordinal_dot: bool,
    /// Whether a bare `7:30` is a usual way to write a time in the evening.
    pub has_twelve_hours: bool,
    /// The words for 0 to 20, then for the tens up to 100.
    words: &'static str,
    months: &'static str,
    /// Patterns of `{d}`, `{m}`, `{month}` and `{y}`. `{th}` is the ending of an ordinal.
    dates: &'static str,
    ordinal_endings: &'static str,
    /// The words for powers of ten, with their exponents.
    scales: &'static [(&'static str, usize)],
    before_hour: &'static str,
    after_hour: &'static str,
    /// What follows a time to put it after noon.
    after_noon: &'static str,
    /// What follows a number to make it a month.
    after_month: &'static str,
    /// The names of [`UNITS`], in their order.
    units: &'static str,
}

/// The signs that belong to an amount, and the codes that any language may write for them.
pub const UNITS: [(char, &[&str]); 5] =
    [('$', &["USD"]), ('€', &["EUR"]), ('£', &["GBP"]), ('¥', &["JPY", "CNY"]), ('%', &[])];

/// The habits of the language of `label`, if they are known.
pub fn of(label: &str) -> Option<&'static Numerals> {
    Some(match crate::code(label)?.as_str() {
        "en" => &ENGLISH,
        "de" => &GERMAN,
        "fr" => &FRENCH,
        "es" => &SPANISH,
        "it" => &ITALIAN,
        "pt" => &PORTUGUESE,
        "nl" => &DUTCH,
        "zh" => &CHINESE,
        "ja" => &JAPANESE,
        "ko" => &KOREAN,
        _ => return None,
    })
}

fn spellings(entry: &'static str) -> impl Iterator<Item = String> {
    entry.split(['|', ' ']).filter(|it| !it.is_empty()).map(|it| it.replace('_', " "))
}

fn entries(list: &'static str) -> impl Iterator<Item = (u32, String)> {
    (0..).zip(list.split(' ')).flat_map(|(at, entry)| spellings(entry).map(move |it| (at, it)))
}

impl Numerals {
    /// Each number word, cardinal or ordinal, with its value.
    pub fn words(&self) -> impl Iterator<Item = (u32, String)> {
        entries(self.words).map(|(at, word)| (if at > 20 { (at - 18) * 10 } else { at }, word))
    }

    /// Each name of a month, with its number.
    pub fn months(&self) -> impl Iterator<Item = (u32, String)> {
        entries(self.months).map(|(at, name)| (at + 1, name))
    }

    /// The ways to write a date. A `year` is given as it is to be written.
    pub fn dates(&self, day: u32, month: u32, year: Option<&str>) -> Vec<String> {
        let names: Vec<_> = self.months().filter(|it| it.0 == month).map(|it| it.1).collect();
        let endings: Vec<_> = spellings(self.ordinal_endings).chain([String::new()]).collect();
        let padded = |number: u32| vec![number.to_string(), format!("{number:02}")];
        let mut dates: Vec<_> =
            spellings(self.dates).filter(|date| date.contains("{y}") == year.is_some()).collect();
        for (field, values) in [
            ("{d}", padded(day)),
            ("{m}", padded(month)),
            ("{month}", names),
            ("{th}", endings),
            ("{y}", Vec::from_iter(year.map(String::from))),
        ] {
            let fill = |date: String| match date.contains(field) {
                true => values.iter().map(|value| date.replace(field, value)).collect(),
                false => vec![date],
            };
            dates = dates.into_iter().flat_map(fill).collect();
        }
        dates
    }

    /// Each word such as "million", with its power of ten.
    pub fn scales(&self) -> impl Iterator<Item = (usize, String)> {
        self.scales.iter().flat_map(|&(words, power)| spellings(words).map(move |it| (power, it)))
    }

    /// The words that come before an hour, such as "at".
    pub fn before_hour(&self) -> impl Iterator<Item = String> {
        spellings(self.before_hour)
    }

    /// The words that make a number an hour, such as "o'clock".
    pub fn after_hour(&self) -> impl Iterator<Item = String> {
        spellings(self.after_hour)
    }

    pub fn after_noon(&self) -> impl Iterator<Item = String> {
        spellings(self.after_noon)
    }

    pub fn after_month(&self) -> impl Iterator<Item = String> {
        spellings(self.after_month)
    }

    /// Each name of one of the [`UNITS`], with its sign.
    pub fn units(&self) -> impl Iterator<Item = (char, String)> {
        entries(self.units).map(|(at, name)| (UNITS[at as usize].0, name))
    }
}

const ENGLISH: Numerals = Numerals {
    decimal_mark: '.',
    group_marks: &[","],
    has_ordinal_dot: false,
    has_twelve_hours: true,
    words: "zero one|first|once|single two|second|twice|both|double three|third four|fourth \
            five|fifth six|sixth seven|seventh eight|eighth nine|ninth ten|tenth eleven|eleventh \
            twelve|twelfth|noon|midnight|dozen thirteen|thirteenth fourteen|fourteenth \
            fifteen|fifteenth sixteen|sixteenth seventeen|seventeenth eighteen|eighteenth \
            nineteen|nineteenth twenty|twentieth thirty|thirtieth forty fifty sixty seventy \
            eighty ninety hundred",
    months: "January|Jan February|Feb March|Mar April|Apr May June|Jun July|Jul August|Aug \
             September|Sep|Sept October|Oct November|Nov December|Dec",
    dates: "{month}_{d} {d}{th}_{month} {d}{th}_of_{month} {d}/{m} {m}/{d} {month}_{d}{th},_{y} \
            {month}_{d}{th}_{y} {d}{th}_{month}_{y} {d}{th}_of_{month}_{y} {d}/{m}/{y} {m}/{d}/{y}",
    ordinal_endings: "st nd rd th",
    scales: &[("thousand|k", 3), ("million", 6), ("billion|bn", 9), ("trillion", 12)],
    before_hour: "at by around about until till before after from to",
    after_hour: "o'clock o’clock oclock",
    after_noon: "",
    after_month: "",
    units: "dollar*|bucks euro|euros pound|pounds yen|yuan percent|per_cent",
};

const GERMAN: Numerals = Numerals {
    decimal_mark: ',',
    group_marks: &[".", " ", "\u{a0}", "'"],
    has_ordinal_dot: true,
    has_twelve_hours: false,
    words: "null eins|ein|eine|einen|einem|einer|eines|erste*|einmal \
            zwei|zweit|zweite*|zweimal|beide* drei|dritt|dritte*|dreimal vier|viert|vierte*|viermal \
            fünf|fünft|fünfte* sechs|sechste* sieben|siebte* acht|achte* neun|neunte* zehn|zehnte* \
            elf|elfte* zwölf|zwölfte*|mittag|mitternacht dreizehn* vierzehn* fünfzehn* sechzehn* \
            siebzehn* achtzehn* neunzehn* zwanzig* dreißig* vierzig* fünfzig* sechzig* siebzig* \
            achtzig* neunzig* hundert|einhundert",
    months: "Januar|Jan|Jänner Februar|Feb März April|Apr Mai Juni Juli August|Aug \
             September|Sep|Sept Oktober|Okt November|Nov Dezember|Dez",
    dates: "{d}._{month} {d}.{m} {d}._{month}_{y} {d}.{m}.{y}",
    ordinal_endings: "",
    scales: &[
        ("tausend", 3),
        ("Millionen|Million|Mio", 6),
        ("Milliarden|Milliarde|Mrd", 9),
        ("Billionen|Billion", 12),
    ],
    before_hour: "um gegen bis ab vor nach von",
    after_hour: "Uhr h",
    after_noon: "abends nachmittags mittags nachts am_Abend am_Nachmittag heute_Abend",
    after_month: "",
    units: "dollar* euro|euros pfund yen|yuan prozent*",
};

const FRENCH: Numerals = Numerals {
    group_marks: &[" ", "\u{a0}", "\u{202f}", "."],
    has_ordinal_dot: false,
    words: "zéro un|une|premier|première deux|deuxième|second|seconde trois|troisième \
            quatre|quatrième cinq|cinquième six sept huit neuf dix onze douze|midi|minuit treize \
            quatorze quinze seize dix-sept dix-huit dix-neuf vingt trente quarante cinquante \
            soixante soixante-dix quatre-vingts quatre-vingt-dix cent",
    months: "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    dates: "{d}{th}_{month} {d}/{m} {d}{th}_{month}_{y} {d}/{m}/{y}",
    ordinal_endings: "er",
    scales: &[("mille", 3), ("millions|million", 6), ("milliards|milliard", 9)],
    before_hour: "à vers avant après",
    after_hour: "h heures heure",
    after_noon: "du_soir de_l'après-midi",
    units: "dollar* euro|euros livre|livres yen*|yuan* pour_cent",
    ..GERMAN
};

const SPANISH: Numerals = Numerals {
    has_ordinal_dot: false,
    has_twelve_hours: true,
    words: "cero uno|un|una|primer* dos|segundo|segunda tres|tercer* cuatro|cuarto|cuarta \
            cinco|quinto|quinta seis siete ocho nueve diez once doce|mediodía trece catorce quince \
            dieciséis diecisiete dieciocho diecinueve veinte treinta cuarenta cincuenta sesenta \
            setenta ochenta noventa cien",
    months: "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre \
             diciembre",
    dates: "{d}_de_{month} {d}/{m} {d}_de_{month}_de_{y} {d}/{m}/{y}",
    scales: &[("mil", 3), ("millones|millón", 6), ("mil_millones", 9)],
    before_hour: "las la",
    after_hour: "h horas",
    after_noon: "de_la_tarde de_la_noche",
    units: "dólar* euro|euros libra|libras yen*|yuan* por_ciento",
    ..GERMAN
};

const ITALIAN: Numerals = Numerals {
    words: "zero uno|un|una|primo|prima due|secondo|seconda tre|terzo|terza quattro|quarto \
            cinque|quinto sei sette otto nove dieci undici dodici|mezzogiorno tredici quattordici \
            quindici sedici diciassette diciotto diciannove venti trenta quaranta cinquanta \
            sessanta settanta ottanta novanta cento",
    months: "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre \
             dicembre",
    dates: "{d}_{month} {d}/{m} {d}_{month}_{y} {d}/{m}/{y}",
    scales: &[("mila", 3), ("milioni|milione", 6), ("miliardi|miliardo", 9)],
    before_hour: "alle dalle le ore",
    after_hour: "h",
    after_noon: "di_sera del_pomeriggio",
    units: "dollar* euro sterlin* yen|yuan per_cento|percento",
    ..SPANISH
};

const PORTUGUESE: Numerals = Numerals {
    words: "zero um|uma|primeir* dois|duas|segundo|segunda três|terceir* quatro|quarto \
            cinco|quinto seis sete oito nove dez onze doze|meio-dia treze catorze|quatorze quinze \
            dezesseis|dezasseis dezessete|dezassete dezoito dezenove|dezanove vinte trinta \
            quarenta cinquenta sessenta setenta oitenta noventa cem",
    months: "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro \
             dezembro",
    scales: &[("mil", 3), ("milhões|milhão", 6), ("bilhões|bilhão|mil_milhões", 9)],
    before_hour: "às as das",
    after_noon: "da_tarde da_noite",
    units: "dólar* euro|euros libra|libras iene*|yuan* por_cento",
    ..SPANISH
};

const DUTCH: Numerals = Numerals {
    words: "nul een|één|eerste twee|tweede drie|derde vier|vierde vijf|vijfde zes zeven acht negen \
            tien elf twaalf dertien veertien vijftien zestien zeventien achttien negentien twintig \
            dertig veertig vijftig zestig zeventig tachtig negentig honderd",
    months: "januari februari maart april mei juni juli augustus september oktober november \
             december",
    dates: "{d}_{month} {d}-{m} {d}/{m} {d}_{month}_{y} {d}-{m}-{y} {d}/{m}/{y}",
    scales: &[("duizend", 3), ("miljoen", 6), ("miljard", 9)],
    before_hour: "om rond tot vanaf",
    after_hour: "uur u",
    after_noon: "'s_avonds 's_middags",
    units: "dollar* euro pond yen|yuan procent",
    ..SPANISH
};

const CHINESE: Numerals = Numerals {
    words: "零 一 二|两|兩 三 四 五 六 七 八 九 十 十一 十二 十三 十四 十五 十六 十七 十八 十九 二十 \
            三十 四十 五十 六十 七十 八十 九十 一百",
    months: "",
    dates: "{m}月{d} {y}年{m}月{d} {y}/{m}/{d}",
    ordinal_endings: "",
    scales: &[("千", 3), ("万|萬", 4), ("百万", 6), ("千万", 7), ("亿|億", 8), ("万亿", 12)],
    before_hour: "",
    after_hour: "点 點 时 時",
    after_month: "月",
    units: "美元|美金|块 欧元|歐元 英镑|英鎊|磅 日元|人民币|元 百分之",
    ..ENGLISH
};

const JAPANESE: Numerals = Numerals {
    scales: &[("千", 3), ("万", 4), ("億", 8), ("兆", 12)],
    after_hour: "時",
    units: "ドル ユーロ ポンド 円|元 パーセント",
    ..CHINESE
};

const KOREAN: Numerals = Numerals {
    words: "영 하나|한_|첫_ 둘|두_ 셋|세_ 넷|네_ 다섯 여섯 일곱 여덟 아홉 열_",
    dates: "{m}월_{d} {y}년_{m}월_{d}",
    scales: &[("천", 3), ("만", 4), ("억", 8), ("조", 12)],
    after_hour: "시",
    after_month: "월",
    units: "달러 유로 파운드 엔|위안 퍼센트",
    ..CHINESE
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_list_has_lost_an_entry() {
        for label in ["en", "de-AT", "fra", "es", "it", "pt-BR", "nl", "zh", "ja"] {
            let numerals = of(label).unwrap();
            assert_eq!(numerals.words().last().unwrap().0, 100, "{label}");
            assert_eq!(numerals.units().last().unwrap().0, '%', "{label}");
            assert!(numerals.months().last().is_none_or(|(month, _)| month == 12), "{label}");
        }
        assert!(of("source").is_none());
    }

    #[test]
    fn a_date_is_written_in_each_pattern() {
        let dates = of("de").unwrap().dates(5, 3, Some("2021"));
        assert!(["5. März 2021", "05.03.2021"].iter().all(|it| dates.contains(&it.to_string())));
        assert!(dates.iter().all(|date| date.ends_with("2021") && !date.contains('{')));
    }
}
