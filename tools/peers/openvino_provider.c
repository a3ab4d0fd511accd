/* The provider interface over an OpenVINO session. */
#include "llm_tasks/afresh.h"
#include "tools/machine/stopwatch.h"
#include "tools/measure/flush.h"
#include "tools/peers/openvino_memory.h"
#include "tools/peers/openvino_tasks.h"
#include "tools/peers/openvino_threads.h"
#include "tools/peers/peers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    openvino_session session;
    openvino_session waker; /* a small graph that has the workers spinning, as in a model */
    openvino_build build;
    openvino_team team;
    bool waits; /* for OpenMP's threads to sleep */
} prepared_case;

static const char *version(void) { return ov.version.text; }

static uint64_t bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    enum { RUNTIME_BYTES = 128 << 20, COPIES = 4, THREAD_BYTES = 4 << 20 };
    if (layer == LLM_KERNEL) {
        return 0;
    }
    /* The constants, their packed form and FP32 activations, for two ways at once. */
    return RUNTIME_BYTES + (uint64_t)setup->threads * THREAD_BYTES +
           COPIES * llm_data_bytes(problem);
}

static void destroy(void *prepared) {
    prepared_case *c = prepared;
    if (c) {
        openvino_close(&c->session);
        openvino_close(&c->waker);
        openvino_team_free(&c->team);
        free(c);
    }
}

static void refresh(void *prepared) {
    prepared_case *c = prepared;
    const ir_graph *g = &c->session.graph;
    for (const ir_port *port = g->ports; port < g->ports + g->port_count; port++) {
        if (port->source) {
            llm_write_afresh(port->data, port->source, port->bytes);
        }
    }
    c->waits = openvino_team_hand_over(&c->team, c->waits) && c->waits;
    if (c->waker.request) {
        fault ignored;
        openvino_infer(&c->waker, &ignored);
    }
}

static llm_status run(void *prepared, llm_case_info *info) {
    fault why;
    return openvino_infer(&((prepared_case *)prepared)->session, &why)
               ? LLM_OK
               : peer_decline(info, LLM_FAILED, "%s", why.message);
}

static void read_output(void *prepared, size_t index, const llm_output *output) {
    const ir_port *result = ((prepared_case *)prepared)->build.results[index];
    const size_t count = output->rows * output->columns;
    if (result->type == OV_F32) {
        memcpy(output->data, result->data, count * sizeof(float));
    } else {
        openvino_store(OV_F32, output->data, 0, result->data, count);
    }
}

static bool compile_waker(prepared_case *c, fault *why) {
    enum { VALUES_EACH = 4096 };
    ir_graph *g = &c->waker.graph;
    const int64_t threads = c->build.settings.threads;
    g->fixed_shapes = true;
    ir_port *port;
    const ir_value x = ir_input(g, OV_F32, OV_SHAPE(threads, VALUES_EACH), &port);
    ir_result(g, IR(g, "Softmax", NULL, "axis='1'", x), OV_F32, OV_SHAPE(threads, VALUES_EACH));
    ir_float(g, 0); /* the reader wants some constants */
    return openvino_compile(&c->waker, &(openvino_settings){OV_F32, 0, (int)threads, false}, why);
}

/* The first run packs weights and makes primitives. Its inputs are zeros, so that a second run
 * shows which buffers hold activations. */
static bool warm_up(prepared_case *c, fault *why) {
    const bool ran = openvino_infer(&c->session, why);
    openvino_team_narrow(&c->team);
    if (!ran) {
        return false;
    }
    openvino_memory_remember();
    refresh(c);
    return openvino_infer(&c->session, why);
}

static label quantization_of(const openvino_session *session) {
    const label group = openvino_property(session, "DYNAMIC_QUANTIZATION_GROUP_SIZE");
    if (strcmp(group.text, "0") == 0) {
        return label_of("off");
    }
    return label_of("per %s", strtoull(group.text, NULL, 10) == UINT64_MAX ? "token" : group.text);
}

