//! Finding a workspace's repositories and keeping what people wrote about them.
