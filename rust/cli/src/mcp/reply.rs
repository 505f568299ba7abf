//! Replies as an agent gets them: compact, in the words of the tools, and in pages when they are long.

use base64::{Engine, prelude::BASE64_STANDARD};
use engine::{Reply, registry::Answer, text::Text};
use model::{Advice, Refusal};
use serde_json::{Value, json};

use super::tools;
use crate::console;

const PAGE_BYTES: usize = 12_000;

#[derive(Clone)]
pub struct ToolReply {
    pub text: String,
    pub structured: Value,
    /// PNGs in base64.
    pub images: Vec<String>,
    /// What only the user can answer.
    pub question: Option<String>,
}

/// Leaves out what says nothing.
fn pruned(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields
                .iter_mut()
                .filter(|(name, _)| !["result", "inputs", "schemas"].contains(&name.as_str()))
                .for_each(|(_, field)| *field = pruned(field.take()));
            let is_empty = |field: &Value| field.is_null() || *field == json!([]) || *field == json!({});
            fields.retain(|name, field| !is_empty(field) || ["commit", "result", "changes"].contains(&name.as_str()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = pruned(item.take())),
        _ => {}
    }
    value
}

impl ToolReply {
    pub fn data(data: Value, text: String, instruction: &Advice) -> Self {
        let instruction = tools::in_tool_words(instruction);
        Self {
            text: console::reply_text(text, &instruction),
            structured: json!({"ok": true, "data": pruned(data), "instruction": instruction}),
            images: Vec::new(),
            question: None,
        }
    }

    pub fn of(Reply { data, instruction }: &Reply<Answer>) -> Self {
        let images = data.pictures().into_iter().map(|png| BASE64_STANDARD.encode(png)).collect();
        Self {
            images,
            ..Self::data(data.for_agent().unwrap_or_else(|| json!(data)), data.text_for_agent(), instruction)
        }
    }

    pub fn refusal(refusal: &Refusal) -> Self {
        let (mut refusal, next) = (refusal.clone(), tools::in_tool_words(&refusal.instruction));
        // The message names the first violations, and how to accept them all.
        if refusal.details.contains_key("held") {
            refusal.details.retain(|name, _| {
                name == "held" || (name == "missing" && !refusal.message.contains("listed in the details"))
            });
            refusal.message = refusal.message.replace(", listed in the details", "");
        }
        let is_whole = !refusal.message.contains("listed in the details");
        // The message says all of these already.
        let repeated = ["violations", "changes", "faults", "problems", "failed", "error", "traceback", "stdout"];
        refusal.details.retain(|name, _| !is_whole || !repeated.contains(&name.as_str()));
        let more = ["schemas", "schema"]
            .iter()
            .filter_map(|name| refusal.details.get(*name))
            .filter(|schema| **schema != json!({}));
        let more = more
            .map(|schema| format!("\nschema: {schema}"))
            .chain((!is_whole).then(|| format!("\n{:#}", json!(refusal.details))));
        let text = more.fold(refusal.text(&next), |text, more| text + &more);
        Self {
            text,
            structured: console::refusal_json(&refusal, next),
            images: Vec::new(),
            question: console::question(&refusal).map(String::from),
        }
    }

    /// A long answer comes as pages of its text, each saying how to get the next.
    pub fn page(mut self, job: u64, page: Option<usize>) -> Self {
        if self.text.len() <= PAGE_BYTES && self.structured.to_string().len() <= 2 * PAGE_BYTES {
            return self;
        }
        let (mut pages, mut rest) = (Vec::new(), self.text.as_str());
        while !rest.is_empty() {
            let end = rest.floor_char_boundary(PAGE_BYTES);
            let end = if end < rest.len() { rest[..end].rfind('\n').map_or(end, |line_end| line_end + 1) } else { end };
            pages.push(&rest[..end]);
            rest = &rest[end..];
        }
        let page = page.unwrap_or(1).clamp(1, pages.len().max(1));
        let more = (page < pages.len()).then(|| {
            format!("page {page} of {}; job {} gives the next", pages.len(), json!({"job": job, "page": page + 1}))
        });
        let (text, part) = (
            pages.get(page - 1).copied().unwrap_or_default(),
            if self.structured["ok"] == true { "data" } else { "details" },
        );
        self.structured[part] = json!({"text": text, "page": page, "pages": pages.len(), "more": more});
        self.text = format!("{text}{}", more.unwrap_or_default());
        self.images.truncate(if page == 1 { usize::MAX } else { 0 });
        self
    }
}
