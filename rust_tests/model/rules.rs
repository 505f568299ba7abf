//! Random walks through the rules. Each step is a well-formed event, whether or not it is due.

use std::collections::BTreeSet;

use blendgate_model::{Entry, Event, Hash, State, report::Verdict};
use proptest::{prelude::*, test_runner::TestRunner};
use serde_json::{Value, json};

const LATER: &str = "2027-01-02T00:00:00Z";
/// In the order of a reviewed change, from its declaration to the end of the project.
const STEPS: [&str; 14] = [
    "began",
    "ticketed",
    "applied",
    "looked",
    "finalized",
    "sealed",
    "assigned",
    "graded",
    "reviewed",
    "approved",
    "committed",
    "completed",
    "abandoned",
    "adopted",
];

pub fn entry(state: &State, event: Value) -> Entry {
    let (time, event) = ("2027-01-01T00:00:00Z".parse().unwrap(), serde_json::from_value(event).unwrap());
    Entry::new(state.seq + 1, time, "test".into(), event, state.heads.clone())
}

fn scene(number: u64) -> Value {
    json!({"sha256": Hash::of(number.to_le_bytes()), "fingerprint": Hash::of(number.to_string()), "blender": "4.5"})
}

fn sealed(state: &State) -> Value {
    let manifest: blendgate_model::round::Manifest = serde_json::from_value(json!({
        "format": 2, "round": state.round.as_ref().map_or(1, |round| round.manifest.round + 1), "folder": "evidence",
        "scene_path": "scene.blend", "scene": state.scene, "blender_version": "4.5.0", "base_commit": "",
        "registration": state.registration.as_ref().unwrap().hash(), "specs": {}, "change": state.change.as_ref().map(|change| change.number),
        "milestone": "", "tasks": [], "requirements": [], "full_spec": true, "scenes": [], "graders": state.roster(&[]),
        "self_review": true, "evidence": {}, "uses": {}, "asset_receipt": null,
    }))
    .unwrap();
    json!({"evidence_key": manifest.evidence_key(), "manifest": manifest})
}

/// `is_off` spoils it: another ticket, scene or evidence key, or a failing verdict.
fn event(name: &str, is_off: bool, state: &State) -> Option<Value> {
    let (wrong, round) = (Hash::of("wrong"), state.round.as_ref());
    let fingerprint = state.fingerprint().filter(|_| !is_off).unwrap_or(wrong);
    let (grader, change) = (round.and_then(|round| round.awaited().first().copied()), state.changes_begun);
    let mut event = match name {
        "began" => json!({"change": {"outcome": "A change", "objects": ["A"]}, "implied": false}),
        "ticketed" => {
            json!({"ticket": {"id": Hash::of(state.seq.to_string()), "payload": wrong, "fingerprint": fingerprint, "expires": LATER}})
        }
        "applied" => {
            let ticket = state.tickets.last().filter(|_| !is_off).map_or(wrong, |ticket| ticket.id);
            json!({"ticket": ticket, "outcome": "", "scene": scene(state.seq), "changes": [], "problems": {"caused": [], "cured": []}})
        }
        "looked" | "finalized" => json!({"fingerprint": fingerprint, "summary": ""}),
        "sealed" => sealed(state),
        "assigned" => json!({"grader": grader?, "assignment": {"ticket": Hash::of(grader?), "expires": LATER}}),
        "graded" => {
            let manifest = &round?.manifest;
            let scene_hash = if is_off { wrong } else { manifest.scene.sha256 };
            let report = json!({"verdict": "PASS", "scene_hash": scene_hash, "evidence_key": manifest.evidence_key()});
            json!({"grader": grader?, "ticket": Hash::of(grader?), "report": report})
        }
        "reviewed" => {
            let mut decision = round?.decide(&state.findings);
            decision.verdict = if is_off { Verdict::Pass } else { decision.verdict };
            json!({"round": round?.manifest.round, "decision": decision})
        }
        "approved" => json!({"evidence_key": if is_off { wrong } else { round?.manifest.evidence_key() }}),
        "committed" | "abandoned" => json!({"change": change, "implied": false, "kept": !is_off}),
        "adopted" => json!({"scene": scene(state.seq), "changes": []}),
        _ => json!({}),
    };
    event["event"] = name.into();
    Some(event)
}

