//! Shares traffic by weight, and keeps each conversation where its prompt cache is.
//!
//! This is weighted rendezvous hashing. For a conversation, every member of a group draws a score from a hash
//! of the conversation and its own name, and the members are tried in the order of their scores. So nothing
//! is stored, every process comes to the same order, and when a member is skipped or removed, only the
//! conversations that had it first go elsewhere.

use std::rc::Rc;

use super::{Candidate, Selection};
use crate::catalog::Share;
use crate::digest::QuickHash;

/// Stands for a conversation. Requests with the same affinity try their candidates in the same order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Affinity(pub u64);

impl Affinity {
    /// The lowest score wins. It is drawn from an exponential distribution whose rate is the weight, which
    /// makes each member's chance of being lowest its share of the weights.
    fn score(self, share: &Share) -> f64 {
        let bits = QuickHash::default().number(self.0).number(share.member).finish() >> 12;
        let uniform = (bits as f64 + 0.5) / (1u64 << 52) as f64;
        -uniform.ln() / share.weight.0.abs()
    }

    /// Orders `items` for this conversation. `shares_of` gives an item's shares, outermost first, as a model's
    /// within its route and then an offering's within that model. A group stands where its first member
    /// stood, and an item without a share keeps its place.
    pub(super) fn arrange<T>(self, items: &mut Vec<T>, shares_of: impl Fn(&T) -> Vec<Share>) {
        let paths: Vec<_> = items.iter().map(shares_of).collect();
        if paths.iter().all(Vec::is_empty) {
            return;
        }
        let key_of = |(place, path): (usize, &Vec<Share>)| {
            let levels = path.iter().enumerate().map(|(depth, share)| {
                let is_in_group = |other: &Vec<Share>| {
                    other.get(..depth) == path.get(..depth)
                        && other.get(depth).is_some_and(|other| other.group == share.group)
                };
                // The bits of positive numbers sort as the numbers do.
                (paths.iter().position(is_in_group).unwrap_or(place), self.score(share).to_bits())
            });
            levels.chain([(place, 0)]).collect::<Vec<_>>()
        };
        let mut keyed: Vec<_> = paths.iter().enumerate().map(key_of).zip(items.drain(..)).collect();
        keyed.sort_by(|(one, _), (other, _)| one.cmp(other));
        items.extend(keyed.into_iter().map(|(_, item)| item));
    }
}

impl Selection {
    pub fn has_weights(&self) -> bool {
        self.candidates.iter().any(|Candidate { offering, binding, .. }| {
            offering.weight.is_some() || binding.as_ref().is_some_and(|binding| !binding.shares.is_empty())
        })
    }

    /// Orders the candidates that share traffic. With `keeps_model`, the first one's model stays in front.
    pub fn balance(&mut self, affinity: Affinity, keeps_model: bool) {
        if !self.has_weights() {
            return;
        }
        let first = self.candidates.first().map(|first| first.offering.clone());
        affinity.arrange(&mut self.candidates, Candidate::shares);
        if let Some(first) = first.filter(|_| keeps_model) {
            let (mut same, others): (Vec<_>, Vec<_>) =
                self.candidates.drain(..).partition(|candidate| candidate.offering.is_same_model_as(&first));
            same.extend(others);
            self.candidates = same;
        }
    }
}

impl Candidate {
    fn shares(&self) -> Vec<Share> {
        let Self { offering, binding, is_preferred, .. } = self;
        let mut shares = binding.as_ref().map(|binding| binding.shares.clone()).unwrap_or_default();
        if let Some(weight) = offering.weight.filter(|_| !is_preferred) {
            // Two entries that each bind one vendor of a model keep the order in which they are listed.
            let entry = binding.as_ref().map_or(0, |binding| Rc::as_ptr(binding).addr());
            let group =
                QuickHash::of(&[&offering.model]).number(offering.priority as u64).number(entry as u64);
            shares.push(Share { group: group.finish(), member: offering.deployment(), weight });
        }
        shares
    }
}
