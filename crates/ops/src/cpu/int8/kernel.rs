//! The exact sums of a tile of integers, on each instruction set.
#![allow(unsafe_code)]

/// The most rows of a tile, whose sums stay in registers.
pub(super) const TILE_ROWS: usize = 6;
/// The columns of a tile.
pub(super) const PANEL: usize = 64;
/// VNNI multiplies unsigned bytes by signed ones, so this is added to each weight.
pub(super) const OFFSET: u8 = 128;

/// Four neighbours in a row of the left factor, none of them −128.
pub(super) type Quad = [i8; 4];
/// The weights by which a [`Quad`] is multiplied for each column, none of them 0.
pub(super) type Step = [[u8; 4]; PANEL];
type Sums = [i32; PANEL];

/// One that this processor can run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel(Instructions);

#[derive(Clone, Copy, Debug)]
enum Instructions {
    #[cfg(target_arch = "x86_64")]
    Vnni,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Kernel {
    /// Gives the fastest first.
    pub fn all() -> impl Iterator<Item = Self> {
        let kernels = [
            #[cfg(target_arch = "x86_64")]
            (is_x86_feature_detected!("avx512vnni")
                && crate::cpu::instructions::allows_extensions())
            .then_some(Instructions::Vnni),
            #[cfg(target_arch = "x86_64")]
            is_x86_feature_detected!("avx2").then_some(Instructions::Avx2),
            Some(Instructions::Portable),
        ];
        kernels.into_iter().flatten().map(Self)
    }

    pub fn fastest() -> Self {
        Self::all().next().expect("the portable kernel runs anywhere")
    }

    /// What [`Self::multiply`] leaves in the weights of their [`OFFSET`].
    pub fn offset(self) -> i32 {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => 0,
            _ => OFFSET.into(),
        }
    }

    /// `left` has a row for each of the `sums`, and each row has a quad for each step. The sums
    /// include [`Self::offset`] in each weight.
    pub fn multiply(self, left: &[Quad], panel: &[Step], sums: &mut [Sums]) {
        assert_eq!(left.len(), sums.len() * panel.len());
        match self.0 {
            // SAFETY: `all` found the instructions.
            #[cfg(target_arch = "x86_64")]
            Instructions::Vnni => unsafe { x86::vnni(left, panel, sums) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => unsafe { x86::avx2(left, panel, sums) },
            Instructions::Portable => portable(left, panel, sums),
        }
    }
}

fn portable(left: &[Quad], panel: &[Step], sums: &mut [Sums]) {
    for (row, sums) in left.chunks(panel.len()).zip(sums) {
        *sums = [0; PANEL];
        for (quad, step) in row.iter().zip(panel) {
            for (sum, weights) in sums.iter_mut().zip(step) {
                let term = |at: usize| i32::from(i16::from(quad[at]) * i16::from(weights[at]));
                *sum = sum.wrapping_add(term(0) + term(1) + term(2) + term(3));
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(clippy::needless_range_loop)]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{OFFSET, PANEL, Quad, Step, Sums, TILE_ROWS};
    use crate::cpu::buffer::LINE;
    use crate::cpu::simd::prefetch;

    /// With few rows, the sums wait for the weights, which come from beyond the caches.
    const STEPS_AHEAD: usize = 16;

    /// Once it is inlined, the rows' lengths are known, and the loops check no bounds.
    #[inline(always)]
    fn rows<const ROWS: usize>(left: &[Quad], depth: usize) -> [&[Quad]; ROWS] {
        let mut rows = [left; ROWS];
        for i in 0..ROWS {
            rows[i] = &left[i * depth..][..depth];
        }
        rows
    }

    #[target_feature(enable = "avx512vnni")]
    pub fn vnni(left: &[Quad], panel: &[Step], sums: &mut [Sums]) {
        match sums.len() {
            1 => vnni_tile::<1>(left, panel, sums),
            2 => vnni_tile::<2>(left, panel, sums),
            3 => vnni_tile::<3>(left, panel, sums),
            4 => vnni_tile::<4>(left, panel, sums),
            5 => vnni_tile::<5>(left, panel, sums),
            _ => vnni_tile::<TILE_ROWS>(left, panel, sums),
        }
    }

    #[target_feature(enable = "avx512vnni")]
    fn vnni_tile<const ROWS: usize>(left: &[Quad], panel: &[Step], output: &mut [Sums]) {
        const VECTORS: usize = PANEL / LINE;
        let rows = rows::<ROWS>(left, panel.len());
        let mut sums = [[_mm512_setzero_si512(); VECTORS]; ROWS];
        for k in 0..panel.len() {
            let ahead = panel.as_ptr().wrapping_add(k + STEPS_AHEAD).cast::<f32>();
            for j in 0..VECTORS {
                prefetch(ahead.wrapping_add(j * LINE));
            }
            let weights: [__m512i; VECTORS] = cast(panel[k]);
            for i in 0..ROWS {
                let quad = _mm512_set1_epi32(cast(rows[i][k]));
                for j in 0..VECTORS {
                    sums[i][j] = _mm512_dpbusd_epi32(sums[i][j], weights[j], quad);
                }
            }
        }
        for i in 0..ROWS {
            output[i] = cast(sums[i]);
        }
    }

    #[target_feature(enable = "avx2")]
    pub fn avx2(left: &[Quad], panel: &[Step], sums: &mut [Sums]) {
        match sums.len() {
            1 => avx2_tile::<1>(left, panel, sums),
            2 => avx2_tile::<2>(left, panel, sums),
            3 => avx2_tile::<3>(left, panel, sums),
            4 => avx2_tile::<4>(left, panel, sums),
            // More rows would not fit in the registers.
            _ => {
                for (left, sums) in left.chunks(3 * panel.len()).zip(sums.chunks_mut(3)) {
                    avx2(left, panel, sums);
                }
            }
        }
    }

    /// AVX2 adds each two products in 16 bits, which saturate at 32,767. So the offset is taken out
    /// of each weight, and its sign moves to the other factor: no sum then passes 2 · 127².
    #[target_feature(enable = "avx2")]
    fn avx2_tile<const ROWS: usize>(left: &[Quad], panel: &[Step], output: &mut [Sums]) {
        const VECTORS: usize = 2;
        let rows = rows::<ROWS>(left, panel.len());
        let (offset, ones) = (_mm256_set1_epi8(OFFSET.cast_signed()), _mm256_set1_epi16(1));
        for line in 0..PANEL / LINE {
            let mut sums = [[_mm256_setzero_si256(); VECTORS]; ROWS];
            for k in 0..panel.len() {
                let ahead = panel.as_ptr().wrapping_add(k + STEPS_AHEAD).cast::<f32>();
                prefetch(ahead.wrapping_add(line * LINE));
                let weights: [__m256i; VECTORS] = cast(panel[k].as_chunks::<LINE>().0[line]);
                for j in 0..VECTORS {
                    let signed = _mm256_sub_epi8(weights[j], offset);
                    let sizes = _mm256_abs_epi8(signed);
                    for i in 0..ROWS {
                        let quad = _mm256_sign_epi8(_mm256_set1_epi32(cast(rows[i][k])), signed);
                        let terms = _mm256_madd_epi16(_mm256_maddubs_epi16(sizes, quad), ones);
                        sums[i][j] = _mm256_add_epi32(sums[i][j], terms);
                    }
                }
            }
            for i in 0..ROWS {
                output[i].as_chunks_mut::<LINE>().0[line] = cast(sums[i]);
            }
        }
    }
}
