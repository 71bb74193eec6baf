//! LibreTranslate's `/translate`, `/languages` and `/detect`, so that its clients work unchanged.
//!
//! The comments on the fields are also their descriptions in the OpenAPI document.

use std::slice;

use mmt_language::detection::{self, Guess};
use mmt_translate_protocol::{Translate, Translation};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::body::parse;
use super::error::{HttpError, bad};
use super::requests::lone_turn;
use super::routing::{Route, Wish, choose, distinct};
use super::service::{Task, check_alternatives, check_count};

const AUTO: &str = "auto";

/// One value, or a list of them for a batch.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a text or a list of texts")]
#[schemars(inline)]
enum Each<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> Each<T> {
    fn new(is_batch: bool, values: impl IntoIterator<Item = T>) -> Self {
        let mut values = Vec::from_iter(values);
        match values.pop_if(|_| !is_batch) {
            Some(value) => Self::One(value),
            None => Self::Many(values),
        }
    }

    fn as_slice(&self) -> &[T] {
        match self {
            Self::One(value) => slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

/// LibreTranslate's request. Any other field is refused.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LibreRequest {
    /// A text, or in JSON also a list of texts.
    q: Each<String>,
    /// A language, or `auto`.
    source: String,
    target: String,
    /// `text` or `html`. Markup is kept with both.
    format: Option<String>,
    /// How many other translations to give at most.
    #[schemars(with = "Option<usize>")]
    alternatives: Option<Count>,
    /// The server's token, in place of the `Authorization` header.
    #[serde(rename = "api_key")]
    _api_key: Option<String>,
    /// LibreTranslate's own page sends this to prove its origin. It opens nothing here.
    #[serde(rename = "secret")]
    _secret: Option<String>,
    /// A name from `GET /models`. LibreTranslate has no such field.
    model: Option<String>,
}

/// A form has only strings.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number")]
enum Count {
    Number(usize),
    Text(String),
}

/// LibreTranslate's answer. For a list of texts, its first three fields are lists.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LibreAnswer {
    translated_text: Each<String>,
    /// Present if `source` was `auto`.
    #[serde(skip_serializing_if = "Option::is_none")]
    detected_language: Option<Each<Detection>>,
    /// Present if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    alternatives: Option<Each<Vec<String>>>,
    /// From 0 to 1, for each text. LibreTranslate has neither this nor the next fields.
    confidence: Each<f32>,
    /// For each text, if the search had to cut off any of the translations.
    #[serde(rename = "cut_off", skip_serializing_if = "Option::is_none")]
    cut_off: Option<Each<bool>>,
    /// Absent if the text was already in the target language, and came back as it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    /// The start of the SHA-256 of that model's weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Detection {
    /// From 0 to 100.
    confidence: f64,
    language: String,
}

impl From<Guess<'_>> for Detection {
    fn from(guess: Guess) -> Self {
        Self { confidence: (100.0 * guess.confidence).round(), language: guess.language.into() }
    }
}

/// What is known of an answer before the model has translated.
pub struct LibreDraft {
    texts: Each<String>,
    detection: Option<Detection>,
    has_alternatives: bool,
    /// There is none for a text that is already in the target language.
    route: Option<Route>,
}

/// The token that a request of LibreTranslate's shows.
pub fn api_key(json: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Keyed {
        #[serde(rename = "q")]
        _q: IgnoredAny,
        api_key: String,
    }

    serde_json::from_slice(json).ok().map(|keyed: Keyed| keyed.api_key)
}

