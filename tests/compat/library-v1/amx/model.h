/* The software tile model: AMX as the instruction set defines it, in portable C, with one tile
 * state for each thread. An engine with AMX_ISA_MODEL runs the AMX source on it. A dry engine
 * reports the same events, and has no state and no data: see amx_dry_run. */
#pragma once

#include <amx/base.h>

AMX_BEGIN_DECLS

enum { AMX_TILES = 8, AMX_TILE_ROWS = 16, AMX_TILE_ROW_BYTES = 64 };

/* The operand of LDTILECFG. */
typedef struct {
    uint8_t palette;
    uint8_t start_row;
    uint8_t reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} amx_tile_config;

/* The first letter of an integer product is A's signedness, the second B's. */
typedef enum {
    AMX_DOT_BF16,
    AMX_DOT_FP16,
    AMX_DOT_SS,
    AMX_DOT_SU,
    AMX_DOT_US,
    AMX_DOT_UU,
} amx_dot_type;

typedef struct {
    const char *file;
    int line;
} amx_site;

typedef enum {
    AMX_EVENT_CONFIGURE,    /* address: the amx_tile_config */
    AMX_EVENT_RELEASE,      /* no operands */
    AMX_EVENT_TILE_ZERO,    /* tile */
    AMX_EVENT_TILE_LOAD,    /* tile, address, stride, rows, bytes; streaming for TILELOADDT1 */
    AMX_EVENT_TILE_STORE,   /* tile, address, stride, rows, bytes */
    AMX_EVENT_TILE_DOT,     /* tile += a * b, of type dot; rows of the sums */
    AMX_EVENT_PREFETCH,     /* address, level */
    AMX_EVENT_VECTOR_LOAD,  /* address, bytes */
    AMX_EVENT_VECTOR_STORE, /* address, bytes */
    AMX_EVENT_VECTOR,       /* count instructions of class vector */
    AMX_EVENT_BARRIER,      /* no operands */
    /* Not an instruction: says what the code is about to work on. `bytes` at `address` are an
     * operand or a result, as `buffer` describes. A later one replaces any that it overlaps,
     * except that it lies over an OTHER buffer that encloses it, which still gives the
     * bounds. They hold for the calling thread until it releases its tiles. */
    AMX_EVENT_BUFFER,
    /* From a dry engine alone. */
    AMX_EVENT_REGION,      /* the end of a parallel region */
    AMX_EVENT_TILE_EXPAND, /* proposed: fills tile from `bytes` of 4-bit codes at address */
} amx_event_kind;

typedef enum {
    AMX_VECTOR_LOGIC,    /* integer add, logic, blend */
    AMX_VECTOR_SHIFT,    /* shifts, and all else that port 0 alone does */
    AMX_VECTOR_SHUFFLE,  /* permutes, widening, narrowing, compares into a mask */
    AMX_VECTOR_FLOAT,    /* add, multiply, FMA, round, convert */
    AMX_VECTOR_DOT_BF16, /* VDPBF16PS */
    AMX_VECTOR_DOT_INT8, /* VPDPBUSD */
    AMX_VECTOR_DIVIDE,
    AMX_VECTOR_EXP2, /* proposed */
} amx_vector_class;

/* Where a buffer's padding in K lies. The buffer is cut into periods of `period` bytes; in each,
 * the bytes from `tail` on are the last K step: tile rows of 64 bytes, `row_stride` apart. Of that
 * step's 64 bytes of depth only `depth_bytes` are real, and the rest must be zero. In an A operand
 * depth runs along each row; in a B operand, four bytes to a row, down each tile of 16 rows. */
typedef struct {
    enum { AMX_BUFFER_OTHER, AMX_BUFFER_A, AMX_BUFFER_B } role; /* OTHER has no padding */
    size_t period, tail, row_stride, depth_bytes;
} amx_buffer_note;

typedef enum {
    AMX_FAULT_NONE,
    AMX_FAULT_BAD_CONFIG, /* #GP, which Linux delivers as SIGSEGV; all below are #UD, SIGILL */
    AMX_FAULT_NO_CONFIG,
    AMX_FAULT_EMPTY_TILE,
    AMX_FAULT_ROW_BYTES, /* not a multiple of 4 */
    AMX_FAULT_START_ROW,
    AMX_FAULT_TILE_TWICE,
    AMX_FAULT_SHAPES,
} amx_fault;

typedef struct {
    amx_event_kind kind;
    amx_site site;
    amx_fault fault; /* a faulting instruction changes nothing */
    int tile, a, b;
    amx_dot_type dot;
    const void *address;
    ptrdiff_t stride;
    size_t rows, bytes;
    bool streaming;
    int level; /* 1 or 2: the cache that a prefetch fills */
    amx_vector_class vector;
    int count;
    const amx_buffer_note *buffer;
    /* A dry engine numbers the vectors in turn: the one made, and those used. 0 is none. */
    uint32_t made, used[3];
} amx_event;

/* `event` is called on the executing thread, before the instruction takes effect. Returning false
 * suppresses a tile load or store, so that a checker survives an access out of bounds. The address
 * and rows of a load or store leave out the rows before start_row. */
typedef struct {
    bool (*event)(void *context, const amx_event *event);
    void *context;
    bool skip_arithmetic; /* tile loads, stores and products are reported but move no data */
    int thread;           /* the one member of each team that a dry engine runs */
} amx_observer;

/* Sets the process's observer, or with NULL removes it. Not while the model runs. */
void amx_model_observe(const amx_observer *observer);

/* The instructions. Each returns the fault that the hardware would raise. */
amx_fault amx_model_configure(amx_site site, const amx_tile_config *config);
amx_fault amx_model_release(amx_site site);
amx_fault amx_model_zero(amx_site site, int tile);
amx_fault amx_model_load(amx_site site, int tile, const void *base, ptrdiff_t stride,
                         bool streaming);
amx_fault amx_model_store(amx_site site, int tile, void *base, ptrdiff_t stride);
amx_fault amx_model_dot(amx_site site, amx_dot_type type, int c, int a, int b);

/* This thread's first fault since the last call. */
amx_fault amx_model_take_fault(void);

/* STTILECFG. */
void amx_model_read_config(amx_tile_config *config);

/* Passes any other event to the observer. */
void amx_model_report(const amx_event *event);

AMX_END_DECLS
