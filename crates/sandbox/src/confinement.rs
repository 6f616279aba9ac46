//! Which sandbox is in force.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Host, bubblewrap, seatbelt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confinement {
    Bubblewrap,
    Landlock,
    Seatbelt,
    /// Only the keeper: trees are killed, and nothing is forbidden.
    None,
}

impl Confinement {
    /// The best sandbox that works here, or else `forced` if that works. Never `None` unasked.
    pub fn detect(forced: Option<Self>, host: &Host) -> Result<Self, Error> {
        let choices = match forced {
            Some(choice) => vec![choice],
            None if cfg!(target_os = "macos") => vec![Self::Seatbelt],
            None => vec![Self::Bubblewrap, Self::Landlock],
        };
        let mut reasons = Vec::new();
        for choice in &choices {
            match choice.probe(host) {
                Ok(()) => return Ok(*choice),
                Err(reason) => reasons.push(reason),
            }
        }
        let remedy = match choices[0] {
            Self::Bubblewrap => {
                "Install bubblewrap (apt install bubblewrap) and allow it to make user namespaces"
            }
            Self::Landlock => "Use Linux 6.2 or later with Landlock on, or unset KAPELL_SANDBOX",
            Self::Seatbelt | Self::None => "Use macOS, or unset KAPELL_SANDBOX",
        };
        Err(Error::NoSandbox { reasons: reasons.join("; "), remedy })
    }

    fn probe(self, host: &Host) -> Result<(), String> {
        match self {
            Self::Bubblewrap => bubblewrap::probe(host),
            Self::Landlock if parents_may_not_trace() => {
                Err("kernel.yama.ptrace_scope is above 1, which bars Landlock's helper".into())
            }
            Self::Landlock if landlock_version() >= 3 => Ok(()),
            Self::Landlock => Err("the kernel lacks Landlock, or has one before version 3".into()),
            Self::Seatbelt if Path::new(seatbelt::PROGRAM).exists() => Ok(()),
            Self::Seatbelt => Err(format!("{} is missing", seatbelt::PROGRAM)),
            Self::None => Ok(()),
        }
    }

    /// What it cannot stop on this machine, a sentence each.
    pub fn limits(self) -> Vec<&'static str> {
        const RESOURCES: &str = "A step can use any amount of memory, processor time and disk.";
        const NAMES: &str = "A step can learn that a closed path exists, and its size and times.";
        match self {
            Self::Bubblewrap => vec![
                RESOURCES,
                "A step with an open network can reach this machine's abstract Unix sockets.",
            ],
            Self::Landlock => {
                let by_version = [
                    (6, "On this kernel a step can signal the user's processes, its keeper too."),
                    (
                        9,
                        "On this kernel a step can send datagrams to Unix sockets, and with an \
                         open network it can win a race to connect to one.",
                    ),
                ];
                let old = by_version.iter().filter(|(fixed, _)| landlock_version() < *fixed);
                let always = [
                    RESOURCES,
                    NAMES,
                    "A step can see other processes' command lines, and shares /dev/shm and \
                     System V memory with them.",
                    "A read-only path inside a writable folder stays writable.",
                    "In a container that bars pidfd_getfd, others can reach a step's servers.",
                ];
                always.into_iter().chain(old.map(|(_, limit)| *limit)).collect()
            }
            Self::Seatbelt => vec![
                "The Seatbelt profile has never been run on a Mac.",
                RESOURCES,
                NAMES,
                "A process that leaves its group and clears its environment can outlive its step.",
            ],
            Self::None => vec![
                "Nothing is confined: a step can read, change and reach all that the user can.",
                "A step that kills its own keeper can leave processes behind.",
            ],
        }
    }
}

/// The keeper must read a step's memory to carry out its calls.
fn parents_may_not_trace() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    scope.is_ok_and(|scope| ["2", "3"].contains(&scope.trim()))
}

#[cfg(target_os = "linux")]
use crate::linux::landlock_version;

#[cfg(not(target_os = "linux"))]
fn landlock_version() -> i64 {
    0
}

impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::None => "none",
        })
    }
}

/// `none` is refused, so that no setting can do what only `--no-sandbox` should.
impl FromStr for Confinement {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        [Self::Bubblewrap, Self::Landlock, Self::Seatbelt]
            .into_iter()
            .find(|choice| choice.to_string().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| Error::UnknownConfinement(name.to_owned()))
    }
}
