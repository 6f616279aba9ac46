//! Clues from stack traces and file names.
//!
//! A frame's path is the one in the container or on the build machine, so it is matched from
//! its end.

use foldhash::HashMap;

use super::Clue;
use crate::Index;
use crate::files::{self, Role};
use crate::terms::{self, Term};

const MAX_FRAMES: usize = 300;
const MAX_LINE_BYTES: usize = 2000;
/// Where one frame fits more files than this, it points at none.
const MAX_TIES: usize = 8;

/// In log-odds: the frame where it failed, those that led there, and a file that is only named.
pub(super) const INNERMOST: f64 = 10.0;
const OUTER: f64 = 5.0;
const NAMED: f64 = 3.0;

const LIBRARY_MARKS: &str = "node_modules/ site-packages/ dist-packages/ /lib/python /pkg/mod/ \
    /usr/local/go/ /gems/ /vendor/ /.cargo/ /rustc/ node:internal <frozen";
const LIBRARY_PACKAGES: &str = "java. javax. jakarta. jdk. sun. kotlin. kotlinx. scala. reactor. \
    org.springframework. org.apache. org.hibernate. io.netty. io.grpc. System. Microsoft.";

#[derive(Debug, PartialEq)]
struct Frame {
    /// With forward slashes.
    path: String,
    line: Option<u32>,
    /// The folders come from a package's name, so all of them must match.
    is_package: bool,
    /// The other words on the line, among them the function's name.
    context: Vec<Term>,
}

pub(super) fn is_library_frame(line: &str) -> bool {
    let call = line.strip_prefix("at ");
    let has_mark = || {
        let line = line.replace('\\', "/");
        LIBRARY_MARKS.split(' ').any(|mark| line.contains(mark))
    };
    let is_frame = call.is_some()
        || ["File \"", "from ", "/", "#"].iter().any(|start| line.starts_with(start));
    is_frame && has_mark()
        || call.is_some_and(|call| LIBRARY_PACKAGES.split(' ').any(|name| call.starts_with(name)))
}

/// Whether `path` names a file of code, with or without a line number.
pub(super) fn is_file(path: &str) -> bool {
    let path = path.split(':').next().unwrap_or(path);
    files::is_code(path) && ![".html", ".php", ".jsp"].iter().any(|page| path.ends_with(page))
}

/// Innermost first.
fn frames(text: &str) -> Vec<Frame> {
    let mut lines: Vec<&str> = text.lines().map(str::trim).collect();
    if text.contains("most recent call last")
        || lines.iter().any(|line| line.starts_with("File \""))
    {
        lines.reverse();
    } else if let Some(cause) = lines.iter().rposition(|line| line.starts_with("Caused by")) {
        lines.rotate_left(cause);
    }
    let mut frames: Vec<Frame> = Vec::new();
    for line in lines {
        let is_library = is_library_frame(line);
        // A team's own packages may start as a framework's do. A Java file must fit the whole
        // package, so such a frame finds only their code.
        let may_be_own = ["at org.", "at io."].iter().any(|start| line.starts_with(start))
            && line.contains(".java:");
        if is_library && !may_be_own {
            continue;
        }
        add_frames(&line[..line.floor_char_boundary(MAX_LINE_BYTES)], &mut frames);
        if frames.len() >= MAX_FRAMES {
            break;
        }
    }
    frames
}

/// Adds those that `frames` does not have yet.
fn add_frames(line: &str, frames: &mut Vec<Frame>) {
    let line = line.replace('\\', "/");
    let in_path = |c: char| c.is_alphanumeric() || "/._-@+$[]".contains(c);
    for token in line.split(|c| !in_path(c)).filter(|token| token.contains('.')) {
        let start = token.as_ptr().addr() - line.as_ptr().addr();
        let (before, after) = (&line[..start], &line[start + token.len()..]);
        let token = token.trim_end_matches('.').trim_start_matches('[');
        let number = line_number(after);
        let is_library = LIBRARY_MARKS.split(' ').any(|mark| token.contains(mark));
        let extension = token.rsplit_once('.').map_or("", |(_, extension)| extension);
        if is_library || !extension.starts_with(|c: char| c.is_ascii_lowercase()) {
            continue;
        }
        // `at com.shop.Cart.add(Cart.java:42)` gives the folders as a package.
        let call = before.strip_suffix('(').and_then(|call| call.rsplit([' ', '/']).next());
        let package =
            call.filter(|_| !token.contains('/')).and_then(|call| call.rsplitn(3, '.').nth(2));
        let path = match package {
            Some(package) => format!("{}/{token}", package.replace('.', "/")),
            None => token.to_owned(),
        };
        if frames.iter().any(|known| known.line == number && known.path == path) {
            continue;
        }
        let context = [terms::terms(before), terms::terms(after)].concat();
        frames.push(Frame { path, line: number, is_package: package.is_some(), context });
    }
}

fn line_number(after: &str) -> Option<u32> {
    let leads = ["\", line ", ":line ", " on line ", " line ", "#L", ":", "("];
    let digits = leads.iter().find_map(|lead| after.strip_prefix(lead))?;
    digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().filter(|line| *line > 0)
}

