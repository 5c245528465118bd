//! Every flag, once. The help, the man page and the manual's tables are made from this.

use anyhow::Result;

use super::Parser;
use super::Tolerance::Remembering;
use crate::hosts::list;
use crate::hosts::remote::VERSION;
use crate::placement::topology::Unit;
use crate::placement::{Map, words};
use crate::trace;

pub struct Flag {
    /// With spaces between.
    pub names: &'static str,
    /// What follows the flag, as the help shows it.
    pub values: &'static str,
    pub help: &'static str,
    pub(super) apply: fn(&mut Parser) -> Result<()>,
}

const fn flag(
    names: &'static str,
    values: &'static str,
    help: &'static str,
    apply: fn(&mut Parser) -> Result<()>,
) -> Flag {
    Flag { names, values, help, apply }
}

fn enable(switch: &mut bool) -> Result<()> {
    *switch = true;
    Ok(())
}

fn put<T>(place: &mut Option<T>, value: T) -> Result<()> {
    *place = Some(value);
    Ok(())
}

pub const GROUPS: [(&str, &[Flag]); 7] = [
    ("Programs", PROGRAMS),
    ("Variables", VARIABLES),
    ("Hosts", HOSTS),
    ("Placement", PLACEMENT),
    ("Input and output", STREAMS),
    ("The job", JOB),
    ("Accepted", ACCEPTED),
];

#[rustfmt::skip]
const PROGRAMS: &[Flag] = &[
    flag("-n -np -c", "N", "start N ranks of this program (default: one for each slot of the hosts, or 1)",
        |p| p.count().map(|count| p.section.ranks = count)),
    flag("-soft", "A:B:C,...", "start the most ranks in these ranges that -n allows",
        |p| p.text().map(|ranges| p.section.soft = Some(ranges))),
    flag("-wdir -wd", "DIR", "run this program in DIR",
        |p| p.value().map(|folder| p.section.folder = Some(folder.into()))),
    flag("-gwdir", "DIR", "the same for every program",
        |p| p.value().map(|folder| p.folder = Some(folder.into()))),
    flag("-path", "DIRS", "look for this program in DIRS, then in PATH, then in the working folder",
        |p| p.value().map(|folders| p.section.search_path = Some(folders))),
    flag("-gpath", "DIRS", "the same for every program",
        |p| p.value().map(|folders| p.search_path = Some(folders))),
    flag("-configfile --app", "FILE", "read programs and their flags from FILE, one program a line",
        Parser::config_file),
];

#[rustfmt::skip]
const VARIABLES: &[Flag] = &[
    flag("-env", "NAME VALUE", "set a variable for this program, over -genv; NAME=VALUE works too",
        |p| p.assignment().map(|pair| p.section.environment.variables.push(pair))),
    flag("-genv --set-env", "NAME VALUE", "set a variable for every program",
        |p| p.assignment().map(|pair| p.options.environment.variables.push(pair))),
    flag("-x", "NAME[=VALUE]", "set or pass on a variable for every program; NAME may end in *",
        |p| p.value().and_then(|word| p.export(&word))),
    flag("-envlist", "A,B", "pass on only these variables to this program",
        |p| p.value().map(|names| p.section.environment.inherit_only(&names))),
    flag("-genvlist", "A,B", "the same for every program",
        |p| p.value().map(|names| p.options.environment.inherit_only(&names))),
    flag("-envexcl", "A,B", "pass on all but these variables to this program",
        |p| p.value().map(|names| p.section.environment.exclude(&names))),
    flag("-genvexcl --unset-env", "A,B", "the same for every program",
        |p| p.value().map(|names| p.options.environment.exclude(&names))),
    flag("-envnone", "", "pass on no variables to this program",
        |p| enable(&mut p.section.environment.isolated)),
    flag("-genvnone", "", "the same for every program",
        |p| enable(&mut p.options.environment.isolated)),
    flag("--mca --gmca --omca --prtemca --gprtemca --pmixmca --gpmixmca", "NAME VALUE",
        "a parameter of Open MPI: those for placement, variables and ssh count, and the rest change nothing",
        |p| p.text().and_then(|name| p.text().map(|value| p.parameters.push((name, value))))),
    flag("--tune -am", "FILE", "another library's tuning, which is refused if it sets variables",
        Parser::tuning_file),
];

