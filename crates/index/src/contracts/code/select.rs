//! Evaluates a rule's selectors against what it matched.

use regex::bytes::Captures;

use super::apply::Subject;
use super::{Annotation, Walker};
use crate::contracts::facts::Site;
use crate::contracts::names::{fold, type_name};
use crate::contracts::rules::format::Rule;
use crate::contracts::rules::selector::{Filter, Key, Selector, Source, Term};
use crate::contracts::value::{Arg, Call, Value};

pub struct Selection<'s> {
    rule: &'s Rule,
    groups: Vec<Option<String>>,
    /// A `text` rule has only its groups.
    code: Option<(&'s Walker<'s>, &'s Subject<'s>)>,
}

impl<'s> Selection<'s> {
    pub(super) fn new(
        rule: &'s Rule,
        found: &Captures,
        path: &str,
        code: Option<(&'s Walker<'s>, &'s Subject<'s>)>,
    ) -> Self {
        let in_path = rule.file.as_ref().and_then(|file| file.anywhere().captures(path.as_bytes()));
        let groups = found.iter().chain(in_path.iter().flat_map(|found| found.iter().skip(1)));
        let groups =
            groups.map(|group| Some(String::from_utf8_lossy(group?.as_bytes()).into_owned()));
        Self { rule, groups: groups.collect(), code }
    }

    /// Fills `site`, if the rule's conditions hold.
    pub fn site(&self, site: Site) -> Option<Site> {
        let rule = self.rule;
        if rule.has.is_some() && self.take(&rule.has).is_none() || self.take(&rule.lacks).is_some()
        {
            return None;
        }
        let name = if rule.name.is_some() { self.take(&rule.name)? } else { Value::Unknown };
        if let Some(like) = &rule.like {
            let known = self.code.map_or(&name, |(walker, _)| walker.value_of(&name));
            let is_never_text = match known {
                // A getter may give text.
                Value::Call(call) => !call.args.is_empty(),
                other => matches!(other, Value::Lambda(_) | Value::Record(_)),
            };
            if is_never_text || known.leading_text().is_some_and(|text| !like.is_in(text)) {
                return None;
            }
        }
        let base = self.take(&rule.base).unwrap_or_default();
        Some(Site {
            role: rule.gives,
            name: self.replaced(name),
            method: self.take(&rule.method).unwrap_or_default(),
            base: self.replaced(base.chain_start().clone()),
            target: self.take(&rule.target).unwrap_or_default(),
            weak: rule.weak,
            ..site
        })
    }

    /// One site for each action of a resource that `only` and `except` leave.
    pub fn actions(&self, site: Site) -> Vec<Site> {
        if self.rule.actions.is_empty() {
            return vec![site];
        }
        let lists = |key: &str, action: &str| {
            let (_, subject) = self.code?;
            let listed = self.argument(subject.call, &Key::Named(key.to_owned()))?;
            Some(listed.choices().iter().any(|choice| choice.as_text() == Some(action)))
        };
        let wanted = self.rule.actions.iter().filter(|(action, _)| {
            lists("only", action) != Some(false) && lists("except", action) != Some(true)
        });
        let sites = wanted.map(|(_, route)| {
            let (methods, suffix) = route.split_once(' ').unwrap_or((route, ""));
            Site {
                name: Value::join([site.name.clone(), Value::text(suffix)]),
                method: Value::any(methods.split(',').map(Value::text)),
                ..site.clone()
            }
        });
        sites.collect()
    }

    fn replaced(&self, value: Value) -> Value {
        let Value::Text(mut text) = value else {
            return value;
        };
        for (pattern, with) in &self.rule.replace {
            let with = self.first(with).unwrap_or_default();
            let with = regex::bytes::NoExpand(with.as_text().unwrap_or_default().as_bytes());
            text = String::from_utf8_lossy(&pattern.anywhere().replace_all(text.as_bytes(), with))
                .into_owned();
        }
        Value::Text(text)
    }

    pub fn take(&self, selector: &Option<Selector>) -> Option<Value> {
        self.first(selector.as_ref()?)
    }

    fn first(&self, Selector(choices): &Selector) -> Option<Value> {
        let mut last_resort = None;
        let is_options = |value: &Value| {
            self.code.is_some_and(|(walker, _)| matches!(walker.value_of(value), Value::Record(_)))
        };
        for terms in choices {
            let parts: Option<Vec<Value>> = terms.iter().map(|term| self.term(term)).collect();
            match parts.map(Value::join) {
                Some(value) if value.as_text() == Some("") || is_options(&value) => {
                    last_resort = Some(value)
                }
                Some(value) => return Some(value),
                None => {}
            }
        }
        last_resort
    }

