//! Works out what a template reads and the shape of what it gives, and finds what it misspells.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::machinery::ast::{self, BinOpKind, CallArg, Expr, Stmt};
use minijinja::machinery::{Span, parse, parse_expr};

use super::{Binding, Code, check_source, include_key, reason, syntax};
use crate::compile::{At, Checker, Resource, Visible};
use crate::limits::DEEPEST_FILES;
use crate::problem::unknown;
use crate::shape::Shape;

/// Names that minijinja itself gives.
const GIVEN: [&str; 5] = ["range", "dict", "namespace", "loop", "caller"];

/// A piece of template text and where it stands.
#[derive(Clone)]
struct Piece {
    /// Its name at run time, to which included names are joined.
    key: String,
    text: Arc<str>,
    at: At,
}

pub struct Inference<'a, 'c> {
    checker: &'a mut Checker<'c>,
    visible: &'a Visible<'a>,
    /// The template, then the files being included.
    pieces: Vec<Piece>,
    locals: Vec<(String, Shape)>,
    reads: BTreeMap<String, Binding>,
    included: Vec<Arc<str>>,
}

impl<'a, 'c> Inference<'a, 'c> {
    pub fn new(
        checker: &'a mut Checker<'c>,
        visible: &'a Visible<'a>,
        source: &str,
        at: &At,
    ) -> Self {
        let pieces = vec![Piece { key: at.file().to_owned(), text: source.into(), at: at.clone() }];
        Self {
            checker,
            visible,
            pieces,
            locals: Vec::new(),
            reads: BTreeMap::new(),
            included: Vec::new(),
        }
    }

    pub fn expression(mut self, braced: bool) -> (Arc<Code>, Shape) {
        let text = self.piece().text.clone();
        let shape = match self.is_within_limits(true).then(|| parse_expr(&text)) {
            Some(Ok(expression)) => self.shape(&expression),
            Some(Err(error)) => self.syntax_error(&error),
            None => Shape::Any,
        };
        (self.finish(braced), shape)
    }

    pub fn text(mut self) -> Arc<Code> {
        self.walk_piece();
        self.finish(false)
    }

    fn finish(self, braced: bool) -> Arc<Code> {
        let Piece { key, text, .. } = self.piece().clone();
        Arc::new(Code {
            source: text.to_string(),
            braced,
            file: key,
            reads: self.reads,
            included: self.included,
        })
    }

    fn piece(&self) -> &Piece {
        self.pieces.last().expect("the template itself is never popped")
    }

    fn walk_piece(&mut self) {
        let text = self.piece().text.clone();
        match self.is_within_limits(false).then(|| parse(&text, "", syntax())) {
            Some(Ok(template)) => self.statement(&template),
            Some(Err(error)) => drop(self.syntax_error(&error)),
            None => {}
        }
    }

    fn is_within_limits(&mut self, is_expression: bool) -> bool {
        let Piece { text, at, .. } = self.pieces.last().expect("the template is never popped");
        self.checker.count_in(text.len(), at)
            && self.checker.accept(check_source(text, is_expression), at).is_some()
    }

    fn syntax_error(&mut self, error: &minijinja::Error) -> Shape {
        let range = error.range().unwrap_or_default();
        let text = self.piece().text.clone();
        let token = text
            .get(range.clone())
            .and_then(|token| token.split_whitespace().next())
            .unwrap_or_default();
        let at = self.piece().at.within(&text, range.start, token);
        self.checker.report(&at, format!("template syntax: {}", reason(error)));
        Shape::Any
    }

    /// Reports a problem at the last `word` in `span`.
    fn report(&mut self, span: Span, word: &str, message: String) -> Shape {
        if self.checker.has_given_up() {
            return Shape::Any;
        }
        let Piece { text, at, .. } = self.piece();
        let offset = text.get(..span.end_offset as usize).and_then(|head| head.rfind(word));
        let at = at.within(text, offset.unwrap_or(0), word);
        self.checker.report(&at, message);
        Shape::Any
    }

