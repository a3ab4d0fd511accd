/* What a guest may ask of the tracer, and the record that it writes. See docs/tracing.md. */
#pragma once

#include <stdint.h>

/* A command is CPUID with this in EAX, the command in ECX, and its arguments in RSI and RDI. The
 * tracer answers in RAX, and puts this in EBX. Anywhere else the command does nothing. */
enum { TRACER_LEAF = 0x40007ace };

typedef enum {
    /* 1 or 0. Tile loads, stores and products do nothing, and 512-bit floating-point arithmetic
     * gives zeros. Nothing else changes, so addresses are still right. */
    TRACER_SKIP_ARITHMETIC,
    TRACER_RECORD, /* 1 or 0: the calling process's instructions, without the kernel's */
    TRACER_NOTE,   /* address, bytes: copies them into the record */
    TRACER_FINISH, /* ends the record and closes its file. The next record replaces it */
    TRACER_READ,   /* answers with a byte of the host's standard input, or one of the two below */
    TRACER_CPUID,  /* address of a tracer_leaf, which programs will see from now on */
} tracer_command;

enum { TRACER_NOT_YET = 256, TRACER_NO_MORE, TRACER_MOST_NOTE_BYTES = 1024 };

typedef struct {
    uint32_t leaf, subleaf, eax, ebx, ecx, edx;
} tracer_leaf;

/* A site is an instruction, with the shape of its access to memory. Writer and reader both expect
 * each site to be followed by the one that followed it last time, and its address to move as far as
 * it did last time. The record holds only the surprises. Its numbers are LEB128, and signed ones
 * zigzag. Each entry starts with (the instructions that went as expected) * 8 + a tag. */
typedef enum {
    TRACER_TAG_END,
    TRACER_TAG_NEXT, /* site: it comes next. Sites count from 1, and 0 is the start */
    TRACER_TAG_STEP, /* signed: how far the next instruction's address moves */
    /* Defines one more: its address in the code; bytes, rows and signed stride of its access;
     * lanes; part; the length of its text in Intel's syntax, and the text. `lanes` runs to the last
     * one that a mask enables. A gather or scatter has a part for each lane, and a string move has
     * part 1 for its load. */
    TRACER_TAG_SITE,
    TRACER_TAG_NOTE, /* a length, and that many bytes */
} tracer_tag;

enum { TRACER_TAG_BITS = 3, TRACER_ALL_LANES = 64 };
#define TRACER_SIGNATURE "amx-mfu trace 1\n"

/* For guests. Answers UINT64_MAX if there is no tracer. */
static inline uint64_t tracer_call(tracer_command command, uint64_t first, uint64_t second) {
    uint64_t answer = TRACER_LEAF, proof = 0, code = command;
    __asm__ volatile("cpuid"
                     : "+a"(answer), "+b"(proof), "+c"(code)
                     : "S"(first), "D"(second)
                     : "rdx", "memory");
    return proof == TRACER_LEAF ? answer : UINT64_MAX;
}
