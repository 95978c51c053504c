//! A [`Driver`] that runs CUDA source on the host, in the process of `tests/emulator/server.cpp`.
//!
//! A finding of the emulator's or a sanitizer's ends that process. Every call on the device then
//! fails with the finding's text, much as after a fault on a real GPU.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use tempfile::NamedTempFile;
use tilefuse::__testing::{
    Driver, LaunchConfig, Limits, Loaded, Rows, device_with_driver, driver_error,
};
use tilefuse::{Device, Result};

use super::host_compiler::HostCompiler;

/// A small GPU, so that small problems reach every schedule.
pub const LIMITS: Limits = Limits { sm_count: 4, ..Limits::H100 };

macro_rules! embed {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../emulator/", $name)))),*] };
}

const SERVER: &[(&str, &str)] =
    embed!("interface.h", "fiber.h", "scheduler.h", "scheduler.cpp", "server.cpp");
const HEADERS: &[(&str, &str)] = embed!("interface.h", "intrinsics.h", "cuda.h");

const SANITIZERS: &[&str] = &["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

/// The sanitizer's own stacks for locals do not follow a switch of fibers.
const ASAN_OPTIONS: &str = "detect_leaks=0:detect_stack_use_after_return=0:detect_odr_violation=0:\
    redzone=256:quarantine_size_mb=32:print_legend=0";

/// The order in which blocks, warps and lanes take their turns.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Forward,
    Reverse,
}

/// A new emulated GPU, or `None` after a skip. With no `pool_bytes`, each array is a fresh
/// allocation of its exact size, full of NaN.
pub fn start(order: Order, pool_bytes: usize) -> Option<Device> {
    start_with(order, pool_bytes, false)
}

/// One that others use too, so that it will not run blocks together, whatever its limits say.
pub fn start_crowded() -> Option<Device> {
    start_with(Order::Forward, 0, true)
}

fn start_with(order: Order, pool_bytes: usize, is_crowded: bool) -> Option<Device> {
    static SERVER: LazyLock<Result<PathBuf, String>> = LazyLock::new(build_server);
    let program = SERVER
        .as_ref()
        .inspect_err(|why| super::skip(&format!("the CUDA emulator: {why}")))
        .ok()?;
    // One of the two runs every launch that can be sliced in small pieces, as a long one is on a GPU.
    let limits =
        if matches!(order, Order::Reverse) { Limits { most_blocks: 3, ..LIMITS } } else { LIMITS };
    let order = format!("{order:?}").to_lowercase();
    let server = Mutex::new(Server::start(program, &order).expect("the emulator starts"));
    let emulator = Emulator { server, is_crowded };
    Some(device_with_driver(&format!("emulator, {order}"), limits, pool_bytes, emulator))
}

/// Fails only for want of a tool. A fault in the emulator's own source is a panic.
pub fn build_server() -> Result<PathBuf, String> {
    let compiler = HostCompiler::get()?;
    compiler
        .build(&[("empty.cpp", "int main() {}")], &[SANITIZERS, &["empty.cpp"]].concat())
        .map_err(|_| "the C++ compiler has no address and undefined-behaviour sanitizers")?;
    // The kernels are what is checked, so only they pay for it: the server just brings the
    // sanitizers' run time. Older ones clash with a randomly placed executable, hence `-no-pie`.
    let object = |source| {
        let built = compiler.build(SERVER, &["-O2", "-g1", "-fPIC", "-c", source]);
        built.unwrap_or_else(|log| panic!("{log}")).path.display().to_string()
    };
    let objects = ["scheduler.cpp", "server.cpp"].map(object);
    let link = [&objects[0], &objects[1], "-no-pie", "-rdynamic", "-ldl"];
    Ok(compiler
        .build(&[], &[SANITIZERS, &link].concat())
        .unwrap_or_else(|log| panic!("{log}"))
        .path)
}

/// As in `server.cpp`.
#[derive(Clone, Copy)]
enum Request {
    Allocate,
    Free,
    Write,
    Read,
    Copy,
    Find,
    LaunchConfig,
    LaunchCooperative,
}

pub struct Server {
    process: Child,
    findings: NamedTempFile,
}

impl Server {
    pub fn start(program: &Path, order: &str) -> io::Result<Self> {
        let findings = NamedTempFile::new()?;
        let process = Command::new(program)
            .arg(order)
            .env("ASAN_OPTIONS", ASAN_OPTIONS)
            .env_remove("LD_PRELOAD")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(findings.reopen()?)
            .spawn()?;
        Ok(Self { process, findings })
    }

