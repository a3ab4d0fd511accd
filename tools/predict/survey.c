#include "tools/predict/survey.h"

#include <math.h>
#include <stdlib.h>

/* About a thousand products. */
#define SLICE_EFFORT 20000.0

struct line_use {
    uint32_t phases;
    uint16_t visitor, users, writer;
};

/* What a slice holds. */
enum { PRODUCT_ROWS, VECTORS, ACCESSES, PREFETCHES, TILE_LOADS, TILE_STORES, NEW_LINES, COUNTS };

/* Rough cycles for each, in quarters. They only weigh slices, and pick the busiest threads. */
static const unsigned quarters[COUNTS] = {4, 3, 2, 2, 16, 64, 32};

typedef struct {
    survey *all;
    const space *memory;
    thread_survey *mine;
    uint16_t thread;
    unsigned phase, stage;
    bool starts_stage;
    size_t events, effort, counts[COUNTS];
} surveyor;

static void count(surveyor *s, size_t what, size_t many) {
    s->counts[what] += many;
    s->effort += quarters[what] * many;
}

/* Returns whether the line is new to the present visitor. */
static bool visit(survey *all, uint64_t address) {
    const size_t index = address / SPACE_LINE;
    if (index >= all->line_count || all->lines[index].visitor == all->visitor) {
        return false;
    }
    all->lines[index].visitor = all->visitor;
    all->lines[index].users++;
    return true;
}

/* A tile is nearly always new as a whole, or not at all. */
static size_t visit_all(survey *all, uint64_t address, const amx_event *event) {
    if (!visit(all, address)) {
        return 0;
    }
    const bool expands = event->kind == AMX_EVENT_TILE_EXPAND;
    const size_t rows = expands ? event->bytes / SPACE_LINE : event->rows;
    size_t lines = 1;
    for (size_t row = 1; row < rows; row++) {
        lines += visit(all, address + row * (expands ? SPACE_LINE : (uint64_t)event->stride));
    }
    return lines;
}

static void note_writes(surveyor *s, uint64_t address, const amx_event *event) {
    for (size_t row = 0; row == 0 || row < event->rows; row++) {
        const size_t index = (address + row * (uint64_t)event->stride) / SPACE_LINE;
        if (index < s->all->line_count) {
            struct line_use *line = &s->all->lines[index];
            line->writer = !line->phases || line->writer == s->thread ? s->thread : SEVERAL_WRITERS;
            line->phases |= 1U << s->phase;
        }
    }
}

/* Slices are alike if each count is within a factor of two, or too small to matter. */
static uint64_t likeness(const surveyor *s, bool at_edge) {
    enum { LEAST_QUARTERS = 1024 };
    uint64_t key = (uint64_t)s->stage << 1 | at_edge;
    for (size_t what = 0; what < COUNTS; what++) {
        const size_t weight = s->counts[what] * quarters[what] / LEAST_QUARTERS;
        key = key << 5 | (weight ? 64 - (unsigned)__builtin_clzl(weight) : 0);
    }
    return key;
}

static void end_slice(surveyor *s, bool ends_stage) {
    thread_survey *mine = s->mine;
    if (s->events && s->phase) {
        const double effort = 1 + (double)s->effort / 4;
        mine->slices = must_grow(mine->slices, mine->slice_count, sizeof *mine->slices);
        mine->slices[mine->slice_count++] =
            (slice){.events = s->events,
                    .phase = s->phase,
                    .effort = effort,
                    .likeness = likeness(s, ends_stage || s->starts_stage)};
        mine->effort[s->phase] += effort;
    }
    s->starts_stage = ends_stage;
    s->stage += ends_stage;
    s->events = s->effort = 0;
    memset(s->counts, 0, sizeof s->counts);
}

static void see_access(surveyor *s, const amx_event *event, size_t what, bool writes) {
    const uint64_t address = space_address(s->memory, event->address);
    count(s, what, 1);
    if (address) {
        count(s, NEW_LINES, visit_all(s->all, address, event));
        if (writes && s->all->thread_count > 1) {
            note_writes(s, address, event);
        }
    }
}

