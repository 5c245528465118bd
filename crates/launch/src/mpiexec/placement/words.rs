//! The words in which Open MPI, Hydra and Intel MPI ask for a placement. Letter case plays no part.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tutti_sys::machine::MAX_CPUS;

use super::topology::Unit;
use super::{Bind, Map, Placement, Ranking, Units};
use crate::options::count;

const UNITS: &str = "hwthread, core, l1cache, l2cache, l3cache, numa, socket";

/// What `--map-by` can say beside a [`Placement`].
#[derive(Default)]
pub struct Extras {
    pub rank_file: Option<PathBuf>,
    pub host_file: Option<PathBuf>,
    pub skips_this_host: bool,
    pub forbids_oversubscription: bool,
}

fn unit(word: &str) -> Option<Unit> {
    Some(match word {
        "hwthread" | "hwt" | "thread" | "pu" => Unit::Thread,
        "core" => Unit::Core,
        "numa" => Unit::Numa,
        "socket" | "package" | "skt" => Unit::Socket,
        "machine" | "board" | "node" => Unit::Host,
        _ => match word.strip_prefix('l')?.split_at_checked(1)? {
            (level @ ("1" | "2" | "3" | "4" | "5"), "" | "cache" | "dcache" | "ucache" | "icache") => {
                Unit::Cache(level.parse().ok()?)
            }
            _ => return None,
        },
    })
}

/// Reads `0-3,8`.
pub fn numbers(text: &str) -> Result<Vec<usize>> {
    let number = |word: &str| word.trim().parse().ok().filter(|&number| number < MAX_CPUS);
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())
    };
    let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
    Ok(ranges
        .with_context(|| format!("'{text}' is not a list of numbers below {MAX_CPUS}, such as 0-3,8"))?
        .into_iter()
        .flatten()
        .collect())
}

/// Open MPI takes any start of a word. Two letters tell all of ours apart.
pub fn abbreviates(word: &str, whole: &str) -> bool {
    word.len() >= 2 && whole.starts_with(word)
}

/// Reads a unit with Hydra's count or Open MPI's modifiers, `none`, `rr` or `user:0+1,2+3`.
pub fn bind(text: &str) -> Result<Bind> {
    let lower = text.to_lowercase();
    let (first, rest) = lower.split_once(':').unwrap_or((&lower, ""));
    let mut units = match first {
        "none" => return Ok(Bind::None),
        "rr" => return Ok(Bind::RoundRobin),
        "user" => {
            return rest.split(',').map(|set| numbers(&set.replace('+', ","))).collect::<Result<_>>().map(Bind::User);
        }
        "cpu-list" | "cpulist" => if rest.contains("ordered") { Unit::Core } else { Unit::Host }.one(),
        _ => unit(first).with_context(|| format!("'{text}' is not none, {UNITS}, rr or user:LIST"))?.one(),
    };
    for word in rest.split([':', ',']).filter(|word| !word.is_empty()) {
        match word {
            _ if word.starts_with(|letter: char| letter.is_ascii_digit()) => units.count = count(word)?,
            _ if ["overload-allowed", "if-supported", "ordered"].iter().any(|whole| abbreviates(word, whole)) => {}
            _ => bail!("'{word}' is not a count, overload-allowed or if-supported"),
        }
    }
    Ok(Bind::Units(units))
}

/// Reads `I_MPI_PIN_DOMAIN`.
pub fn domain(text: &str) -> Result<Bind> {
    let lower = text.to_lowercase();
    if let Some(masks) = lower.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return masks.split(',').map(mask).collect::<Result<_>>().map(Bind::Listed);
    }
    let (size, layout) = lower.split_once(':').unwrap_or((&lower, "compact"));
    ensure!(
        ["compact", "platform"].contains(&layout),
        "the layout '{layout}' is not supported; use --map-by or a list of masks"
    );
    Ok(match size {
        "omp" => Bind::Threads,
        "auto" => Bind::Share,
        "cache" => Bind::Units(Unit::LastCache.one()),
        _ => match (unit(&size.replace("cache", "l")), count(size)) {
            (Some(unit), _) => Bind::Units(unit.one()),
            (_, Ok(count)) => Bind::Units(Units { unit: Unit::Thread, count }),
            _ => bail!("'{text}' is not omp, auto, a size, core, cache, numa, socket, node or a list of masks"),
        },
    })
}

/// The bits that are set in a hexadecimal number of any length.
fn mask(text: &str) -> Result<Vec<usize>> {
    let digits: Option<Vec<_>> =
        text.trim().trim_start_matches("0x").chars().rev().map(|digit| digit.to_digit(16)).collect();
    let bits =
        |digits: Vec<u32>| Vec::from_iter((0..4 * digits.len()).filter(|bit| digits[bit / 4] >> (bit % 4) & 1 == 1));
    digits
        .map(bits)
        .filter(|bits| !bits.is_empty())
        .with_context(|| format!("'{text}' is not a hexadecimal mask of CPUs"))
}

