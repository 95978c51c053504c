//! The solver against known answers and awkward geometry, and the program from files to file.

use std::f64::consts::{PI, TAU};
use std::fs;

use common::test_device as device;

use super::*;
use crate::law::{SHORT, Segment};
use crate::solve::Problem;

fn at(x: f64, y: f64, z: f64) -> Vec3<f64> {
    Vec3::new(x, y, z)
}

fn solve<T: Precision>(problem: &Problem) -> Vec<Vec3<f64>> {
    problem.solve::<T>(&device(), None).unwrap().velocities
}

/// One segment, whose circulation of 4π cancels the law's constant.
fn one_segment(start: Vec3<f64>, end: Vec3<f64>, points: &[Vec3<f64>], core: f64) -> Problem {
    Problem {
        points: points.to_vec(),
        segments: vec![Segment { start, end, circulation: 4.0 * PI }],
        core,
    }
}

fn rotor(points: usize, segments: usize) -> Problem {
    let segments: Vec<_> = wake::segments(segments).collect();
    Problem { points: wake::points_around(&segments, points).collect(), segments, core: wake::CORE }
}

#[track_caller]
fn assert_near(found: &[Vec3<f64>], expected: &[Vec3<f64>], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (&found, &expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).length() <= tolerance * expected.length(),
            "{found:?} is not {expected:?}"
        );
    }
}

#[test]
fn the_centre_of_a_polygon_has_its_closed_form() {
    for sides in [3, 4, 1000] {
        let exact = sides as f64 * (PI / sides as f64).tan() / TAU;
        assert_near(&solve::<f32>(&check::ring(sides, 0.0)), &[at(0.0, 0.0, exact)], 2e-6);
    }
    assert!(check::ring_error::<f32>(&device()).unwrap() < 2e-6);
}

#[test]
fn a_unit_segment_gives_the_values_of_abscab() {
    let points = [at(1.0, 0.0, 0.0), at(0.1, 0.0, 0.5), at(1.0, 0.0, 2.0)];
    let expected =
        [0.5f64.sqrt(), 19.611_613_513_818_4, 0.187_320_409_813_368_37].map(|y| at(0.0, y, 0.0));
    let problem = one_segment(Vec3::ZERO, at(0.0, 0.0, 1.0), &points, 0.0);
    assert_near(&solve::<f32>(&problem), &expected, 1e-6);
    assert_near(&solve::<f64>(&problem), &expected, 1e-14);
}

#[test]
fn a_point_close_beside_a_long_segment_keeps_its_digits() {
    let problem = one_segment(at(0.0, 0.0, -1e6), at(0.0, 0.0, 1e6), &[at(0.01, 0.0, 0.3)], 0.0);
    assert_near(&solve::<f32>(&problem), &[at(0.0, 200.0, 0.0)], 1e-6);
}

#[test]
fn a_point_far_from_a_short_segment_keeps_its_digits() {
    let (along, point) = (at(1e-6, 2e-6, -1e-6), at(3.0, -1.0, 2.0));
    let expected = along.cross(point) * point.length().powi(-3);
    for core in [0.0, 1e-4] {
        assert_near(
            &solve::<f32>(&one_segment(Vec3::ZERO, along, &[point], core)),
            &[expected],
            3e-6,
        );
    }
}

#[test]
fn a_segment_induces_nothing_on_its_own_line_or_if_it_has_no_length() {
    let (start, along) = (at(0.1, -0.2, 0.3), at(0.7, 0.9, -1.3));
    let points = [0.0, 1.0, 0.5, 0.123, 1e-9, -2.0, 77.7].map(|fraction| start + along * fraction);
    for end in [start + along, start] {
        let problem = one_segment(start, end, &points, 0.0);
        assert_eq!(solve::<f32>(&problem), [Vec3::ZERO; 7]);
        assert_eq!(solve::<f64>(&problem), [Vec3::ZERO; 7]);
        for core in [1e-30, 0.01, 1.0] {
            let velocities = solve::<f32>(&one_segment(start, end, &points, core));
            assert!(velocities.iter().all(|velocity| velocity.length() < 1e-5), "{velocities:?}");
        }
    }
    assert_eq!(solve::<f32>(&one_segment(start, start, &[start], 0.0)), [Vec3::ZERO]);
}

