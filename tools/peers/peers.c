#include "tools/peers/peers.h"

#include "tools/cli/providers.h"

#include <stdarg.h>
#include <stdio.h>

/* A build that has this provider knows its name already. */
static const llm_provider *ukernel_lacking(fault *why) {
    fault_set(why, "--provider: this build's oneDNN has no ukernel API; name onednn-ukernel to "
                   "tools/run with ONEDNN_ROOT unset, or see docs/peers.md");
    return NULL;
}

static const struct {
    const char *name;
    const llm_provider *(*load)(fault *why);
} peers[] = {
    {"openvino", openvino_load},
    {"libxsmm", libxsmm_load},
    {"onednn-ukernel", ukernel_lacking},
};

learning peer_learn(const char *word, size_t *index, fault *why) {
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        if (strcmp(word, peers[i].name) == 0) {
            const llm_provider *provider = peers[i].load(why);
            if (!provider) {
                return REFUSED;
            }
            *index = provider_add(provider, NULL);
            return LEARNED;
        }
    }
    return NOT_A_CHOICE;
}

llm_status peer_decline(llm_case_info *info, llm_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(info->note, sizeof info->note, format, arguments);
    va_end(arguments);
    return status;
}
