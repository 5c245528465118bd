//! What is decided once all the flags are known: the defaults that variables give, the hosts and the number of ranks.

use std::env;
use std::ffi::OsStr;

use anyhow::{Context, Result, ensure};

use super::{LONGEST_PATIENCE, Options, Parser, count, seconds};
use crate::hosts::remote::Kind;
use crate::hosts::{self, list, schedulers};
use crate::placement::topology::{Topology, Unit};
use crate::placement::{Bind, Map, rankfile, words};
use crate::ranks::program::Recipe;
use crate::textfile;
use crate::trace::Trace;

/// Open MPI's parameters, by their names in versions 4 and 5.
const BINDING: [&str; 2] = ["hwloc_base_binding_policy", "hwloc_default_binding_policy"];
const MAPPING: [&str; 2] = ["rmaps_base_mapping_policy", "rmaps_default_mapping_policy"];
const RANKING: [&str; 2] = ["rmaps_base_ranking_policy", "rmaps_default_ranking_policy"];
const AGENT: [&str; 2] = ["plm_rsh_agent", "plm_ssh_agent"];

impl Parser {
    pub(super) fn settle(mut self) -> Result<Options> {
        self.take_defaults()?;
        self.choose_launcher()?;
        let Self { mut options, extras, folder, search_path, .. } = self;
        for section in &mut options.sections {
            section.folder = section.folder.take().or(folder.clone());
            section.search_path = section.search_path.take().or(search_path.clone());
        }
        if let Some(path) = &extras.host_file {
            options.hosts = list::from_file(path)?;
        }
        if options.hosts.is_empty() {
            options.hosts = std::mem::take(&mut options.sections[0].hosts);
        }
        if options.hosts.is_empty() {
            options.hosts = schedulers::hosts()?;
        }
        if extras.skips_this_host {
            options.hosts.retain(|host| !hosts::own_aliases().contains(&host.name));
            ensure!(!options.hosts.is_empty(), "the job is to keep off this host, and has no other");
        }
        let topology = Topology::new(Recipe::new(&options.sections[0], &options.environment).machine().whole());
        options.policy = options.placement.policy(&topology)?;
        if let Some(path) = &extras.rank_file {
            (options.hosts, options.slots) =
                textfile::read(path, |text| rankfile::parse(text, &options.hosts))?.into_iter().unzip();
            options.sections.iter_mut().for_each(|section| section.hosts.clear());
            options.policy = hosts::Policy::default();
        }
        for section in &mut options.sections {
            section.count_ranks(options.policy.capacity(if section.hosts.is_empty() {
                &options.hosts
            } else {
                &section.hosts
            }))?;
        }
        let size: u64 = options.sections.iter().map(|section| u64::from(section.ranks)).sum();
        let placed = options.slots.len() as u64;
        ensure!(placed == 0 || size <= placed, "the rank file has no line for rank {placed}");
        ensure!(
            options.reader.is_none_or(|rank| u64::from(rank) < size),
            "{} is for a rank that the job lacks",
            if options.debugs_reader { "--gdb" } else { "standard input" }
        );
        if extras.forbids_oversubscription {
            let slots = if options.hosts.is_empty() {
                topology.parts(Unit::Core)?.len() as u32
            } else {
                options.policy.capacity(&options.hosts)
            };
            ensure!(size <= slots.into(), "{size} ranks would oversubscribe {slots} slots");
        }
        if crate::mpir::is_debugged() {
            // The agents hear nothing of us for as long as the debugger has us stopped.
            options.remote.patience = LONGEST_PATIENCE;
        }
        options.timeout.take_if(|limit| limit.is_zero());
        options.trace = Trace::asked_for(&mut options)?;
        Ok(options)
    }

