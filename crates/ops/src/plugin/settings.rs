//! Another program's settings file. One that does not parse is never written.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Error, files};

pub struct SettingsFile {
    path: PathBuf,
    /// Always an object.
    pub value: Value,
}

impl SettingsFile {
    /// A file that is absent or blank holds no settings.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = match kapell_base::text::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| unusable(path, error))?,
        };
        let value = match text.trim_end() {
            "" => json!({}),
            text => serde_json::from_str(text).map_err(|error| unusable(path, error))?,
        };
        match value.is_object() {
            true => Ok(Self { path: path.to_owned(), value }),
            false => Err(unusable(path, "it is not a JSON object")),
        }
    }

    /// The list at `section.key`, made if it is absent.
    pub fn list(&mut self, section: &str, key: &str) -> Result<&mut Vec<Value>, Error> {
        let wrong = || unusable(&self.path, format!("`{section}.{key}` is not a list"));
        let section = &mut self.value[section];
        if !section.is_object() && !section.is_null() {
            return Err(wrong());
        }
        if section[key].is_null() {
            section[key] = json!([]);
        }
        section[key].as_array_mut().ok_or_else(wrong)
    }

    pub fn save(&self) -> Result<(), Error> {
        // A link into someone's dotfiles stays a link.
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        files::replace(&real, &kapell_base::text::saved_like(&real, &format!("{:#}\n", self.value)))
    }
}

fn unusable(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::failed(format!("{} was left as it is: {problem}", path.display()))
        .hint("correct it, and run `kapell setup` again")
}
