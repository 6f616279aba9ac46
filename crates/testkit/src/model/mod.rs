//! A scripted stand-in for a hosted model, on loopback. It speaks Anthropic's API and both of
//! OpenAI's, so that tests can run the real agent clients.

mod anthropic;
mod openai;
mod request;
mod script;
mod send;

use std::io::BufReader;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use request::Api;
pub use request::Request;
pub use script::{Fault, Reply, Rule, Script};

/// A running server. It stops when dropped.
pub struct Model {
    address: SocketAddr,
    state: Arc<State>,
}

type Answer = Box<dyn Fn(&Request) -> Reply + Send + Sync>;

struct State {
    answer: Answer,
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

    /// Also answers paths that are no model's, to play a login service or an MCP server.
    pub fn start_serving_all(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(0, Box::new(answer)).expect("a free port on loopback")
    }

    pub fn start_on(
        port: u16,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> std::io::Result<Self> {
        let answer = move |request: &Request| match request.api() {
            Some(_) => answer(request),
            None => Reply::error(404, "not_found_error", "no such path"),
        };
        Self::listen(port, Box::new(answer))
    }

    fn listen(port: u16, answer: Answer) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let state = State { answer, log: Mutex::default(), stopped: false.into() };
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
        let reply = (self.answer)(&request).fitted_to(&request);
        send::send(&reply, &request, stream).ok()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that waits in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

/// A resumed conversation holds the ids that an earlier server gave, so the process id is in them.
fn id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{}x{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}
