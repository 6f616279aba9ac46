//! Which files hold credentials, as far as their names tell. Case is ignored.
//!
//! There are two degrees, since a mistake costs more in one place than in the other. A build breaks
//! if a snapshot leaves out what it needs, so only *likely* secrets are left out. Little is lost if
//! a file is not searched or quoted, so every *possible* secret is refused there.

const FOLDERS: &str = ".aws .gnupg .kube .ssh";
const NAMES: &str = ".dev.vars .dockercfg .git-credentials .htpasswd .netrc .npmrc .pgpass .pypirc \
    .vault-token id_dsa id_ecdsa id_ed25519 id_rsa kubeconfig";
const ENDINGS: &str = ".jks .kdbx .key .keystore .p12 .pfx .ppk .tfstate .tfstate.backup .tfvars";
/// As often a certificate, or encrypted. [`is_private_key`] tells a bare key from those.
const DOUBTFUL_ENDINGS: &str = ".cer .crt .der .gpg .p8 .pem";

const WORDS: &str = "apikey credential credentials passwd password passwords secret secrets token";
const NAMED_FOLDERS: &str = ".secrets credentials secrets";
const SAMPLE_WORDS: &str = "dist example sample template";
const DATA_EXTENSIONS: &str = "cfg conf csv ini json properties toml txt xml yaml yml";
/// Code that handles secrets is named after them, and holds none. Shell scripts and notes often do.
const CODE_EXTENSIONS: &str = "astro c cc cjs clj cpp cs cshtml css cts dart ejs erb erl ex exs fs \
    go gql graphql groovy h haml hbs heex hpp hs htm html java jl js jsp jsx kt less lua m mjs ml \
    mm mts njk php pl proto pug py r razor rb rs sass scala scss sql svelte swift ts tsx twig vb \
    vue xaml zig";

/// Whether nothing in a folder of this name is source.
pub fn is_secret_folder(name: &str) -> bool {
    has_secret_name(&name.to_lowercase())
}

/// By the file's own name, and the names of the folders that it lies in.
pub fn is_likely_secret(path: &str) -> bool {
    let path = path.to_lowercase();
    let file = Parts::of(&path);
    let mut words = file.stem.split(['.', '-', '_', ' ']);
    let is_data = file.extension.is_empty() || lists(DATA_EXTENSIONS, file.extension);
    let is_sample = words.clone().any(|word| lists(SAMPLE_WORDS, word));
    let is_named = words.any(|word| lists(WORDS, word)) || file.lies_in(NAMED_FOLDERS);
    has_secret_name(file.name) || is_named && is_data && !is_sample
}

/// Every likely secret, and also samples, certificates, and all but code that is named after one.
pub fn is_possible_secret(path: &str) -> bool {
    let path = path.to_lowercase();
    let file = Parts::of(&path);
    // `secrets.py` is the one source file that usually does hold them.
    let is_code = file.stem != "secrets" && is_code_extension(file.extension);
    let is_named = || WORDS.split(' ').any(|word| file.name.contains(word));
    is_env_file(file.name)
        || has_secret_name(file.name)
        || ends_in(DOUBTFUL_ENDINGS, file.name)
        || file.lies_in(FOLDERS)
        || (is_named() || file.lies_in(NAMED_FOLDERS)) && !is_code
}

pub fn is_code_extension(extension: &str) -> bool {
    lists(CODE_EXTENSIONS, extension)
}

/// A file of environment variables, or a sample of one.
pub fn is_env_file(path: &str) -> bool {
    let name = Parts::of(path).name.to_ascii_lowercase();
    name.ends_with(".env")
        || name.strip_prefix(".env").is_some_and(|it| it == "rc" || it.starts_with(['.', '-', '_']))
}

/// A key in PEM form, bare or inside a service account's JSON, whatever the file is called.
pub fn is_private_key(text: &str) -> bool {
    let start = text.trim_start_matches(|it: char| it == '\u{feff}' || it.is_whitespace());
    // Source code and manuals quote such headers too, but do not start with one.
    ["{", "-----BEGIN ", "Bag Attributes"].iter().any(|opening| start.starts_with(opening))
        && ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"].iter().any(|end| start.contains(end))
}

fn has_secret_name(name: &str) -> bool {
    lists(NAMES, name)
        || lists(FOLDERS, name)
        || ends_in(ENDINGS, name)
        || is_env_file(name) && !lists(SAMPLE_WORDS, Parts::of(name).extension)
}

fn lists(list: &str, word: &str) -> bool {
    list.contains(word) && list.split(' ').any(|listed| listed == word)
}

fn ends_in(endings: &str, name: &str) -> bool {
    endings.split(' ').any(|ending| name.ends_with(ending))
}

struct Parts<'a> {
    folders: &'a str,
    name: &'a str,
    stem: &'a str,
    extension: &'a str,
}

impl<'a> Parts<'a> {
    fn of(path: &'a str) -> Self {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let visible = name.trim_start_matches('.');
        let (stem, extension) = visible.rsplit_once('.').unwrap_or((visible, ""));
        Self { folders, name, stem, extension }
    }

    fn lies_in(&self, folders: &str) -> bool {
        self.folders.split('/').any(|folder| lists(folders, folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_likely_secret_is_a_possible_one() {
        let named = "credentials.json .credentials.json a/.ENV.local .env_prod .env-ci prod.env \
            .envrc db_password k8s/db-secret.yaml secrets/db";
        let endings = ENDINGS.split(' ').map(|ending| format!("infra/prod{ending}"));
        for path in NAMES.split(' ').chain(named.split(' ')).map(String::from).chain(endings) {
            assert!(is_likely_secret(&path) && is_possible_secret(&path), "{path}");
        }
    }

    #[test]
    fn what_a_build_may_need_is_only_a_possible_secret() {
        let doubtful = ".env.example secrets.sample.yaml tls/ca.PEM secrets.py set-password.sh \
            passwords.md apitoken.txt";
        for path in doubtful.split(' ') {
            assert!(!is_likely_secret(path) && is_possible_secret(path), "{path}");
        }
    }

    #[test]
    fn code_about_secrets_is_none() {
        let code = "src/token.service.ts password_reset.py secrets/rotate.go environment.ts \
            .gitignore .envoy.yaml";
        for path in code.split(' ') {
            assert!(!is_likely_secret(path) && !is_possible_secret(path), "{path}");
        }
    }

    #[test]
    fn a_key_is_told_from_a_certificate_and_from_code_that_quotes_its_header() {
        let header = "-----BEGIN RSA PRIVATE KEY-----";
        let json = format!(r#"{{"private_key": "{header}\n"}}"#);
        for text in [header, &format!("\nBag Attributes\n{header}"), &json] {
            assert!(is_private_key(text), "{text}");
        }
        for text in ["-----BEGIN CERTIFICATE-----", &format!("const HEADER = '{header}'")] {
            assert!(!is_private_key(text), "{text}");
        }
    }
}
