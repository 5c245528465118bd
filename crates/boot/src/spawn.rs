//! A request to start another job, and its form in PMI-1: a block of lines for each program, one field a line.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use percent_encoding::percent_decode;

use crate::wire::escape;
use crate::{Error, Result};

/// The line that opens a block.
pub const OPENING: &[u8] = b"mcmd=spawn";
const CLOSING: &[u8] = b"endcmd";
/// Our own addition: the values that follow are escaped, so that they may hold any bytes.
const ESCAPED: &[u8] = b"escaped=1";
/// The most that our `mpiexec` takes in one request, which is more than Linux lets a command line have.
const REQUEST_MAX: usize = 16 << 20;

/// One program of a job to be spawned.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// How many processes run it.
    pub count: u32,
    /// The info key `wdir`.
    pub folder: Option<PathBuf>,
    /// The info key `path`: folders to search ahead of `PATH`.
    pub search_path: Option<OsString>,
    /// The info key `host`.
    pub host: Option<String>,
    /// The info key `mpi_initial_errhandler`.
    pub errhandler: Option<OsString>,
}

/// A job to be spawned.
#[derive(Debug, Default, PartialEq)]
pub struct Request {
    pub commands: Vec<Command>,
    /// What its store holds from the start.
    pub preput: Vec<(String, String)>,
}

impl Request {
    /// The blocks to send. Only our own `mpiexec` reads `escaped` ones.
    pub(crate) fn to_blocks(&self, escaped: bool) -> Result<Vec<Vec<u8>>> {
        let blocks = (1..).zip(&self.commands).map(|(number, command)| {
            let mut lines = vec![OPENING.to_vec()];
            lines.extend(escaped.then(|| ESCAPED.to_vec()));
            for (name, value) in self.fields(number, command) {
                let value = if escaped { escape(value.as_bytes()).into_bytes() } else { value.into_vec() };
                if value.contains(&b'\n') {
                    return Err(Error::Spawn("this launcher cannot pass on a line break".into()));
                }
                lines.push([name.as_bytes(), b"=", &value].concat());
            }
            lines.extend([CLOSING.to_vec(), Vec::new()]);
            Ok(lines.join(&b'\n'))
        });
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        if blocks.iter().map(Vec::len).sum::<usize>() > REQUEST_MAX {
            return Err(Error::Spawn(format!("the commands are longer than {REQUEST_MAX} bytes")));
        }
        Ok(blocks)
    }

    /// In MPICH's order, on which Hydra and Slurm rely.
    fn fields(&self, number: usize, command: &Command) -> Vec<(String, OsString)> {
        let count = |name: &str, count: usize| (name.to_owned(), count.to_string().into());
        let mut fields = vec![
            count("nprocs", command.count as usize),
            ("execname".into(), command.program.clone()),
            count("totspawns", self.commands.len()),
            count("spawnssofar", number),
        ];
        fields.extend((1..).zip(&command.arguments).map(|(at, argument)| (format!("arg{at}"), argument.clone())));
        fields.push(count("argcnt", command.arguments.len()));
        let preput = Vec::from_iter(self.preput.iter().map(|(key, value)| (key.as_str(), value.into())));
        let info = [
            ("wdir", command.folder.clone().map(OsString::from)),
            ("path", command.search_path.clone()),
            ("host", command.host.clone().map(OsString::from)),
            ("mpi_initial_errhandler", command.errhandler.clone()),
        ];
        let info = Vec::from_iter(info.into_iter().filter_map(|(key, value)| Some((key, value?))));
        for (kind, pairs) in [("preput", preput), ("info", info)] {
            fields.push(count(&format!("{kind}_num"), pairs.len()));
            for (at, (key, value)) in pairs.into_iter().enumerate() {
                fields.extend([(format!("{kind}_key_{at}"), key.into()), (format!("{kind}_val_{at}"), value)]);
            }
        }
        fields
    }
}

/// Puts a request together from its lines.
#[derive(Default)]
pub struct Reader {
    request: Request,
    /// Those of the current block.
    fields: HashMap<Vec<u8>, Vec<u8>>,
    escaped: bool,
    bytes: usize,
}

/// What became of a [`Reader`] that was given a line.
pub enum Progress {
    More(Reader),
    Whole(Request),
}

