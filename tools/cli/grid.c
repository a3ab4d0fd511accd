#include "tools/cli/grid.h"

#include "tools/cli/providers.h"
#include "tools/shapes/shapes.h"

#include <stdlib.h>

const phase_sizes usual_sizes[2] = {[LLM_PREFILL] = {512, 0, 1}, [LLM_DECODE] = {1, 512, 1}};

static void *allocate_in(grid *all, size_t count, size_t size) {
    all->owned = must_grow(all->owned, all->owned_count, sizeof(void *));
    return all->owned[all->owned_count++] = must_allocate(count, size);
}

void grid_free(grid *all) {
    for (size_t i = 0; i < all->owned_count; i++) {
        free(all->owned[i]);
    }
    free(all->owned);
    free(all->jobs);
    *all = (grid){0};
}

int grid_most_threads(const grid *all) {
    int most = 1;
    for (size_t i = 0; i < all->count; i++) {
        most = all->jobs[i].threads > most ? all->jobs[i].threads : most;
    }
    return most;
}

static bool refuse_size(fault *why) {
    return refuse(why, "the lists multiply into more than %d cases; shorten them", MOST_CASES);
}

/* Steps through the combinations of some lists, the last one fastest. False after the last. */
static bool advance(const numbers *const *lists, size_t *at, size_t count) {
    while (count-- > 0) {
        if (++at[count] < lists[count]->count) {
            return true;
        }
        at[count] = 0;
    }
    return false;
}

bool grid_stages(grid *all, const request *asked, bool with_task_layer, job *pattern, fault *why) {
    const numbers *caches = &asked->list[FLAG_CACHE];
    const size_t passes = caches->count ? caches->count : 1;
    stage *stages = allocate_in(all, passes * (LLM_TASK + 1), sizeof *stages);
    pattern->stages = stages;
    pattern->stage_count = 0;
    for (size_t pass = 0; pass < passes; pass++) {
        for (llm_layer layer = LLM_KERNEL; layer <= (with_task_layer ? LLM_TASK : LLM_OP);
             layer++) {
            if (numbers_has(&asked->list[FLAG_LAYER], layer)) {
                stages[pattern->stage_count++] =
                    (stage){layer, caches->count ? caches->values[pass] == CACHE_COLD
                                                 : layer != LLM_KERNEL};
            }
        }
    }
    return pattern->stage_count ||
           refuse(why, "--layer: a plain shape has no task layer; choose from kernel, op");
}

static bool takes_param(const llm_provider *provider, const char *name) {
    amx_param_info param;
    bool found = false;
    for (size_t i = 0; !found && provider_param_at(provider, i, &param); i++) {
        found = strcmp(param.name, name) == 0;
    }
    return found;
}

/* Adds the provider once for each of its variants and each combination of its settings, and counts
 * them. With no `rivals` it only counts. */
static double add_variants(const request *asked, rival base, rival *rivals) {
    static long long usual = KERNEL_DEFAULT;
    static const numbers only_usual = {&usual, 1};
    const numbers *lists[1 + MOST_PARAMS] = {base.provider->has_variants ? &asked->list[FLAG_KERNEL]
                                                                         : &only_usual};
    double count = (double)lists[0]->count;
    for (const setting *given = asked->settings; given < asked->settings + asked->setting_count;
         given++) {
        if (takes_param(base.provider, given->name)) {
            base.params[base.param_count++].name = given->name;
            lists[base.param_count] = &given->values;
            count *= (double)given->values.count;
        }
    }
    size_t at[1 + MOST_PARAMS] = {0};
    for (bool more = rivals != NULL; more; more = advance(lists, at, 1 + base.param_count)) {
        const size_t kernel = (size_t)lists[0]->values[at[0]];
        base.kernel = kernel == KERNEL_DEFAULT ? NULL : flag_info_of(FLAG_KERNEL)->name_at(kernel);
        for (size_t i = 0; i < base.param_count; i++) {
            base.params[i].value = (long)lists[1 + i]->values[at[1 + i]];
        }
        *rivals++ = base;
    }
    return count;
}

