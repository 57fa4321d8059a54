//! Providers that are the suite's own programs: a JavaScript class, a Python function or a command.

use super::config::Config;
use super::provider::{Asking, Backend, Question, Spec};
use super::response::{read_response, struck_output};
use crate::eval::host::ProgramJob;
use crate::eval::read::{Loaded, Loader, join};
use crate::eval::script::{Language, Returned, ScriptFile, is_script_file, read_command, read_program};
use crate::eval::session::{Output, Receipt, Session, Stop};
use crate::eval::values::{Members, json_of, json_text, object, text_of_json};
use crate::json::{Json, encode};

struct Program {
    id: String,
    code: Code,
    config: Config,
}

enum Code {
    JavaScript { path: String },
    Python { path: String, name: Option<String>, executable: Option<String>, workers: usize },
    Command(Vec<String>),
}

/// What a provider is asked for, as each language names it.
struct Method {
    javascript: &'static str,
    python: &'static str,
}

const ANSWER: Method = Method { javascript: "callApi", python: "call_api" };
const EMBED: Method = Method { javascript: "callEmbeddingApi", python: "call_embedding_api" };

pub fn claims(id: &str) -> bool {
    // A model's name may end like a file's, so another vendor's prefix rules a script out.
    let has_vendor =
        !id.starts_with("file://") && id.split_once(':').is_some_and(|(it, _)| !it.contains('.'));
    id.starts_with("exec:") || id.starts_with("python:") || (is_script_file(id) && !has_vendor)
}

pub fn read(loader: &mut Loader, spec: &Spec) -> Loaded<Box<dyn Backend>> {
    let code = match spec.id.strip_prefix("exec:") {
        Some(line) => Code::Command(read_command(loader, line, spec.written_id)?),
        None => {
            let reference = spec.id.strip_prefix("python:").unwrap_or(spec.id);
            let ScriptFile { language, path, name, .. } = read_program(loader, reference, spec.written_id)?;
            match language {
                Language::JavaScript => Code::JavaScript { path },
                Language::Python => Code::Python {
                    path,
                    name,
                    executable: spec.config.get("pythonExecutable").optional()?,
                    // One process by default, as in promptfoo, since a provider may keep state between calls.
                    workers: spec.config.get("workers").optional()?.unwrap_or(1),
                },
            }
        }
    };
    match &code {
        Code::JavaScript { path } | Code::Python { path, .. } => {
            loader.found.provider_files.extend([path.clone()])
        }
        Code::Command(words) => loader.found.provider_files.extend(words.iter().map(|word| join("", word))),
    }
    if loader.options.max_cost_usd.is_some() {
        loader.warn(format!("the spending cap does not count what {} spends", spec.label));
    }
    Ok(Box::new(Program { id: spec.id.into(), code, config: Config::read_for_program(loader, spec.config)? }))
}

impl Program {
    fn job(&self, method: Method, config: &Members, prompt: Json, context: Option<Json>) -> ProgramJob {
        let options = object([("id", &self.id), ("config", &json_of(config))]);
        let with_options = || [prompt.clone(), options.clone()].into_iter().chain(context.clone());
        match &self.code {
            Code::JavaScript { path } => ProgramJob::Instance {
                path: path.clone(),
                options,
                method: method.javascript.into(),
                arguments: [prompt].into_iter().chain(context).collect(),
            },
            Code::Python { path, name, executable, workers } => ProgramJob::Python {
                path: Some(path.clone()),
                code: None,
                name: Some(name.as_deref().unwrap_or(method.python).into()),
                arguments: with_options().collect(),
                executable: executable.clone(),
                workers: Some(*workers),
            },
            Code::Command(words) => ProgramJob::Command {
                words: words.iter().cloned().chain(with_options().map(|it| text_of_json(&it))).collect(),
            },
        }
    }

    async fn run(
        &self,
        session: &Session<'_>,
        job: &ProgramJob,
        receipt: &mut Receipt,
    ) -> Result<Returned, Stop> {
        let returned = session.unless_cancelled(session.runner.run_program(job)).await?;
        receipt.latency_ms = returned.elapsed_ms();
        Ok(returned)
    }

    /// The program's own settings, without those that a prompt or a case adds.
    async fn own_config(&self, session: &Session<'_>) -> Result<Members, Stop> {
        self.config.for_case(session, &Json::default()).await
    }
}

impl Backend for Program {
    fn answer<'a>(
        &'a self,
        session: &'a Session,
        question: &'a Question,
        receipt: &'a mut Receipt,
    ) -> Asking<'a, Output> {
        Box::pin(async move {
            let revealed =
                |json: Json| Json::parse(session.reveal(json.raw().into())).map_err(|why| why.to_string());
            let (prompt, context) = (revealed(json_text(question.prompt))?, revealed(question.context())?);
            let config = self.own_config(session).await?;
            let job = self.job(ANSWER, &config, prompt, Some(context));
            // Not the job, whose context has the case's description and threshold too.
            let asked = encode(&(
                &self.id,
                &config,
                question.prompt,
                question.vars,
                question.config,
                question.test.get("metadata"),
            ));
            let ask = async |receipt: &mut Receipt| {
                let returned = self.run(session, &job, receipt).await?;
                let value = returned.required(&self.id)?;
                match self.code {
                    Code::Command(_) => Ok(struck_output(session, value)),
                    _ => read_response(session, value, receipt),
                }
            };
            session.cached(&[&session.common.code_digest, &asked], question.repeat, receipt, ask).await
        })
    }

    fn embed<'a>(
        &'a self,
        session: &'a Session,
        texts: &'a [&'a str],
        receipt: &'a mut Receipt,
    ) -> Asking<'a, Vec<Vec<f64>>> {
        Box::pin(async move {
            let config = self.own_config(session).await?;
            let jobs: Vec<_> =
                texts.iter().map(|text| self.job(EMBED, &config, json_text(text), None)).collect();
            let ask = async |receipt: &mut Receipt| {
                let mut vectors = Vec::new();
                for job in &jobs {
                    let returned = self.run(session, job, receipt).await?;
                    let value = returned.required(&self.id)?;
                    let why =
                        || value.get("error").as_string().unwrap_or_else(|| "it gave no `embedding`".into());
                    vectors.push(value.get("embedding").optional().ok().flatten().ok_or_else(why)?);
                }
                Ok(vectors)
            };
            session.cached(&[&session.common.code_digest, &encode(&jobs)], 0, receipt, ask).await
        })
    }
}
