/* amx-mfu-guest: runs in the emulator, and records one call of a provider for each request. */
#include "tools/trace/guest.h"

#include "tools/cli/providers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a first call does only once is lost in a call longer than this. */
#define LONG_CALL_FLOPS 3e9

typedef struct {
    trace_request asked;
    llm_model model;
    const llm_provider *provider;
    llm_data *data;
    void *prepared;
    llm_case_info info;
    llm_status status;
} open_case;

static bool receive(trace_request *asked) {
    for (size_t i = 0; i < sizeof *asked;) {
        /* The whole guest stands still during a read, so let our output get away first. */
        if (i == 0) {
            usleep(1000);
        }
        const uint64_t answer = tracer_call(TRACER_READ, 0, 0);
        if (answer > TRACER_NOT_YET) {
            return false;
        }
        if (answer != TRACER_NOT_YET) {
            ((unsigned char *)asked)[i++] = (unsigned char)answer;
        }
    }
    return true;
}

static bool same_case(const trace_request *a, const trace_request *b) {
    return memcmp(a, b, offsetof(trace_request, thread)) == 0;
}

static void close_case(open_case *c) {
    if (c->prepared) {
        c->provider->destroy(c->prepared);
    }
    llm_data_destroy(c->data);
    *c = (open_case){0};
}

/* The operands stay zero, but code takes slow paths for a scale that is. As an exponent, or as half
 * of a BF16, this byte is an ordinary one. */
static void fill_scales(const llm_data *data) {
    enum { ORDINARY = 0x3c };
    const llm_format *format = data->problem.format;
    const size_t scale_bytes = amx_format_describe(format->weights).scale_bytes;
    for (const amx_plain_weights *w = data->weights; w < data->weights + LLM_WEIGHT_COUNT; w++) {
        if (w->scales && format->group) {
            memset((void *)w->scales, ORDINARY,
                   w->n * llm_scales_per_channel(format, w->k) * scale_bytes);
        }
    }
}

static llm_status prepare(open_case *c, bool shortcuts) {
    const trace_request *asked = &c->asked;
    llm_param params[COUNT_OF(asked->params)];
    for (size_t i = 0; i < asked->param_count; i++) {
        params[i] = (llm_param){asked->params[i].name, asked->params[i].value};
    }
    const llm_setup setup = {.threads = asked->threads,
                             .allocator = guest_allocator(),
                             .quick = true,
                             .kernel = *asked->kernel ? asked->kernel : NULL,
                             .params = params,
                             .param_count = asked->param_count};
    for (size_t i = 0; provider_at(i); i++) {
        c->provider = strcmp(provider_at(i)->name, asked->provider) ? c->provider : provider_at(i);
    }
    c->model = asked->model;
    c->model.name = "";
    llm_problem problem = asked->problem;
    problem.model = problem.task == LLM_GEMM ? NULL : &c->model;
    problem.format = llm_format_find(asked->format);
    c->data = llm_data_create(&problem, &setup, 1);
    if (!c->data) {
        snprintf(c->info.note, sizeof c->info.note, "out of memory for the data");
        return LLM_FAILED;
    }
    if (shortcuts) {
        fill_scales(c->data);
    }
    return c->provider->prepare(c->data, asked->layer, &setup, &c->info, &c->prepared);
}

static void call(open_case *c, bool recorded) {
    tracer_call(TRACER_RECORD, recorded, 0);
    if (c->asked.layer != LLM_KERNEL) {
        c->provider->refresh(c->prepared);
    }
    guest_note(NOTE_RUN, NULL, 0);
    c->status = c->provider->run(c->prepared, &c->info);
    tracer_call(TRACER_RECORD, false, 0);
}

/* A team's first thread also keeps the plans' state, which the others' shares rely on. */
static void start_case(open_case *c, bool shortcuts) {
    guest_play_thread(0, c->asked.threads);
    guest_skip_work(shortcuts);
    c->status = prepare(c, shortcuts);
    guest_skip_work(false);
    if (c->status == LLM_OK &&
        (c->asked.threads > 1 ||
         (double)llm_count(&c->data->problem, c->asked.layer).flops < LONG_CALL_FLOPS)) {
        call(c, false);
    }
}

static void record_call(open_case *c) {
    tracer_call(TRACER_FINISH, 0, 0); /* to be rid of the notes so far */
    guest_note_buffers();
    for (size_t i = 0; i < c->info.cold_count; i++) {
        guest_note(NOTE_COLD, c->info.cold[i].data, c->info.cold[i].bytes);
    }
    if (c->status == LLM_OK) {
        call(c, true);
    }
}

static void finish(const open_case *c) {
    trace_outcome result = {.head.kind = NOTE_OUTCOME, .status = c->status, .ways = c->info.ways};
    snprintf(result.impl, sizeof result.impl, "%s", c->info.impl);
    snprintf(result.kernel, sizeof result.kernel, "%s", c->info.kernel);
    snprintf(result.note, sizeof result.note, "%s", c->info.note);
    tracer_call(TRACER_NOTE, (uintptr_t)&result, sizeof result);
    tracer_call(TRACER_FINISH, 0, 0);
}

int main(void) {
    /* Standard output is for the host, so what a provider prints goes with the errors. */
    const int host = dup(STDOUT_FILENO);
    const bool shortcuts = !getenv("AMX_MFU_NO_SHORTCUTS");
    if (tracer_call(TRACER_SKIP_ARITHMETIC, shortcuts, 0) != 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
        fputs("amx-mfu-guest is run by tools/emulate predict\n", stderr);
        return 2;
    }
    static open_case c;
    for (trace_request asked; receive(&asked);) {
        if (!same_case(&asked, &c.asked)) {
            close_case(&c);
            c.asked = asked;
            start_case(&c, shortcuts);
        }
        guest_play_thread(asked.thread, asked.threads);
        if (c.status == LLM_OK) {
            record_call(&c);
        }
        finish(&c);
        fflush(stdout);
        if (write(host, &(char){TRACE_DONE}, 1) != 1) {
            return 1;
        }
    }
    return 0;
}
