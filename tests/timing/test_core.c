/* The core's mechanisms, one at a time, with all data in L1. */
#include "tests/timing/support.h"

#define BODY(name)                                                                                 \
    static void name(timing_core *core, const void *context __attribute__((unused)),               \
                     unsigned turn __attribute__((unused)))
typedef void body(timing_core *, const void *, unsigned);

static double cycles_on(timing_machine machine, body *each, const void *context) {
    timing_core *core = must(timing_create(&machine, 1));
    const double taken = steady_cycles(core, context, each);
    timing_destroy(core);
    return taken;
}

static double cycles_of(body *each) { return cycles_on(xeon(), each, NULL); }

static uint64_t tile_at(unsigned number) { return buffer_at(0) + (uint64_t)number * TILE_BYTES; }

BODY(one_sum) { product(core, 0, 6, 7); }
BODY(sums_as_operands) { product(core, 1 - turn % 2, turn % 2, 7); }
BODY(loads) { load(core, turn % 8, tile_at(turn % 8), ROW); }
BODY(split_loads) { load(core, turn % 8, tile_at(0) + 32, 192); }
BODY(streaming_loads) { load_t1(core, turn % 8, tile_at(turn % 8), ROW); }
BODY(stores) { store(core, turn % 8, tile_at(turn % 8), ROW); }
BODY(configure) { EMIT(core, .kind = TIMING_TILE_CONFIGURE); }

TEST(instructions_issue_at_their_intervals) {
    assert_about(cycles_of(one_sum), 16);
    assert_about(cycles_of(loads), 8.35);
    assert_about(cycles_of(split_loads), 2 * 8.35);
    assert_about(cycles_of(streaming_loads), 33);
    assert_about(cycles_of(stores), 16);
    assert_about(cycles_of(configure), 200);
}

BODY(step) {
    for (int tile = 4; tile < 8; tile++) {
        load(core, tile, tile_at(tile), ROW);
    }
    four_products(core);
}

BODY(sum_through_memory) {
    load(core, 0, tile_at(0), ROW);
    product(core, 0, 6, 7);
    store(core, 0, tile_at(0), ROW);
}

TEST(only_true_dependences_wait) {
    assert_about(cycles_of(step), 64);
    assert_about(cycles_of(sums_as_operands), 52);
    assert_between(cycles_of(sum_through_memory), 120, 45 + 52 + 37);
}

TEST(the_window_bounds_the_overlap) {
    timing_machine narrow = xeon();
    narrow.window_slots = 128;
    assert_between(cycles_on(narrow, step, NULL), 80, 200);
}

typedef struct {
    timing_unit unit;
    unsigned count;
    bool products, chained;
} mix;

BODY(mixed) {
    const mix *work = context;
    if (work->products) {
        four_products(core);
    }
    for (unsigned i = 0; i < work->count; i++) {
        EMIT(core, .kind = TIMING_VECTOR, .unit = work->unit, .count = 1, .to = 1,
             .from = {work->chained});
    }
}

static double mix_cycles(mix work) { return cycles_on(xeon(), mixed, &work); }

TEST(vector_work_hides_under_products_until_its_ports_fill) {
    assert_about(mix_cycles((mix){TIMING_LOGIC, 128, .products = true}), 64);
    assert_about(mix_cycles((mix){TIMING_LOGIC, 256, .products = true}), 128);
    assert_about(mix_cycles((mix){TIMING_SHIFT, 128, .products = true}), 128);
    assert_about(mix_cycles((mix){TIMING_FLOAT, 128, .chained = true}), 4 * 128);
}

TEST(products_switch_the_second_multiplier_off) {
    assert_about(mix_cycles((mix){TIMING_FLOAT, 128, .products = false}), 64);
    assert_about(mix_cycles((mix){TIMING_FLOAT, 128, .products = true}), 128);
}

TEST(changed_hardware_changes_vector_work) {
    const mix work = {TIMING_FLOAT, 256, .products = true};
    timing_machine wide = xeon(), sibling = xeon(), with_exp2 = xeon();
    wide.vector_bytes = 128;
    sibling.vector_sibling = 1;
    with_exp2.exp2_cycles = 2;
    assert_about(cycles_on(wide, mixed, &work), 128);
    assert_about(cycles_on(sibling, mixed, &work), 128);
    assert_about(cycles_on(with_exp2, mixed, &(mix){TIMING_EXP2, 50, .products = false}), 100);
}

BODY(decompress) {
    EMIT(core, .kind = TIMING_TILE_DECOMPRESS, .address = tile_at(0), .bytes = 256);
}

TEST(a_decompression_unit_has_its_own_rate) {
    timing_machine machine = xeon();
    machine.decompress_cycles = 40;
    assert_about(cycles_on(machine, decompress, NULL), 40);
}

/* The stalls of a product whose operand is loaded just after stores to one tile's lines. */
static timing_result load_after_stores(unsigned stored, unsigned loaded) {
    const timing_machine machine = xeon();
    timing_core *core = must(timing_create(&machine, 1));
    timing_put(core, tile_at(0), 2 * KIB, TIMING_IN_L2);
    EMIT(core, .kind = TIMING_VECTOR, .unit = TIMING_DIVIDE, .count = 4);
    for (uint64_t row = 0; row < AMX_TILE_ROWS; row++) {
        EMIT(core, .kind = TIMING_VECTOR_STORE, .address = tile_at(stored) + row * ROW,
             .bytes = ROW);
    }
    load(core, 6, tile_at(loaded), ROW);
    product(core, 0, 6, 7);
    const timing_result result = timing_read(core);
    timing_destroy(core);
    return result;
}

