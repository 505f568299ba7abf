//! The MCP server. rmcp is used here and in `transport`, and nowhere else.

mod jobs;
mod reply;
mod tools;
mod transport;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use engine::Call;
use model::{Code, Hash, Refusal, Result, role::Role, wording};
use parking_lot::Mutex;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, model::*, service::RequestContext};
use serde_json::{Value, json};

use self::{
    jobs::{Job, Jobs},
    reply::ToolReply,
};

const INSTRUCTIONS: &str = "Work on the Blender scene with the python tool: ordinary bpy code, as much as you like in one call. \
    Each call is checked, saved and committed, or undone whole; never save the file yourself. Set look to get the picture \
    in the same reply. The reply lists what changed and any new problems, so no further call is needed to check.";
const TICK: Duration = Duration::from_millis(200);
const HEARTBEAT_TICKS: u32 = 25;

struct Server {
    /// Its folder follows the project that `new` makes.
    call: Arc<Mutex<Call>>,
    jobs: Arc<Jobs>,
    /// Questions that are out with a client, by the state that its next request will carry.
    asked: Mutex<BTreeMap<String, (Vec<String>, ToolReply)>>,
    /// Hosts give up on a call after about a minute; before that, a job's number is handed back.
    patience: Duration,
}

fn protocol<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn elicitation(question: &str) -> Value {
    let form = json!({"type": "object", "properties": {"agree": {"type": "boolean", "title": "Yes, do this"}}, "required": ["agree"]});
    json!({"mode": "form", "message": question, "requestedSchema": form})
}

fn agreed(result: &Value) -> bool {
    result["action"] == "accept" && result["content"]["agree"] == true
}

/// Hosts with nobody at the keyboard decline by themselves, so only a filled-in form is the user's no.
fn declined(result: &Value, unanswered: ToolReply) -> ToolReply {
    let no =
        || Refusal::new(Code::Cancelled, "the user said no; nothing was changed", "ask them what they want instead");
    if result["action"] == "accept" { ToolReply::refusal(&no()) } else { unanswered }
}

impl Server {
    fn role(&self) -> Role {
        self.call.lock().role
    }

    /// Waits for a job, telling the client how it goes. A client that gives up on the call that started it ends it.
    async fn attend(&self, job: &Job, context: &RequestContext<RoleServer>, started_it: bool) -> ToolReply {
        let (deadline, token) = (tokio::time::Instant::now() + self.patience, context.meta.get_progress_token());
        let (mut told, mut sent, mut quiet) = (None, 0.0f64, 0);
        loop {
            tokio::select! {
                answer = job.finished() => return answer,
                () = context.ct.cancelled() => {
                    if started_it {
                        job.cancel();
                    }
                    return ToolReply::refusal(&Refusal::cancelled());
                }
                () = tokio::time::sleep_until(deadline) => return job.running(),
                () = tokio::time::sleep(TICK) => quiet += 1,
            }
            let latest = job.latest();
            if let Some((token, record)) =
                token.clone().zip(latest.clone()).filter(|_| latest != told || quiet >= HEARTBEAT_TICKS)
            {
                // The protocol wants a number that only ever rises, also from one phase to the next.
                sent = (record.done as f64).max(sent + 0.001);
                let total = Some(record.total as f64).filter(|total| *total >= sent.max(2.0));
                let note = json!({"progressToken": token, "progress": sent, "total": total, "message": crate::terminal::progress_line(&record)});
                if let Ok(note) = protocol(note) {
                    _ = context.peer.notify_progress(note).await;
                }
                (told, quiet) = (latest, 0);
            }
        }
    }

