//! Writing the files that runs keep for people and other programs.

use std::path::Path;

use crate::Error;

/// A reader sees the old text or the new, and never a part. The file keeps its mode.
pub fn replace(path: &Path, text: &str) -> Result<(), Error> {
    kapell_base::files::replace_users(path, text.as_bytes())
        .map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))
}
