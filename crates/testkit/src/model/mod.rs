//! A scripted stand-in for a hosted model, on loopback. It speaks Anthropic's Messages API, so
//! that tests can run the real agent clients.

mod anthropic;
mod request;
mod script;

use std::io::BufReader;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

pub use request::Request;
pub use script::{Fault, Reply, Rule, Script};

/// A running server. It stops when dropped.
pub struct Model {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    log: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl Model {
    pub fn start(rules: Vec<Rule>) -> Self {
        let script = Script { rules };
        Self::start_with(move |request| script.reply_to(request))
    }

    pub fn start_with(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start_on(0, answer).expect("a free port on loopback")
    }

    pub fn start_on(
        port: u16,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let state =
            State { answer: Box::new(answer), log: Mutex::default(), stopped: false.into() };
        let model = Self { address: listener.local_addr()?, state: Arc::new(state) };
        let state = Arc::clone(&model.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.stopped.load(Ordering::SeqCst) {
                    break;
                }
                let state = Arc::clone(&state);
                thread::spawn(move || state.serve(&stream));
            }
        });
        Ok(model)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.log.lock().expect("the log is sound").clone()
    }
}

impl State {
    fn serve(&self, stream: &TcpStream) -> Option<()> {
        let request = Request::read(&mut BufReader::new(stream))?;
        self.log.lock().expect("the log is sound").push(request.clone());
        let reply = match request.path.split('?').next()?.ends_with("/v1/messages") {
            true => (self.answer)(&request),
            false => Reply::error(404, "not_found_error", "no such path"),
        };
        anthropic::send(&reply, &request, stream).ok()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that waits in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}
