//! From a case's variables to the prompt that is sent.

use crate::eval::providers::Provider;
use crate::eval::script::{Script, Signature};
use crate::eval::session::{Session, Stop};
use crate::eval::suite::{Case, Prompt, PromptBody};
use crate::eval::template::Template;
use crate::eval::values::{Members, json_of, json_text, members, object, text_of};
use crate::json::{Json, Kind};

const VARIABLE: Signature = Signature::new(&[], Some("get_var"));
const PROMPT: Signature = Signature::new(&[], None);

/// What one cell is made of.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub case: &'a Case,
    pub provider: &'a Provider,
    pub prompt: &'a Prompt,
}

/// Adds what programs give, and renders the variables that waited for those.
pub async fn complete_vars(session: &Session<'_>, place: Place<'_>, vars: &mut Members) -> Result<(), Stop> {
    let Place { case, provider, prompt } = place;
    for (name, script) in &case.programs {
        let mut arguments = vec![json_text(name), json_text(&prompt.source), json_of(vars)];
        if !script.is_python() {
            arguments.push(provider.json());
        }
        let returned = session.run_script(script, VARIABLE, &Json::default(), arguments).await?;
        let value = returned.required(&script.source())?;
        let why = || value.get("error").as_string().unwrap_or_else(|| "it must return { output }".into());
        let output =
            value.get("output").if_set().ok_or_else(|| format!("{} failed: {}", script.source(), why()))?;
        let trimmed =
            if script.is_python() { output.as_str().map(|text| json_text(text.trim())) } else { None };
        vars.extend(trimmed.or_else(|| output.as_json()).map(|value| (name.clone(), value)));
    }
    case.unrendered.clone().render(vars, &session.common.env, &[]);
    Ok(())
}

/// A prompt's program may add to `config`.
pub async fn render_prompt(
    session: &Session<'_>,
    place: Place<'_>,
    vars: &Members,
    config: &mut Members,
) -> Result<String, Stop> {
    let (settings, env) = (&place.case.settings, &session.common.env);
    let made;
    let template = match &place.prompt.body {
        PromptBody::Written(template) => template,
        PromptBody::Program(script) => {
            made = make_template(session, script, place, vars, config).await?;
            &made
        }
        PromptBody::Stored(_) if settings.prefix.is_some() || settings.suffix.is_some() => {
            return Err("a prompt of the catalog takes no `prefix` or `suffix`".into());
        }
        PromptBody::Stored(name) => {
            let engine = session.engine;
            let request =
                engine.read_request(object([("prompt", name), ("data", &json_of(vars))]).raw().into());
            let rendered = engine.render(session.context.clone(), request).await;
            return rendered.error.map_or(Ok(rendered.text), |error| Err(error.into()));
        }
    };
    let parts = settings.prefix.iter().chain([template]).chain(&settings.suffix);
    Ok(parts.map(|part| part.render_prompt(vars, env)).collect::<Result<_, _>>()?)
}

async fn make_template(
    session: &Session<'_>,
    script: &Script,
    place: Place<'_>,
    vars: &Members,
    config: &mut Members,
) -> Result<Template, Stop> {
    let own_config = json_of(&place.prompt.config.fields);
    let context =
        object([("vars", &json_of(vars)), ("provider", &place.provider.json()), ("config", &own_config)]);
    let returned = session.run_script(script, PROMPT, &Json::default(), vec![context]).await?;
    let mut value = returned.required(&script.source())?;
    if value.kind() == Kind::Object && value.get("prompt").is_set() {
        config.extend(members(value.get("config")));
        value = value.get("prompt");
    }
    // What the program pasted in may only look like a template.
    let filters = &session.common.filters;
    let mut compile =
        |text: &str| Ok(Template::compile(text, filters).unwrap_or_else(|_| Template::Literal(text.into())));
    Ok(Template::structured(&text_of(value), &mut compile)?)
}
