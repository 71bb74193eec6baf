//! Judges a translation while it is being written: what it lacks, and whether it can still be right.
//!
//! It reads bytes, so the tokens that spelt them do not matter, and it keeps no state between calls.

mod forms;
mod matching;

pub(crate) use self::forms::{Edges, Form, Forms, Items};
pub(crate) use self::matching::Matching;

/// Markup must stand around something. If a model offers nothing, this letter is the way out.
const FILLER: &[u8] = b"a";

/// How far the start of a translation has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// How many spans it has.
    pub met: usize,
    /// So many more bytes are enough to finish it. It may end only if this is 0.
    pub missing: usize,
    /// Texts that would write more of what it lacks. Any start of the first lowers `missing`.
    pub next: Vec<Vec<u8>>,
    /// For each of `next`, where its span stands in the source, from 0 to 1.
    pub places: Vec<f32>,
}

/// Something that a translation must hold, or may.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// The first is the one to write where the model offers none.
    pub forms: Vec<Form>,
    pub place: f32,
    pub is_required: bool,
    pub tag: Option<Tag>,
}

/// Where a tag may stand, so that markup nests as it did in the source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tag {
    /// The tags that must come before it.
    pub after: Items,
    /// The opening tags whose pairs it stands within, or ends.
    pub within: Items,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Opens {
        needs_text: bool,
    },
    Closes {
        opening: Items,
        needs_text: bool,
    },
    /// Its partner is in another sentence, or it has none. It may need text on its inner side.
    Alone {
        needs_text_before: bool,
        needs_text_after: bool,
    },
}

impl Role {
    fn needs_text_before(self) -> bool {
        matches!(
            self,
            Self::Closes { needs_text: true, .. } | Self::Alone { needs_text_before: true, .. }
        )
    }