static void describe(const prepared_case *c, llm_layer layer, llm_case_info *info) {
    const llm_problem *problem = &c->build.data->problem;
    text impl = {0}, fusions = {0}, note = {0};
    openvino_describe(&c->session, &impl, &fusions);
    text_add(&note, "precision %s, dynamic quantisation %s",
             openvino_property(&c->session, "INFERENCE_PRECISION_HINT").text,
             quantization_of(&c->session).text);
    if (c->build.settings.paged) {
        text_add(&note, "; KV cache %s", openvino_property(&c->session, "KV_CACHE_PRECISION").text);
        info->mask_block = OPENVINO_PAGE_TOKENS;
    }
    if (layer == LLM_TASK && (problem->task == LLM_PROJ_K || problem->task == LLM_PROJ_V)) {
        text_add(&note, "; the cache is written in sdpa");
    }
    if (layer == LLM_TASK && openvino_mlp_would_crash(&c->build)) {
        text_add(&note, "; its MLP fusion crashes on one thread, and is avoided");
    }
    if (problem->format->weights == AMX_FORMAT_FP8 && strstr(text_of(&impl), "FullyConnected:")) {
        text_add(&note, "; it expands the weights ahead of time");
    }
    if (fusions.length) {
        text_add(&note, "; fused: %s", text_of(&fusions));
    }
    snprintf(info->impl, sizeof info->impl, "%s", text_of(&impl));
    snprintf(info->note, sizeof info->note, "%s", text_of(&note));
    text_free(&impl);
    text_free(&fusions);
    text_free(&note);
}

static llm_status open_case(prepared_case *c, llm_layer layer, const llm_setup *setup,
                            llm_case_info *info) {
    ir_graph *g = c->build.g = &c->session.graph;
    g->memory.allocator = setup->allocator;
    c->team = openvino_team_find();
    c->waits = !setup->quick;
    openvino_build_case(&c->build, layer);
    info->cold_count = 0;
    for (const ir_port *port = g->ports; port < g->ports + g->port_count; port++) {
        if (port->cold) {
            info->cold[info->cold_count++] = (amx_region){port->data, port->bytes};
        }
    }

    fault why;
    openvino_team_widen();
    bool ready = setup->threads == 1 || compile_waker(c, &why);
    if (ready && setup->threads > 1) {
        const label threads = openvino_property(&c->waker, "INFERENCE_NUM_THREADS");
        if (strtol(threads.text, NULL, 10) != setup->threads) {
            openvino_team_narrow(&c->team);
            return peer_decline(info, LLM_UNSUPPORTED,
                                "OpenVINO takes only %s of the %d threads here", threads.text,
                                setup->threads);
        }
    }
    const bool watched = openvino_memory_begin(setup->allocator);
    ready = ready && openvino_compile(&c->session, &c->build.settings, &why) && warm_up(c, &why);
    openvino_team_narrow(&c->team);
    info->cold[info->cold_count++] = c->session.constants;
    openvino_memory_end(ready ? info : NULL);
    if (!ready) {
        return peer_decline(info, LLM_FAILED, "%s", why.message);
    }
    if (!setup->quick && !watched) {
        return peer_decline(info, LLM_FAILED, "this OpenVINO's packed weights cannot be found");
    }
    if (!setup->quick && !c->waits) {
        return peer_decline(info, LLM_UNSUPPORTED,
                            "OpenMP's threads never leave the cores to OpenVINO's; unset "
                            "OMP_WAIT_POLICY, GOMP_SPINCOUNT and KMP_BLOCKTIME");
    }
    describe(c, layer, info);
    return LLM_OK;
}

enum { MOST_WAYS = 2 };

/* The ways to run the case that keep its format's precision, the likeliest first. For 8-bit
 * activations, either the graph quantises them or the runtime does. */
