//! The few functions of NVRTC that are needed, from a library chosen at run time.
//!
//! cudarc's own binding loads only fixed names, holds only one library, and panics without it.

use std::error::Error as _;
use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr;

use cudarc::nvrtc::sys::nvrtcProgram as Program;

use super::search::builtins_name;
use crate::cuda::libcuda::functions;

/// An `nvrtcResult`. It is not cudarc's enum, since a newer NVRTC may return values outside that.
type Status = c_int;
type Strings = *const *const c_char;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Program, *mut c_char) -> Status;

functions! {
    /// A loaded NVRTC. It is never unloaded, since it registers handlers that run at exit.
    struct Library in ManuallyDrop<libloading::Library>;
    nvrtcVersion(*mut c_int, *mut c_int) -> Status;
    nvrtcGetErrorString(Status) -> *const c_char;
    nvrtcGetNumSupportedArchs(*mut c_int) -> Status;
    nvrtcGetSupportedArchs(*mut c_int) -> Status;
    nvrtcCreateProgram(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> Status;
    nvrtcCompileProgram(Program, c_int, Strings) -> Status;
    nvrtcDestroyProgram(*mut Program) -> Status;
    nvrtcGetProgramLogSize(Program, *mut usize) -> Status;
    nvrtcGetProgramLog(Program, *mut c_char) -> Status;
    nvrtcGetCUBINSize(Program, *mut usize) -> Status;
    nvrtcGetCUBIN(Program, *mut c_char) -> Status;
}

/// What a compilation gave.
pub(crate) struct Output {
    pub(crate) cubin: Vec<u8>,
    pub(crate) log: String,
}

impl Library {
    /// Loads a file, or a bare name from the loader's path.
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let nvrtc = Self::new(load(path)?)
            .map_err(|name| format!("it has no `{name}`, so it is not NVRTC or is too old"))?;
        // NVRTC asks the loader for its builtins by bare name, which finds one that is already
        // loaded. If they are not beside it the loader may yet have them, and a compilation will tell.
        if path.is_absolute() {
            let mut files = [path.to_owned()].into_iter().chain(path.canonicalize());
            files.any(|file| load(&file.with_file_name(builtins_name(nvrtc.version()))).is_ok());
        }
        Ok(nvrtc)
    }

    /// The major and minor version.
    pub(super) fn version(&self) -> (u32, u32) {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the pointers are to live integers.
        unsafe { (self.nvrtcVersion)(&mut major, &mut minor) };
        (major as u32, minor as u32)
    }

    /// The compute capabilities that it compiles for.
    pub(super) fn architectures(&self) -> Vec<u32> {
        let mut count = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { (self.nvrtcGetNumSupportedArchs)(&mut count) };
        let mut architectures = vec![0u32; count.max(0) as usize];
        // SAFETY: the vector has room for as many as NVRTC counted.
        unsafe { (self.nvrtcGetSupportedArchs)(architectures.as_mut_ptr().cast()) };
        architectures
    }

    /// Fails with NVRTC's log.
    pub(super) fn compile<'a>(
        &self,
        file_name: &str,
        source: &str,
        options: impl Iterator<Item = &'a str>,
    ) -> Result<Output, String> {
        let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let (file_name, source) = (c_string(file_name)?, c_string(source)?);
        let options = options.map(c_string).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut program, none) = (ptr::null_mut(), ptr::null());
        // SAFETY: the strings are terminated and outlive the program, which is used only between
        // its creation and its destruction. Threads may compile separate programs at once.
        unsafe {
            let (source, file_name) = (source.as_ptr(), file_name.as_ptr());
            self.check((self.nvrtcCreateProgram)(&mut program, source, file_name, 0, none, none))?;
            let status =
                (self.nvrtcCompileProgram)(program, options.len() as c_int, options.as_ptr());
            let log = self.fetch(program, self.nvrtcGetProgramLogSize, self.nvrtcGetProgramLog);
            let fetch_cubin = |()| self.fetch(program, self.nvrtcGetCUBINSize, self.nvrtcGetCUBIN);
            let cubin = self.check(status).and_then(fetch_cubin);
            (self.nvrtcDestroyProgram)(&mut program);
            let log = log.unwrap_or_default();
            let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
            match cubin {
                Ok(cubin) => Ok(Output { cubin, log }),
                Err(status) => Err(format!("{status}\n{log}")),
            }
        }
    }

    /// # Safety
    ///
    /// `program` must be live, and the two functions a pair.
    unsafe fn fetch(
        &self,
        program: Program,
        size: GetSize,
        get: GetBytes,
    ) -> Result<Vec<u8>, String> {
        let mut len = 0;
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe {
            self.check(size(program, &mut len))?;
            let mut bytes = vec![0u8; len];
            if len > 0 {
                self.check(get(program, bytes.as_mut_ptr().cast()))?;
            }
            Ok(bytes)
        }
    }

    fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC gives a static string for any status, known or not.
        let text = unsafe { CStr::from_ptr((self.nvrtcGetErrorString)(status)) };
        Err(text.to_string_lossy().into_owned())
    }
}

fn load(path: &Path) -> Result<ManuallyDrop<libloading::Library>, String> {
    // SAFETY: the file is part of NVRTC by its name or on the user's word, and NVRTC's initialisers
    // have no preconditions.
    let library = unsafe { libloading::Library::new(path) };
    library.map(ManuallyDrop::new).map_err(|error| error.source().unwrap_or(&error).to_string())
}
