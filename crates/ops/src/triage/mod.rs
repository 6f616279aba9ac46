//! `triage`, `deliberate` and `ask`.