static bool see(void *context, const amx_event *event) {
    surveyor *s = context;
    s->events++;
    switch (event->kind) {
    case AMX_EVENT_TILE_DOT:
        count(s, PRODUCT_ROWS, event->rows);
        break;
    case AMX_EVENT_VECTOR:
        count(s, VECTORS, (size_t)event->count);
        break;
    case AMX_EVENT_PREFETCH:
        count(s, PREFETCHES, 1);
        break;
    case AMX_EVENT_TILE_LOAD:
    case AMX_EVENT_TILE_EXPAND:
        see_access(s, event, TILE_LOADS, false);
        break;
    case AMX_EVENT_TILE_STORE:
        see_access(s, event, TILE_STORES, true);
        break;
    case AMX_EVENT_VECTOR_LOAD:
    case AMX_EVENT_VECTOR_STORE:
        see_access(s, event, ACCESSES, event->kind == AMX_EVENT_VECTOR_STORE);
        break;
    case AMX_EVENT_CONFIGURE:
    case AMX_EVENT_RELEASE:
        end_slice(s, true);
        break;
    case AMX_EVENT_BARRIER:
    case AMX_EVENT_REGION:
        end_slice(s, true);
        s->phase += s->phase > 0 && s->phase + 1 < MOST_PHASES;
        break;
    default:
        break;
    }
    if ((double)s->effort >= 4 * SLICE_EFFORT) {
        end_slice(s, false);
    }
    return true;
}

static void add_shared_line(survey *all, uint64_t address, const struct line_use *line) {
    shared_lines *last = all->shared_count ? &all->shared[all->shared_count - 1] : NULL;
    if (last && last->range.address + last->range.bytes == address &&
        last->phases == line->phases && last->writer == line->writer) {
        last->range.bytes += SPACE_LINE;
        return;
    }
    all->shared = must_grow(all->shared, all->shared_count, sizeof *all->shared);
    all->shared[all->shared_count++] =
        (shared_lines){{address, SPACE_LINE}, line->phases, line->writer};
}

static int find_sharing(survey *all, space_range buffer) {
    double used = 0, users = 0;
    for (uint64_t at = buffer.address; at < buffer.address + buffer.bytes; at += SPACE_LINE) {
        const struct line_use *line = &all->lines[at / SPACE_LINE];
        used += line->users > 0;
        users += line->users;
        if (line->users > 1 && line->phases) {
            add_shared_line(all, at, line);
        }
    }
    return used > 0 ? (int)lround(users / used) : 0;
}

bool survey_case(dry_case *c, survey *out) {
    *out = (survey){.threads = must_allocate((size_t)c->threads, sizeof *out->threads),
                    .thread_count = c->threads,
                    .line_count = c->memory.used / SPACE_LINE + 1};
    out->lines = space_reserve(out->line_count * sizeof *out->lines);
    for (int thread = 0; thread < c->threads; thread++) {
        surveyor s = {out, &c->memory, &out->threads[thread], (uint16_t)thread, .phase = 0};
        const amx_observer observer = {see, &s, .thread = thread};
        if (!out->lines) {
            return false;
        }
        survey_forget_visits(out);
        dry_case_refresh(c, &observer);
        end_slice(&s, true);
        s.phase = 1;
        if (!dry_case_run(c, &observer)) {
            return false;
        }
        end_slice(&s, true);
    }
    for (size_t i = 0; c->threads > 1 && i < c->memory.buffer_count; i++) {
        out->sharers[i] = find_sharing(out, c->memory.buffers[i]);
    }
    return true;
}

void survey_free(survey *in) {
    for (int thread = 0; thread < in->thread_count; thread++) {
        free(in->threads[thread].slices);
    }
    free(in->threads);
    free(in->shared);
    space_unreserve(in->lines, in->line_count * sizeof *in->lines);
}

bool survey_is_ever_busiest(const survey *all, int thread) {
    for (size_t phase = 1; phase < MOST_PHASES; phase++) {
        int busiest = 0;
        for (int other = 1; other < all->thread_count; other++) {
            if (all->threads[other].effort[phase] > all->threads[busiest].effort[phase]) {
                busiest = other;
            }
        }
        if (busiest == thread && all->threads[thread].effort[phase] > 0) {
            return true;
        }
    }
    return false;
}

void survey_forget_visits(survey *in) { in->visitor++; }

bool survey_is_first_visit(survey *in, const space *memory, const amx_event *event) {
    return event->address && event->kind != AMX_EVENT_PREFETCH &&
           visit_all(in, space_address(memory, event->address), event) > 0;
}

bool survey_next_visited(const survey *in, space_range *left, space_range *run) {
    const uint64_t end = left->address + left->bytes;
    uint64_t at = left->address;
    while (at < end && in->lines[at / SPACE_LINE].visitor != in->visitor) {
        at += SPACE_LINE;
    }
    run->address = at;
    while (at < end && in->lines[at / SPACE_LINE].visitor == in->visitor) {
        at += SPACE_LINE;
    }
    run->bytes = at - run->address;
    *left = (space_range){at, end - at};
    return run->bytes > 0;
}
