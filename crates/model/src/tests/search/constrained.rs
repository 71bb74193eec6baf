//! The constrained beam, on models that know nothing of what is required.

use super::*;
use crate::{Constraint, Verdict};

/// The tokens must come once each, and in this order.
struct InOrder(Vec<u32>);

impl InOrder {
    fn rest(&self, prefix: &[u32]) -> &[u32] {
        &self.0[prefix.iter().filter(|token| self.0.contains(token)).count()..]
    }
}

impl Constraint for InOrder {
    fn missing(&self) -> usize {
        self.0.len()
    }

    fn wanted(&self, prefix: &[u32]) -> Vec<u32> {
        self.rest(prefix).iter().take(1).copied().collect()
    }

    fn judge(&self, prefix: &[u32], next: &[u32]) -> Vec<Option<Verdict>> {
        let rest = self.rest(prefix);
        let missing = |token: &u32| match *token {
            EOS => rest.is_empty().then_some(0),
            _ if rest.first() == Some(token) => Some(rest.len() - 1),
            _ => (!self.0.contains(token)).then_some(rest.len()),
        };
        let verdict =
            |missing| Verdict { met: self.0.len() - missing, missing, ..Verdict::default() };
        next.iter().map(|token| missing(token).map(verdict)).collect()
    }
}

#[test]
fn every_hypothesis_meets_its_constraint_in_any_batch_whether_the_model_ends_it_or_not() {
    let model = model(Norm::Post, 40);
    let text = Text::new(&model);
    let rows = text.rows(8, 3, 5);
    let constraints: Vec<_> = (0..8).map(|at| InOrder((30 - 2 * at..31).rev().collect())).collect();
    for eos_bias in [-50.0, 2.0, 50.0] {
        let mut engine = engine(&model, &talkative_weights(&model, 1, eos_bias), Kernels::Fused);
        let mut ensemble = Ensemble::of(&model, &mut *engine);
        let goals = goals(&rows, 2);
        let found = ensemble.search_constrained(&goals, &constraints, 4).unwrap();
        let alone = ensemble.search_constrained(&goals[5..6], &constraints[5..6], 4).unwrap();
        assert_eq!(alone[0], found[5]);
        drop(ensemble);
        for ((row, InOrder(required)), hypotheses) in rows.iter().zip(&constraints).zip(found) {
            assert!(!hypotheses.is_empty());
            for Hypothesis { tokens, log_probability: cached, is_cut_off, .. } in hypotheses {
                assert!(tokens.iter().filter(|it| required.contains(it)).eq(required));
                assert!(tokens.len() < limit(row) && (is_cut_off || eos_bias > 0.0));
                let uncached = log_probability(&model, &mut *engine, row, &tokens);
                assert!((cached / uncached - 1.0).abs() < 1e-4, "{cached} and {uncached}");
            }
        }
    }
}

#[test]
fn a_narrow_beam_writes_an_unlikely_token_before_it_has_to() {
    let model = model(Norm::Pre, 40);
    let mut weights = talkative_weights(&model, 1, -50.0);
    weights[model.output.bias.unwrap().range()][7] = -9.0;
    let mut engine = engine(&model, &weights, Kernels::Fused);
    let text = Text::new(&model);
    let rows = text.rows(8, 3, 3);
    let constraints: Vec<_> = rows.iter().map(|_| InOrder(vec![7])).collect();
    let found = Ensemble::of(&model, &mut *engine)
        .search_constrained(&goals(&rows, 1), &constraints, 4)
        .unwrap();
    // Without banks, it would be the last token of every one.
    let appended = found.iter().filter(|best| best[0].tokens.last() == Some(&7)).count();
    assert!(appended < 4, "{found:?}");
}
