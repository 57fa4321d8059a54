//! Running a script, in the sandbox or with the user's rights.

use std::rc::Rc;

use super::code::{Language, Script, ScriptFile, Signature};
use crate::eval::host::{ProgramJob, Programs, Sandbox, SandboxJob, Surroundings};
use crate::eval::options::{DEFAULT_TIMEOUT_MS, Options};
use crate::eval::values::{clip, json_of, parse, text_of_json};
use crate::json::{Document, Json, Node, Writer, encode};
use crate::limits;

// The sandbox compiles these anew for each job, which is most of a job's cost, so a job holds only those it needs.
const CALL: &str = include_str!("call.js");
const CHECK: &str = include_str!("check.js");
const COMPILE_INLINE: &str = include_str!("inline.js");
const COMPILE_FILE: &str = include_str!("file.js");
const REASON_CHARACTERS: usize = 2000;

#[derive(Clone)]
pub struct Runner {
    sandbox: Option<Rc<dyn Sandbox>>,
    /// Set once the user has allowed them.
    programs: Option<Rc<dyn Programs>>,
    timeout_ms: u64,
}

/// What came of a script that could be run.
pub struct Returned(Document);

impl Returned {
    pub fn read(answer: &str) -> Result<Self, String> {
        let answer = parse(answer).ok_or("the script's answer is not JSON, or is too large")?;
        match answer.root().get("unusable").as_str() {
            Some(why) => Err(clip(&why, REASON_CHARACTERS)),
            None => Ok(Self(answer)),
        }
    }

    /// Absent when it returned nothing, or threw.
    pub fn value(&self) -> Node<'_> {
        self.0.root().get("value")
    }

    pub fn thrown(&self) -> Option<String> {
        self.0.root().get("thrown").as_str().map(|message| clip(&message, REASON_CHARACTERS))
    }

    pub fn elapsed_ms(&self) -> Option<u64> {
        self.0.root().get("ms").as_u64()
    }

    /// The value, where nothing else will do. `what` names the script in the error.
    pub fn required(&self, what: &str) -> Result<Node<'_>, String> {
        let why = || self.thrown().unwrap_or_else(|| "it returned nothing".into());
        self.value().if_set().ok_or_else(|| format!("{what} failed: {}", why()))
    }
}

/// The start of a job for `call.js`, or of a snippet for `check.js`. `signature` is None for a file.
pub fn javascript_job(code: &str, signature: Option<Signature>) -> Writer {
    let mut job = Writer::default();
    job.object().field("code", code);
    if let Some(signature) = signature {
        job.field("parameters", signature.parameters).field("isExpression", signature.is_expression);
    }
    job
}

impl Runner {
    pub fn new(around: &Surroundings, options: &Options, timeout_ms: Option<u64>) -> Self {
        Self {
            sandbox: around.sandbox.clone(),
            programs: if options.allow_scripts == Some(true) { around.programs.clone() } else { None },
            timeout_ms: timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS),
        }
    }

    pub fn programs(&self) -> Option<&Rc<dyn Programs>> {
        self.programs.as_ref()
    }

    /// `data` is what the variables in inline code are filled from.
    pub async fn call(
        &self,
        script: &Script,
        signature: Signature<'_>,
        data: &Json,
        arguments: Vec<Json>,
    ) -> Result<Returned, String> {
        let python = |path, code, name: Option<&str>, arguments| ProgramJob::Python {
            path,
            code,
            name: name.map(String::from),
            arguments,
            executable: None,
            workers: None,
        };
        let job = match script {
            Script::Inline { language: Language::JavaScript, code } => {
                let mut job = javascript_job(&code.render(data)?, Some(signature));
                job.field("values", json_of(&arguments)).end_object();
                return self.run_javascript(CALL, job.as_str(), &[COMPILE_INLINE]).await;
            }
            Script::File(ScriptFile { language: Language::JavaScript, code, name, .. })
                if self.programs.is_none() =>
            {
                let mut job = javascript_job(code, None);
                job.optional("name", name.as_ref()).field("values", json_of(&arguments));
                return self.run_javascript(CALL, job.end_object().as_str(), &[COMPILE_FILE]).await;
            }
            Script::File(ScriptFile { language: Language::JavaScript, path, name, .. }) => {
                ProgramJob::Module {
                    path: path.clone(),
                    name: name.clone(),
                    arguments,
                    changes: signature.changes,
                }
            }
            Script::Inline { language: Language::Python, code } => {
                python(None, Some(signature.python_module(&code.render(data)?)), Some("main"), arguments)
            }
            Script::File(ScriptFile { language: Language::Python, path, name, .. }) => {
                python(Some(path.clone()), None, name.as_deref().or(signature.python_name), arguments)
            }
            Script::Command(words) => ProgramJob::Command {
                words: words.iter().cloned().chain(arguments.iter().map(text_of_json)).collect(),
            },
        };
        self.run_program(&job).await
    }

    pub async fn run_program(&self, job: &ProgramJob) -> Result<Returned, String> {
        let programs = self.programs.as_ref().ok_or("the suite's programs are not allowed to run")?;
        Returned::read(&programs.run(job, self.timeout_ms).await?)
    }

    /// The value is a list of each snippet's syntax error, or null.
    pub async fn check_javascript(&self, snippets: &Json) -> Result<Returned, String> {
        self.run_javascript(CHECK, snippets.raw(), &[COMPILE_INLINE, COMPILE_FILE]).await
    }

    async fn run_javascript(
        &self,
        function: &str,
        json: &str,
        compilers: &[&str],
    ) -> Result<Returned, String> {
        let script = format!("({function})(JSON.parse({}), {})", encode(&json), compilers.join(", "));
        match self.programs {
            Some(_) => self.run_program(&ProgramJob::Inline { script }).await,
            None => Returned::read(&self.in_sandbox(script, false).await?),
        }
    }

    /// Whether a JavaScript pattern matches. It always runs in the sandbox, which can stop one that never ends.
    pub async fn matches(&self, pattern: &str, text: &str) -> Result<bool, String> {
        let script = format!("String(new RegExp({}).test({}))", encode(&pattern), encode(&text));
        self.in_sandbox(script, true).await?.parse().map_err(|_| "the sandbox gave no verdict".into())
    }

    async fn in_sandbox(&self, script: String, trusted: bool) -> Result<String, String> {
        let sandbox = self.sandbox.as_ref().ok_or("there is no sandbox")?;
        sandbox.run(SandboxJob { script, timeout_ms: limits::EVAL_SCRIPT_MS, trusted }).await
    }
}