    fn statements(&mut self, statements: &[Stmt<'_>]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let depth = self.locals.len();
        inside(self);
        self.locals.truncate(depth);
    }

    fn statement(&mut self, statement: &Stmt<'_>) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitExpr(emit) => drop(self.shape(&emit.expr)),
            Stmt::ForLoop(each) => {
                let list = self.shape(&each.iter);
                self.scoped(|inner| {
                    inner.bind(&each.target, item_of(&list));
                    inner.visit(&each.filter_expr);
                    inner.statements(&each.body);
                });
                self.statements(&each.else_body);
            }
            Stmt::IfCond(branch) => {
                self.shape(&branch.expr);
                self.statements(&branch.true_body);
                self.statements(&branch.false_body);
            }
            Stmt::WithBlock(with) => self.scoped(|inner| {
                for (target, value) in &with.assignments {
                    let shape = inner.shape(value);
                    inner.bind(target, shape);
                }
                inner.statements(&with.body);
            }),
            Stmt::Set(set) => {
                // A name may be set again in another branch, so a literal does not pin its type.
                let shape =
                    Some(self.shape(&set.expr)).filter(|_| !matches!(set.expr, Expr::Const(_)));
                self.bind(&set.target, shape.unwrap_or(Shape::Any));
            }
            Stmt::SetBlock(set) => {
                self.statements(&set.body);
                self.visit(&set.filter);
                self.bind(&set.target, Shape::Any);
            }
            Stmt::AutoEscape(block) => self.statements(&block.body),
            Stmt::Block(block) => self.statements(&block.body),
            Stmt::FilterBlock(block) => {
                self.shape(&block.filter);
                self.statements(&block.body);
            }
            Stmt::Include(include) => self.include(&include.name),
            Stmt::Extends(extends) => self.include(&extends.name),
            Stmt::Import(import) => {
                self.scoped(|inner| inner.include(&import.expr));
                self.bind(&import.name, Shape::Any);
            }
            Stmt::FromImport(import) => {
                self.scoped(|inner| inner.include(&import.expr));
                for (name, alias) in &import.names {
                    self.bind(alias.as_ref().unwrap_or(name), Shape::Any);
                }
            }
            Stmt::Macro(definition) => self.define_macro(definition),
            Stmt::CallBlock(block) => {
                self.call(&block.call);
                self.define_macro(&block.macro_decl);
            }
            Stmt::Do(call) => self.call(&call.call),
            Stmt::EmitRaw(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
        }
    }

    fn define_macro(&mut self, definition: &ast::Macro<'_>) {
        self.locals.push((definition.name.to_owned(), Shape::Any));
        self.visit(&definition.defaults);
        self.scoped(|inner| {
            definition.args.iter().for_each(|argument| inner.bind(argument, Shape::Any));
            inner.statements(&definition.body);
        });
    }

    fn include(&mut self, name: &Expr<'_>) {
        let Some(path) = constant_text(name) else {
            self.report(
                name.span(),
                "",
                "name the file with a literal, as in \"./part.md\"".to_owned(),
            );
            return;
        };
        if self.checker.has_given_up() {
            return;
        }
        self.checker.tally.includes += 1;
        let found = self.checker.catalog.find(Resource::Text, path, self.piece().at.file());
        let found = found.and_then(|found| {
            if self.pieces.iter().any(|piece| *piece.at.file() == *found.path) {
                Err(format!("{path} includes itself"))
            } else if self.pieces.len() > DEEPEST_FILES {
                Err(format!("includes are nested more than {DEEPEST_FILES} deep; merge some files"))
            } else {
                Ok(found)
            }
        });
        match found {
            Ok(found) => {
                let key = include_key(&self.piece().key, path);
                self.included.push(found.text.clone());
                self.pieces.push(Piece {
                    key: key.clone(),
                    text: found.text.clone(),
                    at: At::text(&found),
                });
                self.checker.includes.insert(key, found);
                self.walk_piece();
                self.pieces.pop();
            }
            Err(message) => drop(self.report(name.span(), path, message)),
        }
    }

    fn bind(&mut self, target: &Expr<'_>, shape: Shape) {
        match target {
            Expr::Var(name) => self.locals.push((name.id.to_owned(), shape)),
            Expr::List(list) => list.items.iter().for_each(|item| self.bind(item, Shape::Any)),
            Expr::Tuple(tuple) => tuple.items.iter().for_each(|item| self.bind(item, Shape::Any)),
            _ => {}
        }
    }

    fn visit<'e, 's: 'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e Expr<'s>>,
    ) -> Vec<Shape> {
        expressions.into_iter().map(|expression| self.shape(expression)).collect()
    }

