//! How much memory this process has, and how much it uses.

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// The most memory that the process can use: its cgroup's limit, or else all of the machine's. It is `None`
/// if the system tells neither.
pub fn available() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let machine = system.total_memory();
    let cgroup = this_process(&mut system).and_then(Process::cgroup_limits);
    Some(cgroup.map_or(machine, |limits| limits.total_memory.min(machine)))
}

/// The process's resident size, if the system tells it.
pub fn resident() -> Option<u64> {
    this_process(&mut System::new().ok()?).map(Process::memory)
}

fn this_process(system: &mut System) -> Option<&Process> {
    let id = sysinfo::get_current_pid().ok()?;
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
    system.process(id)
}
