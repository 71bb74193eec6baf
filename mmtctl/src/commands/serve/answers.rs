//! The answers to mmt's own requests.
//!
//! The comments on the fields are also their descriptions in the OpenAPI document.

use std::collections::BTreeSet;

use mmt_spec::Languages;
use mmt_translate_protocol::{Translate, Translation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model::Model;
use super::routing::{Route, distinct};
use super::service::Service;

/// A text, or a whole number of up to 64 bits.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an id is a text, or a whole number of up to 64 bits")]
pub enum Id {
    Text(String),
    Unsigned(u64),
    Signed(i64),
}

/// The translation of a text, or of a dialogue's last turn.
#[derive(Serialize, JsonSchema)]
pub struct Answer {
    translation: String,
    /// The translation's language, spelt as in the request if that names it.
    language: String,
    /// Whether a turn of the other party was left out of the context for want of a translation.
    missing_context: bool,
    /// From 0 to 1: the geometric mean of the probabilities of the translation's tokens.
    confidence: f32,
    /// The name of the model that translated.
    model: String,
    /// The start of the SHA-256 of that model's weights.
    version: String,
    /// Present only if the model did not end the translation, so that the search cut it off.
    #[serde(skip_serializing_if = "Option::is_none")]
    cut_off: Option<bool>,
    /// The id of the text or turn, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Id>,
    /// The id of the dialogue, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    dialogue_id: Option<Id>,
    /// On request, other translations, the best first.
    #[serde(skip_serializing_if = "Option::is_none")]
    alternatives: Option<Vec<Alternative>>,
    /// On request, the earlier turns as the model read them, the oldest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Vec<String>>,
    /// The fields of the dialogue and its turns that the server does not know, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    ignored_fields: Option<BTreeSet<String>>,
}

#[derive(Serialize, JsonSchema)]
struct Alternative {
    text: String,
    confidence: f32,
}

/// What is known of an answer before the model has translated.
pub struct Draft {
    pub language: String,
    pub model: String,
    pub version: String,
    pub has_alternatives: bool,
    pub has_context: bool,
    pub id: Option<Id>,
    pub dialogue_id: Option<Id>,
    pub ignored: BTreeSet<String>,
}

impl Draft {
    /// `spelling` is the caller's own for the target language.
    pub fn new(route: &Route, call: &Translate, spelling: Option<&str>) -> Self {
        Self {
            language: spelling.unwrap_or(&route.languages().target).into(),
            model: route.model.clone(),
            version: route.version_name().into(),
            has_alternatives: call.alternatives > 0,
            has_context: call.shows_context,
            id: None,
            dialogue_id: None,
            ignored: BTreeSet::new(),
        }
    }

    pub fn complete(self, found: Translation) -> Answer {
        let alternatives = (found.alternatives.into_iter())
            .map(|it| Alternative { text: it.text, confidence: it.confidence });
        Answer {
            translation: found.text,
            language: self.language,
            missing_context: found.missing_context,
            confidence: found.confidence,
            model: self.model,
            version: self.version,
            cut_off: found.is_cut_off.then_some(true),
            id: self.id,
            dialogue_id: self.dialogue_id,
            alternatives: self.has_alternatives.then(|| alternatives.collect()),
            context: self.has_context.then_some(found.context),
            ignored_fields: Some(self.ignored).filter(|fields| !fields.is_empty()),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ModelList {
    models: Vec<ListedModel>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Model")]
struct ListedModel {
    /// What a request gives as its `model`.
    name: String,
    directions: Vec<ListedDirection>,
    /// False while the model does not answer, or is restarting.
    healthy: bool,
    /// When its process last became ready, as in RFC 3339.
    loaded_at: String,
    /// Present if the files on the disk hold a newer version that is broken, and says why.
    #[serde(skip_serializing_if = "Option::is_none")]
    update_error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Direction")]
struct ListedDirection {
    source: String,
    target: String,
    /// The start of the SHA-256 of the weights that translate this direction.
    version: String,
}

impl ModelList {
    pub fn of(service: &Service) -> Self {
        Self { models: service.models.iter().map(|model| ListedModel::of(model)).collect() }
    }
}

impl ListedModel {
    fn of(model: &Model) -> Self {
        let version = model.version();
        let directions = version.directions.iter().cloned().map(|it| ListedDirection {
            source: it.languages.source,
            target: it.languages.target,
            version: it.version,
        });
        Self {
            name: model.name.clone(),
            directions: directions.collect(),
            healthy: version.session.is_well(),
            loaded_at: humantime::format_rfc3339_seconds(version.loaded_at).to_string(),
            update_error: model.problem(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Health {
    directions: Vec<Languages>,
    /// How many requests await a model.
    queued: usize,
    /// Present only if a model does not work, and names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Health {
    pub fn of(service: &Service) -> Self {
        let failing = service.models.iter().filter(|model| !model.is_well());
        let failing: Vec<_> = failing.map(|model| model.name.as_str()).collect();
        Self {
            directions: distinct(service.routes().iter().map(|route| route.languages().clone())),
            queued: service.queued(),
            error: (!failing.is_empty()).then(|| format!("not working: {}", failing.join(", "))),
        }
    }
}