    fn arguments(&mut self, arguments: &[CallArg<'_>]) -> Vec<Shape> {
        self.visit(arguments.iter().map(|argument| match argument {
            CallArg::Pos(value)
            | CallArg::Kwarg(_, value)
            | CallArg::PosSplat(value)
            | CallArg::KwargSplat(value) => value,
        }))
    }

    fn call(&mut self, call: &ast::Call<'_>) {
        self.shape(&call.expr);
        self.arguments(&call.args);
    }

    fn shape(&mut self, expression: &Expr<'_>) -> Shape {
        let span = expression.span();
        match expression {
            Expr::Var(name) => self.name(name.id, span),
            Expr::Const(constant) => {
                serde_json::to_value(&constant.value).map_or(Shape::Any, |value| Shape::of(&value))
            }
            Expr::GetAttr(get) => {
                let owner = self.shape(&get.expr);
                self.field(&owner, get.name, span)
            }
            Expr::GetItem(get) => {
                let owner = self.shape(&get.expr);
                self.shape(&get.subscript_expr);
                match (constant_text(&get.subscript_expr), owner.bare()) {
                    (Some(name), _) => self.field(&owner, name, span),
                    (None, Shape::List(item) | Shape::Map(item)) => Shape::clone(item),
                    (None, _) => Shape::Any,
                }
            }
            Expr::Slice(slice) => {
                self.visit([&slice.start, &slice.stop, &slice.step].into_iter().flatten());
                Some(self.shape(&slice.expr))
                    .filter(|shape| matches!(shape.bare(), Shape::List(_)))
                    .unwrap_or(Shape::Any)
            }
            Expr::UnaryOp(operation) => {
                self.shape(&operation.expr);
                if matches!(operation.op, ast::UnaryOpKind::Not) {
                    Shape::Bool
                } else {
                    Shape::Number
                }
            }
            Expr::BinOp(operation) => self.binary(operation, span),
            Expr::Compare(chain) => {
                self.visit(
                    [&chain.expr]
                        .into_iter()
                        .chain(chain.ops.iter().map(|operation| &operation.expr)),
                );
                Shape::Bool
            }
            Expr::IfExpr(choice) => {
                self.shape(&choice.test_expr);
                let branches =
                    self.visit([&choice.true_expr].into_iter().chain(&choice.false_expr));
                branches.into_iter().reduce(|a, b| a.or(&b)).unwrap_or(Shape::Any)
            }
            Expr::Filter(filter) => self.filter(filter, span),
            Expr::Test(test) => {
                self.shape(&test.expr);
                self.arguments(&test.args);
                if !self.checker.knows("test", test.name) {
                    self.report(span, test.name, format!("unknown test `{}`", test.name));
                }
                Shape::Bool
            }
            Expr::Call(call) => {
                self.call(call);
                Shape::Any
            }
            Expr::List(list) => Shape::list_of(self.visit(&list.items).into_iter()),
            Expr::Tuple(tuple) => Shape::list_of(self.visit(&tuple.items).into_iter()),
            Expr::Map(map) => {
                self.visit(map.keys.iter().chain(&map.values));
                Shape::Any
            }
        }
    }

    fn name(&mut self, name: &str, span: Span) -> Shape {
        if let Some((_, shape)) = self.locals.iter().rev().find(|(local, _)| local == name) {
            return shape.clone();
        }
        if self.checker.has_given_up() {
            return Shape::Any;
        }
        match self.visible.resolve(name) {
            Ok((binding, shape)) => {
                self.reads.insert(name.to_owned(), binding);
                shape
            }
            Err(_) if GIVEN.contains(&name) => Shape::Any,
            Err(message) => self.report(span, name, message),
        }
    }

    fn field(&mut self, owner: &Shape, name: &str, span: Span) -> Shape {
        match (owner.bare(), owner.field(name)) {
            (_, Some(field)) => field.clone(),
            (Shape::Any, _) => Shape::Any,
            (Shape::Map(entry), _) => Shape::clone(entry),
            (Shape::Record(fields), _) => {
                self.report(span, name, unknown("field", name, fields.iter().map(|(field, _)| field)))
            }
            (Shape::List(_), _) => self.report(
                span,
                name,
                format!("a list has no field `{name}`; use a filter, such as `| length` or `| map(attribute='{name}')`"),
            ),
            (shape, _) => self.report(span, name, format!("{shape} has no field `{name}`; use a filter")),
        }
    }

    fn binary(&mut self, operation: &ast::BinOp<'_>, span: Span) -> Shape {
        let (left, right) = (self.shape(&operation.left), self.shape(&operation.right));
        match operation.op {
            BinOpKind::Eq | BinOpKind::Ne => {
                self.compare(&left, &right, span, &operation.right);
                Shape::Bool
            }
            BinOpKind::In => {
                if let Shape::List(item) = right.bare() {
                    self.compare(&left, item, span, &operation.left);
                }
                Shape::Bool
            }
            BinOpKind::Lt | BinOpKind::Lte | BinOpKind::Gt | BinOpKind::Gte => {
                self.compare(&widened(&left), &widened(&right), span, &operation.right);
                Shape::Bool
            }
            BinOpKind::ScOr => left.or(&right),
            BinOpKind::Concat => Shape::String,
            BinOpKind::Add if matches!(left.bare(), Shape::List(_)) => left.or(&right),
            BinOpKind::Add => sum(&left, &right).unwrap_or(Shape::Any),
            _ => Shape::Any,
        }
    }

    /// A comparison whose answer is always the same is a slip, such as a misspelt choice.
    fn compare(&mut self, left: &Shape, right: &Shape, span: Span, marked: &Expr<'_>) {
        let comparable = left.accepts(right)
            || right.accepts(left)
            || widened(left) == Shape::Number && widened(right) == Shape::Number;
        if !comparable {
            let word = constant_text(marked).unwrap_or_default();
            self.report(
                span,
                word,
                format!("this compares {left} with {right}, which never match"),
            );
        }
    }

    fn filter(&mut self, filter: &ast::Filter<'_>, span: Span) -> Shape {
        let input = self.visit(&filter.expr).pop().unwrap_or(Shape::String);
        let arguments = self.arguments(&filter.args);
        let path = filter.args.iter().enumerate().find_map(|(index, argument)| {
            match (argument, filter.name) {
                (CallArg::Kwarg("attribute", path), _) => constant_text(path),
                (CallArg::Pos(path), "selectattr" | "rejectattr" | "groupby") if index == 0 => {
                    constant_text(path)
                }
                _ => None,
            }
        });
        let attribute = path.map(|path| {
            path.split('.').fold(item_of(&input), |owner, name| match name.parse::<usize>() {
                Ok(_) => item_of(&owner),
                Err(_) => self.field(&owner, name.trim(), span),
            })
        });
        match filter.name {
            "length" | "count" | "int" => Shape::INT,
            "first" | "last" | "min" | "max" => item_of(&input),
            "list" | "sort" | "unique" | "select" | "reject" | "selectattr" | "rejectattr" => {
                item_of(&input).list()
            }
            "flatten" => item_of(&item_of(&input)).list(),
            "reverse" if matches!(input.bare(), Shape::List(_)) => input,
            "map" => attribute.unwrap_or(Shape::Any).list(),
            "default" | "d" => {
                arguments.first().map_or(input.clone(), |fallback| input.or(fallback))
            }
            "lines" | "split" => Shape::String.list(),
            "join" | "lower" | "upper" | "trim" | "replace" | "string" | "tojson" | "fence"
            | "md" | "code" => Shape::String,
            name if self.checker.knows("filter", name) => Shape::Any,
            name => self.report(span, name, format!("unknown filter `{name}`")),
        }
    }
}

fn constant_text<'e>(expression: &'e Expr<'_>) -> Option<&'e str> {
    match expression {
        Expr::Const(constant) => constant.value.as_str(),
        _ => None,
    }
}

/// The range of a sum of two ranges, which may be a loop's bound.
fn sum(left: &Shape, right: &Shape) -> Option<Shape> {
    let (Shape::Int(a, b), Shape::Int(c, d)) = (left, right) else { return None };
    let add = |x: &Option<i64>, y: &Option<i64>| x.zip(*y).and_then(|(x, y)| x.checked_add(y));
    Some(Shape::Int(Some(add(a, c)?), Some(add(b, d)?)))
}

pub(crate) fn item_of(list: &Shape) -> Shape {
    match list.bare() {
        Shape::List(item) => Shape::clone(item),
        _ => Shape::Any,
    }
}

/// The kind of a shape, without its choices or bounds.
fn widened(shape: &Shape) -> Shape {
    match shape.bare() {
        Shape::Choice(_) => Shape::String,
        Shape::Int(..) => Shape::Number,
        shape => shape.clone(),
    }
}
