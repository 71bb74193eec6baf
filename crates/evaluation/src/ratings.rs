//! Human evaluation (Zhou et al., section 4.7.2): blinded sheets for raters, and what they answered.

mod key;
mod results;
mod sheet;
mod study;

pub use key::Key;
pub use results::{ByCriterion, Results, SystemMeans};
pub use study::{KEY_FILE, Study, StudyOptions};
