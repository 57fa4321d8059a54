//! Finding a match by backtracking.
//!
//! A search that keeps backtracking starts to note each branch and position that it has tried, and tries
//! none twice. So a pattern such as `(a+)+$` takes linear time, unless it has a backreference.

use std::ops::Range;

use indexmap::IndexMap;

use super::parse::Anchor;
use super::program::{Direction, Instruction, Regex};
use super::sets::other_cases;

/// Most searches end sooner than this, and are faster without the notes.
const RETRIES_BEFORE_NOTING: usize = 2000;
/// Positions that share one entry of the notes.
const POSITIONS_PER_NOTE: usize = u64::BITS as usize;
/// What a new entry costs, so that the budget bounds the notes' memory too.
const STEPS_PER_NOTE: usize = 128;
const DEEPEST_STACK: usize = 1 << 20;

#[derive(Debug)]
pub struct OverBudget;

#[derive(Debug)]
pub struct Match {
    pub span: Range<usize>,
    slots: Vec<Option<usize>>,
}

impl Match {
    /// None for a group that took no part in the match.
    pub fn group(&self, group: usize) -> Option<Range<usize>> {
        captured(&self.slots, group)
    }
}

fn captured(slots: &[Option<usize>], group: usize) -> Option<Range<usize>> {
    Some((*slots.get(2 * group)?)?..(*slots.get(2 * group + 1)?)?)
}

impl Regex {
    /// The first match that starts at or after byte `from`. Each step is taken off `budget`.
    pub fn find(&self, text: &str, from: usize, budget: &mut u64) -> Result<Option<Match>, OverBudget> {
        let mut search =
            Search { regex: self, text, slots: vec![None; self.slots], stack: Vec::new(), budget };
        search.spend(self.slots)?;
        let is_anchored = matches!(self.instructions.first(), Some(Instruction::Assert(Anchor::TextStart)));
        let last = if self.is_sticky || is_anchored { from } else { text.len() };
        let mut tried = Tried::default();
        for start in (from..=last).filter(|start| text.is_char_boundary(*start)) {
            if let Some(end) = search.run(0, start, &mut tried)? {
                return Ok(Some(Match { span: start..end, slots: search.slots }));
            }
        }
        Ok(None)
    }
}

/// What to do on the way back from a failure.
enum Frame {
    /// Go on at `instruction` from each position in turn, from `last` down to `first`.
    Retry {
        instruction: usize,
        first: usize,
        last: usize,
    },
    Restore {
        slot: usize,
        position: Option<usize>,
    },
}

#[derive(Default)]
struct Tried {
    retries: usize,
    /// By branch and run of positions, one bit for each position.
    notes: IndexMap<(usize, usize), u64>,
}

struct Search<'a> {
    regex: &'a Regex,
    text: &'a str,
    slots: Vec<Option<usize>>,
    stack: Vec<Frame>,
    budget: &'a mut u64,
}

