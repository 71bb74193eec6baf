//! Finds the spans of plain text: links, placeholders, emoji, names and unreadable words.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};
use unicode_segmentation::UnicodeSegmentation;

use super::found::{Found, Kind};
use crate::text::{is_in_capitals, joins, regex};

/// Without a scheme, `www.` or a path, only these endings make a link. Many others are words, which
/// follow a full stop whenever a space was forgotten.
const DOMAINS: &str = "ai app ar at au biz br ca ch cloud cn co com cz de dev dk edu es eu example \
    fi fr gg gov gr hk hu ie info io it jp kr ly me mx net nl nz online org pl pt ro ru se sg shop \
    site store tech test tr tv tw ua uk us xyz za";

regex!(
    /// Writing without spaces goes straight on after a link.
    NOT_IN_LINK = r"[\p{Extended_Pictographic}\u{2018}-\u{201f}\u{2026}«»\u{3000}-\u{303f}"
    r"\u{ff00}-\u{ffef}]");
regex!(UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]+");
regex!(OTHER_LINK = r"(?-u:\b)(?:mailto|tel|sms):[!-~]*[A-Za-z0-9]");
regex!(PLACEHOLDER = r"\$?\{\{+[^{}\n]*\}\}+|\{%[^{}\n]*%\}|<%[^%\n]*%>|[$#%]?\{[^{}\s]*\}"
    r"|\{[A-Za-z0-9_]+, ?(?:plural|select|selectordinal),(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
    r"|\{ ?[A-Za-z0-9_.]+(?: [A-Za-z0-9_]+){0,2} ?\}"
    r"|\{[A-Za-z0-9_]+, ?[a-z]+(?:, ?[a-z]+)?\}|\[\[[^\[\]\n]+\]\]|\[[A-Z][A-Z0-9_ ]+\]"
    r"|<[@#!][^<>\s]+>|%[A-Za-z_][A-Za-z0-9_]+%|\$[A-Za-z_][A-Za-z0-9_]+"
    r"|%(?:[0-9]+\$|\([A-Za-z0-9_]+\))?[-+0#]?[0-9]*(?:\.[0-9]+)?(?:l{0,2}[sdifu](?-u:\b)|@)");
regex!(
    /// Corpora hide personal data in this way, so a model that was tuned on one reads these well.
    HASH_PLACEHOLDER = r"#[A-Z][A-Z0-9_-]*#");
regex!(EMOJI = r"(?:[0-9#*]\u{fe0f}?\u{20e3}|[\p{Extended_Pictographic}\p{Regional_Indicator}]"
    r"[\p{Emoji_Modifier}\u{fe0e}\u{fe0f}\u{200d}\u{e0020}-\u{e007f}]*)+");
regex!(EMOTICON = r"¯\\_\(ツ\)_/¯|:[a-z][a-z0-9_+-]+:|:[+-]1:|>?[:;=]['’]?-?(?:\)+|\(+|D+|[PpOoS/|*])"
    r"|</?3+|\^[_.-]*\^|-_+-|[oO]_[oO]|T_T|>_<|[xX]D+|\\o/|\(-?:");
regex!(NAME = r"[@#][\p{L}_][\w.-]*\w|@\w+|(?:[A-Z]:\\|\\\\|~/|\.{0,2}/[\w.-]+/)[\w./\\-]*\w"
    r"|[\w.-]*\w\.(?i:pdf|jpe?g|png|gif|heic|svg|docx?|xlsx?|pptx?|csv|txt|zip|exe|epub|acsm|mp[34]"
    r"|json|xml|html?|ya?ml|log)\b");

