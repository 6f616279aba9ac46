//! Random steps against a model that only remembers the files at each commit.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use kapell_runtime::trees::Heads;

use crate::place::{Place, contents, globs};

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}

/// Few names, so that files, folders and links often take each other's place.
fn edit(dice: &mut Dice, root: &Path) {
    for _ in 0..=dice.below(4) {
        let parts: PathBuf =
            (0..=dice.below(3)).map(|_| ["a", "b", "a.b"][dice.below(3)]).collect();
        let mut path = root.to_owned();
        for part in &parts {
            if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let _ = fs::remove_file(&path);
                fs::create_dir(&path).unwrap();
            }
            path.push(part);
        }
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        match dice.below(5) {
            0 => {}
            1 => std::os::unix::fs::symlink(["a", "b/", "."][dice.below(3)], path).unwrap(),
            kind => {
                fs::write(&path, dice.below(3).to_string()).unwrap();
                let mode = if kind == 2 { 0o755 } else { 0o644 };
                fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            }
        }
    }
}

#[test]
fn trees_always_hold_the_files_of_their_heads() {
    for seed in 0..6 {
        let mut dice = Dice(seed);
        let place = Place::plain(&[]);
        edit(&mut dice, &place.dir);
        place.run("earlier").pin_all().unwrap();
        edit(&mut dice, &place.dir);
        let mut known = vec![(Heads::default(), contents(&place.dir))];
        let mut trees = place.run("r");
        for turn in 0..25 {
            let from = if dice.below(3) == 0 { dice.below(known.len()) } else { known.len() - 1 };
            let (heads, files) = known[from].clone();
            let lease = trees.lease_alone("main", None, &heads).unwrap();
            assert_eq!(contents(&lease.dir), files, "seed {seed}, turn {turn}");
            edit(&mut dice, &lease.dir);
            let after = contents(&lease.dir);
            match dice.below(5) {
                0 => {
                    let all = files.keys().chain(after.keys());
                    let changed = all.filter(|path| files.get(*path) != after.get(*path));
                    let changed: std::collections::BTreeSet<_> = changed.cloned().collect();
                    let undone = lease.discard("step").unwrap().into_iter().collect();
                    assert_eq!(changed, undone, "seed {seed}, turn {turn}");
                }
                1 => {
                    drop(lease);
                    trees = place.run("r");
                }
                _ => known.push((lease.keep(&globs(&["."]), "step").unwrap(), after)),
            }
        }
        for (heads, files) in known.iter().rev().take(4) {
            assert_eq!(&contents(&trees.view(None, heads).unwrap().dir), files, "seed {seed}");
        }
        let (heads, files) = known.last().unwrap();
        trees.apply(heads).unwrap();
        assert_eq!(&contents(&place.dir), files, "seed {seed}");
    }
}
