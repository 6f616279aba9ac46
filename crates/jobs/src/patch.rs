//! Reads the diffs that steps give. Those come from git, with no renames.

pub struct FilePatch<'a> {
    /// From the workspace's root.
    pub path: String,
    /// `C`, `M` or `D`: created, modified or deleted.
    pub mark: char,
    pub text: &'a str,
}

impl FilePatch<'_> {
    pub fn removed_lines(&self) -> impl Iterator<Item = &str> {
        self.lines('-')
    }

    pub fn added_lines(&self) -> impl Iterator<Item = &str> {
        self.lines('+')
    }

    fn lines(&self, mark: char) -> impl Iterator<Item = &str> {
        let hunks = self.text.split('\n').skip_while(|line| !line.starts_with("@@"));
        hunks.filter_map(move |line| line.strip_prefix(mark))
    }
}

pub fn files(diff: &str) -> Vec<FilePatch<'_>> {
    const OPENING: &str = "diff --git ";
    // A line of content always has a mark before it, so it cannot pass for an opening.
    let starts = diff.match_indices(OPENING).map(|(at, _)| at);
    let starts: Vec<usize> = starts.filter(|&at| at == 0 || diff[..at].ends_with('\n')).collect();
    let ends = starts.iter().skip(1).copied().chain([diff.len()]);
    let file = |(&start, end): (&usize, usize)| {
        let text = &diff[start..end];
        let (names, rest) = text[OPENING.len()..].split_once('\n')?;
        // The two names differ only in their first letter, so each is half of the line.
        let path = unquoted(names.get(..names.len() / 2)?).strip_prefix("a/")?.to_owned();
        let mark = match rest.split(' ').take(2).collect::<Vec<_>>()[..] {
            ["new", "file"] => 'C',
            ["deleted", "file"] => 'D',
            _ => 'M',
        };
        Some(FilePatch { path, mark, text })
    };
    starts.iter().zip(ends).filter_map(file).collect()
}

/// Git quotes a name that holds a quote, a backslash or a control character.
fn unquoted(name: &str) -> String {
    serde_json::from_str(name).unwrap_or_else(|_| name.trim_matches('"').to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_file_has_its_name_and_its_kind_of_change() {
        let diff = "diff --git a/a b/é.md b/a b/é.md\nnew file mode 100644\n@@ -0,0 +1 @@\n+diff --git a/x b/x\n\
            diff --git \"a/q\\\"\" \"b/q\\\"\"\ndeleted file mode 100644\n--- x\n@@ -1 +0,0 @@\n-gone\n\
            diff --git a/run b/run\nold mode 100644\nnew mode 100755\n";
        let files = super::files(diff);
        let named: Vec<_> = files.iter().map(|file| (&*file.path, file.mark)).collect();
        assert_eq!(named, [("a b/é.md", 'C'), ("q\"", 'D'), ("run", 'M')]);
        assert_eq!(files[1].removed_lines().collect::<Vec<_>>(), ["gone"]);
    }
}
