//! Composes a route's prefix from the routers that it is declared on and mounted under.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::evaluate::Evaluator;
use super::symbols::{Definition, Id, Symbols};
use super::text::HOLE_END;
use super::{Found, Place, System};
use crate::contracts::facts::{BindingKind, Role};
use crate::contracts::value::Value;

const MAX_PREFIXES: usize = 8;
const MAX_DEPTH: u32 = 24;
const FUEL: u32 = 500;

/// What a mount can attach: a router or a function, or all the routes of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Anchor {
    Binding(Id),
    File(usize),
}

#[derive(Clone, PartialEq)]
struct Prefix {
    path: String,
    /// Whether a mount or a caller has said where the router hangs.
    is_placed: bool,
}

pub struct Prefixes<'s, 'a> {
    system: &'s System<'a>,
    mounts: HashMap<(usize, Anchor), Vec<Found<'a>>>,
    /// By repository and class.
    inherited: HashMap<(usize, &'a str), Found<'a>>,
    /// The anchors being resolved: nothing is mounted under itself.
    open: RefCell<Vec<Anchor>>,
    fuel: Cell<u32>,
}

impl<'s, 'a> Prefixes<'s, 'a> {
    pub fn new(system: &'s System<'a>) -> Self {
        let mut mounts: HashMap<_, Vec<Found>> = HashMap::new();
        for found in system.sites(|role| matches!(role, Role::Mount | Role::Remount)) {
            let symbols = &system.symbols[found.at.repo];
            for target in found.site.target.choices() {
                for anchor in anchors(symbols, found.at.file, target, 4) {
                    mounts.entry((found.at.repo, anchor)).or_default().push(found);
                }
            }
        }
        let inherited = system.sites(|role| role == Role::ClassPrefix);
        let inherited =
            inherited.map(|found| ((found.at.repo, &*found.site.class), found)).collect();
        Self { system, mounts, inherited, open: RefCell::default(), fuel: Cell::new(0) }
    }

    /// Every full path of a route.
    pub fn paths(&self, route: Found<'a>) -> Vec<String> {
        self.fuel.set(FUEL);
        let prefixes = match self.inherited(route) {
            // A weak route is named after its method, which holds only where no class gives a path.
            Some(above) if route.site.weak => above,
            Some(above) => under(&above, &self.of_site(route, 0)),
            None => self.of_site(route, 0),
        };
        prefixes.into_iter().map(|prefix| prefix.path).collect()
    }

    /// The prefix on a base class, for a route whose own class has none.
    fn inherited(&self, Found { at, site }: Found<'a>) -> Option<Vec<Prefix>> {
        if site.base != Value::Unknown {
            return None;
        }
        let base = |class: &&'a str| self.system.symbols[at.repo].bases(class).next();
        let mut bases = std::iter::successors(Some(&*site.class), base).skip(1).take(4);
        let given = bases.find_map(|class| self.inherited.get(&(at.repo, class)))?;
        let mut prefixes = self.texts(given.at, &given.site.name);
        for Prefix { path, .. } in &mut prefixes {
            *path = path.replace("[controller]", site.class.trim_end_matches("Controller"));
        }
        Some(prefixes)
    }

    fn of_site(&self, Found { at, site }: Found<'a>, depth: u32) -> Vec<Prefix> {
        let mut prefixes = unplaced();
        for part in site.scopes.iter().chain([&site.base]) {
            let own = self.of_value(at, part, depth);
            // Each call of a chain repeats the prefix of the chain's start.
            prefixes = if own == prefixes { own } else { under(&prefixes, &own) };
        }
        if !prefixes.iter().any(|prefix| prefix.is_placed) {
            let bindings =
                [site.holder, site.function].into_iter().flatten().map(|own| (at.file, own));
            let class = self.system.symbols[at.repo].declared(at.file, &site.class);
            let anchors = bindings.chain(class).map(Anchor::Binding).chain([Anchor::File(at.file)]);
            let mut mounted =
                anchors.filter_map(|anchor| self.mounted(at.repo, anchor, &prefixes, depth));
            prefixes = mounted.next().unwrap_or(prefixes.clone());
        }
        under(&prefixes, &self.texts(at, &site.name))
    }

    fn mounted(
        &self,
        repo: usize,
        anchor: Anchor,
        own: &[Prefix],
        depth: u32,
    ) -> Option<Vec<Prefix>> {
        let mounts = self
            .mounts
            .get(&(repo, anchor))
            .filter(|_| depth < MAX_DEPTH && self.fuel.get() > 0)?;
        if self.open.borrow().contains(&anchor) {
            return None;
        }
        self.open.borrow_mut().push(anchor);
        let mut prefixes = Vec::new();
        for &mount in mounts.iter().take(MAX_PREFIXES) {
            let above = self.of_site(mount, depth + 4);
            prefixes.extend(if mount.site.role == Role::Remount {
                above
            } else {
                under(&above, own)
            });
        }
        self.open.borrow_mut().pop();
        prefixes.iter_mut().for_each(|prefix| prefix.is_placed = true);
        Some(prefixes)
    }

