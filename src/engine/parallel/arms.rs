//! Which arms a parallel run has, and in what order they start.

use std::cmp::Reverse;
use std::rc::Rc;

use crate::catalog::{Binding, ParallelMode};
use crate::chat::Error;
use crate::engine::job::ChatJob;
use crate::engine::run::{Arm, Run};
use crate::select::{Candidate, Selection, Target};

/// One model's candidates, among which its arms may fail over.
struct Lane(Vec<Candidate>);

impl Lane {
    fn binding(&self) -> Option<&Binding> {
        self.0.first()?.binding.as_deref()
    }

    fn own_count(&self) -> usize {
        self.binding().and_then(|binding| binding.parallel_count).unwrap_or(1) as usize
    }

    fn group(&self) -> i32 {
        self.binding().map_or(0, |binding| binding.execution_group)
    }

    fn priority(&self) -> i32 {
        self.binding().map_or(0, |binding| binding.priority)
    }
}

/// The arms by execution group, each in the order in which they start.
pub(super) fn groups(run: &Run, targets: Vec<Target>, job: &ChatJob) -> Result<Vec<Vec<Rc<Arm>>>, Error> {
    let settings = &run.plan.settings;
    let mode = settings.parallel_mode;
    let most = settings.max_parallel_arms as usize;
    let lanes = lanes(targets, mode, most);
    let count = match mode {
        ParallelMode::ModelSpecific => lanes.iter().map(Lane::own_count).fold(0, usize::saturating_add),
        ParallelMode::ConfigParam => configured_count(run)?,
        ParallelMode::StaticCount | ParallelMode::None => settings.parallel_count as usize,
    };
    if count == 0 || count > most {
        return Err(Error::invalid(format!(
            "a parallel run needs from 1 to {most} arms (`maxParallelArms`), not {count}"
        )));
    }
    let mut lane_of_each_arm: Vec<&Lane> = match mode {
        ParallelMode::ModelSpecific => lanes.iter().flat_map(|lane| vec![lane; lane.own_count()]).collect(),
        _ => lanes.iter().cycle().take(count).collect(),
    };
    lane_of_each_arm.sort_by_key(|lane| (lane.group(), Reverse(lane.priority())));

    let arm = |lane: &&Lane| {
        let selection = Selection {
            strategy: settings.selection_strategy,
            candidates: lane.0.clone(),
            reserves: Vec::new(),
        };
        Rc::new(Arm { selection, job: job.clone() })
    };
    let groups = lane_of_each_arm.chunk_by(|one, other| one.group() == other.group());
    Ok(groups.map(|group| group.iter().map(arm).collect()).collect())
}

/// One more than `most` lanes is enough to show that there are too many.
fn lanes(targets: Vec<Target>, mode: ParallelMode, most: usize) -> Vec<Lane> {
    let share_lane = |one: &Candidate, other: &Candidate| match (&one.binding, &other.binding) {
        (Some(one), Some(other)) if mode == ParallelMode::ModelSpecific => Rc::ptr_eq(one, other),
        _ => one.offering.model == other.offering.model,
    };
    let mut lanes: Vec<Lane> = Vec::new();
    for Target { candidate, .. } in targets {
        let has_room = lanes.len() <= most;
        match lanes.iter_mut().find(|lane| lane.0.first().is_some_and(|first| share_lane(first, &candidate)))
        {
            Some(lane) => lane.0.push(candidate),
            None if has_room => lanes.push(Lane(vec![candidate])),
            None => {}
        }
    }
    lanes
}

/// The named parameter of the run's configuration, or of its nearest ancestor that has it.
fn configured_count(run: &Run) -> Result<usize, Error> {
    let configurations = &run.engine.catalog.configurations;
    let Some(name) = &run.plan.settings.parallel_config_param else { return Ok(1) };
    let first = run.request.details.configuration_id.as_ref().and_then(|id| configurations.get(id));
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
