"""Each fault gets one finding at the right line, and its look-alikes get none."""

import re

import pytest
from harness import EXAMPLES, PROGRAMS, SOURCES, execute, gone_between, is_at, passes_through, trace

BLOCK = 1 << 16
BUFFER = 1 << 18


def near(value, share=0.1):
    return pytest.approx(value, rel=share)


def check(finding, fault, cause, tag, evidence):
    assert (finding["id"], finding["cause"], finding["severity"]) == (fault, cause, "fault")
    assert is_at(finding["site"], tag), finding["site"]
    assert {name: finding["evidence"].get(name) for name in evidence} == evidence
    assert finding["title"]
    assert finding["fix"]


@pytest.mark.parametrize(
    ("scenario", "cause", "tag", "evidence"),
    [
        (
            "library",
            "readback",
            "library",
            {"bytes_per_iteration": near(BLOCK), "owner": "libvendor.so"},
        ),
        (
            "small_blocks",
            "host-code",
            "small",
            {"bytes_per_iteration": near(40000), "estimated": True},
        ),
        (
            "small_readbacks",
            "readback",
            "small-readback",
            {"bytes_per_iteration": near(4000, 0.15)},
        ),
        ("mapped", "host-code", "mmap", {"bytes_per_iteration": near(BLOCK), "growth": "linear"}),
        (
            "reallocated",
            "host-code",
            "realloc",
            {"bytes_per_iteration": near(BLOCK), "growth": "linear"},
        ),
        ("pinned", "pinned", "pinned", {"bytes_per_iteration": near(4 * BLOCK)}),
        ("behind_a_wrapper", "host-code", "touched", {"bytes_per_iteration": near(BLOCK)}),
        ("after_a_quiet_start", "host-code", "touched", {"bytes_per_iteration": near(BLOCK)}),
        ("threads", "readback", "threads", {"bytes_per_iteration": near(BLOCK), "blocks": 2000}),
    ],
)
@pytest.mark.usefixtures("runtime")
def test_host_leak(scenario, cause, tag, evidence):
    finding = trace(PROGRAMS / "host_memory", scenario).finding
    check(finding, "host-leak", cause, tag, evidence)
    assert finding["evidence"]["ns_until_exhausted"] > 0


def test_a_leak_in_a_library_names_the_call_that_triggers_it():
    assert "vendor_fetch" in trace(PROGRAMS / "host_memory", "library").finding["fix"]


def test_a_leak_behind_a_wrapper_has_the_leaking_caller_in_its_stack():
    assert passes_through(trace(PROGRAMS / "host_memory", "behind_a_wrapper").finding, "wrapped")


def test_heap_all_is_exact():
    finding = trace(PROGRAMS / "host_memory", "small_blocks", flags=["--heap", "all"]).finding
    check(
        finding, "host-leak", "host-code", "small", {"leaked_bytes": 40_000_000, "estimated": False}
    )


def test_a_replacement_malloc_is_seen_through():
    finding = trace(
        PROGRAMS / "host_memory", "library", env={"LD_PRELOAD": "libjemalloc.so.2"}
    ).finding
    check(finding, "host-leak", "readback", "library", {"bytes_per_iteration": near(BLOCK)})


@pytest.mark.alone
def test_a_leak_with_no_device_work_is_found_under_inlined_library_code():
    finding = trace(PROGRAMS / "containers", "leak").finding
    evidence = {"iteration": "allocation", "bytes_per_iteration": near(BLOCK)}
    check(finding, "host-leak", "host-code", "remember", evidence)
    assert "remember" in finding["site"]["function"]
    assert passes_through(finding, "caller")


def test_a_tool_that_keeps_what_it_reads_is_no_fault():
    traced = trace("awk", "BEGIN { for (i = 0; i < 1000000; ++i) seen[i] = i }")
    assert traced.main["peak_rss_bytes"] > 20e6
    assert traced.findings == []


def test_a_vector_that_keeps_doubling_is_a_leak():
    finding = trace(PROGRAMS / "containers", "vector").finding
    check(
        finding, "host-leak", "host-code", "vector", {"growth": "linear", "released_at_end": True}
    )


def test_buffers_that_cpp_objects_own_are_not_to_be_released_by_hand():
    finding = trace(PROGRAMS / "containers", "owners").finding
    check(finding, "device-leak", "driver", "owners", {"blocks": 600})
    assert "clReleaseMemObject only where your own code has retained" in finding["fix"]