/// Reads `I_MPI_PIN_PROCESSOR_LIST`.
pub fn processors(text: &str) -> Result<Bind> {
    Ok(match text.to_lowercase().as_str() {
        "all" => Bind::RoundRobin,
        "allcores" => Bind::Units(Unit::Core.one()),
        "allsocks" | "allsockets" => Bind::Units(Unit::Socket.one()),
        _ => Bind::Listed(numbers(text)?.into_iter().map(|cpu| vec![cpu]).collect()),
    })
}

pub fn ranking(text: &str) -> Result<Ranking> {
    let lower = text.to_lowercase();
    let (first, rest) = lower.split_once(':').unwrap_or((&lower, ""));
    Ok(match (first, unit(first), rest) {
        ("slot", _, "") => Ranking::Slot,
        ("node", _, "") => Ranking::Node,
        // The forms with a unit are Open MPI 4's.
        ("fill", _, "") | (_, Some(Unit::Core | Unit::Thread), "") | (_, Some(_), "fill") => Ranking::Fill,
        ("span", _, "") | (_, Some(_), "span") => Ranking::Span,
        (_, Some(_), "") => Ranking::Slot,
        _ => bail!("'{text}' is not slot, node, fill or span"),
    })
}

impl Placement {
    pub fn bind_to(&mut self, text: &str) -> Result<()> {
        self.bind = Some(bind(text)?);
        self.may_overload |= text.to_lowercase().contains(":overload");
        Ok(())
    }

    /// Reads a policy and its modifiers, with `:` between. The policy may be empty.
    pub fn map_by(&mut self, text: &str, extras: &mut Extras) -> Result<()> {
        let mut words = text.split(':');
        let first = words.next().unwrap_or_default().to_lowercase();
        self.map = match first.as_str() {
            "" => self.map,
            "slot" => Some(Map::Slot),
            "node" => Some(Map::Node),
            "seq" | "rankfile" => Some(Map::Sequential),
            "ppr" => {
                let (ranks, word) = (count(words.next().unwrap_or_default())?, words.next().unwrap_or_default());
                // Open MPI 4 lets a modifier follow a comma.
                let (word, modifier) = word.split_once(',').unwrap_or((word, ""));
                self.modify(modifier, extras)?;
                self.per_unit(
                    ranks,
                    unit(&word.to_lowercase()).with_context(|| format!("'{word}' is not {UNITS} or node"))?,
                )
            }
            _ if first.starts_with("pe-list=") => self.modify(&first, extras).map(|()| self.map)?,
            _ => {
                let unit = unit(&first)
                    .with_context(|| format!("'{text}' is not slot, node, {UNITS}, ppr:N:UNIT, seq or rankfile"))?;
                Some(Map::Units(unit.one()))
            }
        };
        words.try_for_each(|word| self.modify(word, extras))?;
        if first == "rankfile" {
            extras.rank_file = Some(extras.host_file.take().context("rankfile needs :FILE=PATH")?);
        }
        Ok(())
    }

    /// The map that gives each `unit` so many `ranks`.
    pub fn per_unit(&mut self, ranks: u32, unit: Unit) -> Option<Map> {
        if unit == Unit::Host {
            self.per_host = Some(ranks);
        }
        Some(if unit == Unit::Host { Map::Slot } else { Map::PerUnit(ranks, unit) })
    }

    fn modify(&mut self, modifier: &str, extras: &mut Extras) -> Result<()> {
        let (name, value) = modifier.split_once('=').unwrap_or((modifier, ""));
        let name = name.to_lowercase();
        let is = |whole| abbreviates(&name, whole);
        match (name.as_str(), &mut self.map) {
            ("", _) => {}
            ("file", _) => extras.host_file = Some(value.into()),
            ("pe-list", _) => self.cpu_set = numbers(value)?,
            _ if modifier.contains(',') => modifier.split(',').try_for_each(|word| self.modify(word, extras))?,
            ("pe", _) => self.cpus_per_rank = Some(count(value)?),
            (_, Some(Map::Units(units))) if name.starts_with(|letter: char| letter.is_ascii_digit()) => {
                units.count = count(&name)?
            }
            _ if is("span") => self.spans = true,
            _ if is("oversubscribe") => self.may_overload = true,
            _ if is("ordered") => _ = self.bind.get_or_insert(Bind::Units(self.cpu().one())),
            _ if is("hwtcpus") => self.counts_threads = true,
            _ if is("corecpus") => self.counts_threads = false,
            // Spawned ranks are never bound.
            _ if is("inherit") || is("noinherit") => {}
            _ if is("nooversubscribe") => extras.forbids_oversubscription = true,
            _ if is("nolocal") => extras.skips_this_host = true,
            _ => bail!(
                "'{modifier}' is not PE=N, SPAN, OVERSUBSCRIBE, NOOVERSUBSCRIBE, NOLOCAL, HWTCPUS, PE-LIST=CPUS or FILE=PATH"
            ),
        }
        Ok(())
    }
}
