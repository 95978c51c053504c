//! Where NVRTC is looked for, and a record of that for the error.

use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, fs, iter};

use super::{Compiler, Needs};
use crate::cuda::variable;

/// The names of the library, newest first.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};

/// Where a toolkit, a conda environment or a wheel keeps its libraries.
const LIBRARY_FOLDERS: &[&str] = if cfg!(windows) {
    &["", "bin", "bin/x64", "bin/x86_64", "Library/bin"]
} else {
    &["", "lib64", "lib"]
};

/// Where the wheels for CUDA 13 and 12 unpack, within a folder of Python packages.
const WHEELS: &[&str] = &["nvidia/cu13", "nvidia/cuda_nvrtc"];

/// The name of the library that NVRTC loads when it first compiles.
pub(super) fn builtins_name((major, minor): (u32, u32)) -> String {
    if cfg!(windows) {
        format!("nvrtc-builtins64_{major}{minor}.dll")
    } else {
        format!("libnvrtc-builtins.so.{major}.{minor}")
    }
}

/// What a search has tried.
pub(super) struct Search {
    needs: Needs,
    places: Vec<String>,
    refused: Vec<(PathBuf, String)>,
}

/// The one place that the user wants searched, if any.
pub(super) fn named() -> Option<PathBuf> {
    variable("TILEFUSE_NVRTC")
}

/// The first NVRTC that meets `needs`, in the `named` place or else in the usual ones.
pub(super) fn first(named: Option<&Path>, needs: Needs) -> Result<Compiler, Search> {
    let mut search = Search { needs, places: Vec::new(), refused: Vec::new() };
    let found = match named {
        Some(named) => search.within("TILEFUSE_NVRTC, and so nowhere else", named),
        None => search
            .loader()
            .or_else(|| roots().find_map(|(origin, root)| search.within(origin, &root))),
    };
    found.ok_or(search)
}

impl Search {
    fn loader(&mut self) -> Option<Compiler> {
        self.places.push(format!("the loader's path, for {}", NAMES.join(", ")));
        let found = NAMES.iter().find_map(|name| self.attempt(name.into()));
        // The loader words a missing file in its own way, but starts with the name.
        self.refused.retain(|(name, reason)| !reason.starts_with(&format!("{}:", name.display())));
        found
    }

    /// Tries `root` if it is a file, and otherwise wherever an installation there would have one.
    fn within(&mut self, origin: &str, root: &Path) -> Option<Compiler> {
        let root = path::absolute(root).ok()?;
        let missing = if root.exists() { "" } else { ", which does not exist" };
        self.places.push(format!("{}{missing} ({origin})", root.display()));
        let homes = iter::once(root.clone()).chain(WHEELS.iter().map(|wheel| root.join(wheel)));
        let folders =
            homes.flat_map(|home| LIBRARY_FOLDERS.iter().map(move |folder| home.join(folder)));
        let files = folders.flat_map(|folder| NAMES.iter().map(move |name| folder.join(name)));
        let mut files = iter::once(root.clone()).chain(files).filter(|file| file.is_file());
        files.find_map(|file| self.attempt(file))
    }

    fn attempt(&mut self, file: PathBuf) -> Option<Compiler> {
        if self.refused.iter().any(|(refused, _)| *refused == file) {
            return None;
        }
        Compiler::open(&file, self.needs).map_err(|reason| self.refused.push((file, reason))).ok()
    }
}

impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no usable NVRTC was found. Looked in:")?;
        self.places.iter().try_for_each(|place| write!(f, "\n  {place}"))?;
        self.refused
            .iter()
            .try_for_each(|(file, reason)| write!(f, "\nCannot use {}: {reason}", file.display()))
    }
}

/// The installations to try, in order, each with where it was heard of.
fn roots() -> impl Iterator<Item = (&'static str, PathBuf)> {
    let mut roots = Vec::new();
    for name in ["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"] {
        roots.extend(variable(name).map(|root| (name, root)));
    }
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
        let packages = variable(name).into_iter().flat_map(|prefix| site_packages(&prefix));
        roots.extend(packages.map(|root| (name, root)));
    }
    if cfg!(unix) {
        let mut toolkits = vec![PathBuf::from("/usr/local/cuda"), PathBuf::from("/opt/cuda")];
        toolkits.extend(children(Path::new("/usr/local"), "cuda-"));
        roots.extend(toolkits.into_iter().map(|root| ("the toolkit's usual folder", root)));
    }
    let user_packages =
        dirs::home_dir().into_iter().flat_map(|home| site_packages(&home.join(".local")));
    roots.extend(user_packages.map(|root| ("pip's user folder", root)));
    // Starting Python is slow, so it is asked last and only if need be.
    let on_path = iter::once_with(python_path).flatten();
    roots.into_iter().chain(on_path.map(|root| ("the Python on PATH", root)))
}

/// The folders of Python packages in an environment.
fn site_packages(prefix: &Path) -> Vec<PathBuf> {
    let libraries = if cfg!(windows) {
        vec![prefix.join("Lib")]
    } else {
        children(&prefix.join("lib"), "python")
    };
    libraries.into_iter().map(|library| library.join("site-packages")).collect()
}

/// Where the Python on `PATH` finds packages. Only it can say, since it may be a shim.
fn python_path() -> Vec<PathBuf> {
    let ask = |python| {
        let mut command = Command::new(python);
        command
            .args(["-c", r"import sys; print('\n'.join(sys.path))"])
            .env("PYTHONIOENCODING", "utf-8");
        command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())
    };
    let Some(output) = ["python3", "python"].into_iter().find_map(ask) else { return Vec::new() };
    // The working folder is on Python's path, but is no place to load a library from unasked.
    let folders = String::from_utf8_lossy(&output.stdout);
    let folders = folders.lines().map(PathBuf::from);
    folders.filter(|folder| folder.is_absolute() && folder.is_dir()).collect()
}

/// What `folder` holds under names that start with `prefix`, the last in order first.
fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort_by(|left, right| right.cmp(left));
    paths
}
