//! The project that a working directory belongs to.

use std::path::Path;

/// The name of the enclosing git repository, or else of the directory. A home or root directory is no project.
pub fn of_dir(dir: &Path) -> Option<String> {
    let home = std::env::home_dir();
    let is_project = |dir: &&Path| Some(*dir) != home.as_deref();
    let root = dir.ancestors().take_while(is_project).find(|dir| dir.join(".git").exists());
    Some(root.or(Some(dir).filter(is_project))?.file_name()?.to_string_lossy().into_owned())
}

/// `MNEMO_PROJECT`, or the project of this process's directory.
pub fn here() -> Option<String> {
    let named = std::env::var("MNEMO_PROJECT").ok();
    named.or_else(|| of_dir(&std::env::current_dir().ok()?)).filter(|name| !name.is_empty())
}
