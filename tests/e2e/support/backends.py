"""Which tests run under gVisor too. docs/reference/gvisor.md has each difference that keeps one from it."""

UNDER_BOTH_BACK_ENDS = {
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
    "test_a_stalled_reader_does_not_keep_the_run_from_ending",
    "test_an_idle_run_uses_no_cpu",
    # They need a live workspace.
    "test_a_live_run_can_be_frozen_thawed_and_stopped",
    "test_a_socket_made_later_in_a_bound_folder_is_unreachable",
    # They choose their own back end.
    "test_a_missing_layer_stops_the_run",
    "test_no_flag_skips_the_gate",
    # gVisor differs.
    "test_a_closed_pipe_ends_the_command",
    "test_a_strict_umask_does_not_shut_out_the_images_other_users",
    "test_started_by_root_the_kernels_settings_are_closed",
    "test_sudo_works_or_fails_with_the_reason",
    "test_with_no_subordinate_ids_it_runs_with_one_user_and_says_so",
}
