/* From figures to a machine. The loops themselves run in tests/emulated. */
#include "tests/timing/support.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/figures.h"

#include <amx/cpu.h>
#include <stdlib.h>

/* Unlike any built-in machine's. */
static const figures made_up = {
    .brand = "Some \"Xeon\"",
    .cores = 11,
    .l1_bytes = 64 * KIB,
    .l2_bytes = 4 * MIB,
    .l3_bytes = 90 * MIB,
    .clock_ghz = 2.5,
    .product = 16.1,
    .configure = 150,
    .l1_load = 9,
    .l1_stream = 20,
    .l1_store = 24,
    .l2_load = 25.6,
    .l2_even_load = 33.6,
    .l2_store = 32,
    .l3_ns = 40,
    .memory_ns = 100,
    .l3_core_gbs = 25,
    .memory_core_gbs = 10,
    .l3_socket_gbs = 220,
    .memory_socket_gbs = 200,
    .other_core_ns = 70,
    .loaded_memory_ns = 130,
    .region_us = 4,
    .barrier_us = 1.5,
};

static timing_machine machine_from(const figures *found) {
    timing_machine machine;
    fault why;
    if (!figures_to_machine(found, &machine, &why)) {
        fail_msg("%s", why.message);
    }
    return machine;
}

TEST(figures_become_a_file_that_reads_back) {
    timing_machine machine = machine_from(&made_up);
    char *json = timing_machine_json(&machine);
    machine = (timing_machine){0};
    assert_true(timing_machine_parse(json, strlen(json), &machine, &(timing_fault){""}));
    free(json);
    assert_string_equal(machine.description, "Some \"Xeon\", measured on 11 cores");
    const double pairs[][2] = {
        {machine.cores, 11},
        {machine.clock_ghz, 2.5},
        {machine.l1_ways, 16},
        {machine.l2_kib, 4096},
        {machine.l3_mib, 90},
        {machine.configure_cycles, 150},
        {machine.tile_stream_cycles, 20},
        {machine.l2_conflict_cycles, 0.5},
        {machine.l3_latency_ns, 40},
        {machine.memory_latency_ns, 100},
        {machine.memory_load_factor, 1.6}, /* 30% slower at half the limit */
        {machine.memory_socket_gbs, 200},
        {machine.other_core_ns, 70},
        {machine.region_us, 4},
        {machine.barrier_us, 1.5},
        {machine.product_latency, 52},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_close(pairs[i][0], pairs[i][1]);
    }
}

static double tile_cycles(const timing_machine *machine, timing_kind kind, uint64_t bytes) {
    timing_core *core = must(timing_create(machine, 1));
    sweep(core, kind, buffer_at(0), bytes);
    sweep(core, kind, buffer_at(0), bytes);
    const double taken = sweep(core, kind, buffer_at(0), bytes).cycles;
    timing_destroy(core);
    return taken * TILE_BYTES / (double)bytes;
}

TEST(the_model_gives_the_figures_back) {
    const timing_machine machine = machine_from(&made_up);
    assert_about(tile_cycles(&machine, TIMING_TILE_LOAD, 32 * KIB), made_up.l1_load);
    assert_about(tile_cycles(&machine, TIMING_TILE_LOAD, 512 * KIB), made_up.l2_load);
    assert_about(tile_cycles(&machine, TIMING_TILE_STORE, 512 * KIB), made_up.l2_store);
    assert_about(read_gbs(&machine, 1, 1, TIMING_IN_L3), made_up.l3_core_gbs);
    assert_about(read_gbs(&machine, 1, 1, TIMING_IN_MEMORY), made_up.memory_core_gbs);
    assert_about(11 * read_gbs(&machine, 11, 1, TIMING_IN_L3), made_up.l3_socket_gbs);
}

TEST(what_was_not_found_keeps_its_usual_value) {
    figures found = made_up;
    found.cores = 1;
    found.l1_bytes = found.l2_bytes = 0;
    found.other_core_ns = found.loaded_memory_ns = 0;
    found.l2_even_load = found.l2_load - 1;
    const timing_machine machine = machine_from(&found), usual = timing_machine_usual();
    assert_close(machine.l2_kib, usual.l2_kib);
    assert_close(machine.other_core_ns, usual.other_core_ns);
    assert_close(machine.memory_load_factor, usual.memory_load_factor);
    assert_true(machine.l2_conflict_cycles == 0);
}

#define assert_refused(field, value, words)                                                        \
    do {                                                                                           \
        figures found = made_up;                                                                   \
        found.field = (value);                                                                     \
        fault why;                                                                                 \
        assert_false(figures_to_machine(&found, &(timing_machine){0}, &why));                      \
        assert_contains(why.message, words);                                                       \
    } while (0)

TEST(figures_that_silicon_never_gives_are_refused) {
    assert_refused(product, 1.5, "a product");  /* a clock that counts instructions */
    assert_refused(product, 9000, "a product"); /* an emulator in real time */
    assert_refused(product, 32.2, "idle");      /* a busy sibling */
    assert_refused(product, NAN, "a product");
    assert_refused(clock_ghz, 0.03, "clock");
    assert_refused(l2_load, made_up.l1_load, "from L2");
    assert_refused(l3_ns, made_up.memory_ns, "from L3");
    assert_refused(l3_bytes, 0, "l3_mib");
    assert_refused(l3_core_gbs, INFINITY, "l3_core_gbs");
}

TEST(calibration_needs_amx) {
    if (amx_isa_missing(AMX_ISA_AMX) == NULL) {
        skip();
    }
    fault why;
    assert_false(calibrate_machine(1, 100 * MIB, &(timing_machine){0}, &why));
    assert_contains(why.message, "needs AMX");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_become_a_file_that_reads_back),
        cmocka_unit_test(the_model_gives_the_figures_back),
        cmocka_unit_test(what_was_not_found_keeps_its_usual_value),
        cmocka_unit_test(figures_that_silicon_never_gives_are_refused),
        cmocka_unit_test(calibration_needs_amx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
