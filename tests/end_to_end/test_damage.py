"""A result that is cut or corrupted at random gives a report or one clear line, in bounded memory.

GPUWHY_DAMAGE_ROUNDS sets the rounds for each result, and GPUWHY_DAMAGE_SEED picks other damage.
"""

import os
import random
import resource
import shutil
import tarfile
from pathlib import Path

import pytest
from harness import ROOT, gpuwhy
from serving import serving

FIXTURES = ROOT / "tests/fixtures"
ROUNDS = int(os.environ.get("GPUWHY_DAMAGE_ROUNDS", "15"))
SEED = os.environ.get("GPUWHY_DAMAGE_SEED", "1")
MOST_BYTES = 512 << 20
MOST_S = 60
RESULTS = {
    "format-1-packed": "format-1-packed.tar.gz",
    "format-1-raw": "format-1-raw.tar.gz",
    "format-1-job": "format-1-job.tar.gz",
    "format-1-ranges": "format-1-ranges.tar.gz",
    "format-2-kept": "format-2-kept.tar.gz",
    "format-3-finished": "format-3-finished.tar.gz",
    "format-3-raw": "format-3-raw.tar.gz",
    "gcc-no-image.result": "cuda/other-apis.tar.xz",
}
COMMANDS = (
    ("report", "result", "--all"),
    ("report", "result", "--format", "json"),
    ("report", "result", "--trace", "--format", "csv"),
    ("export", "result", "--to", "perfetto", "-o", "exported", "--force"),
    ("export", "result", "--to", "sqlite", "-o", "exported", "--force"),
)


def unpack(name):
    with tarfile.open(FIXTURES / RESULTS[name]) as files:
        files.extractall("unpacked")
    return Path("unpacked", name)


def damage(file, chance):
    """Says what it did. Headers are at the starts of files and of pages, and a table at the end."""
    data = bytearray(file.read_bytes())
    how = chance.choice(
        ["remove", "cut", "cut", "append", *["bit", "byte", "stretch", "digit"] * 3]
    )
    if how == "remove" or not data:
        file.unlink()
        return f"remove {file}"
    size = len(data)
    page = chance.randrange(0, size, 4096)
    places = [chance.randrange(n) for n in (16, 600, size, size)]
    at = chance.choice([*places, page + chance.randrange(32), -1 - chance.randrange(600)]) % size
    length = chance.choice([4, 8, 64, 4096])
    if how == "cut":
        del data[at:]
    elif how == "append":
        data += data[at:]
    elif how == "bit":
        data[at] ^= 1 << chance.randrange(8)
    elif how == "stretch":
        filling = chance.choice([bytes(length), b"\xff" * length, chance.randbytes(length)])
        data[at : at + length] = filling
    elif how == "digit":  # which leaves JSON valid, with another number
        digits = [i for i in range(max(0, at - 500), min(size, at + 500)) if 48 <= data[i] <= 57]
        at = chance.choice(digits or [at])
        data[at : at + 1] = str(chance.randrange(10 ** chance.choice([1, 9, 19]))).encode()
    else:
        data[at] = chance.randrange(256)
    file.write_bytes(data)
    return f"{how} at {at} of {file}"


def cap_memory():
    # AddressSanitizer needs all the address space, and is given a cap of its own.
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))


@pytest.mark.parametrize("name", RESULTS)
def test_any_file_of_a_result(name):
    whole = unpack(name)
    chance = random.Random(f"{SEED} {name}")
    for _ in range(ROUNDS):
        shutil.rmtree("result", ignore_errors=True)
        shutil.copytree(whole, "result")
        files = sorted(file for file in Path("result").rglob("*") if file.is_file())
        changes = [damage(file, chance) for file in chance.sample(files, chance.choice([1, 1, 2]))]
        done = gpuwhy(*chance.choice(COMMANDS), timeout=MOST_S, preexec_fn=cap_memory)
        story = (changes, done.args, done.stderr)
        warnings = int(done.stderr.startswith("gpuwhy: the export is incomplete."))
        assert (done.returncode, done.stderr.count("\n")) in [(0, warnings), (2, 1)], story
        if done.returncode != 0:
            assert "out of memory" not in done.stderr, story
            assert "result" in done.stderr, story


def test_a_frame_that_claims_a_gigabyte():
    result = unpack("format-1-packed")
    frame = (
        bytes.fromhex("28b52ffd a0") + (10**9).to_bytes(4, "little") + bytes.fromhex("090000 00")
    )
    (result / "symbols.json.zst").write_bytes(frame)
    done = gpuwhy("report", result, preexec_fn=cap_memory)
    assert done.returncode == 0, done.stderr
    assert "damaged" in done.stdout


def test_a_number_with_too_many_digits():
    manifest = unpack("format-1-packed") / "gpuwhy.json"
    manifest.write_text(manifest.read_text().replace('"start_unix_ns": ', '"start_unix_ns": 999'))
    done = gpuwhy("report", manifest.parent)
    assert done.returncode == 2
    assert "gpuwhy.json is damaged" in done.stderr


def test_the_servers_index():
    shutil.copytree(unpack("format-1-ranges"), "result")
    chance = random.Random(SEED)
    window = {"start": 0, "end": 10**12}
    with serving() as server:
        tracks = len(server.of_result("timeline").json["tracks"])
        whole = Path("result/index").read_bytes()
        for number in range(ROUNDS):
            # A new name makes the server open it, and the same times make it trust the index.
            name = str(number)
            shutil.copytree("result", name)
            change = damage(Path(name, "index"), chance)
            for part, query in (
                ("overview", {}),
                ("slices", window | {"tracks": chance.randrange(tracks), "pixels": 500}),
                ("totals", window | {"tracks": chance.randrange(tracks)}),
                ("event", {"track": chance.randrange(tracks), "at": 0}),
            ):
                answer = server.of_result(part, name, **query)
                assert answer.status == 200 or answer.json["error"], change
            shutil.rmtree(name)
        assert server.of_result("timeline").status == 200
        assert Path("result/index").read_bytes() == whole
