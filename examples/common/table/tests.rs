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
        // R's `write.table` and `write.csv`.
        "\"x\" \"y\" \"z\"\n\"1\" 1.5 -2 0.001\n\"2\" 4 5 6\n",
        "\"id\";\"x\";\"y\";\"z\"\n\"17\";3;1,5;-2;0,001\n\"4\";8;4;5;6\n",
        "\"z\"\t\"y\"\t\"x\"\n\"wing tip\"\t0.001\t-2\t1.5\n\"root\"\t6\t5\t4\n",
        "\"name\" \"x\" \"y\" \"z\"\n\"a\" \"wing tip\" 1.5 -2 0.001\n\"b\" \"root\" 4 5 6\n",
        "x y z\n1 1.5 -2 0.001\n2 4 5 6\n",
        "\"1\" 1.5 -2 0.001\n\"2\" 4 5 6\n",
        "\"\",\"x\",\"y\",\"z\"\n\"1\",1.5,-2,0.001\n\"2\",4,5,6\n",
        // Units.
        "name,x,y,z\n,m,m,m\na,1.5,-2,0.001\nb,4,5,6\n",
        "x y z\n[m] [m] [-]\n--- --- ---\n1.5 -2 0.001\n4 5 6\n",
        "# z (m s-1) y (m) x (m)\n0.001 -2 1.5\n6 5 4\n",
        "name x y z\n10^6km [m s-1] 1/s\na 1.5 -2 0.001\nb 4 5 6\n",
        // Headers in comments.
        "# z y x\n0.001,-2,1.5\n6,5,4\n",
        "#z, y, x\n# a short remark\n0.001 -2 1.5\n6 5 4\n",
        "#\tz\ty\tx\n0.001\t-2\t1.5\n6\t5\t4\n",
        "% z y x\n0.001 -2 1.5\n% a remark\n6 5 4\n",
        "// Columns: t, z, y, x\n9 0.001 -2 1.5\n9 6 5 4\n",
        "# the z y x coordinates of run 7\n0.001 -2 1.5\n6 5 4\n",
        "# x y z\nz,y,x\n0.001,-2,1.5\n6,5,4\n",
        "Probes at x y z\nz,y,x\n0.001,-2,1.5\n6,5,4\n",
        "# 1:z 2:y 3:x\n0.001 -2 1.5\n6 5 4\n",
        "# (0) t (1) z (2) y (3) x\n9 0.001 -2 1.5\n9 6 5 4\n",
        "# Run 1\n# 1 height above ground [m]\n# 2 y\n# 3 x\n0.001 -2 1.5\n6 5 4\n",
        "# Column 1: z\n# Column 2: y\n# Column 3: x\n# made in 2024\n0.001 -2 1.5\n6 5 4\n",
        // Titles and comments that are no headers.
        "Run 7 on 3 May 2024\n1.5,-2,0.001\n4,5,6\n",
        "Date,2024,5,3\nname,x,y,z\na,1.5,-2,0.001\nb,4,5,6\n",
        "# my probe points\n# m m m\n# z is up\n1.5 -2 0.001\n4 5 6\n",
        "#probes, with x to the east and y to the north\n1.5 -2 0.001\n4 5 6\n",
        "# x y z\n1.5 -2 0.001\n# x y z\n4 5 6\n",
        "name,x,y,z\nσ Ori,1.5,-2,0.001\nVega,4,5,6\n",
        "kind,x,y,z\ntotal,1.5,-2,0.001\ntotal,4,5,6\n",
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
        ("0,1,2\n1.5,2.0,3.0\n", 1, "header of numbers"),
        ("name,x,y,z\na,1,2,3\nGrand Total,1,2,3\n", 3, "`Grand Total` seems to sum up"),
        ("x,y,z,name\n1,2,3,Mean:\n1,2,3,a\n", 2, "`Mean:` seems to sum up"),
        ("name,x,y,z\na,1,2,3\nSumme,,,3\n", 3, "`Summe` seems to sum up"),
        ("1,0,3\n2.5,0,1\n4,0,-4\n\n7.5,0,0\n", 5, "total of those above"),
        ("# z\n# y\n# x\n1 2 3\n", 2, "another order"),
        ("# pos_z pos_y pos_x\n1 2 3\n", 1, "other columns"),
        ("# lat,lon,depth\n1,2,3\n", 1, "other columns"),
        ("# height, then the plane\n1 2 3\n", 1, "another order"),
        ("# 1: height, 2-3: the plane\n1 2 3\n", 1, "another order"),
        ("x,y,z\n-1 m,~2,about 3\n1,2,3\n", 2, "`-1 m` is not a number"),
        ("# first z, then y and then x\n1 2 3\n", 1, "another order"),
        ("# heights, then the plane\n1 2 3\n", 1, "another order"),
        ("# The first column is the height\n1 2 3\n", 1, "another order"),
        ("1 2 3\n# z x y\n", 2, "another order"),
        ("# x y z\n1 2 3\n# z x y\n6 4 5\n", 3, "another order"),
        ("# z x y\n# (was: x y z)\n1 2 3\n", 2, "different orders"),
        ("name,x,y,z\na,1,2,3\nAll,1,2,3\n", 3, "`All` seems to sum up"),
        ("# t x y z\n1 2 3\n", 1, "other columns"),
        ("# 1:z 2:y 3:x 4:t\n1 2 3\n", 1, "another order"),
        ("name,x,y,z\na,1,2,3,4\nb,1,2,3,4\n", 2, "expected 4 fields, but found 5"),
        ("x y z\n7 1 2 3\n9 1 2 3\n", 2, "expected 3 fields, but found 4"),
        ("\"1\" 1.5 2\n\"2\" 3 4\n", 1, "just those 3 numbers"),
        ("x,y,z\nNA,NA,NA\n1,2,3\n", 2, "`NA` is not a number"),
        ("x,y,z\n#N/A,#N/A,#N/A\n1,2,3\n", 2, "`#N/A` is not a number"),
        ("x,y,z\n1 m,2 m,3 m\n1,2,3\n", 2, "`1 m` is not a number"),
        ("x,y,z\n1,2,3\nm,m,m\n", 3, "`m` is not a number"),
    ];
    for (text, expected_line, cause) in faults {
        let (line, message) = parse(text.as_bytes(), &COLUMNS).unwrap_err();
        assert!(
            line == expected_line && message.contains(cause),
            "{text:?} gave {line}: {message}"
        );
    }
}

#[test]
fn units_come_from_brackets_a_row_or_a_legend() {
    for text in [
        "z [km],x (mm),y\n1,2,3\n",
        "z,x,y\nkm,mm,\n1,2,3\n",
        "# z x y\n# [km] [mm] [1]\n1 2 3\n",
        "# 1 z upward [km]\n# 2 x (mm)\n# 3 y\n1 2 3\n",
    ] {
        let units = parse(text.as_bytes(), &COLUMNS).unwrap().units;
        assert_eq!(
            units.each_ref().map(Option::as_deref),
            [Some("mm"), None, Some("km")],
            "{text}"
        );
    }
}

#[test]
fn a_last_row_that_is_the_sum_by_symmetry_is_an_item() {
    for text in ["0,0,0\n1,0,0\n0,1,0\n1,1,0\n", "1,0,0\n-0.5,1,0\n-0.5,-1,0\n0,0,0\n", "0,1,2\n"] {
        assert_eq!(parse(text.as_bytes(), &COLUMNS).unwrap().rows.len(), text.lines().count());
    }
}
