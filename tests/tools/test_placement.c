/* Placement on a synthetic server: two sockets, each with two nodes of two cores with two threads.
 * As on Linux, CPU n and CPU n + 8 share a core. */
#include "tests/tools/check.h"
#include "tools/machine/placement.h"

static hwloc_topology_t server;

static int make_server(void **unused) {
    (void)unused;
    return hwloc_topology_init(&server) ||
           hwloc_topology_set_synthetic(server,
                                        "pack:2 l3:1(size=1000000) numa:2 l2:2(size=10000) "
                                        "l1d:1(size=100) core:1 "
                                        "pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)") ||
           hwloc_topology_load(server);
}

static int free_server(void **unused) {
    (void)unused;
    hwloc_topology_destroy(server);
    return 0;
}

static bool choose(const char *mask, double quota, placement_request asked, placement *where,
                   fault *why) {
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(allowed, mask);
    const bool ok = placement_choose(server, allowed, quota, &asked, where, why);
    hwloc_bitmap_free(allowed);
    return ok;
}

/* "CPUS / CORES / NODES / WARNINGS" of a team, by default if `threads` is 0; or the message. */
static label place(const char *mask, double quota, placement_request asked, int threads) {
    placement where;
    fault why;
    label result;
    if (choose(mask, quota, asked, &where, &why)) {
        team crew = team_of(&where, threads ? threads : where.default_threads);
        text warnings = {0};
        team_warnings(&where, &crew, &warnings);
        result = label_of("%s / %d / %s / %s", set_label(crew.cpus).text, crew.cores,
                          set_label(crew.nodes).text, text_of(&warnings));
        text_free(&warnings);
        team_free(&crew);
    } else {
        result = label_of("%s", why.message);
    }
    placement_free(&where);
    return result;
}

static const placement_request nothing;

static label place_asking(placement_request asked) { return place("0-15", INFINITY, asked, 0); }

TEST(defaults_to_one_thread_a_core_on_one_socket) {
    assert_string_equal(place_asking(nothing).text, "0-3 / 4 / 0-1 / ");
}

TEST(stays_within_the_mask_on_its_fullest_socket) {
    assert_string_equal(place("3,5,13,14", INFINITY, nothing, 0).text, "5,14 / 2 / 2-3 / ");
}

TEST(obeys_the_quota) {
    assert_string_equal(place("0-15", 2.5, nothing, 0).text, "0-1 / 2 / 0 / ");
    assert_contains(place("0-15", 0.5, nothing, 0).text, "0 / 1 / 0 / the cgroup's quota of 0.5");
    assert_contains(place("0-15", 2, nothing, 4).text, "throttle 4 threads");
}

TEST(takes_other_sockets_before_second_threads) {
    assert_string_equal(place("0-15", INFINITY, nothing, 6).text,
                        "0-5 / 6 / 0-2 / the threads span 2 sockets");
    assert_contains(place("0-15", INFINITY, nothing, 9).text, "0-8 / 8 / 0-3 / 9 threads share 8");
    assert_string_equal(place("2", INFINITY, nothing, 3).text,
                        "2 / 1 / 1 / 3 threads take turns on 1 CPU");
}

TEST(counts_cores_and_not_threads_under_smt) {
    const placement_request smt = {.smt = "on"};
    assert_string_equal(place_asking(smt).text, "0-3,8-11 / 4 / 0-1 / ");
    assert_string_equal(place("0-15", INFINITY, smt, 2).text, "0,8 / 1 / 0 / ");
}

TEST(follows_the_flags) {
    static const struct {
        placement_request asked;
        const char *expected;
    } cases[] = {
        {{.cpus = "socket:1"}, "4-7 / 4 / 2-3 / "},
        {{.cpus = "numa:3"}, "6-7 / 2 / 3 / "},
        {{.cpus = "3-4"}, "3-4 / 2 / 1-2 / the threads span 2 sockets"},
        {{.cpus = "1,9"}, "1,9 / 1 / 0 / 2 threads share 1 core"},
        {{.cpus = "1,9", .smt = "off"}, "1 / 1 / 0 / "},
        {{.mem = "interleave"}, "0-3 / 4 / 0-3 / "},
        {{.mem = "node:2"}, "0-3 / 4 / 2 / "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(place_asking(cases[i].asked).text, cases[i].expected);
    }
}

TEST(refuses_with_the_choices) {
    static const char *const lists[] = {"", "16", "3-", "2-1", "1,,2", "-1", "1x", "9999999999"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        assert_contains(place_asking((placement_request){.cpus = lists[i]}).text, "CPUs in 0-15");
    }
    assert_contains(place("0-3", INFINITY, (placement_request){.cpus = "socket:1"}, 0).text,
                    "choose from socket:0");
    assert_contains(place_asking((placement_request){.mem = "node:4"}).text, "N in 0-3");
    assert_contains(place_asking((placement_request){.smt = "yes"}).text, "on, off");
}

TEST(adds_up_private_caches_and_counts_shared_ones_once) {
    placement where;
    fault why;
    assert_true(choose("0-15", INFINITY, (placement_request){.smt = "on"}, &where, &why));
    team crew = team_of(&where, 4);
    assert_string_equal(team_level_for(&crew, 200), "L1");
    assert_string_equal(team_level_for(&crew, 300), "L2");
    assert_string_equal(team_level_for(&crew, 30000), "L3");
    assert_string_equal(team_level_for(&crew, 1500000), "memory");
    team_free(&crew);
    placement_free(&where);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_to_one_thread_a_core_on_one_socket),
        cmocka_unit_test(stays_within_the_mask_on_its_fullest_socket),
        cmocka_unit_test(obeys_the_quota),
        cmocka_unit_test(takes_other_sockets_before_second_threads),
        cmocka_unit_test(counts_cores_and_not_threads_under_smt),
        cmocka_unit_test(follows_the_flags),
        cmocka_unit_test(refuses_with_the_choices),
        cmocka_unit_test(adds_up_private_caches_and_counts_shared_ones_once),
    };
    return cmocka_run_group_tests(tests, make_server, free_server);
}
