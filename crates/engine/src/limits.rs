//! How large a workflow may be. docs/limits.md states each of these.

/// Of YAML, in one file.
pub const DEEPEST_YAML: usize = 64;
/// Keys, values and brackets in one YAML file, with every alias expanded.
pub const MOST_YAML_PARTS: usize = 1_000_000;
pub const MOST_YAML_BYTES: usize = 64 << 20;

/// Of workflows that use each other, and of templates that include each other.
pub const DEEPEST_FILES: usize = 16;
/// These four count a file again each time that it is named, since it is inlined there.
pub const MOST_STEPS: usize = 100_000;
pub const MOST_VALUES: usize = 2_000_000;
pub const MOST_TEXT_BYTES: usize = 128 << 20;
pub const MOST_INCLUDES: usize = 50_000;

/// Fields of a record type, inputs of a workflow, or words of a choice.
pub const MOST_FIELDS: usize = 1000;
/// In one expression. Each nests its syntax tree a level deeper, and the stack with it.
pub const MOST_OPERATORS: usize = 250;
/// In one template, for the same reason.
pub const MOST_ELIFS: usize = 250;

/// For one template. An instruction costs 1, and so do 64 bytes of text.
pub const FUEL: u64 = 5_000_000;
/// Of what a template gives.
pub const LARGEST_VALUE: usize = 128 << 20;
pub const DEEPEST_VALUE: usize = 100;
/// Of what a block gives, which holds its steps. The journal reads no JSON deeper than 128.
pub const DEEPEST_BLOCK: usize = 120;

pub const MOST_ITEMS: usize = 100_000;
/// Of every `each` together. One inside another multiplies.
pub const MOST_ITEMS_IN_A_RUN: usize = 200_000;
pub const MOST_KEY_BYTES: usize = 1024;
pub const MOST_ROUNDS: u32 = 10_000;
