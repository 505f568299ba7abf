//! What may happen next. The engine asks before it writes an entry, and `verify` asks again of every entry.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    Advice, Code, Entry, Event, Hash, Refusal, Result, State, advice,
    change::{Change, Declaration, Ticket},
    policy::{Autonomy, Review, SELF, SPEC, TECHNICAL},
    report::Verdict,
    round::{Manifest, Round},
    step, wording,
};

pub const APPLIES_BETWEEN_LOOKS: u32 = 3;
const MAX_OPEN_TICKETS: usize = 1000;

fn demand(holds: bool, message: impl Into<String>, next: impl Into<Advice>) -> Result<()> {
    if holds { Ok(()) } else { Err(Refusal::wrong_state(message, next)) }
}

fn bad_ticket(cause: impl Into<String>) -> Refusal {
    Refusal::new(Code::InvalidTicket, cause, advice!["get a fresh one with ", step("ticket")])
}

impl State {
    pub fn admit(&self, entry: &Entry) -> Result<()> {
        self.of(entry.file_before()).admit_for_file(entry)
    }

    fn admit_for_file(&self, entry: &Entry) -> Result<()> {
        let this_scene = |fingerprint: &Hash| {
            demand(self.fingerprint() == Some(*fingerprint), "the scene has changed meanwhile", "do it again")
        };
        let this_round = |key: &Hash| {
            let round = self.fresh_round()?;
            demand(
                round.manifest.evidence_key() == *key,
                "that is not the current round's evidence key",
                advice![step("status")],
            )
            .map(|()| round)
        };
        match &entry.event {
            Event::Created { path, .. } => {
                demand(!self.has_file(path), format!("{path} is in the project already"), advice![step("links")])
            }
            Event::Moved { .. } | Event::Relinked { .. } => self.accepted().map(drop),
            Event::Removed => {
                let next = advice!["name another as `scene` in blendgate.toml, then ", step("register")];
                demand(self.scene_path != self.first, "that is the project's first file", next)
                    .and(self.no_open_change())
            }
            Event::Registered { .. } | Event::Documented | Event::Upgraded { .. } | Event::Adopted { .. } => {
                self.accepted().map(drop)
            }
            Event::Merged { .. } | Event::Unchanged { .. } | Event::Protected { .. } | Event::Unprotected { .. } => {
                self.accepted().map(drop)
            }
            Event::Discarded { .. } | Event::Undone { .. } | Event::Reverted { .. } | Event::Refused { .. } => {
                self.accepted().map(drop)
            }
            Event::Filed { .. } | Event::TakenIn { .. } | Event::Downloaded { .. } | Event::Ran { .. } => {
                self.accepted().map(drop)
            }
            Event::AssetsChecked { fingerprint, .. } => this_scene(fingerprint),
            Event::Exported { export } => this_scene(&export.fingerprint),
            Event::Began { change, .. } => self.may_begin(change),
            Event::Extended { scope } => {
                let mut whole = self.open_change()?.declaration.scope.clone();
                whole.merge(scope);
                whole.within_limits()
            }
            Event::Ticketed { ticket } => {
                let open = self.tickets.iter().filter(|held| held.expires > entry.time).count();
                demand(
                    open < MAX_OPEN_TICKETS,
                    format!("{MAX_OPEN_TICKETS} tickets are open, which is the limit"),
                    "let them expire",
                )?;
                self.may_edit().and(self.open_change()).and(this_scene(&ticket.fingerprint))
            }
            Event::Applied { ticket, .. } => self.open_change().and(self.held_ticket(*ticket)).map(drop),
            Event::Abandoned { kept, .. } => self.may_abandon(*kept),
            Event::Committed { .. } => self.may_commit(),
            Event::Looked { fingerprint } => this_scene(fingerprint),
            Event::Finalized { fingerprint, .. } => self.registered().and(this_scene(fingerprint)),
            Event::Sealed { manifest, evidence_key } => {
                self.may_seal()?;
                self.check_manifest(manifest)?;
                demand(
                    manifest.evidence_key() == *evidence_key,
                    "the evidence key is not the manifest's",
                    advice![step("seal")],
                )
            }
            Event::Assigned { grader, .. } | Event::GradeFailed { grader, .. } => self.awaiting(grader).map(drop),
            Event::Graded { grader, ticket, report } => {
                let round = self.awaiting(grader)?;
                demand(
                    self.grader_with(*ticket, entry.time)? == grader,
                    "the ticket is another grader's",
                    advice![step("grade")],
                )?;
                report
                    .fault(&round.manifest)
                    .map_or(Ok(()), |fault| Err(Refusal::invalid(fault, advice![step("grade")])))
            }
            Event::Reviewed { decision, .. } => {
                let follows = self.unsettled_round()?.decide(&self.findings).agrees_with(decision);
                demand(follows, "the verdict does not follow from the reports", advice![step("review")])
            }
            Event::Overruled { evidence_key, verdict, .. } => {
                demand(
                    *verdict != Verdict::Blocked,
                    "BLOCKED is no verdict to give",
                    "overrule to PASS or CHANGES_REQUIRED",
                )?;
                demand(
                    this_round(evidence_key)?.verdict().is_some(),
                    "the round has no verdict yet",
                    advice![step("review")],
                )
            }
            Event::Approved { evidence_key } => this_round(evidence_key).and(self.passed_round()).map(drop),
            Event::Checkpointed { .. } => self.may_finish(),
            Event::Completed => self.may_complete(),
        }
    }

