//! Tries the rules on one call, annotation, field or read.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use super::select::Selection;
use super::{Annotation, Walker};
use crate::contracts::facts::{Role, Site};
use crate::contracts::names::{fold, is_address, is_constant};
use crate::contracts::rules::format::{Pattern, Rule, Shape};
use crate::contracts::value::{Arg, Call, Value};

pub struct Subject<'s> {
    pub shape: Shape,
    pub call: &'s Call,
    /// The source of the receiver.
    pub receiver: &'s str,
    pub line: u32,
    /// The first site that the receiver gave, and the first that the arguments gave.
    pub first_site: usize,
    pub first_inner_site: usize,
    pub siblings: &'s [Annotation<'s>],
    /// The name of what an annotation is on, and the type of its first parameter.
    pub declared: &'s str,
    pub parameter_type: &'s str,
}

impl<'s> Subject<'s> {
    pub fn new(shape: Shape, call: &'s Call, receiver: &'s str, line: u32) -> Self {
        Self {
            shape,
            call,
            receiver,
            line,
            first_site: usize::MAX,
            first_inner_site: usize::MAX,
            siblings: &[],
            declared: "",
            parameter_type: "",
        }
    }

    /// A read of `of.name`, or an assignment to it, in the shape of a call.
    pub fn access(of: Value, name: &str, assigned: Option<Value>) -> Call {
        let args = assigned.into_iter().map(Arg::positional).collect();
        Call { callee: of.member(name), args, types: Vec::new() }
    }
}

