//! What a run tells its host: logs, progress, saves, audit and telemetry. None of it can fail the run.

use std::rc::Rc;

use super::run::Run;
use super::{ArmCounts, Progress, ProgressStep};
use crate::chat::ErrorClass;
use crate::govern::{Attempt, AuditEvent, Signal, SignalKind};
use crate::host::{Hook, LogEntry, Severity};
use crate::json::encode;
use crate::record::{RunRecord, Summary, withhold};

impl Run {
    pub fn log(&self, severity: Severity, message: &str) {
        let mut message = self.secrets.redact(message);
        let limit = message.char_indices().nth(self.plan.settings.max_error_length as usize);
        if let Some((cut, _)) = limit {
            message.truncate(cut);
            message.push('…');
        }
        self.context.host.logger.log(LogEntry {
            run_id: Some(self.summary.id.clone()),
            prompt: self.record.prompt.clone(),
            model: self.summary.model.clone(),
            ..LogEntry::new(severity, self.record.kind.as_str(), message)
        });
    }

    pub fn is_verbose(&self) -> bool {
        self.plan.settings.verbose
    }

    /// Adds a warning to the result, and logs it the first time that this engine sees it.
    pub fn warn(&mut self, warning: String) {
        const MOST_REMEMBERED: usize = 1000;
        let warning = self.secrets.redact(&warning);
        let is_new = {
            let mut warned = self.engine.warned.borrow_mut();
            if warned.len() >= MOST_REMEMBERED {
                warned.clear();
            }
            warned.insert(warning.clone(), ()).is_none()
        };
        if is_new {
            self.log(Severity::Warning, &warning);
        }
        if !self.summary.warnings.contains(&warning) {
            self.summary.warnings.push(warning);
        }
    }

    /// Asks a host's hook, if there is one. One that throws is logged and ignored.
    pub fn ask<Question, Decision>(
        &self,
        name: &str,
        hook: Option<&Hook<Question, Decision>>,
        question: impl FnOnce() -> Question,
    ) -> Option<Decision> {
        hook?(&question()).inspect_err(|problem| self.log_hook_failure(name, problem)).ok()?
    }

    pub fn log_hook_failure(&self, name: &str, problem: &str) {
        self.log(Severity::Error, &format!("`{name}` failed and was ignored: {problem}"));
    }

    pub fn progress(&self, step: ProgressStep, arms: Option<ArmCounts>) {
        if self.is_verbose() {
            self.log(Severity::Debug, step.as_str());
        }
        self.ask("onProgress", self.context.on_progress.as_ref(), || Progress {
            run_id: self.summary.id.clone(),
            step,
            model: self.summary.model.clone(),
            attempts: self.summary.attempts.len() as u32,
            arms,
        });
    }

    pub fn save(&self, record: &Rc<RunRecord>, is_new: bool) {
        let services = &self.context.services;
        let Some(store) = services.store.clone().filter(|_| self.engine.catalog.records.enabled) else {
            return;
        };
        let record = record.clone();
        let save = move || if is_new { store.insert(&record) } else { store.update(&record) };
        self.lineage.records.push(&self.context.host, &services.saves, "store", Box::new(save));
    }

    /// Logs and audits the latest attempt, now that it is known whether another follows.
    pub fn announce_attempt(&mut self, will_retry: bool, explanation: Option<String>) {
        let Some(attempt) = self.summary.attempts.last_mut() else { return };
        attempt.will_retry = will_retry;
        let Some(attempt) = self.summary.attempts.last() else { return };
        if let Some(error) = attempt.error.as_ref().filter(|error| error.class != ErrorClass::Cancelled) {
            // A log keeps no more of the conversation than a record does.
            let mut error = error.clone();
            if !self.keeps_content() {
                withhold(&mut error);
            }
            let mut line = format!(
                "attempt {} ({} at {}) failed after {} ms, {}: {}: {}",
                attempt.number,
                attempt.model,
                attempt.vendor,
                attempt.duration_ms,
                if will_retry { "trying again" } else { "giving up" },
                error.class,
                error.message,
            );
            if self.is_verbose() {
                line += &format!("\n{}", encode(&Attempt { error: Some(error), ..attempt.clone() }));
            }
            self.log(Severity::Warning, &line);
        }
        let services = &self.context.services;
        if let Some(audit) = services.audit.clone() {
            let event = AuditEvent::new(attempt, &self.summary.id, self.agent_id(), explanation);
            self.lineage.audits.push(
                &self.context.host,
                &services.saves,
                "audit",
                Box::new(move || audit(&event)),
            );
        }
    }

    pub fn signal(&self, kind: SignalKind, category: Option<String>) {
        let signal = Signal {
            kind,
            run_id: self.summary.id.clone(),
            agent_id: self.request.details.agent_id.clone(),
            model: self.summary.model.clone().unwrap_or_default(),
            category,
        };
        self.engine.counters.borrow_mut().count(&signal);
        self.ask("telemetry", self.context.services.telemetry.as_ref(), || signal);
    }

    pub fn announce_end(&self) {
        if self.summary.refused && self.record.parent_id.is_none() {
            self.engine.counters.borrow_mut().unserved += 1;
        }
        let was_logged = self.summary.attempts.last().is_some_and(|attempt| attempt.error.is_some());
        match &self.summary.error {
            Some(error)
                if !was_logged && !matches!(error.class, ErrorClass::Cancelled | ErrorClass::Refusal) =>
            {
                let has_children = !self.result.child_records.is_empty();
                let unquoted =
                    || Summary::without_quotes(&Rc::new(self.summary.clone()), has_children).error.clone();
                let unquoted = (!self.keeps_content()).then(unquoted).flatten();
                let error = unquoted.as_ref().unwrap_or(error);
                self.log(Severity::Warning, &format!("the run failed: {}: {}", error.class, error.message));
            }
            _ if self.is_verbose() => self.log(Severity::Debug, self.summary.status.as_str()),
            _ => {}
        }
    }
}
