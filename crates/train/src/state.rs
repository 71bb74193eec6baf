//! The weights and the optimizer's state, which always travel together.

use std::collections::HashMap;
use std::path::Path;

use mmt_model::Model;
use mmt_ops::{Engine, Part};
use mmt_spec::files;
use mmt_translate::SavedModel;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::adam::AdamSteps;
use crate::recipe::Recipe;
use crate::{Error, Result, disk};

/// Each moment's place in an engine, and what precedes a parameter's name in the optimizer's file.
const MOMENTS: [(Part, &str); 2] =
    [(Part::FirstMoments, "first_moment"), (Part::SecondMoments, "second_moment")];
/// The only key of the file's metadata. Several would be written in a random order.
const STEPS_KEY: &str = "mmt";

/// Flat buffers, as the model lays them out.
pub(crate) struct State {
    pub weights: Vec<f32>,
    pub moments: [Vec<f32>; 2],
    pub adam: AdamSteps,
}

impl State {
    pub fn fresh(recipe: &Recipe) -> Self {
        let layout = recipe.model.layout();
        Self {
            weights: recipe.model.initial_weights(recipe.task.seed),
            moments: MOMENTS.map(|_| vec![0.0; layout.size()]),
            adam: AdamSteps {
                param_steps: vec![0; layout.params().count()],
                ..AdamSteps::default()
            },
        }
    }

    /// Carries on from the stage or the saved model in `folder`. What that lacks starts fresh.
    pub fn inherited(recipe: &Recipe, folder: &Path) -> Result<Self> {
        let model = &recipe.model;
        let earlier = SavedModel::load(&folder.join(files::MODEL_DIR))?;
        if earlier.tokenizer.digest() != recipe.tokenizer.digest() {
            return Err(Error::in_file(folder, "this model has another vocabulary than the job"));
        }
        let mut state = Self::fresh(recipe);
        let inherited = model.inherit(&mut state.weights, &earlier.model, &earlier.weights);
        if recipe.task.restart_optimizer {
            return Ok(state);
        }
        let (earlier_model, earlier) =
            Self::with_optimizer(folder, earlier.model, earlier.weights)?;
        for (moments, earlier_moments) in state.moments.iter_mut().zip(&earlier.moments) {
            model.inherit(moments, &earlier_model, earlier_moments);
        }
        let earlier_names = earlier_model.layout().params().map(|(name, _)| name);
        let earlier_steps: HashMap<_, _> = earlier_names.zip(earlier.adam.param_steps).collect();
        let steps = |(name, _)| if inherited.contains(&name) { earlier_steps[name] } else { 0 };
        let param_steps = model.layout().params().map(steps).collect();
        state.adam = AdamSteps { param_steps, ..earlier.adam };
        Ok(state)
    }

    pub fn from_engine(engine: &mut dyn Engine, adam: AdamSteps) -> Result<Self> {
        let [first, second] = MOMENTS.map(|(part, _)| engine.save(part));
        Ok(Self { weights: engine.save(Part::Weights)?, moments: [first?, second?], adam })
    }

    pub fn load_into(&self, engine: &mut dyn Engine) -> Result<()> {
        engine.load(Part::Weights, &self.weights)?;
        for ((part, _), moments) in MOMENTS.iter().zip(&self.moments) {
            engine.load(*part, moments)?;
        }
        Ok(())
    }

    /// Writes a complete model and the optimizer's file. Equal states give equal bytes.
    pub fn save(&self, recipe: &Recipe, folder: &Path) -> Result<()> {
        let model_dir = folder.join(files::MODEL_DIR);
        disk::create_dir(folder)?;
        recipe.model.save(&model_dir, &self.weights)?;
        disk::write(&model_dir.join(files::TOKENIZER), disk::read(&recipe.tokenizer_file)?)?;

        let tensors = MOMENTS.iter().zip(&self.moments).flat_map(|((_, prefix), moments)| {
            recipe.model.layout().params().map(move |(name, param)| {
                let bytes = bytemuck::cast_slice(&moments[param.range()]);
                let view = TensorView::new(Dtype::F32, vec![param.rows, param.columns], bytes);
                (format!("{prefix}.{name}"), view.expect("a parameter fills its shape"))
            })
        });
        let metadata = [(STEPS_KEY.to_owned(), disk::to_json(&self.adam))];
        let bytes = safetensors::serialize(tensors, Some(metadata.into()));
        disk::write(&folder.join(files::OPTIMIZER), bytes.expect("the header is plain data"))
    }

    pub fn load(folder: &Path) -> Result<(Model, Self)> {
        let (model, weights) = Model::load(&folder.join(files::MODEL_DIR))?;
        Self::with_optimizer(folder, model, weights)
    }

    fn with_optimizer(folder: &Path, model: Model, weights: Vec<f32>) -> Result<(Model, Self)> {
        let path = folder.join(files::OPTIMIZER);
        let bytes = disk::read(&path)?;
        let damaged = |cause| Error::in_file(&path, format_args!("damaged: {cause}"));
        let foreign = || Error::in_file(&path, "not the optimizer state of the model beside it");

        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
        let adam = header.metadata().as_ref().and_then(|metadata| metadata.get(STEPS_KEY));
        let adam: AdamSteps = disk::from_json(adam.ok_or_else(foreign)?.as_bytes(), &path)?;
        if adam.param_steps.len() != model.layout().params().count() {
            return Err(foreign());
        }
        let tensors = SafeTensors::deserialize(&bytes).map_err(damaged)?;
        let [first, second] = MOMENTS.map(|(_, prefix)| unpack(&tensors, prefix, &model));
        let moments = [first.ok_or_else(foreign)?, second.ok_or_else(foreign)?];
        Ok((model, Self { weights, moments, adam }))
    }
}

/// None unless every parameter has its tensor.
fn unpack(tensors: &SafeTensors, prefix: &str, model: &Model) -> Option<Vec<f32>> {
    let mut flat = vec![0.0_f32; model.layout().size()];
    for (name, param) in model.layout().params() {
        let view = tensors.tensor(&format!("{prefix}.{name}")).ok()?;
        if view.dtype() != Dtype::F32 || view.shape() != [param.rows, param.columns] {
            return None;
        }
        bytemuck::cast_slice_mut(&mut flat[param.range()]).copy_from_slice(view.data());
    }
    Some(flat)
}
