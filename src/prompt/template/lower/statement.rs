//! Lowers statements.

use std::rc::Rc;

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, Expr, Stmt};

use super::lowering::{Lowering, constant, node, range};
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::tree::{Body, Expression, Loop, Macro, Operation, Statement};
use crate::prompt::template::value::{Name, Value};

impl Lowering<'_> {
    fn bind(&mut self, parsed: &str) -> Name {
        let name = self.name(parsed);
        self.bound.insert(name.clone());
        name
    }

    fn targets(&mut self, target: &Expr) -> Outcome<Vec<Name>> {
        let targets = match target {
            Expr::List(list) => &list.items,
            Expr::Tuple(tuple) => &tuple.items,
            one => std::slice::from_ref(one),
        };
        let mut names = Vec::new();
        for target in targets {
            let Expr::Var(variable) = target else {
                return self.refuse("only a plain variable can be set", target.span());
            };
            names.push(self.bind(variable.id));
        }
        Ok(names)
    }

    pub(super) fn body(&mut self, statements: &[Stmt]) -> Outcome<Body> {
        let mut body = Body::new();
        statements.iter().try_for_each(|statement| self.statement(statement, &mut body))?;
        Ok(body)
    }

    fn statement(&mut self, statement: &Stmt, body: &mut Body) -> Outcome<()> {
        let lowered = match statement {
            Stmt::Template(template) => return self.body(&template.children).map(|all| body.extend(all)),
            Stmt::FromImport(import) => return self.import_names(import, body),
            Stmt::EmitRaw(text) => Ok(Statement::Text(text.raw.into())),
            Stmt::EmitExpr(print) => self.expression(&print.expr).map(Statement::Print),
            Stmt::IfCond(choice) => self.choice(choice),
            Stmt::ForLoop(each) if each.recursive => self.refuse("use a macro for recursion", each.span()),
            Stmt::ForLoop(each) => self.each(each),
            Stmt::WithBlock(with) => self.with(with),
            Stmt::Set(set) => self.expression(&set.expr).and_then(|value| self.set(&set.target, value)),
            Stmt::SetBlock(set) => self
                .capture(&set.body, set.filter.as_ref(), set.span())
                .and_then(|value| self.set(&set.target, value)),
            Stmt::FilterBlock(block) => {
                self.capture(&block.body, Some(&block.filter), block.span()).map(Statement::Print)
            }
            Stmt::AutoEscape(block) => self.refuse("nothing is escaped; use `| escape`", block.span()),
            Stmt::Block(block) => self.block(block),
            Stmt::Extends(extends) => self.reference(&extends.name, true).map(Statement::Extends),
            Stmt::Include(include) => self
                .reference(&include.name, !include.ignore_missing)
                .map(|name| Statement::Include { name, ignore_missing: include.ignore_missing }),
            Stmt::Import(import) => {
                self.import(&import.expr).and_then(|module| self.set(&import.name, module))
            }
            Stmt::Macro(definition) => {
                let name = self.bind(definition.name);
                self.definition(definition, definition.span()).map(|value| Statement::Set(vec![name], value))
            }
            Stmt::CallBlock(block) => self.call_block(block, block.span()),
            Stmt::Do(action) => self.call(&action.call).map(|call| Statement::Set(Vec::new(), call)),
            Stmt::Break(_) => Ok(Statement::Break),
            Stmt::Continue(_) => Ok(Statement::Continue),
        };
        lowered.map(|lowered| body.push(lowered))
    }

    fn set(&mut self, target: &Expr, value: Expression) -> Outcome<Statement> {
        Ok(Statement::Set(self.targets(target)?, value))
    }

    fn choice(&mut self, mut choice: &ast::IfCond) -> Outcome<Statement> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.expression(&choice.expr)?, self.body(&choice.true_body)?));
            match choice.false_body.as_slice() {
                [Stmt::IfCond(next)] => choice = next,
                otherwise => return Ok(Statement::If(branches, self.body(otherwise)?)),
            }
        }
    }

    fn each(&mut self, each: &ast::ForLoop) -> Outcome<Statement> {
        let items = self.expression(&each.iter)?;
        let outer = self.bound.len();
        let names = self.targets(&each.target)?;
        self.bind("loop");
        let condition = each.filter_expr.as_ref().map(|condition| self.expression(condition)).transpose()?;
        let body = self.body(&each.body)?;
        self.bound.truncate(outer);
        let otherwise = self.body(&each.else_body)?;
        Ok(Statement::For(Box::new(Loop { names, items, condition, body, otherwise })))
    }

    fn with(&mut self, with: &ast::WithBlock) -> Outcome<Statement> {
        let outer = self.bound.len();
        let mut assignments = Vec::new();
        for (target, value) in &with.assignments {
            let value = self.expression(value)?;
            assignments.push((self.targets(target)?, value));
        }
        let body = self.body(&with.body)?;
        self.bound.truncate(outer);
        Ok(Statement::With(assignments, body))
    }

    fn block(&mut self, block: &ast::Block) -> Outcome<Statement> {
        let (name, body) = (self.name(block.name), self.body(&block.body)?);
        self.compiled.blocks.push((name.clone(), body));
        Ok(Statement::Block(name))
    }

    fn capture(&mut self, body: &[Stmt], filter: Option<&Expr>, span: Span) -> Outcome<Expression> {
        let captured = node(Operation::Capture(self.body(body)?), Vec::new(), range(span));
        match filter {
            Some(filter) => self.filtered(filter, captured),
            None => Ok(captured),
        }
    }

    fn definition(&mut self, definition: &ast::Macro, span: Span) -> Outcome<Expression> {
        let outer = self.bound.len();
        self.bind("caller");
        let first_default = definition.args.len().saturating_sub(definition.defaults.len());
        let mut parameters = Vec::new();
        for (index, parameter) in definition.args.iter().enumerate() {
            let default = index.checked_sub(first_default).and_then(|at| definition.defaults.get(at));
            let default = default.map(|default| self.expression(default)).transpose()?;
            parameters.extend(self.targets(parameter)?.pop().map(|name| (name, default)));
        }
        let body = self.body(&definition.body)?;
        self.bound.truncate(outer);
        Ok(node(Operation::Macro(Rc::new(Macro { parameters, body })), Vec::new(), range(span)))
    }

    fn call_block(&mut self, block: &ast::CallBlock, span: Span) -> Outcome<Statement> {
        let mut call = self.call(&block.call)?;
        let caller = self.definition(&block.macro_decl, span)?;
        call.operands.push(node(Operation::Keyword("caller".into()), vec![caller], range(span)));
        Ok(Statement::Print(call))
    }

    fn reference(&mut self, name: &Expr, required: bool) -> Outcome<Expression> {
        let name = self.expression(name)?;
        self.compiled.includes = true;
        if required && let Operation::Constant(Value::Text(text)) = &name.operation {
            self.compiled.references.push((text.clone(), name.span.start));
        }
        Ok(name)
    }

    fn import(&mut self, name: &Expr) -> Outcome<Expression> {
        Ok(node(Operation::Import, vec![self.reference(name, true)?], range(name.span())))
    }

    fn import_names(&mut self, import: &ast::FromImport, body: &mut Body) -> Outcome<()> {
        for (name, alias) in &import.names {
            let span = range(name.span());
            let key = constant(self.source.get(span.clone()).unwrap_or_default().into(), span.clone());
            let member = node(Operation::Member, vec![self.import(&import.expr)?, key], span);
            body.push(self.set(alias.as_ref().unwrap_or(name), member)?);
        }
        Ok(())
    }
}
