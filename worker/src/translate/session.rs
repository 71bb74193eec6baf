//! The thread that holds the models.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::Receiver;
use std::time::Instant;

use mmt_translate::ChatTranslator;
use mmt_translate::protocol::{Answer, Call, Load, Refusal, Request, Response, Translation};

use super::pipes::{Line, respond};
use super::queue::{Batch, Policy, Queue, Reach};
use super::work::Work;

pub struct Session<'a> {
    lines: Receiver<Line>,
    work: &'a Work,
    policy: Policy,
    queue: RefCell<Queue>,
    /// The rest of a line, from a call that is no translation. That waits for all before it.
    held: RefCell<VecDeque<Request>>,
}

impl<'a> Session<'a> {
    pub fn new(lines: Receiver<Line>, work: &'a Work, policy: Policy) -> Self {
        Self { lines, work, policy, queue: Queue::new(policy).into(), held: RefCell::default() }
    }

    /// Answers requests until the input has ended.
    pub fn serve(mut self) -> io::Result<()> {
        // Once a model is loaded, each rank of the queue has a translator.
        let mut translators = Vec::new();
        loop {
            self.take_arrivals()?;
            if let Some(batch) = self.queue.get_mut().oldest() {
                self.work.set_translating(true);
                self.translate(batch, &mut translators)?;
                self.work.set_translating(false);
            } else if let Some(Request { id, call }) = self.held.get_mut().pop_front() {
                respond([Response { id, result: self.answer(call, &mut translators) }])?;
            } else if let Ok(line) = self.lines.recv() {
                *self.held.get_mut() = line?.into();
            } else {
                return Ok(());
            }
        }
    }

    /// Moves the translations that have arrived into the queue, and waits for none.
    fn take_arrivals(&self) -> io::Result<()> {
        let (mut queue, mut held) = (self.queue.borrow_mut(), self.held.borrow_mut());
        if self.work.take_cancelled() {
            queue.retain(|id| self.work.is_open(id));
        }
        loop {
            let count = held.iter().take_while(|it| matches!(it.call, Call::Translate(_))).count();
            if count > 0 {
                let translation = |Request { id, call }| match call {
                    Call::Translate(request) => Some((id, request)),
                    _ => None,
                };
                queue.push(held.drain(..count).filter_map(translation).collect());
            }
            if !held.is_empty() || queue.is_full() {
                return Ok(());
            }
            let Ok(line) = self.lines.try_recv() else { return Ok(()) };
            *held = line?.into();
        }
    }

    fn answer(&self, call: Call, translators: &mut Vec<ChatTranslator>) -> Result<Answer, Refusal> {
        match call {
            Call::Load(load) => self.load(&load, translators),
            Call::Score(score) => {
                let translator = translators.first_mut().ok_or_else(no_model)?;
                Ok(Answer::Score(translator.score_references(score.dialogue)?))
            }
            Call::Export(export) => crate::export::answer(export).map(Answer::Export),
            Call::Import(import) => crate::import::answer(import).map(Answer::Import),
            Call::Translate(_) => unreachable!("these go through the queue"),
            Call::Cancel(_) | Call::Ping(_) => unreachable!("the reader has answered these"),
        }
    }

    fn load(&self, load: &Load, translators: &mut Vec<ChatTranslator>) -> Result<Answer, Refusal> {
        let (translator, loaded) = ChatTranslator::load(load)?;
        *translators = match self.policy.ranks {
            1 => vec![translator],
            ranks => translator.into_interleaved(ranks),
        };
        self.queue.borrow_mut().reach =
            Reach { theirs: loaded.supplied_turns, own: loaded.own_turns };
        Ok(Answer::Load(loaded))
    }

    /// Answers a batch and, between its steps, any shorter requests that arrive.
    fn translate(&self, batch: Batch, translators: &mut [ChatTranslator]) -> io::Result<()> {
        let Batch { rank, ids, requests } = batch;
        let Some((shorter, [own, ..])) = translators.split_at_mut_checked(rank) else {
            return self.finish(ids.into_iter().map(|id| (id, Err(no_model()))));
        };
        let (shorter, outcome) = (RefCell::new(shorter), RefCell::new(Ok(())));
        let is_wanted = |place: usize| {
            let mut outcome = outcome.borrow_mut();
            if rank > 0 && outcome.is_ok() {
                *outcome = self.give_way(rank, &mut shorter.borrow_mut());
            }
            outcome.is_ok() && self.work.step(ids[place])
        };
        let results = (own.translate_while(requests, &is_wanted))
            .unwrap_or_else(|error| vec![Err(error.into()); ids.len()]);
        outcome.into_inner()?;
        self.finish(ids.into_iter().zip(results))
    }

    /// Sends the results, but for those of cancelled requests, which have had their answer.
    fn finish(
        &self,
        results: impl Iterator<Item = (u64, Result<Vec<Translation>, Refusal>)>,
    ) -> io::Result<()> {
        let open = results.filter(|&(id, _)| self.work.close(id));
        respond(open.map(|(id, result)| Response { id, result: result.map(Answer::Translate) }))
    }

    fn give_way(&self, under_way: usize, shorter: &mut [ChatTranslator]) -> io::Result<()> {
        self.take_arrivals()?;
        let start = Instant::now();
        let Some(batch) = self.queue.borrow_mut().interruption(under_way, start) else {
            return Ok(());
        };
        let rank = batch.rank;
        self.translate(batch, shorter)?;
        self.queue.borrow_mut().rest(rank, start, Instant::now());
        Ok(())
    }
}

fn no_model() -> Refusal {
    Refusal::Failed("no model is loaded".into())
}
