//! One cell: its prompt rendered, its provider asked, and the answer graded.

use std::cell::RefCell;

use super::history::History;
use super::hooks::{CellHooks, CellTest};
use super::render::{Place, complete_vars, render_prompt};
use super::schedule::Group;
use crate::eval::assertions::{
    Answered, Grade, compare_cells, grade_all, grade_decision, score_with, transform,
};
use crate::eval::providers::Question;
use crate::eval::result::{AssertionStatus, Cell, CellStatus};
use crate::eval::session::{Output, Receipt, Session, Stop};
use crate::eval::suite::{CONVERSATION, PromptBody, Suite};
use crate::eval::summary::known_cost;
use crate::eval::template::template_data;
use crate::eval::values::{Members, document};

pub struct CellRunner<'a> {
    pub session: &'a Session<'a>,
    pub suite: &'a Suite,
    pub hooks: CellHooks<'a>,
    pub history: RefCell<History>,
}

impl CellRunner<'_> {
    /// Fills in cells that know only their places.
    pub async fn run_group(&self, mut cells: Group) -> Group {
        for cell in &mut cells {
            self.run(cell).await;
        }
        if let Err(stop) = self.compare(&mut cells).await {
            // None of them has its whole verdict.
            for cell in cells.iter_mut().filter(|cell| cell.status != CellStatus::Error) {
                self.conclude(cell, Err(stop.clone()));
            }
        }
        cells
    }

    fn place_of(&self, cell: &Cell) -> Option<Place<'_>> {
        let (case, (provider, prompt)) =
            self.suite.cases.get(cell.case).zip(self.suite.columns.get(cell.column))?;
        Some(Place { case, provider: case.settings.provider.as_ref().unwrap_or(provider), prompt })
    }

    async fn run(&self, cell: &mut Cell) {
        let (Some(place), false) = (self.place_of(cell), self.session.is_halted()) else {
            return self.conclude(cell, Err(Stop::Halted));
        };
        let mut test = CellTest::of(place.case);
        let mut receipt = Receipt::default();
        let outcome = self.answer_and_grade(place, &mut test, cell, &mut receipt).await;
        self.conclude(cell, outcome);
        cell.cached = receipt.was_cached.then_some(true);
        cell.model = receipt.model;
        cell.latency_ms = receipt.latency_ms;
        cell.cost_usd = receipt.cost;
        cell.input_tokens = receipt.input_tokens;
        cell.output_tokens = receipt.output_tokens;
        self.hooks.after_each(&test, cell).await;

        let delay_ms = place.provider.delay_ms.unwrap_or(self.suite.delay_ms);
        if delay_ms > 0 && !receipt.was_cached {
            self.session.sleep(delay_ms).await;
        }
    }

    fn conclude(&self, cell: &mut Cell, outcome: Result<Grade, Stop>) {
        let is_cancelled = self.session.context.cancellation.is_cancelled();
        let (status, score, reason) = match outcome {
            Ok(Grade { status: AssertionStatus::Pass, score, reason, .. }) => {
                (CellStatus::Pass, score, reason)
            }
            Ok(Grade { status: AssertionStatus::Fail, score, reason, .. }) => {
                (CellStatus::Fail, score, reason)
            }
            Ok(Grade { reason, .. }) | Err(Stop::Failed(reason)) => (CellStatus::Error, 0.0, reason),
            Err(Stop::Halted) if is_cancelled => (CellStatus::Skipped, 0.0, "Cancelled".into()),
            Err(Stop::Halted) => (CellStatus::Skipped, 0.0, "Stopped by the spending cap".into()),
        };
        cell.status = status;
        cell.score = score;
        cell.reason = reason;
        for text in [&mut cell.prompt, &mut cell.output, &mut cell.reason] {
            self.session.common.secrets.strike(text);
        }
    }

    async fn answer_and_grade(
        &self,
        place: Place<'_>,
        test: &mut CellTest,
        cell: &mut Cell,
        receipt: &mut Receipt,
    ) -> Result<Grade, Stop> {
        let (session, Place { case, provider, prompt }) = (self.session, place);
        let settings = &case.settings;
        test.vars.extend(self.history.borrow().stored_outputs(cell));
        if let Some(name) = &settings.store_output_as {
            self.history.borrow_mut().store_output(cell, name, None);
        }
        self.hooks.before_each(test).await?;
        if self.suite.uses_conversation && settings.skips_conversation != Some(true) {
            test.vars.insert(CONVERSATION.into(), self.history.borrow().conversation(cell, case));
        }
        complete_vars(session, place, &mut test.vars).await?;
        let data = template_data(&test.vars, &session.common.env);
        let mut config = provider.config_for(session, &data).await?;
        config.extend(prompt.config.for_case(session, &data).await?);
        let rendered = render_prompt(session, place, &test.vars, &mut config).await?;
        config.extend(settings.config.for_case(session, &data).await?);
        cell.prompt.clone_from(&rendered);

        let question = Question {
            prompt: &rendered,
            prompt_label: &prompt.name,
            config: &config,
            vars: &test.vars,
            test: &test.written,
            repeat: cell.repeat,
            stored: if let PromptBody::Stored(name) = &prompt.body { Some(name) } else { None },
            questions: prompt.questions.as_ref(),
            verdict_schema: None,
        };
        let answer = match &settings.output {
            Some(output) => {
                *receipt = Receipt::free();
                Ok(Output::of(document(output)?.root()))
            }
            None => provider.ask(session, &question, receipt).await,
        };
        if self.suite.uses_conversation {
            let silence = Output::default();
            self.history.borrow_mut().add_turn(
                cell,
                case,
                &rendered,
                answer.as_ref().unwrap_or(&silence),
                receipt,
            );
        }
        let answer = answer?;
        cell.output.clone_from(&answer.text);

        let answered = Answered {
            session,
            provider,
            graders: &settings.graders,
            vars: &test.vars,
            test: &test.written,
            data: &data,
            prompt: &rendered,
            config: &config,
            repeat: cell.repeat,
            receipt,
            provided: &answer,
            is_transformed: settings.transform.is_some(),
            cost: None.into(),
        };
        self.grade(place, test, answered, cell).await
    }

    async fn grade(
        &self,
        place: Place<'_>,
        test: &CellTest,
        answered: Answered<'_>,
        cell: &mut Cell,
    ) -> Result<Grade, Stop> {
        let settings = &place.case.settings;
        let decision = grade_decision(&answered.provided.text, &settings.answers);
        cell.accuracy = decision.accuracy;
        cell.brier = decision.brier;

        let provided = match &place.provider.transform {
            Some(script) => transform(&answered, script, answered.provided).await?,
            None => answered.provided.clone(),
        };
        let answered = Answered { provided: &provided, ..answered };
        let output = match &settings.transform {
            Some(script) => transform(&answered, script, &provided).await?,
            None => provided.clone(),
        };
        cell.output.clone_from(&output.text);
        if let Some(name) = &settings.store_output_as {
            self.history.borrow_mut().store_output(cell, name, Some(&output));
        }

        let results = grade_all(&answered, &test.assertions, &output).await;
        cell.grading_cost_usd = answered.cost.get();
        cell.assertions = decision.results.into_iter().chain(results?).collect();
        let grade = Grade::of_all(&cell.assertions, test.threshold);
        match &settings.scoring {
            Some(script) if grade.status != AssertionStatus::Error && !cell.assertions.is_empty() => {
                score_with(&answered, script, &cell.assertions, test.threshold).await
            }
            _ => Ok(grade),
        }
    }

    /// Applies the assertions that choose among a case's cells. A cell that gave no answer takes no part.
    async fn compare(&self, cells: &mut [Cell]) -> Result<(), Stop> {
        let Some((first, place)) = cells.first().and_then(|cell| Some((cell, self.place_of(cell)?))) else {
            return Ok(());
        };
        let (case, repeat) = (place.case, first.repeat);
        for assertion in case.settings.assertions.iter().filter(|assertion| assertion.compares_cells()) {
            if cells.iter().any(|cell| cell.status == CellStatus::Skipped) {
                return Err(Stop::Halted);
            }
            let shared = Answered {
                session: self.session,
                provider: place.provider,
                graders: &case.settings.graders,
                vars: &case.vars,
                test: &case.settings.written,
                data: &template_data(&case.vars, &self.session.common.env),
                prompt: "",
                config: &Members::new(),
                repeat,
                receipt: &Receipt::default(),
                provided: &Output::default(),
                is_transformed: false,
                cost: None.into(),
            };
            let mut rivals: Vec<_> =
                cells.iter_mut().filter(|cell| cell.status != CellStatus::Error).collect();
            let results =
                compare_cells(&shared, assertion, &rivals.iter().map(|cell| &**cell).collect::<Vec<_>>())
                    .await;
            if let Some(cell) = rivals.first_mut() {
                cell.grading_cost_usd = known_cost([cell.grading_cost_usd, shared.cost.get()]);
            }
            for (cell, result) in rivals.into_iter().zip(results?) {
                if result.status != AssertionStatus::Pass {
                    // The reason stays that of an assertion which had failed already.
                    let has_failed =
                        cell.status == CellStatus::Fail && result.status == AssertionStatus::Fail;
                    let reason = if has_failed { cell.reason.clone() } else { result.reason.clone() };
                    self.conclude(
                        cell,
                        Ok(Grade { status: result.status, score: result.score, reason, ..Grade::default() }),
                    );
                }
                cell.assertions.push(result);
            }
        }
        Ok(())
    }
}