#[rustfmt::skip]
const HOSTS: &[Flag] = &[
    flag("-hosts --add-host", "HOST[:N],...", "run the job on these hosts, each with N slots (default 1)",
        |p| list::from_flag(&p.text()?).map(|list| p.options.hosts.extend(list))),
    flag("-host -H", "HOST[:N],...", "the same for this program, and for the job if it is the first and there are no others",
        |p| list::from_flag(&p.text()?).map(|list| p.section.hosts.extend(list))),
    flag("-f --hostfile -machinefile -machine --default-hostfile --add-hostfile", "FILE", "read the job's hosts from FILE",
        |p| list::from_file(p.value()?.as_ref()).map(|list| p.options.hosts.extend(list))),
    flag("-hosts-group", "LIST", "the job's hosts in Slurm's notation, such as n[1-4]",
        |p| list::from_ranges(&p.text()?).map(|list| p.options.hosts.extend(list))),
    flag("-nolocal -skip-launch-node", "", "leave this host out",
        |p| enable(&mut p.extras.skips_this_host)),
    flag("-launcher -bootstrap", "KIND", "reach hosts by ssh, rsh, slurm, lsf or sge, or fork pretend ones",
        |p| p.text()?.parse().map(|kind| p.launcher = Some(kind))),
    flag("-launcher-exec -bootstrap-exec", "COMMAND", "run this in place of ssh or srun",
        |p| Ok(shell_words::split(&p.text()?).map(|words| p.options.remote.program = words)?)),
    flag("-bootstrap-exec-args", "WORDS", "give that command these arguments too",
        |p| Ok(shell_words::split(&p.text()?).map(|words| p.options.remote.arguments = words)?)),
    flag("--host-timeout", "SECONDS", "give up on a host that is silent this long (default 30)",
        Parser::patience),
    flag("-iface", "NAME", "the network interface between hosts (sets TUTTI_IFACE)",
        |p| p.value().and_then(|name| p.set("TUTTI_IFACE", name))),
];

#[rustfmt::skip]
const PLACEMENT: &[Flag] = &[
    flag("--cpus-per-rank --cpus-per-proc", "N", "bind each rank to N cores",
        |p| p.count().map(|count| p.options.placement.cpus_per_rank = Some(count))),
    flag("-ppn -N -npernode -perhost -grr", "N", "give every host N slots",
        |p| p.text().and_then(|count| p.per_host(&count))),
    flag("--pernode", "", "give every host 1 slot",
        |p| p.per_host("1")),
    flag("--npersocket", "N", "put N ranks on each socket",
        |p| p.count().map(|count| p.options.placement.map = Some(Map::PerUnit(count, Unit::Socket)))),
    flag("--ppr", "N:UNIT", "put N ranks on each UNIT",
        |p| p.text().and_then(|text| p.map_by(&format!("ppr:{text}")))),
    flag("--map-by", "HOW[:MODIFIER]...", "slot (the default), node, a UNIT, ppr:N:UNIT, seq, rankfile or pe-list=CPUS",
        |p| p.text().and_then(|text| p.map_by(&text))),
    flag("--bynode -rr", "", "the same as --map-by node", |p| p.map_by("node")),
    flag("--byslot", "", "the same as --map-by slot", |p| p.map_by("slot")),
    flag("--bycore", "", "the same as --map-by core", |p| p.map_by("core")),
    flag("--bysocket", "", "the same as --map-by socket", |p| p.map_by("socket")),
    flag("--rank-by", "HOW", "number the ranks by slot, node, fill or span",
        |p| words::ranking(&p.text()?).map(|ranking| p.options.placement.ranking = Some(ranking))),
    flag("-bind-to", "UNIT[:N]", "none, hwthread, core, l1cache, l2cache, l3cache, numa, socket, rr or user:LIST",
        |p| p.text().and_then(|text| p.bind_to(&text))),
    flag("--bind-to-core", "", "the same as -bind-to core", |p| p.bind_to("core")),
    flag("--bind-to-socket", "", "the same as -bind-to socket", |p| p.bind_to("socket")),
    flag("--bind-to-none", "", "the same as -bind-to none", |p| p.bind_to("none")),
    flag("--cpu-set --cpu-list", "CPUS", "keep to these cores, such as 0-3,8",
        |p| words::numbers(&p.text()?).map(|cpus| p.options.placement.cpu_set = cpus)),
    flag("--rankfile -rf", "FILE", "read each rank's host and cores from FILE",
        |p| p.value().map(|path| p.extras.rank_file = Some(path.into()))),
    flag("--use-hwthread-cpus", "", "count hardware threads where the flags above count cores",
        |p| enable(&mut p.options.placement.counts_threads)),
    flag("--gpus-per-rank -gpus-per-proc", "N", "show each rank only its N nearest GPUs, in CUDA_VISIBLE_DEVICES",
        |p| p.count().and_then(|count| put(&mut p.options.placement.gpus_per_rank, count))),
    flag("--list-gpus", "", "print the PCI address and the name of each GPU of this host",
        |p| put(&mut p.answer, crate::ranks::gpus::list()?)),
    flag("--oversubscribe", "", "let ranks share the cores of --cpus-per-rank; nothing else needs it",
        |p| enable(&mut p.options.placement.may_overload)),
    flag("--nooversubscribe", "", "refuse more ranks than slots",
        |p| enable(&mut p.extras.forbids_oversubscription)),
    flag("--report-bindings --display-map --display-devel-map -print-rank-map", "", "draw each rank's host and cores",
        |p| enable(&mut p.options.reports_bindings)),
    flag("--display", "WHAT", "the same",
        |p| p.value().and_then(|_| enable(&mut p.options.reports_bindings))),
    flag("--dry-run --do-not-launch", "", "print the whole plan, and start nothing",
        |p| enable(&mut p.options.is_dry_run)),
];

