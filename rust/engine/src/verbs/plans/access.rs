//! Who may use a folder's plan over HTTP: an account key, and the revocable tokens that it mints. Only hashes are stored.

use std::path::PathBuf;

use jiff::Timestamp;
use model::{Code, Hash, Refusal, Result, advice, role::Role, step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::disk;

use crate::{Call, Reply, project::trust, registry::Verb, reply, verbs::plans::plan};

const MAX_SESSIONS: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
struct Session {
    id: String,
    token: Hash,
    label: String,
    created: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
struct Account {
    format: u32,
    key: Hash,
    sessions: Vec<Session>,
}

pub enum Bearer {
    Account,
    Session(String),
}

/// Outside the project, so that a copy of it lets nobody in.
fn file(call: &Call) -> Result<PathBuf> {
    let root = plan::home(call)?.0.root;
    Ok(trust::home()?.join("accounts").join(format!("{}.json", Hash::of(root.as_os_str().as_encoded_bytes()))))
}

fn load(call: &Call) -> Result<Option<Account>> {
    let account: Option<Account> =
        disk::read_if_there(&file(call)?)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    account.map(|account| model::check_format(account.format.into(), "the account").map(|()| account)).transpose()
}

fn change<T>(call: &Call, edit: impl FnOnce(&mut Account) -> Result<T>) -> Result<T> {
    let file = file(call)?;
    disk::make_folder(&file.with_file_name(""))?;
    let _turn = disk::lock(&file.with_extension("lock"), &*call.progress)?;
    let mut account = load(call)?.unwrap_or_default();
    let result = edit(&mut account)?;
    disk::replace(&file, json!(account).to_string()).map(|()| result)
}

pub fn identify(call: &Call, secret: &str) -> Result<Option<Bearer>> {
    let (account, hash) = (load(call)?.unwrap_or_default(), Hash::of(secret));
    let session =
        account.sessions.into_iter().find(|session| session.token == hash).map(|session| Bearer::Session(session.id));
    Ok(session.or((account.key == hash).then_some(Bearer::Account)))
}

/// `session`, `sessions`, `whoami` and `revoke`. A token may see and revoke only itself.
pub fn manage(call: &Call, bearer: &Bearer, action: &str, payload: &Value) -> Result<Reply<Value>> {
    let text = |name: &str| payload[name].as_str().map(String::from);
    match (action, bearer) {
        ("whoami", Bearer::Account) => reply(json!({"kind": "account"}), "the session action mints a token"),
        ("whoami", Bearer::Session(id)) => reply(json!({"kind": "session", "id": id}), advice![step("plan resume")]),
        ("session", Bearer::Account) => change(call, |account| {
            if account.sessions.len() >= MAX_SESSIONS {
                return Err(Refusal::wrong_state(
                    format!("there are {MAX_SESSIONS} sessions, which is the limit"),
                    "revoke some",
                ));
            }
            let (id, token) = (disk::token()?[..12].to_owned(), format!("bgt_{}", disk::token()?));
            account.sessions.push(Session {
                id: id.clone(),
                token: Hash::of(&token),
                label: text("label").unwrap_or_default(),
                created: Timestamp::now(),
            });
            reply(json!({"id": id, "token": token}), "give the token to the agent; it is not shown again")
        }),
        ("sessions", Bearer::Account) => {
            let listed =
                |session: Session| json!({"id": session.id, "label": session.label, "created": session.created});
            reply(
                json!({"sessions": load(call)?.unwrap_or_default().sessions.into_iter().map(listed).collect::<Vec<_>>()}),
                "",
            )
        }
        ("revoke", _) => change(call, |account| {
            let id = if let Bearer::Session(own) = bearer {
                text("id").or(Some(own.clone())).filter(|id| id == own)
            } else {
                text("id")
            };
            let at = account.sessions.iter().position(|session| Some(&session.id) == id.as_ref());
            let at = at.ok_or_else(|| Refusal::invalid("there is no such session of yours", "give the id of one"))?;
            reply(json!({"revoked": account.sessions.remove(at).id}), "")
        }),
        _ => Err(Refusal::new(Code::Forbidden, format!("{action} needs the account key"), "ask the user")),
    }
}

/// Make the account key for `serve`. An earlier key and its tokens stop working
#[derive(Deserialize, JsonSchema)]
pub struct NewKey {}

impl Verb for NewKey {
    type Data = Value;

    fn run(self, call: &Call) -> Result<Reply<Value>> {
        if call.role != Role::User {
            return Err(Refusal::new(
                Code::Forbidden,
                "only the user makes an account key",
                "ask them to run: blendgate key",
            ));
        }
        let key = format!("bgk_{}{}", disk::token()?, disk::token()?);
        change(call, |account| {
            *account = Account { format: model::FORMAT, key: Hash::of(&key), sessions: Vec::new() };
            reply(
                json!({"key": key}),
                advice![
                    "keep it: it is not shown again. ",
                    step("serve"),
                    ", then its session action mints a token for an agent"
                ],
            )
        })
    }
}
