//! Ordering things that name one another, without recursion.

use crate::json::{Node, Problem};

/// A name, and the others that it names: their indexes, and where each is written.
pub(super) struct Vertex<'a, 'd> {
    pub name: &'a str,
    pub edges: Vec<(usize, Node<'d>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Waiting,
    Open,
    Done,
}

/// The indexes, each after all that it names. A cycle among `what` is a problem that spells it out.
pub(super) fn dependencies_first(graph: &[Vertex], what: &str) -> Result<Vec<usize>, Problem> {
    let mut visits = vec![Visit::Waiting; graph.len()];
    let mut order = Vec::with_capacity(graph.len());
    // Each open vertex, with the number of its edges that were followed.
    let mut trail: Vec<(usize, usize)> = Vec::new();
    for start in 0..graph.len() {
        if visits.get(start) == Some(&Visit::Waiting) {
            trail.push((start, 0));
        }
        while let Some((here, followed)) = trail.pop() {
            let edge = graph.get(here).and_then(|vertex| vertex.edges.get(followed));
            if let Some(visit) = visits.get_mut(here) {
                *visit = if edge.is_some() { Visit::Open } else { Visit::Done };
            }
            let Some(&(next, place)) = edge else {
                order.push(here);
                continue;
            };
            trail.push((here, followed + 1));
            match visits.get(next) {
                Some(Visit::Waiting) => trail.push((next, 0)),
                Some(Visit::Open) => {
                    let cycle = trail.iter().map(|step| step.0).skip_while(|index| *index != next);
                    let names: Vec<_> =
                        cycle.chain([next]).filter_map(|at| Some(graph.get(at)?.name)).collect();
                    let message = format!("{what} form a cycle: {}; remove one link", names.join(" -> "));
                    return Err(Problem::at(place, message));
                }
                _ => {}
            }
        }
    }
    Ok(order)
}
