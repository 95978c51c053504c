//! Compiled kernels on disk.
//!
//! An entry is a checksum and then a cubin, in a file named by its key. It appears by a rename, so
//! processes need no lock. Whatever goes wrong here costs a compilation and nothing more.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// Room for some thousands of kernels.
const CAPACITY: u64 = 128 << 20;

/// A SHA-256 of several parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key([u8; 32]);

impl Key {
    pub(crate) fn new(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            // The lengths keep `["ab", "c"]` apart from `["a", "bc"]`.
            hasher.update((part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    /// Covers the key too, so that an entry under another's name is refused.
    fn checksum(&self, cubin: &[u8]) -> [u8; 32] {
        Self::new([&self.0, cubin]).0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

pub(crate) struct Cache {
    folder: PathBuf,
    capacity: u64,
}

impl Cache {
    /// The cache under `TILEFUSE_CACHE`, or else under the user's cache folder.
    pub(crate) fn from_environment() -> Option<Self> {
        let named = super::variable("TILEFUSE_CACHE");
        let root = named.or_else(|| Some(dirs::cache_dir()?.join("tilefuse")))?;
        Some(Self::new(&std::path::absolute(root).ok()?, CAPACITY))
    }

    /// The entries get a folder of their own, so `root` may be shared with other users and files.
    fn new(root: &Path, capacity: u64) -> Self {
        Self { folder: root.join(private::folder_name()), capacity }
    }

    /// The cubin under `key`, if it is there and intact.
    pub(crate) fn get(&self, key: &Key) -> Option<Vec<u8>> {
        private::check(&self.folder).ok()?;
        let (path, mut entry) = (self.folder.join(key.to_string()), Vec::new());
        File::open(&path).ok()?.take(self.capacity).read_to_end(&mut entry).ok()?;
        let (checksum, cubin) = entry.split_first_chunk()?;
        if *checksum != key.checksum(cubin) {
            log::warn!("the cached kernel {key} is corrupt, and will be compiled again");
            return None;
        }
        // The time marks the entry as in use. A read-only cache is no less good without it.
        // Windows sets it only through a handle that can write.
        let writable = File::options().write(true).open(path);
        let _ = writable.and_then(|file| file.set_modified(SystemTime::now()));
        Some(cubin.to_vec())
    }

    /// Keeps `cubin` under `key`, if it can.
    pub(crate) fn put(&self, key: &Key, cubin: &[u8]) {
        if let Err(error) = self.write(key, cubin).and_then(|()| self.evict()) {
            let folder = self.folder.display();
            log::warn!(
                "cannot cache kernels in {folder}: {error}; TILEFUSE_CACHE names another folder"
            );
        }
    }

    fn write(&self, key: &Key, cubin: &[u8]) -> io::Result<()> {
        private::create(&self.folder)?;
        private::check(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&key.checksum(cubin))?;
        file.write_all(cubin)?;
        file.persist(self.folder.join(key.to_string()))?;
        Ok(())
    }

    /// Removes the files that have gone unused longest, those of killed writers among them.
    fn evict(&self) -> io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .filter_map(|entry| {
                let entry = entry.ok()?;
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        files.sort_unstable();
        let mut kept = 0;
        for (_, bytes, path) in files.iter().rev() {
            if kept + bytes <= self.capacity {
                kept += bytes;
            } else {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// A cubin is code, so it is taken only from a folder that no other user can write to.
#[cfg(unix)]
mod private {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    use super::{Path, fs, io};

    fn user() -> u32 {
        rustix::process::geteuid().as_raw()
    }

    pub(super) fn folder_name() -> String {
        format!("kernels-{}", user())
    }

    pub(super) fn create(folder: &Path) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }

    pub(super) fn check(folder: &Path) -> io::Result<()> {
        let metadata = fs::symlink_metadata(folder)?;
        if metadata.is_dir() && metadata.uid() == user() && metadata.mode() & 0o022 == 0 {
            Ok(())
        } else {
            Err(io::Error::other("it is not a folder that this user alone can write to"))
        }
    }
}

/// The user's cache folder passes its access rights on to what is made in it.
#[cfg(not(unix))]
mod private {
    use super::{Path, fs, io};

    pub(super) fn folder_name() -> String {
        "kernels".to_owned()
    }

    pub(super) fn create(folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)
    }

    pub(super) fn check(folder: &Path) -> io::Result<()> {
        fs::metadata(folder).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_entries_unused_longest_go_first_and_other_files_stay() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("thesis"), [0; 5000]).unwrap();
        let cache = Cache::new(root.path(), 3500);
        let keys = ["a", "b", "c", "d"].map(|name| Key::new([name]));
        for (age, key) in [30, 20, 10].into_iter().zip(&keys) {
            cache.put(key, &[1; 1000]);
            let file = File::options().write(true).open(cache.folder.join(key.to_string()));
            file.unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        assert_eq!(cache.get(&keys[0]), Some(vec![1; 1000]));
        cache.put(&keys[3], &[2; 1000]);
        assert_eq!(keys.map(|key| cache.get(&key).is_some()), [true, false, true, true]);
        assert!(root.path().join("thesis").exists());
    }

    #[test]
    fn an_entry_under_the_name_of_another_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path(), CAPACITY);
        let (first, second) = (Key::new(["ab", "c"]), Key::new(["a", "bc"]));
        cache.put(&first, b"code");
        fs::rename(cache.folder.join(first.to_string()), cache.folder.join(second.to_string()))
            .unwrap();
        assert_eq!(cache.get(&second), None);
    }
}
