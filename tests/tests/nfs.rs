//! Files on a real NFS server, through two mounts, in an emulated machine with no network card. See `tests/nfs`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tutti_tests::{command, compile, has_tool, prefix, run_within, skip};

const QEMU: &str = "qemu-system-x86_64";

#[test]
fn files_work_through_two_nfs_clients() {
    let guest = env::var_os("GUEST_PREFIX").map_or_else(|| xtask::target().join("guest"), PathBuf::from);
    if !cfg!(target_arch = "x86_64") || !guest.join("initrd").exists() {
        return skip("x86-64, and the kernel that tests/nfs/fetch unpacks");
    } else if !has_tool(QEMU) {
        return;
    }
    let (tests, job) = (xtask::root().join("tests"), tempfile::tempdir().unwrap());
    let quoted = |path: &Path| shell_words::quote(path.to_str().unwrap()).into_owned();
    let [stale, files, errors] =
        ["nfs/stale.c", "c/files.c", "c/file_errors.c"].map(|source| quoted(&compile(&tests.join(source))));
    let [tutti, tools, serve] = [prefix(), &guest, &tests.join("nfs/serve.sh")].map(quoted);
    let script = format!(
        "set -ex; export PATH={tutti}/bin:/usr/sbin:/usr/bin:/sbin:/bin; guest={tools}; . {serve}
        delegations 0; on_two_hosts 1 {stale} names; on_two_hosts 1 {files} brief; on_two_hosts 2 {errors}
        delegations 1; on_two_hosts 1 {stale}"
    );
    fs::write(job.path().join("job.sh"), script).unwrap();

    let shared = |path: &Path, tag| {
        format!("local,path={},mount_tag={tag},security_model=none,readonly=on,multidevs=remap", path.display())
    };
    let mut qemu = command(QEMU);
    qemu.args(["-accel", "tcg", "-cpu", "max,vendor=GenuineIntel", "-smp", "2", "-m", "1024", "-no-reboot"]);
    qemu.args(["-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio"]);
    qemu.args(["-virtfs", &shared("/".as_ref(), "host"), "-virtfs", &shared(job.path(), "job")]);
    qemu.arg("-kernel").arg(guest.join("kernel")).arg("-initrd").arg(guest.join("initrd"));
    let outcome = run_within(480, qemu.args(["-append", "console=ttyS0 quiet panic=-1 mitigations=off"]));
    assert!(outcome.stdout.contains("job: status 0"), "{outcome}");
}
