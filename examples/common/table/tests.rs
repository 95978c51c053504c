//! Each spelling of one table gives the same rows, and each fault is reported on its own line.

use super::{Column, parse};

const COLUMNS: [Column; 3] = [&["x"], &["y"], &["z", "height"]];

#[test]
fn each_spelling_gives_the_same_rows() {
    let plain = "x,y,z\n1.5,-2,0.001\n4,5,6\n";
    let utf16: Vec<_> =
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spellings = [
        plain,
        "1.5,-2,1e-3\n4,5,6",
        "\u{feff}1.5,-2,0.001\r\n4,5,6\r\n",
        "x,y,z\r1.5,-2,0.001\r4,5,6\r",
        "Height [m],name,\"X (m)\", Y \n0.001,\"a, b\",1.5,-2\n6,,4,5\n",
        "sep=;\nx;y;z\n1,5;-2;0,001\n;;\n4;5;6;\n",
        "1,5;-2;0,001\n4;5;6\n",
        "x\ty\tz\n\n1,5\t−2\t1,0D-3\n\n4\t5\t6\n",
        "x,y,z\n\"1,5\",-2,\"0,001\"\n4,5,6\n",
        "Run 7, second try\n2024\n\nx,y,z\n1.5,-2,0.001\n# a remark\n4,5,6\n",
        "Probes,,\n1.5, -2, 0.001\n4, 5, 6\n",
        "# y x z\n  -2.0   1.5  1.0d-03\n  +5.    4.0  6.0D+00\n",
        ",x,y,z\n#1,1.5,-2,0.001\n#2,4,5,6\n",
    ];
    for bytes in spellings.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let rows = parse(bytes, &COLUMNS).map(|table| table.rows);
        assert_eq!(rows, Ok(vec![[1.5, -2.0, 0.001], [4.0, 5.0, 6.0]]), "{}", bytes.escape_ascii());
    }
}

#[test]
fn each_fault_names_its_line_and_cause() {
    let faults = [
        ("", 1, "empty"),
        ("x,y,z\n", 2, "no rows"),
        ("Title\nx,y\n1,2\n", 2, "lacks z"),
        ("x,y,z,height\n1,2,3,4\n", 1, "both `z` and `height`"),
        ("c,b,a\n1,2,3\n", 1, "found `c,b,a`"),
        ("# z,y,east\n1,2,3\n", 1, "lacks x"),
        ("1,2,3,4\n", 1, "just those 3 numbers"),
        ("1,2,3o\n4,5,6\n", 1, "found `1,2,3o`"),
        ("1;2\n4,5,6\n", 1, "found `1;2`"),
        ("x,y,z\r\n1,2,3\r\n\r\n\r\n4,five,6\r\n", 5, "y: `five` is not a number"),
        ("1,2,3\n#N/A,5,6\n", 2, "`#N/A` is not a number"),
        ("1,2,3\n4,,6\n", 2, "y: the field is empty"),
        ("1,2,NaN\n", 1, "not finite"),
        ("1,2,3\n-inf,5,6\n", 2, "not finite"),
        ("1,2,3\n1e39,5,6\n", 2, "range of f32"),
        ("1,2,3\n4,5\n", 2, "expected 3 fields, but found 2"),
        ("x,y,z\n1,5,2,3\n", 2, "expected 3 fields, but found 4"),
        ("x,y,z,note\n1,2,3,\"open\n4,5,6,shut\n", 2, "not closed"),
        ("1,5;2;3\n1.234;5;6\n", 2, "different decimal marks"),
        ("1,2,3\n\"1,234\",5,6\n", 2, "thousands"),
    ];
    for (text, expected_line, cause) in faults {
        let (line, message) = parse(text.as_bytes(), &COLUMNS).unwrap_err();
        assert!(
            line == expected_line && message.contains(cause),
            "{text:?} gave {line}: {message}"
        );
    }
}
