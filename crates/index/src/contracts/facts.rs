//! What one file says, before anything is known about the others.

use serde::{Deserialize, Serialize};

use super::language::Language;
use super::value::Value;

#[derive(Debug, Clone)]
pub struct RepoFacts {
    pub name: String,
    /// Paths are relative to the repository, with `/` between folders.
    pub files: Vec<(String, Facts)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Unset for tests and generated code, which say nothing about a running system.
    pub(super) language: Option<Language>,
    pub(super) bindings: Vec<Binding>,
    pub(super) sites: Vec<Site>,
    pub(super) settings: Vec<Setting>,
    pub(super) workloads: Vec<Workload>,
    pub(super) proto: Option<Box<Proto>>,
    /// Why the file could not be read in full.
    pub(super) problem: Option<String>,
}

/// A name that code gives to something.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub name: String,
    /// The class of a member or method.
    pub owner: String,
    pub kind: BindingKind,
    pub line: u32,
    /// The declared type, or else the source of the call that made it.
    pub made_by: String,
    /// A function's results, a parameter's default, a class's bases.
    pub value: Value,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BindingKind {
    #[default]
    Local,
    /// A global or a member: other files can name it.
    Field,
    Function,
    Class,
    /// `position` is `None` for the receiver of an extension method.
    Parameter {
        function: u32,
        position: Option<u16>,
    },
}

/// A line where a rule or a file reader recognised something.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub role: Role,
    pub line: u32,
    /// The path, URL, topic or other name.
    pub name: Value,
    pub method: Value,
    /// The router or client that the name is relative to.
    pub base: Value,
    /// What a mount attaches, where a proxy sends requests, or the class that an address is for.
    pub target: Value,
    /// Prefixes of the blocks around a route, outermost first.
    pub scopes: Vec<Value>,
    pub class: String,
    pub function: Option<u32>,
    /// The variable that the expression is assigned to.
    pub holder: Option<u32>,
    /// A guess from common names: it counts only when the other side is found.
    pub weak: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Route,
    /// Puts a router under a prefix.
    Mount,
    /// A mount whose prefix takes the place of the router's own.
    Remount,
    /// A prefix of every route of the service.
    Prefix,
    /// A prefix that the routes of subclasses inherit.
    ClassPrefix,
    /// A route of an OpenAPI file; `target` holds what the file calls its service.
    DocumentedRoute,
    /// Forwards the paths under `name` to `target`; `base`, if set, replaces that prefix.
    Proxy,
    Call,
    /// Gives a client the address of a service.
    Address,
    /// Any call that is handed something like a path, an address or a router.
    Pass,
    Send,
    Receive,
    /// Sends a message that is lost unless someone handles it.
    Enqueue,
    Handle,
    /// Sends a message and waits for the answer.
    Ask,
    Answer,
    RpcServer,
    RpcClient,
    RpcCall,
    GraphqlField,
    GraphqlUse,
    SocketServer,
    SocketSend,
    SocketReceive,
    ClaimIssue,
    ClaimRead,
    Env,
    /// The section of the configuration that fills a class: `target`, or the class of the site.
    Section,
    TableDefine,
    TableUse,
    Package,
    Dependency,
    Framework,
    /// A name that the service registers under.
    Alias,
    Port,
    // The rest act while a file is read, and are never stored.
    Value,
    Format,
    Setting,
    Router,
    Scope,
    Method,
    Graphql,
}

impl Site {
    pub fn named(role: Role, name: impl Into<String>, line: u32) -> Self {
        Self { role, name: Value::text(name), line, ..Self::default() }
    }
}

/// A key of a configuration file whose value may be an address, a path or a topic.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub key: String,
    pub value: String,
    pub line: u32,
}

/// A compose service, or a Kubernetes workload, Service or ConfigMap.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// The host names that reach it. A ConfigMap has none, and its settings are everyone's.
    pub hosts: Vec<String>,
    /// Names that may be its repository's, the most telling first. `.` is the file's own.
    pub origins: Vec<String>,
    pub ports: Vec<u16>,
    pub settings: Vec<Setting>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proto {
    pub rpcs: Vec<Rpc>,
    /// The fields of messages and the values of enums.
    pub fields: Vec<ProtoField>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rpc {
    pub package: String,
    pub service: String,
    pub name: String,
    /// The request and the response, each with `stream ` in front if it is one.
    pub messages: [String; 2],
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProtoField {
    pub message: String,
    pub name: String,
    /// With `repeated` or `map`, and without namespaces.
    pub kind: String,
    pub number: String,
    pub line: u32,
}
