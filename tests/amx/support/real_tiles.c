#define _GNU_SOURCE
#include "real_tiles.h"

#include <signal.h>
#include <ucontext.h>

/* Every instruction is a stub of eight bytes, filled up with RETs. It takes its base in RDI and its
 * stride in RSI. A VEX prefix's last byte holds the inverted B tile, then 0 to 3 for no prefix, 66,
 * F3 and F2. */
__asm__(".pushsection .text\n"
        ".macro tile_stub prefix, b, rest:vararg\n"
        "    .byte 0xc4, 0xe2, ((15 - \\b) << 3) + \\prefix, \\rest\n"
        "    .balign 8, 0xc3\n"
        ".endm\n"
        ".macro tile_transfers prefix\n"
        "    .irp tile, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "        tile_stub \\prefix, 0, 0x4b, (\\tile*8+4), 0x37\n"
        "    .endr\n"
        ".endm\n"
        ".macro tile_products prefix, opcode\n"
        "    .set operands, 0\n"
        "    .rept 512\n"
        "        tile_stub \\prefix, (operands&7), \\opcode, (0xc0+(operands>>3))\n"
        "        .set operands, operands + 1\n"
        "    .endr\n"
        ".endm\n"
        ".balign 8\n"
        ".globl real_tile_stubs\n"
        ".hidden real_tile_stubs\n"
        "real_tile_stubs:\n"
        "tile_stub 0, 0, 0x49, 0x07\n" /* LDTILECFG */
        "tile_stub 1, 0, 0x49, 0x07\n" /* STTILECFG */
        "tile_stub 0, 0, 0x49, 0xc0\n" /* TILERELEASE */
        ".irp tile, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "    tile_stub 3, 0, 0x49, (0xc0+\\tile*8)\n" /* TILEZERO */
        ".endr\n"
        "tile_transfers 3\n"      /* TILELOADD */
        "tile_transfers 1\n"      /* TILELOADDT1 */
        "tile_transfers 2\n"      /* TILESTORED */
        "tile_products 2, 0x5c\n" /* in the order of amx_dot_type */
        "tile_products 3, 0x5c\n"
        "tile_products 3, 0x5e\n"
        "tile_products 2, 0x5e\n"
        "tile_products 1, 0x5e\n"
        "tile_products 0, 0x5e\n"
        ".popsection\n");

enum {
    STUB_BYTES = 8,
    CONFIGURE = 0,
    READ_CONFIG,
    RELEASE,
    ZERO,
    LOAD = ZERO + AMX_TILES,
    LOAD_STREAM = LOAD + AMX_TILES,
    STORE = LOAD_STREAM + AMX_TILES,
    DOT = STORE + AMX_TILES,
    STUBS = DOT + 6 * AMX_TILES * AMX_TILES * AMX_TILES,
};

extern const uint8_t real_tile_stubs[STUBS][STUB_BYTES] __attribute__((visibility("hidden")));

static volatile sig_atomic_t raised;

/* Returning, unlike a long jump, has the kernel restore the tiles. */
static void skip_instruction(int number, siginfo_t *info, void *context) {
    (void)info;
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if ((uintptr_t)*next - (uintptr_t)real_tile_stubs < sizeof real_tile_stubs) {
        *next |= STUB_BYTES - 1;
        raised = number;
    } else {
        signal(number, SIG_DFL);
    }
}

void real_tiles_catch_faults(void) {
    const struct sigaction action = {.sa_sigaction = skip_instruction, .sa_flags = SA_SIGINFO};
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
}

static int run(int stub, const void *base, ptrdiff_t stride) {
    raised = 0;
    ((void (*)(const void *, ptrdiff_t))real_tile_stubs[stub])(base, stride);
    return raised;
}

int real_configure(const amx_tile_config *config) { return run(CONFIGURE, config, 0); }

int real_read_config(amx_tile_config *config) { return run(READ_CONFIG, config, 0); }

int real_release(void) { return run(RELEASE, NULL, 0); }

int real_zero(int tile) { return run(ZERO + tile, NULL, 0); }

int real_load(int tile, const void *base, ptrdiff_t stride, bool streaming) {
    return run((streaming ? LOAD_STREAM : LOAD) + tile, base, stride);
}

int real_store(int tile, void *base, ptrdiff_t stride) { return run(STORE + tile, base, stride); }

int real_dot(amx_dot_type type, int c, int a, int b) {
    return run(DOT + (((int)type * AMX_TILES + c) * AMX_TILES + a) * AMX_TILES + b, NULL, 0);
}
