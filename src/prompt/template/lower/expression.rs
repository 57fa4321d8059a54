//! Lowers expressions.

use std::rc::Rc;

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, Expr, Spanned, UnaryOpKind};

use super::lowering::{Lowering, constant, node, range};
use crate::prompt::template::builtins::{self, Builtin, FILTERS, FUNCTIONS, SLICE, TESTS};
use crate::prompt::template::dialect::pattern_literal;
use crate::prompt::template::fault::Outcome;
use crate::prompt::template::operator::Operator;
use crate::prompt::template::tree::{Expression, Operation};
use crate::prompt::template::value::{Pattern, Value};

/// An expression that starts where its first operand does. The parser's own starts are often a token off.
fn led(operation: Operation, operands: Vec<Expression>, span: Span) -> Expression {
    let span = range(span);
    let start = operands.iter().map(|operand| operand.span.start).min().unwrap_or(span.start);
    let end = operands.iter().map(|operand| operand.span.end).fold(span.end, usize::max);
    node(operation, operands, start..end)
}

fn omitted(span: Span) -> Expression {
    constant(Value::NOTHING, range(span).end..range(span).end)
}

impl Lowering<'_> {
    pub(super) fn expression(&mut self, parsed: &Expr) -> Outcome<Expression> {
        let span = parsed.span();
        let (operation, operands) = match parsed {
            Expr::Var(variable) => return Ok(self.variable(variable.id, span)),
            Expr::Const(literal) => return self.literal(&literal.value, span),
            Expr::Call(call) => return self.call(call),
            Expr::Map(map) => return self.object(map, span),
            Expr::Slice(slice) => return self.slice(slice, span),
            Expr::Filter(_) => return self.filtered(parsed, omitted(span)),
            Expr::Test(test) => return self.test(test, span),
            Expr::Compare(_) => return self.refuse("join two comparisons with `and`", span),
            Expr::List(list) => return self.list(&list.items, span),
            Expr::Tuple(tuple) => return self.list(&tuple.items, span),
            Expr::GetAttr(member) => return self.attribute(member, span),
            Expr::UnaryOp(unary) => return self.unary(unary, span),
            Expr::GetItem(member) => {
                (Operation::Member, [Some(&member.expr), Some(&member.subscript_expr), None])
            }
            Expr::BinOp(binary) => (self.operation(binary), [Some(&binary.left), Some(&binary.right), None]),
            Expr::IfExpr(choice) => (
                Operation::Choose,
                [Some(&choice.test_expr), Some(&choice.true_expr), choice.false_expr.as_ref()],
            ),
        };
        self.all(&mut operands.into_iter().flatten()).map(|operands| led(operation, operands, span))
    }

    fn all(&mut self, parsed: &mut dyn Iterator<Item = &Expr>) -> Outcome<Vec<Expression>> {
        let mut lowered = Vec::new();
        for one in parsed {
            lowered.push(self.expression(one)?);
        }
        Ok(lowered)
    }

    fn variable(&mut self, parsed: &str, span: Span) -> Expression {
        let name = self.name(parsed);
        if &*name == "null" {
            return constant(Value::Null, range(span));
        }
        if !self.bound.contains(&name) && &*name != "undefined" {
            self.compiled.variables.insert(name.clone());
        }
        node(Operation::Variable(name), Vec::new(), range(span))
    }

    fn literal(&self, parsed: &minijinja::Value, span: Span) -> Outcome<Expression> {
        let written = self.source.as_bytes().get(range(span).start..).unwrap_or_default();
        let value = match (pattern_literal(written), parsed.as_str()) {
            (Some((pattern, flags)), _) => {
                match Pattern::new(&String::from_utf8_lossy(pattern), &String::from_utf8_lossy(flags)) {
                    Ok(pattern) => Value::Pattern(Rc::new(pattern)),
                    Err(fault) => return self.refuse(fault, span),
                }
            }
            (None, Some(text)) => text.into(),
            _ if parsed.is_none() => Value::Null,
            _ if parsed.is_number() => {
                let digits = self.source.get(range(span)).unwrap_or_default();
                let number =
                    digits.parse().ok().or(parsed.as_i64().map(|whole| whole as f64)).unwrap_or(f64::NAN);
                let is_long = number >= 1e15 && digits.bytes().all(|byte| byte.is_ascii_digit());
                Value::Number(number, is_long.then(|| digits.into()))
            }
            _ => parsed.is_true().into(),
        };
        Ok(constant(value, range(span)))
    }

    fn list(&mut self, items: &[Expr], span: Span) -> Outcome<Expression> {
        Ok(node(Operation::List, self.all(&mut items.iter())?, range(span)))
    }

    fn object(&mut self, map: &ast::Map, span: Span) -> Outcome<Expression> {
        let mut operands = Vec::new();
        for (key, value) in map.keys.iter().zip(&map.values) {
            operands.push(match key {
                Expr::Var(bare) => constant(Value::Text(self.name(bare.id)), range(key.span())),
                key => self.expression(key)?,
            });
            operands.push(self.expression(value)?);
        }
        Ok(node(Operation::Object, operands, range(span)))
    }

    fn attribute(&mut self, member: &ast::GetAttr, span: Span) -> Outcome<Expression> {
        let key = constant(Value::Text(self.name(member.name)), omitted(span).span);
        Ok(led(Operation::Member, vec![self.expression(&member.expr)?, key], span))
    }

    fn slice(&mut self, slice: &ast::Slice, span: Span) -> Outcome<Expression> {
        if slice.step.is_some() {
            return self.refuse("a slice takes no step; use `| reverse` or a loop", span);
        }
        let mut operands = vec![self.expression(&slice.expr)?];
        for bound in [&slice.start, &slice.stop] {
            operands.push(bound.as_ref().map_or(Ok(omitted(span)), |bound| self.expression(bound))?);
        }
        Ok(led(Operation::Apply(&SLICE), operands, span))
    }

    fn unary(&mut self, unary: &ast::UnaryOp, span: Span) -> Outcome<Expression> {
        let operand = self.expression(&unary.expr)?;
        Ok(match unary.op {
            UnaryOpKind::Not => led(Operation::Not, vec![operand], span),
            UnaryOpKind::Neg => {
                let zero = constant(0.0.into(), range(span));
                led(Operation::Binary(Operator::Subtract), vec![zero, operand], span)
            }
        })
    }

    fn operation(&self, binary: &ast::BinOp) -> Operation {
        let after = self.source.get(range(binary.left.span()).end..).unwrap_or_default();
        let written = after.trim_start_matches(|letter: char| letter == ')' || letter.is_whitespace());
        Operation::Binary(match binary.op {
            BinOpKind::ScAnd => return Operation::And,
            BinOpKind::ScOr => return Operation::Or,
            BinOpKind::Eq if written.starts_with("===") => Operator::Same,
            BinOpKind::Ne if written.starts_with("!==") => Operator::NotSame,
            BinOpKind::Add if !written.starts_with('~') => Operator::Add,
            BinOpKind::Add | BinOpKind::Concat => Operator::Join,
            BinOpKind::Eq => Operator::Equal,
            BinOpKind::Ne => Operator::NotEqual,
            BinOpKind::Lt => Operator::Less,
            BinOpKind::Lte => Operator::AtMost,
            BinOpKind::Gt => Operator::Greater,
            BinOpKind::Gte => Operator::AtLeast,
            BinOpKind::Sub => Operator::Subtract,
            BinOpKind::Mul => Operator::Multiply,
            BinOpKind::Div => Operator::Divide,
            BinOpKind::FloorDiv => Operator::FloorDivide,
            BinOpKind::Rem => Operator::Remainder,
            BinOpKind::Pow => Operator::Power,
            BinOpKind::In => Operator::In,
        })
    }

    /// A chain of filters. In a block's, the first has no subject of its own and takes `captured`.
    pub(super) fn filtered(&mut self, parsed: &Expr, captured: Expression) -> Outcome<Expression> {
        let Expr::Filter(filter) = parsed else { return self.expression(parsed) };
        let subject = match &filter.expr {
            Some(subject) => self.filtered(subject, captured)?,
            None => captured,
        };
        let name = self.name(filter.name);
        if (self.is_custom_filter)(&name) {
            let operands =
                [subject].into_iter().chain(self.arguments(&filter.args, parsed.span())?).collect();
            return Ok(led(Operation::CustomFilter(name), operands, parsed.span()));
        }
        let found = builtins::find(FILTERS, "filter", &name);
        self.apply(found, subject, &filter.args, parsed.span())
    }

    fn test(&mut self, test: &ast::Test, span: Span) -> Outcome<Expression> {
        let subject = self.expression(&test.expr)?;
        self.apply(builtins::find(TESTS, "test", &self.name(test.name)), subject, &test.args, span)
    }

    fn apply(
        &mut self,
        found: Outcome<&'static Builtin>,
        subject: Expression,
        arguments: &[CallArg],
        span: Span,
    ) -> Outcome<Expression> {
        let builtin = found.or_else(|fault| self.refuse(fault, span))?;
        let mut operands = vec![subject];
        for mut argument in self.arguments(arguments, span)? {
            let mut place = operands.len();
            if let Operation::Keyword(name) = &argument.operation {
                let Some(index) = builtin.parameters().position(|known| known == &**name) else {
                    return self.refuse(builtin.usage(), span);
                };
                place = index + 1;
                argument = argument.operands.pop().unwrap_or(omitted(span));
            }
            if place > builtin.parameters().count() {
                return self.refuse(builtin.usage(), span);
            }
            operands.resize_with(operands.len().max(place + 1), || omitted(span));
            if let Some(slot) = operands.get_mut(place) {
                *slot = argument;
            }
        }
        Ok(led(Operation::Apply(builtin), operands, span))
    }

    fn arguments(&mut self, arguments: &[CallArg], span: Span) -> Outcome<Vec<Expression>> {
        let mut lowered = Vec::new();
        for argument in arguments {
            lowered.push(match argument {
                CallArg::Pos(value) => self.expression(value)?,
                CallArg::Kwarg(name, value) => {
                    led(Operation::Keyword(self.name(name)), vec![self.expression(value)?], value.span())
                }
                _ => return self.refuse("arguments cannot be spread with `*`", span),
            });
        }
        Ok(lowered)
    }

    pub(super) fn call(&mut self, call: &Spanned<ast::Call>) -> Outcome<Expression> {
        let span = call.span();
        let (operation, subject) = match &call.expr {
            Expr::Var(name) if name.id == "super" => {
                return Ok(node(Operation::Super, Vec::new(), range(span)));
            }
            Expr::Var(name)
                if !self.bound.contains(name.id)
                    && let Ok(function) = builtins::find(FUNCTIONS, "function", name.id) =>
            {
                return self.apply(
                    Ok(function),
                    constant(Value::NOTHING, range(name.span())),
                    &call.args,
                    span,
                );
            }
            Expr::GetAttr(method) => match (&method.expr, method.name) {
                (Expr::Var(list), "push" | "append") => (Operation::Push(self.name(list.id)), &method.expr),
                _ => (Operation::Method(self.name(method.name)), &method.expr),
            },
            callee => (Operation::Call, callee),
        };
        let mut operands = vec![self.expression(subject)?];
        operands.extend(self.arguments(&call.args, span)?);
        Ok(led(operation, operands, span))
    }
}
