//! The Transformer's fixed position vectors.

use crate::MAX_ROW;

/// `[MAX_ROW, width]`. Columns 2i and 2i + 1 are the sine and cosine of position / 10000^(2i/width).
pub(crate) fn sinusoids(width: usize) -> Vec<f32> {
    let rates: Vec<f64> =
        (0..width).map(|column| 1e4f64.powf(-((column & !1) as f64) / width as f64)).collect();
    let entry = |index: usize| {
        let (position, column) = (index / width, index % width);
        let angle = position as f64 * rates[column];
        (if column % 2 == 0 { angle.sin() } else { angle.cos() }) as f32
    };
    (0..MAX_ROW * width).map(entry).collect()
}