    fn needs_text_after(self) -> bool {
        matches!(
            self,
            Self::Opens { needs_text: true } | Self::Alone { needs_text_after: true, .. }
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    items: Vec<Item>,
    required: Items,
    /// Whether it ends markup that an earlier sentence began.
    starts_in_markup: bool,
    pub forms: Forms,
    /// For each byte, whether it may stand only within a form.
    is_reserved: Vec<bool>,
}

/// What has been read of a translation.
#[derive(Clone, Default)]
struct State {
    /// All forms, with the required items. Apart from that, the forms that may not repeat, with any
    /// items. If each matching exists, one exists that does both (Mendelsohn and Dulmage, 1958).
    met: Matching,
    explained: Matching,
    open: Items,
    /// Whether markup has been opened, and has no text yet.
    is_empty: bool,
}

impl Constraint {
    /// There are at most 64 `items`. No `banned` form may stand unless it is also an item's.
    pub fn new(mut items: Vec<Item>, banned: Vec<Form>, reserved: &[u8]) -> Self {
        let mut forms: Vec<_> = banned.into_iter().map(|form| (form, 0)).collect();
        let mut required = 0;
        for (at, item) in items.iter_mut().enumerate() {
            forms.extend(item.forms.iter().map(|form| (form.clone(), 1 << at)));
            item.forms.truncate(1);
            required |= Items::from(item.is_required) << at;
        }
        let mut is_reserved = vec![false; 256];
        reserved.iter().for_each(|&byte| is_reserved[usize::from(byte)] = true);
        let mut roles = items.iter().filter_map(|item| Some(item.tag?.role));
        let starts_in_markup =
            roles.any(|role| matches!(role, Role::Alone { needs_text_before: true, .. }));
        Self { items, required, starts_in_markup, forms: Forms::new(forms), is_reserved }
    }

    /// Gives `None` if nothing that starts with `output` can be right.
    pub fn progress(&self, output: &[u8]) -> Option<Progress> {
        let (mut state, mut at) =
            (State { is_empty: self.starts_in_markup, ..State::default() }, 0);
        // The end of the output may be the start of a form, and each such reading is followed up.
        let mut begun = Vec::new();
        let is_valid = loop {
            let Some(&byte) = output.get(at) else { break true };
            let (before, rest) = output.split_at(at);
            let entries = self.forms.starting_with(byte);
            for (form, items) in entries {
                if form.text.len() > rest.len() && form.agrees_with(rest) && form.may_follow(before)
                {
                    let (mut after, ending) = (state.clone(), &form.text.as_bytes()[rest.len()..]);
                    if self.write(&mut after, form, *items) {
                        let new = after.met.taken & !state.met.taken;
                        let item = self.items.get(new.trailing_zeros() as usize);
                        let missing = ending.len() + self.missing(&after);
                        begun.push((missing, ending, item.map_or(1.0, |item| item.place)));
                    }
                }
            }
            let whole = if entries.is_empty() { None } else { self.forms.longest(output, at) };
            match whole {
                Some((form, items)) if self.write(&mut state, form, items) => at += form.text.len(),
                None if !self.is_reserved[usize::from(byte)] => {
                    state.is_empty &= byte.is_ascii() && !byte.is_ascii_alphanumeric();
                    at += 1;
                }
                _ => break false,
            }
        };

        let mut progress = is_valid.then(|| self.ways(&state, output.ends_with(b" ")));
        begun.retain(|(missing, ..)| progress.as_ref().is_none_or(|it| *missing < it.missing));
        begun.sort_by_key(|(missing, ..)| std::cmp::Reverse(*missing));
        for (missing, ending, place) in begun {
            let progress = progress.get_or_insert_default();
            (progress.met, progress.missing) = (state.met.taken.count_ones() as usize, missing);
            progress.next.insert(0, ending.to_vec());
            progress.places.insert(0, place);
        }
        progress
    }

    /// Adds a form that can stand for `items`, and says whether it may stand there.
    fn write(&self, state: &mut State, form: &Form, items: Items) -> bool {
        // The mask of a tag stands for that tag alone.
        match self.items.get(items.trailing_zeros() as usize).and_then(|item| item.tag) {
            Some(tag) if !state.allows(tag) => return false,
            Some(Tag { role, .. }) => {
                state.is_empty |= role.needs_text_after();
                match role {
                    Role::Opens { .. } => state.open |= items,
                    Role::Closes { opening, .. } => state.open &= !opening,
                    Role::Alone { .. } => {}
                }
            }
            None => state.is_empty = false,
        }
        state.met.add(items & self.required);
        form.may_repeat || state.explained.add(items)
    }

    fn lacking(&self, state: &State) -> impl Iterator<Item = &Item> {
        let lacking = self.required & !state.met.taken;
        self.items.iter().enumerate().filter(move |(at, _)| lacking >> at & 1 == 1).map(|it| it.1)
    }

    fn missing(&self, state: &State) -> usize {
        let bytes = self.lacking(state).map(|item| {
            let opens = item.tag.is_some_and(|tag| tag.role.needs_text_after());
            usize::from(item.has_space()) + item.forms[0].text.len() + usize::from(opens)
        });
        bytes.sum::<usize>() + usize::from(state.is_empty)
    }

    fn ways(&self, state: &State, is_after_space: bool) -> Progress {
        let met = state.met.taken.count_ones() as usize;
        let mut progress = Progress { met, missing: self.missing(state), ..Progress::default() };
        for item in self.lacking(state).filter(|item| item.tag.is_none_or(|it| state.allows(it))) {
            if progress.next.is_empty() && item.has_space() && is_after_space {
                progress.missing -= 1;
            }
            let space = if item.has_space() && !is_after_space { " " } else { "" };
            progress.next.push([space, &item.forms[0].text].concat().into_bytes());
            progress.places.push(item.place);
        }
        if progress.next.is_empty() && state.is_empty {
            progress.next.push(FILLER.to_vec());
            progress.places.push(1.0);
        }
        progress
    }
}

impl Item {
    /// Whether a space is written before it. Only a closing bracket has none.
    fn has_space(&self) -> bool {
        self.tag.is_none() || !matches!(self.forms[0].text.as_str(), "]" | ")")
    }
}

impl State {
    fn allows(&self, tag: Tag) -> bool {
        let lacks_text = tag.role.needs_text_before() && self.is_empty;
        tag.after & !self.met.taken == 0 && tag.within == self.open && !lacks_text
    }
}