impl Walker<'_> {
    pub(super) fn has_rule(&self, shape: Shape, name: &str) -> bool {
        let rules = &self.rules[shape as usize];
        rules.iter().any(|(_, pattern)| pattern.whole().is_match(name.as_bytes()))
    }

    /// Records what the rules find. Gives the value of the expression, if a rule knows it.
    pub(super) fn apply(&mut self, subject: &Subject) -> Option<Value> {
        let described = OnceCell::new();
        let inner = subject.first_inner_site.min(self.sites.len())..self.sites.len();
        let (mut value, mut is_claimed, mut is_known) = (None, false, false);
        for at in 0..self.rules[subject.shape as usize].len() {
            let (rule, pattern) = self.rules[subject.shape as usize][at];
            if rule.weak && is_claimed {
                break;
            }
            if !pattern.whole().is_match(subject.call.name().as_bytes()) {
                continue;
            }
            if rule.receiver.is_some() || rule.not_receiver.is_some() {
                let receiver: &String = described.get_or_init(|| self.describe(subject));
                if rule.receiver.as_ref().is_some_and(|wanted| !wanted.is_in(receiver))
                    || rule.not_receiver.as_ref().is_some_and(|barred| barred.is_in(receiver))
                {
                    continue;
                }
            }
            let Some((sites, default)) = self.sites_of(rule, pattern, subject) else {
                continue;
            };
            is_claimed |= !rule.weak && !matches!(rule.gives, Role::Method | Role::Address);
            is_known |= !rule.weak;
            for site in sites {
                let given = self.record(site, &default, subject, inner.clone());
                value = value.or(given);
            }
        }
        if subject.shape == Shape::Call && !is_known && self.is_handed_something(subject.call) {
            let name = Value::Call(Arc::new(subject.call.clone()));
            self.sites.push(Site { role: Role::Pass, name, ..self.site(subject) });
        }
        value
    }

    /// The receiver's source, then its type or the call that made it.
    fn describe(&self, subject: &Subject) -> String {
        let source = subject.receiver;
        let mut described = if source.len() > 160 {
            let (head, tail) =
                (source.floor_char_boundary(80), source.ceil_char_boundary(source.len() - 80));
            format!("{}{}", &source[..head], &source[tail..])
        } else {
            source.to_owned()
        };
        let mut start = subject.call.receiver().map(Value::chain_start);
        if let Some(Value::Call(call)) = start {
            start = call.receiver();
        }
        if let Some(binding) = start.and_then(|start| self.binding_of(start))
            && !binding.made_by.is_empty()
        {
            described.push(' ');
            described.push_str(&binding.made_by);
        }
        described
    }

    fn site(&self, subject: &Subject) -> Site {
        let class = self.class.name.to_owned();
        Site { line: subject.line, class, function: self.function, ..Site::default() }
    }

    /// What the rule takes from the subject, with the default of a setting.
    fn sites_of(
        &self,
        rule: &Rule,
        pattern: &Pattern,
        subject: &Subject,
    ) -> Option<(Vec<Site>, Value)> {
        let mut around = self.inside.iter().rev().take(3);
        if rule.inside.as_ref().is_some_and(|inside| !around.any(|name| inside.is_in(name))) {
            return None;
        }
        let name = pattern.whole().captures(subject.call.name().as_bytes())?;
        let selection = Selection::new(rule, &name, self.path, Some((self, subject)));
        let site = selection.site(self.site(subject))?;
        // Most calls named `get` read a dictionary.
        if rule.weak && rule.gives == Role::Call && !self.looks_like_request(&site.name) {
            return None;
        }
        let default = selection.take(&rule.default).unwrap_or_default();
        Some((selection.actions(site), default))
    }

    /// `inner` holds the sites that the subject's arguments gave.
    fn record(
        &mut self,
        mut site: Site,
        default: &Value,
        subject: &Subject,
        inner: Range<usize>,
    ) -> Option<Value> {
        match site.role {
            Role::Value => return Some(site.name),
            Role::Format => {
                let args = &subject.call.args;
                let skipped = usize::from(args.first().is_some_and(|arg| arg.value == site.name));
                return Some(self.format(&site.name, &args[skipped..]));
            }
            Role::Setting | Role::Env => {
                let key = self.value_of(&site.name).as_text()?.to_owned();
                if site.role == Role::Env {
                    self.sites.push(Site::named(Role::Env, &key, site.line));
                }
                return Some(Value::Setting(key, Arc::new(default.clone())));
            }
            Role::Router => return Some(Value::Router(site.base.into(), site.name.into())),
            Role::Method => {
                let earlier = self.sites.get_mut(subject.first_site..inner.start)?;
                let mut requests = earlier.iter_mut().rev();
                requests.find(|site| matches!(site.role, Role::Route | Role::Call))?.method =
                    site.method;
                return None;
            }
            Role::Scope | Role::Mount => {
                let prefix = Value::Router(site.base.clone().into(), site.name.clone().into());
                let mut is_inline = false;
                for inner in &mut self.sites[inner] {
                    if matches!(inner.role, Role::Route | Role::Mount) {
                        inner.scopes.insert(0, prefix.clone());
                        is_inline = true;
                    }
                }
                // Those have their prefix now. What is left to mount is the router they were added to.
                if is_inline {
                    let start = site.target.chain_start();
                    let start = match start {
                        Value::Call(call) if *start == site.target => call.receiver(),
                        _ => Some(start),
                    };
                    site.target = start.cloned().unwrap_or_default();
                }
                if site.role == Role::Scope {
                    return None;
                }
            }
            Role::RpcCall => site.target = Value::text(fold(&self.describe(subject))),
            _ => {}
        }
        self.sites.push(site);
        None
    }

    fn looks_like_request(&self, name: &Value) -> bool {
        self.holds(name, 4, &|text| text.contains('/') && !text.contains(' '), &|name| {
            is_address(name) || pattern!("(?i)(path|route)$").is_match(name.as_bytes())
        })
    }

    /// Whether the linker may need this call to know a parameter: a path, an address, a topic or a router.
    fn is_handed_something(&self, call: &Call) -> bool {
        let telling = pattern!(
            r"(?i)(path|route|router|group|prefix|topic|queue|channel|subject|event|type)s?$|^(r|g|e|v\d|rg|app|api|mux)$"
        );
        let is_text = |text: &str| text.contains(['/', '.', ':', '-', '_']) && !text.contains(' ');
        let is_name =
            |name: &str| is_address(name) || is_constant(name) || telling.is_match(name.as_bytes());
        let is_noise = pattern!(
            r"(?i)^(log\w*|print\w*|debug|info|warn\w*|error\w*|exception|trace|fatal\w*|panic\w*|write(line)?|redirect\w*|render\w*|url_for|get|append|add|push|equals|contains|includes|startswith|replace|split|len|isinstance|sendredirect|useState|column)$"
        );
        let on_router = call
            .receiver()
            .is_some_and(|of| matches!(self.value_of(of.chain_start()), Value::Router(..)));
        (!is_noise.is_match(call.name().as_bytes())
            || call.name() == "get"
                && call.args.iter().any(|arg| self.looks_like_request(&arg.value)))
            && (on_router
                || call.args.iter().any(|arg| self.holds(&arg.value, 3, &is_text, &is_name)))
    }

    fn holds(
        &self,
        value: &Value,
        depth: u32,
        text: &dyn Fn(&str) -> bool,
        name: &dyn Fn(&str) -> bool,
    ) -> bool {
        let within = |inner: &Value| depth > 0 && self.holds(inner, depth - 1, text, name);
        match value {
            Value::Text(own) => text(own),
            Value::Setting(key, default) => name(key) || within(default),
            Value::Router(..) => true,
            Value::Join(parts) | Value::Any(parts) => parts.iter().take(16).any(within),
            Value::Record(fields) => fields.iter().take(16).any(|field| is_address(&field.key)),
            Value::Call(call) => {
                let settings = pattern!(r"(?i)(endpoints|urls|hosts|properties|props)$");
                let is_getter = |of: &Value| {
                    call.args.is_empty() && settings.is_match(of.last_name().as_bytes())
                };
                name(call.name()) || call.receiver().is_some_and(is_getter)
            }
            _ => match self.binding_of(value) {
                Some(binding) => name(&binding.name) || within(&binding.value),
                None => {
                    name(value.last_name())
                        || matches!(value, Value::Member(of, _) if name(of.last_name()))
                }
            },
        }
    }
}
