//! Decides which of the waiting requests are translated next, and which together.
//!
//! Requests are ranked by their length. Those of one rank are translated in the order of their
//! arrival, and interrupt the work on any longer rank.

use std::collections::VecDeque;
use std::time::Instant;

use mmt_translate::protocol::{Translate, Turns};

/// The most bytes to translate in each rank but the last. Most turns of a chat fit in the first.
const RANK_BYTES: [usize; 5] = [100, 400, 1600, 6400, 25_600];
/// A model usually reads so many earlier turns.
const READ_TURNS: usize = 3;
/// An earlier turn is only read, which takes about this many times less work than translating it.
const CONTEXT_DISCOUNT: usize = 16;
/// After an interruption, the longer work goes on for the interruption's time divided by this. So
/// no stream of short requests can starve it.
const REST_DIVISOR: u32 = 4;

#[derive(Clone, Copy)]
pub struct Policy {
    pub ranks: usize,
    /// A batch is answered as a whole, and is closed once it has so many turns or bytes.
    batch_turns: usize,
    batch_bytes: usize,
    /// No more requests are taken in while so many turns wait.
    waiting_turns: usize,
    /// So many lines are read beyond those, and any `Ping` or `Cancel` among them is answered.
    pub lines_ahead: usize,
}

impl Policy {
    /// For a file, which is done only when all of it is.
    pub const IN_ORDER: Self = Self {
        ranks: 1,
        batch_turns: 1024,
        batch_bytes: usize::MAX,
        waiting_turns: 1024,
        lines_ahead: 1024,
    };
    /// For a server, each of whose callers waits for one answer.
    pub const SHORTEST_FIRST: Self = Self {
        ranks: RANK_BYTES.len() + 1,
        batch_turns: 1024,
        batch_bytes: 8192,
        waiting_turns: usize::MAX,
        lines_ahead: 1 << 16,
    };
}

pub struct Queue {
    policy: Policy,
    /// The shortest come first.
    ranks: Vec<Rank>,
    arrivals: u64,
    turns: usize,
    pub reach: Reach,
}

/// For how many turns back one that lacks its translation is translated first, by its party.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub theirs: usize,
    pub own: usize,
}

#[derive(Default)]
struct Rank {
    waiting: VecDeque<Waiting>,
    /// It interrupts nothing before this time.
    rests_until: Option<Instant>,
}

struct Waiting {
    id: u64,
    request: Translate,
    arrival: u64,
    bytes: usize,
}

pub struct Batch {
    pub rank: usize,
    pub ids: Vec<u64>,
    pub requests: Vec<Translate>,
}

impl Queue {
    pub fn new(policy: Policy) -> Self {
        let ranks = (0..policy.ranks).map(|_| Rank::default()).collect();
        Self { policy, ranks, arrivals: 0, turns: 0, reach: Reach::default() }
    }

    pub fn is_full(&self) -> bool {
        self.turns >= self.policy.waiting_turns
    }

    /// Takes requests that came together. Their sender waits for them all, so they rank as one.
    pub fn push(&mut self, requests: Vec<(u64, Translate)>) {
        self.arrivals += 1;
        let waiting = |(id, request)| {
            let bytes = bytes(&request, self.reach);
            Waiting { id, request, arrival: self.arrivals, bytes }
        };
        let waiting: Vec<_> = requests.into_iter().map(waiting).collect();
        let total: usize = waiting.iter().map(|it| it.bytes).sum();
        let rank = RANK_BYTES.partition_point(|&most| most < total).min(self.ranks.len() - 1);
        self.turns += waiting.iter().map(Waiting::turns).sum::<usize>();
        self.ranks[rank].waiting.extend(waiting);
    }

    pub fn retain(&mut self, is_wanted: impl Fn(u64) -> bool) {
        self.ranks.iter_mut().for_each(|rank| rank.waiting.retain(|it| is_wanted(it.id)));
        self.turns = self.ranks.iter().flat_map(|rank| &rank.waiting).map(Waiting::turns).sum();
    }

    /// The batch to begin when nothing is under way.
    pub fn oldest(&mut self) -> Option<Batch> {
        self.take_oldest(|_, _| true)
    }

    /// The batch that interrupts the work on a rank, if one does.
    pub fn interruption(&mut self, under_way: usize, now: Instant) -> Option<Batch> {
        self.take_oldest(|at, rank| at < under_way && rank.rests_until.is_none_or(|end| end <= now))
    }

    /// Says that a batch of this rank has interrupted other work from `start` until `now`.
    pub fn rest(&mut self, rank: usize, start: Instant, now: Instant) {
        self.ranks[rank].rests_until = Some(now + (now - start) / REST_DIVISOR);
    }

