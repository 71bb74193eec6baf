//! The texts that a vocabulary learns from.

use mmt_dialogue::random::below;

/// Only this much of a text is kept, which bounds the sample's memory whatever the files hold.
const MAX_TEXT_BYTES: usize = 512;

/// An even sample of bounded size from a stream of texts (reservoir sampling). Each text has a tag.
pub(crate) struct TextSample<T, const CAPACITY: usize = 500_000> {
    pub texts: Vec<(String, T)>,
    pub offered: usize,
}

impl<T, const CAPACITY: usize> TextSample<T, CAPACITY> {
    pub fn new() -> Self {
        Self { texts: Vec::new(), offered: 0 }
    }

    pub fn offer(&mut self, text: &str, tag: T) {
        self.offered += 1;
        let start = || text[..text.floor_char_boundary(MAX_TEXT_BYTES)].trim_end().to_owned();
        if self.texts.len() < CAPACITY {
            self.texts.push((start(), tag));
        } else if let Some(kept) = self.texts.get_mut(below(self.offered, 0, self.offered as u64)) {
            *kept = (start(), tag);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_bounded_and_even() {
        let mut sample = TextSample::<(), 1000>::new();
        (0..20_000).for_each(|index| sample.offer(&(index / 5000).to_string(), ()));
        assert_eq!(sample.texts.len(), 1000);
        for quarter in ["0", "1", "2", "3"] {
            let kept = sample.texts.iter().filter(|(text, ())| text == quarter).count();
            assert!((200..300).contains(&kept), "{kept} of quarter {quarter}");
        }
    }
}
