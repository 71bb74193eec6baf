//! Reads a mapped file into the page cache, beside the work that uses it.
//!
//! Batches take turns from all over a corpus. Each page would otherwise be fetched when it is first
//! touched, which on a network file system is one round trip after another.

use std::sync::{Arc, Weak};
use std::thread;

use memmap2::{Advice, Mmap};

/// Linux reads no more for one advice than the device's window, which is this by default.
const PIECE_BYTES: usize = 128 << 10;

pub(super) fn start(map: &Arc<Mmap>) {
    if map.len() > PIECE_BYTES {
        let map = Arc::downgrade(map);
        thread::spawn(move || ask_for_all(&map));
    }
}

/// Goes on until the end of the file or of the map's life, and gives the number of bytes. An error
/// only ends the head start, and the reader meets it in its turn.
fn ask_for_all(map: &Weak<Mmap>) -> usize {
    let mut asked = 0;
    while let Some(map) = map.upgrade().filter(|map| asked < map.len()) {
        let piece = PIECE_BYTES.min(map.len() - asked);
        if map.advise_range(Advice::WillNeed, asked, piece).is_err() {
            break;
        }
        asked += piece;
    }
    asked
}

#[cfg(test)]
mod tests {
    use memmap2::MmapMut;

    use super::*;

    #[test]
    fn all_of_a_map_is_asked_for_unless_it_is_closed() {
        let bytes = 3 * PIECE_BYTES + 5;
        let map = Arc::new(MmapMut::map_anon(bytes).unwrap().make_read_only().unwrap());
        let weak = Arc::downgrade(&map);
        assert_eq!(ask_for_all(&weak), bytes);
        drop(map);
        assert_eq!(ask_for_all(&weak), 0);
    }
}
