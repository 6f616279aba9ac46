//! What the cache spares.

use std::fs;

use kapell_index::contracts::Rules;
use kapell_index::{GitSource, Index, Source};

#[test]
fn only_files_whose_text_changed_are_parsed_again() {
    let top = tempfile::tempdir().unwrap();
    let [repo, copy, cache] = ["repo", "copy", "state/index"].map(|name| top.path().join(name));
    for dir in [&repo, &copy] {
        fs::create_dir(dir).unwrap();
        for name in ["a.py", "b.py", "c.py"] {
            fs::write(dir.join(name), name).unwrap();
        }
    }
    let parsed = |dir: &std::path::Path| {
        let git = Some(GitSource { root: repo.clone(), prefix: "".into(), rev: None });
        let source =
            Source { name: "repo".into(), dir: dir.into(), git, shared: false, top_only: false };
        Index::open(vec![source], &cache, Rules::load(&[]).unwrap()).unwrap().parsed()
    };
    assert_eq!([parsed(&repo), parsed(&repo)], [3, 0]);
    fs::write(repo.join("a.py"), "changed").unwrap();
    fs::write(repo.join("b.py"), "b.py").unwrap();
    assert_eq!([parsed(&repo), parsed(&repo)], [1, 0]);
    assert_eq!(parsed(&copy), 1, "a snapshot starts from its checkout's cache");
}