/// What a file is called whether or not it has been compiled.
fn plain_name(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    let scripts = [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx"];
    scripts.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

pub(super) fn clues(index: &Index, text: &str) -> Vec<Clue> {
    let frames = frames(text);
    let mut namesakes: HashMap<&str, Vec<(usize, usize)>> =
        frames.iter().map(|frame| (plain_name(&frame.path), Vec::new())).collect();
    for (source, shard) in index.shards.iter().enumerate().filter(|_| !frames.is_empty()) {
        for (position, file) in shard.files().iter().enumerate() {
            if let Some(files) = namesakes.get_mut(plain_name(&file.path)) {
                files.extend((file.role != Role::Unread).then_some((source, position)));
            }
        }
    }
    let mut clues = Vec::new();
    let mut innermost = true;
    for frame in &frames {
        let fits = namesakes[plain_name(&frame.path)].iter();
        let fits: Vec<_> =
            fits.filter_map(|&place| Some((place, fit(index, frame, place)?))).collect();
        let best = fits.iter().map(|(_, fit)| *fit).max();
        let ties: Vec<_> = fits.iter().filter(|(_, fit)| Some(*fit) == best).collect();
        if !(1..=MAX_TIES).contains(&ties.len()) {
            continue;
        }
        let strength = match frame.line {
            Some(_) if std::mem::take(&mut innermost) => INNERMOST,
            Some(_) => OUTER,
            None => NAMED,
        };
        for &&((source, file), _) in &ties {
            let path = &index.shards[source].files()[file].path;
            // A line of compiled output is not a line of its source.
            let line =
                frame.line.filter(|_| path.rsplit('.').next() == frame.path.rsplit('.').next());
            let reason = match (frame.line, line) {
                (_, Some(line)) => format!("the stack trace passes through {path}:{line}"),
                (Some(_), None) => format!("the stack trace passes through {path}"),
                (None, None) => format!("the ticket names {path}"),
            };
            let strength = strength / ties.len() as f64;
            clues.push(Clue { source, strength, reason, place: Some((file, line)) });
        }
    }
    clues
}

/// How well a file of the same name fits a frame. Greater is better.
fn fit(
    index: &Index,
    frame: &Frame,
    (source, position): (usize, usize),
) -> Option<impl Ord + Copy> {
    let (name, shard) = (&index.sources[source].name, &index.shards[source]);
    let file = &shard.files()[position];
    let folders = || frame.path.rsplit('/').skip(1).filter(|part| !matches!(*part, "" | "."));
    let own = || file.path.rsplit('/').skip(1);
    let common = folders().zip(own()).take_while(|(a, b)| a == b).count();
    let whole = common == own().count();
    // Kotlin leaves the root package out of its folders.
    let is_foreign = frame.is_package && common < folders().count() && !file.path.ends_with(".kt");
    // Without a line, `Node.js` is not a file, and `/docs/index.html` is not any `index.html`.
    let is_loose = frame.line.is_none()
        && (file.path.rsplit('/').next() != frame.path.rsplit('/').next()
            || !whole && common < folders().count());
    if is_foreign || is_loose {
        return None;
    }
    let named = folders().skip(common).any(|folder| folder.eq_ignore_ascii_case(name));
    let holds = |term: &&Term| shard.postings().of(**term).any(|p| p.document as usize == position);
    let context = frame.context.iter().take(20).filter(holds).count();
    Some((named && whole, common, named, whole, context, file.role == Role::Source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runtime_gives_its_innermost_own_frame_first() {
        let traces = [
            (
                "  File \"/app/a.py\", line 3, in x\n  File \"/app/b.py\", line 9, in y\n  File \"/v/site-packages/c.py\", line 1",
                "/app/b.py",
                9,
            ),
            (
                "at f (/srv/node_modules/x/i.js:1:2)\n    at pay (/usr/src/app/pay.js:10:5)",
                "/usr/src/app/pay.js",
                10,
            ),
            (
                "at com.a.Out.go(Out.java:1)\nCaused by: x\n\tat java.util.List.get(List.java:4)\n\tat com.a.Cart$In.add(Cart.java:42)",
                "com/a/Cart.java",
                42,
            ),
            (
                "main.go_()\n\t/usr/local/go/src/runtime/panic.go:7 +0x1\n\t/go/src/pay/main.go:12 +0x1d",
                "/go/src/pay/main.go",
                12,
            ),
            ("   at Shop.Cart.Add(Int32 id) in C:\\src\\Cart.cs:line 7", "/src/Cart.cs", 7),
            ("/srv/app/models/user.rb:21:in `save'", "/srv/app/models/user.rb", 21),
            ("#0 /var/www/Quote.php(33): total()", "/var/www/Quote.php", 33),
            ("thread 'main' panicked at src/quote.rs:8:5:", "src/quote.rs", 8),
        ];
        for (trace, path, line) in traces {
            let first = frames(trace).into_iter().find(|frame| frame.line.is_some()).unwrap();
            assert_eq!((&*first.path, first.line), (path, Some(line)), "{trace}");
        }
    }
}
