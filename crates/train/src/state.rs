//! The weights and the optimizer's state, which always travel together.

mod optimizer_file;
mod tensor_file;
pub(crate) mod weights;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use mmt_model::Model;
use mmt_ops::{Engine, Part};
use mmt_spec::{Role, files};
use mmt_translate::SavedModel;

use crate::adam::AdamSteps;
use crate::recipe::Recipe;
use crate::{Error, Inputs, Result};

const MOMENTS: [Part; 2] = [Part::FirstMoments, Part::SecondMoments];

/// A flat buffer of weights, which a stage may keep for longer than their moments.
pub(crate) type Weights = Arc<Vec<f32>>;

/// Flat buffers, as the stage's model lays them out. With LoRA, its adapters are not merged.
pub(crate) struct State {
    pub weights: Weights,
    pub moments: [Vec<f32>; 2],
    pub adam: AdamSteps,
}

impl State {
    /// The state before the stage's first step.
    pub fn first(recipe: &Recipe, inputs: &Inputs) -> Result<Self> {
        match inputs.get(&Role::Model) {
            Some(folder) => Self::inherited(recipe, folder),
            None => Ok(Self::fresh(recipe)),
        }
    }

    pub fn fresh(recipe: &Recipe) -> Self {
        let layout = recipe.model.layout();
        Self {
            weights: recipe.model.initial_weights(recipe.task.seed).into(),
            moments: MOMENTS.map(|_| vec![0.0; layout.size()]),
            adam: AdamSteps {
                param_steps: vec![0; layout.params().count()],
                ..AdamSteps::default()
            },
        }
    }

    /// Carries on from the stage or the saved model in `folder`. What that lacks starts fresh.
    fn inherited(recipe: &Recipe, folder: &Path) -> Result<Self> {
        let model = &recipe.model;
        let SavedModel { model: earlier, weights, tokenizer } =
            SavedModel::load(&folder.join(files::MODEL_DIR))?;
        if tokenizer.digest() != recipe.tokenizer.digest() {
            return Err(Error::in_file(folder, "this model has another vocabulary than the job"));
        }
        let mut state = Self::fresh(recipe);
        let own: &mut Vec<f32> = Arc::make_mut(&mut state.weights);
        let inherited = model.inherit_weights(own, &earlier, &weights);
        if recipe.task.restart_optimizer {
            return Ok(state);
        }
        let (earlier_moments, adam) = optimizer_file::read(folder, &earlier)?;
        for (moments, earlier_moments) in state.moments.iter_mut().zip(&earlier_moments) {
            model.inherit(moments, &earlier, earlier_moments);
        }
        let earlier_names = earlier.layout().params().map(|(name, _)| name);
        let earlier_steps: HashMap<_, _> = earlier_names.zip(adam.param_steps).collect();
        let steps = |(name, _)| if inherited.contains(&name) { earlier_steps[name] } else { 0 };
        let param_steps = model.layout().params().map(steps).collect();
        state.adam = AdamSteps { param_steps, ..adam };
        Ok(state)
    }

    pub fn with_moments_of(
        engine: &mut dyn Engine,
        weights: Weights,
        adam: AdamSteps,
    ) -> Result<Self> {
        let [first, second] = MOMENTS.map(|part| engine.save(part));
        Ok(Self { weights, moments: [first?, second?], adam })
    }

    pub fn load_into(&self, engine: &mut dyn Engine) -> Result<()> {
        engine.load(Part::Weights, &self.weights)?;
        for (part, moments) in MOMENTS.into_iter().zip(&self.moments) {
            engine.load(part, moments)?;
        }
        Ok(())
    }

    /// Writes the optimizer's file for `model`, which is the stage's own or that without its
    /// adapters. Equal states give equal bytes.
    pub fn save_optimizer(&self, model: &Model, folder: &Path) -> Result<()> {
        optimizer_file::write(folder, model, &self.moments, &self.adam)
    }

    /// The state whose `weights` were read from `folder`.
    pub fn with_optimizer(weights: Weights, model: &Model, folder: &Path) -> Result<Self> {
        let (moments, adam) = optimizer_file::read(folder, model)?;
        Ok(Self { weights, moments, adam })
    }
}
