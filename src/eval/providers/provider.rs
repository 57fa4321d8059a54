//! What every kind of provider has in common.

use super::config::Config;
use crate::eval::read::refers_to;
use crate::eval::script::Script;
use crate::eval::session::{Output, Receipt, Session, Stop};
use crate::eval::values::{Members, json_of, object};
use crate::host::Task;
use crate::json::{Json, Node};

pub struct Provider {
    pub id: String,
    pub label: String,
    pub backend: Box<dyn Backend>,
    pub delay_ms: Option<u64>,
    pub transform: Option<Script>,
    /// The labels of the prompts that it takes.
    pub prompts: Option<Vec<String>>,
}

/// A provider as the suite wrote it.
pub struct Spec<'d> {
    /// With `env` filled in.
    pub id: &'d str,
    pub label: &'d str,
    pub written_id: Node<'d>,
    pub config: Node<'d>,
    /// All of it, for messages.
    pub entry: Node<'d>,
}

pub struct Question<'a> {
    /// As rendered.
    pub prompt: &'a str,
    pub prompt_label: &'a str,
    /// The provider's settings, under the prompt's and the case's.
    pub config: &'a Members,
    pub vars: &'a Members,
    /// The case's other keys, as programs see them.
    pub test: &'a Members,
    pub repeat: usize,
    /// The prompt of the catalog that `prompt` was rendered from.
    pub stored: Option<&'a str>,
    /// Set for a decision, whose state is the prompt.
    pub questions: Option<&'a Json>,
    /// The JSON Schema of a grader's verdict, for a model that must be held to it.
    pub verdict_schema: Option<&'a str>,
}

pub type Asking<'a, T> = Task<'a, Result<T, Stop>>;

pub trait Backend {
    fn answer<'a>(
        &'a self,
        session: &'a Session,
        question: &'a Question,
        receipt: &'a mut Receipt,
    ) -> Asking<'a, Output>;

    /// A vector for each text.
    fn embed<'a>(
        &'a self,
        _session: &'a Session,
        _texts: &'a [&'a str],
        _receipt: &'a mut Receipt,
    ) -> Asking<'a, Vec<Vec<f64>>> {
        Box::pin(async { Err("this kind of provider gives no embeddings".into()) })
    }

    /// The settings that a prompt's or a case's are laid over.
    fn config(&self) -> Option<&Config> {
        None
    }

    /// Whether it can answer a prompt's `questions`.
    fn decides(&self) -> bool {
        false
    }
}

impl Provider {
    pub fn is_among(&self, wanted: Option<&[String]>) -> bool {
        let matches =
            |reference: &String| refers_to(reference, &self.label) || refers_to(reference, &self.id);
        wanted.is_none_or(|wanted| wanted.iter().any(matches))
    }

    /// Its settings for one case.
    pub async fn config_for(&self, session: &Session<'_>, data: &Json) -> Result<Members, Stop> {
        match self.backend.config() {
            Some(config) => config.for_case(session, data).await,
            None => Ok(Members::new()),
        }
    }

    pub async fn ask(
        &self,
        session: &Session<'_>,
        question: &Question<'_>,
        receipt: &mut Receipt,
    ) -> Result<Output, Stop> {
        if question.questions.is_some() && !self.backend.decides() {
            return Err(format!("`{}` can only answer a written prompt", self.label).into());
        }
        let answer = self.backend.answer(session, question, receipt).await;
        for name in &receipt.dropped {
            session.warn(format!("`{name}` could not be sent to {}", self.label));
        }
        answer
    }

    /// As scripts see it.
    pub fn json(&self) -> Json {
        object([("id", &self.id), ("label", &self.label)])
    }
}

impl Question<'_> {
    /// The `context` of a program or a request's transform.
    pub fn context(&self) -> Json {
        let vars = json_of(self.vars);
        let mut test = self.test.clone();
        test.insert("vars".into(), vars.clone());
        let prompt =
            object([("raw", &self.prompt), ("label", &self.prompt_label), ("config", &json_of(self.config))]);
        object([
            ("vars", &vars),
            ("prompt", &prompt),
            ("test", &json_of(&test)),
            ("repeatIndex", &self.repeat),
        ])
    }
}
