//! Deals a host's GPUs out to its ranks.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::program::Recipe;

pub const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// What `--list-gpus` prints.
pub fn list() -> Result<String> {
    Ok(tutti_cuda::devices()?.iter().map(|device| format!("{} {}\n", device.pci_address, device.name)).collect())
}

/// The value of [`VARIABLE`] for each rank, of which `ranks` has the CPUs. They share out what `recipe` would show them all.
pub fn assign(recipe: &Recipe, ranks: &[Vec<usize>], each: usize) -> Result<Vec<String>> {
    // The driver reads the variable once, and starts threads. So another process asks it.
    let mut lister = Command::new(env::current_exe()?);
    let listed =
        lister.arg("--list-gpus").env_clear().envs(&recipe.variables).output().context("cannot list the GPUs")?;
    ensure!(listed.status.success(), "cannot list the GPUs: {}", String::from_utf8_lossy(&listed.stderr).trim_end());
    let (lines, machine) = (String::from_utf8_lossy(&listed.stdout), recipe.machine().whole());
    let near = Vec::from_iter(lines.lines().filter_map(|line| Some(machine.near_device(line.split_once(' ')?.0))));
    ensure!(each <= near.len(), "each rank is to have {each} of this host's GPUs, but CUDA shows {}", near.len());
    let visible = recipe.variables.get(OsStr::new(VARIABLE)).map(OsString::as_os_str).map(OsStr::to_string_lossy);
    let name = |device: usize| {
        visible
            .as_ref()
            .and_then(|list| list.split(',').nth(device))
            .map_or(device.to_string(), |name| name.trim().into())
    };
    Ok(deal(&near, ranks, each).into_iter().map(|own| Vec::from_iter(own.into_iter().map(name)).join(",")).collect())
}

/// Gives each rank `each` of the devices, of which `near` has the nearest CPUs. An even load comes before nearness.
fn deal(near: &[Vec<usize>], ranks: &[Vec<usize>], each: usize) -> Vec<Vec<usize>> {
    let (mut dealt, mut users) = (vec![Vec::new(); ranks.len()], vec![0; near.len()]);
    let fair_share = (ranks.len() * each).div_ceil(near.len());
    for is_choosy in [true, false] {
        for (own, cpus) in dealt.iter_mut().zip(ranks) {
            let suits = |device: usize, users: usize| {
                !is_choosy || users < fair_share && cpus.iter().all(|cpu| near[device].contains(cpu))
            };
            while own.len() < each
                && let Some(device) =
                    (0..near.len()).filter(|&it| !own.contains(&it) && suits(it, users[it])).min_by_key(|&it| users[it])
            {
                users[device] += 1;
                own.push(device);
            }
        }
    }
    dealt
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_get_near_devices_while_those_last() {
        // The first two devices are on the second socket.
        let near = [64..128, 64..128, 0..64, 0..64].map(Vec::from_iter);
        let deal =
            |cpus: &[usize], each| deal(&near, &Vec::from_iter(cpus.iter().map(|&cpu| vec![cpu])), each).concat();
        assert_eq!(deal(&[0, 1, 64, 65], 1), [2, 3, 0, 1]);
        assert_eq!(deal(&[0, 1, 2, 64], 1), [2, 3, 1, 0]);
        assert_eq!(deal(&[0, 64], 2), [2, 3, 0, 1]);
        assert_eq!(deal(&[0, 1, 2, 3, 64, 65], 1), [2, 3, 2, 3, 0, 1]);
        assert_eq!(deal(&[64], 3), [0, 1, 2]);
    }
}
