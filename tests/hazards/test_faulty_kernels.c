/* Each small kernel has one mistake, which the checker must find, alone and on the right line. */
#define AMX_BACKEND_MODEL
#include "amx/isa/tile.h"
#include "tests/amx/support/check.h"
#include "tests/amx/support/random.h"
#include "tools/hazards/hazards.h"

#include <omp.h>

enum { C, A, B, SPARE };
enum { ROW = 64, TILE = 1024, ONE = 0x3f80, NOT_A_NUMBER = 0x7fc0, MINUS_ZERO = 0x8000 };

static _Alignas(64) amx_bf16 a[16][32], b[16][16][2];
static _Alignas(64) float c[16][16];
static _Alignas(64) char wide[16 * 4160];

static int blamed_line;

/* Marks the statement that the finding must point to. */
#define BLAME(statement) (blamed_line = __LINE__, (void)(statement))

static amx_tile_config full_config(void) {
    return (amx_tile_config){
        .palette = 1, .row_bytes = {ROW, ROW, ROW, ROW}, .rows = {16, 16, 16, 16}};
}

static void load_operands(void) {
    tile_zero(C);
    tile_load(A, a, ROW);
    tile_load(B, b, ROW);
}

static void multiply_and_store(void) {
    tile_dot_bf16(C, A, B);
    tile_store(C, c, ROW);
}

static void multiply(void) {
    load_operands();
    multiply_and_store();
}

static void keep_busy(size_t products) {
    load_operands();
    for (size_t i = 1; i < products; i++) {
        tile_dot_bf16(C, A, B);
    }
    multiply_and_store();
}

static void vector_store(void *address) {
    amx_model_report(&(amx_event){
        .kind = AMX_EVENT_VECTOR_STORE, .site = TILE_SITE, .address = address, .bytes = ROW});
}

/* Declares a K of 5: ten real bytes in the one step. */
static void pad_operands(void) {
    for (size_t lane = 0; lane < 16; lane++) {
        for (size_t k = 5; k < 32; k++) {
            a[lane][k] = b[k / 2][lane][k % 2] = 0;
        }
    }
}

static void declare_padded_operands(void) {
    const amx_buffer_note notes[] = {{AMX_BUFFER_A, TILE, 0, ROW, 10},
                                     {AMX_BUFFER_B, TILE, 0, ROW, 10}};
    pad_operands();
    tile_note_buffer(a, sizeof a, &notes[0]);
    tile_note_buffer(b, sizeof b, &notes[1]);
    tile_note_buffer(c, sizeof c, NULL);
}

/* ---- Faults. Every kernel starts with eight full tiles, and they are released after it. ---- */

static void works_after_release(void) {
    tile_release();
    BLAME(tile_zero(C));
    multiply();
}

static void configures_only_the_first_thread(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        BLAME(tile_load(A, a, ROW));
    }
}

static void run_with(amx_tile_config config) {
    tile_release();
    BLAME(tile_configure(&config));
    multiply();
}

static void has_palette_2(void) { run_with((amx_tile_config){.palette = 2}); }

static void sets_a_reserved_byte(void) {
    run_with((amx_tile_config){.palette = 1, .reserved[3] = 9});
}

static void has_17_rows(void) {
    run_with((amx_tile_config){.palette = 1, .row_bytes[1] = ROW, .rows[1] = 17});
}

static void has_rows_of_no_bytes(void) { run_with((amx_tile_config){.palette = 1, .rows[2] = 4}); }

static void has_a_ninth_tile(void) {
    run_with((amx_tile_config){.palette = 1, .row_bytes[8] = ROW, .rows[8] = 16});
}

static void load_with(amx_tile_config config) {
    tile_configure(&config);
    BLAME(tile_load(A, a, ROW));
}

static void uses_an_empty_tile(void) { load_with((amx_tile_config){.palette = 1}); }

static void has_an_odd_bf16_count(void) {
    load_with((amx_tile_config){.palette = 1, .row_bytes[A] = 6, .rows[A] = 16});
}

static void starts_past_the_last_row(void) {
    load_with((amx_tile_config){.palette = 1, .start_row = 8, .row_bytes[A] = ROW, .rows[A] = 8});
}

static void multiply_with_shape(int tile, uint8_t rows, uint16_t bytes) {
    amx_tile_config config = full_config();
    config.rows[tile] = rows;
    config.row_bytes[tile] = bytes;
    tile_configure(&config);
    load_operands();
    BLAME(tile_dot_bf16(C, A, B));
    tile_store(C, c, ROW);
}

