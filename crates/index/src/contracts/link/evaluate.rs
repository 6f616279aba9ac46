//! Works out the texts that a value can have, through constants, settings, functions and callers.

use std::cell::Cell;

use super::symbols::{Caller, Definition, Id, Symbols};
use super::text::{HOLE, MAX_CHOICES, OPEN_HOLE, Text, has_literal, product, settle};
use super::{Place, System};
use crate::contracts::facts::BindingKind;
use crate::contracts::names::{fold, is_address, type_name};
use crate::contracts::route::method_in;
use crate::contracts::value::{Call, Value};

const MAX_DEPTH: u32 = 24;
/// Steps for one value, which keeps the whole link linear whatever the code does.
const FUEL: u32 = 2000;
/// How many functions deep a wrapper may be.
const MAX_WRAPPERS: usize = 3;

/// A running function: the call that started it, and the frame that the call was made in.
#[derive(Clone, Copy)]
struct Frame<'f, 'a> {
    function: Id,
    call: &'a Call,
    caller: Context<'f, 'a>,
}

#[derive(Clone, Copy)]
struct Context<'f, 'a> {
    file: usize,
    frame: Option<&'f Frame<'f, 'a>>,
    depth: u32,
}

/// Evaluates the values of one site, as reached through some callers of its function.
#[derive(Clone)]
pub struct Evaluator<'s, 'a> {
    system: &'s System<'a>,
    start: Place,
    /// Each function, from the site's own outwards, and the call that is taken to have started it.
    callers: Vec<(Id, Caller<'a>)>,
    /// The outermost function, whose parameters are still open.
    open: Option<Id>,
    fuel: Cell<u32>,
}

impl<'s, 'a> Evaluator<'s, 'a> {
    pub fn new(system: &'s System<'a>, start: Place, function: Option<u32>) -> Self {
        let open = function.map(|function| (start.file, function));
        Self { system, start, callers: Vec::new(), open, fuel: Cell::new(0) }
    }

    fn symbols(&self) -> &'s Symbols<'a> {
        &self.system.symbols[self.start.repo]
    }

    /// The line of the outermost call.
    pub fn place(&self) -> Place {
        let last = self.callers.last();
        last.map_or(self.start, |(_, caller)| Place {
            file: caller.file,
            line: caller.site.line,
            ..self.start
        })
    }

    pub fn caller(&self) -> Option<Caller<'a>> {
        self.callers.last().map(|(_, caller)| *caller)
    }

