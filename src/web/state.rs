//! What `openState` calls: a [`LocalState`] on the databases that `js/state` opens. Values cross as JSON.

use std::fmt::Display;

use js_sys::{Date, Function};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use super::database::Database;
use super::thrown::describe;
use crate::catalog::DEFAULT_RETENTION_DAYS;
use crate::gateway::state::ledger::{GetStatus, Renew, Reserve, Reset, Settle};
use crate::gateway::state::{LocalState, ObjectId, RunQuery, StateOperation, StorageError};
use crate::govern::Hold;
use crate::json::{Document, decode_str, encode};

#[wasm_bindgen]
pub struct FolderState(LocalState);

#[wasm_bindgen]
impl FolderState {
    /// `open` takes an object's name, and returns its `Database`.
    #[wasm_bindgen(constructor)]
    pub fn new(open: Function) -> Self {
        Self(LocalState::new(Box::new(move |object| {
            match open.call1(&JsValue::UNDEFINED, &object.to_string().into()) {
                Ok(database) => Ok(Box::new(database.unchecked_into::<Database>())),
                Err(error) => Err(StorageError::Database(describe(&error))),
            }
        })))
    }

    pub fn reserve(&mut self, hold: &str) -> Result<String, JsError> {
        let hold: Hold = decode_str(hold).map_err(thrown)?;
        self.ask_ledger(hold.budget.clone(), Reserve { hold })
    }

    pub fn renew(&mut self, hold: &str) -> Result<String, JsError> {
        let hold: Hold = decode_str(hold).map_err(thrown)?;
        self.ask_ledger(hold.budget, Renew { hold_id: hold.id })
    }

    pub fn settle(&mut self, hold: &str, charge: &str) -> Result<String, JsError> {
        let hold: Hold = decode_str(hold).map_err(thrown)?;
        self.ask_ledger(hold.budget, Settle { hold_id: hold.id, charge: decode_str(charge).map_err(thrown)? })
    }

    pub fn status(&mut self, name: String, ceiling: &str, period: &str) -> Result<String, JsError> {
        let ceiling = decode_str(ceiling).map_err(thrown)?;
        let period = decode_str(period).map_err(thrown)?;
        self.ask_ledger(name.clone(), GetStatus { name, ceiling, period })
    }

    pub fn reset(&mut self, name: String, period: &str) -> Result<String, JsError> {
        self.ask_ledger(name, Reset { period: decode_str(period).map_err(thrown)? })
    }

    pub fn save(&mut self, record: String, retention_days: Option<u32>) -> Result<(), JsError> {
        let record = Document::parse(record).map_err(thrown)?;
        self.0.save(record.root(), retention_days.unwrap_or(DEFAULT_RETENTION_DAYS), now_ms()).map_err(thrown)
    }

    #[wasm_bindgen(js_name = keepAlive)]
    pub fn keep_alive(&mut self) -> Result<(), JsError> {
        self.0.keep_alive(now_ms()).map_err(thrown)
    }

    pub fn run(&mut self, id: &str) -> Result<Option<String>, JsError> {
        self.0.run(id, now_ms()).map_err(thrown)
    }

    pub fn runs(&mut self, filters: &str, page: &str) -> Result<Vec<String>, JsError> {
        let query = RunQuery {
            filters: decode_str(filters).map_err(thrown)?,
            page: decode_str(page).map_err(thrown)?,
        };
        self.0.runs(query, now_ms()).map_err(thrown)
    }
}

impl FolderState {
    fn ask_ledger<Op>(&mut self, budget: String, operation: Op) -> Result<String, JsError>
    where
        Op: StateOperation<Output: Serialize>,
    {
        Ok(encode(&self.0.call(ObjectId::Budget(budget), operation, now_ms()).map_err(thrown)?))
    }
}

fn now_ms() -> u64 {
    Date::now() as u64
}

fn thrown(error: impl Display) -> JsError {
    JsError::new(&error.to_string())
}