pub fn read(json: &[u8], routes: &[Route]) -> Result<(Vec<Task>, LibreDraft), HttpError> {
    let LibreRequest { q: texts, source, target, format, alternatives, model, .. } = parse(json)?;
    check_count(texts.as_slice().len(), "texts")?;
    let alternatives = check_alternatives(match alternatives {
        None => 0,
        Some(Count::Number(count)) => count,
        Some(Count::Text(text)) => text.parse().map_err(|_| bad("alternatives: not a number"))?,
    })?;
    let wish = Wish { model: model.as_deref(), target: Some(&target), ..Wish::default() };
    let detection = (source == AUTO).then(|| detect_source(texts.as_slice(), routes, wish));
    let detection = detection.transpose()?;
    let source = detection.as_ref().map_or(&source, |it| &it.language);
    let is_served = |it: &Route| {
        wish.model.is_none_or(|name| name == it.model) && it.languages().find(&target).is_some()
    };
    let route = if source.eq_ignore_ascii_case(&target) && routes.iter().any(is_served) {
        None
    } else {
        Some(choose(routes, Wish { source: Some(source), ..wish })?)
    };
    match format.as_deref().unwrap_or_default() {
        "html" if route.as_ref().is_some_and(|it| !it.version.protects) => {
            return Err(bad("this server runs with --no-protect, and would damage HTML"));
        }
        "" | "text" | "html" => {}
        other => return Err(bad(format!("format: {other:?} is neither \"text\" nor \"html\""))),
    }
    let task = |text: &String| {
        let route = route.clone()?;
        Some(Task { call: Translate { alternatives, ..lone_turn(&route, text.clone()) }, route })
    };
    let tasks = texts.as_slice().iter().filter_map(task).collect();
    Ok((tasks, LibreDraft { texts, detection, has_alternatives: alternatives > 0, route }))
}

fn detect_source(texts: &[String], routes: &[Route], wish: Wish) -> Result<Detection, HttpError> {
    let fits = |source: &&str| choose(routes, Wish { source: Some(source), ..wish }).is_ok();
    let mut sources = distinct(routes.iter().map(|it| it.languages().source.as_str()));
    sources.retain(fits);
    let Some(target) = wish.target.filter(|_| !sources.is_empty()) else {
        return Err(choose(routes, wish).err().unwrap_or_else(|| bad("give `source`")));
    };
    Ok(detection::source(&detection::sample(texts), &sources, target).into())
}

impl LibreDraft {
    pub fn complete(self, mut found: Vec<Translation>) -> LibreAnswer {
        let (is_batch, texts) = (matches!(self.texts, Each::Many(_)), self.texts.as_slice());
        if self.route.is_none() {
            let same = |text: &String| Translation {
                text: text.clone(),
                confidence: 1.0,
                ..Translation::default()
            };
            found = texts.iter().map(same).collect();
        }
        let others = |it: &Translation| it.alternatives.iter().map(|it| it.text.clone()).collect();
        let cut_off = found.iter().map(|it| it.is_cut_off);
        LibreAnswer {
            translated_text: Each::new(is_batch, found.iter().map(|it| it.text.clone())),
            detected_language: self.detection.map(|it| Each::new(is_batch, vec![it; texts.len()])),
            alternatives: (self.has_alternatives)
                .then(|| Each::new(is_batch, found.iter().map(others))),
            confidence: Each::new(is_batch, found.iter().map(|it| it.confidence)),
            cut_off: cut_off.clone().any(|it| it).then(|| Each::new(is_batch, cut_off)),
            model: self.route.as_ref().map(|it| it.model.clone()),
            version: self.route.as_ref().map(|it| it.version_name().into()),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Language {
    code: String,
    /// In English.
    name: String,
    /// The languages into which it can be translated.
    targets: Vec<String>,
}

pub fn languages(routes: &[Route]) -> Vec<Language> {
    let language = |code: &str| {
        let from_it = routes.iter().map(Route::languages).filter(|it| it.source == code);
        Language {
            code: code.into(),
            name: mmt_language::english_name(code).unwrap_or(code).into(),
            targets: distinct(from_it.map(|it| it.target.clone())),
        }
    };
    codes(routes).into_iter().map(language).collect()
}

fn codes(routes: &[Route]) -> Vec<&str> {
    distinct(routes.iter().map(Route::languages).flat_map(|it| [&*it.source, &*it.target]))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DetectRequest {
    q: Each<String>,
    /// The server's token, in place of the `Authorization` header.
    #[serde(rename = "api_key")]
    _api_key: Option<String>,
}

pub fn detect(json: &[u8], routes: &[Route]) -> Result<[Detection; 1], HttpError> {
    let sample = detection::sample(parse::<DetectRequest>(json)?.q.as_slice());
    Ok([detection::language(&sample, &codes(routes)).into()])
}
