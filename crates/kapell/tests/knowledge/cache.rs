use std::fs;

use crate::{lead, route, shop};

#[test]
fn every_kind_of_change_is_seen_and_gives_what_a_new_index_would() {
    let scratch = shop();
    scratch.write("orders/shop/a.py", "walrus = 1\n");
    assert_eq!(lead(&scratch, "walrus"), "orders/shop/a.py:1");

    // The same size and the same modification time.
    let path = scratch.dir.join("orders/shop/a.py");
    let modified = path.metadata().unwrap().modified().unwrap();
    scratch.write(&path, "badger = 1\n");
    fs::File::open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(
        (lead(&scratch, "walrus"), lead(&scratch, "badger")),
        ("".into(), "orders/shop/a.py:1".into())
    );

    scratch.write("orders/deep/er/b.py", "\nwalrus = 2\n");
    assert_eq!(lead(&scratch, "walrus"), "orders/deep/er/b.py:2");
    scratch.write("orders/.gitignore", "deep\n");
    assert_eq!(lead(&scratch, "walrus"), "");
    scratch.write("orders/.gitignore", "none\n");
    fs::remove_file(path).unwrap();
    assert_eq!(lead(&scratch, "badger"), "");

    let updated = route(&scratch, "walrus order item");
    fs::remove_dir_all(scratch.home.join("index")).unwrap();
    assert_eq!(route(&scratch, "walrus order item"), updated);
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let scratch = shop();
    let ticket = "GET /invoices/1 rounds VAT";
    let expected = route(&scratch, ticket);
    let damages: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |bytes| bytes.truncate(60),
        |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        },
    ];
    for damage in damages {
        for file in fs::read_dir(scratch.home.join("index")).unwrap().flatten() {
            let mut bytes = fs::read(file.path()).unwrap();
            damage(&mut bytes);
            fs::write(file.path(), bytes).unwrap();
        }
        assert_eq!(route(&scratch, ticket), expected);
    }
}

#[test]
fn processes_may_build_the_cache_together() {
    let scratch = shop();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(lead(&scratch, "VAT"), "billing/src/server.js:5"));
        }
    });
}

#[test]
fn a_warm_route_needs_no_git() {
    let mut scratch = shop();
    let expected = route(&scratch, "start VAT");
    scratch.set_var("PATH", "");
    assert_eq!(route(&scratch, "start VAT"), expected);
}
