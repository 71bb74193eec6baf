//! Decides which span each form in a translation stands for.
//!
//! In "7 people at 7pm" a `7` could be either, and only a later `19` would tell. So this is a
//! bipartite matching, which Kuhn's augmenting paths keep as large as it can be.

use super::forms::Items;

#[derive(Clone, Default)]
pub(crate) struct Matching {
    /// For each matched form, the items that it could stand for, and the one that it does.
    pairs: Vec<(Items, Items)>,
    pub taken: Items,
}

impl Matching {
    /// Gives an item among `choices` to one more form, if the other forms can make room.
    pub fn add(&mut self, choices: Items) -> bool {
        let item = self.make_room(choices, &mut 0);
        self.pairs.extend(item.map(|item| (choices, item)));
        item.is_some()
    }

    fn make_room(&mut self, choices: Items, tried: &mut Items) -> Option<Items> {
        let free = choices & !self.taken;
        if free != 0 {
            let item = 1 << free.trailing_zeros();
            self.taken |= item;
            return Some(item);
        }
        for at in 0..self.pairs.len() {
            let (others, item) = self.pairs[at];
            if item & choices & !*tried != 0 {
                *tried |= item;
                if let Some(instead) = self.make_room(others, tried) {
                    self.pairs[at].1 = instead;
                    return Some(item);
                }
            }
        }
        None
    }
}
