//! The user's settings files, and the folders that a conversation has.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use kapell_sandbox::Host;
use serde_json::Value;

use crate::{Cause, Failure};

/// A text file that is there and not blank.
pub fn read(path: &Path) -> Option<String> {
    Some(kapell_base::text::read_lossy(path).ok()?.trim().to_owned())
        .filter(|text| !text.is_empty())
}

/// Comments and trailing commas are allowed. A missing or empty file gives null.
pub fn read_json(path: &Path) -> Result<Value, Failure> {
    read(path).map_or(Ok(Value::Null), |text| parse_json(&text, &path.display().to_string()))
}

pub fn parse_json(text: &str, name: &str) -> Result<Value, Failure> {
    let value = jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default());
    match value.map_err(|error| error.to_string()) {
        Ok(value) if value.is_object() || value.is_null() => Ok(value),
        Ok(_) => Err(invalid(name, "JSON", "it must hold an object")),
        Err(error) => Err(invalid(name, "JSON", &error)),
    }
}

pub fn read_toml(path: &Path) -> Result<Value, Failure> {
    let text = read(path).unwrap_or_default();
    // The error's own display would quote the line, which may hold a key.
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let fault = format!("{} on line {}", error.message(), before.split('\n').count());
        invalid(&path.display().to_string(), "TOML", &fault)
    })
}

fn invalid(name: &str, format: &str, fault: &str) -> Failure {
    Failure::new(Cause::Setup, format!("{name} is not valid {format} ({fault}): correct it"))
}

/// The folder that a variable names, or else its usual place in the home folder.
pub fn chosen_folder(host: &Host, variable: &str, usual: &str) -> PathBuf {
    host.var(variable).map_or_else(|| host.user_home.join(usual), PathBuf::from)
}

pub fn make_folder(path: PathBuf) -> Result<PathBuf, Failure> {
    DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(cannot_write(&path))?;
    Ok(path)
}

/// Only for folders that no agent can write, where no link can have been laid.
pub fn write(path: &Path, content: &str) -> Result<(), Failure> {
    path.parent().map(|folder| make_folder(folder.to_owned())).transpose()?;
    fs::write(path, content).map_err(cannot_write(path))
}

pub fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::new(Cause::Setup, format!("cannot write {}: {error}", path.display()))
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}

/// Short, and good for a file's name.
pub fn fingerprint(text: impl AsRef<[u8]>) -> String {
    sha256(text)[..16].to_owned()
}
