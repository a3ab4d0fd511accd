#include "tools/trace/replay.h"

#include "tools/trace/others.h"

#include <stdlib.h>

/* After so many slices, what the earlier call left in L2 makes no difference. */
enum { ENOUGH_SLICES = 384, LONG_CALL_SLICES = 512 };

typedef struct {
    const trace_call *call;
    timing_core *core;
    other_writers *others; /* NULL for one thread */
    bool earlier_call;
    trace_cursor at;
    line_set visited;
    uint32_t scalars; /* not yet passed on */
    bool flags_just_set;

    timing_result before;
    double *stalls, *stalls_before; /* for each name */
    prediction sum;                 /* of the present phase, as are the stalls and efforts */
    double effort, timed_effort;
    timeline done;
} replay;

static void warm(replay *r, bool only_new) {
    trace_translation *site = &r->call->sites[r->at.site];
    for (timing_event *event = site->events; event < site->events + site->count; event++) {
        if (!trace_accesses(event)) {
            continue;
        }
        event->address = r->at.address;
        if (r->others && r->earlier_call) {
            others_see_access(r->others, event);
        }
        const bool is_new =
            event->kind != TIMING_PREFETCH && line_set_add(&r->visited, event, event->address);
        if (is_new || !only_new) {
            timing_warm(r->core, event);
        }
    }
}

static void pass_on_scalars(replay *r) {
    if (r->scalars) {
        timing_run(r->core, &(timing_event){.kind = TIMING_SCALAR, .count = r->scalars});
        r->scalars = 0;
    }
}

static void run(replay *r) {
    trace_translation *site = &r->call->sites[r->at.site];
    r->scalars += site->plain && !(site->jumps && r->flags_just_set);
    r->flags_just_set = site->sets_flags;
    for (timing_event *event = site->events; event < site->events + site->count; event++) {
        pass_on_scalars(r);
        if (trace_accesses(event)) {
            event->address = r->at.address;
            if (event->kind != TIMING_PREFETCH) {
                line_set_add(&r->visited, event, event->address);
            }
        }
        timing_run(r->core, event);
    }
}

/* Counts what has run since the last time `weight` times. */
static void account(replay *r, double weight) {
    pass_on_scalars(r);
    const timing_result now = timing_read(r->core);
    timing_result_add(&r->sum.time, &now, weight);
    timing_result_add(&r->sum.time, &r->before, -weight);
    r->before = now;
    for (unsigned name = 1; name < r->call->name_count; name++) {
        const double stalls = timing_site_stalls(r->core, name);
        r->stalls[name] += weight * (stalls - r->stalls_before[name]);
        r->stalls_before[name] = stalls;
    }
}

static trace_note see_note(replay *r) {
    const trace_note note = trace_note_at(&r->at);
    if (r->others && r->earlier_call) {
        others_see_note(r->others, note);
    } else if (r->others) {
        others_deliver(r->others, r->core);
    }
    return note;
}

static void warm_until(replay *r, trace_note_kind kind) {
    for (trace_item item; (item = trace_next(&r->at)) != TRACE_END;) {
        if (item == TRACE_NOTE && see_note(r).kind == kind) {
            return;
        }
        if (item == TRACE_INSTRUCTION && r->at.address) {
            warm(r, false);
        }
    }
}

static void put(const replay *r, trace_range range, timing_place place) {
    timing_put(r->core, range.address, range.bytes, place);
}

/* Leaves the cursor at the start of `run`. */
static void set_the_scene(replay *r, const trace_survey *survey, bool cold) {
    const trace_call *call = r->call;
    if (r->others || survey->slice_count < LONG_CALL_SLICES) {
        r->at = trace_start(call->record);
        r->earlier_call = true;
        warm_until(r, NOTE_OUTCOME);
        r->earlier_call = false;
        trace_stop(&r->at);
    } else {
        for (size_t i = 0; i < call->buffer_count; i++) {
            if (line_set_count(&survey->used, call->buffers[i])) {
                put(r, call->buffers[i], TIMING_IN_L3);
            }
        }
    }
    if (r->others) {
        others_take_copies(r->others, r->core);
    }
    for (size_t i = 0; cold && i < call->cold_count; i++) {
        put(r, call->cold[i], TIMING_IN_MEMORY);
    }
    r->at = trace_start(call->record);
    warm_until(r, NOTE_RUN);
    free(r->visited.bits);
    r->visited = line_set_new(call->span);
}

static void end_phase(replay *r) {
    r->sum.simulated = r->effort > 0 ? r->timed_effort / r->effort : 1;
    for (size_t name = 1; name < r->call->name_count; name++) {
        prediction_add_site(&r->sum, (stall_site){r->call->names[name], r->stalls[name]});
        r->stalls[name] = 0;
    }
    timeline_append(&r->done, r->sum);
    r->sum = (prediction){0};
    r->effort = r->timed_effort = 0;
}

/* Regions and barriers are never sampled. */
static void meet_the_team(replay *r) {
    const uint64_t kind = see_note(r).kind;
    if (kind == NOTE_JOIN || kind == NOTE_BARRIER) {
        timing_run(r->core,
                   &(timing_event){.kind = kind == NOTE_JOIN ? TIMING_REGION : TIMING_BARRIER});
        account(r, 1);
        end_phase(r);
    }
}

/* A slice that is skipped still brings its new lines in from memory. */
static void play(replay *r, const slice *part) {
    for (size_t left = part->events; left > 0;) {
        if (trace_next(&r->at) == TRACE_NOTE) {
            meet_the_team(r);
            continue;
        }
        left--;
        if (part->role >= SLICE_STARTING) {
            run(r);
        } else if (r->at.address) {
            warm(r, part->role == SLICE_SKIPPED);
        }
    }
    if (part->role >= SLICE_STARTING) {
        account(r, part->weight);
    }
    r->effort += part->effort;
    r->timed_effort += part->role == SLICE_TIMED ? part->effort : 0;
}

timeline trace_replay(const trace_call *call, const predict_options *options, int threads,
                      bool cold) {
    trace_survey survey = trace_survey_of(call);
    sample_choose(survey.slices, survey.slice_count, options->whole ? SIZE_MAX : ENOUGH_SLICES);
    other_writers others;
    replay r = {.call = call,
                .core = must(timing_create(options->machine, threads)),
                .visited = line_set_new(call->span),
                .stalls = must_allocate(call->name_count, sizeof(double)),
                .stalls_before = must_allocate(call->name_count, sizeof(double))};
    if (threads > 1) {
        others = others_open(call);
        r.others = &others;
        others_share(r.core, call, &survey.used, threads);
    }
    set_the_scene(&r, &survey, cold);
    account(&r, 0);

    for (size_t i = 0; i < survey.slice_count; i++) {
        play(&r, &survey.slices[i]);
    }
    while (trace_next(&r.at) == TRACE_NOTE) {
        meet_the_team(&r);
    }
    end_phase(&r);

    if (r.others) {
        others_close(&others);
    }
    trace_stop(&r.at);
    timing_destroy(r.core);
    trace_survey_free(&survey);
    free(r.visited.bits);
    free(r.stalls);
    free(r.stalls_before);
    return r.done;
}