def test_leaks_of_several_processes_are_one_finding_with_their_sum():
    program = PROGRAMS / "host_memory"
    finding = trace("sh", "-c", f"'{program}' library & '{program}' library; wait").finding
    assert len(finding["pids"]) == 2
    assert finding["evidence"]["leaked_bytes"] == 2 * 1000 * BLOCK


@pytest.mark.parametrize(
    ("scenario", "fault", "cause", "tag", "evidence"),
    [
        ("extra_retain", "device-leak", "driver", "buffer", {"bytes_per_iteration": near(BUFFER)}),
        ("images", "device-leak", "driver", "image", {"bytes_per_iteration": near(BUFFER)}),
        ("shared_memory", "device-leak", "driver", "svm", {"blocks": 300}),
        ("held_by_sub_buffer", "device-leak", "driver", "buffer", {"blocks": 300}),
        ("events", "handle-leak", "event", "launch", {"live": 100}),
        ("kernels", "handle-leak", "kernel", "kernel", {"live": 300}),
        ("queues", "handle-leak", "queue", "queue", {"live": 100}),
        # It is judged by the time, and takes a millisecond.
        pytest.param(
            "programs_without_commands",
            "handle-leak",
            "program",
            "program",
            {"live": 300},
            marks=pytest.mark.alone,
        ),
        ("contexts", "handle-leak", "context", "context", {"live": 100}),
        ("mappings", "handle-leak", "mapping", "map", {"live": 300}),
        ("backlog", "queue-backlog", "pending-commands", "launch", {}),
        (
            "backlog_behind_user_event",
            "queue-backlog",
            "pending-commands",
            "launch",
            {"peak_pending": 40001},
        ),
        (
            "backlog_out_of_order",
            "queue-backlog",
            "pending-commands",
            "chain",
            {"peak_pending": 40000},
        ),
        ("deferred_release", "queue-backlog", "deferred-release", "launch", {}),
    ],
)
@pytest.mark.usefixtures("runtime")
def test_objects_and_queues(scenario, fault, cause, tag, evidence):
    check(trace(PROGRAMS / "objects", scenario).finding, fault, cause, tag, evidence)


def test_each_loop_with_a_backlog_of_its_own_is_reported():
    greater, lesser = trace(PROGRAMS / "objects", "two_backlogs").findings
    check(greater, "queue-backlog", "pending-commands", "launch", {"peak_pending": 40001})
    bytes_each = greater["evidence"]["bytes_per_command"]
    evidence = {"peak_pending": near(20000), "bytes_per_command": near(bytes_each, 0.2)}
    check(lesser, "queue-backlog", "pending-commands", "lesser-backlog", evidence)


@pytest.mark.parametrize("flags", [["--timing", "off"], ["--timing", "all"], ["--heap", "off"]])
def test_a_backlog_is_found_whatever_is_recorded(flags):
    finding = trace(PROGRAMS / "objects", "backlog", flags=flags).finding
    assert finding["id"] == "queue-backlog"
    assert 300 < finding["evidence"]["bytes_per_command"] < 3000


@pytest.mark.parametrize(
    ("scenario", "fault", "cause", "tag", "evidence"),
    [
        ("ignored_launch_error", "api-error", "CL_INVALID_WORK_GROUP_SIZE", "group", {"calls": 10}),
        ("read_past_the_end", "api-error", "CL_INVALID_VALUE", "read", {"calls": 7}),
        ("misnamed_kernel", "api-error", "CL_INVALID_KERNEL_NAME", "name", {"later_failures": 5}),
        ("null_queue", "api-error", "CL_INVALID_COMMAND_QUEUE", "launch", {"calls": 1}),
        (
            "too_large",
            "allocation-failed",
            "single-allocation-limit",
            "large",
            {"stranded_bytes": 0},
        ),
    ],
)
@pytest.mark.usefixtures("runtime")
def test_errors(scenario, fault, cause, tag, evidence):
    check(trace(PROGRAMS / "errors", scenario).finding, fault, cause, tag, evidence)


@pytest.mark.parametrize(
    ("scenario", "reason", "words"),
    [
        ("ignored_launch_error", "uneven-grid", "global size of 1,024 and a local size of 1,000."),
        ("uneven_square", "uneven-grid", "Round the global size up to 1,008 x 1,008 and"),
        ("groups_for_items", "uneven-grid", "counts work-items, not work-groups"),
        ("negative_items", "negative-size", "a global size of -5 x -5 and"),
        ("wide_group", "block-too-large", "of 512 x 512. That is 262,144 work-items in a"),
        ("required_group", "required-block", "8 x 8. The kernel has reqd_work_group_size(8, 4, 1)"),
        ("read_past_the_end", "past-the-end", "source has only 262,144 bytes, and the offset into"),
        ("copy_past_the_end", "past-the-end", "for 4,000 bytes. The target has only 1,000 bytes."),
        ("read_past_a_sub_buffer", None, "The command was not carried out."),
    ],
)
@pytest.mark.usefixtures("runtime")
def test_a_refused_command_is_explained_by_its_sizes(scenario, reason, words):
    finding = trace(PROGRAMS / "errors", scenario).finding
    assert finding["evidence"].get("reason") == reason
    assert words in finding["detail"] + finding["fix"]
    if scenario == "copy_past_the_end":
        assert is_at(finding["related"][0]["site"], "short-buffer")


