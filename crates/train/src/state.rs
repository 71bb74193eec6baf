//! The weights and the optimizer's state, which always travel together.

mod floats;
mod optimizer_file;
mod tensor_file;
pub(crate) mod weights;

use std::collections::HashMap;
use std::path::Path;

use mmt_model::Model;
use mmt_ops::{Engine, Part};
use mmt_spec::{Role, files};

pub(crate) use self::floats::Floats;
use crate::adam::AdamSteps;
use crate::recipe::Recipe;
use crate::{Error, Inputs, Result};

pub(crate) const MOMENTS: [Part; 2] = [Part::FirstMoments, Part::SecondMoments];

/// Flat buffers, as the stage's model lays them out. With LoRA, its adapters are not merged. Clones
/// share the buffers.
#[derive(Clone)]
pub(crate) struct State {
    pub weights: Floats,
    pub moments: [Floats; 2],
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
        Self::without_moments(recipe, recipe.model.initial_weights(recipe.task.seed))
    }

    fn without_moments(recipe: &Recipe, weights: Vec<f32>) -> Self {
        let layout = recipe.model.layout();
        Self {
            weights: weights.into(),
            moments: MOMENTS.map(|_| vec![0.0_f32; layout.size()].into()),
            adam: AdamSteps {
                param_steps: vec![0; layout.params().count()],
                ..AdamSteps::default()
            },
        }
    }

    /// Carries on from the stage or the saved model in `folder`. What that lacks starts fresh.
    fn inherited(recipe: &Recipe, folder: &Path) -> Result<Self> {
        let model = &recipe.model;
        let (earlier, weights) = Model::load(&folder.join(files::MODEL_DIR))?;
        if earlier.config().vocabulary_sha256 != recipe.tokenizer.digest() {
            return Err(Error::in_file(folder, "this model has another vocabulary than the job"));
        }
        let mut own = model.initial_weights(recipe.task.seed);
        let inherited = model.inherit_weights(&mut own, &earlier, &weights);
        if recipe.task.restart_optimizer {
            return Ok(Self::without_moments(recipe, own));
        }
        let (earlier_moments, adam) = optimizer_file::read(folder, &earlier)?;
        let moments = earlier_moments.map(|earlier_moments| {
            let mut moments = vec![0.0; model.layout().size()];
            model.inherit(&mut moments, &earlier, &earlier_moments);
            Floats::from(moments)
        });
        let earlier_names = earlier.layout().params().map(|(name, _)| name);
        let earlier_steps: HashMap<_, _> = earlier_names.zip(adam.param_steps).collect();
        let steps = |(name, _)| if inherited.contains(&name) { earlier_steps[name] } else { 0 };
        let param_steps = model.layout().params().map(steps).collect();
        Ok(Self { weights: own.into(), moments, adam: AdamSteps { param_steps, ..adam } })
    }

    pub fn load_into(&self, engine: &mut dyn Engine) -> Result<()> {
        engine.load(Part::Weights, self.weights.get()?)?;
        for (part, moments) in MOMENTS.into_iter().zip(&self.moments) {
            engine.load(part, moments.get()?)?;
        }
        Ok(())
    }

    /// Writes the optimizer's file for `model`, which is the stage's own or that without its
    /// adapters. Equal states give equal bytes.
    pub fn save_optimizer(&self, model: &Model, folder: &Path) -> Result<()> {
        let [first, second] = &self.moments;
        optimizer_file::write(folder, model, [first.get()?, second.get()?], &self.adam)
    }

    /// The state whose `weights` were read from `folder`.
    pub fn with_optimizer(weights: Floats, model: &Model, folder: &Path) -> Result<Self> {
        let (moments, adam) = optimizer_file::read(folder, model)?;
        Ok(Self { weights, moments: moments.map(Floats::from), adam })
    }
}
