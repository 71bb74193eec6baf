//! CTranslate2's `model.bin`: a list of named arrays, and of further names for some of them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::ptr;

const BINARY_VERSION: u32 = 6;
const SPEC: &str = "TransformerSpec";
const SPEC_REVISION: u32 = 7;

/// A setting of the model, which is stored as an array without axes.
#[derive(Clone, Copy)]
pub(super) enum Scalar {
    F32(f32),
    I8(i8),
    I16(i16),
    I32(i32),
}

#[derive(Default)]
pub(super) struct Variables<'a> {
    scalars: Vec<(String, Scalar)>,
    arrays: Vec<(String, Vec<usize>, &'a [f32])>,
    /// Each has a name, and that of the array that it stands for.
    aliases: Vec<[String; 2]>,
}

impl<'a> Variables<'a> {
    pub fn set(&mut self, name: String, value: Scalar) {
        self.scalars.push((name, value));
    }

    /// Stores the very same `values` only once, however many names they get.
    pub fn add(&mut self, name: String, shape: &[usize], values: &'a [f32]) {
        match self.arrays.iter().find(|(.., earlier)| ptr::eq(*earlier, values)) {
            Some((original, ..)) => self.aliases.push([name, original.clone()]),
            None => self.arrays.push((name, shape.to_vec(), values)),
        }
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        let mut file = Writer(BufWriter::new(File::create(path)?));
        file.number(BINARY_VERSION as usize)?;
        file.text(SPEC)?;
        file.number(SPEC_REVISION as usize)?;
        file.number(self.scalars.len() + self.arrays.len())?;
        for (name, scalar) in &self.scalars {
            match scalar {
                Scalar::F32(value) => file.variable(name, &[], 0, &value.to_le_bytes())?,
                Scalar::I8(value) => file.variable(name, &[], 1, &value.to_le_bytes())?,
                Scalar::I16(value) => file.variable(name, &[], 2, &value.to_le_bytes())?,
                Scalar::I32(value) => file.variable(name, &[], 3, &value.to_le_bytes())?,
            }
        }
        for (name, shape, values) in &self.arrays {
            file.variable(name, shape, 0, bytemuck::cast_slice(values))?;
        }
        file.number(self.aliases.len())?;
        self.aliases.as_flattened().iter().try_for_each(|name| file.text(name))?;
        file.0.flush()
    }
}

struct Writer(BufWriter<File>);

impl Writer {
    fn number(&mut self, number: usize) -> io::Result<()> {
        let too_large = |_| io::Error::other("CTranslate2 takes no tensor of 4 GiB or more");
        self.0.write_all(&u32::try_from(number).map_err(too_large)?.to_le_bytes())
    }

    fn text(&mut self, text: &str) -> io::Result<()> {
        let length = (text.len() as u16 + 1).to_le_bytes();
        self.0.write_all(&[&length[..], text.as_bytes(), &[0]].concat())
    }

    /// `kind` is the place of the elements' type in CTranslate2's `DataType`.
    fn variable(&mut self, name: &str, shape: &[usize], kind: u8, bytes: &[u8]) -> io::Result<()> {
        self.text(name)?;
        self.0.write_all(&[shape.len() as u8])?;
        shape.iter().try_for_each(|&length| self.number(length))?;
        self.0.write_all(&[kind])?;
        self.number(bytes.len())?;
        self.0.write_all(bytes)
    }
}
