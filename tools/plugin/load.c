/* Loading a plug-in's library, and checking what it declares. */
#include "tools/plugin/apart.h"
#include "tools/plugin/digest.h"
#include "tools/plugin/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xmmintrin.h>

enum { SECONDS_TO_LOAD = 20, MOST_BLOCK_ROWS = 32, MOST_MULTIPLE = 4096 };
enum { ALL_TYPES = 2 * AMX_MFU_MXFP4 - 1, ALL_TASKS = 2 * AMX_MFU_LM_HEAD - 1 };

static bool check_params(const amx_mfu_param *params, fault *why) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    for (size_t i = 0; i < AMX_MFU_MOST_PARAMS && params[i].name; i++) {
        const amx_mfu_param *param = &params[i];
        const size_t length = strlen(param->name);
        if (!length || length >= PLUGIN_PARAM_NAME || strspn(param->name, letters) != length) {
            return refuse(why, "parameter %zu needs a name of 1 to %d letters, digits and _", i,
                          PLUGIN_PARAM_NAME - 1);
        }
        if (param->usual < param->lowest || param->usual > param->highest) {
            return refuse(why, "the usual value of %s, %ld, is not from %ld to %ld", param->name,
                          param->usual, param->lowest, param->highest);
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(params[earlier].name, param->name) == 0) {
                return refuse(why, "it declares the parameter %s twice", param->name);
            }
        }
    }
    return true;
}

static const char *flaw_in(const amx_mfu_plugin *d) {
    const struct {
        bool found;
        const char *words;
    } flaws[] = {
        {!d->gemm && !d->microkernel && !d->task, "it sets none of gemm, microkernel and task"},
        {d->gemm && d->microkernel, "it sets both gemm and microkernel; choose one"},
        {!d->task != !d->tasks, "task and tasks go together"},
        {!d->pack_a != !d->packed_a_bytes, "pack_a and packed_a_bytes go together"},
        {!d->pack_b != !d->packed_b_bytes, "pack_b and packed_b_bytes go together"},
        {d->types > ALL_TYPES, "types has a bit that is no AMX_MFU_ type"},
        {d->tasks > ALL_TASKS, "tasks has a bit that is no AMX_MFU_ task"},
        {d->b_layout > AMX_MFU_B_VNNI, "b_layout is no AMX_MFU_B_ layout"},
        {d->m_multiple > MOST_MULTIPLE || d->n_multiple > MOST_MULTIPLE ||
             d->k_multiple > MOST_MULTIPLE,
         "a multiple is above 4096"},
        {d->block_rows > MOST_BLOCK_ROWS, "block_rows is above 32"},
    };
    for (size_t i = 0; i < COUNT_OF(flaws); i++) {
        if (flaws[i].found) {
            return flaws[i].words;
        }
    }
    return NULL;
}

static void fill_defaults(amx_mfu_plugin *d) {
    d->types = d->types ? d->types : AMX_MFU_BF16;
    d->m_multiple += !d->m_multiple;
    d->n_multiple += !d->n_multiple;
    d->k_multiple += !d->k_multiple;
    d->block_rows = d->block_rows ? d->block_rows : MOST_BLOCK_ROWS;
}

bool plugin_load(plugin *p, fault *why) {
    if (p->handle) {
        return true;
    }
    /* A library linked with -ffast-math would set flush-to-zero for its rivals too. */
    const unsigned control = _mm_getcsr();
    void *handle = dlopen(text_of(&p->library), RTLD_NOW | RTLD_LOCAL);
    _mm_setcsr(control);
    if (!handle) {
        return refuse(why, "%s", dlerror());
    }
    uint32_t (*version)(void) = (uint32_t(*)(void))dlsym(handle, "amx_mfu_plugin_version");
    void (*describe)(amx_mfu_plugin *) =
        (void (*)(amx_mfu_plugin *))dlsym(handle, "amx_mfu_plugin_describe");
    if (!version || !describe) {
        return refuse(why, "it is no plug-in: include <amx_mfu_plugin.h>, and add "
                           "AMX_MFU_PLUGIN(p) { p->gemm = ...; }");
    }
    if (version() < 1 || version() > AMX_MFU_PLUGIN_VERSION) {
        return refuse(why,
                      "it was built for version %u of the plug-in interface, and this amx-mfu has "
                      "version %d; rebuild it, or update amx-mfu",
                      version(), AMX_MFU_PLUGIN_VERSION);
    }
    p->declared = (amx_mfu_plugin){0};
    describe(&p->declared);
    const char *flaw = flaw_in(&p->declared);
    if (flaw) {
        return refuse(why, "%s", flaw);
    }
    fill_defaults(&p->declared);
    p->handle = check_params(p->declared.params, why) ? handle : NULL;
    return p->handle != NULL;
}

/* The encoding of TDPBF16PS, TDPFP16PS and the four integer products. */
static bool holds_tile_product(const unsigned char *code, size_t bytes) {
    for (size_t i = 0; i + 5 <= bytes; i++) {
        if (code[i] == 0xc4 && code[i + 1] == 0xe2 && (code[i + 2] & 0xc4) == 0x40 &&
            (code[i + 3] & 0xfd) == 0x5c && code[i + 4] >= 0xc0) {
            return true;
        }
    }
    return false;
}

static bool scan(const char *path, plugin_facts *facts, fault *why) {
    static const char tile_call[] = "amx_mfu_tile_";
    struct stat about;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &about) != 0) {
        return refuse(why, "%s", strerror(errno));
    }
    const size_t bytes = (size_t)about.st_size;
    void *code = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (code == MAP_FAILED) {
        return refuse(why, "%s", bytes ? strerror(errno) : "the file is empty");
    }
    facts->model_tiles = memmem(code, bytes, tile_call, strlen(tile_call)) != NULL;
    facts->real_tiles = holds_tile_product(code, bytes);
    facts->digest = digest_bytes(DIGEST_START, code, bytes);
    munmap(code, bytes);
    return true;
}

typedef struct {
    plugin *subject;
    plugin_facts facts;
    bool sound;
    fault why;
} examination;

static void examine(void *data) {
    examination *e = data;
    const amx_mfu_plugin *d = &e->subject->declared;
    e->sound =
        scan(text_of(&e->subject->library), &e->facts, &e->why) && plugin_load(e->subject, &e->why);
    if (!e->sound) {
        return;
    }
    memcpy(e->facts.multiples, (size_t[]){d->m_multiple, d->n_multiple, d->k_multiple},
           sizeof e->facts.multiples);
    const char *word = e->subject->provider.name, *slash = strrchr(word, '/');
    snprintf(e->facts.name, sizeof e->facts.name, "%s",
             d->name && *d->name ? d->name
             : slash             ? slash + 1
                                 : word);
    for (size_t i = 0; i < AMX_MFU_MOST_PARAMS && d->params[i].name; i++) {
        const amx_mfu_param *from = &d->params[i];
        plugin_param *to = &e->facts.params[e->facts.param_count++];
        *to = (plugin_param){"", from->lowest, from->highest, from->usual};
        snprintf(to->name, sizeof to->name, "%s", from->name);
    }
}

bool plugin_examine(plugin *p, fault *why) {
    examination e = {.subject = p};
    label how;
    amx_cpu_detect(); /* so that its constructors may use tiles */
    if (run_apart(examine, &e, sizeof e, SECONDS_TO_LOAD, &how) != APART_DONE) {
        return refuse(why, "%s: as it was loaded, it %s", p->provider.name, how.text);
    }
    p->facts = e.facts;
    return e.sound || refuse(why, "%s: %s", p->provider.name, e.why.message);
}
