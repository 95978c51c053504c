//! Which calls take each pair once, and the CUDA that they get.

use tilefuse::prelude::*;
use tilefuse::{Pairwise, explain};

use super::super::laws::{Body, checksum, gauss, gravity};
use super::{bodies, position};
use crate::support::compile_or_skip;

const BODY: Body = Body { position: Vec3::ZERO, mass: 1.0 };

fn is_once_on_a_gpu<T, S, O: Element>(call: Pairwise<T, S, O>) -> bool {
    call.cuda_source().unwrap().contains("_symmetric(")
}

#[test]
fn a_gpu_takes_each_pair_once_only_where_that_pays() {
    let filled = |len| Device::cpu().filled([len], BODY).unwrap();
    let (many, copy, few) = (filled(1 << 17), filled(1 << 17), filled(4096));
    let pull = |targets, sources| gravity::over(position::over(targets), sources);
    assert!(is_once_on_a_gpu(pull(&many, &many)));
    assert!(is_once_on_a_gpu(pull(&many, &many).skip_self()));
    assert!(!is_once_on_a_gpu(pull(&many, &many).exact()));
    assert!(!is_once_on_a_gpu(pull(&many, &copy)));
    assert!(!is_once_on_a_gpu(pull(&few, &few)));

    let part = |start: usize| many.slice(start..start + 100_000);
    let of_parts = |a, b| is_once_on_a_gpu(gravity::over(position::over(part(a)), part(b)));
    assert!(of_parts(7, 7) && !of_parts(7, 8));

    // Its two directions share nothing.
    let numbers = Device::cpu().filled([1 << 17], 0).unwrap();
    assert!(!is_once_on_a_gpu(checksum::over(&numbers, &numbers)));
}

#[test]
fn the_cpu_takes_each_pair_once_only_where_that_pays() {
    let items = Device::cpu().upload(&bodies(8192)).unwrap();
    let is_once = |targets, sources| {
        let call = gauss::over(position::over(items.slice(targets)), items.slice(sources));
        explain(|| call.sum().unwrap()).1.to_string().contains("each pair once")
    };
    assert!(is_once(0..8192, 0..8192));
    assert!(!is_once(0..500, 0..500));
}

#[test]
fn gravity_on_itself_has_the_source_of_its_snapshot() {
    let items = Device::cpu().filled([1 << 18], BODY).unwrap();
    let source = gravity::over(position::over(&items), &items).skip_self().cuda_source().unwrap();
    insta::assert_snapshot!("gravity", source);
    for entry in compile_or_skip("gravity", &source, 90).into_iter().flat_map(|all| all.entries) {
        assert_eq!(entry.spill_bytes, 0, "{entry:?}");
    }
}