    fn term(&self, term: &Term) -> Option<Value> {
        let value = self.source(&term.source)?;
        let (Some(filter), Some((walker, _))) = (term.filter, self.code) else {
            return Some(value);
        };
        let known = walker.value_of(&value);
        let names: Vec<&str> = match filter {
            Filter::Calls => value.chain().map(Call::name).collect(),
            Filter::Last => {
                vec![walker.binding_of(&value).map_or(value.last_name(), |own| &own.name)]
            }
            Filter::Keys => self.fields(known).iter().map(|field| field.key.as_str()).collect(),
            Filter::Type => {
                let name = match (walker.binding_of(&value), &value) {
                    (Some(binding), _) if !binding.made_by.is_empty() => {
                        type_name(&binding.made_by)
                    }
                    (_, Value::Call(call)) => call.name(),
                    _ => "",
                };
                Vec::from_iter(name.starts_with(char::is_uppercase).then_some(name))
            }
        };
        let names = names.into_iter().filter(|name| !name.is_empty()).map(Value::text);
        Some(Value::any(names)).filter(|names| *names != Value::Unknown)
    }

    fn source(&self, source: &Source) -> Option<Value> {
        let named = |name: &str| (!name.is_empty()).then(|| Value::text(name));
        let annotated = |annotations: &[Annotation], name: &str, key| {
            self.argument(&annotations.iter().find(|each| each.call.name() == name)?.call, key)
        };
        match (source, self.code) {
            (Source::Literal(text), _) => Some(Value::text(text)),
            (Source::Group(number), _) => self.groups.get(*number)?.clone().map(Value::Text),
            (_, None) => None,
            (Source::Argument(key), Some((_, subject))) => self.argument(subject.call, key),
            (Source::Chained(name, key), Some((_, subject))) => {
                let arguments = subject.call.positional().map(|value| match value {
                    Value::Lambda(results) => results.last().map_or(value, |result| &result.value),
                    _ => value,
                });
                let near = subject.call.receiver().into_iter().chain(arguments);
                self.argument(near.flat_map(Value::chain).find(|call| call.name() == name)?, key)
            }
            (Source::Sibling(name, key), Some((_, subject))) => {
                annotated(subject.siblings, name, key)
            }
            (Source::OfClass(name, key), Some((walker, _))) => {
                annotated(&walker.class.annotations, name, key)
            }
            (Source::Name, Some((_, subject))) => named(subject.call.name()),
            (Source::Receiver, Some((_, subject))) => subject.call.receiver().cloned(),
            (Source::Arguments, Some((_, subject))) => {
                Some(Value::any(subject.call.positional().cloned()))
            }
            (Source::TypeArgument, Some((_, subject))) => named(subject.call.types.first()?),
            (Source::Class, Some((walker, _))) => named(walker.class.name),
            (Source::Declared, Some((_, subject))) => named(subject.declared),
            (Source::ParameterType, Some((_, subject))) => named(subject.parameter_type),
            (Source::Handler, Some((_, subject))) => {
                subject.call.positional().find(|value| matches!(value, Value::Lambda(_))).cloned()
            }
            (Source::Top, Some((walker, subject))) => {
                (subject.declared == walker.class.name).then_some(Value::Unknown)
            }
            (Source::Keys, Some((_, subject))) => {
                let keys = subject.call.args.iter().filter_map(|arg| named(&arg.key));
                Some(Value::any(keys)).filter(|keys| *keys != Value::Unknown)
            }
        }
    }

    fn argument(&self, call: &Call, key: &Key) -> Option<Value> {
        match key {
            Key::Itself => Some(Value::Unknown),
            Key::Position(at) => {
                let count = usize::from(at.unsigned_abs());
                let mut all = call.positional();
                let value = if *at < 0 { all.nth_back(count - 1) } else { all.nth(count) };
                // Options and callbacks are reached by their keys.
                value.filter(|value| !matches!(value, Value::Lambda(_))).cloned()
            }
            Key::Named(name) => self.named(&call.args, &fold(name), 2).cloned(),
        }
    }

    /// A named argument, or a field of an options object among the arguments.
    fn named<'v>(&'v self, args: &'v [Arg], name: &str, depth: u32) -> Option<&'v Value> {
        let direct = args.iter().find(|arg| !arg.key.is_empty() && fold(&arg.key) == name);
        direct.map(|arg| &arg.value).or_else(|| {
            let (walker, _) = self.code.filter(|_| depth > 0)?;
            // A named argument such as `json={"url": x}` is the request's body, not its options.
            let options = args.iter().filter(|arg| arg.key.is_empty());
            let mut options = options.flat_map(|arg| walker.value_of(&arg.value).choices());
            options.find_map(|value| self.named(self.fields(value), name, depth - 1))
        })
    }

    fn fields<'v>(&self, value: &'v Value) -> &'v [Arg] {
        match value {
            Value::Record(fields) | Value::Lambda(fields) => fields,
            Value::Call(call) => &call.args,
            _ => &[],
        }
    }
}
