//! Tiles whose floats each hold two bf16 values, which AVX-512 BF16 multiplies and adds to an f32
//! sum in one instruction.

#[cfg(target_arch = "x86_64")]
pub(in crate::cpu) use avx512::Pairs;
#[cfg(not(target_arch = "x86_64"))]
pub(in crate::cpu) use elsewhere::Pairs;

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::{__m512bh, _mm512_dpbf16_ps};
    use std::mem::transmute;

    use bytemuck::cast;
    use pulp::f32x16;
    use pulp::x86::V4;

    use crate::cpu::instructions::allows_extensions;
    use crate::cpu::tile::{MultiplyAdd, Tiles};

    /// Proof that the processor has the instruction.
    #[derive(Clone, Copy)]
    pub(in crate::cpu) struct Pairs(V4);

    impl Pairs {
        pub fn detect() -> Option<Self> {
            let has_it = is_x86_feature_detected!("avx512bf16") && allows_extensions();
            V4::try_new().filter(|_| has_it).map(Self)
        }

        pub fn multiply(self, tiles: Tiles) {
            #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512bf16")]
            #[target_feature(enable = "bmi1,bmi2,lzcnt,popcnt")]
            fn with_features(pairs: Pairs, tiles: &Tiles) {
                tiles.run(pairs.0, pairs);
            }
            // SAFETY: `detect` found these features.
            unsafe { with_features(self, &tiles) }
        }
    }

    impl MultiplyAdd<V4> for Pairs {
        #[inline(always)]
        fn multiply_add(self, _: V4, left: f32x16, right: f32x16, sums: f32x16) -> f32x16 {
            // SAFETY: `detect` found the instruction, and any 512 bits are a vector of bf16s.
            unsafe {
                let left = transmute::<f32x16, __m512bh>(left);
                cast(_mm512_dpbf16_ps(cast(sums), left, transmute::<f32x16, __m512bh>(right)))
            }
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod elsewhere {
    #[derive(Clone, Copy)]
    pub(in crate::cpu) enum Pairs {}

    impl Pairs {
        pub fn detect() -> Option<Self> {
            None
        }

        pub fn multiply(self, _: crate::cpu::tile::Tiles) {
            match self {}
        }
    }
}
