//! Fills a corpus's arrays, in memory or in a folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use ahash::AHashMap;
use bytemuck::cast_slice;
use indexmap::IndexSet;
use mmt_dialogue::{Dialogue, Error, Result, Side};
use mmt_spec::{Languages, files};
use mmt_tokenizer::Tokenizer;

use super::{Array, Class, DialogueNames, Flag, Header, Names, Record, Shards, Span};
use super::{CLASSES, FORMAT_VERSION, HEADER, KEYS, MEMBERS, TEXT, TOKENS, TURNS};
use crate::encode::{Encoded, Keys};
use crate::json;

#[derive(Default)]
pub(crate) struct Builder {
    header: Header,
    turns: Vec<Record>,
    keys: Vec<Keys>,
    tokens: Vec<u32>,
    text: Vec<u8>,
    /// The members of each class, by its tokens and whether it is spoken.
    classes: AHashMap<([u32; 2], bool), Vec<u32>>,
    /// How much of the token array holds normalised targets.
    extra_tokens: u64,
    names: Option<Names>,
}

impl Builder {
    pub fn new(name: &str, languages: &Languages, tokenizer: &Tokenizer) -> Self {
        let header = Header {
            name: name.into(),
            languages: [languages.source.clone(), languages.target.clone()],
            vocabulary: tokenizer.digest().into(),
            ..Header::default()
        };
        Self { header, ..Self::default() }
    }

    pub fn keep_names(&mut self) {
        self.names = Some(Names::default());
    }

    /// Adds a dialogue, as [`Writer::push`] does.
    pub fn push(
        &mut self,
        dialogue: &Dialogue,
        encoded: &[Encoded],
        is_derived: bool,
        dropped: &[bool],
    ) -> Result<()> {
        let header = &mut self.header;
        let language = &header.languages[Side::Source.index()];
        let mut speakers = IndexSet::new();
        for (position, (turn, encoded)) in (0_u32..).zip(dialogue.turns.iter().zip(encoded)) {
            let index = u32::try_from(header.turns).map_err(|_| {
                Error::invalid(format_args!("corpus {} has over {} turns", header.name, u32::MAX))
            })?;
            let texts = turn.sides(language).map(str::trim);
            let speaker = turn.speaker.as_ref().map(|name| speakers.insert_full(name).0);
            let in_source = turn.language == *language;
            let flags = [
                (Flag::InSource, in_source),
                (Flag::Spoken, in_source || dialogue.is_pair() || is_derived),
                (Flag::Pair, dialogue.is_pair()),
                (Flag::Dropped, dropped.get(position as usize) == Some(&true)),
                (Flag::NormalizedTarget, encoded.normalized_target.is_some()),
                (Flag::AsTyped, encoded.is_as_typed),
            ];
            let record = Record {
                tokens: Span::append(&mut header.tokens, encoded.tokens.each_ref().map(Vec::len)),
                text: Span::append(&mut header.text_bytes, texts.map(str::len)),
                position,
                speaker: speaker.map_or(0, |index| (index + 1) as u16),
                flags: flags.iter().map(|&(flag, is_set)| u16::from(is_set) << flag as u16).sum(),
            };
            if !record.is(Flag::Dropped) {
                let class = (record.tokens.lengths, record.is(Flag::Spoken));
                self.classes.entry(class).or_default().push(index);
            }
            self.turns.push(record);
            self.keys.push(encoded.keys);
            encoded.tokens.iter().for_each(|tokens| self.tokens.extend_from_slice(tokens));
            if let Some(tokens) = &encoded.normalized_target {
                self.tokens.push(tokens.len() as u32);
                self.tokens.extend_from_slice(tokens);
                header.tokens += 1 + tokens.len() as u64;
                self.extra_tokens += 1 + tokens.len() as u64;
            }
            texts.iter().for_each(|text| self.text.extend_from_slice(text.as_bytes()));
            header.turns += 1;
        }
        header.dialogues += u64::from(!encoded.is_empty());
        if let Some(names) = self.names.as_mut().filter(|_| !encoded.is_empty()) {
            let speakers = speakers.into_iter().cloned().collect();
            names.dialogues.push(DialogueNames { id: dialogue.id.clone(), speakers });
        }
        Ok(())
    }

