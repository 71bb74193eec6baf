//! Makes one dialogue of a chat that stands in several files.
//!
//! An equal id proves nothing, since many tools number each export's chats from 1. So a first
//! reading gives the [`Planner`] a hash of every turn, and it decides which parts belong together.
//! In the second, the [`Joiner`] holds back only those parts, and all else streams in its order.

mod part;

use std::collections::HashMap;
use std::mem;

use indexmap::IndexMap;

use self::part::Outline;
pub(crate) use self::part::{Evidence, Part};
use crate::dialogue::Dialogue;
use crate::error::Result;
use crate::order::Position;
use crate::sink::Origin;

#[derive(Default)]
pub(crate) struct Planner {
    /// The names of the files that have ended.
    files: Vec<String>,
    /// The chats of the file that is being read, by id.
    current: IndexMap<String, Outline>,
    /// The latest chat with each id in the files before.
    earlier: HashMap<String, Earlier>,
    joiner: Joiner,
}

struct Earlier {
    outline: Outline,
    /// The index of the file that has its first part.
    file: usize,
    /// Its index in [`Joiner::chats`], once a second part has been found.
    chat: Option<usize>,
}

impl Planner {
    pub fn add(&mut self, dialogue: Dialogue, rows: &[Position]) {
        let part = Part::new(dialogue.turns, rows);
        self.current.entry(dialogue.id).or_insert_with(|| part.outline());
    }

    pub fn end_file(&mut self, name: &str) {
        let chats = mem::take(&mut self.current);
        let link = |(id, outline)| Some(self.earlier.get(id)?.outline.link(outline));
        let links: Vec<_> = chats.iter().map(link).collect();
        // Doubtful cases go with the majority: either this file's ids mean the same chats as
        // before, or it has a numbering of its own.
        let shared = || links.iter().flatten();
        let likely = shared().filter(|link| link.evidence >= Evidence::Likely).count();
        let needed =
            if 2 * likely > shared().count() { Evidence::Possible } else { Evidence::Certain };

        for ((id, outline), link) in chats.into_iter().zip(links) {
            let link = link.filter(|link| link.evidence >= needed);
            let Some((link, earlier)) = link.zip(self.earlier.get_mut(&id)) else {
                self.earlier.insert(id, Earlier { outline, file: self.files.len(), chat: None });
                continue;
            };
            earlier.outline.extend(outline, link);
            let chat = *earlier.chat.get_or_insert_with(|| {
                let chat = self.joiner.chats.len();
                self.joiner.chats.push(Chat::default());
                self.joiner.expect(&self.files[earlier.file], &id, chat);
                chat
            });
            self.joiner.expect(name, &id, chat);
        }
        self.files.push(name.into());
    }

    pub fn finish(self) -> Joiner {
        self.joiner
    }
}

#[derive(Default)]
pub(crate) struct Joiner {
    /// For each file and each id in it that is part of a longer chat, that chat's index.
    parts: HashMap<String, HashMap<String, usize>>,
    chats: Vec<Chat>,
}

#[derive(Default)]
struct Chat {
    missing_parts: usize,
    /// The file last read, the id, and the turns so far.
    held: Option<(String, String, Part)>,
}

impl Joiner {
    fn expect(&mut self, file: &str, id: &str, chat: usize) {
        self.parts.entry(file.into()).or_default().insert(id.into(), chat);
        self.chats[chat].missing_parts += 1;
    }

    /// Gives the dialogue back once it is whole, which most are at once.
    pub fn add<'a>(
        &mut self,
        dialogue: Dialogue,
        origin: Origin<'a>,
    ) -> Result<Option<(Dialogue, Origin<'a>)>> {
        let ids = self.parts.get_mut(origin.file).filter(|_| !dialogue.is_pair());
        let Some(chat) = ids.and_then(|ids| ids.remove(&dialogue.id)) else {
            return Ok(Some((dialogue, origin)));
        };
        let chat = &mut self.chats[chat];
        let mut part = Part::new(dialogue.turns, origin.rows);
        if let Some((.., earlier)) = chat.held.take() {
            let link = earlier.link(&part);
            part = earlier.join(part, link);
        }
        chat.missing_parts -= 1;
        if chat.missing_parts > 0 {
            chat.held = Some((origin.file.into(), dialogue.id, part));
            return Ok(None);
        }
        // Its turns come from several files, so no line of this one stands for them.
        let (whole, origin) = (part.into_dialogue(dialogue.id).0, Origin::file(origin.file));
        whole.check_length().map_err(|cause| origin.error(&whole, 0, cause))?;
        Ok(Some((whole, origin)))
    }

    /// The chats that still wait for a part, each after the name of its file.
    pub fn drain(&mut self) -> impl Iterator<Item = (String, Dialogue)> {
        let held = self.chats.iter_mut().filter_map(|chat| chat.held.take());
        held.map(|(file, id, part)| (file, part.into_dialogue(id).0))
    }
}
