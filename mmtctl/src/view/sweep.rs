//! The ranking of a sweep's points.

use std::collections::HashSet;

use mmt_spec::{Metric, RoundReport, State};

use super::{counted, titled};
use crate::terminal::one_line;

const MAX_POINTS: usize = 20;

pub fn ranking(number: usize, round: &RoundReport) -> String {
    let metric = match round.metric {
        Metric::Bleu => "BLEU",
        Metric::Perplexity => "PERPLEXITY",
    };
    let decimals = decimals(round);
    let lines = round.ranking.iter().take(MAX_POINTS).enumerate().map(|(place, point)| {
        let remark = match point.state {
            State::Succeeded if place == 0 && round.decided => "winner".into(),
            State::Succeeded => String::new(),
            other => other.to_string(),
        };
        [
            point.value.map(|_| (place + 1).to_string()).unwrap_or_default(),
            format!("#{number}.{}", point.point),
            point.value.map(|value| format!("{value:.decimals$}")).unwrap_or_default(),
            point.label.clone(),
            remark,
        ]
    });
    let scored = round.ranking.iter().filter(|point| point.value.is_some()).count();
    let mut text = format!(
        "Round {number}, up to {}: {scored} of {} scored\n{}",
        one_line(&round.stage),
        counted(round.ranking.len(), "point"),
        titled(["RANK", "POINT", metric, "SETTINGS", ""], lines),
    );
    if round.ranking.len() > MAX_POINTS {
        text += &format!("\nand {} more, which --json lists", round.ranking.len() - MAX_POINTS);
    }
    text
}

/// The fewest, from two to six, at which scores that differ look different.
fn decimals(round: &RoundReport) -> usize {
    let values = || round.ranking.iter().take(MAX_POINTS).filter_map(|point| point.value);
    let distinct = |decimals: usize| {
        HashSet::<_>::from_iter(values().map(|it| format!("{it:.decimals$}"))).len()
    };
    (2..6).find(|&decimals| distinct(decimals) == distinct(6)).unwrap_or(6)
}
