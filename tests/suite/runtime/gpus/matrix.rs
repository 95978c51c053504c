//! Which NVRTC compiles which case for which GPU.

use std::sync::LazyLock;
use std::{env, iter};

use rayon::prelude::*;
use tilefuse::__testing::nvrtc_version;
use tilefuse::{Device, Result};

use super::paper::Target;
use super::table::GPUS;
use crate::support::skip;

/// Compiles some kernels, on the device or through the target itself.
pub type Work = Box<dyn Fn(&Device, &Target) -> Result<()> + Sync>;

#[derive(Default)]
pub struct Cases(Vec<(String, Work)>);

/// Each NVRTC with each GPU that it knows, the oldest GPU first.
pub static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| {
    let others = env::var_os("TILEFUSE_TEST_NVRTC").unwrap_or_default();
    let others = env::split_paths(&others).filter(|place| !place.as_os_str().is_empty());
    let places: Vec<_> = iter::once(None).chain(others.map(Some)).collect();
    let pairs = GPUS.into_iter().flat_map(|gpu| places.iter().map(move |place| (gpu, place)));
    pairs
        .filter_map(|(gpu, place)| {
            let version = nvrtc_version(place.as_deref(), gpu.limits.architecture).ok()?;
            Some(Target { place: place.clone(), version, gpu })
        })
        .collect()
});

impl Cases {
    pub fn add(
        &mut self,
        name: String,
        work: impl Fn(&Device, &Target) -> Result<()> + Sync + 'static,
    ) {
        self.0.push((name, Box::new(work)));
    }

    /// Each of `self` meets Pascal, which lacks most, and each of `rotated` meets the next target in
    /// turn. With `TILEFUSE_TEST_MATRIX` set, every case meets every target.
    pub fn check(&self, rotated: &Self) {
        for major in [12, 13] {
            if !TARGETS.iter().any(|target| target.version.0 == major) {
                skip(&format!("NVRTC {major}, which TILEFUSE_TEST_NVRTC may name"));
            }
        }
        let pairs: Vec<_> = if env::var_os("TILEFUSE_TEST_MATRIX").is_some() {
            let cases = self.0.iter().chain(&rotated.0);
            cases.flat_map(|case| TARGETS.iter().map(move |target| (case, target))).collect()
        } else {
            assert!(rotated.0.len() >= 2 * GPUS.len(), "too few cases to meet every target");
            let pascal = TARGETS.iter().find(|target| target.gpu.limits.architecture >= 61);
            let fixed = self.0.iter().zip(pascal.into_iter().cycle());
            fixed.chain(rotated.0.iter().zip(TARGETS.iter().cycle())).collect()
        };
        // The pool is not the global one, on which other tests run their kernels.
        let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
        let failures: Vec<_> = pool.install(|| {
            pairs
                .par_iter()
                .with_max_len(1)
                .filter_map(|((name, work), target)| {
                    let ((major, minor), gpu) = (target.version, target.gpu.name);
                    let error = work(&target.device(), target).err();
                    let label = format!("{name}, NVRTC {major}.{minor}, {gpu}");
                    println!(
                        "{label}: {}",
                        error.as_ref().map_or("ok".to_owned(), ToString::to_string)
                    );
                    error.map(|_| label)
                })
                .collect()
        });
        assert!(failures.is_empty(), "{failures:#?}");
    }
}
