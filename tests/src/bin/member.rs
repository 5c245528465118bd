//! A rank that joins its job with no MPI library, for the launcher's tests. It takes its arguments as steps:
//! `fence`, `ring`, `report`, `finalize`, `abort=CODE`, `exit=STATUS` and `sh=COMMAND`. A step such as `2:exit=3`
//! is for one rank alone.

use std::error::Error;
use std::process::{self, Command};

use tutti_boot::Job;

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
                assert_eq!(job.get(&format!("ring-{next}"))?, value(next));
                assert_eq!(job.nodes().ranks_on(0), Vec::from_iter(0..size));
            }
            "report" => println!("{rank} of {size}, app {:?}, universe {:?}", job.appnum(), job.universe_size()),
            "finalize" => job.finalize()?,
            "abort" => job.abort(value.parse()?),
            "exit" => process::exit(value.parse()?),
            "sh" => assert!(Command::new("sh").args(["-c", value]).status()?.success()),
            _ => return Err(format!("'{step}' is not a step").into()),
        }
    }
    Ok(())
}