static void shortens_only_a(void) { multiply_with_shape(A, 7, ROW); }
static void narrows_only_b(void) { multiply_with_shape(B, 16, 20); }
static void shortens_only_b(void) { multiply_with_shape(B, 8, ROW); }

static void squares_a_tile(void) {
    load_operands();
    BLAME(tile_dot_u8s8(C, A, A));
}

static void loads_a_full_tile_from_a_tail(void) {
    tile_note_buffer(a, (size_t)10 * ROW, NULL);
    BLAME(tile_load(A, a, ROW));
}

static void stores_on_into_a_neighbour(void) {
    tile_note_buffer(wide, TILE, NULL);
    tile_note_buffer(wide + TILE, TILE, NULL);
    memset(wide, 1, sizeof wide);
    tile_zero(C);
    BLAME(tile_store(C, wide + ROW, ROW));
    require(wide[TILE] == 1); /* the store was not carried out */
}

static void loads_before_the_start(void) {
    tile_note_buffer(wide + ROW, TILE, NULL);
    BLAME(tile_load_stream(B, wide, ROW));
}

/* ---- Silent errors ---- */

static void forgets_to_zero(void) {
    tile_load(A, a, ROW);
    tile_load(B, b, ROW);
    BLAME(tile_dot_bf16(C, A, B));
    multiply_and_store();
}

static void stores_the_wrong_tile(void) {
    multiply();
    BLAME(tile_store(SPARE, c, ROW));
}

static void reconfigures_for_the_k_tail(void) {
    const amx_tile_config config = full_config();
    load_operands();
    tile_dot_bf16(C, A, B);
    BLAME(tile_configure(&config));
    tile_load(A, a, ROW);
    tile_load(B, b, ROW);
    multiply_and_store();
}

static void loads_c_and_then_configures(void) {
    const amx_tile_config config = full_config();
    tile_load(C, c, ROW);
    BLAME(tile_configure(&config));
    tile_store(C, c, ROW);
}

static void forgets_to_store(void) {
    load_operands();
    BLAME(tile_dot_bf16(C, A, B));
}

static void zeroes_inside_the_k_loop(void) {
    forgets_to_store();
    multiply();
}

static void leaves_data_in_the_padding_of_a(void) {
    declare_padded_operands();
    a[3][5] = ONE;
    load_operands();
    BLAME(tile_load(A, a, ROW));
    multiply_and_store();
}

static void leaves_data_in_the_padding_of_b(void) {
    declare_padded_operands();
    b[2][9][1] = MINUS_ZERO; /* as integers, it is no zero */
    load_operands();
    BLAME(tile_load(B, b, ROW));
    tile_dot_s8s8(C, A, B);
    tile_store(C, c, ROW);
}

static void pads_only_b_and_declares_nothing(void) {
    pad_operands();
    a[3][20] = NOT_A_NUMBER;
    load_operands();
    BLAME(tile_load(A, a, ROW));
    multiply_and_store();
}

static void pads_only_a_and_declares_nothing(void) {
    pad_operands();
    b[15][2][1] = NOT_A_NUMBER;
    load_operands();
    BLAME(tile_load(B, b, ROW));
    multiply_and_store();
}

/* ---- Slow patterns ---- */

static void loads_from_malloc_alignment(void) { BLAME(tile_load(A, wide + 16, ROW)); }

static void stores_with_an_odd_stride(void) {
    tile_zero(C);
    BLAME(tile_store(C, wide, 96));
}

static void loads_a_page_apart(void) { BLAME(tile_load(A, wide, 4096)); }
static void loads_512_bytes_apart(void) { BLAME(tile_load(A, wide, 512)); }

static void decodes_through_one_buffer(void) {
    load_operands();
    vector_store(b[15]);
    tile_dot_bf16(C, A, B); /* not adjacent, but too close */
    BLAME(tile_load(B, b, ROW));
    multiply_and_store();
}

static void reloads_its_result(void) {
    multiply();
    BLAME(tile_load(SPARE, c, ROW));
}

static void configures_for_each_block(void) {
    const amx_tile_config config = full_config();
    for (size_t block = 0; block < 8; block++) {
        BLAME(tile_configure(&config));
        keep_busy(32);
    }
}

/* ---- Kernels that come close, but are right ---- */

