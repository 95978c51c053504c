//! A GPU on paper: a [`Driver`] that runs nothing, and refuses what the real GPU would.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use tilefuse::__testing::{
    Compiled, Driver, Entry, LaunchConfig, Loaded, Rows, compile_with, device_with_driver,
    driver_error,
};
use tilefuse::{Device, Result};

use super::table::{GpuModel, MOST_BLOCKS, PARAMETER_BYTES, STATIC_SHARED_BYTES};

/// Longer writes are forgotten. Shorter ones are the words by which kernels report, and since no
/// kernel runs, they go on saying that nothing has failed.
const KEPT_BYTES: usize = 64;

/// More memory than any GPU has.
const TOO_MANY_BYTES: usize = 1 << 40;

/// An NVRTC and a GPU that it compiles for.
#[derive(Clone, Debug)]
pub struct Target {
    /// `None` for the NVRTC that the library finds.
    pub place: Option<PathBuf>,
    pub version: (u32, u32),
    pub gpu: GpuModel,
}

impl Target {
    /// The kernels of `source`, which must compile without a warning from the assembler: that is
    /// how it tells of launch bounds that the GPU cannot meet.
    pub fn compile(&self, name: &str, source: &str) -> Result<Compiled> {
        let architecture = self.gpu.limits.architecture;
        let compiled = compile_with(self.place.as_deref(), name, source, architecture)?;
        let is_warning = |line: &str| line.starts_with("ptxas warning");
        require(!compiled.log.lines().any(is_warning), || compiled.log.clone())?;
        for entry in &compiled.entries {
            require(entry.shared_bytes <= STATIC_SHARED_BYTES, || format!("{entry:?}"))?;
        }
        Ok(compiled)
    }

    /// The GPU, with its kernels compiled, so that their registers and static shared memory count.
    pub fn device(&self) -> Device {
        open(self.gpu, Some(self.clone()))
    }
}

/// The GPU, with no kernel compiled.
pub fn without_compiler(gpu: GpuModel) -> Device {
    open(gpu, None)
}

fn open(gpu: GpuModel, target: Option<Target>) -> Device {
    device_with_driver(gpu.name, gpu.limits, 0, Paper { gpu, target, state: Mutex::default() })
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(driver_error(fault())) }
}

struct Paper {
    gpu: GpuModel,
    target: Option<Target>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    allocated: u64,
    written: BTreeMap<u64, u8>,
    entries: Vec<Entry>,
}

impl Paper {
    fn entry(&self, function: u64) -> Entry {
        self.state.lock().unwrap().entries[function as usize].clone()
    }
}

impl Driver for Paper {
    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        if bytes >= TOO_MANY_BYTES {
            return Ok(None);
        }
        let mut state = self.state.lock().unwrap();
        let address = 512 + state.allocated;
        state.allocated += bytes.next_multiple_of(512) as u64;
        Ok(Some(address))
    }

    fn free(&self, _: u64) -> Result<()> {
        Ok(())
    }

    fn write(&self, rows: Rows, bytes: &[u8]) -> Result<()> {
        if bytes.len() <= KEPT_BYTES {
            self.state.lock().unwrap().written.extend((rows.start..).zip(bytes.iter().copied()));
        }
        Ok(())
    }

    fn read(&self, rows: Rows, bytes: &mut [u8]) -> Result<()> {
        bytes.fill(0);
        let state = self.state.lock().unwrap();
        for (address, &byte) in state.written.range(rows.start..rows.start + bytes.len() as u64) {
            bytes[(address - rows.start) as usize] = byte;
        }
        Ok(())
    }

    fn copy(&self, _: u64, _: u64, _: usize) -> Result<()> {
        Ok(())
    }

    fn load(&self, name: &str, source: &str, entries: &[&str]) -> Result<Loaded> {
        let compiled =
            self.target.as_ref().map(|target| target.compile(name, source)).transpose()?;
        let mut state = self.state.lock().unwrap();
        let first = state.entries.len() as u64;
        state.entries.extend(entries.iter().map(|&name| match &compiled {
            Some(all) => all.entries.iter().find(|entry| entry.name == name).expect(name).clone(),
            None => Entry { name: name.to_owned(), ..Entry::default() },
        }));
        let functions = (first..state.entries.len() as u64).collect();
        Ok(Loaded {
            functions,
            compiled: compiled.is_some(),
            log: compiled.map(|one| one.log).unwrap_or_default(),
        })
    }

    fn launch(&self, function: u64, launch: LaunchConfig, arguments: &[u64]) -> Result<()> {
        self.blocks_per_sm(function, launch)?;
        let bytes = size_of_val(arguments);
        require(launch.blocks <= MOST_BLOCKS && bytes <= PARAMETER_BYTES, || {
            format!("{launch:?} with {bytes} bytes of parameters")
        })
    }

    /// Where a driver would give 0 this fails, since the library would hide that by another schedule.
    fn blocks_per_sm(&self, function: u64, launch: LaunchConfig) -> Result<u32> {
        let entry = self.entry(function);
        let shared_bytes = entry.shared_bytes + launch.shared_bytes;
        let blocks = self.gpu.occupancy(launch.threads, entry.registers, shared_bytes);
        require(blocks > 0, || format!("no room for {launch:?} of {entry:?}")).map(|()| blocks)
    }

    fn launch_cooperative(
        &self,
        function: u64,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<bool> {
        let limits = &self.gpu.limits;
        let room = self.blocks_per_sm(function, launch)? * limits.sm_count;
        require(limits.has_cooperative_launch && launch.blocks <= room, || {
            format!("{launch:?} cannot run together")
        })?;
        self.launch(function, launch, arguments).map(|()| true)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
