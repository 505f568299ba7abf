//! What the server says of itself.

use engine::verbs::plans::plan;
use serde_json::{Map, Value, json};

use super::{ACCOUNT, PLANNING, engine_name};

pub const GUIDE: &str = "Blendgate plans

Call /t/TOKEN/ACTION, or /v1/ACTION with the header Authorization: Bearer TOKEN.
POST a JSON object, or GET with flat parameters. A GET answers in text, unless format=json.
Every answer ends with the next thing to do.

resume    the unfinished run, if there is one
start     objective=...&environment=chat
plan      s1_title=...&s1_spec=...&s1_acceptance=...&s2_title=...&s2_deps=1 (append=true adds more)
          A spec has 100 characters or more, and says all that its step needs.
step      the next step, with the outputs of those that it depends on
submit    seq=1&summary=...&evidence_type=exit_code&evidence_code=0&output_NAME=...
          Other evidence: assertion; or diff or file, which need verify first and then verdict=pass.
          Fetching the same URL again gives the same answer, so word a new attempt anew.
verify    seq=1&evidence_type=diff&evidence_diff=...
replan    seq=1&spec=..., or seq=1&escalate=true to hand the step to a person
amend     seq=1&title=..., for a step with no submission
unit      seqs=1,2 does these steps in one round
status, finalize, abandon
session, sessions, whoami, revoke: tokens, minted with the account key

The whole interface: /openapi.json
";

pub fn openapi() -> Value {
    let envelope = json!({"type": "object", "required": ["ok", "instruction"], "properties": {"ok": {"type": "boolean"}, "instruction": {"type": "string"}}});
    let content = json!({"application/json": {"schema": envelope}, "text/plain": {"schema": {"type": "string"}}});
    let meanings = [
        ("200", "Done"),
        ("400", "Bad input"),
        ("401", "No valid token"),
        ("403", "Not for this caller"),
        ("409", "Not in this state"),
    ];
    let responses: Map<_, _> = meanings
        .into_iter()
        .map(|(status, meaning)| (status.into(), json!({"description": meaning, "content": content})))
        .collect();
    let path = |action: &&str| {
        let schema = match *action {
            "session" => json!({"type": "object", "properties": {"label": {"type": "string"}}}),
            "revoke" => json!({"type": "object", "properties": {"id": {"type": "string"}}}),
            _ => plan::schema(engine_name(action)),
        };
        let names =
            schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str).chain(["format"]);
        let parameters: Vec<_> =
            names.map(|name| json!({"name": name, "in": "query", "schema": {"type": "string"}})).collect();
        let post = json!({"operationId": action, "requestBody": {"content": {"application/json": {"schema": schema}}}, "responses": responses});
        (
            format!("/v1/{action}"),
            json!({"post": post, "get": {"operationId": format!("{action}_flat"), "parameters": parameters, "responses": responses}}),
        )
    };
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Blendgate plans", "version": env!("CARGO_PKG_VERSION"), "description": GUIDE},
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}],
        "paths": PLANNING.iter().chain(&ACCOUNT).map(path).collect::<Map<_, _>>(),
    })
}
