//! Runs a command confined to the current folder, and can time many starts of it:
//!
//! ```text
//! cargo run --example confine -p kapell-sandbox -- SANDBOX|none TIMES THREADS PROGRAM [ARG]...
//! ```

use std::io::Write;
use std::time::Instant;

use kapell_sandbox::{Cancel, Confinement, Host, Launch, Launcher, Policy};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    kapell_sandbox::keeper_main();
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [sandbox, times, threads, program, args @ ..] = &args[..] else {
        return Err("usage: confine SANDBOX|none TIMES THREADS PROGRAM [ARG]...".into());
    };
    let (times, threads): (u32, u32) = (times.parse()?, threads.parse()?);
    let host = Host { vars: std::env::vars().collect(), user_home: std::env::var("HOME")?.into() };
    let wanted = if sandbox == "none" { Confinement::None } else { sandbox.parse()? };
    let began = Instant::now();
    let confinement = Confinement::detect(Some(wanted), &host)?;
    let launcher = Launcher::new(std::env::current_exe()?, confinement, host, None);
    let cwd = std::env::current_dir()?;
    let policy = Policy { write: vec![cwd.clone()], ..Policy::default() };
    let launch =
        Launch { program: program.clone(), args: args.to_vec(), cwd, policy, ..Launch::default() };
    let run = || match launcher.output(&launch, b"", usize::MAX, &Cancel::new()) {
        Ok(output) => drop(std::io::stdout().write_all(&[output.stdout, output.stderr].concat())),
        Err(error) => eprintln!("{error}"),
    };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| (0..times / threads).for_each(|_| run()));
        }
    });
    eprintln!("{:.2?} a start", began.elapsed() / times);
    Ok(())
}
