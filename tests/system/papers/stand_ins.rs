//! Small synthetic files with the names and formats of the papers' corpora. German stands in for
//! Chinese too.

use std::fs;

use mmt_dialogue::{Dialogue, Turn};
use mmt_spec::{Format, Source};
use serde_json::{Map, Value, json};

use crate::harness::Workdir;

/// As [`Workdir::write`], in a folder that may be new.
pub fn write(workdir: &Workdir, name: &str, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(workdir.path(name).parent().unwrap()).unwrap();
    workdir.write(name, contents);
}

pub fn write_all(workdir: &Workdir) {
    let file = |name: &str, contents: String| write(workdir, &format!("data/{name}"), contents);
    let pair = |english: &str, other: &str, chats: Vec<Dialogue>| {
        file(english, lines(&chats, 0));
        file(other, lines(&chats, 1));
    };
    for (year, other) in [(17, "de"), (19, "de"), (20, "de"), (20, "zh")] {
        let name = |language| format!("wmt{year}/en-{other}/train.{language}");
        pair(&name("en"), &name(other), chats(20, year));
    }
    for (folder, other) in
        [("eng-deu", "deu"), ("deu-eng", "deu"), ("eng-zho", "zho"), ("zho-eng", "zho")]
    {
        let name = |language| format!("newstest2019/{folder}/newstest2019.{language}");
        pair(&name("eng"), &name(other), chats(1, 1));
    }
    for (contrast, meld, dialogues, seed) in [
        ("train", "train", 40, 2),
        ("dev", "dev", 1, 3),
        ("test1_corpus-with_gold_references", "test", 1, 4),
    ] {
        file(&format!("bcontrast/{contrast}.json"), bcontrast(&chats(dialogues, seed)));
        file(&format!("bmeld/{meld}_sent_emo.csv"), bmeld(&chats(dialogues, seed)));
    }
    file("taskmaster-1/self-dialogs.json", taskmaster(&chats(4, 5)));
    file("msctd/en-zh/chinese_train.txt", lines(&chats(4, 6), 1));
    file("msctd/en-zh/image_index_train.txt", msctd_index(&chats(4, 6)));
}

fn chats(dialogues: usize, seed: u64) -> Vec<Dialogue> {
    let source =
        Source { dialogues: Some(dialogues), seed: Some(seed), ..Source::new(Format::Synthetic) };
    mmt_dialogue::read(&source).unwrap()
}

/// Side 0 is English.
fn lines(chats: &[Dialogue], side: usize) -> String {
    let turns = chats.iter().flat_map(|chat| &chat.turns);
    turns.map(|turn| format!("{}\n", turn.sides("en")[side])).collect()
}

fn bcontrast(chats: &[Dialogue]) -> String {
    let turn = |(number, turn): (usize, &Turn)| json!({"utteranceID": number, "speaker": turn.speaker, "source": turn.text, "target": turn.translation});
    let chat =
        |chat: &Dialogue| (chat.id.clone(), chat.turns.iter().enumerate().map(turn).collect());
    Value::Object(chats.iter().map(chat).collect::<Map<_, _>>()).to_string()
}

fn bmeld(chats: &[Dialogue]) -> String {
    let mut csv = String::from("Dialogue_ID,Utterance_ID,Speaker,Utterance,Target\n");
    for (id, chat) in chats.iter().enumerate() {
        for (number, turn) in chat.turns.iter().enumerate() {
            let speaker = if turn.language == "en" { "Monica" } else { "Ross" };
            let [english, other] = turn.sides("en");
            csv += &format!("{id},{number},{speaker},\"{english}\",\"{other}\"\n");
        }
    }
    // ASCII is GB18030 too.
    csv.replace(|c: char| !c.is_ascii(), "e")
}

fn taskmaster(chats: &[Dialogue]) -> String {
    let turn = |turn: &Turn| json!({"speaker": turn.speaker, "text": turn.sides("en")[0]});
    let chat = |chat: &Dialogue| json!({"conversation_id": chat.id, "utterances": Value::from_iter(chat.turns.iter().map(turn))});
    Value::from_iter(chats.iter().map(chat)).to_string()
}

fn msctd_index(chats: &[Dialogue]) -> String {
    let mut numbers = 0..;
    let line = |chat: &Dialogue| {
        format!("{:?}\n", Vec::from_iter(numbers.by_ref().take(chat.turns.len())))
    };
    chats.iter().map(line).collect()
}