    async fn poll(&self, arguments: Value, context: &RequestContext<RoleServer>) -> ToolReply {
        let asked: tools::Poll = match model::input::read(arguments, "the call") {
            Ok(asked) => asked,
            Err(refusal) => return ToolReply::refusal(&refusal),
        };
        let job = match (asked.key.as_ref().zip(engine::registry::named("receipt")), self.jobs.find(asked.job)) {
            (Some((key, receipt)), _) => self.jobs.start(self.call.clone(), receipt, json!({"key": key}), Vec::new()),
            (None, Ok(job)) => job,
            (None, Err(refusal)) => return ToolReply::refusal(&refusal),
        };
        if asked.cancel {
            job.cancel();
        }
        job.delivered(self.attend(&job, context, false).await, asked.page)
    }

    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Result<ToolReply, InputRequiredResult>, ErrorData> {
        let mut arguments = Value::from(request.arguments.unwrap_or_default());
        if request.name == tools::POLL {
            return Ok(Ok(self.poll(arguments, context).await));
        }
        let verb = match tools::choose(&request.name, &mut arguments, self.role()) {
            Some(Ok(verb)) => verb,
            Some(Err(refusal)) => return Ok(Ok(ToolReply::refusal(&refusal))),
            None => {
                return Err(ErrorData::invalid_params(
                    format!("unknown tool {:?}", wording::one_line(&request.name)),
                    None,
                ));
            }
        };
        let (mut consent, unanswered) =
            request.request_state.and_then(|state| self.asked.lock().remove(&state)).unzip();
        let response = request.input_responses.and_then(|responses| responses.into_values().next()).unwrap_or_default();
        if let Some(unanswered) = unanswered.filter(|_| !agreed(&response)) {
            return Ok(Ok(declined(&response, unanswered)));
        }
        let consent = consent.get_or_insert_default();
        loop {
            let job = self.jobs.start(self.call.clone(), verb, arguments.clone(), consent.clone());
            let answer = self.attend(&job, context, true).await;
            let can_ask = context
                .client_capabilities()
                .and_then(|client| client.elicitation)
                .is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
            let Some(question) = answer.question.clone().filter(|_| can_ask) else {
                return Ok(Ok(if context.ct.is_cancelled() { answer } else { job.delivered(answer, None) }));
            };
            consent.push(question.clone());
            // From this version on, a server cannot call the client: it answers with the question, and is called again.
            if context.protocol_version().is_some_and(|version| !version.has_initialize()) {
                let state = Hash::of_json(&(job.number, &consent)).to_string();
                self.asked.lock().insert(state.clone(), (consent.clone(), answer));
                let requests =
                    protocol(json!({"user": {"method": "elicitation/create", "params": elicitation(&question)}}))?;
                return Ok(Err(InputRequiredResult::new(Some(requests), Some(state))));
            }
            match context.peer.create_elicitation(protocol(elicitation(&question))?).await {
                Ok(result) if agreed(&json!(result)) => {}
                Ok(result) => return Ok(Ok(declined(&json!(result), answer))),
                Err(_) => return Ok(Ok(answer)),
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::default();
        info.capabilities = ServerCapabilities::builder().enable_tools().build();
        info.server_info = Implementation::new("blendgate", link::BUILD);
        info.instructions = Some(INSTRUCTIONS.into());
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(protocol(tools::list(self.role()))?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let answer = match self.answer(request, &context).await? {
            Ok(answer) => answer,
            Err(question) => return Ok(CallToolResponse::InputRequired(question)),
        };
        let images = answer.images.iter().map(|png| ContentBlock::image(png, "image/png"));
        let mut result =
            CallToolResult::success([ContentBlock::text(&answer.text)].into_iter().chain(images).collect());
        result.is_error = Some(answer.structured["ok"] != true);
        // Codex drops all of `content`, pictures too, from a result that has this.
        result.structured_content = Some(answer.structured).filter(|_| answer.images.is_empty());
        Ok(CallToolResponse::Complete(result))
    }
}

pub fn serve(mut call: Call, follows_window: bool) -> Result<()> {
    // Whoever is at the other end is not the user, whatever flags started the server.
    call.role = if call.role == Role::User { Role::Agent } else { call.role };
    (call.author, call.consent) = (wording::tag(&call.role), Default::default());
    let seconds = std::env::var("BLENDGATE_MCP_WAIT_SECONDS").ok().and_then(|seconds| seconds.parse().ok());
    let patience =
        seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(Duration::from_secs(45));
    let (call, jobs) = (Arc::new(Mutex::new(call)), Arc::new(Jobs::new(follows_window)));
    jobs.attend(&call.lock());
    let lines = transport::Lines::start({
        let jobs = jobs.clone();
        move || jobs.cancel_all()
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(Refusal::internal)?;
    runtime.block_on(async {
        // A client that opens with the wrong message may still send the right one.
        while !lines.is_closed() {
            let server = Server { call: call.clone(), jobs: jobs.clone(), asked: Mutex::default(), patience };
            if let Ok(service) = server.serve(lines.clone()).await {
                _ = service.waiting().await;
            }
        }
    });
    runtime.shutdown_timeout(Duration::from_secs(20));
    Ok(())
}
