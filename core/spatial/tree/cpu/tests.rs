//! The steps that need no kernel, on shapes that are hard for a tree.

use super::columns::{columns, columns_mut, position};
use super::grid::{Grid, choose_nodes};
use super::tree::Bounds;
use super::*;
use crate::Device;

const HOST: Host = Host {
    space: Space { dimensions: 3, position: Scalar::F64, real: Scalar::F64 },
    exec: Executor::QUIET,
};

fn array(len: usize, count: usize, scalar: impl Fn(usize, usize) -> f64) -> Storage {
    let mut array = Storage::allocate(&Device::cpu(), &[len], 8 * count).unwrap();
    for (number, column) in columns_mut(&mut array, count).into_iter().enumerate() {
        (0..len).for_each(|item| column[item] = scalar(number, item));
    }
    array
}

fn grow(positions: &[[f64; 3]], leaf: usize, decay: Option<f64>) -> Grown<Tree> {
    let places = array(positions.len(), 3, |axis, item| positions[item][axis]);
    HOST.grow(&places, Growth { leaf, decay, has_extent: false }).unwrap()
}

/// The points, and a fourth column that holds each item's index plus one.
fn points(grown: &Grown<Tree>, positions: &[[f64; 3]]) -> Storage {
    let order = column::<u32>(&grown.order);
    let mut points = array(positions.len() + grown.proxies, 4, |axis, place| {
        let scalar = |index: usize| positions[index].get(axis).map_or(index as f64 + 1.0, |&x| x);
        order.get(place).map_or(f64::NAN, |&index| scalar(index as usize))
    });
    HOST.place_proxies(&grown.tree, &mut points).unwrap();
    points
}

fn cloud(len: usize, shape: impl Fn([f64; 3]) -> [f64; 3]) -> Vec<[f64; 3]> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| shape([(); 3].map(|()| 2.0 * random.f64() - 1.0))).collect()
}

fn hard_shapes() -> Vec<Vec<[f64; 3]>> {
    vec![
        cloud(1, |point| point),
        cloud(700, |point| point),
        cloud(300, |_| [1.0, -2.0, 3.0]),
        cloud(500, |[x, y, _]| [x, y, 0.0]),
        cloud(400, |point| point.map(|x| x * f64::MAX)),
        cloud(400, |point| point.map(|x| 1.0 + x * 3.0 * f64::EPSILON)),
        cloud(200, |point| point.map(|x| x * 2e-323)),
        (-600..600).map(|power| [2.0_f64.powi(power), 0.0, 0.0]).collect(),
    ]
}

#[test]
fn nodes_are_distinct_values_of_the_type_in_a_box_a_few_values_wide() {
    for steps in 0..40 {
        let low = 1000.0_f32;
        let high = f64::from(f32::from_bits(low.to_bits() + steps));
        let bounds = Bounds { low: [low.into(), 0.0, 0.0], high: [high, 0.0, 0.0] };
        let (counts, _) = choose_nodes(&bounds, 30.0, Scalar::F32);
        assert_eq!(counts, [(steps as usize + 1).min(16), 1, 1]);
        let nodes: Vec<_> = Grid::new(&bounds, counts, Scalar::F32).coordinates(0).collect();
        assert!(nodes.is_sorted_by(|a, b| a < b), "{nodes:?}");
        assert!(nodes.iter().all(|&x| f64::from(x as f32) == x && (1000.0..=high).contains(&x)));
    }
}

#[test]
fn the_tail_of_a_chebyshev_polynomial_is_its_coefficient() {
    let grid = Grid::new(&Bounds { low: [-2.0; 3], high: [2.0; 3] }, [3, 4, 2], Scalar::F64);
    let cubic = |y: f64| 5.0 * (4.0 * y.powi(3) - 3.0 * y) + y * y;
    let values: Vec<_> = grid.coordinates(1).map(|y| cubic(y / 2.0)).collect();
    assert!((grid.tail(&values, 0.5) - 6.25).abs() < 1e-12);
}

