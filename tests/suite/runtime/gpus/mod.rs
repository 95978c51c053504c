//! GPUs that the tests do not run on: kernels compile for them, and schedules keep to their limits.

mod choices;
mod kernels;
mod matrix;
mod paper;
mod schedules;
mod spills;
mod table;
mod templates;

/// Each GPU as a device that runs no kernel, which shows what the host does for it.
pub fn on_paper() -> Vec<tilefuse::Device> {
    table::GPUS.map(paper::without_compiler).into()
}
