//! What is JavaScript's to decide: `regex`, `javascript` and transforms, run in the host's sandbox.

use super::{Fact, Grader, QUOTED_CHARACTERS, Verdict, quoted};
use crate::eval::call::{Output, SandboxJob, Stop};
use crate::eval::suite::{Assertion, Script};
use crate::eval::values::{clip, parse, text_of};
use crate::json::{Document, Json, Kind, Writer, encode};
use crate::limits;

const RUNNER: &str = include_str!("script.js");
const REASON_CHARACTERS: usize = 2000;

impl Grader<'_> {
    pub(super) async fn matches(&self, output: &str, pattern: &str) -> Result<Fact, Stop> {
        let script = format!("String(new RegExp({}).test({}))", encode(&pattern), encode(&output));
        match self.in_sandbox(script, None).await?.parse() {
            Ok(holds) => Ok(Fact { holds, claim: format!("match /{}/", clip(pattern, QUOTED_CHARACTERS)) }),
            Err(_) => Err(Stop::Failed("the sandbox gave no verdict".into())),
        }
    }

    /// None without a script.
    pub async fn transform(&self, script: Option<&Script>, output: &Output) -> Result<Option<Output>, Stop> {
        let Some(script) = script else { return Ok(None) };
        let answer = self.run_script(script, output, None).await?;
        let why = answer.root().get("thrown").as_string().unwrap_or_else(|| "it returned nothing".into());
        let value = answer.root().get("value").if_set().and_then(|value| value.as_json());
        Ok(Some(Output::from(&value.ok_or_else(|| format!("the transform failed: {why}"))?)))
    }

    /// A script that throws has failed, also under `not-`.
    pub(super) async fn run_assertion(
        &self,
        script: &Script,
        assertion: &Assertion,
        output: &Output,
    ) -> Result<Verdict, Stop> {
        let answer = self.run_script(script, output, assertion.config.as_ref()).await?;
        if let Some(thrown) = answer.root().get("thrown").as_str() {
            return Ok(Verdict::new(
                false,
                0.0,
                format!("The script threw: {}", clip(&thrown, REASON_CHARACTERS)),
            ));
        }
        let value = answer.root().get("value");
        let (holds, score) = match (value.as_bool(), value.as_f64(), value.get("pass").as_bool()) {
            (Some(holds), ..) => (holds, f64::from(holds != assertion.is_negated)),
            (_, Some(score), _) => (assertion.threshold.map_or(score > 0.0, |least| score >= least), score),
            (.., Some(holds)) => (holds, value.get("score").as_f64().unwrap_or(f64::from(holds))),
            _ => {
                let got = if value.kind() == Kind::Absent { "nothing".into() } else { quoted(value.raw()) };
                let wanted = "a boolean, a number or { pass, score, reason }";
                return Ok(Verdict::new(false, 0.0, format!("The script returned {got}, not {wanted}")));
            }
        };
        let reason = value.get("reason").if_set().map(text_of).filter(|reason| !reason.is_empty());
        let reason = reason.unwrap_or_else(|| format!("The script returned {}", value.raw()));
        Ok(Verdict::new(holds != assertion.is_negated, score, clip(&reason, REASON_CHARACTERS)))
    }

    async fn run_script(
        &self,
        script: &Script,
        output: &Output,
        config: Option<&Json>,
    ) -> Result<Document, Stop> {
        let (settings, vars) = (&self.case.settings, Json::from_serialize(&self.case.vars));
        let (code, mut job) = (script.code.render(self.data)?, Writer::default());
        job.object().field("code", &code).field("exported", &script.export).key("output");
        if output.is_structured {
            job.raw(&output.text)
        } else {
            job.value(&output.text)
        };
        job.key("context")
            .object()
            .field("prompt", self.prompt)
            .field("vars", &vars)
            .optional("config", config);
        job.key("test").object().field("vars", &vars).optional("description", settings.description.as_ref());
        job.field("metadata", Json::from_serialize(&settings.metadata)).end_object();
        job.key("provider")
            .object()
            .field("id", &self.provider.id)
            .field("label", &self.provider.label)
            .end_object();
        job.key("providerResponse").object().field("latencyMs", self.receipt.latency_ms);
        job.optional("cost", self.receipt.cost.map(|cost| cost.as_usd()))
            .optional("finishReason", self.receipt.finish_reason.as_ref());
        if let Some(usage) = self.receipt.usage {
            let (prompt, completion) = (usage.prompt_tokens(), usage.output_tokens);
            job.key("tokenUsage").object().field("prompt", prompt).field("completion", completion);
            job.field("total", prompt.saturating_add(completion)).end_object();
        }
        job.end_object().end_object().end_object();

        let answer =
            self.in_sandbox(format!("({RUNNER})(JSON.parse({}))", encode(&job.take())), Some(&code)).await?;
        let answer = parse(&answer).ok_or_else(|| "the sandbox gave no verdict".to_owned())?;
        match answer.root().get("unusable").as_string() {
            Some(why) => Err(Stop::Failed(clip(&why, REASON_CHARACTERS))),
            None => Ok(answer),
        }
    }

    /// `code` is what the suite wrote of it.
    async fn in_sandbox(&self, script: String, code: Option<&str>) -> Result<String, Stop> {
        let sandbox = self.session.sandbox.as_ref().ok_or_else(|| "there is no sandbox".to_owned())?;
        let (trusted, only_reads) = (code.is_none(), !code.is_some_and(may_assign));
        let running =
            sandbox.run(SandboxJob { script, timeout_ms: limits::EVAL_SCRIPT_MS, trusted, only_reads });
        Ok(self.session.context.cancellation.or_cancelled(running).await.ok_or(Stop::Halted)??)
    }
}

/// Errs toward yes. `for (key in output)` assigns too.
fn may_assign(code: &str) -> bool {
    let rest = ["===", "!==", "==", "!=", "<=", ">=", "=>"]
        .iter()
        .fold(code.to_owned(), |rest, it| rest.replace(it, ""));
    ["=", "++", "--", "for(", "for ("].iter().any(|sign| rest.contains(sign))
}