    fn exchange(&mut self, header: [u64; 6], payload: &[u8], read: &mut [u8]) -> io::Result<u64> {
        let (Some(input), Some(output)) = (&mut self.process.stdin, &mut self.process.stdout)
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        input.write_all(bytemuck::bytes_of(&header))?;
        input.write_all(payload)?;
        let mut reply = [0; 8];
        output.read_exact(read)?;
        output.read_exact(&mut reply)?;
        Ok(u64::from_ne_bytes(reply))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        let _ = self.process.wait();
    }
}

pub struct Emulator {
    pub server: Mutex<Server>,
    pub is_crowded: bool,
}

impl Emulator {
    fn run(
        &self,
        request: Request,
        function: u64,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<()> {
        let config =
            [function, launch.blocks.into(), launch.threads.into(), launch.shared_bytes.into()];
        self.ask(request, &config, bytemuck::cast_slice(arguments), &mut []).map(drop)
    }

    fn ask(
        &self,
        request: Request,
        arguments: &[u64],
        payload: &[u8],
        read: &mut [u8],
    ) -> Result<u64> {
        let mut header = [request as u64, 0, 0, 0, 0, payload.len() as u64];
        header[1..=arguments.len()].copy_from_slice(arguments);
        let mut server = self.server.lock().unwrap();
        server.exchange(header, payload, read).map_err(|_| {
            let status = server.process.wait().unwrap();
            let findings = fs::read_to_string(&server.findings).unwrap();
            driver_error(format!("the emulator stopped ({status}):\n{findings}"))
        })
    }
}

impl Driver for Emulator {
    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        let address = self.ask(Request::Allocate, &[bytes as u64], &[], &mut [])?;
        Ok((address != 0).then_some(address))
    }

    fn free(&self, address: u64) -> Result<()> {
        self.ask(Request::Free, &[address], &[], &mut []).map(drop)
    }

    fn write(&self, rows: Rows, bytes: &[u8]) -> Result<()> {
        let mut rows = rows.starts().zip(bytes.chunks(rows.width));
        rows.try_for_each(|(start, row)| self.ask(Request::Write, &[start], row, &mut []).map(drop))
    }

    fn read(&self, rows: Rows, bytes: &mut [u8]) -> Result<()> {
        let mut rows = rows.starts().zip(bytes.chunks_mut(rows.width));
        rows.try_for_each(|(start, row)| {
            self.ask(Request::Read, &[start, row.len() as u64], &[], row).map(drop)
        })
    }

    fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        self.ask(Request::Copy, &[to, from, bytes as u64], &[], &mut []).map(drop)
    }

    fn load(&self, name: &str, source: &str, entries: &[&str]) -> Result<Loaded> {
        let compiler = HostCompiler::get().map_err(driver_error)?;
        let exports: String =
            entries.iter().map(|entry| format!("EMULATED_ENTRY({entry})\n")).collect();
        let source = format!("{source}\n{exports}");
        let mut arguments = SANITIZERS.to_vec();
        // Most kernels run for far less time than optimising them would take.
        arguments.extend([
            "-O0",
            "-g1",
            "-w",
            "-fno-strict-aliasing",
            "-ffp-contract=off",
            "-fno-exceptions",
        ]);
        arguments.extend([
            "-shared",
            "-fPIC",
            "-fvisibility=hidden",
            "-include",
            "cuda.h",
            "kernel.cpp",
        ]);
        // The server has loaded the other libraries, and the linker is slow to read their symbols.
        arguments.extend(["-nodefaultlibs", "-lm", "-lgcc"]);
        if !compiler.is_clang() {
            arguments.push("-fsanitize-sections=emulated_shared");
        }
        let built = compiler
            .build(&[HEADERS, &[("kernel.cpp", &source)]].concat(), &arguments)
            .map_err(|log| driver_error(format!("the host's compiler refuses `{name}`:\n{log}")))?;
        let find = |entry| {
            let payload = format!("{}\0emulated_{entry}", built.path.display());
            self.ask(Request::Find, &[], payload.as_bytes(), &mut [])
        };
        Ok(Loaded {
            functions: entries.iter().map(find).collect::<Result<_>>()?,
            compiled: built.is_fresh,
            log: String::new(),
        })
    }

    fn launch(&self, function: u64, launch: LaunchConfig, arguments: &[u64]) -> Result<()> {
        self.run(Request::LaunchConfig, function, launch, arguments)
    }

    fn blocks_per_sm(&self, _: u64, launch: LaunchConfig) -> Result<u32> {
        let by_memory = LIMITS.shared_per_sm / (launch.shared_bytes + 1024);
        Ok(by_memory.min(LIMITS.threads_per_sm / launch.threads.max(64)))
    }

    fn launch_cooperative(
        &self,
        function: u64,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<bool> {
        if self.is_crowded {
            return Ok(false);
        }
        self.run(Request::LaunchCooperative, function, launch, arguments).map(|()| true)
    }

    /// Each request has finished by the time it is answered.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
