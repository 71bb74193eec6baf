//! What `/metrics` shows. No label holds anything that a caller wrote.

use std::time::Duration;

use mmt_spec::Languages;
use mmt_translate_protocol::Translation;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::version::Direction;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PREFIX: &str = "mmt_serve";

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    requests: Counters,
    seconds: Histograms,
    translations: Counters,
    cut_off: Counters,
    confidence: Histograms,
    /// One for each [`Event`].
    events: [Counters; 3],
    pub lost_log_lines: Counter,
}

/// What can happen to a model.
#[derive(Clone, Copy)]
pub enum Event {
    Updated,
    UpdateRefused,
    Failed,
}

/// How a model is at this moment.
pub struct Reading<'a> {
    pub name: &'a str,
    pub is_well: bool,
    pub directions: Vec<Direction>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let all = &mut registry;
        let by_time = || Histogram::new(exponential_buckets(0.002, 2.0, 16));
        let by_tenths = || Histogram::new((1..=10).map(|tenths| f64::from(tenths) / 10.0));
        let seconds = Histograms::new_with_constructor(by_time);
        let confidence = Histograms::new_with_constructor(by_tenths);
        let counters = Counters::default;
        Self {
            requests: add(all, "requests", "The requests that have ended", counters()),
            seconds: add(all, "request_seconds", "The time from head to answer", seconds),
            translations: add(all, "translations", "The turns translated", counters()),
            cut_off: add(all, "cut_off", "The translations that were cut off", counters()),
            confidence: add(all, "confidence", "The confidence of translations", confidence),
            events: [
                add(all, "updates", "The new versions that took over", counters()),
                add(all, "refused_updates", "The new versions that were broken", counters()),
                add(all, "restarts", "The times that a model died or froze", counters()),
            ],
            lost_log_lines: add(all, "lost_log_lines", "Lines not logged", Counter::default()),
            registry,
        }
    }

    /// An alert can see a counter's first rise only if it stood at 0 before.
    pub fn add_model(&self, model: &str) {
        for counters in &self.events {
            counters.get_or_create_owned(&vec![("model", model.into())]);
        }
    }

    pub fn count_event(&self, model: &str, event: Event) {
        self.events[event as usize].get_or_create(&vec![("model", model.into())]).inc();
    }

    pub fn count_request(&self, path: &'static str, status: u16, time: Duration) {
        let mut labels = vec![("path", path.to_owned())];
        self.seconds.get_or_create(&labels).observe(time.as_secs_f64());
        labels.push(("status", status.to_string()));
        self.requests.get_or_create(&labels).inc();
    }

    pub fn count_translation(&self, model: &str, languages: &Languages, it: &Translation) {
        let labels = direction_labels(model, languages);
        self.translations.get_or_create(&labels).inc();
        self.cut_off.get_or_create(&labels).inc_by(it.is_cut_off.into());
        self.confidence.get_or_create(&labels).observe(it.confidence.into());
    }

    pub fn encode<'a>(&self, queued: usize, models: impl Iterator<Item = Reading<'a>>) -> String {
        let mut present = Registry::with_prefix(PREFIX);
        let gauges = Family::<Labels, Gauge>::default;
        let waiting: Gauge = Gauge::default();
        add(&mut present, "queued", "The requests that await a model", waiting).set(queued as i64);
        let up = add(&mut present, "model_up", "1 if the model works", gauges());
        let versions = add(&mut present, "model_version", "1 for what is served", gauges());
        for Reading { name, is_well, directions } in models {
            up.get_or_create(&vec![("model", name.into())]).set(is_well.into());
            for Direction { languages, version } in directions {
                let mut labels = direction_labels(name, &languages);
                labels.push(("version", version));
                versions.get_or_create(&labels).set(1);
            }
        }
        let mut text = String::new();
        (encode_registry(&mut text, &present).and_then(|()| encode(&mut text, &self.registry)))
            .expect("a string takes any text");
        text
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn direction_labels(model: &str, Languages { source, target }: &Languages) -> Labels {
    vec![("model", model.into()), ("source", source.clone()), ("target", target.clone())]
}
