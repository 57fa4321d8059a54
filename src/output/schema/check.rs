//! Applying rules to a value.

use indexmap::IndexMap;

use super::decimal::Decimal;
use super::rules::{Id, Members, Names, Pattern, Rule, Subschemas, Unit};
use super::types::Types;
use super::values::{canonical, members_of};
use crate::json::{Kind, Node};
use crate::limits;
use crate::output::violation::{Report, Violation, count_message};

/// Bytes read that count as one step.
const WORK_PER_STEP: u64 = 64;
/// Steps of a pattern's search that count as one step.
const SEARCH_STEPS_PER_STEP: u64 = 4;

pub fn validate(schema: &Subschemas, value: Node) -> Vec<Violation> {
    let mut checker = Checker {
        schema,
        report: Report::default(),
        is_probing: false,
        verdicts: IndexMap::new(),
        steps: 0,
        depth: 0,
    };
    checker.check(0, value);
    if checker.steps > limits::SCHEMA_STEPS {
        let message = "is too costly to check against this schema; simplify its patterns or alternatives";
        return vec![Violation::of_whole(message.into())];
    }
    checker.report.finish()
}

struct Checker<'s> {
    schema: &'s Subschemas,
    report: Report,
    /// Only the verdict is wanted, as for a branch of `anyOf`.
    is_probing: bool,
    /// By subschema and container. Without them, a recursive union takes time exponential in its depth.
    verdicts: IndexMap<(Id, usize), bool>,
    steps: u64,
    depth: usize,
}

