"""The tarball and the .deb, unpacked far from the checkout, with their man page and notices."""

import re
from pathlib import Path

import pytest
from harness import BUILD, GPUWHY, ROOT, execute, options_of, report, subcommands, succeed
from toolchains import need

COMPILED_IN = {"cli11", "fmtlib", "nlohmann-json3", "protozero", "xxhash"}


def pack(folder, *flags):
    path = succeed(ROOT / "scripts/package", *flags, folder, env={"GPUWHY_BUILD_DIR": str(BUILD)})
    return Path(path.strip())


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    archive = pack(tmp_path_factory.mktemp("tarball"))
    succeed("tar", "-xf", archive, cwd=archive.parent)
    unpacked = archive.with_name(archive.name.removesuffix(".tar.gz"))
    return unpacked.rename(archive.with_name("my tools: größe"))


@pytest.fixture(scope="module")
def deb_file(tmp_path_factory):
    need("dpkg-shlibdeps")
    return pack(tmp_path_factory.mktemp("deb"), "--deb")


@pytest.fixture(scope="module")
def deb(deb_file):
    succeed("dpkg", "-x", deb_file, deb_file.parent / "root")
    return deb_file.parent / "root/usr"


@pytest.fixture(params=["tarball", "deb"])
def prefix(request):
    return request.getfixturevalue(request.param)


def notices_in(prefix):
    return {path.stem for path in (prefix / "share/doc/gpuwhy/bundled").glob("*.copyright")}


def libraries_of(program):
    return dict(re.findall(r"(\S+) => (/.*) \(", succeed("ldd", program)))


def test_it_diagnoses_the_example_that_it_ships(prefix):
    succeed("cc", "-g", prefix / "share/doc/gpuwhy/examples/nbody.c", "-lOpenCL", "-o", "nbody")
    done = execute(prefix / "bin/gpuwhy", "-o", "résultat 1", "./nbody")
    assert "in read_positions" in done.stderr, done.stderr
    assert {f["cause"] for f in report("résultat 1").findings} == {"readback", "host-code"}


def test_the_tarball_needs_only_glibc(tarball):
    for program in (tarball / "bin/gpuwhy", *tarball.glob("lib/gpuwhy/*gpuwhy*")):
        outside = {name for name, path in libraries_of(program).items() if "my tools" not in path}
        assert outside <= {"libc.so.6", "libm.so.6"}


def test_the_deb_depends_on_what_it_links(deb_file):
    depends = succeed("dpkg-deb", "--field", deb_file, "Depends")
    for package in ("libc6", "libdw1", "libelf1", "libsqlite3-0", "libzstd1"):
        assert package in depends
    assert "opencl" not in depends


def test_what_is_compiled_in_has_its_notice(prefix):
    need("dpkg-query")
    notices = notices_in(prefix)
    assert notices >= COMPILED_IN
    assert any(name.startswith("gcc-") for name in notices), "libstdc++ is static"
    assert "googletest" not in notices
    if (BUILD / "web/app.js").stat().st_size > 0:
        assert notices >= {"preact", "uplot"}


def test_what_the_tarball_bundles_has_its_notice_and_licence(tarball):
    need("dpkg-query")
    assert notices_in(tarball) >= {"elfutils", "libzstd", "sqlite3", "zlib", "xz-utils", "bzip2"}
    assert (tarball / "share/doc/gpuwhy/bundled/common-licenses/LGPL-3").is_file()


def test_the_man_page_has_every_option_and_finding(prefix):
    need("man")
    done = execute(
        "man", "--warnings", "gpuwhy", env={"MANPATH": ".", "LC_ALL": "C"}, cwd=prefix / "share/man"
    )
    assert (done.returncode, done.stderr) == (0, "")
    commands, findings = done.stdout.split("\nCOMMANDS\n")[1].split("\nFINDINGS\n")
    shown = {
        section.split()[0]: set(re.findall(r"(?:^ {7}|(?<=^ {7}-.), )(--?[a-z-]+)", section, re.M))
        for section in re.split(r"^   gpuwhy ", commands, flags=re.M)[1:]
    }
    assert shown == {command: options_of(command) for command in subcommands()}
    for line in succeed(GPUWHY, "explain").splitlines():
        assert line.split()[0] in findings


def test_the_shells_find_their_completion(deb):
    for path in (
        "bash-completion/completions/gpuwhy",
        "zsh/vendor-completions/_gpuwhy",
        "fish/vendor_completions.d/gpuwhy.fish",
    ):
        assert "complete-words" in (deb / "share" / path).read_text()
