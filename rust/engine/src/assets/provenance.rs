//! The terms that an asset comes in under: its source and licence, and who may accept them.

use std::path::Path;

use model::{Refusal, Result, asset::Rights, role::Role, step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Call;

const OWN_WORK: &str = "LicenseRef-Own-Work";
/// These ask nothing of whoever uses them.
const UNCONDITIONAL: [&str; 5] = ["CC0-1.0", "Unlicense", "PDDL-1.0", "0BSD", "CC-PDDC"];

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Provenance {
    /// Where it came from.
    pub source: Option<String>,
    /// An SPDX expression, such as CC-BY-4.0, or LicenseRef-NAME for other terms.
    #[schemars(extend("terminal" = "alias:license"))]
    pub licence: Option<String>,
    /// Whom the credits page names.
    pub credit: Option<String>,
    /// The user's own work, which needs no source or licence.
    pub own: bool,
    /// What generated it.
    pub tool: Option<String>,
    /// What that tool was told.
    pub prompt: Option<String>,
    /// In place of the file's or folder's own name.
    pub name: Option<String>,
    /// It goes to Documents/References.
    pub reference: bool,
}

impl Provenance {
    pub fn rights(&self, call: &Call, path: &Path, downloaded_from: Option<String>) -> Result<Rights> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let made_here = given(&self.tool)
            .map(|tool| format!("generated with {tool}"))
            .or(self.own.then(|| "the user's own work".into()));
        let licence =
            given(&self.licence).or(made_here.as_ref().filter(|_| downloaded_from.is_none()).map(|_| OWN_WORK.into()));
        let (Some(source), Some(licence)) = (given(&self.source).or(downloaded_from).or(made_here), licence) else {
            let next = "give its source and SPDX licence as its owner states them; or say that it is the user's own, or name the tool and prompt that generated it";
            return Err(Refusal::invalid("an outside asset needs a source and a licence", next));
        };
        if self.tool.is_some() != self.prompt.is_some() {
            return Err(Refusal::invalid("generated media is recorded with both its tool and its prompt", "give both"));
        }
        let known = spdx::identifiers::LICENSES.iter().map(|known| known.name);
        let licence =
            known.clone().find(|name| name.eq_ignore_ascii_case(licence.trim())).map_or(licence, String::from);
        let expression = spdx::Expression::parse_mode(
            &licence,
            spdx::ParseMode { allow_deprecated: true, ..spdx::ParseMode::STRICT },
        )
        .map_err(|_| {
            let hint = model::wording::suggestion(&licence, known);
            Refusal::invalid(
                format!("{licence:?} is no SPDX licence{hint}"),
                "give its SPDX id, or LicenseRef-NAME for other terms",
            )
        })?;
        let is_open = |id: spdx::LicenseId| {
            id.is_osi_approved()
                || id.is_fsf_free_libre()
                || id.name.starts_with("CC")
                || UNCONDITIONAL.contains(&id.name)
        };
        let redistributable = licence == OWN_WORK || expression.evaluate(|term| term.license.id().is_some_and(is_open));
        // At the terminal the user is the one who gives the licence. An agent may not accept its terms for them.
        if call.role != Role::User
            && !UNCONDITIONAL.contains(&licence.as_str())
            && (self.tool.is_none() || licence != OWN_WORK)
        {
            let question =
                format!("Use {} from {source}, under {licence}?", path.file_name().unwrap_or_default().display());
            call.consent.demand(
                &question,
                step("intake").operand("path", path).option("source", &source).option("licence", &licence),
            )?;
        }
        Ok(Rights {
            source,
            licence,
            redistributable,
            credit: given(&self.credit),
            tool: self.tool.clone(),
            prompt: self.prompt.clone(),
        })
    }
}
