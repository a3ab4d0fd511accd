/* A plug-in's microkernel as a variant of the library, so that it gets the blocking, the threads,
 * the decoders, the fused epilogues and flash attention. */
#include "kernels/guest.h"
#undef COUNT_OF /* the command has its own */
#include "tools/plugin/case.h"

#include <stdio.h>

struct plugin_guest {
    amx_guest guest;
    uint32_t float_type;
};

/* A job does not say whose it is, and one case runs at a time. */
static const plugin_case *running;

void plugin_guest_enter(const plugin_case *c) { running = c; }

bool plugin_guest_has_floats(const plugin_case *c) { return c->guest->float_type != 0; }

/* Hands out a job's prefetches, a share for each call of the microkernel. */
typedef struct {
    const amx_region *next, *end;
    amx_region left;
    size_t share;
} prefetches;

static prefetches prefetches_of(const amx_job *job, size_t calls) {
    size_t bytes = 0;
    for (size_t i = 0; i < job->prefetch_count; i++) {
        bytes += job->prefetch[i].bytes;
    }
    /* The end of each region but the last cuts one share short. */
    const size_t whole = calls >= job->prefetch_count ? calls + 1 - job->prefetch_count : 1;
    return (prefetches){job->prefetch,
                        job->prefetch + job->prefetch_count,
                        {0},
                        round_up(divide_up(bytes, whole), STEP_BYTES)};
}

static void take_share(prefetches *all, amx_mfu_block *block) {
    if (!all->left.bytes && all->next < all->end) {
        all->left = *all->next++;
    }
    block->prefetch = all->left.data;
    block->prefetch_bytes = min_size(all->share, all->left.bytes);
    if (block->prefetch_bytes) {
        all->left.data = (const char *)all->left.data + block->prefetch_bytes;
        all->left.bytes -= block->prefetch_bytes;
    }
}

static void run_job(const amx_job *job, uint32_t type) {
    const amx_mfu_plugin *declared = &running->source->declared;
    const size_t height = declared->block_rows, strips = divide_up(job->rows, height);
    prefetches ahead = prefetches_of(job, job->panels * strips * job->count);
    amx_mfu_block block = {.type = type,
                           .steps = job->steps,
                           .a_step_bytes = job->a_step,
                           .b_step_bytes = job->b->group / job->b->group_steps,
                           .params = running->params};
    for (size_t panel = 0; panel < job->panels; panel++) {
        for (size_t strip = 0; strip < strips; strip++) {
            block.rows = min_size(height, job->rows - strip * height);
            block.c = job->sums + panel * job->sums_panel + strip * height * SUM_ROW_BYTES;
            for (size_t term = 0; term < job->count; term++) {
                block.a = (const char *)job->batch[term].a + job->a_offset + strip * job->a_strip;
                block.b = (const char *)job->batch[term].b + job->b_offset + panel * job->b->panel;
                block.accumulate = job->accumulate || term > 0;
                take_share(&ahead, &block);
                declared->microkernel(&block);
            }
        }
    }
}

static void run_floats(const amx_job *job) { run_job(job, running->guest->float_type); }
static void run_bytes(const amx_job *job) { run_job(job, AMX_MFU_U8S8); }

static void fill_guest(plugin_case *c, const amx_engine *engine) {
    const plugin *p = c->source;
    const bool on_tiles = p->facts.model_tiles || p->facts.real_tiles;
    const bool tiles = on_tiles && engine->unit == AMX_ISA_AMX;
    const amx_type floats =
        amx_compute_format(engine, AMX_FORMAT_BF16) == AMX_FORMAT_F32 ? AMX_F32 : AMX_BF16;
    c->guest = must_allocate(1, sizeof *c->guest);
    c->guest->float_type = (floats == AMX_F32 ? AMX_MFU_F32 : AMX_MFU_BF16) & p->declared.types;
    amx_guest *guest = &c->guest->guest;
    guest->variant =
        (amx_variant){{.name = p->facts.name, .isa = engine->unit}, IS_GUEST | USE_BLOCKS | USE_L2};
    /* The cycles only weigh products against traffic, where threads divide the work. */
    guest->code[0] = guest->code[1] =
        (amx_microkernel){.instruction = on_tiles ? "amx" : "vector",
                          .height = p->declared.block_rows,
                          .halves = 2,
                          .step_cycles = p->declared.block_rows * (tiles ? 2 : 16),
                          .tiles = tiles};
    guest->code[0].run = run_floats;
    guest->code[0].types = c->guest->float_type ? TYPE_BIT(floats) : 0;
    guest->code[1].run = run_bytes;
    guest->code[1].types =
        p->declared.types & AMX_MFU_U8S8 ? TYPE_BIT(AMX_U8) | TYPE_BIT(AMX_U7) : 0;
}

amx_status plugin_guest_engine(void *the_case, amx_engine_options options,
                               const llm_problem *problem, amx_engine **engine) {
    plugin_case *c = the_case;
    const amx_mfu_plugin *declared = &c->source->declared;
    if ((declared->types & (AMX_MFU_BF16 | AMX_MFU_F32)) == AMX_MFU_F32) {
        options.without_features |= AMX_FEATURE_AVX512_BF16;
    }
    options.without_features |= AMX_FEATURE_AMX_FP16; /* so halves are decoded for the plug-in */
    NATIVE_TRY(amx_engine_create(&options, engine));
    fill_guest(c, *engine);
    const amx_microkernel *code = c->guest->guest.code;
    (*engine)->named = &c->guest->guest.variant;

    const bool bytes = problem->format->compute == AMX_U8;
    /* For any other format the driver would run a kernel of its own, under the plug-in's name. */
    if (bytes ? plugin_type_of(problem->format) != AMX_MFU_U8S8
              : problem->format->compute != AMX_BF16) {
        return plugin_decline(c, PLUGIN_NO_TYPE);
    }
    if (!code[bytes].types) {
        const bool lacks_unit = !bytes && (declared->types & (AMX_MFU_BF16 | AMX_MFU_F32));
        return !lacks_unit
                   ? plugin_decline(c, PLUGIN_NO_TYPE)
                   : plugin_decline(c, "on this unit the driver packs %s; try check --isa %s",
                                    declared->types & AMX_MFU_BF16 ? "FP32" : "BF16",
                                    declared->types & AMX_MFU_BF16 ? "model" : "auto");
    }
    if (code->tiles && declared->block_rows != (size_t)2 * AMX_TILE_ROWS) {
        return plugin_decline(c, "on AMX, block_rows must be %d", 2 * AMX_TILE_ROWS);
    }
    if (options.dry.on) { /* whose driver configures no tiles */
        amx_tile_config full = {.palette = 1};
        for (size_t tile = 0; tile < AMX_TILES; tile++) {
            full.rows[tile] = AMX_TILE_ROWS;
            full.row_bytes[tile] = AMX_TILE_ROW_BYTES;
        }
        amx_model_configure((amx_site){__FILE__, __LINE__}, &full);
    }
    return AMX_OK;
}
