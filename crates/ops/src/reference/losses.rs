//! The operations at the top of a model.

use std::iter::repeat_n;

use candle_core::{DType, Result, Tensor};
use candle_nn::ops::log_softmax;

use super::evaluator::Evaluator;
use crate::{Candidate, Head, Sample, Term, Value};

impl Evaluator<'_> {
    pub fn cross_entropy(
        &mut self,
        logits: &Tensor,
        targets: &[u32],
        smoothing: f32,
        term: Term,
    ) -> Result<()> {
        let surprisals = log_softmax(logits, 1)?.neg()?;
        let (plain, even) = (entries(&surprisals, targets)?, surprisals.mean(1)?);
        let smoothing = f64::from(smoothing);
        let losses = ((&plain * (1.0 - smoothing))? + (even * smoothing)?)?;
        self.tally(&losses, &plain.to_vec1()?, &vec![term; targets.len()])
    }

    pub fn discriminate(&mut self, states: Value, samples: &[Sample]) -> Result<()> {
        let mut rest: Vec<&Sample> = samples.iter().collect();
        while let Some(&&Sample { head, .. }) = rest.first() {
            let asked: Vec<&Sample>;
            (asked, rest) = rest.into_iter().partition(|sample| sample.head == head);
            let logits = self.head_logits(self.value(states)?, head, &asked)?;

            // The sigmoid of z is the softmax of [0, z], which neither overflows nor has a kink.
            let classes = Tensor::cat(&[&logits.zeros_like()?, &logits], 1)?;
            let labels: Vec<u32> = asked.iter().map(|sample| sample.label.into()).collect();
            let losses = entries(&log_softmax(&classes, 1)?.neg()?, &labels)?;

            let answers = logits.flatten_all()?.to_vec1::<f32>()?.into_iter().zip(&asked);
            let right: Vec<_> = answers.map(|(z, s)| f32::from((z > 0.0) == s.label)).collect();
            let terms: Vec<Term> = asked.iter().map(|sample| sample.term).collect();
            self.tally(&losses, &right, &terms)?;
        }
        Ok(())
    }

    pub fn top_k(
        &mut self,
        logits: &Tensor,
        k: usize,
        banned: u32,
        asked: &[Vec<u32>],
    ) -> Result<()> {
        let log_probabilities = log_softmax(logits, 1)?.to_vec2::<f32>()?;
        for (row, asked) in log_probabilities.into_iter().zip(asked) {
            self.asked.extend(asked.iter().map(|&token| row[token as usize]));
            let all =
                (0..).zip(row).map(|(token, log_probability)| Candidate { token, log_probability });
            let mut offered: Vec<_> =
                all.filter(|c| c.token >= 32 || banned >> c.token & 1 == 0).collect();
            let best_first = |a: &Candidate, b: &Candidate| {
                b.log_probability.total_cmp(&a.log_probability).then(a.token.cmp(&b.token))
            };
            offered.select_nth_unstable_by(k - 1, best_first);
            offered[..k].sort_by(best_first);
            self.candidates.extend(&offered[..k]);
        }
        Ok(())
    }

    /// `[samples, 1]`
    fn head_logits(&self, states: &Tensor, head: Head, samples: &[&Sample]) -> Result<Tensor> {
        let (device, width) = (states.device(), states.dim(1)?);
        let rows: Vec<u32> = samples.iter().flat_map(|s| s.utterance.clone()).collect();
        let owners =
            (0u32..).zip(samples).flat_map(|(owner, s)| repeat_n(owner, s.utterance.len()));
        let sums = Tensor::zeros((samples.len(), width), DType::F32, device)?;
        let sums =
            sums.index_add(&Tensor::from_iter(owners, device)?, &self.pick(states, &rows)?, 0)?;
        let lengths: Vec<f32> = samples.iter().map(|s| s.utterance.len() as f32).collect();
        let utterances = sums.broadcast_div(&self.vector(&lengths)?.unsqueeze(1)?)?;
        let contexts = self.pick(states, &samples.iter().map(|s| s.context).collect::<Vec<_>>())?;

        let product = (&utterances * &contexts)?;
        let features =
            Tensor::cat(&[utterances, contexts, product][..head.weight.columns / width], 1)?;
        let weighted = features.broadcast_mul(&self.param(head.weight)?)?;
        weighted.sum_keepdim(1)?.broadcast_add(&self.param(head.bias)?)
    }

    /// Adds one loss for each item to the objective and the meters.
    fn tally(&mut self, losses: &Tensor, details: &[f32], terms: &[Term]) -> Result<()> {
        let factors: Vec<f32> = terms.iter().map(|term| term.weight * term.share).collect();
        self.objective = (&self.objective + (losses * self.vector(&factors)?)?.sum_all()?)?;
        for ((loss, detail), term) in losses.to_vec1::<f32>()?.iter().zip(details).zip(terms) {
            self.meters[2 * term.meter.0] += f64::from(term.share * loss);
            self.meters[2 * term.meter.0 + 1] += f64::from(term.share * detail);
        }
        Ok(())
    }
}

/// One entry of each row.
fn entries(matrix: &Tensor, columns: &[u32]) -> Result<Tensor> {
    matrix.gather(&Tensor::new(columns, matrix.device())?.unsqueeze(1)?, 1)?.squeeze(1)
}
