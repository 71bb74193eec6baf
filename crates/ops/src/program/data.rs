//! A program's indices and scalars, in one buffer that a GPU gets with one copy.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Index, Range};

use bytemuck::Pod;

#[derive(Debug, Default)]
pub(crate) struct Data {
    words: Vec<u32>,
}

/// A run of `T`s in a [`Data`].
#[derive(Debug)]
pub(crate) struct List<T> {
    /// The offset counts 32-bit words.
    pub offset: usize,
    pub len: usize,
    item: PhantomData<T>,
}

impl Data {
    /// Adds `items`, and then `padding` until there are `len`.
    pub fn padded<T: Pod>(&mut self, items: &[T], len: usize, padding: T) -> List<T> {
        // Kernels load up to four words at once.
        let offset = self.words.len().next_multiple_of(4);
        self.words.resize(offset, 0);
        self.words.extend_from_slice(bytemuck::cast_slice(items));
        for _ in items.len()..len {
            self.words.extend_from_slice(bytemuck::cast_slice(&[padding]));
        }
        List { offset, len, item: PhantomData }
    }

    pub fn one<T: Pod>(&mut self, item: T) -> List<T> {
        self.padded(&[], 1, item)
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }
}

impl<T: Pod> Index<List<T>> for Data {
    type Output = [T];

    fn index(&self, list: List<T>) -> &[T] {
        bytemuck::cast_slice(&self.words[list.offset..][..list.len * List::<T>::WORDS])
    }
}

impl<T> List<T> {
    const WORDS: usize = size_of::<T>() / 4;

    pub fn select(self, items: Range<usize>) -> Self {
        Self { offset: self.offset + items.start * Self::WORDS, len: items.len(), ..self }
    }
}

// Derives would ask the same of `T`.
impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for List<T> {}

impl<T> PartialEq for List<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.offset, self.len) == (other.offset, other.len)
    }
}

impl<T> Eq for List<T> {}

impl<T> Hash for List<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.offset, self.len).hash(state);
    }
}
