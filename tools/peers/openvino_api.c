#include "tools/peers/openvino_api.h"

#include "tools/peers/library.h"

#include <stdlib.h>

ov_runtime ov;

static uint32_t features;

/* The one thing that the C API lacks. It is a public C++ class, whose constructor takes more
 * options with each release; all are off here. */
enum { MOST_OPTIONS = 12 };
static void (*construct_pass)(void *self, long, long, long, long, long, long, long, long, long,
                              long, long, long);
static bool (*run_pass)(void *self, const void *model);

static bool find_pass(void *library) {
    bool found = false;
    for (int options = 1; !found && options <= MOST_OPTIONS; options++) {
        const label name =
            label_of("_ZN2ov4pass20SDPAToPagedAttentionC1E%.*s", options, "bbbbbbbbbbbb");
        found = peer_library_bind(library, (peer_symbol){name.text, &construct_pass});
    }
    return found &&
           peer_library_bind(
               library,
               (peer_symbol){
                   "_ZN2ov4pass20SDPAToPagedAttention12run_on_modelERKSt10shared_ptrINS_5ModelEE",
                   &run_pass});
}

void openvino_page_attention(ov_model *model) {
    /* Several times the object's size. Its first virtual function is its destructor. */
    union {
        void (**virtuals)(void *self);
        _Alignas(64) char room[4096];
    } pass = {0};
    construct_pass(&pass, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    run_pass(&pass, model); /* which holds just a shared pointer */
    pass.virtuals[0](&pass);
}

bool openvino_open(fault *why) {
    static const peer_library library = {"openvino", "AMX_MFU_OPENVINO",
                                         "openvino/openvino/libs/libopenvino_c.so*",
                                         "libopenvino_c.so"};
#define OV_SYMBOL(name, ...) {"ov_" #name, &ov.name},
    static const peer_symbol symbols[] = {OV_FUNCTIONS(OV_SYMBOL)};
    ov_version version;
    void *handle = peer_library_open(&library, symbols, COUNT_OF(symbols), why);
    if (!handle ||
        !openvino_succeeded(ov.get_openvino_version(&version), "give its version", why)) {
        return false;
    }
    ov.version = label_of("%.*s", (int)strcspn(version.build, "-"), version.build);
    ov.version_free(&version);
    /* Before this one, the element types had other numbers. */
    return (strverscmp(ov.version.text, "2025.4") >= 0 && find_pass(handle)) ||
           refuse(why, "--provider: OpenVINO %s is not supported; use 2025.4 to 2026.4",
                  ov.version.text);
}

bool openvino_start(amx_isa cap, fault *why) {
    if (ov.core) {
        return true;
    }
    features = amx_cpu_detect()->features;
    if (cap == AMX_ISA_AVX2 || cap == AMX_ISA_AVX512) {
        /* One binds the runtime's own kernels, and the other its copy of oneDNN. */
        const char *name = cap == AMX_ISA_AVX2 ? "AVX2" : "AVX512_CORE_FP16";
        setenv("OV_CPU_MAX_ISA", name, 1);
        setenv("ONEDNN_MAX_CPU_ISA", name, 1);
        features &= cap == AMX_ISA_AVX2 ? AMX_FEATURE_AVX2 : ~(uint32_t)AMX_FEATURE_AMX;
    }
    char *abilities = NULL;
    if (!openvino_succeeded(ov.core_create(&ov.core), "start", why) ||
        !openvino_succeeded(
            ov.core_get_property(ov.core, "CPU", "OPTIMIZATION_CAPABILITIES", &abilities),
            "open the CPU", why)) {
        return false;
    }
    if (!strstr(abilities, "BF16")) {
        features &= ~(uint32_t)(AMX_FEATURE_AVX512_BF16 | AMX_FEATURE_AMX);
    }
    ov.free(abilities);
    return true;
}

bool openvino_has_bf16(void) { return features & AMX_FEATURE_AVX512_BF16; }
bool openvino_has_amx(void) { return features & AMX_FEATURE_AMX; }

bool openvino_succeeded(int status, const char *doing, fault *why) {
    if (status == 0) {
        return true;
    }
    char *message = ov.get_last_err_msg();
    text cause = {0};
    /* Each layer that the error has passed through puts its source line first. */
    for (const char *line = message ? message : ""; *line; line += strspn(line, "\n")) {
        const int length = (int)strcspn(line, "\n");
        if (line[length - 1] != ':' || !memmem(line, (size_t)length, "pp:", 3)) {
            text_item(&cause, " ", "%.*s", length, line);
        }
        line += length;
    }
    fault_set(why, "OpenVINO could not %s (%d): %s", doing, status, text_of(&cause));
    text_free(&cause);
    ov.free(message);
    return false;
}