TEST(a_tile_load_waits_for_stores_to_its_lines) {
    const timing_result same = load_after_stores(0, 0), other = load_after_stores(0, 1);
    assert_true(same.stalls[TIMING_STALL_FORWARDING] > 30);
    assert_true(other.stalls[TIMING_STALL_FORWARDING] == 0);
    assert_true(same.cycles > other.cycles + 30);
}

static double meeting_us(int cores, timing_kind kind) {
    const timing_machine machine = xeon();
    timing_core *core = must(timing_create(&machine, cores));
    EMIT(core, .kind = kind, .site = 7);
    const timing_result result = timing_read(core);
    assert_close(result.stalls[TIMING_STALL_THREADS], result.cycles);
    assert_close(timing_site_stalls(core, 7), result.cycles);
    timing_destroy(core);
    return result.cycles / machine.clock_ghz / 1000;
}

TEST(regions_and_barriers_cost_more_with_more_cores) {
    assert_about(meeting_us(56, TIMING_REGION), 17.5);
    assert_about(meeting_us(56, TIMING_BARRIER), 3.5);
    assert_about(meeting_us(12, TIMING_REGION), 17.5 / 5);
    assert_true(meeting_us(1, TIMING_REGION) == 0);
}

static uint32_t below(uint64_t *state, uint32_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33) % limit;
}

static timing_event random_event(uint64_t *state) {
    uint8_t bytes[sizeof(timing_event)];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = below(state, 256);
    }
    timing_event event;
    memcpy(&event, bytes, sizeof event);
    event.kind = below(state, below(state, 50) ? TIMING_TILE_DOT + 1 : TIMING_REGION + 3);
    event.streaming = below(state, 2);
    event.fused = below(state, 2);
    event.count = below(state, 20);
    event.bytes = below(state, 2) ? ROW : below(state, 200);
    event.rows = below(state, 50) ? below(state, 17) : event.rows;
    event.address = below(state, 20) ? (uint64_t)below(state, MIB) * 8 : event.address;
    event.stride = below(state, 20) ? ((int64_t)below(state, 200) - 50) * 32 : event.stride;
    return event;
}

TEST(every_cycle_of_any_stream_is_accounted_for) {
    uint64_t state = 1;
    for (int round = 0; round < 8; round++) {
        timing_machine machine = xeon();
        const timing_parameter *parameter;
        for (size_t i = 0; round > 0 && (parameter = timing_parameter_at(i)) != NULL; i++) {
            timing_machine changed = machine;
            timing_parameter_set(&changed, parameter,
                                 below(&state, 2) ? parameter->lowest : parameter->highest);
            if (below(&state, 3) == 0 && timing_machine_check(&changed, &(timing_fault){""})) {
                machine = changed;
            }
        }
        timing_core *core = must(timing_create(&machine, 1 + round));
        double before = 0;
        for (int i = 0; i < 5000; i++) {
            const timing_event event = random_event(&state);
            (i % 10 ? timing_run : timing_warm)(core, &event);
            const timing_result result = timing_read(core);
            double sum = result.busy;
            for (size_t cause = 0; cause < TIMING_STALLS; cause++) {
                assert_true(result.stalls[cause] >= 0);
                sum += result.stalls[cause];
            }
            assert_close(sum, result.cycles);
            assert_true(result.cycles >= before);
            assert_between(result.busy / machine.product_cycles - result.products, -1e-6, 1e-6);
            before = result.cycles;
        }
        timing_destroy(core);
    }
}

TEST(the_tile_models_events_translate) {
    timing_event out;
    const char data[1] = "";
    const amx_event in = {.kind = AMX_EVENT_TILE_LOAD,
                          .tile = 5,
                          .rows = 16,
                          .bytes = 64,
                          .stride = -128,
                          .address = data,
                          .streaming = true};
    assert_true(timing_event_from(&in, &out));
    assert_true(out.kind == TIMING_TILE_LOAD && out.tile == 5 && out.rows == 16 && out.streaming);
    assert_true(out.bytes == 64 && out.stride == -128 && out.address == (uintptr_t)data);
    assert_false(timing_event_from(&(amx_event){.kind = AMX_EVENT_BUFFER}, &out));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_issue_at_their_intervals),
        cmocka_unit_test(only_true_dependences_wait),
        cmocka_unit_test(the_window_bounds_the_overlap),
        cmocka_unit_test(vector_work_hides_under_products_until_its_ports_fill),
        cmocka_unit_test(products_switch_the_second_multiplier_off),
        cmocka_unit_test(changed_hardware_changes_vector_work),
        cmocka_unit_test(a_decompression_unit_has_its_own_rate),
        cmocka_unit_test(a_tile_load_waits_for_stores_to_its_lines),
        cmocka_unit_test(regions_and_barriers_cost_more_with_more_cores),
        cmocka_unit_test(every_cycle_of_any_stream_is_accounted_for),
        cmocka_unit_test(the_tile_models_events_translate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
