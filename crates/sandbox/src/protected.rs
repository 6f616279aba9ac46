//! The one list of what a step gets without asking, and of the secrets cut out of that.
//!
//! It is an allow-list. The home folder, other projects, `/tmp`, `/var` and `/run` (with the
//! sockets of Docker, D-Bus and ssh-agent) are closed because nothing here opens them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Host;
use crate::policy::{DEFAULT_PATH, is_program};

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf",
    "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm",
    "/nix/store", "/gnu/store", "/run/current-system", "/home/linuxbrew/.linuxbrew",
    // macOS
    "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple",
    "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Applications/Xcode.app",
    "/opt/homebrew", "/opt/local", "/var/db/timezone", "/var/db/xcode_select_link", "/var/select",
];

/// Where projects and data are kept inside system folders.
#[rustfmt::skip]
const SYSTEM_SECRETS: &[&str] = &[
    "/usr/src", "/usr/local/src", "/usr/local/var", "/usr/local/www", "/opt/homebrew/var",
    "/etc/environment",
];

/// The variable that names a toolchain's folder, its usual place in the home folder, and the
/// parts of it that are readable (`.` for all). Steps have another `HOME`, so the variable is set.
#[rustfmt::skip]
const TOOLCHAINS: &[(&str, &str, &[&str])] = &[
    ("RUSTUP_HOME", ".rustup", &["."]),
    ("CARGO_HOME", ".cargo", &["bin", "registry", "git", "config.toml"]),
    ("PYENV_ROOT", ".pyenv", &["."]),
    ("PYTHONUSERBASE", ".local", &["lib"]),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", &["."]),
    ("NVM_DIR", ".nvm", &["versions"]),
    ("VOLTA_HOME", ".volta", &["."]),
    ("PNPM_HOME", ".local/share/pnpm", &["global", "nodejs", ".tools"]),
    ("GOROOT", "", &["."]),
    ("GOMODCACHE", "go/pkg/mod", &["."]),
    ("JAVA_HOME", "", &["."]),
    ("SDKMAN_DIR", ".sdkman", &["candidates"]),
    ("RBENV_ROOT", ".rbenv", &["."]),
    ("DOTNET_ROOT", "", &["dotnet", "host", "packs", "sdk", "sdk-manifests", "shared"]),
    ("NUGET_PACKAGES", ".nuget/packages", &["."]),
    ("ASDF_DATA_DIR", ".asdf", &["."]),
    ("MISE_DATA_DIR", ".local/share/mise", &["."]),
];

/// Go, a JDK, Maven and Conda: a file that tells each, and what it needs besides libraries.
const LARGER_INSTALLATIONS: &[(&str, &[&str])] = &[
    ("bin/gofmt", &["go.env", "VERSION", "src", "pkg"]),
    ("bin/javac", &["conf", "release"]),
    ("bin/m2.conf", &["boot", "conf/logging"]),
    ("conda-meta", &["share", "ssl"]),
];

/// Variables that pass as they are, with those of the toolchains and every `LC_*`.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "PATH", "LANG", "LANGUAGE", "TZ", "TERM", "USER", "LOGNAME", "SHELL", "CI", "NO_COLOR",
    "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "DEVELOPER_DIR", "SDKROOT",
];

/// Variables that name trusted certificates. They pass, and what they name is readable.
#[rustfmt::skip]
const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO", "PIP_CERT",
];

pub(crate) const PROXY_VARIABLES: [&str; 4] =
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
pub(crate) const NO_PROXY_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];

pub(crate) struct Defaults {
    pub read: Vec<PathBuf>,
    /// Readable because `PATH` leads there. A policy's `hide` wins over these.
    pub programs: Vec<PathBuf>,
    pub secrets: Vec<PathBuf>,
}

impl Defaults {
    pub fn of(host: &Host) -> Self {
        let mut read: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
        let system: Vec<PathBuf> = read.iter().flat_map(|path| path.canonicalize()).collect();
        let mut secrets: Vec<PathBuf> = SYSTEM_SECRETS.iter().map(PathBuf::from).collect();
        secrets.push(host.user_home.clone());
        private_entries(Path::new("/etc"), 2, &mut secrets);

        for (_, root, parts) in toolchains(host) {
            let parts = parts.iter().map(|part| root.join(part));
            read.extend(parts.filter(|part| !holds_a_token(part)));
        }
        read.extend(CERTIFICATES.iter().filter_map(|name| host.var(name)).map(PathBuf::from));

        let home = host.user_home.canonicalize().unwrap_or_else(|_| host.user_home.clone());
        let mut programs = Vec::new();
        for folder in host.path() {
            let Ok(real) = folder.canonicalize() else { continue };
            if home.starts_with(&real) {
                continue;
            }
            programs.push(folder.to_owned());
            if system.iter().any(|system| real.starts_with(system)) {
                continue;
            }
            // `~/lib` is not part of `~/bin`.
            programs.extend(beside(&real).into_iter().filter(|it| it.parent() != Some(&home)));
            for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
                let path = entry.path();
                if is_secret_among_programs(&path) {
                    secrets.push(path);
                } else if path.is_symlink() && is_program(&path) {
                    let parts = installation(&path).into_iter();
                    programs.extend(parts.filter(|it| it.parent() != Some(&home)));
                }
            }
        }
        // `PATH=$HOME` or `JAVA_HOME=/` must not open the home folder.
        for list in [&mut read, &mut programs] {
            list.retain(|path| path.canonicalize().is_ok_and(|real| !home.starts_with(real)));
        }
        secrets.retain(|path| !read.contains(path) && !programs.contains(path));
        Self { read, programs, secrets }
    }
}

