//! How a rule says where to take a value from: `0|path`, `^Route.0`, `'/api/'+$1`.

use serde::Deserialize;

/// Alternatives, of which the first that is neither empty nor a record wins. Each joins its terms.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Selector(pub Vec<Vec<Term>>);

#[derive(Debug)]
pub struct Term {
    pub source: Source,
    pub filter: Option<Filter>,
}

#[derive(Debug)]
pub enum Source {
    Literal(String),
    Argument(Key),
    /// An argument of an earlier call in the chain, or of a call among the arguments.
    Chained(String, Key),
    /// An argument of another annotation on the same declaration.
    Sibling(String, Key),
    /// An argument of an annotation on the class.
    OfClass(String, Key),
    /// A group of the rule's pattern; the groups of `file` follow them.
    Group(usize),
    Name,
    Receiver,
    Arguments,
    TypeArgument,
    Class,
    Declared,
    ParameterType,
    /// Present when an argument is an anonymous function.
    Handler,
    /// Present when an annotation is on the class itself.
    Top,
    /// The keys of the named arguments.
    Keys,
}

#[derive(Debug)]
pub enum Key {
    /// Counted from the end when negative.
    Position(i8),
    Named(String),
    /// `*`: present whenever the call or annotation is.
    Itself,
}

#[derive(Debug, Clone, Copy)]
pub enum Filter {
    /// The name of its type.
    Type,
    /// The names of the calls in its chain.
    Calls,
    /// The keys of a record.
    Keys,
    /// The last name of `a.b.c`.
    Last,
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let choice = |choice: &str| choice.split('+').map(|part| term(part.trim())).collect();
        source.split('|').map(choice).collect::<Result<_, _>>().map(Self)
    }
}

fn term(text: &str) -> Result<Term, String> {
    if let Some(literal) = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        return Ok(Term { source: Source::Literal(literal.to_owned()), filter: None });
    }
    let (text, filter) = match text.split_once(':') {
        None => (text, None),
        Some((text, "type")) => (text, Some(Filter::Type)),
        Some((text, "calls")) => (text, Some(Filter::Calls)),
        Some((text, "keys")) => (text, Some(Filter::Keys)),
        Some((text, "last")) => (text, Some(Filter::Last)),
        Some((_, other)) => {
            return Err(format!("`:{other}` is not a filter; use :type, :calls, :keys or :last"));
        }
    };
    let source = match (text.strip_prefix('$'), text.split_once('.')) {
        (Some(variable), _) => self::variable(variable)?,
        (None, None) => Source::Argument(key(text)?),
        (None, Some((of, argument))) => match of.split_at_checked(1) {
            Some(("@", name)) => Source::Sibling(name.to_owned(), key(argument)?),
            Some(("^", name)) => Source::OfClass(name.to_owned(), key(argument)?),
            _ => Source::Chained(of.to_owned(), key(argument)?),
        },
    };
    Ok(Term { source, filter })
}

fn variable(name: &str) -> Result<Source, String> {
    Ok(match name {
        "name" => Source::Name,
        "receiver" => Source::Receiver,
        "args" => Source::Arguments,
        "type" => Source::TypeArgument,
        "class" => Source::Class,
        "declared" => Source::Declared,
        "parameter" => Source::ParameterType,
        "handler" => Source::Handler,
        "top" => Source::Top,
        "key" => Source::Keys,
        _ => Source::Group(name.parse().map_err(|_| {
            format!(
                "`${name}` is not known; use $name, $receiver, $args, $type, $class, $declared, \
                 $parameter, $handler, $top, $key or a group such as $1"
            )
        })?),
    })
}

fn key(text: &str) -> Result<Key, String> {
    if text == "*" {
        Ok(Key::Itself)
    } else if let Ok(position) = text.parse() {
        Ok(Key::Position(position))
    } else if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_') {
        Ok(Key::Named(text.to_owned()))
    } else {
        Err(format!("`{text}` is not an argument; give its position or name, or text in 'quotes'"))
    }
}
