//! The contract map: what each repository provides and uses, and the edges between them.
//!
//! The index caches it with postcard, so no field may be skipped or flattened.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// `POST /users/{id}`
    Http,
    /// `Cart/AddItem`
    Grpc,
    /// `query orders`
    Graphql,
    /// A topic, queue, task or message type. The side that receives it is the consumer.
    Event,
    /// A message that waits for an answer. The side that answers is the provider.
    Request,
    /// A named WebSocket message. The server is the provider, whichever way it travels.
    Websocket,
    /// A library that one repository publishes and another depends on.
    Package,
    /// A JWT claim. Shared, never an edge.
    Claim,
    /// An environment variable. Shared, never an edge.
    Env,
    /// A database table. Shared, never an edge.
    Table,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Grpc => "grpc",
            Self::Graphql => "graphql",
            Self::Event => "event",
            Self::Request => "request",
            Self::Websocket => "websocket",
            Self::Package => "package",
            Self::Claim => "claim",
            Self::Env => "env",
            Self::Table => "table",
        }
    }

    /// Whether services have it in common without one calling the other.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Package | Self::Claim | Self::Env | Self::Table)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Map {
    pub repos: Vec<Repo>,
    /// One for each consumer, provider and contract.
    pub edges: Vec<Edge>,
    /// Uses that no provider could be found for.
    pub unmatched: Vec<Unmatched>,
    /// Claims, variables, tables and packages that several repositories have in common.
    pub shared: Vec<Shared>,
    /// Files that may hold contracts and could not be read in full.
    pub unparsed: Vec<Unparsed>,
    /// The paths that gateways hand on.
    pub forwards: Vec<Forward>,
}

/// Requests under `prefix` reach the repository `to`, with `rewrite` in the prefix's place.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Forward {
    pub prefix: String,
    pub to: String,
    pub rewrite: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Repo {
    pub name: String,
    /// The most used first.
    pub languages: Vec<String>,
    pub frameworks: Vec<String>,
    /// Routes and RPCs served, events sent, claims issued, tables created, packages published.
    pub provides: Vec<Contract>,
    /// Calls made, events received, and claims, variables, tables and packages read.
    pub uses: Vec<Contract>,
}

/// One place where a repository provides or uses a contract.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Contract {
    pub kind: Kind,
    pub name: String,
    /// Relative to the repository.
    pub path: String,
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edge {
    /// The consumer.
    pub from: String,
    /// The provider.
    pub to: String,
    pub kind: Kind,
    /// The provider's name for it, or `*` when only the target service is known.
    pub contract: String,
    pub evidence: Vec<Evidence>,
}

#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Evidence {
    pub side: Side,
    pub repo: String,
    /// Relative to the repository.
    pub path: String,
    pub line: u32,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}:{}", self.repo, self.path, self.line)
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Consumer,
    Provider,
    /// The setting that says where the consumer's call goes.
    Config,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Unmatched {
    pub repo: String,
    pub kind: Kind,
    pub contract: String,
    pub path: String,
    pub line: u32,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shared {
    pub kind: Kind,
    pub name: String,
    /// Providers issue the claim, create the table or publish the package; consumers read it.
    pub evidence: Vec<Evidence>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Unparsed {
    pub repo: String,
    pub path: String,
    pub reason: String,
}
