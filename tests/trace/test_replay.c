/* Calls written by hand, whose cycles can be worked out or compared. */
#include "tests/tools/check.h"
#include "tests/trace/writer.h"
#include "tools/trace/replay.h"

#include <stdlib.h>

enum { TILE = 1024, MIB = 1 << 20, WEIGHTS = 64 * MIB, ACTIVATIONS = 256 * MIB };

static prediction replayed(writer w, int threads, bool cold, bool whole) {
    timing_machine machine;
    assert_true(timing_machine_load("xeon-8580", &machine, &(timing_fault){""}));
    trace record = write_trace(&w);
    trace_call call;
    assert_true(trace_call_open(&record, &call, &(fault){""}));
    assert_string_equal(call.outcome.impl, "by hand");
    const timeline line =
        trace_replay(&call, &(predict_options){&machine, whole, 0}, threads, cold);
    const prediction found = timeline_total(&line);
    free(line.phases);
    trace_call_close(&call);
    trace_free(&record);
    return found;
}

/* A load and a product for each of `tiles`, which are `step` apart. */
static void write_products(writer *w, uint64_t address, uint64_t step, uint64_t tiles) {
    const uint32_t load = write_site(w, "tileloadd tmm4, ds:[rax+rbx]", 64);
    const uint32_t dot = write_site(w, "tdpbf16ps tmm0, tmm4, tmm6", 0);
    for (uint64_t i = 0; i < 2; i++) {
        write_instruction(w, load, address + i * step);
        write_instruction(w, dot, 0);
    }
    write_repeats(w, 2 * (tiles - 2));
}

static writer reading(uint64_t buffer_bytes, uint64_t bytes, uint64_t then_from_l1) {
    writer w = {0};
    write_note(&w, NOTE_BUFFER, WEIGHTS, buffer_bytes);
    write_note(&w, NOTE_COLD, WEIGHTS, buffer_bytes);
    write_note(&w, NOTE_RUN, 0, 0);
    write_products(&w, WEIGHTS, TILE, bytes / TILE);
    write_products(&w, WEIGHTS, 0, then_from_l1);
    return w;
}

TEST(products_from_l1_run_at_the_peak) {
    const prediction found = replayed(reading(MIB, 2 * (uint64_t)TILE, 9998), 1, false, false);
    assert_true(found.time.products == 10000 && found.simulated == 1);
    assert_true(fabs(found.time.cycles / (16 * 10000) - 1) < 0.02);
}

TEST(only_a_cold_call_reads_memory) {
    const prediction hot = replayed(reading(MIB, MIB, 2), 1, false, false);
    const prediction cold = replayed(reading(MIB, MIB, 2), 1, true, false);
    assert_true(hot.time.memory_read < 0.01 * MIB && hot.time.l3_read < 0.01 * MIB);
    assert_true(fabs(cold.time.memory_read / MIB - 1) < 0.05);
    assert_true(cold.time.cycles > 3 * hot.time.cycles);
    assert_string_equal(cold.sites[0].name.text, "tileloadd");
}

TEST(a_sample_agrees_with_the_whole) {
    for (int cold = 0; cold < 2; cold++) {
        const uint64_t bytes = 48 * (uint64_t)MIB;
        const prediction whole = replayed(reading(bytes, bytes, 600000), 1, cold, true);
        const prediction sample = replayed(reading(bytes, bytes, 600000), 1, cold, false);
        assert_true(whole.simulated == 1 && sample.simulated < 0.5);
        assert_true((whole.time.memory_read > 0.9 * (double)bytes) == cold);
        assert_true(fabs(sample.time.cycles / whole.time.cycles - 1) < 0.02);
        assert_true(fabs(sample.time.products / whole.time.products - 1) < 0.01);
    }
}

TEST(a_buffer_that_one_thread_reads_whole_is_shared) {
    const prediction shared = replayed(reading(MIB, MIB, 2), 60, true, false);
    const prediction own = replayed(reading(60 * (uint64_t)MIB, MIB, 2), 60, true, false);
    assert_true(own.time.cycles > 1.5 * shared.time.cycles);
}

/* Writes the first of 60 parts of a buffer, and after a barrier reads one of them. */
static writer exchanging(uint64_t part_read) {
    enum { TILES = 64, PART = TILES * TILE };
    writer w = {0};
    write_note(&w, NOTE_BUFFER, ACTIVATIONS, 60 * (uint64_t)PART);
    write_note(&w, NOTE_RUN, 0, 0);
    write_note(&w, NOTE_FORK, 0, 0);
    const uint32_t store = write_site(&w, "tilestored ds:[rax+rbx], tmm0", 64);
    for (uint64_t i = 0; i < TILES; i++) {
        write_instruction(&w, store, ACTIVATIONS + i * TILE);
    }
    write_note(&w, NOTE_BARRIER, 0, 0);
    write_products(&w, ACTIVATIONS + part_read * PART, TILE, TILES);
    write_note(&w, NOTE_JOIN, 0, 0);
    return w;
}

TEST(what_others_wrote_comes_from_their_cores) {
    timing_machine machine;
    assert_true(timing_machine_load("xeon-8580", &machine, &(timing_fault){""}));
    const prediction own = replayed(exchanging(0), 60, false, false);
    const prediction foreign = replayed(exchanging(30), 60, false, false);
    assert_true(foreign.time.l3_read - own.time.l3_read > 0.9 * 64 * TILE);
    const double meeting = (machine.region_us + machine.barrier_us) * machine.clock_ghz * 1e3;
    assert_true(fabs(own.time.stalls[TIMING_STALL_THREADS] / meeting - 1) < 0.1);
}

static timeline phases_of(const double *cycles, size_t count) {
    timeline line = {0};
    for (size_t i = 0; i < count; i++) {
        timeline_append(&line, (prediction){.time.cycles = cycles[i], .simulated = 1});
    }
    return line;
}

TEST(each_phase_waits_for_its_own_slowest_thread) {
    timeline team = phases_of((double[]){10, 1}, 2), other = phases_of((double[]){2, 20, 300}, 3);
    timeline_wait_for(&team, &other);
    assert_true(timeline_total(&team).time.cycles == 330);
    free(team.phases);
    free(other.phases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_from_l1_run_at_the_peak),
        cmocka_unit_test(only_a_cold_call_reads_memory),
        cmocka_unit_test(a_sample_agrees_with_the_whole),
        cmocka_unit_test(a_buffer_that_one_thread_reads_whole_is_shared),
        cmocka_unit_test(what_others_wrote_comes_from_their_cores),
        cmocka_unit_test(each_phase_waits_for_its_own_slowest_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
