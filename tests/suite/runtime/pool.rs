//! The pool spares the driver, stays within bounds, and gives way before memory runs out.

use std::sync::Mutex;

use tilefuse::__testing::{
    Driver, LaunchConfig, Limits, Loaded, Rows, device_with_driver, reset_peak, statistics,
};
use tilefuse::{Array, Device, ErrorKind, Result};

const MIB: usize = 1 << 20;
const CAPACITY: usize = 1024 * MIB;

/// Keeps the books of a GPU's memory, and holds no data. An address is an allocation's size.
#[derive(Default)]
struct Ledger(Mutex<usize>);

impl Driver for Ledger {
    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        let mut held = self.0.lock().unwrap();
        Ok((bytes <= CAPACITY - *held).then(|| {
            *held += bytes;
            bytes as u64
        }))
    }

    fn free(&self, address: u64) -> Result<()> {
        *self.0.lock().unwrap() -= address as usize;
        Ok(())
    }

    fn write(&self, _: Rows, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn copy(&self, _: u64, _: u64, _: usize) -> Result<()> {
        Ok(())
    }

    fn blocks_per_sm(&self, _: u64, _: LaunchConfig) -> Result<u32> {
        Ok(0)
    }

    fn launch_cooperative(&self, _: u64, _: LaunchConfig, _: &[u64]) -> Result<bool> {
        Ok(false)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn read(&self, _: Rows, _: &mut [u8]) -> Result<()> {
        unreachable!("these tests read nothing")
    }

    fn load(&self, _: &str, _: &str, _: &[&str]) -> Result<Loaded> {
        unreachable!("these tests run nothing")
    }

    fn launch(&self, _: u64, _: LaunchConfig, _: &[u64]) -> Result<()> {
        unreachable!("these tests run nothing")
    }
}

fn device() -> Device {
    device_with_driver("ledger", Limits::H100, CAPACITY / 4, Ledger::default())
}

fn bytes(device: &Device, count: usize) -> Result<Array<u8>> {
    device.filled([count], 0)
}

#[test]
fn a_time_loop_stops_allocating() {
    let device = device();
    let mut state = bytes(&device, 100 * MIB).unwrap();
    for _ in 0..50 {
        let _scratch = [10, 5000, 3 * MIB].map(|count| bytes(&device, count).unwrap());
        state = state.try_clone().unwrap();
    }
    assert_eq!(statistics(&device).allocations, 5);
}

#[test]
fn changing_sizes_leave_memory_flat() {
    let (device, mut random) = (device(), fastrand::Rng::with_seed(1));
    for _ in 0..10_000 {
        let magnitude = random.usize(..23);
        bytes(&device, random.usize(1..=1 << magnitude)).unwrap();
    }
    let statistics = statistics(&device);
    assert!(statistics.peak_bytes <= 68 * MIB && statistics.allocations < 200, "{statistics:?}");
}

#[test]
fn what_stays_idle_is_bounded() {
    let device = device();
    drop([(); 9].map(|()| bytes(&device, 100 * MIB).unwrap()));
    assert_eq!(statistics(&device).held_bytes, 200 * MIB);
    assert_eq!(statistics(&device).peak_bytes, 900 * MIB);
    reset_peak(&device);
    assert_eq!(statistics(&device).peak_bytes, 0);
}

#[test]
fn idle_memory_is_released_before_memory_runs_out() {
    let device = device();
    bytes(&device, 200 * MIB).unwrap();
    let _large = bytes(&device, 1000 * MIB).unwrap();
    assert_eq!(bytes(&device, 30 * MIB).unwrap_err().kind(), ErrorKind::OutOfMemory);
    bytes(&device, 20 * MIB).unwrap();
}