    pub fn finish(mut self) -> Shards {
        let (classes, members) = self.take_classes();
        Shards {
            header: self.header,
            turns: Array::Owned(self.turns),
            keys: Array::Owned(self.keys),
            tokens: Array::Owned(self.tokens),
            text: Array::Owned(self.text),
            classes: Array::Owned(classes),
            members: Array::Owned(members),
            names: self.names.unwrap_or_default(),
        }
    }

    fn take_classes(&mut self) -> (Vec<Class>, Vec<u32>) {
        let mut sorted: Vec<_> = self.classes.drain().collect();
        sorted.sort_unstable_by_key(|&(class, _)| class);
        let mut members = Vec::with_capacity(self.header.turns as usize);
        let mut classes = Vec::new();
        for ((tokens, spoken), turns) in sorted {
            let (start, count) = (members.len() as u32, turns.len() as u32);
            classes.push(Class { tokens, spoken: spoken.into(), start, count });
            members.extend(turns);
        }
        (self.header.classes, self.header.members) = (classes.len() as u64, members.len() as u64);
        (classes, members)
    }
}

/// How much a stored corpus holds.
pub struct Size {
    pub dialogues: u64,
    pub turns: u64,
    /// The number of turns that training does not drop.
    pub kept_turns: u64,
    /// The number of tokens in both languages.
    pub tokens: u64,
}

/// Streams a corpus into a folder. Only the classes stay in memory, at 4 bytes a turn.
pub struct Writer {
    builder: Builder,
    folder: PathBuf,
    files: Vec<(PathBuf, File)>,
}

impl Writer {
    pub fn create(
        folder: &Path,
        name: &str,
        languages: &Languages,
        tokenizer: &Tokenizer,
    ) -> Result<Self> {
        let builder = Builder::new(name, languages, tokenizer);
        let mut files = Vec::new();
        for path in [TURNS, KEYS, TOKENS, TEXT].map(|name| folder.join(name)) {
            let file = File::create(&path).map_err(Error::io(&path))?;
            files.push((path, file));
        }
        Ok(Self { builder, folder: folder.into(), files })
    }

    /// Makes the corpus keep its dialogues' ids and its speakers' names, which then stay in memory
    /// until it is finished. Call it before the first dialogue.
    pub fn keep_names(&mut self) {
        self.builder.keep_names();
    }

    /// Adds a dialogue. `encoded` has each of its turns, and `dropped` says which of them training
    /// skips; an empty list skips none. All turns of a derived dialogue count as spoken.
    pub fn push(
        &mut self,
        dialogue: &Dialogue,
        encoded: &[Encoded],
        is_derived: bool,
        dropped: &[bool],
    ) -> Result<()> {
        self.builder.push(dialogue, encoded, is_derived, dropped)
    }

    /// Moves what was pushed from memory to the files.
    pub fn flush(&mut self) -> Result<()> {
        let Builder { turns, keys, tokens, text, .. } = &mut self.builder;
        let arrays = [cast_slice(turns), cast_slice(keys), cast_slice(tokens), &text[..]];
        for ((path, file), bytes) in self.files.iter_mut().zip(arrays) {
            file.write_all(bytes).map_err(Error::io(path))?;
        }
        turns.clear();
        keys.clear();
        tokens.clear();
        text.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Size> {
        self.flush()?;
        let (classes, members) = self.builder.take_classes();
        for (name, bytes) in
            [(CLASSES, cast_slice::<_, u8>(&classes)), (MEMBERS, cast_slice(&members))]
        {
            let path = self.folder.join(name);
            fs::write(&path, bytes).map_err(Error::io(&path))?;
        }
        let Builder { header, extra_tokens, names, .. } = self.builder;
        let version = if extra_tokens == 0 { 1 } else { FORMAT_VERSION };
        if let Some(names) = names {
            json::write(&self.folder.join(files::NAMES), version, &names)?;
        }
        json::write(&self.folder.join(HEADER), version, &header)?;
        let Header { dialogues, turns, members, tokens, .. } = header;
        Ok(Size { dialogues, turns, kept_turns: members, tokens: tokens - extra_tokens })
    }
}