bool grid_rivals(grid *all, const request *asked, job *pattern, fault *why) {
    const numbers *providers = &asked->list[FLAG_PROVIDER];
    double total = 0;
    bool any_variants = false, any_params = false;
    for (size_t i = 0; i < providers->count; i++) {
        const llm_provider *provider = provider_at((size_t)providers->values[i]);
        total += add_variants(asked, (rival){.provider = provider}, NULL);
        any_variants |= provider->has_variants;
        any_params |= provider_param_at(provider, 0, &(amx_param_info){0});
    }
    if (total > MOST_CASES) {
        return refuse_size(why);
    }
    if ((!any_variants && asked->word[FLAG_KERNEL]) || (!any_params && asked->word[FLAG_SET])) {
        return refuse(why, "--kernel and --set need a provider with variants, such as %s",
                      provider_at(0)->name);
    }
    rival *rivals = allocate_in(all, (size_t)total, sizeof *rivals);
    pattern->rivals = rivals;
    pattern->rival_count = (size_t)total;
    for (size_t i = 0; i < providers->count; i++) {
        rival base = {.provider = provider_at((size_t)providers->values[i])};
        for (size_t earlier = 0; earlier <= i; earlier++) {
            base.copy += providers->values[earlier] == providers->values[i];
        }
        rivals += (size_t)add_variants(asked, base, rivals);
    }
    return true;
}

static void add_param(rival *who, llm_param param) {
    for (size_t i = 0; i < who->param_count; i++) {
        if (strcmp(who->params[i].name, param.name) == 0) {
            return;
        }
    }
    if (who->provider->has_variants && who->param_count < MOST_PARAMS) {
        who->params[who->param_count++] = param;
    }
}

void grid_with_params(grid *all, const llm_param *params, size_t count, job *pattern) {
    rival *rivals = allocate_in(all, pattern->rival_count, sizeof *rivals);
    for (size_t i = 0; i < pattern->rival_count; i++) {
        rivals[i] = pattern->rivals[i];
        for (size_t param = 0; param < count; param++) {
            add_param(&rivals[i], params[param]);
        }
    }
    pattern->rivals = rivals;
}

bool grid_add(grid *all, const job *work, fault *why) {
    const char *unsound = llm_problem_fault(&work->problem);
    if (unsound) {
        return refuse(why, "%s: %s; use smaller sizes", job_label(work).text, unsound);
    }
    all->cases += work->stage_count * work->rival_count;
    if (all->cases > MOST_CASES) {
        return refuse_size(why);
    }
    all->jobs = must_grow(all->jobs, all->count, sizeof *work);
    all->jobs[all->count++] = *work;
    return true;
}

const llm_format **grid_formats(grid *all, const request *asked, size_t *count, fault *why) {
    const numbers *names = &asked->list[FLAG_FORMAT], *sparsities = &asked->list[FLAG_SPARSITY];
    const size_t forms = sparsities->count ? sparsities->count : 1;
    const bool by_name = asked->word[FLAG_FORMAT] && strcmp(asked->word[FLAG_FORMAT], "all") != 0;
    const llm_format **formats = allocate_in(all, names->count * forms, sizeof(llm_format *));
    *count = 0;
    for (size_t i = 0; i < names->count; i++) {
        const llm_format *dense = llm_format_at((size_t)names->values[i]);
        const size_t before = *count;
        for (size_t form = 0; form < forms; form++) {
            const size_t sparsity = sparsities->count ? (size_t)sparsities->values[form] : 0;
            formats[*count] = llm_format_with_sparsity(dense, llm_sparsity_at(sparsity));
            *count += formats[*count] != NULL;
        }
        if (*count == before && (by_name || (*count == 0 && i + 1 == names->count))) {
            fault_set(why, "--sparsity: %s has no sparse form; choose --format bf16 or a8w8",
                      dense->name);
            return NULL;
        }
    }
    return formats;
}

