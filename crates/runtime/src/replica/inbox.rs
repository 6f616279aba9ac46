//! A run's inbox in the store. Its worker copies each message to the driver's own inbox.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Replica;
use super::part::{self, Files};
use crate::Error;
use crate::folder::Message;

#[derive(Serialize, Deserialize)]
struct Envelope {
    message: Message,
    /// The documents as the person left them.
    files: Files,
}

/// A message that lies in the store until the journal there has it.
#[derive(Debug, Clone, PartialEq)]
pub struct Letter(String);

impl Replica<'_> {
    pub fn post(&self, message: &Message) -> Result<Letter, Error> {
        self.verify_presence()?;
        let files = match message {
            Message::Answer(_) => {
                let review = self.folder.path.join("review");
                part::send_files(&self.depot, self.folder, &review, &self.mark.files)?
            }
            Message::Cancel { .. } => Files::new(),
        };
        let (time, process) = (jiff::Timestamp::now().as_nanosecond(), std::process::id());
        let key = self.depot.own(&format!("inbox/{time}-{process}"));
        self.depot.write(&key, &Envelope { message: message.clone(), files }).map(|()| Letter(key))
    }

    /// Oldest first.
    pub fn letters(&self) -> Result<Vec<Letter>, Error> {
        let inbox = self.depot.own("inbox");
        let found = self.depot.list(&inbox, usize::MAX)?.into_iter();
        Ok(found.map(|found| Letter(format!("{inbox}/{}", found.name))).collect())
    }

    /// Gives the file in the driver's inbox, which is gone once the driver has the message.
    pub fn deliver(&self, letter: &Letter) -> Result<Option<PathBuf>, Error> {
        let Some(Envelope { message, files }) = self.depot.read(&letter.0)? else {
            return Ok(None);
        };
        for (name, hash) in files {
            part::fetch_file(&self.depot, self.folder, &name, hash)?;
        }
        self.folder.post(&message).map(Some)
    }

    /// The first letter that cancels the run, and who sent it.
    pub(super) fn cancellation(&self) -> Result<Option<(Letter, String)>, Error> {
        for letter in self.letters()? {
            if let Some(Envelope { message: Message::Cancel { by }, .. }) =
                self.depot.read(&letter.0)?
            {
                return Ok(Some((letter, by)));
            }
        }
        Ok(None)
    }

    pub fn discard(&self, letter: &Letter) -> Result<(), Error> {
        self.depot.delete(&letter.0)
    }
}
