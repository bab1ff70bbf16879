//! Searches the wiki's pages for plain text.

use super::Folder;
use crate::text::one_line;

const LINES_PER_PAGE: usize = 3;

/// Each page that has `query` in any case, with its first such lines. Those that have it most come first.
pub fn search(wiki: &Folder, query: &str, section: Option<&str>, limit: usize) -> Vec<String> {
    let (query, mut found) = (query.trim().to_lowercase(), Vec::new());
    for name in wiki
        .pages(8)
        .iter()
        .filter(|name| section.is_none_or(|section| name.split('/').next() == Some(section)))
    {
        let text = wiki.read(name).unwrap_or_default();
        let lines = Vec::from_iter(text.lines().filter(|line| line.to_lowercase().contains(&query)));
        if !lines.is_empty() || name.to_lowercase().contains(&query) {
            let shown: String = lines
                .iter()
                .take(LINES_PER_PAGE)
                .map(|line| format!("\n  {}", one_line(line, 200)))
                .collect();
            found.push((std::cmp::Reverse(lines.len()), format!("{name}{shown}")));
        }
    }
    found.sort();
    found.into_iter().take(limit).map(|(_, page)| page).collect()
}
