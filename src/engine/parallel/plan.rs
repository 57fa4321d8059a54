//! Which arms a parallel run has, and in what order they start.

use std::cmp::Reverse;
use std::rc::Rc;

use crate::catalog::{Binding, ParallelMode, ResolvedSettings};
use crate::chat::Error;
use crate::engine::lineup::Lineup;
use crate::engine::run::Run;
use crate::order;
use crate::select::{Candidate, Selection};
use crate::wire::ChatInput;

/// A full run confined to one model, on a conversation that is already rendered.
pub(in crate::engine) struct Arm {
    pub selection: Selection,
    pub input: ChatInput,
    pub group: i32,
    priority: i32,
}

pub(in crate::engine) fn is_wanted(settings: &ResolvedSettings) -> bool {
    settings.parallel_mode != ParallelMode::None
}

pub(super) async fn arms(
    run: &mut Run,
    mut lineup: Lineup,
    input: &ChatInput,
) -> Result<Vec<Rc<Arm>>, Error> {
    let seats = lineup.roster.all(&run.keyring()).await;
    run.check_alive()?;
    run.warn_of_keyless(&mut lineup.roster);
    let report = lineup.roster.report(run.record.configuration_id.as_deref());
    let strategy = run.summary.selection.insert(report).strategy;
    let settings = &run.plan.settings;
    let mode = settings.parallel_mode;
    let is_one_lane = |one: &Candidate, other: &Candidate| match (&one.binding, &other.binding) {
        (Some(one), Some(other)) if mode == ParallelMode::ModelSpecific => Rc::ptr_eq(one, other),
        _ => one.offering.model == other.offering.model,
    };
    let most = settings.max_parallel_arms as usize;
    // A lane is one model's candidates, among which its arms may fail over.
    let mut lanes: Vec<Vec<Candidate>> = Vec::new();
    for candidate in seats.into_iter().map(|seat| seat.candidate) {
        let has_room = lanes.len() <= most;
        match lanes.iter_mut().find(|lane| lane.first().is_some_and(|first| is_one_lane(first, &candidate))) {
            Some(lane) => lane.push(candidate),
            None if has_room => lanes.push(vec![candidate]),
            None => {}
        }
    }

    let own_count = |lane: &Vec<Candidate>| {
        binding(lane).and_then(|binding| binding.parallel_count).unwrap_or(1) as usize
    };
    let count = match mode {
        ParallelMode::ModelSpecific => lanes.iter().map(own_count).fold(0, usize::saturating_add),
        ParallelMode::ConfigParam => configured_count(run)?,
        _ => settings.parallel_count as usize,
    };
    if count == 0 || count > most {
        return Err(Error::invalid(format!(
            "a parallel run needs from 1 to {most} arms (`maxParallelArms`), not {count}"
        )));
    }
    let mut arms: Vec<Rc<Arm>> = Vec::new();
    for lane in lanes.iter().cycle() {
        if arms.len() == count {
            break;
        }
        let selection = Selection { strategy, candidates: lane.clone(), reserves: Vec::new() };
        let (group, priority) = binding(lane).map_or((0, 0), |bound| (bound.execution_group, bound.priority));
        let arm = Rc::new(Arm { selection, input: input.clone(), group, priority });
        let copies = if mode == ParallelMode::ModelSpecific { own_count(lane) } else { 1 };
        arms.resize(arms.len() + copies, arm);
    }
    order::sort_by_key(&mut arms, |arm| (arm.group, Reverse(arm.priority)));
    Ok(arms)
}

fn binding(lane: &[Candidate]) -> Option<&Binding> {
    lane.first()?.binding.as_deref()
}

/// The named parameter of the run's configuration, or of its nearest ancestor that has it.
fn configured_count(run: &Run) -> Result<usize, Error> {
    let configurations = &run.engine.catalog.configurations;
    let Some(name) = &run.plan.settings.parallel_config_param else { return Ok(1) };
    let first = run.record.configuration_id.as_ref().and_then(|id| configurations.get(id));
    let mut lineage =
        std::iter::successors(first, |configuration| configurations.get(configuration.parent.as_ref()?));
    let Some(value) = lineage.find_map(|configuration| configuration.parameters.get(name)) else {
        return Ok(1);
    };
    let count = value.raw().trim_matches('"').parse();
    count.map_err(|_| {
        Error::invalid(format!("configuration parameter `{name}` must be a whole number of arms"))
    })
}
