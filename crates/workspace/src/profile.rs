//! What is known about a repository: the fields that a context file and a registry entry share.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A record whose members are all optional, and left out when empty.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident {
        lists: [$($list:ident),*], texts: [$($text:ident),*], others: [$($other:ident: $type:ty),*]
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $(
                #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
                pub $list: Vec<String>,
            )*
            $(
                #[serde(deserialize_with = "filled", skip_serializing_if = "Option::is_none")]
                pub $text: Option<String>,
            )*
            $(
                #[serde(deserialize_with = "filled", skip_serializing_if = "Option::is_none")]
                pub $other: Option<$type>,
            )*
        }
    };
}

record! {
    /// A contract string is a key and then free text, as in `401 expired token`.
    Profile {
        lists: [
            languages, frameworks, owns, endpoints, emits, consumes, depends_on, provides_to,
            deprecates
        ],
        texts: [api_version],
        others: [
            owner: Owner,
            auth_contracts: AuthContracts,
            error_contracts: ErrorContracts,
            config_contracts: ConfigContracts,
            data_contracts: DataContracts,
            service_level: ServiceLevel,
            test_contracts: TestContracts
        ]
    }
}
record! { Owner { lists: [], texts: [team, contact, oncall], others: [] } }
record! { AuthContracts { lists: [requires, issues, scopes], texts: [], others: [] } }
record! {
    ErrorContracts {
        lists: [codes, retry_on], texts: [retry_strategy], others: [idempotent: Idempotent]
    }
}
record! { ConfigContracts { lists: [env_vars, feature_flags], texts: [], others: [] } }
record! { DataContracts { lists: [shared_tables, shared_cache_keys], texts: [], others: [] } }
record! {
    ServiceLevel {
        lists: [], texts: [latency_target, throughput, availability, degraded_mode], others: []
    }
}
record! {
    TestContracts { lists: [contract_tests, e2e_scenarios], texts: [integration_suite], others: [] }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Idempotent {
    Flag(bool),
    Text(String),
}

impl Default for Idempotent {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

/// A profile by its field names, as the files spell them.
pub(crate) type Fields = Map<String, Value>;

impl Profile {
    /// The lists that every registry entry has, and that the index can fill.
    pub(crate) const LISTS: [&str; 8] = [
        "languages",
        "frameworks",
        "owns",
        "endpoints",
        "emits",
        "consumes",
        "dependsOn",
        "providesTo",
    ];

    /// In the order of [`Self::LISTS`].
    pub(crate) fn lists(&mut self) -> [&mut Vec<String>; 8] {
        [
            &mut self.languages,
            &mut self.frameworks,
            &mut self.owns,
            &mut self.endpoints,
            &mut self.emits,
            &mut self.consumes,
            &mut self.depends_on,
            &mut self.provides_to,
        ]
    }

    /// Only those that are not empty.
    pub(crate) fn fields(&self) -> Fields {
        match serde_json::to_value(self) {
            Ok(Value::Object(fields)) => fields,
            _ => unreachable!("a profile is a record"),
        }
    }

    /// This, and whatever only `other` has.
    pub(crate) fn with_rest_of(&self, other: &Self) -> Self {
        fn fill(own: &mut Value, other: Value) {
            match (own, other) {
                (Value::Array(own), Value::Array(other)) => own.extend(other),
                (Value::Object(own), Value::Object(other)) => {
                    for (key, value) in other {
                        fill(own.entry(key).or_insert(Value::Null), value);
                    }
                }
                (own @ Value::Null, other) => *own = other,
                _ => {}
            }
        }
        let mut all = Value::Object(self.fields());
        fill(&mut all, Value::Object(other.fields()));
        serde_json::from_value(all).expect("both are profiles")
    }
}

/// The first field of `given` that holds something and is missing from `understood`.
pub(crate) fn unknown_field(given: &Value, understood: &Value) -> Option<String> {
    fn is_blank(value: &Value) -> bool {
        match value {
            Value::Null => true,
            Value::String(text) => text.trim().is_empty(),
            Value::Array(items) => items.iter().all(is_blank),
            Value::Object(fields) => fields.values().all(is_blank),
            Value::Bool(_) | Value::Number(_) => false,
        }
    }
    let mut fields = given.as_object()?.iter().filter(|(_, value)| !is_blank(value));
    fields.find_map(|(key, value)| match understood.get(key) {
        Some(known) => unknown_field(value, known).map(|inner| format!("{key}.{inner}")),
        None => Some(match unknown_field(value, &Value::Null) {
            Some(inner) => format!("{key}.{inner}"),
            None => key.clone(),
        }),
    })
}

/// `null`, `""` and a record of those are placeholders.
fn filled<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default + PartialEq>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::<T>::deserialize(deserializer)?.filter(|value| *value != T::default()))
}

/// A list, nothing, or `a, b` without the brackets.
fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct Items;
    impl<'de> Visitor<'de> for Items {
        type Value = Vec<String>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a list such as [a, b]")
        }

        fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }

        fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
            Ok(vec![number.to_string()])
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
            Ok(text.split(',').map(String::from).collect())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let mut all = Vec::new();
            while let Some(item) = items.next_element::<Option<String>>()? {
                all.extend(item);
            }
            Ok(all)
        }
    }

    let mut seen = std::collections::HashSet::new();
    let items = deserializer.deserialize_any(Items)?;
    let items = items.iter().map(|item| item.trim());
    Ok(items.filter(|item| !item.is_empty() && seen.insert(*item)).map(String::from).collect())
}