static bool add_phase(grid *all, const request *asked, phase_sizes sizes, job work, fault *why) {
    enum { FORMAT, THREADS, BATCH, CONTEXT, TOKENS, LISTS };
    const size_t own_tokens = work.problem.model->usual_tokens;
    if (own_tokens && sizes.tokens == usual_sizes[LLM_PREFILL].tokens) {
        sizes.tokens = own_tokens;
    }
    long long usual[] = {(long long)sizes.batch, (long long)sizes.context, (long long)sizes.tokens};
    const numbers fallback[] = {{&usual[0], 1}, {&usual[1], 1}, {&usual[2], 1}};
    numbers forms = {0};
    const llm_format **formats = grid_formats(all, asked, &forms.count, why);
    if (!formats) {
        return false;
    }
    const numbers *lists[LISTS] = {&forms, &asked->list[FLAG_THREADS], &asked->list[FLAG_BATCH],
                                   &asked->list[FLAG_CONTEXT], &asked->list[FLAG_TOKENS]};
    for (size_t i = BATCH; i < LISTS; i++) {
        if (!lists[i]->count || (i == TOKENS && work.problem.phase == LLM_DECODE)) {
            lists[i] = &fallback[i - BATCH];
        }
    }
    size_t at[LISTS] = {0};
    do {
        work.problem.format = formats[at[FORMAT]];
        work.threads = (int)lists[THREADS]->values[at[THREADS]];
        work.problem.batch = (size_t)lists[BATCH]->values[at[BATCH]];
        work.problem.context = (size_t)lists[CONTEXT]->values[at[CONTEXT]];
        work.problem.tokens = (size_t)lists[TOKENS]->values[at[TOKENS]];
        for (llm_task task = 0; task < LLM_GEMM; task++) {
            work.problem.task = task;
            if (numbers_has(&asked->list[FLAG_TASK], task) &&
                llm_task_layers(work.problem.model, task) && !grid_add(all, &work, why)) {
                return false;
            }
        }
    } while (advance(lists, at, LISTS));
    return true;
}

static bool refuse_tasks(const llm_model *model, fault *why) {
    text choices = {0};
    for (llm_task task = 0; task < LLM_GEMM; task++) {
        if (llm_task_layers(model, task)) {
            text_item(&choices, ", ", "%s", llm_task_name(task));
        }
    }
    fault_set(why, "--task: %s has no such task; choose from %s", model->name, text_of(&choices));
    text_free(&choices);
    return false;
}

bool grid_add_tasks(grid *all, const request *asked, const phase_sizes sizes[2], job pattern,
                    fault *why) {
    const numbers *lists[] = {&asked->list[FLAG_MODEL], &asked->list[FLAG_PHASE]};
    size_t at[COUNT_OF(lists)] = {0};
    const size_t before = all->count;
    do {
        pattern.problem = (llm_problem){.model = llm_model_at((size_t)lists[0]->values[at[0]]),
                                        .phase = (llm_phase)lists[1]->values[at[1]]};
        if (!add_phase(all, asked, sizes[pattern.problem.phase], pattern, why)) {
            return false;
        }
    } while (advance(lists, at, COUNT_OF(lists)));
    return all->count > before || refuse_tasks(pattern.problem.model, why);
}

static bool add_listed_shapes(grid *all, const request *asked, job pattern, fault *why) {
    shape_list list = {0};
    bool ok = request_excludes(asked, FLAG_SHAPES, FLAGS_OF_SHAPES, why) &&
              shapes_read(asked->word[FLAG_SHAPES], &list, why);
    if (ok && list.has_options) {
        say("%s: benchdnn's options are not applied; --format chooses the types",
            asked->word[FLAG_SHAPES]);
    }
    label *notes = ok ? allocate_in(all, list.count, sizeof *notes) : NULL;
    const numbers *teams = &asked->list[FLAG_THREADS];
    size_t format_count = 0;
    const llm_format **formats = ok ? grid_formats(all, asked, &format_count, why) : NULL;
    ok = formats != NULL;
    for (size_t i = 0; ok && i < format_count * teams->count * list.count; i++) {
        const size_t at = i % list.count, table = i / list.count;
        const listed_shape *shape = &list.shapes[at];
        notes[at] = shape->note;
        pattern.listed_as = notes[at].text;
        pattern.threads = (int)teams->values[table % teams->count];
        pattern.problem = job_shape(formats[table / teams->count], shape->m, shape->n, shape->k);
        ok = grid_add(all, &pattern, why);
    }
    shapes_free(&list);
    return ok;
}

