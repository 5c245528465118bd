//! A rank that joins its job with no MPI library, for the launcher's tests. It takes its arguments as steps:
//! `fence`, `ring`, `report`, `nodes`, `finalize`, `abort=CODE`, `exit=STATUS`, `sh=COMMAND`, `spawn=COMMANDS`,
//! `child`, and `publish`, `unpublish` and `lookup=NAME`. A step such as `2:exit=3` is for one rank alone.

use std::error::Error;
use std::process::{self, Command};

use tutti_boot::Job;

/// What a parent leaves for its children. It takes several lines of PMI-1.
const BEQUEST: &[u8] = &[b'\n'; 700];
const PORT: &str = "a port; 100%=all";

fn main() {
    if let Err(error) = play() {
        eprintln!("{error}");
        process::exit(99);
    }
}

fn play() -> Result<(), Box<dyn Error>> {
    let mut job = Job::join()?;
    let (rank, size) = (job.rank(), job.size());
    for step in std::env::args().skip(1) {
        let (step, value) = step.split_once('=').unwrap_or((&step, ""));
        let step = match step.split_once(':') {
            Some((only, _)) if only != rank.to_string() => continue,
            Some((_, step)) => step,
            None => step,
        };
        match step {
            "fence" => job.fence()?,
            "ring" => {
                let (value, next) = (|rank: u32| rank.to_le_bytes().repeat(300), (rank + 1) % size);
                job.put(&format!("ring-{rank}"), &value(rank))?;
                job.fence()?;
                assert_eq!(job.get(next, &format!("ring-{next}"))?, value(next));
                assert!(job.nodes().ranks_on(job.nodes().node_of(rank)).contains(&rank));
            }
            "report" => println!("{rank} of {size}, app {:?}, universe {:?}", job.appnum(), job.universe_size()),
            "nodes" => {
                let nodes = Vec::from_iter((0..size).map(|rank| job.nodes().node_of(rank).0));
                println!("{nodes:?} on {}", if job.is_on_one_machine() { "one machine" } else { "several machines" });
            }
            "spawn" => {
                let commands = value.split(" : ").map(command).collect::<Result<Vec<_>, _>>()?;
                job.spawn(&commands, &[("bequest", BEQUEST)]).unwrap_or_else(|error| println!("refused: {error}"));
            }
            "child" => assert!(job.is_spawned() && job.get(0, "bequest")? == BEQUEST),
            "publish" => println!("published: {}", job.publish(value, PORT)?),
            "unpublish" => println!("unpublished: {}", job.unpublish(value)?),
            "lookup" => println!("found: {}", job.lookup(value)?.inspect(|port| assert_eq!(port, PORT)).is_some()),
            "finalize" => job.finalize()?,
            "abort" => tutti_boot::abort(None, b"", value.parse()?),
            "exit" => process::exit(value.parse()?),
            "sh" => assert!(Command::new("sh").args(["-c", value]).status()?.success()),
            _ => return Err(format!("'{step}' is not a step").into()),
        }
    }
    Ok(())
}

/// Reads `COUNT [wdir=DIR] [path=DIRS] [host=HOST] PROGRAM [ARGUMENT]...`, with `~` for a space in an argument.
fn command(text: &str) -> Result<tutti_boot::Command, Box<dyn Error>> {
    let mut words = text.split(' ').peekable();
    let count = words.next().unwrap_or_default().parse()?;
    let mut key = |name| words.next_if(|word| word.starts_with(name)).and_then(|word| word.strip_prefix(name));
    Ok(tutti_boot::Command {
        count,
        folder: key("wdir=").map(Into::into),
        search_path: key("path=").map(Into::into),
        host: key("host=").map(Into::into),
        errhandler: None,
        program: words.next().unwrap_or_default().into(),
        arguments: words.map(|word| word.replace('~', " ").into()).collect(),
    })
}
