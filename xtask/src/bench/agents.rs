//! `cargo xtask bench-agents`: an agent step through kapell beside a bare call of its client, the
//! time to pause on a bad key, and the memory of sixteen direct agents beside one Claude Code's.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use kapell_testkit::{Model, Reply, Scratch};
use serde_json::{Value, json};

use crate::Outcome;
use crate::e2e::client;

const ASK: &str = "name: ask\nsteps:\n  - { id: ask, agent: Say hello. }";
const WIDE: &str =
    "name: wide\nsteps:\n  - { id: all, each: 'range(16) | list', jobs: 16, agent: Work. }";

#[rustfmt::skip]
const QUIET: &[&str] = &[
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD",
];

/// Each client's usual call from a script. The prompt is on its input.
const BARE: [(&str, &[&str]); 3] =
    [("claude", &["-p"]), ("codex", &["exec", "--json"]), ("opencode", &["run", "--title=t"])];

pub fn main(args: &[String]) -> Outcome {
    let (kapell, runs) = match args {
        [] => (super::build()?, 9),
        [kapell] => (std::path::absolute(kapell)?, 9),
        [kapell, runs] => (std::path::absolute(kapell)?, runs.parse::<usize>()?.max(1)),
        _ => return Err(crate::USAGE.into()),
    };
    let model = Model::start_with(|_| Reply::text("Hello."));
    println!("| Back end | Bare call | Through kapell | Ratio |\n|---|---|---|---|");
    for (name, args) in BARE.into_iter().chain([("acp", &[][..])]) {
        let scratch = place(&kapell, &model)?;
        let mut times = [Vec::new(), Vec::new()];
        // Taking turns spreads any disturbance over both. The first round only warms up.
        for _ in 0..=runs {
            let mut bare = scratch.sealed(client(name)?);
            let call = if name == "acp" { time_acp } else { time };
            times[0].push(call(bare.args(args))?);
            times[1].push(time(&mut scratch.command(&["run", "ask.yaml", "--backend", name]))?);
        }
        let [bare, through] = times.map(|mut times| {
            times[1..].sort_by(f64::total_cmp);
            times[1 + runs / 2]
        });
        println!("| `{name}` | {bare:.3} s | {through:.3} s | {:.2} |", through / bare);
    }

    let model = Model::start_with(|_| Reply::error(401, "authentication_error", "bad key"));
    println!("\n| Back end | A bad key pauses the run in |\n|---|---|");
    for name in ["claude", "codex", "opencode", "acp", "anthropic", "openai"] {
        let scratch = place(&kapell, &model)?;
        let began = Instant::now();
        scratch.kapell(&["run", "ask.yaml", "--backend", name]).exits(3).says("bad key");
        println!("| `{name}` | {:.2} s |", began.elapsed().as_secs_f64());
    }

    // Each agent is in a shell command at the peak, with its sandbox up.
    let model = Model::start_with(|request| match request.tool_results().len() {
        0 => Reply::shell("sleep 2"),
        _ => Reply::text("Done."),
    });
    let scratch = place(&kapell, &model)?;
    let direct = peak(&mut scratch.command(&["run", "wide.yaml", "--backend", "anthropic"]))?;
    let claude = peak(scratch.sealed(client("claude")?).args(["-p", "--allowedTools=Bash"]))?;
    println!("\n16 direct agents: {direct} MiB. One Claude Code: {claude} MiB.");
    Ok(())
}

