//! What a path says about a file.

use kapell_base::secrets::is_possible_secret;
use serde::{Deserialize, Serialize};

/// What a file is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// Code, templates and styles.
    Source,
    /// Settings, manifests, schemas, build files and shell scripts.
    Config,
    Test,
    /// Documents, data, translations, and records of the past such as migrations.
    Record,
    /// Watched for changes, and never searched or quoted.
    Unread,
}

const SKIPPED_FOLDERS: &str = "node_modules bower_components jspm_packages third_party \
    third-party 3rdparty site-packages __pycache__ dist generated __generated__ genproto \
    __snapshots__";
/// Build output is called this, and so are packages, which lie deeper.
const SKIPPED_AT_TOP: &str = "build target obj coverage pods";
const PACKAGE_ROOTS: &str = "src app internal pkg";
const ASSET_FOLDERS: &str = "wwwroot static assets public js javascripts css stylesheets";
/// Other hidden folders belong to editors and tools.
const KEPT_HIDDEN_FOLDERS: &str = ".github .gitlab .circleci .buildkite .config .docker .k8s .helm";
const SKIPPED_ENDINGS: &str = ".min.js .min.css .min.mjs .bundle.js .chunk.js -lock.json \
    -lock.yaml .lock.json .pb.go .pb.gw.go .pb.cc .pb.h _pb2.py _pb2.pyi _pb2_grpc.py _pb.js \
    _pb.ts _pb.rb .g.cs .designer.cs .g.dart npm-shrinkwrap.json";
const SKIPPED_EXTENSIONS: &str = "lock lockb sum map snap log svg png jpg jpeg gif ico webp avif \
    bmp tif tiff psd ai eps pdf doc docx xls xlsx ppt pptx odt ods zip gz tgz bz2 xz zst tar 7z \
    jar war class so dylib dll exe bin o a wasm pyc ttf otf woff woff2 eot mp3 mp4 wav ogg mov \
    webm db sqlite sqlite3 parquet swp swo orig bak ds_store";
const SOURCE_EXTENSIONS: &str = "js mjs cjs jsx ts mts cts tsx vue svelte astro py go java kt \
    scala groovy cs fs vb razor cshtml xaml rs rb erb haml php twig c h cc cpp hpp m mm swift dart \
    ex exs heex erl clj hs ml lua pl r jl zig html htm jinja jinja2 j2 njk hbs ejs pug jsp tmpl \
    css scss sass less sql sh bash ps1";
const RECORD_EXTENSIONS: &str =
    "md mdx rst adoc txt csv tsv lst dat po pot xlf resx jsonl ndjson ipynb";
const RECORD_FOLDERS: &str = "docs doc migrations migrate locales locale i18n translations";
const RECORD_NAMES: &str = "license licence notice changelog changes authors copying";
const TEST_FOLDERS: &str = "test tests spec specs __tests__ __mocks__ mocks e2e cypress fixtures \
    __fixtures__ testdata";
const TEST_ENDINGS: [&str; 9] =
    ["_test", ".test", "-test", ".spec", "_spec", "_tests", ".stories", ".cy", "conftest"];

fn listed(list: &str, word: &str) -> bool {
    !word.is_empty()
        && list.match_indices(word).any(|(start, _)| {
            let bounded = |byte: Option<&u8>| byte.is_none_or(|byte| *byte == b' ');
            bounded(list.as_bytes()[..start].last())
                && bounded(list.as_bytes().get(start + word.len()))
        })
}

/// The folders, the file's name, and its extension.
fn parts(path: &str) -> (&str, &str, &str) {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    (folders, name, name.rsplit_once('.').map_or("", |(_, extension)| extension))
}

pub(crate) fn is_code(path: &str) -> bool {
    listed(SOURCE_EXTENSIONS, parts(path).2)
}

/// Whether a path, from the top of its repository, is indexed as far as its name can tell.
pub fn indexable(path: &str) -> bool {
    let lower = path.to_lowercase();
    let (_, name, extension) = parts(&lower);
    !(listed(SKIPPED_EXTENSIONS, extension)
        || name.ends_with('~')
        || SKIPPED_ENDINGS.split(' ').any(|ending| name.ends_with(ending))
        || path.match_indices('/').any(|(end, _)| is_skipped_folder(&path[..end]))
        || is_possible_secret(path))
}

pub(super) fn is_skipped_folder(path: &str) -> bool {
    let path = path.to_lowercase();
    let (parent, name, _) = parts(&path);
    listed(SKIPPED_FOLDERS, name)
        || parent.is_empty() && listed(SKIPPED_AT_TOP, name)
        || name.starts_with('.') && !listed(KEPT_HIDDEN_FOLDERS, name)
        // Browser libraries that were copied in.
        || listed("lib libs vendor vendors", name) && listed(ASSET_FOLDERS, parts(parent).1)
        // Among a program's own packages, a vendor is someone who sells.
        || name == "vendor" && !parent.split('/').any(|folder| listed(PACKAGE_ROOTS, folder))
}

impl Role {
    pub fn of(path: &str) -> Self {
        let lower = path.to_lowercase();
        let (folders, name, extension) = parts(&lower);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let in_folder = |list| folders.split('/').any(|folder| listed(list, folder));
        let is_test = in_folder(TEST_FOLDERS)
            || folders.split('/').any(|folder| folder.ends_with("tests"))
            || stem.starts_with("test_")
            || TEST_ENDINGS.iter().any(|ending| stem.ends_with(ending))
            || ["Test.", "Tests.", "Spec."].iter().any(|ending| parts(path).1.contains(ending));
        let is_manifest = stem.starts_with("requirements") || stem == "cmakelists";
        if is_possible_secret(path) {
            Self::Unread
        } else if is_test {
            Self::Test
        } else if in_folder(RECORD_FOLDERS)
            || listed(RECORD_EXTENSIONS, extension) && !is_manifest
            || listed(RECORD_NAMES, name)
        {
            Self::Record
        } else if listed(SOURCE_EXTENSIONS, extension) && !listed("sh bash ps1", extension) {
            Self::Source
        } else {
            Self::Config
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copied_code_is_told_from_a_package_of_the_same_name() {
        for path in ["vendor/a/b.go", "web/vendor/a.php", "app/assets/vendor/a.js", "build/a.js"] {
            assert!(!indexable(path), "{path}");
        }
        for path in ["src/vendor/vendor.service.ts", "vendors/views.py", "src/build/plan.rs"] {
            assert!(indexable(path), "{path}");
        }
    }

    #[test]
    fn roles() {
        for (path, role) in [
            ("src/latest.go", Role::Source),
            ("src/cart_test.go", Role::Test),
            ("src/main/CartTests.cs", Role::Test),
            ("CHANGELOG.md", Role::Record),
            ("db/migrations/001.py", Role::Record),
            ("requirements.txt", Role::Config),
            ("Dockerfile", Role::Config),
        ] {
            assert_eq!(Role::of(path), role, "{path}");
        }
    }
}
