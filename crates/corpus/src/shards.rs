//! A prepared corpus as it is stored: a header and flat, little-endian arrays.

mod builder;
mod read_ahead;

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use memmap2::Mmap;
use mmt_dialogue::{Error, Result, Side};
use mmt_spec::files;
use serde::{Deserialize, Serialize};

pub(crate) use self::builder::Builder;
pub use self::builder::{Size, Writer};
use crate::{encode::Keys, json};

const _: () = assert!(cfg!(target_endian = "little"), "shards are mapped without conversion");

/// Version 2 adds [`Flag::NormalizedTarget`]. A corpus without it is still written as version 1,
/// which keeps its digest, and so the stages that were trained on it.
const FORMAT_VERSION: u32 = 2;

const HEADER: &str = "corpus.json";
const TURNS: &str = "turns.bin";
const KEYS: &str = "keys.bin";
const TOKENS: &str = "tokens.bin";
const TEXT: &str = "text.bin";
const CLASSES: &str = "classes.bin";
const MEMBERS: &str = "members.bin";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Header {
    pub name: String,
    /// The source and the target language.
    pub languages: [String; 2],
    /// The digest of the tokenizer that encoded it.
    pub vocabulary: String,
    pub dialogues: u64,
    pub turns: u64,
    pub tokens: u64,
    pub text_bytes: u64,
    pub classes: u64,
    /// The number of turns that training does not drop.
    pub members: u64,
}

/// What the user's files call each dialogue and its speakers. Only reports need them, so training
/// data does without.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Names {
    pub dialogues: Vec<DialogueNames>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DialogueNames {
    pub id: String,
    /// They are in the order of [`Record::speaker`].
    pub speakers: Vec<String>,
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
    /// A bit for each [`Flag`].
    flags: u16,
}

/// What may hold of a turn.
#[derive(Clone, Copy)]
pub enum Flag {
    /// Its own text is the source side, and its translation the target side.
    InSource,
    /// It counts as spoken in the source language, as sentence pairs and derived turns always do.
    Spoken,
    /// It is a sentence pair.
    Pair,
    /// Training does not learn from it, though it is still the context of later turns.
    Dropped,
    /// A model reads its target side otherwise than it writes it. The tokens that it reads are
    /// stored straight after the turn's others, led by their number.
    NormalizedTarget,
    /// Its source was exempt from normalisation, although the vocabulary's model reads normalised text.
    AsTyped,
}

impl Record {
    pub fn is(&self, flag: Flag) -> bool {
        self.flags >> flag as u16 & 1 == 1
    }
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

/// Turns that can take each other's place in a batch. With these, a translation loss plans its
/// batches without reading a turn.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Class {
    /// Their lengths on the source and on the target side.
    pub tokens: [u32; 2],
    /// 1 if they count as spoken in the source language, else 0.
    pub spoken: u32,
    /// Their range of [`Shards::members`].
    pub start: u32,
    pub count: u32,
}

pub(crate) enum Array<T> {
    Mapped(Arc<Mmap>),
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
        Ok(Self::Mapped(map.into()))
    }

    fn read_ahead(self) -> Self {
        if let Self::Mapped(map) = &self {
            read_ahead::start(map);
        }
        self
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
    /// Each turn has one entry.
    pub keys: Array<Keys>,
    pub tokens: Array<u32>,
    /// The UTF-8 text as it was typed, since it holds the references.
    pub text: Array<u8>,
    /// The shortest come first.
    pub classes: Array<Class>,
    /// The indexes of the turns of each class.
    pub members: Array<u32>,
    /// It is empty for training data.
    pub names: Names,
}

impl Shards {
    pub fn open(folder: &Path) -> Result<Self> {
        let header: Header = json::read(&folder.join(HEADER), FORMAT_VERSION)?;
        let names = folder.join(files::NAMES);
        Ok(Self {
            turns: Array::map(&folder.join(TURNS), header.turns)?.read_ahead(),
            keys: Array::map(&folder.join(KEYS), header.turns)?.read_ahead(),
            tokens: Array::map(&folder.join(TOKENS), header.tokens)?.read_ahead(),
            // Training reads the text at most once, and in order.
            text: Array::map(&folder.join(TEXT), header.text_bytes)?,
            classes: Array::map(&folder.join(CLASSES), header.classes)?,
            members: Array::map(&folder.join(MEMBERS), header.members)?.read_ahead(),
            names: match names.exists() {
                true => json::read(&names, FORMAT_VERSION)?,
                false => Names::default(),
            },
            header,
        })
    }
}
