//! Reads a request's body as JSON. A form, which LibreTranslate's clients may send, becomes a JSON
//! object of strings.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::error::{HttpError, bad, too_large};

pub const MAX_BYTES: usize = 1 << 20;
const MAX_FORM_FIELDS: usize = 32;
const NOT_JSON: &str = "the body is not one request in UTF-8 JSON";

pub async fn read(request: Request, timeout: Duration) -> Result<Bytes, HttpError> {
    let query = request.uri().query().unwrap_or_default().to_owned();
    let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let boundary = kind.and_then(|kind| multer::parse_boundary(kind).ok());
    let mut body = receive(request, timeout).await?;
    if body.starts_with("\u{feff}".as_bytes()) {
        body = body.slice('\u{feff}'.len_utf8()..);
    }

    // `curl --data` calls any body a form, so its first character decides and not its type.
    let is_json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
    let mut form = Form::default();
    form.add_encoded(query.as_bytes())?;
    match boundary {
        _ if is_json && form.0.is_empty() => return Ok(body),
        _ if is_json => return Err(bad("a request in JSON has its fields there, not in the URL")),
        Some(boundary) => form.add_parts(body, boundary).await?,
        None if body.contains(&b'=') => form.add_encoded(&body)?,
        None if body.trim_ascii().is_empty() && !form.0.is_empty() => {}
        None => return Err(bad(NOT_JSON)),
    }
    Ok(Value::Object(form.0).to_string().into())
}

async fn receive(request: Request, timeout: Duration) -> Result<Bytes, HttpError> {
    let too_large = || too_large(format!("the most is {MAX_BYTES} bytes"));
    if request.body().size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(timeout, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(fault)) if fault.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
        Ok(Err(fault)) => Err(bad(fault.body_text())),
        Err(_) => Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
    }
}

#[derive(Default)]
struct Form(Map<String, Value>);

impl Form {
    fn add_encoded(&mut self, text: &[u8]) -> Result<(), HttpError> {
        // The parser would put U+FFFD in place of such bytes.
        percent_encoding::percent_decode(text).decode_utf8().map_err(not_utf8)?;
        form_urlencoded::parse(text).try_for_each(|(name, value)| self.add(&name, &value))
    }

    async fn add_parts(&mut self, body: Bytes, boundary: String) -> Result<(), HttpError> {
        let damaged = |cause| bad(format!("the form is damaged: {cause}"));
        let mut parts = multer::Multipart::new(Body::from(body).into_data_stream(), boundary);
        while let Some(part) = parts.next_field().await.map_err(damaged)? {
            let name = part.name().unwrap_or_default().to_owned();
            let value = part.bytes().await.map_err(damaged)?;
            self.add(&name, str::from_utf8(&value).map_err(not_utf8)?)?;
        }
        Ok(())
    }

    fn add(&mut self, name: &str, value: &str) -> Result<(), HttpError> {
        if self.0.len() == MAX_FORM_FIELDS {
            return Err(bad(format!("a form has at most {MAX_FORM_FIELDS} fields")));
        }
        match self.0.insert(name.into(), value.into()) {
            Some(_) => Err(bad(format!("the form has {name:?} twice; send a batch as JSON"))),
            None => Ok(()),
        }
    }
}

fn not_utf8(_: std::str::Utf8Error) -> HttpError {
    bad("the form is not in UTF-8")
}

/// The error names the field at fault.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, HttpError> {
    let mut input = serde_json::Deserializer::from_slice(json);
    let not_json = |cause: &serde_json::Error| bad(format!("{NOT_JSON}: {cause}"));
    let value = serde_path_to_error::deserialize(&mut input).map_err(|cause| {
        if cause.inner().is_data() { bad(cause.to_string()) } else { not_json(cause.inner()) }
    })?;
    input.end().map_err(|cause| not_json(&cause))?;
    Ok(value)
}

/// The names of an object's fields, which tell what kind of request it is.
pub fn field_names(json: &[u8]) -> Result<HashMap<String, IgnoredAny>, HttpError> {
    parse(json)
}
