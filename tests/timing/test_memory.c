/* The caches, the prefetchers, and what the cores share. */
#include "tests/timing/support.h"

/* The second of two passes over a range. */
static timing_result again(timing_machine machine, int cores, timing_kind kind, uint64_t bytes) {
    timing_core *core = must(timing_create(&machine, cores));
    sweep(core, kind, buffer_at(0), bytes);
    const timing_result result = sweep(core, kind, buffer_at(0), bytes);
    timing_destroy(core);
    return result;
}

static timing_result reread(uint64_t bytes) { return again(xeon(), 1, TIMING_TILE_LOAD, bytes); }

TEST(each_level_holds_what_fits) {
    assert_true(reread(48 * KIB).l2_read == 0);
    assert_close(reread(56 * KIB).l2_read, 56 * KIB);
    assert_between(reread(1900 * KIB).l3_read, 0, 0);
    assert_between(reread(6 * MIB).l3_read, 5 * MIB, 6.1 * MIB);
    assert_between(reread(6 * MIB).memory_read, 0, 2 * KIB);
}

TEST(cores_with_their_own_data_split_l3) {
    assert_between(again(xeon(), 56, TIMING_TILE_LOAD, 8 * MIB).memory_read, 6 * MIB, 8.1 * MIB);
    assert_between(again(xeon(), 56, TIMING_TILE_STORE, 8 * MIB).memory_written, 6 * MIB, 9 * MIB);

    const timing_machine machine = xeon();
    timing_core *core = must(timing_create(&machine, 56));
    timing_share(core, buffer_at(0), 8 * MIB, 56);
    sweep(core, TIMING_TILE_LOAD, buffer_at(0), 8 * MIB);
    assert_between(sweep(core, TIMING_TILE_LOAD, buffer_at(0), 8 * MIB).memory_read, 0, 2 * KIB);
    timing_destroy(core);
}

TEST(each_level_has_its_bandwidth) {
    const timing_machine machine = xeon();
    assert_about(MIB / reread(MIB).cycles, 48);
    assert_about(MIB / again(machine, 1, TIMING_TILE_STORE, MIB).cycles, 37.3);
    assert_about(read_gbs(&machine, 1, 1, TIMING_IN_L3), 31);
    assert_about(read_gbs(&machine, 1, 1, TIMING_IN_MEMORY), 13);
}

TEST(cores_share_the_sockets_bandwidth) {
    const timing_machine machine = xeon(), granite = machine_named("xeon-6962p");
    assert_about(56 * read_gbs(&machine, 56, 1, TIMING_IN_MEMORY), 260);
    assert_about(56 * read_gbs(&machine, 56, 1, TIMING_IN_L3), 600);
    /* Data that all read comes from memory once. */
    assert_between(read_gbs(&machine, 56, 56, TIMING_IN_MEMORY), 7, 13);
    assert_between(read_gbs(&granite, 27, 1, TIMING_IN_MEMORY), 11, 14);
}

/* Loads two tiles of strided rows over and over. */
static timing_result strided(timing_machine machine, uint64_t stride, uint64_t width) {
    timing_core *core = must(timing_create(&machine, 1));
    timing_result before = {0};
    for (int pass = 0; pass < 20; pass++) {
        before = pass == 10 ? timing_read(core) : before;
        for (uint64_t at = 0; at < width; at += ROW) {
            load(core, 0, buffer_at(0) + at, stride);
            load(core, 1, buffer_at(0) + 16 * stride + at, stride);
        }
    }
    const timing_result result = since(core, before);
    timing_destroy(core);
    return result;
}

TEST(rows_in_one_set_do_not_fit_in_l1) {
    assert_true(strided(xeon(), 4096 + ROW, ROW).l2_read == 0);
    assert_close(strided(xeon(), 4096, ROW).l2_read, 10 * 2 * TILE_BYTES);
}

TEST(an_even_stride_is_slower_from_l2) {
    const double odd = strided(xeon(), 3072 + ROW, 3072).cycles;
    assert_between(strided(xeon(), 3072, 3072).cycles / odd, 1.1, 1.3);
}

/* What a 32 KiB strip must fetch again, after 64 KiB of another operand has gone by. */
static double strip_refetched(bool streaming) {
    const timing_machine machine = xeon();
    timing_core *core = must(timing_create(&machine, 1));
    timing_put(core, buffer_at(2), 48 * KIB, TIMING_IN_L2);
    sweep(core, TIMING_TILE_LOAD, buffer_at(0), 32 * KIB);
    for (uint64_t at = 0; at < 64 * KIB; at += TILE_BYTES) {
        transfer(core, TIMING_TILE_LOAD, 6, buffer_at(1) + at, ROW, streaming);
    }
    const double refetched = sweep(core, TIMING_TILE_LOAD, buffer_at(0), 32 * KIB).l2_read;
    timing_destroy(core);
    return refetched;
}

TEST(the_streaming_hint_spares_l1) {
    assert_close(strip_refetched(false), 32 * KIB);
    assert_true(strip_refetched(true) == 0);
}

TEST(without_the_streamer_misses_in_flight_bound_the_rate) {
    timing_machine machine = xeon();
    machine.streamer_lines = 0;
    assert_about(read_gbs(&machine, 1, 1, TIMING_IN_MEMORY), 16.0 * ROW / 135);
    machine.l1_misses = 8;
    assert_about(read_gbs(&machine, 1, 1, TIMING_IN_MEMORY), 8.0 * ROW / 135);
}

