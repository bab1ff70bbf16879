//! Memories: saving, reading, hiding and erasing them.

mod browse;
mod category;
mod classify;
mod draft;
pub mod duplicates;
mod edit;
mod learn;
pub mod record;
pub mod refine;
mod save;

pub use browse::{ListRequest, MemoryPage, MemoryView, Selected, Selection, get, latest, list, select};
pub use category::{Category, Source, StaleWarning};
pub use draft::{Draft, MAX_TEXT_BYTES};
pub use edit::{Amendment, ForgetRequest, Forgotten, amend, erase, forget, forget_one};
pub use learn::Classifier;
pub use record::{Memory, State};
pub use save::{Saved, find_repeat, save, supersede};
