//! A real NFS server and a real verbs device, in an emulated machine with no network card. See `tests/lab`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tutti_tests::{command, compile, has_tool, prefix, run_within, skip};

const QEMU: &str = "qemu-system-x86_64";

fn quoted(path: &Path) -> String {
    shell_words::quote(path.to_str().unwrap()).into_owned()
}

fn built(source: &str) -> String {
    quoted(&compile(&xtask::root().join("tests").join(source)))
}

#[test]
fn files_work_through_two_nfs_clients() {
    let [stale, files, errors] = ["lab/stale.c", "c/files.c", "c/file_errors.c"].map(built);
    let script = format!(
        "delegations 0; on_two_hosts 1 {stale} names; on_two_hosts 1 {files} brief; on_two_hosts 2 {errors}
        delegations 1; on_two_hosts 1 {stale}"
    );
    passes("nfs.sh", &script, 480);
}

/// `cargo xtask lab` sets `WHOLE_LAB`, for the programs that take minutes more.
#[test]
fn jobs_run_over_verbs_and_a_put_needs_no_call_at_its_target() {
    let [unattended, errors] = ["clients/unattended.c", "c/window_errors.c"].map(built);
    let mut script = format!("cd /run; on_verbs -n 2 {unattended} put; on_verbs -n 2 {errors}");
    let more = ["point_to_point", "requests", "large_traffic", "collectives", "collective_reductions", "windows"];
    let more = if env::var_os("WHOLE_LAB").is_some() { &more[..] } else { &[] };
    script.extend(more.iter().map(|name| format!("\non_verbs -n 3 {}", built(&format!("c/{name}.c")))));
    passes("verbs.sh", &script, 480 * (1 + more.len() as i64));
}

/// Runs `script` there after the one in `tests/lab` that is called `setting`, for at most `seconds`.
fn passes(setting: &str, script: &str, seconds: i64) {
    let guest = env::var_os("GUEST_PREFIX").map_or_else(|| xtask::target().join("lab"), PathBuf::from);
    if !cfg!(target_arch = "x86_64") || !guest.join("initrd").exists() {
        return skip("x86-64, and the kernel that tests/lab/fetch unpacks");
    } else if !has_tool(QEMU) {
        return;
    }
    let [tutti, tools, setting] = [prefix(), &guest, &xtask::root().join("tests/lab").join(setting)].map(quoted);
    let script =
        format!("set -ex; export PATH={tutti}/bin:/usr/sbin:/usr/bin:/sbin:/bin; guest={tools}; . {setting}\n{script}");
    let job = tempfile::tempdir().unwrap();
    fs::write(job.path().join("job.sh"), script).unwrap();

    let shared = |path: &Path, tag| {
        format!("local,path={},mount_tag={tag},security_model=none,readonly=on,multidevs=remap", path.display())
    };
    let mut qemu = command(QEMU);
    qemu.args(["-accel", "tcg", "-cpu", "max,vendor=GenuineIntel", "-smp", "2", "-m", "2048", "-no-reboot"]);
    qemu.args(["-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio"]);
    qemu.args(["-virtfs", &shared("/".as_ref(), "host"), "-virtfs", &shared(job.path(), "job")]);
    qemu.arg("-kernel").arg(guest.join("kernel")).arg("-initrd").arg(guest.join("initrd"));
    let outcome = run_within(seconds, qemu.args(["-append", "console=ttyS0 quiet panic=-1 mitigations=off"]));
    assert!(outcome.stdout.contains("job: status 0"), "{outcome}");
}