/// What must be readable for `program` to run: itself, what it links to, and its libraries.
pub fn installation(program: &Path) -> Vec<PathBuf> {
    let mut paths = vec![program.to_owned()];
    if let Ok(real) = program.canonicalize() {
        paths.extend(real.parent().map(beside).unwrap_or_default());
    }
    paths
}

/// The rest of the installation that a folder of programs belongs to. The folder above is not
/// opened whole, since it may be a project or the home folder.
fn beside(folder: &Path) -> Vec<PathBuf> {
    if let Some(packages) = folder.ancestors().filter(|up| up.ends_with("node_modules")).last() {
        return vec![packages.to_owned()];
    }
    let Some(prefix) = folder.parent().filter(|_| folder.ends_with("bin")) else {
        return Vec::new();
    };
    let mut parts = vec!["bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"];
    for (_, more) in LARGER_INSTALLATIONS.iter().filter(|(sign, _)| prefix.join(sign).exists()) {
        parts.extend(*more);
    }
    let python = prefix.join("bin/python").canonicalize().ok();
    let base = python.as_deref().and_then(Path::parent).filter(|base| *base != folder);
    let mut paths: Vec<PathBuf> = parts.iter().map(|part| prefix.join(part)).collect();
    // A virtual environment runs on the Python that made it.
    paths.extend(base.into_iter().flat_map(|base| [base.to_owned(), base.with_file_name("lib")]));
    paths
}

/// A folder on `PATH` may be someone's project, with its `.env`, `.git` and more folders like them.
fn is_secret_among_programs(path: &Path) -> bool {
    let dotted = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let settings = dotted && (path.ends_with(".env") || !is_program(path));
    !path.is_symlink() && (settings || path.is_dir())
}

/// A toolchain's settings are needed (they name mirrors and linkers), but not at a token's price.
fn holds_a_token(path: &Path) -> bool {
    path.is_file()
        && fs::read_to_string(path).map_or(true, |text| {
            let text = text.to_lowercase();
            ["token", "password", "secret", "@"].iter().any(|sign| text.contains(sign))
        })
}

/// Entries that the user can read but others cannot, such as `/etc/shadow` for root.
fn private_entries(folder: &Path, depth: u8, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        let Ok(about) = entry.metadata() else { continue };
        if about.permissions().mode() & 0o004 == 0 {
            if rustix::fs::access(entry.path(), rustix::fs::Access::READ_OK).is_ok() {
                found.push(entry.path());
            }
        } else if about.is_dir() && depth > 1 {
            private_entries(&entry.path(), depth - 1, found);
        }
    }
}

fn toolchains(host: &Host) -> impl Iterator<Item = (&str, PathBuf, &[&str])> {
    TOOLCHAINS.iter().filter_map(|&(name, usual, parts)| {
        let usual = (!usual.is_empty()).then(|| host.user_home.join(usual));
        let root = host.var(name).map(PathBuf::from).or(usual)?;
        (root.is_absolute() && root.is_dir()).then_some((name, root, parts))
    })
}

/// The allowed part of the user's environment. The keeper adds `TMPDIR`, and a private `HOME`
/// when it confines.
pub(crate) fn environment(host: &Host, confined: bool) -> BTreeMap<String, String> {
    let allowed = |name: &str| {
        let lists = [VARIABLES, CERTIFICATES];
        let when_unconfined = [&PROXY_VARIABLES[..], &NO_PROXY_VARIABLES];
        name.starts_with("LC_")
            || lists.iter().any(|list| list.contains(&name))
            || !confined && when_unconfined.iter().any(|list| list.contains(&name))
    };
    let mut vars = host.vars.clone();
    vars.retain(|name, _| allowed(name));
    vars.entry("PATH".into()).or_insert_with(|| DEFAULT_PATH.into());
    vars.insert("HOME".into(), host.user_home.display().to_string());
    vars.extend(toolchains(host).map(|(name, root, _)| (name.into(), root.display().to_string())));
    vars
}
