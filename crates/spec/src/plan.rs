//! From a job to its tasks.

use indexmap::{IndexMap, IndexSet};

use crate::{
    CorpusTask, Evaluate, EvaluateTask, FingerprintTask, Job, Length, Loss, LossTask, Objective,
    Optimizer, Parent, Problem, Role, Schedule, Source, Stage, Task, TaskKind, TrainLoss,
    TrainTask, VocabularyTask, check,
};

/// A checked job and its tasks, parents before children.
#[derive(Clone, Debug)]
pub struct Plan {
    job: Job,
    tasks: Vec<Task>,
    stages: Vec<PlannedStage>,
    evaluation: Option<usize>,
}

/// A stage that runs, and the places of its tasks in [`Plan::tasks`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedStage {
    pub name: String,
    pub train: usize,
    /// The stage's own `evaluate`.
    pub evaluation: Option<usize>,
}

impl Plan {
    pub fn new(mut job: Job) -> Result<Self, Problem> {
        check::job(&job)?;
        job.fill_defaults();
        let mut builder = Builder { job: &job, tasks: IndexMap::new() };

        // All data comes first, so that a bad file fails the job before any training.
        let vocabulary_data = job.vocabulary_data();
        let corpora = job.corpora_in_use();
        for name in vocabulary_data.iter().chain(&corpora) {
            builder.fingerprint(name);
        }
        builder.vocabulary(&vocabulary_data);
        for name in corpora {
            builder.corpus(name);
        }

        let mut stages: Vec<PlannedStage> = Vec::new();
        let mut optimizer = &job.optimizer;
        for stage in job.active_stages() {
            optimizer = stage.optimizer.as_ref().unwrap_or(optimizer);
            let train = builder.train(stage, optimizer, stages.last().map(|before| before.train));
            let evaluation = (stage.evaluate.as_ref()).map(|settings| {
                builder.evaluate(format!("evaluate:{}", stage.name), settings, train)
            });
            stages.push(PlannedStage { name: stage.name.clone(), train, evaluation });
        }
        let evaluation = (job.evaluate.as_ref().zip(stages.last()))
            .map(|(settings, last)| builder.evaluate("evaluate".into(), settings, last.train));

        let tasks = builder.tasks.into_values().collect();
        Ok(Self { job, tasks, stages, evaluation })
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// The sources that the tasks read. A corpus that nothing uses is left alone.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.tasks.iter().flat_map(|task| match &task.kind {
            TaskKind::Fingerprint(fingerprint) => &fingerprint.sources[..],
            _ => &[],
        })
    }

    /// Never empty. The last one's model is the job's result.
    pub fn stages(&self) -> &[PlannedStage] {
        &self.stages
    }

    /// The place in [`Plan::tasks`] of the job's own `evaluate`.
    pub fn evaluation(&self) -> Option<usize> {
        self.evaluation
    }
}

impl Job {
    /// The corpora that the vocabulary learns from.
    pub(crate) fn vocabulary_data(&self) -> IndexSet<&String> {
        if !self.vocabulary.data.is_empty() {
            return self.vocabulary.data.iter().collect();
        }
        let losses = self.active_stages().take(1).flat_map(Stage::active_losses);
        losses.flat_map(|(_, loss)| &loss.data).collect()
    }

    fn corpora_in_use(&self) -> IndexSet<&String> {
        let of_stages = self.active_stages().filter_map(|stage| stage.evaluate.as_ref());
        let scored = of_stages.chain(&self.evaluate).flat_map(|evaluate| &evaluate.data);
        self.active_stages().flat_map(stage_corpora).chain(scored).collect()
    }
}

fn stage_corpora(stage: &Stage) -> IndexSet<&String> {
    let trained = stage.active_losses().flat_map(|(_, loss)| &loss.data);
    trained.chain(stage.validate.iter().flat_map(|validate| &validate.data)).collect()
}

struct Builder<'a> {
    job: &'a Job,
    tasks: IndexMap<String, Task>,
}

impl Builder<'_> {
    fn add(&mut self, name: String, kind: TaskKind, parents: Vec<Parent>) -> usize {
        self.tasks.insert_full(name.clone(), Task { name, kind, parents }).0
    }

    /// A data task is named after the role that it plays.
    fn parent(&self, role: Role) -> Parent {
        let task = self.tasks.get_index_of(&role.to_string()).expect("data tasks come first");
        Parent { role, task }
    }

    fn fingerprint(&mut self, name: &str) {
        let kind = TaskKind::Fingerprint(FingerprintTask { sources: self.job.data[name].clone() });
        self.add(Role::Fingerprint(name.into()).into(), kind, Vec::new());
    }

    fn vocabulary(&mut self, names: &IndexSet<&String>) {
        let kind = TaskKind::Vocabulary(VocabularyTask {
            languages: self.job.languages.clone(),
            size: self.job.vocabulary.size,
            corpora: names
                .iter()
                .map(|&name| (name.clone(), self.job.data[name].clone()))
                .collect(),
        });
        let parents = names.iter().map(|&name| self.parent(Role::Fingerprint(name.clone())));
        self.add(Role::Vocabulary.into(), kind, parents.collect());
    }

    fn corpus(&mut self, name: &str) {
        let kind = TaskKind::Corpus(CorpusTask {
            name: name.into(),
            languages: self.job.languages.clone(),
            sources: self.job.data[name].clone(),
        });
        let parents =
            [Role::Fingerprint(name.into()), Role::Vocabulary].map(|role| self.parent(role));
        self.add(Role::Corpus(name.into()).into(), kind, parents.into());
    }

    fn train(&mut self, stage: &Stage, optimizer: &Optimizer, before: Option<usize>) -> usize {
        let length = stage.steps.map(Length::Steps).or(stage.epochs.map(Length::Epochs));
        let losses = stage.active_losses().map(|(name, loss)| train_loss(name, loss, stage));
        let kind = TaskKind::Train(Box::new(TrainTask {
            stage: stage.name.clone(),
            seed: stage.seed.unwrap_or(self.job.seed),
            languages: self.job.languages.clone(),
            model: self.job.model.clone(),
            context: stage.context,
            length: length.expect("a checked stage has a length"),
            shards: stage.batch.shards,
            losses: losses.collect(),
            label_smoothing: stage.label_smoothing,
            optimizer: optimizer.clone(),
            restart_optimizer: before.is_none()
                || stage.optimizer.is_some()
                || optimizer.schedule == Schedule::Linear,
            validate: stage.validate.clone(),
        }));
        let mut parents = vec![self.parent(Role::Vocabulary)];
        parents.extend(self.corpus_parents(stage_corpora(stage)));
        parents.extend(before.map(|task| Parent { role: Role::Model, task }));
        self.add(stage.name.clone(), kind, parents)
    }

    fn evaluate(&mut self, name: String, settings: &Evaluate, model: usize) -> usize {
        let kind = TaskKind::Evaluate(EvaluateTask {
            languages: self.job.languages.clone(),
            settings: settings.clone(),
        });
        let mut parents = vec![Parent { role: Role::Model, task: model }];
        parents.extend(self.corpus_parents(&settings.data));
        self.add(name, kind, parents)
    }

    fn corpus_parents<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Vec<Parent> {
        names.into_iter().map(|name| self.parent(Role::Corpus(name.clone()))).collect()
    }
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