    /// A variable as the first program will see it.
    fn variable_of_job(&self, name: &str) -> Option<String> {
        let given = self.options.environment.variables.iter().chain(&self.options.sections[0].environment.variables);
        let value = given.rev().find(|(found, _)| found == OsStr::new(name)).map(|(_, value)| value.clone());
        Some(value.or_else(|| env::var_os(name))?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// One of Open MPI's parameters, from a flag or a variable, with the name by which it was given.
    fn parameter(&self, names: [&str; 2]) -> Option<(String, String)> {
        let flag = self.parameters.iter().rev().find(|(name, _)| names.contains(&name.as_str())).cloned();
        flag.or_else(|| {
            names
                .iter()
                .flat_map(|name| [format!("OMPI_MCA_{name}"), format!("PRTE_MCA_{name}")])
                .find_map(|name| self.named(&name))
        })
    }

    fn named(&self, name: &str) -> Option<(String, String)> {
        Some((name.to_owned(), self.variable_of_job(name)?))
    }

    /// Lets the other launchers' variables say what no flag has.
    fn take_defaults(&mut self) -> Result<()> {
        let hydra_mapping = self.named("HYDRA_MAPPING");
        if let (None, Some((name, value))) = (self.options.placement.map, self.parameter(MAPPING).or(hydra_mapping)) {
            self.options.placement.fills = !name.starts_with("HYDRA");
            self.options.placement.map_by(&value, &mut self.extras).context(name)?;
        }
        if let (None, Some((name, value))) = (self.options.placement.ranking, self.parameter(RANKING)) {
            self.options.placement.ranking = Some(words::ranking(&value).context(name)?);
        }
        if self.options.placement.bind.is_none() && self.options.placement.cpus_per_rank.is_none() {
            self.options.placement.bind = self.default_binding()?;
        }
        if let (None, None, Some((name, value))) =
            (self.options.placement.per_host, self.options.placement.map, self.named("I_MPI_PERHOST"))
        {
            self.per_host(&value).context(name)?;
        }
        let timeout = ["MPIEXEC_TIMEOUT", "I_MPI_JOB_TIMEOUT"].into_iter().find_map(|name| self.named(name));
        if let (None, Some((name, value))) = (self.options.timeout, timeout) {
            self.options.timeout = Some(seconds(&value).context(name)?);
        }
        if let Some((_, list)) = self.parameter(["mca_base_env_list"; 2]) {
            list.split(';').filter(|word| !word.is_empty()).try_for_each(|word| self.export(word.as_ref()))?;
        }
        Ok(())
    }

    fn default_binding(&self) -> Result<Option<Bind>> {
        let is_off = |value: String| ["0", "off", "no", "disable", "false"].contains(&value.to_lowercase().as_str());
        if ["I_MPI_PIN", "MV2_ENABLE_AFFINITY", "MVP_ENABLE_AFFINITY"]
            .iter()
            .any(|name| self.variable_of_job(name).is_some_and(is_off))
        {
            return Ok(Some(Bind::None));
        }
        let sources = [
            (self.parameter(BINDING).or_else(|| self.named("HYDRA_BINDING")), words::bind as fn(&str) -> _),
            (self.named("I_MPI_PIN_DOMAIN"), words::domain),
            (self.named("I_MPI_PIN_PROCESSOR_LIST"), words::processors),
        ];
        sources.into_iter().find_map(|(given, read)| given.map(|(name, value)| read(&value).context(name))).transpose()
    }

    /// Reads a number, or Intel MPI's `all` or `allcores`.
    pub(super) fn per_host(&mut self, text: &str) -> Result<()> {
        match text {
            "all" => self.options.placement.map = Some(Map::PerUnit(1, Unit::Thread)),
            "allcores" => self.options.placement.map = Some(Map::PerUnit(1, Unit::Core)),
            _ => self.options.placement.per_host = Some(count(text)?),
        }
        Ok(())
    }

    fn choose_launcher(&mut self) -> Result<()> {
        let agent = self.parameter(AGENT).filter(|_| self.launcher.is_none());
        let remote = &mut self.options.remote;
        if let Some((name, commands)) = agent.filter(|_| remote.program.is_empty()) {
            // It may list several, of which Open MPI takes the first that it finds.
            remote.program = shell_words::split(commands.split(" : ").next().unwrap_or_default()).context(name)?;
        }
        let in_allocation = env::var_os("SLURM_JOB_ID").is_some() && remote.program.is_empty();
        remote.kind = self.launcher.unwrap_or(if in_allocation { Kind::Slurm } else { Kind::Ssh });
        ensure!(remote.kind != Kind::Fork || remote.program.is_empty(), "-launcher fork runs no -launcher-exec");
        Ok(())
    }
}
