//! Reading assertions.

use std::rc::Rc;

use super::assertion::{Assertion, AssertionKind, Graders, Takes, Value};
use super::table::{KINDS, find};
use crate::eval::providers::Registry;
use crate::eval::read::{Fault, Loaded, Loader, Source, extension_of, one_or_many, refuse_keys};
use crate::eval::script::{
    Language, Signature, check_pattern, is_script_file, read_file, read_script, require_sandbox,
};
use crate::eval::template::Template;
use crate::eval::values::{stringify, text_of};
use crate::json::{Fields, Kind, Node, Problem, Writer, suggestion};
use crate::output::Schema;

const DEEPEST_SET: usize = 8;
/// The assertions that a `rubricPrompt` can stand in for. The others ask for answers of their own form.
const TAKE_A_PROMPT: [&str; 5] =
    ["llm-rubric", "model-graded-closedqa", "factuality", "model-graded-factuality", "select-best"];

pub fn read_assertions(
    loader: &mut Loader,
    registry: &mut Registry,
    source: &Source,
    list: Node,
    depth: usize,
) -> Loaded<Vec<Rc<Assertion>>> {
    if depth > DEEPEST_SET {
        return Err(Fault::at(list, "assertions are nested too deep; does one include itself?"));
    }
    let mut assertions = Vec::new();
    for entry in one_or_many(source.resolve(list)?) {
        if loader.has_given_up() {
            break;
        }
        if let Some(path) = loader.file_named(entry)? {
            let file = loader.source(&path, entry)?;
            assertions.extend(file.read(|list| read_assertions(loader, registry, &file, list, depth + 1))?);
            continue;
        }
        let read =
            source.resolve(entry).and_then(|entry| read_assertion(loader, registry, source, entry, depth));
        assertions.extend(loader.keep(source, read).map(Rc::new));
    }
    Ok(assertions)
}

fn read_assertion(
    loader: &mut Loader,
    registry: &mut Registry,
    source: &Source,
    entry: Node,
    depth: usize,
) -> Loaded<Assertion> {
    let mut fields = Fields::new(entry)?;
    let [written_kind, threshold, weight, metric, transform, context_transform, config, members] = fields
        .nodes(&[
            "type",
            "threshold",
            "weight",
            "metric",
            "transform",
            "contextTransform",
            "config",
            "assert",
        ]);
    let name = written_kind.as_string().ok_or_else(|| Problem::missing(entry, "type"))?;
    let base = name.strip_prefix("not-").unwrap_or(&name);
    let is_negatable = !matches!(base, "assert-set" | "select-best" | "max-score");
    let (Some(kind), true) = (find(base), is_negatable || base == name) else {
        let hint = suggestion(&name, KINDS.iter().map(|kind| kind.name));
        return Err(Fault::at(written_kind, format!("the assertion `{name}` is not supported{hint}")));
    };
    refuse_keys(entry, &["normalizeUnicode"])?;
    fields.nodes(&["value", "provider", "rubricPrompt", "description"]);
    fields.finish()?;
    let value = match kind.takes {
        Takes::Members if !members.at(0).is_set() => return Err(Problem::missing(entry, "assert").into()),
        Takes::Members => {
            let members = read_assertions(loader, registry, source, members, depth + 1)?;
            if let Some(member) = members.iter().find(|member| member.compares_cells()) {
                return Err(Fault::at(
                    entry,
                    format!("`{}` compares whole cells, so it cannot be in a set", member.name),
                ));
            }
            Value::Members(members)
        }
        takes => read_value(loader, takes, entry)?,
    };
    let assertion = Assertion {
        kind,
        is_negated: base != name,
        value,
        threshold: threshold.optional()?,
        weight: weight.optional()?.unwrap_or(1.0),
        metric: metric.if_set().map(|name| loader.template_at(&text_of(name), name)).transpose()?,
        transform: read_script(loader, transform, Language::JavaScript, Signature::TRANSFORM)?,
        context_transform: read_script(
            loader,
            context_transform,
            Language::JavaScript,
            Signature::TRANSFORM,
        )?,
        config: config.if_set().and_then(Node::as_json),
        graders: read_graders(loader, registry, kind, entry)?,
        written: entry.as_json().ok_or_else(|| Problem::expected(entry, "an assertion"))?,
        name,
    };
    if assertion.weight < 0.0 {
        return Err(Problem::expected(weight, "0 or more").into());
    }
    let only_measures = kind.name == "cost" && assertion.weight == 0.0 && metric.is_set();
    if kind.takes == Takes::Threshold && !threshold.is_set() && !only_measures {
        return Err(Problem::missing(entry, "threshold").into());
    }
    Ok(assertion)
}

