//! Has the models translate what a request asks for, whichever form it came in.

use std::sync::Arc;

use axum::http::StatusCode;
use mmt_translate_protocol::{MAX_ALTERNATIVES, Refusal, Translate, Translation};
use tokio::sync::Semaphore;

use super::access::Served;
use super::error::{HttpError, bad, too_large};
use super::metrics::Metrics;
use super::model::Model;
use super::routing::{Route, distinct};

/// The most turns in a dialogue, and the most items in a batch.
pub const MAX_ITEMS: usize = 1000;

pub struct Service {
    pub models: Vec<Arc<Model>>,
    pub metrics: Arc<Metrics>,
    /// It has a permit for each request that may await a model.
    queue: Semaphore,
    capacity: usize,
}

/// One turn to translate.
pub struct Task {
    pub route: Route,
    pub call: Translate,
}

impl Service {
    pub fn new(models: Vec<Arc<Model>>, metrics: Arc<Metrics>, capacity: usize) -> Self {
        Self { models, metrics, queue: Semaphore::new(capacity), capacity }
    }

    pub fn queued(&self) -> usize {
        self.capacity - self.queue.available_permits()
    }

    /// Every direction of every model, in the order of the command line.
    pub fn routes(&self) -> Vec<Route> {
        let mut routes = Vec::new();
        for model in &self.models {
            let version = model.version();
            routes.extend((0..version.directions.len()).map(|direction| Route {
                model: model.name.clone(),
                version: version.clone(),
                direction,
            }));
        }
        routes
    }

    /// Gives a translation for each task, or else none. Dropping the future cancels the work.
    pub async fn translate(
        &self,
        tasks: Vec<Task>,
    ) -> Result<(Vec<Translation>, Served), HttpError> {
        let unavailable = |why: String| HttpError::new(StatusCode::SERVICE_UNAVAILABLE, why);
        let _place =
            self.queue.try_acquire().map_err(|_| unavailable("the queue is full".into()))?;
        let (routes, calls): (Vec<_>, Vec<_>) =
            tasks.into_iter().map(|task| (task.route, task.call)).unzip();
        if let Some(route) = routes.iter().find(|route| route.version.session.has_ended()) {
            return Err(unavailable(format!("the model {} is restarting", route.model)));
        }

        // Each worker gets its share at once, and so sees how large the request is.
        let mut shares = Vec::<(&Route, Vec<Translate>)>::new();
        let mut share_of_task = Vec::new();
        for (route, call) in routes.iter().zip(calls) {
            let share = shares.iter().position(|(first, _)| first.model == route.model);
            share_of_task.push(share.unwrap_or(shares.len()));
            match share {
                Some(share) => shares[share].1.push(call),
                None => shares.push((route, vec![call])),
            }
        }
        for (route, _) in &shares {
            route.version.session.responsive().await;
        }
        let mut pending: Vec<_> =
            shares.into_iter().map(|(route, calls)| route.version.session.send(calls)).collect();

        let mut translations = Vec::new();
        for (index, route) in routes.iter().enumerate() {
            let failed = || {
                let problem = format!("the model {} failed, and is restarting", route.model);
                HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, problem)
            };
            let translation = match pending[share_of_task[index]].next().await {
                Some(Ok(mut translations)) => translations.pop().ok_or_else(failed)?,
                Some(Err(Refusal::BadInput(problem))) if routes.len() > 1 => {
                    return Err(bad(problem).in_item(index));
                }
                Some(Err(Refusal::BadInput(problem))) => return Err(bad(problem)),
                _ => return Err(failed()),
            };
            self.metrics.count_translation(&route.model, route.languages(), &translation);
            translations.push(translation);
        }
        let models =
            distinct(routes.iter().map(|it| format!("{}@{}", it.model, it.version_name())));
        Ok((translations, Served { translations: routes.len(), models }))
    }
}

/// Refuses more than [`MAX_ITEMS`] of what `noun` names.
pub fn check_count(count: usize, noun: &str) -> Result<(), HttpError> {
    match count {
        0..=MAX_ITEMS => Ok(()),
        _ => Err(too_large(format!("{count} {noun}; the most is {MAX_ITEMS}"))),
    }
}

pub fn check_alternatives(count: usize) -> Result<usize, HttpError> {
    match count {
        0..=MAX_ALTERNATIVES => Ok(count),
        _ => Err(bad(format!("alternatives: the most is {MAX_ALTERNATIVES}"))),
    }
}
