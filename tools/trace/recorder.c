#include "tools/trace/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

trace_request trace_request_for(const llm_problem *problem, llm_layer layer, const rival *who,
                                int threads) {
    trace_request out;
    memset(&out, 0, sizeof out);
    const llm_model *model = problem->model;
#define COPY(to, field) out.to.field = (to)->field
    if (model) {
        COPY(model, layers), COPY(model, hidden), COPY(model, heads), COPY(model, kv_heads);
        COPY(model, head_dim), COPY(model, intermediate), COPY(model, vocab), COPY(model, gated);
        COPY(model, qkv_bias), COPY(model, rope_theta), COPY(model, norm_epsilon);
    }
    COPY(problem, task), COPY(problem, phase), COPY(problem, tokens), COPY(problem, context);
    COPY(problem, batch), COPY(problem, m), COPY(problem, n), COPY(problem, k);
#undef COPY
    snprintf(out.format, sizeof out.format, "%s", llm_format_label(problem->format));
    snprintf(out.provider, sizeof out.provider, "%s", who->provider->name);
    snprintf(out.kernel, sizeof out.kernel, "%s", who->kernel ? who->kernel : "");
    for (; out.param_count < who->param_count; out.param_count++) {
        const size_t i = out.param_count;
        snprintf(out.params[i].name, sizeof out.params[i].name, "%s", who->params[i].name);
        out.params[i].value = who->params[i].value;
    }
    out.layer = layer;
    out.threads = threads;
    return out;
}

/* All that the guest is told of it. */
static label machine_words(const timing_machine *machine) {
    return label_of("%.0f %.0f %.0f %.0f", machine->l1_kib, machine->l2_kib, machine->l3_mib * 1024,
                    machine->cores);
}

/* FNV-1a. */
static uint64_t hash(uint64_t sum, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        sum = (sum ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    }
    return sum;
}

label recorder_file_name(const timing_machine *machine, const trace_request *asked) {
    const label words = machine_words(machine);
    const uint64_t key = hash(hash(UINT64_C(0xcbf29ce484222325), words.text, strlen(words.text)),
                              asked, sizeof *asked);
    const llm_problem *p = &asked->problem;
    const label size = p->task == LLM_GEMM ? label_of("%zux%zux%zu", p->m, p->n, p->k)
                                           : label_of("%zu", p->tokens);
    return label_of("%s-%s-%s-%s-%s-%dof%d-%016" PRIx64, asked->provider, llm_task_name(p->task),
                    asked->format, size.text, llm_layer_name(asked->layer), asked->thread,
                    asked->threads, key);
}

static text unfinished_path(const recorder *r) {
    text path = {0};
    text_add(&path, "%s/unfinished-%d", r->folder, (int)getpid());
    return path;
}

void recorder_close(recorder *r) {
    if (r->guest) {
        close(r->channel);
        kill(r->guest, SIGTERM);
        waitpid(r->guest, NULL, 0);
        text path = unfinished_path(r);
        unlink(text_of(&path));
        text_free(&path);
    }
    r->guest = 0;
}

static bool boot(recorder *r, label machine, fault *why) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return refuse(why, "cannot start the emulator: %s", strerror(errno));
    }
    text path = unfinished_path(r), line = {0};
    text_add(&line, "set -- \"$1\" %s; %s", machine.text, r->command);
    char *const words[] = {"sh", "-c", line.data, "sh", path.data, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error = posix_spawn(&r->guest, "/bin/sh", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    text_free(&line);
    text_free(&path);
    close(ends[1]);
    r->channel = ends[0];
    r->machine = machine;
    if (error) {
        close(ends[0]);
        r->guest = 0;
    }
    return !error || refuse(why, "cannot start the emulator: %s", strerror(error));
}

static bool ask(recorder *r, const trace_request *asked, fault *why) {
    struct pollfd answer = {r->channel, POLLIN, 0};
    char done = 0;
    if (send(r->channel, asked, sizeof *asked, MSG_NOSIGNAL) == sizeof *asked &&
        poll(&answer, 1, (int)fmin(ceil(r->timeout * 1000), INT32_MAX)) == 0) {
        return refuse(why, "tracing took more than %g s; see --timeout", r->timeout);
    }
    return (read(r->channel, &done, 1) == 1 && done == TRACE_DONE) ||
           refuse(why, "the emulated program stopped");
}

static bool record_anew(recorder *r, label machine, const trace_request *asked, const char *path,
                        fault *why) {
    if (strcmp(r->machine.text, machine.text) != 0) {
        recorder_close(r);
    }
    text unfinished = unfinished_path(r);
    const bool ok = (r->guest || boot(r, machine, why)) && ask(r, asked, why) &&
                    (rename(text_of(&unfinished), path) == 0 ||
                     refuse(why, "cannot write %s: %s", path, strerror(errno)));
    text_free(&unfinished);
    if (!ok) {
        recorder_close(r);
    }
    return ok;
}

bool recorder_get(recorder *r, const timing_machine *machine, const trace_request *asked,
                  trace *out, fault *why) {
    text path = {0};
    text_add(&path, "%s/%s", r->folder, recorder_file_name(machine, asked).text);
    const bool ok = trace_load(text_of(&path), out, why) ||
                    (record_anew(r, machine_words(machine), asked, text_of(&path), why) &&
                     trace_load(text_of(&path), out, why));
    text_free(&path);
    return ok;
}
