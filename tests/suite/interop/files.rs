//! `.npy` files. NumPy 2.4 saved those in `npy/`, where `a` is `arange(24).reshape(2, 4, 3)`.

use std::fs;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use crate::support::devices;

macro_rules! saved {
    ($name:literal) => {
        include_bytes!(concat!("npy/", $name, ".npy"))
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Body {
    at: Vec3,
    mass: f64,
    kind: u8,
}

const BODIES: [Body; 2] = [
    Body { at: Vec3::new(1.0, 2.0, 3.0), mass: 2.5, kind: 1 },
    Body { at: Vec3::new(4.0, 5.0, 6.0), mass: 0.5, kind: 2 },
];

fn read_on<T: Element>(device: &Device, bytes: &[u8]) -> Result<(Vec<usize>, Vec<T>)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let array = device.read_npy(&file)?;
    Ok((array.shape().to_vec(), array.to_vec()?))
}

fn read<T: Element>(bytes: &[u8]) -> Result<(Vec<usize>, Vec<T>)> {
    read_on(&Device::cpu(), bytes)
}

fn written<T: Element>(array: &Array<T>) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    fs::write(&path, "an older file").unwrap();
    array.write_npy(&path).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    fs::read(path).unwrap()
}

#[test]
fn either_order_and_byte_order_give_the_same_items() {
    let numbers: Vec<_> = (0..24).map(|k| k as f32).collect();
    let vectors: Vec<_> = numbers.as_chunks().0.iter().map(|&three| Vec3::from(three)).collect();
    for device in devices() {
        for file in [saved!("c_little"), saved!("fortran_big")] {
            assert_eq!(read_on(&device, file).unwrap(), (vec![2, 4, 3], numbers.clone()));
            assert_eq!(read_on(&device, file).unwrap(), (vec![2, 4], vectors.clone()));
            let (shape, rows) = read_on::<[Vec3; 4]>(&device, file).unwrap();
            assert_eq!((shape, rows.concat()), (vec![2], vectors.clone()));
        }
    }
}

#[test]
fn each_kind_of_type_is_read() {
    let complex = vec![Complex::new(1.0, 2.0), Complex::new(0.0, -3.5)];
    assert_eq!(read::<Complex<f64>>(saved!("complex_big")).unwrap().1, complex);
    assert_eq!(read::<bool>(saved!("flags")).unwrap().1, [true, false, true]);
    assert_eq!(read(saved!("scalar")).unwrap(), (vec![], vec![-7_i64]));
    assert_eq!(read::<[u16; 3]>(saved!("empty")).unwrap(), (vec![0], vec![]));
    assert_eq!(read::<Body>(saved!("bodies")).unwrap().1, BODIES);
    // Its fields are padded, in another order, and one more.
    assert_eq!(read::<Body>(saved!("bodies_aligned")).unwrap().1, BODIES);
}

#[test]
fn a_wrong_type_is_named() {
    let refused = |outcome: Result<()>, part: &str| {
        let error = outcome.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(part),
            "{error:?}"
        );
    };
    refused(read::<f64>(saved!("fortran_big")).map(drop), "`f64`: it has float32, not float64");
    refused(read::<i32>(saved!("c_little")).map(drop), "float32, not int32");
    refused(read::<Vec2>(saved!("c_little")).map(drop), "[2, 4, 3] does not end in [2]");
    refused(read::<u32>(saved!("text")).map(drop), "<U1, not uint32");
    refused(read::<u64>(saved!("objects")).map(drop), "Python objects");
    refused(read::<(f32, f32)>(saved!("bodies")).map(drop), "no field `f0`");
    refused(
        read::<Status>(&written(&Device::cpu().upload(&[Status::AllZero]).unwrap())).map(drop),
        "enum",
    );
}

#[test]
fn a_damaged_or_missing_file_is_an_error() {
    let whole = saved!("c_little");
    for len in 0..whole.len() {
        assert_eq!(read::<f32>(&whole[..len]).unwrap_err().kind(), ErrorKind::Io, "{len}");
    }
    for shape in ["(99999999999, 3), }", "(9999999999, 9999999999), }"] {
        let (mut vast, at) = (whole.to_vec(), whole.iter().position(|&byte| byte == b'(').unwrap());
        vast[at..at + shape.len()].copy_from_slice(shape.as_bytes());
        assert_eq!(read::<f32>(&vast).unwrap_err().kind(), ErrorKind::Io, "{shape}");
    }
    let (cpu, folder) = (Device::cpu(), tempfile::tempdir().unwrap());
    let path = folder.path().join("missing/a.npy");
    let errors = [
        cpu.read_npy::<u8>(&path).unwrap_err(),
        cpu.upload(&[1]).unwrap().write_npy(&path).unwrap_err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| error.kind() == ErrorKind::Io && error.to_string().contains("a.npy"))
    );
}

/// The version, the header's words, and the data.
fn parts(file: &[u8]) -> (u8, String, &[u8]) {
    let start = if file[6] == 1 { 10 } else { 12 };
    let end = start + usize::from(u16::from_le_bytes([file[8], file[9]]));
    let header = file[start..end].trim_ascii_end().escape_ascii().to_string();
    assert_eq!(end % 64, 0);
    (file[6], header.replace(' ', "").replace(",)", ")").replace(",]", "]"), &file[end..])
}

#[test]
fn what_is_written_is_what_numpy_writes() {
    for device in devices() {
        let vectors = device
            .from_fn([2, 4], |[i, j]| Vec3::new(0, 1, 2).map(|k| (12 * i + 3 * j + k) as f32));
        assert_eq!(parts(&written(&vectors.unwrap())), parts(saved!("c_little")));
        assert_eq!(parts(&written(&device.upload(&BODIES).unwrap())), parts(saved!("bodies")));
        assert_eq!(parts(&written(&device.filled([], -7_i64).unwrap())), parts(saved!("scalar")));
    }
    let mixed = [Some((Complex::new(1.0_f32, -1.0), [true, false])), None];
    assert_eq!(
        read(&written(&Device::cpu().upload(&mixed).unwrap())).unwrap(),
        (vec![2], mixed.to_vec())
    );
}

#[test]
fn names_in_latin_1_and_beyond_are_read_and_written_as_numpy_does() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Grain {
        size_µm: f32,
        größe: u8,
    }
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Ray {
        λ: f64,
        size_µm: f32,
    }
    let grains = [Grain { size_µm: 1.5, größe: 2 }, Grain { size_µm: 3.0, größe: 4 }];
    let rays = [Ray { λ: 0.5, size_µm: 7.0 }];
    assert_eq!(read::<Grain>(saved!("latin")).unwrap().1, grains);
    assert_eq!(read::<Grain>(saved!("latin_version_2")).unwrap().1, grains);
    assert_eq!(read::<Ray>(saved!("greek")).unwrap().1, rays);
    assert_eq!(parts(&written(&Device::cpu().upload(&grains).unwrap())), parts(saved!("latin")));
    assert_eq!(parts(&written(&Device::cpu().upload(&rays).unwrap())), parts(saved!("greek")));
}
