//! The workflow language, and the commands on runs, through the binary.

mod approvals;
mod changes;
mod check;
mod commands;
mod crash;
mod every_kind;
mod journal;
mod language;
mod processes;
mod resume;
mod stubs;
mod support;
mod values;