fn reviewed_project() -> State {
    let config = json!({"format": 2, "scene": "scene.blend", "policy": {"review": "all"}});
    let registration = json!({"config": config, "requirements": [], "documents": {}});
    let mut state = State::default();
    for event in [
        json!({"event": "created", "path": "scene.blend", "scene": scene(0)}),
        json!({"event": "registered", "registration": registration}),
    ] {
        let entry = entry(&state, event);
        state.admit(&entry).unwrap();
        state.advance(&entry, entry.line().1);
    }
    state
}

/// What must have been so for an event to be admitted, judged from the events before it and not from the state.
fn was_due(event: &Event, earlier: &[Event]) -> bool {
    let since = |is_start: fn(&Event) -> bool| &earlier[earlier.iter().rposition(is_start).map_or(0, |at| at + 1)..];
    let (on_this_scene, in_this_round) =
        (since(|event| event.scene().is_some()), since(|event| matches!(event, Event::Sealed { .. })));
    let is_open = since(|event| matches!(event, Event::Committed { .. } | Event::Abandoned { .. }))
        .iter()
        .any(|event| matches!(event, Event::Began { .. }));
    let has_passed = on_this_scene.iter().any(|event| matches!(event, Event::Sealed { .. }))
        && in_this_round
            .iter()
            .any(|event| matches!(event, Event::Reviewed { decision, .. } if decision.verdict == Verdict::Pass));
    match event {
        Event::Began { .. } | Event::Completed => !is_open,
        Event::Applied { ticket: spent, .. } => {
            is_open
                && on_this_scene.iter().any(|event| matches!(event, Event::Ticketed { ticket } if ticket.id == *spent))
        }
        Event::Sealed { .. } => {
            on_this_scene.iter().any(|event| matches!(event, Event::Looked { .. }))
                && on_this_scene.iter().any(|event| matches!(event, Event::Finalized { .. }))
        }
        Event::Reviewed { decision, .. } => {
            decision.verdict != Verdict::Pass || in_this_round.iter().any(|event| matches!(event, Event::Graded { .. }))
        }
        Event::Approved { .. } => has_passed,
        Event::Committed { .. } => {
            is_open
                && (has_passed
                    || !since(|event| matches!(event, Event::Began { .. }))
                        .iter()
                        .any(|event| matches!(event, Event::Applied { .. })))
        }
        _ => true,
    }
}

#[test]
fn no_order_of_events_gets_round_the_rules() {
    // Most steps go on to the next event, so that walks get as far as a review. The others jump anywhere.
    let step = (prop::option::weighted(0.25, 0..STEPS.len()), prop::bool::weighted(0.1));
    let reached = std::cell::RefCell::new(BTreeSet::new());
    let walk = |steps: Vec<(Option<usize>, bool)>| {
        let (mut state, mut admitted, mut at) = (reviewed_project(), Vec::new(), 0);
        for (jump, is_off) in steps {
            at = jump.unwrap_or(at) % STEPS.len();
            if let Some(entry) = event(STEPS[at], is_off, &state)
                .map(|event| entry(&state, event))
                .filter(|entry| state.admit(entry).is_ok())
            {
                prop_assert!(
                    was_due(&entry.event, &admitted),
                    "{} after {:?}",
                    STEPS[at],
                    admitted.iter().map(Event::kind).collect::<Vec<_>>()
                );
                state.advance(&entry, entry.line().1);
                admitted.push(entry.event);
                reached.borrow_mut().insert(STEPS[at]);
            }
            prop_assert!(!state.next().instruction.is_empty());
            at += 1;
        }
        Ok(())
    };
    TestRunner::new(crate::seeded::cases(400)).run(&prop::collection::vec(step, 0..60), walk).unwrap();
    assert_eq!(reached.into_inner(), BTreeSet::from(STEPS));
}
