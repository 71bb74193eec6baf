//! The tasks that copy, train and score models.

use std::path::Path;

use indexmap::IndexSet;

use super::draft::{Added, Drafter, Scope};
use crate::{
    Adapt, BleuTokenizer, CopyModelTask, Evaluate, EvaluateTask, HashModelTask, Job, Languages,
    Length, Loss, LossTask, Metric, ModelRef, Objective, Problem, ReverseTask, Role, Schedule,
    Stage, SweepRound, TaskKind, TrainLoss, TrainTask, Validate, ValidateTask,
};

/// The model that an evaluation scores.
#[derive(Clone, Copy)]
pub(super) enum Scored<'a> {
    /// The one that the job starts from.
    Init,
    Stage(&'a Stage),
    /// The one that the job ends with.
    Result,
}

impl<'a> Drafter<'a> {
    /// The task that gives the model which the job names under `key`, and that model's languages.
    /// They are one of `directions`, though for a saved model only a worker can tell which.
    pub fn model(
        &mut self,
        scope: Scope<'a>,
        key: &[&str],
        model: &'a ModelRef,
        directions: Vec<Languages>,
    ) -> Result<(usize, Option<&'a Languages>), Problem> {
        let (owner, stage) = match model {
            ModelRef::Stage(stage) => (scope, stage),
            ModelRef::Job { job, stage } => (scope.blame(key, self.other_job(job))?, stage),
            ModelRef::Saved { model: folder } => {
                let name = format!("model:{}", folder.file_name().unwrap_or_default().display());
                let task =
                    CopyModelTask { folder: folder.clone(), directions, shape: None, adapt: None };
                let parents = vec![self.hash_model(scope, &name, folder)];
                return Ok((self.add(scope, &name, TaskKind::CopyModel(task), parents), None));
            }
        };
        scope.blame(key, owner.job.position(stage))?;
        let languages = &owner.job.languages;
        scope.blame(key, languages.require_one_of(&directions).map_err(Problem::new))?;
        Ok((self.train(owner, stage)?, Some(languages)))
    }

