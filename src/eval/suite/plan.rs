//! The columns and cases that will run, as a plan shows them.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use sha2::{Digest, Sha256};

use super::cases::Case;
use super::prompts::{CONVERSATION, Prompt, PromptBody};
use crate::digest::hex;
use crate::eval::providers::{Provider, Registry};
use crate::eval::read::{Fault, Loaded, Loader};
use crate::eval::result::{CaseInfo, Column};
use crate::eval::values::{SHOWN_CHARACTERS, clip, text_of_json};
use crate::json::{Node, encode};
use crate::limits;

pub fn columns(
    loader: &mut Loader,
    registry: &mut Registry,
    root: Node,
    providers: Vec<Rc<Provider>>,
    prompts: &[Rc<Prompt>],
) -> Loaded<Vec<(Rc<Provider>, Rc<Prompt>)>> {
    if prompts.is_empty() {
        return Err(Fault::at(root, "the suite has no `prompts`"));
    }
    let mut columns = Vec::new();
    if providers.is_empty() {
        for prompt in prompts {
            columns.extend(
                own_models(loader, registry, prompt, root)?.into_iter().map(|model| (model, prompt.clone())),
            );
        }
    }
    for provider in providers {
        let taken = prompts.iter().filter(|prompt| prompt.is_among(provider.prompts.as_deref()));
        let before = columns.len();
        columns.extend(taken.map(|prompt| (provider.clone(), prompt.clone())));
        if columns.len() == before {
            let message = format!("the `prompts` of provider `{}` match no prompt's label", provider.label);
            return Err(Fault::at(root.get("providers"), message));
        }
    }
    Ok(columns)
}

pub fn describe(loader: &Loader, columns: &[(Rc<Provider>, Rc<Prompt>)]) -> Vec<Column> {
    let differ = |of: fn(&(Rc<Provider>, Rc<Prompt>)) -> &str| {
        columns.iter().map(of).collect::<IndexSet<_>>().len() > 1
    };
    let (prompts_differ, providers_differ) = (differ(|it| &it.1.name), differ(|it| &it.0.label));
    let mut seen = IndexMap::<_, usize>::new();
    let mut described = Vec::new();
    for (provider, prompt) in columns {
        let count = *seen.entry((&provider.label, &prompt.name)).and_modify(|count| *count += 1).or_insert(1);
        let provider =
            if count == 1 { provider.label.clone() } else { format!("{} ({count})", provider.label) };
        let label = match (prompts_differ, providers_differ || count > 1) {
            (true, true) => format!("{provider} · {}", prompt.name),
            (true, false) => prompt.name.clone(),
            (false, _) => provider.clone(),
        };
        let mut template = prompt.source.clone();
        loader.secrets.strike(&mut template);
        described.push(Column { label, provider, prompt: prompt.name.clone(), template });
    }
    described
}

/// The cases that the caller's filter and limit leave, each as results show it.
pub fn chosen(loader: &Loader, cases: Vec<Case>) -> Vec<(CaseInfo, Case)> {
    let mut seen = IndexMap::<String, usize>::new();
    let describe = |case: Case| {
        let shown = |value| {
            let mut text = text_of_json(value);
            loader.secrets.strike(&mut text);
            clip(&text, SHOWN_CHARACTERS)
        };
        let vars: IndexMap<_, _> =
            case.vars.iter().map(|(name, value)| (name.clone(), shown(value))).collect();
        let mut sorted: Vec<_> = vars.iter().collect();
        sorted.sort();
        let mut identity = encode(&(&case.settings.description, sorted));
        // What `transformVars` made up anew for this run must not make it another case.
        if let Some(uuid) = &case.uuid {
            identity = identity.replace(uuid, "");
        }
        let digest = Sha256::digest(identity);
        let mut id = hex(digest.iter().take(6));
        let twins = seen.entry(id.clone()).or_default();
        *twins += 1;
        if *twins > 1 {
            id = format!("{id}-{twins}");
        }
        (CaseInfo { id, description: case.settings.description.clone(), vars }, case)
    };
    let wanted = loader.options.filter.as_deref().unwrap_or_default().to_lowercase();
    let is_wanted = |(info, _): &(CaseInfo, Case)| {
        let mut texts = info.description.iter().chain(info.vars.values());
        wanted.is_empty() || texts.any(|text| text.to_lowercase().contains(&wanted))
    };
    cases
        .into_iter()
        .map(describe)
        .filter(is_wanted)
        .take(loader.options.limit.unwrap_or(usize::MAX))
        .collect()
}

pub fn warn_of_gaps(loader: &mut Loader, prompts: &[Rc<Prompt>], cases: &[Case]) {
    if cases.iter().all(|case| case.settings.assertions.is_empty() && case.settings.answers.is_empty()) {
        loader.warn("no case has an assertion, so every answer passes");
    }
    let names: IndexSet<_> = prompts.iter().flat_map(|prompt| prompt.variables()).collect();
    let stored: IndexSet<_> =
        cases.iter().filter_map(|case| case.settings.store_output_as.as_ref()).collect();
    for name in names.iter().filter(|name| *name != "env" && *name != CONVERSATION && !stored.contains(name))
    {
        let unset = cases.iter().filter(|case| !case.vars.contains_key(name)).count();
        if unset > 0 {
            let total = cases.len();
            loader.warn(format!("`{name}` is not set in {unset} of {total} cases, and prints nothing there"));
        }
    }
}

/// Without `providers`, a prompt of the catalog runs on each model that it lists.
fn own_models(
    loader: &mut Loader,
    registry: &mut Registry,
    prompt: &Prompt,
    root: Node,
) -> Loaded<Vec<Rc<Provider>>> {
    let stored = match &prompt.body {
        PromptBody::Stored(name) => loader.catalog.prompts.get(name).cloned(),
        _ => None,
    };
    let bindings = stored.iter().flat_map(|stored| &stored.bindings).filter(|binding| !binding.disabled);
    let models: Vec<_> = bindings.map(|it| registry.named(loader, &it.model)).collect::<Loaded<_>>()?;
    if models.is_empty() { Err(Fault::at(root, "the suite has no `providers`")) } else { Ok(models) }
}

/// Each case and column that is to run, and how many cells they make.
pub fn pairs_to_run(
    root: Node,
    cases: &[Case],
    columns: &[(Rc<Provider>, Rc<Prompt>)],
    repeat: usize,
) -> Loaded<(Vec<(usize, usize)>, usize)> {
    let (mut pairs, mut cells) = (Vec::new(), 0usize);
    for (index, Case { settings, .. }) in cases.iter().enumerate() {
        let before = pairs.len();
        for (column, (provider, prompt)) in columns.iter().enumerate() {
            if provider.is_among(settings.providers.as_deref())
                && prompt.is_among(settings.prompts.as_deref())
            {
                pairs.push((index, column));
                cells = cells.saturating_add(settings.repeat.unwrap_or(repeat));
            }
        }
        if pairs.len() == before {
            let message =
                format!("case {} would never run: its `providers` or `prompts` match no column", index + 1);
            return Err(Fault::at(root.get("tests"), message));
        }
        if cells > limits::EVAL_CELLS {
            return Err(Fault::at(
                root,
                format!("the suite has more than {} cells; split it", limits::EVAL_CELLS),
            ));
        }
    }
    if cells == 0 {
        return Err(Fault::at(root.get("tests"), "there is no case to run"));
    }
    Ok((pairs, cells))
}