pub(super) fn links(found: &mut Found) {
    found.matches(&OTHER_LINK).into_iter().for_each(|range| found.add(range, Kind::Link));
    if !found.rest().contains(['.', ':']) {
        return;
    }
    let blank = |it: &regex::Captures| " ".repeat(it[0].len());
    let text = NOT_IN_LINK.replace_all(found.rest(), blank).into_owned();
    // Such letters belong to a link only as a whole part of its path or query.
    let text = UNSPACED.replace_all(&text, |it: &regex::Captures| {
        let is_part = text[..it.get_match().start()].ends_with(['/', '=', '#', '_', '-']);
        if is_part { it[0].to_owned() } else { blank(it) }
    });
    for link in LinkFinder::new().url_must_have_scheme(false).links(&text) {
        let written = link.as_str();
        let (host, path) = written.split_once(['/', '?', ':']).unwrap_or((written, ""));
        let domain = host.rsplit('.').next().unwrap_or_default();
        let is_shouted = !written.contains(char::is_lowercase);
        let is_listed = |it: &str| it == domain || is_shouted && it.eq_ignore_ascii_case(domain);
        if *link.kind() == LinkKind::Email
            || written.contains("://")
            || host.to_ascii_lowercase().starts_with("www.")
            || DOMAINS.split(' ').any(is_listed)
            || !path.is_empty() && !domain.contains(char::is_uppercase)
        {
            // An address may start with these, but they are far more likely to be Markdown.
            let is_underlined = text[link.end()..].starts_with('_');
            let bare =
                written.trim_start_matches(|c| "*~".contains(c) || c == '_' && is_underlined);
            found.add(link.end() - bare.len()..link.end(), Kind::Link);
        }
    }
}

pub(super) fn placeholders(found: &mut Found) {
    found.matches(&PLACEHOLDER).into_iter().for_each(|range| found.add(range, Kind::Opaque));
    found.matches(&HASH_PLACEHOLDER).into_iter().for_each(|range| found.add(range, Kind::Code));
}

pub(super) fn emoji(found: &mut Found) {
    found.matches(&EMOJI).into_iter().for_each(|range| found.add(range, Kind::Emoji));
    for range in found.matches(&EMOTICON) {
        let text = found.rest();
        let (before, face) = (&text[..range.start], &text[range.clone()]);
        // Only the commonest faces are typed straight after a word.
        let may_touch = face.starts_with([':', ';', '^']) && face.ends_with([')', '(', '^', 'D']);
        let touches = before.ends_with(joins);
        if !text[range.end..].starts_with(joins) && (may_touch || !touches) {
            found.add(range, Kind::Emoji);
        }
    }
}

/// Finds handles, hashtags, paths and the names of files.
pub(super) fn names(found: &mut Found) {
    for mut range in found.matches(&NAME) {
        let text = found.rest();
        if let Some(unspaced) = UNSPACED.find_iter(&text[range.clone()]).last() {
            if !text[range.clone()].starts_with(['@', '#', '/', '~', '\\']) {
                range.start += unspaced.end();
            } else if let Some(first) = UNSPACED.find(&text[range.clone()]) {
                range.end =
                    if first.start() > 1 { range.start + first.start() } else { range.start };
            }
        }
        let is_time = text[range.clone()].starts_with('@')
            && text[range.start + 1..].starts_with(|c: char| c.is_ascii_digit());
        if !is_time && !text[..range.start].ends_with(joins) {
            found.add(range, Kind::Link);
        }
    }
}

/// Finds the words and signs that would reach a model as unknown.
pub(super) fn unreadable(found: &mut Found, reads: &dyn Fn(char) -> bool) {
    let is_shouted = is_in_capitals(found.rest().chars());
    let is_known =
        |c: char| c.is_whitespace() || reads(c) || is_shouted && c.to_lowercase().all(reads);
    if found.rest().chars().all(is_known) {
        return;
    }
    let mut unknown: Vec<Range<usize>> = Vec::new();
    let text = found.rest().to_owned();
    for (start, word) in text.split_word_bound_indices() {
        let range = start..start + word.len();
        let is_in_word = text[..start].ends_with(joins) && text[range.end..].starts_with(joins);
        if word.chars().all(is_known) {
            continue;
        } else if is_in_word && matches!(word, "´" | "`") {
            found.add(range, Kind::Letter('\''));
        } else if let Some(last) = unknown.last_mut().filter(|last| last.end == start) {
            last.end = range.end;
        } else {
            // A mark can cling to the space or the span before it.
            unknown.push(range.end - word.trim_start().len()..range.end);
        }
    }
    unknown.into_iter().for_each(|range| found.add(range, Kind::Opaque));
}