#[rustfmt::skip]
const STREAMS: &[Flag] = &[
    flag("-l -prepend-rank --tag-output", "", "start each line with its rank",
        |p| p.options.style.direct("tag")),
    flag("-prepend-pattern", "PATTERN", "start it with this: %r is the rank, %h the host, %t the time, %g the world",
        |p| p.pattern().map(|label| p.options.style.label = Some(label))),
    flag("--timestamp-output -prepend-timestamp", "", "start it with the date and time",
        |p| p.options.style.direct("timestamp")),
    flag("--merge-stderr-to-stdout", "", "send errors where output goes",
        |p| p.options.style.direct("merge")),
    flag("-outfile-pattern -outfile", "PATTERN", "write output to these files",
        |p| p.value().and_then(|pattern| p.options.style.send_to(false, &pattern))),
    flag("-errfile-pattern -errfile", "PATTERN", "write errors to these files",
        |p| p.value().and_then(|pattern| p.options.style.send_to(true, &pattern))),
    flag("--output-filename --output-directory", "DIR[:nocopy]", "write both to DIR/1/rank.N/stdout and stderr too",
        Parser::output_folder),
    flag("--output", "HOW,...", "tag, timestamp, merge, dir=DIR or file=NAME (NAME.N.out), each with :nocopy or :raw",
        |p| p.text().and_then(|directives| p.options.style.direct(&directives))),
    flag("--stdin -s", "RANK", "give standard input to this rank, or to none (default 0)",
        Parser::reader),
    flag("-print-all-exitcodes", "", "list the status of every rank at the end",
        |p| enable(&mut p.options.lists_statuses)),
    flag("--report-pid", "FILE", "write the process id of mpiexec to FILE, to output (-) or to errors (+)",
        |p| p.value().map(|path| p.options.pid_file = Some(path.into()))),
];