    fn other_job(&self, file: &'a Path) -> Result<Scope<'a>, Problem> {
        let cause = match self.root.other_jobs.get(file) {
            Some(job) if job.sweep.is_empty() => {
                return Ok(Scope { job, file: Some(file), sweep: &[] });
            }
            Some(_) => "has a sweep; name the job.yaml of its result, which holds the winners",
            None => "was not read with the job, as a sweep's values cannot name a new file",
        };
        Err(Problem::new(format!("{} {cause}", file.display())))
    }

    fn hash_model(&mut self, scope: Scope, name: &str, folder: &Path) -> (Role, usize) {
        let kind = TaskKind::HashModel(HashModelTask { folder: folder.into() });
        (Role::ModelFingerprint, self.add(scope, &format!("fingerprint:{name}"), kind, Vec::new()))
    }

    /// The copy of the model that the job starts from, if it has one.
    pub fn init(&mut self, scope: Scope<'a>) -> Result<Option<usize>, Problem> {
        let job = scope.job;
        let Some(folder) = &job.init else { return Ok(None) };
        let copy = self.once(scope, "init".into(), |drafter| {
            let mut parents = vec![drafter.hash_model(scope, "init", folder)];
            if let Some(vocabulary) = &job.vocabulary {
                parents.push((Role::Vocabulary, drafter.learn_vocabulary(scope, vocabulary)?));
            }
            let mut adapt = None;
            if !job.is_from_first_release() {
                let trained = job.active_stages().flat_map(Stage::corpora);
                let (corpora, fingerprints) = drafter.texts(scope, trained)?;
                parents.extend(fingerprints);
                adapt = Some(Adapt {
                    languages: job.languages.clone(),
                    both_directions: job.both_directions,
                    trim: job.trim_vocabulary,
                    corpora,
                });
            }
            let (folder, shape) = (folder.clone(), job.model.clone());
            let task =
                CopyModelTask { folder, directions: vec![job.languages.clone()], shape, adapt };
            Ok((TaskKind::CopyModel(task), parents))
        });
        copy.map(Some)
    }

    /// `name` is that of an active stage.
    pub fn train(&mut self, scope: Scope<'a>, name: &str) -> Added {
        self.once(scope, name.into(), |drafter| {
            let (job, position) = (scope.job, scope.job.position(name)?);
            let (stage, optimizer) = job.optimizers().nth(position).expect("the stage is active");
            let before = job.active_stages().take(position).last();
            let start = match before {
                Some(before) => Some(drafter.train(scope, &before.name)?),
                None => drafter.init(scope)?,
            };
            let mut parents = vec![(Role::Vocabulary, drafter.vocabulary(scope)?)];
            let losses = train_losses(stage, job);
            let corpora: IndexSet<_> = losses.iter().flat_map(|loss| &loss.data).collect();
            parents.extend(drafter.training_corpora(scope, corpora)?);
            let validate = (stage.validate.clone())
                .map(|it| Validate { data: job.in_each_direction(&it.data), ..it });
            parents.extend(drafter.held_out(scope, validate.iter().flat_map(|it| &it.data))?);
            parents.extend(start.map(|place| (Role::Model, place)));

            let length = stage.steps.map(Length::Steps).or(stage.epochs.map(Length::Epochs));
            // Adam's moments belong to the weights that the stage before was training.
            let trains_other_weights = stage.lora.is_some()
                || before.is_some_and(|it| it.lora.is_some() || it.freeze != stage.freeze);
            let task = TrainTask {
                stage: stage.name.clone(),
                seed: stage.seed.unwrap_or(job.seed),
                languages: job.languages.clone(),
                both_directions: job.both_directions,
                model: job.model.clone(),
                context: stage.context,
                length: length.expect("a checked stage has a length"),
                shards: stage.batch.shards,
                sum: stage.batch.sum,
                losses,
                label_smoothing: stage.label_smoothing,
                dropout: stage.dropout,
                freeze: stage.freeze.clone(),
                lora: stage.lora,
                restart_optimizer: position == 0
                    || trains_other_weights
                    || stage.optimizer.is_some()
                    || optimizer.schedule == Schedule::Linear,
                optimizer,
                validate,
                bleu_tokenizer: (stage.validate.as_ref())
                    .and_then(|validate| chosen_tokenizer(job, name, validate.metric)),
            };
            Ok((TaskKind::Train(Box::new(task)), parents))
        })
    }

    pub fn evaluate(
        &mut self,
        scope: Scope<'a>,
        scored: Scored,
        settings: &'a Evaluate,
        model: usize,
    ) -> Added {
        let (name, mut key) = match scored {
            Scored::Init => ("evaluate:init".into(), Vec::new()),
            Scored::Stage(Stage { name, .. }) => (format!("evaluate:{name}"), vec!["stages", name]),
            Scored::Result => ("evaluate".into(), Vec::new()),
        };
        let languages = scope.job.languages.clone();
        let mut parents = vec![(Role::Model, model)];
        let data = scope.job.in_each_direction(&settings.data);
        parents.extend(self.held_out(scope, &data)?);
        if let Some(reverse) = &settings.reverse_model {
            key.extend(["evaluate", "reverse_model"]);
            let (reverse, _) = self.model(scope, &key, reverse, vec![languages.reversed()])?;
            for corpus in &settings.data {
                let place = self.reverse(scope, corpus, settings, reverse)?;
                parents.push((Role::Context(corpus.clone()), place));
            }
        }
        match scored {
            Scored::Init => {}
            Scored::Stage(stage) => parents.extend(self.leaks_up_to(scope, Some(stage))?),
            Scored::Result => parents.extend(self.leaks_up_to(scope, None)?),
        }
        let settings = Evaluate { data, reverse_model: None, before: false, ..settings.clone() };
        let kind = TaskKind::Evaluate(EvaluateTask { languages, settings });
        Ok(self.add(scope, &name, kind, parents))
    }

    fn reverse(&mut self, scope: Scope<'a>, corpus: &str, how: &Evaluate, model: usize) -> Added {
        let Evaluate { beam, length_penalty, .. } = *how;
        let kind = TaskKind::Reverse(ReverseTask { corpus: corpus.into(), beam, length_penalty });
        let parents = [vec![(Role::Model, model)], self.held_out(scope, [corpus])?].concat();
        Ok(self.add(scope, &format!("context:{corpus}"), kind, parents))
    }

    pub fn validate(&mut self, scope: Scope<'a>, round: &SweepRound, model: usize) -> Added {
        let mut parents = vec![(Role::Model, model)];
        let mut settings = round.validate.clone();
        settings.data = scope.job.in_each_direction(&settings.data);
        parents.extend(self.held_out(scope, &settings.data)?);
        let bleu_tokenizer = chosen_tokenizer(scope.job, &round.stage, settings.metric);
        let kind = TaskKind::Validate(ValidateTask { settings, bleu_tokenizer });
        Ok(self.add(scope, &format!("validate:{}", round.stage), kind, parents))
    }
}

/// The tokeniser with which `stage` validates by `metric`. The stage's own `evaluate` has the first
/// say, then the job's, and then the target language.
///
/// It is `None`, and so stays out of the task's key, wherever mmt 0.1 validated with the same one.
/// Stages that 0.1 trained are therefore reused exactly where it scored them rightly.
fn chosen_tokenizer(job: &Job, stage: &str, metric: Metric) -> Option<BleuTokenizer> {
    let target = &job.languages.target;
    let usual = BleuTokenizer::of(target);
    let own = job.stages.iter().filter(|it| it.name == stage).flat_map(|it| &it.evaluate);
    let mut written = own.chain(&job.evaluate).filter_map(|evaluate| evaluate.bleu_tokenizer);
    let chosen = written.find(|&tokenizer| tokenizer != usual).unwrap_or(usual);
    let in_first_release = match target.split(['-', '_']).next() {
        Some("zh") => BleuTokenizer::Zh,
        _ => BleuTokenizer::Mteval13a,
    };
    (metric == Metric::Bleu && [chosen, usual] != [in_first_release; 2]).then_some(chosen)
}

/// With both directions, each `translate` loss has a twin on the reversed corpora.
fn train_losses(stage: &Stage, job: &Job) -> Vec<TrainLoss> {
    let own = stage.active_losses().map(|(name, loss)| train_loss(name, loss, stage));
    let own: Vec<_> = own.collect();
    let is_reversed = |loss: &&TrainLoss| {
        job.both_directions && matches!(loss.objective, Objective::Translate { .. })
    };
    let reversed = own.iter().filter(is_reversed).map(|loss| TrainLoss {
        name: job.languages.reversed_name(&loss.name),
        data: loss.data.iter().map(|name| job.languages.reversed_name(name)).collect(),
        ..loss.clone()
    });
    own.iter().cloned().chain(reversed).collect()
}

fn train_loss(name: &str, loss: &Loss, stage: &Stage) -> TrainLoss {
    let (sides, head) = (loss.sides.unwrap_or_default(), loss.head.unwrap_or_default());
    TrainLoss {
        name: name.into(),
        objective: match loss.task {
            LossTask::Translate => Objective::Translate { turns: loss.turns.unwrap_or_default() },
            LossTask::Utterance => Objective::Utterance { sides, head },
            LossTask::Speaker => Objective::Speaker { sides, head },
        },
        data: loss.data.clone(),
        weight: loss.weight,
        ramp: loss.ramp,
        tokens: loss.tokens.unwrap_or(stage.batch.tokens),
    }
}