#[test]
fn with_a_core_the_answer_does_not_depend_on_how_a_filament_is_cut() {
    let points = [at(0.003, 0.0, 0.5), at(0.02, 0.01, 1.0), at(1.0, 1.0, -1.0)];
    let whole = one_segment(Vec3::ZERO, at(0.0, 0.0, 1.0), &points, 0.01);
    let node = |k: usize| at(0.0, 0.0, k as f64 / 26.0);
    let segments =
        (0..26).map(|k| Segment { start: node(k), end: node(k + 1), ..whole.segments[0] });
    let cut = Problem { points: points.to_vec(), segments: segments.collect(), core: whole.core };
    assert_near(&solve::<f32>(&cut), &solve::<f64>(&whole), 5e-6);
}

#[test]
fn the_unit_of_length_and_the_origin_do_not_matter() {
    for segment_count in [300, 2048] {
        let usual = rotor(8, segment_count);
        let expected = solve::<f64>(&usual);
        for (unit, shift) in [(1e-30, 0.0), (1e-3, 0.0), (1e30, 0.0), (1.0, 5e6)] {
            let moved = |point: Vec3<f64>| point * unit + at(shift, -shift, 0.0);
            let segment = |old: &Segment<f64>| Segment {
                start: moved(old.start),
                end: moved(old.end),
                circulation: unit,
            };
            let problem = Problem {
                points: usual.points.iter().copied().map(moved).collect(),
                segments: usual.segments.iter().map(segment).collect(),
                core: usual.core * unit,
            };
            assert_near(&solve::<f32>(&problem), &expected, 2e-5);
        }
    }
}

#[test]
fn the_wake_has_short_segments_and_blows_downward() {
    let problem = Problem { points: vec![at(0.45, 0.0, -1.2)], ..rotor(0, 2048) };
    assert_eq!(problem.segments.len(), 2048);
    assert!(
        problem
            .segments
            .iter()
            .all(|segment| (segment.end - segment.start).length() < SHORT * wake::CORE)
    );
    // Inside a long solenoid, the circulation in each unit of its length: 3 blades every 0.4.
    let downwash = -solve::<f32>(&problem)[0].z;
    assert!((0.8 * 7.5..7.5).contains(&downwash), "{downwash}");
}

#[test]
fn the_check_fails_a_wrong_answer() {
    let problem = rotor(20, 2048);
    let mut velocities = solve::<f32>(&problem);
    assert!(Comparison::new::<f32>(&problem, &velocities).relative_error() < 1e-5);
    for factor in [1.001, f64::NAN] {
        velocities.iter_mut().for_each(|velocity| *velocity *= factor);
        let comparison = Comparison::new::<f32>(&problem, &velocities);
        let passes = |tolerance| judge(&comparison, tolerance, &mut io::sink()).is_ok();
        assert!(!passes(None) && !passes(Some(2e-4)));
        assert_eq!(passes(Some(1e-2)), factor.is_finite());
    }
}

#[test]
fn with_a_tolerance_the_wake_is_summed_by_a_tree() {
    let (problem, device) = (rotor(16_000, 8000), device());
    let solution = problem.solve::<f32>(&device, Some(1e-2)).unwrap();
    let comparison = Comparison::new::<f32>(&problem, &solution.velocities);
    let error = comparison.relative_error();
    assert!(comparison.is_within(1e-2) && error < 1e-2, "{error:e}");
    // More than rounding. A GPU is quicker to sum so few directly.
    assert!(error > 2e-6 || device.is_gpu(), "{error:e}");
}