#[rustfmt::skip]
const JOB: &[Flag] = &[
    flag("--timeout", "SECONDS", "end the job after this long, saying what each rank was doing; 0 is no limit",
        |p| p.seconds().and_then(|limit| put(&mut p.options.timeout, limit))),
    flag("--grace", "SECONDS", "how long ranks have to save their work after a signal (default 30) or the timeout (3)",
        |p| p.seconds().and_then(|time| put(&mut p.options.grace, time))),
    flag("-initial-errhandler", "NAME", "mpi_errors_are_fatal (the default), mpi_errors_abort or mpi_errors_return",
        Parser::initial_errhandler),
    flag("--check -check_mpi", "", "look for what works only by luck (sets TUTTI_CHECK)",
        |p| p.set("TUTTI_CHECK", "on")),
    flag("--reproducible", "", "make every MPI_SUM of floats exact, so that no layout changes it (sets TUTTI_REPRODUCIBLE)",
        |p| p.set("TUTTI_REPRODUCIBLE", "on")),
    flag("-nfg", "F", "run F ranks in each process, as coroutines (sets TUTTI_NFG)",
        |p| p.count().and_then(|count| p.set("TUTTI_NFG", count.to_string()))),
    flag("--with-ft", "ulfm", "let the job go on when a rank dies",
        Parser::with_fault_tolerance),
    flag("-disable-auto-cleanup --enable-recovery", "", "the same, but end with the dead rank's status",
        |p| p.tolerate(Remembering)),
    flag("--trace", "FILE.json", "record calls and messages, for Perfetto and tutti report",
        |p| p.value().and_then(|file| p.set(trace::SETTING, file))),
    flag("--profile", "", "print each call site's time, waiting and bytes at the end (sets TUTTI_PROFILE)",
        |p| p.set("TUTTI_PROFILE", "on")),
    flag("--gdb", "[RANK]", "start that rank, or rank 0, under gdb, which gets the keyboard and Ctrl-C",
        Parser::debugger),
    flag("-usize", "N", "the value of MPI_UNIVERSE_SIZE: a number, SYSTEM (the slots) or INFINITE",
        Parser::universe_size),
    flag("-h --help", "", "print the flags",
        |p| put(&mut p.answer, super::help::text())),
    flag("-V --version -info", "", "print the version",
        |p| put(&mut p.answer, format!("Tutti {VERSION} (mpiexec)\n"))),
];

#[rustfmt::skip]
const ACCEPTED: &[Flag] = &[
    flag("--allow-run-as-root -envall -genvall -disable-x -ordered-output --report-state-on-timeout --noprefix \
          --no-app-prefix --enable-prte-prefix-by-default --enable-orterun-prefix-by-default --do-not-resolve \
          --report-child-jobs-separately --leave-session-attached -noconf -disable-hostname-propagation", "",
        "this is always so", |_| Ok(())),
    flag("-v -verbose -q --quiet -silent-abort -prot --show-progress --no-ready-msg --debug-daemons \
          --debug-daemons-file --display-allocation --display-devel-allocation --display-topo --get-stack-traces \
          --hetero-nodes -pmi-port", "",
        "it is about another launcher's own workings or messages", |_| Ok(())),
    flag("--prefix --pmix-prefix --app-pmix-prefix --launch-agent --tmpdir --personality --max-vm-size --spawn-timeout \
          --gpu-support -rmk -demux -topolib -localhost -branch-count -memory-alloc-kinds -mpi-memory-alloc-kinds", "VALUE",
        "the same, with a value", |p| p.value().map(drop)),
];

/// Flags that would change what a job does, each with what to do instead.
#[rustfmt::skip]
pub const REFUSED: &[(&str, &str)] = &[
    ("-arch -order-nodes", "name the hosts in order, with -hosts"),
    ("-file", "use -configfile"),
    ("-rankmap --slot-list", "use --rankfile"),
    ("-binding -cpu-bind", "use -bind-to, or I_MPI_PIN_DOMAIN"),
    ("-membind", "start the program through numactl"),
    ("--append-env --prepend-env --append-envar --prepend-envar", "give the whole value, with -x"),
    ("-umask --set-sid", "set that for mpiexec itself"),
    ("--set-cwd-to-session-dir", "use -wdir"),
    ("--preload-binary --preload-files -hybrid-hosts", "put the files at one path on every host"),
    ("-enable-x", "use -launcher-exec 'ssh -X'"),
    ("--xterm -gdb-args -gtool -gtoolfile -aps -mps --stop-on-exec --stop-in-init --stop-in-app",
        "put the tool before the program, and part ranks that differ by ':'"),
    ("--xml --xml-file", "use --tag-output"),
    ("--forward-signals", "SIGUSR1, SIGUSR2 and the signals that end or suspend a job are always passed on"),
    ("--runtime-options --continuous --max-restarts", "see --with-ft, --timeout and --dry-run"),
    ("-nameserver --ompi-server --dvm --system-server --report-uri", "pass a port's name in a file"),
    ("--pset", "make the group with MPI_Comm_split"),
];
