//! From a pattern's tree to the instructions that a search follows.

use super::parse::{Anchor, Flags, Parsed, Repeat, TOO_LARGE, Term, parse};
use super::sets::Set;
use crate::limits;

/// Inside a lookbehind, text is read backward.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}

/// A slot holds a position in the text. Group `n` has slots `2n` and `2n + 1`, and loops have the rest.
#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Read(usize, Direction),
    Assert(Anchor),
    /// Goes to `first`, and to `second` if that fails.
    Branch {
        first: usize,
        second: usize,
    },
    Jump(usize),
    Save(usize),
    Forget(usize),
    /// Fails where the position is still the slot's, so that a loop cannot go round on nothing.
    RequireProgress(usize),
    /// Runs the instructions that follow, up to their `Accept`, and goes on at `next` from the same position.
    Look {
        is_negated: bool,
        next: usize,
    },
    Backreference {
        group: usize,
        direction: Direction,
        ignores_case: bool,
    },
    Accept,
}

#[derive(Debug)]
pub struct Regex {
    pub(super) instructions: Vec<Instruction>,
    pub(super) sets: Vec<Set>,
    /// Each group's name, if it has one. Group 0 is the whole match.
    pub(super) groups: Vec<Option<String>>,
    pub(super) slots: usize,
    pub(super) is_sticky: bool,
    pub(super) has_backreference: bool,
}

impl Regex {
    /// The error says what the pattern has that is wrong, such as "a syntax error".
    pub fn new(source: &str, flags: Flags) -> Parsed<Self> {
        let tree = parse(source, flags)?;
        let regex = Self {
            instructions: Vec::new(),
            sets: tree.sets,
            slots: 2 * tree.groups.len(),
            groups: tree.groups,
            is_sticky: flags.sticky,
            has_backreference: false,
        };
        let mut compiler = Compiler { regex, terms: 0 };
        compiler.term(&tree.root, Direction::Forward)?;
        compiler.emit(Instruction::Accept);
        Ok(compiler.regex)
    }

    /// Not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.groups.len() - 1
    }

    pub fn has_named_groups(&self) -> bool {
        self.groups.iter().any(Option::is_some)
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.groups.iter().position(|known| known.as_deref() == Some(name))
    }
}

struct Compiler {
    regex: Regex,
    /// Compiled so far. A counted repetition copies its term, even one that emits nothing.
    terms: usize,
}

impl Compiler {
    fn here(&self) -> usize {
        self.regex.instructions.len()
    }

    /// Returns the instruction's place.
    fn emit(&mut self, instruction: Instruction) -> usize {
        self.regex.instructions.push(instruction);
        self.here() - 1
    }

    /// Keeps a place for an instruction whose target is not known yet.
    fn reserve(&mut self) -> usize {
        self.emit(Instruction::Accept)
    }

    fn fill(&mut self, place: usize, instruction: Instruction) {
        if let Some(reserved) = self.regex.instructions.get_mut(place) {
            *reserved = instruction;
        }
    }

    fn term(&mut self, term: &Term, direction: Direction) -> Parsed<()> {
        self.terms += 1;
        if self.terms.max(self.here()) > limits::PATTERN_STATES {
            return Err(TOO_LARGE);
        }
        match term {
            Term::Choice(alternatives) => self.choice(alternatives, direction)?,
            Term::Repeat(repeat) => self.repeat(repeat, direction)?,
            Term::Set(set) => _ = self.emit(Instruction::Read(*set, direction)),
            Term::Anchor(anchor) => _ = self.emit(Instruction::Assert(*anchor)),
            Term::Capture(group, inner) => {
                let (start, end) = (2 * group, 2 * group + 1);
                let (first, last) = if direction == Direction::Forward { (start, end) } else { (end, start) };
                self.emit(Instruction::Save(first));
                self.term(inner, direction)?;
                self.emit(Instruction::Save(last));
            }
            Term::Look { is_behind, is_negated, inner } => {
                let look = self.reserve();
                self.term(inner, if *is_behind { Direction::Backward } else { Direction::Forward })?;
                self.emit(Instruction::Accept);
                self.fill(look, Instruction::Look { is_negated: *is_negated, next: self.here() });
            }
            Term::Backreference { group, ignores_case } => {
                let numbered = group.parse().ok().filter(|number| *number <= self.regex.group_count());
                let group = numbered.or_else(|| self.regex.group_named(group));
                let group = group.ok_or("a backreference to no group")?;
                self.regex.has_backreference = true;
                self.emit(Instruction::Backreference { group, direction, ignores_case: *ignores_case });
            }
        }
        Ok(())
    }

    fn choice(&mut self, alternatives: &[Vec<Term>], direction: Direction) -> Parsed<()> {
        let Some((last, others)) = alternatives.split_last() else { return Ok(()) };
        let mut exits = Vec::new();
        for sequence in others {
            let branch = self.reserve();
            self.sequence(sequence, direction)?;
            exits.push(self.reserve());
            self.fill(branch, Instruction::Branch { first: branch + 1, second: self.here() });
        }
        self.sequence(last, direction)?;
        for exit in exits {
            self.fill(exit, Instruction::Jump(self.here()));
        }
        Ok(())
    }

    fn sequence(&mut self, terms: &[Term], direction: Direction) -> Parsed<()> {
        match direction {
            Direction::Forward => terms.iter().try_for_each(|term| self.term(term, direction)),
            Direction::Backward => terms.iter().rev().try_for_each(|term| self.term(term, direction)),
        }
    }

    fn repeat(&mut self, repeat: &Repeat, direction: Direction) -> Parsed<()> {
        for _ in 0..repeat.least {
            self.round(repeat, direction)?;
        }
        let mut branches = Vec::new();
        for _ in 0..repeat.most.map_or(1, |most| most - repeat.least) {
            let branch = self.reserve();
            branches.push(branch);
            self.optional_round(repeat, direction)?;
            if repeat.most.is_none() {
                self.emit(Instruction::Jump(branch));
            }
        }
        for branch in branches {
            let (round, exit) = (branch + 1, self.here());
            let (first, second) = if repeat.is_greedy { (round, exit) } else { (exit, round) };
            self.fill(branch, Instruction::Branch { first, second });
        }
        Ok(())
    }

    fn optional_round(&mut self, repeat: &Repeat, direction: Direction) -> Parsed<()> {
        if matches!(repeat.inner, Term::Set(_)) {
            return self.round(repeat, direction);
        }
        let slot = self.regex.slots;
        self.regex.slots += 1;
        self.emit(Instruction::Save(slot));
        self.round(repeat, direction)?;
        self.emit(Instruction::RequireProgress(slot));
        Ok(())
    }

    fn round(&mut self, repeat: &Repeat, direction: Direction) -> Parsed<()> {
        for slot in 2 * repeat.groups.start..2 * repeat.groups.end {
            self.emit(Instruction::Forget(slot));
        }
        self.term(&repeat.inner, direction)
    }
}
