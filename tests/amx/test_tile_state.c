/* What only real tiles show: that the assembly wrappers tell the compiler of the memory they use,
 * and that operators share the tiles fairly with other code. */
#include "amx/isa/tile.h"
#include "support/guard.h"
#include "support/properties.h"

#include <stdio.h>

/* A tile of one word, so that the compiler sees through every access to its memory. */
static const amx_tile_config ONE_WORD = {.palette = 1, .row_bytes = {4}, .rows = {1}};

static amx_tile_config current_config(void) {
    amx_tile_config config;
    __asm__ volatile("sttilecfg %0" : "=m"(config));
    return config;
}

/* If a load did not declare its read, the store before it would be dead. */
TEST(loads_see_earlier_stores) {
    uint32_t word = 1, plain = 0, streamed = 0;
    tile_configure(&ONE_WORD);
    word = 2;
    tile_load(0, &word, 4);
    word = 3;
    tile_store(0, &plain, 4);
    word = 4;
    tile_load_stream(0, &word, 4);
    word = 5;
    tile_store(0, &streamed, 4);
    tile_release();
    assert_int_equal(plain, 2);
    assert_int_equal(streamed, 4);
}

TEST(stores_are_seen_by_later_loads) {
    uint32_t word = 1;
    tile_configure(&ONE_WORD);
    tile_zero(0);
    tile_store(0, &word, 4);
    const uint32_t seen = word; /* now, since GCC takes the release to change all memory */
    tile_release();
    assert_int_equal(seen, 0);
}

/* If only a part were declared, the stores to the rest would be dead. */
TEST(the_whole_configuration_is_read) {
    amx_tile_config config = {.palette = 1};
    config.row_bytes[7] = 8;
    config.rows[7] = 3;
    tile_configure(&config);
    const amx_tile_config loaded = current_config();
    config.row_bytes[7] = 0;
    config.rows[7] = 0;
    tile_release();
    assert_int_equal(loaded.row_bytes[7], 8);
    assert_int_equal(loaded.rows[7], 3);
}

static void matmul(const test_case *test) {
    matmul_of_shape_is_right(test, AMX_FORMAT_BF16, (gemm_shape){33, 40, 70});
}

static void brgemm(const test_case *test) {
    brgemm_of_shape_is_right(test, AMX_U8, (gemm_shape){33, 40, 70});
}

static void attention(const test_case *test) {
    attention_of_shape_is_right(
        test,
        &(attention_shape){.cache = {.batch = 1, .kv_heads = 1, .head_dim = 16, .capacity = 33},
                           .desc = {.heads = 1, .tokens = 33}});
}

/* Tiles that stay configured cost 8 KiB at each context switch, and bar the deepest sleep. */
TEST(operators_configure_the_tiles_and_release_them) {
    void (*const operators[])(const test_case *) = {matmul, brgemm, attention};
    for (size_t i = 0; i < 2 * sizeof operators / sizeof *operators; i++) {
        guard_reset();
        begin_case("after another configuration", i);
        const amx_engine_options options = {
            .isa = AMX_ISA_AMX, .threads = 1, .allocator = guard_allocator()};
        amx_engine *engine = NULL;
        require_ok(amx_engine_create(&options, &engine));
        tile_configure(&ONE_WORD);
        operators[i / 2](&(test_case){.engine = engine, .options = options, .threads = 1});
        require(current_config().palette == 0);
        amx_engine_destroy(engine);
        guard_finish();
    }
}

int main(void) {
    const char *missing = amx_isa_missing(AMX_ISA_AMX);
    if (missing) {
        printf("Skipped: %s\n", missing);
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loads_see_earlier_stores),
        cmocka_unit_test(stores_are_seen_by_later_loads),
        cmocka_unit_test(the_whole_configuration_is_read),
        cmocka_unit_test(operators_configure_the_tiles_and_release_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
