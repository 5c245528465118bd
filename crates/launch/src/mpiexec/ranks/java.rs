//! Lets ranks that run `java` find the package `mpi`.

use std::env;
use std::ffi::OsString;
use std::path::Path;

/// The command, with this installation's `mpi.jar` added if it starts a Java machine.
///
/// The jar goes on the boot class path, which `-cp`, `-jar`, `CLASSPATH` and argument files all leave alone.
pub fn with_jar(command: &[OsString]) -> Vec<OsString> {
    let mut command = command.to_vec();
    if Path::new(&command[0]).ends_with("java")
        && let Ok(launcher) = env::current_exe()
        && let Some(jar) = launcher.ancestors().nth(2).map(|prefix| prefix.join("lib/mpi.jar"))
        && jar.is_file()
    {
        command.insert(1, OsString::from_iter(["-Xbootclasspath/a:".as_ref(), jar.as_os_str()]));
    }
    command
}
