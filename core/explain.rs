//! Tells the user what their calls did: the schedules that were chosen, and the kernels that ran.

use std::cell::RefCell;
use std::fmt;
use std::time::Duration;

/// Runs `calls`, and gives what it returns with a report of the kernels that it ran on this thread.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[pairwise]
/// fn gap(a: f32, b: f32) -> f32 {
///     (a - b).abs()
/// }
///
/// let xs = Device::best()?.upload(&[0.0, 1.0, 3.0])?;
/// let (sums, report) = tilefuse::explain(|| gap::over(&xs, &xs).sum());
/// println!("{report}");
/// assert!(sums?.len() == 3 && report.schedules[0].starts_with("`gap`"));
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub fn explain<R>(calls: impl FnOnce() -> R) -> (R, Report) {
    /// Ends the innermost report, even if `calls` panics.
    struct Open;
    impl Drop for Open {
        fn drop(&mut self) {
            OPEN.with_borrow_mut(Vec::pop);
        }
    }
    OPEN.with_borrow_mut(|open| open.push(Report::default()));
    let _open = Open;
    let result = calls();
    (result, OPEN.with_borrow_mut(|open| open.last_mut().map(std::mem::take)).unwrap_or_default())
}

/// What [`explain`] saw. Print it with `{}`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Each schedule that was chosen, once, in words. The wording may change in any release.
    pub schedules: Vec<String>,
    /// The CUDA kernels that were launched, in the order of their first launches. The CPU has none.
    pub kernels: Vec<KernelReport>,
    /// What tells each of those from others of its name.
    identities: Vec<(usize, u32)>,
}

/// One CUDA kernel in a [`Report`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KernelReport {
    /// As a profiler shows it: the name of the Rust function, and a suffix.
    pub name: String,
    /// How many times it was launched.
    pub launches: u64,
    /// The blocks of its largest launch.
    pub blocks: u32,
    /// The threads of a block.
    pub threads: u32,
    /// The shared memory of a block.
    pub shared_bytes: u32,
    /// The registers of a thread.
    pub registers: u32,
    /// The bytes of a thread's spill stores and spill loads, as the compiler counts them.
    pub spill_bytes: u32,
    /// How long this process took to compile the source that it is in, or `None` if the disk cache
    /// had it.
    pub compile_time: Option<Duration>,
}

thread_local! {
    /// The reports that this thread is making, outermost first.
    static OPEN: RefCell<Vec<Report>> = const { RefCell::new(Vec::new()) };
}

fn each_open(note: impl FnMut(&mut Report)) {
    // A call in the destructor of another thread-local has no report to go to.
    let _ = OPEN.try_with(|open| open.borrow_mut().iter_mut().for_each(note));
}

/// Notes how a call of the kernel `name` is laid out.
pub(crate) fn schedule(name: &str, how: impl fmt::Display) {
    log::debug!("`{name}`: {how}");
    each_open(|report| {
        let line = format!("`{name}`: {how}");
        if !report.schedules.contains(&line) {
            report.schedules.push(line);
        }
    });
}

/// Notes a call that the CPU runs, which has no choice of schedules.
pub(crate) fn on_cpu(name: &str) {
    let threads = fmt::from_fn(|f| write!(f, "{}", crate::pool::count()));
    schedule(name, format_args!("on the CPU, in blocks of SIMD lanes on up to {threads} threads"));
}

/// Notes launches of the loaded function at this `address`.
pub(crate) fn launch(address: usize, describe: impl Fn() -> KernelReport) {
    each_open(|report| {
        let new = describe();
        let identity = (address, new.threads);
        let Some(place) = report.identities.iter().position(|&old| old == identity) else {
            report.identities.push(identity);
            return report.kernels.push(new);
        };
        let old = &mut report.kernels[place];
        (old.launches, old.blocks) = (old.launches + new.launches, old.blocks.max(new.blocks));
        old.shared_bytes = old.shared_bytes.max(new.shared_bytes);
    });
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels = self.kernels.iter().map(|kernel| format!("  {kernel}"));
        f.write_str(&self.schedules.iter().cloned().chain(kernels).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, launches, blocks, threads, shared_bytes, registers, spill_bytes, .. } =
            self;
        write!(
            f,
            "{name}: {launches} x {blocks} blocks of {threads} threads, {registers} registers, \
             {spill_bytes} bytes of spills, {shared_bytes} bytes shared, "
        )?;
        match self.compile_time {
            Some(time) => write!(f, "compiled in {time:.0?}"),
            None => f.write_str("from the cache"),
        }
    }
}