    pub fn open_change(&self) -> Result<&Change> {
        self.change
            .as_ref()
            .ok_or_else(|| Refusal::wrong_state("no change is open", advice!["declare one with ", step("begin")]))
    }

    fn no_open_change(&self) -> Result<()> {
        let Some(change) = &self.change else { return Ok(()) };
        let message =
            format!("change {} is still open: {}", change.number, wording::one_line(&change.declaration.outcome));
        Err(Refusal::wrong_state(
            message,
            advice!["close it with ", step("commit"), " or ", step("abandon"), ", or widen it with ", step("extend")],
        ))
    }

    fn may_begin(&self, declaration: &Declaration) -> Result<()> {
        let known: Vec<_> =
            self.registered().map(|_| self.requirements())?.map(|requirement| requirement.id.as_str()).collect();
        self.no_open_change()?;
        // Where none are registered, requirement ids are only labels.
        if let Some(unknown) =
            declaration.requirements.iter().find(|id| !known.is_empty() && !known.contains(&id.as_str()))
        {
            return Err(Refusal::invalid(
                format!("{unknown:?} is no registered requirement"),
                format!("use {}", wording::list(known)),
            ));
        }
        if let Some(number) = declaration.resume.filter(|number| !self.unfinished.contains_key(number)) {
            return Err(Refusal::invalid(
                format!("change {number} is not kept as work in progress"),
                advice![step("status"), " lists those"],
            ));
        }
        declaration.scope.within_limits()
    }

    pub fn look_is_due(&self) -> bool {
        self.policy().reviewed() && self.applies_since_look >= APPLIES_BETWEEN_LOOKS
    }

    pub fn may_edit(&self) -> Result<()> {
        self.registered()?;
        let message = format!("with review on, a look is due after every {APPLIES_BETWEEN_LOOKS} batches");
        demand(!self.look_is_due(), message, advice![step("look"), ", then send the batch again"])
    }

    fn held_ticket(&self, id: Hash) -> Result<&Ticket> {
        let ticket = self.tickets.iter().find(|ticket| ticket.id == id);
        let ticket =
            ticket.ok_or_else(|| bad_ticket("the ticket is spent, or was never issued for the open change"))?;
        if self.fingerprint() == Some(ticket.fingerprint) {
            Ok(ticket)
        } else {
            Err(bad_ticket("the scene has changed since the ticket was issued"))
        }
    }

    /// A ticket must be good when its work starts, however long that then takes.
    pub fn may_spend(&self, id: Hash, payload: Hash, now: Timestamp) -> Result<()> {
        match self.held_ticket(id)? {
            ticket if ticket.expires < now => Err(bad_ticket(format!("the ticket expired at {:.0}", ticket.expires))),
            ticket if ticket.payload != payload => Err(Refusal::new(
                Code::InvalidTicket,
                "the ticket is for another payload",
                "send exactly the payload that it was issued for",
            )),
            _ => self.may_edit(),
        }
    }