    /// The method in the options that a caller hands on, as in `api("/a", { method: "PUT" })`.
    pub fn method_option(&self) -> Option<&'static str> {
        let arguments = self.callers.iter().flat_map(|(_, caller)| caller.call.positional());
        let fields = arguments
            .flat_map(|value| if let Value::Record(fields) = value { &fields[..] } else { &[] });
        fields
            .filter(|field| field.key == "method")
            .find_map(|field| method_in(field.value.as_text()?))
    }

    /// One evaluator for each call of the outermost function.
    pub fn through_callers(&self) -> Vec<Self> {
        let Some(function) = self.open.filter(|_| self.callers.len() < MAX_WRAPPERS) else {
            return Vec::new();
        };
        let each = self.symbols().callers(function).iter().map(|&caller| {
            let mut outer = self.clone();
            outer.callers.push((function, caller));
            outer.open = caller.site.function.map(|function| (caller.file, function));
            outer
        });
        each.collect()
    }

    /// The same, with every parameter standing for all that its callers pass.
    pub fn closed(mut self) -> Self {
        self.open = None;
        self
    }

    pub fn texts(&self, value: &'a Value) -> Vec<Text> {
        self.fuel.set(FUEL);
        self.with_frames(
            self.callers.len(),
            Context { file: self.place().file, frame: None, depth: 0 },
            value,
        )
    }

    fn with_frames(&self, left: usize, caller: Context<'_, 'a>, value: &'a Value) -> Vec<Text> {
        let Some(inner) = left.checked_sub(1) else {
            return self.evaluate(caller, value);
        };
        let (function, Caller { call, .. }) = self.callers[inner];
        let frame = Frame { function, call, caller };
        self.with_frames(inner, Context { file: function.0, frame: Some(&frame), depth: 0 }, value)
    }

    fn evaluate(&self, context: Context<'_, 'a>, value: &'a Value) -> Vec<Text> {
        if context.depth == MAX_DEPTH || self.fuel.get() == 0 {
            return vec![Text::hole(HOLE, "")];
        }
        self.fuel.set(self.fuel.get() - 1);
        let context = Context { depth: context.depth + 1, ..context };
        if let Some(key) = self.bound_key(context.file, value) {
            return self.setting(context, &key, Vec::new());
        }
        let texts = match value {
            Value::Text(text) => self.expand(context, text),
            Value::Join(parts) => self.join(context, parts),
            Value::Any(choices) => {
                choices.iter().flat_map(|choice| self.evaluate(context, choice)).collect()
            }
            Value::Setting(key, default) => {
                let default = if **default == Value::Unknown {
                    vec![]
                } else {
                    self.evaluate(context, default)
                };
                self.setting(context, key, default)
            }
            Value::Call(call) => self.call(context, call),
            Value::Var(_) | Value::Name(_) | Value::Member(..) => self.reference(context, value),
            _ => Vec::new(),
        };
        settle(texts, "")
    }

    /// The key behind `properties.url` or `properties.getUrl()`, where a file sets it.
    fn bound_key(&self, file: usize, value: &'a Value) -> Option<String> {
        let read = if let Value::Call(call) = value { &call.callee } else { value };
        let Value::Member(of, name) = read else { return None };
        let (settings, repo) = (&self.system.settings, self.start.repo);
        let mut holders =
            self.symbols().definitions(file, of).into_iter().filter_map(Definition::id);
        let section = holders.find_map(|id| {
            settings.section(repo, type_name(&self.symbols().binding(id).made_by))
        })?;
        let key = format!("{section}.{}", name.strip_prefix("get").unwrap_or(name));
        (!settings.own(repo, &key).is_empty()).then_some(key)
    }

    fn join(&self, context: Context<'_, 'a>, parts: &'a [Value]) -> Vec<Text> {
        parts.iter().fold(vec![Text::default()], |starts, part| {
            let mut ends = self.evaluate(context, part);
            // A variable that starts out empty is filled in before it becomes a segment.
            if starts.iter().all(|start| start.text.ends_with('/')) && part.as_text().is_none() {
                ends.retain(|end| !end.text.is_empty());
                ends = settle(ends, "");
            }
            product(&starts, &ends)
        })
    }

    fn reference(&self, context: Context<'_, 'a>, value: &'a Value) -> Vec<Text> {
        let name = match value {
            Value::Var(at) => &self.symbols().binding((context.file, *at)).name,
            _ => value.last_name(),
        };
        let definitions = self.symbols().definitions(context.file, value);
        let mut texts: Vec<Text> =
            definitions.iter().flat_map(|&each| self.definition(context, each)).collect();
        if let Value::Member(of, _) = value {
            // A library's constant such as `http.MethodPost` or `HttpMethod.GET`.
            let says_method = |word: &str| fold(word).contains("method");
            if texts.is_empty()
                && (says_method(name) || says_method(of.last_name()))
                && let Some(method) = method_in(&fold(name))
            {
                return vec![Text::literal(method)];
            }
            // `Topic.ORDERS.value` and `url.href` are their receiver.
            if texts.is_empty() && matches!(name, "value" | "Value" | "href" | "AbsoluteUri") {
                return self.evaluate(context, of);
            }
            // `config.orders.url` is named by both of its last words.
            let key = format!("{}.{name}", of.last_name());
            if is_address(name)
                && !super::directory::names_someone(name)
                && !matches!(**of, Value::This(_))
            {
                texts = self.configured(context, &key, texts);
            }
        }
        if is_address(name) && !matches!(value, Value::Var(_)) {
            texts = self.configured(context, name, texts);
        }
        settle(texts, name).into_iter().map(|text| text.through(name)).collect()
    }

    /// A settings class is filled from the environment by the names of its fields.
    fn configured(&self, context: Context<'_, 'a>, key: &str, texts: Vec<Text>) -> Vec<Text> {
        let is_set = !self.system.settings.own(self.start.repo, key).is_empty();
        if is_set && super::directory::names_someone(key) {
            return self.setting(context, key, texts);
        }
        settle(texts, key).into_iter().map(|text| text.through(key)).collect()
    }

    fn definition(&self, context: Context<'_, 'a>, definition: Definition<'a>) -> Vec<Text> {
        let Some((file, value)) = self.symbols().value(definition) else {
            return Vec::new();
        };
        let context = Context { file, ..context };
        if let Some(id) = definition.id() {
            match self.symbols().binding(id).kind {
                BindingKind::Parameter { function, .. } => {
                    return self.parameter(context, id, (file, function));
                }
                BindingKind::Class => return Vec::new(),
                _ => {}
            }
        }
        if *value == Value::Unknown { Vec::new() } else { self.evaluate(context, value) }
    }

    fn parameter(&self, context: Context<'_, 'a>, id: Id, function: Id) -> Vec<Text> {
        let binding = self.symbols().binding(id);
        let default = || self.evaluate(context, &binding.value);
        if let Some(frame) = context.frame.filter(|frame| frame.function == function) {
            let caller = Context { depth: context.depth, ..frame.caller };
            return self
                .symbols()
                .argument(frame.call, id)
                .map_or_else(default, |value| self.evaluate(caller, value));
        }
        let is_injected = binding.value.leading_text().is_some_and(|text| text.contains("${"));
        if self.open == Some(function) && !is_injected {
            let mut texts = vec![Text::hole(OPEN_HOLE, &binding.name)];
            texts.extend(default().into_iter().filter(Text::is_whole));
            return texts;
        }
        let passed = self.symbols().callers(function).iter().take(MAX_CHOICES).flat_map(|caller| {
            let context = Context { file: caller.file, frame: None, depth: context.depth };
            self.symbols()
                .argument(caller.call, id)
                .map(|value| self.evaluate(context, value))
                .unwrap_or_default()
        });
        passed.chain(default()).collect()
    }

    fn call(&self, context: Context<'_, 'a>, call: &'a Call) -> Vec<Text> {
        let mut texts = Vec::new();
        for function in self.symbols().functions(context.file, call) {
            let binding = self.symbols().binding(function);
            if binding.kind == BindingKind::Function {
                let frame = Frame { function, call, caller: context };
                let inner = Context { file: function.0, frame: Some(&frame), depth: context.depth };
                texts.extend(self.evaluate(inner, &binding.value));
            }
        }
        let name = call.name();
        // `buildUrl(base, "/orders")` ends in its path, whatever it does with the rest.
        let is_path =
            |value: &&Value| value.leading_text().is_some_and(|text| text.starts_with('/'));
        if is_address(name)
            && !texts.iter().any(has_literal)
            && let Some(path) = call.positional().next_back().filter(is_path)
        {
            let base = call.positional().nth_back(1).map(|base| self.evaluate(context, base));
            let mut bases = base.unwrap_or_default();
            bases.retain(|base| !base.is_whole() || base.text.contains("://"));
            let urls = product(&settle(bases, name), &self.evaluate(context, path));
            return urls.into_iter().map(|url| url.through(name)).collect();
        }
        let argument = call.positional().next();
        // `serviceUrl("orders")` and `mustGet("ORDERS_URL")` name the service or the setting.
        if let Some(key) =
            argument.and_then(Value::as_text).filter(|_| !texts.iter().any(has_literal))
        {
            if is_address(key) {
                return self.setting(context, key, Vec::new());
            } else if is_address(name) || fold(name).contains("instance") {
                return vec![Text::hole(HOLE, key).through(&format!("{key}_url"))];
            }
        }
        if texts.is_empty()
            && is_address(name)
            && let Some(of @ Value::Call(_)) = call.receiver()
        {
            texts = self.evaluate(context, of);
        }
        settle(texts, name)
            .into_iter()
            .map(|text| if is_address(name) { text.through(name) } else { text })
            .collect()
    }

    fn setting(&self, context: Context<'_, 'a>, key: &str, default: Vec<Text>) -> Vec<Text> {
        let settings = &self.system.settings;
        let mut values = settings.own(self.start.repo, key);
        // `URL=${URL}` in a compose file hands on the value from beside it.
        let hands_on = |(value, _): &(&str, Place)| {
            value.starts_with('$') && fold(value).starts_with(&fold(key))
        };
        if values.iter().all(hands_on) && !settings.common(key).is_empty() {
            values = settings.common(key);
        }
        let mut texts = Vec::new();
        for entry @ &(value, at) in values {
            let value = if hands_on(entry) {
                value
                    .split_once(":-")
                    .or(value.split_once(':'))
                    .map_or("", |(_, rest)| rest.trim_end_matches('}'))
            } else {
                value
            };
            let expanded =
                self.expand(context, value).into_iter().filter(|text| !text.text.is_empty());
            texts.extend(expanded.map(|text| Text { config: Some(at), ..text }));
        }
        // Flask's and Django's settings are attributes of a class or a module.
        if texts.is_empty() && default.is_empty() && context.depth < MAX_DEPTH / 2 {
            for (file, value) in self.symbols().settings_named(key) {
                let own = match value {
                    Value::Setting(same, default) if same == key => default,
                    value => value,
                };
                texts.extend(self.evaluate(Context { file, frame: None, ..context }, own));
            }
        }
        // An empty default means "not set".
        texts.extend(default.into_iter().filter(|text| !text.text.is_empty() || !is_address(key)));
        settle(texts, key).into_iter().map(|text| text.through(key)).collect()
    }

    /// Fills `${KEY}`, `${KEY:default}` and `$(KEY)`.
    fn expand(&self, context: Context<'_, 'a>, text: &str) -> Vec<Text> {
        let placeholder = pattern!(
            r"\$\{([\w.-]+)(?::-?((?:[^{}]|\{[^{}]*\})*))?\}|\$\(([\w.-]+)\)|\$([A-Z][A-Z_]+)"
        );
        let found = text.contains('$').then(|| placeholder.captures(text.as_bytes())).flatten();
        let Some(found) = found else {
            return vec![Text::literal(text)];
        };
        if context.depth >= MAX_DEPTH || self.fuel.get() == 0 {
            return vec![Text::hole(HOLE, "")];
        }
        self.fuel.set(self.fuel.get() - 1);
        let context = Context { depth: context.depth + 1, ..context };
        let group = |number| found.get(number).map(|group| &text[group.range()]);
        let key = group(1).or(group(3)).or(group(4)).unwrap_or_default();
        let default = group(2).map(|default| self.expand(context, default)).unwrap_or_default();
        let range = found.get_match().range();
        let start =
            product(&[Text::literal(&text[..range.start])], &self.setting(context, key, default));
        product(&start, &self.expand(context, &text[range.end..]))
    }
}
