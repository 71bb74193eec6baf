//! The texts that a vocabulary learns from.

use mmt_dialogue::random::below;

/// Of one text. It bounds the sample's memory, whatever the files hold.
const MAX_TEXT_BYTES: usize = 512;

/// An even sample of bounded size from a stream of texts (reservoir sampling).
#[derive(Default)]
pub(crate) struct TextSample<const CAPACITY: usize = 500_000> {
    pub texts: Vec<String>,
    pub offered: usize,
}

impl<const CAPACITY: usize> TextSample<CAPACITY> {
    /// `text` is called only for one that is taken.
    pub fn offer<T: AsRef<str>>(&mut self, text: impl FnOnce() -> T) {
        self.offered += 1;
        let start = || {
            let text = text();
            let text = text.as_ref();
            text[..text.floor_char_boundary(MAX_TEXT_BYTES)].trim_end().to_owned()
        };
        if self.texts.len() < CAPACITY {
            self.texts.push(start());
        } else if let Some(kept) = self.texts.get_mut(below(self.offered, 0, self.offered as u64)) {
            *kept = start();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_bounded_and_even() {
        let mut sample = TextSample::<1000>::default();
        (0..20_000).for_each(|index| sample.offer(|| (index / 5000).to_string()));
        assert_eq!(sample.texts.len(), 1000);
        for quarter in ["0", "1", "2", "3"] {
            let kept = sample.texts.iter().filter(|text| *text == quarter).count();
            assert!((200..300).contains(&kept), "{kept} of quarter {quarter}");
        }
    }
}
