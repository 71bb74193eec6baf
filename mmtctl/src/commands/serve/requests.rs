//! mmt's own requests to `/translate`: a dialogue, a plain text, or a list of those.
//!
//! The comments on the fields are also their descriptions in the OpenAPI document.

use std::collections::{BTreeMap, BTreeSet};

use mmt_dialogue::{Dialogue, Turn};
use mmt_translate_protocol::{Formality, Glossary, HISTORY_TURNS, Translate};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::answers::{Draft, Id};
use super::body::{field_names, parse};
use super::error::{HttpError, bad};
use super::routing::{Route, Wish, choose};
use super::service::{Task, check_alternatives, check_count};

type OwnFields = BTreeMap<String, IgnoredAny>;

/// A text without context. Any other field is refused.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextRequest {
    text: String,
    /// The text's language. It may be left out where only one direction fits.
    source: Option<String>,
    /// The language to translate into. It may be left out where only one direction fits.
    target: Option<String>,
    /// The answer repeats it.
    id: Option<Id>,
    /// A name from `GET /models`. By default, the first model of the direction translates.
    model: Option<String>,
    /// Terms to translate as given, such as `[{"en": "cart", "de": "Warenkorb"}]`.
    #[schemars(with = "Option<Vec<BTreeMap<String, String>>>")]
    glossary: Option<Glossary>,
    /// `formal` or `informal`. By default the model chooses.
    #[schemars(with = "Option<String>", extend("enum" = ["formal", "informal", null]))]
    formality: Option<Formality>,
    /// How many other translations to give at most.
    alternatives: Option<usize>,
    /// Whether to give the earlier turns that the model read.
    show_context: Option<bool>,
}

/// A chat so far, whose last turn is translated. The answer lists any fields of the caller's own.
#[derive(Deserialize, JsonSchema)]
pub struct DialogueRequest {
    turns: Vec<TurnRequest>,
    /// The answer repeats it as `dialogue_id`.
    #[schemars(with = "Option<Id>")]
    id: Option<Value>,
    /// The `jsonl` format has this. It changes no translation.
    #[serde(rename = "is_pair")]
    _is_pair: Option<bool>,
    /// If this names a language, it must be that of the last turn.
    source: Option<Value>,
    /// The language to translate into. By default it is the other party's.
    target: Option<String>,
    /// A name from `GET /models`. By default, the first model of the direction translates.
    model: Option<String>,
    /// Terms to translate as given, such as `[{"en": "cart", "de": "Warenkorb"}]`.
    #[schemars(with = "Option<Vec<BTreeMap<String, String>>>")]
    glossary: Option<Glossary>,
    /// `formal` or `informal`. By default it is the form that the chat's earlier turns used.
    #[schemars(with = "Option<String>", extend("enum" = ["formal", "informal", null]))]
    formality: Option<Formality>,
    /// How many other translations to give at most.
    alternatives: Option<usize>,
    /// Whether to give the earlier turns that the model read.
    show_context: Option<bool>,
    #[serde(flatten)]
    #[schemars(skip)]
    own: OwnFields,
}

/// One message of a chat.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Turn")]
#[serde(expecting = "a turn such as {\"language\": \"en\", \"text\": \"Hi!\"}")]
struct TurnRequest {
    /// The language of `text`.
    language: String,
    text: String,
    /// Who wrote it.
    #[schemars(with = "Option<Id>")]
    speaker: Option<Value>,
    /// What `text` says in the chat's other language, as from an earlier answer.
    translation: Option<String>,
    /// The answer repeats that of the last turn.
    id: Option<Id>,
    #[serde(flatten)]
    #[schemars(skip)]
    own: OwnFields,
}

/// Reads a list of requests. One bad item refuses them all.
pub fn read_batch(json: &[u8], routes: &[Route]) -> Result<Vec<(Task, Draft)>, HttpError> {
    let items: Vec<&RawValue> = parse(json)?;
    check_count(items.len(), "items")?;
    let read = |(index, item): (usize, &RawValue)| {
        read_one(item.get().as_bytes(), routes).map_err(|error| error.in_item(index))
    };
    items.into_iter().enumerate().map(read).collect()
}

pub fn read_one(json: &[u8], routes: &[Route]) -> Result<(Task, Draft), HttpError> {
    let names = field_names(json)?;
    if names.contains_key("turns") {
        parse::<DialogueRequest>(json)?.plan(routes)
    } else if names.contains_key("text") {
        parse::<TextRequest>(json)?.plan(routes)
    } else {
        Err(bad("a request needs `turns` or `text`; LibreTranslate's `q` cannot be in a list"))
    }
}

