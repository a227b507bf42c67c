"""Which tests run under gVisor too. docs/reference/gvisor.md has each difference that keeps one from it."""

import csv

TAKE_THE_FLAG = [
    ("run",),
    ("check",),
    ("batch",),
    ("serve",),
    ("drill",),
    ("engine",),
    ("image", "build"),
    ("kube", "job"),
]

# Whole modules, and single tests of others.
UNDER_BOTH_BACK_ENDS = {
    "test_a_kill_reaches_a_daemon_and_spares_a_bystander_as_seen_from_inside",
    "test_broker",
    "test_broker_secrets",
    "test_gate",
    "test_images",
    "test_route_gate",
    "test_sandbox_files",
    "test_sandbox_process",
}

NATIVE_ONLY = {
    # They look at the sandbox's processes from the host, where gVisor shows only its own.
    "test_a_secret_is_not_even_in_the_memory_of_init",
    "test_an_idle_run_uses_no_cpu",
    # It needs a live workspace.
    "test_a_socket_made_later_in_a_bound_folder_is_unreachable",
    # They choose their own back end.
    "test_a_missing_layer_stops_the_run",
    "test_no_flag_skips_the_gate",
    "test_old_landlock_covers_the_sockets_that_exist_and_reports_later_ones",
    "test_the_seam_alone_breaks_nothing",
    "test_the_tunnel_that_calico_leaves_passes_only_while_it_is_down",
    "test_without_a_network_namespace_the_witness_hears_every_probe",
    # gVisor differs.
    "test_a_closed_pipe_ends_the_command",
    "test_a_folder_that_was_there_before_can_be_renamed",
    "test_a_limit_that_cannot_be_enforced_stops_the_run",
    "test_started_by_root_the_kernels_settings_are_closed",
    "test_sudo_works_or_fails_with_the_reason",
    "test_the_memory_limit_holds_and_node_still_runs",
    "test_the_process_limit_holds",
    "test_with_no_subordinate_ids_it_runs_with_one_user_and_says_so",
}


def runs_under_both(module, test):
    return bool({module, test} & UNDER_BOTH_BACK_ENDS) and test not in NATIVE_ONLY


def with_backend(backend, arguments):
    """The program's arguments, with the flag if their command takes it and the test has not chosen."""
    for command in TAKE_THE_FLAG:
        if backend != "native" and arguments[: len(command)] == command and "--backend" not in arguments:
            return (*command, "--backend", backend, *arguments[len(command):])
    return arguments


def native_runs(box):
    """Those in the box's ledger, nested ones too, whose command met the host's kernel."""
    rows = csv.DictReader(box.cli("audit", "--csv", expect=None).stdout.splitlines())
    return [row["run"] for row in rows if row["backend"] == "native"]