    fn of_value(&self, at: Place, value: &'a Value, depth: u32) -> Vec<Prefix> {
        if depth >= MAX_DEPTH || self.fuel.get() == 0 {
            return unplaced();
        }
        self.fuel.set(self.fuel.get() - 1);
        let depth = depth + 1;
        let prefixes = match value {
            Value::Text(_) | Value::Join(_) | Value::Setting(..) => self.texts(at, value),
            Value::Any(choices) => {
                choices.iter().flat_map(|choice| self.of_value(at, choice, depth)).collect()
            }
            Value::Router(parent, path) => {
                under(&self.of_value(at, parent, depth), &self.texts(at, path))
            }
            Value::Call(call) => {
                call.receiver().map(|of| self.of_value(at, of, depth)).unwrap_or_default()
            }
            _ => {
                let definitions = self.system.symbols[at.repo].definitions(at.file, value);
                definitions
                    .into_iter()
                    .flat_map(|each| self.of_definition(at, each, depth))
                    .collect()
            }
        };
        let mut distinct = Vec::new();
        for prefix in prefixes {
            if !distinct.contains(&prefix) {
                distinct.push(prefix);
            }
        }
        if distinct.is_empty() { unplaced() } else { distinct }
    }

    fn of_definition(&self, at: Place, definition: Definition<'a>, depth: u32) -> Vec<Prefix> {
        let symbols = &self.system.symbols[at.repo];
        let Some((file, value)) = symbols.value(definition) else {
            return Vec::new();
        };
        let Some(id) = definition.id() else {
            return self.of_value(Place { file, ..at }, value, depth);
        };
        if let BindingKind::Parameter { function, .. } = symbols.binding(id).kind {
            let passed = symbols.callers((file, function)).iter().filter_map(|caller| {
                // A namesake of the function may have been handed some other text.
                let is_prefix =
                    |value: &&Value| value.as_text().is_none_or(|text| text.contains('/'));
                let argument = symbols.argument(caller.call, id).filter(is_prefix)?;
                Some(self.of_value(Place { file: caller.file, ..at }, argument, depth))
            });
            return passed.flatten().collect();
        }
        let own = self.of_value(Place { file, ..at }, value, depth);
        self.mounted(at.repo, Anchor::Binding(id), &own, depth).unwrap_or(own)
    }

    /// A prefix that is not known at all is taken to be empty.
    fn texts(&self, at: Place, value: &'a Value) -> Vec<Prefix> {
        let texts = Evaluator::new(self.system, at, None).texts(value);
        let paths = texts.iter().map(|text| match text.text.split_once(HOLE_END) {
            Some((start, rest)) if !start.contains('/') => super::text::shown(rest),
            _ => text.shown(),
        });
        paths.map(|path| Prefix { path, is_placed: false }).collect()
    }
}

fn unplaced() -> Vec<Prefix> {
    vec![Prefix { path: String::new(), is_placed: false }]
}

fn under(parents: &[Prefix], children: &[Prefix]) -> Vec<Prefix> {
    let pairs = parents.iter().flat_map(|parent| children.iter().map(move |child| (parent, child)));
    let joined = pairs.map(|(parent, child)| Prefix {
        path: match (
            parent.path.trim_end_matches(['/', '$']),
            child.path.trim_start_matches(['^', '/']),
        ) {
            (path, "") => path.to_owned(),
            (parent, child) => format!("{parent}/{child}"),
        },
        is_placed: parent.is_placed || child.is_placed,
    });
    joined.take(MAX_PREFIXES).collect()
}

fn anchors<'a>(symbols: &Symbols<'a>, file: usize, target: &'a Value, hops: u32) -> Vec<Anchor> {
    let Some(hops) = hops.checked_sub(1) else {
        return Vec::new();
    };
    let mut origins = symbols.origins(file, target);
    match target {
        Value::Text(name) => match symbols.module(file, name) {
            Some(module) => origins.push(Definition::Module(module)),
            None => origins.extend(symbols.declared(file, name).map(Definition::Binding)),
        },
        Value::Call(call) if origins.is_empty() => {
            origins.extend(symbols.functions(file, call).into_iter().map(Definition::Binding));
            if origins.is_empty() {
                // `router.routes()`, `include("app.urls")` or `require("./routes")(db)`.
                let inner = call
                    .receiver()
                    .into_iter()
                    .chain(call.positional().next())
                    .chain([&call.callee]);
                return inner
                    .map(|inner| anchors(symbols, file, inner, hops))
                    .find(|found| !found.is_empty())
                    .unwrap_or_default();
            }
        }
        Value::Member(of, name) if origins.is_empty() && matches!(&**name, "urls" | "default") => {
            return anchors(symbols, file, of, hops);
        }
        _ => {}
    }
    let mut found = Vec::new();
    for origin in origins {
        match origin {
            Definition::Module(file) => found.push(Anchor::File(file)),
            Definition::Field(..) => {}
            Definition::Binding(id) => {
                found.push(Anchor::Binding(id));
                // `const users = makeRouter(db)` stands for the routes that the function declares.
                if let Value::Call(call) = &symbols.binding(id).value {
                    found.extend(symbols.functions(id.0, call).into_iter().map(Anchor::Binding));
                }
            }
        }
    }
    found
}