static void is_padded_with_signed_zeros(void) {
    declare_padded_operands();
    a[3][5] = b[2][9][1] = MINUS_ZERO;
    multiply();
}

static void has_nan_in_its_data(void) {
    pad_operands();
    a[3][1] = a[3][20] = NOT_A_NUMBER;
    a[4][20] = ONE;
    multiply();
}

static void notes_padding_within_a_larger_buffer(void) {
    const amx_buffer_note *last_step = &(amx_buffer_note){AMX_BUFFER_A, TILE, 0, ROW, 10};
    memset(wide, 1, TILE);
    memset(wide + TILE, 0, TILE);
    tile_note_buffer(wide, (size_t)2 * TILE, NULL);
    tile_note_buffer(wide + TILE, TILE, NULL);
    tile_note_buffer(wide + TILE, TILE, last_step);
    tile_zero(C);
    tile_load(A, wide, ROW);
    tile_load(B, wide + TILE, ROW);
    tile_dot_bf16(C, A, B);
    tile_store(C, wide, ROW);
    tile_release(); /* which forgets the buffers */
    tile_configure_full();
    multiply();
}

static void has_friendly_strides(void) {
    tile_load(A, wide, 4160);
    tile_load(A, wide, 256);
    tile_load(A, wide, 0);
}

static void leaves_time_after_its_stores(void) {
    vector_store(wide);
    tile_load(A, wide + ROW, ROW);
    amx_model_report(
        &(amx_event){.kind = AMX_EVENT_VECTOR, .vector = AMX_VECTOR_FLOAT, .count = 64});
    tile_load(A, wide, ROW);
    vector_store(wide);
    keep_busy(4);
    tile_load(A, wide, ROW);
}

static void reconfigures_rarely_or_for_each_call(void) {
    for (size_t i = 0; i < 16; i++) {
        tile_configure_full();
        keep_busy(i < 8 ? 512 : 1);
        if (i >= 8) {
            tile_release();
        }
    }
}

/* ---- The tests ---- */

typedef struct {
    const char *name;
    void (*run)(void);
    hazard_kind kind; /* HAZARD_KINDS for none */
    const char *words;
} kernel_case;

