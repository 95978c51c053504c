//! Each kind of trap gives its file, line and lowest item, and the device works afterwards.

use tilefuse::prelude::*;
use tilefuse::{Error, ErrorKind};

use super::kernels::{FAULTS, LIGHT};
use super::patterns::{ALL, Ask, Pattern, Scene};
use super::{assert_close, each_kind_of_device};

#[track_caller]
pub fn assert_trap(error: &Error, scene: &Scene<LIGHT>, pattern: Pattern, fault: u32) {
    let ((line, message), text) = (FAULTS[fault as usize - 1], error.to_string());
    let place = format!("kernels.rs:{line}, first for {}", scene.lowest(pattern));
    let is_right = error.kind() == ErrorKind::Trap && text.contains(&place);
    let device = scene.points.device();
    // A message is the format string, in which braces are doubled.
    let has_message =
        text.contains(message) || text.contains(&message.replace("{%", "{{%").replace("%}", "%}}"));
    assert!(is_right && has_message, "{pattern:?} on {device:?}: {error:?}, not {place}");
}

#[test]
fn each_trap_is_placed_in_each_pattern_and_the_device_goes_on() {
    for device in each_kind_of_device() {
        for pattern in ALL {
            for fault in 1..=3 {
                let mut scene = pattern.scene(&device, 0);
                scene.order_fault(fault);
                let before = scene.points.to_vec().unwrap();
                let error = scene.run(pattern, Ask::Results).unwrap_err();
                assert_trap(&error, &scene, pattern, fault);
                assert!(scene.points.to_vec().unwrap() == before, "{pattern:?} on {device:?}");
            }
            let [found, expected] = [&device, &Device::cpu()].map(|device| {
                pattern.scene::<LIGHT>(device, 0).run(pattern, Ask::Results).unwrap()
            });
            assert_close(&found, &expected, &format!("{pattern:?} on {device:?}"));
        }
    }
}
