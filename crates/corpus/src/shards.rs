//! A prepared corpus as it is stored: a header and three flat, little-endian arrays.

use std::fs::File;
use std::io::Write;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use indexmap::IndexSet;
use memmap2::Mmap;
use mmt_spec::Languages;
use serde::{Deserialize, Serialize};

use crate::{Dialogue, Error, Result, Side, Tokenizer, versioned};

const _: () = assert!(cfg!(target_endian = "little"), "shards are mapped without conversion");

const HEADER: &str = "corpus.json";
const TURNS: &str = "turns.bin";
const TOKENS: &str = "tokens.bin";
const TEXT: &str = "text.bin";

/// How many turns are encoded at a time. The more, the more often a word is met again.
const CHUNK_TURNS: usize = 65_536;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Header {
    pub name: String,
    /// By [`Side`].
    pub languages: [String; 2],
    pub dialogues: u64,
    pub turns: u64,
    pub tokens: u64,
    pub text_bytes: u64,
}

/// One turn. A dialogue's turns are adjacent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Record {
    pub tokens: Span,
    pub text: Span,
    /// How many turns of its dialogue come before it.
    pub position: u32,
    /// Counted from 1 within the dialogue; 0 when unknown.
    pub speaker: u16,
    /// 1 if it was spoken in the source language, else 0.
    pub spoken: u16,
}

/// Where a turn lies in an array: its source side, and straight after that its target side.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Span {
    start: u64,
    lengths: [u32; 2],
}

impl Span {
    /// Takes the room for two sides from the array that ends at `end`.
    fn append(end: &mut u64, lengths: [usize; 2]) -> Self {
        let span = Self { start: *end, lengths: lengths.map(|length| length as u32) };
        *end += (lengths[0] + lengths[1]) as u64;
        span
    }

    pub fn range(&self, side: Side) -> Range<usize> {
        let before = if side == Side::Target { self.lengths[0] } else { 0 };
        let start = self.start as usize + before as usize;
        start..start + self.lengths[side.index()] as usize
    }
}

pub(crate) enum Array<T> {
    Mapped(Mmap),
    Owned(Vec<T>),
}

impl<T: Pod> Array<T> {
    fn map(path: &Path, length: u64) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        // SAFETY: a task's output is never written again, so the bytes cannot change under the map.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(&file) }.map_err(Error::io(path))?;
        let (found, expected) = (map.len() as u64, length.saturating_mul(size_of::<T>() as u64));
        if found != expected {
            let message = format!("damaged: it has {found} bytes, and should have {expected}");
            return Err(Error::in_file(path, message));
        }
        Ok(Self::Mapped(map))
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Mapped(map) => bytemuck::cast_slice(map),
            Self::Owned(values) => values,
        }
    }
}

pub(crate) struct Shards {
    pub header: Header,
    pub turns: Array<Record>,
    pub tokens: Array<u32>,
    /// UTF-8.
    pub text: Array<u8>,
}

impl Shards {
    pub fn open(folder: &Path) -> Result<Self> {
        let header: Header = versioned::read(&folder.join(HEADER))?;
        Ok(Self {
            turns: Array::map(&folder.join(TURNS), header.turns)?,
            tokens: Array::map(&folder.join(TOKENS), header.tokens)?,
            text: Array::map(&folder.join(TEXT), header.text_bytes)?,
            header,
        })
    }

    pub fn in_memory(
        mut header: Header,
        dialogues: &[Dialogue],
        tokenizer: &Tokenizer,
    ) -> Result<Self> {
        let Chunk { turns, tokens, text } = header.append(dialogues, tokenizer)?;
        let (turns, tokens, text) = (Array::Owned(turns), Array::Owned(tokens), Array::Owned(text));
        Ok(Self { header, turns, tokens, text })
    }
}

/// What some dialogues add to the three arrays.
#[derive(Default)]
struct Chunk {
    turns: Vec<Record>,
    tokens: Vec<u32>,
    text: Vec<u8>,
}

impl Header {
    pub fn new(name: &str, languages: &Languages) -> Self {
        let languages = [languages.source.clone(), languages.target.clone()];
        Self { name: name.into(), languages, ..Self::default() }
    }

    /// Encodes the dialogues that follow those counted so far, and counts them.
    fn append(&mut self, dialogues: &[Dialogue], tokenizer: &Tokenizer) -> Result<Chunk> {
        let language = &self.languages[Side::Source.index()];
        let turns = dialogues.iter().flat_map(|dialogue| &dialogue.turns);
        let texts: Vec<[&str; 2]> = turns.map(|turn| turn.sides(language).map(str::trim)).collect();
        let encoded = tokenizer.encode_all(texts.as_flattened())?;
        let (encoded, _) = encoded.as_chunks::<2>();

        let mut chunk = Chunk::default();
        for dialogue in dialogues {
            let mut speakers = IndexSet::new();
            for (position, turn) in (0..).zip(&dialogue.turns) {
                let (texts, ids) = (texts[chunk.turns.len()], &encoded[chunk.turns.len()]);
                let speaker = turn.speaker.as_ref().map(|name| speakers.insert_full(name).0);
                chunk.turns.push(Record {
                    tokens: Span::append(&mut self.tokens, ids.each_ref().map(Vec::len)),
                    text: Span::append(&mut self.text_bytes, texts.map(str::len)),
                    position,
                    speaker: speaker.map_or(0, |index| (index + 1) as u16),
                    spoken: (turn.language == *language || dialogue.is_pair()).into(),
                });
                chunk.tokens.extend(ids.iter().flatten());
                chunk.text.extend(texts.iter().flat_map(|text| text.as_bytes()));
            }
        }
        self.dialogues += dialogues.len() as u64;
        self.turns += chunk.turns.len() as u64;
        Ok(chunk)
    }
}

/// Streams dialogues into a folder, holding one chunk in memory.
pub(crate) struct ShardWriter<'a> {
    folder: PathBuf,
    tokenizer: &'a Tokenizer,
    header: Header,
    files: Vec<(PathBuf, File)>,
    waiting: Vec<Dialogue>,
    waiting_turns: usize,
}

impl<'a> ShardWriter<'a> {
    pub fn create(
        folder: &Path,
        name: &str,
        tokenizer: &'a Tokenizer,
        languages: &Languages,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for path in [TURNS, TOKENS, TEXT].map(|name| folder.join(name)) {
            let file = File::create(&path).map_err(Error::io(&path))?;
            files.push((path, file));
        }
        let (folder, header) = (folder.into(), Header::new(name, languages));
        Ok(Self { folder, tokenizer, header, files, waiting: Vec::new(), waiting_turns: 0 })
    }

    pub fn push(&mut self, dialogue: Dialogue) -> Result<()> {
        self.waiting_turns += dialogue.turns.len();
        self.waiting.push(dialogue);
        if self.waiting_turns >= CHUNK_TURNS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let Chunk { turns, tokens, text } = self.header.append(&self.waiting, self.tokenizer)?;
        let arrays = [bytemuck::cast_slice(&turns), bytemuck::cast_slice(&tokens), &text[..]];
        for ((path, file), bytes) in self.files.iter_mut().zip(arrays) {
            file.write_all(bytes).map_err(Error::io(path))?;
        }
        self.waiting.clear();
        self.waiting_turns = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Header> {
        self.flush()?;
        versioned::write(&self.folder.join(HEADER), &self.header)?;
        Ok(self.header)
    }
}
