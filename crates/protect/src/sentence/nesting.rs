//! Works out where each tag of a sentence may stand.

use crate::constraint::{Items, Role, Tag};
use crate::span::{Kind, Span};

/// Gives the rule of each span that is a tag. Pairs may change places with their siblings, as
/// their words do. A tag without a partner here keeps all other tags on their sides of it.
pub(super) fn tags(text: &str, spans: &[&Span]) -> Vec<Option<Tag>> {
    let alone = |Span { range, kind }: &Span| {
        let is_delimiter = !text[range.start..].starts_with('<');
        let needs_text_before = matches!(kind, Kind::Close(_))
            && (is_delimiter || !text[..range.start].trim_end().ends_with('>'));
        let needs_text_after = matches!(kind, Kind::Open(_))
            && (is_delimiter || !text[range.end..].trim_start().starts_with('<'));
        kind.is_tag().then_some(Role::Alone { needs_text_before, needs_text_after })
    };
    let mut roles: Vec<_> = spans.iter().copied().map(alone).collect();
    let mut open: Vec<usize> = Vec::new();
    for (at, span) in spans.iter().enumerate() {
        match span.kind {
            Kind::Open(_) => open.push(at),
            Kind::Close(pair) => {
                let depth = open.iter().position(|&it| spans[it].kind == Kind::Open(pair));
                let Some(depth) = depth else { continue };
                let start = open[depth];
                open.truncate(depth);
                let inside = &spans[start..=at];
                let has_text = |two: &[&Span]| {
                    text[two[0].range.end..two[1].range.start].contains(char::is_alphanumeric)
                };
                let needs_text =
                    inside.iter().any(|it| !it.kind.is_tag()) || inside.windows(2).any(has_text);
                roles[start] = Some(Role::Opens { needs_text });
                roles[at] = Some(Role::Closes { opening: 1 << start, needs_text });
            }
            _ => {}
        }
    }

    let (mut earlier, mut fixed, mut within): (Items, Items, Items) = (0, 0, 0);
    let rule = |(at, role): (usize, Option<Role>)| {
        let (role, own) = (role?, 1 << at);
        let mut tag = Tag { after: fixed, within, role };
        match role {
            Role::Opens { .. } => within |= own,
            Role::Closes { opening, .. } => {
                tag.after |= earlier & !(opening - 1);
                within &= !opening;
            }
            Role::Alone { .. } => (tag.after, fixed) = (earlier, fixed | own),
        }
        earlier |= own;
        Some(tag)
    };
    let mut tags: Vec<_> = roles.into_iter().enumerate().map(rule).collect();
    // A pair that holds a fixed tag must wait for all that this one waits for.
    for at in 0..tags.len() {
        let Some(Tag { role: Role::Alone { .. }, within, after }) = tags[at] else { continue };
        for opening in (0..at).filter(|opening| within >> opening & 1 == 1) {
            tags[opening].iter_mut().for_each(|tag| tag.after |= after & ((1 << opening) - 1));
        }
    }
    tags
}
