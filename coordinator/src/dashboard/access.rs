//! Who may look: a script with the user token, or a browser that has shown it once.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use mmt_http::Token;
use subtle::ConstantTimeEq;

/// A sign-in beyond this many ends the oldest session.
const MAX_SESSIONS: usize = 1_000;

/// A browser sends a cookie to every port of a host. So the cookie is not the token, but a secret
/// of one session that opens only these pages, under a name of this cluster's own.
pub struct Sessions {
    token: Token,
    cookie_name: String,
    attributes: String,
    /// Each open session's cookie as `NAME=SECRET`, oldest first.
    cookies: Mutex<VecDeque<String>>,
}

impl Sessions {
    pub fn new(token: Token, cluster: &str, is_encrypted: bool) -> Arc<Self> {
        let secure = if is_encrypted { "; Secure" } else { "" };
        Arc::new(Self {
            token,
            cookie_name: format!("mmt-{cluster}"),
            attributes: format!("HttpOnly; SameSite=Strict{secure}"),
            cookies: Mutex::default(),
        })
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        headers.get(AUTHORIZATION).is_some_and(|value| self.token.is_in(value.as_bytes()))
    }

    fn cookies(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.cookies.lock().expect("its holders do not panic")
    }
}

/// This compares bytes, since other programs' cookies come along and may hold any.
fn has_cookie(headers: &HeaderMap, wanted: &str) -> bool {
    let lists = headers.get_all(COOKIE).into_iter();
    let mut cookies = lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b';'));
    cookies.any(|cookie| cookie.trim_ascii().ct_eq(wanted.as_bytes()).into())
}

pub async fn guard(
    State(sessions): State<Arc<Sessions>>,
    request: Request,
    next: Next,
) -> Response {
    let is_known = sessions.has_token(request.headers())
        || sessions.cookies().iter().any(|cookie| has_cookie(request.headers(), cookie));
    if is_known { next.run(request).await } else { refusal() }
}

pub async fn sign_in(State(sessions): State<Arc<Sessions>>, headers: HeaderMap) -> Response {
    if !sessions.has_token(&headers) {
        return refusal();
    }
    let cookie = format!("{}={}", sessions.cookie_name, hex::encode(rand::random::<[u8; 32]>()));
    let mut cookies = sessions.cookies();
    // The browser is about to overwrite its earlier cookie, and could then never sign that out.
    cookies.retain(|earlier| !has_cookie(&headers, earlier));
    if cookies.len() == MAX_SESSIONS {
        cookies.pop_front();
    }
    cookies.push_back(cookie.clone());
    set_cookie(format!("{cookie}; {}", sessions.attributes))
}

pub async fn sign_out(State(sessions): State<Arc<Sessions>>, headers: HeaderMap) -> Response {
    sessions.cookies().retain(|cookie| !has_cookie(&headers, cookie));
    set_cookie(format!("{}=; Max-Age=0; {}", sessions.cookie_name, sessions.attributes))
}

fn set_cookie(cookie: String) -> Response {
    (StatusCode::NO_CONTENT, [(SET_COOKIE, cookie)]).into_response()
}

fn refusal() -> Response {
    let remedy = "send `Authorization: Bearer TOKEN`, with user.token from the state folder\n";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], remedy).into_response()
}
