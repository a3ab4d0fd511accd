/* The parts of the program that runs in the guest. */
#pragma once

#include "tools/emulator/tracer.h"
#include "tools/trace/protocol.h"

static inline void guest_note(trace_note_kind kind, const void *address, size_t bytes) {
    const trace_note note = {kind, (uintptr_t)address, bytes};
    tracer_call(TRACER_NOTE, (uintptr_t)&note, sizeof note);
}

/* From now on OpenMP has a team of `threads`, of which only `thread` runs. */
void guest_play_thread(int thread, int threads);

/* While this is on, work on operands is left out: parallel regions, the library's operators,
 * oneDNN's primitives, and the clearing of large buffers. */
void guest_skip_work(bool skip);

/* Lends zeroed buffers, aligned as for a measurement, which take no memory until they are used. */
amx_allocator guest_allocator(void);
bool guest_is_lent(const void *address);
void guest_note_buffers(void);
