//! The grammar's words. Nouns and pronouns are always subjects, so they never change case.

/// The same words in English and in German.
pub(super) type Phrase = [&'static str; 2];

/// The masculine, the feminine and the neuter pronoun.
pub(super) const PRONOUNS: [&str; 3] = ["er", "sie", "es"];

/// The nouns of each gender, in the order of [`PRONOUNS`].
pub(super) const NOUNS: [[Phrase; 4]; 3] = [
    [
        ["the table", "der Tisch"],
        ["the chair", "der Stuhl"],
        ["the mirror", "der Spiegel"],
        ["the printer", "der Drucker"],
    ],
    [
        ["the lamp", "die Lampe"],
        ["the clock", "die Uhr"],
        ["the bag", "die Tasche"],
        ["the camera", "die Kamera"],
    ],
    [
        ["the bed", "das Bett"],
        ["the book", "das Buch"],
        ["the bicycle", "das Fahrrad"],
        ["the picture", "das Bild"],
    ],
];

pub(super) const DAYS: [Phrase; 6] = [
    ["Monday", "Montag"],
    ["Tuesday", "Dienstag"],
    ["Wednesday", "Mittwoch"],
    ["Thursday", "Donnerstag"],
    ["Friday", "Freitag"],
    ["Saturday", "Samstag"],
];

pub(super) const ADJECTIVES: [Phrase; 6] = [
    ["ready", "fertig"],
    ["available", "verfügbar"],
    ["cheaper", "billiger"],
    ["packed", "verpackt"],
    ["repaired", "repariert"],
    ["reserved", "reserviert"],
];

pub(super) struct Voice {
    pub name: &'static str,
    pub language: &'static str,
    /// Phrases that bring up a thing.
    pub naming: &'static [Phrase],
    /// Phrases that call it "it".
    pub referring: &'static [Phrase],
}

/// The agent makes polite statements, and the customer asks casual questions.
pub(super) const SPEAKERS: [Voice; 2] = [
    Voice {
        name: "agent",
        language: "en",
        naming: &[
            ["Good news, {noun} arrives on {day}.", "Gute Nachricht, {noun} kommt am {day}."],
            [
                "Thank you, {noun} is {adjective} on {day}.",
                "Danke, {noun} ist am {day} {adjective}.",
            ],
            [
                "Of course, {noun} stays here until {day}.",
                "Natürlich, {noun} bleibt bis {day} hier.",
            ],
        ],
        referring: &[
            ["Certainly, {it} arrives on {day}.", "Gewiss, {it} kommt am {day}."],
            [
                "Of course, {it} is {adjective} on {day}.",
                "Natürlich, {it} ist am {day} {adjective}.",
            ],
            ["Thank you, {it} stays here until {day}.", "Danke, {it} bleibt bis {day} hier."],
            [
                "Good news, {it} is {adjective} from {day}.",
                "Gute Nachricht, {it} ist ab {day} {adjective}.",
            ],
        ],
    },
    Voice {
        name: "customer",
        language: "de",
        naming: &[
            ["Hey, does {noun} arrive on {day}?", "Hey, kommt {noun} am {day}?"],
            ["Okay, is {noun} {adjective} on {day}?", "Okay, ist {noun} am {day} {adjective}?"],
            ["Hmm, does {noun} stay there until {day}?", "Hmm, bleibt {noun} bis {day} dort?"],
        ],
        referring: &[
            ["Cool, does {it} arrive on {day}?", "Cool, kommt {it} am {day}?"],
            ["Hmm, is {it} {adjective} on {day}?", "Hmm, ist {it} am {day} {adjective}?"],
            ["Okay, does {it} stay there until {day}?", "Okay, bleibt {it} bis {day} dort?"],
            ["Hey, is {it} {adjective} from {day}?", "Hey, ist {it} ab {day} {adjective}?"],
        ],
    },
];
