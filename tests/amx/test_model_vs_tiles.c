/* Random programs run on the tile model and on the CPU's tiles in step. After every instruction the
 * two must agree on the fault, the configuration and every stored bit. */
#include "support/check.h"
#include "support/random.h"
#include "support/real_tiles.h"
#include "support/tile_data.h"

#include <signal.h>
#include <stdio.h>

#define HERE ((amx_site){__FILE__, __LINE__})

static size_t outcomes[AMX_FAULT_SHAPES + 1];

/* Returns whether the instruction ran. */
static bool agree(const char *instruction, amx_fault fault, int raised) {
    const int expected = !fault ? 0 : fault == AMX_FAULT_BAD_CONFIG ? SIGSEGV : SIGILL;
    if (raised != expected) {
        fail_case("%s raised signal %d, but the model has fault %d", instruction, raised, fault);
    }
    amx_tile_config model, real;
    amx_model_read_config(&model);
    require(real_read_config(&real) == 0);
    if (memcmp(&model, &real, sizeof real) != 0) {
        fail_case("after %s the configurations differ: start_row is %d, and the model's %d",
                  instruction, real.start_row, model.start_row);
    }
    outcomes[fault]++;
    return !fault;
}

static void configure(const amx_tile_config *config) {
    agree("LDTILECFG", amx_model_configure(HERE, config), real_configure(config));
}

static void release(void) { agree("TILERELEASE", amx_model_release(HERE), real_release()); }

static void load(int tile, const void *base, ptrdiff_t stride) {
    const bool streaming = one_in(2);
    agree("TILELOADD", amx_model_load(HERE, tile, base, stride, streaming),
          real_load(tile, base, stride, streaming));
}

static tile_data store(int tile, size_t offset, ptrdiff_t stride, bool as_floats) {
    tile_data model, real;
    memset(&model, 0x5a, sizeof model);
    real = model;
    agree("TILESTORED", amx_model_store(HERE, tile, (char *)&model + offset, stride),
          real_store(tile, (char *)&real + offset, stride));
    require_same_tile(&model, &real, as_floats);
    return real;
}

static void dot(amx_dot_type type, int c, int a, int b) {
    if (agree("a product", amx_model_dot(HERE, type, c, a, b), real_dot(type, c, a, b))) {
        /* Both go on from one result, since the payloads of NaNs may differ. */
        const tile_data result = store(c, 0, 64, is_float_product(type));
        load(c, &result, 64);
    }
}

static void multiply_random_data(amx_dot_type type) {
    for (size_t number = 0; number < native_or_emulated(20000, is_float_product(type) ? 1200 : 200);
         number++) {
        begin_case("data", 6 * number + type);
        real_tiles_catch_faults();
        const amx_tile_config config = random_product_config();
        product_data data;
        random_product_data(type, &data);
        configure(&config);
        load(0, &data.c, 64);
        load(1, &data.a, 64);
        load(2, &data.b, 64);
        dot(type, 0, 1, 2);
        release();
        require(amx_model_take_fault() == AMX_FAULT_NONE);
    }
}

static bool has_fp16(void) { return amx_cpu_detect()->features & AMX_FEATURE_AMX_FP16; }

TEST(bf16_products_agree) { multiply_random_data(AMX_DOT_BF16); }

TEST(fp16_products_agree) {
    if (!has_fp16()) {
        skip();
    }
    multiply_random_data(AMX_DOT_FP16);
}

TEST(integer_products_agree) {
    for (amx_dot_type type = AMX_DOT_SS; type <= AMX_DOT_UU; type++) {
        multiply_random_data(type);
    }
}

static int random_tile(void) { return (int)random_between(0, AMX_TILES - 1); }

