#include "tools/trace/others.h"

#include <math.h>
#include <stdlib.h>

void others_share(timing_core *core, const trace_call *call, const line_set *used, int threads) {
    /* The model keeps only the last few, so the largest come last. */
    for (uint64_t least = 1; least <= call->span.bytes; least *= 2) {
        for (size_t i = 0; i < call->buffer_count; i++) {
            const trace_range buffer = call->buffers[i];
            if (buffer.bytes / least != 1) {
                continue;
            }
            const double mine = (double)(line_set_count(used, buffer) * TRACE_LINE);
            const int sharers = (int)lround(fmin(mine / (double)buffer.bytes, 1) * threads);
            if (sharers > 1) {
                timing_share(core, buffer.address, buffer.bytes, sharers);
            }
        }
    }
}

other_writers others_open(const trace_call *call) {
    other_writers out = {.call = call,
                         .stretch = 1,
                         .lines =
                             must_allocate(call->span.bytes / TRACE_LINE + 1, sizeof *out.lines),
                         .buffers = must_allocate(call->buffer_count + 1, sizeof *out.buffers)};
    /* Most of a KV cache is left as it was. */
    for (size_t i = 0; i < call->cold_count; i++) {
        out.buffers[trace_buffer_at(call, call->cold[i].address)].constant = true;
    }
    out.buffers[call->buffer_count].constant = true;
    return out;
}

void others_close(other_writers *others) {
    free(others->lines);
    free(others->buffers);
    free(others->arrivals);
}

void others_see_note(other_writers *others, trace_note note) {
    others->in_region = note.kind == NOTE_FORK || (others->in_region && note.kind != NOTE_JOIN);
    others->stretch++;
}

static void add_arrival(other_writers *others, uint64_t address) {
    struct arrival *last = others->arrivals ? &others->arrivals[others->arrival_count - 1] : NULL;
    if (last && last->stretch == others->stretch &&
        last->range.address + last->range.bytes == address) {
        last->range.bytes += TRACE_LINE;
        return;
    }
    others->arrivals = must_grow(others->arrivals, others->arrival_count, sizeof *last);
    others->arrivals[others->arrival_count++] =
        (struct arrival){others->stretch, {address, TRACE_LINE}};
}

void others_see_access(other_writers *others, const timing_event *access) {
    const trace_range span = others->call->span;
    struct written *buffer = &others->buffers[trace_buffer_at(others->call, access->address)];
    const bool writes = trace_writes(access);
    if (buffer->constant) {
        return;
    }
    if (writes && others->in_region && buffer->latest != others->stretch) {
        buffer->before = buffer->latest;
        buffer->latest = others->stretch;
    }
    const uint32_t finished = buffer->latest == others->stretch ? buffer->before : buffer->latest;
    const bool reads =
        !writes && !(access->kind == TIMING_PREFETCH && access->hint == TIMING_FOR_WRITE);
    for (size_t row = 0; (reads || writes) && row < access->rows; row++) {
        const uint64_t start = access->address + row * (uint64_t)access->stride - span.address;
        for (uint64_t line = start / TRACE_LINE;
             line * TRACE_LINE < start + access->bytes && line * TRACE_LINE < span.bytes; line++) {
            if (writes) {
                buffer->own_lines += others->lines[line] == 0;
                others->lines[line] = others->stretch;
            } else if (others->lines[line] < finished) {
                others->lines[line] = finished;
                buffer->foreign_lines++;
                add_arrival(others, span.address + line * TRACE_LINE);
            }
        }
    }
}

void others_take_copies(other_writers *others, timing_core *core) {
    others->stretch = 1;
    const trace_call *call = others->call;
    for (size_t i = 0; i < call->buffer_count; i++) {
        const trace_range buffer = call->buffers[i];
        const bool exchanged = others->buffers[i].foreign_lines > others->buffers[i].own_lines / 4;
        for (uint64_t at = 0; exchanged && at < buffer.bytes; at += TRACE_LINE) {
            if (others->lines[(buffer.address + at - call->span.address) / TRACE_LINE]) {
                timing_put(core, buffer.address + at, TRACE_LINE, TIMING_IN_L3);
            }
        }
    }
}

void others_deliver(other_writers *others, timing_core *core) {
    others->stretch++;
    for (; others->delivered < others->arrival_count; others->delivered++) {
        const struct arrival *next = &others->arrivals[others->delivered];
        if (next->stretch > others->stretch) {
            return;
        }
        timing_put(core, next->range.address, next->range.bytes, TIMING_IN_OTHER_CORE);
    }
}
