//! Coding-agent back ends behind one event vocabulary.
