//! Serves a script file, for trying kapell by hand without a hosted model.

use std::fs::{self, File};
use std::io::Write;

use kapell_testkit::{Model, Script};

use crate::{Outcome, USAGE};

pub fn main(args: &[String]) -> Outcome {
    let (path, options) = args.split_first().ok_or(USAGE)?;
    let (mut port, mut log) = (0, None);
    for option in options.chunks(2) {
        match option {
            [name, value] if name == "--port" => port = value.parse()?,
            [name, value] if name == "--log" => {
                log = Some(File::options().create(true).append(true).open(value)?);
            }
            _ => return Err(USAGE.into()),
        }
    }
    let text = fs::read(path).map_err(|error| format!("{path}: {error}"))?;
    let script: Script =
        serde_json::from_slice(&text).map_err(|error| format!("{path}: {error}"))?;
    let model = Model::start_on(port, move |request| {
        if let Some(mut log) = log.as_ref() {
            let line = format!("{}\n", serde_json::json!(request));
            log.write_all(line.as_bytes()).expect("the log can be written");
        }
        script.reply_to(request)
    })?;
    println!("export ANTHROPIC_BASE_URL={} ANTHROPIC_API_KEY=dummy", model.url());
    println!("export OPENAI_BASE_URL={}/v1 OPENAI_API_KEY=dummy", model.url());
    loop {
        std::thread::park();
    }
}
