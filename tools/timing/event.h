/* What the timing model consumes: one thread's instructions, in program order. They may come from
 * source code under the tile model, from a trace of machine code, or from a description. */
#pragma once

#include <amx/model.h>

enum {
    TIMING_TILES = 32,     /* tile numbers are below this */
    TIMING_REGISTERS = 64, /* vector and mask registers are numbered from 1; 0 means none */
    TIMING_SITES = 4096,   /* sites are below this; 0 means unknown */
};

typedef enum {
    TIMING_SCALAR,       /* count instructions that take only slots; to, from for a move */
    TIMING_SCALAR_LOAD,  /* address, bytes */
    TIMING_SCALAR_STORE, /* address, bytes */
    TIMING_VECTOR,       /* count instructions of class unit; to, from */
    TIMING_VECTOR_LOAD,  /* address, bytes; to */
    TIMING_VECTOR_STORE, /* address, bytes; from; streaming for a non-temporal store */
    TIMING_PREFETCH,     /* address, hint */
    TIMING_TILE_LOAD,    /* tile, address, stride, rows, bytes; streaming for TILELOADDT1 */
    TIMING_TILE_STORE,   /* tile, address, stride, rows, bytes */
    TIMING_TILE_ZERO,    /* tile */
    TIMING_TILE_DOT,     /* tile += a * b; count is its work in full products, 0 meaning 1 */
    TIMING_TILE_CONFIGURE,
    TIMING_TILE_RELEASE,
    /* On a machine with a decompression unit: fills `tile` from `bytes` dense bytes at address. */
    TIMING_TILE_DECOMPRESS,
    TIMING_LOAD_FENCE,   /* LFENCE: later instructions wait for all earlier ones */
    TIMING_MEMORY_FENCE, /* MFENCE or a locked instruction: they wait for the stores too */
    TIMING_BARRIER,      /* of all the active cores */
    TIMING_REGION,       /* opening and closing one parallel region */
} timing_kind;

/* The first seven equal amx_vector_class. */
typedef enum {
    TIMING_LOGIC,    /* integer add, logic, blend: either vector port */
    TIMING_SHIFT,    /* port 0 */
    TIMING_SHUFFLE,  /* port 5: permutes, widening, narrowing, and compares into a mask */
    TIMING_FLOAT,    /* either port; only port 0 while products run */
    TIMING_DOT_BF16, /* VDPBF16PS */
    TIMING_DOT_INT8, /* VPDPBUSD */
    TIMING_DIVIDE,
    TIMING_EXP2, /* one instruction of an exp2 unit, which no real machine has */
    TIMING_UNITS,
} timing_unit;

typedef enum { TIMING_T0, TIMING_T1, TIMING_T2, TIMING_FOR_WRITE } timing_hint;

/* Fields that a kind does not name are ignored. Addresses are virtual, and are never read. */
typedef struct {
    uint8_t kind; /* timing_kind */
    uint8_t unit; /* timing_unit */
    uint8_t hint; /* timing_hint */
    uint8_t tile, a, b;
    uint8_t rows;
    bool streaming;
    bool fused; /* a load that is the next instruction's memory operand: it takes no slot */
    /* Optional: the register written, and those read. Where a stream names none, vector work is
     * taken to use the latest vector load, and a store the latest vector work. */
    uint8_t to, from[3];
    uint16_t site; /* the caller's own number for a source line or an instruction */
    uint32_t bytes;
    uint32_t count;
    uint64_t address;
    int64_t stride;
} timing_event;

/* Translates an event of the tile model. Returns false for one that is not an instruction. */
bool timing_event_from(const amx_event *in, timing_event *out);
