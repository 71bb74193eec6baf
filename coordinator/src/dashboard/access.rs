//! Who may look: a script with the user token, or a browser that has shown it once.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use mmt_http::Token;
use subtle::ConstantTimeEq;

/// A browser sends a cookie to every port of a host. So the cookie is not the token, but a pass
/// that opens only these pages until the coordinator ends, under a name of this cluster's own.
pub struct Gate {
    token: Token,
    name: String,
    pass: String,
    attributes: String,
}

impl Gate {
    pub fn new(token: Token, cluster: &str, is_encrypted: bool) -> Arc<Self> {
        let secure = if is_encrypted { "; Secure" } else { "" };
        Arc::new(Self {
            token,
            name: format!("mmt-{cluster}"),
            pass: hex::encode(rand::random::<[u8; 32]>()),
            attributes: format!("HttpOnly; SameSite=Strict{secure}"),
        })
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        headers.get(AUTHORIZATION).is_some_and(|value| self.token.is_in(value.as_bytes()))
    }

    /// As bytes, since other programs' cookies come along and may hold any.
    fn has_pass(&self, headers: &HeaderMap) -> bool {
        let own = format!("{}={}", self.name, self.pass);
        let lists = headers.get_all(COOKIE).into_iter();
        let mut cookies = lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b';'));
        cookies.any(|cookie| cookie.trim_ascii().ct_eq(own.as_bytes()).into())
    }
}

pub async fn guard(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let is_known = gate.has_token(request.headers()) || gate.has_pass(request.headers());
    if is_known { next.run(request).await } else { refusal() }
}

pub async fn sign_in(State(gate): State<Arc<Gate>>, headers: HeaderMap) -> Response {
    if !gate.has_token(&headers) {
        return refusal();
    }
    set_cookie(format!("{}={}; {}", gate.name, gate.pass, gate.attributes))
}

pub async fn sign_out(State(gate): State<Arc<Gate>>) -> Response {
    set_cookie(format!("{}=; Max-Age=0; {}", gate.name, gate.attributes))
}

fn set_cookie(cookie: String) -> Response {
    (StatusCode::NO_CONTENT, [(SET_COOKIE, cookie)]).into_response()
}

fn refusal() -> Response {
    let remedy = "send `Authorization: Bearer TOKEN`, with user.token from the state folder\n";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], remedy).into_response()
}
