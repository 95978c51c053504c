//! Light kernels, which the CPU runs along the arrays where they lie.

use tilefuse::prelude::*;

fn counting(shape: [usize; 2]) -> Array<f32> {
    Device::cpu().from_fn(shape, |[i, j]| (i * 1000 + j) as f32).unwrap()
}

#[test]
fn slices_and_broadcasts_of_any_width_give_each_item_its_own() {
    for width in [1, 47, 48, 64, 65, 128, 191, 700] {
        let (grid, row, column) =
            (counting([7, width + 3]), counting([1, width]), counting([5, 1]));
        let inner = || grid.slice((2.., 3..));
        let found = (inner() * 2.0 - row.broadcast([5, width]) + column.broadcast([5, width]))
            .to_vec()
            .unwrap();
        let expected = (0..5 * width).map(|k| {
            (2 * ((k / width + 2) * 1000 + k % width + 3) - k % width + k / width * 1000) as f32
        });
        assert!(found.iter().copied().eq(expected), "{width}");

        let mut target = counting([6, width + 2]);
        target.slice_mut((1.., 1..=width)).assign(inner()).unwrap();
        let is_inside = |i, j| i > 0 && (1..=width).contains(&j);
        let item = |i: usize, j: usize| {
            if is_inside(i, j) { (i + 1) * 1000 + j + 2 } else { i * 1000 + j }
        };
        let expected = (0..6 * (width + 2)).map(|k| item(k / (width + 2), k % (width + 2)) as f32);
        assert!(target.to_vec().unwrap().into_iter().eq(expected), "{width}");
    }
}

#[test]
fn an_update_reads_each_old_number_before_it_is_replaced() {
    #[elementwise]
    fn turned(v: Vec3, by: f32) -> Vec3 {
        Vec3::new(v.y + by, v.z * v.x, v.x - v.y)
    }
    #[elementwise]
    fn mixed((a, b): (u32, u32), count: u32) -> (u32, u32) {
        (b.wrapping_sub(a) << (count % 32), (a ^ (b >> 3)).wrapping_mul(count) | 1)
    }
    let device = Device::cpu();
    for len in [63, 64, 1000] {
        let items: Vec<_> = (0..len).map(|k| Vec3::new(k as f32, 2.0, 0.5 - k as f32)).collect();
        let mut vectors = device.upload(&items).unwrap();
        turned::over(&mut vectors, 3.0).exact().update().unwrap();
        assert!(
            vectors.to_vec().unwrap().into_iter().eq(items.into_iter().map(|v| turned(v, 3.0)))
        );

        let items: Vec<_> = (0..len).map(|k: u32| (k.wrapping_mul(0x9e37_79b9), !k)).collect();
        let mut pairs = device.upload(&items).unwrap();
        mixed::over(&mut pairs, 37).update().unwrap();
        assert!(
            pairs.to_vec().unwrap().into_iter().eq(items.into_iter().map(|pair| mixed(pair, 37)))
        );
    }
}
