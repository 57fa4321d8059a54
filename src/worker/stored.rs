//! Being a Durable Object: an [`Object`] on the database that `js/worker/state.ts` provides.

use wasm_bindgen::prelude::*;

use crate::gateway::state::records::Tidy;
use crate::gateway::state::{Object, StateCall, StateResponse, StorageError};
use crate::json::{Problem, decode_str, encode};
use crate::web::Database;

#[wasm_bindgen]
pub struct StoredObject(Object);

#[wasm_bindgen]
impl StoredObject {
    #[wasm_bindgen(constructor)]
    pub fn new(database: Database) -> Self {
        Self(Object::new(Box::new(database)))
    }

    #[wasm_bindgen(js_name = shouldWait)]
    pub fn should_wait(&mut self) -> bool {
        self.0.should_wait()
    }

    /// Takes each call as JSON, and returns each one's outcome as JSON.
    pub fn commit(&mut self, calls: Vec<String>, now_ms: f64) -> Vec<String> {
        let mut readable = Vec::with_capacity(calls.len());
        let mut problems = Vec::with_capacity(calls.len());
        for text in calls {
            problems.push(decode_str::<StateCall>(&text).map(|call| readable.push(call)).err());
        }
        let mut outcomes = self.0.commit(&readable, now_ms as u64).into_iter();
        let outcome_of = |problem: Option<Problem>| -> Option<Result<StateResponse, StorageError>> {
            match problem {
                Some(problem) => Some(Err(problem.into())),
                None => outcomes.next(),
            }
        };
        problems.into_iter().filter_map(outcome_of).map(|outcome| encode(&outcome)).collect()
    }

    /// For the object's alarm.
    pub fn tidy(&mut self, now_ms: f64) -> Result<(), JsError> {
        let call = StateCall { request: Tidy {}.into(), expects_data: false };
        match self.0.commit(&[call], now_ms as u64).pop() {
            Some(Err(error)) => Err(JsError::new(&error.to_string())),
            _ => Ok(()),
        }
    }

    #[wasm_bindgen(js_name = takeAlarm)]
    pub fn take_alarm(&mut self) -> Option<f64> {
        self.0.take_alarm().map(|at_ms| at_ms as f64)
    }
}
