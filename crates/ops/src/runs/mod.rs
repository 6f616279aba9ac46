//! Starting runs, taking them up again, answering them and looking at them.

mod answer;
mod detach;
mod errand;
mod find;
mod follow;
mod gc;
mod list;
mod logs;
mod resume;
mod show;
mod start;

pub(crate) use answer::refuse_steps;
pub use answer::{Delivery, Reply, answer, cancel, question};
pub use detach::{detach, take_over};
pub(crate) use errand::Moment;
pub use errand::{Driven, Errand, drive};
pub use find::Wanted;
pub(crate) use find::{find, project_of};
pub use follow::{Cursor, Follower, LogPage, News};
pub use gc::{Collection, Sweep, gc};
pub use kapell_agents::{Event as AgentEvent, Usage};
pub use kapell_engine::core::{Outcome, Phase, Status, is_within};
pub use kapell_engine::parse_duration;
pub use kapell_runtime::folder::Summary;
pub use kapell_runtime::inspect::{Conclusion, Progress, StepView};
pub use kapell_runtime::journal::{Driving, Entry, Logged, Recorded, RunStatus};
pub use kapell_runtime::options::{Budget, MOST_JOBS, Options};
pub use kapell_runtime::question::{Question, Topic, Verdict};
pub use kapell_runtime::stubs::without_keys;
pub use kapell_runtime::{Resume, Run};
pub use list::{Listed, Listing, list};
pub use logs::{LogLine, logs};
pub use resume::{Resumed, preview, resume};
pub use show::{ReviewText, Shown, conclusion, review_texts, show, step_value};
pub use start::{Prepared, Start, has_backend, prepare};
