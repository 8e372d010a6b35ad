//! `shimmer fmt`, and `format` in the library.

use std::fs;

use shimmer_lang::{CompressionLevel, ShimmerCompiler, ShimmerConfig};

use crate::shell::{Shell, finish};

const UNTIDY: &str = "print \\sum k in 1..=3:k**2 # 1+4+9\n";
const GLYPHS: &str = "PRINT ∑ k ∈ 1..=3: k²  # 1+4+9\n";
const COMPACT: &str = "PRINT ∑k∈1..=3:k²  # 1+4+9\n";
const PLAIN: &str = "PRINT \\sum k in 1..=3: k^2  # 1+4+9\n";

fn read(shell: &Shell, name: &str) -> String {
    fs::read_to_string(shell.path(name)).unwrap()
}

#[test]
fn rewrites_a_file_in_each_style() {
    let shell = Shell::with(UNTIDY);
    for (flags, expected) in [("", GLYPHS), ("--style compact", COMPACT), ("--style plain", PLAIN)] {
        assert_eq!(shell.run(&format!("fmt main.shm {flags}")).ok(), "");
        assert_eq!(read(&shell, "main.shm"), expected);
        assert_eq!(shell.run("main.shm").ok(), "14\n");
    }
}

#[test]
fn the_library_formats_in_its_configured_style() {
    use CompressionLevel::*;
    for (compression_level, expected) in [(T1, GLYPHS), (T3, COMPACT), (T4, PLAIN)] {
        let compiler = ShimmerCompiler::with_config(ShimmerConfig { compression_level, ..Default::default() });
        assert_eq!(compiler.format(UNTIDY).unwrap(), expected);
    }
    assert_eq!(ShimmerCompiler::new().format("x := (1").unwrap_err().to_string(), "this `(` is never closed");
}

#[test]
fn check_lists_what_would_change_and_changes_nothing() {
    let shell = Shell::with(GLYPHS).file("a/b.shimmer", UNTIDY).file("a/c.txt", UNTIDY).file("a/.d/e.shm", UNTIDY);
    assert_eq!(shell.run("fmt --check main.shm").ok(), "");
    let done = shell.run("fmt --check main.shm a");
    assert_eq!((done.status, done.stdout.replace('\\', "/")), (Some(1), "a/b.shimmer\n".to_owned()));
    assert_eq!(read(&shell, "a/b.shimmer"), UNTIDY);
}

#[test]
fn a_hyphen_goes_from_standard_input_to_standard_output() {
    let shell = Shell::with("");
    assert_eq!(finish(&mut shell.command(&["fmt", "-"]), UNTIDY).ok(), GLYPHS);
    assert_eq!(finish(&mut shell.command(&["fmt", "--check", "-"]), GLYPHS).ok(), "");
    let broken = finish(&mut shell.command(&["fmt", "-"]), "x := 1..3");
    broken.fails(1, &["<stdin>:1:7"]);
    assert_eq!(broken.stdout, "");
}

#[test]
fn a_file_with_a_syntax_error_is_reported_and_left_alone() {
    let shell = Shell::with("x:=(1 +\n").file("good.shm", UNTIDY).file("binary.shm", b"x:=\xff");
    shell.run("fmt main.shm binary.shm good.shm").fails(1, &["main.shm:1:4", "not UTF-8"]);
    assert_eq!(read(&shell, "main.shm"), "x:=(1 +\n");
    assert_eq!(fs::read(shell.path("binary.shm")).unwrap(), b"x:=\xff");
    assert_eq!(read(&shell, "good.shm"), GLYPHS);
    shell.run("fmt absent.shm").fails(2, &["absent.shm: there is no such file"]);
}

#[test]
fn line_ends_are_kept() {
    let shell = Shell::with("\u{feff}x:=1\r\ny:=2");
    shell.run("fmt main.shm").ok();
    assert_eq!(read(&shell, "main.shm"), "x := 1\r\ny := 2\r\n");
}

#[cfg(unix)]
#[test]
fn links_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let shell = Shell::with(UNTIDY).file("locked.shm", UNTIDY);
    fs::set_permissions(shell.path("main.shm"), fs::Permissions::from_mode(0o750)).unwrap();
    fs::set_permissions(shell.path("locked.shm"), fs::Permissions::from_mode(0o444)).unwrap();
    symlink("main.shm", shell.path("link.shm")).unwrap();
    shell.run("fmt link.shm locked.shm").fails(1, &["locked.shm: the file is read-only"]);
    assert!(shell.path("link.shm").is_symlink());
    assert_eq!(fs::metadata(shell.path("main.shm")).unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!([read(&shell, "main.shm"), read(&shell, "locked.shm")], [GLYPHS, UNTIDY]);
}
