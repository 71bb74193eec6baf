//! Reads a pickle as data, within fixed limits. Nothing in it is run.
//!
//! Candle's reader allocates whatever length a string claims, and copies an object each time that
//! it is referred to. So it is driven one instruction at a time, and stopped before that costs much.

use candle_core::pickle::{Object, OpCode, Stack};

/// A model's tensor takes about 130 bytes to describe.
const MAX_BYTES: usize = 1 << 22;
/// Limits the sum of the sizes of all instructions' results, to which a tensor adds about 300.
const MAX_OBJECTS: usize = 1 << 22;
const MAX_DEPTH: usize = 32;

/// Reads the pickle at the start of `bytes`, and gives what follows it too.
pub(super) fn read(bytes: &[u8]) -> Result<(Object, &[u8]), String> {
    let window = &bytes[..bytes.len().min(MAX_BYTES)];
    let (mut rest, mut stack, mut budget) = (window, Stack::empty(), MAX_OBJECTS);
    loop {
        let fits = match *rest {
            [code, a, b, c, d, ..] if code == OpCode::BinUnicode as u8 => {
                u32::from_le_bytes([a, b, c, d]) as usize <= rest.len()
            }
            [code, length, ..] if code == OpCode::Long1 as u8 => length <= 8,
            _ => true,
        };
        let place = window.len() - rest.len();
        match fits.then(|| stack.read(&mut rest)) {
            Some(Ok(false)) => {}
            Some(Ok(true)) => break,
            _ => return Err(format!("its pickle cannot be read at byte {place}")),
        }
        if let Some(top) = stack.stack().last() {
            charge(top, MAX_DEPTH, &mut budget).ok_or("its pickle is too large for a model's")?;
        }
    }
    let object = stack.finalize().map_err(|_| "its pickle is empty")?;
    Ok((object, &bytes[window.len() - rest.len()..]))
}

/// Takes the size of `object` from `budget`, unless that runs out or it nests deeper than `depth`.
fn charge(object: &Object, depth: usize, budget: &mut usize) -> Option<()> {
    let text = match object {
        Object::Unicode(text) => text.len(),
        Object::Class { module_name, class_name } => module_name.len() + class_name.len(),
        _ => 0,
    };
    *budget = budget.checked_sub(1 + text / size_of::<Object>())?;
    let mut inner = |object: &Object| charge(object, depth.checked_sub(1)?, budget);
    match object {
        Object::Tuple(items) | Object::List(items) => items.iter().try_for_each(inner),
        Object::Dict(entries) => entries.iter().try_for_each(|(a, b)| inner(a).and(inner(b))),
        Object::Reduce { callable, args } | Object::Build { callable, args } => {
            inner(callable).and(inner(args))
        }
        Object::PersistentLoad(id) => inner(id),
        _ => Some(()),
    }
}
