//! `route`, and the commands that keep what is known about a workspace.
