//! Landlock for files, ports and signals, and a seccomp filter for what Landlock does not see.

use std::path::Path;
use std::sync::LazyLock;
use std::{io, thread};

use landlock::{
    ABI, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};

use super::{Sandbox, Unavailable, filter};
use crate::program::Program;

/// The first version that covers truncating a file.
const OLDEST: ABI = ABI::V3;
const DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

pub(super) fn check(sandbox: &Sandbox) -> Result<(), Unavailable> {
    static FILES: LazyLock<Result<(), Unavailable>> = LazyLock::new(|| {
        confined(&Sandbox::default(), || Ok(())).map_err(|error| {
            Unavailable(format!("it needs Linux 6.2 or later with Landlock and seccomp switched on ({error})"))
        })
    });
    FILES.clone()?;
    if closes_ports(sandbox) && required().handle_access(AccessNet::ConnectTcp).is_err() {
        return Err(Unavailable("with the network on, it needs Linux 6.7 or later to close Cairn's port".to_owned()));
    }
    Ok(())
}

pub(crate) fn start<T: Send>(
    sandbox: &Sandbox,
    executable: &Path,
    program: &Program,
    spawn: impl FnOnce(&Path, &Program) -> io::Result<T> + Send,
) -> io::Result<T> {
    confined(sandbox, || spawn(executable, program))
}

/// Both mechanisms bind one thread and its children for good, so `work` gets a thread that ends with it. That spares a
/// `fork`, and a helper program.
fn confined<T: Send>(sandbox: &Sandbox, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, || {
            restrict(sandbox).map_err(io::Error::other)?;
            filter::apply(sandbox).map_err(io::Error::other)?;
            work()
        })?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the sandbox could not be set up")))
    })
}

fn required() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn closes_ports(sandbox: &Sandbox) -> bool {
    sandbox.network && !sandbox.closed_ports.is_empty()
}

fn restrict(sandbox: &Sandbox) -> Result<(), RulesetError> {
    let writing = AccessFs::from_write(OLDEST);
    let mut rules = required().handle_access(writing)?;
    if closes_ports(sandbox) {
        rules = rules.handle_access(AccessNet::ConnectTcp)?;
    }
    // Signals are confined from Linux 6.12 on, and are no part of what the sandbox promises.
    let mut rules = rules.set_compatibility(CompatLevel::BestEffort).scope(Scope::Signal)?.create()?;
    // A device node would lead from a writable folder to the whole disk.
    let granted = writing & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    rules = rules.add_rules(path_beneath_rules(&sandbox.writable, granted))?;
    rules = rules.add_rules(path_beneath_rules(DEVICES, granted))?;
    if closes_ports(sandbox) {
        // Landlock only grants, so closing one port takes a rule for each of the others.
        for port in (0..=u16::MAX).filter(|port| !sandbox.closed_ports.contains(port)) {
            rules = rules.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
        }
    }
    rules.restrict_self().map(drop)
}
