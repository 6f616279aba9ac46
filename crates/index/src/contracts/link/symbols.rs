//! Finds what a name in one file of a repository stands for in the others.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::contracts::facts::{Binding, BindingKind, RepoFacts, Role, Site};
use crate::contracts::language::Language;
use crate::contracts::names::{file_name, fold, folder, is_address, is_constant, type_name};
use crate::contracts::value::{Call, Value};

/// A file, and the position of a binding in it.
pub type Id = (usize, u32);

#[derive(Debug, Clone, Copy)]
pub enum Definition<'a> {
    Binding(Id),
    Module(usize),
    /// A field of a record in this file.
    Field(usize, &'a Value),
}

/// A call of one of the repository's own functions.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub file: usize,
    pub site: &'a Site,
    pub call: &'a Call,
}

/// How many aliases and imports a name may pass through.
const MAX_HOPS: u32 = 5;
/// A name with more definitions than this is too common to mean any of them.
const MAX_DEFINITIONS: usize = 8;

pub struct Symbols<'a> {
    repo: &'a RepoFacts,
    named: HashMap<&'a str, Vec<Id>>,
    /// Source files by their last name as a module: `b` of `a/b.py` and of `a/b/index.js`.
    modules: HashMap<&'a str, Vec<usize>>,
    callers: OnceCell<HashMap<Id, Vec<Caller<'a>>>>,
}

impl<'a> Symbols<'a> {
    pub fn new(repo: &'a RepoFacts) -> Self {
        let (mut named, mut modules) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (file, (path, facts)) in repo.files.iter().enumerate() {
            if facts.language.is_some() {
                modules.entry(file_name(module_of(path))).or_default().push(file);
            }
            for (binding, at) in facts.bindings.iter().zip(0..) {
                if !matches!(binding.kind, BindingKind::Local | BindingKind::Parameter { .. }) {
                    named.entry(binding.name.as_str()).or_default().push((file, at));
                }
            }
        }
        Self { repo, named, modules, callers: OnceCell::new() }
    }