    /// Whether the open change has done something that policy wants reviewed.
    pub fn change_needs_seal(&self) -> bool {
        let edited = |change: &Change| {
            change.needs_review || (change.batches > 0 && Some(change.start.fingerprint) != self.fingerprint())
        };
        self.policy().governed() && self.change.as_ref().is_some_and(edited)
    }

    fn may_abandon(&self, kept: bool) -> Result<()> {
        self.open_change()?;
        let next = advice![
            step("abandon").option("revert", true),
            " undoes them; ",
            step("abandon").option("keep", true),
            " keeps them as work in progress"
        ];
        demand(kept || !self.change_needs_seal(), "the change has edits that no review has passed", next)
    }

    fn may_commit(&self) -> Result<()> {
        let change = self.open_change()?;
        if !self.change_needs_seal() {
            return Ok(());
        }
        let round = self.accepted_round()?;
        demand(
            round.manifest.change == Some(change.number),
            "the last round reviewed another change",
            advice![step("seal")],
        )
    }

    /// The strict check that covers the scene as it is, with exactly these files.
    pub fn asset_receipt_for(&self, uses: &BTreeMap<String, Option<Hash>>) -> Result<Option<u64>> {
        let receipt = self
            .asset_receipt
            .as_ref()
            .filter(|receipt| Some(receipt.fingerprint) == self.fingerprint() && receipt.files == Hash::of_json(uses));
        let message =
            "the scene uses files, and they have not been checked against their records since the last change";
        demand(uses.is_empty() || receipt.is_some(), message, advice![step("assets")])
            .map(|()| receipt.map(|receipt| receipt.entry))
    }

    pub fn may_seal(&self) -> Result<()> {
        self.registered()?;
        let looked = !self.policy().reviewed() || self.looked == self.fingerprint();
        demand(looked, "with review on, a look at the final scene is due before a seal", advice![step("look")])?;
        demand(
            self.finalized == self.fingerprint(),
            "the scene as it is now has not been finalized",
            advice![step("finalize")],
        )
    }

    /// The requirements that a round sealed now would cover.
    pub fn requirements_to_seal(&self, full_spec: bool) -> Vec<String> {
        let served = self
            .change
            .iter()
            .filter(|_| !full_spec)
            .flat_map(|change| &change.declaration.requirements)
            .collect::<Vec<_>>();
        let all = self.requirements().map(|requirement| &requirement.id);
        all.filter(|id| served.is_empty() || served.contains(id)).cloned().collect()
    }

    /// The graders of a round on these requirements.
    pub fn roster(&self, requirements: &[String]) -> Vec<String> {
        let Some(registration) = &self.registration else { return Vec::new() };
        let others = registration.config.graders.iter().map(|grader| grader.name.as_str());
        let unchecked =
            registration.requirements.iter().any(|known| known.expect.is_empty() && requirements.contains(&known.id));
        let chosen: Vec<_> = match registration.config.policy.review {
            Review::Off => unchecked.then_some(SELF).into_iter().collect(),
            Review::Single => others.take(1).collect(),
            Review::All => others.collect(),
        };
        [TECHNICAL, SPEC].into_iter().chain(chosen).map(String::from).collect()
    }

    fn check_manifest(&self, manifest: &Manifest) -> Result<()> {
        let true_to_state = Some(manifest.scene.fingerprint) == self.fingerprint()
            && manifest.registration == self.registered()?.hash()
            && manifest.change == self.change.as_ref().map(|change| change.number)
            && manifest.requirements == self.requirements_to_seal(manifest.full_spec)
            && manifest.graders == self.roster(&manifest.requirements)
            && manifest.round == self.rounds_sealed + 1;
        demand(true_to_state, "the project has changed while the round was being sealed", advice![step("seal")])?;
        self.asset_receipt_for(&manifest.uses)?;
        // Sealing the same work again must not be a way to ask a grader until it says yes.
        let Ok(last) = self.fresh_round() else { return Ok(()) };
        let failed = last.verdict() != Some(Verdict::Pass)
            && (last.overruled.is_some()
                || last.reports.values().any(|report| report.verdict == Verdict::ChangesRequired));
        let message = format!("round {} asked for changes, and nothing has changed since", last.manifest.name());
        demand(
            !failed || last.manifest.uses != manifest.uses,
            message,
            advice!["fix its findings first; ", step("review"), " lists them"],
        )
    }

