//! One attempt: reserve, call, price and settle.

use std::cell::Cell;

use super::connection::{Activity, Closed, Connection, Destination};
use super::operation::Call;
use crate::chat::{Error, ErrorClass, Money};
use crate::engine::billing::Bill;
use crate::engine::budget::Reservation;
use crate::engine::run::Run;
use crate::govern::{Attempt, OutputMeter};

/// A caller who leaves sooner than this has changed its mind, and not given up on the provider.
const SHORTEST_WAIT_FOR_HEADERS_MS: u64 = 2000;
/// The same once the provider has responded, when it may be thinking between two pings.
const SHORTEST_WAIT_FOR_MORE_MS: u64 = 20_000;

/// An attempt that has ended. The loop fills in its number, and whether another follows.
pub struct Attempted {
    pub attempt: Attempt,
    /// A refusal's own words, for the audit log.
    pub explanation: Option<String>,
}

pub async fn attempt(
    run: &Run,
    destination: &Destination,
    call: &mut dyn Call,
    is_hedge: bool,
    activity: &Activity,
) -> Attempted {
    let offering = destination.target.offering();
    let number = run.count_calls(1);
    run.reporter.attempt_started(&offering.model);
    let started = Attempt {
        model: offering.model.clone(),
        vendor: offering.vendor.name.clone(),
        api_name: offering.api_name.clone(),
        started_at: run.now(),
        cost_usd: Some(Money::ZERO),
        is_hedge,
        ..Attempt::default()
    };
    let demand = if run.budget().is_some() { call.demand(offering) } else { None };
    let mut reservation = None;
    if let Some(demand) = demand {
        // Boxed, here and below, so that a call without a budget has a small future.
        match Box::pin(Reservation::make(run, number, offering, demand, &activity.cancellation)).await {
            Ok(made) => reservation = Some(made),
            Err(denied) => {
                return Attempted { attempt: Attempt { error: Some(denied), ..started }, explanation: None };
            }
        }
    }

    let notes = call.notes();
    let output = Cell::new(OutputMeter::new(run.now()));
    let state = &run.engine.state;
    state.circuits.begin(offering, run.agent_id(), &run.plan.settings, started.started_at);
    let under_way = state.traffic.begin(offering, || call.estimate(), started.started_at);
    let mut connection = Connection::new(run, destination, activity, &output, number);
    let mut sending = call.send(&mut connection);
    if let Some(reservation) = &reservation {
        sending = Box::pin(reservation.cover(sending, &output));
    }
    let error = sending.await.err();
    let closed = connection.close();
    let ended_at = run.now();
    note_health(run, destination, error.as_ref(), &closed, ended_at);

    let mut observed = call.observed();
    notes.review(run, offering, &mut observed.metering);
    let bill = if closed.may_be_billed {
        Bill::of(run, offering, &observed, &|| {
            notes.estimate(run, call.estimate(), &output.get(), error.as_ref())
        })
    } else {
        Bill::NOTHING
    };
    let has_failed = error.as_ref().is_some_and(|error| error.class != ErrorClass::Cancelled);
    state.traffic.end(offering, under_way, bill.usage, has_failed, ended_at);
    if let Some(reservation) = reservation {
        Box::pin(reservation.settle(&bill, &activity.cancellation)).await;
    }

    let secrets = &run.reporter.secrets;
    let refusal = observed.finish.as_ref().and_then(|finish| finish.refusal.as_ref());
    let explanation = refusal.and_then(|refusal| Some(secrets.redact(refusal.explanation.as_ref()?)));
    let attempt = Attempt {
        duration_ms: ended_at.saturating_sub(started.started_at),
        first_content_ms: closed.first_content_at.map(|at| at.saturating_sub(started.started_at)),
        category: refusal.and_then(|refusal| refusal.category.clone()),
        stop_reason: if error.is_none() { observed.finish.map(|finish| finish.reason) } else { None },
        error: error.map(|error| secrets.redacted(error)),
        reported_model: observed.reported_model,
        usage: bill.usage,
        cost_usd: bill.cost,
        is_fallback: observed.is_fallback,
        credit_redeemed: observed.metering.credit_redeemed,
        ..started
    };
    Attempted { attempt, explanation }
}

/// Tells the circuits and cooldowns what the call showed of its provider.
fn note_health(run: &Run, destination: &Destination, error: Option<&Error>, closed: &Closed, now: u64) {
    if closed.consumer_stalled {
        return;
    }
    let shortest_wait_ms =
        if closed.has_responded { SHORTEST_WAIT_FOR_MORE_MS } else { SHORTEST_WAIT_FOR_HEADERS_MS };
    let was_silent = closed.silent_since.is_some_and(|since| now.saturating_sub(since) >= shortest_wait_ms);
    let failure = error.map(|error| match error.class {
        // A provider that hangs never fails by itself: its callers always leave first.
        ErrorClass::Cancelled | ErrorClass::Deadline if was_silent => ErrorClass::Network,
        class => class,
    });
    run.engine.state.circuits.end(
        destination.target.offering(),
        run.agent_id(),
        failure,
        &run.plan.settings,
        now,
    );
    if let Some(error) = error {
        run.engine.state.cooldowns.note(&destination.target, error, now);
    }
}
