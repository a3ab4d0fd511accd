/* Turns the tile model's vector work into events. */
#include <amx/model.h>

void amx_trace_vector(const char *file, int line, amx_vector_class kind, int count) {
    if (count > 0) {
        amx_model_report(&(amx_event){
            .kind = AMX_EVENT_VECTOR, .site = {file, line}, .vector = kind, .count = count});
    }
}

void *amx_trace_memory(const char *file, int line, amx_event_kind kind, const void *address,
                       size_t bytes) {
    amx_model_report(
        &(amx_event){.kind = kind, .site = {file, line}, .address = address, .bytes = bytes});
    return (void *)address;
}

void amx_trace_prefetch(const char *file, int line, const void *address, int level) {
    amx_model_report(&(amx_event){
        .kind = AMX_EVENT_PREFETCH, .site = {file, line}, .address = address, .level = level});
}