/* Tiles take turns as C, A and B, from tile `turn` on. Then a field or two may be spoilt. */
static amx_tile_config random_config(int turn) {
    const amx_tile_config roles = random_product_config();
    amx_tile_config config = {.palette = 1};
    for (int i = 0; i < AMX_TILES; i++) {
        config.rows[(turn + i) % AMX_TILES] = roles.rows[i % 3];
        config.row_bytes[(turn + i) % AMX_TILES] = roles.row_bytes[i % 3];
    }
    config.start_row = one_in(3) ? (uint8_t)random_between(1, 17) : 0;
    while (one_in(2)) {
        const int tile = random_tile();
        switch (random_between(0, 5)) {
        case 0:
            config.palette = (uint8_t)PICK(0, 0, 2, 255);
            break;
        case 1:
            ((uint8_t *)&config)[random_between(1, sizeof config - 1)] = (uint8_t)PICK(1, 4, 128);
            break;
        case 2:
            config.rows[tile] = (uint8_t)random_between(0, 17);
            break;
        case 3:
            config.row_bytes[tile] = (uint16_t)random_between(0, 68);
            break;
        default:
            config.row_bytes[tile] = config.rows[tile] = 0;
        }
    }
    return config;
}

/* Any stride that keeps 16 rows within a tile_data: rows may overlap, or run backwards. */
static ptrdiff_t random_stride(size_t *offset) {
    const size_t size = one_in(2) ? 64 : random_between(0, 64), span = (AMX_TILE_ROWS - 1) * size;
    const bool backwards = one_in(4);
    *offset = random_between(0, sizeof(tile_data) - 64 - span) + (backwards ? span : 0);
    return backwards ? -(ptrdiff_t)size : (ptrdiff_t)size;
}

static void random_product(int turn) {
    amx_dot_type type = (amx_dot_type)random_between(AMX_DOT_BF16, AMX_DOT_UU);
    type = type == AMX_DOT_FP16 && !has_fp16() ? AMX_DOT_BF16 : type;
    int tiles[3];
    for (int role = 0; role < 3; role++) {
        tiles[role] = one_in(6) ? random_tile() : (turn + role + PICK(0, 3)) % AMX_TILES;
    }
    dot(type, tiles[0], tiles[1], tiles[2]);
}

static void random_instruction(int turn, const product_data *data) {
    size_t offset;
    const ptrdiff_t stride = random_stride(&offset);
    const int tile = random_tile();
    const size_t choice = random_between(0, 39);
    if (choice == 0) {
        release();
    } else if (choice < 4) {
        const amx_tile_config config = random_config(turn);
        configure(&config);
    } else if (choice < 7) {
        agree("TILEZERO", amx_model_zero(HERE, tile), real_zero(tile));
    } else if (choice < 25) {
        load(tile, (const char *)(one_in(2) ? &data->a : &data->b) + offset, stride);
    } else if (choice < 31) {
        store(tile, offset, stride, false);
    } else {
        random_product(turn);
    }
}

TEST(programs_and_their_faults_agree) {
    memset(outcomes, 0, sizeof outcomes);
    for (size_t number = 0; number < native_or_emulated(20000, 700); number++) {
        begin_case("program", number);
        real_tiles_catch_faults();
        product_data data;
        random_product_data(one_in(4) ? AMX_DOT_UU : AMX_DOT_BF16, &data);
        const int turn = random_tile();
        const amx_tile_config config = random_config(turn);
        configure(&config);
        for (size_t i = 0; i < 30; i++) {
            random_instruction(turn, &data);
        }
        for (int tile = 0; tile < AMX_TILES; tile++) {
            store(tile, 0, 64, false);
        }
        release();
    }
    for (size_t fault = 0; fault < COUNT(outcomes); fault++) {
        require(outcomes[fault] >= 10);
    }
}

int main(void) {
    if (amx_isa_missing(AMX_ISA_AMX)) {
        printf("Skipped: %s\n", amx_isa_missing(AMX_ISA_AMX));
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bf16_products_agree),
        cmocka_unit_test(fp16_products_agree),
        cmocka_unit_test(integer_products_agree),
        cmocka_unit_test(programs_and_their_faults_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