def test_a_buffer_that_leaks_through_its_sub_buffer_names_both_lines():
    finding = trace(PROGRAMS / "objects", "held_by_sub_buffer").finding
    assert [is_at(related["site"], "sub-buffer") for related in finding["related"]] == [True]


def test_a_program_that_is_ended_while_its_kernel_runs_is_told_so():
    script = """if True:
        import os, pyopencl as cl
        context = cl.create_some_context(False)
        queue = cl.CommandQueue(context)
        source = "kernel void hang(volatile global int* a) { for (*a = 1; *a;); }"
        buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
        cl.Program(context, source).build().hang(queue, (1,), None, buffer)
        os.kill(os.getpid(), 15)
    """
    notes = trace("/usr/bin/python3", "-c", script, status=143).notes
    assert "the device may have been busier" in notes


def test_a_crash_names_the_commands_that_were_in_flight():
    notes = trace(PROGRAMS / "errors", "frees_what_is_being_sent", status=139).notes
    line = int(re.search(r"commands from errors.c:(\d+) had not", notes)[1])
    assert "clEnqueueWriteBuffer" in (SOURCES / "errors.c").read_text().splitlines()[line - 1]


def test_an_address_space_limit_is_named():
    finding = trace(PROGRAMS / "errors", "address_space", status=3).finding
    check(
        finding,
        "allocation-failed",
        "address-space-limit",
        "limited",
        {"requested_bytes": 512 << 20},
    )


@pytest.mark.parametrize(
    ("program", "scenario"),
    [
        ("host_memory", "loading"),
        ("host_memory", "loading_with_a_kernel"),
        ("host_memory", "cache"),
        ("host_memory", "random_cache"),
        ("host_memory", "sawtooth"),
        ("host_memory", "growing_temporary"),
        ("containers", "load_then_compute"),
        ("objects", "overtaken"),
        ("objects", "paced_by_callbacks"),
        ("objects", "queue_for_each_step"),
        ("objects", "data_set"),
        ("objects", "events_kept_for_their_times"),
        ("errors", "probing"),
    ],
)
@pytest.mark.usefixtures("runtime")
def test_look_alikes_are_no_fault(program, scenario):
    traced = trace(PROGRAMS / program, scenario)
    assert [finding for finding in traced.findings if finding["severity"] == "fault"] == []
    assert traced.empty_profile or "No faults found. Checked for" in traced.process.stderr


@pytest.mark.parametrize("timing", ["auto", "off"])
@pytest.mark.parametrize("scenario", ["overtaken", "paced_by_callbacks"])
def test_completion_is_tracked_without_waits(scenario, timing):
    traced = trace(PROGRAMS / "objects", scenario, flags=["--timing", timing])
    assert traced.main["peak_pending"] < 2000


def test_host_memory_is_split_by_who_holds_it():
    split = trace(PROGRAMS / "host_memory", "kept_by_allocator").main["host_memory"]
    assert split.pop("rss_bytes") == sum(split.values())
    assert split["program_bytes"] == near(150 << 20)
    assert split["allocator_bytes"] > 60e6
    assert split["driver_bytes"] > 0
    assert 0 < split["gpuwhy_bytes"] < 16e6
    assert split["unexplained_bytes"] < 25e6


@pytest.mark.alone  # The backlog needs a host that outruns the device.
@pytest.mark.parametrize(
    ("example", "causes"),
    [("monte_carlo", ["pending-commands"]), ("nbody", ["host-code", "readback"])],
)
def test_each_example_has_its_faults_and_its_fix_cures_them(example, causes):
    faulty = trace(EXAMPLES / example, output="faulty")
    assert [finding["cause"] for finding in faulty.findings] == causes
    fixed = trace(EXAMPLES / example, "--fixed", output="fixed")
    assert fixed.findings == []
    assert {finding["id"] for finding in faulty.findings} <= set(gone_between("faulty", "fixed"))
    assert faulty.process.stdout == fixed.process.stdout == execute(EXAMPLES / example).stdout
