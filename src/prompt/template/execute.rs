//! Runs statements.

use std::rc::Rc;

use super::fault::{Fault, Outcome};
use super::meter::Meter;
use super::tree::{Body, Compiled, Expression, Loop, Macro, Statement};
use super::value::{Members, Name, Value};
use crate::catalog::Undefined;
use crate::json::suggestion;
use crate::limits;

/// What a template reads from outside.
pub trait Context {
    fn variable(&self, name: &str) -> Outcome<Option<Value>>;

    /// The variables on offer, for suggestions.
    fn names(&self) -> Vec<&str>;

    /// Whether one of those names came with the caller's data.
    fn is_data(&self, _name: &str) -> bool {
        true
    }

    /// The template to include. The inner error is that there is none of that name.
    fn template(&self, name: &str) -> Outcome<Outcome<Rc<Compiled>>>;

    /// Applies a filter that the template was compiled to expect. `values` starts with the subject.
    fn filter(&self, name: &str, _values: &[Value], _meter: &Meter) -> Outcome<Value> {
        Err(format!("there is no filter `{name}`").into())
    }
}

pub fn render(
    template: &Rc<Compiled>,
    context: &dyn Context,
    undefined: Undefined,
    meter: &Meter,
) -> Outcome<String> {
    let mut machine = Machine {
        context,
        meter,
        strict: undefined == Undefined::Strict,
        testing: false,
        template: template.clone(),
        scopes: vec![Scope::default()],
        scope: 0,
        macros: Vec::new(),
        lineage: Lineage::default(),
        depth: 0,
        includes: 0,
        out: String::with_capacity(template.source.len()),
    };
    machine.whole(template.clone()).map(|()| machine.out)
}

pub(super) struct Machine<'a> {
    pub context: &'a dyn Context,
    pub meter: &'a Meter,
    pub strict: bool,
    /// In a condition, where even a filter may be given an undefined value.
    pub testing: bool,
    pub template: Rc<Compiled>,
    /// Referred to by index, since a macro and the scope that holds it would keep each other alive.
    pub scopes: Vec<Scope>,
    pub scope: usize,
    pub macros: Vec<Closure>,
    pub lineage: Lineage,
    depth: usize,
    includes: usize,
    pub out: String,
}

#[derive(Default)]
pub(super) struct Scope {
    pub variables: Members,
    parent: Option<usize>,
    /// Whether `set` may reach the parent's variables, as it does from a loop.
    writes_through: bool,
}

/// A macro, with the template and the scope that defined it.
#[derive(Clone)]
pub(super) struct Closure {
    pub definition: Rc<Macro>,
    pub template: Rc<Compiled>,
    pub scope: usize,
}

/// A template and those that it extends.
#[derive(Default)]
pub(super) struct Lineage {
    templates: Vec<Rc<Compiled>>,
    /// The template named by `extends`, which runs once the current one has ended.
    next: Option<Rc<Compiled>>,
    /// The block being run, and which of the templates it is from.
    pub block: Option<(Name, usize)>,
}

#[derive(PartialEq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
}