    pub fn binding(&self, (file, at): Id) -> &'a Binding {
        &self.repo.files[file].1.bindings[at as usize]
    }

    pub fn language(&self, file: usize) -> Option<Language> {
        self.repo.files[file].1.language
    }

    fn path(&self, file: usize) -> &'a str {
        &self.repo.files[file].0
    }

    fn all_named(&self, name: &str) -> &[Id] {
        self.named.get(name).map_or(&[], Vec::as_slice)
    }

    fn select(&self, name: &str, keep: impl Fn(usize, &Binding) -> bool) -> Vec<Definition<'a>> {
        let kept = self.all_named(name).iter().filter(|&&id| keep(id.0, self.binding(id)));
        kept.map(|&id| Definition::Binding(id)).collect()
    }

    pub fn callers(&self, function: Id) -> &[Caller<'a>] {
        let callers = self.callers.get_or_init(|| {
            let mut callers: HashMap<Id, Vec<Caller>> = HashMap::new();
            for (file, (_, facts)) in self.repo.files.iter().enumerate() {
                for site in facts.sites.iter().filter(|site| site.role == Role::Pass) {
                    let Value::Call(call) = &site.name else { continue };
                    for id in self.functions(file, call) {
                        callers.entry(id).or_default().push(Caller { file, site, call });
                    }
                }
            }
            callers
        });
        callers.get(&function).map_or(&[], Vec::as_slice)
    }

    /// The functions and constructors that a call may run.
    pub fn functions(&self, file: usize, call: &'a Call) -> Vec<Id> {
        let is_callable =
            |id: &Id| matches!(self.binding(*id).kind, BindingKind::Function | BindingKind::Class);
        let ends = self.ends(file, &call.callee, MAX_HOPS).into_iter().filter_map(Definition::id);
        let found: Vec<Id> = ends.filter(is_callable).collect();
        // Without types, a method is known by its name if that is rare.
        let mut by_name = self.all_named(call.name()).iter().copied().filter(is_callable);
        let is_common = pattern!(
            "(?i)^(get|post|put|patch|delete|send|request|run|call|format|use|new|create|update|publish|emit)$"
        );
        match (by_name.next(), by_name.next()) {
            (Some(only), None)
                if found.is_empty() && !is_common.is_match(call.name().as_bytes()) =>
            {
                vec![only]
            }
            _ => found,
        }
    }

    /// What a call passes for a parameter.
    pub fn argument(&self, call: &'a Call, parameter: Id) -> Option<&'a Value> {
        let binding = self.binding(parameter);
        let BindingKind::Parameter { position: Some(position), .. } = binding.kind else {
            return call.receiver();
        };
        let named = call.args.iter().find(|arg| arg.key == binding.name).map(|arg| &arg.value);
        named.or_else(|| call.positional().nth(usize::from(position)))
    }

    /// The values that code gives to a configuration key.
    pub fn settings_named(&self, key: &str) -> impl Iterator<Item = (usize, &'a Value)> {
        let all = self
            .all_named(key)
            .iter()
            .filter(|_| is_constant(key))
            .map(|&id| (id.0, self.binding(id)));
        let live =
            all.filter(|(_, own)| own.kind == BindingKind::Field && !own.owner.starts_with("Test"));
        live.take(MAX_DEFINITIONS).map(|(file, own)| (file, &own.value))
    }

    /// The functions whose name is this one in any case.
    pub fn functions_by_folded_name(&self) -> HashMap<String, Vec<Id>> {
        let mut functions: HashMap<String, Vec<Id>> = HashMap::new();
        for (name, ids) in &self.named {
            let own = ids.iter().filter(|&&id| self.binding(id).kind == BindingKind::Function);
            functions.entry(fold(name)).or_default().extend(own);
        }
        functions
    }

    pub fn definitions(&self, file: usize, value: &'a Value) -> Vec<Definition<'a>> {
        self.lookup(file, value, MAX_HOPS)
    }

    /// The definitions at the end of any aliases and imports.
    pub fn origins(&self, file: usize, value: &'a Value) -> Vec<Definition<'a>> {
        self.ends(file, value, MAX_HOPS)
    }

    fn ends(&self, file: usize, value: &'a Value, hops: u32) -> Vec<Definition<'a>> {
        let mut ends = Vec::new();
        for definition in self.lookup(file, value, hops) {
            let next = match self.value(definition) {
                Some((file, value)) if hops > 0 && self.is_variable(definition) => {
                    self.ends(file, value, hops - 1)
                }
                _ => Vec::new(),
            };
            if next.is_empty() {
                ends.push(definition)
            } else {
                ends.extend(next)
            }
            if ends.len() > MAX_DEFINITIONS {
                return Vec::new();
            }
        }
        ends
    }

    fn is_variable(&self, definition: Definition) -> bool {
        definition.id().is_none_or(|id| {
            matches!(self.binding(id).kind, BindingKind::Local | BindingKind::Field)
        })
    }

    pub fn value(&self, definition: Definition<'a>) -> Option<(usize, &'a Value)> {
        match definition {
            Definition::Binding(id) => Some((id.0, &self.binding(id).value)),
            Definition::Field(file, value) => Some((file, value)),
            Definition::Module(_) => None,
        }
    }

    fn lookup(&self, file: usize, value: &'a Value, hops: u32) -> Vec<Definition<'a>> {
        let found = match value {
            Value::Var(at) => vec![Definition::Binding((file, *at))],
            Value::Name(name) => self.by_name(file, name),
            Value::Import(module) => {
                self.module(file, module).map(Definition::Module).into_iter().collect()
            }
            Value::Member(of, name) if hops > 0 => self.member(file, of, name, hops - 1),
            Value::Call(call) if call.name() == "require" => {
                let module = call.positional().next().and_then(Value::as_text);
                module
                    .and_then(|module| self.module(file, module))
                    .map(Definition::Module)
                    .into_iter()
                    .collect()
            }
            _ => Vec::new(),
        };
        if found.len() > MAX_DEFINITIONS { Vec::new() } else { found }
    }

    fn by_name(&self, file: usize, name: &str) -> Vec<Definition<'a>> {
        let near = |other| folder(self.path(other)) == folder(self.path(file));
        // Where names are imported one by one, another file's global is only a last resort.
        let is_imported =
            self.language(file).is_some_and(|own| own.is_script() || own == Language::Python);
        let mut found = self.select(name, |other, own| other == file && own.owner.is_empty());
        if found.is_empty() && !is_imported {
            found = self.select(name, |other, own| own.owner.is_empty() && near(other));
        }
        if found.is_empty() && (is_constant(name) || !is_imported) {
            found = self.select(name, |_, own| own.owner.is_empty() || is_constant(name));
        }
        found
    }

    fn member(&self, file: usize, of: &'a Value, name: &str, hops: u32) -> Vec<Definition<'a>> {
        if let Value::This(class) = of {
            let mut found = self.of_class(file, class, name, MAX_HOPS);
            // A base class publishes, and each subclass says where.
            if is_channel(name) {
                found.extend(
                    self.select(name, |_, own| self.bases(&own.owner).any(|base| base == class)),
                );
            }
            let may_be_global = self.language(file).is_some_and(Language::has_implicit_this);
            return if found.is_empty() && may_be_global {
                self.by_name(file, name)
            } else {
                found
            };
        }
        let mut found = self.of_constructed(file, of, name, hops);
        let mut is_external = false;
        for end in self.ends(file, of, hops) {
            found.extend(self.member_of(end, name, hops));
            is_external |= matches!(self.value(end), Some((_, Value::Import(_))));
        }
        if let (true, Value::Import(module)) = (found.is_empty(), of) {
            // `from a import b` may name the module `a/b.py`.
            return self
                .module(file, &format!("{module}.{name}"))
                .map(Definition::Module)
                .into_iter()
                .collect();
        }
        let owner = match of {
            Value::Call(call) => call.name(),
            Value::Var(at) => &self.binding((file, *at)).name,
            _ => of.last_name(),
        };
        if found.is_empty() && !owner.is_empty() {
            let owner = fold(owner);
            // A module is a file in most languages, and a folder in Go.
            for module in [module_of, folder] {
                if found.is_empty() {
                    let is_package = |other| fold(file_name(module(self.path(other)))) == owner;
                    found = self.select(name, |other, own| {
                        fold(&own.owner) == owner || own.owner.is_empty() && is_package(other)
                    });
                }
            }
        }
        let is_telling = is_constant(name)
            || is_address(name) && name.len() > 8 && fold(name) != "baseurl"
            || pattern!("(?i).(topic|queue)").is_match(name.as_bytes());
        if found.is_empty()
            && is_telling
            && !(is_external && is_constant(name) && !is_address(name))
        {
            found = self.select(name, |_, _| true);
        }
        found
    }

    fn member_of(&self, of: Definition<'a>, name: &str, hops: u32) -> Vec<Definition<'a>> {
        let (file, value) = match of {
            Definition::Module(file) => {
                let global =
                    |name| self.select(name, |other, own| other == file && own.owner.is_empty());
                let found = global(name);
                if !found.is_empty() || hops == 0 {
                    return found;
                }
                let exported =
                    global("default").into_iter().filter_map(|default| self.value(default));
                return exported
                    .flat_map(|(file, value)| match value {
                        Value::Record(_) => {
                            self.member_of(Definition::Field(file, value), name, hops - 1)
                        }
                        _ => self.member(file, value, name, hops - 1),
                    })
                    .collect();
            }
            Definition::Field(file, value) => (file, value),
            Definition::Binding(id) => (id.0, &self.binding(id).value),
        };
        if let Value::Record(fields) = value {
            let fields = fields.iter().filter(|field| field.key == name);
            return fields.map(|field| Definition::Field(file, &field.value)).collect();
        }
        let constructed = self.of_constructed(file, value, name, hops);
        match of.id().map(|id| self.binding(id)) {
            _ if !constructed.is_empty() => constructed,
            Some(class) if class.kind == BindingKind::Class => {
                self.of_class(file, &class.name, name, MAX_HOPS)
            }
            Some(own) if !own.made_by.is_empty() => {
                self.of_class(file, type_name(&own.made_by), name, MAX_HOPS)
            }
            _ => Vec::new(),
        }
    }

    /// A member of what Go's `orders.NewHandler()` makes. Many packages have a `Handler`.
    fn of_constructed(
        &self,
        file: usize,
        value: &'a Value,
        name: &str,
        hops: u32,
    ) -> Vec<Definition<'a>> {
        let (Value::Call(call), Some(hops)) = (value, hops.checked_sub(1)) else {
            return Vec::new();
        };
        let Some(made) = call.name().strip_prefix("New").map(fold) else { return Vec::new() };
        let makers = self.lookup(file, &call.callee, hops).into_iter().filter_map(Definition::id);
        let members = makers.flat_map(|(home, _)| {
            self.select(name, |other, own| {
                !own.owner.is_empty()
                    && fold(&own.owner).ends_with(&made)
                    && folder(self.path(other)) == folder(self.path(home))
            })
        });
        members.collect()
    }

    /// The class or function of this name, as seen from `file`.
    pub fn declared(&self, file: usize, name: &str) -> impl Iterator<Item = Id> {
        let ids = self.by_name(file, name).into_iter().filter_map(Definition::id);
        ids.filter(|&id| {
            matches!(self.binding(id).kind, BindingKind::Function | BindingKind::Class)
        })
    }

    fn of_class(&self, file: usize, class: &str, name: &str, hops: u32) -> Vec<Definition<'a>> {
        let mut found = self.select(name, |other, own| other == file && own.owner == class);
        if found.is_empty() && !class.is_empty() {
            found = self.select(name, |_, own| own.owner == class);
        }
        if found.is_empty() && hops > 0 {
            found = self
                .bases(class)
                .take(2)
                .flat_map(|base| self.of_class(file, base, name, hops - 1))
                .collect();
        }
        found
    }

    pub fn bases(&self, class: &str) -> impl Iterator<Item = &'a str> {
        let classes = self.all_named(class).iter().map(|&id| self.binding(id));
        let classes = classes.filter(|own| own.kind == BindingKind::Class).take(1);
        classes.flat_map(|own| own.value.choices()).map(Value::last_name)
    }

    /// The file that an import in `file` names.
    pub fn module(&self, file: usize, spelt: &str) -> Option<usize> {
        let is_python = self.language(file) == Some(Language::Python);
        let mut parts: Vec<&str> = Vec::new();
        let own_folder = || folder(self.path(file)).split('/').filter(|part| !part.is_empty());
        let is_relative = spelt.starts_with('.');
        if is_relative {
            parts.extend(own_folder());
        }
        if is_python {
            let named = spelt.trim_start_matches('.');
            parts.truncate(
                parts.len().saturating_sub((spelt.len() - named.len()).saturating_sub(1)),
            );
            parts.extend(named.split('.').filter(|part| !part.is_empty()));
        } else {
            let has_ending = Language::of(spelt).is_some();
            for part in if has_ending { module_of(spelt) } else { spelt.trim_end_matches("/index") }
                .split('/')
            {
                match part {
                    "" | "." | "@" | "~" => {}
                    ".." => drop(parts.pop()),
                    part => parts.push(part.trim_start_matches('@')),
                }
            }
            // A bare name is somebody else's package.
            if !spelt.contains('/') && !is_relative {
                return None;
            }
        }
        let wanted = parts.join("/");
        let fits = |other: &usize| match module_of(self.path(*other)).strip_suffix(&wanted) {
            Some(above) => above.is_empty() || !is_relative && above.ends_with('/'),
            None => false,
        };
        let files = self.modules.get(parts.last().copied().unwrap_or_default())?;
        files.iter().copied().filter(fits).min_by_key(|&other| self.path(other).len())
    }
}

impl Definition<'_> {
    pub fn id(self) -> Option<Id> {
        if let Self::Binding(id) = self { Some(id) } else { None }
    }
}

fn is_channel(name: &str) -> bool {
    pattern!("(?i)(topic|subject|queue|channel|routing_?key)(_?name)?$").is_match(name.as_bytes())
}

/// The path as an import spells it.
fn module_of(path: &str) -> &str {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    if matches!(file_name(stem), "index" | "__init__" | "mod") { folder(stem) } else { stem }
}