/// A repository, and a home where every client is set up for `model` and nothing else.
fn place(kapell: &Path, model: &Model) -> Outcome<Scratch> {
    let mut scratch = Scratch::new(kapell);
    scratch.repo(".", &[("ask.yaml", ASK), ("wide.yaml", WIDE)]);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let node = std::env::split_paths(&path).map(|it| it.join("node")).find(|it| it.is_file());
    symlink(node.ok_or("Node.js is not installed")?, scratch.top.join("bin/node"))?;
    for (name, _) in BARE {
        symlink(client(name)?, scratch.top.join("bin").join(name))?;
    }
    QUIET.iter().for_each(|name| scratch.set_var(name, "1"));
    let (url, claude) = (model.url(), scratch.top.join("bin/claude"));
    for (name, value) in [
        ("ANTHROPIC_API_KEY", "dummy"),
        ("ANTHROPIC_BASE_URL", &url),
        ("OPENAI_BASE_URL", &url),
        ("CLAUDE_CODE_EXECUTABLE", &claude.to_string_lossy()),
        ("HTTPS_PROXY", &url),
        ("NO_PROXY", "127.0.0.1"),
    ] {
        scratch.set_var(name, value);
    }
    let of_codex = format!(
        "model_provider = 'ours'\nanalytics.enabled = false\ncheck_for_update_on_startup = false\n\
         model_providers.ours = {{ name = 'ours', base_url = '{url}/v1', env_key = 'ANTHROPIC_API_KEY' }}"
    );
    let of_opencode =
        json!({ "provider": { "anthropic": { "options": { "baseURL": format!("{url}/v1") } } } });
    scratch.write(scratch.user_home.join(".codex/config.toml"), of_codex);
    scratch
        .write(scratch.user_home.join(".config/opencode/opencode.json"), of_opencode.to_string());
    let of_kapell = format!(
        "[backends.acp]\nprogram = {:?}\n[backends.acp.env]\nCLAUDE_CODE_EXECUTABLE = {claude:?}\n{}",
        client("acp")?,
        QUIET.iter().map(|name| format!("{name} = '1'\n")).collect::<String>(),
    );
    scratch.write(scratch.user_home.join(".config/kapell/config.toml"), of_kapell);
    Ok(scratch)
}

fn start(command: &mut Command) -> Outcome<std::process::Child> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    // kapell reads no input, and may have closed it.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(b"Say hello."));
    Ok(child)
}

fn finish(child: std::process::Child) -> Outcome {
    let output = child.wait_with_output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(()) } else { Err(format!("a call failed: {said}").into()) }
}

fn time(command: &mut Command) -> Outcome<f64> {
    let began = Instant::now();
    finish(start(command)?).map(|()| began.elapsed().as_secs_f64())
}

/// The least that a client of the Agent Client Protocol does for one answer.
fn time_acp(command: &mut Command) -> Outcome<f64> {
    let began = Instant::now();
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut to, from) = child.stdin.take().zip(child.stdout.take()).ok_or("no streams")?;
    let mut from = BufReader::new(from).lines();
    let mut call = |method: &str, params: Value| -> Outcome<Value> {
        writeln!(
            to,
            "{}",
            json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params })
        )?;
        loop {
            let said: Value = serde_json::from_str(&from.next().ok_or("the agent ended")??)?;
            if said["id"] == method {
                return Ok(said.get("result").ok_or_else(|| said.to_string())?.clone());
            }
        }
    };
    call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} }))?;
    let session =
        call("session/new", json!({ "cwd": command.get_current_dir(), "mcpServers": [] }))?;
    let prompt = json!([{ "type": "text", "text": "Say hello." }]);
    call("session/prompt", json!({ "sessionId": session["sessionId"], "prompt": prompt }))?;
    drop(to);
    finish(child).map(|()| began.elapsed().as_secs_f64())
}

/// The most proportional set size of the command with all of its descendants, in MiB.
fn peak(command: &mut Command) -> Outcome<u64> {
    let (mut child, mut most) = (start(command)?, 0);
    while child.try_wait()?.is_none() {
        let mut children: BTreeMap<u64, Vec<PathBuf>> = BTreeMap::new();
        for process in fs::read_dir("/proc")?.flatten().map(|entry| entry.path()) {
            children.entry(figure(&process.join("status"), "PPid:")).or_default().push(process);
        }
        let (mut open, mut sum) = (vec![PathBuf::from(format!("/proc/{}", child.id()))], 0);
        while let Some(process) = open.pop() {
            sum += figure(&process.join("smaps_rollup"), "Pss:");
            let id = process.file_name().and_then(|name| name.to_str()?.parse().ok());
            open.extend(id.and_then(|id| children.remove(&id)).unwrap_or_default());
        }
        most = most.max(sum);
        std::thread::sleep(Duration::from_millis(50));
    }
    finish(child).map(|()| most / 1024)
}

/// 0 for a process that has ended.
fn figure(file: &Path, label: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    let rest = text.lines().find_map(|line| line.strip_prefix(label));
    rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