    fn take_oldest(&mut self, may_go: impl Fn(usize, &Rank) -> bool) -> Option<Batch> {
        let ranks = self.ranks.iter().enumerate().filter(|&(at, rank)| may_go(at, rank));
        let (_, rank) =
            ranks.filter_map(|(at, it)| Some((it.waiting.front()?.arrival, at))).min()?;
        let mut batch = Batch { rank, ids: Vec::new(), requests: Vec::new() };
        let (mut turns, mut bytes) = (0, 0);
        while turns < self.policy.batch_turns
            && bytes < self.policy.batch_bytes
            && let Some(next) = self.ranks[rank].waiting.pop_front()
        {
            (turns, bytes) = (turns + next.turns(), bytes + next.bytes);
            batch.ids.push(next.id);
            batch.requests.push(next.request);
        }
        self.turns -= turns;
        Some(batch)
    }
}

impl Waiting {
    fn turns(&self) -> usize {
        self.request.dialogue.turns.len().max(1)
    }
}

/// Estimates a request's work, as the bytes of text whose translation would take as long.
fn bytes(request: &Translate, Reach { theirs, own }: Reach) -> usize {
    let turns = &request.dialogue.turns;
    let (Turns::Last, Some((last, earlier))) = (request.turns, turns.split_last()) else {
        return turns.iter().map(|turn| turn.text.len()).sum();
    };
    let context = earlier.iter().rev().take(READ_TURNS.max(theirs).max(own)).enumerate();
    let context = context.map(|(age, turn)| {
        let is_lacking = turn.translation.as_deref().is_none_or(|text| text.trim().is_empty());
        let reach = if turn.language == last.language { own } else { theirs };
        turn.text.len() / if is_lacking && age < reach { 1 } else { CONTEXT_DISCOUNT }
    });
    last.text.len() + context.sum::<usize>()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use mmt_dialogue::{Dialogue, Turn};

    use super::*;

    /// Each turn is given by its language and its length.
    fn request(turns: &[(&str, usize)]) -> Translate {
        let turn = |&(language, bytes): &(&str, usize)| Turn {
            language: language.into(),
            text: "a".repeat(bytes),
            ..Turn::default()
        };
        Translate::newest(Dialogue::chat(String::new(), turns.iter().map(turn).collect()))
    }

    /// Each line lists the lengths of its requests, whose ids count up from 0.
    fn queue(policy: Policy, lines: &[&[usize]]) -> Queue {
        let (mut queue, mut ids) = (Queue::new(policy), 0..);
        for line in lines {
            queue.push(
                line.iter().map(|&it| (ids.next().unwrap(), request(&[("en", it)]))).collect(),
            );
        }
        queue
    }

    fn ids(batch: Option<Batch>) -> Vec<u64> {
        batch.map_or(Vec::new(), |batch| batch.ids)
    }

    #[test]
    fn only_shorter_requests_interrupt_and_those_of_one_line_rank_as_one() {
        let lines: [&[usize]; 7] = [&[5000], &[5000], &[5000], &[20], &[90, 90], &[30], &[40]];
        let (mut queue, now) = (queue(Policy::SHORTEST_FIRST, &lines), Instant::now());
        queue.retain(|id| id != 7);
        let Batch { rank, ids: first, .. } = queue.oldest().unwrap();
        assert_eq!(first, [0, 1]);
        assert_eq!(ids(queue.interruption(rank, now)), [3, 6]);
        assert_eq!(ids(queue.interruption(rank, now)), [4, 5]);
        assert!(queue.interruption(rank, now).is_none());
        assert_eq!((ids(queue.oldest()), queue.turns), (vec![2], 0));
    }

    #[test]
    fn a_rank_rests_after_it_has_interrupted_and_holds_up_no_other() {
        let (mut queue, start) = (queue(Policy::SHORTEST_FIRST, &[&[300], &[20]]), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        queue.rest(1, start, after(8));
        assert_eq!(ids(queue.interruption(3, after(9))), [1]);
        assert!(queue.interruption(3, after(9)).is_none());
        assert_eq!(ids(queue.interruption(3, after(10))), [0]);
    }

    #[test]
    fn a_file_goes_in_order_and_in_full_batches() {
        let mut queue = queue(Policy::IN_ORDER, &[&[50_000], &[20; 1100]]);
        assert!(queue.is_full());
        assert!(ids(queue.oldest()).into_iter().eq(0..1024));
        assert!(!queue.is_full());
    }

    #[test]
    fn an_earlier_turn_counts_in_full_only_if_it_must_be_translated_first() {
        let mut chat = request(&[("de", 160), ("de", 320), ("en", 480), ("en", 5)]);
        assert_eq!([0, 2].map(|theirs| bytes(&chat, Reach { theirs, own: 0 })), [65, 365]);
        let own_translations = Reach { theirs: 0, own: 3 };
        assert_eq!(bytes(&chat, own_translations), 515);
        chat.dialogue.turns[2].translation = Some("b".into());
        assert_eq!(bytes(&chat, own_translations), 65);
    }
}
