//! How much more memory Linux will let this process touch.
//!
//! Containers, Slurm and systemd set their limits on control groups. The process's own group and
//! each of its ancestors may have one, which all processes below that group share.

use std::fs;
use std::path::{Path, PathBuf};

/// The least room that the machine and any group leave, with swap. `proc` is where procfs is mounted.
pub(super) fn available_bytes(proc: &Path) -> Option<u64> {
    let machine = fs::read_to_string(proc.join("meminfo")).ok()?;
    let mut memory = 1024 * field(&machine, "MemAvailable:")?;
    let (mut swap, mut both) = (1024 * field(&machine, "SwapFree:").unwrap_or(0), u64::MAX);
    for group in groups(proc).unwrap_or_default() {
        let read =
            |name| fs::read_to_string(group.join(format!("memory.{name}"))).unwrap_or_default();
        // The page cache counts as used, but the kernel drops it before it kills anything.
        let stat = read("stat");
        let pages = |name| field(&stat, &format!("total_{name}")).or(field(&stat, name));
        let cache: u64 = ["active_file", "inactive_file"].into_iter().filter_map(pages).sum();
        // A missing file, or the word `max`, is no limit.
        let room = |limit, used, cache| {
            let number = |name| read(name).trim().parse::<u64>().ok();
            let used = number(used).unwrap_or(0).saturating_sub(cache);
            number(limit).map_or(u64::MAX, |limit| limit.saturating_sub(used))
        };
        // Version 2 limits swap by itself, and version 1 the sum of memory and swap.
        memory = memory.min(room("max", "current", cache));
        swap = swap.min(room("swap.max", "swap.current", 0));
        memory = memory.min(room("limit_in_bytes", "usage_in_bytes", cache));
        both = both.min(room("memsw.limit_in_bytes", "memsw.usage_in_bytes", cache));
    }
    Some(both.min(memory + swap))
}

/// The folders of the process's memory group and of the ancestors that it can see.
fn groups(proc: &Path) -> Option<Vec<PathBuf>> {
    let read = |name| fs::read_to_string(proc.join("self").join(name)).ok();
    let (own, mounts) = (read("cgroup")?, read("mountinfo")?);
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let mut folders = Vec::new();
    for (controllers, path) in
        own.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'))
    {
        for mount in mounts.lines() {
            let fields: Vec<_> = mount.split(' ').collect();
            // A container's mount has a group other than the hierarchy's for its root.
            if let [_, _, _, root, point, .., kind, _, options] = fields[..]
                && let Ok(below) = Path::new(path).strip_prefix(root)
                && (kind == "cgroup2" && controllers.is_empty()
                    || kind == "cgroup" && has_memory(controllers) && has_memory(options))
            {
                folders.extend(below.ancestors().map(|group| Path::new(point).join(group)));
            }
        }
    }
    Some(folders)
}

/// The number after `name`, in lines of names and numbers.
fn field(text: &str, name: &str) -> Option<u64> {
    text.split_whitespace().skip_while(|word| *word != name).nth(1)?.parse().ok()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// What is available on a machine with 1000 KiB of memory and 100 of swap.
    fn available(cgroup: &str, mount: &str, files: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        let mount = format!("40 36 0:36 {mount}").replace('@', root.path().to_str().unwrap());
        let machine = "MemFree: 1 kB\nMemAvailable: 1000 kB\nSwapFree: 100 kB\n";
        let proc = [("meminfo", machine), ("self/cgroup", cgroup), ("self/mountinfo", &mount)];
        for (name, text) in proc.iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        available_bytes(root.path()).unwrap()
    }

    #[test]
    fn the_tightest_group_of_version_2_counts_with_all_that_its_members_use() {
        let within = |files| available("0::/job/step/task\n", "/ @ rw - cgroup2 none rw", files);
        assert_eq!(within(&[]), 1100 * 1024);
        let files = [
            ("job/step/memory.max", "max\n"),
            ("job/step/task/memory.max", "7000\n"),
            ("job/step/task/memory.current", "1000\n"),
            ("job/memory.max", "9000\n"),
            ("job/memory.current", "8000\n"),
            ("job/memory.stat", "anon 5000\ninactive_file 2000\nactive_file 1000\n"),
            ("job/memory.swap.max", "0\n"),
        ];
        assert_eq!(within(&files[..3]), 6000 + 100 * 1024);
        assert_eq!(within(&files), 4000);
    }

    #[test]
    fn version_1_counts_inside_a_container() {
        let files = [
            ("unit/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory.limit_in_bytes", "9000\n"),
            ("memory.usage_in_bytes", "8000\n"),
            ("memory.stat", "inactive_file 1\ntotal_inactive_file 2000\n"),
            ("unit/memory.memsw.limit_in_bytes", "5000\n"),
            ("unit/memory.memsw.usage_in_bytes", "1500\n"),
        ];
        let mount = "/box @ rw shared:9 - cgroup cgroup rw,memory";
        let within = |files| available("5:cpu:/\n4:memory:/box/unit\n0::/\n", mount, files);
        assert_eq!([within(&files[..4]), within(&files)], [3000 + 100 * 1024, 3500]);
    }
}