#[test]
fn a_polynomial_is_reproduced_down_the_tree_and_its_moment_up_it() {
    let polynomial = |[x, y, z]: [f64; 3]| 1.0 + x * y * y - 2.0 * z * z * x + y;
    let positions = cloud(3000, |point| point);
    // Only the larger leaves have proxies.
    for leaf in [40, 400] {
        let grown = grow(&positions, leaf, Some(6.0));
        let (mut points, root) = (points(&grown, &positions), grown.tree.cells[0].proxies.clone());
        HOST.spread(&grown.tree, &mut points, 1).unwrap();
        let columns = columns::<f64>(&points, 4);
        let value = |point| polynomial(position(&columns, point));
        let [of_items, of_proxies] = [0..positions.len(), root.clone()]
            .map(|range| range.map(|point| columns[3][point] * value(point)).sum::<f64>());
        assert!((of_proxies / of_items - 1.0).abs() < 1e-12);

        let mut channels = array(points.len(), 2, |channel, point| {
            if root.contains(&point) { value(point) * (channel + 1) as f64 } else { 0.0 }
        });
        let tails = HOST.interpolate(&grown, &points, &mut channels, &[1.0; 2]).unwrap();
        assert!(column::<f32>(&tails).iter().all(|&tail| tail < 1e-12));
        for (factor, channel) in [1.0, 2.0].into_iter().zip(columns_mut::<f64>(&mut channels, 2)) {
            let error = |item: usize| (channel[item] - factor * value(item)).abs();
            assert!((0..positions.len()).all(|item| error(item) < 1e-12));
        }
    }
}

#[test]
fn spreading_keeps_the_total_weight_of_hard_shapes() {
    for (shape, positions) in hard_shapes().iter().enumerate().skip(1) {
        let grown = grow(positions, 16, Some(5.0));
        let mut points = points(&grown, positions);
        HOST.spread(&grown.tree, &mut points, 1).unwrap();
        let total: f64 =
            columns(&points, 4)[3][grown.tree.cells[0].proxies.clone()].iter().sum::<f64>();
        let expected = (positions.len() * (positions.len() + 1) / 2) as f64;
        assert!((total / expected - 1.0).abs() < 1e-10, "shape {shape}: {total}");
    }
}

#[test]
fn the_walk_covers_every_pair_once() {
    // The items that each point or record stands for. A box's first proxy stands for all of them.
    let members = |tree: &Tree| {
        let mut members: Vec<_> = (0..tree.items()).map(|item| item..item + 1).collect();
        members.resize(tree.items() + tree.proxies(), 0..0);
        for cell in tree.cells.iter().filter(|cell| cell.has_proxies()) {
            members[cell.proxies.start] = cell.items.clone();
        }
        members
    };
    let shapes = hard_shapes();
    let pairs = shapes.iter().flat_map(|shape| [(shape, shape), (shape, &shapes[1])]);
    for ((targets, sources), decay) in pairs.flat_map(|pair| [(pair, None), (pair, Some(2.0))]) {
        let trees = [grow(targets, 16, Some(2.0)).tree, grow(sources, 12, decay).tree];
        let receivers = walk::walk(&trees[0], &trees[1], Executor::QUIET).unwrap();
        let [of_points, of_records] = trees.each_ref().map(members);
        let points =
            || receivers.iter().flat_map(|one| one.points.clone().map(move |point| (point, one)));
        assert!(points().map(|(point, _)| point).eq(0..of_points.len()));
        let mut met = vec![vec![0; sources.len()]; targets.len()];
        for (point, receiver) in points() {
            for row in &mut met[of_points[point].clone()] {
                let records = receiver.ranges.iter().cloned().flatten();
                records.flat_map(|record| of_records[record].clone()).for_each(|k| row[k] += 1);
            }
        }
        assert!(met.iter().flatten().all(|&times| times == 1));
    }
}

#[test]
fn a_few_long_items_get_boxes_of_their_own() {
    let centres = cloud(2000, |point| point);
    let places = array(centres.len(), 6, |column, item| {
        let half = if item % 400 == 0 { 1.5 } else { 0.001 };
        centres[item][column % 3] + if column < 3 { -half } else { half }
    });
    let growth = Growth { leaf: 32, decay: None, has_extent: true };
    let tree = HOST.grow(&places, growth).unwrap().tree;
    let leaves = tree.leaves.iter().map(|&leaf| &tree.cells[leaf]);
    let swollen = leaves.filter(|leaf| leaf.half_diagonal > 1.5);
    assert_eq!(swollen.map(|leaf| leaf.items.len()).sum::<usize>(), 5);
}
