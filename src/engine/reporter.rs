//! What a run tells its host on the way: logs, warnings, progress, audit and telemetry. None of it can
//! fail the run, and no stage reads any of it back.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::instance::Engine;
use super::plan::Plan;
use super::secrets::Secrets;
use super::services::{ArmCounts, Context, Progress, ProgressStep, RunInfo};
use crate::chat::ErrorClass;
use crate::govern::{Attempt, AuditEvent, Signal, SignalKind};
use crate::host::{Hook, LogEntry, Severity};
use crate::json::encode;
use crate::record::{SaveQueue, Summary, withhold};

pub struct Reporter {
    engine: Rc<Engine>,
    context: Context,
    plan: Rc<Plan>,
    audits: SaveQueue,
    pub info: RunInfo,
    /// Struck from everything that is reported.
    pub secrets: Secrets,
    warnings: RefCell<Vec<String>>,
    /// The model last called, and how many attempts have ended. Entries and progress carry them.
    model: RefCell<Option<String>>,
    attempts: Cell<u32>,
}

impl Reporter {
    pub fn new(
        engine: Rc<Engine>,
        context: Context,
        plan: Rc<Plan>,
        audits: SaveQueue,
        info: RunInfo,
    ) -> Self {
        Self {
            engine,
            context,
            plan,
            audits,
            info,
            secrets: Secrets::default(),
            warnings: RefCell::default(),
            model: RefCell::default(),
            attempts: Cell::default(),
        }
    }

    /// Whether records and logs may hold what was said.
    pub fn keeps_content(&self) -> bool {
        self.engine.catalog.records.content.unwrap_or(!self.context.services.is_gateway)
    }

    /// Adds a warning to the result, and logs it the first time that this engine sees it.
    pub fn warn(&self, warning: &str) {
        let warning = self.secrets.redact(warning);
        if self.engine.is_new_warning(&warning) {
            self.log(Severity::Warning, &warning);
        }
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// Asks a host's hook, if there is one. One that throws is logged and ignored.
    pub fn ask<Question, Decision>(
        &self,
        name: &str,
        hook: Option<&Hook<Question, Decision>>,
        question: impl FnOnce() -> Question,
    ) -> Option<Decision> {
        self.unless_failed(name, hook?(&question()))
    }

    /// What a hook answered, or None if it failed, which is logged.
    pub fn unless_failed<T>(&self, hook: &str, answer: Result<Option<T>, String>) -> Option<T> {
        answer.unwrap_or_else(|problem| {
            self.log(Severity::Error, &format!("`{hook}` failed and was ignored: {problem}"));
            None
        })
    }

    pub fn progress(&self, step: ProgressStep) {
        self.progress_of(step, None);
    }

    pub fn arms_progress(&self, arms: ArmCounts) {
        self.progress_of(ProgressStep::Parallel, Some(arms));
    }

    pub fn attempt_started(&self, model: &str) {
        self.model.replace(Some(model.into()));
        self.progress(ProgressStep::Calling);
    }

    /// Logs and audits an attempt. `explanation` is its refusal's.
    pub fn attempt_ended(&self, attempt: &Attempt, explanation: Option<String>) {
        self.attempts.set(attempt.number);
        self.model.replace(Some(attempt.model.clone()));
        self.log_failure(attempt);
        let services = &self.context.services;
        if let Some(audit) = services.audit.clone() {
            let event =
                AuditEvent::new(attempt, &self.info.run_id, self.info.agent_id.as_deref(), explanation);
            self.audits.push(&self.context.host, &services.saves, "audit", Box::new(move || audit(&event)));
        }
    }

    pub fn signal(&self, kind: SignalKind, model: &str, category: Option<String>) {
        let signal = Signal {
            kind,
            run_id: self.info.run_id.clone(),
            agent_id: self.info.agent_id.clone(),
            model: model.into(),
            category,
        };
        self.engine.state.counters.lock().count(&signal);
        self.ask("telemetry", self.context.services.telemetry.as_ref(), || signal);
    }

    /// `summary` is the record's, so it quotes no more than a log may.
    pub fn run_ended(&self, summary: &Summary) {
        if summary.refused && self.info.parent_id.is_none() {
            self.engine.state.counters.lock().unserved += 1;
        }
        let was_logged = summary.attempts.last().is_some_and(|attempt| attempt.error.is_some());
        match &summary.error {
            Some(error)
                if !was_logged && !matches!(error.class, ErrorClass::Cancelled | ErrorClass::Refusal) =>
            {
                self.log(Severity::Warning, &format!("the run failed: {}: {}", error.class, error.message));
            }
            _ if self.plan.settings.verbose => self.log(Severity::Debug, summary.status.as_str()),
            _ => {}
        }
    }

    fn progress_of(&self, step: ProgressStep, arms: Option<ArmCounts>) {
        if self.plan.settings.verbose {
            self.log(Severity::Debug, step.as_str());
        }
        self.ask("onProgress", self.context.on_progress.as_ref(), || Progress {
            run_id: self.info.run_id.clone(),
            step,
            model: self.model.borrow().clone(),
            attempts: self.attempts.get(),
            arms,
        });
    }

    fn log_failure(&self, attempt: &Attempt) {
        let mut error = match &attempt.error {
            Some(error) if error.class != ErrorClass::Cancelled => error.clone(),
            _ => return,
        };
        if !self.keeps_content() {
            withhold(&mut error);
        }
        let mut line = format!(
            "attempt {} ({} at {}) failed after {} ms, {}: {}: {}",
            attempt.number,
            attempt.model,
            attempt.vendor,
            attempt.duration_ms,
            if attempt.will_retry { "trying again" } else { "giving up" },
            error.class,
            error.message,
        );
        if self.plan.settings.verbose {
            line += &format!("\n{}", encode(&Attempt { error: Some(error), ..attempt.clone() }));
        }
        self.log(Severity::Warning, &line);
    }

    fn log(&self, severity: Severity, message: &str) {
        let mut message = self.secrets.redact(message);
        if let Some((cut, _)) = message.char_indices().nth(self.plan.settings.max_error_length as usize) {
            message.truncate(cut);
            message.push('…');
        }
        let model = self.model.borrow().clone();
        self.context.host.logger.log(LogEntry {
            run_id: Some(self.info.run_id.clone()),
            prompt: self.info.prompt.clone(),
            model,
            ..LogEntry::new(severity, self.plan.facts.kind.as_str(), message)
        });
    }
}
