//! Plans over HTTP. Nothing is logged, because a token may be in the path.

mod described;
mod flat;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use engine::{
    Call, Reply,
    text::Text,
    verbs::plans::{access, plan},
};
use model::{
    Advice, Code, Hash, Refusal, Result, input,
    role::{Consent, Role},
};
use serde_json::{Value, json};

use crate::console;

const PLANNING: [&str; 12] =
    ["resume", "start", "plan", "unit", "step", "submit", "verify", "replan", "amend", "status", "finalize", "abandon"];
const ACCOUNT: [&str; 4] = ["session", "sessions", "whoami", "revoke"];

/// The engine's name for an action.
fn engine_name(action: &str) -> &str {
    if action == "plan" { "add" } else { action }
}

fn respond(status: StatusCode, kind: &'static str, body: String) -> Response {
    let headers = [
        ("content-type", kind),
        ("cache-control", "no-store"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ];
    (status, headers, body).into_response()
}

/// A step as an action of this server. Any other, such as confirming, stays a command for the user.
fn in_actions(advice: &Advice) -> String {
    advice.worded(|step| {
        let action = PLANNING.iter().find(|action| step.verb.strip_prefix("plan ") == Some(engine_name(action)));
        action.map_or_else(|| step.to_string(), |action| format!("`{action}`"))
    })
}

fn answer(result: Result<Reply<Value>>, status: Option<StatusCode>, as_json: bool) -> Response {
    let (usual, data, text) = match result {
        Ok(reply) => {
            let next = in_actions(&reply.instruction);
            (StatusCode::OK, console::reply_json(&reply.data, &next), console::reply_text(reply.data.text(), &next))
        }
        Err(refusal) => {
            let next = in_actions(&refusal.instruction);
            let status = match refusal.code {
                Code::InvalidInput => StatusCode::BAD_REQUEST,
                Code::Forbidden | Code::NeedsUser => StatusCode::FORBIDDEN,
                Code::Internal | Code::Io | Code::DiskFull => StatusCode::INTERNAL_SERVER_ERROR,
                _ => StatusCode::CONFLICT,
            };
            (status, console::refusal_json(&refusal, next.clone()), refusal.text(&next))
        }
    };
    let (kind, body) =
        if as_json { ("application/json", data.to_string()) } else { ("text/plain; charset=utf-8", text + "\n") };
    respond(status.unwrap_or(usual), kind, body)
}

fn payload(action: &str, method: &Method, query: &str, body: &[u8]) -> Result<Value> {
    if method == Method::POST {
        return if body.is_empty() { Ok(json!({})) } else { input::json(body, "the body") };
    }
    let mut payload = flat::read(query, &plan::schema(engine_name(action)))?;
    if ["start", "submit"].contains(&action) && payload["idempotency_key"].is_null() {
        payload["idempotency_key"] = json!(Hash::of_json(&payload));
    }
    Ok(payload)
}

fn handle(call: &Call, method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Response {
    let query = uri.query().unwrap_or_default();
    let as_json = method == Method::POST || query.split('&').any(|pair| pair == "format=json");
    let refuse = |status, code, message: String, next: String| {
        answer(Err(Refusal::new(code, message, next)), Some(status), as_json)
    };
    let bearer = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (secret, action) = match uri.path().trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        [""] | ["guide"] | ["t", _] => {
            return respond(StatusCode::OK, "text/plain; charset=utf-8", described::GUIDE.into());
        }
        ["openapi.json"] => return respond(StatusCode::OK, "application/json", described::openapi().to_string()),
        ["v1", action] => (bearer.map_or("", |(_, secret)| secret), action),
        ["t", secret, action] => (secret, action),
        _ => ("", ""),
    };
    if !PLANNING.contains(&action) && !ACCOUNT.contains(&action) {
        let known = [&PLANNING[..], &ACCOUNT].concat().join(", ");
        return refuse(
            StatusCode::NOT_FOUND,
            Code::InvalidInput,
            "there is no such action".into(),
            format!("use /v1/ACTION or /t/TOKEN/ACTION, with one of {known}"),
        );
    }
    if ![Method::GET, Method::POST].contains(method) {
        let refused = refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            Code::InvalidInput,
            format!("{method} is not served"),
            "use GET or POST".into(),
        );
        return ([(header::ALLOW, "GET, POST")], refused).into_response();
    }
    let bearer = match access::identify(call, secret) {
        Ok(Some(bearer)) => bearer,
        Ok(None) => {
            return refuse(
                StatusCode::UNAUTHORIZED,
                Code::Forbidden,
                "the token is missing, unknown or revoked".into(),
                "ask the user for one".into(),
            );
        }
        Err(refusal) => return answer(Err(refusal), None, as_json),
    };
    let act = || match payload(action, method, query, body)? {
        payload if ACCOUNT.contains(&action) => access::manage(call, &bearer, action, &payload),
        payload => plan::plan(call, engine_name(action), payload, false),
    };
    answer(console::guarded(act), None, as_json)
}

async fn receive(State(call): State<Arc<Call>>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let handled = tokio::task::spawn_blocking(move || handle(&call, &method, &uri, &headers, &body)).await;
    handled.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

pub fn serve(call: Call, address: SocketAddr, as_json: bool) -> Result<()> {
    let call = Call { role: Role::Agent, author: "http".into(), consent: Consent::None, ..call };
    let router =
        Router::new().fallback(receive).layer(DefaultBodyLimit::max(input::MAX_BYTES)).with_state(Arc::new(call));
    let served = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::bind(address).await?;
            let (started, next) =
                (json!({"url": format!("http://{}", listener.local_addr()?)}), "fetch it for the guide");
            console::print(&if as_json {
                console::reply_json(&started, next).to_string()
            } else {
                console::reply_text(started.text(), next)
            });
            axum::serve(listener, router).await
        })
    });
    served.map_err(|error| {
        Refusal::new(Code::Io, format!("cannot serve on {address}: {error}"), "give another --address")
    })
}