bool grid_add_shapes(grid *all, const request *asked, job pattern, fault *why) {
    if (asked->word[FLAG_SHAPES]) {
        return add_listed_shapes(all, asked, pattern, why);
    }
    numbers forms = {0};
    const llm_format **formats = grid_formats(all, asked, &forms.count, why);
    if (!formats) {
        return false;
    }
    const numbers *lists[] = {&forms, &asked->list[FLAG_THREADS], &asked->list[FLAG_M],
                              &asked->list[FLAG_N], &asked->list[FLAG_K]};
    size_t at[COUNT_OF(lists)] = {0};
    do {
        pattern.threads = (int)lists[1]->values[at[1]];
        pattern.problem =
            job_shape(formats[at[0]], (size_t)lists[2]->values[at[2]],
                      (size_t)lists[3]->values[at[3]], (size_t)lists[4]->values[at[4]]);
        if (!grid_add(all, &pattern, why)) {
            return false;
        }
    } while (advance(lists, at, COUNT_OF(lists)));
    return true;
}

void grid_default_formats(request *asked) {
    const bool open = asked->list[FLAG_FORMAT].count == 0;
    for (size_t i = 0; open && llm_format_at(i); i++) {
        if (llm_format_at(i)->by_default) {
            numbers_add(&asked->list[FLAG_FORMAT], (long long)i);
        }
    }
}

const char *grid_kernel_fault(amx_isa cap, const char *kernel) {
    amx_engine *engine;
    const amx_engine_options options = {.isa = cap, .kernel = kernel, .threads = 1};
    if (amx_engine_create(&options, &engine) != AMX_OK) {
        return amx_last_error();
    }
    amx_engine_destroy(engine);
    return NULL;
}

static bool refuse_kernel(amx_isa cap, const char *kernel, fault *why) {
    text choices = {0};
    for (size_t i = 0; amx_kernel_at(i); i++) {
        if (!grid_kernel_fault(cap, amx_kernel_at(i)->name)) {
            text_item(&choices, ", ", "%s", amx_kernel_at(i)->name);
        }
    }
    fault_set(why, "--kernel: %s; choose from %s", grid_kernel_fault(cap, kernel),
              text_of(&choices));
    text_free(&choices);
    return false;
}

static bool asks_for_scans(const request *asked) {
    const numbers *models = &asked->list[FLAG_MODEL];
    bool all = models->count > 0;
    for (size_t i = 0; i < models->count; i++) {
        all &= !llm_model_at((size_t)models->values[i])->heads &&
               llm_task_layers(llm_model_at((size_t)models->values[i]), LLM_SSM_SCAN);
    }
    return all;
}

bool grid_resolve_kernels(request *asked, amx_isa cap, amx_isa unit, fault *why) {
    numbers *named = &asked->list[FLAG_KERNEL], chosen = {0};
    const bool all = numbers_has(named, KERNEL_ALL);
    unit = unit == AMX_ISA_MODEL ? AMX_ISA_AMX : unit;
    if (numbers_has(named, KERNEL_DEFAULT)) {
        numbers_add(&chosen, KERNEL_DEFAULT);
    }
    for (long long scan = KERNEL_FIRST_VARIANT; scan-- > KERNEL_FIRST_SCAN;) {
        if (numbers_has(named, scan) || (all && asks_for_scans(asked))) {
            numbers_add(&chosen, scan);
        }
    }
    const amx_kernel_info *variant;
    for (size_t i = 0; (variant = amx_kernel_at(i)); i++) {
        const long long choice = KERNEL_FIRST_VARIANT + (long long)i;
        const bool runs = !grid_kernel_fault(cap, variant->name);
        if (numbers_has(named, choice) && !runs) {
            numbers_free(&chosen);
            return refuse_kernel(cap, variant->name, why);
        }
        if (numbers_has(named, choice) ||
            (all && runs && (unit == AMX_ISA_AUTO || variant->isa == unit))) {
            numbers_add(&chosen, choice);
        }
    }
    numbers_free(named);
    *named = chosen;
    return true;
}
