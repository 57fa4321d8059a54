//! The caller's side of the stored state.

use std::rc::Rc;
use std::sync::Arc;

use super::error::{ObjectError, StorageError};
use super::health::Health;
use super::protocol::{ObjectId, StateCall, StateOperation, StateResponse};
use crate::host::{Clock, Task};

/// How a host carries calls to objects.
pub trait Storage {
    /// Has the object [commit](super::Object::commit) the call, and answers once its writes are durable.
    /// A call may be repeated if its answer was lost.
    fn send(&self, object: &ObjectId, call: StateCall) -> Task<'static, Result<StateResponse, StorageError>>;

    /// The file or other place where the object's data is kept, for error messages.
    fn locate(&self, object: &ObjectId) -> Option<String>;
}

#[derive(Clone)]
pub struct StateClient {
    storage: Rc<dyn Storage>,
    clock: Rc<dyn Clock>,
    health: Arc<Health>,
}

impl StateClient {
    pub fn new(storage: Rc<dyn Storage>, clock: Rc<dyn Clock>, health: Arc<Health>) -> Self {
        Self { storage, clock, health }
    }

    pub fn call<Op: StateOperation>(
        &self,
        object: ObjectId,
        operation: Op,
    ) -> Task<'static, Result<Op::Output, ObjectError>> {
        let call = StateCall { request: operation.into(), expects_data: self.health.expects_data(&object) };
        let name = call.request.name();
        let sending = self.storage.send(&object, call);
        let client = self.clone();
        Box::pin(async move {
            let mismatch = || StorageError::Malformed(format!("`{name}` got another request's answer"));
            match sending.await.and_then(|response| Op::output(response).ok_or_else(mismatch)) {
                Ok(output) => {
                    client.health.note_success(object, name);
                    Ok(output)
                }
                Err(cause) => {
                    let error = client.error_in(&object, cause);
                    client.health.note_failure(object, name, &error, client.clock.now_ms());
                    Err(error)
                }
            }
        })
    }

    pub fn error_in(&self, object: &ObjectId, cause: StorageError) -> ObjectError {
        let object = match self.storage.locate(object) {
            Some(place) => format!("`{object}` ({place})"),
            None => format!("`{object}`"),
        };
        ObjectError { object, cause }
    }
}
