fn main() {
    // `include_dir!` does not tell Cargo which files it read. The folder is a link to the one at
    // the top of the repository, which `cargo package` follows.
    println!("cargo::rerun-if-changed=plugin");
}