impl Reader {
    /// Takes the next line, without its newline. Gives nothing if the request is malformed or too long.
    pub fn push(mut self, line: &[u8]) -> Option<Progress> {
        self.bytes += line.len() + 1;
        match line {
            _ if self.bytes > REQUEST_MAX => return None,
            ESCAPED => self.escaped = true,
            CLOSING => {
                self.end_block()?;
                if self.request.commands.len() >= self.parsed("totspawns")? {
                    return Some(Progress::Whole(self.request));
                }
                self.fields.clear();
            }
            _ => {
                let (name, value) = line.split_at(line.iter().position(|&byte| byte == b'=')?);
                let value = if self.escaped { percent_decode(&value[1..]).collect() } else { value[1..].to_vec() };
                if value.contains(&0) {
                    return None;
                }
                self.fields.insert(name.to_vec(), value);
            }
        }
        Some(Progress::More(self))
    }

    fn end_block(&mut self) -> Option<()> {
        let mut info: HashMap<_, _> = self.pairs("info")?.into_iter().collect();
        let arguments = (1..=self.parsed::<u32>("argcnt")?).map(|at| self.field(&format!("arg{at}")));
        let command = Command {
            program: self.field("execname")?,
            arguments: arguments.collect::<Option<_>>()?,
            count: self.parsed("nprocs")?,
            folder: info.remove("wdir").map(PathBuf::from),
            search_path: info.remove("path"),
            host: info.remove("host").map(|host| host.display().to_string()),
            errhandler: info.remove("mpi_initial_errhandler"),
        };
        self.request.commands.push(command);
        let preput = self.pairs("preput")?.into_iter().map(|(key, value)| Some((key, value.into_string().ok()?)));
        self.request.preput = preput.collect::<Option<_>>()?;
        Some(())
    }

    fn pairs(&self, kind: &str) -> Option<Vec<(String, OsString)>> {
        let pair = |at| Some((self.parsed(&format!("{kind}_key_{at}"))?, self.field(&format!("{kind}_val_{at}"))?));
        (0..self.parsed::<u32>(&format!("{kind}_num"))?).map(pair).collect()
    }

    fn field(&self, name: &str) -> Option<OsString> {
        self.fields.get(name.as_bytes()).cloned().map(OsString::from_vec)
    }

    fn parsed<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.field(name)?.to_str()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &[u8]) -> Option<Request> {
        let mut reader = Reader::default();
        for line in text.split(|&byte| byte == b'\n') {
            match reader.push(line)? {
                Progress::More(rest) => reader = rest,
                Progress::Whole(request) => return Some(request),
            }
        }
        None
    }

    fn random_request(rng: &mut fastrand::Rng) -> Request {
        let word = |rng: &mut fastrand::Rng| OsString::from_vec((0..rng.u8(..12)).map(|_| rng.u8(1..)).collect());
        let commands = (0..rng.u8(1..4)).map(|_| Command {
            program: word(rng),
            arguments: (0..rng.u8(..4)).map(|_| word(rng)).collect(),
            count: rng.u32(..),
            folder: rng.bool().then(|| word(rng).into()),
            search_path: rng.bool().then(|| word(rng)),
            host: rng.bool().then(|| "a b".into()),
            errhandler: rng.bool().then(|| word(rng)),
        });
        Request { commands: commands.collect(), preput: vec![("key#0".into(), "a=%20 b".into())] }
    }

    #[test]
    fn any_bytes_arrive_exactly_or_are_refused() {
        for seed in 0..1000 {
            let request = random_request(&mut fastrand::Rng::with_seed(seed));
            assert_eq!(read(&request.to_blocks(true).unwrap().concat()).as_ref(), Some(&request), "seed {seed}");
            if let Ok(plain) = request.to_blocks(false) {
                assert_eq!(read(&plain.concat()), Some(request), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_damaged_request_never_yields_a_word_that_exec_cannot_take() {
        for seed in 0..5000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let mut text = random_request(rng).to_blocks(true).unwrap().concat();
            for _ in 0..rng.u8(1..4) {
                let at = rng.usize(..text.len());
                text[at] = rng.choice(*b"\0\n=%09\xff").unwrap();
            }
            let commands = read(&text).unwrap_or_default().commands;
            let mut words = commands.iter().flat_map(|command| command.arguments.iter().chain([&command.program]));
            assert!(words.all(|word| !word.as_bytes().contains(&0)), "seed {seed}");
        }
    }
}
