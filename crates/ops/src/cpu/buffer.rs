//! Floats that start on a page, so that no vector load straddles two cache lines.

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

/// The floats in a cache line, and in the widest vector.
pub(super) const LINE: usize = 16;

#[derive(Default)]
pub(super) struct Buffer {
    pages: Option<MmapMut>,
    len: usize,
}

impl Buffer {
    /// Keeps its room and its values if it can, and otherwise starts again from zeros.
    pub fn resize(&mut self, len: usize) -> &mut [f32] {
        let bytes = len * size_of::<f32>();
        if self.pages.as_ref().map_or(0, |pages| pages.len()) < bytes {
            // Room that is never touched costs nothing, and batches differ a little in size.
            let room = (bytes + bytes / 2).next_multiple_of(4096);
            self.pages = None;
            let pages = MmapMut::map_anon(room).unwrap_or_else(|_| out_of_memory(room));
            // Strided reads miss the TLB less with huge pages. A kernel that has none refuses.
            #[cfg(target_os = "linux")]
            let _ = pages.advise(memmap2::Advice::HugePage);
            self.pages = Some(pages);
        }
        self.len = len;
        self
    }
}

/// Ends the process as a `Vec` would.
fn out_of_memory(bytes: usize) -> ! {
    let layout = std::alloc::Layout::array::<u8>(bytes).expect("a buffer fits the address space");
    std::alloc::handle_alloc_error(layout)
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.pages.as_ref().map_or(&[], |pages| &bytemuck::cast_slice(pages)[..self.len])
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        self.pages
            .as_mut()
            .map_or(&mut [], |pages| &mut bytemuck::cast_slice_mut(pages)[..self.len])
    }
}
