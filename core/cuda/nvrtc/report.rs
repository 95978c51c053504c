//! Compiles for a named architecture with no GPU.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::entries::{Entry, parse};
use super::{Compiler, Needs, Output, search};
use crate::sync::lock;
use crate::{Error, Result};

/// A module that was compiled but not loaded.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The machine code, as `cuobjdump` and `nvdisasm` take it.
    pub cubin: Vec<u8>,
    /// The kernels, by name.
    pub entries: Vec<Entry>,
    /// NVRTC's warnings and ptxas's notes.
    pub log: String,
}

/// Compiles `source` as a GPU of `architecture` (90 for `sm_90`) would have it compiled.
///
/// The error is [`Unavailable`](crate::ErrorKind::Unavailable) if there is no NVRTC for that.
pub fn compile(name: &str, source: &str, architecture: u32) -> Result<Compiled> {
    compile_with(None, name, source, architecture)
}

/// The version of the NVRTC that [`compile_with`] would use.
pub fn nvrtc_version(place: Option<&Path>, architecture: u32) -> Result<(u32, u32)> {
    Ok(compiler(place, architecture)?.library.version())
}

/// Like [`compile`], with the NVRTC at `place` if one is given.
pub fn compile_with(
    place: Option<&Path>,
    name: &str,
    source: &str,
    architecture: u32,
) -> Result<Compiled> {
    let Output { cubin, log } = compiler(place, architecture)?.compile(name, source)?;
    let entries = parse(&log);
    if entries.is_empty() || entries.iter().any(|entry| entry.registers == 0) {
        return Err(Error::internal(format!("no kernel's registers are in this log:\n{log}")));
    }
    Ok(Compiled { cubin, entries, log })
}

fn compiler(place: Option<&Path>, architecture: u32) -> Result<Arc<Compiler>> {
    type Found = BTreeMap<(Option<PathBuf>, u32), Result<Arc<Compiler>>>;
    static FOUND: Mutex<Found> = Mutex::new(BTreeMap::new());
    let place = place.map(Path::to_owned).or_else(search::named);
    let needs = Needs { architecture, driver_major: None };
    let find = || Compiler::find_within(place.as_deref(), needs).map(Arc::new);
    lock(&FOUND).entry((place.clone(), architecture)).or_insert_with(find).clone()
}