    /// The last round, if all that it judged is still so.
    pub fn fresh_round(&self) -> Result<&Round> {
        let seal = advice![step("finalize"), ", then ", step("seal")];
        let round = self.round.as_ref().ok_or_else(|| Refusal::wrong_state("no round has been sealed", seal))?;
        let cause = match &round.outdated_by {
            _ if Some(round.manifest.scene.fingerprint) != self.fingerprint() => "the scene has changed".into(),
            _ if round.manifest.registration != self.registered()?.hash() => "the registration has changed".into(),
            Some(path) => format!("{path} has changed"),
            None => return Ok(round),
        };
        Err(round.manifest.stale(&cause))
    }

    pub fn unsettled_round(&self) -> Result<&Round> {
        let round = self.fresh_round()?;
        demand(!round.is_settled(), format!("round {} has its verdict", round.manifest.name()), self.next().instruction)
            .map(|()| round)
    }

    fn awaiting(&self, grader: &str) -> Result<&Round> {
        let round = self.unsettled_round()?;
        let message = format!("round {} awaits no report from {grader:?}", round.manifest.name());
        demand(round.awaited().contains(&grader), message, advice![step("review")]).map(|()| round)
    }

    /// The grader who holds this ticket, if it is still good.
    pub fn grader_with(&self, ticket: Hash, now: Timestamp) -> Result<&str> {
        let refusal = |cause: &str| Refusal::new(Code::InvalidTicket, cause, "ask the orchestrator for a fresh token");
        match self.unsettled_round()?.assignments.iter().find(|(_, assignment)| assignment.ticket == ticket) {
            None => Err(refusal("the token is spent, replaced, or not of this round")),
            Some((grader, assignment)) if assignment.expires < now => {
                Err(refusal("the report is late: its token has expired").with("grader", grader))
            }
            Some((grader, _)) => Ok(grader),
        }
    }

    pub fn passed_round(&self) -> Result<&Round> {
        let round = self.fresh_round()?;
        let standing = round.verdict().map_or("has no verdict yet".into(), |verdict| format!("is {verdict}"));
        // The next step after a pass asks this very question, so it is worked out only for a refusal.
        match round.verdict() {
            Some(Verdict::Pass) => Ok(round),
            _ => Err(Refusal::wrong_state(
                format!("round {} {standing}", round.manifest.name()),
                self.next().instruction,
            )),
        }
    }

    fn accepted_round(&self) -> Result<&Round> {
        let round = self.passed_round()?;
        let approved = round.approved || self.policy().autonomy == Autonomy::Full;
        demand(approved, format!("the user has not approved round {}", round.manifest.name()), advice![step("approve")])
            .map(|()| round)
    }

    /// With review off and no requirements there is no spec to pass. Under review, a further file needs a pass once it
    /// has had a round.
    pub fn needs_final_pass(&self) -> bool {
        let is_under_review = self.scene_path == self.first || self.round.is_some();
        (self.policy().governed() && is_under_review) || self.requirements().next().is_some()
    }

    /// The project is complete only once every file may be finished.
    pub fn may_complete(&self) -> Result<()> {
        self.scene_paths().try_for_each(|path| {
            let finished = self.of(Some(path)).may_finish();
            finished.map_err(|refusal| if self.has_several_files() { refusal.in_file(path) } else { refusal })
        })
    }

    pub fn may_finish(&self) -> Result<()> {
        self.registered()?;
        self.no_open_change()?;
        if let Some((number, outcome)) = self.unfinished.first_key_value() {
            let message = format!("change {number} is kept as work in progress: {}", wording::one_line(outcome));
            return Err(Refusal::wrong_state(
                message,
                advice!["take it up: ", step("begin"), format!(" with \"resume\": {number}")],
            ));
        }
        if !self.needs_final_pass() {
            return Ok(());
        }
        let round = self.accepted_round()?;
        demand(
            round.manifest.full_spec,
            format!("round {} covered only some requirements", round.manifest.name()),
            advice![step("seal")],
        )
    }
}

impl Manifest {
    pub fn stale(&self, cause: &str) -> Refusal {
        Refusal::wrong_state(
            format!("round {} is stale: {cause} since it was sealed", self.name()),
            advice![step("finalize"), ", then ", step("seal")],
        )
    }
}
