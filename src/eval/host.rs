//! What an evaluation asks of its host, beyond what the engine does.

use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::host::{Answer, Host};
use crate::json::Json;

/// What the host offers a suite. A suite that needs a part that is missing is refused as it is read.
#[derive(Clone)]
pub struct Surroundings {
    pub host: Host,
    pub files: Rc<dyn Files>,
    pub sandbox: Option<Rc<dyn Sandbox>>,
    /// Used only under [`Options::allow_scripts`](crate::eval::Options::allow_scripts).
    pub programs: Option<Rc<dyn Programs>>,
    pub workbooks: Option<Rc<dyn Workbooks>>,
    pub endpoints: Option<Rc<dyn Endpoints>>,
    pub cache: Option<Rc<dyn AnswerStore>>,
    /// The suite will not run, so it needs no sandbox and its hooks are not called.
    pub only_plans: bool,
    /// A hook may supply keys, so none is known to be missing.
    pub has_resolver: bool,
}

/// Where `file://` leads. Paths are relative to the suite, with `/` between their parts.
pub trait Files {
    /// None when there is no such file.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String>;

    /// The paths of the files in `folder` and up to `depth` folders below it, each starting with `folder`.
    fn list(&self, folder: &str, depth: usize) -> Result<Vec<String>, String>;
}

/// Runs JavaScript where there are no keys and no network.
pub trait Sandbox {
    /// Answers the text that the job's script evaluates to. Fails after the job's time.
    fn run(&self, job: SandboxJob) -> Answer<String>;
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SandboxJob {
    /// An expression that gives a string, or a promise of one.
    pub script: String,
    pub timeout_ms: u64,
    /// It runs none of the suite's code, so such jobs may share a realm.
    pub trusted: bool,
}

/// Runs a suite's own programs, with the user's rights.
///
/// The answer is a JSON object. It has the program's `value`, or the message that it has `thrown`, or why it
/// is `unusable`; and it may say how many `ms` the program itself took.
pub trait Programs {
    fn run(&self, job: &ProgramJob, timeout_ms: u64) -> Answer<String>;

    /// Calls a function of a JavaScript module that answers at once, as a template's filter must.
    fn run_now(&self, job: &ProgramJob) -> Result<String, String>;
}

/// Paths are relative to the suite.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ProgramJob {
    /// An expression that gives the whole answer, as a sandbox's script does.
    Inline { script: String },
    /// An export of a JavaScript or TypeScript module. One that is not a function is itself the value.
    Module {
        path: String,
        name: Option<String>,
        arguments: Vec<Json>,
        /// The argument that is the value when the function returns nothing, having changed it in place.
        changes: Option<usize>,
    },
    /// A method of the class that a module exports. One instance is kept for each `options`.
    Instance { path: String, options: Json, method: String, arguments: Vec<Json> },
    /// A function in a file, or else in `code`. Without a `name` the file runs as a script, and what it
    /// prints is the value.
    Python {
        path: Option<String>,
        code: Option<String>,
        name: Option<String>,
        arguments: Vec<Json>,
        executable: Option<String>,
        /// The most processes that may run it at once.
        workers: Option<usize>,
    },
    /// A command and its arguments, without a shell. What it prints is the value.
    Command { words: Vec<String> },
}

/// Reads `.xlsx` files.
pub trait Workbooks {
    fn read(&self, bytes: &[u8]) -> Answer<Vec<Worksheet>>;
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct Worksheet {
    pub name: String,
    pub rows: Vec<Vec<String>>,
}

/// HTTP for the `http` provider, which needs every method and header. Redirects are never followed.
pub trait Endpoints {
    fn fetch(&self, request: &EndpointRequest) -> Answer<EndpointResponse>;
}

/// It may hold a key, so it has no `Debug`.
#[derive(Clone, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct EndpointRequest {
    pub method: String,
    pub url: String,
    #[cfg_attr(feature = "declarations", ts(type = "Record<string, string>"))]
    pub headers: IndexMap<String, String>,
    pub body: Option<String>,
    pub timeout_ms: u64,
    /// A longer reply is a failure.
    pub max_bytes: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct EndpointResponse {
    pub status: u16,
    pub status_text: String,
    /// Names are in lower case.
    #[cfg_attr(feature = "declarations", ts(type = "Record<string, string>"))]
    pub headers: IndexMap<String, String>,
    pub body: String,
}

/// Keeps answers between runs. A key is 64 hexadecimal digits.
pub trait AnswerStore {
    fn get(&self, key: &str) -> Answer<Option<String>>;

    fn set(&self, key: &str, value: String) -> Answer<()>;
}
