//! Adam's counts of steps. The engine holds its moments.

use mmt_ops::{ParamGroup, Update};
use mmt_spec::Schedule;
use serde::{Deserialize, Serialize};

use crate::recipe::Recipe;
use crate::schedule::{PlateauState, learning_rate};

const EPSILON: f32 = 1e-9;

/// The counts carry on from stage to stage, unless a stage restarts the optimizer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AdamSteps {
    /// How far the learning rate's schedule has come.
    pub steps: u64,
    /// The updates that each parameter's moments have taken, in the layout's order. A parameter
    /// that a stage adds starts its own bias correction.
    #[serde(rename = "ages")]
    pub param_steps: Vec<u64>,
    #[serde(rename = "stalls")]
    pub plateau: PlateauState,
}

impl AdamSteps {
    /// Records whether a validation was the best so far. Every rank does, so all keep the same rate.
    pub fn record_validation(&mut self, schedule: &Schedule, is_gain: bool) {
        if let Schedule::Plateau { plateau } = *schedule {
            self.plateau.note(plateau, is_gain);
        }
    }

    /// Counts a step, and gives its update and that update's exact rate.
    pub fn next_update(&mut self, recipe: &Recipe) -> (Update, f64) {
        self.steps += 1;
        let mut ranges: Vec<ParamGroup> = Vec::new();
        let mut is_neighbour = false;
        for ((name, param), steps) in recipe.model.layout().params().zip(&mut self.param_steps) {
            let is_trained = recipe.trains(name, param);
            if is_trained {
                *steps += 1;
                match ranges.last_mut().filter(|last| is_neighbour && last.steps == *steps) {
                    Some(last) => last.range.end = param.range().end,
                    None => ranges.push(ParamGroup { range: param.range(), steps: *steps }),
                }
            }
            is_neighbour = is_trained;
        }
        let optimizer = &recipe.task.optimizer;
        let width = recipe.model.config().shape().width;
        let rate = learning_rate(optimizer, width, self.steps, recipe.steps)
            * self.plateau.factor(optimizer.schedule);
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