#[test]
fn a_tolerance_must_be_a_fraction_that_the_floats_can_reach() {
    let report = |tolerance| -> Result<String> {
        let words = ["vortex", "--points", "9", "--segments", "2048", "--tolerance", tolerance];
        let mut report = Vec::new();
        run::<f32>(&Arguments::try_parse_from(words)?, &device(), &mut report)?;
        Ok(String::from_utf8(report)?)
    };
    let passed = report("1e-3").unwrap();
    assert!(passed.contains("to a tolerance of 1e-3") && passed.ends_with("passed\n"), "{passed}");
    assert!(report("1e-9").unwrap_err().to_string().contains("f32"));
    for wrong in ["0", "1", "-0.5", "nan", "tight"] {
        assert!(report(wrong).unwrap_err().to_string().contains("between 0 and 1"), "{wrong}");
    }
}

#[test]
fn a_free_wake_stays_joined_to_its_blades_and_sinks_and_narrows() {
    let flow = free::Flow { core: 0.1, tolerance: None };
    let segments = flow.wake::<f32>(&device(), 6 * 73, 30).unwrap();
    // The first blade has turned two and a half times, and a turn has twelve segments.
    let (tip, blade) = (&segments[73..145], segments[145]);
    assert_near(&[blade.end, tip[0].start], &[at(-1.0, 0.0, 0.0); 2], 1e-5);
    assert!(tip.windows(2).all(|two| two[0].end == two[1].start));
    let later = tip[12].start;
    assert!(
        (-0.5..-0.1).contains(&later.z) && (0.6..0.95).contains(&later.x.hypot(later.y)),
        "{later:?}"
    );

    let words = ["--segments", "120", "--points", "50", "--steps", "3", "--tolerance", "1e-3"];
    assert_eq!(common::trial(run_as_asked, &words).unwrap().len(), 3);
}

/// Runs the program on two files with these contents, and gives what it wrote.
fn run_on_files(segments: &str, points: &str) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name).display().to_string();
    fs::write(path("segments.csv"), segments)?;
    fs::write(path("points.csv"), points)?;
    let words = [
        "vortex",
        "--segments",
        &path("segments.csv"),
        "--points",
        &path("points.csv"),
        "--out",
        &path("out.csv"),
    ];
    let arguments = Arguments::try_parse_from(words)?;
    let outcome = run::<f32>(&arguments, &device(), &mut io::sink());
    assert_eq!(fs::read_dir(&folder)?.count(), if outcome.is_ok() { 3 } else { 2 });
    outcome?;

    let mut report = Vec::new();
    assert!(
        run::<f32>(&arguments, &device(), &mut report)
            .unwrap_err()
            .to_string()
            .contains("exists already")
    );
    assert!(report.is_empty());
    Ok(fs::read_to_string(path("out.csv"))?)
}

#[test]
fn files_give_the_field_of_a_wire_as_magpylib_has_it() {
    // 100 A, as a circulation that gives microtesla.
    let wire = format!("Gamma,X2,Y2,Z2,X1,Y1,Z1\n{},1,1,1,1,1,-1\n", 40.0 * PI);
    let written = run_on_files(&wire, "0,0,0\n").unwrap();
    let row = written.strip_prefix("x,y,z,u,v,w\n0.0,0.0,0.0,").unwrap().trim_end();
    let row: Vec<f64> = row.split(',').map(|field| field.parse().unwrap()).collect();
    assert_near(&[at(row[0], row[1], row[2])], &[at(5.773_502_69, -5.773_502_69, 0.0)], 1e-6);
}

#[test]
fn a_bad_file_is_named_and_nothing_is_written() {
    let error = |segments, points| run_on_files(segments, points).unwrap_err().to_string();
    assert!(
        error("0,0,0,0,0,1,1\n", "x,y,z\n1,2,3\n1,2,oops\n").contains("points.csv:3: z: `oops`")
    );
    let in_millimetres = "x1 (mm),y1,z1,x2,y2,z2,gamma\n0,0,0,0,0,1,1\n";
    assert!(error(in_millimetres, "x (m),y,z\n1,2,3\n").contains("use one unit"));
}