/* Each step multiplies one cold tile 32 times. */
static timing_result cold_steps(uint64_t lead) {
    const timing_machine machine = xeon();
    timing_core *core = must(timing_create(&machine, 1));
    for (uint64_t step = 0; step < 200; step++) {
        load(core, 6, buffer_at(0) + step * 8 * KIB, ROW);
        for (uint64_t row = 0; row < AMX_TILE_ROWS; row++) {
            if (lead != 0) {
                EMIT(core, .kind = TIMING_PREFETCH, .hint = TIMING_T1,
                     .address = buffer_at(0) + (step + lead) * 8 * KIB + row * ROW);
            }
            scalars(core, 100);
            product(core, 0, 4, 6);
            product(core, 1, 5, 6);
        }
    }
    const timing_result result = timing_read(core);
    timing_destroy(core);
    return result;
}

TEST(software_prefetch_hides_memory) {
    const timing_result without = cold_steps(0), with = cold_steps(2);
    assert_between(without.stalls[TIMING_STALL_MEMORY] / without.cycles, 0.2, 0.6);
    assert_between(with.busy / with.cycles, 0.97, 1);
}

/* The cycles of each tile, whose rows are on 16 pages, over 4096 pages that are all in L2. */
static double across_pages(double page_kib, double tlb_entries) {
    timing_machine machine = xeon();
    machine.page_kib = page_kib;
    machine.tlb_entries = tlb_entries;
    timing_core *core = must(timing_create(&machine, 1));
    const uint64_t tiles = 256, stride = 4096 + ROW;
    double before = 0;
    for (uint64_t tile = 0; tile < 3 * tiles; tile++) {
        before = tile == 2 * tiles ? cycles_so_far(core) : before;
        load(core, 0, buffer_at(0) + tile % tiles * 16 * stride, stride);
    }
    const double taken = cycles_so_far(core) - before;
    timing_destroy(core);
    return taken / (double)tiles;
}

TEST(pages_beyond_the_tlb_cost_walks) {
    assert_about(across_pages(2048, 2048), 1024.0 / 48);
    assert_about(across_pages(4, 16384), 1024.0 / 48);
    assert_true(across_pages(4, 2048) > 100);
}

static timing_result first_product(timing_place place, bool warmed) {
    const timing_machine machine = xeon();
    timing_core *core = must(timing_create(&machine, 2));
    const timing_event loading = {.kind = TIMING_TILE_LOAD,
                                  .tile = 6,
                                  .address = buffer_at(0),
                                  .stride = ROW,
                                  .rows = AMX_TILE_ROWS,
                                  .bytes = ROW,
                                  .site = 9};
    timing_put(core, buffer_at(0), 128 * KIB, place);
    if (warmed) {
        timing_warm(core, &loading);
    }
    assert_true(cycles_so_far(core) == 0);
    timing_run(core, &loading);
    product(core, 0, 4, 6);
    const timing_result result = timing_read(core);
    assert_about(timing_site_stalls(core, 9), result.cycles - machine.product_latency);
    timing_destroy(core);
    return result;
}

TEST(a_stall_is_blamed_on_the_datas_place) {
    assert_true(first_product(TIMING_IN_MEMORY, false).stalls[TIMING_STALL_MEMORY] > 135 * 1.8);
    assert_true(first_product(TIMING_IN_OTHER_CORE, false).stalls[TIMING_STALL_L3] > 60 * 1.8);
    assert_between(first_product(TIMING_IN_L3, false).stalls[TIMING_STALL_L3], 30 * 1.8, 160);
    assert_between(first_product(TIMING_IN_L2, false).stalls[TIMING_STALL_L2], 45, 80);
    assert_about(first_product(TIMING_IN_MEMORY, true).stalls[TIMING_STALL_L1], 45);
}

TEST(a_streaming_store_reads_nothing) {
    const timing_machine machine = xeon();
    timing_core *core = must(timing_create(&machine, 1));
    for (uint64_t at = 0; at < 64 * KIB; at += ROW) {
        EMIT(core, .kind = TIMING_VECTOR_STORE, .address = at, .bytes = ROW, .streaming = true);
    }
    assert_close(timing_read(core).memory_written, 64 * KIB);
    assert_true(timing_read(core).memory_read == 0);
    timing_destroy(core);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_level_holds_what_fits),
        cmocka_unit_test(cores_with_their_own_data_split_l3),
        cmocka_unit_test(each_level_has_its_bandwidth),
        cmocka_unit_test(cores_share_the_sockets_bandwidth),
        cmocka_unit_test(rows_in_one_set_do_not_fit_in_l1),
        cmocka_unit_test(an_even_stride_is_slower_from_l2),
        cmocka_unit_test(the_streaming_hint_spares_l1),
        cmocka_unit_test(without_the_streamer_misses_in_flight_bound_the_rate),
        cmocka_unit_test(software_prefetch_hides_memory),
        cmocka_unit_test(pages_beyond_the_tlb_cost_walks),
        cmocka_unit_test(a_stall_is_blamed_on_the_datas_place),
        cmocka_unit_test(a_streaming_store_reads_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
