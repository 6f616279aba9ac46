//! Languages, by the endings of their files.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    TypeScript,
    JavaScript,
    Python,
    Go,
    Java,
    Kotlin,
    CSharp,
    Rust,
    Ruby,
    Php,
    // These have no grammar here: only `text` rules read them.
    Cpp,
    C,
    Swift,
    Scala,
    Elixir,
    Dart,
    Sql,
    Prisma,
}

impl Language {
    pub const COUNT: usize = Self::Prisma as usize + 1;

    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "ts" | "tsx" | "mts" | "cts" => Self::TypeScript,
            "js" | "jsx" | "mjs" | "cjs" | "vue" | "svelte" => Self::JavaScript,
            "py" => Self::Python,
            "go" => Self::Go,
            "java" => Self::Java,
            "kt" => Self::Kotlin,
            "cs" => Self::CSharp,
            "rs" => Self::Rust,
            "rb" => Self::Ruby,
            "php" => Self::Php,
            "cpp" | "cc" | "cxx" | "hpp" | "h" => Self::Cpp,
            "c" => Self::C,
            "swift" => Self::Swift,
            "scala" => Self::Scala,
            "ex" | "exs" => Self::Elixir,
            "dart" => Self::Dart,
            "sql" => Self::Sql,
            "prisma" => Self::Prisma,
            _ => return None,
        })
    }

    /// `None` for what is not a programming language.
    pub fn title(self) -> Option<&'static str> {
        Some(match self {
            Self::TypeScript => "TypeScript",
            Self::JavaScript => "JavaScript",
            Self::Python => "Python",
            Self::Go => "Go",
            Self::Java => "Java",
            Self::Kotlin => "Kotlin",
            Self::CSharp => "C#",
            Self::Rust => "Rust",
            Self::Ruby => "Ruby",
            Self::Php => "PHP",
            Self::Cpp => "C++",
            Self::C => "C",
            Self::Swift => "Swift",
            Self::Scala => "Scala",
            Self::Elixir => "Elixir",
            Self::Dart => "Dart",
            Self::Sql | Self::Prisma => return None,
        })
    }

    pub fn is_script(self) -> bool {
        matches!(self, Self::TypeScript | Self::JavaScript)
    }

    /// Whether a bare name in a method can be a member of its class.
    pub fn has_implicit_this(self) -> bool {
        matches!(self, Self::Java | Self::Kotlin | Self::CSharp | Self::Ruby)
    }

    /// Whether assigning to a name makes a local variable.
    pub fn assignment_declares(self) -> bool {
        matches!(self, Self::Python | Self::Ruby | Self::Php)
    }

    /// Whether a function gives its last expression.
    pub fn returns_last(self) -> bool {
        matches!(self, Self::Rust | Self::Ruby)
    }
}