#define KERNEL(run, kind, words)                                                                   \
    { #run, run, HAZARD_##kind, words }

static const kernel_case KERNELS[] = {
    KERNEL(works_after_release, NO_CONFIG, "after the release at line"),
    KERNEL(configures_only_the_first_thread, NO_CONFIG, "each thread needs its own"),
    KERNEL(has_palette_2, BAD_CONFIG, "palette is 2"),
    KERNEL(sets_a_reserved_byte, BAD_CONFIG, "reserved byte 5 is 9"),
    KERNEL(has_17_rows, BAD_CONFIG, "tile 1 has 17 rows"),
    KERNEL(has_rows_of_no_bytes, BAD_CONFIG, "tile 2 has 4 rows of 0 bytes"),
    KERNEL(has_a_ninth_tile, BAD_CONFIG, "only tiles 0 to 7"),
    KERNEL(uses_an_empty_tile, BAD_CONFIG, "gives it no rows"),
    KERNEL(has_an_odd_bf16_count, BAD_CONFIG, "rows of 6 bytes"),
    KERNEL(starts_past_the_last_row, BAD_CONFIG, "start_row is 8"),
    KERNEL(shortens_only_a, SHAPES, "has 16 rows, and A (tile 1) has 7"),
    KERNEL(narrows_only_b, SHAPES, "64 bytes, and B (tile 2) of 20"),
    KERNEL(shortens_only_b, SHAPES, "needs 16 rows, not 8"),
    KERNEL(squares_a_tile, TILE_TWICE, "A is 1 and B is 1"),
    KERNEL(loads_a_full_tile_from_a_tail, OUT_OF_BOUNDS, "row 10 of a load"),
    KERNEL(stores_on_into_a_neighbour, OUT_OF_BOUNDS, "ends 64 bytes past the 1024-byte buffer"),
    KERNEL(loads_before_the_start, OUT_OF_BOUNDS, "starts 64 bytes before"),
    KERNEL(forgets_to_zero, UNSET_TILE, "tile 0 is read"),
    KERNEL(stores_the_wrong_tile, UNSET_TILE, "tile 3 is read"),
    KERNEL(reconfigures_for_the_k_tail, LOST_TO_CONFIG, "zeroes tile 0, whose sums"),
    KERNEL(loads_c_and_then_configures, LOST_TO_CONFIG, "between its load and its use"),
    KERNEL(forgets_to_store, NEVER_STORED, "it is released"),
    KERNEL(zeroes_inside_the_k_loop, NEVER_STORED, "it is zeroed"),
    KERNEL(leaves_data_in_the_padding_of_a, PADDING, "row 3, byte 10"),
    KERNEL(leaves_data_in_the_padding_of_b, PADDING, "row 2, byte 39"),
    KERNEL(pads_only_b_and_declares_nothing, PADDING, "at depth 20"),
    KERNEL(pads_only_a_and_declares_nothing, PADDING, "at depth 31"),
    KERNEL(loads_from_malloc_alignment, MISALIGNED, "16 of the 16 rows"),
    KERNEL(stores_with_an_odd_stride, MISALIGNED, "8 of the 16 rows of a store"),
    KERNEL(loads_a_page_apart, L1_STRIDE, "in 1 of"),
    KERNEL(loads_512_bytes_apart, L1_STRIDE, "in 8 of"),
    KERNEL(decodes_through_one_buffer, STORE_TO_LOAD, "about 16 cycles"),
    KERNEL(reloads_its_result, STORE_TO_LOAD, "about 0 cycles"),
    KERNEL(configures_for_each_block, CONFIG_IN_LOOP, "about every"),
    KERNEL(multiply, KINDS, NULL),
    KERNEL(is_padded_with_signed_zeros, KINDS, NULL),
    KERNEL(has_nan_in_its_data, KINDS, NULL),
    KERNEL(notes_padding_within_a_larger_buffer, KINDS, NULL),
    KERNEL(has_friendly_strides, KINDS, NULL),
    KERNEL(leaves_time_after_its_stores, KINDS, NULL),
    KERNEL(reconfigures_rarely_or_for_each_call, KINDS, NULL),
};

static void check_kernel(void **state) {
    const kernel_case *kernel = *state;
    begin_case(kernel->name, 0);
    for (size_t i = 0; i < TILE / 2; i++) {
        a[i / 32][i % 32] = b[i / 32][i % 32 / 2][i % 2] = ONE;
    }
    hazards_start();
    tile_configure_full();
    kernel->run();
    tile_release();
    hazard_report report = hazards_stop();
    for (size_t i = 0; i < report.count; i++) {
        const hazard_finding *found = &report.findings[i];
        describe("\n%d: %s: %s", found->site.line, hazard_name(found->kind), found->cause);
    }
    require(report.tile_work > 0 && !report.incomplete);
    require(report.count == (kernel->kind != HAZARD_KINDS));
    if (report.count) {
        const hazard_finding *found = report.findings;
        require(found->kind == kernel->kind && strstr(found->cause, kernel->words));
        require(found->site.line == blamed_line && strcmp(found->site.file, __FILE__) == 0);
        require(found->is_error == (kernel->kind < HAZARD_MISALIGNED));
        require(report.errors == found->is_error && found->is_error == !found->cost);
    }
    hazard_report_free(&report);
}

TEST(every_hazard_has_a_kernel) {
    begin_case("coverage", 0);
    unsigned seen = 0;
    for (size_t i = 0; i < COUNT(KERNELS); i++) {
        seen |= 1U << KERNELS[i].kind;
    }
    require(seen == (2U << HAZARD_KINDS) - 1);
}

TEST(threads_add_to_one_finding_and_errors_come_first) {
    begin_case("threads", 0);
    hazards_start();
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 3000; i++) {
        tile_configure_full();
        tile_load(A, wide + 4, ROW);
        tile_release();
    }
    tile_configure_full();
    forgets_to_store(); /* and to release */
    hazard_report report = hazards_stop();
    require(report.count == 2 && report.errors == 1);
    require(report.findings[0].kind == HAZARD_NEVER_STORED);
    require(report.findings[1].kind == HAZARD_MISALIGNED && report.findings[1].count == 3000);
    hazard_report_free(&report);
}

int main(void) {
    struct CMUnitTest tests[COUNT(KERNELS) + 2] = {
        cmocka_unit_test(every_hazard_has_a_kernel),
        cmocka_unit_test(threads_add_to_one_finding_and_errors_come_first),
    };
    for (size_t i = 0; i < COUNT(KERNELS); i++) {
        tests[i + 2] = (struct CMUnitTest){.name = KERNELS[i].name,
                                           .test_func = check_kernel,
                                           .initial_state = (void *)&KERNELS[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
