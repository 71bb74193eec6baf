//! The Transformer's fixed position vectors.

use crate::MAX_ROW;

/// Where the sine and the cosine of position / 10000^(2i / width) lie in a position's vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sinusoids {
    /// They are columns 2i and 2i + 1, as in Vaswani et al.
    Interleaved,
    /// All sines come before all cosines, as in Marian.
    Concatenated,
    /// As in M2M-100 and NLLB: concatenated, with rates that fall to exactly 1 / 10000, and with
    /// positions that count from 2.
    Fairseq,
    /// There are none, because positions are learnt or relative.
    Absent,
}

impl Sinusoids {
    /// Computes the `[MAX_ROW, width]` table that the embedding kernels read.
    pub(crate) fn table(self, width: usize) -> Vec<f32> {
        let (sines, half) = (width.div_ceil(2), width / 2);
        let rate = |i: usize, period: usize| 1e4f64.powf(-((2 * i) as f64) / period as f64);
        let wave = |column: usize| match self {
            Self::Interleaved => (rate(column / 2, width), column.is_multiple_of(2)),
            Self::Concatenated => (rate(column % sines, width), column < sines),
            Self::Fairseq if column < 2 * half => {
                (rate(column % half, 2 * (half - 1).max(1)), column < half)
            }
            // A sine that stands still is zero at every position.
            Self::Fairseq | Self::Absent => (0.0, true),
        };
        let first_position = if self == Self::Fairseq { 2 } else { 0 };
        let waves: Vec<_> = (0..width).map(wave).collect();
        let entry = |index: usize| {
            let (rate, is_sine) = waves[index % width];
            let angle = (first_position + index / width) as f64 * rate;
            (if is_sine { angle.sin() } else { angle.cos() }) as f32
        };
        (0..MAX_ROW * width).map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_puts_its_sines_and_cosines_in_its_own_order() {
        // At position 3 of a width of 4, the angles are 3 and 0.03.
        let [sin0, cos0, sin1, cos1] = [0.141_12, -0.989_992, 0.029_996, 0.999_55];
        for (kind, expected) in [
            (Sinusoids::Interleaved, [sin0, cos0, sin1, cos1]),
            (Sinusoids::Concatenated, [sin0, sin1, cos0, cos1]),
            // Here they are 5 and 0.0005.
            (Sinusoids::Fairseq, [-0.958_924, 0.000_5, 0.283_662, 1.0]),
            (Sinusoids::Absent, [0.0; 4]),
        ] {
            let found = &kind.table(4)[12..16];
            let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
            assert!(is_close, "{kind:?}: {found:?}");
        }
    }
}