impl Search<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), OverBudget> {
        *self.budget = self.budget.saturating_sub(steps as u64);
        if *self.budget == 0 || self.stack.len() > DEEPEST_STACK { Err(OverBudget) } else { Ok(()) }
    }

    /// The position at which `Accept` is reached. After a failure, the slots and the stack are as they were.
    fn run(
        &mut self,
        mut next: usize,
        mut at: usize,
        tried: &mut Tried,
    ) -> Result<Option<usize>, OverBudget> {
        let floor = self.stack.len();
        while let Some(instruction) = self.regex.instructions.get(next) {
            self.spend(1)?;
            let here = next;
            next += 1;
            // The position to go on from, or None to backtrack.
            let moved = match *instruction {
                Instruction::Accept => return Ok(Some(at)),
                Instruction::Read(set, direction) => self
                    .read(at, direction)
                    .filter(|(letter, _)| self.regex.sets.get(set).is_some_and(|set| set.matches(*letter)))
                    .map(|(_, beyond)| beyond),
                Instruction::Assert(anchor) => self.is_at(anchor, at).then_some(at),
                Instruction::Branch { .. } if self.was_tried(here, at, tried)? => None,
                Instruction::Branch { first, second } => {
                    self.push_retry(second, at, floor);
                    next = first;
                    Some(at)
                }
                Instruction::Jump(target) => {
                    next = target;
                    Some(at)
                }
                Instruction::Save(slot) => {
                    self.set(slot, Some(at));
                    Some(at)
                }
                Instruction::Forget(slot) => {
                    self.set(slot, None);
                    Some(at)
                }
                Instruction::RequireProgress(slot) => (self.slots.get(slot) != Some(&Some(at))).then_some(at),
                Instruction::Look { is_negated, next: after } => {
                    next = after;
                    (self.look(here + 1, at)? != is_negated).then_some(at)
                }
                Instruction::Backreference { group, direction, ignores_case } => {
                    self.read_again(group, at, direction, ignores_case)?
                }
            };
            if let Some(position) = moved {
                at = position;
                continue;
            }
            let Some((instruction, position)) = self.backtrack(floor) else { break };
            tried.retries += 1;
            next = instruction;
            at = position;
        }
        Ok(None)
    }

    /// The next character in this direction, and the position beyond it.
    fn read(&self, at: usize, direction: Direction) -> Option<(char, usize)> {
        let (before, after) = self.text.split_at_checked(at)?;
        match direction {
            Direction::Forward => after.chars().next().map(|letter| (letter, at + letter.len_utf8())),
            Direction::Backward => before.chars().next_back().map(|letter| (letter, at - letter.len_utf8())),
        }
    }

    fn is_at(&self, anchor: Anchor, at: usize) -> bool {
        let ends_line = |direction| {
            self.read(at, direction)
                .is_none_or(|(letter, _)| matches!(letter, '\n' | '\r' | '\u{2028}' | '\u{2029}'))
        };
        let is_word = |direction| {
            self.read(at, direction)
                .is_some_and(|(letter, _)| letter.is_ascii_alphanumeric() || letter == '_')
        };
        match anchor {
            Anchor::TextStart => at == 0,
            Anchor::TextEnd => at == self.text.len(),
            Anchor::LineStart => ends_line(Direction::Backward),
            Anchor::LineEnd => ends_line(Direction::Forward),
            Anchor::WordEdge => is_word(Direction::Backward) != is_word(Direction::Forward),
            Anchor::NotWordEdge => is_word(Direction::Backward) == is_word(Direction::Forward),
        }
    }

    fn was_tried(&mut self, branch: usize, at: usize, tried: &mut Tried) -> Result<bool, OverBudget> {
        if tried.retries < RETRIES_BEFORE_NOTING || self.regex.has_backreference {
            return Ok(false);
        }
        let note = tried.notes.entry((branch, at / POSITIONS_PER_NOTE)).or_default();
        let (before, bit) = (*note, 1 << (at % POSITIONS_PER_NOTE));
        *note |= bit;
        if before == 0 {
            self.spend(STEPS_PER_NOTE)?;
        }
        Ok(before & bit != 0)
    }

    /// A loop over single characters extends one frame, so that `.*` needs no memory for each of them.
    fn push_retry(&mut self, target: usize, at: usize, floor: usize) {
        if self.stack.len() > floor
            && let Some(Frame::Retry { instruction, last, .. }) = self.stack.last_mut()
            && *instruction == target
            && at > 0
            && *last == self.text.floor_char_boundary(at - 1)
        {
            *last = at;
        } else {
            self.stack.push(Frame::Retry { instruction: target, first: at, last: at });
        }
    }

    fn set(&mut self, slot: usize, position: Option<usize>) {
        if let Some(held) = self.slots.get_mut(slot) {
            self.stack.push(Frame::Restore { slot, position: std::mem::replace(held, position) });
        }
    }

    /// The latest instruction and position that are still to be tried.
    fn backtrack(&mut self, floor: usize) -> Option<(usize, usize)> {
        while self.stack.len() > floor {
            match self.stack.pop()? {
                Frame::Restore { slot, position } => *self.slots.get_mut(slot)? = position,
                Frame::Retry { instruction, first, last } => {
                    if first < last {
                        let last = self.text.floor_char_boundary(last - 1);
                        self.stack.push(Frame::Retry { instruction, first, last });
                    }
                    return Some((instruction, last));
                }
            }
        }
        None
    }

    /// Whether a lookaround matches. It keeps its captures, and is never backtracked into.
    fn look(&mut self, start: usize, at: usize) -> Result<bool, OverBudget> {
        let floor = self.stack.len();
        let matches = self.run(start, at, &mut Tried::default())?.is_some();
        let frames = self.stack.split_off(floor);
        self.stack.extend(frames.into_iter().filter(|frame| matches!(frame, Frame::Restore { .. })));
        Ok(matches)
    }

    /// Reads what a group captured. One that captured nothing matches the empty text.
    fn read_again(
        &mut self,
        group: usize,
        mut at: usize,
        direction: Direction,
        ignores_case: bool,
    ) -> Result<Option<usize>, OverBudget> {
        let wanted = captured(&self.slots, group).and_then(|span| self.text.get(span)).unwrap_or("");
        let mut letters = wanted.chars();
        while let Some(wanted) =
            if direction == Direction::Forward { letters.next() } else { letters.next_back() }
        {
            self.spend(1)?;
            match self.read(at, direction) {
                Some((letter, beyond))
                    if letter == wanted || (ignores_case && other_cases(letter) == other_cases(wanted)) =>
                {
                    at = beyond;
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(at))
    }
}