impl Machine<'_> {
    pub fn enter(&mut self) -> Outcome<()> {
        self.depth += 1;
        if self.depth > limits::TEMPLATE_NESTING {
            return Err("nested too deeply; does a macro call itself without end?".into());
        }
        self.meter.steps(1)
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    pub fn place(&self, fault: Fault, expression: &Expression) -> Fault {
        self.template.place(fault, expression.span.start)
    }

    /// Opens a scope under `parent`, and gives what [`Self::close`] needs.
    pub fn open(&mut self, parent: Option<usize>, writes_through: bool) -> (usize, usize) {
        let opened = (self.scope, self.scopes.len());
        self.scope = self.scopes.len();
        let parent = parent.filter(|parent| *parent < self.scope);
        self.scopes.push(Scope { variables: Members::new(), parent, writes_through });
        opened
    }

    pub fn close(&mut self, (outer, count): (usize, usize)) {
        self.scopes.truncate(count);
        self.scope = outer;
    }

    /// The nearest variable of that name that the template has set, and may read or write from here.
    pub fn local(&mut self, name: &str, writing: bool) -> Option<&mut Value> {
        let mut at = self.scope;
        loop {
            let scope = self.scopes.get(at)?;
            if let Some(index) = scope.variables.get_index_of(name) {
                return Some(self.scopes.get_mut(at)?.variables.get_index_mut(index)?.1);
            }
            at = scope.parent.filter(|_| scope.writes_through || !writing)?;
        }
    }

    pub fn define(&mut self, name: &Name, value: Value) {
        if let Some(scope) = self.scopes.get_mut(self.scope) {
            scope.variables.insert(name.clone(), value);
        }
    }

    fn assign(&mut self, names: &[Name], value: &Value, reaches_out: bool) -> Outcome<()> {
        for (index, name) in names.iter().enumerate() {
            self.meter.read(name.len())?;
            let value =
                if names.len() == 1 { value.clone() } else { value.member(&index.into(), self.meter)? };
            match reaches_out.then(|| self.local(name, true)).flatten() {
                Some(variable) => *variable = value,
                None => self.define(name, value),
            }
        }
        Ok(())
    }

    /// Fails on an undefined value, naming where it came from.
    pub fn require(&self, value: &Value, expression: &Expression) -> Outcome<()> {
        let Value::Undefined(Some(name)) = value else { return Ok(()) };
        let mut known = self.context.names();
        let data: Vec<_> = known.iter().copied().filter(|known| self.context.is_data(known)).collect();
        known.extend(self.scopes.iter().flat_map(|scope| scope.variables.keys().map(Rc::as_ref)));
        self.meter.steps(known.len())?;
        known.retain(|known| *known != &**name);
        let mut hint = if name.contains(['.', '[']) { String::new() } else { suggestion(name, known) };
        // The mistake may as well be in the data as in the template.
        if !hint.is_empty() && hint == suggestion(name, data) {
            hint.push_str(" That is the name that the data holds, so one of the two is misspelled.");
        }
        if hint.is_empty() {
            hint = "; pass it in `data`, test it with `if`, or give it a `| default(\"\")`".into();
        }
        Err(self.place(format!("`{name}` is undefined{hint}").into(), expression))
    }

    pub fn run(&mut self, body: &Body) -> Outcome<Flow> {
        self.enter()?;
        let mut flow = Flow::Next;
        for statement in body {
            self.meter.steps(1)?;
            flow = self.statement(statement)?;
            if flow != Flow::Next {
                break;
            }
        }
        self.leave();
        Ok(flow)
    }

    /// What `work` prints, as a value.
    pub fn capture(&mut self, work: &mut dyn FnMut(&mut Self) -> Outcome<()>) -> Outcome<Value> {
        let outer = (std::mem::take(&mut self.out), std::mem::take(&mut self.testing));
        work(self)?;
        let captured = self.out.as_str().into();
        (self.out, self.testing) = outer;
        Ok(captured)
    }

    fn statement(&mut self, statement: &Statement) -> Outcome<Flow> {
        let done = match statement {
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
            Statement::If(branches, otherwise) => return self.choose(branches, otherwise),
            Statement::With(assignments, body) => return self.with(assignments, body),
            Statement::For(each) => return self.each(each).map_err(|fault| self.place(fault, &each.items)),
            Statement::Text(text) => self.meter.append(&mut self.out, text),
            Statement::Print(expression) => self.print(expression),
            Statement::Set(names, value) => {
                self.evaluate(value).and_then(|value| self.assign(names, &value, true))
            }
            Statement::Include { name, ignore_missing } => self.include(name, *ignore_missing),
            Statement::Extends(name) => {
                self.find(name).flatten().map(|parent| self.lineage.next = Some(parent))
            }
            Statement::Block(_) if self.lineage.next.is_some() => Ok(()),
            Statement::Block(name) => self.block(name, 0),
        };
        done.map(|()| Flow::Next)
    }

    fn print(&mut self, expression: &Expression) -> Outcome<()> {
        let value = self.evaluate(expression)?;
        if self.strict {
            self.require(&value, expression)?;
        }
        value.print(&mut self.out, self.meter).map_err(|fault| self.place(fault, expression))
    }

    fn choose(&mut self, branches: &[(Expression, Body)], otherwise: &Body) -> Outcome<Flow> {
        for (condition, body) in branches {
            if self.test(condition)?.is_true() {
                return self.run(body);
            }
        }
        self.run(otherwise)
    }

    fn with(&mut self, assignments: &[(Vec<Name>, Expression)], body: &Body) -> Outcome<Flow> {
        let scope = self.open(Some(self.scope), true);
        for (names, value) in assignments {
            let value = self.evaluate(value)?;
            self.assign(names, &value, false)?;
        }
        let flow = self.run(body);
        self.close(scope);
        flow
    }

    fn each(&mut self, each: &Loop) -> Outcome<Flow> {
        let subject = self.test(&each.items)?;
        let mut items =
            if each.names.len() > 1 { subject.pairs(self.meter) } else { subject.items(self.meter) }?;
        let scope = self.open(Some(self.scope), true);
        if let Some(condition) = &each.condition {
            let mut kept = Vec::new();
            for item in items.iter() {
                self.assign(&each.names, item, false)?;
                if self.test(condition)?.is_true() {
                    self.meter.slots(1)?;
                    kept.push(item.clone());
                }
            }
            items = Rc::new(kept);
        }
        let loop_name = Name::from("loop");
        for (index, item) in items.iter().enumerate() {
            self.assign(&each.names, item, false)?;
            self.define(&loop_name, Value::Loop { index, length: items.len() });
            if self.run(&each.body)? == Flow::Break {
                break;
            }
        }
        self.close(scope);
        if items.is_empty() { self.run(&each.otherwise) } else { Ok(Flow::Next) }
    }

    /// The template that `name` gives. The inner error is that there is none.
    pub fn find(&mut self, name: &Expression) -> Outcome<Outcome<Rc<Compiled>>> {
        let value = self.evaluate(name)?;
        self.require(&value, name)?;
        if self.includes >= limits::PROMPT_DEPTH {
            let message = format!("prompts include one another more than {} deep", limits::PROMPT_DEPTH);
            return Err(self.place(message.into(), name));
        }
        self.meter.read(value.bytes())?;
        let found =
            self.context.template(&value.to_text(self.meter)?).map_err(|fault| self.place(fault, name))?;
        Ok(found.map_err(|fault| self.place(fault, name)))
    }

    fn include(&mut self, name: &Expression, ignore_missing: bool) -> Outcome<()> {
        let template = match self.find(name)? {
            Err(_) if ignore_missing => return self.meter.read(self.template.source.len()),
            found => found?,
        };
        let scope = self.open(Some(self.scope), false);
        self.nested(template)?;
        self.close(scope);
        Ok(())
    }

    pub fn nested(&mut self, template: Rc<Compiled>) -> Outcome<()> {
        let outer = (self.template.clone(), std::mem::take(&mut self.lineage), self.includes);
        self.includes += 1;
        self.whole(template)?;
        (self.template, self.lineage, self.includes) = outer;
        Ok(())
    }

    /// Runs a template, then each that it extends. Only the last one's text counts.
    fn whole(&mut self, mut template: Rc<Compiled>) -> Outcome<()> {
        let start = self.out.len();
        loop {
            self.template = template.clone();
            self.lineage.templates.push(template.clone());
            self.run(&template.body)?;
            let Some(parent) = self.lineage.next.take() else { return Ok(()) };
            self.out.truncate(start);
            self.includes += 1;
            template = parent;
        }
    }

    /// Runs the first block of that name in the lineage, from its template number `from`.
    pub fn block(&mut self, name: &Name, from: usize) -> Outcome<()> {
        for (index, template) in self.lineage.templates.clone().into_iter().enumerate().skip(from) {
            self.meter.steps(template.blocks.len() / 8)?;
            if let Some((_, body)) = template.blocks.iter().find(|(known, _)| known == name) {
                let outer = std::mem::replace(&mut self.template, template.clone());
                let block = self.lineage.block.replace((name.clone(), index));
                let scope = self.open(Some(self.scope), false);
                self.run(body)?;
                self.close(scope);
                (self.template, self.lineage.block) = (outer, block);
                return Ok(());
            }
        }
        Err(format!("no prompt that this one extends has a block `{name}`").into())
    }
}
