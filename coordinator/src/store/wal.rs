//! Noticing damage in a write-ahead log that a killed coordinator left.
//!
//! SQLite takes a frame with a wrong checksum for the log's end, and silently drops every commit
//! from there on. The layout is in <https://www.sqlite.org/fileformat2.html#walformat>.

const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
/// The lowest bit of the first word is set if the checksums read words as big-endian.
const MAGIC: u32 = 0x377f_0682;

/// Whether the log holds a commit that SQLite would drop.
pub fn is_damaged(log: &[u8]) -> bool {
    let Some((header, frames)) = log.split_at_checked(HEADER_BYTES) else { return false };
    let is_big_endian = word(header, 0) & 1 == 1;
    let add = |sums: [u32; 2], bytes: &[u8]| {
        bytes.chunks_exact(8).fold(sums, |[first, second], pair| {
            let read =
                |at| if is_big_endian { word(pair, at) } else { word(pair, at).swap_bytes() };
            let first = first.wrapping_add(read(0)).wrapping_add(second);
            [first, second.wrapping_add(read(4)).wrapping_add(first)]
        })
    };
    let mut sums = add([0, 0], &header[..24]);
    if word(header, 0) & !1 != MAGIC || sums != [word(header, 24), word(header, 28)] {
        return true;
    }
    let mut is_broken = false;
    for frame in frames.chunks_exact(FRAME_HEADER_BYTES + word(header, 8) as usize) {
        // Both salts change when the log starts over, and frames from before may remain.
        let same_salts = [8, 12].map(|at| word(frame, at) == word(header, at + 8));
        sums = add(add(sums, &frame[..8]), &frame[FRAME_HEADER_BYTES..]);
        is_broken |= same_salts != [true; 2] || sums != [word(frame, 16), word(frame, 20)];
        let is_commit = word(frame, 4) != 0;
        if is_broken && is_commit && same_salts != [false; 2] {
            return true;
        }
    }
    false
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(bytes[at..at + 4].try_into().expect("a word has four bytes"))
}
