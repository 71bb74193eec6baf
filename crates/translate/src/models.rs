//! The models of one translator, each on an engine that serves both its directions.

use std::cell::RefCell;
use std::rc::Rc;

use mmt_corpus::Reading;
use mmt_model::{Config, Ensemble, Member, Model, StepSize, Translation};
use mmt_ops::{Engine, Layout, Part};
use mmt_spec::{Context, Languages};

use crate::error::Result;

#[derive(Clone)]
pub(crate) struct Models {
    /// There is at least one.
    loaded: Vec<Loaded>,
    /// Clones share their engines, so each needs its own slot of the engines' memory.
    pub slot: usize,
    pub step: StepSize,
}

#[derive(Clone)]
struct Loaded {
    /// The model in the direction that the translator faces.
    model: Model,
    /// A two-way model has the same weights for the opposite direction.
    opposite: Option<Model>,
    engine: Rc<RefCell<Box<dyn Engine>>>,
}

impl Models {
    pub fn new(
        model: Model,
        weights: &[f32],
        open: impl FnOnce(&Layout) -> mmt_ops::Result<Box<dyn Engine>>,
    ) -> Result<Self> {
        let mut models = Self { loaded: Vec::new(), slot: 0, step: StepSize::LARGE };
        models.add(model, weights, open)?;
        Ok(models)
    }

    /// Any model but the first must come from [`Models::fitted`].
    pub fn add(
        &mut self,
        model: Model,
        weights: &[f32],
        open: impl FnOnce(&Layout) -> mmt_ops::Result<Box<dyn Engine>>,
    ) -> Result<()> {
        let mut engine = open(model.layout())?;
        engine.load(Part::Weights, weights)?;
        let opposite = model.config().directions().get(1).and_then(|it| model.towards(it));
        self.loaded.push(Loaded { model, opposite, engine: Rc::new(engine.into()) });
        Ok(())
    }

    /// Gives `model` in the direction of these, or says why it cannot search together with them.
    pub fn fitted(&self, model: &Model) -> Result<Model, String> {
        let (own, other) = (self.config(), model.config());
        let Some(model) = model.towards(&own.languages) else {
            let (own, other) = (&own.languages, &other.languages);
            return Err(format!("it translates {other}, and the ensemble {own}"));
        };
        if other.vocabulary_sha256 != own.vocabulary_sha256
            || other.output_size() != own.output_size()
        {
            return Err("its vocabulary is not the first model's, and an ensemble needs one \
                        vocabulary; train its models from the same start and the same data"
                .into());
        }
        let readings = self.context().map(Reading::of).zip(other.context.map(Reading::of));
        if readings.is_some_and(|(own, other)| own != other) {
            return Err("it reads earlier turns in another language than the models before it; a \
                        `dia` or a `concat` model can be in an ensemble only with its own kind and \
                        with sentence models"
                .into());
        }
        Ok(model)
    }

    /// The first model's.
    pub fn config(&self) -> &Config {
        self.loaded[0].model.config()
    }

    /// That of the model which reads the most turns. Each of the others takes what it needs.
    pub fn context(&self) -> Option<Context> {
        let contexts = self.loaded.iter().filter_map(|loaded| loaded.model.config().context);
        contexts.max_by_key(|context| context.turns)
    }

    /// Whether a model can be told the formality of the direction that it faces.
    pub fn heeds_formality(&self) -> bool {
        self.loaded.iter().any(|loaded| loaded.model.config().prompt.formality.is_some())
    }

    pub fn is_two_way(&self) -> bool {
        self.loaded.iter().all(|loaded| loaded.opposite.is_some())
    }

    pub fn face(&mut self, languages: &Languages) -> Result<(), String> {
        let own = &self.config().languages;
        if !(self.is_two_way() && own.reversed().is_same_direction(languages)) {
            return own.require_one_of(std::slice::from_ref(languages));
        }
        for Loaded { model, opposite, .. } in &mut self.loaded {
            std::mem::swap(model, opposite.as_mut().expect("every model is two-way"));
        }
        Ok(())
    }

    pub fn ensemble(&self) -> Ensemble<'_> {
        let members =
            self.loaded.iter().map(|it| Member::sharing(&it.model, &it.engine, self.slot));
        Ensemble { members: members.collect(), step: self.step }
    }

    /// The mean of the models' log-probabilities of each target.
    pub fn log_probabilities(&self, samples: &[Translation]) -> Result<Vec<f64>> {
        let mut means = vec![0.0; samples.len()];
        for Loaded { model, engine, .. } in &self.loaded {
            let values = model.log_probabilities(engine.borrow_mut().as_mut(), samples)?;
            for (mean, value) in means.iter_mut().zip(values) {
                *mean += f64::from(value) / self.loaded.len() as f64;
            }
        }
        Ok(means)
    }
}