fn read_graders(
    loader: &mut Loader,
    registry: &mut Registry,
    kind: &AssertionKind,
    entry: Node,
) -> Loaded<Graders> {
    let (provider, prompt) = (entry.get("provider"), entry.get("rubricPrompt"));
    let mut graders = Graders::default();
    if kind.needs_grader {
        if prompt.is_set() && !TAKE_A_PROMPT.contains(&kind.name) {
            return Err(Fault::at(prompt, format!("a `rubricPrompt` is not supported for `{}`", kind.name)));
        }
        graders.text = registry.grader(loader, provider, false)?;
        graders.rubric_prompt = read_rubric_prompt(loader, prompt)?;
    }
    // Where both are needed, a lone provider is the one that writes.
    if kind.needs_embedder && (!kind.needs_grader || provider.get("embedding").is_set()) {
        graders.embedding = registry.grader(loader, provider, true)?;
    }
    Ok(graders)
}

fn read_value(loader: &mut Loader, takes: Takes, entry: Node) -> Loaded<Value> {
    let written = entry.get("value");
    match takes {
        Takes::Nothing | Takes::Threshold => return Ok(Value::None),
        Takes::Optional if !written.is_set() => return Ok(Value::None),
        Takes::Count => return word_count(written.or(entry)),
        Takes::Schema => return Ok(read_schema(loader, written)?.map_or(Value::None, Value::Schema)),
        Takes::Code(language) => {
            let script = read_script(loader, written, language, Signature::ASSERTION)?;
            return Ok(Value::Code(script.ok_or_else(|| Problem::missing(entry, "value"))?));
        }
        Takes::Pattern => require_sandbox(loader, entry)?,
        _ => {}
    }
    let written = written.if_set().ok_or_else(|| Problem::missing(entry, "value"))?;
    if let Some(reference) =
        written.as_str().filter(|text| text.starts_with("file://") && is_script_file(text))
    {
        return read_file(loader, &reference, written).map(Value::Computed);
    }
    let value = match loader.file_named(written)? {
        None => written_value(loader, written)?,
        Some(path) if matches!(extension_of(&path).as_str(), "txt" | "md") => {
            Value::Text(Template::Literal(loader.text(&path, written)?.trim().into()))
        }
        Some(path) => loader.source(&path, written)?.read(|root| written_value(loader, root))?,
    };
    match (takes, &value) {
        (Takes::Pattern, Value::Text(Template::Literal(pattern))) => check_pattern(loader, pattern, written)?,
        (Takes::Text | Takes::Pattern, Value::List(..) | Value::Object(_)) => {
            return Err(Fault::at(written, "expected text; quote a value that starts with `[` or `{`"));
        }
        _ => {}
    }
    Ok(value)
}

fn written_value(loader: &mut Loader, value: Node) -> Loaded<Value> {
    let json = Writer::default().value(value).take_json();
    let mut item = |item: Node| match loader.file_named(item)? {
        Some(path) => Ok(Template::Literal(loader.text(&path, item)?.trim().into())),
        None if item.kind() == Kind::String => loader.template_at(&text_of(item), item),
        None => Ok(Template::Literal(text_of(item).into())),
    };
    Ok(match value.kind() {
        Kind::Object => Value::Object(json),
        Kind::Array => Value::List(json, value.items().map(item).collect::<Loaded<_>>()?),
        _ => Value::Text(item(value)?),
    })
}

fn read_schema(loader: &mut Loader, value: Node) -> Loaded<Option<Schema>> {
    let compile = |schema: Node| {
        let compiled = Schema::compile(&schema.as_json().unwrap_or_default());
        compiled
            .map(Some)
            .map_err(|problem| Fault::at(schema, format!("the schema cannot be used: {problem}")))
    };
    if let Some(path) = loader.file_named(value)? {
        return loader.source(&path, value)?.read(compile);
    }
    match value.as_str() {
        Some(text) if text.trim().is_empty() => Ok(None),
        Some(text) => {
            Source::yaml("schema", &text).and_then(|source| source.read(compile)).map_err(|fault| match fault
            {
                Fault::Placed(problem) => Fault::at(value, problem.message),
                here => here,
            })
        }
        None => value.if_set().map_or(Ok(None), compile),
    }
}

pub fn read_rubric_prompt(loader: &mut Loader, written: Node) -> Loaded<Option<Template>> {
    let text = match loader.file_named(written)? {
        Some(path) if matches!(extension_of(&path).as_str(), "yaml" | "yml") => {
            text_of(loader.source(&path, written)?.root())
        }
        Some(path) if matches!(extension_of(&path).as_str(), "txt" | "md" | "j2" | "json") => {
            loader.text(&path, written)?.to_string()
        }
        Some(path) => {
            return Err(Fault::at(
                written,
                format!("`.{}` grading prompts are not supported", extension_of(&path)),
            ));
        }
        None if written.is_set() => {
            written.as_string().unwrap_or_else(|| stringify(written, false, &mut |text| text))
        }
        None => return Ok(None),
    };
    loader.prompt_template(&text).map(Some).map_err(|why| Fault::at(written, why))
}

fn word_count(value: Node) -> Loaded<Value> {
    let exact = text_of(value).trim().parse().ok();
    match (exact.or(value.get("min").optional()?), exact.or(value.get("max").optional()?)) {
        (None, None) => {
            Err(Fault::at(value, "expected a number of words as `value`, or `min` and `max` in it"))
        }
        (least, most) => Ok(Value::Count { least: least.unwrap_or(0), most: most.unwrap_or(u64::MAX) }),
    }
}
