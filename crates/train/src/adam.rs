//! Adam's counts of steps. The engine holds its moments.

use mmt_ops::{Aged, Update};
use mmt_spec::Schedule;
use serde::{Deserialize, Serialize};

use crate::recipe::Recipe;
use crate::schedule::{Stalls, learning_rate};

const EPSILON: f32 = 1e-9;

/// It carries on from stage to stage, unless a stage restarts the optimizer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// Of the learning rate's schedule.
    pub steps: u64,
    /// The updates that each parameter's moments have taken, in the layout's order. A parameter
    /// that a stage adds starts its own bias correction.
    pub ages: Vec<u64>,
    pub stalls: Stalls,
}

impl Clock {
    /// Hears how a validation went. Every rank does, so all keep the same rate.
    pub fn note(&mut self, schedule: &Schedule, is_gain: bool) {
        if let Schedule::Plateau { plateau } = *schedule {
            self.stalls.note(plateau, is_gain);
        }
    }

    /// Counts a step, and gives its update and that update's exact rate.
    pub fn tick(&mut self, recipe: &Recipe) -> (Update, f64) {
        self.steps += 1;
        let mut ranges: Vec<Aged> = Vec::new();
        let mut is_neighbour = false;
        for ((name, param), age) in recipe.model.layout().params().zip(&mut self.ages) {
            let is_trained = recipe.trains(name);
            if is_trained {
                *age += 1;
                match ranges.last_mut().filter(|last| is_neighbour && last.steps == *age) {
                    Some(last) => last.range.end = param.range().end,
                    None => ranges.push(Aged { range: param.range(), steps: *age }),
                }
            }
            is_neighbour = is_trained;
        }
        let optimizer = &recipe.task.optimizer;
        let width = recipe.model.config().shape.width;
        let rate = learning_rate(optimizer, width, self.steps, recipe.steps)
            * self.stalls.factor(optimizer.schedule);
        let update = Update {
            rate: rate as f32,
            betas: optimizer.betas.map(|beta| beta as f32),
            epsilon: EPSILON,
            clip: optimizer.clip.map(|clip| clip as f32),
            ranges,
        };
        (update, rate)
    }
}