/// The call that translates a text with no context.
pub fn lone_turn(route: &Route, text: String) -> Translate {
    let turn = Turn { language: route.languages().source.clone(), text, ..Turn::default() };
    Translate::newest(Dialogue::chat(String::new(), vec![turn]))
}

impl TextRequest {
    fn plan(self, routes: &[Route]) -> Result<(Task, Draft), HttpError> {
        let (source, target) = (self.source.as_deref(), self.target.as_deref());
        let wish = Wish { model: self.model.as_deref(), source, target, spoken: &[] };
        let route = choose(routes, wish)?;
        let call = Translate {
            glossary: self.glossary.unwrap_or_default(),
            formality: self.formality,
            alternatives: check_alternatives(self.alternatives.unwrap_or(0))?,
            shows_context: self.show_context.unwrap_or(false),
            ..lone_turn(&route, self.text)
        };
        let draft = Draft { id: self.id, ..Draft::new(&route, &call, target) };
        Ok((Task { route, call }, draft))
    }
}

impl DialogueRequest {
    fn plan(mut self, routes: &[Route]) -> Result<(Task, Draft), HttpError> {
        check_count(self.turns.len(), "turns")?;
        let spoken: Vec<_> = self.turns.iter().map(|turn| turn.language.as_str()).collect();
        let (model, target) = (self.model.as_deref(), self.target.as_deref());
        let source = *spoken.last().ok_or_else(|| bad("the dialogue has no turns"))?;
        let route = choose(routes, Wish { model, source: Some(source), target, spoken: &spoken })?;
        let languages = route.languages();
        let theirs = spoken.iter().rfind(|it| languages.find(it) == Some(&languages.target));
        let spelling = target.or(theirs.copied()).map(String::from);

        let mut ignored: BTreeSet<_> = self.own.into_keys().collect();
        // Exports often have a `source` of their own, such as "email".
        match self.source.as_ref().map(|it| it.as_str().unwrap_or_default()) {
            Some(label) if languages.find(label) == Some(&languages.source) => {}
            Some(label) if languages.find(label).is_some() || mmt_language::is_common(label) => {
                return Err(bad(format!(
                    "`source` is {label:?}, but the last turn is in {source:?}"
                )));
            }
            Some(_) => ignored.extend(["source".to_owned()]),
            None => {}
        }
        let id = self.turns.last_mut().and_then(|turn| turn.id.take());
        let mut turns = Vec::new();
        for (index, turn) in self.turns.into_iter().enumerate() {
            ignored.extend(turn.own.keys().map(|name| format!("turns.{name}")));
            turns.push(turn.into_turn().map_err(|it| bad(format!("turns[{index}]: {it}")))?);
        }
        // A turn of the context may itself be translated, with a context of its own.
        let turns = turns.split_off(turns.len().saturating_sub(2 * HISTORY_TURNS + 1));
        let call = Translate {
            glossary: self.glossary.unwrap_or_default(),
            formality: self.formality,
            alternatives: check_alternatives(self.alternatives.unwrap_or(0))?,
            shows_context: self.show_context.unwrap_or(false),
            ..Translate::newest(Dialogue::chat(String::new(), turns))
        };
        // The `jsonl` format takes any number as an id, but not every one can be repeated exactly.
        let dialogue_id = self.id.and_then(|id| {
            Id::deserialize(id).inspect_err(|_| ignored.extend(["id".to_owned()])).ok()
        });
        let draft =
            Draft { id, dialogue_id, ignored, ..Draft::new(&route, &call, spelling.as_deref()) };
        Ok((Task { route, call }, draft))
    }
}

impl TurnRequest {
    fn into_turn(self) -> Result<Turn, String> {
        let Self { language, text, speaker, translation, own, .. } = self;
        // With a slip in one of these, the model would read a poorer context.
        for (field, is_given) in
            [("translation", translation.is_some()), ("speaker", speaker.is_some())]
        {
            let is_slip = |name: &&String| {
                name.len() <= field.len() + 1
                    && strsim::osa_distance(&name.to_lowercase(), field) <= 1
            };
            if let Some(name) = own.keys().find(is_slip).filter(|_| !is_given) {
                return Err(format!("unknown field `{name}`; did you mean `{field}`?"));
            }
        }
        let speaker = match speaker {
            None => None,
            Some(Value::String(name)) => Some(name),
            Some(Value::Number(number)) => Some(number.to_string()),
            Some(_) => return Err("`speaker` takes text or a number".into()),
        };
        Ok(Turn { speaker, language, text, translation })
    }
}
