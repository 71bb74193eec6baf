//! The OpenAPI document. Its schemas come from the types that read requests and write answers.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::answers::{Answer, Health, ModelList};
use super::error::HttpError;
use super::libretranslate::{DetectRequest, Detection, Language, LibreAnswer, LibreRequest};
use super::requests::{DialogueRequest, TextRequest};
use super::service::MAX_ITEMS;
use super::{body, metrics};

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let mut types = settings.into_generator();
    let own = [types.subschema_for::<DialogueRequest>(), types.subschema_for::<TextRequest>()];
    let (libre, detect) =
        (types.subschema_for::<LibreRequest>(), types.subschema_for::<DetectRequest>());
    let batch = json!({"type": "array", "maxItems": MAX_ITEMS, "items": {"anyOf": own}});
    let requests = json!({"anyOf": [own[0], own[1], libre, batch]});
    let answers = json!({"anyOf": [
        types.subschema_for::<Answer>(),
        types.subschema_for::<LibreAnswer>(),
        types.subschema_for::<Vec<Answer>>(),
    ]});
    let error = json!(types.subschema_for::<HttpError>());
    let health = json!(types.subschema_for::<Health>());
    let models = json!(types.subschema_for::<ModelList>());
    let languages = json!(types.subschema_for::<Vec<Language>>());
    let detections = json!(types.subschema_for::<Vec<Detection>>());

    let refusal = |description: &str| response(description, &error);
    let bad = refusal("The request is malformed, has an unknown field, or fits no model.");
    let unauthorized = refusal("The token is missing or wrong.");
    let too_large = format!("Over {} bytes, or {MAX_ITEMS} turns or items.", body::MAX_BYTES);
    let paths = json!({
        "/translate": {"post": {
            "operationId": "translate",
            "summary": "Translate the last turn of a chat, a text, or a list of those",
            "requestBody": request_body(&requests, &json!(libre)),
            "responses": {
                "200": response("The answer, in the form of the request.", &answers),
                "400": bad,
                "401": unauthorized,
                "403": refusal("A web page called a server that has no token."),
                "408": refusal("The body came too slowly."),
                "413": refusal(&too_large),
                "500": refusal("The model failed during the request, and is restarting."),
                "503": refusal("The queue is full, or the model is restarting. Try again."),
            },
        }},
        "/models": {"get": {
            "operationId": "listModels",
            "summary": "List the models, with their directions and versions",
            "responses": {"200": response("The models.", &models), "401": unauthorized},
        }},
        "/health": {"get": {
            "operationId": "checkHealth",
            "summary": "Say whether every model works",
            "security": [],
            "responses": {
                "200": response("Every model works.", &health),
                "503": response("A model does not answer, or is restarting.", &health),
            },
        }},
        "/metrics": {"get": {
            "operationId": "showMetrics",
            "summary": "Give the metrics, for Prometheus",
            "responses": {
                "200": {"description": "The metrics.", "content": {(metrics::CONTENT_TYPE): {}}},
                "401": unauthorized,
            },
        }},
        "/languages": {"get": {
            "operationId": "listLanguages",
            "summary": "List the languages, as LibreTranslate does",
            "security": [],
            "responses": {"200": response("The languages.", &languages)},
        }},
        "/detect": {"post": {
            "operationId": "detectLanguage",
            "summary": "Guess the language of a text, as LibreTranslate does",
            "requestBody": request_body(&json!(detect), &json!(detect)),
            "responses": {"200": response("One guess.", &detections), "400": bad, "401": unauthorized},
        }},
    });
    json!({
        "openapi": "3.1.0",
        "info": {"title": "mmtctl serve", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": types.take_definitions(true),
        },
    })
}

fn request_body(in_json: &Value, in_a_form: &Value) -> Value {
    json!({"required": true, "content": {
        "application/json": {"schema": in_json},
        "application/x-www-form-urlencoded": {"schema": in_a_form},
        "multipart/form-data": {"schema": in_a_form},
    }})
}

fn response(description: &str, schema: &Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}
