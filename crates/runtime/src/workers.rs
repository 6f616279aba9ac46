//! Threads for steps. They are reused, because starting one costs a tenth of a short command.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use kapell_base::lock;

type Task = Box<dyn FnOnce() + Send>;

/// Its threads end when it is dropped.
pub struct Workers {
    tasks: Sender<Task>,
    queue: Arc<Mutex<Receiver<Task>>>,
    threads: usize,
}

impl Default for Workers {
    fn default() -> Self {
        let (tasks, queue) = channel();
        Self { tasks, queue: Arc::new(Mutex::new(queue)), threads: 0 }
    }
}

impl Workers {
    /// Runs `task` at once, beside the `busy` ones that have not finished.
    pub fn run(&mut self, busy: usize, task: Task) -> std::io::Result<()> {
        if busy >= self.threads {
            let queue = self.queue.clone();
            std::thread::Builder::new().spawn(move || {
                std::iter::from_fn(|| lock(&queue).recv().ok()).for_each(|task| task())
            })?;
            self.threads += 1;
        }
        self.tasks.send(task).map_err(|_| std::io::Error::other("the step threads are gone"))
    }
}