static size_t list_ways(const llm_data *data, llm_layer layer, int threads,
                        openvino_build ways[MOST_WAYS]) {
    const llm_problem *problem = &data->problem;
    const bool bytes = problem->format->compute == AMX_U8 && problem->task != LLM_SDPA;
    ways[0] = ways[1] = (openvino_build){
        .data = data,
        .settings = {.precision = openvino_has_bf16() ? OV_BF16 : OV_F32, .threads = threads}};
    if (bytes && problem->format->group) {
        ways[0].settings.quantization_group = problem->format->group;
        return 1;
    }
    if (!bytes || layer != LLM_TASK) {
        ways[0].quantizes = bytes;
        return 1;
    }
    /* Its AMX fusions quantise only whole tokens, and its vector kernels only groups. */
    const bool fuses = openvino_has_amx() && threads > 1 && llm_includes(problem, LLM_MLP);
    const size_t dynamic = fuses ? 0 : 1;
    ways[dynamic].settings.quantization_group = fuses ? UINT64_MAX : 128;
    ways[1 - dynamic].quantizes = true;
    return 2;
}

/* The best of a few cold runs. */
static double trial_seconds(prepared_case *c, llm_case_info *info) {
    enum { MOST_RUNS = 5 };
    double best = INFINITY, spent = 0;
    for (int i = 0; i < MOST_RUNS && (i < 2 || spent < 0.2); i++) {
        flush_regions(info->cold, info->cold_count);
        refresh(c);
        const double start = stopwatch_now();
        if (run(c, info) != LLM_OK) {
            return INFINITY;
        }
        const double seconds = stopwatch_now() - start;
        best = fmin(best, seconds);
        spent += seconds;
    }
    return best;
}

static llm_status start(const llm_problem *problem, llm_layer layer, const llm_setup *setup,
                        llm_case_info *info) {
    const char *lack = layer == LLM_KERNEL           ? "OpenVINO has no kernel layer"
                       : setup->isa == AMX_ISA_MODEL ? "OpenVINO cannot run on the tile model"
                       : setup->isa == AMX_ISA_GENERIC || amx_isa_missing(AMX_ISA_AVX2)
                           ? "OpenVINO's language-model operations need AVX2"
                           : openvino_lacks(problem, layer);
    if (lack) {
        return peer_decline(info, LLM_UNSUPPORTED, "%s", lack);
    }
    fault why;
    openvino_team team = openvino_team_find();
    openvino_team_widen();
    const bool started = openvino_start(setup->isa, &why);
    openvino_team_narrow(&team);
    openvino_team_free(&team);
    return started ? LLM_OK : peer_decline(info, LLM_FAILED, "%s", why.message);
}

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared) {
    *prepared = NULL;
    llm_status status = start(&data->problem, layer, setup, info);
    if (status != LLM_OK) {
        return status;
    }
    openvino_build ways[MOST_WAYS];
    size_t count = list_ways(data, layer, setup->threads, ways);
    count = setup->quick ? 1 : count;
    double best = INFINITY;
    for (size_t i = 0; i < count; i++) {
        prepared_case *c = must_allocate(1, sizeof *c);
        llm_case_info found = {0};
        c->build = ways[i];
        const llm_status opened = open_case(c, layer, setup, &found);
        const double seconds = opened != LLM_OK ? INFINITY
                               : count > 1      ? trial_seconds(c, &found)
                                                : 0;
        if (i == 0 || seconds < best) {
            destroy(*prepared);
            *prepared = c;
            *info = found;
            status = opened;
            best = seconds;
        } else {
            destroy(c);
        }
    }
    if (status != LLM_OK) {
        destroy(*prepared);
        *prepared = NULL;
        info->cold_count = 0;
    }
    return status;
}

const llm_provider *openvino_load(fault *why) {
    static const llm_provider provider = {
        .name = "openvino",
        .summary = "the OpenVINO runtime, with the fusions that it chooses",
        .version = version,
        .bytes = bytes,
        .prepare = prepare,
        .refresh = refresh,
        .run = run,
        .read = read_output,
        .destroy = destroy,
    };
    openvino_threads_note_allowed();
    return openvino_open(why) ? &provider : NULL;
}
