//! PyTorch's files, whole and damaged. `tests/oracles/torch_files.py` wrote the two samples.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const ARCHIVE: &[u8] = include_bytes!("../../tests/data/archive.bin");
const LEGACY: &[u8] = include_bytes!("../../tests/data/legacy.bin");

/// Reads every tensor of a file, whatever shape it claims, in the order of their names.
fn read_all(bytes: &[u8]) -> Result<Vec<(String, Vec<f32>)>> {
    let mut tensors = Tensors::new(PYTORCH.into());
    tensors.add_file(PYTORCH.into(), bytes.to_vec())?;
    let mut shapes: Vec<_> =
        tensors.by_name.iter().map(|(name, tensor)| (name.clone(), tensor.shape.clone())).collect();
    shapes.sort();
    let read = |(name, shape): (String, Vec<usize>)| {
        let tensor = tensors.take(&[&name], &shape)?;
        let count: usize = shape.iter().product();
        assert!(count <= bytes.len(), "{name} would take more room than its file");
        let mut values = vec![0.0; count];
        tensors.copy(&tensor, &mut values).map(|()| (name, values))
    };
    shapes.into_iter().map(read).collect()
}

#[test]
fn both_formats_give_views_of_shared_storage_in_row_major_order() {
    let expected = [
        ("bfloat", vec![0.5, -2.0]),
        ("half", vec![1.5, -0.25]),
        ("matrix", vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
        ("parameter", vec![7.0]),
        ("row", vec![3.0, 4.0, 5.0]),
        ("transposed", vec![0.0, 3.0, 1.0, 4.0, 2.0, 5.0]),
    ];
    for file in [ARCHIVE, LEGACY] {
        assert_eq!(
            read_all(file).unwrap(),
            expected.clone().map(|(name, values)| (name.to_owned(), values))
        );
    }
}

#[test]
fn a_damaged_file_is_refused_by_name_and_an_archive_is_never_misread() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for file in [ARCHIVE, LEGACY] {
        let (whole, mut refused) = (read_all(file).unwrap(), 0);
        for _ in 0..3000 {
            let mut bytes = file.to_vec();
            for _ in 0..random.random_range(1..4) {
                let place = random.random_range(0..bytes.len());
                match random.random_range(0..6) {
                    0 => bytes.truncate(place + 1),
                    1 => bytes.insert(place, random.random()),
                    2 => bytes[place..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
                    3 => bytes[place] = file[random.random_range(0..file.len())],
                    _ => bytes[place] ^= 1 << random.random_range(0..8),
                }
            }
            match read_all(&bytes) {
                // The older format has no checksum, so a changed weight cannot be told.
                Ok(found) => assert!(file == LEGACY || found == whole),
                Err(error) => {
                    assert!(error.to_string().starts_with("pytorch_model.bin: "), "{error}");
                    refused += 1;
                }
            }
        }
        assert!(refused > 1500, "only {refused} were refused");
    }
}

#[test]
fn a_pickle_that_would_fill_memory_or_the_stack_is_refused() {
    // Each round makes a pair of two copies of the last result.
    let doubling = [&b"Nq\0"[..], &b"h\0\x86q\0".repeat(64), b"."].concat();
    let nesting = [&b"N"[..], &b"\x85".repeat(100_000), b"."].concat();
    for bytes in [doubling, nesting] {
        assert_eq!(pickle::read(&bytes).unwrap_err(), "its pickle is too large for a model's");
    }
    let long_text = pickle::read(b"X\xff\xff\xff\xffabc.").unwrap_err();
    assert_eq!(long_text, "its pickle cannot be read at byte 0");
}