impl Checker<'_> {
    /// Counts the work before it is done, and says whether it may be.
    fn afford(&mut self, work: u64) -> bool {
        self.steps = self.steps.saturating_add(work / WORK_PER_STEP);
        self.steps <= limits::SCHEMA_STEPS
    }

    fn afford_reading(&mut self, value: Node) -> bool {
        self.afford(value.span().len() as u64 * 4)
    }

    /// Takes in one verdict, and says whether to look for more faults.
    fn go_on(&self, all_hold: &mut bool, holds: bool) -> bool {
        *all_hold &= holds;
        *all_hold || !(self.is_probing || self.report.is_full() || self.steps > limits::SCHEMA_STEPS)
    }

    fn require(&mut self, holds: bool, value: Node, message: &dyn Fn() -> String) -> bool {
        if !holds && !self.is_probing {
            self.report.add(value, None, &message());
        }
        holds
    }

    fn probe(&mut self, id: Id, value: Node) -> bool {
        let was_probing = std::mem::replace(&mut self.is_probing, true);
        let holds = self.check(id, value);
        self.is_probing = was_probing;
        holds
    }

    fn check(&mut self, id: Id, value: Node) -> bool {
        if self.depth >= limits::SCHEMA_DEPTH {
            self.steps = u64::MAX;
        }
        if !self.afford(WORK_PER_STEP) {
            return false;
        }
        self.depth += 1;
        let mut all_hold = true;
        for rule in self.schema.rules(id) {
            let holds = self.apply(rule, value);
            if !self.go_on(&mut all_hold, holds) || (!holds && matches!(rule, Rule::Type(_))) {
                break;
            }
        }
        self.depth -= 1;
        all_hold
    }

    fn check_each<'d>(&mut self, pairs: &mut dyn Iterator<Item = (Id, Node<'d>)>) -> bool {
        let mut all_hold = true;
        for (id, value) in pairs {
            let holds = self.check(id, value);
            if !self.go_on(&mut all_hold, holds) {
                break;
            }
        }
        all_hold
    }

    /// Kept apart from `assert`, so that recursion carries small frames.
    fn apply(&mut self, rule: &Rule, value: Node) -> bool {
        match rule {
            Rule::Reference(target) => self.reference(*target, value),
            Rule::Members(members) => value.kind() != Kind::Object || self.members(members, value),
            Rule::Items { prefix, rest } => {
                self.check_each(&mut prefix.iter().chain(rest.iter().cycle()).copied().zip(value.items()))
            }
            Rule::Contains { schema, least, most } if value.kind() == Kind::Array => {
                let count = value.items().filter(|item| self.probe(*schema, *item)).count();
                let message = || count_message(count, *least, *most, "matching item");
                self.require((*least..=*most).contains(&count), value, &message)
            }
            Rule::All(parts) => self.check_each(&mut parts.iter().map(|part| (*part, value))),
            Rule::Any(branches) => self.alternatives(branches, value, false),
            Rule::One(branches) => self.alternatives(branches, value, true),
            Rule::Not(forbidden) => {
                let holds = !self.probe(*forbidden, value);
                self.require(holds, value, &|| "matches a schema that it must not".into())
            }
            Rule::Condition { test, then, otherwise } => {
                let branch = if self.probe(*test, value) { then } else { otherwise };
                branch.is_none_or(|branch| self.check(branch, value))
            }
            Rule::Unevaluated { container, schema, owner } => {
                value.kind() != *container || self.unevaluated(*schema, *owner, value)
            }
            _ => self.assert(rule, value),
        }
    }

    #[inline(never)]
    fn assert(&mut self, rule: &Rule, value: Node) -> bool {
        if !Types::CONTAINERS.admit(value) && !self.afford_reading(value) {
            return false;
        }
        let text = || value.as_str().unwrap_or_default();
        match (rule, value.kind()) {
            (Rule::Never, _) => self.require(false, value, &|| "is not allowed".into()),
            (Rule::Type(types), _) => self.require(types.admit(value), value, &|| types.complaint(value)),
            (Rule::Among { values, types, listed }, _) => {
                let holds = types.admit(value)
                    && self.afford_reading(value)
                    && values.contains_key(&canonical(value));
                self.require(holds, value, &|| format!("must be {listed}"))
            }
            (Rule::Bound { limit, written, is_upper, is_exclusive }, Kind::Number) => {
                let order = Decimal::parse(value.raw()).compare(limit);
                let (inside, relation) = match (is_upper, is_exclusive) {
                    (true, true) => (order.is_lt(), "less than"),
                    (true, false) => (order.is_le(), "at most"),
                    (false, true) => (order.is_gt(), "greater than"),
                    (false, false) => (order.is_ge(), "at least"),
                };
                self.require(inside, value, &|| format!("must be {relation} {written}"))
            }
            (Rule::MultipleOf { divisor, written }, Kind::Number) => {
                let holds = Decimal::parse(value.raw()).is_multiple_of(divisor);
                self.require(holds, value, &|| format!("must be a multiple of {written}"))
            }
            (Rule::Count { unit, least, most }, kind) => {
                let (count, unit) = match (unit, kind) {
                    (Unit::Character, Kind::String) => (text().chars().count(), "character"),
                    (Unit::Item, Kind::Array) => (value.items().count(), "item"),
                    (Unit::Property, Kind::Object) => (members_of(value).len(), "key"),
                    _ => return true,
                };
                let holds = self.afford(count as u64 * 8) && (*least..=*most).contains(&count);
                self.require(holds, value, &|| count_message(count, *least, *most, unit))
            }
            (Rule::Pattern(pattern), Kind::String) => {
                let holds = self.matches(pattern, &text());
                self.require(holds, value, &|| format!("must match the pattern {}", pattern.written))
            }
            (Rule::Format(format), Kind::String) => self.require((format.accepts)(&text()), value, &|| {
                format!("must be a valid {}, such as {}", format.name, format.example)
            }),
            (Rule::Unique, Kind::Array) => self.afford_reading(value) && self.unique(value),
            _ => true,
        }
    }

    fn matches(&mut self, pattern: &Pattern, text: &str) -> bool {
        if !self.afford((text.len() as u64 + 1) * WORK_PER_STEP) {
            return false;
        }
        let allowed = (limits::SCHEMA_STEPS - self.steps) * SEARCH_STEPS_PER_STEP;
        let mut left = allowed;
        let found = pattern.regex.find(text, 0, &mut left);
        self.steps =
            if found.is_ok() { self.steps + (allowed - left) / SEARCH_STEPS_PER_STEP } else { u64::MAX };
        matches!(found, Ok(Some(_)))
    }

    fn unique(&mut self, array: Node) -> bool {
        let mut seen = Names::new();
        let mut all_hold = true;
        for (index, item) in array.items().enumerate() {
            let first = *seen.entry(canonical(item)).or_insert(index);
            let holds = self.require(first == index, item, &|| format!("repeats item {first}"));
            if !self.go_on(&mut all_hold, holds) {
                break;
            }
        }
        all_hold
    }

    fn reference(&mut self, target: Id, value: Node) -> bool {
        let key = (target, value.span().start);
        match self.verdicts.get(&key) {
            Some(holds) if *holds || self.is_probing => *holds,
            _ => {
                let holds = self.check(target, value);
                if Types::CONTAINERS.admit(value) && self.verdicts.len() < limits::JSON_VALUES {
                    self.verdicts.insert(key, holds);
                }
                holds
            }
        }
    }

    fn alternatives(&mut self, branches: &[Id], value: Node, is_exclusive: bool) -> bool {
        let enough = if is_exclusive { 2 } else { 1 };
        let matched = branches.iter().filter(|branch| self.probe(**branch, value)).take(enough).count();
        if matched == 1 || self.is_probing || self.steps > limits::SCHEMA_STEPS {
            return matched == 1;
        }
        let intended = match matched {
            0 => self.schema.intended(branches, value),
            _ => Err("must match only one of its alternatives, but matches several".into()),
        };
        match intended {
            Ok(branch) => self.check(branch, value),
            Err(message) => self.require(false, value, &|| message.clone()),
        }
    }

    fn members(&mut self, rules: &Members, object: Node) -> bool {
        let members = members_of(object);
        let lookups = members.len() + rules.required.len() + rules.dependent.len();
        let key_bytes: usize = members.keys().map(|name| name.len()).sum();
        let mut all_hold = self.afford(lookups as u64 * WORK_PER_STEP / 4 + key_bytes as u64);
        for (name, trigger) in &rules.required {
            let is_wanted = trigger.as_deref().is_none_or(|trigger| members.contains_key(trigger));
            if is_wanted && !members.contains_key(name.as_str()) {
                if !self.go_on(&mut all_hold, false) {
                    return false;
                }
                let reason = trigger.as_ref().map(|trigger| format!(" when `{trigger}` is present"));
                self.report.add(object, Some(name), &format!("is required{}", reason.unwrap_or_default()));
            }
        }
        for (name, (key, value)) in &members {
            let holds = self.member(rules, name, *key, *value);
            if !self.go_on(&mut all_hold, holds) {
                return false;
            }
        }
        let triggered = rules.dependent.iter().filter(|(trigger, _)| members.contains_key(trigger.as_str()));
        self.check_each(&mut triggered.map(|(_, id)| (*id, object))) && all_hold
    }

    fn member(&mut self, rules: &Members, name: &str, key: Node, value: Node) -> bool {
        let is_allowed = rules.names.is_none_or(|names| self.probe(names, key));
        let mut holds = self.require(is_allowed, key, &|| "is not an allowed key".into());
        let mut is_known = false;
        if let Some(id) = rules.properties.get(name) {
            is_known = true;
            holds &= self.check(*id, value);
        }
        for (pattern, id) in &rules.patterns {
            if self.afford(WORK_PER_STEP) && self.matches(pattern, name) {
                is_known = true;
                holds &= self.check(*id, value);
            }
        }
        rules.additional.filter(|_| !is_known).is_none_or(|id| self.check(id, value)) && holds
    }

    /// Checks against `schema` the members or items that no other keyword of `owner` reaches.
    #[inline(never)]
    fn unevaluated(&mut self, schema: Id, owner: Id, container: Node) -> bool {
        let members =
            members_of(container).into_values().map(|(key, value)| Child { key: Some(key), index: 0, value });
        let items = container.items().enumerate().map(|(index, value)| Child { key: None, index, value });
        let mut left: Vec<_> = members.chain(items).collect();
        self.strike_evaluated(owner, owner, container, &mut left);
        self.check_each(&mut left.iter().map(|child| (schema, child.value)))
    }

    /// Takes out of `left` what subschema `id` evaluates, itself or through those that apply in its place.
    fn strike_evaluated(&mut self, id: Id, owner: Id, container: Node, left: &mut Vec<Child>) {
        if self.depth >= limits::SCHEMA_DEPTH {
            self.steps = u64::MAX;
        }
        if left.is_empty() || !self.afford((left.len() as u64 + 1) * WORK_PER_STEP) {
            return;
        }
        self.depth += 1;
        for rule in self.schema.rules(id) {
            match rule {
                Rule::Members(members) => {
                    left.retain(|child| !child.key.is_some_and(|key| self.names(members, key)))
                }
                Rule::Items { prefix, rest } => {
                    left.retain(|child| {
                        child.key.is_some() || (rest.is_none() && child.index >= prefix.len())
                    });
                }
                Rule::Contains { schema, .. } => {
                    left.retain(|child| child.key.is_some() || !self.probe(*schema, child.value))
                }
                Rule::Unevaluated { container: kind, .. } if id != owner && *kind == container.kind() => {
                    left.clear()
                }
                _ => {}
            }
            for inner in self.applied_in_place(rule, container) {
                self.strike_evaluated(inner, owner, container, left);
            }
        }
        self.depth -= 1;
    }

    /// Whether these rules have a subschema for the member with this key.
    fn names(&mut self, rules: &Members, key: Node) -> bool {
        let name = key.as_str().unwrap_or_default();
        rules.additional.is_some()
            || rules.properties.contains_key(name.as_ref())
            || rules.patterns.iter().any(|(pattern, _)| self.matches(pattern, &name))
    }

    /// The subschemas of `rule` that apply to `value` itself. A branch that fails evaluates nothing.
    fn applied_in_place(&mut self, rule: &Rule, value: Node) -> Vec<Id> {
        match rule {
            Rule::Reference(target) => vec![*target],
            Rule::All(parts) => parts.clone(),
            Rule::Any(branches) | Rule::One(branches) => {
                branches.iter().copied().filter(|branch| self.probe(*branch, value)).collect()
            }
            Rule::Condition { test, then, .. } if self.probe(*test, value) => {
                [*test].into_iter().chain(*then).collect()
            }
            Rule::Condition { otherwise, .. } => Vec::from_iter(*otherwise),
            Rule::Members(rules) if !rules.dependent.is_empty() => {
                let members = members_of(value);
                let triggered =
                    rules.dependent.iter().filter(|(trigger, _)| members.contains_key(trigger.as_str()));
                triggered.map(|(_, id)| *id).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// An object's member, which has a key, or an array's item, which has an index.
struct Child<'d> {
    key: Option<Node<'d>>,
    index: usize,
    value: Node<'d>,
}
