//! Who may look: a script with a person's token, or a browser that has shown one.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::sessions::Sessions;
use crate::people::{People, Person};
use crate::service::Service;
use crate::token::new_secret;

/// A browser sends a cookie to every port of a host. So the cookie is not the token, but a secret
/// of one session that opens only these pages, under a name of this cluster's own.
pub struct Access {
    people: People,
    cookie_name: String,
    attributes: String,
    sessions: Mutex<Sessions>,
}

impl Access {
    pub fn new(service: &Service, cluster: &str, is_encrypted: bool) -> Arc<Self> {
        let secure = if is_encrypted { "; Secure" } else { "" };
        Arc::new(Self {
            people: service.people.clone(),
            cookie_name: format!("mmt-{cluster}"),
            attributes: format!("HttpOnly; SameSite=Strict{secure}"),
            sessions: Sessions::load(&service.state_folder).into(),
        })
    }

    fn by_token(&self, headers: &HeaderMap) -> Option<Person> {
        self.people.by_header(headers.get(AUTHORIZATION)?.as_bytes())
    }

    fn by_cookie(&self, headers: &HeaderMap) -> Option<Person> {
        let sessions = self.sessions();
        self.secrets(headers).find_map(|it| self.people.by_credential(sessions.credential(it)?))
    }

    /// This reads bytes, since other programs' cookies come along and may hold any.
    fn secrets<'a>(&'a self, headers: &'a HeaderMap) -> impl Iterator<Item = &'a [u8]> {
        let lists = headers.get_all(COOKIE).into_iter();
        let cookies = lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b';'));
        let name = self.cookie_name.as_bytes();
        cookies.filter_map(move |cookie| cookie.trim_ascii().strip_prefix(name)?.strip_prefix(b"="))
    }

    fn close_session(&self, headers: &HeaderMap) {
        self.secrets(headers).for_each(|secret| self.sessions().close(secret));
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().expect("its holders do not panic")
    }
}

pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let person = access.by_token(request.headers()).or_else(|| access.by_cookie(request.headers()));
    if person.is_some() { next.run(request).await } else { refusal() }
}

pub async fn sign_in(State(access): State<Arc<Access>>, headers: HeaderMap) -> Response {
    let Some(person) = access.by_token(&headers) else { return refusal() };
    // The browser is about to overwrite its earlier cookie, and could then never sign that out.
    access.close_session(&headers);
    let secret = new_secret();
    access.sessions().open(secret.as_bytes(), &person);
    set_cookie(format!("{}={secret}; {}", access.cookie_name, access.attributes))
}

pub async fn sign_out(State(access): State<Arc<Access>>, headers: HeaderMap) -> Response {
    access.close_session(&headers);
    set_cookie(format!("{}=; Max-Age=0; {}", access.cookie_name, access.attributes))
}

fn set_cookie(cookie: String) -> Response {
    (StatusCode::NO_CONTENT, [(SET_COOKIE, cookie)]).into_response()
}

fn refusal() -> Response {
    let remedy = "send `Authorization: Bearer TOKEN`, with a token of any role\n";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], remedy).into_response()
}
